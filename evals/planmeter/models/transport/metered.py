"""One call to a model, with its retries and its bill, for the built-in agent and the gateway."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from planmeter.events import ModelReplied, Usage
from planmeter.models.booking import WATCHER
from planmeter.models.formats.completion import Completion, ReplyFormat
from planmeter.models.keys import provider_for
from planmeter.models.pricing.estimates import estimate_usage
from planmeter.models.pricing.usage import Terms
from planmeter.models.protocol import Message, ToolSpec
from planmeter.models.transport.answer import ProviderResponse, Reading, read
from planmeter.models.transport.cuts import LEAST_CUT
from planmeter.models.transport.failures import CallFailedError
from planmeter.models.transport.request import HttpRequest
from planmeter.models.transport.throttle import RETRIED, Stopwatch

if TYPE_CHECKING:
    from planmeter.models.remote import RemoteModel

PROBE_PATIENCE = 30  # seconds
_CUT = (
    "the server cut the prompt without saying so: {}. "
    "Give its context length as model.context_window=, or widen that on the server"
)
Attempt = Callable[[], Awaitable[Completion]]


class MeteredCall:
    def __init__(
        self,
        model: "RemoteModel",
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        book: Callable[[ModelReplied], None],
        probing: bool = False,
    ) -> None:
        """`book` takes the attempts that were paid for and broken off."""
        self.messages, self.tools, self.probing = messages, tools, probing
        self.is_relayed = False  # a program has seen part of a reply, so no other can follow
        self._model, self._book = model, book
        self._began, self._stopwatch = monotonic(), Stopwatch()
        self.reading: Reading | None = None  # of the latest answer

    async def run(self, attempt: Attempt) -> tuple[Completion, ModelReplied]:
        """Make attempts until one brings a reply, or raise the last one's CallFailedError."""
        patience, retried = self._model.settings.retry_seconds, RETRIED
        if self.probing:
            patience, retried = min(patience, PROBE_PATIENCE), RETRIED - {"unreachable"}
        outcome = await self._model.throttle.call(
            partial(self._booked, attempt), patience, self._stopwatch, retried
        )
        if isinstance(outcome, CallFailedError):
            raise outcome
        if outcome.finish == "content_filter":  # what came before a refusal must not be acted on
            outcome.calls, outcome.echo = [], {}
        if outcome.is_claudes:
            self._model.cache_marks.heard_claude()
        event = self._event(outcome, self._stopwatch.waited)
        return outcome, await self._with_checked_count(outcome, event)

    async def _with_checked_count(self, said: Completion, event: ModelReplied) -> ModelReplied:
        """Refuse a reply to part of a prompt, and estimate a prompt that was counted in part."""
        counts, usage = self._model.prompt_counts, said.usage
        if not (counts and usage and usage.context) or said.is_claudes or self.probing:
            return event
        reply = said.message(self._model.name)
        cut_in = partial(counts.cut_in, self.messages, self.tools, reply=reply)
        evidence = cut_in(usage.context)
        try:
            if evidence and usage.context >= LEAST_CUT:
                again = await self._count_again()  # a cut is made again; a cache now holds it all
                if again >= LEAST_CUT and cut_in(again):
                    raise CallFailedError("refused", _CUT.format(evidence))
        except BaseException:
            self._book_unused(event)
            raise
        counts.leave_out_the_cache |= bool(evidence)
        if counts.leave_out_the_cache:
            uncounted = estimate_usage(self.messages, self.tools, reply).input - usage.context
            whole = usage.model_copy(update={"input": usage.input + max(uncounted, 0)})
            event = self._model.event_of(said, whole, event.waited)
            event.accuracy = "estimated"
        return event

    async def _count_again(self) -> int:
        call = MeteredCall(self._model, self.messages, self.tools, self._book, probing=True)
        _, event = await call.run(partial(self._model._send, call))
        self._book_unused(event)
        return event.usage.context

    def _book_unused(self, event: ModelReplied) -> None:
        event.purpose, event.quirks = "side", ["broken_off"]
        self._book(event)

    async def send(
        self,
        request: HttpRequest,
        api: ReplyFormat | None,
        listener: Callable[[ProviderResponse], None] | None = None,
    ) -> Reading:
        """Send a request within an attempt, and raise CallFailedError unless its reply is whole.

        The listener is shown the answer whenever more of it has come.
        """
        if self.reading and self.reading.failure:  # this request is a mended one
            self._book_broken_off()
        self.reading = None
        watch = self._model.charges and WATCHER.get()
        try:
            with watch(self._model.name, partial(self._guess, request)) if watch else nullcontext():
                return await self._receive(request, api, listener)
        except CallFailedError as failure:
            failure.hide_credentials(request.headers)
            raise

    def _guess(self, request: HttpRequest) -> ModelReplied:
        """Price a request by its length, since to load a tokenizer would slow every paid run."""
        return self._model.event_of(Completion(), Usage(input=len(request.body or b"") // 4), 0)

    async def _receive(
        self,
        request: HttpRequest,
        api: ReplyFormat | None,
        listener: Callable[[ProviderResponse], None] | None,
    ) -> Reading:
        connection = self._model.connection
        async with connection.open(request, self._model.settings.stall_seconds) as (answer, chunks):
            try:
                async for _ in chunks:
                    if listener:
                        listener(answer)
            finally:  # a cancelled call is paid for too
                self.reading = read(answer, api)
        if self.reading.failure:
            raise self.reading.failure
        return self.reading

    async def _booked(self, attempt: Attempt) -> Completion | CallFailedError:
        """Make one attempt. A failure that is returned, not raised, is past retrying."""
        self.reading = None
        marks = self._model.cache_marks
        was_marked = marks.wanted
        try:
            return await attempt()
        except asyncio.CancelledError:
            self._book_broken_off()
            raise
        except CallFailedError as failure:
            failure.read_as_from(provider_for(self._model.settings))
            if failure.kind == "unparsed":
                return self._unparsed(failure)
            if failure.kind == "filtered" and not self.probing:
                return self._filtered(failure)
            if was_marked and not self.is_relayed and marks.give_up_after(failure):
                return await self._booked(attempt)
            self._book_broken_off()
            if self.is_relayed:
                return failure
            raise

    def _unparsed(self, failure: CallFailedError) -> Completion:
        """Make the model's reply of an error about a call that the server could not read."""
        completion = self.reading.completion if self.reading else Completion()
        completion.calls, completion.finish, completion.echo = [], "unparsed", {}
        quoted = re.search(r"raw='(.*)', err=", failure.message, re.DOTALL)  # by Ollama
        if quoted:
            completion.text = quoted[1]
        return completion

    def _filtered(self, failure: CallFailedError) -> Completion:
        """Make a refusal that came as an error the same as one that comes as a reply."""
        if self.reading and self.reading.was_billed:
            completion = self.reading.completion
        else:
            completion = Completion(usage=Usage(), terms=Terms(billed_usd=0.0))
        completion.finish = "content_filter"
        completion.text = completion.text or self._model.describe(failure)
        return completion

    def _book_broken_off(self) -> None:
        if not (self.reading and self.reading.was_billed):
            return
        completion, counted = self.reading.completion, self.reading.completion.usage
        if counted and self.reading.is_partial:  # output is counted only at the end
            seen = estimate_usage((), (), completion.message(self._model.name)).output
            completion.usage = counted.model_copy(update={"output": max(counted.output, seen)})
        # Time that a retry follows is part of the reply's own wait.
        event = self._event(completion, monotonic() - self._began if self.is_relayed else 0)
        if counted and self.reading.is_partial:
            event.accuracy = "lower_bound"
        self._book_unused(event)

    def _event(self, completion: Completion, waited: float) -> ModelReplied:
        usage = completion.usage or estimate_usage(
            self.messages, self.tools, completion.message(self._model.name)
        )
        return self._model.event_of(completion, usage, waited)
