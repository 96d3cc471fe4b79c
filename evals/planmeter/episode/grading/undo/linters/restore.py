"""Puts back a linter's settings, but for those that a reference solution also changes."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from planmeter.episode.grading.undo.linters.files import (
    TEXT,
    LinterFormat,
    extended_by,
    files_read,
    format_for,
    has_its_name,
    is_ignore_file,
    leaves,
)
from planmeter.episode.grading.undo.linters.harmless import Settings, Work
from planmeter.episode.grading.undo.linters.tools import LINTERS, Linter
from planmeter.episode.grading.undo.ownership import commands_reached
from planmeter.episode.grading.undo.reference import changes_of
from planmeter.episode.grading.undo.settings.formats import (
    PARSE_ERRORS,
    Key,
    with_settings_undone,
)
from planmeter.episode.grading.undo.texts import Texts
from planmeter.sandbox.protocol import File, Overlay
from planmeter.tasks.task import Task


def with_original_linters(task: Task, files: Overlay) -> dict[str, File | None]:
    """Return the files without what loosens any linter that a check runs."""
    commands = commands_reached(task)
    kept, work = dict(files), Work(task, files)
    for linter in LINTERS:
        if linter.is_run_by(commands):
            _Restorer(task, linter, commands, work).put_back(kept)
    return kept


class _Restorer:
    def __init__(self, task: Task, linter: Linter, commands: str, work: Work) -> None:
        self._task, self._linter, self._commands, self._work = task, linter, commands, work
        self._read = files_read(linter, commands, work.before)
        self._words = {"", *re.findall(r"[\w-][\w./-]*", commands)}
        self._free_options: set[str] = set()
        self._may_add_a_file = False

    def put_back(self, kept: dict[str, File | None]) -> None:
        paths = list(filter(self._is_guarded, kept))
        if not paths or self._is_the_subject():
            return
        for path in paths:
            file = self._restored(path, kept.pop(path))
            if (file and file.content) != self._task.fixture.original(path):
                kept[path] = file

    def _is_its(self, path: str) -> bool:
        return path in self._read or has_its_name(self._linter, path)

    def _is_guarded(self, path: str) -> bool:
        relocation = self._work.relocation
        if path not in self._work.after and relocation.place_of(path):
            return False
        if not self._task.solutions and posixpath.basename(path) in self._task.spec.prompt:
            return False  # only the prompt can tell what such a task is about
        if (relocation.origin_of(path) or path) in self._read or path in self._new_bases:
            return True
        # A compiler reads a new project's settings only if it is started there.
        is_started_there = posixpath.dirname(path) in self._words
        return self._is_its(path) and (is_started_there or not self._linter.strictness)

    @cached_property
    def _new_bases(self) -> dict[str, str]:
        """The new files that a compiler's settings have come to extend, and which extends each."""
        before, after = self._work.before, self._work.after
        return {
            base: path
            for path in self._read
            if self._linter.strictness and '"extends"' not in before[path] and path in after
            for base in extended_by(path, after)
            if base not in before
            if re.search(rf'"extends"\s*:\s*"[./][^"]*\b{re.escape(Path(base).stem)}', after[path])
        }

    def _is_the_subject(self) -> bool:
        """Whether a reference gives the linter its first settings, or takes a file's last ones.

        This also notes which settings the references change.
        """
        for solution in self._task.solutions:
            changes = changes_of(self._task, solution)
            theirs = Work(self._task, changes)
            for path in filter(self._is_its, changes):
                try:
                    old, new = (
                        self._settings(path, theirs.before),
                        self._settings(path, theirs.after),
                    )
                except PARSE_ERRORS:
                    return True
                if is_ignore_file(self._linter, path):
                    if theirs.loosened(self._linter, path, old, new):
                        self._free_options.add(_name_of_text(path))
                    continue
                if (old and not new) or (new and not self._has_settings()):
                    return True
                self._may_add_a_file |= bool(new and not old)
                for key in old.keys() | new.keys():
                    self._free_options |= _options(path, key, old, new)
        return False

    def _has_settings(self) -> bool:
        for path in self._read:
            if not is_ignore_file(self._linter, path):
                with suppress(*PARSE_ERRORS):
                    if self._settings(path, self._work.before):
                        return True
        return False

    def _settings(self, path: str, texts: Texts) -> Settings:
        return self._format(path).settings(texts.get(path, "").removeprefix("\ufeff"))

    def _format(self, path: str) -> LinterFormat:
        original = self._work.before.get(self._work.relocation.origin_of(path) or path, "")
        return format_for(self._linter, path, original.removeprefix("\ufeff"))

    def _restored(self, path: str, file: File | None) -> File | None:
        def undone(old: Settings, new: Settings) -> set[Key]:
            keys = self._work.loosened(self._linter, path, old, new)
            if path in self._new_bases.values():  # which holds the build's settings, and no others
                keys.discard(("extends",))
            # A second file would hide the settings of the first.
            if not (old or self._may_add_a_file or is_ignore_file(self._linter, path)):
                return keys
            return {key for key in keys if not self._is_free(_options(path, key, old, new))}

        before = self._task.fixture.original(self._work.relocation.origin_of(path) or path)
        return with_settings_undone(self._format(path), before, file, undone)

    def _is_free(self, options: set[str]) -> bool:
        return bool(options) and options <= self._free_options


def _options(path: str, key: Key, old: Settings, new: Settings) -> set[str]:
    """The names of the options in which a setting differs, as any of the tool's files has them."""
    before, after = (set(_values(key, one[key])) if key in one else set() for one in (old, new))
    if key == (TEXT,):
        return {_name_of_text(path)} if before != after else set()
    options = set()
    for place, _ in before ^ after:
        names = [one for one in map(str, place) if not re.search(r"[.*]", one)]  # and no files
        options |= {name.replace("-", "_").removeprefix("extend_") for name in names[-1:]}
    return options - {"module", "files"} or options


def _values(key: Key, value: Any) -> Iterator[tuple[Key, str]]:
    """A setting's value, or if it is a list of tables, each of theirs."""
    if isinstance(value, list) and value and all(isinstance(one, dict) for one in value):
        for table in value:
            subject = str(table.get("module") or table.get("files") or "")
            yield from ((place, f"{subject} {one}") for place, one in leaves(table, key))
    else:
        yield key, str(value)


def _name_of_text(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
