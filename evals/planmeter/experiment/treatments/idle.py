"""Finds the tasks on which a value of `files=` changes nothing, so that its arm repeats `none`."""

import hashlib
import os
import subprocess
from collections.abc import Sequence

from planmeter.agents.instructions import instructs_agents
from planmeter.episode.environment import environment_of
from planmeter.episode.treatments.files import FileSet
from planmeter.errors import InputError
from planmeter.experiment.config.schema import RunConfig
from planmeter.experiment.treatments.pinned import NO_FILES
from planmeter.report.names import listed
from planmeter.sandbox.protocol import Commit
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.task import Task

NOTHING_TO_REMOVE = (
    "there is no rules file or agent folder to remove. A task from history holds the repository "
    "as it was at its commit. To test today's rules, give files=bare,PATH/CLAUDE.md"
)
ALREADY_THERE = "the repository already holds those files. Compare them with files=bare"


def check_idle_files(config: RunConfig, tasks: Sequence[Task]) -> list[str]:
    """Refuse two arms that are the same on every task, and return notes if they are on some."""
    values = dict.fromkeys(arm.files for arm in config.arms)
    if NO_FILES not in values:
        return []
    del values[NO_FILES]
    notes = []
    for value in values:
        given = config.given.file_set(value)
        idle = [task.id for task in tasks if _changes_nothing(given, task.fixture)]
        same = f"files={value} is the same as files=none on"
        cause = NOTHING_TO_REMOVE if given.bare else ALREADY_THERE
        if len(idle) == len(tasks):
            raise InputError(f"{same} every task, since {cause}.")
        if idle:
            share = f"{len(idle):,} of {len(tasks):,} tasks ({listed(idle)})"
            notes.append(f"{same} {share}, which dilutes its effect: {cause}.")
    return notes


def _changes_nothing(given: FileSet, fixture: Fixture) -> bool:
    """False where only a download would tell, as for an image."""
    commit = environment_of(fixture).commit
    if fixture.source == "folder":
        paths = list(fixture.files)
        is_held = all(fixture.original(path) == one.content for path, one in given.files.items())
    elif commit and (blobs := _blobs_of(commit)):
        paths = list(blobs)
        is_held = all(blobs.get(path) == _blob_id(one.content) for path, one in given.files.items())
    else:
        return False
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
