"""Restores each Makefile that a check reaches, together with the files that it includes."""

from collections.abc import Iterator
from dataclasses import replace

from planmeter.episode.grading.undo.make.steps import with_original_test_rules
from planmeter.episode.grading.undo.make.syntax import MAKE, Root, files_of, statements
from planmeter.episode.grading.undo.ownership import (
    checking_makefiles,
    files_of_make,
    grading_commands,
)
from planmeter.episode.grading.undo.reference import changes_of
from planmeter.episode.grading.undo.texts import Texts, text_of
from planmeter.paths import is_source
from planmeter.sandbox.protocol import File, Overlay
from planmeter.sandbox.shell.init_shell import encode
from planmeter.tasks.task import Task


def with_original_makefiles(
    task: Task, work: Overlay, files: Overlay, source: Overlay
) -> dict[str, File | None]:
    """`files` are what is left of the work so far, and `source` the part of it that is no test."""
    kept, before = dict(files), Texts(task, {})
    rest = MAKE.sub("", grading_commands(task))  # which may name a target's file
    calls = {
        root: f"{call}\n{rest}"
        for root, call in checking_makefiles(task).items()
        if root.path in before
    }
    for path in {root.path for root in calls} - kept.keys():
        if text_of(work.get(path)) is not None:
            kept[path] = work[path]
    after = Texts(task, kept.copy())
    for root, call in calls.items():
        if kept.keys().isdisjoint(_files(root, before, after)) or _is_the_subject(task, root, call):
            continue
        if root.path in kept and text_of(kept[root.path]) is None:
            del kept[root.path]
        graded = with_original_test_rules(root, before, Texts(task, kept), source, call)
        for path in graded.keys() & kept.keys():
            file = kept.pop(path) or File(b"")
            if graded[path] != before.get(path):
                kept[path] = replace(file, content=encode(graded[path]), link=False)
    return kept


def versions_to_try(task: Task, work: Overlay, kept: Overlay) -> Iterator[Overlay]:
    """The work as it was kept, and then with the original Makefiles where they were pieced.

    The agent's part of them may not fit the part that was put back.
    """
    yield kept
    changed = frozenset(files_of_make(task) & work.keys())
    pieced = frozenset(path for path in changed if kept.get(path) != work[path])
    for paths in dict.fromkeys(one.intersection(kept) for one in (pieced, changed)):
        if pieced and paths:
            yield {path: file for path, file in kept.items() if path not in paths}


def _files(root: Root, before: Texts, after: Texts) -> set[str]:
    return files_of(statements(root, before) | statements(root, after))


def _is_the_subject(task: Task, root: Root, call: str) -> bool:
    """Whether a reference solution changes how the Makefile tests, or changes nothing else."""
    before = Texts(task, {})
    for solution in task.solutions:
        paths = {file.path for file in solution.files}
        after = Texts(task, changes_of(task, solution))
        makefiles = _files(root, before, after)
        if paths & makefiles:
            sources = set(filter(is_source, paths - makefiles))
            graded = with_original_test_rules(root, before, after, sources, call)
            if not sources or any(text != after.get(path, "") for path, text in graded.items()):
                return True
    return False
