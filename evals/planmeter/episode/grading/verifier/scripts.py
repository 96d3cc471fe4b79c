"""Puts a task's script into a sandbox, and runs it there."""

import io
import os
import shlex
import tarfile
import time
from collections.abc import Mapping
from pathlib import Path

from planmeter.sandbox.protocol import SandboxError, Workspace
from planmeter.sandbox.shell.variables import own_script
from planmeter.tasks.verifier import Script

LOG_FOLDERS = "/logs/agent /logs/artifacts /logs/verifier"  # which Harbor's scripts count on
SETUP_SECONDS = 300
_ARCHIVE = "/dev/shm/planmeter-files.tar"  # outside all that an agent leaves behind


def command_of(script: Script, log: str) -> str:
    """The script's command, with its output in a file, so that none of it is cut."""
    return f"(\n{script.command}\n) >{log} 2>&1"


def exports_of(script: Script) -> str:
    pairs = (shlex.quote(f"{name}={value}") for name, value in script.env.items())
    return "".join(f"export {pair}; " for pair in pairs)


async def upload(workspace: Workspace, files: Mapping[str, Path | bytes], first: str = ":") -> str:
    """Run the command `first`, and write the files over whatever is there. Returns any fault."""
    try:
        await workspace.write(_ARCHIVE, _archive(files))
    except OSError as error:
        raise SandboxError(f"the task's files could not be copied: {error}") from error
    unpack = f"tar xf {_ARCHIVE} --no-same-owner -C / && rm {_ARCHIVE}"
    done = await workspace.run_apart(
        own_script(f"{first} && mkdir -p {LOG_FOLDERS} && {unpack}"), SETUP_SECONDS
    )
    if done.exit_code == 0:
        return ""
    return done.output.strip() or "the task's files were not unpacked"


def _archive(files: Mapping[str, Path | bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, source in files.items():
            content = source.read_bytes() if isinstance(source, Path) else source
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size = len(content)
            member.mtime = int(time.time())
            if isinstance(source, Path) and os.stat(source).st_mode & 0o100:
                member.mode = 0o755
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
