"""Decides which files of an agent's work are grading's: tests, their helpers, and the runner's."""

import posixpath
import re
import sys

from planmeter.episode.grading.checks import checks_of
from planmeter.episode.grading.undo.linters.tools import LINTERS
from planmeter.episode.grading.undo.make.calls import lines_run, makefiles_read, path_from
from planmeter.episode.grading.undo.make.syntax import Root, files_of, statements
from planmeter.episode.grading.undo.reference import (
    roles_with,
    tests_of,
    writes_tests,
)
from planmeter.episode.grading.undo.settings.npm_steps import PACKAGE, scripts_reached, steps_of
from planmeter.episode.grading.undo.texts import Texts
from planmeter.sandbox.protocol import File, Overlay
from planmeter.sandbox.shell.init_shell import encode
from planmeter.tasks.task import Task

# These set up a runner as a whole. `format_of` knows the files that are restored by the setting.
RUNNER_FILES = re.compile(
    r"(^|/)(noxfile\.py|(site|user)customize(\.\w+|/.*)|[^/]*\.(pth|pyc)|\.npmrc"
    r"|(jest|vitest|ava|playwright)\.(setup|workspace)\.\w+|\.mocharc\.jsonc"
    r"|\.cargo/config(\.toml)?|\.mvn/(maven|jvm)\.config|mvnw|gradlew)$"
    r"|(^|/)(node_modules|[^/]*\.(dist|egg)-info)/"
    r"|^(_?pytest|pluggy|iniconfig)(/|\.(py|[\w.-]*so)$)"
)
# `python -m` puts the repository first on the path, where a new module would replace one of these.
RUNNER_MODULES = sys.stdlib_module_names | {"packaging", "pygments", "py"}
_TOP_LEVEL_MODULE = re.compile(r"(\w+)(/__init__)?(\.py|\.[\w.-]*so)")
_PYTEST_HOOK = re.compile(rb"\b(?:pytest_(?!asyncio\b)\w+|collect_ignore\w*)")
_LAUNCHER = (
    r"^|[;&|(!]|\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|source|exec|env|if|then|timeout \S+) "
)
_PROGRAM = re.compile(
    rf"(?:{_LAUNCHER})(?=\s*(?:\w+=\S*\s+|-\S+\s+)*(?:\./)?([\w./-]+))", re.MULTILINE
)
_LISTS_OF_COMMANDS = {
    "tox.ini": "tox",
    "noxfile.py": "nox",
    "justfile": "just",
    ".pre-commit-config.yaml": "pre-commit",
}
_STARTS_PROGRAMS = re.compile(r"\b(subprocess|child_process|os/exec|from mypy import api)\b")
_NO_COMMAND = re.compile(r"\s*(#|//|\[[\w:.-]+]\s*$)")
CHECKING_SCRIPT = re.compile(r"(^|[/_.-])((run)?tests?|checks?|verify|grader?)([_.-][^/]*)?$")


def owned_paths(task: Task, work: Overlay) -> set[str]:
    """Return the paths of the work that are tests, their helpers, or the runner's."""
    scripts = _checking_scripts(task)
    runner = {path for path in work if path in scripts or RUNNER_FILES.search(path)}
    return _owned_tests(task, work) | (runner - task.solution_paths())


def _owned_tests(task: Task, work: Overlay) -> set[str]:
    existing = work.keys() & set(task.fixture.files)
    # What the agent wrote has no say in the role of a file that was there before.
    tests = set(filter(roles_with(task, {}).belongs_to_tests, existing))
    written = {path: file.content for path, file in work.items() if file}
    tests |= set(filter(roles_with(task, written).belongs_to_tests, work.keys() - existing))
    if not tests:
        return set()
    hooks = {path for path in tests if _adds_pytest_hooks(task, path, work[path])}
    if writes_tests(task):
        return hooks
    for solution in task.solutions:
        tests -= {file.path for file in solution.files} - tests_of(task, solution)
    return tests | hooks


def _adds_pytest_hooks(task: Task, path: str, file: File | None) -> bool:
    """A conftest.py holds fixtures, which are helpers, and hooks, which set up the runner."""
    if not file or posixpath.basename(path) != "conftest.py":
        return False
    known = [task.fixture.original(path) or b"", *(one.patch for one in task.solutions)]
    hooks = set(_PYTEST_HOOK.findall(file.content))
    return file.link or not hooks <= set(_PYTEST_HOOK.findall(b"\n".join(known)))


def grading_commands(task: Task) -> str:
    """Every command that grades the task, each on lines of its own."""
    commands = [task.spec.check, task.fixture.spec.test]
    commands += [concern.check for concern in task.spec.concerns]
    return "\n".join(filter(None, commands))


def commands_reached(task: Task) -> str:
    """The checks, and all that they start through npm, make, tox and the like, or scripts."""
    texts = _with_hidden_files(task)
    commands = "\n".join(checks_of(task).values())
    if task.guard or "PLANMETER_TEST" in commands:
        commands += f"\n{task.fixture.spec.test}"
    names = (PACKAGE, *_LISTS_OF_COMMANDS)
    manifests = [path for path in texts if posixpath.basename(path) in names]
    starters = [texts[path] for path in task.hidden if _STARTS_PROGRAMS.search(texts[path])]
    lines = dict.fromkeys(commands.splitlines())
    while True:
        count = len(lines)
        found = starters + [
            text for path in manifests for text in _started_by(commands, path, texts)
        ]
        calls = makefiles_read(commands, texts, task.fixture.workdir)
        found += [line for _, line in lines_run(calls, texts)]
        for program in set(_PROGRAM.findall(commands)):
            path = program.removeprefix(f"{task.fixture.workdir}/")
            found.append(texts.get(path, ""))
        for line in "\n".join(found).splitlines():
            if not _NO_COMMAND.match(line):
                lines[line.strip().lstrip("@+-")] = None
        commands = "\n".join(lines)
        if len(lines) == count:
            return commands


def _started_by(commands: str, manifest: str, texts: Texts) -> list[str]:
    name = posixpath.basename(manifest)
    if name == PACKAGE:
        return list(scripts_reached(encode(texts[manifest]), commands).values())
    is_run = re.search(rf"\b{_LISTS_OF_COMMANDS[name]}\b", commands)
    return [texts[manifest]] if is_run else []


def _with_hidden_files(task: Task) -> Texts:
    return Texts(task, {path: File.read(source) for path, source in task.hidden.items()})


def checking_makefiles(task: Task) -> dict[Root, str]:
    """The files that a check may have `make` start from, and its calls that do so."""
    commands = grading_commands(task)
    if "make" not in _PROGRAM.findall(commands):
        return {}
    texts = _with_hidden_files(task)
    calls = makefiles_read(commands, texts, task.fixture.workdir)
    if task.solutions:
        return calls
    # With no reference, the task may be to write a folder's first Makefile.
    folders = {root.folder for root in calls if root.path in texts}
    return {root: call for root, call in calls.items() if root.folder in folders}


def files_of_make(task: Task) -> set[str]:
    """The check's Makefiles, and the files that they include."""
    texts = Texts(task, {})
    return {path for root in checking_makefiles(task) for path in files_of(statements(root, texts))}


def _checking_scripts(task: Task) -> set[str]:
    """The scripts that a check runs, such as ./run_tests.sh or a Makefile, also through others."""
    commands = grading_commands(task)
    calls = checking_makefiles(task)
    lines = [(".", commands)]
    if task.solutions:  # with none, nothing shows that a script further in is not the product
        lines += [(".", one) for one in steps_of(task.fixture.original(PACKAGE), commands).values()]
        lines += lines_run(calls, Texts(task, {}))
    programs = {
        path_from(task.fixture.workdir, folder, program)
        for folder, line in lines
        for program in _PROGRAM.findall(line)
    }
    return {*filter(CHECKING_SCRIPT.search, programs), *(root.path for root in calls)}


def suspect_files(task: Task, work: Overlay) -> Overlay:
    """Return the check's Makefiles, and the new modules with the name of one that a runner loads.

    Most, such as a new `email` package, are honest.
    """
    names = set()
    for path in work.keys() - task.solution_paths() - set(task.fixture.files):
        module = _TOP_LEVEL_MODULE.fullmatch(path)
        if not module:
            continue
        if module[1] not in RUNNER_MODULES and not any(one.is_run_by(module[1]) for one in LINTERS):
            continue
        if not re.search(rf"\b{module[1]}(\.py|/)", task.spec.prompt):
            names.add(module[1])
    paths = {path for path in work if re.split(r"[./]", path)[0] in names}
    if task.solutions:  # with none, the Makefile itself may be what the task is about
        paths |= files_of_make(task) - task.solution_paths()
    return {path: file for path, file in work.items() if path in paths}
