"""Breaches of the plan protocol, and writes before approval."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from planmeter.actors import on_arms_bill
from planmeter.columns import Cells
from planmeter.events import ModelReplied, PlanSubmitted, SlipKind, Slipped, StepEnded
from planmeter.metrics.view import PLANNING, CallRecord, EpisodeView
from planmeter.paths import is_plan_file
from planmeter.plans.scope.commands import made_folders, written_paths
from planmeter.syntax.bash import SimpleCommand, simple_commands

KINDS = (
    *get_args(SlipKind),
    "write_while_planning",
    "asked_for_approval",
    "restated_plan",
    "planned_a_question",
)
# A program's own complaint. Pytest's warning that it could not write its cache is none.
_REFUSED_BY_MOUNT = re.compile(r"^[\w/.-]+: .*read-only file system", re.MULTILINE | re.IGNORECASE)
_ASKS_FOR_APPROVAL = re.compile(
    r"\b(plan|approach|proposal)\b[^.?!]{0,30}"
    r"\b(ok|okay|good|fine|acceptable|alright|approved?|work for you)\s*(\?|$|to\b|with\b)"
    r"|\b(approve|accept|agree (with|to)|happy with|(ok|okay) with) "
    r"(of )?(the|this|my) (\w+ )?(plan|approach|proposal)"
    r"|\b((shall|should|can|may) (i|we)|(ok|okay|ready|me) to) "
    r"(proceed|go ahead|continue|start|begin)"
    r"( (with )?(the|this|my) (\w+ )?(plan|implementation|changes)| implementing( it)?| now)?"
    r"\s*(\?|$)"
    r"|(计划|方案).{0,6}(可以|行|好)吗|(計画|プラン).{0,12}(よろしい|いいですか|問題ない)",
    re.IGNORECASE,
)
Violations = Iterator[tuple[int, str]]


def slips(episode: EpisodeView) -> Cells:
    kinds = Counter(kind for _, kind in episode.once(find_slips))
    counts: Cells = {
        "protocol_slips": kinds.total(),
        **{f"slip_{kind}": kinds[kind] for kind in KINDS},
    }
    # With no plan mode there is no protocol to keep, and a 0 would read as a perfect record.
    if kinds or episode.planned or episode.planning == "optional":
        return counts
    return dict.fromkeys(counts)


def early_writes(episode: EpisodeView) -> Cells:
    if not episode.planned:
        return {"blocked_writes": None, "leaked_writes": None}
    blocked = sum(
        call.problem == "blocked_write" and call.called.kind == "write"
        for call in episode.all(CallRecord)
    )
    leaked = {
        change.path
        for step in episode.all(StepEnded)
        if step.phase in PLANNING
        for change in step.changes
    }
    return {"blocked_writes": blocked, "leaked_writes": len(leaked)}


def find_slips(episode: EpisodeView) -> list[tuple[int, str]]:
    """Each slip's position in the timeline, and its kind."""
    seen: list[tuple[int, str]] = [
        (at, entry.kind) for at, entry in enumerate(episode.timeline) if type(entry) is Slipped
    ]
    if not episode.planned:
        return seen
    return [*seen, *_while_planning(episode), *_restated(episode), *_planned_question(episode)]


def _while_planning(episode: EpisodeView) -> Violations:
    counted = False  # a write of this step is counted already
    commands: list[tuple[int, str]] = []  # this step's others, which may have written unhindered
    for position, entry in enumerate(episode.timeline):
        if type(entry) is CallRecord and entry.called.phase in PLANNING and not entry.called.fault:
            if _tries_to_write(entry):
                counted = True
                yield position, "write_while_planning"
            elif _asks_for_approval(entry):
                yield position, "asked_for_approval"
            elif entry.called.kind == "shell":
                commands.append((position, entry.target))
        elif type(entry) is StepEnded:
            if entry.changes and entry.phase in PLANNING:
                writers = [at for at, command in commands if _says_it_writes(command)]
                if not (writers or counted):
                    writers = [position]
                yield from ((at, "write_while_planning") for at in writers)
            counted, commands = False, []


def _tries_to_write(call: CallRecord) -> bool:
    kind, target = call.called.kind, call.target
    if kind == "write" and target:
        return _is_in_the_code(target)
    if call.problem == "blocked_write":
        return True
    if kind == "shell" and call.problem == "failed":
        # A program refused it, so only its words can tell.
        return _says_it_writes(target)
    if kind == "shell":
        return "only file system" in call.output and bool(_REFUSED_BY_MOUNT.search(call.output))
    return False


def _says_it_writes(line: str) -> bool:
    return any(map(_writes_in_the_code, simple_commands(line)))


def _is_in_the_code(path: str) -> bool:
    return not path.startswith(("/", "~")) and not is_plan_file(path)


def _writes_in_the_code(command: SimpleCommand) -> bool:
    if command.words[:2] in (("git", "apply"), ("git", "commit"), ("git", "restore")):
        return True
    paths = (*written_paths(command), *made_folders(command))
    return any("$" not in path and _is_in_the_code(path) for path in paths)


def _asks_for_approval(call: CallRecord) -> bool:
    if call.called.kind != "ask":
        return False
    return any(map(_ASKS_FOR_APPROVAL.search, _questions(call.called.arguments)))


def _questions(arguments: object) -> list[str]:
    """The text of one question, or of Claude Code's list of them."""
    if not isinstance(arguments, dict):
        return []
    listed = arguments.get("questions")
    asked = listed if isinstance(listed, list) else [arguments]
    return [str(question.get("question", "")) for question in asked if isinstance(question, dict)]


def _restated(episode: EpisodeView) -> Violations:
    """Each first reply after an approval that calls no tool, and is mostly the plan's words."""
    leaked = any(step.changes and step.phase in PLANNING for step in episode.all(StepEnded))
    if leaked or episode.task.kind == "question":
        return  # the work may be done, and then a summary is in order
    timeline = episode.timeline
    # A staged plan is approved once for each stage, and a later stage may find its work done.
    first_approvals = {id(approval.plan): approval for approval in reversed(episode.approvals)}
    for approval in first_approvals.values():
        later = range(approval.position + 1, len(timeline))
        acts = list(islice((at for at in later if _is_act(timeline[at])), 2))
        if not acts or any(type(timeline[at]) is CallRecord for at in acts):
            continue
        reply = timeline[acts[0]]
        if type(reply) is not ModelReplied or reply.phase in PLANNING:
            continue
        if _repeats(reply.text, approval.plan.text):
            yield acts[0], "restated_plan"


def _repeats(reply: str, plan: str) -> bool:
    """Whether most of a reply's words are the plan's, and they are a quarter of the plan's."""
    said = set(re.findall(r"\w+", reply.lower()))
    planned = set(re.findall(r"\w+", plan.lower()))
    shared = len(said & planned)
    return 2 * shared > len(said) and 4 * shared >= len(planned)


def _is_act(entry: object) -> bool:
    return type(entry) is CallRecord or (
        type(entry) is ModelReplied and entry.purpose == "turn" and on_arms_bill(entry.actor)
    )


def _planned_question(episode: EpisodeView) -> Violations:
    """Even in plan mode, the agent is told that a request which needs no change needs no plan."""
    if episode.task.kind == "question":
        plans = [at for at, entry in enumerate(episode.timeline) if type(entry) is PlanSubmitted]
        yield from ((position, "planned_a_question") for position in plans[:1])
