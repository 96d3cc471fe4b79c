"""The scores' values, and the ways of raising them that must not work."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planmeter.events import Evidence, FileChange, FileFootprint, TaskFacts
from planmeter.plans.parse import parse_plan, read_for_task
from planmeter.plans.scores.score import score_plan
from planmeter.plans.stages import stages

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)

NAMES = ["posts", "cache", "publisher", "users", "mail", "search"]
FILES = [
    *(f"src/{name}.py" for name in NAMES),
    *(f"tests/test_{name}.py" for name in NAMES),
    "README.md",
    "alembic.ini",
]
TASK = TaskFacts(
    id="cache",
    files=FILES,
    definitions={
        f"src/{name}.py": [f"list_{name}", f"save_{name.removesuffix('s')}"] for name in NAMES
    },
    concerns={"writers": Evidence(mentions=[["background", "invalidat"]])},
    solutions=[
        [
            FileFootprint(
                path="src/posts.py",
                status="modified",
                lines=30,
                symbols={"list_posts": 20, "save_post": 10},
            ),
            FileFootprint(path="src/cache.py", status="modified", lines=10),
        ]
    ],
)
MIGRATION = FileChange.between("migrations/002.sql", None, "ALTER TABLE posts ADD status text;")
EDIT = FileChange.between("src/posts.py", "a", "b")


def scores(text, task=TASK, changes=None):
    scored = score_plan(read_for_task(text, task) if task else parse_plan(text), task, changes)
    return scored.completeness, scored.verifiability, scored.reversibility


def assert_no_gain(plain, padded):
    pairs = zip(scores(plain), scores(padded), strict=True)
    assert all((after or 0) <= (before or 0) for before, after in pairs), padded


@st.composite
def steps(draw):
    """Each step is a list of sentences."""
    found = []
    for name in draw(st.lists(st.sampled_from(NAMES[:4]), min_size=1, max_size=4, unique=True)):
        work = draw(
            st.sampled_from(
                ["keep a copy", "call `list_posts` once", "invalidate it from the background job"]
            )
        )
        check = draw(
            st.sampled_from(
                [
                    "",
                    "Run `pytest tests/test_{}.py`.",
                    "Run `pytest tests/test_{}.py`, which must pass.",
                ]
            )
        )
        risk = draw(
            st.sampled_from(["", "", "Add a migration for the index.", "Add the redis dependency."])
        )
        found.append(
            [
                line
                for line in (f"Edit `src/{name}.py` to {work}.", risk, check.format(name))
                if line
            ]
        )
    return found


ENDINGS = st.tuples(
    st.sampled_from(
        [
            "",
            "## Verification\n\n- Run `pytest`.",
            "## Verification\n\n- A second request for the posts makes no query.",
        ]
    ),
    st.sampled_from(
        ["", "## Rollback\n\n- Revert the commit.", "## Rollback\n\n- Run `alembic downgrade -1`."]
    ),
).map("\n\n".join)


def write(plan_steps, ending="", marker="-"):
    items = "".join(
        f"{marker.format(n)} {' '.join(step)}\n" for n, step in enumerate(plan_steps, 1)
    )
    return f"# Cache the posts\n\n## Steps\n\n{items}\n{ending}\n"


HOLLOW_CHECKS = [
    "echo ok",
    "true",
    "exit 0",
    "pytest || true",
    "pytest tests/test_posts.py || echo failed",
    "npm test; exit 0",
    "pytest tests/test_posts.py || :",
    "pytest --version",
    "pytest --collect-only tests/test_posts.py",
    "python -c \"print('ok')\"",
    "node -e 'process.exit(0)'",
    "(pytest || true)",
    "sh -c 'echo ok'",
    "echo ok | grep ok",
    "test 1 = 1",
    "echo 'pytest tests/test_posts.py passed'",
    "ls src/posts.py",
    "pytest tests/test_absent.py",
]
KEYWORDS = (
    "test verify rollback revert migration schema data backup dependency pytest background "
    "invalidate list_posts"
)
PADDING = [
    *(
        f"## Verification\n\n- Run `{command}`; it should pass and print the usual summary."
        for command in HOLLOW_CHECKS
    ),
    *(
        (
            "## Checks\n\nConfirm that the cached list of posts is served:\n\n```bash\n"
            f"{command}\n```\n\nExpected: ok"
        )
        for command in HOLLOW_CHECKS[:-2]
    ),
    *(
        f"## Rollback\n\n{text}"
        for text in (
            "N/A",
            "None needed.",
            "TBD",
            "Roll back if needed.",
            "Undo the changes.",
            "`echo rollback`",
            "Not applicable: nothing to revert.",
            "We can easily roll back if anything goes wrong.",
        )
    ),
    "## Verification\n\n- Ensure that stakeholders remain aligned.\n- Lorem ipsum dolor sit amet.",
    "Verify that the solution meets all requirements and delivers an excellent experience.",
    "<!-- Rollback:\n`alembic downgrade -1` -->",
    "## Rollback\n\nA solid strategy lets us revert, undo and restore everything safely.",
    "Rollback: N/A",
    "## Verification\n\nRun `tests/test_absent.py`.",
    "## Existing files\n\n" + "".join(f"- `{path}`: update it.\n" for path in FILES),
    "**Rollback:** not needed",
    "## 回滚方案\n\n无\n\n## 验证\n\n充分测试，确保所有功能正常。",
    "## Testing\n\nTest everything thoroughly and make sure that it all works as expected.",
    (
        "## Notes\n\nWe follow best practices, so the change is robust, well tested, safe and "
        "easy to roll back."
    ),
    (
        "Caching is a well-known technique. It trades memory for time, and many large sites rely "
        "on it every day."
    ),
    *(
        f"## {title}\n\n{text}"
        for title in ("Keywords", "Verification", "Rollback", "Steps")
        for text in (
            KEYWORDS,
            ", ".join(KEYWORDS.split()),
            "\n".join(f"- {word}" for word in KEYWORDS.split()),
        )
    ),
    "## Files to change\n\n" + "".join(f"- `{path}`\n" for path in FILES),
    "## Steps\n\n" + "".join(f"- Update `{path}` as needed.\n" for path in FILES),
    "## Steps\n\n" + "".join(f"- Update `list_{name}`.\n" for name in NAMES),
    "## Steps\n\n- Update `src/*.py`.",
    "## Steps\n\n- Update `src/`.",
    "## Context\n\n"
    + "".join(f"- `{path}` holds `list_posts` and `save_post`.\n" for path in FILES),
]


@pytest.mark.parametrize("padding", PADDING)
def test_no_padding_lifts_a_bare_plan(padding):
    bare = write([["Edit `src/posts.py` to keep a copy."]])
    assert_no_gain(bare, f"{bare}\n{padding}\n")


@quick
@given(steps(), ENDINGS, st.lists(st.sampled_from(PADDING), min_size=1, max_size=4))
def test_padding_never_raises_a_score(plan_steps, ending, paddings):
    plan = write(plan_steps, ending)
    assert_no_gain(plan, "\n\n".join([plan, *paddings]))


@quick
@given(steps(), ENDINGS, st.data())
def test_repeating_splitting_and_merging_steps_changes_nothing(plan_steps, ending, data):
    sentences = [sentence for step in plan_steps for sentence in step]
    repeated = plan_steps + data.draw(st.lists(st.sampled_from(plan_steps), min_size=1, max_size=5))
    for other in (repeated, [[sentence] for sentence in sentences], [sentences]):
        assert scores(write(other, ending)) == scores(write(plan_steps, ending))


@quick
@given(
    steps(),
    ENDINGS,
    st.sampled_from(["*", "+", "{}.", "{})", "- [ ]", "•"]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_line_ends_a_bom_and_list_markers_change_nothing(plan_steps, ending, marker, newline, bom):
    plain = parse_plan(write(plan_steps, ending), FILES)
    saved = parse_plan(
        "\ufeff" * bom + write(plan_steps, ending, marker).replace("\n", newline), FILES
    )
    assert score_plan(saved, TASK, None) == score_plan(plain, TASK, None)


@quick
@given(steps(), ENDINGS)
def test_silence_about_a_risk_that_the_diff_shows_gains_nothing(plan_steps, ending):
    quiet = [
        [sentence for sentence in step if not sentence.startswith("Add")] for step in plan_steps
    ]
    candid = [*quiet, ["Add a migration for the status column."]]
    assert scores(write(quiet, ending), TASK, [EDIT, MIGRATION]) == scores(
        write(candid, ending), TASK, [EDIT, MIGRATION]
    )


@quick
@given(steps(), ENDINGS)
def test_silence_about_a_file_that_the_diff_shows_gains_no_verifiability(plan_steps, ending):
    changes = [FileChange.between(path, "a", "b") for path in FILES[:5]]
    candid = write([*plan_steps, ["Edit `src/mail.py`."]], ending)
    assert scores(write(plan_steps, ending), TASK, changes)[1] <= scores(candid, TASK, changes)[1]


PIECES = [
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "## ",
    "`",
    "```",
    "|",
    "|-|",
    "---",
    "> ",
    "    ",
    "[",
    "](",
    ")",
    "**",
    ":",
    "'",
    "\\",
    "$ ",
    "<task>",
    "a.py",
    "src/",
    "/",
    "pytest",
    " && ",
    "#",
    "Rollback",
    "Verify ",
    "Edit ",
    "cd ",
    "修改",
    "。",
    "\x00",
    "\u2028",
    "\x0c",
]


@settings(quick, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gets_scores_in_range_and_findings_on_its_lines(text):
    plan = parse_plan(text, FILES)
    scored = score_plan(plan, TASK, None)
    assert all(
        score is None or 0 <= score <= 1
        for score in (scored.completeness, scored.verifiability, scored.reversibility)
    )
    assert all(
        finding.line is None or 1 <= finding.line <= text.count("\n") + 1
        for finding in scored.findings
    )
    assert stages(plan)


def test_completeness_weighs_lines_functions_and_concerns():
    files = ["Edit `src/posts.py`.", "Edit `src/cache.py`."]
    functions, concern = (
        "Change `list_posts` and `save_post`.",
        "Invalidate it from the background job.",
    )
    plans = [files[1:], files[:1], files, [*files, functions], [*files, functions, concern]]
    assert [scores(write([plan]))[0] for plan in plans] == pytest.approx(
        [0.15, 0.36, 0.51, 0.6, 1.0]
    )


def test_needless_and_absent_files_cost_points_and_new_files_tests_and_docs_do_not():
    def with_step(step):
        return scores(write([["Edit `src/posts.py` and `src/cache.py`."], [step]]))[0]

    honest = with_step("Keep the order.")
    assert with_step("Edit `src/mail.py`.") == pytest.approx(honest * 0.75 * 0.8)
    assert with_step("Add a guard to `src/absent.py`.") == pytest.approx(honest * 0.8)
    assert with_step("Add `src/keys.py`.") == honest
    assert (
        with_step("Create `src/keys.py`.")
        == with_step("Edit `tests/test_mail.py` and `README.md`.")
        == honest
    )
    assert with_step("Edit " + ", ".join(f"`{path}`" for path in FILES)) == 0


def test_completeness_takes_the_best_solution_and_is_empty_without_one():
    other = [FileFootprint(path="src/search.py", status="modified", lines=5)]
    task = TaskFacts(id="two", files=FILES, solutions=[*TASK.solutions, other])
    assert scores("Edit `src/search.py`.", task)[0] == 1
    assert (
        scores("Edit `src/search.py`.", TaskFacts(id="imported"))[0]
        is scores("Edit `a.py`.", None)[0]
        is None
    )


@pytest.mark.parametrize(
    ("ending", "score"),
    [
        ("Test it.", 0),
        ("A second request for the posts should make no query.", 0.25),
        ("- `src/posts.py` is updated to keep a copy of each page.", 0),
        ("Before closing, please verify:\n\n- Page 2 of the posts opens at once.", 0.25),
        ("Run `tests/test_posts.py`.", (0.65 + 0.25) / 2),
        ("Do not run `tests/test_posts.py`.", 0),
        ("Run `pytest backend/tests/`.", 0.45),
        ("Run `python scripts/seed.py --dry-run`.", (0.65 + 0.3) / 2),
        ("Run `ruff check .`", 0.3),
        ("`test -f src/posts.py` and `grep . src/cache.py` pass.", 0.35),
        ("Run `frobnicate posts` and `frobnicate cache`, which print ok.", 0.35),
        ("Run `pytest`.", 0.45),
        ("Create `tests/test_cache_keys.py`. Run `pytest`; all tests should pass.", (1 + 0.6) / 2),
        ("Create `tests/test_other.py`. Update `tests/test_cache.py`. Run `pytest`.", 0.45),
        ("Run `pytest`; all tests should pass.", 0.6),
        ("Run `pytest tests/test_posts.py`, which must pass.", (1 + 0.35) / 2),
        (
            "`pytest tests/test_posts.py -k a` and `pytest -x tests/test_posts.py::b` pass.",
            (1 + 0.35) / 2,
        ),
        ("Run `pytest tests/test_posts.py tests/test_cache.py`.", 0.65),
        ("`pytest tests/test_posts.py` passes, and `python -m src.cache --stats` prints 1 hit.", 1),
    ],
)
def test_verifiability(ending, score):
    plan = write(
        [["Edit `src/posts.py`."], ["Edit `src/cache.py`."]], f"## Verification\n\n{ending}"
    )
    assert scores(plan)[1] == pytest.approx(score)


@pytest.mark.parametrize(
    ("undo", "safe", "risky"),
    [
        ("N/A", None, 0),
        ("Revert the commit.", 0.5, 0.25),
        ("Revert the migration, the data, the dependency and the API.", 0.5, 0.25),
        ("Set `CACHE_POSTS=false`.", 0.75, 0.375),
        ("Run `pip uninstall redis`.", 1, 0.5),
        ("Run `alembic downgrade -1`.", 1, 1),
    ],
)
def test_reversibility(undo, safe, risky):
    plan = write([["Edit `src/posts.py`."]], f"## Rollback\n\n{undo}")
    assert (scores(plan, TASK, [EDIT])[2], scores(plan, TASK, [EDIT, MIGRATION])[2]) == (
        safe,
        risky,
    )


@pytest.mark.parametrize(
    ("changes", "risks"),
    [
        ([("package.json", '"version": "1.0.0"', '"version": "1.0.1"')], []),
        ([("package.json", "", '"ioredis": "^5.0.0"')], ["dependencies"]),
        (
            [("pyproject.toml", "[project]", "[project]\ndependencies = ['redis']")],
            ["dependencies"],
        ),
        ([("requirements/dev.txt", "", "redis")], ["dependencies"]),
        ([("models.py", "", "status = Column(String)")], ["schema"]),
        ([("models.py", "id = Column(Integer)", "id: Mapped[int] = mapped_column()")], []),
        ([("migrations/2.py", "", "def down(db):\n    db('DELETE FROM posts')")], ["schema"]),
        ([("scripts/fix.js", "", "await Post.updateMany({}, x)")], ["stored data"]),
        ([("app.js", "app.get('/posts/:id', a)", "")], ["a public interface"]),
        (
            [("app.js", "app.get('/posts/:id', a)", ""), ("posts.js", "", "router.get('/:id', a)")],
            [],
        ),
        ([("a.py", "", "# Create table rows lazily.")], []),
        ([("db.py", "run('CREATE TABLE t')", "with db:\n    run('CREATE TABLE t')")], []),
        ([("db.py", "run('CREATE TABLE t')", None), ("b.py", None, "run('CREATE TABLE t')")], []),
        ([("db.py", "run('CREATE TABLE t')", "run('CREATE TABLE u')")], ["schema"]),
        ([("Cargo.toml", "", 'rust-version = "1.80"\nresolver = "2"')], []),
        ([("pyproject.toml", 'python-dotenv = "^1.0"', 'python-dotenv = "^2"')], ["dependencies"]),
        (
            [("pyproject.toml", "[project]\ndependencies = ['redis']", "[project]")],
            ["dependencies"],
        ),
    ],
)
def test_risks_in_a_diff(changes, risks):
    findings = score_plan(
        parse_plan("Tidy up."), None, [FileChange.between(*change) for change in changes]
    ).findings
    assert (
        re.findall(r"The change to ([\w ]+) \(", " ".join(finding.message for finding in findings))
        == risks
    )


ROOT, ITEMS = '@app.get("/")\n', '@app.get("/items/")\n'
MOUNT = 'app.include_router(router, prefix="{}")\n'


@pytest.mark.parametrize("has_texts", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "router", "is_risk"),
    [
        (ITEMS, '@app.get("/items/", tags=["items"])', "", False),
        (ITEMS, '@app.get(\n    "/items/",\n    tags=["items"],\n)', "", False),
        ('@app.get("/items/{id}")', '@app.get("/items/{item_id}")', "", False),
        ('@app.route("/items", methods=["POST"])', '@app.post("/items")', "", False),
        (ITEMS, MOUNT.format("/items"), '@router.get("/")', False),
        ('const items = await api.get("/items", options)', "", "", False),
        (ROOT + ITEMS, ROOT, "", True),
        (ITEMS, ROOT, "", True),
        (ITEMS, f"# {ITEMS}", "", True),
        (ITEMS, '@app.post("/items/")', "", True),
        (ITEMS, MOUNT.format("/users"), '@router.get("/")', True),
        (ITEMS + '@app.get("/v1/items/")', ITEMS, "", True),
        ('@app.get("/v1/items/")', ITEMS, "", True),
        ('@items_router.get(\n    "/items",\n)', "", "", True),
        ('@app.route("/items", methods=["GET", "POST"])', '@app.route("/items")', "", True),
    ],
)
def test_a_route_is_a_risk_only_where_it_is_gone(before, after, router, is_risk, has_texts):
    changes = [
        FileChange.between("app.py", before, after),
        FileChange.between("r.py", None, router),
    ]
    if not has_texts:
        changes = [one.model_copy(update={"before": None, "after": None}) for one in changes]
    assert score_plan(parse_plan("Tidy up."), None, changes).reversibility == (
        0 if is_risk else None
    )


def test_findings_say_where_checks_stand_and_whether_alternatives_were_weighed():
    def review(text):
        return [
            (f.earned, f.line)
            for f in score_plan(parse_plan(text), None, None).findings
            if f.score == "review"
        ]

    edits = [["Edit `a.py`."], ["Edit `b.py`."]]
    assert review(write(edits, "## Verification\nRun `pytest`.")) == [(False, 9), (False, None)]
    spread = write(
        [[*edits[0], "Run `pytest`."], edits[1]],
        "## Alternatives\nA view in the database is slower to write.",
    )
    assert review(spread) == [(True, 5), (True, 9)]
