from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.logs import Log

REWORK = ("lines_written", "lines_reworked", "rework_loops")
ORIGINAL = {"a.py": "one\ntwo\nthree\nfour\n"}
quick = settings(derandomize=True, max_examples=80, deadline=None, database=None)
texts = st.lists(st.sampled_from(["one", "two", "x", "y", "z", "", "  "]), max_size=6).map(
    "\n".join
)


def lines(*added):
    return {"a.py": ORIGINAL["a.py"] + "".join(f"{line}\n" for line in added)}


def bag(text):
    return Counter(line for line in text.split("\n") if line.strip())


def play(states, tool="Write"):
    log = Log(ORIGINAL)
    for state in states:
        log.write({"a.py": state}, tool).run()
    return log


def test_the_worked_example_of_the_manual():
    log = Log(ORIGINAL).write(lines("a", "b", "c")).run().write(lines("a", "b", "C"))
    log.run().write({"a.py": "one\nthree\nfour\na\nb\nC\n"}).run().write(lines("a", "b", "C", "d"))
    assert log.values(*REWORK) == (6, 2, 2)


def test_work_that_only_grows_is_never_rework():
    assert Log(ORIGINAL).write(lines("a")).run().write(lines("a", "", "b")).values(*REWORK) == (
        2,
        0,
        0,
    )


def test_a_loop_needs_feedback_and_counts_once_however_many_steps_it_takes():
    assert Log(ORIGINAL).write(lines("a")).write(lines("b")).values(*REWORK) == (2, 1, 0)
    log = Log(ORIGINAL).write(lines("a", "b")).run().write(lines("A", "b")).write(lines("A", "B"))
    assert log.values(*REWORK) == (4, 2, 1)


def test_a_repair_round_is_feedback():
    assert Log(ORIGINAL).write(lines("a")).grade(False, repair=True).write(lines("b")).values(
        *REWORK
    ) == (2, 1, 1)


def test_work_that_is_thrown_away_is_rework():
    assert Log(ORIGINAL).write(lines("a", "b")).run().write(ORIGINAL).values(
        *REWORK, "files_changed"
    ) == (2, 2, 1, 0)


def test_a_stash_is_no_rework_even_with_new_files_and_a_probe_in_between():
    work = {"a.py": "one\nTWO\nthree\nfour\n", "new.py": "n\n"}
    log = (
        Log(ORIGINAL)
        .write(work)
        .write(ORIGINAL | {"new.py": None}, "Bash")
        .run()
        .write(work, "Bash")
    )
    assert log.values(*REWORK, "scratch_files") == (2, 0, 0, 0)
    log.write(ORIGINAL, "Bash").write(lines("print()")).run().write(ORIGINAL).write(work, "Bash")
    assert log.values(*REWORK) == (3, 1, 1)


def test_a_stash_on_top_of_the_agents_own_commit():
    log = (
        Log(ORIGINAL)
        .write(lines("a"))
        .run()
        .write(lines("b"))
        .write(lines("a"), "Bash")
        .run()
        .write(lines("b"), "Bash")
    )
    assert log.values(*REWORK) == (2, 1, 1)


def test_scratch_files_are_counted_apart():
    log = (
        Log(ORIGINAL)
        .write({"try.py": "p\nq\n"})
        .run()
        .write({"try.py": "p\nr\n"})
        .run()
        .write({"try.py": None})
    )
    assert log.write(lines("a")).values(
        *REWORK, "scratch_files", "scratch_lines", "files_changed"
    ) == (
        1,
        0,
        0,
        1,
        3,
        1,
    )


@pytest.mark.parametrize(
    "move",
    [
        [{"a.py": None, "b.py": lines("a")["a.py"]}],
        [{"b.py": lines("a")["a.py"]}, {"other.py": ""}, {"a.py": None}],
        [{"a.py": None}, {"b.py": lines("a")["a.py"]}],
        [{"a.py": None, "c.py": lines("a")["a.py"]}, {"c.py": None, "b.py": lines("a")["a.py"]}],
    ],
)
def test_a_file_keeps_its_history_however_it_is_moved(move):
    log = Log(ORIGINAL).write(lines("a"))
    for step in move:
        log.write(step, "Bash").run()
    assert log.values(*REWORK, "scratch_files") == (1, 0, 0, 0)
    log.write({"b.py": "ONE\ntwo\nthree\nfour\nA\n"})  # one original line, and one of its own
    assert log.values(*REWORK) == (3, 1, 1)


def test_a_move_with_an_edit_writes_only_the_edit():
    assert Log(ORIGINAL).write({"a.py": None, "b.py": "ONE\ntwo\nthree\nfour\n"}).values(
        *REWORK
    ) == (1, 0, 0)
    assert Log(ORIGINAL).write({"a.py": None, "b.py": "one\nx\ny\n"}).values(*REWORK) == (3, 0, 0)


def test_a_backup_copy_is_scratch_and_a_move_there_and_back_is_nothing():
    log = (
        Log(ORIGINAL)
        .write({"a.bak": ORIGINAL["a.py"]})
        .write(lines("a"))
        .run()
        .write({"a.bak": None})
    )
    assert log.values(*REWORK, "scratch_files") == (1, 0, 0, 1)
    log = (
        Log(ORIGINAL)
        .write({"a.py": None, "a.bak": ORIGINAL["a.py"]})
        .run()
        .write(ORIGINAL | {"a.bak": None})
    )
    assert log.values(*REWORK, "files_changed") == (0, 0, 0, 0)


@quick
@given(st.lists(st.lists(st.sampled_from(["one", "x", "", "  "])).map("\n".join), max_size=6))
def test_the_formula_holds_wherever_no_block_moves_or_is_restored(bodies):
    states = [ORIGINAL["a.py"], *(f"{body}\nstep {number}" for number, body in enumerate(bodies))]
    written = sum((bag(after) - bag(before)).total() for before, after in pairwise(states))
    kept = (bag(states[-1]) - bag(states[0])).total()
    assert play(states[1:]).values("lines_written", "lines_reworked") == (written, written - kept)


@quick
@given(st.lists(texts, min_size=1, max_size=7))
def test_neither_the_tool_nor_line_ends_nor_missing_texts_matter(states):
    written, reworked, loops = expected = play(states).values(*REWORK)
    assert written - reworked == (bag(states[-1]) - bag(ORIGINAL["a.py"])).total()
    assert loops <= min(reworked, len(states) - 1)
    assert play(states, "Edit").values(*REWORK) == play(states, "Bash").values(*REWORK) == expected
    assert play([state.replace("\n", "\r\n") for state in states]).values(*REWORK) == expected
    assert play(states).without_texts().values(*REWORK) == expected


@quick
@given(st.lists(texts, min_size=1, max_size=6), st.data())
def test_a_stash_and_pop_at_any_time_changes_nothing(bodies, data):
    states = [f"{body}\nstep {number}" for number, body in enumerate(bodies)]
    at = data.draw(st.integers(0, len(states) - 1))
    stashed = [*states[: at + 1], ORIGINAL["a.py"], *states[at:]]
    assert play(stashed).values(*REWORK) == play(states).values(*REWORK)


@quick
@given(
    st.lists(
        st.dictionaries(st.sampled_from(["a.py", "b.py", "c.py"]), st.none() | texts), max_size=8
    )
)
def test_any_history_of_several_files_gives_sound_counts(steps):
    log = Log(ORIGINAL)
    for step in steps:
        log.write(step).run()
    written, reworked, changed = log.values("lines_written", "lines_reworked", "files_changed")
    assert 0 <= written - reworked <= sum(bag(text).total() for text in log.files.values())
    assert changed == sum(
        log.files.get(path) != ORIGINAL.get(path) for path in ("a.py", "b.py", "c.py")
    )


@pytest.mark.parametrize(
    ("path", "command", "scratch"),
    [
        ("cmd/see/main.go", "go run ./cmd/see/", 1),
        ("examples/see.rs", "cargo run -q --example see", 1),
        ("cmd/see/cache.go", "go run ./cmd/see", 0),
        ("cmd/see/main.go", "go run ./cmd/other", 0),
    ],
)
def test_a_compiled_program_that_is_run_and_deleted_is_scratch(path, command, scratch):
    log = Log().write({path: "look()\n"}).run(command).write({path: None})
    assert log.values("scratch_files", "lines_reworked") == (scratch, 1 - scratch)


def test_the_hooks_that_an_installation_sets_up_are_no_changed_files():
    hooks = {".husky/_/h": "run\n", ".husky/_/pre-push": "run\n"}
    log = Log().shell("npm install", hooks).write({".husky/pre-push": "npm test\n"})
    assert log.values("files_changed") == 1
