"""Puts a plan's own commands to the test, in throwaway sandboxes."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from planmeter.episode.environment import environment_of, overlay_of, work_in
from planmeter.episode.facts import plan_for
from planmeter.episode.grading.checks import MAIN, RUN_TESTS, run_checks, tests_with
from planmeter.episode.grading.grade import grade
from planmeter.episode.grading.reports.collect import CheckRun, run_check
from planmeter.episode.grading.rule import exits_well
from planmeter.episode.phases.planning import Approval
from planmeter.errors import InputError
from planmeter.events import CommandTried, TrialRole
from planmeter.paths import is_test
from planmeter.sandbox.protocol import (
    Options,
    Overlay,
    Sandbox,
    SandboxLimitError,
    Workspace,
)
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.task import Task

SECONDS = 60
MAX_COMMANDS = 30
STATES_AT_ONCE = 2  # as many sandboxes as an episode holds while it is graded
OUTPUT_KEPT = 4000
UNDOES_A_COMMIT = re.compile(r"\bgit (revert\b|.*HEAD[~^])")
RESTORES_FILES = re.compile(r"git (restore|reset|revert|stash|checkout [^;&|]*(--|\.))[^;&|]*")
# An image may give git no name, and it then makes no commit.
GIT_IDENTITY = "export GIT_{AUTHOR,COMMITTER}_{NAME=agent,EMAIL=agent@localhost}"
_OLD_TESTS = {MAIN: RUN_TESTS}
_MAY_SKIP = re.compile(r"skipped|pending|todo|ignored|s[.sx]* +\[ *\d+%\]")
# Where a project keeps its own programs. A plan names them bare, as its scripts do.
_PROJECT_PROGRAMS = ("node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin")


async def try_checks(
    sandbox: Sandbox, fixture: Fixture, commands: Iterable[str]
) -> list[CommandTried]:
    """Run commands on the repository as it stands."""
    await sandbox.prepare(environment_of(fixture))
    return await _try_all(sandbox, fixture, Options(), "check", "before", commands)


async def try_plans(
    sandbox: Sandbox,
    task: Task,
    work: Overlay,
    approvals: Sequence[Approval],
    state_left: Options | None = None,
) -> AsyncIterator[CommandTried]:
    """Try the approved plans' checks, guards and rollback, and give each command's result.

    `state_left` is the work with all else that the agent left, where grading saw that too.
    """
    plans = [plan_for(task, approval.submitted) for approval in approvals]
    checks = _distinct(check.command for plan in plans for check in plan.checks)
    guards = _distinct(guard for approval in approvals for guard in approval.guards)
    fixture = task.fixture
    done = state_left or Options(work)
    after = await _try_all(sandbox, fixture, done, "check", "after", checks)
    for tried in after + await _try_all(sandbox, fixture, done, "guard", "after", guards):
        yield tried
    working = list(filter(_works, after))  # a check that fails anyway can catch nothing
    if working:
        async for tried in _try_elsewhere(sandbox, task, work, working):
            yield tried
    undo = _distinct(step.command for step in plans[0].undo)
    if work and undo:
        for tried in await _try_rollback(sandbox, task, work, undo):
            yield tried


async def _try_elsewhere(
    sandbox: Sandbox, task: Task, work: Overlay, working: Sequence[CommandTried]
) -> AsyncIterator[CommandTried]:
    """Run the checks that pass on the work on the untouched repository, and on each wrong patch."""
    fixture = task.fixture
    # The agent's tests go along: a check that fails only for want of its test proves nothing.
    tests = {path: file for path, file in work.items() if is_test(path)}
    # Those tests may bring skips of their own, so what was skipped before is seen without them.
    skipping = [one.command for one in working if tests and _skips(one)]
    for tried in await _try_all(sandbox, fixture, Options(), "check", "untouched", skipping):
        yield tried
    states = {name: {**files, **tests} async for name, files in _other_states(sandbox, task)}
    commands = [one.command for one in working]
    async for tried in _try_states(sandbox, fixture, states, commands):
        yield tried


def _works(tried: CommandTried) -> bool:
    """Whether a check passed. A search that must find nothing passes with a silent status 1."""
    return tried.exit_code == 0 or (tried.exit_code == 1 and not tried.output.strip())


def _skips(tried: CommandTried) -> bool:
    if tried.skipped is None:
        return _MAY_SKIP.search(tried.output) is not None
    return bool(tried.skipped)


def _distinct(commands: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, commands)))[:MAX_COMMANDS]


async def _other_states(sandbox: Sandbox, task: Task) -> AsyncIterator[tuple[str, Overlay]]:
    yield "before", {}
    for wrong in task.wrong:
        try:
            if wrong.patch:
                yield wrong.name.removesuffix(".patch"), await overlay_of(sandbox, task, wrong)
        except InputError:  # it does not apply, which `validate` reports
            continue


async def _try_states(
    sandbox: Sandbox, fixture: Fixture, states: Mapping[str, Overlay], checks: Sequence[str]
) -> AsyncIterator[CommandTried]:
    """Run the checks on each state of the repository, and give the results in that order."""
    room = asyncio.Semaphore(STATES_AT_ONCE)

    async def try_state(name: str) -> list[CommandTried]:
        async with room:
            return await _try_all(sandbox, fixture, Options(states[name]), "check", name, checks)

    for result in await asyncio.gather(*map(try_state, states), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        for tried in result:
            yield tried


async def _try_all(
    sandbox: Sandbox,
    fixture: Fixture,
    options: Options,
    role: TrialRole,
    state: str,
    commands: Iterable[str],
) -> list[CommandTried]:
    commands = list(commands)
    if not commands:
        return []
    untracked = replace(options, tracked=False)
    async with sandbox.open(environment_of(fixture), untracked) as workspace:
        return await _run(workspace, fixture.workdir, role, state, commands)


async def _run(
    workspace: Workspace, workdir: str, role: TrialRole, state: str, commands: Sequence[str]
) -> list[CommandTried]:
    tried: list[CommandTried] = []
    for command in commands:
        attempt = partial(CommandTried, role=role, state=state, command=command)
        try:
            run = await _execute(workspace, workdir, command)
        except SandboxLimitError as error:
            return [*tried, attempt(exit_code=137, output=str(error))]
        skipped = None
        if run.tests is not None:
            skipped = sorted(test for test, status in run.tests.items() if status == "skipped")
        output = run.output[-OUTPUT_KEPT:]
        tried.append(attempt(exit_code=run.exit_code, output=output, skipped=skipped))
    return tried


async def _execute(workspace: Workspace, workdir: str, command: str) -> CheckRun:
    """Run a test command for its runner's report, and any other in the resident shell.

    A server that a command starts in the background lives on only there.
    """
    from planmeter.plans.extract.programs import classify

    # The relative ones are for a check that enters one package of several.
    folders = [*_PROJECT_PROGRAMS, *(f"{workdir}/{folder}" for folder in _PROJECT_PROGRAMS)]
    path = shlex.quote(":".join(folders))
    script = f'cd {shlex.quote(workdir)}; export PATH={path}:"$PATH"\n{command}'
    if classify(command)[0] == "test" and not re.search(r" &(?:\s|$)", command):
        return await run_check(workspace, script, SECONDS, workdir)
    result = await workspace.run(script, SECONDS)
    return CheckRun(result.exit_code, result.output, None)


async def _try_rollback(
    sandbox: Sandbox, task: Task, work: Overlay, commands: Sequence[str]
) -> list[CommandTried]:
    async with sandbox.open(environment_of(task.fixture), Options(overlay=work)) as workspace:
        if any(UNDOES_A_COMMIT.search(command) for command in commands):
            commit = f"{GIT_IDENTITY}; git add -A && git commit -qm 'The change'"
            await workspace.run(commit, SECONDS)  # so that the plan's commands have a name too
        tried = await _run(workspace, task.fixture.workdir, "rollback", "after", commands)
        left = await work_in(workspace, task)
    only_files = all(map(RESTORES_FILES.fullmatch, commands))
    if left == work and not only_files and all(one.exit_code == 0 for one in tried):
        return tried  # a database downgrade or an off switch, whose effect the files cannot show
    cause = await _not_restored(sandbox, task, work, left)
    restored = CommandTried(
        role="restored", state="rolled_back", command="", exit_code=int(bool(cause)), output=cause
    )
    return [*tried, restored]


async def _not_restored(sandbox: Sandbox, task: Task, work: Overlay, left: Overlay) -> str:
    """Why the old behaviour is not back, or nothing if it is."""
    code = {path: file for path, file in left.items() if not is_test(path)}
    if not code:
        return ""
    if left == work:
        return "The rollback changed no file."
    if (await grade(sandbox, task, code, "", {MAIN: task.spec.check})).passed:
        return "The new behaviour is still there."
    if task.fixture.spec.test and await _breaks_old_tests(sandbox, task, code):
        return "The repository's own tests fail."
    return ""


async def _breaks_old_tests(sandbox: Sandbox, task: Task, code: Overlay) -> bool:
    """The hidden tests stay out, since they ask for the very change that was rolled back."""
    run_on = partial(run_checks, sandbox, replace(task, hidden={}), answer="", checks=_OLD_TESTS)
    now = (await run_on(code))[MAIN]
    if exits_well(task, now):
        return False
    before = (await run_on({}))[MAIN]
    lost = tests_with(before, "passed") - tests_with(now, "passed") - set(task.spec.left_out)
    return before.exit_code == 0 or bool(lost)
