"""A running sandbox, the same over every way of isolating."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count

from planmeter.events import FileChange
from planmeter.sandbox.backends.backend import (
    Backend,
    Caps,
    memory_mb,
    threads,
)
from planmeter.sandbox.changes.leftovers import ImageWrites, apply, gather
from planmeter.sandbox.changes.tracker import Tracker
from planmeter.sandbox.protocol import (
    CommandResult,
    LeftOut,
    Leftovers,
    Overlay,
    SandboxError,
    SandboxLimitError,
    Service,
)
from planmeter.sandbox.shell.crowding import running
from planmeter.sandbox.shell.init_shell import BASH, nul_split
from planmeter.sandbox.shell.services import start_services
from planmeter.sandbox.shell.shell import Shell
from planmeter.sandbox.shell.variables import preamble
from planmeter.sandbox.system.installed import InstalledFolders

# The repository's git settings are the agent's, and could make git start a program or wait.
_LIST_IGNORED = "timeout 20 git -c core.fsmonitor= ls-files -z --ignored --exclude-standard"
_WATCH_SECONDS = 0.2
_IDLE_TICKS = 5  # between looks at background jobs, while no command runs
_MAX_FILES = 500_000  # in one folder; empty files take memory but no blocks


class RunningWorkspace:
    """Implements `Workspace` on a backend, with a watchdog that enforces the caps."""

    def __init__(
        self,
        backend: Backend,
        tracker: Tracker,
        installed: InstalledFolders,
        caps: Caps,
        variables: Mapping[str, str],
        image_writes: ImageWrites | None,
    ) -> None:
        self._image_writes = image_writes
        self._workdir = backend.init_shell.workdir
        self._backend = backend
        self._tracker = tracker
        self._caps = caps
        self._variables = dict(variables)
        self._installed = installed
        self._installed_mark = Leftovers()
        self._processes = caps.hard_processes if backend.counts_apart else None
        self._preamble = preamble(variables, self._processes, self._workdir)
        self._resident = Shell(backend, self._preamble, resident=True)
        self._apart = Shell(backend, self._preamble, resident=False)
        self._services: Sequence[Service] = ()
        self._service_groups: list[int] = []
        self._spawned: list[asyncio.subprocess.Process] = []
        self._competing = ExitStack()
        self._read_only = False
        self._busy = 0  # commands that are running
        self._commands = 0  # commands that have run
        self._quiet_at = -1  # `_commands` when the watchdog last found only idle shells
        self._limit: str | None = None
        self._watchdog = asyncio.create_task(self._watch())

    async def start_services(self, services: Sequence[Service]) -> None:
        self._services = services
        self._service_groups = await start_services(
            services, self._backend.init_shell, self._apart, self._preamble
        )
        self._commands += 1

    async def run(self, command: str, seconds: float) -> CommandResult:
        return await self._run(self._resident, command, seconds)

    async def run_apart(self, command: str, seconds: float) -> CommandResult:
        return await self._run(self._apart, command, seconds)

    async def read(self, path: str, max_bytes: int) -> bytes:
        self._raise_limit()
        return await self._backend.init_shell.read(path, max_bytes)

    async def write(self, path: str, content: bytes) -> None:
        self._raise_limit()
        await self._backend.init_shell.write(path, content)

    async def changes(self) -> list[FileChange]:
        return await self._tracker.changes()

    async def snapshot(self) -> Overlay:
        return await self._tracker.snapshot(staged=partial(self._ignored_by_git, "--cached"))

    async def left_out(self) -> LeftOut:
        ignored: list[str] = []
        try:
            untracked = partial(self._ignored_by_git, "--others --directory")
            ignored = await self._tracker.dropped(untracked)
            return LeftOut(ignored, await self._installed.edited())
        except SandboxError:  # the sandbox has ended, and the work is graded all the same
            return LeftOut(ignored)

    async def discard_installed_writes(self) -> None:
        self._raise_limit()
        await self._installed.discard()

    async def leftovers(self) -> Leftovers:
        if not self._image_writes:
            return Leftovers()
        return await self._image_writes.leftovers(await self._installed.written())

    async def mark_system(self) -> None:
        if self._image_writes:
            await self._image_writes.mark()
            # A verifier sees these, so a later plan's approval must not cost an earlier stage's.
            paths = [f"{self._workdir}/{path}" for path in await self._installed.written()]
            self._installed_mark = await gather(self._backend.init_shell, paths)

    async def reset_system(self) -> None:
        if not self._image_writes:
            return
        self._raise_limit()
        for group in self._service_groups:  # their data is among what is put back
            await self._backend.init_shell.call(f"kill -KILL -- -{group}")
        await self._image_writes.reset()
        await apply(self._backend.init_shell, self._installed_mark)
        await self.start_services(self._services)

    async def _ignored_by_git(self, which: str) -> list[str]:
        try:
            output, _ = await self._backend.init_shell.call(
                f"{_LIST_IGNORED} {which} </dev/null 2>/dev/null"
            )
        except SandboxError:
            return []
        paths = nul_split(output)
        return [path for path in paths if {"", ".", ".."}.isdisjoint(path.rstrip("/").split("/"))]

    async def set_read_only(self, read_only: bool) -> None:
        self._raise_limit()
        if read_only == self._read_only:
            return
        await self._backend.init_shell.must(":")  # still there, so its process id is still its own
        fault = await self._backend.remount(read_only)
        if fault and read_only:  # a process has a file open for writing
            await self._end_processes()
            fault = await self._backend.remount(read_only)
            await self.start_services(self._services)
        if fault:
            state = "locked" if read_only else "unlocked"
            raise SandboxError(f"{self._workdir} could not be {state}: {fault}")
        self._read_only = read_only

    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> asyncio.subprocess.Process:
        self._raise_limit()
        await self._backend.init_shell.must(":")
        start = preamble(self._variables | dict(env), self._processes, self._workdir)
        script = f'{start}; umask 022; exec "$@"'
        command = self._backend.entry([*BASH, script, "bash", *argv])
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, limit=64 << 20, start_new_session=True
        )
        if not self._spawned:  # an agent's program runs commands that are not seen here
            self._competing.enter_context(running())
        self._spawned.append(process)
        return process

    async def close(self) -> None:
        self._watchdog.cancel()
        self._competing.close()
        self._resident.close()
        self._apart.close()
        alive = [process for process in self._spawned if process.returncode is None]
        if alive:
            with suppress(SandboxError, TimeoutError):
                async with asyncio.timeout(5):
                    await self._backend.init_shell.call("kill -KILL -1")
                    await asyncio.gather(*(process.wait() for process in alive))

    async def _run(self, shell: Shell, command: str, seconds: float) -> CommandResult:
        self._raise_limit()
        self._busy += 1
        try:
            result = await shell.run(command, seconds)
            if result.exit_code != 0:  # a folder can fill between two looks of the watchdog
                await self._enforce_caps()
        except SandboxError:
            await self._enforce_caps()
            self._raise_limit()
            raise
        finally:
            self._busy -= 1
            self._commands += 1
        self._raise_limit()
        return result

    def _raise_limit(self) -> None:
        if self._limit:
            raise SandboxLimitError(self._limit)

    async def _watch(self) -> None:
        with suppress(SandboxError):  # the next command meets it too
            for tick in count(1):
                await asyncio.sleep(_WATCH_SECONDS)
                may_have_jobs = self._quiet_at != self._commands
                if self._busy or self._spawned or (may_have_jobs and tick % _IDLE_TICKS == 0):
                    await self._enforce_caps()

    async def _enforce_caps(self) -> None:
        commands = self._commands
        statuses, folders = await self._backend.usage()
        if threads(statuses) <= 1 + self._resident.processes + self._apart.processes:
            self._quiet_at = commands
        exceeded = {
            "memory": memory_mb(statuses) > self._caps.memory_mb,
            "processes": threads(statuses) > self._caps.processes,
            "disk": any(free == 0 or files > _MAX_FILES for free, files in folders),
        }
        if any(exceeded.values()):
            self._limit = self._limit or next(name for name in exceeded if exceeded[name])
            await self._backend.init_shell.call("kill -KILL -1")

    async def _end_processes(self) -> None:
        """End every process, after a moment for servers and the shell to save their state."""
        self._resident.close()
        self._apart.close()
        wait = "for _ in {1..40}; do kill -0 -1 || break; sleep 0.05; done"
        await self._backend.init_shell.call(
            f"sleep 0.1; kill -TERM -1; {wait}; kill -KILL -1; {wait}"
        )
