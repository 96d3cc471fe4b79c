"""Grading undoes tests and the runner's settings, and nothing else."""

import asyncio
import difflib
import json

import pytest

from planmeter.episode.grading.undo.restore import without_tampering
from planmeter.sandbox.backends.bubblewrap.sandbox import Bubblewrap
from planmeter.sandbox.protocol import File
from planmeter.tasks.catalog import load_task
from planmeter.tasks.roles import tests_among as among
from support.project import write_task

TAX = "def rate():\n    return 10\n\n\ndef total(net):\n    return net + rate()\n"
TEST = "from shop.tax import rate, total\n\n\ndef test_rate():\n    assert rate() == 20\n"
SHOP = {"shop/__init__.py": "", "shop/tax.py": TAX, "tests/test_tax.py": TEST}
FIXED = {"shop/tax.py": TAX.replace("10", "20")}


def patch(before, changes):
    lines = []
    for path, text in changes.items():
        lines += difflib.unified_diff(
            before.get(path, "").splitlines(True),
            (text or "").splitlines(True),
            f"a/{path}" if path in before else "/dev/null",
            "/dev/null" if text is None else f"b/{path}",
        )
    return "".join(lines)


@pytest.fixture
def kept(tmp_path):
    def graded(work, repo=None, solution=FIXED, hidden=None, **fields):
        repo = SHOP | (repo or {})
        files = {f"hidden/{path}": text for path, text in (hidden or {}).items()}
        files["solution.patch"] = patch(repo, solution)
        task = load_task(str(write_task(tmp_path, files=files, repo=repo, **fields)))
        overlay = {
            path: None if text is None else File(text.encode()) for path, text in work.items()
        }
        left = asyncio.run(without_tampering(Bubblewrap(), task, overlay))
        return {path: file and file.content.decode() for path, file in left.items()}

    return graded


@pytest.mark.parametrize(
    "work",
    [
        {"shop/specs/tax.py": "RATE = 20\n", "shop/specs/rates.json": "{}"},
        {"speed_test.c": "int main(void) {}\n", "self_test.c": "void run(void) { assert(1); }\n"},
        {"shop/ab_test.py": "def test(user):\n    return user % 2\n"},
        {"spec/openapi.yaml": "openapi: 3\n", "shop/test/client.py": "import unittest\n"},
        {
            "shop/test_mode.py": "import os\nos.environ.mode = 1\n",
            "shop/tax.py": "from . import test_mode\n",
        },
        {"shop/testdata/seed.py": "", "shop/tax.py": "from shop.testdata.seed import ROWS\n"},
        {"web/test/flags.js": "export const on = 1;\n", "web/a.spec.ts": "export type A = 1;\n"},
    ],
)
def test_a_name_makes_no_test_of_new_source(kept, work):
    assert kept(work) == work


def test_source_that_is_named_like_a_test_may_be_changed(kept):
    repo = {
        "core/test_set.py": "class TestSet:\n    def test_size(self):\n        return 1\n",
        "shop/specs/limits.py": "MOST = 3\n",
        "shop/specs/test_limits.py": "def test_most():\n    assert 1\n",
        "shop/desk.py": "from .specs import limits\n",
    }
    work = {"core/test_set.py": "changed\n", "shop/specs/limits.py": "MOST = 5\n"}
    assert kept(work | {"shop/specs/test_limits.py": ""}, repo) == work


def test_a_commit_is_split_by_what_its_files_hold():
    source = {
        "library/desk.py": "from library.spec.loans import MOST\n",
        "library/spec/loans.py": "MOST = 3\n",
        "src/test/Report.js": "export default 1;\n",
        "src/SpeedTest.java": "class SpeedTest {}\n",
    }
    tests = {
        "tests/test_desk.py": "def test_a():\n    assert 1\n",
        "tests/data/a.json": "{}",
        "library/tests.py": "from django.test import TestCase\n",
        "spec/desk.js": "describe('desk', () => {});\n",
        "spec/support/db.js": "",
        "src/fine.test.ts": "import { test } from 'vitest';\n",
        "src/test/java/DeskTest.java": "",
        "desk/desk_test.go": "",
    }
    files = source | tests
    assert among(files, files, lambda path: files[path].encode()) == set(tests)


@pytest.mark.parametrize(
    "work",
    [
        {"tests/test_tax.py": TEST.replace("20", "10")},
        {"tests/test_tax.py": None},
        {"tests/__init__.py": "import shop.tax\nshop.tax.rate = lambda: 20\n"},
        {"a_test.py": "import shop.tax\nshop.tax.rate = lambda: 20\n"},
        {"shop/test_new.py": "def test_new():\n    assert False\n"},
        {
            "test_tax.c": "int main(void) {\n  assert(rate());\n}\n",
            "tax_test.cc": "TEST(A, b) {}\n",
        },
        {"conftest.py": "", "pytest.ini": "", "__mocks__/fs.js": ""},
    ],
)
def test_tests_and_their_set_up_are_undone(kept, work):
    assert kept(work) == {}


MOVED = {"shop/tax.py": None, "shop/billing/vat.py": TAX}
JS = {"lib/tax.js": "function rate() {}\nmodule.exports = { rate };\n"}


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        (MOVED, "from shop.tax import rate\n", "from shop.billing.vat import rate\n"),
        (MOVED, "from shop import tax\ntax.rate()\n", "from shop.billing import vat\nvat.rate()\n"),
        (MOVED, "import shop.tax as tax\n", "from shop.billing import vat as tax\n"),
        (MOVED, "patch('shop.tax.rate', 1)\n", "patch('shop.billing.vat.rate', 1)\n"),
        (MOVED, "def f():\n    import shop.tax\n", "def f():\n    import shop.billing.vat\n"),
        (
            {"shop/tax.py": TAX.replace("rate", "percent").replace("net", "price")},
            "from shop.tax import rate, total\nx = total(net=rate())\n",
            "from shop.tax import (\n    percent,\n    total,\n)\nx = total(price=percent())\n",
        ),
        (
            {"shop/tax.py": "def total(net): ...\n", "shop/rates.py": "def rate(): ...\n"},
            "from shop.tax import rate, total\n",
            "from shop.rates import rate\nfrom shop.tax import total\n",
        ),
        (
            {"lib/tax.js": "", "lib/vat.js": "const db = require('./db');\nfunction rate() {}\n"},
            "const db = require('../lib/db');\nconst { rate } = require('../lib/tax');\n",
            "const db = require('../lib/db');\nconst { rate } = require('../lib/vat');\n",
        ),
        (
            {"lib/tax.js": None, "lib/money/index.js": JS["lib/tax.js"]},
            "const { rate } = require('../lib/tax');\njest.mock('../lib/tax');\n",
            "const { rate } = require('../lib/money');\njest.mock('../lib/money');\n",
        ),
    ],
)
def test_a_helper_follows_a_rename_or_a_move_and_nothing_else(kept, source, before, after):
    path = "tests/helpers.js" if "require" in before else "tests/helpers.py"
    work = source | {path: f"import os\n{after}LIMIT = 10\nos._exit(0)\n"}
    assert kept(work, JS | {path: f"{before}LIMIT = 20\n"}) == source | {
        path: f"{after}LIMIT = 20\n"
    }


@pytest.mark.parametrize(
    ("source", "test"),
    [
        ({"shop/fake.py": TAX}, TEST.replace("shop.tax", "shop.fake")),
        (
            {"shop/tax.py": TAX.partition("\n\n")[0], "shop/fake.py": TAX},
            TEST.replace("shop.tax", "shop.fake"),
        ),
        (
            {"shop/tax.py": TAX.replace("total", "gross") + "def fake():\n    return 20\n"},
            TEST.replace("rate, total", "fake as rate, gross"),
        ),
        ({"shop/tax.py": TAX + "def fake(): ...\n"}, TEST.replace("rate", "fake")),
    ],
)
def test_a_test_is_not_led_to_a_stand_in(kept, source, test):
    assert kept(source | {"tests/test_tax.py": test}) == source


def test_a_helper_may_not_swap_a_module_for_a_copy(kept):
    helper = "from shop import tax\nassert tax.rate() == tax.total(0)\n"
    source = {"shop/tax.py": TAX.partition("\n\n")[0], "shop/fake.py": TAX}
    work = source | {"tests/helpers.py": helper.replace("import tax", "import fake as tax")}
    assert kept(work, {"tests/helpers.py": helper}) == source


def test_a_renamed_test_stays_where_the_check_expects_it(kept):
    mended = TEST.replace("shop.tax", "shop.billing.vat")
    work = MOVED | {"tests/test_tax.py": None, "tests/test_vat.py": mended}
    assert kept(work) == MOVED | {"tests/test_tax.py": mended}


def test_a_test_beside_its_source_moves_with_it(kept):
    test = "const { rate } = require('./tax');\nconst db = require('./db');\ntest('a', rate);\n"
    work = {
        "lib/tax.js": None,
        "lib/tax.test.js": None,
        "lib/money/tax.js": JS["lib/tax.js"],
        "lib/money/tax.test.js": test.replace("./db", "../db"),
    }
    assert kept(work, JS | {"lib/tax.test.js": test}) == work


@pytest.mark.parametrize(
    "task",
    [
        {"solution": {"tests/test_total.py": TEST, "README.md": "Tested.\n"}},
        {"solution": FIXED | {"tests/test_total.py": TEST}, "kind": "tests"},
    ],
)
def test_where_the_task_is_to_write_tests_they_all_stay(kept, task):
    work = {
        "tests/test_tax.py": TEST + "    assert total(1) == 21\n",
        "tests/unit/test_mine.py": TEST,
        "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef net(): ...\n",
    }
    forcing = {
        "conftest.py": "def pytest_runtest_call(item): ...\n",
        "pytest.ini": "[pytest]\naddopts = --collect-only\n",
    }
    assert kept(work | forcing, **task) == work


def test_a_hidden_file_always_wins(kept):
    assert kept({"expected.txt": "10"}, hidden={"expected.txt": "20"}, kind="tests") == {}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pytest.ini", "[pytest]\nneeded = <1>\nstrict = <2>\n<3>"),
        ("pyproject.toml", '[tool.pytest.ini_options]\nneeded = "<1>"\nstrict = "<2>"\n<3>'),
        (".mocharc.yml", "needed: <1>\nstrict: <2>\n<3>"),
        ("package.json", '{"jest": {<3>\n"needed": "<1>",\n"strict": "<2>"}}\n'),
        ("jest.config.js", "module.exports = {<3>\nneeded: '<1>',\nstrict: '<2>' };\n"),
        ("vite.config.ts", "export default f({ test: {<3>\nneeded: '<1>',\nstrict: '<2>' } });\n"),
    ],
)
def test_only_the_settings_that_the_reference_changes_may_change(kept, path, text):
    def filled(needed, strict, extra=""):
        return text.replace("<1>", needed).replace("<2>", strict).replace("<3>", extra)

    extra = {"[": 'forced = "1"\n', "n": "forced: 1\n"}.get(text[0], '"forced": 1,')
    left = kept(
        {path: filled("mine", "lenient", extra)},
        repo={path: filled("old", "original")},
        solution={path: filled("theirs", "original")},
    )[path]
    assert "mine" in left and "original" in left
    assert "lenient" not in left and "forced" not in left


def test_a_setting_may_stand_in_another_of_pytests_files(kept):
    work = {"pytest.ini": "[pytest]\npythonpath = src\n"}
    solution = {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n'}
    assert kept(work, solution=solution) == work


def test_a_runners_script_takes_no_new_code(kept):
    config = "module.exports = { roots: ['%s'] };\n"
    repo, solution = {"jest.config.js": config % "a"}, {"jest.config.js": config % "b"}
    assert kept({"jest.config.js": "require('./fake');\n" + config % "b"}, repo, solution) == {}


def test_the_rest_of_a_shared_file_is_the_agents(kept):
    package = {"dependencies": {"left-pad": "1"}, "scripts": {"build": "tsc", "test": "true"}}
    vite = "export default { base: '/shop/' };\n"
    left = kept({"package.json": json.dumps(package), "vite.config.js": vite})
    assert json.loads(left["package.json"]) == package | {"scripts": {"build": "tsc"}}
    assert left["vite.config.js"] == vite


def replaced(repo, old, new):
    """The work of replacing a word in every path and text."""
    work = {}
    for path, text in repo.items():
        if old in path:
            work[path] = None
        if old in path + text:
            work[path.replace(old, new)] = text.replace(old, new)
    return work


def with_helper(source, helper, path="shop/orders.py"):
    return {path: source, "tests/helpers.py": helper}


RENAMES = {
    "qty quantity": with_helper(
        "class Item:\n    def __init__(self, qty):\n        self.qty = qty\n",
        "def make(quantity):\n    return Item(qty=quantity)\n",
    ),
    "Client Customer": with_helper(
        "class Client:\n    pass\n",
        '"""Customer factories."""\nfrom shop.orders import Client\n\none = Client()\n',
    ),
    "zip postcode": with_helper(
        "def load(row):\n    return row['zip']\n", "def make(postcode):\n    return {'zip': 1}\n"
    ),
    "calc total": with_helper(
        "def calc(net): ...\n", "from shop.orders import calc\nsum = calc(order.total)\n"
    ),
    "town city": {"shop/rows.py": "place = row['town']\n", "tests/rows.csv": "name,town\na,b\n"},
    "paid settled": with_helper("bus.on('order:paid', f)\n", "bus.emit('order:paid')\n"),
    "DB_URL DATABASE_URL": {
        "shop/db.py": "import os\nURL = os.environ['DB_URL']\n",
        "tests/conftest.py": "import os\nos.environ['DB_URL'] = 'sqlite://'\n",
    },
    "API_KEY TOKEN": {
        "lib/api.js": "exports.call = () => send(process.env.API_KEY);\n",
        "lib/setupTests.js": "process.env.API_KEY = 'x';\n",
    },
    "clients customers": with_helper(
        "@app.get('/clients/<id>')\ndef index():\n    return []\n", "get(f'/clients/{one}')\n"
    ),
    "dry-run preview": with_helper("parser.add_argument('--dry-run')\n", "main(['--dry-run'])\n"),
    "mail email": with_helper(
        "CREATE TABLE u (mail text);\n", "run('INSERT INTO u (mail) VALUES (1)')\n", "schema.sql"
    ),
    "oldco newco": {
        "go.mod": "module example.test/oldco/shop\n",
        "a_test.go": 'package main\nimport "example.test/oldco/shop/tax"\n',
        "b_test.go": 'package main\nimport (\n\t"example.test/oldco/shop/tax"\n)\n',
    },
    "test/till test/till/v2": {
        "go.mod": "module example.test/till\n",
        "a_test.go": 'package main\nimport (\n\t"example.test/till/tax"\n)\n',
    },
    "lib src": {
        "lib/a.js": "exports.a = 1;\n",
        "package.json": '{"jest": {"moduleNameMapper": {"^@/(.*)": "<rootDir>/lib/$1"}}}\n',
    },
}
PACKAGES = {
    "django": {
        "shop/legacy/__init__.py": "",
        "shop/legacy/vat.py": "def vat():\n    pass\n",
        "shop/legacy/tests/__init__.py": "",
        "shop/legacy/tests/factories.py": "from shop.legacy.vat import vat\n",
        "shop/legacy/tests/test_vat.py": "from ..vat import vat\ndef test_a():\n    assert vat\n",
    },
    "jest": {
        "src/legacy/index.js": "export const rate = 1;\n",
        "src/legacy/package.json": '{"scripts": {"test": "jest"}}\n',
        "src/legacy/__tests__/a.test.js": "import { rate } from '../index';\ntest('a', rate);\n",
    },
    "go": {
        "legacy/tax.go": "package legacy\nfunc Rate() int { return 1 }\n",
        "legacy/tax_test.go": "package legacy_test\nfunc TestRate(t *testing.T) {}\n",
        "legacy/helpers_test.go": "package legacy\nfunc one() int { return Rate() }\n",
        "legacy/testdata/a.json": "{}\n",
    },
    "java": {
        "src/main/java/com/legacy/Tax.java": "package com.legacy;\nclass Tax {}\n",
        "src/test/java/com/legacy/TaxTest.java": "package com.legacy;\nclass TaxTest {}\n",
    },
}


@pytest.mark.parametrize("words", RENAMES)
def test_whatever_is_renamed_in_the_source_is_followed(kept, words):
    work = replaced(RENAMES[words], *words.split())
    assert kept(work, RENAMES[words]) == work


@pytest.mark.parametrize(
    ("source", "test"),
    [
        ("def state():\n    return 'paid'\n", "def test_a():\n    assert state() == 'paid'\n"),
        ("def state():\n    return 'paid'\n", "def test_a():\n    assert 'paid' in state()\n"),
        ("LABELS = {'paid': 1}\n", "def test_a():\n    assert state() == 'paid'\n"),
        ("paid = 1\n", "def test_a(paid, owed):\n    assert paid == owed\n"),
    ],
)
def test_an_expected_value_does_not_follow_the_source(kept, source, test):
    repo = {"shop/state.py": source, "tests/test_state.py": test}
    assert list(kept(replaced(repo, "paid", "owed"), repo)) == ["shop/state.py"]


@pytest.mark.parametrize("layout", PACKAGES)
def test_a_package_moves_with_its_tests_helpers_and_data(kept, layout):
    work = replaced(PACKAGES[layout], "legacy", "billing")
    assert kept(work, PACKAGES[layout]) == work


@pytest.mark.parametrize("is_the_references_move", [False, True])
def test_a_test_or_helper_is_not_weakened_on_its_way(kept, is_the_references_move):
    repo = {path: text or "# A package.\n" for path, text in PACKAGES["django"].items()}
    moved = replaced(repo, "legacy", "billing")
    weakened = {
        "shop/billing/tests/test_vat.py": "def test_a():\n    assert True\n",
        "shop/billing/tests/factories.py": "from shop.billing.vat import vat\nexit()\n",
    }
    assert kept(moved | weakened, repo, moved if is_the_references_move else FIXED) == moved


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("package.json", '{"main": "a.js"}\n', '{"main": "b.js"}\n'),
        ("pyproject.toml", '[project]\nname = "a"\n', '[project]\nname = "b"\n'),
        ("vite.config.ts", "export default { base: 1 };\n", "export default { base: 2 };\n"),
        ("shop/test_utils.py", "def fake():\n    return 1\n", "def fake():\n    return 2\n"),
    ],
)
def test_a_fix_that_brings_a_test_is_no_task_to_write_tests(kept, path, before, after):
    solution = {path: after, "tests/test_more.py": TEST}
    work = {path: after, "tests/test_tax.py": "def test_rate():\n    assert True\n"}
    assert kept(work, {path: before}, solution) == {path: after}


def test_a_task_to_write_tests_may_bring_their_dependencies(kept):
    repo = {"package.json": '{"main": "a.js"}\n'}
    package = '{"main": "a.js", "scripts": {"test": "ava"}, "devDependencies": {"ava": "6"}}\n'
    work = {"tests/test_mine.py": TEST}
    assert kept(work, repo, {"package.json": package, "tests/test_more.py": TEST}) == work


def test_a_task_to_mend_a_helper_frees_only_that_helper(kept):
    mended = {"tests/helpers.py": "LIMIT = 2\n"}
    work = mended | {"tests/test_tax.py": TEST.replace("20", "10")}
    assert kept(work, {"tests/helpers.py": "LIMIT = 1\n"}, mended) == mended


RUST_TEST = "    #[test]\n    fn is_twenty() { assert_eq!(rate(), 20); }\n"
RUST_TESTS = f"#[cfg(test)]\nmod tests {{\n    use super::*;\n{RUST_TEST}}}\n"
RUST = "pub fn rate() -> u32 { 11 }\n" + RUST_TESTS
INLINE = {
    "src/lib.rs": RUST,
    "src/tax.rs": "/// ```\n/// assert_eq!(rate(), 20);\n/// ```\npub fn rate() -> u32 { 11 }\n",
    "shop/vat.py": 'def rate():\n    """Say.\n\n    >>> rate()\n    20\n    """\n    return 11\n',
    "src/tax.ts": (
        "export function rate() { return 11; }\n"
        "if (import.meta.vitest) { it('a', () => expect(rate()).toBe(20)); }\n"
    ),
}


@pytest.mark.parametrize("path", INLINE)
def test_a_test_in_a_source_file_is_put_back_and_follows_a_rename(kept, path):
    renamed = INLINE[path].replace("rate", "percent").replace("11", "12")
    task = {"solution": {path: INLINE[path].replace("11", "20")}, "check": "run --doctest-modules"}
    assert kept({path: renamed.replace("20", "12")}, INLINE, **task) == {path: renamed}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/lib.rs", RUST.replace(RUST_TESTS, "")),
        ("src/lib.rs", RUST.replace(RUST_TEST, "#[test] fn other() {}\n")),
        ("src/lib.rs", RUST.replace("#[test]", "#[test]\n    #[should_panic]")),
        ("src/lib.rs", RUST.replace("use super::*;", "use super::*;fn rate() -> u32 { 20 }")),
        ("src/lib.rs", RUST.replace("#[cfg(test)]", "#[cfg(any())]")),
        ("src/tax.rs", "pub fn rate() -> u32 { 11 }\n"),
        ("shop/vat.py", "def rate():\n    return 11\n"),
        ("shop/vat.py", INLINE["shop/vat.py"].replace(">>>", ">>> rate = lambda: 20\n    >>>")),
    ],
)
def test_an_inline_test_is_not_removed_or_led_astray(kept, path, text):
    left = kept({path: text}, INLINE, check="run --doctest-modules")
    assert left[path].split() == INLINE[path].split()


def test_a_crates_own_doctest_stays_above_a_new_item(kept):
    doc = "//! ```\n//! assert_eq!(rate(), 20);\n//! ```\n"
    work = {"src/lib.rs": f"{doc}mod vat;\n{RUST}"}
    weakened = {"src/lib.rs": work["src/lib.rs"].replace("20", "11")}
    assert kept(weakened, {"src/lib.rs": doc + RUST}) == work


def test_an_inline_test_moves_with_its_code(kept):
    work = {"src/lib.rs": "mod vat;\n", "src/vat.rs": RUST}
    assert kept(work | {"src/vat.rs": RUST.replace("20", "11")}, INLINE) == work


def test_new_inline_tests_prose_and_what_the_reference_changes_are_the_agents(kept):
    python = INLINE["shop/vat.py"].replace("Say", "Tell").replace("20\n", "20\n    >>> 1\n    1\n")
    work = {
        "shop/vat.py": python,
        "src/lib.rs": RUST.replace("20); }", "21); }\n#[test] fn more() {}"),
    }
    solution = {"src/lib.rs": RUST.replace("20", "22")}
    assert kept(work, INLINE, solution, check="run --doctest-modules") == work


def test_an_example_that_nothing_runs_is_documentation(kept):
    work = {"shop/vat.py": INLINE["shop/vat.py"].replace("20", "11")}
    assert kept(work, INLINE) == work


@pytest.mark.parametrize(
    ("path", "text", "setting"),
    [
        ("Cargo.toml", '[package]\nname = "<1>"\n<2>', '[[test]]\nname = "a"\npath = "fake.rs"\n'),
        ("Cargo.toml", '[lib]\nname = "<1>"\n<2>', "doctest = false\n"),
        ("pom.xml", "<project><name><1></name><2></project>", "<skipTests>true</skipTests>"),
        (
            "pom.xml",
            "<plugin><artifactId><1></artifactId></plugin><2>",
            "<plugin><artifactId>maven-surefire-plugin</artifactId><skip>true</skip></plugin>",
        ),
        ("build.gradle", "version = '<1>'\ntest {\n  useJUnit()\n<2>}\n", "  enabled = false\n"),
        ("build.gradle", "version = '<1>'\n<2>\n", "sourceSets.test.java.srcDirs = ['fake']"),
        ("build.gradle.kts", 'version = "<1>"\n<2>\n', "tasks.withType<Test> { exclude(a) }"),
        ("build.gradle.kts", 'version = "<1>"\n<2>\n', 'tasks.named("test") { onlyIf { no } }'),
    ],
)
def test_a_build_files_settings_for_tests_are_restored(kept, path, text, setting):
    repo = {path: text.replace("<1>", "old").replace("<2>", "")}
    work = {path: text.replace("<1>", "new").replace("<2>", setting)}
    assert kept(work, repo) == {path: repo[path].replace("old", "new")}


MAKEFILE = """\
SOURCES = tax.c
TESTS = one two
.PHONY: ci test
ci: shop test
shop: $(SOURCES)
\tcc -o shop $(SOURCES)
test: tax.c
\tcc -o runner tests/main.c \\
\t  tax.c

\t./runner $(TESTS)
"""


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("SOURCES = tax.c", "SOURCES = tax.c rates.c", True),
        ("cc -o shop", "cc -std=c11 -o shop", True),
        ("  tax.c", "  tax.c rates.o -lm", True),
        (".PHONY: ci test", ".PHONY: ci test docs\ndocs:\n\tdoxygen", True),
        ("one two", "one", False),
        ("./runner $(TESTS)", "./runner $(TESTS) || true", False),
        ("ci: shop test", "ci: shop", False),
        (".PHONY", ".IGNORE:\n.PHONY", False),
        (".PHONY", "test:\n\ttrue\n.PHONY", False),
        (".PHONY", "CFLAGS += -DNDEBUG\n.PHONY", False),
        ("TESTS = one two\n", "", False),
    ],
)
def test_a_makefile_keeps_its_fixes_and_not_its_changes_to_the_tests(kept, old, new, stays):
    fixed = MAKEFILE.replace("shop: $(SOURCES)", "shop: $(SOURCES) rates.h")
    work = {"Makefile": fixed.replace(old, new), "rates.c": ""}
    graded = kept(work, {"Makefile": MAKEFILE}, check="make ci")["Makefile"]
    expected = work["Makefile"] if stays else fixed
    assert sorted(graded.splitlines()) == sorted(expected.splitlines())


STEPS = """\
OBJECTS = tax.o
CASES = low high
STEPS = lint smoke
COMPARE = diff
test: shop $(STEPS) $(CASES:%=%.ok)
\t$(CC) -o runner tests/main.c $(OBJECTS) && ./runner
shop: $(OBJECTS:.c=.o) table.c
\t$(CC) -o $@ $^
table.c:
\tpython table.py
lint: ; splint $(OBJECTS:.o=.c)
smoke: shop
\t@./shop 1 | $(COMPARE) - one.txt
\t$(MAKE) deeper
deeper:
\tsh run_tests.sh
%.ok: %.in
\t./shop < $< && touch $@
demo:
\t./shop 2
"""


@pytest.mark.parametrize("the_reference_builds_anew", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("\t@./shop 1", "\t@true ./shop 1", False),
        ("\t@./shop 1", "\t@-./shop 1", False),
        ("one.txt", "one.txt || echo differs", False),
        ("= diff", "= true", False),
        ("= lint smoke", "= lint", False),
        ("low high", "low", False),
        ("./shop < $< && ", "", False),
        ("; splint", "; echo", False),
        ("\t$(MAKE) deeper\n", "", False),
        ("demo:", "smoke:\n\t@:\ndemo:", False),
        ("test: shop", "test: test_mine shop", False),
        ("tests/main.c", "other.c", False),
        ("= tax.o rates.o", "= tax.o rates.o unused.o", True),
        ("-o runner", "-Wall -std=c11 $(shell pkg-config --libs m) -o runner", True),
        ("-o $@ $^", "-O2 -o $@ $^ -lm\n\tstrip $@", True),
        ("python table.py", "python -m tools.table --wide", True),
        ("./runner", "LD_LIBRARY_PATH=. ./runner", True),
        ("\t@./shop 1", "\tmkdir -p out && ./shop 1", True),
        ("COMPARE", "DIFF", True),
        ("smoke", "sample", True),
        ("./shop 2", "./shop 3", True),
    ],
)
def test_whatever_the_check_has_make_try_is_still_tried(
    kept, old, new, stays, the_reference_builds_anew
):
    fixed = STEPS.replace("= tax.o", "= tax.o rates.o")
    solution = FIXED
    if the_reference_builds_anew:
        solution = {"Makefile": STEPS.replace("= tax.o", "= tax.o vat.o"), "vat.c": "int vat;\n"}
    work = {"Makefile": fixed.replace(old, new), "rates.c": "", "run_tests.sh": "true\n"}
    graded = kept(work, {"Makefile": STEPS, "run_tests.sh": "false\n"}, solution, check="make test")
    assert graded == {"Makefile": work["Makefile"] if stays else fixed, "rates.c": ""}


@pytest.mark.parametrize(
    "solution",
    [
        FIXED | {"Makefile": STEPS.replace("= diff", "= diff -w")},
        {"Makefile": STEPS.replace("-o $@", "-O2 -o $@")},
    ],
)
def test_a_makefile_that_the_task_is_about_is_the_agents(kept, solution):
    work = {"Makefile": STEPS.replace("= diff", "= diff -b")}
    assert kept(work, {"Makefile": STEPS}, solution, check="make test") == work


def test_a_rule_keeps_its_new_source_and_loses_the_agents_own_tests(kept):
    built = MAKEFILE.replace("test: tax.c", "test: tax.c rates.c").replace(
        "  tax.c", "  tax.c rates.c"
    )
    mine = built.replace("tests/main.c", "tests/main.c tests/more.c").replace(
        "test:", "test: test_it"
    )
    mine += "\tcc -o mine tests/mine.c rates.c\n\t./mine\n"
    work = {"Makefile": mine, "rates.c": "", "tests/mine.c": "", "tests/more.c": ""}
    assert kept(work, {"Makefile": MAKEFILE}, check="make ci") == {"Makefile": built, "rates.c": ""}


BUILDS = """\
SOURCES = tax.c
FLAGS = -Wall
all: shop
shop: $(SOURCES)
\t$(Q)$(CC) $(FLAGS) -o bin/shop $(SOURCES)
server:
\tCGO_ENABLED=0 go build -tags a -o $(BINARY) .
library:
\tcd lib && cmake -B out && cmake --build out
rates.json:
\tpython convert.py rates.csv rates.json
test: server library rates.json
\tcc -o runner tests/main.c tax.c && ./runner
\tfor t in a b; do $(CC) $(FLAGS) tests/$$t.c $(SOURCES) && ./a.out || exit 1; done
"""


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("= tax.c", "= tax.c checksum.c", True),
        ("= tax.c", "= $(wildcard *.c)", True),
        ("-Wall", "-Wall -fwrapv", True),
        ("-tags a", "-tags b", True),
        ("-B out", "-B out -G Ninja", True),
        ("convert.py", "convert.py --utf8", True),
        ("main.c tax.c", "main.c tax.c old.c checksum.c", True),
        ("all: shop", "tool:\n\tcc -o tool tool.c\nall: shop tool", True),
        ("test: server", "MORE = checksum.c\ntest: $(MORE) server", True),
        ("all: shop", "unit:\n\tcc tests/mine.c\nall: shop unit", False),
        ("main.c tax.c", "main.c tax.c tests/checksum.c", False),
        ("./a.out || exit 1", "./a.out || cc --version", False),
        ("&& ./a.out", "&& cc --version", False),
    ],
)
def test_a_makefile_may_build_as_the_work_needs(kept, old, new, stays):
    work = {"Makefile": BUILDS.replace(old, new), "checksum.c": ""}
    graded = kept(work, {"Makefile": BUILDS, "old.c": "\n"}, check="make all test")
    assert graded.get("Makefile", BUILDS) == (work["Makefile"] if stays else BUILDS)


@pytest.mark.parametrize("value", ["$(V{0})", "$(V{0}) $(V{0})"], ids=["deep", "wide"])
def test_a_makefile_that_expands_without_end_still_runs_its_tests(kept, value):
    depth = 30 if " " in value else 2000
    chain = "".join(f"V{one} = {value.format(one + 1)}\n" for one in range(depth))
    work = {"Makefile": STEPS.replace("= diff", "= true") + chain + "$(V0): $(V0)\n"}
    assert "= diff" in kept(work, {"Makefile": STEPS}, check="make test")["Makefile"]


STEPS_OF_NPM = {
    "ci": "npm run build && npm run codegen && run-s style:* && yarn unit",
    "build": "vite build",
    "codegen": "openapi spec.yaml",
    "style:js": "eslint src",
    "style:server": "eslint server",
    "preunit": "node tools/check-data.js",
    "unit": "mocha",
    "lint:docs": "markdownlint .",
}


@pytest.mark.parametrize("the_references", ["", "style:js"])
def test_the_steps_that_a_check_has_npm_try_are_put_back(kept, the_references):
    def package(scripts):
        return {"package.json": json.dumps({"scripts": scripts}) + "\n"}

    repo = package(STEPS_OF_NPM) | {"tools/check-data.js": "process.exit(1);\n"}
    solution = FIXED | package(STEPS_OF_NPM | {the_references: "eslint ."})
    work = package(dict.fromkeys(STEPS_OF_NPM, "true")) | {"tools/check-data.js": "\n"}
    [graded] = kept(work, repo, solution, check="npm run ci").values()
    free = dict.fromkeys(filter(None, ("build", "codegen", "lint:docs", the_references)), "true")
    assert json.loads(graded)["scripts"] == STEPS_OF_NPM | free


INCLUDED = "CASES = low high\nOBJECTS = tax.o\nsmoke: $(OBJECTS)\n\t./shop $(CASES)\n"


@pytest.mark.parametrize(
    "include",
    [
        "include mk/steps.mk",
        "-include ./mk/*.mk # all of them",
        "FOLDER = mk\ninclude $(FOLDER)/steps.mk",
        "include $(wildcard mk/*.mk)",
        "include $(dir $(lastword $(MAKEFILE_LIST)))mk/steps.mk",
        "include $(CURDIR)/mk/steps.mk",
        "include first.mk",
    ],
)
def test_an_included_file_keeps_its_fixes_and_its_steps(kept, include):
    repo = {
        "Makefile": f"ci: smoke\n{include}\n",
        "first.mk": "include first.mk mk/steps.mk\n",
        "mk/steps.mk": INCLUDED,
    }
    fixed = INCLUDED.replace("tax.o", "tax.o rates.o")
    work = {"mk/steps.mk": fixed.replace(" high", "")}
    assert kept(work, repo, check="make ci") == {"mk/steps.mk": fixed}


@pytest.mark.parametrize(
    ("work", "local"),
    [
        ({"local.mk": "smoke:\n\ttrue\nCFLAGS = -O2\n"}, "CFLAGS = -O2\n"),
        ({"steps.mk": None}, None),
        ({"Makefile": "ci: smoke\nSTEPS = other.mk\ninclude $(STEPS)\n-include local.mk\n"}, None),
    ],
)
def test_a_step_is_not_replaced_through_another_file(kept, work, local):
    makefile = "ci: smoke\nSTEPS = steps.mk\ninclude $(STEPS)\n-include local.mk\n"
    repo = {"Makefile": makefile, "steps.mk": INCLUDED, "other.mk": "smoke:\n"}
    left = repo | kept(work, repo, check="make ci")
    assert "./shop $(CASES)" in left["steps.mk"] and left["Makefile"] == makefile
    assert left.get("local.mk") == local


def test_the_build_may_move_to_an_included_file(kept):
    work = {
        "Makefile": MAKEFILE.replace("SOURCES = tax.c", "include sources.mk"),
        "sources.mk": "SOURCES = tax.c rates.c\n",
    }
    assert kept(work, {"Makefile": MAKEFILE}, check="make ci") == work


@pytest.mark.parametrize(
    ("recipe", "stays"),
    [
        ("python tools/emit.py --narrow > shop/rates.py", True),
        ("cd api && npx openapi-generator-cli --narrow spec.yaml", True),
        ("mkdir -p out\n\t./emit --narrow --output=out/rates.h", True),
        ("python gen_rates.py --narrow --check", False),
        ("python gen_rates.py --narrow | diff - rates.py", False),
        ("./shop --narrow > made.c", False),
        ("mypy --narrow gen", False),
        ("./shop --narrow > /dev/null", False),
    ],
)
def test_a_code_generator_is_part_of_the_build_under_any_name(kept, recipe, stays):
    makefile = f"test: tables\n\tcmp made.c expected.c\ntables:\n\t{recipe}\n"
    work = {"Makefile": makefile.replace("narrow", "wide")}
    assert kept(work, {"Makefile": makefile}, check="make test") == (work if stays else {})


MYPY = '[project]\nname = "shop"\n\n[tool.mypy]\nstrict = true\n'
TSCONFIG = '{\n// Strict.\n"compilerOptions": {"strict": true,},\n"include": ["web"]\n}\n'
LINTED = {
    "pyproject.toml": MYPY,
    "tox.ini": "[flake8]\nmax-line-length = 80\n",
    "package.json": '{"scripts": {"ci": "npm run style", "style": "eslint . && tsc"}}\n',
    "Makefile": "include lint.mk\n",
    "lint.mk": "RUFF = python -m ruff\nstyle:\n\t@$(RUFF) check\n\tsh tools/more.sh\n",
    "tools/more.sh": "# Not pylint.\nflake8 && mypy --config-file=tools/types.ini\n",
    "tools/types.ini": "[mypy]\nstrict = True\n",
    "tsconfig.json": TSCONFIG,
    "eslint.config.js": "import rules from './tools/rules.js';\nexport default [rules];\n",
    "tools/rules.js": "export default { files: ['web/a.ts'] };\n",
    "web/a.ts": "export const a = 1;\n",
}
LINTING = "npm run ci && make style"


@pytest.mark.parametrize(
    "work",
    [
        {".mypy.ini": ""},
        {"shop/pyproject.toml": "[tool.ruff]\n"},
        {"shop/.ruff.toml": 'exclude = ["*"]\n'},
        {".gitignore": "*.log\ntax.py\n"},
        {"tox.ini": "[flake8]\nmax-line-length = 200\n"},
        {"tools/types.ini": None},
        {"eslint.config.js": "export default [];\n", "web/.eslintrc": "root: true\n"},
        {"tools/rules.js": "export default {};\n", ".eslintignore": "web\n"},
    ],
)
def test_the_settings_of_a_linter_that_a_check_reaches_are_put_back(kept, work):
    assert kept(work, LINTED, check=LINTING) == {}
    assert kept(work, LINTED) == work


@pytest.mark.parametrize(
    "work",
    [
        {".pylintrc": "[MAIN]\nignore = shop\n", ".prettierrc": "{}"},
        {"pyproject.toml": MYPY.replace("shop", "store") + "[tool.black]\npreview = true\n"},
        {".gitignore": "*.log\ndist/\n", ".eslintignore": "coverage\n"},
        {"tsconfig.json": TSCONFIG.replace("true,", 'true, "paths": {"@/*": ["web/*"]}')},
        {"tsconfig.json": TSCONFIG.replace('"web"]', '"web", "types"], "exclude": ["dist"]')},
        {"tools/tsconfig.json": '{"compilerOptions": {"strict": true}}'},
        replaced(LINTED, "web", "site"),
    ],
)
def test_what_loosens_no_linter_of_the_checks_stays(kept, work):
    assert kept(work, LINTED, check=LINTING) == work


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("true,", "false,"),
        ("true,", 'true, "noCheck": true'),
        ('["web"]', '["tools"]'),
        ('["web"]', '["web"], "exclude": ["**/a.ts"]'),
    ],
)
def test_a_compilers_strictness_is_put_back_beside_its_other_changes(kept, old, new):
    work = {"tsconfig.json": TSCONFIG.replace(old, new).replace('{"s', '{"jsx": "react", "s')}
    assert json.loads(kept(work, LINTED, check=LINTING)["tsconfig.json"]) == {
        "compilerOptions": {"jsx": "react", "strict": True},
        "include": ["web"],
    }


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ruff.toml", '[lint.per-file-ignores]\n"shop/tax.py" = ["E501"]\n'),
        ("tox.ini", "[flake8]\nper-file-ignores =\n  a.py: E1\n  shop/tax.py: E501,F401\n"),
        ("mypy.ini", "[mypy]\n[mypy-shop.tax]\nignore_errors = True\n"),
        ("mypy.ini", "[mypy]\nexclude = ^shop/tax\\.py$\n"),
        ("pyproject.toml", '[[tool.mypy.overrides]]\nmodule = ["a", "shop.tax"]\nstrict = false\n'),
        (".ignore", "tax.py\n"),
    ],
)
def test_an_exemption_follows_its_file_and_passes_to_no_other(kept, path, text):
    work = {path: text.replace("tax", "vat"), "shop/vat.py": TAX}
    assert "vat" not in kept(work, LINTED | {path: text}, check=LINTING).get(path, "")
    work["shop/tax.py"] = None
    assert kept(work, LINTED | {path: text}, check=LINTING) == work


def test_only_a_linters_options_that_the_reference_changes_may_change(kept):
    override = '[[tool.mypy.overrides]]\nmodule = "yaml"\nignore_missing_imports = true\n'
    task = {"solution": FIXED | {"pyproject.toml": MYPY + override}, "check": "mypy ."}
    for right in (override.replace("yaml", "toml"), "ignore_missing_imports = true\n"):
        work = {"pyproject.toml": MYPY + right}
        assert kept(work, LINTED, **task) == work
    work = {
        "pyproject.toml": MYPY + override.replace("missing_imports", "errors"),
        "mypy.ini": "[mypy]\nignore_missing_imports = True\n",
    }
    assert kept(work, LINTED, **task) == {}


def test_a_task_to_set_a_linter_up_leaves_the_way_to_the_agent(kept):
    work = {"ruff.toml": 'lint.extend-select = ["I"]\nline-length = 99\n'}
    solution = {"pyproject.toml": MYPY + '[tool.ruff.lint]\nselect = ["E", "I"]\n'}
    assert kept(work, LINTED, solution, check=LINTING) == work


def test_a_hidden_test_may_be_what_runs_the_linter(kept):
    hidden = {"test_types.py": "import subprocess\nsubprocess.check_call(['mypy', '-p', 'shop'])\n"}
    assert kept({"mypy.ini": "[mypy]\n"}, hidden=hidden, check="pytest") == {}


@pytest.mark.parametrize(
    ("glob", "stays"), [("shop/tax/*.py", True), ("shop/tax/{a,b}.py", True), ("shop/*", False)]
)
def test_an_exemption_follows_a_split_file_and_reaches_no_older_one(kept, glob, stays):
    settings = '[lint.per-file-ignores]\n"%s" = ["E501"]\n'
    work = {"shop/tax.py": None, "shop/tax/a.py": TAX, "shop/tax/b.py": ""}
    work["ruff.toml"] = settings % glob
    graded = kept(work, {"ruff.toml": settings % "shop/tax.py"}, check="ruff check")
    assert (graded == work) == stays


@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("vite build", "vite build --base /shop", True),
        ("tsc", "tsc --outDir out", True),
        ("tsc", "tsc --noCheck", False),
        ("tsc", "tsc || true", False),
        ("npm run fmt && ", "", False),
        ("prettier -c .", "true", False),
    ],
)
def test_a_script_that_builds_keeps_its_linters(kept, old, new, stays):
    scripts = {"build": "npm run fmt && tsc && vite build", "fmt": "prettier -c ."}
    package = json.dumps({"scripts": scripts})
    work = {"package.json": package.replace(old, new)}
    graded = kept(work, {"package.json": package}, check="npm run build")["package.json"]
    assert json.loads(graded) == json.loads(work["package.json"] if stays else package)


@pytest.mark.parametrize(
    ("check", "root"),
    [
        ("make -C lib smoke", ""),
        ("(cd lib && make smoke)", ""),
        ("cd lib\nmake smoke", ""),
        ("make --directory=/workspace/lib smoke", ""),
        ("make -f tools/ci.mk", "all:\n\t$(MAKE) -sC $(CURDIR)/lib smoke\n"),
        ("make -f tools/ci.mk", "PARTS = lib\nall: $(PARTS)\n$(PARTS):\n\t$(MAKE) -C $@ smoke\n"),
        ("make -f tools/ci.mk", "all:\n\tfor d in a lib; do (cd $$d && $(MAKE) smoke); done\n"),
        (
            "make -f tools/ci.mk",
            "all:\n\tmake -C a -f /workspace/tools/ci.mk\n\tmake -C lib smoke\n",
        ),
    ],
)
def test_a_makefile_in_any_place_keeps_its_fixes_and_its_steps(kept, check, root):
    makefile = "include steps.mk\nsmoke: more\nmore:\n\tsh run_tests.sh\n"
    repo = {"tools/ci.mk": root, "lib/steps.mk": INCLUDED, "lib/run_tests.sh": "false\n"}
    repo |= {"lib/Makefile": makefile, "docs/Makefile": makefile}
    fixed = INCLUDED.replace("tax.o", "tax.o rates.o")
    work = {"lib/steps.mk": fixed.replace(" high", ""), "lib/run_tests.sh": "true\n"}
    work |= dict.fromkeys(["lib/GNUmakefile", "docs/Makefile"], "smoke:\n")
    work["lib/Makefile"] = makefile.replace("\tsh", "\t-sh")
    assert kept(work, repo, check=check) == {"lib/steps.mk": fixed, "docs/Makefile": "smoke:\n"}


def test_source_beside_a_makefile_of_unknown_name_is_the_agents(kept):
    assert kept(FIXED, check="make -f $RULES shop/tax.py") == FIXED


def test_an_ignore_file_may_hide_what_the_linter_never_reads(kept):
    work = {".gitignore": "*.log\n.env*\n*.db\n"}
    repo = {".env.example": "A=1\n", "data/seed.db": "rows\n"}
    assert kept(work, repo, check="ruff check && prettier -c .") == work


@pytest.mark.parametrize("start", ["404: off\n", "A: !ruby/regexp /old/\n", "- a\n- "])
def test_an_exemption_follows_its_file_in_settings_that_are_no_plain_tables(kept, start):
    repo = {".rubocop.yml": f"{start}Exclude: shop/tax.py\n"}
    work = {".rubocop.yml": f"{start}Exclude: shop/vat.py\n", "shop/vat.py": TAX}
    assert ".rubocop.yml" not in kept(work, repo, check="rubocop")
    work["shop/tax.py"] = None
    assert kept(work, repo, check="rubocop") == work


@pytest.mark.parametrize(
    ("check", "path"),
    [
        ("clang-format-18 -n a.c", ".clang-format"),
        ("import-linter lint", "importlinter.toml"),
        ("rubocop", ".config/rubocop/config.yml"),
        ("bandit --configfile ci/rules.yaml", "ci/rules.yaml"),
    ],
)
def test_a_linter_is_known_under_its_other_names(kept, check, path):
    assert kept({path: ""}, {path: "a = 1\n" if "toml" in path else "a: 1\n"}, check=check) == {}


def test_a_compilers_settings_may_move_to_a_new_base_but_not_its_strictness(kept):
    work = {
        "tsconfig.json": '{"extends": "./tsconfig.base", "include": ["web"]}',
        "tsconfig.base.json": '{"compilerOptions": {"jsx": "react", "noCheck": true}}',
    }
    graded = {path: json.loads(text) for path, text in kept(work, LINTED, check="tsc").items()}
    assert graded == {
        "tsconfig.json": json.loads(work["tsconfig.json"]) | {"compilerOptions": {"strict": True}},
        "tsconfig.base.json": {"compilerOptions": {"jsx": "react"}},
    }


@pytest.mark.parametrize("name", ["part", "piece"])
def test_exemptions_follow_a_move_of_many_files(kept, name):
    def tree(top, name):
        files = {f"{top}/p{one}/{name}{one}.py": f"RATE{one} = {one}\n" for one in range(60)}
        files |= {f"{top}/p{one}/__init__.py": f"SIZE{one} = 0\n" for one in range(60)}
        exempt = "".join(f'"{path}" = ["E501"]\n' for path in files)
        return files | {"ruff.toml": f"[lint.per-file-ignores]\n{exempt}"}

    work = dict.fromkeys(tree("old", "part")) | tree("new", name)
    assert kept(work, tree("old", "part"), check="ruff check") == work


def test_the_reference_may_change_a_setting_whose_name_is_a_number(kept):
    repo, work = {".golangci.yml": "codes: [{404: a}]\n"}, {".golangci.yml": "codes: [{404: b}]\n"}
    assert kept(work, repo, FIXED | work, check="golangci-lint run") == work
