"""What the rest of planmeter needs of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from planmeter.events import ModelReplied, Outage


class ModelUnavailableError(Exception):
    """The endpoint gave no reply, retries included. The episode is an `error`."""

    outage: Outage | None = None  # by which the run learns which model is down
    broken_off: Sequence[ModelReplied] = ()  # as in a Reply


class ContextOverflowError(Exception):
    """The conversation no longer fits the model's window, which is the agent's result."""

    broken_off: Sequence[ModelReplied] = ()


@dataclass(frozen=True, eq=False)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


@dataclass(frozen=True)
class Call:
    id: str  # as sent, or made up where the server sent none
    name: str
    arguments: str  # exactly as the model wrote them, valid JSON or not


@dataclass(frozen=True, eq=False)
class Message:
    """One message. It is immutable and compared by identity, so its encoded form can be kept."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    # By the model's name, what its provider needs back. No other model gets it.
    reasoning: dict[str, Any] = field(default_factory=dict)
    thought: str = ""  # the reasoning in plain words, as far as the provider shows it

    @cached_property
    def encodings(self) -> dict[str, Any]:
        """Where a model keeps what it made of the message, for the turns that follow."""
        return {}

    @cached_property
    def fingerprint(self) -> int:
        """The same for messages that say the same, within one process."""
        return hash((self.text, *(call.arguments for call in self.calls)))


@dataclass(frozen=True)
class Reply:
    message: Message
    # Its `finish` is "length" if the output limit cut it, and "unparsed" if the server gave up.
    event: ModelReplied
    broken_off: Sequence[ModelReplied] = ()  # earlier attempts that were billed and not finished


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def priced(self) -> bool: ...

    @property
    def context_window(self) -> int | None: ...

    async def probe(self, tools: Sequence[ToolSpec]) -> float:
        """Make one tiny call, and return its cost. An InputError gives the cause and remedy."""

    async def complete(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> Reply:
        """Get a reply, never a cached one. One instance serves all of a process's episodes."""

    async def close(self) -> None: ...
