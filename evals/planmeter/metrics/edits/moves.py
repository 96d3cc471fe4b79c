"""Follows files and lines through moves, in time that is linear in their lines."""

from collections import Counter, defaultdict
from dataclasses import replace
from heapq import nsmallest
from itertools import chain, groupby, islice
from posixpath import basename, splitext

from planmeter.events import FileChange
from planmeter.metrics.edits.history import FileEdit, Histories, digest
from planmeter.paths import is_code

RARE_KEYS = 8  # by which a deleted file's successor is looked up
FILES_A_KEY = 4
SHORTEST_PAIR = 30  # characters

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


def mark_moves(histories: Histories) -> None:
    """Give each edit the lines that it cut or put back as one half of a move.

    Neither the order of the halves matters, nor what came between them.
    """
    if all(len(edits) == 1 for edits in histories.values()):
        return
    arrivals: dict[tuple[str, str], int] = {}  # when a line last came to a place where it stayed
    for path, edits in histories.items():
        language = _language(path)
        for edit in _lasting(edits):
            for line in map(str.strip, edit.change.added):
                arrivals[language, line] = max(edit.position, arrivals.get((language, line), 0))
    for path, edits in histories.items():
        if len(edits) > 1:
            _mark_cuts(edits, _language(path), arrivals)
            _mark_reordering(edits)


def _mark_cuts(edits: list[FileEdit], language: str, arrivals: dict[tuple[str, str], int]) -> None:
    """A cut block has moved if it came to stay somewhere after it was written here."""
    written: dict[str, int] = {}
    for edit in edits:
        added, removed = edit.change.added, edit.change.removed
        indented = set(map(str.strip, added))  # in place, which is no move
        arrived = {
            line
            for line in removed
            if arrivals.get((language, line.strip()), 0) > written.get(line, 0)
            and line.strip() not in indented
        }
        blocks = [list(run) for came, run in groupby(removed, arrived.__contains__) if came]
        if 2 * sum(map(len, blocks)) > len(removed):  # then the rest was changed on the way
            blocks = [list(chain(*blocks))]
        is_replaced = bool(added) or len(arrived) < len(set(removed))
        edit.moved += chain(*(block for block in blocks if _is_block(block, is_replaced)))
        for line in removed:
            written.pop(line, None)
        for line in added:
            written.setdefault(line, edit.position)


def _mark_reordering(edits: list[FileEdit]) -> None:
    """An edit that takes back a cut or a paste ends a move, if the lines are at another place."""
    cuts: dict[str, FileChange] = {}
    pastes: dict[str, FileChange] = {}
    for edit in edits:
        added, removed = edit.change.added, edit.change.removed
        for lines, others, halves in ((added, removed, cuts), (removed, added, pastes)):
            back = [line for line in lines if line in halves]
            if _is_block(back, is_replaced=bool(others)) and _changed_place(
                set(back), halves[back[0]].before or "", edit.change.after or ""
            ):
                edit.moved += back
        cuts |= dict.fromkeys(removed, edit.change)
        pastes |= dict.fromkeys(added, edit.change)


def _is_block(lines: list[str], is_replaced: bool) -> bool:
    """Whether lines are too many to be alike by chance. Two do if long, and not replaced."""
    distinct = set(map(str.strip, lines))
    if len(distinct) == 2 and not is_replaced:
        return sum(map(len, distinct)) >= SHORTEST_PAIR
    return len(distinct) > 2


def _changed_place(moved: set[str], before: str, after: str) -> bool:
    """Whether some of these lines stand in both texts, and at another place among the rest."""
    old, new = before.splitlines(), after.splitlines()
    new_counts = Counter(new)
    shared = {line for line, count in Counter(old).items() if count == new_counts[line] == 1}
    places = zip(filter(shared.__contains__, old), filter(shared.__contains__, new), strict=True)
    return any(one != other and one in moved for one, other in places)


def _language(path: str) -> str:
    """Code may move to any code, and other text only to its like, which a backup is not."""
    return "code" if is_code(path) else splitext(path)[1]


def _lasting(edits: list[FileEdit]) -> list[FileEdit]:
    """The edits that create a file which stays, or add lines of which the agent leaves most."""
    if edits[-1].change.status == "deleted":
        return []
    gained = Counter(line for edit in edits for line in edit.change.added)
    gained.subtract(line for edit in edits if not edit.by_tool for line in edit.change.removed)
    return [
        edit
        for edit in edits
        if edit.change.status == "created"
        or 2 * sum(gained[line] > 0 for line in edit.change.added) > len(edit.change.added)
    ]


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
    change = {
        "status": "modified",
        "added": list((gained - lost).elements()),
        "removed": list((lost - gained).elements()),
        "before": deletion.change.before,
    }
    return replace(creation, change=creation.change.model_copy(update=change), copied=[])
