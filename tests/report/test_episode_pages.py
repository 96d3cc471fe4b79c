import errno
import os
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planmeter import events as e
from planmeter.errors import InputError
from planmeter.report.episode import publish
from planmeter.report.episode.page import side_by_side
from planmeter.report.episode.publish import publish_episode, publish_run
from planmeter.runs.folder import Manifest, RunFolder
from planmeter.sandbox.protocol import Environment
from support.logs import Log
from support.sandboxes import opened, sandbox_of

MARKUP = "\"'></pre></title><script>alert(1)</script><img src=x onerror=alert(1)>{{ 7 * 7 }}"
PLAN = """\
1. Edit `a.py` to greet politely.

## Verification

- Run `pytest -q`. Expected: all pass.
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.scripts = set(), [], "", 0
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}
        self.scripts += tag == "script"
        self.links += [
            value for name, value in attributes if name == "href" and not value.startswith("#")
        ]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def run(tmp_path):
    return RunFolder.create(tmp_path / "run", Manifest(probe_cost_usd=0.5))


def store(run, name, log, outcome="passed"):
    run.write_episode(name, log.ended(outcome))
    publish_episode(run.episode(name), log.ended(outcome))
    return run.episode(name)


def publish_alone(folder, log):
    (folder / "events.jsonl").touch()
    publish_episode(folder, log.ended())


def test_the_page_marks_drift_rework_and_what_the_trial_found(run):
    log = Log({"a.py": "old\n", "b.py": "old\n"}, mode="plan").plan(
        PLAN, edited_plan=PLAN + "\nCONTEXT: be brief\n"
    )
    log.write({"a.py": "first_attempt\n"}).run("ls", "a.py").write(
        {"a.py": "def greet_all(): ...\n", "b.py": "new\n"}
    )
    folder = store(run, "one", log.tried("pytest -q").tried("pytest -q", "wrong/rude", 1))
    page = Page(folder / "index.html")
    for words in (
        "not in the plan",
        "undeclared function greet_all",
        "1 reworked",
        "not run",
        "wrong/rude",
        "✓ verifiability",
    ):
        assert words in page.text
    assert (folder / "plan.md").read_text() == PLAN
    assert all((folder / link).is_file() for link in page.links)


def test_no_text_of_a_model_or_a_user_becomes_markup(run, tmp_path):
    log = Log(mode=MARKUP, task={"id": MARKUP}, notes=[MARKUP]).plan(
        PLAN + MARKUP, disclosed=[MARKUP]
    )
    log.reply(MARKUP, actor=MARKUP).call(MARKUP, MARKUP, MARKUP).step({MARKUP: MARKUP + "1"}).write(
        {MARKUP: MARKUP}
    )
    folder = store(run, "one", log.tried(MARKUP, output=MARKUP).tried(MARKUP, MARKUP, 1))
    store(run, "two", Log())
    side_by_side(publish_run(run).rows, tmp_path / "pairs/task.html")
    for page in (Page(folder / "index.html"), Page(tmp_path / "pairs/task.html")):
        assert MARKUP in page.text
        assert not page.tags & {"img", "onerror", "src"}
        assert page.scripts == 1  # its own
    files = {link.partition("#")[0] for link in page.links}
    assert [(tmp_path / "pairs" / file).is_file() for file in files] == [True, True]


def test_a_huge_episode_gives_a_page_of_bounded_size_and_a_whole_diff(run):
    log = Log().write({f"file{number}.txt": "a line\n" * 1000 for number in range(300)})
    for number in range(1500):
        log.run(f"echo {number}", "x" * 5000)
    folder = store(run, "one", log.reply("The last word."))
    page = (folder / "index.html").read_text()
    assert len(page) < 1_500_000
    assert "echo 0" in page and "echo 750" not in page and "The last word." in page
    assert page.count('class="file"') == 200
    assert (folder / "changes.diff").read_text().count("+a line\n") == 300_000


contents = st.none() | st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "c\r\n", "d", "\x0c", "é\u2028", "--- x\n"]), max_size=30
).map("".join)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from(["a.py", "lib/my file.js", 'd/"q"\\.txt', "文档.md"]),
        st.tuples(contents, contents, contents),
    )
)
def test_the_diff_applies_with_git(tmp_path_factory, histories):
    first, middle, last = (
        {path: states[at] for path, states in histories.items()} for at in range(3)
    )
    first = {path: text for path, text in first.items() if text is not None} | {
        "long.txt": "".join(f"{n}\n" for n in range(40))
    }
    last["long.txt"] = (
        first["long.txt"]
        .replace("\n5\n", "\n")
        .replace("\n12\n", "\nx\ny\n")
        .replace("\n30\n", "\nz\n")
    )
    log = Log(first).write(middle).write(last)
    log.add(e.StepEnded, changes=[e.FileChange(path="logo.png", status="modified")])
    folder, clone = tmp_path_factory.mktemp("episode"), tmp_path_factory.mktemp("repository")
    publish_alone(folder, log)
    for path, text in first.items():
        (clone / path).parent.mkdir(exist_ok=True)
        (clone / path).write_bytes(text.encode())
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn", folder / "changes.diff"], cwd=clone, check=True
    )
    files = [file for file in clone.rglob("*") if file.is_file()]
    assert {str(file.relative_to(clone)): file.read_bytes().decode() for file in files} == log.files
    assert "logo.png" in (folder / "changes.diff").read_text()


def test_the_diff_of_a_run_gives_the_modes_and_links_that_were_graded(tmp_path):
    def listing(root):
        files = (path for path in root.iterdir() if path.name != "latin.txt")
        return {
            p.name: os.readlink(p) if p.is_symlink() else (p.read_text(), p.stat().st_mode & 0o100)
            for p in files
        }

    start = (
        "echo a >a; echo b >b; echo c >c; echo d >d; chmod +x b d;"
        "ln -s a moved; ln -s a solid; ln -s a gone"
    )
    steps = (
        "chmod +x a; chmod -x b; echo more >>b; rm c d gone solid;"
        "ln -s a c; ln -sf b moved; echo text >solid",
        r"echo new >run.sh; ln -s run.sh new; printf 'caf\351\n' >latin.txt; echo x >>a",
        "chmod +x run.sh; echo a >a",
    )
    for name, script in (("repo", start), ("graded", ";".join([start, *steps]))):
        (tmp_path / name).mkdir()
        subprocess.run(script, shell=True, cwd=tmp_path / name, check=True)
    log = Log()
    environment = Environment(
        tmp_path / "repo", tuple(os.listdir(tmp_path / "repo")), "modes-and-links"
    )
    with opened(sandbox_of("bubblewrap"), environment) as box:
        for step in steps:
            box.sh(step)
            log.add(e.StepEnded, changes=box.changes())
    publish_alone(tmp_path, log)
    subprocess.run(["git", "apply", tmp_path / "changes.diff"], cwd=tmp_path / "repo", check=True)
    assert listing(tmp_path / "repo") == listing(tmp_path / "graded")
    assert "latin.txt" in (tmp_path / "changes.diff").read_text().splitlines()[0]


def test_the_spend_holds_errors_probes_and_attempts_that_were_cut_off(run):
    run.write_episode("one", Log().reply(cost_usd=1).events)
    store(run, "one", Log().reply(cost_usd=2).reply(actor="user", cost_usd=4))
    store(run, "two", Log().reply(cost_usd=8), "error")
    run.write_episode("three", Log().reply(cost_usd=16).events)
    measured = publish_run(run)
    columns = ("outcome", "stop", "cost_usd", "abandoned_attempts", "abandoned_cost_usd")
    assert [tuple(map(row.get, columns)) for row in measured.rows] == [
        ("passed", "done", 2, 1, 1),
        ("error", "interrupted", 16, 0, 0),
        ("error", "done", 8, 0, 0),
    ]
    assert measured.missing == 1
    assert measured.spend_usd == 31.5
    store(run, "four", Log().reply(cost_usd=None))
    assert (publish_run(run).spend_usd, publish_run(run).priced_spend_usd) == (None, 31.5)


def test_earlier_attempts_with_no_price_have_tokens_and_an_empty_cost(run):
    run.write_episode("one", Log().reply(cost_usd=None).reply(actor="user").ended("error"))
    run.write_episode("one", Log().reply().events)
    store(run, "one", Log().reply())
    [row] = publish_run(run).rows
    assert (row["abandoned_attempts"], row["abandoned_tokens"]) == (2, 220)
    assert row["abandoned_cost_usd"] is None


@pytest.mark.parametrize("left", [None, b"", b'{"at":0.0,"act'])
def test_a_kill_between_two_attempts_loses_neither_row_nor_spend(run, left):
    for cost in range(1, 12):
        run.write_episode("one", Log().reply(cost_usd=cost).events)
    log = run.new_log("one")
    if left is not None:
        log.write_bytes(left)
    for _ in ("measured", "stored"):
        measured = publish_run(run)
        [row] = measured.rows
        assert (row["cost_usd"], row["abandoned_cost_usd"], measured.spend_usd) == (11, 55, 66.5)


def test_likeness_compares_repeats_of_one_arm_and_leaves_out_errors(run):
    store(run, "a", Log().turn("Read", "a.py").run("pytest -q"))
    store(run, "b", Log(repeat=2).run("pytest tests"))
    store(run, "c", Log(repeat=3), "error")
    store(run, "d", Log(mode="plan").turn("Read", "a.py"))
    assert [row["call_likeness"] for row in publish_run(run).rows] == [0.5, 0.5, None, None]


def test_measuring_again_trusts_no_stored_row_and_rewrites_only_what_differs(run):
    same, stale, lost, torn = (store(run, name, Log().reply()) for name in "abcd")
    rows = publish_run(run).rows
    written = (same / "index.html").stat().st_mtime_ns
    (stale / "row.json").write_text(
        (stale / "row.json").read_text().replace('"total_tokens":110', '"total_tokens":1')
    )
    (lost / "index.html").unlink()
    (torn / "row.json").write_text("{")
    assert [row["total_tokens"] for row in publish_run(run).rows] == [110, 1, 110, 110]
    assert publish_run(run, again=True).rows == rows
    assert (lost / "index.html").exists()
    assert (same / "index.html").stat().st_mtime_ns == written


def test_a_new_attempt_is_never_given_the_row_of_an_earlier_one(run):
    folder = store(run, "one", Log(mode="plan").plan(PLAN), "error")
    run.write_episode("one", Log(mode="plan").events)
    assert [row["stop"] for row in publish_run(run).rows] == ["interrupted"]
    run.write_episode("one", Log(mode="plan").ended("failed"))
    assert [row["outcome"] for row in publish_run(run).rows] == ["failed"]
    assert not (folder / "plan.md").exists()


def test_many_episodes_are_measured_in_several_processes_to_the_same_rows(run, monkeypatch):
    for number in range(4):
        store(run, f"e{number}", Log(mode="plan").plan(PLAN).write({"a.py": "x\n" * number}))
    rows = publish_run(run).rows
    monkeypatch.setattr(publish, "EPISODES_WORTH_A_POOL", 2)
    assert publish_run(run, again=True).rows == rows
    run.write_episode("headless", Log().ended()[1:])
    with pytest.raises(InputError, match=r"headless.*`started`"):
        publish_run(run, again=True)


def test_a_full_disk_is_known_as_such_though_another_process_met_it(run, monkeypatch):
    run.write_episode("one", Log().ended())
    (run.episode("one") / "index.html").symlink_to("/dev/full")
    monkeypatch.setattr(publish, "EPISODES_WORTH_A_POOL", 1)
    with pytest.raises(InputError) as raised:
        publish_run(run)
    assert raised.value.__cause__.errno == errno.ENOSPC


def test_a_direct_episode_loads_neither_parser(run):
    run.write_episode("one", Log().write({"a.py": "def a(): ...\n"}).ended())
    script = (
        "import sys, pathlib; from planmeter.report.episode.publish import *;"
        "publish_run(RunFolder(pathlib.Path(sys.argv[1]))); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, run.path], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "jinja2" in loaded
    assert not {"tree_sitter", "markdown_it", "planmeter.plans.parse", "pandas"} & set(loaded)
