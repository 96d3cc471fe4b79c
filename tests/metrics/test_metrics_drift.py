import pytest

from planmeter.events import CommandTried, FileChange
from planmeter.metrics.drift.checks_run import times_run
from planmeter.metrics.plans.check_outcome import verdict
from planmeter.plans.dependencies import added_dependencies
from planmeter.syntax.symbols import definitions
from support.logs import Log

FILES = {
    "app/users.py": "def find(name):\n    return name\n",
    "app/jobs.py": "JOBS = []\n",
    "tests/test_users.py": "",
    "requirements.txt": "fastapi==1\n",
}
CHECK = "pytest tests/test_users.py"
PLAN = f"""# Cache users

1. In `app/users.py`, add `cached_find()` and a class `UserCache`.
2. Add `redis` to `requirements.txt`.

## Verification

- Run `{CHECK}`. Expected: all pass.
"""
CACHE = (
    FILES["app/users.py"]
    + "def cached_find(name):\n    def inner(): ...\nclass UserCache:\n    def evict(self): ...\n"
)
DRIFT = ("drift_files", "drift_symbols", "drift_checks")
SCORES = ("completeness", "verifiability", "reversibility")


def planned(text=PLAN, **fields):
    return Log(FILES, mode="plan").plan(text, **fields)


def test_work_that_keeps_to_the_plan_has_no_drift():
    log = planned().write({"app/users.py": CACHE, "requirements.txt": "fastapi==2\nRedis>=5\n"})
    assert log.write({"try.py": "x\n"}).write({"try.py": None}).run(CHECK).values(*DRIFT) == (
        0,
        0,
        0,
    )


@pytest.mark.parametrize("texts", [True, False])
def test_drift_at_each_level(texts):
    log = planned().write(
        {
            "app/users.py": CACHE + "def warm(): ...\n",
            "requirements.txt": "fastapi==1\nredis\ntenacity\n",
        }
    )
    log.write(
        {"app/jobs.py": "JOBS = [1]\n", "app/retry.py": "class Retry:\n    def go(self): ...\n"}
    )
    # Files: jobs.py and retry.py. Symbols: warm, tenacity, the module retry.py and Retry.
    assert (log if texts else log.without_texts()).values(*DRIFT) == (2, 4, 1)


def test_a_moved_function_and_a_new_test_are_no_new_symbols():
    log = planned().write(
        {
            "app/users.py": "",
            "app/jobs.py": FILES["app/users.py"],
            "tests/test_x.py": "def test_x(): ...\n",
        }
    )
    assert log.values("drift_files", "drift_symbols") == (2, 0)


def test_a_plan_that_names_a_function_and_no_file_is_complete_and_has_no_drift():
    solution = [{"path": "app/users.py", "status": "modified", "lines": 2, "symbols": {"find": 2}}]
    task = {"definitions": {"app/users.py": ["find"]}, "solutions": [solution]}
    log = Log(FILES, mode="plan", task=task).plan("1. Make `find()` ignore case.")
    assert log.write({"app/users.py": "def find(name): ...\n"}).values(
        "completeness", "drift_files"
    ) == (1, 0)


def test_a_later_plan_covers_only_later_changes():
    later = "1. Edit `app/jobs.py` to register the job.\n"
    assert planned().plan(later).write({"app/jobs.py": "x\n"}).values("drift_files") == 0
    assert planned().write({"app/jobs.py": "x\n"}).plan(later).values("drift_files") == 1


def test_work_done_before_plan_mode_is_no_drift_but_a_leak_is():
    assert Log(FILES, planning="optional").write({"app/jobs.py": "def early(): ...\n"}).plan(
        PLAN
    ).values(*DRIFT[:2]) == (0, 0)
    assert Log(FILES, mode="prompted").write({"app/jobs.py": "def early(): ...\n"}).plan(
        PLAN
    ).values(*DRIFT[:2]) == (
        1,
        1,
    )


def test_a_promised_check_counts_by_its_last_run_after_approval():
    assert Log(FILES, mode="plan").run(CHECK).plan(PLAN).values("drift_checks") == 1
    assert planned().run(CHECK, "1 failed in 1s", 1).run(CHECK + " -q").values("drift_checks") == 0
    assert (
        planned()
        .run(CHECK)
        .run(CHECK + " | tail", "1 failed, 2 passed in 1s")
        .values("drift_checks")
        == 1
    )
    assert planned().run(CHECK, "2 passed, 1 skipped in 1s").values("drift_checks") == 1


def test_a_check_that_one_command_runs_twice_counts_by_its_second_run():
    red, green = (
        "FAILED tests/test_users.py::test_a\n1 failed, 2 passed in 1s\n",
        "3 passed in 1s\n",
    )
    twice = f"{CHECK} | tail; sed -i s/a/b/ app/users.py; {CHECK} | tail"
    assert [
        planned().run(twice, output).values("drift_checks") for output in (red + green, green + red)
    ] == [0, 1]
    assert (
        planned().run(f"{CHECK}; pytest tests/test_jobs.py", red + green).values("drift_checks")
        == 1
    )


def test_a_plan_that_promises_no_check_gets_no_clean_record():
    assert planned("1. Edit `app/jobs.py`.").write({"app/jobs.py": "x\n"}).values(*DRIFT) == (
        0,
        0,
        None,
    )


def test_a_later_plan_declares_only_what_is_added_after_it():
    later, warm = "1. Add `warm()` to `app/users.py`.\n", {"app/users.py": "def warm(): ...\n"}
    assert planned().plan(later).write(warm).values("drift_symbols") == 0
    assert planned().write(warm).plan(later).values("drift_symbols") == 1


def test_a_package_that_the_plan_turns_down_is_not_declared():
    log = planned(f"{PLAN}\n## Alternatives\n\nRetrying with `tenacity` would hide the fault.\n")
    assert (
        log.write({"requirements.txt": "fastapi==1\nredis\ntenacity\n"}).values("drift_symbols")
        == 1
    )


def test_naming_a_file_at_the_root_does_not_cover_its_namesakes():
    log = Log({"index.js": "", "lib/index.js": ""}, mode="plan").plan("1. Edit `index.js`.")
    assert log.write({"index.js": "a\n", "lib/index.js": "b\n"}).values("drift_files") == 1


def test_the_words_of_a_search_are_not_its_expected_result():
    search = "grep -n None app/users.py"
    log = planned(
        f"1. Edit `app/users.py`.\n\n## Verification\n\n- `{search}` should print one line.\n"
    )
    assert log.run(search, "3: return None").tried(search).values(
        "drift_checks", "checks_passed"
    ) == (0, 1)


def test_a_search_that_should_find_nothing_passes_by_finding_nothing():
    plan = (
        "1. Rename `find` in `app/users.py`.\n\n## Verification\n\n"
        "- Run `grep -rn find app`. Expected: no matches.\n"
    )
    log = planned(plan).run("grep -rn find app", "", 1).tried("grep -rn find app", exit_code=1)
    assert log.values("checks_promised", "drift_checks", "checks_passed") == (1, 0, 1)
    assert (
        planned(plan).run("grep -rn find app", "app/users.py:1:def find").values("drift_checks")
        == 1
    )


@pytest.mark.parametrize(
    ("search", "result", "exit_code"),
    [
        ("grep -rnE 'find|lookup' app", "Expected: no matches.", 1),
        ("grep -c find app/users.py", "Expected: 0", 1),
        ("grep -rn find app", "预期：无输出", 1),
        ("grep -rn fetch app", "Expected: one match, and no duplicate.", 0),
        ("grep -q fetch app/users.py", "Expected: exit 0 at once.", 0),
    ],
)
def test_a_search_passes_by_finding_what_the_plan_expects(search, result, exit_code):
    log = planned(f"## Verification\n\nRun `{search}`\n\n{result}\n")
    assert log.tried(search, exit_code=exit_code).values("checks_passed") == 1


def test_scores_are_for_the_agents_own_last_plan_before_the_first_approval():
    bare = "1. Edit `app/users.py` to add a cache.\n"
    expected = planned(bare).values(*SCORES)
    assert expected != planned().values(*SCORES)
    assert (
        planned(decision="revise").plan(bare, edited_plan=PLAN).plan(PLAN).values(*SCORES)
        == expected
    )


def test_a_truncated_plan_is_flagged_and_not_scored():
    assert planned(truncated=True).values("plan_truncated", *SCORES) == (True, None, None, None)


def test_a_plan_that_was_never_approved_has_scores_but_no_drift():
    verifiability, *drift = planned(decision="end").values("verifiability", *DRIFT)
    assert verifiability > 0
    assert drift == [None] * 3


def test_promised_beside_held():
    log = (
        planned()
        .tried("a")
        .tried("a", "before", 1)
        .tried("b")
        .tried("b", "before")
        .tried("b", "wrong/x", 1)
    )
    log.tried("c").tried("c", "before").tried("c", "wrong/x", None)
    log.tried("d", output="1 passed, 1 skipped in 1s").tried("d", "before", 1).tried(
        "e", exit_code=1
    )
    assert log.values("checks_tried", "checks_passed", "checks_discriminating") == (5, 3, 2)
    assert (
        log.tried("git revert HEAD", "rolled_back", role="rollback").values("rollback_held") is None
    )
    log.tried("tests", "rolled_back", 1, role="restored").tried("lint", exit_code=2, role="guard")
    assert log.values("rollback_held", "guards_failed") == (False, 1)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("....  [100%]\n4 passed, 1 warning in 0.12s\n", "passed"),
        ("\x1b[32m===== \x1b[1m3 passed\x1b[0m, \x1b[33m1 skipped\x1b[0m in 0.1s =====", "skipped"),
        ("..s.   [100%]\n", "skipped"),
        ("=== 1 failed, 3 passed in 0.1s ===", "failed"),
        ("1 error in 0.30s", "failed"),
        ("no tests ran in 0.01s", "skipped"),
        ("5 deselected in 0.01s", "skipped"),
        ("error: could not compile `shop` (lib test) due to 1 previous error\n", "failed"),
        ("ok  \tshop/tax\t0.002s\nFAIL\n", "failed"),
        ("Tests:       1 skipped, 3 passed, 4 total", "skipped"),
        ("Tests:       1 failed, 3 passed, 4 total\r\n", "failed"),
        ("      Tests  3 passed | 1 skipped (4)", "skipped"),
        ("  3 passing (9ms)\n  1 pending\n", "skipped"),
        ("  3 passing (9ms)\n  1 failing\n", "failed"),
        ("# tests 3\n# pass 3\n# fail 0\n# skipped 0\n# todo 0\n", "passed"),
        ("ℹ tests 3\nℹ pass 2\nℹ fail 0\nℹ skipped 1\n", "skipped"),
        ("Ran 2 tests in 0.001s\n\nOK (skipped=1)\n", "skipped"),
        (
            "ok 1 - counts 2 skipped rows\n3 pending orders were sent\nimported 5 rows, 2 skipped",
            "passed",
        ),
    ],
)
def test_a_runners_summary_overrules_a_clean_exit(output, expected):
    assert verdict(0, output) == expected


CARGO = "\nrunning {0} tests\n\ntest result: ok. {0} passed; 0 failed; 0 ignored; 0 measured\n\n"
CARGO_NONE, CARGO_SOME = CARGO.format(0), CARGO.format(2)
GO_NONE = "?   \tshop\t[no test files]\nok  \tshop/tax\t0.002s [no tests to run]\n"
GO_SOME = "ok  \tshop/cart\t(cached)\n"


@pytest.mark.parametrize(
    ("check", "pipe", "output", "missed"),
    [
        ("cargo test tax", "", CARGO_NONE * 2, 1),
        ("cargo test tax", " 2>&1 | tail -n 30", CARGO_NONE * 2, 1),
        ("cargo test tax", "", CARGO_SOME + CARGO_NONE, 0),
        ("cargo test", " | tail", CARGO_NONE * 2, 0),
        ("cargo test", " | tail -5", CARGO_NONE.strip(), 0),
        ("go test -run Tax ./...", "", GO_NONE, 1),
        ("go test -run Tax ./...", "", GO_SOME + GO_NONE, 0),
        ("go test ./...", " | grep -v cached", GO_NONE, 0),
    ],
)
def test_a_filter_that_matches_no_test_keeps_no_promise(check, pipe, output, missed):
    assert planned(f"Run `{check}`.").run(check + pipe, output).values("drift_checks") == missed


@pytest.mark.parametrize(
    ("output", "skipped", "passed"),
    [
        (CARGO_NONE, None, 0),
        (GO_NONE, None, 0),
        (CARGO_NONE, [], 1),  # the report has the tests that the output's end lacks
        (GO_SOME, [], 1),
        (GO_SOME, ["shop/cart::TestTax"], 0),
    ],
)
def test_a_tried_check_passes_only_if_it_ran_a_test(output, skipped, passed):
    log = planned().tried("make test", "before", output=GO_NONE)
    fields = {"command": "make test", "exit_code": 0, "output": output, "skipped": skipped}
    log.add(CommandTried, role="check", state="after", **fields)
    assert log.values("checks_passed") == passed


@pytest.mark.parametrize(
    ("ran", "promised", "counts"),
    [
        (
            "cd /workspace && X=1 python3 -m pytest -x ./tests/test_a.py 2>&1 | tail -20",
            "pytest tests/test_a.py -v",
            True,
        ),
        ("pytest", "python -m pytest tests/test_a.py::test_b", True),
        ("pytest tests/api/", "pytest tests/api/test_a.py", True),
        ("pytest tests/test_a.py", "pytest", False),
        ("pytest tests/test_b.py", "pytest tests/test_a.py", False),
        ("pytest -k login", "pytest", False),
        ("pytest -q -k login", "pytest -k login", True),
        ("npm run test", "npm test -- test/a.test.js", True),
        ("npx vitest run", "npm test", True),
        ("npm run test:e2e", "npm test", False),
        ("npm run build", "npm run lint", False),
        ("DB=x pytest", "export DB=x && pytest | tee log", True),
        ("echo pytest", "pytest", False),
        ("ls  # and later; pytest", "pytest", False),
        ("cat > README.md <<'END'\nTo test:\npytest\nEND", "pytest", False),
        ("cat > a.txt <<END\nIt's here.\nEND\npytest -q; echo 'done'", "pytest", True),
        ("python -c 'print(1 << n)'\npytest", "pytest", True),
        ("ruff check .", "ruff check . && mypy app", False),
        ("python3 -c 'import app'", 'python -c "import app"', True),
    ],
)
def test_whether_a_command_runs_a_promised_check(ran, promised, counts):
    assert times_run(ran, promised) == counts


@pytest.mark.parametrize(
    ("path", "before", "after", "added"),
    [
        (
            "requirements/dev.txt",
            "a==1\n",
            "# b\n-r c.txt\na==2\nMy_Lib[x]>=1 ; python_version>'3'\n",
            {"my-lib"},
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies=['a']",
            "[project]\ndependencies=['a>1','b']\n[dependency-groups]\nd=['c']",
            {"b", "c"},
        ),
        ("pyproject.toml", None, "[tool.poetry.dependencies]\npython='3'\nb='1'", {"b"}),
        (
            "web/package.json",
            '{"dependencies":{"a":"1"}}',
            '{"devDependencies":{"a":"2","@x/b":"1"},"scripts":{"c":""}}',
            {"@x/b"},
        ),
        ("package.json", "{}", '{"dependencies": ', set()),
        ("package.json", "{}", "[]", set()),
    ],
)
def test_added_dependencies(path, before, after, added):
    assert added_dependencies(FileChange.between(path, before, after)) == added


def test_definitions_in_each_language():
    def found(path, text):
        return [
            f"{each.kind} {each.name} {each.first_line}-{each.last_line}"
            for each in definitions(path, text)
        ]

    python = (
        '"""def quoted(): ..."""\n@cached\nclass A:\n    async def b(self):\n        def c(): ...\n'
    )
    assert found("a.py", python) == ["class A 2-5", "method b 4-5", "local c 5-5"]
    script = (
        "exports.a = wrap(async () => {});\nconst b = () => 1, ids = all.map((x) => x);\n"
        "class C { d() {} }\n"
    )
    assert found("a.js", script) == [
        "function a 1-1",
        "function b 2-2",
        "class C 3-3",
        "method d 3-3",
    ]
    typed = (
        "interface A {}\nexport abstract class B { c = (): void => {}; }\n"
        "export function d<T>(x: T) {}\n"
    )
    assert found("a.ts", typed) == ["type A 1-1", "class B 2-2", "method c 2-2", "function d 3-3"]
    assert found("a.tsx", "const A = () => <b>x</b>;") == ["function A 1-1"]
    assert found("a.py", "x = " + "[" * 5000) == found("a.rb", "def a; end") == []


@pytest.mark.parametrize(("last", "undeclared"), [(["down", "up"], 1), (["up"], 2)])
def test_a_described_migration_may_define_what_all_others_do(last, undeclared):
    known = {"migrations/0001_a.py": ["down", "up"], "migrations/0002_b.py": last}
    log = Log(dict.fromkeys([*known, "shop/app.py"], ""), mode="plan", task={"definitions": known})
    log.plan("1. Edit `shop/app.py`.\n2. Migration 0003: a column for the age.\n")
    log.write({"migrations/0003_age.py": "def up(): ...\ndef down(): ...\ndef extra(): ...\n"})
    assert log.values("drift_files", "drift_symbols") == (0, undeclared)
