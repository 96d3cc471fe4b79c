"""The docs' commands, run with stand-ins for the reader's models, repository and transcripts."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from planmeter.cli.app import app
from planmeter.library import cache_folder
from support.cli import planmeter
from support.endpoint import Endpoint
from support.harbor import write_harbor_task
from support.hubs import Hubs
from support.programs import CLAUDE, FIX_BOTH, is_side
from support.project import PLAN, either_mode, read_rows, write_files, write_task
from support.repositories import commit, git
from support.sets import NO_IMAGE, harbor_task
from support.transcripts import Claude

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, languages):
    return re.findall(rf"(?ms)^```(?:{languages})\n(.*?)^```", page.read_text())


def commands(page):
    lines = "".join(blocks(page, "sh|console|yaml")).replace("\\\n", " ")
    found = re.findall(r"(?m)^[\s$-]*(?:run: )?planmeter ([^>|&\n]*)", lines)
    return [shlex.split(command, comments=True) for command in found]


def write_example_files(page, root):
    for block in blocks(page, "yaml"):
        if named := re.match(r"# (conf/\S+)", block):
            write_files(root, {named[1]: block})


def solving(request):
    """Solves the task, through the built-in agent's tools or Claude Code's."""
    if is_side(request):
        return "A title"
    if "Claude" not in request.text:
        return either_mode(request)
    planning = CLAUDE.submit(PLAN) if "ExitPlanMode" in request.tools else []
    turns = [*planning, CLAUDE.shell(FIX_BOTH), "Done."]
    turn = turns[min(request.turn, len(turns) - 1)]
    return turn(request) if callable(turn) else turn


@pytest.fixture
def follow(tmp_path):
    """Follows a page from top to bottom, word for word, in an empty folder."""
    with Endpoint(solving) as endpoint:
        for name in ("sonnet", "gpt", "lab"):
            price = "{input: 1, output: 5, cache_read: 0.1}"
            preset = f"defaults: [local, _self_]\nname: {name}\nprice: {price}\n"
            preset += f"api_base: {endpoint.url}\n"
            write_files(tmp_path, {f"conf/model/{name}.yaml": preset})
        write_files(tmp_path, {"tasks/sets.yaml": "all: [blog-digest-typo]\n"})
        write_task(tmp_path, "blog-digest-typo")
        home = {"HOME": str(tmp_path), "PLANMETER_CACHE": str(cache_folder())}

        def follow(name):
            page = ROOT / "docs" / name
            for line in "".join(blocks(page, "sh")).splitlines():
                program, *words = shlex.split(line.replace("~/", f"{tmp_path}/"), comments=True)
                if program == "planmeter":
                    planmeter(*words, cwd=tmp_path, env=home)
                else:
                    subprocess.run([program, *words], cwd=tmp_path, check=True)
            scripts = blocks(page, "python")
            return "".join(
                subprocess.check_output([sys.executable, "-c", one], cwd=tmp_path, text=True)
                for one in scripts
            )

        yield follow


def test_the_researchers_page(follow, tmp_path):
    assert r"\begin{tabular}" in follow("researchers.md")
    assert len(read_rows(tmp_path / "reports/study")) == 3 * 4 * 5
    assert list(tmp_path.glob("reports/study/charts/*.svg"))


def test_the_teams_page(follow, tmp_path):
    Claude().prompt().say().save(tmp_path / ".claude/projects/ledger/one.jsonl")
    (repo := tmp_path / "ledger").mkdir()
    git(repo, "init", "-q")
    for number in range(50):
        commit(repo, "Count", {"total.py": f"TOTAL = {number}\n"})
    test = "from total import TOTAL\n\n\ndef test_total():\n    assert TOTAL == 100\n"
    commit(repo, "Make TOTAL 100", {"total.py": "TOTAL = 100\n", "test_total.py": test})
    follow("teams.md")
    assert [row["outcome"] for row in read_rows(tmp_path / "reports/ours")] == ["ungraded"]
    assert [row["outcome"] for row in read_rows(tmp_path / "reports/ledger")] == ["failed"] * 6


@pytest.mark.optin  # it installs two releases of Claude Code
def test_the_maintainers_page(follow, tmp_path):
    follow("maintainers.md")
    for run in ("baseline", "new"):
        rows = read_rows(tmp_path / "reports" / run)
        assert [(row["agent"], row["outcome"]) for row in rows] == [("claude-code", "passed")] * 6
    assert "<testsuite" in (tmp_path / "gate.xml").read_text()


@pytest.fixture
def hubs():
    """Stands in for the publishers of sets, so that no page's command leaves this machine."""
    with Hubs() as hubs:
        tasks = {f"t{number}": harbor_task(3, prompt=f"Fix {number}.") for number in range(50)}
        hubs.publish_packages("datacurve/deep-swe", tasks)
        yield hubs


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_every_documented_command_is_understood(page, tmp_path, hubs):
    write_example_files(page, tmp_path)
    write_task(tmp_path, "ledger-1")
    (tmp_path / "CLAUDE.md").write_text("Be brief.\n")
    write_harbor_task(tmp_path / "path/to/tasks/greet", reference=NO_IMAGE)
    for name, *words in commands(page):
        command = typer.main.get_command(app).commands[name]
        command = command.commands[words[0]] if name == "play" else command
        options = {option for parameter in command.params for option in parameter.opts} | {"--help"}
        assert {word for word in words if word.startswith("--")} <= options, (name, words)
        if name == "run":
            settings = [word for word in words if not word.startswith("dry_run=")]
            assert (
                "Nothing was run"
                in planmeter("run", *settings, "dry_run=true", cwd=tmp_path, env=hubs.env).stdout
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in {
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            }, (
                path,
                anchor,
            )
