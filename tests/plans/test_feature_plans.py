"""Plans for features, whose work lies mostly in new files, as agents write them in few words."""

import pytest

from planmeter.episode.facts import task_facts
from planmeter.events import FileFootprint, TaskFacts
from planmeter.plans.parse import read_for_task
from planmeter.plans.scores.score import score_plan
from planmeter.tasks.task import read_task
from support.logs import Log
from support.project import write_task

FILES = [
    *(f"shop/{name}.py" for name in ("__init__", "cart", "errors", "mail", "settings")),
    "shop/admin/__init__.py",
    "tests/__init__.py",
    "tools/release.py",
    "README.rst",
    "HISTORY.md",
    ".gitignore",
]
CART = FileFootprint(path="shop/cart.py", status="modified", lines=10)
COUPONS = FileFootprint(path="shop/coupons.py", status="created", lines=90, symbols={"Coupon": 80})
TASK = TaskFacts(
    id="coupons",
    files=FILES,
    definitions={"shop/cart.py": ["Cart", "total"], "shop/errors.py": ["SoldOutError"]},
    solutions=[[CART, COUPONS]],
)


def scores(text, task=TASK):
    return score_plan(read_for_task(text, task), task, None)


@pytest.mark.parametrize(
    ("step", "completeness"),
    [
        ("Create `shop/coupons.py`.", 1),
        ("Create `shop/discounts.py`.", 1),
        ("Create `shop/discounts/rules.py`.", 1),
        ("Create `promotions/model.py` with the class `Coupon`.", 1),
        ("Add the class `Coupon` to `shop/settings.py`.", 1),
        ("Create `shop/coupons.py`.\n3. Add the folder of exports to `.gitignore`.", 1),
        ("Create `tools/coupons_demo.py`.", 0.1),
        ("Create `tests/test_coupons.py` for `Coupon`.", 0.1),
        ("Create `tests/test_coupons.py`.", 0.1),
        ("Create `shop/coupons.json`.", 0.1),
        ("Keep the order.", 0.1),
    ],
)
def test_a_new_file_weighs_its_lines_and_another_layout_does_as_well(step, completeness):
    assert scores(f"1. Edit `shop/cart.py`.\n2. {step}").completeness == completeness


def test_by_its_place_alone_a_file_stands_for_one_and_generated_files_weigh_nothing():
    more = [
        FileFootprint(path="shop/limits.py", status="created", lines=20),
        FileFootprint(path="shop/coupons_pb2.py", status="created", lines=900),
    ]
    task = TASK.model_copy(update={"solutions": [[CART, COUPONS, *more]]})
    assert scores("1. Create `shop/discounts.py`.", task).completeness == 0.75


def edits(**lines):
    return [FileFootprint(path=path, status="modified", lines=n) for path, n in lines.items()]


@pytest.mark.parametrize(
    ("step", "completeness"),
    [
        ("Use it in all the views under `shop/admin/`.", 1),
        ("`shop/admin/`: call it from each view.", 1),
        ("Use it in `shop/admin/*.py`.", 1),
        ("Update the code under `shop/admin/`.", 0.5),
        ("Update every module under `shop/`.", 0.5),
        ("Read all the views under `shop/admin/`.", 0.5),
    ],
)
def test_an_order_for_a_whole_folder_names_its_files_if_all_of_them_change(step, completeness):
    views = {"shop/admin/orders.py": 5, "shop/admin/users.py": 5}
    task = TaskFacts(id="views", files=[*FILES, *views], solutions=[[CART, *edits(**views)]])
    assert scores(f"1. Edit `shop/cart.py`.\n2. {step}", task).completeness == completeness


@pytest.mark.parametrize(
    ("path", "lines", "completeness"),
    [
        (".gitignore", 90, 1),
        ("package-lock.json", 90, 1),
        ("mkdocs.yml", 10, 1),
        (".github/workflows/test.yml", 5, 1),
        (".github/workflows/test.yml", 30, 0.25),
        ("pyproject.toml", 10, 0.5),
    ],
)
def test_housekeeping_in_a_solution_weighs_nothing(path, lines, completeness):
    task = TaskFacts(id="cart", files=[*FILES, path], solutions=[[CART, *edits(**{path: lines})]])
    assert scores("1. Edit `shop/cart.py`.", task).completeness == completeness


FUNCTION = " }\n+func Export() {\n+}\n"


@pytest.mark.parametrize(
    ("hunk", "step", "completeness"),
    [
        (FUNCTION, "Create `export.go`.", 1),
        (FUNCTION, "Add `Export` to `usage.go`.", 1),
        (FUNCTION, "Edit `usage.go`.", 0),
        (FUNCTION, "Create `export/export.go` with `Export`.", 0),
        (FUNCTION, "Create `export_test.go`.", 0),
        ("+\tstop()\n }\n+func Export() {}\n", "Create `export.go` with `Export`.", 0),
        (" }\n+// Flags are\n+// parsed once.\n", "Create `export.go`.", 0),
    ],
)
def test_any_file_of_a_go_package_can_hold_a_new_function(tmp_path, hunk, step, completeness):
    repo = {"flag.go": "package flag\nfunc Parse() {\n}\n", "usage.go": "package flag\n"}
    patch = f"--- a/flag.go\n+++ b/flag.go\n@@ -2,2 +2,4 @@\n func Parse() {{\n{hunk}"
    folder = write_task(tmp_path, repo=repo, files={"solution.patch": patch})
    assert scores(f"1. {step}", task_facts(read_task(folder, {}))).completeness == completeness


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("**cart.py / total**: the sum, less coupons.\n\n**mail.py**: a new line.", "cart mail"),
        (
            "Files: new `shop/tax.py`; `TaxError` with its rate in\n`errors.py`; "
            "the names in `__init__.py`.",
            "tax errors __init__",
        ),
        ("Create `shop/tax.py`.\n\nAlso shop/mail.py and shop/cart.py.", "tax mail cart"),
        ("Create `shop/tax.py`.\n\nAlso see shop/mail.py.", "tax"),
        ("New `shop/tax.py`; `Cart.tax(rate)`; export `Tax` from `shop`.", "tax __init__ cart"),
        ("New `shop/tax.py`. `Cart.items` has the prices. Do not export it from `shop`.", "tax"),
        ("- Edit `shop/cart.py`.\n- With no stock, add a `SoldOutError` to the list.", "cart"),
        ("- Edit `shop/cart.py`.\n- totals.json = the sums, replaced on each run.", "cart"),
        ("- Edit `shop/cart.py`. The image copies only `shop/*.py`, so add the rest.", "cart"),
    ],
)
def test_files_are_found_in_lead_ins_lists_and_clauses_and_not_in_behaviour(text, files):
    found = read_for_task(f"# Tax\n\n{text}", TASK).files
    assert sorted(found) == sorted(f"shop/{name}.py" for name in files.split())


def test_a_new_file_in_a_lead_in_is_not_missing():
    text = "# Coupons\n\n**cart.py**: less the coupon.\n\n**shop/offers.py**: the rules.\n\n"
    assert scores(text).completeness == 1


def test_what_is_appended_is_no_change_to_the_definition_above_it(tmp_path):
    source = (
        "class Cart:\n    def __init__(self):\n        a = 1\n    def total(self):\n        b\n"
    )
    patch = (
        "--- a/cart.py\n+++ b/cart.py\n@@ -3,3 +3,8 @@\n         a = 1\n+        c = 2\n"
        "     def total(self):\n         b\n+    def tax(self):\n+        d\n+class Bag:\n+    e\n"
        "--- /dev/null\n+++ b/tax.py\n@@ -0,0 +1,2 @@\n+def rate(): ...\n+def _round(): ...\n"
    )
    folder = write_task(tmp_path, repo={"cart.py": source}, files={"solution.patch": patch})
    [solution] = task_facts(read_task(folder, {})).solutions
    assert [file.symbols for file in solution] == [{"Cart": 3}, {"rate": 1}]


def planned(text):
    files = dict.fromkeys(FILES, "old\n")
    return Log(files, mode="plan", task={"solutions": TASK.solutions}).plan(text)


def test_tests_documents_and_a_changelog_are_neither_drift_nor_strays():
    work = dict.fromkeys(["shop/cart.py", "README.rst", "HISTORY.md", "tests/test_a.py"], "new\n")
    work["changes/12.feature"] = "Coupons.\n"
    columns = ("drift_files", "drift_symbols", "stray_files")
    step = "1. Edit `shop/cart.py`.\n\n"
    promised = planned(f"{step}Plus tests, README and a changelog entry.")
    assert promised.write(work).values(*columns) == (0, 0, 0)
    assert planned(step).write(work | {"shop/mail.py": "new\n"}).values(*columns) == (5, 0, 1)


@pytest.mark.parametrize(
    ("path", "text", "drift"),
    [
        ("shop/tax.py", "def _round(): ...\ndef rate_of_food(): ...\n", 0),
        ("shop/tax.py", "def refund(): ...\n", 1),
        ("shop/other.py", "def _round(): ...\n", 2),
        ("shop/tax.js", "function round() {}\n", 0),
        ("shop/tax.js", "function levy() {}\n", 1),
    ],
)
def test_a_planned_module_answers_for_its_private_helpers(path, text, drift):
    log = planned("1. Create `shop/tax.py` and `shop/tax.js`, with the `rate_*` functions.")
    assert log.write({path: text, "shop/cart.py": "levy()\n"}).values("drift_symbols") == drift


@pytest.mark.parametrize(("then", "loops"), [(" && pytest -q", 1), ("", 0)])
def test_a_test_run_in_the_command_that_edits_is_feedback(then, loops):
    log = Log({"a.py": "one\n"}).shell(f"echo two >> a.py{then}", {"a.py": "one\ntwo\n"})
    assert log.write({"a.py": "one\nthree\n"}).values("rework_loops") == loops
