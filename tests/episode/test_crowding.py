"""A check's time limit does not count the time that it waits for a core behind other episodes."""

import os
import sys

import pytest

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
