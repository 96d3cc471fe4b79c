"""A self-hosted OpenAI-compatible server: vLLM, llama.cpp, Ollama or LM Studio."""

import json
from collections.abc import Sequence
from functools import partial

from planmeter.errors import InputError
from planmeter.models.context_window import served_window
from planmeter.models.formats import chat, ollama
from planmeter.models.formats.chat import encode_message, encode_tool
from planmeter.models.formats.completion import Completion
from planmeter.models.formats.encoding import as_json, with_messages
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import Message, ToolSpec
from planmeter.models.remote import RemoteModel
from planmeter.models.settings import ModelSettings
from planmeter.models.transport.answer import Reading
from planmeter.models.transport.metered import MeteredCall
from planmeter.models.transport.request import HttpRequest, headers_with

PROBE_TOKENS = 1024  # room to think before the call; a small model may ramble for ever


class LocalModel(RemoteModel):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings.model_copy(update={"self_hosted": True}))
        self._base = str(settings.api_base).rstrip("/").removesuffix("/chat/completions")
        self._root = self._base.removesuffix("/v1")
        self._hides_ollama = False

    async def probe(self, tools: Sequence[ToolSpec]) -> float:
        cost = await super().probe(tools)
        if self._hides_ollama and not self.settings.context_window:
            raise InputError(
                f"{self._where} is Ollama, which cuts long prompts unless /api/chat and /api/ps "
                "can be reached too. Have your proxy pass them on, or give the context length "
                "that the server uses as model.context_window=."
            )
        is_narrow = (self.context_window or 0) < ollama.LEAST_WINDOW
        if self.is_ollama and is_narrow and not self.settings.context_window:
            raise InputError(
                f"Ollama gives {self.name} a context of {self.context_window:,} tokens, "
                "which few tasks fit. Ask it for more, such as with model.context_window=32768."
            )
        return cost

    async def _served_window(self) -> int | None:
        return await served_window(self.connection, self._base, self._usual_headers, self.name)

    async def _send(self, call: MeteredCall) -> Completion:
        most = self.settings.max_output_tokens
        if call.probing and not most:
            most = PROBE_TOKENS
        if not self.is_ollama:
            reading = await self._chat(call, most)
            seems_ollama = reading.body.get("system_fingerprint") == ollama.FINGERPRINT
            if not (seems_ollama and await self._reaches_ollama()):
                self._hides_ollama = seems_ollama
                if seems_ollama and self.prompt_counts:
                    self.prompt_counts.are_real = True
                return reading.completion
        fields = ollama.request_for(self.settings, call.messages, call.tools, most)
        request = await self.request(f"{self._root}/api/chat", headers_with(self.key), fields)
        return (await call.send(request, ollama)).completion

    async def _chat(self, call: MeteredCall, most: int | None) -> Reading:
        options = {
            "model": self.name,
            "temperature": self.settings.temperature,
            "reasoning_effort": self.settings.reasoning_effort,
            "max_tokens": most,
        }
        given = {name: value for name, value in options.items() if value is not None}
        url = f"{self._base}/chat/completions"
        # A stream lets a broken reply be billed. Where nothing is billed, a whole reply is cheaper
        # to read, and its tool calls have been through the server's parser in one piece.
        is_billed = self.priced or bool(self.key)
        post = partial(self._post, call)
        return await self.negotiator.send(call, chat, url, given, post, streams=is_billed)

    async def _post(self, call: MeteredCall, url: str, options: Json) -> Reading:
        body = self._body(options, call.messages, call.tools)
        request = HttpRequest(url, self._usual_headers, body)
        if self.cache_marks.wanted or self.additions.has_fields:
            fields = self.cache_marks.in_chat(json.loads(body))
            request = await self.request(url, headers_with(self.key), fields)
        return await call.send(request, chat)

    async def _reaches_ollama(self) -> bool:
        """Whether its own API is at this address too, which a proxy may not pass on."""
        read = partial(ollama.window_in, name=self.name)
        window = await self.connection.look_up(f"{self._root}/api/ps", self._usual_headers, read)
        if window:
            self.is_ollama = True
            self.context_window = self.settings.context_window or window
        return self.is_ollama

    def _body(self, options: Json, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> bytes:
        if tools:
            options = options | {"tools": list(map(encode_tool, tools))}
        key = f"local {self.name}"
        parts = [one.encodings.get(key) or self._encode_once(one, key) for one in messages]
        return with_messages(options, parts)

    def _encode_once(self, message: Message, key: str) -> bytes:
        encoded = message.encodings[key] = as_json(encode_message(message, self.name))
        return encoded

    async def _known_names(self) -> list[str]:
        return await self._served_names(self._base)
