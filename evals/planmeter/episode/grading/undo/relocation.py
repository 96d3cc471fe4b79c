"""The folders that an agent moved in the source, which the tests in them may follow."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import TypeVar

from planmeter.paths import parents
from planmeter.sandbox.protocol import Overlay
from planmeter.tasks.task import Task

SAME_FILE = 0.5  # the share of its words that a moved file keeps, much as git has it
MOST_COMPARED = 50  # files for each one, so that a large move takes no quadratic time
Name = TypeVar("Name")


class Relocation:
    """The moves in one piece of work. `owned` are its tests and helpers, which show no move."""

    def __init__(self, task: Task, work: Overlay, owned: set[str]) -> None:
        self._task = task
        self._gone = {path for path, file in work.items() if file is None}
        self._new = work.keys() - self._gone - set(task.fixture.files)
        self._gone_sources = self._gone - owned
        by_tail = defaultdict(list)
        for path in sorted(self._new - owned):
            for tail in _tails(path):
                by_tail[tail].append(path)
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for old in sorted(self._gone_sources):
            for new in _namesakes(old, by_tail):
                for origin, destination in _folder_moves(old, new):
                    votes[origin][destination] += 1
                    votes[_test_folder(origin)][_test_folder(destination)] += 1
        # Files such as `__init__.py` pair up by chance too, so most of them decide.
        self._folders = {
            origin: sorted(sorted(counts), key=counts.__getitem__, reverse=True)
            for origin, counts in votes.items()
        }
        self._places = {path: self._find_place(path) for path in self._gone}
        self._origins = {self._places[path]: path for path in sorted(self._gone, reverse=True)}

    def place_of(self, path: str) -> str | None:
        """The new file that a deleted one has become by moving with its folder, if any."""
        return self._places.get(path)

    def origin_of(self, place: str) -> str | None:
        return self._origins.get(place)

    def may_move(self, test: str, place: str) -> bool:
        """Whether a test moves with its source or as in a reference solution.

        Any other test stays where a check expects it.
        """
        if place == self.place_of(test) or self._subject_has_left(test):
            return True
        is_deleted = test in self._task.solution_paths("deleted")
        return is_deleted and place in self._task.solution_paths("created")

    def follows(self, before: str, after: str) -> bool:
        """Whether two texts differ only in the names of folders that have moved."""
        for origin, destinations in self._folders.items():
            mention = re.compile(rf"(?<![\w-]){re.escape(origin)}(?![\w-])")
            parts = list(map(re.escape, mention.split(before)))
            either = "|".join(map(re.escape, {origin, *destinations}))
            if len(parts) > 1 and re.fullmatch(f"(?:{either})".join(parts), after):
                return True
        return False

    def _find_place(self, path: str) -> str | None:
        for folder in parents(path):
            for destination in self._folders.get(folder, []):
                place = posixpath.join(destination, path.removeprefix(f"{folder}/"))
                if place in self._new:
                    return place
        return None

    def _subject_has_left(self, test: str) -> bool:
        """Whether the file that a test is named after has gone from its side."""
        folder = posixpath.dirname(test)
        beside = (folder, folder.removesuffix("/__tests__"))
        words = set(re.split(r"[._-]", posixpath.basename(test)))
        for path in self._gone_sources:
            name = posixpath.basename(path)
            is_subject = name == "__init__.py" or name.partition(".")[0] in words
            if is_subject and posixpath.dirname(path) in beside:
                return True
        return False


def _tails(path: str) -> list[str]:
    """`a/x/f` gives `f`, `x/f` and `a/x/f`."""
    return [*(path.removeprefix(f"{folder}/") for folder in parents(path)), path]


def _namesakes(path: str, by_tail: Mapping[str, list[str]]) -> list[str]:
    """The files of the same name, or among many, those in folders of the same names too."""
    found: list[str] = []
    for tail in _tails(path):
        found = by_tail.get(tail, found)
        if len(found) <= MOST_COMPARED:
            break
    return found


def _folder_moves(old: str, new: str) -> Iterator[tuple[str, str]]:
    """The folders whose move would take a file there: `a/x/f` to `b/x/f` gives `a/x` and `a`."""
    while posixpath.basename(old) == posixpath.basename(new):
        old, new = posixpath.dirname(old), posixpath.dirname(new)
        if not old:
            return
        yield old, new


def _test_folder(folder: str) -> str:
    """Maven and Gradle keep a package's tests in a tree of their own."""
    return re.sub(r"(^|/)src/main/", r"\1src/test/", folder)


def most_alike(text: str, others: Mapping[Name, str], least: float = SAME_FILE) -> Name | None:
    """Return the name of the text that shares the most words with this one, if it shares enough."""
    likeness = {
        name: SequenceMatcher(None, text.split(), other.split()).quick_ratio()
        for name, other in others.items()
    }
    alike = [name for name in others if likeness[name] >= least]
    return max(alike, key=likeness.__getitem__, default=None)


class Lookalikes:
    """Texts by their paths. Of many, only those that share a text's rare words are compared."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._holders = defaultdict(list)
        for path, text in texts.items():
            for word in set(text.split()):
                self._holders[word].append(path)

    def nearest(self, text: str) -> str | None:
        if len(self._texts) <= MOST_COMPARED:
            return most_alike(text, self._texts)
        holders = [self._holders.get(word, []) for word in sorted(set(text.split()))]
        votes = Counter(path for paths in holders if len(paths) <= MOST_COMPARED for path in paths)
        return most_alike(text, {path: self._texts[path] for path, _ in votes.most_common(3)})
