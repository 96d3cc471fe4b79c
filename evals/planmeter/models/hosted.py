"""Any hosted model. litellm says where a request goes and with which options; we write the rest."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from planmeter.errors import InputError
from planmeter.models.context_window import served_window
from planmeter.models.formats import anthropic, chat, converse, gemini, responses
from planmeter.models.formats.completion import ApiFormat, Completion, finish_of
from planmeter.models.formats.text import PLAIN_ID
from planmeter.models.keys import route_for, route_name
from planmeter.models.pricing.catalog import full_names
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import Message, ToolSpec
from planmeter.models.providers import find_phrase, provider_table
from planmeter.models.remote import RemoteModel
from planmeter.models.settings import ModelSettings
from planmeter.models.tool_text import text_tools
from planmeter.models.transport.answer import Reading
from planmeter.models.transport.failures import CallFailedError
from planmeter.models.transport.metered import MeteredCall
from planmeter.models.transport.request import HttpRequest

_FORMATS: dict[str, ApiFormat] = {  # by the end of the path
    "/chat/completions": chat,
    "/responses": responses,
    "/v1/messages": anthropic,
    ":generateContent": gemini,
    "/converse": converse,
}
NO_KEY = "none"  # given no key at all, litellm might fall back on another provider's
_CALL_PATH = re.compile(
    r"/(chat/completions|responses|messages|models/(?P<name>[^/]+):generateContent)$"
)
_AWS_SCOPE = re.compile(r"AWS4-HMAC-SHA256 Credential=\S+/([\w-]+)/([\w-]+)/aws4_request")


class RequestDraft(NamedTuple):
    """A request as litellm wrote it."""

    url: str
    headers: dict[str, str]
    body: Json
    api: ApiFormat | None  # None for a format that only litellm knows


@dataclass
class DraftSlot:
    draft: RequestDraft | None = None


class HostedModel(RemoteModel):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._route = route_for(settings)
        self._without_thinking: WeakKeyDictionary[Message, Message] = WeakKeyDictionary()
        self._slot_for = lru_cache(maxsize=32)(lambda *_shape: DraftSlot())
        self._latest: RequestDraft | None = None

    def _open(self) -> object:
        return super()._open(), self._arguments

    @cached_property
    def _arguments(self) -> Json:
        """What litellm is told at every call."""
        key = self.key
        if not key and self._route.credentials != "cloud":
            key = NO_KEY
        from planmeter.models.sampling import checked_sampling
        from planmeter.models.transport.litellm_adapter import routing  # which loads litellm

        base = self.settings.api_base
        if base and self._route.litellm_adds:
            base = base.rstrip("/").removesuffix(self._route.litellm_adds)
        arguments = checked_sampling(self.settings) | routing(self.name, base)
        arguments |= self._route.litellm_arguments
        return arguments | {"api_key": key, "timeout": self.settings.stall_seconds}

    async def _known_names(self) -> list[str]:
        prefix = f"{route_name(self.settings)}/"
        if self._route.lists_models and self.settings.api_base:
            return [prefix + name for name in await self._served_names(self.settings.api_base)]
        return [name for name in full_names() if name.startswith(prefix)]

    async def _served_window(self) -> int | None:
        draft = self._latest
        path = _CALL_PATH.search(draft.url) if draft else None
        if not (draft and path) or self._route.credentials == "cloud":
            return None
        base, name = draft.url[: path.start()], path["name"] or draft.body.get("model", "")
        headers = self.additions.headers(draft.headers)
        return await served_window(self.connection, base, headers, name)

    async def request(self, url: str, headers: dict[str, str], body: Json) -> HttpRequest:
        request = await super().request(url, headers, body)
        scope = _AWS_SCOPE.match(headers.get("authorization", ""))
        if scope:
            from planmeter.models.transport.litellm_adapter import signed

            return await signed(request, region=scope[1], service=scope[2])
        return request

    async def address(self) -> tuple[str, dict[str, str]]:
        """Return where requests go, and their headers with the credentials of the moment."""
        draft = await self._draft([Message("user", ".")], ())
        assert isinstance(draft, RequestDraft), "litellm leaves the clouds' calls to us"
        return draft.url, draft.headers

    async def _send(self, call: MeteredCall) -> Completion:
        try:
            return await self._exchange(call)
        except CallFailedError as failure:
            if not failure.complains_of("stale_thinking"):
                raise
        # Thinking is bound to all that came before it. Once that is rewritten, it must go for good.
        for message in call.messages:
            self._without_thinking[message] = replace(message, reasoning={})
        completion = await self._exchange(call)
        completion.quirks.append("thinking_dropped")
        return completion

    async def _exchange(self, call: MeteredCall) -> Completion:
        messages = self._sendable(call.messages, call.tools)
        draft = await self._draft(messages, call.tools)
        if isinstance(draft, Completion):
            return draft
        api = draft.api
        if not api:
            return await self._translated(call, draft)
        body = draft.body
        if self._writes(api):
            if api is gemini and "system_instruction" not in body:  # Gemma takes none
                messages = [_as_user(message) for message in messages]
            marks = () if api is chat else self._marks(messages)
            body = body | api.conversation(messages, self.name, marks)
        if api is chat and self._lacks_marks(body):
            body = self.cache_marks.in_chat(body)

        async def post(url: str, fields: Json) -> Reading:
            return await call.send(await self.request(url, draft.headers, fields), api)

        reading = await self.negotiator.send(call, api, draft.url, body, post)
        return reading.completion

    async def _translated(self, call: MeteredCall, draft: RequestDraft) -> Completion:
        """Take litellm's reading of the message, and the counts from the reply as it came."""
        from planmeter.models.transport.litellm_adapter import translate_reply

        request = await self.request(draft.url, draft.headers, draft.body)
        sent = (await call.send(request, None)).body
        completion = chat.completion(await translate_reply(self._arguments_with(call.tools), sent))
        completion.take_counts(sent)
        reason = sent.get("stop_reason") or sent.get("done_reason")
        if reason:
            completion.finish = finish_of(reason)
        return completion

    async def _draft(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec]
    ) -> RequestDraft | Completion:
        """Have litellm write the request, which takes milliseconds, unless an earlier one will do.

        For a few providers it makes the call itself, and then this is the reply.
        """
        from planmeter.models.transport.litellm_adapter import write_request

        slot = self._slot_for(messages[0].role, *tools)
        if slot.draft:
            return slot.draft
        said = chat.conversation(messages, self.name, self._marks(messages))
        written = await write_request(self._arguments_with(tools) | said)
        if not isinstance(written, HttpRequest):
            return self._fetched_by_litellm(written)
        body = json.loads(written.body or "{}")
        body.pop("max_retries", None)  # meant for litellm, which passes it on to its proxy
        api = _format_of(written.url, body)
        draft = self._latest = RequestDraft(written.url, dict(written.headers), body, api)
        # A cloud's token expires, and an AWS signature is made anew for each request.
        credentials = " ".join(draft.headers.values())
        lasts = (self.key or NO_KEY) in credentials or _AWS_SCOPE.search(credentials)
        if lasts and self._writes(draft.api):
            slot.draft = draft
        return draft

    def _fetched_by_litellm(self, reply: Json) -> Completion:
        if self.settings.headers or self.settings.headers_env or self.settings.body:
            raise InputError(
                f"litellm itself calls {self.name}, without your headers and body. "
                "Use the provider's OpenAI-compatible address, with model=openai/NAME."
            )
        completion = chat.completion(reply)
        completion.take_counts(reply)
        completion.quirks.append("read_by_litellm")
        return completion

    def _writes(self, api: ApiFormat | None) -> bool:
        """Whether the conversation is sent as we write it, and not as litellm does."""
        return self._route.plain_chat if api is chat else api is not None

    def _lacks_marks(self, body: Json) -> bool:
        """Whether litellm dropped them, as it does unless it knows the name for Claude's."""
        return self.cache_marks.wanted and '"cache_control"' not in json.dumps(body["messages"][-1])

    def _marks(self, messages: Sequence[Message]) -> set[int]:
        return self.cache_marks.positions([message.role for message in messages])

    def _arguments_with(self, tools: Sequence[ToolSpec]) -> Json:
        offered = [chat.encode_tool(tool) for tool in tools]
        if find_phrase(provider_table().strict_tools, f"{route_name(self.settings)}/{self.name}"):
            for tool in offered:
                tool["function"]["strict"] = False
        return self._arguments | {"tools": offered or None}

    def _sendable(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec]
    ) -> Sequence[Message]:
        if self._without_thinking:
            messages = [self._without_thinking.get(message, message) for message in messages]
        if self._route.calls_need_tools and not tools and any(one.calls for one in messages):
            return text_tools.without_tools(messages, ())
        return _with_usable_ids(messages, self.name)


def _format_of(url: str, body: Json) -> ApiFormat | None:
    if "anthropic_version" in body:  # Claude at another cloud's address
        return anthropic
    path = urlsplit(url).path
    return next((api for ending, api in _FORMATS.items() if path.endswith(ending)), None)


def _as_user(message: Message) -> Message:
    return replace(message, role="user") if message.role == "system" else message


def _with_usable_ids(messages: Sequence[Message], model: str) -> Sequence[Message]:
    """Rename another model's calls if their ids repeat or are odd, which providers refuse."""
    foreign = [call.id for one in messages if model not in one.reasoning for call in one.calls]
    if len(set(foreign)) == len(foreign) and all(map(PLAIN_ID.fullmatch, foreign)):
        return messages
    usable: list[Message] = []
    pending: list[tuple[str, str]] = []
    for position, message in enumerate(messages):
        if message.calls and model not in message.reasoning:
            calls = [
                replace(call, id=f"c{position:05}{n:03}") for n, call in enumerate(message.calls)
            ]
            pending = [(old.id, new.id) for old, new in zip(message.calls, calls, strict=True)]
            message = replace(message, calls=tuple(calls))
        for old_id, new_id in pending:
            if old_id == message.call_id:
                pending.remove((old_id, new_id))
                message = replace(message, call_id=new_id)
                break
        usable.append(message)
    return usable
