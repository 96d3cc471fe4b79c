"""The sandbox's first process: a bash that runs only planmeter's own scripts.

It has the agent's rights and no more. As process 1 it cannot be killed from inside, and when its
input closes, the kernel ends everything else.
"""

import asyncio
import errno
import os
import posixpath
import re
from collections.abc import Iterable
from shlex import quote

from planmeter.events import WORKSPACE
from planmeter.sandbox.protocol import SandboxError
from planmeter.sandbox.shell.channel import Channel

# Job control gives each child a process group of its own, and leaves its signals as they should be.
_LOOP = (
    "set -m; trap : INT TERM HUP; umask 022; exec 2>/dev/null; "
    'echo 1000 >/proc/self/oom_score_adj; cd "$1"; '
    "while printf '\\0MARK %s\\n' $?; read -r n; do "
    'IFS= read -r -N $n c; eval "$c" 2>&1; done'
)
BASH = ("bash", "--norc", "-c")  # on a socket, it would take us for sshd and run ~/.bashrc
INLINE_BYTES = 1 << 16  # up to here, bash writes a file itself and starts no program
_FEW_BYTES = 4096  # which bash prints in less time than two programs take to start
_SECONDS = 300
# NUL, and the halves of surrogate pairs that stand for no byte.
_NOT_IN_A_NAME = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")
_ERRNO = {os.strerror(number): number for number in errno.errorcode} | {
    "Read-only file system": errno.EROFS,  # as Linux words them, whatever the host
    "No space left on device": errno.ENOSPC,
    "Too many levels of symbolic links": errno.ELOOP,
    "File exists": errno.ENOTDIR,  # from mkdir, where a file is in a folder's way
}


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def nul_joined(items: Iterable[str]) -> bytes:
    return b"".join(encode(item) + b"\0" for item in items)


def nul_split(data: bytes) -> list[str]:
    """Read items that each end in a NUL."""
    return decode(data).split("\0")[:-1]


def nul_pairs(data: bytes) -> dict[str, str]:
    """Read such items as names and values in turn."""
    items = nul_split(data)
    return dict(zip(items[::2], items[1::2], strict=False))


def words(items: Iterable[str]) -> str:
    """Quote each item for bash, and join them."""
    return " ".join(map(quote, items))


def print_inline(content: bytes) -> str:
    """Return a command that prints any bytes without starting a program."""
    escaped = decode(content).replace("\\", "\\\\").replace("\0", "\\0000")
    return f"printf %b {quote(escaped)}"


def write_inline(path: str, content: bytes) -> str:
    return f"{print_inline(content)} >{quote(path)}"


class InitShell:
    def __init__(self, workdir: str = WORKSPACE) -> None:
        self.workdir = workdir
        self.channel = Channel()
        self.argv = [*BASH, _LOOP.replace("MARK", self.channel.mark), "bash", workdir]
        self._lock = asyncio.Lock()
        self._owes_answer = True  # at first its greeting, later that of a cancelled call

    async def call(self, script: str, stdin: bytes = b"") -> tuple[bytes, int]:
        """Run a script, which must consume all of `stdin`. Returns its output and exit status."""
        code = encode(script)
        async with self._lock:
            try:
                async with asyncio.timeout(_SECONDS):
                    # To write to a sandbox that failed to start would lose its last words.
                    if self._owes_answer:
                        await self._answer()
                    self.channel.send(b"%d\n%b%b" % (len(code), code, stdin))
                    self._owes_answer = True
                    return await self._answer()
            except TimeoutError:
                raise SandboxError(f"the sandbox did not answer in {_SECONDS} s") from None

    async def feed(self, script: str, data: bytes) -> tuple[bytes, int]:
        """Like `call`, for a script that may leave some of its input unread."""
        if len(data) <= _FEW_BYTES:
            return await self.call(f"{print_inline(data)} | {{ {script}; }}")
        reader = f"head -c {len(data)} | {{ {script}; s=$?; cat >/dev/null; exit $s; }}"
        return await self.call(reader, data)

    async def _answer(self) -> tuple[bytes, int]:
        answer = await self.channel.receive()
        if not answer.words:
            raise SandboxError(f"the sandbox ended: {_tail(answer.output) or 'it gave no reason'}")
        self._owes_answer = False
        return answer.output, int(answer.words[0])

    async def must(self, script: str) -> bytes:
        """Run a script and return its output. Raises SandboxError if it fails."""
        output, status = await self.call(script)
        if status:
            raise SandboxError(f"the sandbox could not be set up: {_tail(output)}")
        return output

    async def read(self, path: str, max_bytes: int) -> bytes:
        name = quote(self._absolute(path))
        # No program is started for a file that is missing.
        return await self._on_file(path, f"true <{name} && head -c {max_bytes} {name}")

    async def write(self, path: str, content: bytes) -> None:
        name = self._absolute(path)
        folder = quote(posixpath.dirname(name))
        script = f"{{ [[ -d {folder} ]] || mkdir -p {folder}; }} && "
        if len(content) <= INLINE_BYTES:
            await self._on_file(path, script + write_inline(name, content))
        else:
            await self._on_file(path, f"{script}cat >{quote(name)}", content)

    async def _on_file(self, path: str, script: str, stdin: bytes = b"") -> bytes:
        name = quote(self._absolute(path))
        # Opening a FIFO would block, and /dev/stdout would be the init shell's own.
        special = f"[[ -e {name} && ! -f {name} && ! -d {name} ]]"
        script = f"if {special}; then echo 'Not a regular file'; false; else {script}; fi"
        run = self.feed if stdin else self.call
        output, status = await run(script, stdin)
        if status:
            reason = _tail(output).rpartition(": ")[2]
            number = _ERRNO.get(reason, errno.EINVAL)
            if number == errno.ENOTDIR:
                reason = os.strerror(number)
            raise OSError(number, reason, path)
        return output

    def _absolute(self, path: str) -> str:
        if _NOT_IN_A_NAME.search(path):
            raise OSError(errno.EINVAL, "Not a valid file name", path)
        return posixpath.join(self.workdir, path)


def _tail(output: bytes) -> str:
    return output[-2000:].decode(errors="replace").strip()
