"""Puts a source's files into the cache as hard links, so that tasks share their disk."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from planmeter.sandbox.build.cache import cache_entry
from planmeter.sandbox.build.snapshot import EPOCH
from planmeter.sandbox.protocol import File
from planmeter.sandbox.shell.init_shell import nul_joined

# Each mount slows the start, so a small folder is copied into each sandbox. These never are, since
# test tools write there while the repository is locked.
_ALWAYS_MOUNTED = ("node_modules", ".venv")
_COPIED_FILES = 200
_COPIED_BYTES = 4 << 20


def share_files(source: Path, files: Iterable[str], target: Path, keep_dates: bool) -> None:
    """Copy files. Each content is kept once, however many repositories have it.

    They get one date, unless they must `keep_dates` for `make` to tell what an image has built.
    """
    store = cache_entry("contents")
    store.mkdir(parents=True, exist_ok=True)
    for name in files:
        file, copy = File.read(source / name), target / name
        status = os.lstat(source / name)
        date = int(status.st_mtime) if keep_dates else EPOCH
        kept = store / f"{hashlib.sha256(file.content).hexdigest()}-{file.mode:o}-{date}"
        if keep_dates and (status.st_mtime, status.st_mode & 0o777) == (date, file.mode):
            kept = source / name
        if not file.link and _linked(kept, copy):
            continue
        file.write(copy)
        os.utime(copy, (date, date), follow_symlinks=False)
        if not file.link:
            _linked(copy, kept)


def _linked(source: Path, link: Path) -> bool:
    with suppress(OSError):  # there is no such file yet, or it has all the links that it can take
        os.link(source, link)
        return True
    return False


def link_installed(source: Path, made: Iterable[str], target: Path, owner: int | None) -> None:
    """Fill `target` with what an image installed in its repository, as `install` would have."""
    for kind in ("files", "folders", "toolchain"):
        (target / kind).mkdir(parents=True)
    for name in made:
        path = source / name
        is_folder = path.is_dir() and not path.is_symlink()
        kind = "folders" if is_folder and _is_mounted(path) else "files"
        copy = target / kind / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if is_folder:
            shutil.copytree(path, copy, symlinks=True, copy_function=os.link)
        else:
            os.link(path, copy, follow_symlinks=False)
    (target / "made").write_bytes(nul_joined(made))
    for parent, folders, files in os.walk(target):
        os.chmod(parent, 0o755)
        if owner is not None:
            for name in (".", *folders, *files):
                os.lchown(os.path.join(parent, name), owner, owner)


def _is_mounted(folder: Path) -> bool:
    files = size = 0
    for parent, _, names in os.walk(folder):
        files += len(names)
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
        if files > _COPIED_FILES or size > _COPIED_BYTES:
            return True
    return folder.name in _ALWAYS_MOUNTED
