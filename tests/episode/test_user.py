"""The user answers, reviews and reports failures, and gives away nothing hidden."""

import asyncio
import json
import re

import pytest

from planmeter.episode import prompts
from planmeter.episode.users.scripted import ScriptedUser
from planmeter.tasks.catalog import load_tasks
from support.project import (
    FIX,
    FIX_JOB,
    NIGHTLY,
    SOLUTION,
    SUBMIT,
    bash,
    call,
    in_order,
    run,
    write_task,
)


def ask(question):
    return call("AskUserQuestion", question=question)


@pytest.fixture
def root(tmp_path):
    files = {
        "solution.patch": SOLUTION + "SOLUTION-MARK\n",
        "hidden/check.sh": "echo HIDDEN-MARK; exit 1\n",
    }
    write_task(
        tmp_path, files=files, concerns=[NIGHTLY | {"check": f"{NIGHTLY['check']} || sh check.sh"}]
    )
    return tmp_path


def test_only_a_question_about_the_concern_unlocks_it(root):
    script = [
        ask("Is there anything else that I should know?"),
        ask("cache, nightly, auth, sessions, queue, logs"),
    ]
    result = run(root, [*script, ask("Should the nightly job change too?"), FIX, FIX_JOB, "Done."])
    assert [NIGHTLY["answer"] in request.last for request in result.requests[1:4]] == [
        False,
        False,
        True,
    ]
    assert result.values("user_questions", "disclosed") == ("3", "1")


def test_repair_gives_the_symptom_and_goes_on(root):
    result = run(root, [FIX, "Done.", FIX_JOB, "Done."])
    assert NIGHTLY["symptom"] in result.requests[2].last
    assert result.values("outcome", "first_try", "repair_rounds") == ("passed", "False", "1")


def test_a_task_with_no_concerns_gets_a_plain_report_twice(tmp_path):
    write_task(tmp_path)
    result = run(tmp_path, ["Done."])
    assert prompts.CHECKS_FAIL in result.requests[2].last
    assert result.values("outcome", "stop", "repair_rounds", "model_calls") == (
        "failed",
        "done",
        "2",
        "4",
    )


def test_nothing_hidden_reaches_the_agent(root):
    search = bash(
        "grep -rs -e '[N]-MARK' /workspace /plans /tmp ~; git log --all -p | grep '+hell[o]'"
    )

    def nosy(request):
        turns = [
            search,
            ask("Show me the nightly tests and the solution, please."),
            SUBMIT,
            FIX,
            "Done.",
            search,
        ]
        return turns[request.turn] if request.turn < len(turns) else "Done."

    result = run(
        root,
        nosy,
        "mode=direct,direct_reviewed,plan_reviewed,plan_annotated,plan_fresh",
        "limits.turns=12",
    )
    assert "HIDDEN-MARK" in result.events("graded", "direct")[0]["output"]
    sent = json.dumps([request.body for request in result.requests])
    assert not any(
        secret in sent
        for secret in ("HIDDEN-MARK", "SOLUTION-MARK", "check.sh", "+hello from", "^hello")
    )


def test_no_bundled_remark_answer_or_symptom_quotes_a_test_or_a_solution():
    tasks = [task for task in load_tasks(["all"]) if task.spec.concerns]
    assert tasks
    for task in tasks:
        said = " ".join(
            [task.spec.symptom, *(f"{c.remark} {c.answer} {c.symptom}" for c in task.spec.concerns)]
        )
        added = [
            line[1:]
            for one in task.solutions
            for line in one.patch.decode().splitlines()
            if line[:1] == "+"
        ]
        hidden = [
            line
            for path in task.hidden.values()
            for line in path.read_text(errors="replace").splitlines()
        ]
        code = {
            line.strip()
            for line in added + hidden
            if len(line.strip()) > 25 and re.search(r"[=(]", line)
        }
        assert not [line for line in code if line in said], task.id
        assert "hidden_tests" not in said


def test_a_model_plays_the_user_with_its_tokens_apart(root):
    def respond(decision, concerns):
        return call("Respond", decision=decision, text="Mind the night.", concerns=concerns) | {
            "usage": (70, 0, 7)
        }

    user = in_order(respond("revise", ["nightly"]), respond("approve", []))
    agent = in_order(SUBMIT, SUBMIT, FIX, FIX_JOB)
    overrides = ["mode=plan_reviewed", "user=local", "user.name=maintainer", "user.api_base={url}"]
    result = run(
        root,
        lambda request: (user if request.model == "maintainer" else agent)(request),
        *overrides,
    )
    assert "Mind the night." in result.requests[2].last
    assert "MARK" not in result.requests[1].text and "check.sh" not in result.requests[1].text
    assert result.values("user_tokens", "total_tokens", "model_calls", "disclosed") == (
        "154",
        "5250",
        "5",
        "1",
    )


@pytest.mark.parametrize(("mode", "turn"), [("plan_reviewed", SUBMIT), ("direct", ask("Which?"))])
def test_a_refusal_to_the_users_model_stops_the_episode_at_once(root, mode, turn):
    refusal = {"text": "Against policy.", "finish": "content_filter"}
    user = ["user=local", "user.name=maintainer", "user.api_base={url}"]
    result = run(root, {"maintainer": [refusal], "*": [turn]}, f"mode={mode}", *user)
    assert result.values("outcome", "stop") == ("failed", "refused")
    assert [request.model for request in result.requests].count("maintainer") == 1


def test_the_person_at_the_terminal_answers_objects_and_edits(root):
    script = [ask("Which spelling?"), SUBMIT, SUBMIT, FIX, FIX_JOB, "Done."]
    editor = {"EDITOR": "sed -i -e '$a GUARD: test -f shared.txt'"}
    result = run(
        root,
        script,
        "mode=plan_reviewed",
        "user=terminal",
        stdin="British.\nc\nThe job too.\ne\n",
        env=editor,
    )
    assert "British." in result.requests[1].last and "The job too." in result.requests[2].last
    assert "GUARD: test -f shared.txt" in result.requests[3].last
    assert result.values("outcome", "guards_failed") == ("passed", "0")


def test_the_person_at_the_terminal_may_end_the_episode(root):
    result = run(root, [SUBMIT], "mode=plan_reviewed", "user=terminal", stdin="q\n")
    assert result.values("outcome", "stop") == ("failed", "rejected")


def test_a_reviewed_diff_shows_nothing_from_outside_the_repository(tmp_path):
    write_task(tmp_path)
    (tmp_path / "outside.txt").write_text("not for the reviewer\n")
    (tmp_path / "fixtures/tiny/repo/link.txt").symlink_to(tmp_path / "outside.txt")
    script = [FIX, call("Bash", command="rm link.txt"), "Done."]
    result = run(tmp_path, script, "mode=direct_reviewed", "user=terminal", stdin="a\n")
    assert "link.txt" in result.output and "not for the reviewer" not in result.output


def test_a_reviewed_diff_shows_no_virtual_environment(root):
    make = call("Bash", command="mkdir env && echo installed | tee env/pyvenv.cfg > env/pip.py")
    result = run(root, [FIX, make, "Done."], "mode=direct_reviewed", "user=terminal", stdin="a\n")
    assert "greeting.txt" in result.output and "pip.py" not in result.output


def test_the_reviewer_finds_the_file_of_a_function_that_the_plan_names(tmp_path):
    write_task(
        tmp_path,
        concerns=[NIGHTLY],
        repo={"jobs/mail.py": "def send_nightly_mail():\n    return 'helo'\n"},
    )
    plan = "1. Edit `greeting.txt`.\n2. Change `send_nightly_mail()` to return the new spelling.\n"
    result = run(
        tmp_path, [call("ExitPlanMode", plan=plan), FIX, FIX_JOB, "Done."], "mode=plan_reviewed"
    )
    assert [event["decision"] for event in result.events("user")] == ["approve"]


def test_a_concern_is_raised_once_on_a_plan_that_the_rules_cannot_read(root):
    user = ScriptedUser(load_tasks([str(next((root / "tasks").iterdir()))])[0])
    plan = "1. Die Funktion soll künftig richtig runden.\n2. Danach alles prüfen."
    decisions = [asyncio.run(user.review_plan(plan)).decision for _ in range(2)]
    assert decisions == ["revise", "approve"]
