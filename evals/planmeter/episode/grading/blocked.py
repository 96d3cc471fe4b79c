"""Finds the tests that passed before the change, though the hidden ones keep them from running.

Go builds a package's tests together, and Mocha gives up on all files if one cannot be loaded.
"""

from collections.abc import Sequence
from dataclasses import replace

from planmeter.episode.grading.checks import Checks, Runs, run_checks, tests_with
from planmeter.episode.grading.rule import hidden_files
from planmeter.sandbox.protocol import Sandbox
from planmeter.tasks.proof import Reference
from planmeter.tasks.task import Task


async def mark_blocked(
    sandbox: Sandbox, task: Task, checks: Checks, untouched: Runs, references: Sequence[Reference]
) -> None:
    """Run such checks without the hidden files, and note in the references what passes."""
    hidden = hidden_files(task)
    unseen = [
        (name, expected, set(expected.to_fix).difference(untouched[name].tests or {}))
        for reference in references
        for name, expected in reference.items()
        if name in untouched
    ]
    again = {name: checks[name] for name, _, tests in unseen if not all(map(hidden.hold, tests))}
    if not (again and task.hidden):
        return
    runs = await run_checks(sandbox, replace(task, hidden={}), {}, "", again)
    for name, expected, tests in unseen:
        if name not in runs:
            continue
        expected.blocked = sorted(tests & tests_with(runs[name], "passed"))
        # A hidden file's test may have kept its name, and now ask for the change.
        kept = {test for test in expected.blocked if not hidden.hold(test)}
        expected.to_fix = sorted(set(expected.to_fix) - kept)
        expected.to_keep = sorted({*expected.to_keep, *kept})
