"""Isolation with bubblewrap: Linux namespaces, with no daemon and no image."""

import asyncio
import json
import os
import shutil
import signal
import socket
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import cache
from pathlib import Path

from planmeter.errors import InputError
from planmeter.library import BUNDLED, cache_folder
from planmeter.sandbox.backends.backend import CPUS, SHARE, UID, Backend, Layout
from planmeter.sandbox.backends.base import BaseSandbox
from planmeter.sandbox.backends.bubblewrap.image import outer_arguments, root_arguments
from planmeter.sandbox.backends.descriptors import raise_descriptor_limit
from planmeter.sandbox.backends.programs import call
from planmeter.sandbox.build.cache import install_packages
from planmeter.sandbox.protocol import File, SandboxError
from planmeter.sandbox.shell.init_shell import InitShell
from planmeter.sandbox.system.etc import etc_folder, program_files, standard_files
from planmeter.sandbox.system.locales import LOCALES, packed_locales

_ISOLATE = (
    "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try "
    "--disable-userns --cap-drop ALL --hostname sandbox --as-pid-1 --die-with-parent"
)
_SYSTEM = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
)
_NETWORK = (
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
)
_SYSTEM_NAMES = {"local", "bin", "sbin", "lib", "lib64", "share"}  # as in /usr/local/lib
_PRIVATE = ("/usr/src", "/usr/local/src", "/usr/local/etc")
_PROJECT_FOLDERS = ("tasks", "fixtures", "recordings", "reports")
_REMEDY = (
    "bubblewrap needs unprivileged user namespaces. On Ubuntu 24.04 or later, allow them with "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; elsewhere see "
    "`user.max_user_namespaces` and `kernel.unprivileged_userns_clone`. Inside Docker, start the "
    "container with `--privileged`. Or use sandbox=docker or sandbox=podman."
)


class Bubblewrap(BaseSandbox):
    name = "bubblewrap"
    runs_images = True
    _checked = False
    _image_program: Path | None = None

    async def check(self) -> None:
        if self._checked:
            return
        if sys.platform != "linux":
            raise InputError("bubblewrap runs only on Linux. Use sandbox=docker or sandbox=podman.")

        from planmeter.sandbox.backends.bubblewrap.launch import leave_keyring, sandbox_owner

        raise_descriptor_limit()
        leave_keyring()
        self.owner = sandbox_owner()
        self._program = await find_program()
        self._prefix = await _signal_reset()
        # The empty file and the two folders are places for the host's to be mounted on.
        files = program_files(Path("/etc")) | standard_files() | {"ld.so.cache": File(b"")}
        self._etc = await etc_folder(files, ("alternatives", "pki/ca-trust"))
        self._locales = await packed_locales()
        try:
            async with self.start(Layout(None, self.caps.folders(0))) as backend:
                await self.check_programs(backend, "this machine's /usr")
        except SandboxError as error:
            raise InputError(f"bubblewrap cannot run here ({error}).\n{_REMEDY}") from error
        self._checked = True

    @asynccontextmanager
    async def start(self, layout: Layout) -> AsyncIterator[Backend]:
        from planmeter.sandbox.backends.bubblewrap.backend import BubblewrapBackend
        from planmeter.sandbox.backends.bubblewrap.launch import launch

        init_shell = InitShell(layout.workdir)
        program = await self._command(layout)
        ours, theirs = socket.socketpair()
        info, info_theirs = os.pipe()
        options = [*_arguments(layout, self._etc, self._locales), "--info-fd", str(info_theirs)]
        argv = [*program, *options, *self._prefix, *init_shell.argv]
        as_root = layout.image is not None and layout.image.account().uid == 0
        ended = launch(argv, theirs.detach(), info_theirs, self.owner, as_root)
        held = ExitStack()
        held.callback(os.close, info)
        try:
            loop = asyncio.get_running_loop()
            transport, _ = await loop.create_unix_connection(lambda: init_shell.channel, sock=ours)
            init_shell.channel.attach(transport, transport)
            with ExitStack() as alive:
                alive.callback(init_shell.channel.close)
                await init_shell.must(":")
                pid = json.loads(os.read(info, 4096))["child-pid"]
                backend = BubblewrapBackend(init_shell, pid, layout, self.owner, held)
                alive.callback(backend.kill)
                yield backend
        finally:
            try:
                await asyncio.shield(ended)
            except OSError as error:
                raise SandboxError(str(error)) from error
            finally:
                await asyncio.to_thread(held.close)  # frees the files, which takes a while

    async def _command(self, layout: Layout) -> list[str | Path]:
        if not layout.image:
            return [self._program]
        self._image_program = self._image_program or await find_program("--overlay-src")
        return [self._image_program, *outer_arguments(layout), self._image_program]


async def find_program(option: str = "--disable-userns") -> Path:
    """Return the system's bubblewrap if it has the option, or else one from conda-forge."""
    system = shutil.which("bwrap")
    # Older releases lack --disable-userns, and a setuid build refuses it.
    if system and not os.stat(system).st_mode & stat.S_ISUID:
        usage, _ = await call(system, "--help")
        if option in usage:
            return Path(system).resolve()
    return await install_packages(["bubblewrap>=0.11"]) / "bin" / "bwrap"


async def _signal_reset() -> list[str]:
    """Return a command prefix that restores ignored signals, if one is needed and works.

    `nohup` and a script's `&` leave signals ignored, which bash hands on and cannot undo.
    """
    handlers = map(signal.getsignal, (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT))
    if signal.SIG_IGN not in handlers:
        return []
    reset = ["env", "--default-signal"]  # since coreutils 8.31
    _, status = await call("/usr/bin/env", *reset[1:], "/bin/true")  # whatever our PATH holds
    return [] if status else reset


@cache
def _system(network: bool) -> list[str]:
    """Show the host's programs and libraries, and for `install` its way to the network."""
    words = []
    for path in filter(os.path.exists, _SYSTEM):
        if os.path.islink(path) and not path.startswith("/etc"):
            words += ["--symlink", os.readlink(path), path]
        else:
            words += ["--ro-bind", path, path]
    if not network:
        return ["--unshare-net", *words]
    for path in _NETWORK:
        words += ["--ro-bind-try", path, path]
    return words


@cache
def _masks(secret: tuple[Path, ...]) -> list[str]:
    """Cover what lies under /usr and is no part of the system: tasks, runs, a home, settings."""
    private = set(map(Path, _PRIVATE))
    for root in map(Path.resolve, (*secret, BUNDLED, Path.cwd(), Path.home(), cache_folder())):
        is_system = len(root.parts) <= 4 and _SYSTEM_NAMES.issuperset(root.parts[2:])
        if is_system:
            private.update(root / name for name in _PROJECT_FOLDERS)
        else:
            private.add(root)
    visible = {path for path in private if any(map(path.is_relative_to, _SYSTEM)) and path.is_dir()}
    words = []
    for path in sorted(visible):
        if visible.isdisjoint(path.parents) and not _is_empty(path):
            words += ["--size", "4096", "--tmpfs", str(path)]
    return words


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and not os.listdir(folder)


def _arguments(layout: Layout, etc: Path, locales: Path | None) -> list[str | Path]:
    words: list[str | Path] = [*_ISOLATE.split(), "--setenv", "PATH", layout.path]
    if layout.image:
        words += root_arguments(layout.image, layout, etc)
    else:
        words += ["--uid", str(UID), "--gid", str(UID), "--ro-bind", etc, "/etc"]
        words += _system(layout.network)
        if locales:
            words += ["--ro-bind", locales, str(LOCALES)]
        words += _masks(tuple(layout.secret))
    words += ["--proc", "/proc", "--dev", "/dev", "--ro-bind-try", CPUS, CPUS]
    if layout.share:
        words += ["--ro-bind", layout.share, SHARE]
    for folder, size in layout.folders.items():
        words += ["--size", str(size), "--tmpfs", folder]
    for inside, source in layout.writable.items():
        words += ["--bind", source, inside]
    for inside, source in layout.mounts.items():
        words += ["--ro-bind", source, inside]
    words += ["--remount-ro", "/dev"]
    return words if layout.image else [*words, "--remount-ro", "/"]
