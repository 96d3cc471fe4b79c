"""A check does not fail for the cores or the memory that other episodes take."""

import asyncio
import os
import sys

import pytest

from planmeter.episode.grading.grade import grade
from planmeter.sandbox.backends.bubblewrap.sandbox import Bubblewrap
from planmeter.sandbox.protocol import SandboxError
from planmeter.tasks.catalog import load_task
from support.project import FIX, bash, run, write_task

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs sched_setaffinity")
HALF_A_SECOND = "python3 -c 'import time\nwhile time.process_time() < 0.5: pass'"


@pytest.fixture
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def test_right_work_passes_however_many_episodes_share_a_core(tmp_path, one_core):
    write_task(tmp_path, check=f"grep -qx hello greeting.txt && {HALF_A_SECOND}", check_seconds=2.5)
    result = run(tmp_path, [FIX, "Done."], "repeats=10", "concurrency=10", "limits.repair_rounds=0")
    assert [row["outcome"] for row in result.rows] == ["passed"] * 10


def test_work_that_never_ends_still_runs_out_of_time_in_a_crowd(tmp_path, one_core):
    check = "until grep -qx hello greeting.txt; do [[ -s greeting.txt ]] && exit 1; done"
    write_task(tmp_path, check=check, check_seconds=1)
    script = [bash(": >greeting.txt"), "Done."]
    result = run(tmp_path, script, "repeats=2", "limits.repair_rounds=0")
    logs = [path.read_text() for path in result.folder.glob("episodes/*/events.jsonl")]
    assert ["no result after 1 s" in log for log in logs] == [True, True]


def grade_beside(kills, root, monkeypatch):
    """Grade the untouched repository, while the kernel's count of kills takes these values."""
    monkeypatch.setattr("planmeter.episode.grading.grade.oom_kills", lambda: kills.pop(0))
    return asyncio.run(grade(Bubblewrap(), load_task(str(write_task(root))), {}, ""))


def test_a_failure_beside_a_kill_for_memory_is_graded_again(tmp_path, monkeypatch):
    kills = [0, 1, 1, 1]
    assert not grade_beside(kills, tmp_path, monkeypatch).passed
    assert not kills


def test_two_such_failures_give_no_grade(tmp_path, monkeypatch):
    with pytest.raises(SandboxError, match="out of memory"):
        grade_beside([0, 1, 1, 2], tmp_path, monkeypatch)
