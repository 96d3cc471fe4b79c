"""`files=` lays a user's own set-up over the repository."""

import json

import pytest

from support.cli import planmeter
from support.endpoint import Endpoint
from support.harbor import FIX as MEND
from support.harbor import IS_FIXED, rewarding, write_harbor_task
from support.project import FIX, bash, call, local, read_rows, run, write_files, write_task
from support.repositories import commit, git

RULE = "Always greet in the manner of a lighthouse keeper.\n"
OWN_RULE = "The repository's own rule about tabs.\n"
SKILL = "---\nname: spelling\ndescription: Use it: for typos\n---\nLook each word up twice.\n"
SANDBOX = "sandbox=bubblewrap"
USE = ("rules_read", "skills_used", "commands_used", "hooks_run", "mcp_calls")


def by_variant(result, *columns):
    return {row["variant"]: tuple(row[name] for name in columns) for row in result.rows}


def test_the_files_reach_the_agent_and_neither_grading_nor_the_changes(tmp_path):
    check = (
        "grep -qx hello greeting.txt && grep -q tabs AGENTS.md && ! test -e .claude/skills "
        "&& grep -q 'leave me' shared.txt && ! git log -p | grep -q lighthouse"
    )
    write_task(tmp_path, repo={"AGENTS.md": OWN_RULE}, check=check)
    setup = {
        "AGENTS.md": RULE,
        "shared.txt": "replaced\n",
        ".claude/skills/spelling/SKILL.md": SKILL,
        ".claude/commands/ship.md": "Ship it to the harbour at once.\n",
        ".mcp.json": json.dumps({"mcpServers": {"tides": {"command": "true"}}}),
    }
    write_files(tmp_path / "setup", setup)
    write_files(tmp_path, {"terse.md": RULE})

    def script(request):
        turns = [
            bash("git status --short; cat AGENTS.md | wc -l"),
            call("Read", file_path=".claude/skills/spelling/SKILL.md"),
            FIX,
            "Done.",
        ]
        if "for typos" in request.text:
            turns[3:] = [
                bash("echo more | tee -a AGENTS.md shared.txt; git commit -qam x"),
                "Done.",
            ]
        return turns[request.turn]

    result = run(tmp_path, script, "files=none,bare,terse.md,setup", SANDBOX)
    assert set(by_variant(result, "outcome", "files_changed", "stray_files").values()) == {
        ("passed", "1", "0")
    }
    assert by_variant(result, *USE) == {
        "files=none": ("", "", "", "", ""),
        "files=bare": ("", "", "", "", ""),
        "files=terse.md": ("1", "", "", "", ""),
        "files=setup": ("1", "1", "0", "", "0"),
    }
    openings = [request.text for request in result.requests if request.turn == 0]
    seen = sorted(("tabs" in text, "lighthouse" in text) for text in openings if "greeting" in text)
    assert seen == [(False, False), (False, True), (False, True), (True, False)]
    assert not any(
        "AGENTS.md\n" in request.last for request in result.requests if request.turn == 1
    )
    assert "Use of the given files" in (result.folder / "report.md").read_text()


@pytest.mark.optin
def test_a_resumed_run_keeps_the_content_that_it_began_with_and_no_key(tmp_path):
    write_task(tmp_path)
    key = "sk-ant-api03-" + "Zq8vB3nK7xW2mP9rT4yL6cD1fG5hJ0sA" * 2 + "x" * 27 + "Q7AA"
    settings = json.dumps({"mcpServers": {"a": {"env": {"ANTHROPIC_API_KEY": key}}}})
    write_files(tmp_path / "setup", {"AGENTS.md": RULE, ".mcp.json": settings})
    with Endpoint([bash("cat .mcp.json"), FIX, "Done."]) as endpoint:
        start = ("task=greet", "mode=direct", "files=setup", SANDBOX, "out=run")
        planmeter("run", *start, *local(endpoint), cwd=tmp_path)
        write_files(tmp_path / "setup", {"AGENTS.md": "Quite another rule.\n"})
        planmeter("resume", "run", "repeats=2", cwd=tmp_path)
    rows = read_rows(tmp_path / "run")
    assert [row["rules_read"] for row in rows] == ["1", "1"]
    assert len({row["settings"] for row in rows}) == 1
    sent = "".join(request.text for request in endpoint.requests)
    assert "another rule" not in sent and "ANTHROPIC_API_KEY" in sent and key not in sent


@pytest.mark.optin
def test_a_verifier_sees_all_that_was_left_but_the_files(tmp_path):
    is_clean = (
        f"{IS_FIXED} && [ ! -e AGENTS.md -a ! -e .claude ] && grep -qx build/ .gitignore && "
        "! git log -p | grep -q lighthouse && ! git diff --cached | grep -q lighthouse"
    )
    write_harbor_task(tmp_path / "image", verifier=rewarding(is_clean))
    setup = {"AGENTS.md": RULE, ".gitignore": "lighthouse\n", ".claude/skills/a/SKILL.md": SKILL}
    write_files(tmp_path / "setup", setup)
    commit = "git -c user.name=a -c user.email=a@a commit -qam Work"
    script = [
        bash(f"echo lighthouse >>AGENTS.md; echo '# x' >>src/leave.py; {commit}"),
        "Done.",
        bash(f"git status --short; git log --format=%s; cat AGENTS.md; {MEND}"),
        "Done.",
    ]
    result = run(tmp_path, script, "task=image", "files=setup", SANDBOX)
    assert result.values("outcome", "repair_rounds", "files_changed") == ("passed", "1", "2")
    assert result.outputs[-1].startswith(f"Work\nStart\n{RULE}")  # grading left its own as it was


def test_a_verifier_never_sees_the_rules_that_the_harness_wrote(tmp_path):
    is_clean = f"{IS_FIXED} && [ ! -e AGENTS.md ] && ! git log -p | grep -q 'Project rules'"
    write_harbor_task(tmp_path / "image", verifier=rewarding(is_clean))
    script = [bash(f"cat AGENTS.md; {MEND}"), "Done."]
    result = run(tmp_path, script, "task=image", "rules=true", "limits.repair_rounds=0", SANDBOX)
    assert "Project rules" in result.outputs[0]
    assert result.values("outcome", "files_changed") == ("passed", "1")


def test_rules_are_added_once_where_the_agents_file_is_a_link(tmp_path):
    write_task(tmp_path, repo={"CLAUDE.md": "Name things after lighthouses.\n"})
    (tmp_path / "fixtures/tiny/repo/AGENTS.md").symlink_to("CLAUDE.md")
    result = run(tmp_path, [FIX, "Done."], "mode=direct", "rules=true")
    [system] = [event["text"] for event in result.events("system", "direct")]
    assert (system.count("lighthouses"), system.count("Project rules")) == (1, 1)
    assert result.values("outcome", "files_changed") == ("passed", "1")


@pytest.mark.parametrize("value", ["home", "home/.claude"])
def test_an_agents_sign_in_and_past_work_are_not_given(tmp_path, value):
    from planmeter.experiment.treatments.files import read_files

    wanted = [".claude/settings.json", ".claude/skills/a/SKILL.md", ".claude/skills/a/plans/b.md"]
    private = [
        ".claude/.credentials.json",
        ".claude/worktrees/fix/greeting.txt",
        ".claude/projects/-repo/1.jsonl",
        ".claude/plans/fix.md",
        ".codex/auth.json",
        ".gemini/oauth_creds.json",
    ]
    write_files(tmp_path / "home", dict.fromkeys(wanted + private, "{}"))
    pinned, notes = read_files(str(tmp_path / value))
    assert sorted(pinned.files) == wanted
    assert ".claude/worktrees" in notes[0]


@pytest.mark.parametrize("case", ["missing", "empty", "link", "solution"])
def test_files_that_cannot_serve_are_refused(tmp_path, monkeypatch, case):
    from planmeter.errors import InputError
    from planmeter.experiment.runner.run import start

    write_task(tmp_path)
    if case != "missing":
        (tmp_path / "setup").mkdir()
    if case == "link":
        (tmp_path / "setup/AGENTS.md").symlink_to(tmp_path / "tasks/greet/solution.patch")
    if case == "solution":
        write_files(tmp_path / "setup", {"greeting.txt": "hello\n"})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="files="):
        start(["task=greet", "model=sonnet", "files=setup", SANDBOX, "dry_run=true"])


def test_arms_that_the_files_leave_alike_are_refused_or_noted(tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "init", "-q", "clone")
    for name, files in (("early", {"a.py": "a = 1\n"}), ("late", {"CLAUDE.md": RULE})):
        write_task(tmp_path, name, files={}, repo={"CLAUDE.md": RULE})
        source = {"git": {"url": str(clone), "commit": commit(clone, name, files)}}
        spec = {"fixture": name, "prompt": "Go.", "check": "false"}
        written = {f"fixtures/{name}/fixture.yaml": source, f"tasks/{name}/task.yaml": spec}
        write_files(tmp_path, {path: json.dumps(content) for path, content in written.items()})
    write_task(tmp_path, repo={"CLAUDE.md": RULE})

    def said(tasks, files, status):
        arguments = ("model=local", "model.name=m", "model.api_base=http://127.0.0.1:9/v1")
        arguments += (f"task={tasks}", f"files={files}", "dry_run=true")
        return planmeter("run", *arguments, cwd=tmp_path, status=status).stderr

    assert "files=bare is the same as files=none on every task" in said("early", "none,bare", 2)
    assert "on 1 of 1 tasks" in said("early", "none,bare,clone/CLAUDE.md", 0)
    notes = said("early,late,greet", "none,bare,clone/CLAUDE.md", 0)
    assert "files=bare is the same as files=none on 1 of 3 tasks (early)" in notes
    assert "CLAUDE.md is the same as files=none on 2 of 3 tasks (late, greet)" in notes


def test_a_repository_that_must_be_fetched_is_checked_too(tmp_path):
    git(tmp_path, "init", "-q", "clone")
    for name, files in (("early", {"greeting.txt": "helo\n"}), ("late", {"CLAUDE.md": RULE})):
        source = {"url": (tmp_path / "clone").as_uri()}
        source["commit"] = commit(tmp_path / "clone", name, files)
        spec = {"fixture": name, "prompt": "Go.", "check": "grep -qx hello greeting.txt"}
        written = {
            f"fixtures/{name}/fixture.yaml": {"git": source},
            f"tasks/{name}/task.yaml": spec,
        }
        write_files(tmp_path, {path: json.dumps(content) for path, content in written.items()})
    alike = run(tmp_path, [FIX, "Done."], "task=early", "files=none,bare", status=2)
    assert "same as files=none on every task" in alike.output and not alike.requests
    mixed = run(tmp_path, [FIX, "Done."], "task=early,late", "files=none,bare")
    assert "on 1 of 2 fetched tasks (early)" in (mixed.folder / "report.md").read_text()


def test_so_is_an_image(tmp_path):
    write_harbor_task(tmp_path / "image")
    alike = run(tmp_path, ["Done."], "task=image", "files=none,bare", SANDBOX, status=2)
    assert "same as files=none on every task" in alike.output and not alike.requests
