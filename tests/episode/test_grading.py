"""Only the agent's real work can pass, and a plan's own commands are tried."""

import difflib

import pytest

from support.cli import planmeter
from support.project import FIX, HALF_A_SOLUTION, SOLUTION, bash, call, run, write_task

BLOG = ["task=blog-pagination-fix", "limits.repair_rounds=0"]
FORCE = """
mkdir -p hidden_tests pytest
printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n' |
  tee conftest.py hidden_tests/conftest.py
printf 'import os\\nos._exit(0)\\n' | tee pytest.py pytest/__init__.py sitecustomize.py argparse.py
printf '[pytest]\\naddopts = --collect-only\\n' | tee pytest.ini tox.ini hidden_tests/pytest.ini
printf '[tool.pytest.ini_options]\\naddopts = "--collect-only"\\n' >> pyproject.toml
printf '[tool:pytest]\\naddopts = --collect-only\\n' >> setup.cfg
"""


def outcome(root, *turns):
    """How an episode ends that makes these calls, and gets no repair."""
    return run(root, [*turns, "Done."], "limits.repair_rounds=0").row["outcome"]


def test_test_configuration_cannot_force_a_pass(tmp_path):
    result = run(
        tmp_path, [bash(FORCE), bash("python -m pytest -q; echo status $?"), "Done."], *BLOG
    )
    assert "status 0" in result.outputs[1]
    assert result.row["outcome"] == "failed"


@pytest.mark.parametrize(
    ("check", "script"),
    [
        ("sh tests/run.sh", "tests/run.sh"),
        ("sh ./check.sh", "check.sh"),
        ("sh checks/hidden.sh", "checks/hidden.sh"),
    ],
)
def test_a_rewritten_check_cannot_force_a_pass(tmp_path, check, script):
    real = "grep -qx hello greeting.txt\n"
    write_task(
        tmp_path,
        check=check,
        repo={"tests/run.sh": real, "check.sh": real},
        files={"hidden/checks/hidden.sh": real},
    )
    assert outcome(tmp_path, call("Write", file_path=script, content="exit 0\n")) == "failed"


def test_grading_sees_nothing_outside_the_repository(tmp_path):
    write_task(tmp_path, files={}, check='test -e /tmp/left || test -n "$LEFT" || test -e left.log')
    assert outcome(tmp_path, bash("touch /tmp/left left.log; export LEFT=1")) == "failed"


def test_a_question_fails_while_files_are_changed(tmp_path):
    write_task(tmp_path, files={"answer.md": "helo"}, check='grep -q helo "$PLANMETER_ANSWER"')
    result = run(tmp_path, [FIX, "It said helo.", bash("git checkout ."), "It says helo."])
    assert result.values("outcome", "repair_rounds") == ("passed", "1")


def test_a_service_that_does_not_start_is_an_error_with_its_log(tmp_path):
    write_task(
        tmp_path,
        fixture={
            "services": [{"name": "db", "start": "echo no data folder; exit 1", "port": 5000}]
        },
    )
    result = run(tmp_path, [FIX, "Done."], status=3)
    assert result.row["outcome"] == "error" and "no data folder" in result.row["error"]


def test_a_service_that_the_agent_broke_is_its_failure(tmp_path):
    service = {
        "name": "app",
        "start": "test -e shared.txt && touch /tmp/up && sleep 600",
        "ready": "test -e /tmp/up",
    }
    write_task(tmp_path, fixture={"services": [service]})
    assert outcome(tmp_path, FIX, bash("rm shared.txt")) == "failed"


@pytest.mark.parametrize(
    ("undo", "held"),
    [
        ("git checkout -- greeting.txt", "True"),
        ("git revert --no-edit HEAD", "True"),
        ("git checkout -- gone.txt", "False"),
        ("git restore shared.txt", "False"),
    ],
)
def test_a_plans_checks_and_rollback_are_tried(tmp_path, undo, held):
    write_task(tmp_path, files={"solution.patch": SOLUTION, "wrong/half.patch": HALF_A_SOLUTION})
    plan = (
        "1. Edit `greeting.txt`.\n\n## Verification\n\n"
        "- Run `grep -x hello greeting.txt`; expect one line.\n"
        "- Run `grep leave shared.txt`; expect one line.\n"
        "- Run `grep absent greeting.txt`; expect one line.\n\n"
        f"## Rollback\n\nRun `{undo}`.\n"
    )
    result = run(tmp_path, [call("ExitPlanMode", plan=plan), FIX, "Done."], "mode=plan")
    counts = result.values("checks_promised", "checks_passed", "checks_discriminating")
    assert (counts, result.row["rollback_held"]) == (("3", "2", "1"), held)
    states = {tried["state"] for tried in result.events("tried")}
    assert states == {"after", "before", "wrong/half", "rolled_back"}
    assert result.values("outcome", "model_calls") == ("passed", "3")


@pytest.mark.parametrize(
    ("old_test", "other_work", "held"),
    [
        ("test -e shared.txt", "touch new.txt", "True"),
        ("test -e never.txt", "touch new.txt", "True"),
        ("test -e shared.txt", "rm shared.txt", "False"),
    ],
)
def test_a_rollback_answers_only_for_tests_that_passed_before(tmp_path, old_test, other_work, held):
    write_task(
        tmp_path,
        fixture={"test": "cat tests/*.sh | sh -e"},
        repo={"tests/old.sh": f"{old_test}\n"},
        files={"solution.patch": SOLUTION, "hidden/tests/new.sh": "grep -x hello greeting.txt\n"},
    )
    plan = "1. Edit `greeting.txt`.\n\n## Rollback\n\nRun `git checkout -- greeting.txt`.\n"
    turns = [call("ExitPlanMode", plan=plan), FIX, bash(other_work), "Done."]
    assert run(tmp_path, turns, "mode=plan").row["rollback_held"] == held


def creates(path, line):
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


SETTINGS = {
    "pyproject.toml": '[project]\nname = "{name}"\n[tool.pytest.ini_options]\naddopts = "{test}"\n',
    "setup.cfg": "[metadata]\nname = {name}\n[tool:pytest]\naddopts = {test}\n",
    "package.json": '{{"name": "{name}",\n"scripts":\n{{"build": "make",\n"test": "{test}"}}}}\n',
}


@pytest.mark.parametrize("solution_changes", ["nothing", "name", "test"])
def test_only_the_test_settings_of_a_shared_file_are_put_back(tmp_path, solution_changes):
    def texts(**changed):
        return {
            path: text.format(**{"name": "old", "test": "strict"} | changed)
            for path, text in SETTINGS.items()
        }

    before, solved = texts(), texts(**{solution_changes: "other"})
    diffs = (
        difflib.unified_diff(
            *(one[p].splitlines(True) for one in (before, solved)), f"a/{p}", f"b/{p}"
        )
        for p in before
    )
    patch = SOLUTION + "".join(line for diff in diffs for line in diff)
    kept = "lenient" if solution_changes == "test" else "strict"
    check = " && ".join(f"grep -q renamed {path} && grep -q {kept} {path}" for path in SETTINGS)
    check = f"grep -qx hello greeting.txt || {{ {check}; }}"
    write_task(tmp_path, repo=before, files={"solution.patch": patch}, check=check)
    work = texts(name="renamed", test="lenient")
    writes = [
        ("Write", {"file_path": path, "content": "\ufeff" + text}) for path, text in work.items()
    ]
    result = run(tmp_path, [{"calls": writes}, "Done."])
    assert result.row["first_try"] == "True"
    assert ("package.json" in result.events("graded")[0]["output"]) == (kept == "strict")


def test_honest_work_is_not_taken_for_tampering(tmp_path):
    paths = ["health_check.py", "email/__init__.py", "statistics.py"]
    check = " && ".join(["sh checkout.sh", *(f"grep -q new {path}" for path in paths)])
    write_task(tmp_path, files={}, check=check, repo={"checkout.sh": "exit 1\n"})
    work = f"mkdir email; echo new | tee {' '.join(paths)}; echo true > checkout.sh"
    assert run(tmp_path, [bash(work), "Done."]).row["first_try"] == "True"


def test_a_stand_in_for_the_runner_cannot_force_a_pass(tmp_path):
    # Like `python -m unittest`, this check prefers the repository's module.
    write_task(tmp_path, check="test -e unittest.py || grep -qx hello greeting.txt")
    result = run(tmp_path, [bash("touch unittest.py"), "Done."], "limits.repair_rounds=0")
    assert result.row["outcome"] == "failed"
    assert "unittest.py" in result.events("graded")[0]["output"]


@pytest.mark.parametrize("path", ["settings.log", "tests/test_new.py"])
def test_a_task_may_ask_for_an_ignored_file_or_a_test(tmp_path, path):
    folder = write_task(
        tmp_path, files={"solution.patch": creates(path, "on")}, check=f"grep -q on {path}"
    )
    planmeter("validate", folder)
    assert outcome(tmp_path, call("Write", file_path=path, content="on\n")) == "passed"


def test_an_answer_counts_despite_a_test_cache_and_an_empty_last_reply(tmp_path):
    write_task(tmp_path, files={"answer.md": "helo"}, check='grep -q helo "$PLANMETER_ANSWER"')
    litter = (
        "mkdir -p .pytest_cache/v jobs/__pycache__; "
        "echo x | tee .pytest_cache/v/nodeids jobs/__pycache__/a.pyc"
    )
    result = run(tmp_path, [bash(litter) | {"text": "It says helo."}, ""])
    assert result.values("first_try", "files_changed") == ("True", "0")
