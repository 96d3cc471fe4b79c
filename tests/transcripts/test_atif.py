"""Trajectories out and in, and Harbor's jobs."""

import csv
import json
import random
import shutil
from pathlib import Path

import pytest
from atif import Trajectory

from planmeter.cli.export import export
from planmeter.cli.import_transcripts import import_transcripts
from planmeter.errors import InputError
from planmeter.events import (
    EpisodeEnded,
    ModelReplied,
    Prompted,
    ToolCalled,
    ToolReturned,
    Usage,
)
from planmeter.metrics.scorer import score_run
from planmeter.metrics.view import EpisodeView
from planmeter.runs.folder import Manifest, RunFolder, read_events
from planmeter.transcripts.atif.export import trajectory_of
from planmeter.transcripts.atif.restore import restored_events
from support.cli import planmeter
from support.logs import Log
from support.trials import KEY, MODEL, calling, rows, save, step, trajectory, trial

OLD_RUN = Path(__file__).parents[1] / "data/format-1/run"


def test_a_run_of_format_1_makes_the_round_trip_with_its_whole_rows(tmp_path):
    run = shutil.copytree(OLD_RUN, tmp_path / "run")
    planmeter("export", run, "--format", "atif", "--out", tmp_path / "out")
    files = sorted((tmp_path / "out").iterdir())
    direct, planned = (Trajectory.model_validate_json(file.read_text()) for file in files)
    before = score_run(RunFolder(run)).rows
    assert direct.extra["plan"] is None and planned.extra["plan"]
    assert list(planned.extra["phases"]) == ["plan", "execute"]
    for written, row, after in zip((direct, planned), before, rows(*files), strict=True):
        totals = written.final_metrics
        assert totals.total_prompt_tokens + totals.total_completion_tokens == row["total_tokens"]
        assert written.extra["outcome"] == row["outcome"]
        assert after == {column: row[column] for column in after}
    with pytest.raises(InputError, match="not an empty folder"):
        export(run, tmp_path / "out")


@pytest.mark.parametrize("numbers_only", [False, True])
def test_abandoned_attempts_make_the_round_trip(tmp_path, numbers_only):
    run = RunFolder.create(tmp_path / "run", Manifest())
    run.write_episode("one", Log().reply(cost_usd=1, text=KEY).events)
    run.write_episode("one", Log().reply(cost_usd=2).ended("error"))
    run.write_episode("one", Log().reply(cost_usd=4).ended())
    export(run.path, tmp_path / "out")
    import_transcripts([tmp_path / "out"], tmp_path / "back", numbers_only)
    back = RunFolder(tmp_path / "back")
    scored = score_run(back)
    [row] = scored.rows
    assert (row["cost_usd"], row["abandoned_attempts"], row["abandoned_cost_usd"]) == (4, 2, 3)
    assert scored.spend_usd == 7
    assert not any(KEY in log.read_text() for log in back.abandoned_logs())


@pytest.mark.parametrize("seed", range(20))
def test_any_log_is_a_valid_trajectory_from_which_it_comes_back(seed):
    rng = random.Random(seed)
    events = read_events(RunFolder(OLD_RUN).logs()[0])[:1]
    for _ in range(rng.randrange(30)):
        actor = rng.choice(["agent", "subagent", "teammate-1", "user", "judge"])
        who = {"actor": actor, "subagent": rng.choice("ab") if actor == "subagent" else ""}
        usage = Usage.from_counts(rng.choices([0, 5, 900], k=4))
        name = rng.choice("xy")
        choices = [
            Prompted(**who, kind="task", text="é"),
            ModelReplied(**who, model="m", usage=usage, cost_usd=rng.choice([None, 0.0, 0.1])),
            ToolCalled(**who, id=name, name="Task", arguments=rng.choice(["{", {"a": None}])),
            ToolReturned(**who, id=name, output=""),
        ]
        events.append(rng.choice(choices))
    events.append(EpisodeEnded(outcome="failed"))
    text = json.dumps(trajectory_of(EpisodeView(events), "name"))
    valid = Trajectory.model_validate_json(text)
    threads = [valid, *(valid.subagent_trajectories or [])]
    counts = [one.metrics.prompt_tokens for own in threads for one in own.steps if one.metrics]
    replies = [one for one in events if isinstance(one, ModelReplied)]
    billed = sum(one.usage.context for one in replies if one.actor not in ("user", "judge"))
    assert sum(counts) == valid.final_metrics.total_prompt_tokens == billed
    assert restored_events(json.loads(text)) == events


def test_cached_tokens_count_once_and_a_damaged_step_is_skipped(tmp_path):
    writing = step()
    writing["metrics"]["extra"] = {"cache_creation_input_tokens": 300}
    copied = step(is_copied_context=True)
    edit = calling("str_replace_editor", command="create", path="/app/a.py", file_text="a\nb\n")
    [row] = rows(save(tmp_path / "a.json", trajectory(writing, copied, None, edit)))
    assert (row["input_tokens"], row["cache_read_tokens"]) == (500, 1200)
    assert (row["cache_write_tokens"], row["total_tokens"]) == (300, 2100)
    assert (row["agent"], row["lines_written"], row["outcome"]) == ("zebra", 2, "ungraded")


def test_files_that_a_trajectory_refers_to_are_part_of_it_if_they_lie_beside_it(tmp_path):
    save(tmp_path / "elsewhere.json", trajectory(step(prompt=10**6)))
    references = [{"trajectory_path": "helper.json"}, {"trajectory_path": "../elsewhere.json"}]
    first = step(observation={"results": [{"subagent_trajectory_ref": references}]})
    save(tmp_path / "in/helper.json", trajectory(step()))
    save(tmp_path / "in/next.json", trajectory(step()))
    main = save(tmp_path / "in/main.json", trajectory(first, continued_trajectory_ref="next.json"))
    for path in (main, main.parent):
        [row] = rows(path)
        assert (row["total_tokens"], row["subagent_tokens"]) == (3150, 1050)
        assert row["token_accuracy"] == "lower_bound"


@pytest.mark.parametrize(
    ("reward", "raised", "outcome"),
    [
        (1.0, None, "passed"),
        (0.5, None, "failed"),
        (None, None, "ungraded"),
        (0, "ApiRateLimitError", "error"),
        (None, "VerifierTimeoutError", "error"),
        (0, "AgentTimeoutError", "failed"),
        (1, "AgentTimeoutError", "passed"),
    ],
)
def test_a_trials_outcome(tmp_path, reward, raised, outcome):
    trial(tmp_path, "task", reward, raised=raised)
    [row] = rows(tmp_path)
    assert row["outcome"] == outcome
    for unknown in ("total_tokens", "cost_usd", "tool_calls", "model_calls", "files_changed"):
        assert row[unknown] is None


def test_totals_stand_in_for_steps_that_have_no_counts(tmp_path):
    counted = {"n_input_tokens": 900, "n_cache_tokens": 800, "n_output_tokens": 9, "cost_usd": 2}
    trial(tmp_path, "task", 1, {"source": "agent"}, agent_result=counted)
    [row] = rows(tmp_path)
    assert (row["input_tokens"], row["total_tokens"], row["cost_usd"]) == (100, 909, 2)
    assert (row["token_accuracy"], row["peak_context"]) == ("exact", None)


def test_a_job_has_one_mode_whichever_trials_chose_to_plan(tmp_path):
    planning = calling("ExitPlanMode", plan="Edit a.py.")
    for job, second in (("some", step()), ("all", planning)):
        trial(tmp_path / job, "task", 1, planning)
        trial(tmp_path / job, "task", 1, second)
        trial(tmp_path / job, "task", None, raised="RuntimeError")
    found = sorted((row["job"], row["mode"], row["repeat"]) for row in rows(tmp_path))
    modes = (("all", "plan"), ("some", "direct"))
    assert found == [(job, mode, repeat) for job, mode in modes for repeat in (1, 2, 3)]


@pytest.mark.parametrize(
    ("agent", "model", "numbers_only"),
    [("zebra", "gpt-5", False), ("other", "gpt-5", True), ("zebra", MODEL, False)],
)
def test_two_jobs_are_paired_by_task(tmp_path, agent, model, numbers_only):
    jobs, out = tmp_path / "jobs", tmp_path / "out"
    for number in range(4):
        trial(jobs / "a", f"zebra{number}", 0, step())
        trial(jobs / "b", f"zebra{number}", number % 2, step(), agent=agent, model=model)
    trial(jobs / "b", "zebra1", 0, raised="ApiError", agent=agent, model=model)
    import_transcripts([jobs], out, numbers_only)
    contrasts = json.loads((out / "summary.json").read_text())["contrasts"]
    [passes] = [one for one in contrasts if one["metric"] == "pass_rate"]
    assert (passes["tasks"], passes["estimate"]) == (4, 0.5)
    written = b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert KEY.encode() not in written
    assert (b"zebra" not in written.lower()) == numbers_only


def test_a_second_import_sees_a_new_reward(tmp_path):
    folder = trial(tmp_path / "job", "task", None, step())
    import_transcripts([folder], tmp_path / "out")
    save(folder / "verifier/reward.json", {"reward": 1})
    import_transcripts([folder], tmp_path / "out")
    with (tmp_path / "out/episodes.csv").open(encoding="utf-8-sig") as table:
        assert [row["outcome"] for row in csv.DictReader(table)] == ["passed"]
