"""What a plan promised, beside what held when its commands were run in a throwaway sandbox."""

from collections import defaultdict
from dataclasses import dataclass, replace

from planmeter.columns import Cells
from planmeter.events import CommandTried
from planmeter.metrics.plans.check_outcome import (
    CheckOutcome,
    should_find_nothing,
    skips_in,
    tried_verdict,
)
from planmeter.metrics.plans.scores import parsed
from planmeter.metrics.view import EpisodeView
from planmeter.plans.plan import Plan

ROLLBACK_FAILED = "the plan's rollback was tried, and did not hold"


def promised_checks(episode: EpisodeView) -> dict[str, bool]:
    """The checks in the agent's own plans, and whether each should find nothing."""
    plans = [approval.plan for approval in episode.approvals] or filter(None, [episode.plan])
    return {
        check.command: should_find_nothing(check)
        for plan in plans
        for check in parsed(episode, plan.text).checks
        if check.command
    }


@dataclass(frozen=True)
class TriedCheck:
    command: str
    verdicts: dict[str, CheckOutcome]  # by state
    output: str  # after the change

    @property
    def passed(self) -> bool:
        return self.verdicts.get("after") == "passed"

    @property
    def catches(self) -> list[str]:
        """The states that it tells from the finished change."""
        return [
            state for state, found in self.verdicts.items() if self.passed and found == "failed"
        ]


def tried_checks(episode: EpisodeView) -> list[TriedCheck]:
    runs: dict[str, dict[str, CommandTried]] = defaultdict(dict)
    for tried in episode.all(CommandTried):
        if tried.role == "check" and tried.state != "rolled_back":
            runs[tried.command][tried.state] = tried
    inverted = episode.once(promised_checks)
    return [
        _tried_check(command, states, inverted.get(command, False))
        for command, states in runs.items()
    ]


def _tried_check(command: str, states: dict[str, CommandTried], finds_nothing: bool) -> TriedCheck:
    """Judge a check in each state.

    `before` has the agent's tests in it, so where there are any, `untouched` is the baseline.
    """
    baseline = states.pop("untouched", None) or states.get("before")
    verdicts = {
        state: _trial_verdict(tried, baseline, finds_nothing) for state, tried in states.items()
    }
    return TriedCheck(command, verdicts, states["after"].output if "after" in states else "")


def _trial_verdict(
    tried: CommandTried, baseline: CommandTried | None, finds_nothing: bool
) -> CheckOutcome:
    """How a trial run went. Skips are compared by name where reported, and else by number."""
    allowed = skips_in(baseline.output) if baseline else 0
    is_new = False
    if baseline and tried.skipped is not None and baseline.skipped is not None:
        allowed = skips_in(tried.output)
        is_new = not set(tried.skipped) <= set(baseline.skipped)
    elif baseline and tried.skipped and not allowed:
        is_new = tried_verdict(baseline) == "skipped"  # it had no test to skip
    found = tried_verdict(tried, finds_nothing=finds_nothing, skipped_before=allowed)
    return "skipped" if found == "passed" and is_new else found


def as_tried(plan: Plan, episode: EpisodeView) -> Plan:
    """The plan, with each check and way back marked that its trial showed to be of no use.

    A check that failed after the change is left alone, since the work may have been wrong.
    """
    weaknesses = {check.command: _weakness(check) for check in episode.once(tried_checks)}
    checks = [replace(one, weakness=weaknesses.get(one.command or "", "")) for one in plan.checks]
    commands = episode.all(CommandTried)
    undo = list(plan.undo)
    if any(tried.role == "restored" and tried.exit_code != 0 for tried in commands):
        run = {tried.command for tried in commands if tried.role == "rollback"}
        for index, step in enumerate(undo):
            if step.kind != "switch" or step.command in run:  # a switch stands on its own
                undo[index] = replace(step, flaw=step.flaw or ROLLBACK_FAILED)
    return replace(plan, checks=tuple(checks), undo=tuple(undo))


def _weakness(check: TriedCheck) -> str:
    if check.verdicts.get("after") == "skipped":
        return "skipped its tests in the trial, or ran none"
    if "before" in check.verdicts and set(check.verdicts.values()) == {"passed"}:
        return "never failed in the trial: it passes without the change too"
    return ""


def trial(episode: EpisodeView) -> Cells:
    checks = episode.once(tried_checks)
    commands = episode.all(CommandTried)
    guards = [tried_verdict(tried) for tried in commands if tried.role == "guard"]
    restored = [tried for tried in commands if tried.role == "restored"]
    tally = {
        "checks_tried": len(checks),
        "checks_passed": sum(check.passed for check in checks),
        "checks_discriminating": sum(bool(check.catches) for check in checks),
    }
    guards_failed = guards.count("failed") + guards.count("timed out")
    return {
        "checks_promised": len(episode.once(promised_checks)) if episode.plan else None,
        **(tally if checks else dict.fromkeys(tally)),
        "rollback_held": all(tried.exit_code == 0 for tried in restored) if restored else None,
        "guards_failed": guards_failed if guards else None,
    }
