"""Each weakening takes out what it says, and nothing else, however the plan is laid out."""

from random import Random

import pytest

from planmeter.plans.parse import parse_plan
from planmeter.plans.weaken import as_outline, without_checks, without_step

STEPS = ["### Step {n}: Change {file}\n\n{work}\n", "{n}. {work}", "{n}. **Mend it.** {work}"]
CHECKS = [
    " Run `pytest tests/test_{n}.py`, which passes.",
    "\n   - Verify: `pytest tests/test_{n}.py` passes",
    "\n\n   ```sh\n   pytest tests/test_{n}.py\n   ```",
    "",
]
ENDINGS = [
    "## Verification\n\n```sh\npytest -q\n```\n",
    "## Testing\n\n- `pytest -q` passes\n",
    "## Verification\n\n| command | expected |\n| --- | --- |\n| `pytest -q` | passes |\n",
]
ROLLBACK = "## Rollback\n\nRun `git revert HEAD`.\n"


def random_plan(seed):
    random = Random(seed)
    form, files = random.choice(STEPS), [f"src/part{n}.py" for n in range(random.randint(2, 5))]
    steps = []
    for n, file in enumerate(files, 1):
        work = f"Edit `{file}` to round prices. Keep detail{n} as it is."
        steps.append(form.format(n=n, file=file, work=work + random.choice(CHECKS).format(n=n)))
    parts = ["# Round prices\n", "## Steps\n", *steps, "", random.choice(ENDINGS), ROLLBACK]
    return parse_plan("\n".join(parts)), files


@pytest.mark.parametrize("seed", range(30))
def test_each_weakening_takes_out_only_its_own_part(seed):
    plan, files = random_plan(seed)
    details = [f"detail{n}" for n in range(1, len(files) + 1)]

    unchecked = without_checks(plan)
    assert not any(mark in unchecked for mark in ("pytest", "```", "|"))
    assert all(word in unchecked for word in [*files, *details, "git revert"])

    lost = seed % len(files)
    shorter = without_step(plan, plan.steps[lost])
    assert [detail for detail in details if detail not in shorter] == [details[lost]]
    assert shorter.count("```") % 2 == 0 and "pytest -q" in shorter
    assert f"Step {len(files)}" not in shorter and f"\n{len(files)}. " not in shorter

    outline = as_outline(plan)
    assert len(outline.splitlines()) == 2 + len(files) and "detail" not in outline


def test_a_table_of_steps_loses_only_its_column_of_checks():
    head = "# Plan\n\n## Steps\n\n| File | Change | Verify |\n| --- | --- | --- |\n"
    plan = parse_plan(
        f"{head}| `a.py` | Round the prices | `pytest tests/test_a.py` |\n"
        "| `b.py` | Add the tax | The total shows 12 |\n"
    )
    assert without_checks(plan) == (
        f"{head}| `a.py` | Round the prices | |\n| `b.py` | Add the tax | |\n"
    )


@pytest.mark.parametrize(
    "checks", ["pytest -q\nruff check .", "Verify:\n\n````sh\ngrep '\n```' a.md\npytest -q\n````"]
)
def test_commands_go_with_their_own_fences_and_no_others(checks):
    before = "# Plan\n\n## Steps\n\nEdit `a.py`.\n\n```py\nx = 1\n```\n"
    after = "\n## More steps\n\nEdit `b.py`.\n\n```py\ny = 1\n```\n"
    assert without_checks(parse_plan(f"{before}{checks}\n{after}")) == before + after


def test_work_that_shares_a_sentence_with_a_check_stays():
    plan = parse_plan("# Plan\n\n1. Edit `a.py` to round, then run `pytest -q`.\n2. Edit `b.py`.\n")
    assert without_checks(plan) == "# Plan\n\n1. Edit `a.py` to round.\n2. Edit `b.py`.\n"
