"""Finds the lines that an edit only copied from the repository, which are not the agent's work."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from planmeter.metrics.edits.history import FileEdit, Histories
from planmeter.metrics.edits.origins import Cause
from planmeter.paths import names_file
from planmeter.plans.scope.commands import copied_paths, written_paths

_OUTSIDE = ("/", "~", "$", "..")

Run = tuple[str, str, str]  # consecutive lines; fewer are alike by chance


def mark_copies(histories: Histories, causes: dict[int, Cause]) -> None:
    """Give each edit its copied lines: those of `cp`, or most of its own if they come in runs."""
    followed = [edit for edits in histories.values() for edit in edits[:-1]]
    if not followed:
        return
    firsts = (edits[0].change for edits in histories.values())
    originals = [_lines(change.before, change.removed) for change in firsts]
    known_lines = {line for lines in originals for line in lines}
    known_runs = {run for lines in originals for run in _runs(lines)}
    gone = cache(lambda path: _own_and_gone(histories.get(path, [])))
    for edit in followed:
        added = edit.change.added
        sources = _sources(edit, causes[edit.position])
        if sources:
            edit.copied = [line for line in added if not any(line in gone(one) for one in sources)]
        elif 2 * sum(line in known_lines for line in added) > len(added):
            copied = _gained_in_runs(edit, known_runs)
            if 2 * len(copied) > len(added):
                edit.copied = copied


def _sources(edit: FileEdit, cause: Cause) -> list[str]:
    """The repository's files of which a command made a copy, if nothing else wrote to it."""
    path = edit.change.path
    if edit.change.status != "created":
        return []
    writers = [
        command
        for command in cause.commands_for("editor")
        if any(names_file(target, path) for target in written_paths(command))
    ]
    if len(writers) != 1 or cause.blind_editors or cause.is_written_by_a_call(path):
        return []
    sources = copied_paths(writers[0])
    return [] if any(one.startswith(_OUTSIDE) for one in sources) else sources


def _own_and_gone(edits: list[FileEdit]) -> set[str]:
    """The agent's lines that left a file. In a copy, they are still its own."""
    added = {line for edit in edits for line in edit.change.added}
    return added.intersection(line for edit in edits for line in edit.change.removed)


def _gained_in_runs(edit: FileEdit, known: set[Run]) -> list[str]:
    change = edit.change
    gained = Counter(_runs(_lines(change.after, change.added)))
    gained.subtract(_runs(_lines(change.before, [])))
    lines = {line for run, count in gained.items() if count > 0 and run in known for line in run}
    return [line for line in change.added if line in lines]


def _lines(text: str | None, changed: list[str]) -> list[str]:
    """A text's non-blank lines. The changed ones stand in for a text that was not recorded."""
    return changed if text is None else list(filter(str.strip, text.splitlines()))


def _runs(lines: list[str]) -> Iterator[Run]:
    return zip(lines, lines[1:], lines[2:], strict=False)
