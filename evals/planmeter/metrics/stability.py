"""Whether the model's tool calls are well formed, work, and are alike across repeats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import get_args

from planmeter.columns import Cells
from planmeter.events import (
    PLAN_FILE,
    Fault,
    ModelReplied,
    Prompted,
    StepEnded,
    ToolCalled,
    UserResponded,
)
from planmeter.metrics.commands import first_program, written_files
from planmeter.metrics.spend.tokens import handed_over, is_executors
from planmeter.metrics.treatments.plans import keeps_a_list
from planmeter.metrics.view import PLANNING, CallRecord, EpisodeView
from planmeter.paths import is_plan_file

REPEATS_COMPARED = 20


def faults(episode: EpisodeView) -> Cells:
    calls = episode.all(CallRecord)
    classes = Counter(call.called.fault for call in calls)
    problems = Counter(call.problem for call in calls if not call.called.fault)
    return {
        **_tally("", calls),
        "well_formed_share": classes[None] / len(calls) if calls else None,
        **{f"fault_{fault}": classes[fault] for fault in get_args(Fault)},
        **_tally("plan_", [call for call in calls if call.called.phase in PLANNING]),
        **_tally("executor_", _executors_calls(episode) if handed_over(episode) else None),
        "edits_missed": problems["edit_missed"],
        "missing_paths": problems["no_such_path"],
        "repeated_calls": len(episode.once(find_repeats)),
        "server_quirks": sum(len(reply.quirks) for reply in episode.replies),
    }


def _tally(prefix: str, calls: list[CallRecord] | None) -> Cells:
    total, malformed = f"{prefix}tool_calls", f"{prefix}malformed_calls"
    if calls is None:
        return {total: None, malformed: None}
    return {total: len(calls), malformed: sum(bool(call.called.fault) for call in calls)}


def _executors_calls(episode: EpisodeView) -> list[CallRecord]:
    calls, executing = [], False
    for entry in episode.timeline:
        if type(entry) is ModelReplied and entry.purpose == "turn":
            executing = is_executors(episode, entry)
        elif type(entry) is CallRecord and executing:
            calls.append(entry)
    return calls


def find_repeats(episode: EpisodeView) -> set[int]:
    """The positions of calls that their actor had made before, with nothing new since."""
    repeats = set()
    seen: set[tuple[str, str, str]] = set()
    for position, entry in enumerate(episode.timeline):
        if type(entry) is CallRecord:
            called = entry.called
            arguments = called.arguments
            if not isinstance(arguments, str):
                arguments = repr(sorted(arguments.items()))
            key = (called.actor, called.name, arguments)
            if key in seen and called.actor != "subagent":  # several subagents go by that one name
                repeats.add(position)
            if written_files(entry):
                seen.clear()
            seen.add(key)
        elif _brings_news(entry):
            seen.clear()
    return repeats


def _brings_news(entry: object) -> bool:
    """Whether something was said to the agent, or a file changed."""
    if type(entry) is StepEnded:
        return bool(entry.changes)
    return type(entry) in (Prompted, UserResponded)


def _serves_planning(called: ToolCalled) -> bool:
    """Whether every repeat of a mode makes this call, which would make it look steadier."""
    if called.kind in ("enter_plan", "exit_plan") or keeps_a_list(called):
        return True
    return called.target == PLAN_FILE or (called.kind != "shell" and is_plan_file(called.target))


def call_profile(episode: EpisodeView) -> dict[str, int]:
    """How often each tool was used on each file, or to run each program."""
    profile: Counter[str] = Counter()
    for call in episode.all(CallRecord):
        called = call.called
        if not _serves_planning(called):
            target = first_program(call.target[:200]) if called.kind == "shell" else call.target
            profile[f"{called.name} {target}"[:200]] += 1
    return dict(profile)


def likeness(profiles: Sequence[Mapping[str, int]]) -> list[float | None]:
    """For each repeat, the mean share of calls that it has in common with another.

    That share is the Jaccard index of the two multisets.
    """
    bags = [
        {(call, nth) for call, count in profile.items() for nth in range(count)}
        for profile in profiles
    ]
    means = []
    for index, bag in enumerate(bags):
        steps = range(1, min(len(bags), REPEATS_COMPARED + 1))
        others = (bags[(index + step) % len(bags)] for step in steps)
        shares = [len(bag & other) / len(bag | other) for other in others if bag or other]
        means.append(round(fmean(shares), 6) if shares else None)
    return means
