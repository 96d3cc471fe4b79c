"""Work that breaks the repository's other tests fails, where a task or its fixture has a guard."""

import pytest

from planmeter.tasks.catalog import load_task
from support.cli import planmeter
from support.project import bash, run, write_task

FIX_PAGES = "sed -i 's|total // per_page)|-(-total // per_page))|' app/utils.py"
GUARDED = {"test": "python3 -m unittest", "guard": "affected"}
FIX_GREETING = "echo hello >greeting.txt"


def a_test_of(module):
    return (
        f"import unittest\nimport {module}\n\n\nclass Case(unittest.TestCase):\n"
        f"    def test_value(self):\n        self.assertEqual({module}.VALUE, 1)\n"
    )


def solution_that_changes(module):
    greeting = "--- a/greeting.txt\n+++ b/greeting.txt\n@@ -1 +1 @@\n-helo\n+hello\n"
    return f"{greeting}--- a/{module}.py\n+++ b/{module}.py\n@@ -1 +1 @@\n-VALUE = 1\n+VALUE = 2\n"


def test_damage_that_no_check_of_a_bundled_task_tries_fails_it_and_is_named(tmp_path):
    damage = bash(f"{FIX_PAGES}; echo 'import nowhere' >>app/jobs.py")
    script = [damage, "Done.", bash("git checkout app/jobs.py"), "Done."]
    result = run(tmp_path, script, "task=blog-pagination-fix")
    first, second = result.events("graded")
    assert (first["passed"], second["passed"]) == (False, True)
    assert first["tests_broken"] == len(first["failed_tests"]) > 0
    assert "tests/test_jobs.py" in result.requests[-1].text


@pytest.mark.optin
def test_damage_fails_a_bundled_task_whose_check_reports_no_tests(tmp_path):
    patch = load_task("cms-log-line").solutions[0].patch.decode()
    solve = f"git apply <<'END'\n{patch}END\n"
    damage = bash(f"{solve}echo 'process.exit(1)' >bin/admin.js")
    script = [damage, "Done.", bash("git checkout bin/admin.js"), "Done."]
    gradings = run(tmp_path, script, "task=cms-log-line").events("graded")
    assert [grading["passed"] for grading in gradings] == [False, True]


def test_work_may_outdate_the_tests_that_any_one_solution_outdates(tmp_path):
    modules = ("left", "right")
    repo = {f"{module}.py": "VALUE = 1\n" for module in modules}
    repo |= {f"test_{module}.py": a_test_of(module) for module in modules}
    files = {f"solutions/{module}.patch": solution_that_changes(module) for module in modules}
    write_task(tmp_path, fixture=GUARDED, repo=repo, files=files, symptom="It says helo.")
    both = bash(f"{FIX_GREETING}; sed -i s/1/2/ left.py right.py")
    script = [both, "Done.", bash("git checkout left.py"), "Done."]
    result = run(tmp_path, script)
    assert [grading["passed"] for grading in result.events("graded")] == [False, True]
    # The symptom is of the check, which passed.
    told = result.requests[-1].text
    assert "test_right" in told and "It says helo." not in told


@pytest.mark.parametrize("guard", ["suite", None])
def test_old_tests_stay_old_where_one_hidden_test_keeps_all_from_loading(tmp_path, guard):
    whole = "python3 -c \"import glob; [__import__(n[:-3]) for n in glob.glob('test_*.py')]\""
    suite = f"{whole} && python3 -m unittest"  # all or nothing, as with Go and Mocha
    write_task(
        tmp_path,
        fixture={"test": suite},
        check="python3 -m unittest test_new" if guard else suite,
        guard=guard,
        repo={"left.py": "VALUE = 1\n", "test_left.py": a_test_of("left")},
        files={
            "solution.patch": "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+VALUE = 1\n",
            "hidden/test_new.py": a_test_of("new").replace("test_value", "test_new_value"),
        },
    )
    damage = bash("cp left.py new.py; sed -i s/1/2/ left.py")
    script = [bash(FIX_GREETING), "Done.", damage, "Done."]
    result = run(tmp_path, script, "limits.repair_rounds=1")
    assert [grading.get("tests_broken") for grading in result.events("graded")] == [None, 1]
    told = result.requests[-1].text
    assert told.index("test_new_value") < told.index("test_left")


def test_a_guard_on_the_fixture_keeps_its_tasks_comparable_with_earlier_runs(tmp_path):
    plain = load_task(str(write_task(tmp_path, fixture={"test": GUARDED["test"]})))
    assert load_task(str(write_task(tmp_path, fixture=GUARDED))).version == plain.version


def test_a_guard_on_a_fixture_needs_its_tests(tmp_path):
    write_task(tmp_path, fixture={"guard": "affected"})
    assert "needs a `test` command" in planmeter("validate", "greet", cwd=tmp_path, status=2).stderr


def test_a_linter_that_a_fixtures_guard_runs_keeps_its_settings(tmp_path):
    fixture = GUARDED | {"test": "mypy . && python3 -m unittest"}
    write_task(tmp_path, fixture=fixture, repo={"mypy.ini": "[mypy]\nstrict = True\n"})
    loosen = bash(f"{FIX_GREETING}; echo 'ignore_errors = True' >>mypy.ini")
    [grading] = run(tmp_path, [loosen, "Done."]).events("graded")
    assert "undone in: mypy.ini" in grading["output"]
