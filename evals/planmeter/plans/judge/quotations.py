"""Checks a reader's quotations and file names against the plan."""

import re
from bisect import bisect_right
from collections.abc import Collection
from functools import cache
from itertools import accumulate
from posixpath import splitext

from planmeter.plans.markdown.inline import letters

MIN_QUOTE = 2  # letters and digits


class CitableText:
    """A plan's lines, less those that nothing may be taken from."""

    def __init__(self, text: str, barred: Collection[int] = ()) -> None:
        numbered = enumerate(text.split("\n"), 1)
        self.lines = ["" if number in barred else line for number, line in numbered]
        parts = [letters(line) for line in self.lines]
        self._letters = "".join(parts)
        self._starts = [0, *accumulate(map(len, parts))]
        self._unescaped = [line.replace("\\_", "_") for line in self.lines]
        self._lines_naming = cache(self._find_name)  # most paths share their folders

    def line_of(self, quote: str, near: int) -> int | None:
        """The line where a quotation starts, as near to the cited one as may be, or None."""
        wanted = letters(quote)
        if len(wanted) < MIN_QUOTE:
            return None
        places = re.finditer(re.escape(wanted), self._letters)
        found = (bisect_right(self._starts, place.start()) for place in places)
        return min(found, key=lambda line: abs(line - near), default=None)

    def line_naming(self, name: str, start: int) -> int | None:
        """The first line from `start` on that holds a file's or folder's name, or else any."""
        return min(self._lines_naming(name), key=lambda line: (line < start, line), default=None)

    def _find_name(self, name: str) -> list[int]:
        whole = re.compile(rf"(?<![A-Za-z\d]){re.escape(name)}(?![A-Za-z\d])")
        stem, ending = splitext(name)
        return [
            number
            for number, line in enumerate(self._unescaped, 1)
            if (name in line and whole.search(line))
            or ("{" in line and stem in line and ending[1:] in line)  # src/{a,b}.py
        ]

    def written_part(self, path: str) -> str:
        """The end of a path whose every folder the plan names. It is empty for a made-up file."""
        names = path.rstrip("/").split("/")
        kept: list[str] = []
        for name in reversed(names):
            if name and not self._lines_naming(name):
                break
            kept.insert(0, name)
        written = "/".join(kept)
        return f"{written}/" if written and path.endswith("/") else written
