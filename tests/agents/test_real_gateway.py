"""The gateway's counts and limits, and what becomes of an episode when either side fails."""

import asyncio
import json
import re
import sys
from pathlib import Path

import pytest

from planmeter.agents.installed.agent import ProgramAgent
from planmeter.errors import InputError
from planmeter.files import read_yaml
from planmeter.library import BUNDLED
from support.programs import (
    CLAUDE,
    CODEX,
    FIRST_WORDS,
    FIX_BOTH,
    GEMINI,
    KEY,
    LOCAL,
    OPENCODE,
    QWEN,
    assert_all_counted,
    each,
    hosted,
    in_a_stream,
    is_side,
    main_requests,
    playing,
    run_program,
)
from support.project import call, run, write_files, write_task

FIX = CLAUDE.shell(FIX_BOTH)


def post(path, **body):
    """A command that calls the gateway as the program does."""
    send = (
        "fetch(process.env.ANTHROPIC_BASE_URL + process.argv[1], "
        "{method: 'POST', body: process.argv[2]}).then(r => console.log('status', r.status))"
    )
    return f"/opt/node/bin/node -e \"{send}\" {path} '{json.dumps(body)}'"


def test_subagents_commands_and_late_calls_are_counted_and_confined(tmp_path):
    hello = {
        "model": "claude-dearer",
        "max_tokens": 9,
        "messages": [{"role": "user", "content": "Too late"}],
    }
    searching = hello | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
    compacted = hello | {"context_management": {"edits": [{"type": "compact_20260112"}]}}
    turns = playing(
        call(
            "Agent",
            description="Look",
            prompt="Find the greeting.",
            subagent_type="general-purpose",
        ),
        call("Read", file_path="/workspace/greeting.txt") | {"usage": (900, 100, 9, 200)},
        "It is in greeting.txt.",
        CLAUDE.shell(f"{post('/v1/messages/batches', **hello)}; {post('/v1/files')}; {FIX_BOTH}"),
        CLAUDE.shell(post("/v1/messages", **compacted)),
        CLAUDE.shell(f"{post('/v1/messages', **searching)} >/dev/null & sleep 1"),
    )
    result = run_program(
        tmp_path,
        CLAUDE,
        lambda request: (
            {"text": "Hi", "delay": 2} if request.last == "Too late" else turns(request)
        ),
    )

    assert result.row["outcome"] == "passed"
    assert_all_counted(result)
    replies = [(event["actor"], event["purpose"]) for event in result.events("replied")]
    assert replies == [
        ("agent", "turn"),
        *[("subagent", "turn")] * 2,
        *[("agent", "turn")] * 4,
        ("agent", "side"),
    ]
    [subagent] = {event["subagent"] for event in result.events("replied")} - {""}
    [read] = [event for event in result.events("returned") if event["subagent"] == subagent]
    assert "helo" in read["output"]
    prompts = result.events("system")
    assert [event["subagent"] for event in prompts] == ["", subagent]
    assert prompts[0]["text"].endswith(main_requests(result)[0].body["system"][-1]["text"])
    assert result.outputs[2].count("status 404") == 2
    assert "status 400" in result.outputs[3]
    assert {request.model for request in result.requests} == {"claude-sonnet-5-5"}
    assert [request.tools for request in result.requests if request.last == "Too late"] == [[]]


def test_translation_counts_malformed_calls_as_sent_and_returns_reasoning(tmp_path):
    script = playing(
        {"calls": [("Bash", '{"command": "ls', "same")], "thought": "Let me look."},
        {"calls": [("Bash", {"command": 3}, "same"), ("Look", {}, "odd.id:1")]},
        FIX,
    )
    result = run_program(tmp_path, CLAUDE, script, *LOCAL, "model.temperature=0.5")

    assert result.values("outcome", "tool_calls") == ("passed", "4")
    assert result.events("replied")[0]["reasoning"] == "Let me look."
    assert [event["fault"] for event in result.events("called")] == [
        "invalid_json",
        "wrong_schema",
        "unknown_tool",
        None,
    ]
    assert result.events("called")[0]["arguments"] == '{"command": "ls'
    last = main_requests(result)[-1].body
    said = [message for message in last["messages"] if message["role"] == "assistant"]
    assert (said[0]["reasoning_content"], last["temperature"]) == ("Let me look.", 0.5)
    assert [one["id"] for one in said[1]["tool_calls"]] == ["same", "odd.id:1"]


@each(always=[CLAUDE])
def test_a_cut_stream_is_paid_for_and_a_rate_limit_takes_no_time(tmp_path, program):
    wait = (429, "Slow down", {"Retry-After": 4})
    script = playing(
        lambda request: {
            "text": "I will begin by",
            "calls": [("Look", {})],
            "cut": FIRST_WORDS[request.wire],
        },
        program.shell(FIX_BOTH),
        {"text": "Done.", "fail": [wait]},
    )
    result = run_program(
        tmp_path, program, script, "limits.seconds=4" if program is CLAUDE else "limits.seconds=60"
    )

    assert result.values("outcome", "stop", "tool_calls") == ("passed", "done", "1")
    turns = [event for event in result.events("replied") if event["text"] != "A title"]
    assert [(turn["purpose"], turn["quirks"]) for turn in turns] == [
        ("side", ["broken_off"]),
        *[("turn", [])] * 2,
    ]
    assert {turn["actor"] for turn in turns} == {"agent"}
    assert result.row["token_accuracy"] == (
        "lower_bound" if program in (CLAUDE, GEMINI) else "estimated"
    )
    assert turns[-1]["waited"] >= 4
    assert float(result.row["seconds"]) < result.events("ended")[0]["at"] - 4


@each(always=[CLAUDE])
def test_an_outage_is_an_error_and_its_spend_is_kept(tmp_path, program):
    script = playing(program.shell("ls"), {"fail": [(503, f"Down for {KEY}")] * 99})
    overrides = ("model.retry_seconds=0.5", "model.api_key_env=OPENAI_API_KEY")
    result = run_program(tmp_path, program, script, *overrides, status=3)
    assert result.row["outcome"] == "error"
    assert "HTTP 503: Down for [key]" in result.row["error"]
    assert_all_counted(result)


def test_a_crash_is_graded_and_leaves_no_process(tmp_path):
    script = playing(
        CLAUDE.shell(f"{FIX_BOTH}; setsid sleep 98765 >/dev/null 2>&1 & kill -9 $PPID")
    )
    result = run_program(tmp_path, CLAUDE, script, *LOCAL)

    assert result.values("outcome", "stop", "files_changed") == ("passed", "crashed", "2")
    assert "claude-code exited with status 137" in result.events("ended")[0]["notes"][0]
    assert not [
        line
        for line in map(command_line, Path("/proc").glob("[0-9]*"))
        if line == b"sleep\x0098765\x00"
    ]


def command_line(process):
    try:
        return (process / "cmdline").read_bytes()
    except OSError:
        return b""


@each([CLAUDE])
def test_a_program_that_hangs_is_stopped(tmp_path, program):
    script = playing(program.shell("kill -STOP $PPID"))
    result = run_program(
        tmp_path, program, script, *LOCAL, "agent.silent_seconds=8", "limits.command_seconds=1"
    )
    assert result.values("outcome", "stop") == ("failed", "command_seconds")


@each([GEMINI])
def test_a_program_that_wants_a_login_is_an_error(tmp_path, program):
    profile = (
        (BUNDLED / "conf/agent/gemini.yaml").read_text().replace('GEMINI_API_KEY: "{key}"', "")
    )
    write_files(tmp_path, {"conf/agent/gemini.yaml": profile})
    result = run_program(tmp_path, program, playing(), *LOCAL, status=3)
    assert result.row["outcome"] == "error"
    assert "API key" in result.row["error"] and "never called the model" in result.row["error"]


@each(always=[CLAUDE])
def test_a_limit_ends_the_episode_before_the_next_call(tmp_path, program):
    script = playing(program.shell(FIX_BOTH), program.shell("pwd"), program.shell("ls"))
    result = run_program(tmp_path, program, script, *LOCAL, "limits.turns=2")
    assert result.values("outcome", "stop") == ("passed", "turns")
    assert len(main_requests(result)) == 2
    assert_all_counted(result)


@each([CLAUDE])
def test_the_budget_stops_a_program_in_mid_episode(tmp_path, program):
    script = playing(*[program.shell("ls") | {"usage": (10_000, 0, 0)}] * 9)
    prices = ("model.price.input=100", "model.price.output=100")
    result = run_program(tmp_path, program, script, *LOCAL, *prices, "budget_usd=2", status=3)
    assert len(result.requests) == 2
    assert "budget" in result.output


@each()
def test_an_overflow_is_the_agents_result(tmp_path, program):
    full = {"fail": [(400, "prompt is too long: 300000 tokens > 200000 maximum")] * 99}
    result = run_program(
        tmp_path,
        program,
        lambda request: full if request.turn or "ls -a" in request.text else program.shell("ls -a"),
    )
    assert result.values("outcome", "stop") == ("failed", "context")


@each([CODEX])
def test_an_episode_that_overflows_an_unknown_window_runs_again_and_knows_it(tmp_path, program):
    said = "This model's maximum context length is 32768 tokens, and you asked for 40000."
    turns = playing(program.shell(FIX_BOTH))

    def script(request):
        if request.turn and re.search(r"(?i)summary", request.last):
            script.has_compacted = True
            return "The greeting is to be fixed."
        if script.has_compacted or is_side(request):
            return turns(request)
        if request.turn:
            return {"fail": [(400, said)] * 99}
        return program.shell("ls") | {"usage": (31_000, 0, 9)}

    script.has_compacted = False
    result = run_program(tmp_path, program, script, *LOCAL)
    assert result.values("outcome", "compactions", "abandoned_attempts") == ("passed", "1", "1")


@each([QWEN])
def test_a_program_does_not_compact_what_a_server_of_unknown_window_takes(tmp_path, program):
    assert compacting(tmp_path, program, 200_000).values("outcome", "compactions") == (
        "passed",
        "0",
    )


@each([CODEX], always=[CODEX])
def test_an_overflow_inside_a_stream_is_the_agents_result_and_costs_nothing(tmp_path, program):
    failed = {
        "status": "failed",
        "error": {"code": "context_length_exceeded", "message": "Your input is too large."},
    }
    events = (
        {"type": "response.created", "response": {}},
        {"type": "response.failed", "response": failed},
    )
    script = playing(program.shell("ls"), {"fail": [in_a_stream(*events)] * 99})
    result = run_program(tmp_path, program, script, "model.context_window=128000")
    assert result.values("outcome", "stop") == ("failed", "context")
    assert_all_counted(result)


@each([OPENCODE, QWEN])
def test_a_call_that_the_server_cannot_parse_is_the_models_fault(tmp_path, program):
    turns, garbled = playing(program.shell(FIX_BOTH)), []

    def script(request):
        if is_side(request) or garbled:
            return turns(request)
        garbled.append(request)
        return {"fail": [(500, "Failed to parse tool call")] * 99}

    result = run_program(tmp_path, program, script)
    assert result.values("outcome", "stop", "fault_invalid_json") == ("passed", "done", "1")


@each()
def test_a_slow_reply_is_asked_for_once(tmp_path, program):
    result = run_program(
        tmp_path, program, playing(program.shell(FIX_BOTH) | {"delay": 65}), *program.foreign
    )
    assert (*result.values("outcome", "stop"), len(main_requests(result))) == ("passed", "done", 2)


@each([CLAUDE, CODEX, OPENCODE, QWEN])
def test_a_program_compacts_within_the_models_window(tmp_path, program):
    result = compacting(tmp_path, program, 76_000, "model.context_window=80000")
    assert int(result.row["compactions"]) >= 1


@each([CODEX, OPENCODE, GEMINI, QWEN])
def test_a_call_to_no_such_tool_is_counted_and_the_work_goes_on(tmp_path, program):
    result = run_program(tmp_path, program, playing(call("Look"), program.shell(FIX_BOTH)))
    assert result.values("outcome", "stop", "tool_calls", "fault_unknown_tool") == (
        "passed",
        "done",
        "2",
        "1",
    )
    assert {event["actor"] for event in result.events("replied")} == {"agent"}


@each([CODEX])
def test_a_slow_command_gets_the_exit_code_that_a_later_call_brings(tmp_path, program):
    def poll(request):
        session = int(re.search(r"running with session ID (\d+)", request.text)[1])
        return call("write_stdin", session_id=session, yield_time_ms=9000)

    slow = call("exec_command", cmd="sleep 2; exit 4", yield_time_ms=300)
    result = run_program(tmp_path, program, playing(slow, poll, program.shell(FIX_BOTH)))
    codes = {event["id"]: event["exit_code"] for event in result.events("returned")}
    assert [codes[event["id"]] for event in result.events("called")] == [4, None, 0]


def served_locally(name):
    """Codex chooses its tools by the model's name."""
    return [override.replace("scripted", name) for override in LOCAL]


@pytest.mark.parametrize("translated", [False, pytest.param(True, marks=pytest.mark.optin)])
def test_the_tools_that_codex_searches_for_are_on_offer(tmp_path, translated):
    def search(id):
        arguments = {"query": "spawn agent goal"}
        item = {
            "type": "tool_search_call",
            "id": id,
            "call_id": id,
            "execution": "client",
            "arguments": arguments,
        }
        return (
            call("tool_search", **arguments)
            if translated
            else {"raw": {"status": "completed", "output": [item]}}
        )

    closing = call("multi_agent_v1--close_agent", target="nobody")
    model = served_locally("gpt-5.5") if translated else hosted("openai/gpt-5.5")
    result = run_program(
        tmp_path, CODEX, playing(search("a"), search("b"), closing, CODEX.shell(FIX_BOTH)), *model
    )
    assert result.values("outcome", "tool_calls", "malformed_calls") == ("passed", "4", "0")
    assert {event["actor"] for event in result.events("replied")} == {"agent"}
    offered = main_requests(result)[-1].tools
    assert len(offered) == len(set(offered))


@each([CODEX])
def test_codex_and_its_subagent_hear_each_other_in_translation(tmp_path, program):
    turns = playing(
        call(
            "collaboration--spawn_agent",
            task_name="look",
            message="Find the greeting.",
            fork_turns="none",
        ),
        call("collaboration--wait_agent", timeout_ms=10_000),
    )

    def script(request):
        return (
            "It is in greeting.txt."
            if request.last.endswith("Find the greeting.")
            else turns(request)
        )

    result = run_program(
        tmp_path, program, script, *served_locally("gpt-6.2-sol"), "limits.repair_rounds=0"
    )
    assert [
        event["text"] for event in result.events("replied") if event["actor"] == "subagent"
    ] == ["It is in greeting.txt."]
    assert "It is in greeting.txt." in main_requests(result)[-1].text


def compacting(tmp_path, program, tokens, *overrides):
    chat = [program.shell(f"seq {n}000 {n}999") for n in range(1, 5)]
    turns = playing(*chat, program.shell("ls") | {"usage": (tokens, 0, 9)}, program.shell(FIX_BOTH))
    summary = "<summary><state_snapshot>The greeting is to be fixed.</state_snapshot></summary>"

    def script(request):
        asked = (
            re.search(r"(?i)summary|state_snapshot", request.last)
            and "to be fixed" not in request.last
        )
        return (
            {"text": summary, "usage": (min(tokens, 100_000) - 10_000, 0, 20)}
            if asked
            else turns(request)
        )

    return run_program(tmp_path, program, script, *LOCAL, *overrides)


@each(
    [CLAUDE, CODEX, OPENCODE, QWEN]
)  # in this protocol, Gemini CLI does not compact within a turn
def test_compaction_is_told_apart(tmp_path, program):
    window = "model.context_window=128000"
    result = compacting(tmp_path, program, 104_000 if program is QWEN else 990_000, window)
    assert result.values("outcome", "tool_calls") == ("passed", "6")
    assert int(result.row["compactions"]) >= 1
    assert {event["actor"] for event in result.events("replied")} == {"agent"}
    assert_all_counted(result)


def test_a_built_in_run_loads_none_of_this(tmp_path):
    write_task(tmp_path)
    imports = run(
        tmp_path, ["Done."], "limits.repair_rounds=0", env={"PYTHONPROFILEIMPORTTIME": "1"}
    ).output
    assert "planmeter.agents.builtin.toolbox" in imports
    assert not re.search(r"agents\.(gateway|programs)|claude_agent_sdk|\bacp\b", imports)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "acp", None)
    profile = read_yaml(BUNDLED / "conf/agent/codex.yaml")
    del profile["_target_"]
    with pytest.raises(InputError, match=r"pip install 'PATH\[acp\]'"):
        asyncio.run(ProgramAgent(**profile).prepare(None))


@each([CODEX])
def test_commands_within_a_script_are_recorded(tmp_path, program):
    command = f"{FIX_BOTH}; echo hi; exit 3"
    source = f"await tools.exec_command({{cmd: {json.dumps(command)}}})"
    item = {
        "type": "custom_tool_call",
        "id": "c",
        "call_id": "c",
        "namespace": "functions",
        "name": "exec",
        "input": source,
    }
    body = {"id": "r", "object": "response", "status": "completed", "output": [item]}

    def script(request):
        return (
            "Done."
            if "custom_tool_call_output" in str(request.messages[1:]) or "title" in request.last
            else {"raw": body}
        )

    result = run_program(tmp_path, program, script, *hosted("openai/gpt-6.2-sol"))
    assert result.values("outcome", "tool_calls", "malformed_calls") == ("passed", "2", "0")
    assert [(event["kind"], event["target"]) for event in result.events("called")] == [
        ("other", ""),
        ("shell", command),
    ]
    assert ("hi\n", 3) in [
        (event["output"], event["exit_code"]) for event in result.events("returned")
    ]
    assert result.requests[0].headers["x-openai-internal-codex-responses-lite"] == "true"
