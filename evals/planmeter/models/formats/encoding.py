"""Writes a request as JSON. Every turn sends the whole conversation, so no message is redone."""

import json
from collections.abc import Iterable

from pydantic_core import PydanticSerializationError, to_json

from planmeter.models.pricing.usage import Json


class EncodedMessages(list[Json]):
    """A request's messages, with the JSON of each. Make a plain list of it to change one."""

    def __init__(self, messages: Iterable[Json], parts: Iterable[bytes]) -> None:
        super().__init__(messages)
        self.parts = parts


def as_json(value: object) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:  # half a surrogate pair, or very deep nesting
        return json.dumps(value).encode()


def encode_body(body: Json) -> bytes:
    messages = body.get("messages")
    if not isinstance(messages, EncodedMessages):
        return as_json(body)
    others = {name: value for name, value in body.items() if name != "messages"}
    return with_messages(others, messages.parts)


def with_messages(body: Json, parts: Iterable[bytes]) -> bytes:
    """Write a body that lacks its messages, with their JSON as its last field."""
    head = as_json(body | {"messages": []}).removesuffix(b"]}")
    return b"%b%b]}" % (head, b",".join(parts))
