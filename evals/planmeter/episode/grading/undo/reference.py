"""What a task's reference solutions say about the files and settings that an agent may change."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from planmeter.episode.environment import overlay_of
from planmeter.episode.grading.undo.linters.tools import LINTERS
from planmeter.episode.grading.undo.settings.formats import (
    PARSE_ERRORS,
    Key,
    changed_settings,
    format_of,
    only_sets_up_tests,
    pytest_option,
)
from planmeter.paths import is_document, is_lock_file
from planmeter.sandbox.protocol import File, Overlay, Sandbox
from planmeter.tasks.patch import patched_contents
from planmeter.tasks.roles import Roles
from planmeter.tasks.task import Candidate, Task

_TEST_KINDS = ("test", "tests", "testing")


def contents_with(task: Task, solution: Candidate) -> dict[str, bytes]:
    """Return the content of each file that a reference solution changes or makes."""
    return patched_contents(solution.patch, task.fixture.original)


def changes_of(task: Task, solution: Candidate) -> Overlay:
    """Return the files that a reference solution changes, makes or deletes."""
    contents = contents_with(task, solution)
    deleted = dict.fromkeys(file.path for file in solution.files)
    return deleted | {path: File(content) for path, content in contents.items()}


def roles_with(task: Task, changed: Mapping[str, bytes]) -> Roles:
    """Return the roles of the files, once these and then the hidden ones are laid down."""

    def read(path: str) -> bytes:
        if path in task.hidden:
            return File.read(task.hidden[path]).content
        if path in changed:
            return changed[path]
        return task.fixture.original(path) or b""

    established = {*task.fixture.files, *task.hidden}
    return Roles(established | changed.keys(), read, new=changed.keys() - established)


def tests_of(task: Task, solution: Candidate) -> set[str]:
    """Return the tests and helpers among the files that a reference solution changes.

    A helper is the task's subject, and so source, if the solution mends nothing but helpers, or
    if only its name speaks for it, as with a library's public `test_utils.py`.
    """
    roles = roles_with(task, contents_with(task, solution))
    paths = {file.path for file in solution.files}
    tests = set(filter(roles.belongs_to_tests, paths))
    helpers = {
        path for path in tests.intersection(task.fixture.files) if roles.is_helper_code(path)
    }
    if all(path in helpers or is_document(path) for path in paths):
        return set()
    return tests - {path for path in helpers if roles.is_in_a_package(path)}


def writes_tests(task: Task) -> bool:
    """Whether the task is to write tests: its kind says so, or a reference changes only tests."""
    if task.spec.kind in _TEST_KINDS:
        return True
    return any(_changes_only_tests(task, solution) for solution in task.solutions)


def _changes_only_tests(task: Task, solution: Candidate) -> bool:
    tests = tests_of(task, solution)
    if not tests:
        return False
    contents = contents_with(task, solution)
    return all(
        is_document(path)
        or is_lock_file(path)
        or only_sets_up_tests(path, task.fixture.original(path), contents.get(path))
        for path in {file.path for file in solution.files} - tests
    )


async def free_settings(sandbox: Sandbox, task: Task, path: str) -> Callable[[Key], bool]:
    """Return a test of whether a reference solution changes a setting of the runner's."""
    changed: set[tuple[str, Key]] = set()
    for solution in task.solutions:
        paths = [file.path for file in solution.files if format_of(file.path)]
        if not paths:
            continue
        work = await overlay_of(sandbox, task, solution)
        for theirs in work.keys() & paths:
            with suppress(*PARSE_ERRORS):
                keys = changed_settings(theirs, task.fixture.original(theirs), work[theirs])
                changed |= {(theirs, key) for key in keys}
    options = {pytest_option(key) for _, key in changed} - {None}
    # pytest reads one file only, so an option in a second file would hide those of the first.
    if options and _pytest_files(task) - {path}:
        options = set()
    holds_linters = path.endswith("tox.ini") and path in task.fixture.files

    def is_free(key: Key) -> bool:
        if holds_linters and any(linter.has_section(key) for linter in LINTERS):
            return True
        return (path, key) in changed or pytest_option(key) in options

    return is_free


def _pytest_files(task: Task) -> set[str]:
    found = set()
    for path in task.fixture.files:
        if "/" not in path and format_of(path):
            with suppress(*PARSE_ERRORS):
                keys = changed_settings(path, task.fixture.original(path), None)
                if any(map(pytest_option, keys)):
                    found.add(path)
    return found
