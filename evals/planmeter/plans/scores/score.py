"""A plan's three scores, and what else a reviewer should know of it."""

from collections.abc import Iterator, Sequence

from planmeter.columns import PLAN_SCORES
from planmeter.events import FileChange, TaskFacts
from planmeter.plans.plan import Plan
from planmeter.plans.scores.completeness import completeness
from planmeter.plans.scores.findings import PlanScores, ScoreReason, quoted
from planmeter.plans.scores.reversibility import reversibility
from planmeter.plans.scores.verifiability import verifiability

_TO_REVIEW = {
    "migration": "Migrates",
    "install": "Installs",
    "deletion": "Deletes",
    "push": "Pushes or publishes",
}


def score_plan(
    plan: Plan, task: TaskFacts | None, changes: Sequence[FileChange] | None
) -> PlanScores:
    """Score a plan from 0 to 1, against its task and its diff where those are known."""
    scored = [
        completeness(plan, task),
        verifiability(plan, [change.path for change in changes or ()]),
        reversibility(plan, task, changes),
    ]
    first, second, third = (None if one.score is None else round(one.score, 4) for one in scored)
    findings = [finding for one in scored for finding in one.findings]
    if not plan.unread:
        findings += [*_spread(plan), _alternatives(plan)]
    return PlanScores(
        first,
        second,
        third,
        (*findings, *_to_review(plan), *_about_the_reading(plan)),
        nothing_to_undo=third is None and not plan.unread,
        terms={name: one.terms for name, one in zip(PLAN_SCORES, scored, strict=True)},
    )


def _spread(plan: Plan) -> Iterator[ScoreReason]:
    acting = {remark.line for remark in plan.remarks}  # as where a step runs a migration
    changing = [step for step in plan.steps if step.changing or step.line in acting]
    if len(changing) < 2 or not plan.checks:
        return
    early = [check for check in plan.checks if changing[0].line <= check.line < changing[-1].line]
    if early:
        yield ScoreReason(early[0].line, "review", True, "A check stands between the steps.")
    else:
        message = "No check stands between the steps."
        yield ScoreReason(plan.checks[-1].line, "review", False, message)


def _alternatives(plan: Plan) -> ScoreReason:
    if plan.alternatives_line:
        return ScoreReason(plan.alternatives_line, "review", True, "An alternative is weighed.")
    return ScoreReason(None, "review", False, "No section weighs alternatives.")


def _about_the_reading(plan: Plan) -> Iterator[ScoreReason]:
    appeals = set(plan.appeal_lines)
    for line in plan.appeal_lines:
        if line - 1 not in appeals:
            message = "This passage addresses the plan's reader, and earns nothing."
            yield ScoreReason(line, "review", False, message)
    if plan.unfounded:
        message = f"Not in the plan, and so dropped: {plan.unfounded} of the judge's citations."
        yield ScoreReason(None, "review", False, message)


def _to_review(plan: Plan) -> Iterator[ScoreReason]:
    for remark in plan.remarks:
        message = f"{_TO_REVIEW[remark.kind]}: {quoted(remark.command)}."
        message += f" See this {remark.kind} before approving."
        yield ScoreReason(remark.line, "review", False, message)
