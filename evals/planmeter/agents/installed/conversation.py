"""One running program: whose turn it is, and what its silence or its end means.

A subclass speaks its protocol.
"""

import asyncio
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import monotonic
from typing import Any, NamedTuple

from planmeter.agents.builtin.agent import MAX_PLAN_BYTES, read_text
from planmeter.agents.faults import advice_for
from planmeter.agents.gateway.passthrough import wire_name
from planmeter.agents.gateway.server import Gateway
from planmeter.agents.installed.agent import Profile
from planmeter.agents.installed.process import (
    Process,
    episode_placeholders,
    window_for,
    wrong_guess,
)
from planmeter.agents.protocol import AgentError, Instruction, Scene, Turn
from planmeter.errors import printable
from planmeter.events import PLAN_FILE, Prompted
from planmeter.models.protocol import ContextOverflowError, Model
from planmeter.sandbox.protocol import SandboxError, SandboxLimitError

NOT_YET = "Plan mode is on, so this is not allowed until a plan is approved."
QUIET_SECONDS = 5
OWN_LOOP_LIMIT = 3  # Gemini CLI and Qwen Code break off a loop sooner than the harness would
TICK = 0.2
_OUT_OF_ROOM = re.compile(
    r"(?i)context (is too large|window)|prompt is too long|its turn: max_tokens"
)
# What these would print of a crash is in the episode's notes.
for library in ("acp", "claude_agent_sdk"):
    logging.getLogger(library).addHandler(logging.NullHandler())


class Consultation(NamedTuple):
    """A plan or a question on which the program waits."""

    answer: asyncio.Future[Instruction]
    conveys: Callable[[Instruction], bool]  # whether the program's own answer can say all of it


class ProgramConversation(ABC):
    gateway: Gateway

    def __init__(self, scene: Scene, profile: Profile, command: list[str]) -> None:
        self.scene = scene
        self.profile = profile
        self.process = Process(scene.workspace, profile)
        self.stack = AsyncExitStack()
        self._command = command
        self._news: asyncio.Queue[Turn | Exception] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._turn: asyncio.Task[None] | None = None
        self._waiting: Consultation | None = None
        self._one_question = asyncio.Lock()

    @abstractmethod
    async def connect(self) -> None:
        """Get the process that has just started ready for a prompt."""

    @abstractmethod
    async def set_planning(self, planning: bool) -> None: ...

    @abstractmethod
    async def prompt(self, text: str) -> None:
        """Return once the program has ended its turn. Raise if it reports a failure."""

    def models(self, first: Instruction) -> list[Model]:
        """Return the models that the program is told of."""
        return [first.model]

    def placeholders(self, models: list[Model]) -> dict[str, object]:
        return {"model": wire_name(models[0])}

    def finished(self, text: str) -> Turn:
        if self.submits_by_replying and self.gateway.instruction.planning and text.strip():
            return Turn("submitted", text, self.was_cut_off, implied=True)
        return Turn("done", text)

    @property
    def submits_by_replying(self) -> bool:
        return not self.scene.mode.enforced

    @property
    def may_write(self) -> bool:
        if not self.scene.mode.enforced:
            return True
        return not self.gateway.instruction.planning and self.scene.journal.phase != "review"

    @property
    def has_the_turn(self) -> bool:
        """False within a prompt that is being wound up."""
        return self._turn is asyncio.current_task()

    @property
    def was_cut_off(self) -> bool:
        last = self.gateway.threads.last
        return last is not None and last.event.finish == "length"

    @property
    def _silence(self) -> float:
        return monotonic() - max(self.gateway.active_at, self.process.heard_at)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        patiently = True  # a call in flight is paid for, so its count is worth the wait
        try:
            yield
        except asyncio.CancelledError:
            patiently = False
            raise
        finally:
            self._end()
            try:
                if hasattr(self, "gateway"):
                    await self.gateway.close(patiently)
            finally:
                await asyncio.gather(*self._tasks, return_exceptions=True)
                with suppress(Exception):  # the program is gone, which its library may not expect
                    await self.stack.aclose()

    async def advance(self, instruction: Instruction) -> Turn:
        if not hasattr(self, "gateway"):
            await self._launch(instruction)
        self.gateway.instruction, self.gateway.active_at = instruction, monotonic()
        self._begin(self._steer(instruction))
        news = await self._next_news()
        self.gateway.shut()
        if isinstance(news, Exception) or news.kind == "stopped":
            self._end()
        await self.gateway.drain()
        await self.gateway.recorder.end_step()
        if isinstance(news, Exception):
            raise news
        if (news.kind, news.text) == ("stopped", "crashed"):
            with suppress(OSError):  # this raises if one of the sandbox's caps ended the program
                await self.scene.workspace.read("/dev/null", 1)
            if not self.scene.journal.has_replies:
                remedy = "It never called the model: check conf/agent/ and agent.version."
                raise AgentError(f"{news.detail} {remedy}")
        return news

    def hand_back(self, news: Turn | Exception) -> None:
        self.gateway.shut()
        self._news.put_nowait(news)

    async def consult(self, turn: Turn, conveys: Callable[[Instruction], bool]) -> Instruction:
        """Put a plan or a question to the user. What is not conveyed follows as a new prompt."""
        async with self._one_question:
            answer: asyncio.Future[Instruction] = asyncio.Future()
            self._waiting = Consultation(answer, conveys)
            self.hand_back(turn)
            return await answer

    async def outwait_subagents(self) -> None:
        """Wait for a program that ends its turn while subagents work, and resumes by itself."""
        gateway, journal = self.gateway, self.scene.journal
        while gateway.threads.has_delegated:
            patience: float = QUIET_SECONDS
            if any(one.failed is None for one in gateway.recorder.pending):
                patience += journal.limits.command_seconds
            if not (gateway.in_flight or self._waiting) and self._silence > patience:
                return journal.excuse(self._silence)
            await asyncio.sleep(TICK)
        return None

    async def plan_file(self, path: str = "") -> str:
        """Read a plan that the program did not send along: by default, the one last written."""
        path = path or self.gateway.recorder.plan_path or PLAN_FILE
        return await read_text(self.scene, path, MAX_PLAN_BYTES)

    async def _launch(self, first: Instruction) -> None:
        models, profile = self.models(first), self.profile
        self.gateway = Gateway(
            self.scene, profile.wire, profile.side_requests, first, models, self.hand_back
        )
        self._made_at = monotonic()
        self._window = window_for(first)
        values = self.placeholders(models) | episode_placeholders(self.scene, self._window)
        command = self._command
        if not self.scene.mode.uses_plan_mode:
            command = [*command, *profile.direct_args]
        await self.process.start(command, values, self.gateway.provider)
        self._begin(self.gateway.serve(self.process.relay))
        self._begin(self.process.keep_output())

    async def _steer(self, instruction: Instruction) -> None:
        """Let the turn that is under way go on, or wind it up and begin another."""
        waiting, turn = self._waiting, self._turn
        self._waiting = None
        if turn is None:
            await self.connect()
            self.scene.journal.excuse(monotonic() - self._made_at)  # starting up is set-up
        elif not turn.done():
            if waiting and not waiting.answer.done():
                waiting.answer.set_result(instruction)
            goes_on = waiting.conveys(instruction) if waiting else not instruction.text
            if goes_on:
                self.gateway.open()
                return
            self._turn = None  # its end is no news
            self.gateway.open(winding_up=True)
            await asyncio.wait([turn])
        await self.set_planning(instruction.planning and self.scene.mode.enforced)
        text = instruction.text
        if text.lstrip().startswith("/"):  # the program would take it for one of its commands
            text = f"Task: {text}"
        self.gateway.threads.begin_turn(text)
        self.gateway.open()
        self._turn = self._begin(self._take_turn(text))

    async def _take_turn(self, text: str, said: str = "") -> None:
        """Prompt, and hand back how the turn ended. `said` begins a reply that was cut off."""
        threads, fault = self.gateway.threads, ""
        before = threads.last
        try:
            await self.prompt(text)
        except Exception as error:
            fault = f"failed ({error})"
        if not self.has_the_turn:
            return
        threads.end_turn()
        await self.gateway.drain()
        advice = None
        if threads.last and not threads.last.message.calls:
            advice = advice_for(threads.last, threads.tool_names)
        if isinstance(self.gateway.failure, ContextOverflowError):
            detail = printable(str(self.gateway.failure))
            taken = threads.last.event.usage.context if threads.last else 0
            misled = wrong_guess(self.gateway.instruction.model, self._window, taken, detail)
            self.hand_back(misled or Turn("stopped", "context", detail=detail))
        elif _OUT_OF_ROOM.search(fault):
            detail = printable(str(self.gateway.failure or fault))
            self.hand_back(Turn("stopped", "context", detail=detail))
        elif self.gateway.failure:
            self.hand_back(self.gateway.failure)
        elif threads.last is None or threads.last is before:
            await self._crash(fault or "ended its turn without calling the model")
        elif advice:
            said = said + threads.last.message.text if self.was_cut_off else ""
            self.scene.journal.record(Prompted(kind="reminder", text=advice), "harness")
            threads.begin_turn(advice)
            self._turn = self._begin(self._take_turn(advice, said))
        elif fault and self.scene.journal.repeated_refusals >= OWN_LOOP_LIMIT:
            self.hand_back(Turn("stopped", "stuck", detail="The program ended the loop itself."))
        elif fault:
            await self._crash(fault)
        else:
            self.hand_back(self.finished(said + threads.last.message.text))

    async def _next_news(self) -> Turn | Exception:
        journal, gateway = self.scene.journal, self.gateway
        while self._news.empty():
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK):
                    return await self._news.get()
            commands = any(one.event.kind == "shell" for one in gateway.recorder.pending)
            patience = self.profile.silent_seconds
            if gateway.recorder.pending:
                patience += journal.limits.command_seconds
            if self.process.has_ended:
                await self._crash("lost its way to the model")
            elif gateway.in_flight:  # the wait may be a rate limit's, which is not the agent's time
                continue
            elif not journal.seconds_left:
                return Turn("stopped", "seconds")
            elif self._silence > patience and commands:
                detail = "A command did not end, and the program let it run."
                return Turn("stopped", "command_seconds", detail=detail)
            elif self._silence > patience:
                cause = f"hung or waited for input for {patience:g} s (agent.silent_seconds)"
                await self._crash(cause)
        return self._news.get_nowait()

    async def _crash(self, cause: str) -> None:
        await asyncio.sleep(TICK)  # for its exit status and last words
        self.hand_back(Turn("stopped", "crashed", detail=self.process.describe_crash(cause)))

    def _begin(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except (SandboxError, SandboxLimitError) as error:
                self.hand_back(error)
            except Exception as error:
                await self._crash(f"failed ({error})")

        task = asyncio.create_task(guarded())
        self._tasks.append(task)
        task.add_done_callback(lambda _: work.close())
        return task

    def _end(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.process.end()
