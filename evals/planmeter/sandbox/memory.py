"""Tells when the machine has run out of memory, which the sandboxes' own caps cannot prevent."""

import re
from pathlib import Path

COUNTERS = Path("/proc/vmstat")


def oom_kills() -> int:
    """How many processes the kernel has killed for memory since it started. Linux alone tells."""
    if not COUNTERS.exists():
        return 0
    return sum(map(int, re.findall(r"^oom_kill (\d+)", COUNTERS.read_text(), re.MULTILINE)))
