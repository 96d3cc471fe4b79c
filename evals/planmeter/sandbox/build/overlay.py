"""Lays files over the untouched repository, in as few calls to the sandbox as it can."""

import posixpath
from collections.abc import Iterable, Iterator

from planmeter.paths import parents
from planmeter.sandbox.build.snapshot import BaseSnapshot
from planmeter.sandbox.protocol import File, Overlay, SandboxError
from planmeter.sandbox.shell.init_shell import INLINE_BYTES, InitShell, decode, words, write_inline

_NOW = "${EPOCHREALTIME:-$(date +%s.%N)}"  # the variable came with bash 5
_MOST_LISTED = 10_000  # characters, far within any limit on a command's arguments


async def lay_down(overlay: Overlay, base: BaseSnapshot, init_shell: InitShell) -> None:
    """Write and delete the overlay's files in /workspace.

    A folder wins over a file or link of its name, so that no link can lead a hidden test astray.
    """
    for path in overlay:
        if {"", ".", ".."} & set(path.split("/")):
            raise SandboxError(f"'{path}' is not a path within the repository")
    folders = {parent for path, file in overlay.items() if file for parent in parents(path)}
    # In a fixed order, since a folder lists its entries by when they were made.
    files = {path: file for path, file in sorted(overlay.items()) if file and path not in folders}
    deleted = [path for path, file in overlay.items() if file is None and path in base.members]
    commands = list(_make_room(files, folders, deleted, base))
    for path, file in files.items():
        commands += _create(path, file)
    for path, file in files.items():
        if len(file.content) > INLINE_BYTES:
            await _run_all(commands, init_shell)
            await init_shell.write(path, file.content)
            commands = []
    if files:  # one date for all, so that no build tool's choice hangs on a tick of the clock
        commands.append(_on_all(f"touch -chd @{_NOW}", files))
    await _run_all(commands, init_shell)


async def _run_all(commands: list[str], init_shell: InitShell) -> None:
    if commands:
        script = "".join(f"{command} || s=1\n" for command in commands)
        await init_shell.must(f"s=0\n{script}((s == 0))")


def _on_all(command: str, paths: Iterable[str]) -> str:
    """Return a script that runs the command on the paths, through xargs only if they are many."""
    listed = words(paths)
    if len(listed) <= _MOST_LISTED:
        return f"{command} -- {listed}"
    return f"printf '%s\\0' {listed} | xargs -0 {command} --"


def _make_room(
    files: dict[str, File], folders: set[str], deleted: list[str], base: BaseSnapshot
) -> Iterator[str]:
    """Yield the commands that remove what goes or is in the way, and make the folders."""
    in_the_way = [path for path, file in files.items() if _is_in_the_way(path, file, base)]
    emptied = set(map(posixpath.dirname, deleted)) - {""}
    steps = {
        "rm -rf": [*deleted, *(folders & base.members.keys()), *in_the_way],
        "rmdir -p --ignore-fail-on-non-empty 2>/dev/null": emptied,
        "mkdir -p": folders if deleted else folders - base.folders,
    }
    for command, paths in steps.items():
        if paths:
            yield f"{_on_all(command, sorted(paths))} || :"


def _is_in_the_way(path: str, new: File, base: BaseSnapshot) -> bool:
    """Whether the repository has something at the path that cannot simply be written over."""
    old = base.members.get(path)
    if old is None:
        return path in base.folders
    return new.link or old.issym() or old.mode != 0o644


def _create(path: str, file: File) -> Iterator[str]:
    """Yield the commands that make a file. A long one stays empty, to be written apart."""
    if file.link:
        yield f"ln -sfT -- {words([decode(file.content), path])}"
        return
    yield write_inline(f"./{path}", file.content if len(file.content) <= INLINE_BYTES else b"")
    if file.executable:
        yield f"chmod +x -- {words([path])}"
