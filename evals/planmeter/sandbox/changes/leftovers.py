"""Finds all that was written in an image's sandbox, to hand it to another or to undo it.

Files are read and written inside, with the agent's own rights. A path stands for all beneath it.
"""

import asyncio
import os
import posixpath
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from planmeter.sandbox.backends.backend import WRITTEN, Backend, Layout
from planmeter.sandbox.build.snapshot import BaseSnapshot
from planmeter.sandbox.protocol import Leftovers, SandboxError
from planmeter.sandbox.shell.init_shell import (
    InitShell,
    nul_joined,
    nul_pairs,
    nul_split,
    words,
)
from planmeter.sandbox.system.image import RootImage
from planmeter.sandbox.system.installed import differing

# Dates are compared in whole seconds, so a file written since the sandbox began is marked as such.
# One that was moved or copied into place may have kept its date, but not its ctime.
_LIST = (
    r"find . -xdev -mindepth 1 \( -type f \( -newermt @{since:.3f} -o -newerct @{began:.3f} \) "
    r"-printf '%P\0written\0' "
    r"-o -type f -printf '%P\0%m %s %Ts\0' -o -printf '%P\0%y %l\0' \) 2>/dev/null"
)
_MODES = r"find {written} . -xdev -type d \( ! -path '.*' -o ! -perm 755 \) -printf '%p\0%m\0'"
_TICK_SECONDS = 0.01  # by which a file's date may lag the clock
_MISSING = (
    'while IFS= read -r -d "" path; do [[ -e $path || -L $path ]] || printf "%s\\0" "$path"; done'
)
_PACK = (
    "tar -C / -c --format=posix --sparse --ignore-failed-read --null --verbatim-files-from -T - "
    "2>/dev/null"
)
# Go, for one, leaves folders that their owner may not write.
_REMOVE = (
    """xargs -0 bash -c 'find "$@" -type d ! -perm -u+rwx -exec chmod u+rwx {} ";"; """
    """rm -rf -- "$@"' bash"""
)
_UNPACK = (
    "tar -C / -xp --no-same-owner --recursive-unlink --delay-directory-restore "
    "--anchored --no-wildcards"
)

# Starts a sandbox of the same layout, in which nothing was written.
Untouched = Callable[[], AbstractAsyncContextManager[Backend]]


async def gather(init_shell: InitShell, paths: Collection[str]) -> Leftovers:
    """Take the paths as they now are."""
    removed = await _missing(init_shell, paths)
    present = sorted(path.lstrip("/") for path in set(paths) - set(removed))
    if not present:
        return Leftovers(removed)
    archive, status = await init_shell.feed(_PACK, nul_joined(present))
    if status > 1:  # 1 is a file that changed while it was read
        raise SandboxError(f"what the agent left could not be packed (status {status})")
    return Leftovers(removed, archive)


async def apply(init_shell: InitShell, leftovers: Leftovers, spared: Collection[str] = ()) -> None:
    """Lay leftovers down, except at the `spared` paths and beneath them."""
    if leftovers.archive:
        excluded = words(f"--exclude={path.lstrip('/')}" for path in spared)
        output, status = await init_shell.feed(f"{_UNPACK} {excluded}", leftovers.archive)
        if status:
            raise SandboxError(f"what the agent left could not be laid down: {output[-500:]!r}")
    if leftovers.removed:  # a mount among them stays
        await init_shell.feed(_REMOVE, nul_joined(leftovers.removed))
    if leftovers.modes:  # the innermost first, while it can still be reached
        folders = sorted(leftovers.modes.items(), reverse=True)
        await init_shell.call("\n".join(words(["chmod", mode, path]) for path, mode in folders))


class ImageWrites:
    """What was written in one sandbox. What matches a pattern in `kept` is passed over."""

    def __init__(
        self,
        init_shell: InitShell,
        image: RootImage,
        layout: Layout,
        base: BaseSnapshot,
        untouched: Untouched,
        kept: Collection[str],
    ) -> None:
        self._init_shell = init_shell
        self._image = image
        self._base = base
        self._untouched = untouched
        self._mounts = set(layout.targets)
        self._kept = kept
        # Where the image lacks these, they are new, and yet not all that they hold is taken.
        self._shared = {"/tmp"}
        for path in (*self._mounts, *kept):
            self._shared.update(map(str, PurePosixPath(path).parents))
        self._mark = Leftovers()
        self._began = time.time()

    async def leftovers(self, installed: Iterable[str]) -> Leftovers:
        """Take all that was written. `installed` are those paths that lie in installed folders."""
        workdir = self._init_shell.workdir
        inside = [f"{workdir}/{path}" for path in (*await self._in_repository(), *installed)]
        left = await gather(self._init_shell, [*await self._outside(), *inside])
        return replace(left, modes=await self._folder_modes())

    async def mark(self) -> None:
        self._mark = await gather(self._init_shell, await self._outside())

    async def reset(self) -> None:
        paths = await self._outside()
        if paths:
            async with self._untouched() as backend:
                originals = await gather(backend.init_shell, paths)
            await apply(self._init_shell, originals)
            await apply(self._init_shell, self._mark)

    async def _in_repository(self) -> list[str]:
        script = _LIST.format(since=self._began - _TICK_SECONDS, began=self._began)
        output, _ = await self._init_shell.call(script)
        return await asyncio.to_thread(lambda: differing(nul_pairs(output), self._base.listing))

    async def _folder_modes(self) -> dict[str, str]:
        """Return the modes that folders were given. One that stayed in place is in no archive."""
        output, _ = await self._init_shell.call(f"{_MODES.format(written=WRITTEN)} 2>/dev/null")
        modes = {}
        for name, mode in nul_pairs(output).items():
            path = name.removeprefix(WRITTEN)
            if path.startswith("."):
                modes[self._init_shell.workdir + path[1:]] = mode
            elif path not in self._mounts and self._image.is_plain_folder(path):
                original = self._image.on_host(path).stat().st_mode & 0o7777
                if int(mode, 8) != original:
                    modes[path] = mode
        return modes

    async def _outside(self) -> list[str]:
        """Return the paths that were written or removed, outside the sandbox's mounts."""
        output, _ = await self._init_shell.call(
            rf"find {WRITTEN} -printf '/%P\0%y\0' 2>/dev/null"  # each folder before its contents
        )
        written: set[str] = set()
        entered = {"/"}  # folders of which only a part is new
        originals: list[str] = []
        for path, kind in nul_pairs(output).items():
            if path in self._mounts or posixpath.dirname(path) not in entered:
                continue
            if any(fnmatchcase(path, pattern) for pattern in self._kept):
                continue
            if kind == "d" and self._image.is_plain_folder(path):
                entered.add(path)
                names = os.listdir(self._image.on_host(path))
                originals += (posixpath.join(path, name) for name in names)
            elif kind == "d" and path in self._shared:
                entered.add(path)
            else:
                written.add(path)
        # A folder that was removed and made again bears no trace of what it held.
        return sorted(written.union(await _missing(self._init_shell, originals)))


async def _missing(init_shell: InitShell, paths: Collection[str]) -> list[str]:
    if not paths:
        return []
    output, _ = await init_shell.feed(_MISSING, nul_joined(paths))
    return nul_split(output)
