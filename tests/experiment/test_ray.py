"""`engine=ray`. Each test runs inside a network namespace that has only loopback."""

import os
import signal
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

from planmeter.experiment.scratch import PREFIX
from planmeter.runs.folder import RunFolder, read_events
from support import harbor
from support.cli import planmeter
from support.cluster import HEAD, ON_THE_CLUSTER, node, ran_cut_off
from support.endpoint import Endpoint
from support.ollama import Ollama
from support.project import FIX, bash, either_mode, local, read_rows, write_files, write_task
from support.running import (
    NO_PROBE_COST,
    PRICE,
    descendants,
    ending,
    events,
    is_alive,
    spent_on_episodes,
    started,
    until,
)
from support.wires import PATHS

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")
KEY = "dummy-key-0123456789"


def arguments(endpoint, *more):
    model = [*local(endpoint), "model.api_key_env=MY_KEY", *PRICE]
    return ["run", "task=greet", "engine=ray", "sandbox=bubblewrap", "out=run", *model, *more]


def holding_the_key(folder):
    return subprocess.run(
        ["grep", "-rlF", "--exclude=*.pyc", KEY, folder], capture_output=True, text=True
    ).stdout


def named(process, name):
    """The first of its descendants whose program's name holds these bytes."""
    for pid in descendants(process.pid):
        with suppress(OSError):
            if name in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0]:
                return pid
    return None


def stalling(episodes):
    """A script whose first episodes never get past their first command."""
    begun = count()
    return lambda asked: (
        bash("sleep 600") if not asked.turn and next(begun) < episodes else either_mode(asked)
    )


def test_ray_starts_here_and_holds_the_budget(request, tmp_path):
    if ran_cut_off(request):
        return
    write_task(tmp_path)
    turns = [bash("grep SigBlk /proc/self/status"), FIX, "Done."]
    with Endpoint(turns, key=KEY, probe=NO_PROBE_COST) as endpoint:
        endpoint.script = lambda asked: (
            turns[asked.turn] if len(endpoint.requests) <= 3 else bash("true")
        )
        more = ["mode=direct", "repeats=2", "budget_usd=7", "engine.processes=1"]
        done = planmeter(*arguments(endpoint, *more), cwd=tmp_path, env={"MY_KEY": KEY}, status=3)
    assert "the budget was reached" in done.stderr
    results = [(row["outcome"], row["stop"]) for row in read_rows(tmp_path / "run")]
    assert results == [("passed", "done"), ("error", "interrupted")]
    assert spent_on_episodes(tmp_path / "run") == len(endpoint.requests) == 7
    assert "SigBlk:\t0000000000000000\n" in [
        event["output"] for event in events(tmp_path / "run", "returned")
    ]
    assert not list(Path.home().glob(f"{PREFIX}*"))
    assert len(list(tmp_path.glob("run/listings/*"))) == 1
    for log in RunFolder(tmp_path / "run").logs():
        assert "greeting.txt" in read_events(log)[0].task.files


@pytest.mark.optin
def test_a_worker_runs_a_harbor_task(request, tmp_path):
    if ran_cut_off(request):
        return
    harbor.write_harbor_task(tmp_path / "greet")
    with Endpoint([bash(harbor.FIX), "Done."], key=KEY) as endpoint:
        words = arguments(endpoint, "mode=direct", "engine.processes=1")
        planmeter(*words, cwd=tmp_path, env={"MY_KEY": KEY})
    [row] = read_rows(tmp_path / "run")
    assert (row["outcome"], row["size"], row["tests_passed"]) == ("passed", "1", "2")


@pytest.mark.optin
def test_a_worker_proves_a_task_and_the_run_skips_one_that_fails(request, tmp_path):
    if ran_cut_off(request):
        return
    write_task(tmp_path, check="true")
    with Endpoint([FIX, "Done."], key=KEY) as endpoint:
        words = arguments(endpoint, "engine.processes=1")
        done = planmeter(*words, cwd=tmp_path, env={"MY_KEY": KEY}, status=3)
    assert f"planmeter validate {tmp_path / 'tasks/greet'}" in done.stderr
    assert not list(tmp_path.glob("run/episodes/*"))


@pytest.mark.optin
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_driver_ends_its_workers(request, tmp_path, number):
    if ran_cut_off(request):
        return
    write_task(tmp_path)
    env = {"MY_KEY": KEY}
    with Endpoint(stalling(2), key=KEY) as endpoint:
        with started(*arguments(endpoint), cwd=tmp_path, env=env) as process:
            # Events come back as they happen.
            until(lambda: len(events(tmp_path / "run", "called")) == 2)
            listening = subprocess.run(
                ["ss", "-Hltn"], capture_output=True, text=True
            ).stdout.splitlines()
            assert all("127.0.0.1" in line.split()[3] for line in listening), listening
            assert not holding_the_key(Path.home())
            others = descendants(process.pid)
            (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
            ending(process, -number if number == signal.SIGKILL else 130)
        until(lambda: not any(map(is_alive, others)))
        assert not events(tmp_path / "run", "ended")
        planmeter("resume", "run", cwd=tmp_path, env=env)
    assert [row["outcome"] for row in read_rows(tmp_path / "run")] == ["passed"] * 2
    assert spent_on_episodes(tmp_path / "run") == len(endpoint.requests) == 2 + 5
    assert not list(Path.home().glob(f"{PREFIX}*"))


@pytest.mark.optin
def test_sigterm_while_the_workers_get_ready_is_an_interruption(request, tmp_path):
    if ran_cut_off(request):
        return
    write_task(tmp_path, fixture={"install": "sleep 600"})
    env = {"MY_KEY": KEY, "PLANMETER_CACHE": str(tmp_path / "cache")}
    with (
        Endpoint(key=KEY) as endpoint,
        started(*arguments(endpoint), cwd=tmp_path, env=env) as process,
    ):
        until(lambda: named(process, b"sleep") or process.poll() is not None)
        others = descendants(process.pid)
        process.terminate()
        ending(process, 130)
    until(lambda: not any(map(is_alive, others)))


@pytest.mark.optin
def test_a_worker_that_ray_kills_for_memory_is_replaced(request, tmp_path):
    if ran_cut_off(request):
        return
    write_task(tmp_path)

    def use(gigabytes):
        amount, group = gigabytes << 30, Path("/sys/fs/cgroup")
        (group / "memory.max").write_text(str(8 << 30))
        (group / "memory.current").write_text(str(amount))
        (group / "memory.stat").write_text(
            f"anon {amount}\nshmem 0\ninactive_file 0\nactive_file 0\n"
        )

    # In this test's namespace alone.
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup"], check=True)
    use(1)
    with Endpoint(stalling(1), key=KEY) as endpoint:
        more = ["mode=direct", "repeats=3", "concurrency=1"]
        with started(*arguments(endpoint, *more), cwd=tmp_path, env={"MY_KEY": KEY}) as process:
            until(lambda: events(tmp_path / "run", "called"))
            worker = named(process, b"ray::Worker")
            use(8)
            until(lambda: not is_alive(worker))
            use(1)
            ending(process, 0)
    assert [row["outcome"] for row in read_rows(tmp_path / "run")] == ["passed"] * 3
    assert spent_on_episodes(tmp_path / "run") == len(endpoint.requests) == 1 + 3 * 2


@pytest.mark.optin
@pytest.mark.parametrize("part", ["raylet/raylet", "gcs_server"])
def test_a_run_that_ray_ends_with_its_head_can_be_resumed(request, tmp_path, part):
    if ran_cut_off(request):
        return
    write_task(tmp_path)
    with Endpoint(stalling(1), key=KEY) as endpoint:
        with started(
            *arguments(endpoint, "mode=direct"), cwd=tmp_path, env={"MY_KEY": KEY}
        ) as process:
            until(lambda: events(tmp_path / "run", "called"))
            os.kill(named(process, part.encode()), signal.SIGKILL)
            ending(process, 1)
        planmeter("resume", "run", cwd=tmp_path, env={"MY_KEY": KEY})
    assert [row["outcome"] for row in read_rows(tmp_path / "run")] == ["passed"]
    assert spent_on_episodes(tmp_path / "run") == len(endpoint.requests) == 1 + 2


@pytest.mark.optin
def test_two_nodes_share_no_files_with_the_driver_and_one_is_killed(request, tmp_path):
    if ran_cut_off(request):
        return
    files = {"hidden/check.sh": "grep -qx hello link"}
    write_task(tmp_path, files=files, check="./check.sh").joinpath("hidden/check.sh").chmod(0o755)
    (tmp_path / "fixtures/tiny/repo/link").symlink_to("greeting.txt")
    killed = threading.Event()

    def script(asked):
        if asked.turn == 1 and not killed.is_set():
            killed.wait(300)
        return [bash("true"), FIX, "Done."][asked.turn]

    with (
        node("a", hidden=tmp_path, head=True),
        node("b", hidden=tmp_path) as second,
        Endpoint(script, key=KEY) as endpoint,
    ):
        more = ["mode=direct", "repeats=8", "concurrency=4", f"engine.address={HEAD}"]
        with started(
            *arguments(endpoint, *more), cwd=tmp_path, env=ON_THE_CLUSTER | {"MY_KEY": KEY}
        ) as process:
            until(lambda: len(endpoint.requests) == 8 or process.poll() is not None)
            doomed = descendants(second.pid)
            second.kill()
            until(lambda: not any(map(is_alive, doomed)))
            killed.set()
            ending(process, 0)
    rows = read_rows(tmp_path / "run")
    assert Counter(row["outcome"] for row in rows) == {"passed": 8}
    assert len({row["repeat"] for row in rows}) == 8
    assert len(list(tmp_path.glob("run/episodes/*/abandoned-1.jsonl"))) == 2
    assert spent_on_episodes(tmp_path / "run") == len(endpoint.requests) == 8 * 3 + 4
    assert not holding_the_key(Path.home())


OVERFLOWING = """
import asyncio, os
from planmeter.agents.builtin.agent import BuiltinAgent
from planmeter.agents.installed.process import wrong_guess

class Overflowing(BuiltinAgent):
    async def prepare(self, sandbox):
        await asyncio.sleep(1)  # so that each worker takes episodes

    def converse(self, scene):
        conversing = super().converse(scene)
        ask = scene.journal.ask

        async def overflow(model, *rest):
            if not model.context_window:
                try:
                    os.mkdir("{root}/spared")
                except FileExistsError:
                    raise wrong_guess(model, 10**6, 32768, "too long") from None
                while not os.path.exists("{root}/known"):
                    await asyncio.sleep(0.05)
                scene.journal.ask = ask
            else:
                os.makedirs("{root}/known", exist_ok=True)
            return await ask(model, *rest)

        scene.journal.ask = overflow
        return conversing
"""


@pytest.mark.optin
def test_a_window_that_one_worker_learns_is_known_to_the_others(request, tmp_path):
    if ran_cut_off(request):
        return
    write_task(tmp_path)
    agent = OVERFLOWING.format(root=tmp_path)
    write_files(tmp_path, {"mine.py": agent, "conf/agent/mine.yaml": "_target_: mine.Overflowing"})
    with Endpoint([FIX, "Done."], key=KEY) as endpoint:
        more = ["agent=mine", "mode=direct", "repeats=6", "concurrency=2"]
        planmeter(*arguments(endpoint, *more), cwd=tmp_path, env={"MY_KEY": KEY})
    assert sum(int(row["abandoned_attempts"]) for row in read_rows(tmp_path / "run")) == 1


@pytest.mark.optin
def test_a_cluster_that_is_not_there_is_one_message(request, tmp_path):
    if ran_cut_off(request):
        return
    write_task(tmp_path)
    with Endpoint() as endpoint:
        for override, said in [
            (f"engine.address={HEAD}", HEAD),
            ("user=terminal", "engine=local"),
        ]:
            words = arguments(endpoint, override)
            assert said in planmeter(*words, cwd=tmp_path, env={"MY_KEY": KEY}, status=2).stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.optin
def test_a_worker_knows_from_its_first_call_that_the_server_is_ollama(
    request, tmp_path, monkeypatch
):
    if ran_cut_off(request):
        return
    monkeypatch.setitem(PATHS, "ollama", "^/api/chat$")
    write_task(tmp_path)
    with Ollama(32768) as server:
        planmeter(
            *arguments(server, "mode=direct", "limits.turns=2"), cwd=tmp_path, env={"MY_KEY": KEY}
        )
    probe, *calls = [one.path for one in server.requests]
    assert (probe, calls) == ("/v1/chat/completions", ["/api/chat"] * 3)
