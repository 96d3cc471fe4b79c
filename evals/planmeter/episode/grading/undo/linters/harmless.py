"""Tells a change that loosens a linter from one that only keeps up with the work."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property
from itertools import combinations
from typing import Any

from planmeter.episode.grading.undo.linters.files import TEXT, is_ignore_file
from planmeter.episode.grading.undo.linters.tools import Linter
from planmeter.episode.grading.undo.relocation import Lookalikes, Relocation
from planmeter.episode.grading.undo.settings.formats import Key, differing_keys
from planmeter.episode.grading.undo.texts import Texts
from planmeter.gitignore import IgnoreRules
from planmeter.paths import fits, is_code, parents
from planmeter.sandbox.protocol import Overlay
from planmeter.tasks.task import Task

Settings = dict[Key, Any]
Choice = Callable[[str], bool]  # of files, by their paths
_WAY_UP = re.compile(r"(\.\.?/)+")


class Work:
    """One piece of work, and the files that it renamed, moved or deleted."""

    def __init__(self, task: Task, files: Overlay) -> None:
        self.before, self.after = Texts(task, {}), Texts(task, files)
        self.relocation = Relocation(task, files, set())
        self._hidden = task.hidden
        self._pieces, self._parts = cache(self._split_at_names), cache(self._fitting)

    def loosened(self, linter: Linter, path: str, old: Settings, new: Settings) -> set[Key]:
        """Return the changed settings of a file, but for those that cannot spare any code."""
        keys = differing_keys(old, new)
        origin = self.relocation.origin_of(path) or path
        if keys and is_ignore_file(linter, path):
            was, now = _not_ignored(origin, old), _not_ignored(path, new)
            return set() if self._still_checked(was, now, linter.judged) else keys
        scope = {key for key in keys if re.fullmatch(linter.scope, key[-1])}
        if scope and self._still_checked(_chosen(linter, origin, old), _chosen(linter, path, new)):
            keys -= scope
        if ("references",) in keys:  # more projects for tsc are only more to check
            had, has = old.get(("references",)) or [], new.get(("references",)) or []
            if all(any(self._same(one, other) for other in has) for one in had):
                keys.remove(("references",))
        if origin != path:
            old, new = _without_ways_up(old), _without_ways_up(new)
        matched = self._matched(
            {key: old[key] for key in keys & old.keys()},
            {key: new[key] for key in keys & new.keys()},
        )
        return keys - matched

    def _still_checked(self, was: Choice, now: Choice, ending: str = "") -> bool:
        paths = filter(re.compile(ending).search, (*self.after, *self._hidden))
        return all(now(path) or not was(self._origins.get(path, path)) for path in paths)

    def _matched(self, old: Settings, new: Settings) -> set[Key]:
        """The settings that are the same but for a rename, or that went with their file."""
        found = {key for key in old.keys() - new.keys() if any(map(self._is_gone, key))}
        for before, after in self._likely_pairs(old, new):
            is_renamed = self._same(" ".join(before), " ".join(after))
            if is_renamed and self._same(old[before], new[after]):
                found.update([after] if before in new else [before, after])
        return found

    def _likely_pairs(self, old: Collection[Any], new: Collection[Any]) -> Iterator[Any]:
        """Each new entry with the old ones that it spells, or if there are none, with them all."""
        spelt = defaultdict(list)
        for entry in old:
            pieces = self._pieces(str(entry)).copy()
            pieces[1::2] = [min(self._renames[name]) for name in pieces[1::2]]
            for text in {str(entry), "".join(pieces)}:
                spelt[text].append(entry)
        for other in new:
            yield from ((entry, other) for entry in spelt.get(str(other), old))

    def _same(self, old: Any, new: Any) -> bool:
        if old == new:
            return True
        if isinstance(old, dict) and isinstance(new, dict):
            return self._matched_all(old, new)
        if isinstance(old, str) and isinstance(new, str):
            if self._follows(old.strip(), new.strip()):
                return True
            old, new = _entries(old), _entries(new)
            if len(old) < 2 and len(new) < 2:
                return False
        if not (isinstance(old, list) and isinstance(new, list)):
            return False
        lost, gained = _not_in(old, new), _not_in(new, old)
        pairs = [pair for pair in self._likely_pairs(old, gained) if self._same(*pair)]
        return (
            _not_in(old, lost) == _not_in(new, gained)
            and not _not_in(gained, [other for _, other in pairs])
            and all(map(self._is_gone, _not_in(lost, [one for one, _ in pairs])))
        )

    def _matched_all(self, old: dict[str, Any], new: dict[str, Any]) -> bool:
        before: Settings = {(str(name),): value for name, value in old.items()}
        after: Settings = {(str(name),): value for name, value in new.items()}
        return self._matched(before, after) == before.keys() | after.keys()

    def _follows(self, old: str, new: str) -> bool:
        if self._names_the_parts(old, new):
            return True
        pieces = self._pieces(old)
        if len(pieces) == 1:
            return old == new
        pattern = [re.escape(piece) for piece in pieces]
        for index in range(1, len(pieces), 2):
            names = {pieces[index], *self._renames[pieces[index]]}
            pattern[index] = f"(?:{'|'.join(map(re.escape, names))})"
        return bool(re.fullmatch("".join(pattern), new))

    def _split_at_names(self, text: str) -> list[str]:
        """A text in pieces, of which every second one is a name that has changed."""
        names = set()
        for word in re.findall(r"""[^\s,'"]{1,300}""", text):
            edges = [edge.start() for edge in re.finditer(r"(?<!\w)|(?!\w)", word)]
            names |= {word[start:end] for start, end in combinations(edges, 2)}
        changed = sorted(names & self._renames.keys(), key=len, reverse=True)
        either = "|".join(map(re.escape, changed))
        return re.split(rf"(?<!\w)({either})(?!\w)", text) if changed else [text]

    def _names_the_parts(self, old: str, new: str) -> bool:
        """Whether a file's name has become a glob for the new files that it was split into."""
        (start, name), (other, glob) = _last_name(old), _last_name(new)
        if start != other or name not in self._gone_names or not re.search(r"[*?{[]", glob):
            return False
        parts = self._parts(glob)
        is_its_own = any(name in _names(self._origins.get(path, "")) for path in parts)
        return is_its_own and not any(path in self.before for path in parts)

    def _fitting(self, glob: str) -> list[str]:
        globs = _without_braces(glob)
        return [path for path in self.after if any(fits(one, globs) for one in _names(path))]

    def _is_gone(self, entry: Any) -> bool:
        """Whether an entry is about a file that is no more."""
        if isinstance(entry, dict):
            return any(map(self._is_gone, entry.values()))
        if isinstance(entry, list):
            return bool(entry) and all(map(self._is_gone, entry))
        name = re.sub(r"""^(mypy-|\./|['"])*|['":].*""", "", str(entry))
        return name in self._gone_names

    @cached_property
    def _gone_names(self) -> set[str]:
        gone = self.before.keys() - self.after.keys()
        return {name for path in gone for name in _names(path)}

    @cached_property
    def _origins(self) -> dict[str, str]:
        """The deleted file that each new one comes from."""
        gone = {path: self.before[path] for path in sorted(self.before.keys() - self.after.keys())}
        origins, lookalikes = {}, Lookalikes(gone)
        for path in sorted(self.after.keys() - self.before.keys()):
            origin = self.relocation.origin_of(path) or lookalikes.nearest(self.after[path])
            if origin:
                origins[path] = origin
        return origins

    @cached_property
    def _renames(self) -> dict[str, set[str]]:
        """The new names of files, modules and whole folders, by their old names."""
        old_folders = {folder for path in self.before for folder in parents(path)}
        new_folders = {folder for path in self.after for folder in parents(path)}
        moves = set()
        for path, origin in self._origins.items():
            moves.add((origin, path))
            for old, new in zip(parents(origin), parents(path), strict=False):
                if old not in new_folders and new not in old_folders:
                    moves.add((old, new))
        renames = defaultdict(set)
        for move in moves:
            for old, new in _spellings(*move):
                renames[old].add(new)
        return dict(renames)


def _names(path: str) -> set[str]:
    """A file's path, and its name as a module if that is a dotted one."""
    module = posixpath.splitext(path)[0].removeprefix("src/")
    return {path, module.replace("/", ".")} if "/" in module else {path}


def _last_name(text: str) -> tuple[str, str]:
    start, _, name = text.replace("mypy-", " ").rpartition(" ")
    return start, name


def _without_braces(glob: str) -> list[str]:
    match = re.fullmatch(r"(.*)\{(.*)}(.*)", glob)
    return [match[1] + one + match[3] for one in match[2].split(",")] if match else [glob]


def _spellings(old: str, new: str) -> Iterator[tuple[str, str]]:
    """A move as paths, as modules and as regular expressions, from each folder above both."""
    while True:
        stems = posixpath.splitext(old)[0], posixpath.splitext(new)[0]
        yield old, new
        yield old.replace(".", r"\."), new.replace(".", r"\.")
        yield stems
        yield stems[0].replace("/", "."), stems[1].replace("/", ".")
        (top, _, old), (other, _, new) = old.partition("/"), new.partition("/")
        if top != other or not (old and new):
            return


def _entries(text: str) -> list[str]:
    """The items of a list that is written as text, as in an INI file."""
    return [entry.strip() for entry in re.split(r"[,\n]", text) if entry.strip()]


def _not_in(entries: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(str, others))
    return [entry for entry in entries if str(entry) not in known]


def _without_ways_up(settings: Settings) -> Settings:
    """A file that moves reaches the one that it extends by another way."""
    return {
        key: _WAY_UP.sub("", value) if isinstance(value, str) else value
        for key, value in settings.items()
    }


def _matching(folder: str, rules: str) -> Choice:
    files = {posixpath.join(folder, ".gitignore"): rules.encode()}
    matcher = IgnoreRules(files.get)
    return lambda path: matcher.ignore(path, is_folder=False)


def _not_ignored(path: str, settings: Settings) -> Choice:
    is_ignored = _matching(posixpath.dirname(path), settings.get((TEXT,), ""))
    return lambda file: not is_ignored(file)


def _chosen(linter: Linter, path: str, settings: Settings) -> Choice:
    """Return a test of whether the globs of a file's settings choose a file to be checked."""
    folder = posixpath.dirname(path)
    globs: dict[bool, list[str]] = {}
    for key, value in settings.items():
        if re.fullmatch(linter.scope, key[-1]):
            entries = _entries(value) if isinstance(value, str) else value
            globs.setdefault(key[-1] == "exclude", []).extend(map(str, entries or ()))

    def matching(entries: list[str]) -> Choice:
        places = [posixpath.normpath(posixpath.join(folder, entry)) for entry in entries]
        rules = [re.sub(r"(?<!\*\*/)(?<!\*)\*$", "*.*", place) for place in places]
        return _matching("", "\n".join("*" if rule == "." else f"/{rule}" for rule in rules))

    if any(re.search(r"^/|[$\\]", entry) for entry in globs.get(True, [])):
        return lambda file: False  # it may exclude anything
    is_included, is_excluded = matching(globs.get(False, ["."])), matching(globs.get(True, []))
    return lambda file: is_code(file) and is_included(file) and not is_excluded(file)
