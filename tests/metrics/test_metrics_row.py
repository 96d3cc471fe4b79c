import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planmeter import events as e
from planmeter.columns import FIXED_COLUMNS
from planmeter.metrics.row import measure
from planmeter.metrics.stability import call_profile, likeness
from planmeter.metrics.view import EpisodeView
from support.logs import Log

PLAN = """\
1. Change `a.py` so that the greeting is polite.
2. Run `pytest -q` and expect every test to pass.
"""
SOURCE = "".join(
    f"line number {number:03}\n" for number in range(100)
)  # 16 characters, or 4 tokens, a line
NUMBERED = "".join(
    f"{number:4}\t{line}" for number, line in enumerate(SOURCE.splitlines(keepends=True), 1)
)


def test_what_does_not_apply_to_a_direct_episode_is_empty():
    row = measure(Log().reply("Done.").ended("ungraded"))
    assert list(row)[: len(FIXED_COLUMNS)] == list(FIXED_COLUMNS)
    assert (row["plan_tokens"], row["plan_rounds"], row["repair_rounds"]) == (0, 0, 0)
    empty = "blocked_writes leaked_writes drift_files drift_checks stray_files"
    empty += " completeness verifiability reversibility"
    empty += " protocol_slips slip_write_while_planning"
    empty += " first_try tokens_after_failure well_formed_share chose_plan"
    empty += " checks_promised rollback_held user_tokens"
    assert {name: row[name] for name in empty.split()} == dict.fromkeys(empty.split())


def test_the_manual_names_every_column():
    manual = set(
        re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs/metrics.md").read_text())
    )
    assert set(measure(Log().ended())) - manual == set()


def test_tokens_by_phase_and_model_with_the_users_apart():
    log = Log(mode="plan", executor="cheap").reply(usage=(1, 20, 300, 4000)).plan(PLAN)
    log.reply(actor="user", phase="review", usage=(7, 0, 0, 2), cost_usd=0.5)
    log.reply(model="cheap", cost_usd=0.002).call("Read", fault="invalid_json").step()
    log.reply(model="cheap", purpose="compaction", cost_usd=0.002, accuracy="estimated")
    log.grade(False, repair=True).reply(model="cheap", usage=(50, 0, 0, 5), cost_usd=0.001).grade(
        True
    )
    assert log.values(
        "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"
    ) == (
        351,
        20,
        300,
        4035,
    )
    assert log.values("total_tokens", "plan_tokens", "execute_tokens", "repair_tokens") == (
        4706,
        4431,
        220,
        55,
    )
    assert log.values("cost_usd", "executor_cost_usd", "user_cost_usd") == (0.025, 0.005, 0.5)
    assert log.values("executor_tokens", "user_tokens", "compaction_tokens", "peak_context") == (
        275,
        9,
        110,
        321,
    )
    assert log.values(
        "executor_tool_calls", "executor_malformed_calls", "plan_malformed_calls"
    ) == (1, 1, 0)
    assert log.values("model_calls", "token_accuracy", "tokens_after_failure") == (
        5,
        "estimated",
        55,
    )
    assert log.values("first_try", "repair_rounds") == (False, 1)


def test_an_executor_that_never_took_over_has_no_tokens():
    assert Log(executor="strong").reply().values("executor", "executor_tokens") == ("strong", None)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["plan", "review", "execute", "repair"]),
            st.tuples(*[st.integers(0, 10**6)] * 4),
            st.sampled_from([None, 0.0, 0.25]),
        ),
        min_size=1,
    )
)
def test_every_token_is_counted_once_and_one_unknown_price_empties_the_cost(replies):
    log = Log()
    for phase, usage, cost in replies:
        log.reply(phase=phase, usage=usage, cost_usd=cost)
    costs = [cost for *_, cost in replies]
    assert log.values("total_tokens") == sum(sum(usage) for _, usage, _ in replies)
    assert log.values("total_tokens") == sum(
        log.values("plan_tokens", "execute_tokens", "repair_tokens")
    )
    assert log.values("cost_usd") == (None if None in costs else sum(costs))


@pytest.mark.parametrize(
    ("command", "tokens"),
    [
        ("cat a.py", 400),
        ("cd /workspace && cat -n './a.py' 2>&1", 400),
        ("sed -n '1,100p' /workspace/a.py", 400),
        ("head -n 100 a.py | grep line", 400),
        ("cat b.py", 0),
        ("cd lib && cat a.py", 0),
        ("cat a.py > b.py", 0),
        ("echo cat a.py", 0),
    ],
)
def test_a_shell_read_is_a_reread_where_its_path_is_plain(command, tokens):
    assert (
        Log().turn("Read", "a.py", NUMBERED).run(command, SOURCE).values("reread_tokens") == tokens
    )


def test_the_next_page_is_no_reread_and_a_read_after_a_change_is_apart():
    log = (
        Log({"a.py": SOURCE}).turn("Read", "a.py", SOURCE[:800]).turn("Read", "a.py", SOURCE[800:])
    )
    assert log.values("reread_tokens", "reread_changed_tokens") == (0, 0)
    log.write({"a.py": SOURCE + "new\n"}).turn("Read", "a.py", SOURCE[:800]).turn(
        "Read", "a.py", SOURCE[:160]
    )
    assert log.values("reread_tokens", "reread_changed_tokens") == (40, 200)


@pytest.mark.parametrize(
    "edit", [("Edit", "a.py"), ("Bash", "sed -i '$a new' a.py"), ("Bash", "./generate")]
)
@pytest.mark.parametrize(
    ("order", "tokens"), [("er", (400, 400)), ("re", (400, 400)), ("rer", (800, 400))]
)
def test_an_edit_and_a_read_in_one_reply_count_in_their_order(edit, order, tokens):
    log = Log({"a.py": SOURCE}).turn("Read", "a.py", SOURCE).reply()
    for letter in order:
        log.call(*{"e": edit, "r": ("Bash", "cat a.py", SOURCE)}[letter])
    log.step({"a.py": SOURCE + "new\n"})
    if order == "er":
        assert log.values("reread_tokens", "reread_changed_tokens") == (0, 400)
    log.turn("Read", "a.py", SOURCE)
    assert log.values("reread_tokens", "reread_changed_tokens") == tokens


def test_one_command_that_fails_still_rereads_each_file_as_changed_or_not():
    other = SOURCE[:160].upper()
    log = Log({"a.py": SOURCE}).turn("Read", "a.py", SOURCE).turn("Read", "b.py", other)
    log.write({"a.py": SOURCE + "new\n"}).run("cat a.py b.py gone.py", f"{SOURCE}\n{other}", 1)
    assert log.values("reread_tokens", "reread_changed_tokens") == (40, 400)


@pytest.mark.parametrize("write", [("Edit", "/plans/plan.md"), ("Bash", "date >> /plans/plan.md")])
def test_a_file_outside_the_repository_can_change_too(write):
    read = ("Read", "/plans/plan.md", SOURCE)
    log = Log(mode="plan").turn(*read).turn(*write).turn(*read)
    assert log.values("reread_tokens", "reread_changed_tokens", "repeated_calls") == (0, 400, 0)


def test_faults_and_problems_are_counted_apart():
    log = Log()
    for fault in ("invalid_json", "wrong_schema", "unknown_tool", "written_as_text", "truncated"):
        log.turn("Read", arguments=fault, fault=fault)
    log.turn("Edit", "a.py", problem="edit_missed").turn(
        "Read", "b.py", problem="no_such_path"
    ).run(exit_code=1)
    row = measure(log.reply(quirks=["no id"]).ended())
    assert [count for name, count in row.items() if name.startswith("fault_")] == [1] * 5
    assert (row["tool_calls"], row["malformed_calls"], row["well_formed_share"]) == (8, 5, 3 / 8)
    assert (row["edits_missed"], row["missing_paths"], row["server_quirks"]) == (1, 1, 1)


def test_a_call_is_repeated_only_if_nothing_changed_in_between():
    assert (
        Log()
        .run()
        .write({"a.py": "x"}, "Bash")
        .run()
        .grade(False, repair=True)
        .run()
        .values("repeated_calls")
        == 0
    )
    assert Log().run().turn("Read", "a.py").run().run().values("repeated_calls") == 2
    reordered = (
        Log().turn("Grep", arguments={"a": 1, "b": 2}).turn("Grep", arguments={"b": 2, "a": 1})
    )
    assert reordered.values("repeated_calls") == 1
    one_reply = Log().run().reply().call("Bash", "sed -i s/a/b/ a.py").call("Bash", "pytest")
    assert one_reply.step({"a.py": "b"}).values("repeated_calls") == 0


@pytest.mark.parametrize("refused", [True, False])
def test_the_same_writes_are_the_same_slips_whether_or_not_they_are_refused(refused):
    log = Log(mode="plan").reply()
    log.call("Write", "/tmp/try.py", problem="blocked_write" if refused else None)
    for path in ("a.py", "b.py"):
        log.call("Bash", f"date > {path}", f"bash: {path}: Read-only file system" * refused)
    log.step({} if refused else {"a.py": "x", "b.py": "x"})
    assert log.values("slip_write_while_planning") == 2


def test_writes_while_planning():
    log = Log(mode="plan").turn("Write", "/plans/plan.md").turn("Write", ".claude/plans/idea.md")
    log.run(
        "pytest",
        "  /lib/cache.py:4: PytestCacheWarning: [Errno 30] Read-only file system: '.pytest_cache'",
    )
    assert log.values("slip_write_while_planning", "blocked_writes", "leaked_writes") == (0, 0, 0)
    log.turn("Edit", "a.py", problem="blocked_write").run(
        "echo x > f", "bash: f: Read-only file system", 1
    )
    log.write({"a.py": "x"}).write({"a.py": "y", "b.py": "y"}, "Bash").plan(PLAN).write(
        {"c.py": "z"}
    )
    assert log.values("slip_write_while_planning", "blocked_writes", "leaked_writes") == (4, 1, 2)


@pytest.mark.parametrize(
    ("command", "slips"),
    [
        ("echo hi > scratch.txt", 1),
        ("cat >> /workspace/a.py <<'END'\nx\nEND", 1),
        ("sed -i s/a/b/ a.py", 1),
        ("cd src && rm -f old.py", 1),
        ("pytest -q 2>&1 >/dev/null", 0),
        ("python -c 'print(2 > 1)'", 0),
        ("mkdir -p /tmp/notes; cp a.py /tmp/notes", 0),
    ],
)
def test_a_command_that_a_program_refused_is_a_slip_if_it_would_write(command, slips):
    log = Log(mode="plan").turn("Bash", command, problem="failed")
    assert log.values("slip_write_while_planning", "blocked_writes") == (slips, 0)


@pytest.mark.parametrize(
    ("question", "slips"),
    [
        ("Is the plan OK?", 1),
        ("Does this plan look good to you?", 1),
        ("Shall I proceed?", 1),
        ("Do you approve of my plan?", 1),
        ("Would you like me to proceed with the implementation?", 1),
        ("这个计划可以吗？", 1),
        ("Should I proceed with Redis or with Memcached?", 0),
        ("Should I start the counter at zero?", 0),
        ("Is it OK to drop the old column?", 0),
        ("Which plan do free users get?", 0),
        ("Which approach do you prefer: a flag or a new route?", 0),
    ],
)
def test_asking_for_approval_is_a_slip_and_a_real_question_is_not(question, slips):
    for arguments in ({"question": question}, {"questions": [{"question": question}]}):
        assert (
            Log(mode="plan")
            .turn("AskUserQuestion", arguments=arguments)
            .values("slip_asked_for_approval")
            == slips
        )


def test_restating_the_plan_instead_of_acting():
    def slips(log):
        return log.values("slip_restated_plan")

    assert slips(Log(mode="plan").plan(PLAN).reply("Here is the plan:\n" + PLAN)) == 1
    assert slips(Log(mode="plan").plan(PLAN).reply(PLAN).call("Read", "a.py").step()) == 0
    assert slips(Log(mode="plan").plan(PLAN).reply("I cannot work on that repository.")) == 0
    assert slips(Log(mode="plan").plan(PLAN).write({"a.py": "x"}).reply(PLAN)) == 0
    assert slips(Log(mode="plan", task={"kind": "question"}).plan(PLAN).reply(PLAN)) == 0


def test_planning_a_question_is_a_slip_and_answering_it_is_not():
    question = {"kind": "question"}
    assert Log(mode="auto", planning="optional", task=question).plan(PLAN).values(
        "protocol_slips", "chose_plan"
    ) == (
        1,
        True,
    )
    assert Log(mode="auto", planning="optional", task=question).reply().values(
        "protocol_slips", "chose_plan"
    ) == (
        0,
        False,
    )
    assert Log(mode="plan", task=question).reply("It is 42.").values("protocol_slips") == 0


def test_recorded_slips_join_the_derived_ones():
    log = (
        Log(mode="plan")
        .add(e.Slipped, kind="empty_plan")
        .turn("Write", "a.py", problem="blocked_write")
    )
    assert log.values("protocol_slips", "slip_empty_plan", "plan_rounds") == (2, 1, 0)


def test_the_users_effort_leaves_out_automatic_approval_and_the_lead():
    log = Log(mode="plan").add(
        e.UserResponded, to="question", decision="answer", words_read=9, disclosed=["cache"]
    )
    log.plan(PLAN, "revise", words_read=20, disclosed=["cache", "jobs"]).plan(PLAN).plan(
        PLAN, actor="lead", words_read=20
    )
    log.grade(False).add(
        e.UserResponded, to="failure", decision="revise", words_read=3, disclosed=["clients"]
    )
    assert log.values("user_questions", "user_turns", "user_words") == (1, 3, 32)
    assert log.values("disclosed", "disclosed_early", "plan_rounds", "plan_rejections") == (
        3,
        2,
        3,
        1,
    )


def test_stray_files_are_existing_ones_that_no_solution_touches():
    files = dict.fromkeys(["a.py", "b.py", "c.py", "d.py", "tests/test_a.py"], "old\n")
    solutions = [
        [e.FileFootprint(path=path, status="modified", lines=1)] for path in ("a.py", "b.py")
    ]
    log = Log(files, task={"solutions": solutions}).write(
        dict.fromkeys([*files, "new.py"], "new\n")
    )
    assert log.write({"d.py": "old\n"}).values("stray_files", "files_changed") == (1, 5)


def test_the_calls_that_plan_mode_dictates_add_no_likeness():
    log = (
        Log(mode="plan")
        .turn("Write", "/plans/plan.md")
        .turn("Edit", "/home/agent/.claude/plans/a.md")
    )
    log.turn("ExitPlanMode").turn("Read", "plans/model.py").run("cd api && DEBUG=1 pytest -q")
    assert call_profile(EpisodeView(log.ended())) == {"Read plans/model.py": 1, "Bash pytest": 1}


def test_neither_a_launcher_nor_a_to_do_list_bears_on_likeness():
    log = Log().turn("TodoWrite").run("export A=1; timeout 60 python3 -m pytest")
    log.run("source .venv/bin/activate && pytest").run("timeout 60 uv run ruff check")
    assert call_profile(EpisodeView(log.ended())) == {"Bash pytest": 2, "Bash ruff": 1}


def test_likeness_is_the_mean_share_of_calls_in_common():
    assert likeness([{"Read a": 2, "Edit a": 1}, {"Read a": 1, "Edit a": 1, "Bash ls": 1}]) == [
        0.5,
        0.5,
    ]
    assert likeness([{"Read a": 1}, {"Read a": 1}, {"Read b": 1}]) == [0.5, 0.5, 0]
    assert likeness([{"Read a": 1}]) == [None]
    assert likeness([{}, {}]) == [None, None]
