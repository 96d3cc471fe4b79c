"""The mechanical checks of a prompt: it gives what the tests need, and gives nothing away."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from planmeter.authoring.history.change import Change
from planmeter.authoring.prompts.leaks import Solution, names_of_tests
from planmeter.authoring.prompts.message import named_in
from planmeter.authoring.prompts.needs import Baseline, Need, needs_of
from planmeter.events import Record
from planmeter.paths import is_generated, size_of
from planmeter.tasks.imports import CODE

ITEMS_SHOWN = 15
LARGEST_FILE = 1_000_000  # bytes; a larger one is no code that an agent reads
FEWEST_WORDS = 8
WORDS_PER_FILE = 5  # more, for each further source file
FlagKind = Literal[
    "unwritten", "lacks", "doubt", "leaks", "vague", "unseen", "tests", "waived", "dropped"
]
WEIGHTS: dict[FlagKind, int] = {
    "unwritten": 8,  # the writer gave no usable draft
    "lacks": 8,
    "doubt": 7,  # the writer holds that no fair request can be written
    "leaks": 6,
    "vague": 5,
    "unseen": 4,  # the writer was not shown all of the tests
    "tests": 3,
    "waived": 2,  # the writer holds that the tests do not need something
    "dropped": 1,  # a symptom or a concern
}
_OF_THE_EXPERIMENT = re.compile(
    r"\b(hidden tests?|reference (solution|change)|plan mode|(make|write) a plan|plan first)\b",
    re.IGNORECASE,
)
_OUTSIDE = re.compile(r"(?<![\w&])#\d{2,}\b|https?://\S+/(?:issues|pull|browse)/\S+")
_METHOD = re.compile(
    r"\b(?:the (?:fix|solution) (?:is|was) to|(?:fix\w*|solved?) (?:this |it )?by \w+ing)\b",
    re.IGNORECASE,
)


class Flag(Record):
    """One weakness of a draft."""

    kind: FlagKind
    text: str
    items: list[str] = []

    @property
    def weight(self) -> float:
        return WEIGHTS[self.kind] * (1 + min(len(self.items), ITEMS_SHOWN) / ITEMS_SHOWN)

    @property
    def in_full(self) -> str:
        return self._with(self.items)

    def __str__(self) -> str:
        more = len(self.items) - ITEMS_SHOWN
        if more <= 0:
            return self.in_full
        return self._with([*self.items[:ITEMS_SHOWN], f"and {more} more"])

    def _with(self, items: Sequence[str]) -> str:
        return f"{self.text}: {', '.join(items)}." if items else f"{self.text}."


def weakness(flags: Sequence[Flag]) -> float:
    return sum(flag.weight for flag in flags)


class Fairness:
    """Checks the texts that are written for one change."""

    def __init__(self, change: Change) -> None:
        tests, solution = change.test_edits, change.source_edits
        self.needs = needs_of(tests, solution, Baseline(_code_before(change)))
        self.test_names = names_of_tests(tests)
        self._solution = Solution(solution, tests)
        self._size = size_of(change.solution)

    def unmet(self, prompt: str) -> list[Need]:
        return [need for need in self.needs if not need.is_met_by(prompt)]

    def flags(self, prompt: str, waived: Collection[str] = ()) -> list[Flag]:
        """Check a prompt. The writer may have `waived` needs that are not certain."""
        unmet = self.unmet(prompt)
        doubted = [need for need in unmet if need.text in waived and not need.certain]
        lacking = [need for need in unmet if need not in doubted]
        return [
            *_flag("lacks", "The tests need what the prompt does not give", lacking),
            *_flag("waived", "The writer holds that the tests do not need", doubted),
            *self.leaks(prompt),
            *self._vagueness(prompt),
        ]

    def leaks(self, text: str) -> list[Flag]:
        """Check anything that an agent may be told."""
        inner = named_in(text, self._solution.inner_names)
        tests = named_in(text, self.test_names)
        tests += [match[0] for match in _OF_THE_EXPERIMENT.finditer(text)]
        return [
            *_flag("leaks", "It quotes the solution", _ticked(self._solution.quoted_in(text))),
            *_flag("leaks", "It names the solution's own helpers", _ticked(inner)),
            *_flag("leaks", "It says how the work was done", _ticked(_METHOD.findall(text))),
            *_flag("tests", "It speaks of the tests or the experiment", _ticked(tests)),
        ]

    def _vagueness(self, prompt: str) -> Iterator[Flag]:
        # Chinese and Japanese have no spaces, and a word is about two characters.
        words = len(re.findall(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+", prompt))
        if words < FEWEST_WORDS + WORDS_PER_FILE * min(self._size - 1, 10):
            yield Flag(kind="vague", text="The prompt is too short to say what is wanted")
        outside = _OUTSIDE.findall(prompt)
        yield from _flag("vague", "The prompt refers to what no agent can read", outside)


def _flag(kind: FlagKind, text: str, items: Sequence[object]) -> list[Flag]:
    return [Flag(kind=kind, text=text, items=list(map(str, items)))] if items else []


def _ticked(texts: Sequence[str]) -> list[str]:
    return [f"`{text}`" for text in texts]


def _code_before(change: Change) -> Iterator[tuple[str, str]]:
    changed = {*change.solution, *change.tests}
    with change.history.reader() as read:
        for path, blob in change.before.items():
            if (CODE.search(path) or path in changed) and not is_generated(path):
                yield path, read(path, blob)[:LARGEST_FILE].decode(errors="replace")
