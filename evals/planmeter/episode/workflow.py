"""The one workflow: plan, review, execute, grade, repair. A mode only sets its switches."""

from dataclasses import replace

from planmeter.episode import prompts
from planmeter.episode.environment import changes_of, left_out_of
from planmeter.episode.grading.grade import Grade, grade
from planmeter.episode.leftovers import real_changes
from planmeter.episode.phases.execution import carry_out, stages_of
from planmeter.episode.phases.planning import (
    Approval,
    approve_given,
    get_approval,
    last_word,
    user_review,
)
from planmeter.episode.phases.specification import Specification
from planmeter.episode.phases.team import Lead
from planmeter.episode.session import Session
from planmeter.episode.treatments.hiding import state_without
from planmeter.episode.treatments.plans import GivenPlan
from planmeter.episode.users.failure import report_failure
from planmeter.events import MAX_FAILED_TESTS, Graded, Phase, PromptKind
from planmeter.paths import installed_among
from planmeter.sandbox.protocol import LeftOut, Options, Overlay, Sandbox, SandboxLimitError


class Workflow:
    def __init__(
        self, session: Session, brief: str, sandbox: Sandbox, plan: GivenPlan | None = None
    ) -> None:
        self._session = session
        self._sandbox = sandbox
        self._journal = session.journal
        self._mode = session.scene.mode
        self._task = session.task
        checklist = prompts.CHECKLIST if self._mode.checklist else ""
        self._brief = prompts.joined(brief, self._mode.instruction, checklist)
        self._given_plan = plan
        self._specification = Specification(session)
        self._diff_is_due = self._mode.review_diff
        self.approvals: list[Approval] = []
        self.state_left: Options | None = None  # if the last grading saw more than the repository

    async def run(self) -> Grade:
        """Play the episode and its repairs, and return the last grade."""
        session = self._session
        must_plan = self._mode.planning == "required"
        with session.stopping_at_caps():
            await session.begin("agent")
            if self._given_plan:
                self.approvals.append(approve_given(session, self._given_plan))
                opening = prompts.fresh_start(self._brief, self._given_plan.text)
                await self._attempt("execute", "task", opening)
            else:
                await self._attempt("execute", "task", self._brief, plan_first=must_plan)
            await self._review_diff("execute")
        result = await self._grade(0)
        for repairs in range(1, self._journal.limits.repair_rounds + 1):
            if result.passed or not self._may_go_on():
                break
            with session.stopping_at_caps():
                report = session.heard(report_failure(self._task, result))
                await self._attempt("repair", "repair", report.text, plan_first=self._lacks_a_plan)
                await self._review_diff("repair")
            result = await self._grade(repairs)
        gave_up = session.going and session.stopped_short and not self._task.is_question
        if gave_up and self._lacks_a_plan:
            session.stop = "no_plan"
        return result

    @property
    def _lacks_a_plan(self) -> bool:
        """It is in plan mode, and nothing but an approval takes it out."""
        return self._session.speaker.planning and not self.approvals

    async def _attempt(
        self,
        phase: Phase,
        kind: PromptKind,
        text: str,
        plan_first: bool = False,
        lead: Lead | None = None,
    ) -> None:
        """Work until the agent says that it is done. It may come back to planning on the way.

        With a `lead`, the agent is a teammate, and `text` is its assignment.
        """
        session = self._session
        brief = text if lead else self._brief
        while session.going:
            if plan_first and self._mode.team and session.speaker.actor == "agent":
                session.speaker.actor = "lead"
                text = prompts.joined(text, prompts.LEAD)
            if plan_first:
                approval = await self._get_approval(kind, text, lead)
                if approval is None:
                    return
                self.approvals.append(approval)
                if session.speaker.actor == "lead":
                    await self._by_team(approval, phase)
                    return
                turn = await carry_out(session, brief, approval, phase)
            else:
                await session.enter(phase)
                unlocked = prompts.PLAN_MODE_OFF if session.speaker.planning else ""
                turn = await session.request(kind, prompts.joined(text, unlocked))
            if turn.kind not in ("wants_plan", "strayed"):
                return
            plan_first, kind = True, "stage"
            text = prompts.strayed(turn.text) if turn.kind == "strayed" else ""

    async def _get_approval(
        self, kind: PromptKind, text: str, lead: Lead | None
    ) -> Approval | None:
        session = self._session
        if self._mode.spec and not self.approvals:
            return await self._specification.get_approval(kind, text)
        review = lead.review if lead else user_review(session)
        return await get_approval(session, kind, prompts.joined(text, session.plan_notice), review)

    async def _by_team(self, approval: Approval, phase: Phase) -> None:
        session = self._session
        lead = Lead(session, approval)
        stages = stages_of(session, approval)
        plan = prompts.joined(approval.plan, approval.remarks)
        for number, stage in enumerate(stages, 1):
            if not session.going:
                return
            await session.begin(f"teammate-{number}")
            await session.write_plan("")
            assignment = prompts.assignment(
                self._brief, plan, number, len(stages), stage.text, lead.contracts
            )
            await self._attempt(phase, "stage", assignment, plan_first=True, lead=lead)
            lead.receive(session.last_reply)

    async def _review_diff(self, phase: Phase) -> None:
        """The user reviews the first attempt that changes anything, as often as a plan."""
        session = self._session
        if not (self._diff_is_due and session.going):
            return
        if not real_changes(self._task, await session.work()):
            return
        self._diff_is_due = False
        for rejections in range(self._mode.max_rejections + 1):
            if not session.going:
                return
            fixture, work = self._task.fixture, await session.work()
            written = work.keys() - installed_among(work, fixture.files)
            changes = changes_of(fixture, {path: work[path] for path in written})
            review = await session.user.review_diff(changes)
            session.heard(last_word(review, rejections < self._mode.max_rejections, self._mode))
            if review.decision != "revise" or not session.going:
                return
            feedback = prompts.joined(prompts.DIFF_REVIEWED, review.text)
            await self._attempt(phase, "feedback", feedback, plan_first=self._lacks_a_plan)

    async def _grade(self, repairs: int) -> Grade:
        await self._session.settle()
        is_planning = self._session.is_planning
        self._journal.phase = "grade"
        work = await self._session.work()
        workspace, left_out = self._session.scene.workspace, LeftOut()
        if self._task.verifier and not self._task.verifier.expected:
            # A verifier that gives a reward sees everything, as it would in the agent's container.
            self.state_left = await self._state_to_verify(work, is_planning)
        else:
            left_out = await left_out_of(work, workspace)
        answer = self._session.last_reply
        result = await grade(self._sandbox, self._task, work, answer, state=self.state_left)
        result = replace(result, left_out=left_out)
        concerns = self._task.spec.concerns
        failed = [concern.id for concern in concerns if concern.id in result.failures]
        self._journal.record(
            Graded(
                round=repairs,
                passed=result.passed,
                failed_concerns=failed,
                output=result.output,
                tests_passed=result.tests_passed,
                tests_total=result.tests_total,
                tests_broken=result.tests_broken,
                failed_tests=dict(list(result.missed.items())[:MAX_FAILED_TESTS]),
            ),
            "harness",
        )
        return result

    async def _state_to_verify(self, work: Overlay, is_planning: bool) -> Options | None:
        """All that the agent left, less the throwaway writes of a plan mode that it is still in."""
        session = self._session
        if is_planning and self._mode.enforced:
            try:
                await session.discard_planning_writes()
            except SandboxLimitError:  # nothing can be put back, so only the repository counts
                return None
        given = session.given.keys() - work.keys()
        return await state_without(given, session.scene.workspace, self._task.fixture, work)

    def _may_go_on(self) -> bool:
        if self._session.going:
            self._session.stop = self._journal.limit_reached() or "done"
        return self._session.going
