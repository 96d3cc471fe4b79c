"""Packs the host's locale into glibc's archive, where the host has only C.UTF-8 and no archive.

Each program that an agent starts then opens one file for its locale, in place of a dozen.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from planmeter.sandbox.backends.programs import call
from planmeter.sandbox.build.cache import build_once, cache_entry

LOCALES = Path("/usr/lib/locale")
_UTF_8 = LOCALES / "C.utf8"


async def packed_locales() -> Path | None:
    """Return a folder to show in the place of LOCALES, with the same locale in it, or None."""
    program = shutil.which("localedef", path="/usr/bin")
    if not program or list(LOCALES.glob("*")) != [_UTF_8]:
        return None

    async def pack(root: Path) -> None:
        with suppress(OSError):  # the locale is then used as it is
            shutil.copytree(_UTF_8, root / _UTF_8.relative_to("/"))
            _, status = await call(program, f"--prefix={root}", "--add-to-archive", str(_UTF_8))
            if status == 0:
                (root / LOCALES.relative_to("/")).rename(root / "packed")

    # The system's upgrade replaces both, and an archive must suit its library.
    dates = [os.stat(path).st_ctime_ns for path in (program, _UTF_8)]
    packed = await build_once(cache_entry("etc", "locales", dates), pack) / "packed"
    return packed if packed.is_dir() else None
