"""A bash that takes one command after another, and recovers from whatever they do to it."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from shlex import quote

from planmeter.sandbox.backends.backend import RUN, Backend
from planmeter.sandbox.protocol import MAX_OUTPUT, CommandResult, SandboxError
from planmeter.sandbox.shell.channel import Channel, ShellReply
from planmeter.sandbox.shell.crowding import within

_KEEP = 2 * MAX_OUTPUT  # bytes at each end: half the characters, at four bytes each
_START_SECONDS = 60
_STATE = f"{RUN}/state"
# A shell that ends, by `exit`, `set -e` or a time-out, hands its directory, variables and functions
# to the next one.
_BASHS_OWN = (
    "BASH*|_|__|__command|*RANDOM|*SECONDS|EPOCH*|LINENO|FUNCNAME|PIPESTATUS|SHLVL|SHELLOPTS|TMOUT"
    "|PWD|*UID|PPID|GROUPS|DIRSTACK"
)
_SAVE = (
    "set +eux; unset IFS; { for __ in $(compgen -v); do "
    f'case $__ in {_BASHS_OWN}) ;; *) declare -p "$__";; esac; done; '
    f"declare -f; printf 'cd %q\\n' \"$PWD\"; }} >|{_STATE} 2>/dev/null"
)
# Commands are read whole and given to `eval`, so that broken syntax cannot swallow what follows.
# The loop talks on descriptors of its own, which each command finds closed, and `for` catches a
# stray `break`. It is one line, so that bash's messages count lines from the start of the command.
_LOOP = (
    "exec 250<&0 251>&1 </dev/null >/dev/null 2>&1; {start}; "
    'while builtin printf \'\\0{mark} %s %s %s\\n\' "$?" "$$" "${{!:-0}}" >&251; builtin set +e; '
    "{read}; do for __ in 1; do {run} >&251 2>&1 250<&- 251>&-; done; done"
)
_EVAL = 'builtin eval -- "$__command"'
_RESIDENT = {
    "start": f"trap {quote(_SAVE)} EXIT; [[ -f {_STATE} ]] && . {_STATE}",
    "read": "IFS= builtin read -r -d '' -u 250 __command",
    "run": _EVAL,
}
# Up to a delimiter, bash reads byte by byte, and a check comes with long scripts. Reading by length
# needs variables of bash's that, in the resident shell, the agent could have made read-only.
_APART = {
    "start": ":",
    "read": "read -r -u 250 __ && IFS= LC_ALL=C read -r -N $__ -u 250 __command",
    "run": f"( {_EVAL} )",
}
# The parent reports the shell's end. The stream may not end, since a daemon can hold it open.
_GUARD = (
    "exec 2>/dev/null; trap : INT TERM HUP QUIT; {preamble}; bash -c {loop}; "
    "printf '\\0{mark} %s\\n' $?"
)
_PARENT = re.compile(rb"^(\d+) \(.*\) \S (\d+) ", re.MULTILINE)


class Shell:
    """Starts at its first command. Unless it is `resident`, no command leaves any state in it."""

    def __init__(self, backend: Backend, preamble: str, resident: bool) -> None:
        self._backend = backend
        self._preamble = preamble
        self._resident = resident
        self._channel: Channel | None = None
        self._pid = self._last_job = 0
        self._lock = asyncio.Lock()

    async def run(self, command: str, seconds: float) -> CommandResult:
        if "\0" in command:
            return CommandResult("bash: a command cannot hold a NUL byte\n", 2)
        async with self._lock:
            channel = self._channel
            if not channel or channel.ended:
                channel = await self._start()
            code = command.encode(errors="replace") or b":"
            if self._resident:
                channel.send(code + b"\0")
            else:
                channel.take_all()  # from a job that an earlier command left behind
                channel.send(b"%d\n%b" % (len(code), code))
            try:
                answer = await within(seconds, partial(channel.receive, _KEEP))
            except TimeoutError:
                return CommandResult(_clip(await self._stop(channel)), None)
            except asyncio.CancelledError:
                with suppress(SandboxError):
                    await self._stop(channel)
                raise
            status, *alive = answer.words or ["137"]  # without a word: killed, and its parent too
            if alive:
                self._last_job = int(alive[1])
            else:
                self.close()
            return CommandResult(_clip(answer), int(status))

    @property
    def processes(self) -> int:
        """How many processes it has while no command runs."""
        return 2 if self._channel and not self._channel.ended else 0

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    async def _start(self) -> Channel:
        self.close()
        channel = Channel()
        loop = _LOOP.format(mark=channel.mark, **(_RESIDENT if self._resident else _APART))
        script = _GUARD.format(preamble=self._preamble, loop=quote(loop), mark=channel.mark)
        await self._backend.connect(channel, script)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_START_SECONDS):
                    greeting = await channel.receive(_KEEP)
                if len(greeting.words) == 3:
                    self._channel = channel
                    self._pid = int(greeting.words[1])
                    self._last_job = 0
                    return channel
            raise SandboxError("the shell did not start")
        finally:
            if not self._channel:
                channel.close()

    async def _stop(self, channel: Channel) -> ShellReply:
        """End the running command and the shell. Services and earlier commands' jobs live on."""
        init_shell = self._backend.init_shell
        frozen: set[int] = set()
        found = {self._pid}
        while found - frozen:  # frozen first, so that none can start another unseen
            frozen |= found
            table, _ = await init_shell.call(f"kill -STOP {_list(found)}; cat /proc/[0-9]*/stat")
            parents = {int(pid): int(parent) for pid, parent in _PARENT.findall(table)}
            found = self._started_by_command(parents)
        others = _list(frozen - {self._pid})
        await init_shell.call(
            f"kill -TERM {self._pid}; kill -KILL {others}; kill -CONT {self._pid}"
        )
        try:
            async with asyncio.timeout(2):
                return await channel.receive(_KEEP)
        except TimeoutError:
            await init_shell.call(f"kill -KILL {self._pid}")
            return channel.take_all()
        finally:
            self.close()

    def _started_by_command(self, parents: dict[int, int]) -> set[int]:
        found: set[int] = set()
        level = {
            pid for pid, parent in parents.items() if parent == self._pid and pid > self._last_job
        }
        while level:
            found |= level
            level = {pid for pid, parent in parents.items() if parent in level} - found
        return found


def _list(pids: set[int]) -> str:
    return " ".join(map(str, pids))


def _clip(answer: ShellReply) -> str:
    text = answer.output.replace(b"\0", b"\xff").decode(errors="replace")
    if len(text) <= MAX_OUTPUT and not answer.dropped:
        return text
    size = len(answer.output) + answer.dropped
    note = f"\n[... the middle of {size:,} bytes of output is cut ...]\n"
    half = (MAX_OUTPUT - len(note)) // 2
    return text[:half] + note + text[-half:]
