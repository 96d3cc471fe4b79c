"""What scoring and review know of a task.

The first event records it, so that scoring never needs the task again.
"""

import os
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from planmeter.events import MAX_STORED_TEXT, FileFootprint, TaskFacts
from planmeter.paths import is_source
from planmeter.tasks.patch import PatchedFile, indent_of, patched_contents
from planmeter.tasks.task import Task

if TYPE_CHECKING:
    from planmeter.plans.plan import Plan

MAX_FILES_READ = 200  # for their definitions, nearest to the solutions first
CONSTRUCTORS = ("__init__", "constructor")  # plans call them by their class
_known: dict[tuple[object, ...], TaskFacts] = {}


def task_facts(task: Task) -> TaskFacts:
    # A task keeps its version as its repository is fetched and its solution is learned.
    learned = (task.fixture.workdir, len(task.fixture.files), len(task.solutions))
    key = (task.id, task.fixture.name, task.version, *learned)
    if key not in _known:
        _known[key] = _facts(task)
    return _known[key]


def plan_for(task: Task, text: str) -> "Plan":
    """The plan as scoring will read it."""
    from planmeter.plans.parse import read_for_task

    return read_for_task(text, task_facts(task))


def _facts(task: Task) -> TaskFacts:
    return TaskFacts(
        id=task.id,
        version=task.version,
        fixture=task.fixture.name,
        workdir=task.fixture.workdir,
        kind="question" if task.is_question else task.spec.kind,
        graded_by="verifier" if task.verifier else "",
        size=task.size,
        files=[os.fsencode(path).decode(errors="backslashreplace") for path in task.fixture.files],
        concerns={concern.id: concern.evidence for concern in task.spec.concerns},
        solutions=[_footprints(task, one.patch, one.files) for one in task.solutions],
        definitions=_definitions(task),
    )


def _definitions(task: Task) -> dict[str, list[str]]:
    """The names that each source file defines.

    Files beyond the solution's count, so that a wrong function costs a plan what a wrong file does.
    """
    from planmeter.syntax.symbols import definitions, has_grammar

    needed = task.solution_paths()
    folders = set(map(os.path.dirname, needed))
    sources = [
        path
        for path in task.fixture.files
        if has_grammar(path) and is_source(path) and path.isprintable()
    ]
    sources.sort(key=lambda path: (path not in needed, os.path.dirname(path) not in folders))
    names = {}
    for path in sources[:MAX_FILES_READ]:
        text = (task.fixture.original(path) or b"")[:MAX_STORED_TEXT].decode(errors="replace")
        names[path] = sorted({one.name for one in definitions(path, text) if one.kind != "local"})
    return names


def _footprints(task: Task, patch: bytes, files: Sequence[PatchedFile]) -> list[FileFootprint]:
    is_read = any(file.status == "created" or file.path.endswith(".go") for file in files)
    contents = patched_contents(patch, task.fixture.original) if is_read else {}
    return [
        _footprint(file, task.fixture.original(file.path) or b"", contents.get(file.path, b""))
        for file in files
    ]


def _footprint(file: PatchedFile, before: bytes, after: bytes) -> FileFootprint:
    is_new = file.status == "created"
    symbols = _new_names(file.path, after) if is_new else _changed_names(file, before)
    gains = None
    if file.status == "modified" and file.path.endswith(".go"):
        gains = _gained_names(file.path, before, after)
    return FileFootprint(
        path=file.path, status=file.status, lines=len(file.lines), symbols=symbols, gains=gains
    )


def _gained_names(path: str, before: bytes, after: bytes) -> dict[str, int]:
    """The lines of each function, method and type that a file did not have."""
    from planmeter.syntax.symbols import definitions

    old, new = (
        definitions(path, text[:MAX_STORED_TEXT].decode(errors="replace"))
        for text in (before, after)
    )
    known = {(one.parent, one.name) for one in old}
    return {
        one.name: one.last_line - one.first_line + 1
        for one in new
        if one.kind != "local" and (one.parent, one.name) not in known
    }


def _new_names(path: str, content: bytes) -> dict[str, int]:
    """The lines of each public function and class at the top of a new source file."""
    from planmeter.syntax.symbols import definitions

    if not is_source(path):
        return {}
    return {
        one.name: one.last_line - one.first_line + 1
        for one in definitions(path, content[:MAX_STORED_TEXT].decode(errors="replace"))
        if not one.parent and not one.name.startswith("_")
    }


def _changed_names(file: PatchedFile, original: bytes) -> dict[str, int]:
    """A file's changed lines, by the innermost definition that holds them.

    Lines added after a definition's last line are part of it only while they are indented further.
    """
    from planmeter.syntax.symbols import definitions

    text = original.decode(errors="replace")
    found, lines = definitions(file.path, text), text.split("\n")
    symbols: Counter[str] = Counter()
    least: dict[int, int] = {}  # the least indent so far of what is added after each line
    for line in file.lines:
        holders = [one for one in found if one.first_line <= line.number <= one.last_line]
        if line.added:
            indent = least[line.number] = min(line.indent, least.get(line.number, line.indent))
            holders = [
                one
                for one in holders
                if line.number < one.last_line or indent > indent_of(lines[one.first_line - 1])
            ]
        if holders:
            holder = max(holders, key=lambda one: one.first_line)
            is_constructor = holder.parent and holder.name in CONSTRUCTORS
            symbols[holder.parent if is_constructor else holder.name] += 1
    return dict(symbols)
