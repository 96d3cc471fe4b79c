"""Carries out an approved plan, whole or a stage at a time."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from planmeter.agents.protocol import Turn
from planmeter.episode import prompts
from planmeter.episode.facts import plan_for
from planmeter.episode.grading.undo.texts import original_text
from planmeter.episode.leftovers import is_leftover
from planmeter.episode.phases.planning import Approval
from planmeter.episode.session import Session
from planmeter.events import Phase, UserResponded
from planmeter.paths import is_test, names_file
from planmeter.tasks.task import Task

if TYPE_CHECKING:
    from planmeter.plans.stages import Stage


async def carry_out(session: Session, brief: str, approval: Approval, phase: Phase) -> Turn:
    """Tell the agent of the approval, and return the turn with which it hands back."""
    mode = session.scene.mode
    await session.enter(phase)
    opening = prompts.joined(prompts.APPROVED, approval.addendum)
    if mode.fresh:
        await session.begin(session.speaker.actor)
        opening = prompts.joined(prompts.fresh_start(brief, approval.plan), approval.remarks)
    if mode.staged:
        return await _by_stage(session, stages_of(session, approval), opening)
    return await session.request("approval", opening)


def stages_of(session: Session, approval: Approval) -> Sequence["Stage"]:
    from planmeter.plans.stages import stages

    return stages(plan_for(session.task, approval.plan.partition(prompts.GUARDS)[0]))


async def _by_stage(session: Session, stages: Sequence["Stage"], opening: str) -> Turn:
    for number, stage in enumerate(stages, 1):
        text = prompts.stage(number, len(stages), stage.text)
        if number == 1:
            text = prompts.joined(opening, text)
        else:
            session.heard(UserResponded(to="plan", decision="approve"))
        # A stage that names no file may touch any file of the plan.
        approved = stages[:number] if stage.files else stages
        turn = await session.request("stage", text, _scope(session.task, approved))
        if turn.kind != "done":
            break
    return turn


def _scope(task: Task, approved: Sequence["Stage"]) -> Callable[[str], bool]:
    """What these stages may change: their files, and all that their words and commands cover."""
    from planmeter.plans.scope.scope import Scope

    named = {name for stage in approved for name in stage.files}
    scope = Scope(plan_for(task, prompts.joined(*(stage.text for stage in approved))))

    def is_in_scope(path: str) -> bool:
        if not named or is_test(path) or is_leftover(task, path):
            return True
        is_named = any(names_file(name, path) for name in named)
        return is_named or scope.admits(path, original_text(task, path))

    return is_in_scope
