"""Ollama's own chat API.

Its OpenAI-compatible one cuts a long prompt with no error, and cannot be told not to.
"""

import json
from collections.abc import Sequence

from planmeter.models.formats import chat
from planmeter.models.formats.chat import encode_message, encode_tool
from planmeter.models.formats.completion import Completion
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import Message, ToolSpec
from planmeter.models.providers import provider_named
from planmeter.models.settings import ModelSettings

FINGERPRINT = "fp_ollama"
LEAST_WINDOW = 16_384  # one tool's output alone can take half of this


def request_for(
    settings: ModelSettings,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    most: int | None,
) -> Json:
    options = {
        "temperature": settings.temperature,
        "num_ctx": settings.context_window,
        "num_predict": most,
    }
    request: Json = {"model": settings.name, "stream": False, "messages": []}
    arguments: Json = provider_named("ollama").route.litellm_arguments
    request |= arguments["extra_body"]
    request["options"] = {name: value for name, value in options.items() if value is not None}
    request["tools"] = [encode_tool(tool) for tool in tools]
    if settings.reasoning_effort == "none":
        request["think"] = False
    elif settings.reasoning_effort:
        request["think"] = settings.reasoning_effort
    names: dict[str, str] = {}
    for message in messages:
        encoded = encode_message(message, settings.name)
        for call in encoded.get("tool_calls", ()):
            names[call["id"]] = call["function"]["name"]
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        own = {"thinking": encoded.pop("reasoning", None), "tool_name": names.get(message.call_id)}
        request["messages"].append(encoded | {name: value for name, value in own.items() if value})
    return request


def assemble(events: Sequence[Json]) -> Json:
    """Ollama is asked for no stream, so one is no reply."""
    return {}


def completion(body: Json) -> Completion:
    message = body["message"] | {"reasoning": body["message"].get("thinking")}
    for call in message.get("tool_calls") or ():
        arguments = call["function"].get("arguments") or {}
        call["function"]["arguments"] = json.dumps(arguments, ensure_ascii=False)
    choice = {"message": message, "finish_reason": body.get("done_reason")}
    return chat.completion({"choices": [choice]})


def window_in(running: Json, name: str) -> int:
    """Read from the answer of /api/ps the context that this model was loaded with."""
    windows = {model["name"].lower(): model["context_length"] for model in running["models"]}
    return int(windows.get(name.lower()) or windows[f"{name.lower()}:latest"])
