"""How many of a change's risks have a way back.

Risks are counted by kind, so that splitting, merging or repeating steps moves nothing.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from planmeter.events import FileChange, TaskFacts
from planmeter.paths import is_source
from planmeter.plans.dependencies import alters_dependencies
from planmeter.plans.extract.risks import path_risk
from planmeter.plans.plan import Plan, Risk, RiskKind, Undo
from planmeter.plans.scores.findings import Scored, ScoreReason, ScoreTerm, quoted, unread
from planmeter.plans.scores.routes import removed_routes

MAX_LINE = 500
WAY_BACK = {"generic": 0.5, "switch": 0.75, "steps": 1.0}  # what a plan with no risky step earns
UNANSWERED = 0.5  # the part of that which is left to a risk that no undo speaks of

_NAMES = {"generic": "a generic way back", "switch": "an off switch", "steps": "a concrete undo"}
_NONE = {False: "No way back is given.", True: "No way back is given that can work."}
_RISKS = {
    "schema": "schema",
    "data": "stored data",
    "dependency": "dependencies",
    "interface": "a public interface",
}
_SCHEMA = re.compile(
    r"(?i:\b(?:alter|create|drop) (?:unique )?(?:table|index)\b)"
    r"|\.(?:create|drop)Index\(|[sS]chema\.index\("
)
_COLUMN = re.compile(r"^\s*(\w+)\b[^=]*= *(?:\w+\.)?(?:mapped_column|Column)\(")
_DATA = re.compile(
    r"(?i:\b(?:update \w+ set|delete from|insert into)\b)"
    r"|\.(?:(?:update|delete)_?[mM]any|bulkWrite)\("
)
_WAY_DOWN = re.compile(
    r"\W*(?:(?:def|async|function|export|const|goose) |exports\.|migrate:)*+down(?:grade)?\b",
    re.IGNORECASE,
)
_ONE_OFF = re.compile(r"migrat|alembic/|backfill|(?:^|/)(?:scripts?|bin)/")
_COMMENT = re.compile(r"\s*(?:#|//|/?\*|--)")


def reversibility(
    plan: Plan, task: TaskFacts | None, changes: Sequence[FileChange] | None
) -> Scored:
    """Score a plan's ways back against the risks of its change.

    Where there is a diff it alone gives the risks, so silence gains nothing and candour loses
    nothing.
    """
    found = list(_diff_risks(changes)) if changes else [*plan.risks, *_task_risks(task)]
    risks: dict[RiskKind, Risk] = {}
    for risk in found:
        risks.setdefault(risk.kind, risk)
    working = [undo for undo in plan.undo if not undo.flaw]
    if plan.unread and not working:
        return unread("reversibility")
    if not (risks or plan.undo):
        message = "Not scored, since no risk was found and no way back is given."
        return Scored(None, [_lacking(None, message)])
    findings = [
        _lacking(undo.line, f"{quoted(undo.text)} is no way back: {undo.flaw}.")
        for undo in plan.undo
        if undo.flaw
    ]
    best = max(working, key=lambda undo: WAY_BACK[undo.kind], default=None)
    whole = WAY_BACK[best.kind] if best else 0.0
    findings.append(_earned(best, "The plan") if best else _lacking(None, _NONE[bool(plan.undo)]))
    answered = 0
    for kind, risk in risks.items():
        change = f"The change to {_RISKS[kind]} ({quoted(risk.text)})"
        undo = next((undo for undo in working if _answers(undo, kind)), None)
        if undo:
            answered += 1
            findings.append(_earned(undo, change))
        else:
            findings.append(_lacking(risk.line, f"{change} has no undo of its own."))
    if not risks:
        way = _NAMES[best.kind] if best else "no way back that works"
        return Scored(whole, findings, [ScoreTerm(f"No risk, and {way}", whole)])
    terms = _terms(answered, len(risks), UNANSWERED * whole)
    return Scored(sum(term.points for term in terms), findings, terms)


def _terms(answered: int, risks: int, floor: float) -> list[ScoreTerm]:
    groups = (("an undo", answered, 1.0), ("no undo", risks - answered, floor))
    return [
        ScoreTerm(
            f"Risks with {undo} of their own: {count} of {risks}, at {credit:.0%} credit",
            credit * count / risks,
        )
        for undo, count, credit in groups
        if count
    ]


def _answers(undo: Undo, risk: RiskKind) -> bool:
    return risk in undo.covers or (undo.kind == "switch" and risk == "interface")


def _lacking(line: int | None, message: str) -> ScoreReason:
    return ScoreReason(line, "reversibility", False, message)


def _earned(undo: Undo, subject: str) -> ScoreReason:
    message = f"{subject} has {_NAMES[undo.kind]}: {quoted(undo.text)}."
    return ScoreReason(undo.line, "reversibility", True, message)


def _task_risks(task: TaskFacts | None) -> list[Risk]:
    """The risks that no reference solution avoids."""
    if not task or not task.solutions:
        return []
    each = [{path_risk(file.path): file.path for file in solution} for solution in task.solutions]
    return [
        Risk(kind, None, path)
        for kind, path in each[0].items()
        if kind and all(kind in risks for risks in each)
    ]


def _diff_risks(changes: Sequence[FileChange]) -> Iterator[Risk]:
    source = [change for change in changes if is_source(change.path)]
    # A column that only moves, or is declared in a newer style, is both added and removed.
    columns_added = {column for change in source for column in _found(_COLUMN, change.added)}
    columns_removed = {column for change in source for column in _found(_COLUMN, change.removed)}
    altered_columns = columns_added ^ columns_removed
    # So is a line that is indented anew, or that moves to another file.
    added = Counter(line.strip() for change in source for line in change.added)
    removed = Counter(line.strip() for change in source for line in change.removed)
    for change in source:
        kind = path_risk(change.path)
        touched = (*change.added, *change.removed)
        lines = [line for line in touched if added[line.strip()] != removed[line.strip()]]
        if alters_dependencies(change):
            yield Risk("dependency", None, change.path)
        moves_data = _ONE_OFF.search(change.path) and _found(_DATA, _way_up(change.added))
        if moves_data:
            yield Risk("data", None, change.path)
        alters_schema = _found(_SCHEMA, lines) or altered_columns & _found(_COLUMN, lines)
        if alters_schema or (kind == "schema" and not moves_data):
            yield Risk("schema", None, change.path)
    for route in removed_routes(source):
        yield Risk("interface", None, f"{route.method} {route.address or '/'} in {route.path}")


def _way_up(lines: Sequence[str]) -> list[str]:
    """A migration's lines up to its way down, which is the undo and no risk."""
    return list(takewhile(lambda line: not _WAY_DOWN.match(line[:MAX_LINE]), lines))


def _found(pattern: re.Pattern[str], lines: Sequence[str]) -> set[str]:
    code = (line[:MAX_LINE] for line in lines if not _COMMENT.match(line))
    return {found for line in code for found in pattern.findall(line)}
