"""Makes one task of a change, with a prompt from its message, and proves it."""

import asyncio
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from planmeter.authoring.history.change import Change
from planmeter.authoring.history.git import History
from planmeter.authoring.history.records import DraftRecord
from planmeter.authoring.new_task import TaskDraft
from planmeter.authoring.prompts.fairness import Fairness
from planmeter.authoring.prompts.leaks import names_of_tests
from planmeter.authoring.prompts.message import without_tests
from planmeter.authoring.stacks.setup import write_fixture
from planmeter.authoring.survey import Survey, survey
from planmeter.authoring.task_file import task_yaml
from planmeter.authoring.validate import Validation, validate
from planmeter.episode.environment import materialised, prepare_for
from planmeter.episode.grading.guard.affected import argument_for
from planmeter.episode.grading.guard.selection import command_for
from planmeter.episode.grading.proving import (
    CANNOT_FAIL,
    InvalidTaskError,
    require_no_later_release,
)
from planmeter.runs.folder import write_atomically
from planmeter.sandbox.protocol import Sandbox
from planmeter.tasks.fixture import Fixture, FixtureFile
from planmeter.tasks.task import Task, TaskFile, read_task
from planmeter.tasks.tree import version_of

NO_MESSAGE = "Describe the change here."


@dataclass(frozen=True)
class TaskMaker:
    history: History
    sandbox: Sandbox
    given: FixtureFile
    whole_suite: bool

    @property
    def settings(self) -> str:
        """A digest of all that bears on whether a commit makes a valid task."""
        given = self.given.model_dump(exclude_unset=True)
        return version_of(given, self.whole_suite, self.history.prefix, version("planmeter"))

    def write(self, change: Change, draft: TaskDraft) -> None:
        """Fill the draft's folders."""
        test_command = self._write_fixture(change, draft)
        change.write_hidden(draft.task / "hidden")
        (draft.task / "solution.patch").write_bytes(change.patch)
        named = [] if self.whole_suite else change.runnable(test_command)
        # A check that runs every test needs no guard.
        found = Survey(guard="suite") if named else Survey()
        _write_task(change, draft, command_for(test_command, named), found)

    def _write_fixture(self, change: Change, draft: TaskDraft) -> str:
        """Write the fixture, and return its test command."""
        paths = [*change.tests, *change.solution]
        spec = write_fixture(
            draft.fixture, self.history, change.parent, change.commit, self.given, paths
        )
        return spec.test or ""

    async def read(self, draft: TaskDraft) -> Task:
        """Read the draft's task, with its repository's files at hand."""
        fixtures: dict[Path, Fixture] = {}
        task = await asyncio.to_thread(read_task, draft.task, fixtures)
        fixture = replace(task.fixture, is_being_made=True)
        return replace(task, fixture=await materialised(self.sandbox, fixture))

    async def prove(self, change: Change, draft: TaskDraft) -> Validation:
        """Settle what grades the task, and validate it. An InputError is the set-up's fault."""
        task = await self.read(draft)
        await prepare_for(self.sandbox, [task])
        test_command = task.fixture.spec.test or ""
        named = change.runnable(test_command) if task.spec.guard else []
        try:
            await require_no_later_release(self.sandbox, task)
            arguments = [await argument_for(self.sandbox, task, path) for path in named]
            check = command_for(test_command, list(dict.fromkeys(arguments)))
            _write_task(change, draft, check, Survey(task.spec.guard))
            found = await survey(self.sandbox, await self.read(draft))
        except InvalidTaskError as error:
            return Validation(task, [str(error)], [])
        _write_task(change, draft, check, found)
        [result] = await validate(self.sandbox, [await self.read(draft)], lambda result: None)
        if found.failure and any(one.startswith(CANNOT_FAIL) for one in result.problems):
            problem = "It cannot pass: every test that fails untouched fails with the solution too."
            return replace(result, problems=[f"{problem}\n{found.failure}"])
        return result


def check_prompt(change: Change, task: Task, record: DraftRecord) -> None:
    """Check the prompt of a new task, and put the findings in its record and in its file."""
    record.prompt, record.size = task.spec.prompt, task.size
    record.flags = Fairness(change).flags(task.spec.prompt)
    advice = (
        f"Drafted from the message of commit {change.commit}. "
        "Rewrite it to ask for the change, not to give it away."
    )
    write_spec(task.folder, task.spec, [advice, *map(str, record.flags)])


def write_spec(folder: Path, spec: TaskFile, notes: Sequence[str] = ()) -> None:
    write_atomically(folder / "task.yaml", task_yaml(spec, notes))


def _write_task(change: Change, draft: TaskDraft, check: str, found: Survey) -> None:
    """The check first removes the tests that the change deletes, and adds its inline ones."""
    steps = [inline.command for inline in change.inline.values()]
    deleted = [path for path in change.tests if path not in change.after]
    if deleted:
        steps.append(f"rm -f -- {shlex.join(deleted)}")
    spec = TaskFile(
        fixture=draft.name,
        prompt=without_tests(change.message, names_of_tests(change.test_edits)) or NO_MESSAGE,
        check="\n".join([*steps, check]),
        kind=change.kind,
        guard=found.guard,
        left_out=found.left_out,
    )
    write_spec(draft.task, spec)
