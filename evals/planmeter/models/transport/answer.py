"""What a provider's answer amounts to, whether it came whole, as a stream or only in part."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from planmeter.models.formats.completion import DONE, Completion, ReplyFormat, failure_kind
from planmeter.models.pricing.usage import Json
from planmeter.models.transport import events
from planmeter.models.transport.failures import CallFailedError

MB = 1_000_000
MOST_AT_ONCE = 20 * MB  # of a whole answer, or one line of a stream
MOST_STREAMED = 200 * MB  # each token of a reply takes some 300 bytes there
_JSON_START = re.compile(rb"\s*[{[]")
_EVENT_START = re.compile(rb"\s*(data|event|error|id|retry)?:")


@dataclass
class ProviderResponse:
    """An HTTP answer, as far as it has come."""

    status: int
    headers: Mapping[str, str]
    content_type: str
    data: bytearray = field(default_factory=bytearray)
    lost: CallFailedError | None = None  # why the rest did not come

    @property
    def streams(self) -> bool:
        """Whether it is a stream of events. Its content decides, since labels can be wrong."""
        if self.status != 200 or _JSON_START.match(self.data):
            return False
        is_labelled = self.content_type in (events.SERVER_SENT, events.AWS)
        return is_labelled or bool(_EVENT_START.match(self.data))

    def add(self, chunk: bytes) -> None:
        """Take more of the body, and raise CallFailedError once it is longer than any reply."""
        self.data += chunk
        if len(self.data) <= MOST_AT_ONCE:
            return
        has_lines = self.streams and self.data.rfind(b"\n", -MOST_AT_ONCE) >= 0
        most = MOST_STREAMED if has_lines else MOST_AT_ONCE
        if len(self.data) > most:
            del self.data[MB:]  # the rest would take long to read and count
            raise CallFailedError("refused", f"the answer is over the limit of {most // MB} MB")


@dataclass
class Reading:
    body: Json
    completion: Completion
    failure: CallFailedError | None
    was_billed: bool
    is_partial: bool  # a stream that ended before its final count
    events: list[Json]  # none, if it came whole
    was_lost: bool  # the connection failed before the answer's end

    @property
    def is_closed(self) -> bool:
        """Whether the server said that its stream had no more."""
        return bool(self.events) and self.events[-1] is DONE


def read(answer: ProviderResponse, api: ReplyFormat | None) -> Reading:
    """Read an answer in this format, or with None only its body and its counts."""
    body, stream = _parsed(answer)
    in_pieces = answer.streams or bool(stream)
    completion, failure = Completion(), None
    try:
        if api and in_pieces:
            body = api.assemble(stream)
        if api:
            completion = api.completion(body)
    except (AttributeError, LookupError, TypeError):
        text = answer.data.decode(errors="replace")
        failure = CallFailedError("transient", f"the answer is not a model's reply: {text}")
    completion.take_counts(body)

    is_partial = in_pieces and not completion.finish
    kind = failure_kind(completion.finish)
    if kind:
        failure = CallFailedError(kind, f"the server broke off the reply ({completion.finish})")
    elif is_partial or not body:
        failure = answer.lost or failure or _unfinished(answer, in_pieces)
    refusal = _refusal(answer, stream or [body])
    # A refusal costs nothing, even where it comes as an event.
    has_output = completion.text or completion.calls or completion.thought
    has_begun = bool(stream) and stream[0] is not DONE and not refusal
    was_billed = bool(completion.usage or has_output or has_begun)
    failure = refusal or failure
    return Reading(body, completion, failure, was_billed, is_partial, stream, bool(answer.lost))


def _parsed(answer: ProviderResponse) -> tuple[Json, list[Json]]:
    """Return the answer's body, or else its events."""
    if answer.streams and answer.content_type == events.AWS:
        return {}, events.read_aws_events(bytes(answer.data))
    if answer.streams:
        return {}, events.read_events(bytes(answer.data))
    with suppress(ValueError, RecursionError):
        value = json.loads(answer.data.decode(errors="replace"))
        if isinstance(value, dict):
            return value, []
        if isinstance(value, list):  # Gemini's stream, where a proxy has dropped ?alt=sse
            return {}, [event for event in value if isinstance(event, dict)]
    return {}, []


def _unfinished(answer: ProviderResponse, in_pieces: bool) -> CallFailedError:
    if in_pieces:
        return CallFailedError("transient", "the reply was broken off")
    text = answer.data.decode(errors="replace")
    return CallFailedError("transient", f"the answer is not a JSON object: {text}")


def _refusal(answer: ProviderResponse, parts: list[Json]) -> CallFailedError | None:
    if answer.status == 200:
        return events.error_in(parts)
    text = answer.data.decode(errors="replace")
    return CallFailedError.from_response(answer.status, text, answer.headers)
