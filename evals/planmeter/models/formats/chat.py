"""OpenAI's Chat Completions API, which most providers and every self-hosted server speak."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from planmeter.models.formats.anthropic import CACHE_MARK
from planmeter.models.formats.completion import DONE, Completion, failure_kind, finish_of, new_id
from planmeter.models.formats.encoding import EncodedMessages, as_json
from planmeter.models.formats.text import (
    clean,
    filled,
    parse_object,
    spelt,
    text_of,
    usable_arguments,
    usable_name,
)
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import Call, Message, ToolSpec
from planmeter.models.providers import provider_named

_THOUGHTS = ("reasoning_content", "reasoning")
_BLOCKS = ("reasoning_details", "thinking_blocks", "reasoning_items")
SIGNATURES = ("extra_content", "provider_specific_fields")  # where Gemini's signatures travel
ECHOED = (*_THOUGHTS, *_BLOCKS, *SIGNATURES)
_BLOCK_TEXTS = ("text", "summary", "thinking")


def conversation(messages: Sequence[Message], model: str, marks: Collection[int]) -> Json:
    key = f"chat {model}"
    encoded = [one.encodings.get(key) or _encode_once(one, model, key) for one in messages]
    for position in marks:
        marked = encoded[position][0] | CACHE_MARK
        encoded[position] = marked, as_json(marked)
    return {"messages": EncodedMessages(*zip(*encoded, strict=True))}


def _encode_once(message: Message, model: str, key: str) -> tuple[Json, bytes]:
    given = encode_message(message, model).items()
    fields = {name: value for name, value in given if value is not None}
    if message.role == "assistant":
        fields = provider_named(model.partition("/")[0]).route.assistant_fields | fields
    encoded = message.encodings[key] = fields, as_json(fields)
    return encoded


def encode_tool(tool: ToolSpec) -> Json:
    return {"type": "function", "function": vars(tool).copy()}


def encode_message(message: Message, model: str) -> Json:
    """Write a message so that every provider accepts it, however malformed the reply was."""
    encoded: Json = {"role": message.role, "content": filled(message.text)}
    if message.role == "tool":
        encoded["tool_call_id"] = message.call_id
    if message.calls:
        encoded["tool_calls"] = [encode_call(call) for call in message.calls]
        encoded["content"] = message.text if message.text.strip() else None
    return with_echo(encoded, message.reasoning.get(model, {}))


def with_echo(encoded: Json, echo: Json) -> Json:
    """Return a written reply with the reasoning and the signatures that it came with."""
    encoded = encoded | {name: value for name, value in echo.items() if name in ECHOED}
    if "calls" in echo and encoded.get("tool_calls"):
        calls = enumerate(encoded["tool_calls"])
        encoded["tool_calls"] = [call | echo["calls"].get(str(n), {}) for n, call in calls]
    return encoded


def encode_call(call: Call) -> Json:
    function = {"name": usable_name(call.name), "arguments": usable_arguments(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def streamed(url: str) -> tuple[str, Json]:
    return url, {"stream": True, "stream_options": {"include_usage": True}}


def assemble(events: Sequence[Json]) -> Json:
    body: Json = {}
    choice: Json = {"index": 0}
    deltas: list[Json] = []
    for event in events:
        if event is DONE:
            break
        body |= {name: value for name, value in event.items() if value}
        for piece in (event.get("choices") or ())[:1]:
            deltas.append(piece.get("delta") or {})
            for name in ("finish_reason", "native_finish_reason", "message"):
                choice[name] = piece.get(name) or choice.get(name)
            if piece.get("usage"):  # where Moonshot has it
                body["usage"] = piece["usage"]
    message = _joined(deltas)
    if not (message.get("content") or message["tool_calls"]):  # it may have come whole
        message |= choice.get("message") or {}
    if not choice.get("finish_reason") and _lacks_nothing(events, body, message):
        choice["finish_reason"] = "stop"
    return body | {"choices": [choice | {"message": message}]}


def _lacks_nothing(events: Sequence[Json], body: Json, message: Json) -> bool:
    """Whether a stream that gave no reason for its end was closed all the same."""
    if not events:
        return False
    if events[-1] is not DONE:
        return bool(events[-1].get("usage") and not events[-1].get("choices"))
    if body.get("usage"):
        return True
    # A proxy may close a stream that broke off behind it, as an unfinished call would show.
    arguments = [spelt(call["function"]["arguments"]) for call in message["tool_calls"] or ()]
    are_whole = all(parse_object(text or "{}") is not None for text in arguments)
    return are_whole and bool(arguments or message.get("content"))


def _joined(deltas: list[Json]) -> Json:
    pieces: dict[str, list[Any]] = {}
    for delta in deltas:
        for name, value in delta.items():
            if value is not None:
                pieces.setdefault(name, []).append(value)
    message: Json = {}
    for name, values in pieces.items():
        if name in ("content", "refusal", *_THOUGHTS):
            message[name] = "".join(map(text_of, values))
        elif name in _BLOCKS:
            message[name] = _joined_blocks([block for blocks in values for block in blocks])
        elif name in SIGNATURES:
            message[name] = {key: value for one in values for key, value in one.items()}
    calls = [piece for delta in deltas for piece in delta.get("tool_calls") or ()]
    return message | {"tool_calls": _joined_calls(calls)}


def _joined_blocks(pieces: list[Json]) -> list[Json]:
    """Put blocks of reasoning together again, since a signature holds only for the whole text."""
    blocks: list[Json] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        name = next((name for name in _BLOCK_TEXTS if isinstance(last.get(name), str)), None)
        same = all(piece.get(key) == last.get(key) for key in ("type", "index"))
        if name and same and not last.get("signature"):
            text = last[name] + (piece.get(name) or "")
            last |= {key: value for key, value in piece.items() if value} | {name: text}
        else:
            blocks.append(dict(piece))
    return blocks


def _joined_calls(pieces: list[Json]) -> list[Json]:
    calls: list[Json] = []
    latest: dict[int | None, Json] = {}  # by index
    for piece in pieces:
        call, part = latest.get(piece.get("index")), piece.get("function") or {}
        # Ollama, and proxies in front of it, may give every call the same index, or none.
        is_another = call and call["id"] and piece.get("id") not in (None, "", call["id"])
        if not call or (is_another and part.get("name")):
            call = {"id": None, "function": {"name": None, "arguments": ""}}
            calls.append(call)
        latest[piece.get("index")], function = call, call["function"]
        call["id"] = call["id"] or piece.get("id")
        call |= {name: piece[name] for name in SIGNATURES if piece.get(name)}
        function["name"] = function["name"] or part.get("name")
        if isinstance(part.get("arguments"), dict):
            function["arguments"] = part["arguments"]
        elif part.get("arguments"):
            function["arguments"] += part["arguments"]
    return calls


def completion(body: Json) -> Completion:
    choice = body["choices"][0]
    message = choice["message"]
    read = Completion(
        text=text_of(message.get("content") or message.get("refusal")),
        finish=finish_of(str(choice.get("finish_reason") or "")),
        thought=text_of(message.get("reasoning_content") or message.get("reasoning")),
        echo={name: message[name] for name in ECHOED if message.get(name) is not None},
    )
    # OpenAI's refusal ends as any reply does, and OpenRouter keeps the provider's reason apart.
    native = finish_of(str(choice.get("native_finish_reason")))
    if read.finish and (message.get("refusal") or native == "content_filter"):
        read.finish = "content_filter"
    elif failure_kind(native):
        read.finish = native
    for n, sent in enumerate(message.get("tool_calls") or ()):
        read.calls.append(_read_call(sent, read.quirks))
        signature = {name: sent[name] for name in SIGNATURES if sent.get(name)}
        if signature:
            read.echo.setdefault("calls", {})[str(n)] = signature
    return read


def _read_call(sent: Json, quirks: list[str]) -> Call:
    function = sent.get("function") or {}
    arguments = function.get("arguments")
    if arguments is None or arguments == "":
        quirks.append("empty_arguments")
        arguments = ""
    elif not isinstance(arguments, str):
        quirks.append("arguments_as_object")
        arguments = json.dumps(arguments, ensure_ascii=False)
    if not sent.get("id"):
        quirks.append("missing_id")
        sent["id"] = new_id()  # in the body too, which a program may be shown
    return Call(clean(str(sent["id"])), clean(function.get("name") or ""), clean(arguments))
