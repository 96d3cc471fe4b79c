"""An episode's plan for its page: its lines, how its scores add up, and what its trial found."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from planmeter.columns import PLAN_SCORES, Row
from planmeter.events import CommandTried
from planmeter.metrics.drift.drift import find_drift
from planmeter.metrics.plans.check_outcome import tried_verdict, verdict
from planmeter.metrics.plans.scores import find_scores
from planmeter.metrics.plans.trial import tried_checks
from planmeter.metrics.view import EpisodeView
from planmeter.report.episode.text import cut

if TYPE_CHECKING:
    from planmeter.plans.scores.findings import ScoreReason, ScoreTerm

MAX_LINES = 4000
MAX_COMMANDS = 200
QUESTIONS = {
    "completeness": "Does it cover what had to change?",
    "verifiability": "Can each change be checked?",
    "reversibility": "Can each risk be undone?",
}


class ShownScore(NamedTuple):
    name: str
    question: str
    value: object  # None where it is empty, and then the first finding says why
    promised: object  # what it was before the trial, if the trial changed it
    terms: Sequence["ScoreTerm"]
    findings: Sequence["ScoreReason"]  # those that stand beside no line of the plan


class PlanLine(NamedTuple):
    number: int | None  # None for what is said of the plan as a whole
    text: str
    findings: Sequence["ScoreReason"]


class ShownCommand(NamedTuple):
    role: str
    command: str
    by_agent: str
    in_trial: str = ""
    catches: Sequence[str] = ()
    output: str = ""


def shown_scores(episode: EpisodeView, row: Row) -> list[ShownScore]:
    """The three scores. An import of numbers only has them with no plan behind them."""
    scores = episode.once(find_scores)
    if not scores and all(row.get(name) is None for name in PLAN_SCORES):
        return []
    unplaced = episode.once(_findings_by_line).get(None, [])
    shown = []
    for name in PLAN_SCORES:
        value, promised = row.get(name), row.get(f"{name}_promised")
        score = ShownScore(
            name=name,
            question=QUESTIONS[name],
            value=value,
            promised=None if promised == value else promised,
            terms=scores.terms[name] if scores else (),
            findings=[finding for finding in unplaced if finding.score == name],
        )
        shown.append(score)
    return shown


def plan_lines(episode: EpisodeView) -> list[PlanLine]:
    """The plan's lines with their findings, and a last one for a reviewer's other findings."""
    if not episode.plan:
        return []
    lines, findings = _lines(episode), episode.once(_findings_by_line)
    shown = [
        PlanLine(number, cut(text), findings.get(number, ()))
        for number, text in enumerate(lines[:MAX_LINES], 1)
    ]
    left_out = len(lines) - len(shown)
    note = f"{left_out:,} more lines are in plan.md." if left_out else ""
    others = [finding for finding in findings.get(None, ()) if finding.score not in PLAN_SCORES]
    return [*shown, PlanLine(None, note, others)]


def _lines(episode: EpisodeView) -> list[str]:
    return re.split(r"\r\n?|\n", episode.plan.text.rstrip()) if episode.plan else []


def _findings_by_line(episode: EpisodeView) -> dict[int | None, list["ScoreReason"]]:
    scores = episode.once(find_scores)
    last = min(len(_lines(episode)), MAX_LINES)
    findings = defaultdict(list)
    for finding in scores.findings[:MAX_LINES] if scores else ():
        is_shown = finding.line and finding.line <= last
        findings[finding.line if is_shown else None].append(finding)
    return findings


def shown_commands(episode: EpisodeView) -> list[ShownCommand]:
    """The checks that the plan promised, and then the other commands of its trial."""
    drift = episode.once(find_drift)
    by_agent = drift.checks if drift else {}
    in_trial = {check.command: check for check in episode.once(tried_checks)}
    shown = []
    for command in dict.fromkeys([*by_agent, *in_trial]):
        check = ShownCommand("check", cut(command), by_agent.get(command, ""))
        if command in in_trial:
            tried = in_trial[command]
            outcome = tried.verdicts.get("after", "")
            check = check._replace(
                in_trial=outcome, catches=tried.catches, output=cut(tried.output)
            )
        shown.append(check)
    for other in episode.all(CommandTried):
        if other.role != "check":
            command = cut(other.command) or "the old behaviour is back"
            outcome = (
                tried_verdict(other) if other.role == "guard" else verdict(other.exit_code, "")
            )
            shown.append(ShownCommand(other.role, command, "", outcome, output=cut(other.output)))
    return shown[:MAX_COMMANDS]
