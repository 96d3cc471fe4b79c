"""What an earlier release stored must open whole. The files in data/format-* are never edited."""

import json
import shutil
from pathlib import Path

import pytest

from planmeter.errors import InputError
from planmeter.events import Event
from planmeter.metrics.scorer import score_run
from planmeter.runs.folder import FORMAT, Manifest, RunFolder, read_events
from support.cli import planmeter
from support.logs import Log
from support.project import read_rows

DATA = Path(__file__).parent / "data"
STORED = DATA / "format-1"
LATEST = DATA / f"format-{FORMAT}"
COUNTED = (
    "task",
    "task_version",
    "mode",
    "model",
    "outcome",
    "stop",
    "repair_rounds",
    "total_tokens",
    "plan_tokens",
    "cost_usd",
    "completeness",
)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def counted(run):
    return [[row[column] for column in COUNTED] for row in read_rows(run)]


def test_the_stored_run_holds_every_kind_of_event():
    kinds = {
        json.loads(line)["type"]
        for log in LATEST.glob("run*/episodes/*/*.jsonl")
        for line in log.open()
    }
    assert kinds == {kind.model_fields["type"].default for kind in Event.__origin__.__args__}


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_run_is_measured_again_from_its_events(tmp_path, number):
    sample = DATA / f"format-{number}/run"
    run = shutil.copytree(sample, tmp_path / "run")
    (run / "episodes.csv").unlink()
    planmeter("report", run)
    assert counted(run) == counted(sample)
    planmeter("compare", sample / "episodes.csv", run)


def test_a_stored_reading_gives_the_scores_with_no_model():
    sample = LATEST / "run-judged"
    shown = ("plan_reader", "verifiability", "reversibility")
    [row] = score_run(RunFolder.open(sample)).rows
    assert [row[column] for column in shown] == ["scripted", 1, 0.5]


def test_both_formats_give_the_same_files_of_a_task():
    old, new = (read_events(RunFolder(one / "run").logs()[0])[0].task for one in (STORED, LATEST))
    assert old == new
    assert "jobs/nightly.txt" in new.files


def test_a_run_of_format_1_that_goes_on_becomes_the_latest(stored):
    run = RunFolder.open(stored / "run")
    earlier = [read_events(log) for log in run.logs()]
    added = Log(files={"a.py": ""}).reply().ended()
    run.save(run.manifest())
    run.write_episode("later", added)
    assert json.loads((run.path / "run.json").read_text())["format"] == FORMAT
    assert [read_events(log) for log in run.logs()] == [*earlier, added]


@pytest.fixture
def repeated(tmp_path):
    """Two tasks of the same id and version but different files, with three episodes each."""
    run = RunFolder.create(tmp_path / "run", Manifest())
    for path in ("first.py", "second.py"):
        for repeat in range(3):
            log = Log(files={path: ""}, task={"definitions": {path: ["total"]}})
            run.write_episode(f"{path}-{repeat}", log.ended())
    return run


def test_a_tasks_files_are_stored_once_for_a_run(repeated):
    stored = [path.read_text() for path in repeated.path.rglob("*.json*")]
    assert sum("first.py" in text for text in stored) == 1
    tasks = [read_events(log)[0].task for log in repeated.logs()]
    assert [task.files for task in tasks] == [["first.py"]] * 3 + [["second.py"]] * 3
    assert tasks[-1].definitions == {"second.py": ["total"]}


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_text('{"files":[],"definitions":{}}')]
)
def test_a_lost_or_altered_listing_is_named(repeated, harm):
    listing = min(repeated.path.glob("listings/*"))
    harm(listing)
    with pytest.raises(InputError, match=listing.name):
        list(map(read_events, repeated.logs()))


def test_a_stored_task_keeps_its_version_and_replays_its_recording(stored):
    planmeter("validate", "greet", cwd=stored)
    planmeter("run", "task=greet", "mode=direct", "out=again", cwd=stored)
    [row] = read_rows(stored / "again")
    assert (row["outcome"], row["task_version"]) == (
        "passed",
        read_rows(STORED / "run")[0]["task_version"],
    )


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("run/run.json", ["report", "run"]),
        ("run/run.json", ["resume", "run"]),
        ("tasks/greet/task.yaml", ["validate", "greet"]),
        ("fixtures/tiny/fixture.yaml", ["validate", "greet"]),
        ("recordings/greet/direct.json", ["run", "task=greet", "mode=direct"]),
    ],
)
def test_a_newer_format_is_refused(stored, path, command):
    text = (stored / path).read_text()
    (stored / path).write_text(
        text.replace('"format": 1', '"format": 99').replace("format: 1", "format: 99")
    )
    error = planmeter(*command, cwd=stored, status=2).stderr
    assert "format 99" in error and "Upgrade planmeter" in error


def test_rates_that_format_1_did_not_record_are_not_taken_for_a_missing_price(stored):
    new = shutil.copytree(LATEST / "run", stored / "new")
    assert "model.price" not in planmeter("compare", stored / "run", new).stdout
    planmeter("report", stored / "run", new, "--out", stored / "both")
    report = (stored / "both/report.md").read_text()
    assert "model.price" not in report and "no listed price" not in report
    assert "its rates were not recorded" in report
