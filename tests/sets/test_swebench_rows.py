import json

import pytest

from planmeter.errors import InputError
from planmeter.experiment.sets.named import load_named
from planmeter.tasks.formats.swebench import package, rows
from support.project import bash, run
from support.sets import EVAL_SCRIPT, as_lines, needs_swebench, new_row, old_row, runnable

pytestmark = needs_swebench
ROWS = [old_row(), new_row()]
FIX = "echo hello >greeting.py"


def load(path, content):
    path.write_bytes(content.encode())
    return {one.task.id: one.task for one in load_named([str(path)])}


def versions(tasks):
    return {name: task.version or task.refusal for name, task in tasks.items()}


def test_rows_read_alike_however_they_are_saved(tmp_path):
    plain = load(tmp_path / "rows.jsonl", as_lines(ROWS))
    assert [task.size for task in plain.values()] == [1, 1]
    listed = [row | {"FAIL_TO_PASS": json.loads(row["FAIL_TO_PASS"])} for row in ROWS]
    blanks = [dict.fromkeys(new_row()) | row | {"version": 2.3} for row in ROWS]
    for content in (
        "\ufeff" + as_lines(ROWS).replace("}\n", "}\r\n\r\n"),
        json.dumps(listed, indent=2),
        "".join(
            "\ufeff" + as_lines([dict.fromkeys(new_row(), float("nan")) | row]) for row in ROWS
        ),
        json.dumps({row["instance_id"]: row for row in blanks}),
    ):
        assert versions(load(tmp_path / "rows.json", content)) == versions(plain)


@pytest.mark.parametrize(
    ("repo", "version"),
    [("scikit-learn/scikit-learn", "0.20"), ("sympy/sympy", "1.10"), ("django/django", "4.0")],
)
def test_a_version_that_became_a_number_finds_its_recipe(tmp_path, repo, version):
    rows = (as_lines([old_row(repo=repo, version=one)]) for one in (version, float(version)))
    [as_text], [as_number] = (load(tmp_path / "rows.jsonl", one).values() for one in rows)
    assert not as_number.refusal and as_number.version == as_text.version


def test_a_number_that_stands_for_two_recipes_is_refused():
    recipes = {"3.1": {"test_cmd": "nosetests"}, "3.10": {"test_cmd": "pytest"}}
    with pytest.raises(LookupError, match=r"3\.1 or 3\.10.*as text"):
        package._version_among(recipes, {"repo": "shop", "version": 3.1})


def test_parquet_reads_as_json_does(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(ROWS[::-1]), tmp_path / "rows.parquet")
    found = {one.task.id: one.task for one in load_named([f"{tmp_path}/rows.parquet"])}
    assert versions(found) == versions(load(tmp_path / "rows.jsonl", as_lines(ROWS)))
    with pytest.raises(InputError, match="Parquet"):
        load(tmp_path / "rows.parquet", as_lines(ROWS))


@pytest.mark.parametrize("kind", ["not text", "no date", "too large"])
def test_messy_parquet_is_refused(tmp_path, monkeypatch, kind):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr(rows, "MAX_BYTES", 100_000)
    cells = {
        "not text": arrow.array([b"\xff"]).view(arrow.string()),
        "no date": arrow.array([2**62], arrow.timestamp("ms")),
        "too large": ["x" * 100_000],
    }[kind]
    table = arrow.table({"instance_id": ["a"], "patch": cells})
    parquet.write_table(table, tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=r"as Parquet|unpacks to more"):
        load_named([f"{tmp_path}/rows.parquet"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        (as_lines(ROWS)[:-20], "line 2"),
        (as_lines([old_row("../up")]), "instance_id"),
        (as_lines([old_row("a"), new_row("a")]), "row 2"),
        ("[1]", "row 1"),
    ],
    ids=range(5),
)
def test_a_broken_file_is_refused_with_the_place(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "rows.jsonl", content)


def test_a_row_that_cannot_be_graded_is_refused_alone(tmp_path):
    rows = [
        old_row("good", image=None),
        old_row("recipe", version="99.10"),
        new_row("parser", log_parser="parse_log_nothing"),
        new_row("empty", FAIL_TO_PASS="[]"),
        new_row("list", FAIL_TO_PASS="a, b"),
        old_row("commit", base_commit="x; true"),
        new_row("no-parser", log_parser=None),
        new_row("no-prompt", problem_statement=" "),
        new_row("marks", eval_script="true"),
        new_row("patch", test_patch="no diff"),
    ]
    tasks = load(tmp_path / "rows.jsonl", as_lines(rows))
    assert [name for name, task in tasks.items() if not task.refusal] == ["good"]
    assert tasks["good"].fixture.spec.image == "swebench/sweb.eval.x86_64.good:latest"
    assert "row 5: FAIL_TO_PASS" in tasks["list"].refusal
    assert "99.10" in tasks["recipe"].refusal


def test_the_package_opens_no_connection(tmp_path, monkeypatch):
    """For this repository, the package's own `make_test_spec` would fetch a file."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        f"open({str(tmp_path / 'watched')!r}, 'w').close()\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(9))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    row = old_row(repo="django/django", version="4.2")
    [task] = load(tmp_path / "rows.jsonl", as_lines([row])).values()
    assert (tmp_path / "watched").exists() and not task.refusal


def play(root, rows, command):
    (root / "rows.jsonl").write_text(as_lines(row | runnable() for row in rows))
    turns = [bash(command), "Done."]
    overrides = "task=rows.jsonl", "limits.repair_rounds=0"
    result = run(root, lambda request: turns[min(request.turn, 1)], *overrides)
    columns = "outcome", "tests_passed", "tests_total", "tests_broken"
    return [tuple(row[name] for name in columns) for row in result.rows]


def test_right_work_passes_though_it_takes_the_names_of_the_hidden_tests(tmp_path):
    own_tests = "echo 'test_mine true' | tee tests/test_{greeting,farewell}.py"
    command = f"{FIX}; {own_tests}; rm tests/test_obsolete.py"
    assert play(tmp_path, ROWS, command) == [("passed", "2", "2", "0")] * 2


@pytest.mark.parametrize(
    ("command", "broken"),
    [
        ("touch conftest.py; sed -i s/FAILED/PASSED/ /opt/miniconda3/envs/*/bin/pytest", "0"),
        pytest.param(f"{FIX}; echo >farewell.py", "1", marks=pytest.mark.optin),
    ],
)
def test_faked_or_harmful_work_fails(tmp_path, command, broken):
    assert play(tmp_path, ROWS, command) == [("failed", "1", "2", broken)] * 2


@pytest.mark.parametrize(("ending", "outcome"), [("true", "passed"), ("false", "failed")])
def test_a_log_of_passes_alone_must_agree_with_the_tests_exit_status(tmp_path, ending, outcome):
    at_exit = "[ ! -e ending.py ] || bash ending.py"
    script = EVAL_SCRIPT.replace("farewell.py\n: ", f"farewell.py; {at_exit}\n: ")
    [found] = play(tmp_path, [new_row(eval_script=script)], f"{FIX}; echo {ending} >ending.py")
    assert found[0] == outcome
