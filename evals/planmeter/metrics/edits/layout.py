"""Finds the parts of an edit that change only the layout: spaces, quotes and line breaks."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from posixpath import splitext
from typing import NamedTuple

from planmeter.metrics.edits.history import FileEdit
from planmeter.metrics.edits.line_breaks import matching_runs

_JAVASCRIPT = {".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"}
_INDENTED = {".py", ".pyi"}
_EITHER_QUOTE = {*_JAVASCRIPT, *_INDENTED, ".css", ".scss"}
# Elsewhere, as in a shell script or YAML, any space but a trailing one may mean something.
_FREE_FORM = {*_EITHER_QUOTE, ".go", ".rs", ".java", ".kt", ".c", ".h", ".cpp", ".cs", ".json"}
_TOKEN = re.compile(r"""\\.|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\w+|\S""")
_CLOSERS = (")", "]", "}")
_PUNCTUATION = str.maketrans("", "", " \t'\"\\,;(){}")


class Reflow(NamedTuple):
    """Some lines, and the same code in another layout."""

    old: list[str]
    new: list[str]


class EditParts(NamedTuple):
    reflows: list[Reflow]
    added: list[str]  # what is left of the edit
    removed: list[str]


def split_layout(edit: FileEdit) -> EditParts:
    """Part an edit into changes of layout and the rest. A formatter's step is read leniently."""
    change = edit.change
    suffix = splitext(change.path)[1]
    if not _may_reflow(change.removed, change.added):
        return EditParts([], change.added, change.removed)
    if not edit.formatted and suffix not in _FREE_FORM:
        pairs, rest = _paired(change.removed, change.added, str.rstrip)
        return EditParts(pairs, rest.new, rest.old)
    style = _Style(suffix, edit.formatted)
    added, removed = Counter(change.added), Counter(change.removed)
    reflows = []
    for old, new in _rewrapped(change.before, change.after, style):
        lost, gained = (old - new) & removed, (new - old) & added
        removed.subtract(lost)
        added.subtract(gained)
        reflows.append(Reflow(list(lost.elements()), list(gained.elements())))
    pairs, rest = _paired(list(removed.elements()), list(added.elements()), style.key)
    if rest.old and rest.new and style.is_same_code(*rest):
        return EditParts([*reflows, *pairs, rest], [], [])
    return EditParts([*reflows, *pairs], rest.new, rest.old)


def _may_reflow(removed: list[str], added: list[str]) -> bool:
    """Whether some line begins as one on the other side does. This rules out most edits."""
    if not removed or not added:
        return False
    old, new = (sorted(line.translate(_PUNCTUATION) for line in side) for side in (removed, added))
    for starts, lines in ((old, new), (new, old)):
        for start in starts:
            at = bisect_left(lines, start)
            if at < len(lines) and lines[at].startswith(start):
                return True
    return False


class _Style(NamedTuple):
    suffix: str
    formatted: bool

    def tokens(self, lines: list[str]) -> list[str]:
        """The code's words and signs, with one kind of quote and no optional comma or semicolon."""
        found: list[str] = []
        for token in (token for line in lines for token in _TOKEN.findall(line)):
            if token[0] in "'\"" and (self.formatted or self.suffix in _EITHER_QUOTE):
                token = token.replace("\\'", "'").replace('\\"', '"').replace("'", '"')
            if token in _CLOSERS and found[-1:] == [","]:
                found.pop()
            found.append(token)
        if self.formatted:
            return [token for token in found if token not in "(),;"]
        if self.suffix in _JAVASCRIPT:
            return [token for token in found if token != ";"]
        return found

    def key(self, line: str) -> tuple[str, ...]:
        if self.suffix in _INDENTED and not self.formatted:
            return (line.removesuffix(line.lstrip()), *self.tokens([line]))
        return tuple(self.tokens([line]))

    def is_same_code(self, old: list[str], new: list[str]) -> bool:
        """Whether the lines differ only in where they break, and the brackets that this takes."""
        if len(old) == len(new) and not self.formatted:
            return False
        one, other = ([t for t in self.tokens(side) if t not in "()"] for side in (old, new))
        return one == other


def _paired(
    removed: list[str], added: list[str], key: Callable[[str], Hashable]
) -> tuple[list[Reflow], Reflow]:
    """The lines that have a twin on the other side, and those that have none."""
    waiting: defaultdict[Hashable, list[str]] = defaultdict(list)
    for line in removed:
        waiting[key(line)].append(line)
    pairs, unpaired = [], []
    for line in added:
        twins = waiting.get(key(line))
        if twins:
            pairs.append(Reflow([twins.pop()], [line]))
        else:
            unpaired.append(line)
    left = Counter(removed) - Counter(pair.old[0] for pair in pairs)
    return pairs, Reflow(list(left.elements()), unpaired)


def _rewrapped(
    before: str | None, after: str | None, style: _Style
) -> Iterator[tuple[Counter[str], Counter[str]]]:
    """The runs of lines that hold the same code in both texts, broken at other places."""
    if before is None or after is None:
        return
    old, new = (list(filter(str.strip, text.splitlines())) for text in (before, after))
    old_bare, new_bare = ([line.translate(_PUNCTUATION) for line in side] for side in (old, new))
    for old_part, new_part in matching_runs(old_bare, new_bare):
        one, other = old[old_part], new[new_part]
        if one != other and style.is_same_code(one, other):
            yield Counter(one), Counter(other)
