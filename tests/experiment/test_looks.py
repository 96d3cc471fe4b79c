"""`until=decided` at a stated value: planned looks, their verdicts, and the proposed design."""

import random
import re
from collections import Counter

import pytest

from planmeter.experiment.config.compose import configure
from planmeter.experiment.estimate.design import propose
from planmeter.experiment.runner.run import start
from planmeter.experiment.runner.runtime import Job
from planmeter.experiment.runner.scheduling.order import blocks, planned_looks, task_order
from planmeter.experiment.runner.scheduling.stopping import EarlyStop
from planmeter.report.write import write_report
from support.cli import planmeter
from support.endpoint import Endpoint
from support.project import SUBMIT, either_mode, local, read_rows, write_task
from support.running import NO_PROBE_COST, PRICE, summary
from support.tables import around, episodes, passes_if, read_report, report_on

LOCAL = ["model=local", "model.name=m", "model.api_base=http://127.0.0.1:9/v1", *PRICE]
LOOKS = ["task=t*", "until=decided", "value_usd=1"]
TASKS = 48


@pytest.fixture(scope="module")
def many_tasks(tmp_path_factory):
    root = tmp_path_factory.mktemp("looks")
    for number in range(TASKS):
        write_task(root, f"t{number:02}")
    return root


@pytest.fixture
def root(many_tasks, monkeypatch):
    monkeypatch.chdir(many_tasks)
    return many_tasks


def planning_is_dear(request):
    turn = either_mode(request)
    return turn | {"usage": (1000, 0, 1000)} if turn == SUBMIT else turn


def test_a_run_that_stops_early_keeps_its_verdict_and_rule(root, tmp_path):
    out = tmp_path / "run"
    with Endpoint(planning_is_dear, probe=NO_PROBE_COST) as endpoint:
        more = [*local(endpoint), *PRICE, "concurrency=32", "sandbox=bubblewrap", f"out={out}"]
        planmeter("run", *LOOKS, *more, cwd=root)
        first, rows = summary(out), read_rows(out)
        planmeter("resume", str(out), "repeats=2", cwd=root)
    [decision], [verdict] = first["decisions"], first["verdicts"]
    assert (decision["look"], decision["tasks"], decision["answer"]) == (1, 12, "lower")
    assert (verdict["status"], verdict["alpha"], verdict["tasks"]) == ("worse", 0.001, 12)
    report = (out / "report.md").read_text()
    assert "early: plan against direct with scripted after 12 tasks." in report
    assert len(first["rules"]) == 1 and first["missing_episodes"] == 0
    # Though there was room for more, nothing was started beyond the look.
    looked_at = task_order(configure([*LOOKS, *LOCAL]).config)[:12]
    assert Counter(row["task"] for row in rows) == dict.fromkeys(looked_at, 2)
    assert read_rows(out) == rows and summary(out)["verdicts"] == first["verdicts"]
    write_report([out / "episodes.csv"], tmp_path / "later", value=1)
    later = read_report(tmp_path / "later").summary
    assert (later["verdicts"], later["rules"]) == (first["verdicts"], first["rules"])


def play(overrides, cost, shuffle=False):
    """Run what the stopping rule asks for, with made-up rows. Returns it, and the rows."""
    config = configure([*LOOKS, *overrides, *LOCAL]).config
    schedule = planned_looks(config)
    stop, rows = EarlyStop(config, schedule), {}
    jobs = [job for block in blocks(config, schedule) for job in block]
    if shuffle:
        random.Random(0).shuffle(jobs)
    while due := [job for job in jobs if job not in rows and stop.is_due(job)]:
        job, arm = due[0], config.arms[due[0].arm]
        names = {"task": job.task, "mode": arm.name, "variant": arm.variant, "repeat": job.repeat}
        rows[job] = names | {"outcome": "passed", "cost_usd": cost(arm.factors, job.task)}
        rows[job] |= schedule.cells()[schedule.look_of(job.task, job.repeat)]
        stop.look(rows)
    return stop, list(rows.values())


def dear_with_rules(factors, task):
    """Planning is far dearer with rules, and without them it is dearer or cheaper by turns."""
    if factors["mode"] == "direct":
        return 1.0
    return 9.0 if factors["rules"] == "true" else (0.2, 1.8)[int(task[1:]) % 2]


def test_each_comparison_is_judged_at_the_last_look_that_both_its_arms_reached(root, tmp_path):
    stop, rows = play(["rules=false,true"], dear_with_rules)
    [decision] = stop.decisions
    assert (decision.contrast.held["rules"], decision.look) == ("true", 1)
    found = report_on(tmp_path, rows, value=1).summary
    tests = [(one["alpha"], one["tasks"]) for one in found["verdicts"]]
    assert sorted(tests) == [(0.001, 12), (0.035, TASKS)]
    assert {(one["alpha"], one["tasks"]) for one in found["other_verdicts"]} == {(0.001, 12)}
    assert len(found["rules"]) == 1


def test_the_order_in_which_episodes_finish_plays_no_part(root):
    runs = [play(["rules=false,true"], dear_with_rules, shuffle) for shuffle in (False, True)]
    assert runs[0][0].decisions == runs[1][0].decisions
    assert sorted(map(repr, runs[0][1])) == sorted(map(repr, runs[1][1]))


@pytest.mark.parametrize("tasks", [1, 5, 7, 12, 16, 17])
def test_a_run_too_small_for_the_first_looks_runs_every_task(root, tasks):
    stop, rows = play([f"sample={tasks}"], lambda factors, task: 1.0)
    assert len(rows) == 2 * tasks and not stop.decisions


def test_a_look_does_not_wait_for_a_task_that_is_skipped(root):
    config = configure([*LOOKS, *LOCAL]).config
    stop, (skipped, *tasks) = EarlyStop(config, planned_looks(config)), task_order(config)[:12]
    rows = {
        Job(task, arm, 1): {"task": task, "mode": mode, "outcome": "passed", "cost_usd": cost}
        for task in tasks
        for arm, (mode, cost) in enumerate([("direct", 1), ("plan", 9)])
    }
    stop.look(rows)
    assert not stop.decisions
    stop.skip(skipped)
    stop.look(rows)
    assert [one.tasks for one in stop.decisions] == [11]
    assert stop.schedule.cells()[1]["look_episodes"] == 11


def test_a_weakened_plan_is_watched_against_the_whole_one(root, tmp_path):
    for number in range(TASKS):
        (tmp_path / f"t{number:02}.md").write_text("# Plan\n\n1. Edit it.\n2. Test it.\n")
    sweep = ["mode=direct,plan_given", f"plans={tmp_path}", "weaken=none,outline"]
    stop, rows = play(
        sweep, lambda arm, _: 5 ** (arm["mode"] != "direct") * len(arm["weaken"]) ** 3
    )
    assert {one.contrast.factor for one in stop.decisions} == {"mode", "weaken"}
    assert len(rows) == 3 * 12


def looked(rows, size):
    """The rows, with a look after every `size` tasks."""
    looks = [int(row["task"][1:]) // size + 1 for row in rows]
    cells = ({"look": look, "look_episodes": look * size} for look in looks)
    return [row | cell for row, cell in zip(rows, cells, strict=True)]


def a_narrow_win(tasks):
    """Planning wins at 5%, and not at 0.4%."""
    direct = episodes("direct", tasks, 1, outcome=passes_if(lambda task, _: task >= 7))
    return direct + episodes("plan", tasks, 1, cost_usd=around(1))


def test_a_win_at_five_percent_is_none_at_an_early_look(tmp_path):
    plain = report_on(tmp_path, a_narrow_win(40), value=100)
    early = report_on(tmp_path, looked(a_narrow_win(40), 20), value=100)
    assert (plain.verdicts, early.verdicts) == (["better"], ["not_enough_evidence"])
    assert plain.effects["pass_rate"]["low"] > 0 > early.effects["pass_rate"]["low"]
    assert plain.summary["rules"] and not early.summary["rules"]


def test_repairs_saved_have_the_wider_interval_of_a_look(tmp_path):
    rows = [row | {"repair_rounds": int(row["outcome"] == "failed")} for row in a_narrow_win(40)]
    assert "no clear saving" not in report_on(tmp_path, rows, value=100).markdown
    assert "no clear saving" in report_on(tmp_path, looked(rows, 20), value=100).markdown


def test_a_look_that_was_cut_short_is_not_taken(tmp_path):
    [verdict] = report_on(tmp_path, looked(a_narrow_win(50), 20), value=100).summary["verdicts"]
    assert (verdict["alpha"], verdict["tasks"]) == (0.004, 40)


def test_a_stop_with_no_value_makes_other_factors_stricter(tmp_path):
    rows = [row | {"mode": "direct", "model": row["mode"]} for row in a_narrow_win(40)]
    for stopped_on, status in [("model", "better"), ("mode", "not_enough_evidence")]:
        marked = [row | {"stopped_on": stopped_on} for row in rows]
        assert report_on(tmp_path, marked, value=100).verdicts == [status]


def test_a_proposal_keeps_to_the_budget_and_takes_tasks_before_repeats():
    draw = random.Random(0)
    for _ in range(200):
        available, affordable = draw.randint(1, 400), draw.uniform(0, 900)
        found = propose(available, affordable, draw.choice([None, 0.1, 0.3]), has_value=True)
        if found is None:
            assert available < 5 or affordable < 7
            continue
        assert 5 <= found.tasks <= available and found.tasks * found.repeats <= affordable
        assert not found.looks or found.looks[-1] == found.tasks
    assert propose(500, 200, None, has_value=True).looks == [40, 80, 120, 160]
    assert propose(20, 80, None, has_value=False).repeats == 3
    rough, fine = (propose(2000, 1e9, wanted, has_value=True) for wanted in (0.2, 0.1))
    assert (rough.repeats, fine.repeats) == (1, 1) and 3.5 < fine.tasks / rough.tasks < 4.5


def test_a_dry_run_proposes_a_design_that_costs_what_it_says(root, capsys):
    def dry_run(*more):
        start(["task=t*", "value_usd=5", "dry_run=true", *LOCAL, *more])
        return capsys.readouterr().out

    budget = float(re.search(r"about \$([\d,.]+) \(", dry_run())[1].replace(",", "")) // 2
    said = dry_run(f"budget_usd={budget}", "precision=0.1")
    design = re.search(r"sample=\d+ repeats=1 until=decided", said)[0]
    cost = re.search(r"it costs about \$([\d,.]+\d)", said)[1]
    assert 0.7 * budget < float(cost.replace(",", "")) <= budget and "precision=0.1" in said
    assert f"about ${cost} (" in dry_run(*design.split())
