"""Reads a check's command line as a program, the code that it reaches, and what narrows it."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from planmeter.paths import is_code, is_test
from planmeter.plans.extract.programs import Kind, classify, launched, runner_of, runs
from planmeter.plans.scope.commands import in_repository
from planmeter.syntax.bash import SimpleCommand

EVERYTHING = "."

Option = tuple[str, str]  # its name, and its value or ""

_ALIASES = {
    "py.test": "pytest",
    "mvnw": "mvn",
    "gradlew": "gradle",
    "yarn": "npm",
    "pnpm": "npm",
    "cargo nextest": "cargo test",
    "python manage.py test": "manage.py test",
    # A repository's `npm test` starts one of these, so they stand for each other.
    **dict.fromkeys(("jest", "vitest", "mocha", "ava"), "npm test"),
}
_SUBCOMMAND = re.compile(r"check|format|fmt|build|vet|clippy|run|lint|compile|analyze|validate")
# Each phase or task of a build tool includes those before it.
_LIFECYCLES = {
    "mvn": ("validate", "compile", "test-compile", "test", "package", "verify", "install"),
    "gradle": ("compileJava", "classes", "testClasses", "test", "check", "build"),
}
_SKIPS_TESTS = re.compile(r" -D(?:skipTests|maven\.test\.skip)(?:=true)?(?!\S)| -x test(?!\S)")
# Options that take no value, so that the next word is an operand.
_FLAG = re.compile(
    r"-[qvxslbBUi]+|-r[aAfEsxXpP]+|-(?:race|cover|short|json|failfast)|--(?:no-[\w-]+|disable-[\w-]+"
    r"|strict[\w-]*|ignore-missing-imports|all[\w-]*|verbose|quiet|silent|exitfirst|coverage|ci|run"
    r"|runInBand|bail|release|workspace|locked|offline|nocapture|lib|doc|fix|check|noEmit|cache"
    r"|recursive|exit|lf|ff|last-failed|co|collect-only|info|stacktrace|rerun-tasks|batch-mode"
    r"|pdb|sw|stepwise|showlocals|doctest-modules|forceExit|detectOpenHandles)"
)
_RUNS_NOTHING = (
    *("--version", "--help", "--collect-only", "--co", "--setup-plan", "--fixtures", "--markers"),
    *("--listTests", "--showConfig", "--list", "-list", "--no-run", "--dry-run", "-h"),
)
_PICKS_TESTS = (
    *("-k", "-m", "-t", "-g", "-run", "-skip", "-short", "--lf", "--last-failed", "--filter"),
    *("--grep", "--testNamePattern", "--test-name-pattern", "--onlyChanged", "--shard", "--tag"),
)
_OWN_FILTERS = {
    "cargo test": ("-p", "--package", "--test", "--bin", "--lib", "--doc", "--skip", "--ignored"),
    "tox": ("-e",),
    "nox": ("-s", "--session"),
    "mvn": ("-pl", "--projects", "-Dgroups"),
}
_SYNONYMS = {"--package": "-p", "--testNamePattern": "-t", "--grep": "-g", "--projects": "-pl"}
_NAMES_TESTS = ("-Dtest", "--tests", "--testPathPattern", "--testPathPatterns")
_LEAVES_OUT = ("--ignore", "--ignore-glob", "--deselect", "--exclude")
_TAKES_A_VALUE = re.compile(
    r"-c|--(?:cov|require|import|basetemp|\S*(?:reporter|config|dir|[fF]ile))"
)


class Invocation(NamedTuple):
    program: str
    goals: frozenset[str] = frozenset()  # tasks, or the operands of a program that is not known
    filters: frozenset[Option] = frozenset()  # each can only make it do less
    targets: tuple[str, ...] = (EVERYTHING,)  # files, folders or tests, as seen from `folder`
    excluded: tuple[str, ...] = ()
    folder: str = ""
    runs_tests: bool = False
    kind: Kind = "unknown"
    script: str = ""  # the name of the repository's script that it starts, as in `make lint`

    def paths(self, names: Iterable[str]) -> set[str]:
        """Names as seen from the repository's root. The folder `tests` is the whole suite."""
        found = set()
        for name in names:
            path = in_repository(posixpath.normpath(posixpath.join(self.folder, name)))
            is_suite = name.strip("./") in ("test", "tests") or path in ("test", "tests")
            if self.runs_tests and is_suite:
                path = posixpath.dirname(path) or EVERYTHING
            found.add(path)
        return found


@lru_cache(maxsize=1024)
def read_invocation(command: SimpleCommand) -> Invocation:
    words = _without_coverage(launched(command))
    words[0] = re.sub(r"^python[\d.]+$", "python", in_repository(words[0]))
    if words[0] == "cargo":
        words = [word for word in words if not word.startswith("+")]  # a toolchain
    found = _read_words(words)
    idle = {(word, "") for word in words if word in _RUNS_NOTHING}
    if words[0] == "make" and "-n" in words:
        idle.add(("--dry-run", ""))
    folder = in_repository(command.folder)
    if folder == EVERYTHING:
        folder = ""
    kind = "test" if found.runs_tests else classify(command.text)[0]
    return found._replace(filters=found.filters | idle, folder=folder, kind=kind)


def _without_coverage(words: list[str]) -> list[str]:
    """The command that a coverage tool starts."""
    if words[:2] == ["coverage", "run"] and "-m" in words[:-1]:
        return words[words.index("-m") + 1 :]
    if words[0] in ("nyc", "c8"):
        for at, word in enumerate(words):
            if runs("test", word) or word in ("npm", "node"):
                return words[at:]
    return words


def _read_words(words: list[str]) -> Invocation:
    program, *arguments = words
    line = " ".join(words)
    if runs("runner", line):
        return _script(_ALIASES.get(program, program), arguments)
    if program in ("node", "tsx") and "--test" in arguments:
        return _test_run("npm test", [word for word in arguments if word != "--test"])
    runner = runner_of(line).split()
    if runner and runner[0] != "coverage":
        name = " ".join(runner)
        return _test_run(_ALIASES.get(name, name), words[len(runner) :])
    if runs("static", line):
        return _static_check(program, arguments)
    if "/" in program or program.endswith(".sh"):
        return _any_program(program, arguments)._replace(script=PurePosixPath(program).stem)
    return _any_program(program, arguments)


def _script(runner: str, arguments: list[str]) -> Invocation:
    """A script or task that `npm`, `make`, Maven or the like starts."""
    if runner in _LIFECYCLES:
        return _build(runner, arguments)
    arguments = [word for word in arguments if word not in ("run", "--silent", "-s")]
    if runner == "npm" and arguments:
        if arguments[0] in ("test", "t"):
            return _test_run("npm test", arguments[1:])._replace(script="test")
        if runs("test", " ".join(arguments)) or runs("static", " ".join(arguments)):
            return _read_words(arguments)  # yarn and pnpm also start installed programs
    found = _any_program(runner, arguments)
    return found._replace(script=" ".join(sorted(goal for goal in found.goals if "=" not in goal)))


def _any_program(program: str, arguments: list[str]) -> Invocation:
    operands = (in_repository(word).rstrip("/") for word in arguments if not word.startswith("-"))
    return Invocation(program, goals=frozenset(operands))


def _test_run(runner: str, arguments: list[str]) -> Invocation:
    options, operands = _split(arguments)
    operands = [word for word in operands if word not in ("run", "discover")]
    operands += [value for name, value in options if name in _NAMES_TESTS]
    return Invocation(
        runner,
        filters=_filters(runner, options),
        targets=_targets(runner, operands),
        excluded=tuple(value for name, value in options if name in _LEAVES_OUT),
        runs_tests=True,
    )


def _static_check(program: str, arguments: list[str]) -> Invocation:
    """A linter, type checker or compiler."""
    _, operands = _split(arguments)
    if operands and _SUBCOMMAND.fullmatch(operands[0]):
        program += " " + operands.pop(0)
    elif program == "ruff":
        program = "ruff check"
    return Invocation(program, targets=_targets(program, operands))


def _build(tool: str, arguments: list[str]) -> Invocation:
    """A run of Maven or Gradle, whose goals include the earlier ones that they depend on."""
    options, operands = _split(arguments)
    lifecycle = _LIFECYCLES[tool]
    goals: set[str] = set()
    modules: set[str] = set()
    for goal in operands:
        if tool == "gradle":
            module, _, goal = goal.rpartition(":")
            modules.add(module.strip(":"))
        if goal in lifecycle:
            goals.update(lifecycle[: lifecycle.index(goal) + 1])
        elif goal != "clean":
            goals.add(goal)
    if _SKIPS_TESTS.search(" " + " ".join(arguments)):
        goals.discard("test")
    filters = _filters(tool, options) | {("module", module) for module in modules if module}
    named = [test for name, value in options if name in _NAMES_TESTS for test in value.split(",")]
    # A class goes by its own name, with or without its package.
    classes = tuple(re.sub(r"^(?:[a-z_\d*]+\.)+(?=[A-Z])", "", test) for test in named)
    return Invocation(
        tool, frozenset(goals), filters, classes or (EVERYTHING,), runs_tests="test" in goals
    )


def _filters(runner: str, options: list[Option]) -> frozenset[Option]:
    names = (*_PICKS_TESTS, *_OWN_FILTERS.get(runner, ()))
    picking = [(name, value) for name, value in options if name in names]
    return frozenset((_SYNONYMS.get(name, name), value) for name, value in picking)


def _targets(program: str, operands: list[str]) -> tuple[str, ...]:
    if program.startswith("go "):
        return tuple(map(_go_packages, operands or ["."]))
    if program == "npm test":
        operands = [_name_pattern(word) for word in operands]
    return tuple(operands) or (EVERYTHING,)


def _name_pattern(operand: str) -> str:
    """Jest and Vitest run each file whose path holds a bare word."""
    if "/" in operand or operand in (".", "test", "tests"):
        return operand
    return f"*{operand}*"


def _go_packages(pattern: str) -> str:
    """Go goes into the folders below a package only where the pattern ends in `...`."""
    if pattern.endswith("..."):
        return pattern.removesuffix("...") or EVERYTHING
    return posixpath.join(pattern, "package.go")


def _split(arguments: list[str]) -> tuple[list[Option], list[str]]:
    """A command's options, each with its value, and its operands."""
    parts = list(_parts([word for word in arguments if word != "--"]))
    options = [(name, value) for name, value in parts if name]
    return options, [value for name, value in parts if not name]


def _parts(words: list[str]) -> Iterator[Option]:
    at = 0
    while at < len(words):
        word, following = words[at], words[at + 1 : at + 2]
        at += 1
        if not word.startswith("-"):
            yield "", word
        elif "=" not in word and following and _is_value_of(word, following[0]):
            yield word, following[0]
            at += 1
        else:
            name, _, value = word.partition("=")
            yield name, value


def _is_value_of(option: str, word: str) -> bool:
    """Whether a word belongs to the option before it.

    Plugins add options without end, so one that is not known takes any word but a test's path.
    """
    if word.startswith("-") or option.startswith("-D") or _FLAG.fullmatch(option):
        return option == "-x" and word == "test"  # Gradle leaves that task out
    if option in (*_NAMES_TESTS, *_LEAVES_OUT) or _TAKES_A_VALUE.fullmatch(option):
        return True
    path = word.partition("::")[0]
    if "." in posixpath.basename(path).strip("."):
        return not (is_code(path) and ("/" in path or is_test(path)))
    return not (word.startswith("./") or word == "." or is_test(f"{path}/"))
