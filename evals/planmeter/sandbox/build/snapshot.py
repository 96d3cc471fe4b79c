"""The untouched repository: what each sandbox starts from, and is compared with."""

import io
import os
import re
import stat
import tarfile
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from planmeter.gitignore import IgnoreRules
from planmeter.paths import parents
from planmeter.sandbox.protocol import Environment, File
from planmeter.sandbox.shell.init_shell import decode, encode, words

ARCHIVE = "seed.tar"
SHARE = "/opt/planmeter"  # where a sandbox shows the untouched repository
INSTALLED_FILES = "/opt/installed-files"
EPOCH = 1_735_689_600  # 2025-01-01: the date of every commit, and of files that are no image's
PAGE = 4096  # bytes; a file in memory takes whole pages
_FOLDER = "d "  # in a listing


def write_archive(environment: Environment, archive: Path) -> None:
    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
        for path in sorted(environment.files):
            file = File.read(environment.repo / path)
            member = tarfile.TarInfo(path)
            member.mtime, member.mode = EPOCH, file.mode
            if file.link:
                member.type, member.linkname = tarfile.SYMTYPE, decode(file.content)
            else:
                member.size = len(file.content)
            tar.addfile(member, io.BytesIO(file.content))


def _regular_files(folder: Path, paths: set[str]) -> dict[str, os.stat_result]:
    files = (path for path in sorted(paths) if not (folder / path).is_symlink())
    return {path: (folder / path).stat() for path in files if (folder / path).is_file()}


class BaseSnapshot(ABC):
    """Reads the repository in `share`. `installed` is the cache's folder of what was installed."""

    size: int  # of a copy in memory
    members: dict[str, tarfile.TarInfo]

    def __init__(self, share: Path, installed: Path | None, files: tuple[str, ...]) -> None:
        self.share = share
        self.installed = installed
        own = set(files)
        self.folders = {parent for path in own for parent in parents(path)}
        made = decode((installed / "made").read_bytes()) if installed else ""
        self._made = set(made.split("\0")) - {""} - own - self.folders
        self.installed_folders = [
            path
            for path in sorted(self._made)
            if installed and (installed / "folders" / path).is_dir()
        ]
        self.installed_files = _regular_files(installed / "files", self._made) if installed else {}
        self._paths = sorted(self.members)
        self._rules = IgnoreRules(self._content)
        self.ignores = lru_cache(maxsize=1 << 16)(self._ignores)

    @abstractmethod
    def read(self, path: str) -> File | None: ...

    @abstractmethod
    def unpack_script(self) -> str:
        """Return the command that fills a sandbox's working directory."""

    @cached_property
    def listing(self) -> dict[str, str]:
        """Describe each path of an untouched sandbox's working directory, but for its mounts."""
        folders = [path for name in self.installed_folders for path in (name, *parents(name))]
        listing = dict.fromkeys(folders, _FOLDER)
        for path, member in self._unpacked():
            listing.update(dict.fromkeys(parents(path), _FOLDER))
            listing[path] = _describe(member)
        return listing

    @abstractmethod
    def _unpacked(self) -> Iterator[tuple[str, tarfile.TarInfo]]:
        """Yield all that `unpack_script` makes."""

    def under(self, folder: str) -> list[str]:
        """Return the files beneath a folder."""
        if not folder:
            return self._paths
        start = bisect_left(self._paths, folder + "/")
        end = bisect_left(self._paths, folder + "0")  # the character after the slash
        return self._paths[start:end]

    def is_generated(self, path: str) -> bool:
        """Whether git or the install command made the path."""
        return ".git" in path.split("/") or not self._made.isdisjoint([path, *parents(path)])

    def _content(self, path: str) -> bytes | None:
        file = self.read(path)
        return file.content if file and not file.link else None

    def _ignores(self, path: str, is_folder: bool) -> bool:
        """Whether the untouched repository ignores the path."""
        if path in (self.folders if is_folder else self.members):
            return False
        return self.is_generated(path) or self._rules.ignore(path, is_folder)


class ArchiveSnapshot(BaseSnapshot):
    """A folder's repository, which is kept as one archive."""

    def __init__(self, share: Path, installed: Path | None, files: tuple[str, ...]) -> None:
        self._archive = share / ARCHIVE
        own = set(files)
        with tarfile.open(self._archive, encoding="utf-8") as tar:
            self.members = {member.name: member for member in tar if member.name in own}
        self.size = self._archive.stat().st_size + PAGE * len(own)
        super().__init__(share, installed, files)

    def read(self, path: str) -> File | None:
        member = self.members.get(path)
        if member is None:
            return None
        if member.issym():
            return File(encode(member.linkname), link=True)
        with self._archive.open("rb", buffering=0) as archive:
            archive.seek(member.offset_data)
            return File(archive.read(member.size), bool(member.mode & 0o100))

    def unpack_script(self) -> str:
        return f"tar xf {SHARE}/{ARCHIVE} --no-same-owner"

    def _unpacked(self) -> Iterator[tuple[str, tarfile.TarInfo]]:
        with tarfile.open(self._archive, encoding="utf-8") as tar:
            yield from ((member.name.removeprefix("./"), member) for member in tar)


class FolderSnapshot(BaseSnapshot):
    """An image's or a commit's repository, whose files other repositories share."""

    def __init__(self, share: Path, installed: Path | None, files: tuple[str, ...]) -> None:
        self._repo = share / "repo"
        self.members = {path: _member(f"{self._repo}/{path}") for path in files}
        self.size = sum(member.size + PAGE for member in self.members.values())
        for parent, _, names in os.walk(installed / "files") if installed else ():
            self.size += sum(os.lstat(f"{parent}/{name}").st_size + PAGE for name in names)
        super().__init__(share, installed, files)

    def read(self, path: str) -> File | None:
        return File.read(self._repo / path) if path in self.members else None

    def unpack_script(self) -> str:
        # Files that are alike are one file in the cache, and must not be in the sandbox.
        copy = "cp -RP --reflink=never --preserve=timestamps"
        script = f"{copy} {SHARE}/repo/. ."  # the umask leaves its two modes as they are
        if not self._made:
            return script
        patterns = words("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in self._made)
        return (
            f"{copy},mode {INSTALLED_FILES}/. . && {script} && "
            f"printf '\\n%s' {patterns} '' >>.git/info/exclude"
        )

    def _unpacked(self) -> Iterator[tuple[str, tarfile.TarInfo]]:
        roots = [self.installed / "files", self._repo] if self.installed else [self._repo]
        for root in roots:
            for parent, folders, files in os.walk(root):
                prefix = f"{parent}/".removeprefix(f"{root}/")
                yield from (
                    (prefix + name, _member(f"{parent}/{name}")) for name in folders + files
                )


def _describe(member: tarfile.TarInfo) -> str:
    if member.isdir():
        return _FOLDER
    if member.issym():
        return f"l {member.linkname}"
    return f"{member.mode:o} {member.size} {int(member.mtime)}"


def _member(path: str) -> tarfile.TarInfo:
    status = os.lstat(path)
    member = tarfile.TarInfo()
    member.size, member.mode = status.st_size, stat.S_IMODE(status.st_mode)
    member.mtime = status.st_mtime
    if stat.S_ISLNK(status.st_mode):
        member.type, member.linkname = tarfile.SYMTYPE, os.readlink(path)
    elif stat.S_ISDIR(status.st_mode):
        member.type = tarfile.DIRTYPE
    return member
