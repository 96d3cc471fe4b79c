"""Asks a model so that no attempt which was paid for goes unbooked."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar

from planmeter.events import ModelReplied
from planmeter.models.protocol import Message, Model, Reply, ToolSpec

# Held while a paid request is out. It is given the model's name, and a way to guess the cost.
Watcher = Callable[[str, Callable[[], ModelReplied]], AbstractContextManager[None]]
WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


async def complete_booking(
    model: Model,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec],
    book: Callable[[ModelReplied], None],
) -> Reply:
    """Get a reply, and give `book` each broken-off attempt. The reply is the caller's to book."""
    try:
        reply = await model.complete(messages, tools)
    except BaseException as error:  # a call that is cancelled is paid for too
        for event in getattr(error, "broken_off", ()):
            book(event)
        raise
    for event in reply.broken_off:
        book(event)
    return reply
