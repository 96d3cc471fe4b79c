"""What the rest of planmeter needs of a sandbox."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

from planmeter.events import WORKSPACE, FileChange

MAX_OUTPUT = 30_000  # characters of a command's output, the note of the cut included


class SandboxError(Exception):
    """The sandbox or a service failed, through no fault of the agent. The episode is an `error`."""


class SandboxLimitError(Exception):
    """The agent passed a cap, which ended its sandbox. `snapshot` and `changes` still answer."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"the sandbox's {limit} limit was reached")
        self.limit = limit  # memory, disk or processes


@dataclass(frozen=True)
class Service:
    """A server that runs in each sandbox of a fixture."""

    name: str
    start: str  # stays in the foreground
    port: int | None = None  # ready once this accepts connections,
    ready: str | None = None  # or once this command exits 0


@dataclass(frozen=True)
class Commit:
    """A commit of a git repository."""

    url: str
    id: str


@dataclass(frozen=True)
class Environment:
    """A fixture, as a sandbox sees it."""

    repo: Path
    files: tuple[str, ...]  # the repository's files and links; nothing else in `repo` belongs to it
    version: str  # a hash of those files and of all that decides how they run
    toolchain: tuple[str, ...] = ()
    install: str | None = None
    services: tuple[Service, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    install_key: str = ""  # environments that have the same one share an installation
    cpu_features: tuple[tuple[str, tuple[str, ...]], ...] = ()  # those needed, by architecture
    image: str = ""  # the system to run in, in place of the sandbox's own
    workdir: str = WORKSPACE  # where the repository lies; empty for the image's own choice
    # The repository is the folder `repo`, unless it is this commit or lies in the image.
    commit: Commit | None = None
    in_image: bool = False
    user: str = ""  # a name or a number, in place of the image's own user
    memory_mb: int = 0  # what it says that it needs, if it does
    disk_mb: int = 0
    install_in: tuple[Path, ...] = ()  # folders in which `install` runs, in place of the repository
    build: str | None = None  # run in the repository, after `install`
    as_of: str = ""  # a date; nothing that was published later is installed
    is_own: bool = False  # made from the user's repository, so it gets their registry settings


@dataclass(frozen=True)
class File:
    """A file or a symbolic link."""

    content: bytes  # for a link, its target
    executable: bool = False
    link: bool = False

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.is_symlink():
            return cls(os.fsencode(os.readlink(path)), link=True)
        return cls(path.read_bytes(), executable=bool(path.stat().st_mode & 0o100))

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.link:
            path.symlink_to(os.fsdecode(self.content))
        else:
            path.write_bytes(self.content)
            path.chmod(self.mode)


Overlay = Mapping[str, File | None]  # by path within the repository; None deletes


@dataclass(frozen=True)
class Leftovers:
    """How a sandbox's files differ from those of a fresh one."""

    removed: Sequence[str] = ()  # absolute paths
    archive: bytes = b""  # a tar archive of what was written, to be unpacked at the root
    modes: Mapping[str, str] = field(default_factory=dict)  # of folders, in octal


@dataclass(frozen=True)
class Options:
    """How one sandbox differs from its environment."""

    # Laid down before services start. It is uncommitted, and counts as no change.
    overlay: Overlay = field(default_factory=dict)
    read_only: bool = False
    services: bool = True
    # Folders of the host, shown read-only, by their paths inside.
    mounts: Mapping[str, Path] = field(default_factory=dict)
    # Patterns for new files that count as no change. One that starts with / or ~/ names files of
    # an image that are never put back or handed over.
    ignored: Sequence[str] = ()
    user: str | None = None  # in place of the environment's; empty for the image's own
    network: bool = False  # the host's, which no agent ever gets
    leftovers: Leftovers = Leftovers()  # of another sandbox, laid down before the overlay
    tracked: bool = True  # false where nobody will ask for `changes` or a `snapshot`


@dataclass(frozen=True)
class CommandResult:
    output: str  # stdout and stderr together
    exit_code: int | None  # None where the command ran out of time


class Workspace(Protocol):
    """A running sandbox, with the repository in its working directory and no later commit in it.

    /plans, /tmp and the home folder are always writable.
    """

    async def run(self, command: str, seconds: float) -> CommandResult:
        """Run in the resident bash, which keeps its directory, variables and background jobs."""

    async def run_apart(self, command: str, seconds: float) -> CommandResult:
        """Run in the repository, untouched by whatever was done to the resident shell's state."""

    async def read(self, path: str, max_bytes: int) -> bytes:
        """Read up to `max_bytes` of a path inside. Raises OSError with the matching errno."""

    async def write(self, path: str, content: bytes) -> None:
        """Write to a path inside, making folders. Raises OSError (EROFS on a locked repository)."""

    async def set_read_only(self, read_only: bool) -> None:
        """Lock or unlock the repository. Unlocking keeps the shell and services."""

    async def changes(self) -> list[FileChange]:
        """What changed since the last call, without .git and what the repository ignores."""

    async def snapshot(self) -> Overlay:
        """Every file that differs from the untouched repository, with the same exceptions."""

    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> asyncio.subprocess.Process:
        """Start a program in the repository, with three pipes. It cannot outlive the sandbox."""


@dataclass(frozen=True)
class LeftOut:
    """What was written in the repository and is in no snapshot."""

    ignored: Sequence[str] = ()  # files, and folders with a closing slash, that git ignores
    installed: Sequence[str] = ()  # paths within the folders that `install` made


@runtime_checkable
class ThrowawayWrites(Protocol):
    """What a workspace may offer besides, if it takes writes that never reach grading."""

    async def left_out(self) -> LeftOut:
        """Say which such writes were made."""

    async def discard_installed_writes(self) -> None:
        """Put the folders that `install` made back as they were."""


@runtime_checkable
class WritableSystem(Protocol):
    """What a workspace offers besides, if an agent can write to its image's own files."""

    async def leftovers(self) -> Leftovers:
        """Return all that was written, ignored files and .git included. Empty without an image."""

    async def mark_system(self) -> None:
        """Remember the installed folders, and the files outside the working directory."""

    async def reset_system(self) -> None:
        """Put them back as they were at the last mark, or else at the start."""


class Sandbox(Protocol):
    """A way to run an environment in isolation."""

    async def prepare(self, environment: Environment) -> None:
        """Check that it can run here, and fill the cache. Cheap once done. Raises InputError."""

    def open(
        self, environment: Environment, options: Options
    ) -> AbstractAsyncContextManager[Workspace]:
        """Start a prepared environment. Nothing outlives the context. Raises SandboxError."""
