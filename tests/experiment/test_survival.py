"""A run that is stopped, killed, or out of room or money loses nothing, and can be resumed."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from support.cli import command, environment, planmeter
from support.endpoint import Endpoint
from support.project import (
    FIX,
    SUBMIT,
    bash,
    call,
    either_mode,
    local,
    read_rows,
    run,
    write_files,
    write_task,
)
from support.running import (
    NO_PROBE_COST,
    PRICE,
    descendants,
    ending,
    events,
    is_alive,
    spent_on_episodes,
    started,
    summary,
    until,
)


@pytest.fixture
def root(tmp_path):
    write_task(tmp_path)
    return tmp_path


def arguments(endpoint, *more):
    given = {override.partition("=")[0] for override in more}
    usual = ["task=greet", "mode=direct", "out=run", *local(endpoint), *PRICE]
    return ["run", *(one for one in usual if one.partition("=")[0] not in given), *more]


def outcomes(folder):
    return Counter(row["outcome"] for row in read_rows(folder))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_loses_nothing_and_leaves_nothing(root, number):
    episodes, folder = count(), root / "run"

    def script(request):  # the second and third episodes hang in a command
        return [
            bash("sleep 600" if not request.turn and next(episodes) in (1, 2) else "true"),
            FIX,
            "Done.",
        ][request.turn]

    with Endpoint(script) as endpoint:
        with started(*arguments(endpoint, "repeats=4", "concurrency=2"), cwd=root) as process:
            until(lambda: len(events(folder, "called")) == 4 and events(folder, "ended"))
            held = planmeter("resume", "run", cwd=root, status=2)
            sandboxes = descendants(process.pid)
            os.killpg(process.pid, number)
            if number == signal.SIGTERM:  # as a batch system sends it: to every process of the job
                for pid in filter(is_alive, sandboxes):
                    subprocess.run(["kill", str(pid)], capture_output=True)
            output = ending(process, -number if number == signal.SIGKILL else 130)
        assert "Another process" in held.stderr and sandboxes
        until(lambda: not any(map(is_alive, sandboxes)))
        assert [event["outcome"] for event in events(folder, "ended")] == ["passed"]
        if number == signal.SIGKILL:
            output = planmeter("report", "run", cwd=root).stdout
        assert "planmeter resume run" in output
        assert sorted((row["stop"], float(row["cost_usd"])) for row in read_rows(folder)) == [
            ("done", 3),
            ("interrupted", 1),
            ("interrupted", 1),
        ]
        for name in ("changes.diff", "index.html", "row.json"):
            assert len(list(folder.glob(f"episodes/*/{name}"))) == 3
        planmeter("resume", folder, cwd="/")
    assert outcomes(folder) == {"passed": 4} and summary(folder)["missing_episodes"] == 0
    assert spent_on_episodes(folder) == len(endpoint.requests) == 4 * 3 + 2
    assert sorted(float(row["abandoned_cost_usd"]) for row in read_rows(folder)) == [0, 0, 1, 1]


def test_a_call_that_is_in_flight_at_a_kill_stays_on_the_bill_and_in_the_budget(root):
    folder, killed = root / "run", threading.Event()

    def script(request):
        if request.turn:
            killed.wait(120)
        return [FIX, "Done."][request.turn]

    with Endpoint(script, probe=NO_PROBE_COST) as endpoint:
        with started(*arguments(endpoint), cwd=root) as process:
            until(lambda: len(endpoint.requests) == 2)
            os.killpg(process.pid, signal.SIGKILL)
            ending(process, -signal.SIGKILL)
        killed.set()
        planmeter("resume", "run", "budget_usd=2", cwd=root, status=3)
        [row] = read_rows(folder)
        assert len(endpoint.requests) == 2
        assert (float(row["cost_usd"]), row["token_accuracy"]) == (2, "estimated")
        planmeter("resume", "run", "budget_usd=10", cwd=root)
    [row] = read_rows(folder)
    assert (float(row["cost_usd"]), float(row["abandoned_cost_usd"])) == (2, 2)
    assert row["token_accuracy"] == "exact"
    assert spent_on_episodes(folder) == len(endpoint.requests) == 4


def test_pages_are_written_as_episodes_end_and_their_writer_may_be_lost(root):
    episodes, folder, go_on = count(), root / "run", threading.Event()

    def script(request):
        if not request.turn and next(episodes):
            go_on.wait(120)
        return [FIX, "Done."][request.turn]

    with (
        Endpoint(script) as endpoint,
        started(*arguments(endpoint, "repeats=2", "concurrency=1"), cwd=root) as process,
    ):
        until(lambda: list(folder.glob("episodes/*/row.json")))
        writer = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(writer), signal.SIGKILL)
        go_on.set()
        ending(process, 0)
    assert outcomes(folder) == {"passed": 2}
    assert len(list(folder.glob("episodes/*/index.html"))) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_during_set_up_exits_130_and_makes_no_folder(root, number):
    with (
        Endpoint(probe={"delay": 600}) as endpoint,
        started(*arguments(endpoint), cwd=root) as process,
    ):
        until(lambda: endpoint.probes)
        os.killpg(process.pid, number)
        ending(process, 130)
    assert not (root / "run").exists()


@pytest.mark.parametrize("killed_at", ["config.yaml", "run.json"])
def test_a_folder_that_a_kill_left_half_made_can_be_used_again(root, killed_at):
    hook = "import os, sys\n"
    hook += (
        f"sys.addaudithook(lambda e, a: e == 'os.rename' and str(a[1]) == 'run/{killed_at}' and "
    )
    write_files(root, {"hook/sitecustomize.py": hook + "os.kill(os.getpid(), 9))"})
    with Endpoint([FIX, "Done."]) as endpoint:
        planmeter(*arguments(endpoint), cwd=root, env={"PYTHONPATH": "hook"}, status=-9)
        assert (root / "run/episodes").is_dir()
        planmeter(*arguments(endpoint), cwd=root)
    assert outcomes(root / "run") == {"passed": 1}


def test_a_killed_runs_temporary_folder_is_cleared_away_by_the_next(tmp_path):
    def use_a_folder(doing):
        code = "import os\nfrom planmeter.experiment.scratch import scratch_folder\n"
        code += f"with scratch_folder(): {doing}"
        env = environment({"TMPDIR": str(tmp_path)})
        return subprocess.run([sys.executable, "-c", code], env=env).returncode

    write_files(tmp_path, {"pm-of-the-user/notes": ""})
    assert use_a_folder("os.kill(os.getpid(), 9)") == -9
    [left] = set(tmp_path.iterdir()) - {tmp_path / "pm-of-the-user"}
    os.utime(left, (0, 0))
    assert use_a_folder("pass") == 0
    assert os.listdir(tmp_path) == ["pm-of-the-user"]


@pytest.fixture
def small_disk(root):
    """A 1 MB file system in its own namespace: its path from outside, and how to run inside."""
    own_user = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = (
        f"mkdir {root}/disk && mount -t tmpfs -o size=1m tmpfs {root}/disk && echo ready && read _"
    )
    with subprocess.Popen(
        ["unshare", *own_user, "--mount", "sh", "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("no file system can be mounted here")
        enter = ["nsenter", f"--target={holder.pid}", "--mount", f"--wdns={root}"]
        yield (
            Path(f"/proc/{holder.pid}/root{root}/disk"),
            enter + ["--user", "--preserve-credentials"] * len(own_user),
        )


def test_a_full_disk_stops_the_run_and_every_reply_reaches_the_books(root, small_disk):
    (disk, enter), episodes = small_disk, count()

    def fill():
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4096"], capture_output=True)

    three_calls_in_flight = threading.Barrier(3, action=fill)

    def script(request):
        if request.turn == 0 and next(episodes) in (1, 2, 3):
            three_calls_in_flight.wait(120)
        return FIX | {"text": "A long reply. " * 1000} if request.turn == 0 else "Done."

    with Endpoint(script) as endpoint:
        more = ["repeats=5", "concurrency=3", "out=disk/run"]
        with started(*arguments(endpoint, *more), cwd=root, before=enter) as process:
            output = ending(process, 3)
        assert "No space left on device" in output and "planmeter resume disk/run" in output
        assert len(events(disk / "run", "replied")) == len(endpoint.requests) == 5
        assert [event["outcome"] for event in events(disk / "run", "ended")] == ["passed"]
        with started("resume", "disk/run", cwd=root, before=enter) as process:
            assert "No space left on device" in ending(process, 3)
        (disk / "filler").unlink()
        with started("resume", "disk/run", cwd=root, before=enter) as process:
            ending(process, 0)
    assert outcomes(disk / "run") == {"passed": 5}
    rows = read_rows(disk / "run")
    assert sorted(float(row["abandoned_cost_usd"]) for row in rows) == [0, 0, 1, 1, 1]
    assert spent_on_episodes(disk / "run") == len(endpoint.requests) == 5 * 2 + 3


@pytest.mark.parametrize(
    ("turn", "more", "why"),
    [
        (FIX, ["budget_usd=0.5"], "the budget was reached"),  # within the first episode
        ({"fail": [400] * 9}, ["budget_usd=100"], "episodes ended in error"),
        ({"fail": [400] * 9}, ["repeats=5", "concurrency=1"], "scripted stopped answering"),
    ],
)
def test_an_incomplete_run_says_why_and_asks_for_money_only_if_that_helps(root, turn, more, why):
    with Endpoint([turn], probe=NO_PROBE_COST) as endpoint:
        said = planmeter(*arguments(endpoint, *more), cwd=root, status=3).stderr
    assert f"The run is incomplete: {why}. To finish it: planmeter resume" in said
    assert ("budget_usd=MORE" in said) == ("budget" in why)


def test_a_budget_leaves_whole_pairs_and_can_be_raised(root):
    folder = root / "run"
    with Endpoint(either_mode, probe=NO_PROBE_COST) as endpoint:  # a pair costs 2 + 3 dollars
        stopped = planmeter(
            *arguments(endpoint, "mode=direct,plan", "repeats=3", "budget_usd=13"),
            cwd=root,
            status=3,
        )
        assert "budget_usd=MORE" in stopped.stderr
        assert Counter(row["mode"] for row in read_rows(folder)) == {"direct": 2, "plan": 2}
        planmeter("resume", "run", cwd=root, status=3)
        assert len(endpoint.requests) == 10
        planmeter("resume", "run", "budget_usd=20", "repeats=4", "concurrency=1", cwd=root)
    assert (
        outcomes(folder) == {"passed": 8}
        and spent_on_episodes(folder) == len(endpoint.requests) == 20
    )
    planmeter("resume", "run", cwd=root)  # nothing is left to do, so it needs no endpoint


def test_a_budget_cuts_off_an_episode_which_is_no_result(root):
    with Endpoint([bash("true")] * 4 + [FIX, "Done."], probe=NO_PROBE_COST) as endpoint:
        planmeter(*arguments(endpoint, "budget_usd=3"), cwd=root, status=3)
        [row] = read_rows(root / "run")
        assert (row["outcome"], row["stop"], float(row["cost_usd"])) == ("error", "interrupted", 3)
        assert spent_on_episodes(root / "run") == len(endpoint.requests) == 3
        planmeter("resume", "run", "budget_usd=null", cwd=root)
    assert (
        read_rows(root / "run")[0]["cost_usd"].startswith("6")
        and spent_on_episodes(root / "run") == 9
    )


def test_errors_run_again_and_failures_do_not(root):
    turns = [FIX, {"fail": [400] * 9}, "Done.", "Done.", FIX, "Done."]
    with Endpoint(lambda request: turns.pop(0)) as endpoint:
        more = ["repeats=2", "concurrency=1", "limits.repair_rounds=0"]
        planmeter(*arguments(endpoint, *more), cwd=root, status=3)
        assert outcomes(root / "run") == {"error": 1, "failed": 1}
        planmeter("resume", "run", cwd=root)
    assert (
        outcomes(root / "run") == {"passed": 1, "failed": 1}
        and spent_on_episodes(root / "run") == 5
    )


def test_a_decided_run_is_the_same_for_having_been_cut_off(root):
    for number in range(12):
        write_task(root, f"task-{number}")

    def script(request):
        turn = either_mode(request)
        return turn | {"usage": (1000, 0, 1000)} if turn == SUBMIT else turn

    with Endpoint(script, probe=NO_PROBE_COST) as endpoint:  # a task costs 3 * (2 + 22) dollars
        more = [
            "task=task-*",
            "mode=direct,plan",
            "repeats=3",
            "until=decided",
            "concurrency=3",
            "budget_usd=200",
        ]
        planmeter(*arguments(endpoint, *more), cwd=root, status=3)
        assert summary(root / "run")["decisions"] == []
        planmeter("resume", "run", "budget_usd=2000", cwd=root)
        [decision], rows = summary(root / "run")["decisions"], read_rows(root / "run")
        assert decision["answer"] == "higher" and 6 * decision["tasks"] <= len(rows) < 6 * 12
        assert set(Counter((row["task"], row["repeat"]) for row in rows).values()) == {2}
        planmeter("resume", "run", "repeats=5", cwd=root)
    assert summary(root / "run")["decisions"] == [decision] and read_rows(root / "run") == rows
    assert summary(root / "run")["missing_episodes"] == 0


def test_resume_refuses_whatever_would_change_the_results(root):
    with Endpoint([FIX, "Done."]) as endpoint:
        preset = f"defaults: [local, _self_]\nname: small\napi_base: {endpoint.url}\n"
        write_files(root, {"conf/model/mine.yaml": preset})
        planmeter(
            "run", "task=greet", "mode=direct", "model=mine", "repeats=2", "out=run", cwd=root
        )
    for name, added, said in [
        ("tasks/greet/task.yaml", "check_seconds: 5\n", "the task greet"),
        ("fixtures/tiny/repo/shared.txt", "more\n", "or its fixture"),
        ("conf/model/mine.yaml", "temperature: 1\n", "mine.yaml"),
    ]:
        before = (root / name).read_text()
        (root / name).write_text(before + added)
        assert said in planmeter("resume", "run", "repeats=3", cwd=root, status=2).stderr
        (root / name).write_text(before)
    assert "only be raised" in planmeter("resume", "run", "repeats=1", cwd=root, status=2).stderr
    assert "start a new run" in planmeter("resume", "run", "seed=1", cwd=root, status=2).stderr
    shutil.move(root / "run", root / "moved")
    planmeter("resume", root / "moved", cwd="/")
    assert outcomes(root / "moved") == {"passed": 2}


@pytest.mark.parametrize(("limit", "at_once"), [("-Sn 64", 24), ("-n 256", 8)])
def test_the_limit_on_open_files_is_raised_or_else_respected(root, limit, at_once):
    together = threading.Barrier(at_once)

    def script(request):
        return (
            "Done." if request.turn else together.wait(120) * 0 or bash("echo hello >greeting.txt")
        )

    with Endpoint(script) as endpoint:
        limited = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh"]
        with started(
            *arguments(endpoint, "repeats=24", "concurrency=24"), cwd=root, before=limited
        ) as process:
            output = ending(process, 0)
    assert outcomes(root / "run") == {"passed": 24} and endpoint.most_at_once == at_once
    assert ("allows 8 episodes at once" in output) == (at_once == 8)


def test_a_person_at_the_terminal_gets_one_episode_at_a_time(root):
    more = ["mode=plan_reviewed", "user=terminal", "repeats=3", "concurrency=8"]
    result = run(root, either_mode, *more, stdin="a\n" * 3)
    assert [request.turn for request in result.requests] == [0, 1, 2] * 3


@pytest.mark.parametrize(
    ("stop", "accident"),
    [
        ("memory", "head -c 200M /dev/zero | tail -c 200M | sleep 60"),
        ("disk", "cat /dev/zero >/tmp/big"),
        ("processes", "for n in $(seq 60); do sleep 60 & done; wait"),
    ],
)
def test_an_accident_ends_only_its_own_episode_which_is_graded(root, stop, accident):
    unlucky = iter([bash(accident)])
    caps = ["sandbox.memory_mb=64", "sandbox.disk_mb=8", "sandbox.processes=32"]
    result = run(
        root, lambda request: next(unlucky, "Done.") if request.turn else FIX, "repeats=2", *caps
    )
    assert sorted((row["outcome"], row["stop"]) for row in result.rows) == sorted(
        [("passed", "done"), ("passed", stop)]
    )


def test_an_accident_in_the_background_is_met_when_the_plan_is_approved(root):
    plan = call("Write", file_path="/plans/plan.md", content="1. Edit `greeting.txt`.\n")
    job = bash("(sleep 0.3; cat /dev/zero >/tmp/big) &")
    with Endpoint([plan, job, call("ExitPlanMode")]) as endpoint:
        more = ["mode=plan_reviewed", "user=terminal", "sandbox.disk_mb=8"]
        pipes = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }
        with subprocess.Popen(
            command(*arguments(endpoint, *more)), cwd=root, env=environment(), **pipes
        ) as process:
            until(lambda: events(root / "run", "plan") or events(root / "run", "ended"))
            # Those that stay are the sandbox's own two, and the writer of the pages.
            until(lambda: len(descendants(process.pid)) <= 3)
            process.communicate("a\n")
    [row] = read_rows(root / "run")
    assert (row["outcome"], row["stop"]) == ("failed", "disk")
