"""The plan and review phases: from entering plan mode to an approved plan."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count

from planmeter.agents.settings import Mode
from planmeter.episode import prompts
from planmeter.episode.facts import plan_for
from planmeter.episode.session import Session
from planmeter.episode.treatments.plans import GivenPlan
from planmeter.events import PlanSubmitted, PromptKind, UserResponded

# It is given the plan, and whether that may still be sent back.
Reviewer = Callable[[str, bool], Awaitable[UserResponded]]


@dataclass(frozen=True)
class Approval:
    submitted: str  # the agent's own words
    plan: str  # as approved, with the user's edits
    remarks: str
    guards: list[str]

    @property
    def addendum(self) -> str:
        """What the agent that wrote the plan has not seen yet."""
        if self.plan == self.submitted:
            return self.remarks
        return prompts.joined(prompts.edited(self.plan), self.remarks)


async def get_approval(
    session: Session,
    kind: PromptKind,
    text: str,
    review: Reviewer,
    earlier: str = "",
    partial: bool = False,
) -> Approval | None:
    """Have the agent plan until a plan is approved. None if it stops, or ends with no plan.

    For a plan in several documents, `earlier` holds those that are approved, and `partial` says
    that more will follow.
    """
    for rejections in count():
        await session.enter("plan")
        turn = await session.request(kind, text)
        if turn.kind != "submitted":
            break
        await session.settle()
        # An agent may keep adding to one file.
        plan = turn.text if earlier.strip() in turn.text else prompts.joined(earlier, turn.text)
        session.journal.record(PlanSubmitted(text=plan, truncated=turn.truncated, partial=partial))
        await session.enter("review")
        response = await review(plan, rejections < session.scene.mode.max_rejections)
        if not session.going:
            break
        if response.decision == "approve":
            if response.edited_plan:
                await session.write_plan(response.edited_plan)
            session.handed_over |= not partial
            approved = response.edited_plan or plan
            return Approval(plan, approved, response.text, response.guards)
        kind, text = "feedback", prompts.joined(prompts.REJECTED, response.text)
    return None


def approve_given(session: Session, plan: GivenPlan) -> Approval:
    """Put a supplied plan on record as approved. One that no agent worked out is a disclosure."""
    submitted = PlanSubmitted(
        text=plan.text, planning_tokens=plan.tokens, planning_cost_usd=plan.cost_usd
    )
    session.journal.record(submitted, "harness")
    stances = plan_for(session.task, plan.text).stances if plan.tokens is None else ()
    disclosed = [stance.concern for stance in stances if stance.is_met]
    session.heard(UserResponded(to="plan", decision="approve", disclosed=disclosed))
    session.handed_over = True
    return Approval(plan.text, plan.text, remarks="", guards=[])


def user_review(session: Session, may_annotate: bool = True) -> Reviewer:
    mode, user = session.scene.mode, session.user
    annotates = mode.annotate and may_annotate

    async def review(plan: str, may_reject: bool) -> UserResponded:
        response = UserResponded(to="plan", decision="approve")
        if mode.review_plan:
            response = last_word(await user.review_plan(plan), may_reject, mode)
        if annotates and response.decision == "approve" and not response.edited_plan:
            response = last_word(await user.annotate(plan), may_reject, mode)
        return session.heard(response)

    return review


def last_word(response: UserResponded, may_reject: bool, mode: Mode) -> UserResponded:
    """Turn a rejection that is one too many into an approval with remarks, or into the end."""
    if response.decision != "revise" or may_reject:
        return response
    decision = "approve" if mode.after_rejections == "go_on" else "end"
    return response.model_copy(update={"decision": decision})
