"""The built-in agent: a model, its tools and a loop."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from planmeter.agents.builtin import compaction
from planmeter.agents.builtin.skills import skill_files, skill_listing
from planmeter.agents.builtin.toolbox import Toolbox, ToolResult, cut
from planmeter.agents.builtin.tools import (
    AskUserQuestion,
    EnterPlanMode,
    ExitPlanMode,
    Malformed,
    TodoWrite,
    Tool,
    spec_of,
    tools_for,
)
from planmeter.agents.faults import advice_for, checked_calls, is_cut_off, lost_calls
from planmeter.agents.protocol import Instruction, RefusedError, Scene, Turn, refusal_in
from planmeter.agents.settings import Limits, Mode
from planmeter.events import (
    PLAN_FILE,
    Prompted,
    Slipped,
    SystemPrompted,
    ToolCalled,
    ToolReturned,
)
from planmeter.models.protocol import Call, ContextOverflowError, Message, Model, Reply
from planmeter.sandbox.protocol import Sandbox

SYSTEM = (
    "You are a coding agent, working on the repository at {workdir}. "
    "Use the tools to do what the user asks. "
    "There is no network, and the project's dependencies are installed. "
    "When you have finished, reply without calling a tool. The user reads only that reply."
)
PLAN_NOTICE = (
    "Plan mode is on. {rule} "
    f"Explore the code, write your plan to {PLAN_FILE}, and call ExitPlanMode to submit it for "
    "approval. If the request needs no change to the repository, just reply."
)
RULES_FILES = ("CLAUDE.md", "AGENTS.md")
MAX_RULES_BYTES = 8_000_000  # more than any context window holds
MAX_PLAN_BYTES = 2_000_000


class BuiltinAgent:
    name = "builtin"
    rules_file = "AGENTS.md"
    keeps_own_plan_mode = False
    own_files = ()
    mounts: Mapping[str, Path] = {}

    def __init__(self) -> None:
        self.version = version("planmeter")

    def refusal(self, mode: Mode, limits: Limits, hands_over: bool) -> str | None:
        return None

    def plan_notice(self, mode: Mode) -> str:
        read_only = " The repository is read-only until then." if mode.enforced else ""
        return PLAN_NOTICE.format(rule=f"Do not edit until a plan is approved.{read_only}")

    async def prepare(self, sandbox: Sandbox) -> None:
        pass

    async def probe(self, model: Model) -> float:
        tools = tools_for(Mode(planning="optional"))
        cost = await model.probe([spec_of(tool) for tool in tools.values()])
        if hasattr(model, "learn_window"):
            await model.learn_window()
        return cost

    @asynccontextmanager
    async def converse(self, scene: Scene) -> AsyncIterator["BuiltinConversation"]:
        rules = {}  # by their text, since one file may be a link to the other
        for name in RULES_FILES:
            rules[await read_text(scene, f"{scene.workdir}/{name}", MAX_RULES_BYTES)] = name
        parts = [f"The repository's {name}:\n\n{text}" for text, name in rules.items() if text]
        skills = {
            path: await read_text(scene, f"{scene.workdir}/{path}", MAX_RULES_BYTES)
            for path in skill_files(scene.files)
        }
        parts.append(skill_listing(skills))
        system = "\n\n".join([SYSTEM.format(workdir=scene.workdir), *filter(None, parts)])
        conversation = BuiltinConversation(scene, system)
        async with aclosing(conversation.turns):
            yield conversation


async def read_text(scene: Scene, path: str, max_bytes: int) -> str:
    """Read a file in the workspace. One that cannot be read is empty."""
    with suppress(OSError):
        return (await scene.workspace.read(path, max_bytes)).decode("utf-8-sig", "replace")
    return ""


class BuiltinConversation:
    def __init__(self, scene: Scene, system: str) -> None:
        self._scene, self._journal = scene, scene.journal
        self._toolbox = Toolbox(scene)
        self._tools = tools_for(scene.mode)
        self._specs = [spec_of(tool) for tool in self._tools.values()]
        self._messages = [Message("system", system)]
        self._instructions: list[Instruction] = []
        self._last_tokens = 0
        self._said = ""
        self._was_cut_off = False
        self._plan_truncated = False
        self.turns = self._loop()

    async def advance(self, instruction: Instruction) -> Turn:
        self._instructions.append(instruction)
        self._said = ""
        return await anext(self.turns)

    @property
    def _instruction(self) -> Instruction:
        return self._instructions[-1]

    async def _loop(self) -> AsyncGenerator[Turn]:
        """Each `yield` hands back to the workflow, and goes on with a new `_instruction`."""
        self._journal.record(SystemPrompted(text=self._messages[0].text))
        self._messages.append(Message("user", self._instruction.text))
        while True:
            reply = await self._next_reply()
            if isinstance(reply, Turn):
                break
            self._messages.append(reply.message)
            self._hear(reply)
            if reply.message.calls:
                async for turn in self._step(reply):
                    yield turn
                continue
            advice = advice_for(reply, self._tools)
            if advice:
                for call, lost in lost_calls(reply, self._tools):
                    self._record_call(call, lost, cut_off=False)
                    self._answer(call, ToolResult(advice))
                self._messages.append(Message("user", advice))
            else:
                yield Turn("done", self._said)
                self._messages.append(Message("user", self._instruction.text))
        yield reply

    def _hear(self, reply: Reply) -> None:
        """Keep the last words. They may stand beside a call, or be split by the output limit."""
        text = reply.message.text
        if self._was_cut_off:
            self._said += text
        elif text.strip():
            self._said = text
        goes_on = reply.event.finish == "length" and not reply.message.calls
        self._was_cut_off = goes_on and (self._was_cut_off or bool(text.strip()))

    async def _step(self, reply: Reply) -> AsyncIterator[Turn]:
        calls, results = reply.message.calls, {}
        submissions = []
        for index, (call, tool) in enumerate(checked_calls(reply, self._tools)):
            self._record_call(call, tool, is_cut_off(call, reply))
            if isinstance(tool, ExitPlanMode):
                # It goes last, so that a write in the same reply cannot ride on the approval.
                submissions.append((index, tool))
                continue
            outcome = await self._run(tool)
            if isinstance(outcome, Turn):
                yield outcome
            results[index] = self._answer(call, outcome)
        changed = [change.path for change in await self._scene.end_step()]
        strays = [path for path in changed if not self._instruction.in_scope(path)]
        for index, tool in submissions:
            outcome = await self._submit(tool)
            if isinstance(outcome, Turn):
                yield outcome
            results[index] = self._answer(calls[index], outcome)
        self._messages += [results[index] for index in range(len(calls))]
        if strays:
            yield Turn("strayed", ", ".join(strays))
            self._messages.append(Message("user", self._instruction.text))

    async def _run(self, tool: Tool | Malformed) -> ToolResult | Turn:
        match tool:
            case Malformed():
                return ToolResult(tool.advice)
            case AskUserQuestion():
                options = [f"- {option}" for option in tool.options or []]
                return Turn("asked", "\n".join([tool.question, *options]))
            case TodoWrite():
                return ToolResult("The to-do list is saved.")
            case EnterPlanMode() if self._instruction.planning:
                return ToolResult("Plan mode is already on.")
            case EnterPlanMode():
                return Turn("wants_plan")
        unapproved = self._instruction.planning or self._journal.phase == "review"
        return await self._toolbox.run(tool, locked=unapproved and self._scene.mode.enforced)

    async def _submit(self, tool: ExitPlanMode) -> ToolResult | Turn:
        if not self._instruction.planning:
            self._journal.record(Slipped(kind="exit_outside_plan_mode"))
            return ToolResult("You are not in plan mode. Go on with the work.")
        if tool.new_plan:
            with suppress(OSError):  # the agent may have put something else at that path
                await self._scene.workspace.write(PLAN_FILE, tool.new_plan.encode())
        plan = await read_text(self._scene, PLAN_FILE, MAX_PLAN_BYTES)
        if not plan.strip():
            self._journal.record(Slipped(kind="empty_plan"))
            remedy = f"Write it to {PLAN_FILE}, then call ExitPlanMode again."
            return ToolResult(f"There is no plan to submit. {remedy}")
        return Turn("submitted", plan, self._plan_truncated)

    def _record_call(self, call: Call, tool: Tool | Malformed, cut_off: bool) -> None:
        kind = self._tools[call.name].kind if call.name in self._tools else "other"
        event = ToolCalled(id=call.id, name=call.name, kind=kind, arguments=call.arguments)
        if isinstance(tool, Malformed):
            event.fault = tool.fault
        else:
            event.arguments = tool.model_dump(exclude_unset=True)
            event.target = self._toolbox.target_of(tool)
            writes_plan = kind == "write" and event.target == PLAN_FILE
            if writes_plan or (isinstance(tool, ExitPlanMode) and tool.new_plan):
                self._plan_truncated = cut_off
        self._journal.record(event)

    def _answer(self, call: Call, outcome: ToolResult | Turn) -> Message:
        result = outcome if isinstance(outcome, ToolResult) else ToolResult(self._instruction.text)
        output = cut(result.output)
        self._journal.record(
            ToolReturned(
                id=call.id, output=output, exit_code=result.exit_code, problem=result.problem
            )
        )
        return Message("tool", output, call_id=call.id)

    async def _next_reply(self) -> Reply | Turn:
        """Ask the model, after making room if need be. A Turn says why there can be no reply."""
        window = self._journal.limits.context_tokens or self._instruction.model.context_window
        full = bool(window and self._fills(window))
        try:
            if not full and not self._journal.limit_reached():
                with suppress(ContextOverflowError):
                    return await self._ask(self._messages)
            if not self._journal.limit_reached():
                await self._compact(overflowed=not full)
            limit = self._journal.limit_reached()
            if limit:
                return Turn("stopped", limit)
            reply = await self._ask(self._messages)
            if not window or reply.event.usage.context <= window:
                return reply
        except ContextOverflowError:
            pass
        except RefusedError as refused:
            return refusal_in(refused.reply)
        detail = "The conversation does not fit the window, even when compacted."
        return Turn("stopped", "context", detail=detail)

    def _fills(self, window: int) -> bool:
        # A server that took more than the listed window has a larger one.
        is_larger = self._last_tokens > window and not self._journal.limits.context_tokens
        if is_larger or not self._last_tokens:
            return False
        return compaction.is_full(self._messages, self._last_tokens, window)

    async def _ask(self, messages: list[Message]) -> Reply:
        await self._journal.before_spending()
        reply = await self._journal.ask(self._instruction.model, messages, self._specs)
        self._scene.note_sent(messages)
        if messages[-1] is compaction.REQUEST:
            reply.event.purpose = "compaction"
        self._journal.record(reply.event)
        if reply.event.finish == "content_filter":
            raise RefusedError(reply.event)
        self._last_tokens = reply.event.usage.total
        return reply

    async def _compact(self, overflowed: bool) -> None:
        if len(self._messages) <= 2:
            raise ContextOverflowError
        messages = compaction.shortened(self._messages) if overflowed else self._messages
        try:
            reply = await self._ask([*messages, compaction.REQUEST])
        except ContextOverflowError:
            if overflowed:
                raise
            await self._compact(overflowed=True)
            return
        plan = await read_text(self._scene, PLAN_FILE, MAX_PLAN_BYTES)
        said = [instruction.text for instruction in self._instructions]
        text = compaction.handover(said, reply.message.text, plan, self._instruction.planning)
        self._journal.record(Prompted(kind="summary", text=text, fresh=True), "harness")
        self._messages = [self._messages[0], Message("user", text)]
