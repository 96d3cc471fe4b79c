"""Which work `new-task` finds in a history, and how it goes through it."""

import json
import signal

import pytest

from planmeter.authoring.history.change import Change
from planmeter.authoring.history.git import History
from planmeter.authoring.history.kinds import kind_of
from planmeter.authoring.history.selection import WorkSelection
from planmeter.errors import InputError
from support.cli import planmeter
from support.repositories import commit, git
from support.running import started, until

RUN_TESTS = 'for file in tests/*.sh; do bash -e "$file" || exit 1; done\n'
COMMANDS = ("--test", "bash run.sh", "--toolchain", "", "--install", "")


@pytest.fixture
def repo(tmp_path):
    (repo := tmp_path / "shop").mkdir()
    git(repo, "init", "-qb", "main")
    commit(repo, "Start", {"run.sh": RUN_TESTS, "tests/zero.sh": "true\n"})
    return repo


def work(repo, message, files, test="test -e {name}/0.sh"):
    name = message.split()[-1]
    code = {f"{name}/{number}.sh": "echo\n" * 40 for number in range(files)}
    return commit(repo, message, code | {f"tests/{name}.sh": f"{test.format(name=name)}\n" * 20})


def merge(repo, branch, into="main"):
    git(repo, "switch", "-q", into)
    git(repo, "merge", "-q", "--no-ff", "--no-edit", branch)
    return git(repo, "rev-parse", "HEAD")


def chosen(repo, *arguments, **options):
    return WorkSelection(History.of(repo), *arguments, **options)


def test_features_of_several_sizes_come_before_fixes_and_small_work(repo, tmp_path):
    large = work(repo, "Add baskets", 7)
    medium = [work(repo, f"Add {name}", 4) for name in ("coupons", "refunds")]
    fix, small = work(repo, "Fix totals", 4), work(repo, "Add logo", 1)
    commit(repo, "Add untested", {f"untested/{number}.sh": "echo\n" for number in range(5)})
    order = [span.commit for span in chosen(repo).spans]
    assert {order[0], order[2]} == set(medium) and order[1] == large
    assert order[3:] == [fix, small]
    said = planmeter("new-task", "--repo", ".", "--preview", "--min-files", 5, cwd=repo).stdout
    assert [sha for sha in order if f"\n{sha[:8]}" in said] == [large]
    assert list(tmp_path.iterdir()) == [repo] and not git(repo, "status", "--short")


def test_the_preview_says_why_it_skips_a_commit(repo):
    skipped = {
        work(repo, "Add baskets", 300): "limit of 300 changed files",
        work(repo, "Add logo", 1): "fewer than 2 source files",
        commit(repo, "Add untested", {"a.sh": "echo\n", "b.sh": "echo\n"}): "no change to tests",
        commit(repo, "Explain", {"README.md": "A shop.\n"}): "own code",
    }
    preview = ("new-task", "--repo", ".", "--preview", "--min-files", 2)
    said = planmeter(*preview, cwd=repo, status=1).stdout
    for sha, reason in skipped.items():
        assert f"{reason}: {sha[:8]}" in said


def test_a_topic_branch_is_one_piece_and_a_release_line_is_several(repo):
    start = git(repo, "rev-parse", "HEAD")
    git(repo, "switch", "-qc", "stable")
    on_stable = [work(repo, "Fix taxes", 1), work(repo, "Fix fees", 1)]
    git(repo, "switch", "-qc", "topic", "main")
    work(repo, "Add baskets", 2)
    tip = work(repo, "Add coupons", 2)
    git(repo, "switch", "-q", "main")
    on_main = work(repo, "Add logo", 1)
    topic, line = merge(repo, "topic"), merge(repo, "stable")
    sizes = {one.span.commit: one.size for one in chosen(repo).candidates}
    assert sizes == {topic: 4, on_main: 1, **dict.fromkeys(on_stable, 1)}
    assert [span.commit for span in chosen(repo, f"{start}..HEAD").spans] == [line, topic, on_main]
    for name in ("topic", "main..topic", f"{start}..topic"):
        assert chosen(repo, name, as_one=True).spans == [(tip, start)]
    whole = Change.of(History.of(repo), chosen(repo, "topic", as_one=True).spans[0])
    assert (len(whole.solution), whole.message) == (4, "Add baskets\n\nAdd coupons")
    with pytest.raises(InputError):
        _ = chosen(repo, on_main, as_one=True).spans


@pytest.mark.parametrize(
    ("subject", "path", "kind"),
    [
        ("feat(jwt): fix the issuer", "a.ts", "feature"),
        ("Fixed #123 -- Added support for tags.", "a.py", "feature"),
        ("Extract a pager class", "a.py", "refactor"),
        ("Replace moment with Luxon", "a.js", "migration"),
        ("Add tags", "blog/migrations/0002_tags.py", "migration"),
        ("Fix a crash when adding", "a.py", "bugfix"),
        ('Revert "Add tags"', "a.py", "chore"),
        ("Upgrade the syntax with pyupgrade", "a.py", "chore"),
        ("Drop support for Node.js 16", "a.js", "chore"),
        ("Add black borders", "a.js", "feature"),
        ("Tags", "a.py", ""),
    ],
)
def test_the_kind_of_work(subject, path, kind):
    assert kind_of(subject, [path]) == kind


def test_a_repository_alone_is_ranked_and_a_killed_command_goes_on(repo, tmp_path):
    hopeless = work(repo, "Add baskets", 7, test="false")
    git(repo, "rm", "-q", "tests/baskets.sh")
    commit(repo, "Drop a test", {})
    first, second = work(repo, "Add coupons", 4), work(repo, "Fix totals", 3)
    work(repo, "Fix logo", 1)
    words = ["new-task", "--repo", repo, *COMMANDS, "--limit", 2]
    record = tmp_path / f"drafts/shop-{second[:8]}.json"
    with started(*words, "--jobs", 1, cwd=tmp_path) as process:
        until(lambda: (tmp_path / f"tasks/shop-{second[:8]}/task.yaml").exists())
        process.send_signal(signal.SIGKILL)
    assert json.loads(record.read_text())["status"] == "started"
    edited = tmp_path / f"tasks/shop-{first[:8]}/task.yaml"
    request = "Customers should be able to redeem a coupon at the till, once. " * 3
    edited.write_text(edited.read_text().replace("  Add coupons", f"  {request}"))
    said = planmeter(*words, cwd=tmp_path).stdout
    assert hopeless[:8] not in said and first[:8] not in said and second[:8] in said
    kept = [f"shop-{sha[:8]}" for sha in (second, first)]
    assert {path.name for path in tmp_path.glob("tasks/*")} == set(kept)
    page = (tmp_path / "drafts/review.html").read_text()
    assert request.strip() in page and page.index(kept[0]) < page.index(kept[1])


RUST = "pub fn fine(days: u32) -> u32 {{\n    days * {cents}\n}}\n{tests}"
RUST_TESTS = """
#[cfg(test)]
mod tests {{
    use super::*;

    #[test]
    fn {name}() {{
        assert_eq!(fine(2), {due});
    }}
}}
"""


@pytest.fixture
def crate(repo):
    manifest = '[package]\nname = "fines"\nversion = "0.1.0"\nedition = "2021"\n'
    old = RUST.format(cents=10, tests=RUST_TESTS.format(name="ten", due=20))
    commit(repo, "Crate", {"Cargo.toml": manifest, ".gitignore": "target\n", "src/lib.rs": old})
    new = RUST.format(cents=20, tests=RUST_TESTS.format(name="twenty", due=40))
    commit(repo, "Charge 20 cents", {"src/lib.rs": new})
    return repo


def test_tests_within_a_rust_file_are_hidden_and_leave_the_solution(crate, tmp_path):
    change = Change.of(History.of(crate), chosen(crate, "HEAD").spans[0])
    change.write_hidden(tmp_path / "hidden")
    [hidden] = tmp_path.glob("hidden/**/*.inline")
    assert "fn twenty" in hidden.read_text() and "days * 20" not in hidden.read_text()
    (tmp_path / "solution.patch").write_bytes(change.patch)
    git(crate, "switch", "-qd", "HEAD~")
    git(crate, "apply", tmp_path / "solution.patch")
    assert (crate / "src/lib.rs").read_text() == RUST.format(cents=20, tests="")


@pytest.mark.optin
def test_tests_within_a_rust_file_make_a_valid_task(crate, tmp_path):
    commands = ["--toolchain", "rust", "--install", "", "--test", "cargo test --offline"]
    planmeter("new-task", "--repo", crate, "--commit", "HEAD", *commands, cwd=tmp_path)


def test_a_test_that_is_added_to_a_mixin_runs_in_each_file_that_inherits_it(tmp_path):
    mixin = "class Shared:\n    def test_empty(self):\n        pass\n"
    heir = "from . import Shared\n\n\nclass TestIt(Shared):\n    pass\n"
    git(tmp_path, "init", "-q")
    tests = {"tests/__init__.py": mixin, "tests/test_heir.py": heir, "tests/test_apart.py": "a = 1"}
    commit(tmp_path, "Start", {"box.py": "size = 1\n"} | tests)
    more = {"tests/__init__.py": mixin + "\n    def test_full(self):\n        pass\n"}
    commit(tmp_path, "Grow", {"box.py": "size = 2\n", "tests/test_new.py": "b = 1\n"} | more)
    change = Change.of(History.of(tmp_path), chosen(tmp_path, "HEAD").spans[0])
    assert change.runnable("pytest") == ["tests/test_heir.py", "tests/test_new.py"]
