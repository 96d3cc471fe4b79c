import pytest
import yaml

from planmeter.episode.environment import environment_of
from planmeter.tasks.catalog import load_task
from support.cli import planmeter
from support.repositories import commit, git
from support.running import ending, started, until

RUN_TESTS = 'for file in tests/*.sh; do bash -e "$file" || exit 1; done\n'
COMMANDS = ("--test", "bash run.sh", "--toolchain", "", "--install", "")


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def repo(tmp_path):
    (repo := tmp_path / "ledger").mkdir()
    git(repo, "init", "-qb", "main")
    (repo / "link.sh").symlink_to("lib.sh")
    files = {
        "lib.sh": "add() { echo $(($1 - $2)); }\n",
        "run.sh": RUN_TESTS,
        "tests/zero.sh": ". ./lib.sh; [ $(add 0 0) = 0 ]\n",
        ".gitattributes": "run.sh export-ignore\n",
        ".gitignore": ".env\n",
    }
    commit(repo, "Start", files)
    (repo / ".env").write_text("private")
    return repo


def fix(repo, message="Fix addition"):
    files = {
        "lib.sh": "add() { echo $(($1 + $2)); }\n",
        "tests/sum it's.sh": ". ./link.sh; [ $(add 2 1) = 3 ]\n",
    }
    return commit(repo, message, files)


def new_task(repo, *arguments, status=0):
    return planmeter("new-task", "--repo", repo, *arguments, cwd=repo.parent, status=status)


def test_a_commit_becomes_a_valid_task_and_nothing_is_overwritten(repo, tmp_path):
    fix(repo)
    files = {
        "lib.sh": (
            "add() { echo $(($1 + $2)); }\n"
            "double_it() { add $1 $1; }\n"
            "halve_it() { echo $(($1 / 2)); }\n"
        ),
        "données.bin": "\0\1\2",
        "tests/new.sh": (
            ". ./lib.sh; [ $(double_it $(halve_it 4)) = 4 ]; "
            "[ -e données.bin ]; [ ! -e tests/zero.sh ]\n"
        ),
        "tests/zero.sh": None,
    }
    sha = commit(
        repo,
        "Add halve_it: and its opposite (#12)\n\n# é\n\nSigned-off-by: editor <e@example.invalid>",
        files,
    )
    commit(repo, "Later", {"later.txt": "future"})
    before = contents(repo)
    said = new_task(repo, "--commit", sha, *COMMANDS).stdout
    assert "`double_it`" in said and "`halve_it`" not in said
    assert f"valid   ledger-{sha[:8]}" in said

    task = load_task(str(tmp_path / "tasks" / f"ledger-{sha[:8]}"))
    assert task.spec.prompt == "Add halve_it: and its opposite\n\n# é"
    assert list(task.hidden) == ["tests/new.sh"]
    assert sorted(file.path for file in task.solutions[0].files) == ["données.bin", "lib.sh"]
    assert task.fixture.spec.git.commit == git(repo, "rev-parse", f"{sha}~")
    assert contents(repo) == before

    written = contents(tmp_path)
    assert "exists already" in new_task(repo, "--commit", sha, *COMMANDS, status=2).stderr
    assert contents(tmp_path) == written


def test_a_draft_whose_install_failed_is_made_again_unless_it_was_edited(repo, tmp_path):
    asked = ("sum", "--commit", fix(repo), *COMMANDS)
    assert "Mend" in new_task(repo, *asked, "--install", "false", status=2).stderr
    (note := tmp_path / "fixtures/sum/notes.txt~").write_text("mine")
    assert "exists already" in new_task(repo, *asked, status=2).stderr
    note.unlink()
    assert "valid   sum" in new_task(repo, *asked).stdout


def test_a_range_keeps_what_validates_and_says_why_it_drops_the_rest(repo, tmp_path):
    start = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-qc", "topic")
    fix(repo)
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "-q", "--no-ff", "--no-edit", "topic")
    merge = git(repo, "rev-parse", "HEAD")
    dropped = {
        commit(repo, "Docs", {"README": "a"}): "It adds or changes no test",
        commit(repo, "Tests", {"tests/a.sh": "true\n"}): "It changes only tests",
        commit(repo, "Tidy", {"README": "b", "tests/b.sh": "true\n"}): "It cannot fail",
        commit(repo, "Broken", {"README": "c", "tests/c.sh": "false\n"}): "It cannot pass",
    }
    said = new_task(repo, "--commit", f"{start}..HEAD", "--out", tmp_path / "out", *COMMANDS).stdout
    for sha, reason in dropped.items():
        assert f"dropped {sha[:8]} {reason}" in said
    assert [path.name for path in (tmp_path / "out").glob("[tf]*/*")] == [f"ledger-{merge[:8]}"] * 2
    assert load_task(str(tmp_path / "out/tasks")).spec.prompt == "Fix addition"


def test_a_commit_past_a_limit_is_dropped_and_one_at_it_is_kept(repo):
    def change(name, files):
        return commit(repo, name, files | {f"tests/{name}.sh": f"test -e {name}/0"})[:8]

    at, past = (
        change(f"n{count}", {f"n{count}/{n}": "x" for n in range(count - 1)})
        for count in (300, 301)
    )
    long = [change(name, {f"{name}/0": "x\n" * 500_000}) for name in "abc"]
    said = new_task(repo, "--commit", "HEAD~5..HEAD", *COMMANDS).stdout
    assert f"valid   ledger-{at}" in said
    assert f"dropped {past} It changes 301 files, more than the limit of 300." in said
    assert all(f"dropped {sha} Its solution is longer than the limit" in said for sha in long)


def test_a_range_may_reach_further_back_than_the_history(repo, tmp_path):
    sha = fix(repo)
    commit(repo, "Docs", {"README": "a"})
    assert "Tasks kept: 0" in new_task(repo, "--commit", "HEAD~1..HEAD", *COMMANDS, status=1).stdout
    assert "Tasks kept: 1" in new_task(repo, "--commit", "HEAD~50..HEAD", *COMMANDS).stdout
    assert (tmp_path / "tasks" / f"ledger-{sha[:8]}").is_dir()


def test_mending_the_fixture_mends_the_task(repo, tmp_path):
    fix(repo)
    assert (
        "INVALID"
        in new_task(repo, "sums", "--commit", "HEAD", "--test", "no-such-runner", status=1).stdout
    )
    settings = tmp_path / "fixtures/sums/fixture.yaml"
    settings.write_text(settings.read_text().replace("no-such-runner", "bash run.sh"))
    planmeter("validate", "sums", cwd=tmp_path)


def test_commits_with_the_same_dependencies_share_an_installation(repo, tmp_path):
    fix(repo)
    keys = []
    for name, files in {
        "a": {"requirements.txt": "six"},
        "b": {"x": "x"},
        "c": {"requirements.txt": "idna"},
    }.items():
        commit(repo, "Change", files)
        planmeter(
            "new-task",
            name,
            "--repo",
            repo,
            "--install",
            "pip install -r requirements.txt",
            cwd=tmp_path,
        )
        (tmp_path / "tasks" / name / "task.yaml").write_text(
            f"{{fixture: {name}, prompt: Go, check: 'true'}}"
        )
        keys.append(environment_of(load_task(str(tmp_path / "tasks" / name)).fixture).install_key)
    assert "" != keys[0] == keys[1] != keys[2]


def test_a_skeleton_is_commented_and_valid_once_filled_in(repo, tmp_path):
    new_task(repo, "sums", *COMMANDS)
    assert not (tmp_path / "fixtures/sums/repo/.env").exists()
    assert "prompt" in planmeter("validate", "sums", cwd=tmp_path, status=2).stderr
    settings = tmp_path / "tasks/sums/task.yaml"
    example = settings.read_text().partition("# concerns:")[2].replace("\n#", "\n")
    filled = yaml.safe_load(settings.read_text()) | {
        "prompt": "Fix addition.",
        "check": "grep -q + lib.sh",
    }
    settings.write_text(yaml.safe_dump(filled | {"concerns": yaml.safe_load(example)}))
    assert load_task(str(settings)).spec.concerns[0].id == "old-clients"
    settings.write_text(yaml.safe_dump(filled))
    fix(repo)
    settings.with_name("solution.patch").write_text(git(repo, "diff", "HEAD~", "lib.sh"))
    planmeter("validate", "sums", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--commit", "nonesuch"], "names no commit"),
        (["--commit=--all"], "names no commit"),
        (["--commit", "HEAD~"], "has no parent"),
        (["--commit", "HEAD"], "Give --test"),
        (["--commit", "HEAD", "--out", "ledger"], "never changed"),
        (["../up"], "cannot be named"),
    ],
)
def test_bad_input_leaves_nothing_behind(repo, tmp_path, arguments, message):
    fix(repo)
    before = contents(tmp_path)
    assert message in new_task(repo, *arguments, status=2).stderr
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob("tasks/*"))


def test_a_range_that_is_stopped_leaves_no_unproven_task(repo, tmp_path):
    fix(repo)
    words = [
        "--repo",
        repo,
        "--commit",
        "HEAD~1..HEAD",
        "--toolchain",
        "",
        "--install",
        "",
        "--test",
        "sleep 600 #",
    ]
    with started("new-task", *words, cwd=tmp_path) as process:
        until(lambda: list(tmp_path.glob("tasks/*/task.yaml")))
        process.terminate()
        ending(process, 130)
    assert not list(tmp_path.glob("tasks/*")) and not list(tmp_path.glob("fixtures/*"))
