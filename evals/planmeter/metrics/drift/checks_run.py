"""Whether a command that an agent ran includes a check that its plan promised."""

import re
from collections.abc import Iterable
from functools import lru_cache

from planmeter.metrics.drift.invocation import EVERYTHING, Invocation, read_invocation
from planmeter.paths import fits, is_code, is_test
from planmeter.syntax.bash import simple_commands

_AROUND_A_CHECK = ("cd", "head", "tail", "tee", "export", "source", "sleep", "echo")
_UMBRELLA = re.compile(r"check|ci|all|verify|validate|qa")  # scripts that run any kind of check
_TEST_FILES = {
    "pytest": re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$"),
    "npm test": re.compile(
        r"(?:[._-](?:test|spec)|(?:^test|(?:^|/)__tests__)/[^/]+)\.[cm]?[jt]sx?$"
    ),
}
_SEPARATORS = ("/", "::", ".", "#", "[")  # between a file or class and what it holds


@lru_cache(maxsize=1024)
def parts_of(command: str) -> tuple[Invocation, ...]:
    """What a command line runs, once for each target, whatever its launcher, options and pipes."""
    invocations = [
        read_invocation(simple)
        for simple in simple_commands(command)
        if simple.words and simple.words[0] not in _AROUND_A_CHECK
    ]
    return tuple(one._replace(targets=(target,)) for one in invocations for target in one.targets)


def times_run(command: str, check: str) -> int:
    """How often a command runs all of the promised check."""
    ran = parts_of(command)
    return min((sum(covers(one, part) for one in ran) for part in parts_of(check)), default=0)


def suites_run(command: str) -> list[str]:
    """The parts of a command line that start a test runner."""
    parts = (simple for simple in simple_commands(command) if simple.words)
    return [simple.text for simple in parts if read_invocation(simple).runs_tests]


def file_by_file(promised: Invocation, files: Iterable[str]) -> dict[str, Invocation]:
    """A promised suite as a run of each of its test files, where the runner tells them."""
    pattern = _TEST_FILES.get(promised.program)
    if not pattern:
        return {}
    runs = {
        path: promised._replace(targets=(path,), excluded=(), folder="")
        for path in filter(pattern.search, files)
    }
    return {path: run for path, run in runs.items() if _reaches(promised, run)}


def may_cover(ran: Invocation, promised: Invocation) -> bool:
    """Whether a run may keep a promise through a repository's script, whose recipe is not known."""
    if ran.filters - promised.filters or not {ran.kind, promised.kind} <= {"test", "static"}:
        return False
    is_alike = ran.kind == promised.kind
    if (
        ran.script
        and promised.script
        and (ran.program, ran.goals) == (promised.program, promised.goals)
    ):
        return False
    if _UMBRELLA.fullmatch(ran.script) or _UMBRELLA.fullmatch(promised.script):
        return True
    if ran.script and promised.script:
        return is_alike and ran.script == "test"
    if promised.script == "test":
        return is_alike and not any(map(_picks_tests, ran.targets))
    return is_alike and bool(promised.script or (ran.script and not ran.runs_tests))


def _picks_tests(target: str) -> bool:
    """Whether a target is one file or a name's pattern, as that of a whole suite hardly is."""
    return target.endswith("*") or ("*" not in target and is_code(target.rstrip("./")))


def covers(ran: Invocation, promised: Invocation) -> bool:
    """Whether a run does at least all that was promised."""
    if ran.program != promised.program:
        return False
    if not (promised.goals <= ran.goals and ran.filters <= promised.filters):
        return False
    if _reaches(ran, promised):
        return True
    # A plan may give the folder in words, and a shell may still be in it from an earlier call.
    folders = [folder for folder in (ran.folder, promised.folder) if folder]
    if len(folders) != 1 or _is_among_tests(folders[0]):
        return False
    return _reaches(ran._replace(folder=""), promised._replace(folder=""))


def _is_among_tests(folder: str) -> bool:
    return not folder.startswith(("/", "~")) and is_test(f"{folder}/")


def _reaches(ran: Invocation, promised: Invocation) -> bool:
    """Whether each promised target lies within one that was run, with no part left out."""
    reached = ran.paths(ran.targets)
    left_out = ran.paths(ran.excluded) - promised.paths(promised.excluded)
    for target in promised.paths(promised.targets):
        if not any(_holds(outer, target) for outer in reached):
            return False
        if any(_holds(part, target) or _holds(target, part) for part in left_out):
            return False
    return True


def _holds(outer: str, inner: str) -> bool:
    if outer in (EVERYTHING, inner):
        return True
    if "*" in outer:
        return fits(inner, [outer])
    return inner.startswith(tuple(outer + separator for separator in _SEPARATORS))
