"""An episode's running record: it stamps events, passes them on, and keeps the limits' totals."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Protocol

from planmeter.actors import on_arms_bill
from planmeter.agents.settings import Limits
from planmeter.agents.stuck import Repeats
from planmeter.events import Event, ModelReplied, Outage, Phase
from planmeter.models.booking import WATCHER, complete_booking
from planmeter.models.protocol import Message, Model, ModelUnavailableError, Reply, ToolSpec


class RunStoppedError(Exception):
    """The run may spend no more. The episode is left unfinished, for `resume` to run again."""


class Sink(Protocol):
    """Where an episode's events go.

    One that has a method `hold(replies)` is also told what to book if the process is killed.
    """

    def write(self, event: Event) -> None: ...

    async def may_spend(self) -> bool: ...


def cost_bound(reply: ModelReplied) -> float:
    """Return what a reply counts toward a budget. Cached tokens with no rate count in full."""
    return (reply.uncached_cost_usd or 0) if reply.cost_usd is None else reply.cost_usd


class Journal:
    def __init__(self, sink: Sink, limits: Limits) -> None:
        self.limits = limits
        self.phase: Phase = "setup"
        self.actor = "agent"
        self._sink = sink
        self._began = time.monotonic()
        self._working_since: float | None = None
        self._seconds = 0.0
        self._turns = self._tokens = 0
        self._cost = 0.0
        self._repeats = Repeats()
        self._latest: dict[tuple[str, str], ModelReplied] = {}  # paid turns, by model and actor
        self._in_flight: dict[int, ModelReplied] = {}

    def _stamp(self, event: Event, actor: str | None) -> None:
        event.at = round(time.monotonic() - self._began, 6)
        event.timestamp = datetime.now(UTC)
        event.phase = self.phase
        event.actor = actor or self.actor

    def record(self, event: Event, actor: str | None = None) -> None:
        self._stamp(event, actor)
        if isinstance(event, ModelReplied) and event.cost_usd and event.purpose == "turn":
            self._latest[event.model, event.actor] = event
        if isinstance(event, ModelReplied) and on_arms_bill(event.actor):
            self._turns += event.purpose != "side"
            self._tokens += event.usage.total
            self._cost += cost_bound(event)
            self._seconds -= event.waited
        self._repeats.follow(event)
        self._sink.write(event)

    async def before_spending(self) -> None:
        """Await this before every paid call."""
        if not await self._sink.may_spend():
            raise RunStoppedError

    async def ask(
        self,
        model: Model,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        actor: str | None = None,
    ) -> Reply:
        """Ask a model, and record its broken-off attempts. The reply is the caller's to record."""
        book = partial(self.record, actor=actor)
        self.watch_calls(actor)
        try:
            reply = await complete_booking(model, messages, tools, book)
        except ModelUnavailableError as error:
            error.outage = error.outage or Outage(model=model.name)
            raise
        reply.event.reasoning = reply.message.thought
        return reply

    def watch_calls(self, actor: str | None = None) -> None:
        """Keep the paid requests that this task makes next on record while they are out."""
        WATCHER.set(partial(self._holding, actor))

    @contextmanager
    def _holding(
        self, actor: str | None, model: str, guess: Callable[[], ModelReplied]
    ) -> Iterator[None]:
        """A killed call is taken to be like the turn before it, which shows what was cached."""
        like = self._latest.get((model, actor or self.actor)) or guess()
        event = ModelReplied(
            model=model,
            purpose="side",
            usage=like.usage,
            accuracy="estimated",
            cost_usd=like.cost_usd,
            uncached_cost_usd=like.uncached_cost_usd,
            quirks=["broken_off"],
        )
        self._stamp(event, actor)
        hold = getattr(self._sink, "hold", lambda replies: None)
        self._in_flight[id(event)] = event
        hold(list(self._in_flight.values()))
        try:
            yield
        finally:
            del self._in_flight[id(event)]
            hold(list(self._in_flight.values()))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Count the time spent in here, and no other, as the agent's."""
        self._working_since = time.monotonic()
        try:
            yield
        finally:
            self._seconds += time.monotonic() - self._working_since
            self._working_since = None

    def excuse(self, seconds: float) -> None:
        self._seconds -= seconds

    @property
    def repeated_refusals(self) -> int:
        return self._repeats.most

    @property
    def has_replies(self) -> bool:
        return self._turns > 0

    @property
    def seconds(self) -> float:
        running = 0 if self._working_since is None else time.monotonic() - self._working_since
        return max(self._seconds + running, 0)

    @property
    def seconds_left(self) -> float:
        return max(self.limits.seconds - self.seconds, 0)

    def limit_reached(self) -> str | None:
        spent = {
            "turns": self._turns,
            "tokens": self._tokens,
            "cost_usd": self._cost,
            "seconds": self.seconds,
        }
        for name, amount in spent.items():
            if amount >= getattr(self.limits, name) - 1e-9:
                return name
        return "stuck" if self._repeats.stuck else None
