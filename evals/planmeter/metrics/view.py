"""An episode's events, sorted once into the views that metrics share."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

from planmeter.actors import on_arms_bill
from planmeter.events import (
    EpisodeEnded,
    EpisodeStarted,
    Event,
    FileChange,
    ModelReplied,
    PlanSubmitted,
    StepEnded,
    ToolCalled,
    ToolReturned,
    UserResponded,
)
from planmeter.metrics.changes import net_changes
from planmeter.paths import installed_among
from planmeter.plans.plan import Plan
from planmeter.plans.workdir import standardised

Kind = TypeVar("Kind")
PLANNING = ("plan", "review")  # the phases in which no file should change


@dataclass(slots=True)
class CallRecord:
    """A tool call, joined to its result."""

    called: ToolCalled
    target: str  # that of the call; a command reads as if the repository lay at /workspace
    returned: ToolReturned | None = None  # None where the episode was cut off

    @property
    def problem(self) -> str | None:
        return self.returned.problem if self.returned else None

    @property
    def output(self) -> str:
        return self.returned.output if self.returned else ""

    @property
    def worked(self) -> bool:
        if self.returned is None:
            return False
        return not (self.called.fault or self.problem or self.returned.exit_code)


@dataclass(frozen=True)
class ApprovedPlan:
    position: int  # in the timeline
    plan: PlanSubmitted
    text: str  # as approved, with the user's edits


class EpisodeView:
    """What every metric is given: one episode's events, and what is often derived from them."""

    def __init__(self, events: Sequence[Event]) -> None:
        if not events or not isinstance(events[0], EpisodeStarted):
            raise ValueError("An episode begins with a `started` event.")
        self.events = events
        self.started = events[0]
        self.task = self.started.task
        self.ended = events[-1] if isinstance(events[-1], EpisodeEnded) else None
        self.timeline = _join_calls(_without_installed(events, self.task.files), self.task.workdir)
        self._by_kind: dict[type, list[Any]] = defaultdict(list)
        for entry in self.timeline:
            self._by_kind[type(entry)].append(entry)
        self.replies = [reply for reply in self.all(ModelReplied) if on_arms_bill(reply.actor)]
        self.parsed_plans: dict[str, Plan] = {}  # by text
        self._derived: dict[object, object] = {}

    def all(self, kind: type[Kind]) -> list[Kind]:
        return self._by_kind[kind]

    def once(self, derive: Callable[["EpisodeView"], Kind]) -> Kind:
        """Work something out once, for the row and the page to share."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return cast(Kind, self._derived[derive])

    def after(self, position: int, kind: type[Kind]) -> list[Kind]:
        return [entry for entry in self.timeline[position + 1 :] if type(entry) is kind]

    @cached_property
    def changes(self) -> list[FileChange]:
        return net_changes(change for step in self.all(StepEnded) for change in step.changes)

    @cached_property
    def planned_steps(self) -> list[tuple[int, StepEnded]]:
        """The steps that a plan answers for, with their positions: those from plan mode on."""
        steps = []
        has_plan = False
        for position, entry in enumerate(self.timeline):
            if type(entry) is PlanSubmitted:
                has_plan = True
            elif type(entry) is StepEnded and (has_plan or entry.phase in PLANNING):
                steps.append((position, entry))
        return steps

    @cached_property
    def planned_changes(self) -> list[FileChange]:
        if len(self.planned_steps) == len(self.all(StepEnded)):
            return self.changes
        return net_changes(change for _, step in self.planned_steps for change in step.changes)

    @cached_property
    def planning(self) -> str:
        """The mode's planning: `none`, `required` or `optional`, or empty if not recorded."""
        mode = self.started.settings.get("mode")
        return str(mode.get("planning", "")) if isinstance(mode, dict) else ""

    @cached_property
    def own_plans(self) -> list[PlanSubmitted]:
        return [plan for plan in self.all(PlanSubmitted) if plan is not self.given_plan]

    @cached_property
    def given_plan(self) -> PlanSubmitted | None:
        """The plan that the harness supplied before the agent began."""
        return next((plan for plan in self.all(PlanSubmitted) if plan.phase == "setup"), None)

    @cached_property
    def planned(self) -> bool:
        """Whether the agent was in plan mode at some time, even if it submitted no plan."""
        if self.planning == "required" or self.own_plans:
            return True
        if any(reply.phase == "plan" for reply in self.replies):
            return True
        calls = self.all(CallRecord)
        return any(call.called.kind == "enter_plan" and call.worked for call in calls)

    @cached_property
    def approvals(self) -> list[ApprovedPlan]:
        approvals = []
        latest = None
        for position, entry in enumerate(self.timeline):
            if type(entry) is PlanSubmitted:
                latest = None if entry.partial else entry
            elif latest and type(entry) is UserResponded and _approves_plan(entry):
                approvals.append(ApprovedPlan(position, latest, entry.edited_plan or latest.text))
        return approvals

    @cached_property
    def plan(self) -> PlanSubmitted | None:
        """The plan to score: the agent's own last one before the first approval."""
        if self.approvals:
            return self.approvals[0].plan
        return next(reversed(self.all(PlanSubmitted)), None)


def _approves_plan(response: UserResponded) -> bool:
    return response.to == "plan" and response.decision == "approve"


def _without_installed(events: Sequence[Event], original: Sequence[str]) -> Sequence[Event]:
    """The events without the installations and copies that git was not told to ignore."""
    steps = [(at, event) for at, event in enumerate(events) if type(event) is StepEnded]
    installed = installed_among({one.path for _, step in steps for one in step.changes}, original)
    if not installed:
        return events
    kept = list(events)
    for at, step in steps:
        changes = [change for change in step.changes if change.path not in installed]
        kept[at] = step.model_copy(update={"changes": changes})
    return kept


def _join_calls(events: Sequence[Event], workdir: str) -> list[Event | CallRecord]:
    """The events in order, with each call and its result as one entry."""
    timeline: list[Event | CallRecord] = []
    latest: dict[str, CallRecord] = {}
    for event in events:
        # In loops over events, `type(...) is` runs much faster than pydantic's isinstance.
        if type(event) is ToolCalled:
            target = event.target
            if event.kind == "shell":
                target = standardised(target, workdir)
            latest[event.id] = CallRecord(event, target)
            timeline.append(latest[event.id])
        elif type(event) is not ToolReturned:
            timeline.append(event)
        elif event.id in latest:
            latest.pop(event.id).returned = event
    return timeline
