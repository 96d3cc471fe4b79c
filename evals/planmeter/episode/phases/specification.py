"""Planning by specification: requirements, design and tasks, each approved before the next."""

from planmeter.episode import prompts
from planmeter.episode.phases.planning import Approval, get_approval, user_review
from planmeter.episode.session import Session
from planmeter.events import PromptKind


class Specification:
    """It keeps what is approved, so that a repair goes on with the document that is due."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._due = [prompts.REQUIREMENTS, prompts.DESIGN, prompts.TASKS]
        self._approved = ""

    async def get_approval(self, kind: PromptKind, text: str) -> Approval | None:
        """Have the agent write each document. The plan is all three together."""
        session = self._session
        notice = session.plan_notice
        while True:
            is_last = len(self._due) == 1
            request = prompts.joined(text, notice, self._due[0])
            review = user_review(session, may_annotate=is_last)
            approval = await get_approval(
                session, kind, request, review, earlier=self._approved, partial=not is_last
            )
            if approval is None:
                return None
            if is_last:
                await session.write_plan(approval.plan)
                return approval
            del self._due[0]
            self._approved = approval.plan
            await session.write_plan("")
            kind, notice = "stage", ""
            text = prompts.joined(prompts.DOCUMENT_APPROVED, approval.addendum)
