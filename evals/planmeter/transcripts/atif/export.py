"""Writes an episode as an ATIF trajectory.

Other programs read the steps, and the plan, phases and outcome in `extra`. What ATIF has no field
for stands under `extra.planmeter`, from which `restore.py` makes the same log again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from planmeter.actors import on_arms_bill
from planmeter.agents.tool_kinds import delegates
from planmeter.events import (
    Event,
    ModelReplied,
    Prompted,
    SystemPrompted,
    ToolCalled,
    ToolReturned,
    Usage,
)
from planmeter.metrics.spend.tokens import total_cost
from planmeter.metrics.view import EpisodeView
from planmeter.models.pricing.usage import Json

SCHEMA_VERSION = "ATIF-v1.8"
OURS = "planmeter"  # the key in each `extra`
CACHE_WRITES = "cache_creation_input_tokens"  # ATIF counts them in `prompt_tokens` alone
NOTHING_SAID = "No message of this episode was recorded."


@dataclass
class _Thread:
    """The steps of one conversation."""

    steps: list[Json] = field(default_factory=list)
    replies: list[ModelReplied] = field(default_factory=list)
    latest_reply: Json | None = None  # its step

    def add(self, source: str, message: str, **fields: object) -> Json:
        step = {"step_id": len(self.steps) + 1, "source": source, "message": message}
        self.steps.append(step | _known(fields))
        return self.steps[-1]


class _Steps:
    """Sorts events into the main conversation and one for each subagent or teammate."""

    def __init__(self) -> None:
        self.main = _Thread()
        self.others: dict[str, _Thread] = {}
        self.rest: list[Json] = []  # the events that are no part of a step
        self._callers: dict[str, Json] = {}  # the step of each call that awaits its result

    def take(self, position: int, event: Event) -> None:
        if not on_arms_bill(event.actor):
            self.rest.append(_remainder(position, event))
        elif isinstance(event, SystemPrompted | Prompted | ModelReplied):
            self._message(position, event)
        elif isinstance(event, ToolCalled):
            self._call(position, event)
        elif isinstance(event, ToolReturned) and event.id in self._callers:
            extra = {OURS: _remainder(position, event, "id", "output")}
            result = {"source_call_id": event.id, "content": event.output, "extra": extra}
            _results(self._callers.pop(event.id)).append(result)
        else:
            self.rest.append(_remainder(position, event))

    def _message(self, position: int, event: SystemPrompted | Prompted | ModelReplied) -> None:
        thread = self._thread(event)
        remainder = _remainder(position, event, "text", "model", "reasoning", "usage", "cost_usd")
        shared = {
            "timestamp": event.timestamp and event.timestamp.isoformat(),
            "extra": {"phase": event.phase, OURS: remainder},
        }
        if not isinstance(event, ModelReplied):
            thread.add("user" if isinstance(event, Prompted) else "system", event.text, **shared)
            return
        thread.replies.append(event)
        step = thread.add(
            "agent",
            event.text,
            model_name=event.model,
            reasoning_content=event.reasoning or None,
            metrics=_metrics([event]),
            **shared,
        )
        if event.purpose == "turn":
            thread.latest_reply = step

    def _call(self, position: int, event: ToolCalled) -> None:
        thread = self._thread(event)
        if thread.latest_reply is None:
            thread.latest_reply = thread.add("agent", "", llm_call_count=0)
        remainder = _remainder(position, event, "id", "name", "arguments")
        arguments = event.arguments
        if isinstance(arguments, str):  # ATIF takes only an object
            remainder["arguments"] = arguments
            arguments = {"input": arguments}
        call = {"tool_call_id": event.id, "function_name": event.name, "arguments": arguments}
        thread.latest_reply.setdefault("tool_calls", []).append(call | {"extra": {OURS: remainder}})
        self._callers[event.id] = thread.latest_reply

    def _thread(self, event: Event) -> _Thread:
        if not event.actor.startswith(("subagent", "teammate")):
            return self.main
        name = "-".join(filter(None, [event.actor, event.subagent]))
        if name not in self.others:
            self.others[name] = _Thread()
            self._refer_to(name)
        return self.others[name]

    def _refer_to(self, name: str) -> None:
        """Point to a conversation from the step that started it, or else from one of its own."""
        step = self.main.latest_reply or {}
        if not any(delegates(call["function_name"]) for call in step.get("tool_calls", [])):
            step = self.main.add("system", f"{name} began.")
        _results(step).append({"subagent_trajectory_ref": [{"trajectory_id": name}]})


def trajectory_of(episode: EpisodeView, name: str, abandoned: Sequence[EpisodeView] = ()) -> Json:
    """Return a finished episode as a trajectory, whose totals include its subagents.

    Its abandoned attempts go along, outside its steps and totals.
    """
    steps = _Steps()
    for position, event in enumerate(episode.events):
        steps.take(position, event)
    if not steps.main.steps:  # ATIF wants one
        steps.main.add("system", NOTHING_SAID)
    setup = episode.started.setup
    agent = {"name": setup.agent or "unknown", "version": setup.agent_version or "unknown"}
    shared = {"schema_version": SCHEMA_VERSION, "session_id": name}
    subagents = [
        {**shared, "trajectory_id": own, "agent": agent, **_body(thread.steps, thread.replies)}
        for own, thread in steps.others.items()
    ]
    earlier = [trajectory_of(attempt, name) for attempt in abandoned]
    return {
        **shared,
        "trajectory_id": name,
        "agent": agent | _known({"model_name": setup.model or None}),
        **_body(steps.main.steps, episode.replies),
        **_known({"subagent_trajectories": subagents or None}),
        "extra": _summary(episode) | {OURS: {"events": steps.rest, "abandoned": earlier}},
    }


def _body(steps: list[Json], replies: Sequence[ModelReplied]) -> Json:
    totals = {f"total_{name}": value for name, value in (_metrics(replies) or {}).items()}
    totals.pop("total_extra", None)
    return {"steps": steps, "final_metrics": totals | {"total_steps": len(steps)}}


def _summary(episode: EpisodeView) -> Json:
    assert episode.ended
    phases = dict.fromkeys(reply.phase for reply in episode.replies)
    return {
        "task": episode.task.id,
        "mode": episode.started.mode,
        "repeat": episode.started.repeat,
        "source": episode.started.source,
        "outcome": episode.ended.outcome,
        "stop": episode.ended.stop,
        "plan": episode.plan.text if episode.plan else None,
        "phases": {
            phase: _metrics([reply for reply in episode.replies if reply.phase == phase])
            for phase in phases
        },
    }


def _metrics(replies: Sequence[ModelReplied]) -> Json | None:
    """Add up what replies spent. Counts that were never recorded are left out."""
    usage = sum((reply.usage for reply in replies), Usage())
    metrics = _known({"cost_usd": total_cost([reply.cost_usd for reply in replies])})
    if usage.total or all(reply.accuracy != "lower_bound" for reply in replies):
        metrics |= {
            "prompt_tokens": usage.context,
            "cached_tokens": usage.cache_read,
            "completion_tokens": usage.output,
            "extra": {CACHE_WRITES: usage.cache_write},
        }
    return metrics or None


def _results(step: Json) -> list[Json]:
    results: list[Json] = step.setdefault("observation", {"results": []})["results"]
    return results


def _remainder(position: int, event: Event, *written: str) -> Json:
    """Return an event's place in the log, and its fields but for those written as ATIF's own."""
    return {"position": position, **event.model_dump(mode="json", exclude=set(written))}


def _known(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
