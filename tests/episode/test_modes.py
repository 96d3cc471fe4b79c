"""Each mode does what it says, and differs from the others in nothing else."""

import json
from pathlib import Path

import pytest

from planmeter.episode import prompts
from support.project import (
    FIX,
    FIX_JOB,
    FULL_PLAN,
    NIGHTLY,
    SUBMIT,
    bash,
    call,
    either_mode,
    in_order,
    run,
    write_files,
    write_task,
)

MODES = sorted(path.stem for path in (Path(__file__).parents[2] / "conf/mode").glob("*.yaml"))
SUBMIT_ALL = call("ExitPlanMode", plan=FULL_PLAN)


@pytest.fixture
def root(tmp_path):
    write_task(tmp_path, concerns=[NIGHTLY], fixture={"test": "test -s greeting.txt"})
    return tmp_path


def test_first_requests_differ_only_in_the_modes_own_settings(root):
    write_files(root, {"tasks/greet/plan.md": FULL_PLAN})
    result = run(root, [bash("ls")], f"mode={','.join(MODES)}", "limits.turns=1")
    shared, endings = set(), set()
    for request in result.requests:
        system, task = request.body["messages"]
        assert task["content"].startswith("Fix the greeting.")
        endings.add(task["content"].removeprefix("Fix the greeting.").strip())
        tools = [
            tool
            for tool in request.body["tools"]
            if not tool["function"]["name"].endswith(("PlanMode", "TodoWrite"))
        ]
        shared.add(json.dumps(request.body | {"messages": system, "tools": tools}))
    assert len(result.requests) == len(MODES) and len(shared) == 1
    [notice] = [
        ending
        for ending in endings
        if ending.startswith("Plan mode")
        and "read-only" in ending
        and "specification" not in ending
    ]
    [given] = [ending for ending in endings if FULL_PLAN.strip() in ending]
    assert endings - {given} == {
        prompts.CHECKLIST,
        f"{notice}\n\n{prompts.REQUIREMENTS}",
        "",
        "Explore the code that this touches before you edit any of it.",
        notice,
        notice.replace(" The repository is read-only until then.", ""),
        f"{prompts.LEAD}\n\n{notice}",
    }


def test_prompted_lets_a_write_through_and_counts_it(root):
    result = run(root, [FIX, FIX_JOB, "Done."], "mode=prompted")
    assert result.values("outcome", "stop", "leaked_writes", "blocked_writes") == (
        "passed",
        "done",
        "2",
        "0",
    )


def test_the_reviewer_objects_until_the_plan_covers_the_concern(root):
    result = run(root, [SUBMIT, SUBMIT_ALL, FIX, FIX_JOB, "Done."], "mode=plan_reviewed")
    assert NIGHTLY["remark"] in result.requests[1].last
    assert result.values("first_try", "plan_rounds", "plan_rejections", "disclosed") == (
        "True",
        "2",
        "1",
        "1",
    )


@pytest.mark.parametrize(
    ("setting", "expected"), [("go_on", ("passed", "done")), ("end", ("failed", "rejected"))]
)
def test_a_plan_is_rejected_three_times_at_most(root, setting, expected):
    result = run(
        root,
        [*[SUBMIT] * 4, FIX, FIX_JOB, "Done."],
        "mode=plan_reviewed",
        f"mode.after_rejections={setting}",
    )
    assert result.values("outcome", "stop", "plan_rounds") == (*expected, "4")


def test_annotation_writes_notes_and_guards_into_the_plan(root):
    result = run(
        root, [SUBMIT, bash("cat /plans/plan.md"), FIX, FIX_JOB, "Done."], "mode=plan_annotated"
    )
    for text in (result.requests[1].last, result.requests[2].last):
        assert f"CONTEXT: {NIGHTLY['remark']}" in text and "`test -s greeting.txt`" in text
    assert [(tried["role"], tried["exit_code"]) for tried in result.events("tried")] == [
        ("guard", 0)
    ]


def test_a_users_own_mode_combines_review_with_a_fresh_start(root):
    write_files(
        root, {"conf/mode/both.yaml": "planning: required\nreview_plan: true\nfresh: true\n"}
    )
    result = run(
        root,
        in_order(bash("echo explored"), SUBMIT, SUBMIT_ALL, FIX, FIX_JOB),
        "mode=both",
        "mode.instruction=Be brief.",
    )
    _, opening = result.requests[3].body["messages"]
    assert opening["content"] == prompts.fresh_start("Fix the greeting.\n\nBe brief.", FULL_PLAN)
    assert result.values("mode", "outcome", "plan_rounds") == ("both", "passed", "2")


def test_stages_are_approved_one_at_a_time(root):
    result = run(root, [SUBMIT_ALL, FIX, "One.", FIX_JOB, "Two."], "mode=plan_staged")
    assert "Stage 1 of 2" in result.requests[1].last and "Stage 2 of 2" in result.requests[3].last
    assert result.values("first_try", "plan_rounds") == ("True", "1")


def test_a_change_outside_the_stage_sends_the_agent_back_to_plan(root):
    script = [SUBMIT_ALL, FIX_JOB, FIX, bash("cat jobs/*; touch x"), SUBMIT, FIX, "Done."]
    result = run(root, script, "mode=plan_staged")
    assert prompts.strayed("jobs/nightly.txt") in result.requests[2].last
    assert (
        "hello from the job" in result.requests[4].last and "Read-only" in result.requests[4].last
    )
    assert result.values("outcome", "plan_rounds", "blocked_writes", "leaked_writes") == (
        "passed",
        "2",
        "1",
        "0",
    )


@pytest.mark.parametrize(
    ("script", "chose"), [([FIX], "False"), ([FIX, call("EnterPlanMode"), SUBMIT_ALL], "True")]
)
def test_auto_records_the_choice(root, script, chose):
    result = run(root, [*script, FIX_JOB, "Done."], "mode=auto")
    assert result.values("outcome", "chose_plan") == ("passed", chose)
    assert result.row["leaked_writes"] in ("", "0")


def test_a_team_passes_contracts_and_shares_one_bill(root):
    first = [
        FIX,
        SUBMIT,
        "REVISE: say how you check it.",
        SUBMIT,
        "APPROVE",
        FIX,
        "Contract: it says hello.",
    ]
    result = run(
        root,
        in_order(SUBMIT_ALL, *first, SUBMIT_ALL, "APPROVE", FIX_JOB, "Contract: done."),
        "mode=team",
    )
    assert "say how you check it" in result.requests[4].last
    assert result.requests[8].turn == 0 and "Contract: it says hello." in result.requests[8].last
    assert {event["actor"] for event in result.events("replied")} == {
        "lead",
        "teammate-1",
        "teammate-2",
    }
    assert result.values("outcome", "blocked_writes", "total_tokens") == (
        "passed",
        "1",
        str(12 * 1050),
    )


def test_a_team_has_one_set_of_limits(root):
    result = run(root, in_order(SUBMIT_ALL, SUBMIT, "APPROVE", FIX), "mode=team", "limits.turns=3")
    assert result.values("stop", "model_calls") == ("turns", "3")


def test_the_same_user_reviews_the_diff(root):
    result = run(root, [FIX, "Done.", FIX_JOB, "Done."], "mode=direct_reviewed")
    assert NIGHTLY["remark"] in result.requests[2].last
    assert result.values("first_try", "repair_rounds", "disclosed_early") == ("True", "0", "1")


@pytest.mark.parametrize(
    ("setting", "remarks", "stop"), [("go_on", 2, "done"), ("end", 1, "rejected")]
)
def test_a_diff_gets_as_many_rounds_of_remarks_as_a_plan(root, setting, remarks, stop):
    def never_heeds(request):
        if "ExitPlanMode" in request.tools:
            return [SUBMIT, SUBMIT, FIX, "Done."][request.turn]
        return "Done." if request.turn else FIX

    settings = [f"mode.after_rejections={setting}", "mode.max_rejections=1"]
    modes = "mode=direct_reviewed,plan_reviewed"
    result = run(root, never_heeds, modes, *settings, "limits.repair_rounds=0")
    for row in result.rows:
        told = [event["text"] for event in result.events("prompted", row["mode"])]
        assert (sum(NIGHTLY["remark"] in text for text in told), row["stop"]) == (remarks, stop)


def test_the_executor_takes_over_at_approval(tmp_path):
    write_task(tmp_path)
    prices = [
        "model.price.input=10",
        "model.price.output=20",
        "executor.price.input=1",
        "executor.price.output=2",
    ]
    executor = ["executor=local", "executor.name=cheap", "executor.api_base={url}"]
    result = run(
        tmp_path, [SUBMIT | {"thought": "private"}, FIX, "Done."], "mode=plan", *executor, *prices
    )
    assert [request.model for request in result.requests] == ["scripted", "cheap", "cheap"]
    assert "private" not in json.dumps(result.requests[1].body)
    assert result.values("model", "executor", "executor_tokens") == ("scripted", "cheap", "2100")
    assert float(result.row["cost_usd"]) == pytest.approx(0.011 + 2 * 0.0011)


def test_rules_and_hints_are_factors_of_any_mode(tmp_path):
    write_task(tmp_path)
    result = run(tmp_path, either_mode, "mode=direct,plan", "rules=false,true", "hints=true")
    firsts = [request.text for request in result.requests if request.turn == 0]
    assert sum(prompts.RULES.strip() in text for text in firsts) == 2
    hints = prompts.hints(["greeting.txt", "jobs/nightly.txt"])
    assert all(hints in text for text in firsts)
    assert sorted((row["variant"], row["files_changed"]) for row in result.rows) == [
        *[("rules=false", "1")] * 2,
        *[("rules=true", "1")] * 2,
    ]


def test_a_stage_may_change_whatever_its_folder_holds(root):
    plan = "1. Edit `greeting.txt`.\n2. Update the files in `jobs/`.\n"
    script = [call("ExitPlanMode", plan=plan), FIX, "One.", FIX_JOB, "Two."]
    result = run(root, script, "mode=plan_staged", "limits.repair_rounds=0")
    assert result.values("stop", "model_calls", "drift_files") == ("done", "5", "0")


def test_having_nothing_left_to_plan_costs_no_repair_round(root):
    result = run(
        root,
        [SUBMIT_ALL, FIX_JOB, "Nothing is left.", "Nothing.", FIX, "Done."],
        "mode=plan_staged",
    )
    assert result.requests[4].last.endswith(prompts.PLAN_MODE_OFF)
    assert result.values("outcome", "stop", "repair_rounds") == ("passed", "done", "1")


def test_notes_and_guards_add_no_stage(root):
    plan = call("ExitPlanMode", plan="1. Edit `greeting.txt`.\n2. Edit `shared.txt`.\n")
    result = run(
        root,
        [plan, FIX, "One.", FIX_JOB, "Two."],
        "mode=plan_staged",
        "mode.annotate=true",
        "limits.turns=4",
    )
    assert (
        "Stage 2 of 2" in result.requests[3].last and NIGHTLY["remark"] in result.requests[1].last
    )
    assert result.values("outcome", "guards_failed") == ("passed", "0")


def test_auto_may_plan_during_a_repair(root):
    script = [FIX, "Done.", call("EnterPlanMode"), FIX_JOB, SUBMIT_ALL, FIX_JOB, "Done."]
    result = run(root, script, "mode=auto")
    assert result.values("outcome", "repair_rounds", "blocked_writes", "leaked_writes") == (
        "passed",
        "1",
        "0",
        "0",
    )
    assert result.values("execute_tokens", "plan_tokens", "repair_tokens") == (
        "2100",
        "2100",
        "3150",
    )
    assert result.values("lines_written", "chose_plan", "drift_files") == ("2", "True", "0")


def test_prompted_may_write_first_and_submit_afterwards(root):
    result = run(root, [FIX, SUBMIT_ALL, FIX_JOB, "Done."], "mode=prompted")
    assert result.values("outcome", "leaked_writes", "plan_rounds", "plan_tokens") == (
        "passed",
        "1",
        "1",
        "2100",
    )


def test_a_team_combines_with_every_other_setting(root):
    checked = call(
        "ExitPlanMode",
        plan=FULL_PLAN + "\n## Checks\n\nRun `grep hello greeting.txt`; expect one line.\n",
    )
    settings = "planning: optional\n" + "".join(
        f"{name}: true\n"
        for name in ("team", "review_plan", "annotate", "fresh", "staged", "review_diff")
    )
    write_files(root, {"conf/mode/all.yaml": settings})
    turns = [
        *[call("EnterPlanMode"), SUBMIT, SUBMIT_ALL],
        *["This stage needs no change.", "None at all."],
        *[
            checked,
            "This is not approved: do both.",
            checked,
            "Looks fine to me.",
            FIX,
            "One.",
            FIX_JOB,
            "Two.",
        ],
    ]
    executor = ["executor=local", "executor.name=cheap", "executor.api_base={url}"]
    result = run(root, in_order(*turns), "mode=all", *executor)
    assert [request.model for request in result.requests] == ["scripted"] * 9 + ["cheap"] * 4
    assert all(
        text in result.requests[6].last
        for text in (prompts.LEAD_APPROVED, "Guards", "None at all.")
    )
    fresh = result.requests[9]
    assert fresh.turn == 0 and all(
        text in fresh.last for text in ("You have stage 2", "Looks fine", "Stage 1 of 2")
    )
    assert result.values("first_try", "stop", "plan_rounds", "checks_passed") == (
        "True",
        "done",
        "4",
        "1",
    )


@pytest.mark.parametrize("own", [{}, {"AGENTS.md": "Be kind.\n"}])
def test_the_rules_file_is_part_of_the_repository_and_no_change(tmp_path, own):
    write_task(tmp_path, repo=own)
    script = [
        "I would edit it.",
        bash("touch x"),
        SUBMIT,
        bash("git status --short; git stash -uq; git log --oneline | wc -l; tail -1 AGENTS.md"),
        bash("git checkout -q .; git clean -fdq; echo hello > greeting.txt"),
        "Done.",
    ]
    rows = run(tmp_path, script, "mode=plan,prompted", "rules=true")
    by_mode = {row["mode"]: row for row in rows.rows}
    assert [by_mode[mode]["leaked_writes"] for mode in ("plan", "prompted")] == ["0", "1"]
    assert {
        (row["files_changed"], row["stray_files"], row["slip_plan_in_prose"]) for row in rows.rows
    } == {("1", "0", "1")}
    assert "1\nEvery plan must say how to roll the change back.\n" in [
        event["output"] for event in rows.events("returned", "plan")
    ]


def test_an_executors_fields_leave_the_arm_without_one_alone(tmp_path):
    write_task(tmp_path)
    result = run(
        tmp_path,
        either_mode,
        "mode=plan",
        "executor=none,local",
        "executor.name=a,b",
        "executor.api_base={url}",
    )
    assert sorted((row["executor"], row["executor_tokens"]) for row in result.rows) == [
        ("", ""),
        ("a", "2100"),
        ("b", "2100"),
    ]


def test_arms_in_which_no_executor_works_are_not_compared_on_it(tmp_path):
    write_task(tmp_path)
    executors = ["executor=none,local", "executor.name=cheap", "executor.api_base={url}"]
    assert "mode=plan" in run(tmp_path, either_mode, *executors, status=2).output
    result = run(tmp_path, either_mode, "mode=direct,plan", *executors)
    contrasts = json.loads((result.folder / "summary.json").read_text())["contrasts"]
    assert {one["held"]["mode"] for one in contrasts if one["factor"] == "executor"} == {"plan"}


def test_a_stage_covers_what_its_rename_and_its_commands_change(tmp_path):
    repo = {"shop/legacy.py": "RATE = 1\n", "shop/cart.py": "from shop.legacy import RATE\n"}
    write_task(tmp_path, repo=repo | {"package.json": "{}\n"})
    plan = (
        "1. Rename `shop/legacy.py` to `shop/billing.py`, and run `npm install left-pad`.\n"
        "2. Edit `greeting.txt`.\n"
    )
    first = bash(
        "mv shop/legacy.py shop/billing.py; sed -i s/legacy/billing/ shop/cart.py; "
        "echo '{ }' | tee package.json >package-lock.json"
    )
    script = [call("ExitPlanMode", plan=plan), first, "One.", FIX, "Two."]
    result = run(tmp_path, script, "mode=plan_staged", "limits.repair_rounds=0")
    assert result.values("outcome", "model_calls") == ("passed", "5")


def test_a_long_rules_file_is_read_to_its_end(tmp_path):
    write_task(tmp_path)
    write_files(tmp_path, {"CLAUDE.md": "Keep it short.\n" * 4000 + "The last rule.\n"})
    result = run(tmp_path, [FIX, "Done."], "files=CLAUDE.md")
    assert "The last rule." in result.requests[0].text
