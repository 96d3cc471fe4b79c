"""A run with an endpoint that is slow, down or never caches."""

import threading
from collections import Counter

import pytest
import yaml

from planmeter.agents.builtin.agent import BuiltinConversation
from planmeter.agents.installed.process import window_for, wrong_guess
from planmeter.experiment.runner.run import resume, start
from support.cli import planmeter
from support.endpoint import Endpoint
from support.project import FIX, local, read_rows, run, write_files, write_task

DOWN = {"fail": [503] * 999}


def preset(root, name, endpoint, **settings):
    fields = {"name": name, "api_base": endpoint.url, "retry_seconds": 0} | settings
    text = yaml.safe_dump({"defaults": ["local", "_self_"], **fields})
    write_files(root, {f"conf/model/{name}.yaml": text})


def sweep(root, *overrides, status=0):
    usual = ["task=greet", "mode=direct", "model=a,b", "out=run", "limits.repair_rounds=0"]
    return planmeter("run", *usual, *overrides, cwd=root, status=status)


def finished(root):
    return Counter(row["model"] for row in read_rows(root / "run") if row["outcome"] == "failed")


def test_an_endpoint_that_hangs_holds_up_no_other(tmp_path):
    write_task(tmp_path)
    b_is_done, waits = threading.Event(), []

    def hang(request):
        waits.append(b_is_done.wait(60))
        return "Done."

    def answer(request):
        if len(b.requests) == 6:  # each episode is reminded once
            b_is_done.set()
        return "Done."

    with Endpoint(hang) as a, Endpoint(answer) as b:
        preset(tmp_path, "a", a)
        preset(tmp_path, "b", b)
        sweep(tmp_path, "repeats=3", "concurrency=1")
    assert waits == [True] * 6
    assert (a.most_at_once, b.most_at_once) == (1, 1)


def test_a_dead_model_is_left_alone_and_resume_finishes_those_that_answer(tmp_path):
    write_task(tmp_path)
    with Endpoint([DOWN]) as a, Endpoint() as b:
        preset(tmp_path, "a", a)
        preset(tmp_path, "b", b)
        sweep(tmp_path, "repeats=5", "concurrency=1", status=3)
        assert (len(a.requests), finished(tmp_path)) == (3, {"b": 5})

        a.probe = {"fail": [401] * 99}
        planmeter("resume", "run", "repeats=6", cwd=tmp_path, status=3)
        assert (len(a.requests), finished(tmp_path)) == (3, {"b": 6})
        planmeter("resume", "run", cwd=tmp_path, status=2)

        a.probe, a.script, b.probe = None, ["Done."], {"fail": [401] * 99}
        planmeter("resume", "run", cwd=tmp_path)
    assert finished(tmp_path) == {"a": 6, "b": 6}


def test_no_episode_takes_the_place_of_one_that_an_outage_ended(tmp_path):
    write_task(tmp_path)
    result = run(tmp_path, [DOWN], "repeats=20", "concurrency=4", "model.retry_seconds=0", status=3)
    assert len(result.requests) == 4


@pytest.mark.optin
def test_a_budget_is_shared_between_a_fast_model_and_a_slow_one(tmp_path):
    write_task(tmp_path)
    dollar = {"price": {"input": 1000, "output": 0}}
    free_probe = {"text": "ready", "usage": (1, 0, 0), "calls": [("Read", {"file_path": "a"})]}
    slow = [{"text": "Done.", "delay": 1}]
    with Endpoint(probe=free_probe) as a, Endpoint(slow, probe=free_probe) as b:
        preset(tmp_path, "a", a, **dollar)
        preset(tmp_path, "b", b, **dollar)
        limits = ("limits.turns=1", "limits.cost_usd=1", "budget_usd=6.5")
        sweep(tmp_path, "repeats=9", "concurrency=1", *limits, status=3)
    assert finished(tmp_path) == {"a": 3, "b": 3}


@pytest.mark.optin
def test_a_task_that_trips_the_server_does_not_stop_the_others(tmp_path):
    write_task(tmp_path)
    write_task(tmp_path, "poison", prompt="Trip the server.")

    def script(request):
        return DOWN if "Trip" in request.text else "Done."

    overrides = ("task=greet,poison", "repeats=4", "model.retry_seconds=0", "concurrency=1")
    result = run(tmp_path, script, *overrides, "limits.repair_rounds=0", status=3)
    assert Counter(row["outcome"] for row in result.rows) == {"failed": 4, "error": 4}


def test_the_user_is_told_once_when_no_repeated_prompt_is_read_from_a_cache(tmp_path):
    write_task(tmp_path)
    prices = [f"model.price.{kind}=1" for kind in ("input", "output", "cache_read")]
    for cached, warnings in ((0, 1), (4000, 0)):
        turn = {"calls": [("Bash", {"command": "date +%N"})], "usage": (5000, cached, 10)}
        result = run(tmp_path, [turn], "limits.turns=9", *prices)
        assert result.output.count("planmeter doctor") == warnings


def test_a_window_that_a_refusal_stated_is_still_known_after_resume(tmp_path, monkeypatch):
    write_task(tmp_path)
    advance = BuiltinConversation.advance

    async def as_a_program(self, instruction):
        refusal = "This model's maximum context length is 32768 tokens."
        misled = wrong_guess(instruction.model, window_for(instruction), 0, refusal)
        if misled:
            raise misled
        return await advance(self, instruction)

    monkeypatch.setattr(BuiltinConversation, "advance", as_a_program)
    monkeypatch.chdir(tmp_path)
    with Endpoint([FIX, "Done."]) as endpoint:
        start(["task=greet", "mode=direct", *local(endpoint), "out=run"])
        resume(tmp_path / "run", ["repeats=2"])
    assert [row["abandoned_attempts"] for row in read_rows(tmp_path / "run")] == ["1", "0"]
