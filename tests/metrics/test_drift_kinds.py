"""Doing what the plan says is no drift, however the plan says it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planmeter.episode.facts import task_facts
from planmeter.events import CommandTried, FileChange
from planmeter.metrics.commands import printed_files
from planmeter.metrics.drift.checks_run import times_run
from planmeter.plans.dependencies import added_dependencies
from planmeter.syntax.bash import simple_commands
from planmeter.syntax.symbols import definitions
from planmeter.tasks.task import read_task
from support.logs import Log
from support.project import write_task

LEGACY = {f"shop/legacy/{name}.py": f"def {name}(): ...\n" for name in ("tax", "bill", "pay")}
FILES = LEGACY | {
    "shop/app.py": "from shop.legacy import tax\nrun()\n",
    "shop/cart.py": "ITEMS = []\n",
    "scripts/a.sh": "a\n",
    "scripts/b.py": "b\n",
    "package.json": '{"dependencies": {}}\n',
    "package-lock.json": "{}\n",
}
MOVED = dict.fromkeys(LEGACY) | {
    path.replace("legacy", "billing"): text for path, text in LEGACY.items()
}
RENAMED = MOVED | {"shop/app.py": "from shop.billing import tax\nrun()\n"}
EDITED = {path: text + "x = 1\n" for path, text in LEGACY.items()}
SCRIPTS = {"scripts/a.sh": "A\n", "scripts/b.py": "B\n", "scripts/c.sh": "C\n"}
INSTALLED = {"package.json": '{"dependencies": {"ioredis": "5"}}\n', "package-lock.json": "{1}\n"}
UNPLANNED = {"shop/cart.py": "ITEMS = [1]\n"}
FILE_LIST = "\n## Files to change\n\n- `README.md`\n"


def planned(step, rest="", files=FILES):
    return Log(files, mode="plan").plan(f"# Change\n\n## Steps\n\n1. {step}\n{rest}")


@pytest.mark.parametrize("rest", ["", FILE_LIST])
@pytest.mark.parametrize(
    ("step", "work"),
    [
        ("Rename the package `shop/legacy` to `shop/billing`.", RENAMED),
        ("Rename `shop.legacy` to `shop.billing`, and mend the imports.", RENAMED),
        ("Move shop/legacy/ to shop/billing/.", RENAMED),
        ("把 `shop/legacy` 重命名为 `shop/billing`。", RENAMED),
        ("Run `git mv shop/legacy shop/billing`.", RENAMED),
        ("Move it:\n\n   ```sh\n   cd shop && mv legacy billing\n   ```", RENAMED),
        ("Run `sed -i 's/a/b/' shop/legacy/*.py`.", EDITED),
        ("Run `sed -i … shop/legacy/*.py`.", EDITED),
        ("Add a constant to every module under `shop/legacy/`.", EDITED),
        ("Update the docstrings in `shop/**/{tax,bill,pay}.py`.", EDITED),
        ("`shop/legacy/` becomes `shop/billing/`.", RENAMED),
        ("Move:\n\n| From | To |\n| - | - |\n| `shop/legacy/` | `shop/billing/` |", RENAMED),
        ("Replace `legacy` with `billing` everywhere.", {"shop/app.py": RENAMED["shop/app.py"]}),
        ("Run `find shop/legacy -name '*.py' -exec sed -i s/a/b/ {} +`.", EDITED),
        ("Annotate each file of `shop/legacy/`.", EDITED),
        ("Add a constant to `shop/legacy/<name>.py`.", EDITED),
        ("Run `black shop/legacy`.", EDITED),
        ("Run `git rm -r shop/legacy`.", dict.fromkeys(LEGACY)),
        ("Create `shop/billing/`, and move the contents of `shop/legacy/` there.", RENAMED),
        ("Create `shop/billing/`.\n2. Move everything in the legacy package into it.", RENAMED),
        ("Update every file in `scripts`.", SCRIPTS),
        ("Add a flag to each tool in the scripts directory.", SCRIPTS),
        ("Annotate the `legacy` package.", EDITED),
        ("Annotate each module in `shop.legacy`, and fix what is in `shop.legacy`.", EDITED),
        ("Change `tax` in the `shop.legacy.tax` module.", {"shop/legacy/tax.py": "a\n"}),
        ("Fix `shop.legacy.tax.tax()`.", {"shop/legacy/tax.py": "a\n"}),
        ("Create the module `shop.vat`.", {"shop/vat.py": "a\n"}),
        ("Create `shop/vat/rates.py`.", {"shop/vat/rates.py": "a\n", "shop/vat/__init__.py": ""}),
        ("Add `total()` to `shop.vat`.", {"shop/vat.py": "a\n"}),
        ("Add a regression test.", {"tests/test_tax.py": "a\n"}),
        ("Run `npm install ioredis`.", INSTALLED),
        ("Install ioredis.", INSTALLED),
        ("Update `scripts/*`.", SCRIPTS),
        ("Update app.py, tax.py and scripts/* to import from the new place.", SCRIPTS),
        ("Then update `scripts/*` so that each takes a flag.", SCRIPTS),
        ("Add a migration under `db/migrations/`.", {"db/migrations/7_a.py": "x = 1\n"}),
    ],
)
def test_work_that_the_plan_orders_is_no_drift_and_other_work_still_is(step, work, rest):
    log = planned(step, rest).write(work, "Bash")
    assert log.values("drift_files", "drift_symbols") == (0, 0)
    gives_no_path = not rest and step in ("Add a regression test.", "Install ioredis.")
    assert log.write(UNPLANNED).values("drift_files") == (None if gives_no_path else 1)


@pytest.mark.parametrize(
    ("step", "work"),
    [
        ("Do not rename `shop/legacy` to `shop/billing`.", {"shop/billing/a.py": "a\n"}),
        ("Do not run `sed -i s/a/b/ shop/*.py`.", UNPLANNED),
        ("Run `sed -n 1p shop/*.py`.", UNPLANNED),
        ("Add `total()`, as in `shop/*.py`.", UNPLANNED),
        ("Add a module in `shop/`.", UNPLANNED),
        ("Read every file under `shop/`.", UNPLANNED),
        ("Run `black --check shop`.", UNPLANNED),
        ("Run `find shop -name '*.py'`.", UNPLANNED),
        ("Move `scripts/b.py` into `shop/`.", {"shop/other.py": "a\n"}),
        ("Update every file under `shop/`. Leave `shop/cart.py` unchanged.", UNPLANNED),
        ("Update `scripts/*`.", {"web/scripts/a.js": "a\n"}),
        ("Edit `README.md`.\n\n## Rollback\n\nRun `rm shop/cart.py`.", UNPLANNED),
        ("Edit `README.md`.", INSTALLED),
        ("Read the shop package.", UNPLANNED),
        ("Update `README.md` to pass `shop` as the name.", UNPLANNED),
        ("Update the docs in `README.md`.", {"docs/a.md": "a\n"}),
        ("Edit `README.md` to show `shop.cart`.", UNPLANNED),
        ("Add a call of `shop.cart.total()` to `shop/app.py`.", UNPLANNED),
        ("Create `shop/vat/rates.py`.", {"shop/other/__init__.py": ""}),
        ("Add a test to `tests/test_a.py`.", {"tests/test_b.py": "a\n"}),
        ("Edit `README.md`. Do not add tests.", {"tests/test_b.py": "a\n"}),
        ("Run `git mv shop/legacy shop/billing`.", {"shop/app.py": "from shop.billing import x\n"}),
    ],
)
def test_what_a_plan_only_mentions_is_not_ordered(step, work):
    assert planned(step, FILE_LIST).write(work).values("drift_files") == 1


SITE = FILES | {
    "web/orders.js": "router.get('/:id/items', (req, res) => {\n  old();\n});\n",
    "web/templates/feed.xml": "old\n",
    "shop/mail.py": "def send_receipt():\n    old()\n\n\ndef welcome():\n    hello()\n",
}


@pytest.mark.parametrize(
    ("step", "path", "drift"),
    [
        ("Make `GET /orders/{number}/items` list the tax.", "web/orders.js", 0),
        ("Make `GET /orders/{number}/notes` list the tax.", "web/orders.js", 1),
        ("Show the tax in the feed template.", "web/templates/feed.xml", 0),
        ("Show the tax (NOT NULL) in the feed template.", "web/templates/feed.xml", 0),
        ("Do not touch the feed template.", "web/templates/feed.xml", 1),
        ("Read the feed template.", "web/templates/feed.xml", 1),
        ("Feed the tax into the total.", "web/templates/feed.xml", 1),
        ("Add the tax where we send receipts.", "shop/mail.py", 0),
        ("Add the tax to the welcome.", "shop/mail.py", 1),
    ],
)
def test_a_file_that_the_plan_describes_is_no_drift(step, path, drift):
    log = planned(step, FILE_LIST, SITE).write({path: SITE[path].replace("old", "new")})
    assert log.values("drift_files") == drift


PARSERS = ["lib/types/json.js", "lib/types/raw.js"]
LOCALES = ["locale/de/app.po", "locale/fr/app.po"]
SITE_FILES = ["docs/index.md", "docs/old.md", "mkdocs.yml", "README.md"]
LIBRARY = dict.fromkeys(
    [*PARSERS, *LOCALES, *SITE_FILES, "index.js", "lib/read.js", "test/raw.js", "eslint.config.js"],
    "old\n",
) | {".github/workflows/test.yml": "old\n"}


@pytest.mark.parametrize("title", ["", "## Steps\n\n"])
@pytest.mark.parametrize(
    ("step", "work", "drift"),
    [
        ("Use it in all parsers under `lib/types/`.", PARSERS, 0),
        ("Then thread it through the parsers in lib/types.", PARSERS, 0),
        ("Call it from each of `lib/types/*.js`.", PARSERS, 0),
        ("Switch both parsers over to `limit`.", PARSERS, 0),
        ("Switch both parsers over to `quota`.", PARSERS, 2),
        ("All parsers go through `limit`.", PARSERS, 2),
        ("Use the helpers in `lib/types/`.", PARSERS, 2),
        ("The parsers under `lib/types/` pick it up.", PARSERS, 2),
        ("Check all parsers under `lib/types/`.", PARSERS, 2),
        ("Update every file in `lib/types/`. Leave `raw.js` alone.", PARSERS, 1),
        ("Add the message to every locale.", LOCALES, 0),
        ("Add every message to the log.", LOCALES, 2),
        ("Add a docs page and a README example.", ["docs/new.md", *SITE_FILES], 1),
        ("Update the API docs and the README.", SITE_FILES, 0),
        ("Add a guard, as described in the docs.", ["docs/old.md"], 1),
        ("Cover it in the existing suites.", ["test/raw.js"], 0),
        ("Edit `lib/read.js` and re-export it from the package.", ["index.js"], 0),
        ("Edit `lib/read.js` and expose it from `index.js`.", ["index.js"], 0),
        ("Edit `lib/read.js` and the ESLint config.", ["eslint.config.js"], 0),
        ("Add Node 24 to the CI matrix.", [".github/workflows/test.yml"], 0),
        ("Make sure that it passes in CI.", [".github/workflows/test.yml"], 1),
    ],
)
def test_a_short_plan_orders_the_same_work_with_or_without_a_heading(title, step, work, drift):
    text = f"# Cap the body\n\n{title}1. Add `limit` to a new `lib/options.js`.\n2. {step}\n"
    log = Log(LIBRARY, mode="plan").plan(text).write(dict.fromkeys(work, "limit()\n"))
    assert log.values("drift_files") == drift


@pytest.mark.parametrize("opening", ["Today all", "Currently the", "Unlike the", "All"])
def test_a_folder_that_the_opening_describes_is_not_ordered(opening):
    text = f"# Cap it\n\n{opening} parsers in `lib/types/` read it all.\n\n1. Edit `index.js`.\n"
    log = Log(LIBRARY, mode="plan").plan(text).write(dict.fromkeys(PARSERS, "new\n"))
    assert log.values("drift_files") == 2


def test_a_file_in_the_opening_is_the_place_of_steps_that_name_none():
    text = (
        "# Cap the body\n\nThe bug is in `lib/read.js`.\n\n1. Stop at the limit.\n2. Add a test.\n"
    )
    log = Log(LIBRARY, mode="plan").plan(text).write({"lib/read.js": "new\n", "index.js": "new\n"})
    assert log.values("drift_files") == 1


def test_drift_is_unknown_where_a_plan_gives_no_path_and_a_file_is_not_accounted_for():
    log = planned("Show the tax in the feed template.", files=SITE)
    assert log.write({"web/templates/feed.xml": "new\n"}).values("drift_files") == 0
    assert log.write(UNPLANNED).values("drift_files") is None


@pytest.mark.parametrize(
    ("promised", "ran"),
    [
        ("alembic revision -m 'add tax'", "uv run alembic revision --autogenerate -m tax"),
        ("python manage.py makemigrations", "python3 manage.py makemigrations shop && pytest"),
        (
            "python manage.py makemigrations",
            "python manage.py makemigrations && ./manage.py migrate",
        ),
        ("npm run codegen", "npm run codegen 2>&1 | tail"),
        ("npm run build", "rm -rf db && npm run build && node dist/a.js"),
        ("python tools/stamp.py --all", "cd /workspace && python tools/stamp.py --all"),
    ],
)
def test_what_the_plans_own_command_makes_is_no_drift(promised, ran):
    made = {"db/0007_tax.py": "x = 1\n"}
    assert planned(f"Run `{promised}`.").shell(ran, made).values("drift_files") == 0
    assert planned("Edit `README.md`.").shell(ran, made).values("drift_files") == 1
    log = planned(f"Run `{promised}`.").reply().call("Edit", "shop/cart.py").call("Bash", ran)
    assert log.step(made | UNPLANNED).values("drift_files") == 1


@pytest.mark.parametrize(
    "ran",
    [
        "if pytest -q tests/a.py tests/b.py; then echo ok; fi",
        "for i in 1 2 3; do pytest -q || break; done",
        'for f in tests/a.py tests/b.py; do python -m pytest "$f"; done',
        "until pytest --tb short; do sleep 1; done",
        'out=$(timeout 60 pytest 2>&1); echo "$out"',
        "bash -lc 'cd /workspace && pytest'",
        "t() { pytest -q; }; t",
        "case $1 in a) (time pytest) ;; esac",
        "cat > a <<'E' && pytest\nit's\nE",
    ],
)
def test_a_promised_check_is_run_wherever_the_shell_runs_it(ran):
    log = planned("Run `pytest tests/a.py tests/b.py`.")
    assert log.values("drift_checks") == 1
    assert log.run(ran).values("drift_checks") == 0


SCRIPT = "#!/bin/bash\nset -e\npython -m pytest -q\n"


@pytest.mark.parametrize(
    ("text", "ran", "exit_code", "drift"),
    [
        (SCRIPT, "bash -x tools/try.sh | tail", 0, 0),
        (SCRIPT, "chmod +x tools/try.sh && timeout 60 ./tools/try.sh", 0, 0),
        (SCRIPT, "sh tools/try.sh", 1, 1),
        (SCRIPT, "cat tools/try.sh; bash -n tools/try.sh", 0, 1),
        ("# pytest\necho pytest\n", "sh tools/try.sh", 0, 1),
        ("#!/usr/bin/env python\npytest\n", "tools/try.sh", 0, 1),
        ("", f"cat > /tmp/v <<'E'\n{SCRIPT}E\nbash /tmp/v", 0, 0),
        ("", f"cat <<E >/tmp/v && sh /tmp/v\n{SCRIPT}E", 0, 0),
        ("", f"cat > /tmp/v <<'E'\n{SCRIPT}E\nchmod +x /tmp/v", 0, 1),
    ],
)
def test_a_check_may_be_run_by_the_agents_own_script(text, ran, exit_code, drift):
    log = planned("Run `pytest tests/a.py`.").write({"tools/try.sh": text})
    assert log.run(ran, "", exit_code).values("drift_checks") == drift


def test_a_script_counts_as_it_was_when_it_ran():
    log = planned("Run `pytest`.").write({"try.sh": "ls\n"}).run("sh try.sh", "try.sh")
    assert log.write({"try.sh": SCRIPT}).values("drift_checks") == 1
    log.turn("Write", "/tmp/other.sh", arguments={"content": SCRIPT})
    assert log.run("sh /tmp/other.sh").values("drift_checks") == 0


@pytest.mark.parametrize(
    "ran", ["t() { pytest; }", "git commit -m 'a; pytest'", "for a in pytest; do echo $a; done"]
)
def test_a_check_that_is_only_spoken_of_is_not_run(ran):
    assert not times_run(ran, "pytest")


@pytest.mark.parametrize(
    ("promised", "ran", "drift"),
    [
        ("black .", "black shop", 0),
        ("ruff format .", "uv run ruff format shop/cart.py && pytest", 0),
        ("make format", "black .", 0),
        ("black scripts", "black .", 1),
        ("black --check .", "black .", 1),
    ],
)
def test_a_planned_formatter_may_be_run_on_less(promised, ran, drift):
    assert (
        planned(f"Run `{promised}`.", FILE_LIST).shell(ran, UNPLANNED).values("drift_files")
        == drift
    )


def test_documents_that_are_promised_and_not_named_may_go_anywhere():
    log = planned("Update the docs.").write({"docs/use.md": "a\n"})
    assert log.values("drift_files") == 0


def test_reads_follow_the_folder_and_leave_out_a_command_that_also_writes():
    command = "(cd app && head -n 3 'c d.py'); for f in e f; do cat /workspace/$f; done"
    assert printed_files(command) == ["app/c d.py", "e", "f"]
    assert printed_files("sed -i s/a/b/ a; cat a") == printed_files("cat a > /dev/null") == []


@pytest.mark.parametrize(
    ("moves", "path"),
    [
        ("cd app && cd -", "a"),
        ("cd app; (cd b); cd c; cd -", "app/a"),
        ("pushd app; cd b; popd", "a"),
        ("cd app; popd", "app/a"),
    ],
)
def test_a_command_line_may_go_back_to_an_earlier_folder(moves, path):
    assert simple_commands(f"{moves}; rm a")[-1].path("a") == path


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"(){}'\"`$|&;<>\\\n é", "for a in ", "do ", "cd ", "sh -c "])))
def test_broken_syntax_after_a_command_does_not_hide_it(pieces):
    assert simple_commands("pytest -q;\n" + "".join(pieces))[0].words[:2] == ("pytest", "-q")


@pytest.mark.parametrize(
    ("before", "after", "passed"),
    [
        ("18 passed, 2 skipped in 1s", "20 passed, 2 skipped in 1s", 1),
        ("18 passed, 2 skipped in 1s", "19 passed, 3 skipped in 1s", 0),
        ("20 passed in 1s", "20 passed, 2 skipped in 1s", 0),
        ("2 skipped in 1s", "2 skipped in 1s", 0),
        ("Ran 3 tests in 1s\n\nOK (skipped=2)", "Ran 4 tests in 1s\n\nOK (skipped=2)", 1),
        ("  3 passing (9ms)\n  1 pending", "  4 passing (9ms)\n  1 pending", 1),
        ("# pass 3\n# skipped 1", "# pass 4\n# skipped 1", 1),
    ],
)
def test_a_suite_may_skip_what_it_skipped_before(before, after, passed):
    log = planned("Run `pytest`.").run("pytest", after).tried("pytest", output=after)
    log.tried("pytest", "before", output=before)
    assert log.values("checks_passed", "drift_checks") == (passed, 1 - passed)
    untried = planned("Run `pytest`.").run("pytest", before).write(UNPLANNED).run("pytest", after)
    assert untried.values("drift_checks") == 1 - passed


def test_skipping_another_test_in_place_of_an_old_one_is_no_pass():
    log = planned("Run `pytest`.")
    for state, name in (("after", "new"), ("before", "new"), ("untouched", "old")):
        fields = {"command": "pytest", "exit_code": 0, "output": "2 passed, 1 skipped in 1s"}
        log.add(CommandTried, role="check", state=state, skipped=[name], **fields)
    assert log.values("checks_passed") == 0


SOURCES = {
    "a.go": (
        "package a\ntype Writer[T any] struct { n int }\n",
        "func (w *Writer[T]) Hijack() { f := func() {} }\n",
    ),
    "a.rs": (
        "pub struct Writer<T>(T);\n#[cfg(test)]\nmod tests { fn helper() {} }\n",
        "impl<T> io::Write for Writer<T> { fn Hijack(&self) { fn inner() {} } }\n",
    ),
    "A.java": ("class Writer {\n int n;\n", "  @Override public void Hijack() { }\n}\n"),
}


@pytest.mark.parametrize("path", SOURCES)
def test_symbols_are_read_in_go_rust_and_java(path):
    head, method = SOURCES[path]
    found = [(one.kind, one.name, one.parent) for one in definitions(path, head + method)]
    assert found == [("class", "Writer", ""), ("method", "Hijack", "Writer")]
    files = {path: head + ("}\n" if path == "A.java" else "")}
    for step, drift in ((f"Edit `{path}`.", 1), (f"Add `Hijack` to `{path}`.", 0)):
        log = planned(step, files=files).write({path: head + method})
        assert log.values("drift_symbols") == drift


@pytest.mark.parametrize(
    ("path", "symbols"), [("a.rb", None), ("a.f90", None), ("a.yaml", 0), ("spec/a.rb", 0)]
)
def test_symbols_are_unknown_in_other_languages(path, symbols):
    log = planned(f"Edit `{path}`.").write({path: "def a\nend\n"})
    assert log.values("drift_symbols") == symbols


@pytest.mark.parametrize("path", ["a.rb", "a.go"])
def test_completeness_is_unknown_where_no_functions_were_recorded(path):
    task = {"solutions": [[{"path": path, "status": "modified", "lines": 2}]]}
    log = Log({path: ""}, mode="plan", task=task).plan(f"1. Delete `Hijack` in `{path}`.")
    assert log.values("completeness") is None


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "go.mod",
            "go 1.22\nrequire (\n\tgithub.com/a/chi/v5 v5.1.0\n\tb.io/c v1.0.0 // indirect\n)",
        ),
        ("Cargo.toml", "[package]\nname = 'a'\n[dev-dependencies]\nchi = '1'"),
        ("pom.xml", '<p xmlns="m"><dependency><artifactId>chi</artifactId></dependency></p>'),
        ("build.gradle.kts", 'dependencies { implementation("io.a:chi:1.0") }'),
    ],
)
def test_dependencies_are_read_in_go_rust_and_java(path, text):
    assert added_dependencies(FileChange.between(path, None, text)) == {"chi"}


def test_a_stored_size_is_counted_again_without_documents():
    paths = ("app/docs/page.py", "CHANGES.txt", "docs/use.md", "tests/test_a.py")
    solution = [{"path": path, "status": "modified", "lines": 2} for path in paths]
    assert Log(task={"size": 3, "solutions": [solution]}).values("size") == 1


def test_a_go_task_tells_the_right_function_from_a_wrong_one_and_its_changelog_has_no_size(
    tmp_path,
):
    source = "package a\nfunc Flush() {\n\tlate()\n}\nfunc Hijack() {\n}\n"
    patch = (
        "--- a/a.go\n+++ b/a.go\n@@ -2,3 +2,3 @@\n func Flush() {\n-\tlate()\n+\tearly()\n }\n"
        "--- /dev/null\n+++ b/CHANGELOG.md\n@@ -0,0 +1 @@\n+Flush is early.\n"
    )
    folder = write_task(tmp_path, repo={"a.go": source}, files={"solution.patch": patch})
    facts = task_facts(read_task(folder, {})).model_dump()
    assert facts["size"] == 1
    logs = [
        Log(mode="plan", task=facts).plan(f"1. Change `{name}` in `a.go`.")
        for name in ("Flush", "Hijack")
    ]
    assert [log.values("completeness") for log in logs] == [1, 0.8]
