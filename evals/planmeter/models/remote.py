"""All that a model behind HTTP does, whichever route carries its calls."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from planmeter.errors import InputError, unknown
from planmeter.events import ModelReplied, Outage, Usage
from planmeter.models.formats.completion import Completion
from planmeter.models.formats.encoding import encode_body
from planmeter.models.keys import key_variable, provider_for, read_key
from planmeter.models.pricing.catalog import entry_of
from planmeter.models.pricing.price import Pricing
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import (
    ContextOverflowError,
    Message,
    ModelUnavailableError,
    Reply,
    ToolSpec,
)
from planmeter.models.settings import ModelSettings
from planmeter.models.tool_text import text_tools
from planmeter.models.transport.additions import Additions, CacheMarks
from planmeter.models.transport.concessions import Negotiator
from planmeter.models.transport.cuts import PromptCounts
from planmeter.models.transport.failures import CallFailedError
from planmeter.models.transport.metered import MeteredCall
from planmeter.models.transport.request import HttpRequest, headers_with
from planmeter.models.transport.throttle import RETRIED, RETRIES, Throttle

if TYPE_CHECKING:
    from planmeter.models.transport.connection import Connection

PROBE = "This is a trial, so be brief. Call the Read tool now, with the file_path README.md."
USE_TEXT = (
    "Set model.tool_calls=text to put them in the prompt, "
    "or start the server with tool calling switched on."
)
_NOT_FOUND = "was not found"
_CALLS, _ID = attrgetter("calls"), attrgetter("id")


class RemoteModel(ABC):
    is_ollama = False  # known from its first reply

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.name = settings.name
        listed_window = entry_of(settings).get("max_input_tokens")
        self.context_window: int | None = settings.context_window or listed_window
        self._pricing = Pricing(settings)
        self.priced = bool(self._pricing.price) or self._pricing.is_reported
        self.charges = self._pricing.charges
        self.additions = Additions(settings)
        self.cache_marks = CacheMarks(settings)
        # The models that litellm lists are served by providers that refuse a long prompt.
        may_cut = not (listed_window or provider_for(settings).changes_hosts)
        self.prompt_counts = PromptCounts() if may_cut else None
        self.negotiator = Negotiator(settings)
        self.throttle = Throttle(lambda failure: RETRIES.info(self.describe(failure)))

    @cached_property
    def key(self) -> str | None:
        """The key, which is read at the first call so that a dry run needs none."""
        return read_key(self.settings)

    @cached_property
    def connection(self) -> "Connection":
        from planmeter.models.transport.connection import Connection  # aiohttp is slow to import

        return Connection(direct=self.settings.self_hosted)

    def _open(self) -> object:
        """Get ready for calls, before their time counts. Bad settings raise InputError."""
        return self._usual_headers, self.connection

    @cached_property
    def _usual_headers(self) -> dict[str, str]:
        """The headers for a server that speaks as OpenAI's does."""
        return self.additions.headers(headers_with(self.key))

    @abstractmethod
    async def _send(self, call: MeteredCall) -> Completion:
        """Make one attempt, which may raise CallFailedError."""

    async def request(self, url: str, headers: dict[str, str], body: Json) -> HttpRequest:
        """Make a request ready to send, whether we wrote it or an agent program did."""
        content = encode_body(self.additions.body(url, body))
        return HttpRequest(url, self.additions.headers(headers), content)

    async def learn_window(self) -> None:
        """Ask the server for the model's context window after the probe, unless that is known."""
        self.context_window = self.context_window or await self._served_window()

    @abstractmethod
    async def _served_window(self) -> int | None: ...

    @abstractmethod
    async def _known_names(self) -> list[str]:
        """Return the models that this endpoint is known to serve."""

    async def _served_names(self, api_base: str) -> list[str]:
        """Return the models that an OpenAI-compatible server lists, if it does."""
        url = f"{api_base.rstrip('/')}/models"
        names = await self.connection.look_up(
            url, self._usual_headers, lambda body: [str(one["id"]) for one in body["data"]]
        )
        return [name for name in names or () if name.isprintable()]

    async def close(self) -> None:
        if "connection" in vars(self):
            await self.connection.close()

    async def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Reply:
        broken_off: list[ModelReplied] = []
        try:
            return await self._reply(messages, tools, broken_off, probing=False)
        except asyncio.CancelledError as cancelled:
            cancelled.broken_off = broken_off  # type: ignore[attr-defined]
            raise
        except CallFailedError as failure:
            error = self.error_for(failure)
            error.broken_off = broken_off
            raise error from None

    async def probe(self, tools: Sequence[ToolSpec]) -> float:
        """Ask for a tool call. A reply in prose is the model's doing, so it passes."""
        # Half of this import is spent on certificates, while other threads can run.
        await asyncio.to_thread(import_module, "aiohttp")
        paid: list[ModelReplied] = []
        try:
            reply = await self._reply([Message("user", PROBE)], tools, paid, probing=True)
            paid.append(reply.event)
            if self.settings.tool_calls == "native" and not reply.message.calls:
                self._refuse_a_call_left_in_text(reply, tools)
                await self._refuse_dropped_tools(reply.event.usage.context, tools, paid)
        except CallFailedError as failure:
            raise InputError(await self._explain(failure)) from None
        self.priced = bool(self._pricing.price) or reply.event.cost_usd is not None
        return sum(event.cost_usd or 0 for event in paid)

    def _refuse_a_call_left_in_text(self, reply: Reply, tools: Sequence[ToolSpec]) -> None:
        if reply.event.finish in ("length", "unparsed"):  # the server never saw a whole call
            return
        if text_tools.holds_a_well_formed_call(reply.message.text, tools):
            raise InputError(
                f"The server of {self._where} leaves tool calls in the reply's text: the model "
                f"wrote a well-formed call, and the server did not pass it on as one. {USE_TEXT}"
            )

    async def _refuse_dropped_tools(
        self, counted: int, tools: Sequence[ToolSpec], paid: list[ModelReplied]
    ) -> None:
        """Raise InputError if the prompt's count shows that the model never saw the tools.

        No tokenizer packs eight characters into a token, so a lower count lacks them. But it may
        be no real count, so the same tools as text must be seen to raise it.
        """
        as_text = text_tools.describe(tools)
        least = (len(as_text) - len(text_tools.INSTRUCTIONS)) // 8
        if counted >= least or self.is_ollama:  # which refuses the tools that it cannot take
            return
        prompt = Message("user", f"{as_text}\n\n{PROBE}")
        reply = await self._reply([prompt], (), paid, probing=True)
        paid.append(reply.event)
        if reply.event.usage.context > counted + least:
            raise InputError(
                f"{self._where} drops the tools: it counted {counted} prompt tokens for a request "
                f"with {len(tools)} tools, and {reply.event.usage.context} with them as text. "
                f"{USE_TEXT}"
            )

    def describe(self, failure: CallFailedError) -> str:
        """Return one line that is safe to print and to store."""
        return f"{self.name}: {self._said(failure)}"

    def _said(self, failure: CallFailedError) -> str:
        values = self.additions.secrets.values()
        # A server may quote a token without the scheme that stood before it, such as Bearer.
        return failure.describe(self.key, *values, *(value.split()[-1] for value in values))

    def error_for(self, failure: CallFailedError) -> ContextOverflowError | ModelUnavailableError:
        """Return what a failure that is past retrying means for the episode."""
        if failure.kind == "overflow":
            return ContextOverflowError(self.describe(failure))
        error = ModelUnavailableError(self.describe(failure))
        error.outage = Outage(model=self.name, final=failure.kind == "account")
        return error

    @property
    def _where(self) -> str:
        return f"{self.name} at {self.settings.api_base}" if self.settings.api_base else self.name

    async def _explain(self, failure: CallFailedError) -> str:
        """Say why the probe call failed, and what the user can do about it."""
        said = self._said(failure)
        if failure.kind == "unreachable":
            remedy = "Check that the server is up, and check model.api_base."
            return f"Cannot reach {self._where} ({said}). {remedy}"
        cause, remedy = self._cause_and_remedy(failure)
        if cause == _NOT_FOUND:
            names = await self._known_names()
            if names and self.name not in names:
                return f"{unknown('model', self.name, names)} The server said: {said}."
        return f"{self._where} {cause} ({said}). {remedy}"

    def _cause_and_remedy(self, failure: CallFailedError) -> tuple[str, str]:
        if failure.kind == "account":
            return "refused the account", "Add credit, or raise its limit."
        for header, holder in provider_for(self.settings).optional_headers.items():
            if header in failure.text:
                return f"wants the header {header}", f"Put it in {holder}."
        variable = key_variable(self.settings)
        if failure.kind == "key" and variable:
            return f"refused the key in {variable}", "Check the key and its rights."
        if failure.kind == "key":
            return "wants a key", "Name its variable with model.api_key_env=VARIABLE."
        if failure.complains_of("tools"):
            return "does not take tools", USE_TEXT
        if failure.kind == "overflow":
            return "has no room for a probe call", "Widen its context or lower max_output_tokens."
        if failure.status == 404 or failure.complains_of("model"):
            return _NOT_FOUND, "Check model.name, and model.api_base (most end in /v1)."
        if failure.kind in RETRIED:
            return "did not answer a probe call", "Try again later."
        return "did not answer a probe call", "Check the model's settings and your account."

    async def _reply(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        broken_off: list[ModelReplied],
        probing: bool,
    ) -> Reply:
        self._open()
        as_text = self.settings.tool_calls == "text"
        if as_text:
            plain = text_tools.without_tools(messages, tools)
            call = MeteredCall(self, plain, (), broken_off.append, probing)
        else:
            call = MeteredCall(self, messages, tools, broken_off.append, probing)
        completion, event = await call.run(partial(self._send, call))
        ids = [one.id for one in completion.calls]
        earlier = map(_ID, chain.from_iterable(map(_CALLS, messages)))
        if len(set(ids)) < len(ids) or (ids and not set(ids).isdisjoint(earlier)):
            event.quirks.append("repeated_id")
        if as_text and tools and not completion.calls and event.finish != "content_filter":
            written = text_tools.calls_in(completion.text, tools)
            completion.calls = [replace(one, id=f"{one.id}_{len(messages)}") for one in written]
        return Reply(completion.message(self.name), event, broken_off)

    def event_of(self, completion: Completion, usage: Usage, waited: float) -> ModelReplied:
        cost, uncached_cost = self._pricing.costs(usage, completion.terms)
        return ModelReplied(
            model=self.name,
            served_model=completion.served_model,
            text=completion.text,
            finish=completion.finish,
            usage=usage,
            accuracy="exact" if completion.usage else "estimated",
            cost_usd=cost,
            uncached_cost_usd=uncached_cost,
            waited=waited,
            quirks=list(dict.fromkeys(completion.quirks)),
        )
