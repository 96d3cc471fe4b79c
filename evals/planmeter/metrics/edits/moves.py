"""Follows files through moves, in time that is linear in their lines."""

from collections import Counter, defaultdict
from dataclasses import replace
from heapq import nsmallest
from itertools import islice
from math import inf
from posixpath import basename, splitext

from planmeter.metrics.edits.history import FileEdit, Histories, digest
from planmeter.paths import is_code

RARE_KEYS = 8  # by which a deleted file's successor is looked up
FILES_A_KEY = 4
FEWEST_MOVED = 3  # fewer lines are alike by chance

Key = str | int | tuple[str, ...]  # a line, the digest of all lines, or the end of a path


class _NewFiles:
    """The created files that no deleted one has claimed, looked up by what they hold."""

    def __init__(self, histories: Histories) -> None:
        self.lines: dict[str, Counter[str]] = {}
        self._keys: dict[str, list[Key]] = {}
        self._holders: defaultdict[Key, dict[str, None]] = defaultdict(dict)
        for path, edits in histories.items():
            if edits[0].change.status == "created":
                self.lines[path] = Counter(edits[0].change.added)
                self._keys[path] = _keys_of(path, edits[0].change.added)
                for key in self._keys[path]:
                    self._holders[key][path] = None

    def has(self, key: Key) -> bool:
        return bool(self._holders.get(key))

    def like(self, path: str, lines: list[str]) -> list[str]:
        """A few files that share the rarest of a file's lines, or its name."""
        holders = filter(None, map(self._holders.get, _keys_of(path, lines)))
        others = (files for files in holders if len(files) > 1 or path not in files)
        rarest = nsmallest(RARE_KEYS, others, key=len)
        return list(dict.fromkeys(one for files in rarest for one in islice(files, FILES_A_KEY)))

    def claim(self, path: str) -> None:
        for key in self._keys.pop(path, ()):
            del self._holders[key][path]


def _keys_of(path: str, lines: list[str]) -> list[Key]:
    parts = tuple(path.split("/"))
    return list(dict.fromkeys([digest(lines), parts[-2:], parts[-1:], *lines]))


def follow_moves(histories: Histories) -> Histories:
    """Carry a moved file's history over to its new path, so that the move itself writes nothing."""
    gone = [path for path, edits in histories.items() if edits[-1].change.status == "deleted"]
    if not gone:
        return histories
    new = _NewFiles(histories)

    def surest_first(path: str) -> tuple[int, bool, bool, str]:
        deletion = histories[path][-1]
        has_copy = new.has(digest(deletion.change.removed))
        return deletion.position, not has_copy, not new.has((basename(path),)), path

    for old in sorted(gone, key=surest_first):
        path = _successor(old, histories, new)
        if path:
            *earlier, deletion = histories.pop(old)
            creation, *later = histories[path]
            histories[path] = [*earlier, _as_one(deletion, creation), *later]
            new.claim(path)
            new.claim(old)
    return histories


def without_reordering(edits: list[FileEdit]) -> list[FileEdit]:
    """Drop the lines that one edit cuts and the next pastes elsewhere, or the other way round.

    With feedback in between, that is rework.
    """
    edits = list(edits)
    for at in range(1, len(edits)):
        if edits[at - 1].stretch != edits[at].stretch:
            continue
        for cut, paste in ((at - 1, at), (at, at - 1)):
            removed, added = Counter(edits[cut].change.removed), Counter(edits[paste].change.added)
            moved = removed & added
            before, after = edits[at - 1].change.before, edits[at].change.after
            if len(moved) >= FEWEST_MOVED and _changed_place(moved, before or "", after or ""):
                edits[cut] = _with(edits[cut], removed=list((removed - moved).elements()))
                edits[paste] = _with(edits[paste], added=list((added - moved).elements()))
    return edits


def _changed_place(moved: Counter[str], before: str, after: str) -> bool:
    """Whether some of these lines stand in both texts, and at another place among the rest."""
    old, new = before.splitlines(), after.splitlines()
    new_counts = Counter(new)
    shared = {line for line, count in Counter(old).items() if count == new_counts[line] == 1}
    places = zip(filter(shared.__contains__, old), filter(shared.__contains__, new), strict=True)
    return any(one != other and one in moved for one, other in places)


def _with(edit: FileEdit, **fields: object) -> FileEdit:
    return replace(edit, change=edit.change.model_copy(update=fields))


def moved_out(histories: Histories) -> dict[tuple[str, int], Counter[str]]:
    """The lines that went from a file into others that kept them, by its path and position.

    They are most of what the edit removed, and arrived between the file's edits before and after.
    """
    if all(len(edits) == 1 for edits in histories.values()):
        return {}
    arrivals: defaultdict[tuple[str, str], list[FileEdit]] = defaultdict(list)
    for path, edits in histories.items():
        language = _language(path)
        for edit in _lasting(edits):
            for line in set(edit.change.added):
                arrivals[language, line].append(edit)
    found = {}
    for path, edits in histories.items():
        language = _language(path)
        ends = [*(edit.position for edit in edits[2:]), inf]
        for previous, edit, end in zip(edits, edits[1:], ends, strict=False):
            moved = Counter(
                line
                for line in edit.change.removed
                if any(
                    previous.position < arrival.position < end and _takes_over(arrival, edit)
                    for arrival in arrivals.get((language, line), ())
                )
            )
            if len(moved) >= FEWEST_MOVED and 2 * moved.total() > len(edit.change.removed):
                found[path, edit.position] = moved
    return found


def _language(path: str) -> str:
    """Code may move to any code, and other text only to its like, which a backup is not."""
    return "code" if is_code(path) else splitext(path)[1]


def _lasting(edits: list[FileEdit]) -> list[FileEdit]:
    """The edits that create a file which stays, or add lines of which most stay."""
    if edits[-1].change.status == "deleted":
        return []
    gained = Counter(line for edit in edits for line in edit.change.added)
    gained.subtract(line for edit in edits for line in edit.change.removed)
    return [
        edit
        for edit in edits
        if edit.change.status == "created"
        or 2 * sum(gained[line] > 0 for line in edit.change.added) > len(edit.change.added)
    ]


def _takes_over(arrival: FileEdit, removal: FileEdit) -> bool:
    """Lines that two old files held through a test were written twice, and not moved."""
    return arrival.change.status == "created" or arrival.stretch >= removal.stretch


def _successor(old: str, histories: Histories, new: _NewFiles) -> str | None:
    """The new file that shares most with a deleted one: over half, or half and its name."""
    removed = histories[old][-1].change.removed
    lost = Counter(removed)
    best, best_rank = None, (0.5, False)
    if not removed:
        return None
    for path in new.like(old, removed):
        if _succeeds(histories[path], histories[old]):
            most = max(len(removed), len(histories[path][0].change.added))
            rank = (lost & new.lines[path]).total() / most, basename(path) == basename(old)
            if rank > best_rank:
                best, best_rank = path, rank
            if rank == (1, True):
                break
    return best


def _succeeds(new: list[FileEdit], old: list[FileEdit]) -> bool:
    """The new file came after the old one, and outlived it."""
    younger = old[0].change.status != "created" or old[0].position < new[0].position
    return younger and (new[-1].change.status != "deleted" or new[-1].position > old[-1].position)


def _as_one(deletion: FileEdit, creation: FileEdit) -> FileEdit:
    lost, gained = Counter(deletion.change.removed), Counter(creation.change.added)
    return _with(
        creation,
        status="modified",
        added=list((gained - lost).elements()),
        removed=list((lost - gained).elements()),
        before=deletion.change.before,
    )
