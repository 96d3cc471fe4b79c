import random
import re
from xml.etree import ElementTree

import pytest
from scipy.stats import fisher_exact

from planmeter.analysis.gate.regression import Tolerances
from planmeter.errors import InputError
from planmeter.report.gate.compare import run_gate
from planmeter.report.gate.output import to_markdown
from planmeter.runs.folder import Manifest, RunFolder
from support.cli import planmeter
from support.logs import Log
from support.tables import around, episodes, passes_if, save

USUAL = {
    "cost_usd": around(1),
    "tool_calls": 20,
    "malformed_calls": 0,
    "leaked_writes": 0,
    "completeness": around(0.8),
}


def suite(mode="plan", repeats=3, **changes):
    return episodes("direct", 24, repeats) + episodes(mode, 24, repeats, **USUAL | changes)


def gate(folder, base, new, conditions=((), ()), **tolerances):
    return run_gate(
        save(folder / "base.csv", base),
        save(folder / "new.csv", new),
        conditions,
        Tolerances(**tolerances),
    )


def unseen(found):
    """The metrics that had too little data."""
    return {check.metric.name for check in found.checks if check.status == "unseen"}


THREE_BREAK = passes_if(lambda task, _: task >= 3)


@pytest.mark.parametrize(
    ("change", "metrics", "tolerance"),
    [
        ({"outcome": THREE_BREAK}, ["pass_rate", "broken_tasks"], {"passes": 0.2}),
        (
            {"outcome": passes_if(lambda task, repeat: repeat or task % 2)},
            ["pass_rate"],
            {"passes": 0.2},
        ),
        ({"cost_usd": around(1.2)}, ["cost_usd", "bill_usd"], {"cost": 0.25}),
        (
            {"cost_usd": around(lambda task: 5 if task < 2 else 1)},
            ["bill_usd", "cost_usd"],
            {"cost": 0.4},
        ),
        ({"malformed_calls": lambda _, repeat: repeat}, ["malformed_share"], {"stability": 0.1}),
        (
            {"leaked_writes": lambda task, repeat: int(task == repeat == 0)},
            ["leaked_writes"],
            {"leaks": 1},
        ),
        ({"completeness": around(0.6)}, ["completeness"], {"scores": 0.3}),
    ],
)
def test_a_regression_fails_unless_tolerated_and_its_reverse_passes(
    tmp_path, change, metrics, tolerance
):
    found = gate(tmp_path, suite(), suite(**change))
    assert found.status == 1 and {check.metric.name for check in found.regressions} == set(metrics)
    assert gate(tmp_path, suite(), suite(**change), **tolerance).status == 0
    assert gate(tmp_path, suite(**change), suite()).status == 0


def test_noise_seldom_fails_it_and_never_hides_three_broken_tasks(tmp_path):
    draw = random.Random(3)

    def noisy(first_three):
        outcome = passes_if(lambda task, _: first_three if task < 3 else draw.random() < 0.5)
        return suite(outcome=outcome, cost_usd=lambda *_: draw.lognormvariate(0, 0.5))

    assert sum(gate(tmp_path, noisy(True), noisy(True)).status == 1 for _ in range(60)) <= 5
    assert all(gate(tmp_path, noisy(True), noisy(False)).status == 1 for _ in range(20))


@pytest.mark.parametrize(("repeats", "failures"), [(9, 4), (3000, 1030)])
def test_on_one_task_the_test_of_passes_is_fishers(tmp_path, repeats, failures):
    base = episodes("plan", 1, repeats, outcome=passes_if(lambda _, repeat: repeat % 3))
    new = episodes("plan", 1, repeats, outcome=passes_if(lambda _, repeat: repeat >= failures))
    expected = fisher_exact(
        [[repeats - failures, failures], [repeats * 2 // 3, repeats // 3]], "less"
    ).pvalue
    assert gate(tmp_path, base, new).checks[0].p == pytest.approx(expected, abs=0.02)


def test_with_one_repeat_it_names_the_tasks_and_what_it_could_not_see(tmp_path):
    found = gate(
        tmp_path, suite(repeats=1), suite(repeats=1, outcome=THREE_BREAK, completeness=None)
    )
    assert found.status == 3
    assert "t00, t01, t02" in to_markdown(found) and "repeats=3" in to_markdown(found)
    assert "completeness" in unseen(found)


def test_one_leak_in_a_mode_that_stops_no_write_is_noise(tmp_path):
    leak = suite("prompted", leaked_writes=lambda task, repeat: int(task == repeat == 0))
    assert gate(tmp_path, suite("prompted"), leak).status == 0


@pytest.mark.parametrize(
    ("new", "missing", "named"),
    [
        (suite(outcome=lambda task, repeat: "passed" if task or repeat else "error"), 0, "resume"),
        (suite(outcome="error"), 24, "resume"),
        (suite()[:-3], 1, "t23"),
        (episodes("direct", 24), 24, "t00"),
        (suite(outcome="ungraded"), 24, "t00"),
        (suite(task_version="2"), 24, "t00"),
    ],
)
def test_an_incomplete_new_never_passes(tmp_path, new, missing, named):
    found = gate(tmp_path, suite(task_version="1"), new)
    assert (found.status, len(found.matched.missing)) == (3, missing)
    assert named in " ".join(found.gaps) and named in to_markdown(found)


def test_each_reason_for_a_missing_task_is_told_apart(tmp_path):
    changes = [{"outcome": "error"}, {"outcome": "ungraded"}, {"task_version": "2"}]
    base = episodes("plan", 5, 1, task_version="1")
    new = [row | change for row, change in zip(base, [{}, *changes], strict=False)]
    assert len({why for _, _, why in gate(tmp_path, base, new).matched.missing}) == 4


def test_set_ups_are_matched_or_chosen_and_never_pooled(tmp_path):
    both = episodes("plan", model="a", cost_usd=around(1))
    both += episodes("plan", model="b", cost_usd=around(3))
    assert gate(tmp_path, both, both).status == 0
    assert gate(tmp_path, both, both, (["model=a"], ["model=b"])).status == 1
    with pytest.raises(InputError, match="--base model=VALUE"):
        gate(tmp_path, both, episodes("plan", model="c"))
    with pytest.raises(InputError, match="'z'"):
        gate(tmp_path, both, both, (["model=z"], []))
    with pytest.raises(InputError, match=r"base\.csv"):
        gate(tmp_path, suite(outcome="error")[72:], both)


def test_what_is_missing_is_named_by_its_set_up_and_stays_text_on_a_terminal(tmp_path):
    odd = "[bold]:smile:\x1b[2J"
    both = episodes("plan", model="a") + episodes("plan", model=odd)
    sources = save(tmp_path / "a.csv", both), save(tmp_path / "b.csv", both[:-3])
    said = planmeter("compare", *sources, status=3).stdout
    assert re.search(re.escape("[bold]:smile: [2J: plan") + ".*t11", said)
    assert "\x1b" not in said


def test_stored_runs_show_their_settings_and_whether_they_finished(tmp_path):
    for name, planned in (("base", 1), ("new", 2)):
        log = Log().reply()
        log.events[0].settings["limits"] = {"turns": 10 * planned}
        RunFolder.create(tmp_path / name, Manifest(planned=planned)).write_episode(
            "one", log.ended()
        )
    found = run_gate(tmp_path / "base", tmp_path / "new", ((), ()), Tolerances())
    assert found.status == 3 and found.differences == [("limits.turns", "10", "20")]


def test_the_command_writes_markdown_and_junit_and_spares_its_sources(tmp_path):
    base = save(tmp_path / "base.csv", [row | {"agent_version": "4.9"} for row in suite()])
    broken = [row | {"agent_version": "4.10"} for row in suite(outcome=THREE_BREAK)]
    compare = "compare", base, save(tmp_path / "new.csv", broken)
    files = "--junit", tmp_path / "j.xml", "--markdown=~/m.md"  # which no shell expands
    said = planmeter(*compare, *files, cwd=tmp_path, env={"HOME": str(tmp_path)}, status=1).stdout
    assert "t00, t01, t02" in said and re.search(r"agent_version +4\.9 +4\.10", said)
    assert "$1.00" in said and not re.search(r"\\|\*\*|##", said)
    markdown = (tmp_path / "m.md").read_text()
    assert "| agent_version | 4.9 | 4.10 |" in markdown and "\\$1.00" in markdown
    junit = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert junit.get("failures") == "4" == str(len(junit.findall(".//failure")))
    planmeter(*compare, "--tolerance", "passes=15%")
    before = base.read_bytes()
    assert base.name in planmeter(*compare, "--junit", base, status=2).stderr
    assert base.read_bytes() == before
    assert "'passes'" in planmeter(*compare, "--tolerance", "pass=1", status=2).stderr


def test_a_setup_that_only_new_has_is_not_passed_untested(tmp_path):
    both = suite(agent_version="1") + suite(agent_version="2", leaked_writes=1)
    with pytest.raises(InputError, match="agent_version=2"):
        gate(tmp_path, suite(agent_version="1"), both)


def test_what_base_cannot_gate_is_named(tmp_path):
    base = suite(outcome=lambda task, _: "passed" if task else "error", leaked_writes=None)
    found = gate(tmp_path, base, suite())
    tasks, errors = found.ungated
    assert "t00" in tasks and "3" in errors and "planmeter resume" in errors
    assert "make BASE anew" in errors and "BASE_RUN" not in errors  # it is a CSV
    assert "t00" in to_markdown(found) and "leaked_writes" in unseen(found)


def test_an_unfinished_run_does_not_pass_through_its_csv(tmp_path):
    run = RunFolder.create(tmp_path / "run", Manifest(planned=3))
    run.write_episode("first", Log().reply().ended())
    planmeter("report", run.path)
    table = run.path / "episodes.csv"
    assert "2 episodes" in planmeter("compare", table, table, status=3).stdout
    assert "cost" in planmeter("compare", table, table, "--tolerance", "cost=10", status=2).stderr


def test_only_the_chosen_rows_can_make_new_incomplete(tmp_path):
    both = suite(agent_version="1") + suite(agent_version="2")
    both = [row | {"run_lacks": 5 if row.get("agent_version") == "1" else None} for row in both]
    assert gate(tmp_path, both, both, (["agent_version=1"], ["agent_version=2"])).status == 0
    assert gate(tmp_path, both, both, (["agent_version=2"], ["agent_version=1"])).status == 3
