"""Puts back the tests, helpers and runner's settings that an agent changed."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from planmeter.episode.grading.undo.following import following_edits
from planmeter.episode.grading.undo.inline_tests import with_original_inline_tests
from planmeter.episode.grading.undo.linters.restore import with_original_linters
from planmeter.episode.grading.undo.make.restore import with_original_makefiles
from planmeter.episode.grading.undo.ownership import grading_commands, owned_paths
from planmeter.episode.grading.undo.reference import contents_with, free_settings
from planmeter.episode.grading.undo.relocation import Lookalikes, Relocation
from planmeter.episode.grading.undo.renames import ChangedSource, changed_sources
from planmeter.episode.grading.undo.settings.formats import format_of, with_original_settings
from planmeter.episode.grading.undo.settings.npm_steps import PACKAGE, steps_of, with_original_steps
from planmeter.episode.grading.undo.texts import original_text, text_of
from planmeter.paths import is_code, parents
from planmeter.sandbox.protocol import File, Overlay, Sandbox
from planmeter.sandbox.shell.init_shell import encode
from planmeter.tasks.task import Task

Files = dict[str, File | None]


async def without_tampering(sandbox: Sandbox, task: Task, work: Overlay) -> Overlay:
    """Return the work without the changes to what grading owns."""
    if not work:
        return {}
    kept, relocation = await asyncio.to_thread(_with_original_checks, task, work)
    for path in filter(format_of, list(kept)):
        if kept[path] is None and relocation.place_of(path):
            continue
        origin = relocation.origin_of(path) or path
        is_free = await free_settings(sandbox, task, origin)
        restore = partial(with_original_settings, path, task.fixture.original(origin))
        file = restore(kept[path], is_free, relocation.follows)
        if file and path == PACKAGE:
            file = with_original_steps(file, _fixed_steps(task), relocation.follows)
        kept[path] = file
        if (file and file.content) == task.fixture.original(path):
            del kept[path]
    return kept


def _fixed_steps(task: Task) -> dict[str, str]:
    """The package's scripts that judge the work, but for those that a reference changes."""
    commands, original = grading_commands(task), task.fixture.original(PACKAGE)
    # With no reference, any of them may be what the task is about.
    steps = steps_of(original, commands) if task.solutions else {}
    for solution in task.solutions:
        theirs = steps_of(contents_with(task, solution).get(PACKAGE, original), commands)
        steps = dict(steps.items() & theirs.items())
    return dict(sorted(steps.items()))


def _with_original_checks(task: Task, work: Overlay) -> tuple[Files, Relocation]:
    owned = owned_paths(task, work)
    relocation = Relocation(task, work, owned)
    places = _places(task, work, owned, relocation)
    taken = {*owned, *places.values()}
    source = {path: file for path, file in work.items() if path not in taken}
    kept = source | with_original_inline_tests(task, source)
    for path in task.solution_paths("deleted") & owned:
        if work[path] is None:
            kept[path] = None
    if places:
        changed = changed_sources(
            {path: (original_text(task, path), text_of(file)) for path, file in source.items()}
        )
        for path, place in places.items():
            moves = place != path and relocation.may_move(path, place)
            if moves or path not in kept:
                kept |= _following(task, path, place, work[place], changed, moves)
    kept = with_original_makefiles(task, work, kept, source)
    return with_original_linters(task, _below_hidden_files(task, kept)), relocation


def _places(task: Task, work: Overlay, owned: set[str], relocation: Relocation) -> dict[str, str]:
    """Where the agent left each test or helper that was there before, unless it deleted it."""
    existing = owned.intersection(task.fixture.files)
    places = {}
    for path in sorted(existing):
        place = path if work[path] else relocation.place_of(path)
        if place:
            places[path] = place
    unclaimed = owned - existing - set(places.values())
    new = Lookalikes({path: text_of(work[path]) or "" for path in sorted(unclaimed)})
    for path in sorted(existing - places.keys()):
        place = new.nearest(original_text(task, path) or "")
        if place:
            places[path] = place
    return places


def _following(
    task: Task, path: str, place: str, file: File | None, changed: list[ChangedSource], moves: bool
) -> Files:
    """The original test or helper, with the edits that follow the source's renames and moves."""
    original = File.read(task.fixture.repo / path)
    before, after = text_of(original), text_of(file)
    followed = original
    if before is not None and after is not None and before != after:
        text = following_edits(before, after, changed, moves, is_data=not is_code(path))
        followed = replace(original, content=encode(text))
    if moves:
        return {path: None, place: followed}
    if followed == original:
        return {}
    return {path: followed}


def _below_hidden_files(task: Task, files: Mapping[str, File | None]) -> Files:
    """Leave out what a hidden file replaces, and any file that stands in a hidden folder's way."""
    hidden_folders = {folder for path in task.hidden for folder in parents(path)}
    return {
        path: file
        for path, file in files.items()
        if not (file and path in hidden_folders)
        and (path not in task.hidden or file == File.read(task.hidden[path]))
    }
