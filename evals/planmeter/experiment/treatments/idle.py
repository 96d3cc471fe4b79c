"""Finds the tasks on which a value of `files=` changes nothing, so that its arm repeats `none`."""

import hashlib
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from planmeter.agents.instructions import instructs_agents
from planmeter.episode.environment import environment_of
from planmeter.episode.preparation import fetched
from planmeter.episode.treatments.files import FileSet
from planmeter.errors import InputError
from planmeter.experiment.config.schema import RunConfig
from planmeter.experiment.treatments.pinned import NO_FILES
from planmeter.report.names import listed
from planmeter.sandbox.protocol import Commit, Sandbox, SandboxError
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.task import Task

SAME = "is the same as files=none on"
NOTHING_TO_REMOVE = (
    "there is no rules file or agent folder to remove. A task from history holds the repository "
    "as it was at its commit. To test today's rules, give files=bare,PATH/CLAUDE.md"
)
ALREADY_THERE = "the repository already holds those files. Compare them with files=bare"


def check_idle_files(config: RunConfig, tasks: Sequence[Task]) -> list[str]:
    """Refuse a `files=` that compares nothing, and return a note on each value that is diluted."""
    notes, compared = [], _compared_with_none(config)
    for value, given in compared.items():
        idle = [task.id for task in tasks if _changes_nothing(given, task.fixture)]
        if len(idle) == len(tasks) and len(compared) == 1:
            raise _refusal(value, given)
        if idle:
            notes.append(_note(value, given, idle, f"{len(tasks):,} tasks"))
    return notes


async def check_fetched(config: RunConfig, tasks: Sequence[Task], sandbox: Sandbox) -> None:
    """Refuse it too where only a download tells. It stops at the first task that differs."""
    compared = _compared_with_none(config)
    if len(compared) != 1:
        return
    [(value, given)] = compared.items()
    unknown = []
    for task in tasks:
        is_idle = _changes_nothing(given, task.fixture)
        if is_idle is None:
            unknown.append(task)
        elif not is_idle:
            return
    if await _are_all_idle(given, unknown, sandbox):
        raise _refusal(value, given)


async def _are_all_idle(given: FileSet, tasks: Sequence[Task], sandbox: Sandbox) -> bool:
    """Of the tasks that can be fetched. The others will be skipped, with their cause."""
    has_fetched = False
    for task in tasks:
        with suppress(InputError, SandboxError):
            if task.refusal:
                continue
            if not _changes_nothing(given, await fetched(sandbox, task)):
                return False
            has_fetched = True
    return has_fetched


def notes_on_fetched(
    config: RunConfig, tasks: Mapping[str, Task], prepared: Sequence[Task]
) -> list[str]:
    """The notes that `check_idle_files` could not give before the tasks were prepared."""
    notes = []
    for value, given in _compared_with_none(config).items():
        new = [one for one in prepared if _changes_nothing(given, tasks[one.id].fixture) is None]
        idle = sorted(task.id for task in new if _changes_nothing(given, task.fixture))
        if idle:
            notes.append(_note(value, given, idle, f"{len(new):,} fetched tasks"))
    return notes


def _compared_with_none(config: RunConfig) -> dict[str, FileSet]:
    values = dict.fromkeys(arm.files for arm in config.arms)
    if NO_FILES not in values:
        return {}
    return {value: config.given.file_set(value) for value in values if value != NO_FILES}


def _refusal(value: str, given: FileSet) -> InputError:
    return InputError(f"files={value} {SAME} every task, since {_cause(given)}.")


def _note(value: str, given: FileSet, idle: list[str], among: str) -> str:
    share = f"{len(idle):,} of {among} ({listed(idle)})"
    return f"files={value} {SAME} {share}, which dilutes its effect: {_cause(given)}."


def _cause(given: FileSet) -> str:
    return NOTHING_TO_REMOVE if given.bare else ALREADY_THERE


def _changes_nothing(given: FileSet, fixture: Fixture) -> bool | None:
    """None where only a download would tell, as for an image."""
    commit = environment_of(fixture).commit
    if fixture.source == "folder" or fixture.found_workdir:
        paths = list(fixture.files)
        is_held = all(fixture.original(path) == one.content for path, one in given.files.items())
    elif commit and (blobs := _blobs_of(commit)):
        paths = list(blobs)
        is_held = all(blobs.get(path) == _blob_id(one.content) for path, one in given.files.items())
    else:
        return None
    return not any(map(instructs_agents, paths)) if given.bare else is_held


def _blobs_of(commit: Commit) -> dict[str, str]:
    """Each path's blob, if the commit is in a clone on this machine."""
    command = ["git", "-C", commit.url, "ls-tree", "-rz", "--full-tree", commit.id]
    env = os.environ | {"GIT_NO_LAZY_FETCH": "1"}
    try:
        listing = subprocess.run(command, env=env, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return {}
    entries = (entry.partition("\t") for entry in os.fsdecode(listing).split("\0")[:-1])
    return {path: head.split()[-1] for head, _, path in entries}


def _blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
