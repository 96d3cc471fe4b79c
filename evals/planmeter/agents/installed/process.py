"""A program's process in the sandbox, with the relay that is its way to the gateway."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import monotonic

from planmeter.agents.gateway.formats.base import as_object
from planmeter.agents.gateway.tunnel import RELAY
from planmeter.agents.installed.agent import Profile
from planmeter.agents.installed.install import NODE
from planmeter.agents.protocol import Instruction, Scene
from planmeter.errors import printable
from planmeter.events import Outage
from planmeter.models.context_window import stated_window
from planmeter.models.pricing.usage import Json
from planmeter.models.protocol import Model, ModelUnavailableError
from planmeter.models.remote import RemoteModel
from planmeter.sandbox.backends.backend import HOME
from planmeter.sandbox.protocol import SandboxError, Workspace

DUMMY_KEY = "planmeter-dummy-key"
KEPT_OUTPUT = 1500
UNKNOWN_WINDOW = 1_000_000  # so that a program does not compact what the server would take
LEAST_GUESS = 128_000  # at a window that a refusal does not state


def window_for(first: Instruction) -> int:
    """Return the context window that a program is told."""
    models = (first.model, first.executor or first.model)
    return min(model.context_window or UNKNOWN_WINDOW for model in models)


def episode_placeholders(scene: Scene, window: int) -> dict[str, object]:
    """Return what a profile may know of the episode's mode and limits."""
    seconds = scene.journal.limits.command_seconds
    return {
        "context_window": window,
        "compact_at": round(0.9 * window),
        "plans": json.dumps(scene.mode.uses_plan_mode),
        "command_seconds": seconds,
        "command_ms": round(seconds * 1000),
    }


def wrong_guess(model: Model, told: int, taken: int, overflow: str) -> ModelUnavailableError | None:
    """Learn the window from a refusal, and return an error if the program was told of a wider one.

    `taken` is the length of the last prompt that fitted.
    """
    window = model.context_window or stated_window(overflow) or max(taken, LEAST_GUESS)
    if window >= told:
        return None
    error = ModelUnavailableError(
        f"The program could not compact in time, as it did not know the window of {model.name}. "
        f"Set model.context_window=. The server said: {overflow}"
    )
    if isinstance(model, RemoteModel):
        model.context_window = window
        error.outage = Outage(model=model.name, window=window)
    return error


class Process:
    relay: asyncio.subprocess.Process
    _program: asyncio.subprocess.Process

    def __init__(self, workspace: Workspace, profile: Profile) -> None:
        self._workspace, self._profile = workspace, profile
        self._started: list[asyncio.subprocess.Process] = []
        self._output = ""
        self.heard_at = 0.0

    async def start(
        self, command: Sequence[str], placeholders: Mapping[str, object], provider: str | None
    ) -> None:
        port = await self._start_relay()
        values = {**placeholders, "url": f"http://127.0.0.1:{port}", "key": DUMMY_KEY}
        placeholder = re.compile(rf"\{{({'|'.join(values)})\}}")

        def filled(text: str) -> str:
            return placeholder.sub(lambda name: json.dumps(str(values[name[1]]))[1:-1], text)

        for path, text in self._profile.files.items():
            with suppress(OSError):  # an earlier conversation may have put something else there
                await self._workspace.write(await self._at_home(path), filled(text).encode())
        env = self._profile.env | self._profile.provider_env.get(provider or "", {})
        variables = {name: filled(value) for name, value in env.items()}
        self._program = await self._workspace.spawn(list(map(filled, command)), variables)
        self._started.append(self._program)

    async def _at_home(self, path: str) -> str:
        """An image has a home folder of its own, which its programs need."""
        if not path.startswith(f"{HOME}/"):
            return path
        home = await self._workspace.run_apart('printf %s "$HOME"', 60)
        return home.output + path.removeprefix(HOME)

    async def _start_relay(self) -> int:
        self.relay = relay = await self._workspace.spawn([f"{NODE}/bin/node", "-e", RELAY], {})
        self._started.append(relay)
        assert relay.stdout and relay.stderr
        port = (await relay.stdout.readline()).strip()
        if not port.isdigit():
            said = (await relay.stderr.read(500)).decode(errors="replace")
            raise SandboxError(f"the gateway did not start: {said}")
        return int(port)

    def send(self, line: str) -> None:
        assert self._program.stdin
        self._program.stdin.write(line.encode())

    async def receive(self) -> Json | None:
        """Return the program's next message, or None at its end. Its other output is noted."""
        assert self._program.stdout
        while line := (await self._program.stdout.readline()).decode(errors="replace"):
            message = as_object(line)
            if message:
                self.heard_at = monotonic()
                return message
            self.note(line)
        return None

    async def keep_output(self) -> None:
        assert self._program.stderr
        while chunk := await self._program.stderr.read(1 << 16):
            self.note(chunk.decode(errors="replace"))

    def note(self, output: str) -> None:
        self._output = (self._output + output)[-KEPT_OUTPUT:]

    @property
    def has_ended(self) -> bool:
        return any(process.returncode is not None for process in self._started)

    def describe_crash(self, cause: str) -> str:
        if self._program.returncode is not None:
            cause = f"exited with status {self._program.returncode}"
        output = " ".join(printable(self._output).split()) or "(none)"
        return f"{self._profile.name} {printable(cause)[:KEPT_OUTPUT]}. Its last output: {output}"

    def end(self) -> None:
        """End the processes. What outlives them ends with the sandbox, and reaches no model."""
        for process in self._started:
            with suppress(ProcessLookupError):
                process.terminate()
