"""What a report and the gate say of how a run was made."""

import json
import re
import shutil
from html import unescape
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from planmeter.report.write import write_report
from support.cli import planmeter
from support.project import FIX, FULL_PLAN, either_mode, read_rows, run, write_task
from support.running import PRICE
from support.tables import episodes, read_report, save

RELEASED = Path(__file__).parents[1] / "data/format-1/run"


def methods(out):
    found = re.search(r"<h2>Methods</h2>.*?<p[^>]*>(.*?)</p>", read_report(out).html, re.DOTALL)
    return unescape(found[1]) if found else ""


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    root = tmp_path_factory.mktemp("methods")
    for name in ("t1", "t2", "t3"):
        write_task(root, name)
    design = ["task=t*", "sample=2", "seed=7", "mode=direct,plan", "until=decided", "value_usd=20"]
    settings = ["model.temperature=0.25", "limits.turns=37", "sandbox=bubblewrap", *PRICE]
    return run(root, either_mode, *design, *settings).folder


def test_the_methods_give_the_design_that_ran_and_no_path(stopped):
    said = methods(stopped)
    facts = ["4 episodes", "2 tasks", "sample of 2", "was 7", "0.25", "37 ", "0.035", "$20.00"]
    assert [fact for fact in facts if fact not in said] == []
    assert "We ran 4 episodes" in read_report(stopped).markdown
    assert str(stopped.parent) not in said and "127.0.0.1" not in said


def test_a_harbor_set_is_named_as_it_was_typed(stopped, tmp_path):
    out = shutil.copytree(stopped, tmp_path / "run")
    config = yaml.safe_load((out / "config.yaml").read_text())
    for name, task in config["tasks"].items():
        task["source"] = f"harbor-task:owner/{name}@sha256:{'0' * 64}"
    (out / "config.yaml").write_text(yaml.safe_dump(config))
    manifest = json.loads((out / "run.json").read_text())
    manifest["command"] = ["planmeter", "run", "task=harbor:owner/set@2"]
    (out / "run.json").write_text(json.dumps(manifest))
    write_report([out], out)
    assert "harbor:owner/set@2" in methods(out) and "sha256" not in methods(out)


def test_the_methods_say_what_the_arms_were_given(stopped, tmp_path):
    out = shutil.copytree(stopped, tmp_path / "run")
    config = yaml.safe_load((out / "config.yaml").read_text())
    first, second = config["arms"]
    first |= {"hints": True, "files": "/home/someone/skills"}
    second |= {"hints": True, "plans": "/home/someone/pilot@lab/big", "weaken": "no_checks"}
    second["mode"]["given"] = True
    (out / "config.yaml").write_text(yaml.safe_dump(config))
    write_report([out], out)
    said = methods(out)
    facts = ["pilot, where lab/big", "without its checks", "every arm, the prompt", "from skills"]
    assert [fact for fact in facts if fact not in said] == []
    assert "someone" not in said and "supplied" not in methods(stopped)


def test_a_swept_file_is_named_without_its_path(tmp_path):
    write_task(tmp_path)
    (tmp_path / "terse.md").write_text("Be brief.\n")
    files = f"files=bare,{tmp_path}/terse.md"
    said = methods(run(tmp_path, [FIX, "Done."], files, "sandbox=bubblewrap").folder)
    assert "files (bare and terse.md)" in said


def test_a_released_run_has_methods_with_its_own_version(tmp_path):
    out = shutil.copytree(RELEASED, tmp_path / "run")
    write_report([out], out)
    assert "planmeter 0.1.0" in methods(out)


def test_a_table_does_not_say_how_it_was_made(stopped, tmp_path):
    write_report([stopped / "episodes.csv"], tmp_path)
    assert not methods(tmp_path)


def test_the_gate_shows_that_planmeter_itself_changed(stopped, tmp_path):
    base = shutil.copytree(stopped, tmp_path / "base")
    config = yaml.safe_load((base / "config.yaml").read_text())
    config["conditions"]["planmeter's prompts"] = "0123456789ab"
    (base / "config.yaml").write_text(yaml.safe_dump(config))
    assert "0123456789ab" in planmeter("compare", str(base), str(stopped), cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("base_columns", "new_columns", "status"),
    [
        ({}, {"verifiability": 0.6}, 0),
        ({}, {"verifiability": 0.3}, 3),
        ({}, {"verifiability": 0.3, "outcome": "failed"}, 1),
        ({"plan_reader": "rules"}, {"verifiability": 0.3}, 1),
        ({"planmeter_version": "0.2.0"}, {"verifiability": 0.3}, 3),
        ({"planmeter_version": "0.3.0"}, {"verifiability": 0.3}, 1),
    ],
)
def test_scores_by_another_releases_rules_show_no_regression(
    tmp_path, base_columns, new_columns, status
):
    old = episodes("plan", call_likeness=1, verifiability=0.6, **base_columns)
    now = episodes("plan", call_likeness=1, planmeter_version="0.3.0", **new_columns)
    sides = save(tmp_path / "base.csv", old), save(tmp_path / "new.csv", now)
    said = planmeter("compare", *sides, status=status).stdout
    assert ("0.1.0" in said) == (not base_columns)
    assert ("0.2.0" in said) == ("0.2.0" in base_columns.values())


def test_a_csv_says_which_release_measured_it(stopped):
    assert {row["planmeter_version"] for row in read_rows(stopped)} == {version("planmeter")}


def test_the_whole_spend_of_a_run_and_a_table_is_not_below_their_episodes(stopped, tmp_path):
    table = save(tmp_path / "own.csv", episodes("direct", 2, 1, cost_usd=500))
    write_report([stopped, table], tmp_path / "out")
    scope = re.search(r'class="scope">(.*)', read_report(tmp_path / "out").html)[1]
    sums = [float(usd.replace(",", "")) for usd in re.findall(r"\$([\d,]+\.\d+)", scope)]
    assert min(sums) >= 1000


def test_a_note_on_the_design_is_printed_once_and_heads_the_report(tmp_path):
    (write_task(tmp_path) / "plan.md").write_text(FULL_PLAN)
    result = run(tmp_path, [FIX, "Done."], "mode=plan_given", "sandbox=bubblewrap")
    assert result.output.count("The sound plans know") == 1
    assert "The sound plans know" in read_report(result.folder).markdown
