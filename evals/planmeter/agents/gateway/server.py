"""A conversation's gateway: it lets model calls out during the agent's turn, within its limits."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from time import monotonic
from typing import cast

from pydantic_core import from_json

from planmeter.agents.gateway.formats import anthropic, chat, gemini, responses
from planmeter.agents.gateway.formats.base import GatewayFormat, ModelRequest, written
from planmeter.agents.gateway.passthrough import Passthrough, wire_name
from planmeter.agents.gateway.recorder import TrafficRecorder
from planmeter.agents.gateway.threads import Thread, Threads
from planmeter.agents.gateway.translation import Translation
from planmeter.agents.gateway.tunnel import Exchange, exchanges
from planmeter.agents.protocol import Instruction, Scene, Turn, refusal_in
from planmeter.events import ModelReplied, Usage
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import (
    ContextOverflowError,
    Message,
    Model,
    ModelUnavailableError,
    Reply,
)
from planmeter.models.remote import RemoteModel
from planmeter.models.transport.failures import CallFailedError
from planmeter.models.transport.throttle import RETRIED

_FORMATS: tuple[GatewayFormat, ...] = (anthropic, chat, responses, gemini)
WIRES = {wire.NAME: wire for wire in _FORMATS}
_COUNTS_TOKENS = re.compile(r"/count[_-]tokens|:countTokens")
INTERRUPTED = "(Interrupted by the user.)"
AT_ONCE = 12  # which bounds how far calls in flight can overshoot a limit


class Gateway:
    def __init__(
        self,
        scene: Scene,
        wire: str,
        side: re.Pattern[str] | None,
        instruction: Instruction,
        models: Sequence[Model],
        hand_back: Callable[[Turn | Exception], None],
    ) -> None:
        """`models` are those that the program knows of. Any other name gets the instruction's."""
        self.instruction = instruction
        self.recorder = TrafficRecorder(scene)
        self.threads = Threads(side)
        self.failure: Exception | None = None  # of its last call, if that brought no reply
        self.in_flight: set[asyncio.Future[None]] = set()
        self.active_at = monotonic()
        self._journal = scene.journal
        self._wire = WIRES[wire]
        self._hand_back = hand_back
        self._passthroughs = {
            model: Passthrough.to(self._wire, model, self._book_broken_off) for model in models
        }
        self._translation = Translation(self._wire, scene.journal)
        self._open = asyncio.Event()
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = self._winding_up = False
        self._excused_until = 0.0

    @property
    def provider(self) -> str | None:
        """Who gets the program's calls as it wrote them, if that is the same for all its models."""
        providers = {one.provider if one else None for one in self._passthroughs.values()}
        return providers.pop() if len(providers) == 1 else None

    def open(self, winding_up: bool = False) -> None:
        """Let calls out. While a turn is wound up, each gets a closing remark for a reply.

        A program whose turn was cancelled instead might forget it.
        """
        self._winding_up = winding_up
        self._open.set()

    def shut(self) -> None:
        """Hold the calls that could act, so that none runs across an approval or into grading."""
        self._open.clear()

    async def drain(self) -> None:
        while self.in_flight:
            await asyncio.wait(self.in_flight)

    async def close(self, patiently: bool) -> None:
        self._closed = True
        try:
            if patiently:
                await self.drain()
        finally:
            for task in self._tasks:
                task.cancel()

    async def serve(self, relay: asyncio.subprocess.Process) -> None:
        async for exchange in exchanges(relay):
            task = asyncio.create_task(self._answer(exchange))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _answer(self, exchange: Exchange) -> None:
        self.active_at = monotonic()
        if _COUNTS_TOKENS.search(exchange.path):  # if refused, a program would pay for a count
            count = len(exchange.body) // 4
            counts = dict.fromkeys(("input_tokens", "inputTokens", "totalTokens"), count)
            return exchange.send(json.dumps(counts).encode())
        if self._closed or not re.match(self._wire.PATH, exchange.path):
            return exchange.refuse(404, "Only model calls leave this sandbox.")
        try:
            body = from_json(exchange.body)
            asked = self._wire.read(exchange.path, body)
            thread = self.threads.of(asked, exchange.headers, bool(self.recorder.waiting_for()))
        except (ValueError, LookupError, TypeError, AttributeError):
            return exchange.refuse(400, "This is not a model call.")
        exchange.streams = asked.streams
        pulse = asyncio.create_task(exchange.keep_alive())
        try:
            await self._admit(exchange, asked, thread)
            await self._call_within_limits(exchange, body, asked, thread)
        except Exception as error:  # it is the episode's to judge
            self._hand_back(error)
        finally:
            pulse.cancel()
            if thread == "main":
                self.threads.main_is_asking = False

    async def _admit(self, exchange: Exchange, asked: ModelRequest, thread: Thread) -> None:
        """Record a request's results, and hold it until the agent has the turn."""
        if thread == "side":
            return
        changes, worked = await self.recorder.take_results(asked, thread)
        strays = [change.path for change in changes if not self.instruction.in_scope(change.path)]
        enters = not self.instruction.planning and any(call.kind == "enter_plan" for call in worked)
        if (strays or enters) and self._open.is_set() and not self._winding_up:
            self._hand_back(Turn("strayed", ", ".join(strays)) if strays else Turn("wants_plan"))
        while not self._open.is_set():
            await self._open.wait()
        if self._winding_up:
            # The program gauges its context by the last count.
            usage = self.threads.last.event.usage if self.threads.last else Usage()
            exchange.send(written(self._wire, asked, Message("assistant", INTERRUPTED), usage))

    async def _call_within_limits(
        self, exchange: Exchange, body: Json, asked: ModelRequest, thread: Thread
    ) -> None:
        """Make the call, unless a limit was reached or nobody waits for it."""
        ended = asyncio.get_running_loop().create_future()
        self.in_flight.add(ended)
        try:
            async with self._slots:
                if exchange.gone or self._closed:
                    return None
                limit = self._journal.limit_reached()
                if limit and thread == "side":
                    return exchange.refuse(400, limit)
                if limit:
                    return self._hand_back(Turn("stopped", limit))
                await self._journal.before_spending()
                failure = await self._call(exchange, body, asked, thread)
                if thread in ("main", "compaction"):
                    self.failure = failure
        finally:
            self.active_at = monotonic()
            self.in_flight.discard(ended)
            ended.set_result(None)

    def _model_named(self, name: str) -> Model:
        current = self.instruction.model
        if len(self._passthroughs) == 1:  # a program that was told of one knows of no hand-over
            return current
        models = (current, *self._passthroughs)
        return next((model for model in models if wire_name(model) == name), current)

    async def _call(
        self, exchange: Exchange, body: Json, asked: ModelRequest, thread: Thread
    ) -> Exception | None:
        model, began = self._model_named(asked.model), monotonic()
        try:
            if asked.unseen:  # to drop it would change the conversation
                said = f"the gateway cannot count a call that uses {asked.unseen[0]}"
                raise CallFailedError("refused", said)
            passthrough = self._passthroughs.get(model)
            if passthrough and passthrough.takes(exchange):
                self._journal.watch_calls()
                reply, rest = await passthrough.call(exchange, body, asked)
            else:
                reply, rest = await self._translation.call(model, asked)
        except (CallFailedError, ContextOverflowError, ModelUnavailableError) as failure:
            self.threads.follow(None, thread)
            return _pass_on(failure, model, exchange, thread)
        self._excuse_once(reply.event, began)
        if reply.event.finish == "content_filter":
            self._refused(reply.event, exchange, asked, thread)
            return None
        self.recorder.record(reply, asked, thread, exchange.headers)
        self.threads.follow(reply, thread)
        exchange.send(rest)
        return None

    def _refused(
        self, event: ModelReplied, exchange: Exchange, asked: ModelRequest, thread: Thread
    ) -> None:
        """Record a refusal and withhold its end, so that the program runs none of its calls."""
        reply = Reply(Message("assistant", ""), event)
        self.recorder.record(reply, asked, thread, exchange.headers)
        if thread == "side":
            exchange.refuse(400, "The provider refused this request.")
        else:
            self._hand_back(refusal_in(event))

    def _book_broken_off(self, event: ModelReplied) -> None:
        self._excuse_once(event, monotonic() - event.waited)
        self._journal.record(event)

    def _excuse_once(self, event: ModelReplied, began: float) -> None:
        """Take out of a call's wait what was excused for another that waited beside it."""
        if event.waited:
            until = began + event.waited
            event.waited = max(until - max(began, self._excused_until), 0)
            self._excused_until = max(self._excused_until, until)


def _pass_on(failure: Exception, model: Model, exchange: Exchange, thread: Thread) -> Exception:
    """Tell the program of a failure that it may mend: an overflow, a refused option or a cut.

    An outage has had its retries, so it is raised, and ends the episode.
    """
    mendable = isinstance(failure, ContextOverflowError)
    if isinstance(failure, CallFailedError):
        mendable = failure.kind not in RETRIED | {"key"} or exchange.gone
        mendable &= failure.kind != "account"
        failure = cast(RemoteModel, model).error_for(failure)
    if not mendable and thread != "side":
        raise failure
    if isinstance(failure, ContextOverflowError):
        exchange.refuse(400, f"prompt is too long: {failure}", "context_length_exceeded")
    else:
        exchange.refuse(400, str(failure))
    return failure
