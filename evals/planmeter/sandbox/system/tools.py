"""The programs that planmeter's own scripts need, made to run in any image that has a shell.

They are the host's, with the host's loader and libraries, so they need nothing of the image's.
"""

import os
import re
import shutil
import sys
from pathlib import Path

from planmeter.sandbox.backends.backend import SYSTEM_PATH, TOOLS
from planmeter.sandbox.backends.programs import call
from planmeter.sandbox.build.cache import build_once, cache_entry
from planmeter.sandbox.protocol import File

_PROGRAMS = (
    "bash git tar find xargs grep sed cat chmod cp date dirname env head ln ls mkdir mkfifo mv "
    "realpath rm rmdir sleep sort stat tail tee timeout touch tr wc"
)
_CACHE_FORMAT = 1
_APT_SETTINGS = b'APT::Sandbox::User "root";\n'  # a sandbox has no other user to become
_LIBRARY = re.compile(r"(\S+) => (/\S+) \(0x")
_LOADER = re.compile(r"(/\S*/ld[^/\s]*\.so\S*) \(0x")
# Git would look for its own subcommands where the image keeps those of another release.
_SETTINGS = {"git": f"GIT_EXEC_PATH={TOOLS}/bin "}


async def host_tools() -> Path | None:
    """Return the folder to show at TOOLS, or None where the host's programs are not Linux's."""
    if sys.platform != "linux":
        return None
    found = {name: shutil.which(name, path=SYSTEM_PATH) for name in _PROGRAMS.split()}
    programs = {name: path for name, path in found.items() if path}
    releases = [(path, os.stat(path).st_mtime) for path in programs.values()]

    async def fill(folder: Path) -> None:
        for name, path in programs.items():
            await _copy_program(name, path, folder)
        File(_APT_SETTINGS).write(folder / "apt.conf")

    return await build_once(cache_entry("tools", _CACHE_FORMAT, releases), fill)


async def _copy_program(name: str, path: str, folder: Path) -> None:
    linked, _ = await call("ldd", path)
    files = {f"lib/{os.path.basename(needed)}": file for needed, file in _LIBRARY.findall(linked)}
    files[f"libexec/{name}"] = path
    command = f"{TOOLS}/libexec/{name}"
    loader = _LOADER.search(linked)
    if loader:
        files["lib/ld.so"] = loader[1]
        command = f"{TOOLS}/lib/ld.so --library-path {TOOLS}/lib {command}"
    for target, source in files.items():
        if not (folder / target).exists():
            File(Path(source).read_bytes(), executable=True).write(folder / target)
    script = f'#!/bin/sh\n{_SETTINGS.get(name, "")}exec {command} "$@"\n'
    File(script.encode(), executable=True).write(folder / "bin" / name)
