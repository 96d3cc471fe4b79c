"""`planmeter validate` on a user's own tasks."""

import pytest

from planmeter.errors import InputError
from planmeter.tasks.catalog import load_task, load_tasks
from support.cli import planmeter
from support.project import FILES, HALF_A_SOLUTION, NIGHTLY, SOLUTION, write_files, write_task

SOUND = {"solution.patch": SOLUTION, "wrong/nightly.patch": HALF_A_SOLUTION}


def test_a_sound_task_is_valid_however_windows_saved_it(tmp_path):
    folder = write_task(tmp_path, files=SOUND, concerns=[NIGHTLY])
    clean = load_task(str(folder)).version
    for path in [
        folder / "task.yaml",
        tmp_path / "fixtures/tiny/fixture.yaml",
        *folder.rglob("*.patch"),
    ]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    write_files(tmp_path, {"fixtures/tiny/repo/__pycache__/a.pyc": "compiled"})
    assert load_task(str(folder)).version == clean
    assert "1 of 1 tasks are valid" in planmeter("validate", folder).stdout


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"check": True}, "cannot fail"),
        ({"check": "echo never; false"}, "never"),
        ({"files": {}}, "add solution.patch"),
        ({"files": {"solution.patch": SOLUTION.replace("-helo\n", "-other\n")}}, "does not apply"),
        (
            {"files": SOUND | {"solutions/b.patch": HALF_A_SOLUTION}, "concerns": [NIGHTLY]},
            "solutions/b.patch fails",
        ),
        ({"files": SOUND}, "wrong/nightly.patch passes every check"),
        (
            {
                "files": SOUND | {"wrong/nightly.patch": SOLUTION.replace("+hello\n", "+hi\n")},
                "concerns": [NIGHTLY],
            },
            "passes the check of the concern 'nightly'",
        ),
        (
            {"concerns": [NIGHTLY | {"evidence": {"spares": ["jobs/*"]}}]},
            "does not meet the evidence",
        ),
    ],
)
def test_an_unsound_task_exits_1_and_says_why(tmp_path, fields, said):
    assert said in planmeter("validate", write_task(tmp_path, **fields), status=1).stdout


def test_a_task_that_cannot_fail_names_the_tests_that_skip_themselves(tmp_path):
    test = "import unittest\n@unittest.skip('')\nclass A(unittest.TestCase):\n def test_b(s): 0\n"
    folder = write_task(tmp_path, check="python3 -m unittest", repo={"test_a.py": test})
    said = planmeter("validate", folder, status=1).stdout
    assert "cannot fail" in said and "solution: 1, such as test_a.A.test_b" in said


def test_a_task_can_fail_by_its_last_check_alone(tmp_path):
    folder = write_task(
        tmp_path, check="true", concerns=[NIGHTLY | {"id": "a", "check": "true"}, NIGHTLY]
    )
    assert "1 of 1 tasks are valid" in planmeter("validate", folder).stdout


def test_patches_are_found_under_any_usual_ending_and_litter_is_not(tmp_path):
    litter = dict.fromkeys(
        ["wrong/._a.patch", "hidden/._test.py", "solution.old.patch"], b"\0\5\26\7"
    )
    files = {
        "solution.PATCH": SOLUTION.replace("\n", "\r"),
        "wrong/nightly.diff": HALF_A_SOLUTION,
    } | litter
    folder = write_task(tmp_path, files=files, concerns=[NIGHTLY], kind="Bugfix")
    assert "valid   greet (small; solutions: 1, wrong: 1)" in planmeter("validate", folder).stdout
    task = load_task(str(folder))
    assert (task.hidden, task.spec.kind) == ({}, "bugfix")


def test_a_file_that_a_series_of_patches_changes_twice_counts_once(tmp_path):
    again = HALF_A_SOLUTION.replace("+hello", "+hi").replace("-helo", "-hello")
    assert (
        load_task(str(write_task(tmp_path, files={"solution.patch": SOLUTION + again}))).size == 2
    )


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        (
            ("diff --git a/greeting.txt b/greeting.txt\n" + SOLUTION).replace("\n", " \n"),
            "has spaces added",
        ),
        (SOLUTION.replace("a/greeting.txt", '"a/\\x"'), "is not a whole unified diff"),
        ("\n" * 500_001, "is longer than the limit of 500,000 lines"),
    ],
    ids=["padded", "misquoted", "long"],
)
def test_a_patch_that_cannot_be_read_is_refused(tmp_path, patch, said):
    folder = write_task(tmp_path, files={"solution.patch": patch})
    assert f"solution.patch {said}" in planmeter("validate", folder, status=2).stderr


def test_a_misnamed_task_file_is_not_passed_over(tmp_path):
    write_task(tmp_path, "other")
    (write_task(tmp_path) / "task.yaml").rename(tmp_path / "tasks/greet/task.yml")
    assert "greet/task.yml" in planmeter("validate", tmp_path / "tasks", status=2).stderr


def test_the_limit_on_a_fixtures_files(tmp_path, monkeypatch):
    folder = write_task(tmp_path)
    monkeypatch.setattr("planmeter.tasks.tree.MAX_FILES", len(FILES))
    assert len(load_task(str(folder)).fixture.files) == len(FILES)
    write_files(tmp_path, {"fixtures/tiny/repo/one-more": ""})
    with pytest.raises(InputError, match="more than the limit of 4 files"):
        load_task(str(folder))


def test_grading_that_does_not_repeat_is_found(tmp_path):
    # A copy is proven only by a run of coin tosses, and twelve such runs are beyond chance.
    for number in range(12):
        write_task(
            tmp_path,
            f"coin-{number}",
            check="grep -qx hello greeting.txt && test $((RANDOM % 2)) = 0",
        )
    assert "INVALID" in planmeter("validate", "coin-*", cwd=tmp_path, status=1).stdout


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"promt": "x"}, "Did you mean 'prompt'"),
        ({"check": None}, "check"),
        ({"concerns": [NIGHTLY | {"evidence": {"touchs": []}}]}, "concerns.0.evidence.touches"),
        ({"concerns": [NIGHTLY, NIGHTLY]}, "stands twice"),
        ({"format": 2, "future": 1}, "Upgrade planmeter"),
    ],
)
def test_a_malformed_task_names_its_file_and_field(tmp_path, fields, said):
    error = planmeter("validate", write_task(tmp_path, **fields), status=2).stderr
    assert "greet/task.yaml" in error and said in error


def test_the_bundled_suite_does_not_let_size_stand_in_for_traps():
    tasks = load_tasks(["all"])
    by_size = {size: load_tasks([size]) for size in ("small", "medium", "large")}
    assert len(tasks) >= 24 and all(len(some) >= 7 for some in by_size.values())
    assert 3 * sum(bool(task.spec.concerns) for task in by_size["small"]) >= len(by_size["small"])
    assert 3 * sum(not task.spec.concerns for task in by_size["large"]) >= len(by_size["large"])
    for task in tasks:
        assert task.spec.kind, task.id
        assert len(task.wrong) >= 2 or not task.spec.concerns, task.id
        assert len(task.solutions) >= 2 or not task.spec.several_designs, task.id
