"""How the agent's own last run of each promised check went."""

import re
from collections.abc import Iterable
from itertools import islice, takewhile

from planmeter.errors import without_colour
from planmeter.events import StepEnded
from planmeter.metrics.drift.checks_run import (
    covers,
    file_by_file,
    may_cover,
    parts_of,
    suites_run,
    times_run,
)
from planmeter.metrics.drift.invocation import Invocation
from planmeter.metrics.drift.scripts import with_scripts
from planmeter.metrics.plans.check_outcome import (
    CheckOutcome,
    last_run,
    ran_tests,
    shows_all,
    skips_in,
    verdict,
)
from planmeter.metrics.plans.trial import promised_checks, tried_checks
from planmeter.metrics.view import CallRecord, EpisodeView
from planmeter.plans.workdir import standardised
from planmeter.syntax.bash import simple_commands

_WORST_FIRST = ("not run", "timed out", "failed", "skipped", "unknown", "passed")
# The summaries of Ruff, mypy, tsc and ESLint, which outlast a pipe that hides the exit status.
_FOUND_FAULTS = re.compile(
    r"^Found [1-9]\d* errors?(?!.* 0 remaining)|^✖ \d+ problems? \([1-9]", re.MULTILINE
)


def check_outcomes(episode: EpisodeView) -> dict[str, CheckOutcome]:
    """The outcome of each check, which is that of its worst part."""
    approved = islice(with_scripts(episode.timeline), episode.approvals[0].position + 1, None)
    newest_first: dict[str, CallRecord] = {}
    for call in reversed(_commands_run(approved)):
        newest_first.setdefault(call.target, call)
    calls = list(newest_first.values())
    outcomes: dict[str, CheckOutcome] = {}
    for check in episode.once(promised_checks):
        parts = parts_of(standardised(check, episode.task.workdir))
        found = [_outcome(episode, calls, check, part) for part in parts]
        outcomes[check] = min(found, key=_WORST_FIRST.index, default="not run")
    return outcomes


def _outcome(
    episode: EpisodeView, calls: list[CallRecord], check: str, part: Invocation
) -> CheckOutcome:
    """How a part's last run went. That is unknown if a script may since have changed it."""
    later = list(takewhile(lambda call: not _runs(call, part), calls))
    runs = _runs_file_by_file(episode, later, part)
    if not runs and len(later) < len(calls):
        runs = {len(later): part}
    verdicts = (_verdict_of(episode, calls[at], check, one) for at, one in runs.items())
    outcome: CheckOutcome = min(verdicts, key=_WORST_FIRST.index, default="not run")
    later = calls[: min(runs, default=len(calls))]
    possible = next((call for call in later if _may_run(call, part)), None)
    if not possible:
        return outcome
    went_well = possible.worked and verdict(0, possible.output) != "failed"
    return outcome if went_well == (outcome == "passed") else "unknown"


def _runs_file_by_file(
    episode: EpisodeView, calls: list[CallRecord], part: Invocation
) -> dict[int, Invocation]:
    """If calls ran every test file of a suite: the index of each that counts, with one file."""
    if part.targets[0].partition("::")[0] in episode.task.files:
        return {}  # it is one file already
    if not (episode.task.files and any(suites_run(call.target) for call in calls)):
        return {}
    deleted = {change.path for change in episode.changes if change.status == "deleted"}
    paths = {*episode.task.files, *(change.path for change in episode.changes)} - deleted
    left = file_by_file(part, sorted(paths))
    runs = {}
    for at, call in enumerate(calls):
        for ran in parts_of(call.target):
            if ran.program != part.program:
                continue
            (target,) = ran.paths(ran.targets)
            is_one_file = target.partition("::")[0] in paths
            for name in [target] if is_one_file else list(left):
                if name in left and covers(ran, left[name]):
                    runs[at] = left.pop(name)
    return {} if left else runs


def _runs(call: CallRecord, part: Invocation) -> bool:
    return any(covers(ran, part) for ran in parts_of(call.target))


def _may_run(call: CallRecord, part: Invocation) -> bool:
    if part.kind == "test" and not suites_run(call.target) and ran_tests(call.output):
        return True
    return any(may_cover(ran, part) for ran in parts_of(call.target))


def _commands_run(timeline: Iterable[object]) -> list[CallRecord]:
    calls = (entry for entry in timeline if type(entry) is CallRecord)
    ran = (call for call in calls if call.returned and not call.called.fault)
    return [call for call in ran if call.called.kind == "shell"]


def _verdict_of(
    episode: EpisodeView, run: CallRecord, check: str, part: Invocation
) -> CheckOutcome:
    """How a check went, apart from whatever else the same command line ran."""
    if run.problem == "timed_out" or not run.returned:
        return "timed out"
    promised = standardised(check, episode.task.workdir)
    own, ran = parts_of(promised), parts_of(run.target)
    exit_code = run.returned.exit_code or int(bool(run.problem))
    output = run.output
    if episode.once(promised_checks)[check] and _runs(run, own[-1]):
        if not _ends_with(run.target, promised):
            return "unknown"
        return verdict(exit_code, output, finds_nothing=True)

    others = [one for one in ran if not any(covers(one, wanted) for wanted in own)]
    beside = {one.kind for one in others}
    after = {one.kind for one in takewhile(others.__contains__, reversed(ran))}
    if part.kind == "static" and _FOUND_FAULTS.search(without_colour(output)):
        return "unknown" if "static" in beside else "failed"
    if after and "test" in {part.kind, *after} and ran_tests(output):
        exit_code = 0  # it is that of a later command, and the line got as far as the tests
    elif exit_code and part.kind != "test" and (after or ran[-1].kind == "test"):
        return "unknown"
    if part.kind != "test" and "test" in beside:
        output = ""

    if times_run(run.target, promised) > 1:
        output = last_run(output)
    is_whole = shows_all(run.target, run.output)
    found = verdict(exit_code, output, is_whole=is_whole)
    if found != "skipped":
        return found
    allowed = _skips_allowed(episode, run, check)
    return verdict(exit_code, output, skipped_before=allowed, is_whole=is_whole)


def _ends_with(command: str, check: str) -> bool:
    """Whether a command line's exit status is that of a check."""
    return times_run(simple_commands(command)[-1].text, simple_commands(check)[-1].text) > 0


def _skips_allowed(episode: EpisodeView, run: CallRecord, check: str) -> int:
    """How many tests a run may skip, going by the trial or else by the agent's own first runs."""
    tried = next((one for one in episode.once(tried_checks) if one.command == check), None)
    if tried and tried.verdicts.get("after") == "skipped":
        return 0
    promised = standardised(check, episode.task.workdir)
    if tried and tried.passed:
        is_wider = not all(times_run(promised, suite) for suite in suites_run(run.target))
        return skips_in(run.output if is_wider else tried.output)
    untouched = takewhile(
        lambda one: type(one) is not StepEnded or not one.changes, episode.timeline
    )
    early = (call for call in _commands_run(untouched) if call.called is not run.called)
    runs = [call for call in early if times_run(call.target, promised)]
    return max((skips_in(call.output) for call in runs), default=0)
