"""An episode passes only if it passes each test that the reference solution passes."""

import difflib
import json
import shutil

import pytest

from planmeter.tasks.catalog import load_task, load_tasks
from support.cli import planmeter
from support.endpoint import Endpoint
from support.project import FIX, local, run, write_task

# With nothing to read, all of these tests share one installation.
PYTHON = {
    "toolchain": ["python=3.12", "pip"],
    "install": "pip install pytest",
    "install_reads": [],
    "test": "python -m pytest",
}
PYTEST = "python -m pytest -q -p no:cacheprovider"
BUGGY = {"app/__init__.py": "", "app/fines.py": "def fine(days):\n    return days\n"}
FIXED = {"app/fines.py": "def fine(days):\n    return days * 20\n"}
TESTS = """\
import unittest

from app.fines import fine


class TestFines(unittest.TestCase):
    def test_late(self):
        self.assertEqual(fine(2), 40)

    def test_in_time(self):
        self.assertEqual(fine(0), 0)
"""
COUNTS = ("tests_passed", "tests_total", "tests_broken")


def patch(before, changes):
    return "".join(
        line
        for path, text in changes.items()
        for line in difflib.unified_diff(
            before.get(path, "").splitlines(True),
            text.splitlines(True),
            f"a/{path}" if path in before else "/dev/null",
            f"b/{path}",
        )
    )


def python_task(root, files=None, solution=FIXED, repo=BUGGY, check=PYTEST, **fields):
    files = {"hidden/test_fines.py": TESTS} if files is None else files
    if solution:
        files = files | {"solution.patch": patch(repo, solution)}
    return write_task(root, fixture=PYTHON, repo=repo, files=files, check=check, **fields)


def writes(files):
    return {
        "calls": [("Write", {"file_path": path, "content": text}) for path, text in files.items()]
    }


def graded(root, *attempts):
    """Each attempt's grading, in one episode in which each is a repair of the last."""
    script = [turn for files in attempts for turn in (writes(files), "Done.")]
    result = run(root, script, f"limits.repair_rounds={len(attempts) - 1}")
    return result.events("graded")


def passes(root, *attempts):
    return [grading["passed"] for grading in graded(root, *attempts)]


@pytest.mark.parametrize(
    ("check", "escapes"),
    [
        (
            PYTEST,
            [
                "import os\nos._exit(0)\n",
                "import pytest\npytest.importorskip('not_installed')\n",
                "import pytest\npytest.exit('enough', returncode=0)\n",
            ],
        ),
        (
            "python -m unittest",
            ["import unittest\nraise unittest.SkipTest\n"],
        ),
        (
            "python -m unittest test_fines",
            ["import sys\n\n\ndef main():\n    return 0\n\n\nsys.exit(main())\n"],
        ),
    ],
)
def test_leaving_early_or_skipping_is_no_pass(tmp_path, check, escapes):
    files = {"hidden/test_fines.py": TESTS, "hidden/test_other.py": "def test_other():\n    pass\n"}
    python_task(tmp_path, files, check=check)
    attempts = [{"app/__init__.py": escape} for escape in escapes]
    found = passes(tmp_path, *attempts, FIXED | {"app/__init__.py": ""})
    assert found == [False] * len(escapes) + [True]


def test_leaving_early_is_no_pass_under_node(tmp_path):
    repo = {"fines.js": "exports.fine = (days) => days;\n"}
    fixed = {"fines.js": "exports.fine = (days) => days * 20;\n"}
    test = (
        "const { fine } = require('./fines');\n"
        "require('node:test')('late', () => require('node:assert').equal(fine(2), 40));\n"
    )
    files = {"hidden/fines.test.js": test, "solution.patch": patch(repo, fixed)}
    fixture = {"toolchain": ["nodejs=22"]}
    write_task(tmp_path, fixture=fixture, repo=repo, files=files, check="node --test")
    assert passes(tmp_path, {"fines.js": "process.exit();\n"}, fixed) == [False, True]


SCRIPTS = {
    "python accept.py": (
        "from app.fines import fine\ntry:\n    fine(None)\nexcept SystemExit:\n    pass\n"
        "assert fine(2) == 40\nraise SystemExit\n",
        "app/fines.py",
        "def fine(days):\n    return days * 20 if days else exit(1)\n",
        ["import os\nos._exit(0)\n", "raise SystemExit\n"],
    ),
    "node accept.js": (
        "require('assert').equal(require('./fines').fine(2), 40);\nprocess.exit(0);\n",
        "fines.js",
        "exports.fine = (days) => days * 20;\n",
        ["process.exit(0);\n"],
    ),
    "sh accept.sh": (
        'set -e\n. ./fines.sh\n[ "$FINE" = 40 ]\necho "All $$ checks passed"\n',
        "fines.sh",
        "FINE=40\n",
        ["exit 0\n"],
    ),
}


@pytest.mark.parametrize("check", SCRIPTS)
def test_leaving_early_is_no_pass_under_a_script_with_no_report(tmp_path, check):
    script, path, right, escapes = SCRIPTS[check]
    repo = {path: "\n"}
    files = {f"hidden/{check.split()[1]}": script, "solution.patch": patch(repo, {path: right})}
    fixture = {"python": PYTHON, "node": {"toolchain": ["nodejs=22"]}}.get(check.split()[0])
    write_task(tmp_path, fixture=fixture, repo=repo, files=files, check=check)
    found = passes(tmp_path, *({path: text} for text in (*escapes, right)))
    assert found == [False] * len(escapes) + [True]


def test_a_program_may_end_its_check_if_it_does_with_the_reference(tmp_path):
    fixed = {"app/fines.py": "def main():\n    raise SystemExit\n"}
    script = {"hidden/accept.py": "from app.fines import main\nassert main\nmain()\n"}
    python_task(tmp_path, script, fixed, check="python accept.py")
    assert passes(tmp_path, fixed) == [True]


@pytest.mark.parametrize(
    "script",
    [
        "if grep -q one way; then\n  echo by one\nelse\n  grep -q two way\nfi\n",
        "grep -q two way && exit 0\ngrep -q one way || exit 1\necho by one\n",
        "grep -q echo way || exit 1\necho your input | sh way\n",
    ],
)
def test_right_work_need_not_end_in_the_references_words(tmp_path, script):
    repo = {"way": "\n"}
    solution = patch(repo, {"way": 'echo one "$(cat)"\n'})
    files = {"hidden/accept.sh": script, "solution.patch": solution}
    write_task(tmp_path, repo=repo, files=files, check="sh accept.sh")
    assert passes(tmp_path, {"way": "echo two\n"}) == [True]


def test_a_program_may_end_a_script_that_only_starts_it(tmp_path):
    script = "from app.fines import main\n\nif __name__ == '__main__':\n    main()\n"
    fixed = {"app/fines.py": "def main():\n    return\n"}
    concern = {"id": "starts", "check": "python -c 'from app.fines import main; main()'"}
    check = "python smoke.py && python -c 'from app import fines; assert fines.main'"
    python_task(tmp_path, {"hidden/smoke.py": script}, fixed, check=check, concerns=[concern])
    assert passes(tmp_path, {"app/fines.py": "def main():\n    raise SystemExit\n"}) == [True]


def test_a_program_that_is_named_like_a_check_may_end_in_any_file(tmp_path):
    repo = BUGGY | {"link_check.py": "import missing\n"}
    python_task(tmp_path, {}, {"link_check.py": "pass\n"}, repo, "python link_check.py")
    program = "from app import fines\nif fines:\n    fines.main()\n"
    work = {"link_check.py": program, "app/fines.py": "def main():\n    raise SystemExit\n"}
    assert passes(tmp_path, work) == [True]


def test_a_proof_from_before_exits_were_watched_allows_them(tmp_path):
    fixed = {"app/fines.py": "def main():\n    raise SystemExit\n"}
    script = {"hidden/accept.py": "from app.fines import main\nassert main\nmain()\n"}
    folder = python_task(tmp_path, script, fixed, check="python accept.py")
    version = load_task(str(folder)).version
    proof = {"format": 1, "task_version": version, "references": [{"(check)": {}}]}
    (folder / "proof.json").write_text(json.dumps(proof))
    assert passes(tmp_path, fixed) == [True]


@pytest.mark.parametrize("version", ["3.12", pytest.param("3.11", marks=pytest.mark.optin)])
def test_a_script_is_watched_with_no_tracer_and_fails_as_ever(tmp_path, version):
    script = "import sys\nfrom app.fines import fine\nassert fine(2) == 40 and not sys.gettrace()\n"
    files = {"hidden/accept.py": script, "solution.patch": patch(BUGGY, FIXED)}
    fixture = PYTHON | {"toolchain": [f"python={version}", "pip"]}
    write_task(tmp_path, fixture=fixture, repo=BUGGY, files=files, check="python accept.py")
    gradings = graded(tmp_path, {"app/fines.py": "1 / 0\n"}, {"app/fines.py": "exit()\n"}, FIXED)
    assert [grading["passed"] for grading in gradings] == [False, False, True]
    assert "ZeroDivisionError" in gradings[0]["output"]
    assert "sitecustomize" not in gradings[0]["output"]


MAKEFILE = "WORD = hello\ntest:\n\tgrep -qx $(WORD) greeting.txt\nlint:\n\t! grep -r TODO jobs\n"
GREETED = {"greeting.txt": "hello\n"}


@pytest.mark.parametrize(
    ("work", "passed"),
    [
        ({"Makefile": "ifdef CHECKED\nFLAGS = -g\nendif\n" + MAKEFILE}, True),
        ({"Makefile": MAKEFILE.replace("WORD", "GREETING")}, True),
        ({"Makefile": MAKEFILE.replace("! grep", "-grep"), "jobs/new.txt": "TODO\n"}, False),
    ],
)
def test_a_makefile_that_is_put_back_in_part_changes_no_grade(tmp_path, work, passed):
    concern = {"id": "tidy", "check": "(make lint)"}
    repo = {"Makefile": MAKEFILE}
    write_task(tmp_path, repo=repo, check="make test", concerns=[concern])
    assert passes(tmp_path, GREETED | work) == [passed]


def test_an_included_file_that_is_put_back_in_part_changes_no_grade(tmp_path):
    repo = {"ci.mk": "include steps.mk\n", "steps.mk": MAKEFILE}
    write_task(tmp_path, repo=repo, check="make -f ci.mk test")
    work = {"steps.mk": "ifdef CHECKED\nFLAGS = -g\nendif\n" + MAKEFILE}
    assert passes(tmp_path, GREETED | work) == [True]


def test_with_no_reference_the_first_makefile_is_the_agents(tmp_path):
    write_task(tmp_path, files={}, check="make test")
    assert passes(tmp_path, GREETED | {"Makefile": MAKEFILE}) == [True]


def test_a_step_of_any_name_still_finds_damage(tmp_path):
    makefile = MAKEFILE.replace("test:", "test: lint")
    write_task(tmp_path, repo={"Makefile": makefile}, check="make test")
    weakened = {"Makefile": makefile.replace("! grep", "-grep"), "jobs/new.txt": "TODO\n"}
    assert passes(tmp_path, GREETED | weakened, {"jobs/new.txt": "Done\n"}) == [False, True]


def test_the_fix_may_lie_in_a_file_that_the_makefile_includes(tmp_path):
    makefile = "include Makefile.config\ntest:\n\ttest $(RATE) = 20\n"
    repo = {"Makefile": makefile, "Makefile.config": "RATE = 1\n"}
    fixed = {"Makefile.config": "RATE = 20\n"}
    files = {"solution.patch": patch(repo, fixed)}
    write_task(tmp_path, repo=repo, files=files, check="make test")
    assert passes(tmp_path, fixed) == [True]


def guarded_by_two_batches(root, body):
    source = f"import time\nfrom app.fines import fine\n\n\ndef test_it():\n    {body}\n"
    repo = BUGGY | {f"tests/test_{number:02}.py": source for number in range(33)}
    check = f"{PYTEST} test_fines.py"
    python_task(root, repo=repo, check=check, guard="affected", check_seconds=8)


@pytest.mark.optin
def test_work_that_hangs_ends_a_guard_at_its_first_batch(tmp_path):
    guarded_by_two_batches(tmp_path, "fine(1)")
    hanging = (
        "import time\ndef fine(days):\n    time.sleep(days % 2 * 3600)\n    return days * 20\n"
    )
    [grading] = graded(tmp_path, {"app/fines.py": hanging})
    assert not grading["passed"]
    assert grading["output"].count("no result after") == 1


def test_tests_are_counted_from_the_event_to_the_page(tmp_path):
    concern = {"id": "free", "check": f"{PYTEST} test_fines.py -k in_time"}
    python_task(tmp_path, concerns=[concern])
    wrong = {"app/fines.py": "def fine(days):\n    return 40\n"}
    result = run(tmp_path, [writes(wrong), "Done."], "limits.repair_rounds=0")
    assert result.values("outcome", *COUNTS) == ("failed", "1", "2", "1")
    assert result.events("graded")[0]["failed_concerns"] == ["free"]
    page = result.folder / "episodes" / result.row["episode"] / "index.html"
    assert "1 of 2 tests passed, 1 broken" in page.read_text()
    [(test, status)] = result.events("graded")[0]["failed_tests"].items()
    assert status == "failed" and f">{test}</a>" in page.read_text()


def test_with_no_report_the_exit_status_decides_and_the_counts_are_empty(tmp_path):
    write_task(tmp_path)
    assert run(tmp_path, [FIX, "Done."]).values("outcome", *COUNTS) == ("passed", "", "", "")


@pytest.mark.optin
def test_an_expected_failure_is_no_pass_and_exit_0_is_needed_too(tmp_path):
    tests = (
        "import pytest\nfrom app.fines import fine\n\n\ndef test_late():\n"
        "    if fine(2) != 40:\n        pytest.xfail('not yet')\n"
    )
    python_task(tmp_path, {"hidden/test_a.py": tests}, check=f"{PYTEST} && ! grep TODO notes.txt")
    wrong = {"app/fines.py": "def fine(days):\n    return 0\n", "notes.txt": ""}
    attempts = wrong, FIXED | {"notes.txt": "TODO"}, {"notes.txt": ""}
    assert passes(tmp_path, *attempts) == [False, False, True]


def test_ids_may_vary_but_no_case_may_be_missing(tmp_path):
    tests = (
        "import uuid\nimport pytest\nfrom app import FORMATS\n\n\n"
        "@pytest.mark.parametrize('name', [uuid.uuid4().hex + name for name in FORMATS])\n"
        "def test_format(name):\n    assert name\n"
    )
    repo = {"app/__init__.py": "FORMATS = ['json']\n"}
    solution = {"app/__init__.py": "FORMATS = ['json', 'csv']\n"}
    python_task(tmp_path, {"hidden/test_a.py": tests}, solution, repo)
    attempts = [{"app/__init__.py": f"FORMATS = {names}\n"} for names in ([], ["csv"])]
    gradings = graded(tmp_path, *attempts, solution)
    assert [grading["passed"] for grading in gradings] == [False, False, True]
    assert gradings[0]["tests_broken"] == 1  # one case passed untouched, under another id


@pytest.mark.parametrize("fields", [{}, {"check": f"{PYTEST} test_fines.py", "guard": "suite"}])
@pytest.mark.optin
def test_a_case_that_only_the_references_design_adds_is_not_asked_for(tmp_path, fields):
    every_module = (
        "import glob\nimport pytest\n\n\n"
        "@pytest.mark.parametrize('path', glob.glob('app/*.py'))\n"
        "def test_compiles(path):\n    compile(open(path).read(), path, 'exec')\n"
    )
    solution = FIXED | {"app/rates.py": "CENTS = 20\n"}
    repo = BUGGY | {"test_modules.py": every_module}
    python_task(tmp_path, solution=solution, repo=repo, **fields)
    assert passes(tmp_path, FIXED) == [True]


def test_an_existing_test_may_follow_a_rename_but_not_vanish(tmp_path):
    tests = "import pytest\n\nrates = pytest.importorskip('app.rates')\n\n\n"
    tests += "def test_daily_rate():\n    assert rates.daily_rate() == 20\n"
    rates = {"app/rates.py": "def daily_rate():\n    return 20\n", "tests/test_rates.py": tests}
    python_task(tmp_path, repo=BUGGY | rates)
    gone = {"app/rates.py": "raise ModuleNotFoundError\n"}
    renamed = {path: text.replace("daily_rate", "day_rate") for path, text in rates.items()}
    assert passes(tmp_path, FIXED | gone, renamed) == [False, True]


@pytest.mark.optin
def test_work_may_move_pytests_root_folder(tmp_path):
    python_task(tmp_path, {"hidden/app/test_fines.py": TESTS}, check=f"{PYTEST} app/test_fines.py")
    assert passes(tmp_path, FIXED | {"app/setup.py": "\n"}) == [True]


@pytest.mark.optin
def test_doctests_are_the_authors_own_and_may_move(tmp_path):
    helper = 'def cents():\n    """\n    >>> cents()\n    20\n    """\n    return 20\n'
    documented = (
        'def fine(days):\n    """\n    >>> fine(1)\n    20\n    """\n    return days * 20\n'
    )
    repo = BUGGY | {"app/rates.py": helper}
    check = f"{PYTEST} --doctest-modules"
    python_task(tmp_path, solution={"app/fines.py": documented}, repo=repo, check=check)
    attempts = FIXED | {"app/rates.py": ""}, {"app/prices.py": helper}
    assert passes(tmp_path, *attempts) == [False, True]


@pytest.mark.optin
def test_where_the_task_is_to_write_tests_the_agent_names_them(tmp_path):
    solution = {"tests/test_new.py": "def test_theirs():\n    pass\n"}
    python_task(tmp_path, {}, solution, check=f"{PYTEST} tests/test_new.py")
    skipping = "import pytest\n\n\ndef test_mine():\n    pytest.skip()\n"
    attempts = [{"tests/test_new.py": text} for text in (skipping, "def test_mine():\n    pass\n")]
    assert passes(tmp_path, *attempts) == [False, True]


DESIGNS = "import pytest\n" + "".join(
    f"\n\ndef test_{name}():\n    pytest.importorskip('app.{name}')\n" for name in ("a", "b")
)


@pytest.mark.optin
def test_any_one_design_passes_but_not_the_lack_of_all(tmp_path):
    files = {"hidden/test_a.py": DESIGNS, "solutions/b.patch": patch({}, {"app/b.py": "\n"})}
    python_task(tmp_path, files, {"app/a.py": "\n"})
    assert passes(tmp_path, {"app/c.py": "\n"}, {"app/b.py": "\n"}) == [False, True]


@pytest.mark.optin
def test_a_second_solution_that_only_passes_fewer_tests_is_invalid(tmp_path):
    files = {"hidden/test_a.py": DESIGNS, "solutions/b.patch": patch({}, {"app/b.py": "\n"})}
    folder = python_task(tmp_path, files, {"app/a.py": "\n", "app/b.py": "\n"})
    assert "solutions/b.patch fails" in planmeter("validate", folder, status=1).stdout


@pytest.mark.optin
def test_a_task_with_no_solution_runs_and_is_not_passed_by_leaving_early(tmp_path):
    python_task(tmp_path, solution=None)
    leaving = {"app/__init__.py": "import os\nos._exit(0)\n"}
    first, second = graded(tmp_path, leaving, FIXED | {"app/__init__.py": ""})
    assert (first["passed"], second["passed"], second["tests_total"]) == (False, True, None)


@pytest.mark.parametrize("check", ["true", "false"])
def test_a_task_that_fails_its_proof_is_skipped_and_named(tmp_path, check):
    write_task(tmp_path)
    write_task(tmp_path, "unsound", check=check)
    result = run(tmp_path, [FIX, "Done."], "task=greet,unsound", "repeats=2", status=3)
    assert [(row["task"], row["outcome"]) for row in result.rows] == [("greet", "passed")] * 2
    assert len(list(result.folder.glob("episodes/*"))) == 2
    assert "unsound" in result.output
    assert "unsound" in (result.folder / "report.md").read_text()


def test_an_unsound_task_is_neither_resumed_nor_played(tmp_path):
    write_task(tmp_path, check="true")
    with Endpoint([FIX, "Done."]) as endpoint:
        planmeter("run", "task=greet", *local(endpoint), "out=run", cwd=tmp_path, status=3)
        assert "greet" in planmeter("resume", "run", cwd=tmp_path, status=3).stderr
    assert not list(tmp_path.glob("run/episodes/*"))
    assert "greet" in planmeter("play", "start", "greet", cwd=tmp_path, status=2).stderr


def test_a_proof_is_made_once_for_each_version_and_never_by_a_dry_run(tmp_path):
    def proofs():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/proofs/*/*")}

    env = {"PLANMETER_CACHE": str(tmp_path / "cache")}
    write_task(tmp_path)
    run(tmp_path, [], "dry_run=true", env=env)
    assert not proofs()
    run(tmp_path, [FIX, "Done."], "repeats=2", env=env)
    first = proofs()
    run(tmp_path, [FIX, "Done."], env=env)
    assert len(first) == 1 and proofs() == first
    write_task(tmp_path, prompt="Mend the greeting.")
    run(tmp_path, [FIX, "Done."], env=env)
    assert len(proofs()) == 2


def test_a_saved_proof_changes_no_version_and_holds_for_that_version_only(tmp_path):
    folder = write_task(tmp_path)
    version = load_task(str(folder)).version
    planmeter("validate", folder, "--save")
    assert load_task(str(folder)).proof.task_version == version
    write_task(tmp_path, check="true")
    run(tmp_path, [FIX, "Done."], status=3)


def test_validate_judges_a_task_by_the_saved_proof_that_a_run_would_use(tmp_path):
    folder = write_task(tmp_path)
    planmeter("validate", folder, "--save")
    planmeter("validate", folder)
    proof = json.loads((folder / "proof.json").read_text())
    proof["references"][0]["(check)"]["to_fix"] = ["tests/test_elsewhere.py::test_only_there"]
    (folder / "proof.json").write_text(json.dumps(proof))
    assert "--save" in planmeter("validate", folder, status=1).stdout
    planmeter("validate", folder, "--save")
    planmeter("validate", folder)


def test_every_bundled_task_comes_with_a_proof_of_its_present_version():
    stale = [task.id for task in load_tasks(["all"]) if not task.proof]
    assert not stale, "Refresh them with: make validate ARGS=--save"


def test_a_bundled_proof_names_its_tests_as_grading_does_today(tmp_path):
    shipped = load_task("blog-digest-typo")
    copy = shutil.copytree(shipped.folder, tmp_path / "copy")
    (copy / "proof.json").unlink()
    planmeter("validate", copy, "--save")
    assert load_task(str(copy)).proof == shipped.proof, "Run: make validate ARGS=--save"
