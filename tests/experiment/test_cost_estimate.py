"""What a dry run's cost rests on."""

import re

import pytest

from planmeter.experiment.runner.run import start
from planmeter.report.sources.spreadsheet import to_csv
from planmeter.runs.folder import Manifest, RunFolder
from support.project import write_task

# A dollar for each million tokens, so that a row's tokens are its cost.
MODEL = ["model=local", "model.name=lab", "model.api_base=http://127.0.0.1:1/v1"]


@pytest.fixture
def quote(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_task(tmp_path)

    def ask(*overrides, rate=1, mode="direct"):
        price = [f"model.price.input={rate}", f"model.price.output={rate}"]
        start(["task=greet", f"mode={mode}", *MODEL, *price, "dry_run=true", *overrides])
        line = re.search("Likely cost.*", capsys.readouterr().out)[0]
        return [float(amount.replace(",", "")) for amount in re.findall(r"\$([\d,]+\.\d+)", line)]

    return ask


def earlier(folder, *rows, source="live"):
    usual = {"task": "greet", "mode": "direct", "outcome": "passed", "agent": "builtin"}
    usual |= {"model": "lab", "source": source, "files_changed": 2, "output_tokens": 0}
    table = [usual | row | {"total_tokens": row["input_tokens"]} for row in rows]
    RunFolder.create(folder, Manifest(source=source), {"episodes.csv": to_csv(table)})


def test_with_no_evidence_a_larger_task_or_repository_costs_more(quote, tmp_path):
    small, low, high = quote()
    assert low < small / 3 and high > small * 3
    write_task(tmp_path, repo={f"src/{number}.txt": "" for number in range(400)})
    larger = quote()[0]
    created = "--- /dev/null\n+++ b/new{0}.py\n@@ -0,0 +1 @@\n+x\n"
    (tmp_path / "tasks/greet/solution.patch").write_text("".join(map(created.format, range(12))))
    assert small * 1.5 < larger < quote()[0] / 1.5


def test_a_pilot_of_the_same_arm_wins_and_narrows_the_range(quote, tmp_path):
    earlier(tmp_path / "reports/ours", {"task": "x", "input_tokens": 9_000_000}, source="import")
    imported, _, imported_high = quote()
    assert 3 < imported < 9  # in a smaller repository than the usual one
    pilot = [{"input_tokens": 2_000_000}, {"input_tokens": 4_000_000}]
    ignored = [{"input_tokens": 10, "outcome": "error"}, {"input_tokens": 10, "model": "other"}]
    earlier(tmp_path / "pilot", *pilot, *ignored)
    cost, low, high = quote("repeats=10")
    assert cost == 30 and low < cost < high
    assert high / cost < imported_high / imported
    assert quote("repeats=10", rate=2)[0] == 60
    assert quote("limits.cost_usd=1")[0] == 1


def test_a_replay_a_chat_and_a_damaged_run_are_no_evidence(quote, tmp_path):
    guess = quote()
    earlier(tmp_path / "reports/demo", {"input_tokens": 10}, source="replay")
    earlier(tmp_path / "reports/chats", {"input_tokens": 10, "files_changed": 0}, source="import")
    earlier(tmp_path / "reports/torn", {"input_tokens": 10})
    (tmp_path / "reports/torn/episodes.csv").write_text("task\n")
    assert quote() == guess


def test_a_given_plan_is_priced_at_its_executors_rates(quote, tmp_path):
    (tmp_path / "tasks/greet/plan.md").write_text("1. Mend the greeting.")
    executor = [one.replace("model", "executor", 1) for one in MODEL]
    executor += ["executor.price.input=5", "executor.price.output=5"]
    assert quote(*executor, mode="plan_given") == quote(mode="plan_given", rate=5)


def test_arms_with_different_evidence_are_told_apart(quote, tmp_path, capsys):
    earlier(tmp_path / "pilot", {"input_tokens": 2_000_000, "variant": "hints=true"})
    price = ["model.price.input=1", "model.price.output=1"]
    start(["task=greet", "mode=direct", "hints=false,true", *MODEL, *price, "dry_run=true"])
    named = re.findall(r"hints=(\w+): This rests on", capsys.readouterr().out)
    assert named == ["false", "true"]
