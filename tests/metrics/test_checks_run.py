"""A promised check is run by any command that does at least as much, and by none that does less."""

import pytest

from support.logs import Log

WIDER = [
    ("pytest", "pytest --cov shop --cov-report term-missing"),
    ("pytest", "pytest -q --junitxml out.xml -n 4 -p no:cacheprovider"),
    ("pytest", "coverage run --source shop -m pytest"),
    ("pytest", "cd tests && pytest"),
    ("pytest tests/test_tax.py -k rate", "pytest tests/test_tax.py"),
    ("pytest tests/test_tax.py -k rate", "pytest -k rate"),
    ("pytest tests/test_tax.py", "cd tests && pytest test_tax.py"),
    ("pytest tests/test_tax.py", "pytest --ignore tests/slow"),
    ("pytest tests/test_tax.py", "pytest tests/test_t*.py"),
    ("pytest tests/test_tax.py", "cd /home/a/shop && pytest tests/test_tax.py"),
    ("python -m unittest tests.test_tax", "python3 -m unittest discover -s tests"),
    ("python manage.py test shop.tests.Tax", "python3 manage.py test shop --parallel 2"),
    ("ruff check shop/tax.py", "ruff check ."),
    ("ruff check .", "ruff check"),
    ("mypy shop/tax.py", "mypy --strict shop"),
    ("npx eslint src/a.ts", "npx eslint --max-warnings 0 src"),
    ("npm test", "npx jest --maxWorkers 2"),
    ("npm test", "npx c8 --reporter text mocha"),
    ("npx jest src/a.test.ts", "npm t -- a.test"),
    ("node --test", "node --test --test-reporter spec"),
    ("npx tsc --noEmit", "pnpm tsc -p tsconfig.json --noEmit"),
    ("cargo test", "cargo +nightly test"),
    ("npm run lint", "yarn lint"),
    ("cd web && npm test", "cd web; npx vitest run"),
    ("go test ./shop -run TestRate", "go test ./shop"),
    ("go test ./shop", "go test -race -coverprofile c.out ./..."),
    ("go test ./shop", "cd shop && go test"),
    ("go vet ./shop", "go vet ./..."),
    ("cargo test", "cargo test -j 2 --features serde -- --test-threads 1"),
    ("cargo test -p shop tax::rate", "cargo nextest run"),
    ("mvn test", "./mvnw -q test"),
    ("mvn clean test", "mvn -q verify"),
    ("mvn test -Dtest=TaxTest", "mvn -Dtest=CartTest,com.a.TaxTest test"),
    ("./gradlew test --tests TaxTest", "./gradlew test"),
    ("./gradlew :app:test", "gradle build --console plain"),
    ("dotnet test --filter Tax", "dotnet test --logger trx"),
]
NARROWER = [
    ("pytest", "pytest --version"),
    ("pytest", "pytest --collect-only -q"),
    ("pytest", "pytest --lf"),
    ("pytest", "pytest -m 'not slow'"),
    ("pytest", "pytest --ignore=tests/slow"),
    ("pytest", "pytest -v shop"),
    ("pytest", "pytest --some-flag tests/test_tax.py"),
    ("pytest", "cd tests/api && pytest"),
    ("pytest -k rate", "pytest -k cart"),
    ("tox", "tox -e lint"),
    ("make test", "make -n test"),
    ("ruff check .", "ruff check shop/tax.py"),
    ("ruff check .", "ruff format --check ."),
    ("npm test", "npx jest --listTests"),
    ("npm test", "npm test -- tax"),
    ("cd web && npm test", "cd api && npm test"),
    ("go test ./...", "go test"),
    ("go test ./...", "go test -run TestRate ./..."),
    ("go test ./shop/tax", "go test ./shop"),
    ("cargo test", "cargo test --no-run"),
    ("cargo test", "cargo test --release rate"),
    ("mvn test", "mvn test -DskipTests"),
    ("mvn verify", "mvn test"),
    ("mvn test -Dtest=TaxTest", "mvn test -Dtest=OtherTest"),
    ("./gradlew test", "./gradlew build -x test"),
    ("./gradlew test", "./gradlew test --tests TaxTest"),
]


def promising(promised, files=None):
    plan = f"# Change\n\n## Steps\n\n1. Edit `a.py`.\n\n## Verification\n\n- Run `{promised}`\n"
    return Log(files, mode="plan").plan(plan)


def checks_missed(promised, ran, output="ok", exit_code=0):
    return promising(promised).run(ran, output, exit_code).values("drift_checks")


@pytest.mark.parametrize(("promised", "ran"), WIDER)
def test_a_run_that_does_as_much_keeps_the_promise(promised, ran):
    assert checks_missed(promised, ran) == 0


@pytest.mark.parametrize(("promised", "ran"), NARROWER)
def test_a_run_that_does_less_keeps_only_a_promise_of_itself(promised, ran):
    assert checks_missed(promised, ran) == 1
    assert not checks_missed(ran, ran)


@pytest.mark.parametrize(
    ("promised", "ran", "output", "missed"),
    [
        ("pytest tests/test_tax.py", "make test", "=== 9 passed in 0.12s ===", None),
        ("go test ./...", "./scripts/ci.sh", "ok  \texample.test/shop\t0.01s", None),
        ("pytest", "make lint", "All checks passed!", 1),
        ("pytest", "pytest -k rate", "1 passed in 0.12s", 1),
        ("mypy shop", "make test", "9 passed in 0.12s", 1),
        ("mypy shop", "make lint", "Success", None),
        ("make test", "python -m pytest -q", "9 passed in 0.12s", None),
        ("make test", "make check", "ok", None),
        ("make test", "pytest tests/test_tax.py", "1 passed in 0.12s", 1),
        ("make test", "ruff check .", "All checks passed!", 1),
        ("make check", "make lint && make test", "ok", None),
        ("npm test", 'node --test "test/*.test.js"', "# fail 0", None),
        ("npm run test:unit", "npm test", "# fail 0", None),
        ("npm run lint", "npx eslint src", "", None),
        ("npm run lint", "npm run build", "", 1),
        ("./scripts/test.sh", "go test ./...", "ok", None),
    ],
)
def test_a_promise_that_turns_on_a_repositorys_script_is_unknown(promised, ran, output, missed):
    assert checks_missed(promised, ran, output) == missed


PASSED, FAILED = ("2 passed in 0.1s", 0), ("1 failed, 1 passed in 0.1s", 1)


@pytest.mark.parametrize(
    ("first", "then", "missed"),
    [(PASSED, PASSED, 0), (FAILED, FAILED, 1), (FAILED, PASSED, None), (PASSED, FAILED, None)],
)
def test_a_later_script_that_goes_otherwise_outdates_a_run(first, then, missed):
    log = promising("pytest").run("pytest", *first).run("make test", *then)
    assert log.values("drift_checks") == missed


@pytest.mark.parametrize(
    ("promised", "one", "other"),
    [
        ("ruff check . && pytest", "ruff check .", "pytest"),
        (
            "pytest tests/test_a.py tests/test_b.py",
            "pytest tests/test_a.py",
            "pytest tests/test_b.py",
        ),
    ],
)
def test_the_parts_of_a_check_may_run_apart(promised, one, other):
    log = promising(promised).run(one, "ok")
    assert log.values("drift_checks") == 1
    assert log.run(other, *FAILED).values("drift_checks") == 1
    assert log.run(other, *PASSED).values("drift_checks") == 0


@pytest.mark.parametrize(
    ("promised", "ran", "output", "exit_code", "missed"),
    [
        ("pytest", "pytest && grep -r TODO shop", "2 passed in 0.1s", 1, 0),
        ("pytest", "pytest; ruff check .", "2 passed in 0.1s\nFound 3 errors.", 1, 0),
        ("pytest", "ruff check . && pytest", "Found 3 errors.", 1, 1),
        ("ruff check .", "ruff check . && pytest", *FAILED, 0),
        ("make lint", "make lint test", *FAILED, None),
        ("ruff check .", "pytest && ruff check .", *FAILED, 1),
        ("ruff check .", "ruff check . | tail -5", "Found 3 errors.", 0, 1),
        ("ruff check .", "ruff check --fix .", "Found 1 error (1 fixed, 0 remaining).", 0, 0),
        ("ruff check .", "ruff check . && mypy shop", "Found 1 error in 1 file", 1, None),
        ("npx eslint .", "npx eslint . | tail", "✖ 2 problems (0 errors, 2 warnings)", 0, 0),
    ],
)
def test_a_check_answers_only_for_its_own_part_of_a_line(promised, ran, output, exit_code, missed):
    assert checks_missed(promised, ran, output, exit_code) == missed


def test_a_search_for_nothing_is_not_failed_by_the_status_of_what_follows():
    plan = "1. Edit `a.py`.\n\n## Verification\n\n- Run `grep -r old shop`. Expected: no matches.\n"
    log = Log(mode="plan").plan(plan).run("grep -r old shop || echo clean", "clean")
    assert log.values("drift_checks") is None


SUITE = ("tests/test_a.py", "tests/api/test_b.py", "tests/conftest.py", "a.test.js", "b.spec.ts")
BOTH = "pytest tests/test_a.py tests/api/test_b.py"


@pytest.mark.parametrize(
    ("promised", "ran", "result", "missed"),
    [
        ("pytest", BOTH, PASSED, 0),
        ("pytest", BOTH, FAILED, 1),
        ("pytest", BOTH + " -k rate", PASSED, 1),
        ("pytest", "pytest tests/test_a.py", PASSED, 1),
        ("pytest", "pytest tests/test_*.py tests/api", PASSED, 0),
        ("pytest tests/api", "pytest tests/api/test_b.py", PASSED, 0),
        ("pytest tests/missing", BOTH, PASSED, 1),
        ("npx jest", "npx jest a.test.js b.spec.ts", PASSED, 0),
        ("npx jest", "npx jest a.test.js", PASSED, 1),
    ],
)
def test_a_run_of_every_test_file_is_a_run_of_the_suite(promised, ran, result, missed):
    log = promising(promised, dict.fromkeys(SUITE, "")).run(ran, *result)
    assert log.values("drift_checks") == missed


def test_the_files_of_a_suite_include_new_ones_and_are_not_known_without_a_listing():
    log = promising("pytest", dict.fromkeys(SUITE, "")).run("pytest", *FAILED).run(BOTH, *PASSED)
    assert log.values("drift_checks") == 0
    new = {"tests/test_c.py": "assert 1\n"}
    assert log.write(new).run(BOTH, *PASSED).values("drift_checks") == 1
    assert promising("pytest").write(new).run("pytest tests/test_c.py").values("drift_checks") == 1
