"""Chooses the guard's checks for one episode, and learns what each shows with the reference."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

from planmeter.episode.grading.blocked import mark_blocked
from planmeter.episode.grading.checks import GUARD, run_checks, tests_with
from planmeter.episode.grading.guard.reach import tests_reaching
from planmeter.episode.grading.guard.selection import command_for
from planmeter.episode.grading.proving import reference_of, remembered, run_solution
from planmeter.events import Record
from planmeter.paths import parents
from planmeter.sandbox.protocol import Overlay, Sandbox
from planmeter.tasks.proof import Reference
from planmeter.tasks.task import Candidate, Task

BATCH_FILES = 32
_SPECIAL = re.compile(r"[\[(){}+*?$|]")


class GuardedBatch(Record):
    """Some test files, as they ran with the reference solution."""

    command: str
    reference: Reference
    is_whole: bool  # the runner ended well, so it has run them all


def with_time_limit(task: Task, seconds: float) -> Task:
    return replace(task, spec=task.spec.model_copy(update={"check_seconds": seconds}))


def _command(task: Task, paths: list[str]) -> str:
    return command_for(task.fixture.spec.test or "", paths)


async def argument_for(sandbox: Sandbox, task: Task, path: str) -> str:
    """Find the argument that makes the runner run this file, by trying it with the reference.

    Jest reads `app/[id]/a.test.js` as a regular expression, `node --test` and AVA read it as a
    glob, Vitest takes it as it is, and pytest refuses it.
    """
    if not _SPECIAL.search(path):
        return path
    escaped = _SPECIAL.sub(r"[\g<0>]", path)  # which means the same to a glob and an expression
    folder = next((one for one in parents(path) if not _SPECIAL.search(one)), ".")
    for argument in (path, escaped, folder):
        checks = {GUARD: _command(task, [argument])}
        run = (await run_solution(sandbox, task, task.solutions[0], checks)).runs[GUARD]
        if tests_with(run, "passed"):
            return argument
    return path


async def affected_tests(
    sandbox: Sandbox, task: Task, solution: Candidate, work: Overlay
) -> tuple[dict[str, str], Reference]:
    """Return the checks that guard against this work, and what each shows with the solution.

    They hold every test file that the work reaches, so the machine's speed has no say. Those that
    the reference's files reach are batched apart, since most episodes can then share the batches.
    """
    usual = {file.path for file in solution.files}
    near = await asyncio.to_thread(_distinct_tests, task, work, work.keys() & usual)
    stray = await asyncio.to_thread(_distinct_tests, task, work, work.keys() - usual)
    checks: dict[str, str] = {}
    reference: Reference = {}
    for tests in (near, {command: stray[command] for command in stray.keys() - near.keys()}):
        paths = sorted(tests.values())
        for start in range(0, len(paths), BATCH_FILES):
            some = paths[start : start + BATCH_FILES]
            for batch in await _batches(sandbox, task, solution, some):
                checks |= dict.fromkeys(batch.reference, batch.command)
                reference |= batch.reference
    return checks, reference


def _distinct_tests(task: Task, work: Overlay, changed: set[str]) -> dict[str, str]:
    """One file for each command, since a runner may take a whole package at a time."""
    by_command: dict[str, str] = {}
    for path in tests_reaching(task, work, changed):
        has_moved = path in work and work[path] is None  # grading let it go with its source
        if not has_moved:
            by_command.setdefault(_command(task, [path]), path)
    return by_command


async def _batches(
    sandbox: Sandbox, task: Task, solution: Candidate, paths: list[str]
) -> list[GuardedBatch]:
    """The files as one batch, or in halves if one of them may have kept the others from running."""
    batch = await _guarded_batch(sandbox, task, solution, paths)
    if batch.is_whole or len(paths) == 1:
        return [batch]
    half = len(paths) // 2
    first = await _batches(sandbox, task, solution, paths[:half])
    return first + await _batches(sandbox, task, solution, paths[half:])


async def _guarded_batch(
    sandbox: Sandbox, task: Task, solution: Candidate, paths: list[str]
) -> GuardedBatch:
    name = f"{GUARD} {paths[0]}"
    limited = task
    if len(paths) > 1:  # which leaves an episode's run of the batch time to spare
        name += f" and {len(paths) - 1} more"
        limited = with_time_limit(task, task.spec.check_seconds / 2)

    async def learn(folder: Path) -> None:
        command = _command(task, [await argument_for(sandbox, task, path) for path in paths])
        solved = await run_solution(sandbox, limited, solution, {name: command})
        run = solved.runs[name]
        batch = GuardedBatch(command=command, reference={}, is_whole=run.exit_code == 0)
        if batch.is_whole or (len(paths) == 1 and run.exit_code is not None):
            untouched = await run_checks(sandbox, task, {}, "", {name: command})
            batch.reference = reference_of(task, solved, untouched)
            await mark_blocked(sandbox, task, {name: command}, untouched, [batch.reference])
        (folder / "guard.json").write_text(batch.model_dump_json(), "utf-8")

    folder = await remembered(task, learn, solution.name, paths)
    return GuardedBatch.model_validate_json((folder / "guard.json").read_bytes())
