"""Reads ATIF trajectories, alone or as a part of a Harbor trial."""

import json
from collections.abc import Iterator
from contextlib import suppress

from planmeter.agents.tool_kinds import delegates, exit_code_in, fault_of, path_of
from planmeter.events import FileChange, Usage
from planmeter.models.pricing.usage import Json, terms_of
from planmeter.paths import is_plan_file
from planmeter.transcripts.atif import claude_code
from planmeter.transcripts.atif.export import OURS
from planmeter.transcripts.atif.fields import (
    CONTINUED,
    Apart,
    cost_of,
    counted_apart,
    is_trajectory,
    objects,
    part,
    results_of,
    usage_of,
)
from planmeter.transcripts.atif.folders import LACKS_A_FILE, OWN_BILL, TRIAL
from planmeter.transcripts.atif.restore import restored_events
from planmeter.transcripts.atif.trials import totals_of, trial_of
from planmeter.transcripts.billing import raise_to_totals
from planmeter.transcripts.edits import claude_changes, in_claudes_names, patch_changes
from planmeter.transcripts.readers.base import Link, Reader
from planmeter.transcripts.readers.claude_records import answered
from planmeter.transcripts.readers.entries import (
    AssistantEntry,
    ModeSwitch,
    RecordedCall,
    Submission,
    SystemEntry,
    UserEntry,
)
from planmeter.transcripts.readers.records import MISSHAPEN, TORN, text_of, timestamp_of

_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool", "file_editor")
_SHELLS = ("bash_command", "execute_bash", "terminal")


class AtifReader(Reader):
    """Takes what it can of each step, since real trajectories often break the format's rules."""

    agent = "atif"

    def __init__(self) -> None:
        super().__init__()
        self.plan_text = ""
        self.apart = Apart()  # in the trajectory that is being read

    @staticmethod
    def recognises(record: Json) -> bool:
        return TRIAL in record or is_trajectory(record)

    @staticmethod
    def links(record: Json) -> Iterator[Link]:
        return iter(())  # several tries may share a session's id

    def _read(self, record: Json) -> None:
        transcript = self.transcript
        if OURS in part(record, "extra"):
            try:
                earlier = record["extra"][OURS].get("abandoned", [])
                transcript.abandoned = list(map(restored_events, earlier))
                transcript.events = restored_events(record)
                return
            except MISSHAPEN:
                transcript.skipped[TORN] += 1
        agent = part(record, "agent")
        transcript.agent = str(agent.get("name") or "unknown")
        folders = part(agent, "extra").get("cwds") or [part(agent, "extra").get("cwd")]
        self._note_program(folders[0] if isinstance(folders, list) else "", agent.get("version"))
        model = str(agent.get("model_name") or "")
        if TRIAL in record:
            transcript.trial = trial_of(record[TRIAL], record)
            model = model or transcript.trial.setup.model
            transcript.entries.append(ModeSwitch(0.0, planning=transcript.trial.mode == "plan"))
        self._thread(record, model, subagent="")
        if record.get(LACKS_A_FILE):
            transcript.gaps.add("a trajectory that this one refers to is missing")
        self._add_totals(record, model)

    def _add_totals(self, record: Json, model: str) -> None:
        """Take the largest totals that are given. Each may have left out a part, such as subagents.

        Only the program's own bill vouches for calls that no step shows.
        """
        transcript = self.transcript
        parts = [record, *objects(record.get(CONTINUED))]
        totals = [part(one, "final_metrics") for one in parts]
        if TRIAL in record:
            totals.append(totals_of(record[TRIAL]))
        usages = list(filter(None, map(usage_of, totals)))
        own, cost = claude_code.billed([bill for one in parts for bill in one.get(OWN_BILL, ())])
        steps = [objects(one.get("steps")) for one in parts]
        is_claude_codes = any(map(claude_code.is_claude_codes, steps[0]))
        if is_claude_codes:
            sums = list(map(claude_code.summed_output, steps))
            usages = [usage for usage in usages if usage.output not in (*sums, sum(sums))]
        if not own.total and self._lacks_subagents():
            transcript.gaps.add("the trajectory leaves out its subagents")
        stated = max(cost_of(one) or 0.0 for one in totals)
        if transcript.trial and not transcript.replies:
            if not own.total:
                transcript.gaps.add("there is no trajectory to check Harbor's totals against")
            if transcript.trial.setup.agent == claude_code.NAME and (own.total or not stated):
                usages = []  # the releases that count a reply several times state no cost
        usage = max(own, *usages, Usage(), key=lambda one: one.total)
        are_final = bool(own.total) or not is_claude_codes
        raise_to_totals(transcript, model, usage, max(cost, stated), self.now, are_final=are_final)

    def _lacks_subagents(self) -> bool:
        replies = self.transcript.replies
        calls = (call for reply in replies for call in reply.calls)
        started = any(delegates(call.name) and not call.failed for call in calls)
        return started and not any(reply.is_subagent for reply in replies)

    def _thread(self, trajectory: Json, model: str, subagent: str) -> None:
        model = str(part(trajectory, "agent").get("model_name") or model)
        steps = claude_code.whole_replies(trajectory.get("steps") or [])
        self.apart = counted_apart(part(step, "metrics") for step in steps)
        for step in steps:
            try:
                if not step.get("is_copied_context"):
                    self._step(step, model, subagent)
            except MISSHAPEN:
                self.transcript.skipped[TORN] += 1
        for number, other in enumerate(objects(trajectory.get("subagent_trajectories")), 1):
            name = other.get("trajectory_id") or other.get("session_id") or number
            self._thread(other, model, str(name))
        for later in objects(trajectory.get(CONTINUED)):
            self._thread(later, model, subagent)

    def _step(self, step: Json, model: str, subagent: str) -> None:
        self.timestamp = timestamp_of(step)
        if self.timestamp:
            self.now = self.timestamp.timestamp()
        extra = part(step, "extra")
        if extra.get("is_sidechain"):
            subagent = str(extra.get("agent_id") or "sidechain")
        whose, text = self._whose(subagent), text_of(step.get("message"))
        source = str(step.get("source") or step.get("role")).lower()
        if source == "user":
            self.transcript.entries.append(UserEntry(**whose, text=text))
        elif source == "system":
            self.transcript.add_system_prompt(SystemEntry(**whose, text=text))
        elif source in ("agent", "assistant") or step.get("metrics") or step.get("tool_calls"):
            reply = AssistantEntry(**whose, model=str(step.get("model_name") or model or "unknown"))
            reply.texts = [text]
            self._reply(reply, step)
        else:
            raise ValueError("not a step")

    def _reply(self, reply: AssistantEntry, step: Json) -> None:
        metrics = part(step, "metrics")
        reply.reasoning = [text_of(step.get("reasoning_content"))]
        reply.usage = usage_of(metrics, self.apart)
        reply.cost_usd = cost_of(metrics)
        reply.terms = terms_of({"usage": part(metrics, "extra")})
        both_counted = bool(reply.usage and reply.usage.context and reply.usage.output)
        is_final = both_counted and not claude_code.is_unfinished(step)
        reply.exact = is_final or step.get("llm_call_count") == 0
        self.transcript.entries.append(reply)
        results = results_of(step)
        calls = objects(step.get("tool_calls"))
        for number, given in enumerate(calls):
            name = str(given.get("tool_call_id") or f"call-{number}")
            call = _call(name, str(given.get("function_name") or "unknown"), given.get("arguments"))
            reply.calls.append(call)
            own = [result for result in results if result.get("source_call_id") == name]
            if not own and number == len(calls) - 1:  # a terminal's screen follows all the calls
                own = [result for result in results if not result.get("source_call_id")]
            extra = part(step, "extra") if len(calls) == 1 else {}
            if call.kind == "exit_plan" and not reply.is_subagent:
                text = part(given, "arguments").get("plan") or self.plan_text
                reply.plan = Submission(str(text))
            if own:
                call.output = "\n".join(text_of(result.get("content")) for result in own)
                self._result(reply, call, extra | part(own[0], "extra"))

    def _result(self, reply: AssistantEntry, call: RecordedCall, extra: Json) -> None:
        """Read how a call went. Harbor keeps Claude Code's own record of that in `extra`."""
        metadata = part(extra, "tool_result_metadata") or part(extra, "metadata")
        details = part(metadata, "tool_use_result")
        marks = (extra.get("tool_result_is_error"), extra.get("is_error"), metadata.get("is_error"))
        call.failed = next((bool(mark) for mark in marks if mark is not None), None)
        call.fault = fault_of(call.output or "") if call.failed else None
        if call.kind == "shell":
            call.exit_code = exit_code_in(details | {"stdout": "", "stderr": ""})
        elif call.kind == "exit_plan" and reply.plan:
            reply.plan = answered(reply.plan, call, details)
        elif call.kind == "write" and not call.failed:
            call.changes = _changes(call, details)
            if call.changes and is_plan_file(call.changes[-1].path) and not reply.is_subagent:
                reply.wrote_plan = True
                self.plan_text = _written(call) or call.changes[-1].after or self.plan_text


def _call(name: str, tool: str, arguments: object) -> RecordedCall:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    if not isinstance(arguments, dict):
        return RecordedCall(name, tool, str(arguments or ""))
    call = RecordedCall(name, tool, arguments)
    if tool in _SHELLS:
        call.kind = "shell"
    elif tool in _EDITORS:
        call.kind = "read" if arguments.get("command") == "view" else "write"
    return call


def _written(call: RecordedCall) -> str:
    return str(call.arguments.get("content") or "") if isinstance(call.arguments, dict) else ""


def _changes(call: RecordedCall, details: Json) -> list[FileChange]:
    arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    output = call.output or ""
    if output.lower().startswith(("error", "<tool_use_error>", "apply_patch verification failed")):
        return []
    patch = arguments.get("input") or arguments.get("patch") or arguments.get("patchText")
    if patch:
        return patch_changes(str(patch))
    return (
        claude_changes(in_claudes_names(arguments), details, output) if path_of(arguments) else []
    )
