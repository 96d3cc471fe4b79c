"""What imported events hold besides the numbers: times, system prompts, reasoning, subagents."""

import re
from datetime import UTC, datetime

import pytest

from planmeter.runs.folder import encode
from planmeter.transcripts.importer import Importer
from support.transcripts import Claude, Codex, Sdk, import_rows

KEY = "sk-proj-" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz"
OTHER_KEY = KEY.replace("aB3", "Zq8")


def imported(folder, *transcripts, numbers_only=False):
    for transcript in transcripts:
        transcript.save(folder / f"{transcript.id}.jsonl")
    episodes = []
    Importer([folder], numbers_only).run(lambda name, events: episodes.append(events))
    [events] = episodes
    return events


def values(events, kind, field):
    return [getattr(event, field) for event in events if event.type == kind]


def claude(system, thought, parent=None):
    snapshot = {"type": "prompt_snapshot", "systemPrompt": [system]}
    work = Claude(parent).prompt().add("attachment", attachment=snapshot)
    work.say(blocks=[{"type": "thinking", "thinking": thought, "signature": "sealed"}])
    return work.add("attachment", attachment=snapshot).read()


def codex(system, thought, parent=None):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}} if parent else "cli"
    work = Codex(base_instructions={"text": system}, source=source).prompt()
    summary = [{"type": "summary_text", "text": thought}]
    work.add("response_item", type="reasoning", summary=summary, encrypted_content="sealed")
    return work.call("exec_command", {"cmd": "ls"}, "a.py").say()


each_program = pytest.mark.parametrize("program", [claude, codex])


@each_program
def test_each_agent_has_its_reasoning_and_one_system_prompt(tmp_path, program):
    parent = program("Lead.", "Hand it on.")
    children = [program("Look.", thought, parent) for thought in ("Left.", "Right.")]
    events = imported(tmp_path, parent, *children)

    assert values(events, "system", "text") == ["Lead.", "Look.", "Look."]
    assert values(events, "replied", "reasoning") == ["Hand it on.", "", "Left.", "", "Right.", ""]
    nobody, left, right = values(events, "system", "subagent")
    assert nobody == "" and len({nobody, left, right}) == 3
    assert values(events, "replied", "subagent") == ["", "", left, left, right, right]
    assert values(events, "returned", "subagent") == ["", left, right]


@each_program
def test_secrets_in_system_prompts_and_reasoning_are_masked(tmp_path, program):
    events = imported(tmp_path, program(f"Use {KEY}", f"I have {OTHER_KEY}"))
    [system] = values(events, "system", "text")
    assert re.fullmatch(r"Use \[secret-\d\]", system)
    assert re.fullmatch(r"I have \[secret-\d\]", values(events, "replied", "reasoning")[0])


@each_program
def test_numbers_only_holds_none_of_it(tmp_path, program):
    parent = program("Zebra.", "Zebra.")
    events = imported(tmp_path, parent, program("Zebra.", "Zebra.", parent), numbers_only=True)
    assert b"Zebra" not in b"".join(map(encode, events))
    assert {(event.timestamp, event.subagent) for event in events} == {(None, "")}
    assert "subagent" in values(events, "replied", "actor")


def test_a_call_and_its_result_have_their_own_times(tmp_path):
    work = Claude().prompt().read()
    for record, minute in zip(work.records, (0, 1, 1, 7), strict=True):
        record["timestamp"] = f"2026-03-01T12:0{minute}:00+02:00"
    times = {event.type: event.timestamp for event in imported(tmp_path, work)}
    minutes = {"started": 0, "prompted": 0, "called": 1, "returned": 7, "ended": 7}
    for kind, minute in minutes.items():
        assert times[kind] == datetime(2026, 3, 1, 10, minute, tzinfo=UTC)


def test_a_time_that_was_not_recorded_is_empty(tmp_path):
    work = Sdk().read().say()
    for record in work.records:
        if record["type"] == "assistant":
            del record["timestamp"]
    events = imported(tmp_path, work)
    assert values(events, "replied", "timestamp") == [None, None]
    assert values(events, "returned", "timestamp") != [None]


def test_an_sdk_subagent_goes_by_the_call_that_began_it(tmp_path):
    work = Sdk().say()
    work.envelope["parent_tool_use_id"] = "toolu_look"
    assert values(imported(tmp_path, work.say()), "replied", "subagent") == ["", "toolu_look"]


def test_subagents_with_no_id_are_told_apart_by_their_chains(tmp_path):
    work = Claude().prompt().say()
    chains = [Claude(work).prompt(errand).read().say().records for errand in ("Left.", "Right.")]
    for chain in chains:
        previous = None
        for record in chain:
            del record["agentId"]
            record["parentUuid"], previous = previous, record["uuid"]
        work.records += chain
    left, right = (chain[0]["uuid"] for chain in chains)
    assert values(imported(tmp_path, work), "replied", "subagent") == ["", left, left, right, right]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sed -i s/a/b/ src/tax.py && pytest", None),
        ("grep -rl a src | xargs sed -i s/a/b/", None),
        ("cat > src/tax.py <<'E'\nRATE = 1\nE", None),
        ("git apply fix.diff", None),
        ("python3 - <<'E'\nPath('src/tax.py').write_text(new)\nE", None),
        ("uv run python -c \"open('src/tax.py', 'w').write(new)\"", None),
        ("git rm -r src/legacy", None),
        ("git checkout -- src/total.py", None),
        ("cp /tmp/new.py src/tax.py", None),
        ("rm src/legacy.py", None),
        ("rm -rf node_modules dist .coverage src/*.pyc /tmp/try.py", 1),
        ("python3 - <<'E'\nprint(open('src/tax.py').read())\nE", 1),
        ("grep -rn writeFile src", 1),
        ("git checkout -b fix && git restore --staged . && git rm --cached .env", 1),
        ("sed -n 1,9p src/tax.py | grep -i rate", 1),
        ("pytest 2>&1 | tee results.log", 1),
        ("cat > /tmp/try.py <<'E'\nprint(1 > a.b)\nE", 1),
        ("cd /tmp && sed -i s/a/b/ try.py", 1),
    ],
)
def test_size_and_rework_are_empty_where_the_shell_edited_the_work(tmp_path, command, files):
    work = Claude().prompt().edit().call("Bash", {"command": command}).say()
    work.save(tmp_path / "a.jsonl")
    [row] = import_rows(tmp_path)
    assert (row["files_changed"], row["lines_written"]) == (files, files)
