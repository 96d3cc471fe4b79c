"""Copies the repository out of an image or a commit, once.

The cache's entry holds share/repo (the files and their git folders), share/objects (the history,
which each sandbox reads in place), installed (what the image's git ignores) and files (a list).
"""

import asyncio
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from planmeter.errors import InputError
from planmeter.sandbox.backends.backend import Layout
from planmeter.sandbox.build.cache import open_to_all
from planmeter.sandbox.build.steps import BUILD_CAPS, Start, build_shell
from planmeter.sandbox.protocol import Commit
from planmeter.sandbox.shell.init_shell import nul_joined, nul_split
from planmeter.sandbox.shell.shell import Shell
from planmeter.sandbox.sources.files import link_installed, share_files
from planmeter.sandbox.sources.git import fetch
from planmeter.sandbox.sources.history import SOURCE, PrunedHistory

MAX_FILES = 200_000


def files_of(checkout: Path) -> tuple[str, ...]:
    return tuple(nul_split((checkout / "files").read_bytes()))


async def check_out(source: Path | Commit, start: Start, owner: int | None, folder: Path) -> None:
    """Fill a folder from a commit, or from an image's working directory on this machine."""
    work = folder / "work"
    (folder / "share/repo").mkdir(parents=True)
    (work / "tree").mkdir(parents=True)
    open_to_all(folder, owner)
    if isinstance(source, Commit):
        shown = await fetch(source)
        tree = _WorkingCopy(work / "tree", "/build/work/tree", source.id)
    else:
        shown = source if source.is_dir() else work / "tree"  # an engine would make it, empty
        tree = _WorkingCopy(shown, SOURCE)
    layout = Layout(None, BUILD_CAPS.folders(0), {SOURCE: shown}, writable={"/build": folder})
    async with build_shell(start, layout, {}) as shell:
        found = await _survey(tree, shell, folder)
        await asyncio.to_thread(_copy, tree, found, folder, owner)
        for history in found.histories:
            await history.finish()
    await asyncio.to_thread(shutil.rmtree, work)
    await asyncio.to_thread(open_to_all, folder / "share")


@dataclass(frozen=True)
class _WorkingCopy:
    on_host: Path
    inside: str
    commit: str = ""  # to check out there first


@dataclass(frozen=True)
class _Contents:
    files: list[str]
    folders: list[str]
    installed: list[str]
    histories: list[PrunedHistory]


async def _survey(tree: _WorkingCopy, shell: Shell, build: Path) -> _Contents:
    """Walk the tree. Each repository in it, a submodule too, says what it ignores."""
    found = _Contents([], [], [], [])
    ignored: set[str] = set()
    ahead = [""]
    while ahead:
        folder = ahead.pop()
        found.folders.append(folder)
        if not folder or os.path.lexists(tree.on_host / folder / ".git"):
            history = PrunedHistory(shell, build, len(found.histories), folder)
            ignored.update(await history.start(tree.inside, tree.commit))
            found.histories.append(history)
        for entry in list(os.scandir(tree.on_host / folder)):
            path = folder + entry.name
            if entry.name == ".git" or (entry.name == "__pycache__" and path in ignored):
                continue
            if path in ignored:
                found.installed.append(path)
            elif entry.is_dir(follow_symlinks=False):
                ahead.append(f"{path}/")
            else:
                found.files.append(path)
        if len(found.files) > MAX_FILES:
            raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
        await asyncio.sleep(0)  # episodes may be running
    return found


def _copy(tree: _WorkingCopy, found: _Contents, folder: Path, owner: int | None) -> None:
    repo = folder / "share/repo"
    for name in found.folders:
        (repo / name).mkdir(exist_ok=True)
        (repo / name).chmod(0o755)
    share_files(tree.on_host, found.files, repo, keep_dates=not tree.commit)
    link_installed(tree.on_host, found.installed, folder / "installed", owner)
    (folder / "files").write_bytes(nul_joined(sorted(found.files)))
