"""Controls a running container, through its engine's command."""

import asyncio
import os
import secrets
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from planmeter.sandbox.backends.backend import SYSTEM_PATH, UID, Caps, Layout, threads
from planmeter.sandbox.backends.programs import call
from planmeter.sandbox.build.snapshot import BaseSnapshot
from planmeter.sandbox.changes.ignored import IgnoredFiles
from planmeter.sandbox.changes.listing import ListedTree
from planmeter.sandbox.changes.tracker import Tree
from planmeter.sandbox.shell.channel import Channel
from planmeter.sandbox.shell.init_shell import BASH, InitShell, words

ENGINE_SECONDS = 30
FILES_LISTED = 200  # to list no more after each step is cheaper than to ask the engine once
# Podman would take the bytes of Ctrl-P Ctrl-Q as an order to leave.
RAW_INPUT = ["-i", "--detach-keys="]
# For `env`: no variable of the image's, nor the proxies that an engine passes on.
_CLEAN = ["-i", f"PATH={SYSTEM_PATH}"]
_BECOME = (
    "u={user}; chown -f $u:$u /proc/self/fd/[012] {folders}; exec setpriv --reuid $u --regid $u "
    '--clear-groups --inh-caps -all --bounding-set -all --no-new-privs "$@"'
)
_STATUSES = 'for f in /proc/[0-9]*/status; do mapfile lines <$f && printf %s "${lines[@]}"; done'
_MOUNT_LAYER = {
    "overlay": "-t overlay overlay -o userxattr,nosuid,nodev,"
    "lowerdir=$layer/lower,upperdir=$layer/upper,workdir=$layer/work",
    "bind": "--bind $layer/upper",
}


class ContainerBackend:
    counts_apart = False  # the engine caps them

    def __init__(self, engine: str, layout: Layout, caps: Caps) -> None:
        self.init_shell = InitShell(layout.workdir)
        self._name = f"planmeter-{secrets.token_hex(6)}"
        self._engine = engine
        self._layout = layout
        self._caps = caps
        self._repository = layout.workdir  # as the container's root sees it
        self._sized = list(layout.folders)
        self._clients: dict[Channel, asyncio.SubprocessTransport] = {}
        self._held = ExitStack()

    async def start(self, image: str, options: Sequence[str]) -> None:
        """Run the container, whose entry point must be `env`, with the init shell in it."""
        command = self._first_command()
        run = [self._engine, "run", "--name", self._name, *options, image, *_CLEAN, *command]
        await self._attach(self.init_shell.channel, run)
        await self.init_shell.must(":")

    async def close(self) -> None:
        for channel in self._clients:
            channel.close()
        await asyncio.to_thread(self._held.close)
        try:
            async with asyncio.timeout(ENGINE_SECONDS):
                for channel in self._clients:
                    await channel.closed.wait()
        except TimeoutError:
            await call(self._engine, "rm", "-f", self._name)
        for client in self._clients.values():
            client.close()

    async def connect(self, channel: Channel, script: str) -> None:
        await self._attach(channel, self.entry([*BASH, script]))

    def entry(self, argv: Sequence[str]) -> list[str]:
        return [self._engine, "exec", *RAW_INPUT, self._name, "env", *_CLEAN, *self._as_agent(argv)]

    async def remount(self, read_only: bool) -> str | None:
        # This changes the file system itself, so that a copy in another namespace is locked too.
        access = "ro" if read_only else "rw"
        options = ["--options-mode", "ignore", "-o", f"remount,nosuid,nodev,{access}"]
        output, status = await self._call_as_root("mount", *options, self._repository)
        return f"{output} ({status})" if status else None

    async def mount_layers(self, kind: str, layers: Sequence[str]) -> list[str]:
        mount = f"mount {_MOUNT_LAYER[kind]} $layer/target 2>/dev/null"
        script = f"for layer in {words(layers)}; do {mount} || echo $layer; done"
        output, status = await self._call_as_root(*BASH, script)
        return [layer for layer in layers if status or layer in output.split()]

    async def usage(self) -> tuple[bytes, list[tuple[int, int]]]:
        statuses, _ = await self.init_shell.call(_STATUSES)
        if threads(statuses) > self._caps.processes:  # there may be no room to start `stat`
            return statuses, []
        table, _ = await self.init_shell.call(
            f"stat -f -c '%f %c %d' {words(self._sized)} 2>/dev/null"
        )
        rows = (map(int, line.split()) for line in table.splitlines())
        return statuses, [(blocks, files - unused) for blocks, files, unused in rows]

    async def tree(self, base: BaseSnapshot, ignored: IgnoredFiles) -> Tree:
        root = await self._open_repository() if len(base.members) > FILES_LISTED else None
        if root is None:
            return await self._listed_tree()
        from planmeter.sandbox.changes.fallback import FallbackTree
        from planmeter.sandbox.changes.watch import WatchedTree

        watched = WatchedTree(root, base, ignored)
        self._held.callback(watched.close)
        await watched.start()
        if os.geteuid() == 0:  # who can read every file of the container's user
            return watched
        return FallbackTree(watched, await self._listed_tree())

    async def _listed_tree(self) -> ListedTree:
        listed = ListedTree(self.init_shell)
        await listed.touched()
        return listed

    async def _open_repository(self) -> int | None:
        """Open the repository from the host, if the container runs on this kernel.

        That takes root, or the user whose rootless engine runs it.
        """
        if sys.platform != "linux":
            return None
        pid, status = await call(self._engine, "inspect", "--format={{.State.Pid}}", self._name)
        if status or not pid.isdecimal():
            return None
        with suppress(OSError):
            # For a remote engine or a virtual machine, the number is that of some other process.
            if self.init_shell.channel.mark.encode() in Path(f"/proc/{pid}/cmdline").read_bytes():
                root = os.open(f"/proc/{pid}/cwd", os.O_RDONLY | os.O_DIRECTORY)
                self._held.callback(os.close, root)
                return root
        return None

    async def _attach(self, channel: Channel, argv: Sequence[str]) -> None:
        client, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: channel, *argv, stderr=subprocess.STDOUT, start_new_session=True
        )
        channel.attach(client.get_pipe_transport(1), client.get_pipe_transport(0))
        self._clients[channel] = client

    async def _call_as_root(self, *argv: str) -> tuple[str, int]:
        return await call(self._engine, "exec", self._name, "env", *_CLEAN, *argv)

    def _first_command(self) -> list[str]:
        return self._as_agent(self.init_shell.argv, list(self._layout.folders))

    def _as_agent(self, argv: Sequence[str], folders: Sequence[str] = ()) -> list[str]:
        """Return a command that hands the folders to the agent's user, and runs `argv` as that.

        While a fixture is installed, the user is whoever owns the cache as the container sees it.
        """
        user = "$(stat -c %u /build)" if self._layout.writable else UID
        return [*BASH, _BECOME.format(user=user, folders=words(folders)), "bash", *argv]
