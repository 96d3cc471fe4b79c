"""A team's lead, who reviews each teammate's plan and hears each contract."""

import re

from planmeter.episode import prompts
from planmeter.episode.phases.planning import Approval, last_word
from planmeter.episode.session import Session
from planmeter.events import UserResponded

VERDICT = r"\b(?:(REVISE|REJECT|(?:NOT|CANNOT|CAN'T|DON'T) APPROVE)|APPROVE)"


class Lead:
    def __init__(self, session: Session, approval: Approval) -> None:
        self._session, self._speaker = session, session.speaker
        self._unheard = [prompts.LEAD_APPROVED, approval.addendum]
        self.contracts: list[str] = []

    def receive(self, contract: str) -> None:
        self.contracts.append(contract)
        self._unheard.append(prompts.contract(len(self.contracts), contract))

    async def review(self, plan: str, may_reject: bool) -> UserResponded:
        """Put a teammate's plan to the lead, after all that the lead has not heard yet."""
        session = self._session
        stage = len(self.contracts) + 1
        request = prompts.joined(*self._unheard, prompts.for_the_lead(stage, plan))
        self._unheard = []
        teammate, session.speaker = session.speaker, self._speaker
        said = (await session.say("stage", request)).text
        session.speaker = teammate
        # A reply with no verdict lets the work go on, with its words attached.
        verdict = re.search(VERDICT, said) or re.search(VERDICT, said, re.IGNORECASE)
        response = UserResponded(
            to="plan",
            decision="revise" if verdict and verdict[1] else "approve",
            text=said if len(said.split()) > 1 else "",
        )
        if not session.going:
            return response
        return session.heard(last_word(response, may_reject, session.scene.mode), "lead")
