"""Turns the paths that were touched into file changes."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from planmeter.events import FileChange, FileMode
from planmeter.sandbox.build.snapshot import BaseSnapshot
from planmeter.sandbox.changes.ignored import IgnoredFiles
from planmeter.sandbox.protocol import File, Overlay
from planmeter.sandbox.shell.init_shell import encode

MAX_TEXT_BYTES = 1 << 20  # a longer file has no lines, and is compared by size and date
# Of changed text. A snapshot holds as much again of other files, the shortest first.
MAX_HELD_BYTES = 64 << 20
_BATCH = 200  # files held in memory at once
T = TypeVar("T")
AskGit = Callable[[], Awaitable[list[str]]]  # starts a program, so it is called only where needed


@dataclass(frozen=True)
class Opaque:
    """A file whose content is not kept."""

    size: int
    stamp: bytes | int  # a digest, or when a long file was last written, in nanoseconds
    executable: bool


State = File | Opaque | None


class Touched(NamedTuple):
    files: set[str]
    folders: set[str]  # whatever was known beneath these may be gone


class Tree(Protocol):
    """The files of a workspace, as the host can follow and read them."""

    async def touched(self) -> Touched:
        """What may have changed since the last call."""

    def look_again(self) -> None:
        """Count every file as touched, since some may be ignored no longer."""

    async def read(self, paths: Collection[str], max_bytes: int) -> dict[str, State]:
        """Read files, following no link.

        A longer file is Opaque, and what is no file or link is None. The unreadable is left out.
        """


async def off_loop_if(heavy: bool, work: Callable[[], T]) -> T:
    """Do heavy work in a thread. For a small job, a thread costs more than it saves."""
    return await asyncio.to_thread(work) if heavy else work()


class Tracker:
    """Knows how a workspace differs from the untouched repository, and from the last look."""

    def __init__(self, base: BaseSnapshot, tree: Tree, ignored: IgnoredFiles) -> None:
        self._base = base
        self._tree = tree
        self._ignored = ignored
        self._now: dict[str, State] = {}  # only what has differed from the untouched repository
        self._before: dict[str, State] = {}  # at the last `changes`, for what has changed since
        self._unread: set[str] = set()
        self._rules_changed = False
        self._room = MAX_HELD_BYTES
        self._lock = asyncio.Lock()

    async def start_from(self, overlay: Overlay) -> None:
        await self._refresh(overlay)
        self._before.clear()

    async def changes(self) -> list[FileChange]:
        async with self._lock:
            await self._refresh()
            states = ((path, old, self._now[path]) for path, old in sorted(self._before.items()))
            pairs = [(path, old, new) for path, old, new in states if old != new]
            heavy = sum(1000 + _held(old) + _held(new) for _, old, new in pairs) > 100_000
            changes = await off_loop_if(heavy, lambda: [_change(*pair) for pair in pairs])
            self._before.clear()
            return changes

    async def dropped(self, ignored: AskGit) -> list[str]:
        """Return those of the files and folders that git ignores which no snapshot holds."""
        async with self._lock:
            await self._refresh()
        if not self._ignored.may_hide_work:
            return []
        return [
            path
            for path in await ignored()
            if self._ignored.holds(path.rstrip("/"), path.endswith("/"))
            and not self._ignored.is_never_work(path)
            and path not in self._now
        ]

    async def snapshot(self, staged: AskGit) -> Overlay:
        """Return what differs. Of the ignored files, those that are `staged` count too."""
        async with self._lock:
            await self._refresh(list(filter(self._ignored.holds, self._now)))
            if self._ignored.may_hide_work:
                await self._include(await staged())
            files = {
                path: state for path, state in self._now.items() if not isinstance(state, Opaque)
            }
            files |= await self._read_opaque()
        return await off_loop_if(len(files) > _BATCH, lambda: self._differing(files))

    async def _include(self, paths: Collection[str]) -> None:
        """Follow these files from now on, though they are ignored."""
        forced = [path for path in paths if not self._ignored.is_never_work(path)]
        for path in forced:
            self._now.setdefault(path, self._untouched(path))
        if forced:
            await self._refresh(forced)

    async def _read_opaque(self) -> dict[str, File]:
        """Read the files whose content is not kept, the shortest first, while there is room."""
        sizes = {path: state.size for path, state in self._now.items() if isinstance(state, Opaque)}
        files = {}
        room = MAX_HELD_BYTES
        for size, path in sorted((size, path) for path, size in sizes.items()):
            room -= size
            if room < 0:
                break
            file = (await self._tree.read([path], size)).get(path)
            if isinstance(file, File):
                files[path] = file
        return files

    def _differing(self, files: Overlay) -> Overlay:
        return {path: files[path] for path in sorted(files) if files[path] != self._base.read(path)}

    async def _refresh(self, also: Collection[str] = ()) -> None:
        await self._read_touched(also)
        while self._rules_changed:
            self._rules_changed = False
            self._tree.look_again()
            await self._read_touched(())

    async def _read_touched(self, also: Collection[str]) -> None:
        files, folders = await self._tree.touched()
        if folders:
            prefixes = tuple(f"{folder}/" if folder else "" for folder in folders)
            files.update(path for path in self._now if path.startswith(prefixes))
            files.update(*map(self._base.under, folders))
        self._unread.update(files, also)  # kept until read, so that a cancelled call loses nothing
        paths = list(self._unread)
        for start in range(0, len(paths), _BATCH):
            batch = paths[start : start + _BATCH]
            wanted = [path for path in batch if path in self._now or not self._ignored.holds(path)]
            for path, state in (await self._tree.read(wanted, MAX_TEXT_BYTES)).items():
                self._note(path, _without_binary(state))
            self._unread.difference_update(batch)

    def _note(self, path: str, new: State) -> None:
        old = self._now[path] if path in self._now else self._untouched(path)
        if isinstance(new, File) and not new.link and not isinstance(old, File):
            # Once the room is used up, further files have no lines.
            is_opaque = _held(new) > self._room or old == _opaque(new)
            new = _opaque(new) if is_opaque else new
        if new != old:
            self._room += _held(self._now.get(path)) - _held(new)
            self._before.setdefault(path, old)
            self._now[path] = new
            if path.rpartition("/")[2] == ".gitignore":
                self._ignored.note_rules(path, new.content if isinstance(new, File) else b"")
                self._rules_changed = True

    def _untouched(self, path: str) -> State:
        member = self._base.members.get(path)
        if member and member.size > MAX_TEXT_BYTES:
            return Opaque(member.size, int(member.mtime) * 10**9, bool(member.mode & 0o100))
        return _without_binary(self._base.read(path))


def _without_binary(state: State) -> State:
    return _opaque(state) if isinstance(state, File) and b"\0" in state.content else state


def _opaque(file: File) -> Opaque:
    return Opaque(len(file.content), hashlib.sha256(file.content).digest(), file.executable)


def _held(state: State) -> int:
    return len(state.content) if isinstance(state, File) else 0


def _change(path: str, old: State, new: State) -> FileChange:
    name = _decoded(encode(path))
    if isinstance(old, Opaque) or isinstance(new, Opaque):
        status = FileChange.status_of(existed=old is not None, exists=new is not None)
        return FileChange(path=name, status=status)
    change = FileChange.between(name, _lines_of(old), _lines_of(new))
    if old and old.link:
        change.before = _decoded(old.content)
    if new and new.link:
        change.after = _decoded(new.content)
    change.before_mode, change.after_mode = _mode(old), _mode(new)
    contents = [encode(path), *(file.content for file in (old, new) if file)]
    change.escaped = any(_decoded(content).encode() != content for content in contents)
    return change


def _lines_of(file: File | None) -> str | None:
    """Return the text whose lines count, of which a link has none."""
    if file is None:
        return None
    return "" if file.link else _decoded(file.content)


def _decoded(content: bytes) -> str:
    return content.decode(errors="backslashreplace")


def _mode(file: File | None) -> FileMode:
    if file and file.link:
        return "link"
    return "executable" if file and file.executable else "file"
