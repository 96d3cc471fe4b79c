"""Notices a server that cuts long prompts with no error, by its own counts of their tokens."""

from collections.abc import Sequence
from operator import attrgetter

from planmeter.models.protocol import Message, ToolSpec

KEPT_PROMPTS = 4096
LONG_STEP = 200  # words; one such step shows that the counts are real, as do several short ones
SHORT_STEPS = 3
BYTES_PER_TOKEN = 3  # of reasoning, at the least
FRAMING = 30  # the most tokens that a chat template puts around a message
LEAST_CUT = 512  # tokens; no window is so narrow that a cut leaves fewer

# Every turn goes through the whole conversation, so no Python runs for each message.
_FINGERPRINT = attrgetter("fingerprint")
_WORDING = attrgetter("name", "description")


class PromptCounts:
    """Holds each prompt's count against that of the prompt which it continues.

    Some proxies make their counts up, so nothing is concluded until they have followed the text.
    """

    def __init__(self) -> None:
        self.are_real = False
        self.leave_out_the_cache = False  # such counts say nothing of a prompt's length
        self._counts: dict[int, int] = {}  # by the prompt's hash
        self._growths: set[int] = set()  # those in a row that fitted what was added
        self._reasons = False

    def cut_in(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], count: int, reply: Message
    ) -> str:
        """Take note of a call, and describe the evidence if its prompt was cut."""
        start = _last_reply(messages)
        earlier, added = messages[:start], messages[start:]
        wording = (*map(_WORDING, tools), *map(_FINGERPRINT, messages))
        before = self._counts.get(hash(wording[: len(tools) + start]))
        # A template may rightly drop earlier reasoning once the user has spoken.
        may_shrink = self._reasons and any(message.role == "user" for message in added)
        self._reasons |= any([reply.thought, *reply.reasoning.values(), "</think>" in reply.text])
        if before and not (may_shrink or self.leave_out_the_cache):
            words, growth = sum(map(_words_kept, added)), count - before
            # Some templates keep the reasoning of the latest reply alone.
            dropped = _most_reasoning(earlier[_last_reply(earlier)])
            if self.are_real and growth + dropped <= words // 4:
                return f"{words:,} more words took its count from {before:,} to {count:,} tokens"
            most = sum(map(_most_tokens, added))
            self.leave_out_the_cache = growth + dropped < 0 and count < most
            self._learn(growth, words, most)
        self._keep(hash(wording), count)
        return ""

    def _keep(self, prompt: int, count: int) -> None:
        """Keep the least count, since repeats may say the same and think at different lengths."""
        self._counts[prompt] = min(count, self._counts.get(prompt, count))
        if len(self._counts) > KEPT_PROMPTS:
            del self._counts[next(iter(self._counts))]

    def _learn(self, growth: int, words: int, most: int) -> None:
        if not words < growth <= most:
            self._growths.clear()
            return
        self._growths.add(growth)
        self.are_real |= words >= LONG_STEP or len(self._growths) >= SHORT_STEPS


def _last_reply(messages: Sequence[Message]) -> int:
    places = reversed(range(len(messages)))
    return next((place for place in places if messages[place].role == "assistant"), 0)


def _words_kept(message: Message) -> int:
    """The words that every template keeps. Some write a reply's calls in place of its text."""
    return 0 if message.calls else len(message.text.rpartition("</think>")[2].split())


def _most_tokens(message: Message) -> int:
    return FRAMING + len(message.text) + sum(len(call.arguments) for call in message.calls)


def _most_reasoning(message: Message) -> int:
    reasoning = message.thought + message.text.rpartition("</think>")[0]
    return len(reasoning.encode(errors="replace")) // BYTES_PER_TOKEN
