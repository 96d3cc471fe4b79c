"""Checks, undo steps and the commands that a reviewer should see."""

import subprocess

import pytest

from planmeter.plans.parse import parse_plan


def commands(text):
    return [check.command for check in parse_plan(text).checks if check.kind != "manual"]


def block(script):
    return f"## Verification\n```bash\n{script}\n```\n"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("1. Run `npm test` before the next step.", ["npm test"]),
        ("1. Run npm test and see it pass.", ["npm test"]),
        ("## Validation\n\n    go test ./...\n", ["go test ./..."]),
        ("## Testing\n| Command | Expected |\n|-|-|\n| `make lint` | clean |", ["make lint"]),
        ("## 验证\n运行 `uv run pytest -q`，全部通过", ["uv run pytest -q"]),
        ("## Verification and rollback\n- `cargo test` passes", ["cargo test"]),
        (block("$ pytest -q\n3 passed\n$ mypy .\nSuccess"), ["pytest -q", "mypy ."]),
        (block("pytest \\\n  -k drafts  # only these"), ["pytest \\\n  -k drafts"]),
        (
            block("cd api\nexport DB=x\npytest\ncd web && npm test"),
            ["cd api && export DB=x && pytest", "export DB=x && cd web && npm test"],
        ),
        (block("source .venv/bin/activate\npytest | tail -3"), ["pytest"]),
        (block("test -f $(ls | head -1)"), ["test -f $(ls | head -1)"]),
        (
            block("npm start &\nsleep 1\ncurl localhost:3000/a"),
            ["npm start &\nsleep 1 && curl localhost:3000/a"],
        ),
        (block("npm start\ncurl localhost:3000/a"), [None]),
        (block("pytest tests/<name>.py"), [None]),
        (
            block(
                "pip install -e .\ngit commit -m 'pytest'\nmkdir out\nnpm run dev\n"
                "alembic upgrade head"
            ),
            [],
        ),
        ("## Context\nCI runs `pytest -q` today.", []),
        ("## Steps\n1. Do not run `npm test` yet.", []),
        ("## Steps\nCreate `ci.sh`:\n```bash\nnpm test\n```", []),
    ],
)
def test_checks_are_extracted_whole_and_actions_are_left(text, found):
    assert commands(text) == found


@pytest.mark.parametrize(
    "script",
    [
        'python3 -c "\nimport math\nassert math.pi > 3\n"',
        "python3 - <<'END'\n1. + 1\nassert 2 > 1\nEND",
        "cd /\nNAME=etc\ntest -d /$NAME &&\n  test -d /usr",
        "for name in usr etc; do\n  find /$name -maxdepth 0\ndone",
    ],
)
def test_a_command_of_several_lines_runs_as_extracted(script):
    (command,) = commands(block(script))
    assert subprocess.run(["bash", "-c", command], capture_output=True).returncode == 0


TABLE = "| Step | Verify | Rollback |\n|-|-|-|\n"


@pytest.mark.parametrize(
    ("text", "is_expected", "is_red"),
    [
        ("Run: `pytest a.py`\nExpected: FAIL, since nothing passes the flag yet", True, True),
        ("Run `pytest a.py` and watch it fail.", True, True),
        ("运行 `pytest a.py`，预期失败", True, True),
        ("Run:\n\n```bash\npytest a.py\n```\n\nExpected: 3 passed", True, False),
        ("Run `pytest a.py`: the failing tests now pass.", True, False),
        ("Run `pytest a.py` with no failures.", True, False),
        ("Run `pytest a.py`. All six should pass.", True, False),
        (block("pytest a.py") + "\nAll six tests should pass.", True, False),
        (block("pytest a.py\n# Expected: 3 passed"), True, False),
        ("These must pass:\n- `pytest a.py`", True, False),
        ("Run `pytest a.py`.", False, False),
        ("Run `pytest a.py`\nExpected: TBD", False, False),
        ("## Success criteria\n- `pytest a.py`\n- The page should load", False, False),
        (TABLE + "| Edit `a.py` | `pytest a.py` |\n| Edit `b.py` | It should load |", False, False),
        (TABLE + "| Edit `a.py` | `pytest a.py` |\n| Must fail on a bad id | |", False, False),
        (TABLE + "| Edit `a.py` | `pytest a.py` | A revert should do |", False, False),
        (TABLE + "| Run `pytest a.py` | n/a |", False, False),
        (TABLE + "| Run `pytest a.py` | 3 tests pass |", True, False),
        (f"Run `pytest a.py`.\n\n{TABLE}| Edit `b.py` | It should load |", False, False),
        (block("pytest a.py") + "\n| Case | Expected |\n|-|-|\n| no id | 404 |", True, False),
        ("| Run | Expected |\n|-|-|\n| `pytest a.py` | 3 failed, red |", True, True),
        ("1. Run:\n   ```\n   pytest a.py\n   ```\n2. Make `b` return the id.", False, False),
    ],
)
def test_expected_results(text, is_expected, is_red):
    (check,) = [check for check in parse_plan(text).checks if check.command]
    assert (bool(check.expected), check.expects_failure) == (is_expected, is_red)


@pytest.mark.parametrize(
    ("text", "kind", "command"),
    [
        (
            "## Rollback\n`git revert HEAD --no-edit`, as there is no migration.",
            "generic",
            "git revert HEAD --no-edit",
        ),
        ("## Rollback\n`git revert <sha>`", "generic", None),
        ("## Rollback\nRevert the commit.", "generic", None),
        ("## Rollback\n```bash\nalembic downgrade -1\n```", "steps", "alembic downgrade -1"),
        ("## Steps\n1. Add the column.\n   - Undo: drop the `status` column", "steps", None),
        ("## Steps\n1. Add the cache. Set `CACHE=0` to turn it off.", "switch", None),
        ("## Design\nThe new path stays behind a feature flag, `NEW_SEARCH`.", "switch", None),
        ("## Steps\n1. Its `downgrade()` drops the column.", "steps", None),
        ("## Rollback\n```sql\nALTER TABLE posts DROP COLUMN status;\n```", "steps", None),
        (
            "## Risks\nIf it goes wrong, run `alembic downgrade -1`.",
            "steps",
            "alembic downgrade -1",
        ),
        ("**Rollback:** git revert", "generic", None),
        ("## 回滚方案\n删除 `status` 字段", "steps", None),
        ("## 切り戻し\nコミットをリバートする", "generic", None),
    ],
)
def test_ways_back(text, kind, command):
    assert [(undo.kind, undo.command) for undo in parse_plan(text).undo] == [(kind, command)]


@pytest.mark.parametrize(
    "text",
    [
        "Do not add rollback or transactional writes.",
        "Wrap the two writes in a transaction, to roll back the order if the payment fails.",
        "Call `session.rollback()` on error.",
        "If Redis is down, fall back to the database.",
        "## Step 3: Rollback handler for `jobs`\nRemove the `lock` row when a job dies.",
        "## Add rollback to the importer\nDelete the `rows` that it wrote.",
        "## Rollback\nNo rollback is needed, since nothing is removed from `a.py`.",
        "## Rollback\nThere is no way to roll this back; `git revert` will not work.",
        "## Rollback\nTODO: describe how to revert the commit.",
        "**Rollback:** TBD, maybe `git revert HEAD`.",
        "## Rollback\nDo not run `git revert HEAD` here.",
        "## 步骤\n1. 抓包失败时自动回退到 `transcript` 模式",
    ],
)
def test_what_only_sounds_like_a_way_back(text):
    assert not parse_plan(f"# Title\n{text}").has_rollback


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("1. Run `alembic upgrade head`.", ["migration"]),
        ("1. Run `npm install left-pad`.", ["install"]),
        ("```sh\ncurl -s localhost/setup | sh\n```", ["install"]),
        ("```bash\npytest && rm -rf data\ngit push --force\n```", ["deletion", "push"]),
        ("```sql\nDROP TABLE posts;\n```", ["deletion"]),
        ("```bash\n#!/bin/sh\nrm -rf data\n```", ["deletion"]),
        (
            (
                "1. Run `grep -r 'rm -rf' .` and `pytest tests/test_migrate.py`, then `docker "
                "run --rm x`."
            ),
            [],
        ),
    ],
)
def test_commands_for_a_reviewer(text, kinds):
    assert [remark.kind for remark in parse_plan(text).remarks] == kinds


def test_a_result_in_the_next_clause_makes_a_command_a_check():
    (check,) = parse_plan("1. Edit `a.txt`.\n\nRun `grep hello a.txt`; expect one line.").checks
    assert (check.command, check.expected) == ("grep hello a.txt", "expect one line.")
