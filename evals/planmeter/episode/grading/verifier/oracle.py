"""Proves a task that has a verifier, and learns its reference change from its oracle."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from planmeter.episode.environment import environment_of
from planmeter.episode.grading.checks import MAIN, tests_with
from planmeter.episode.grading.proving import (
    CANNOT_FAIL,
    OUTPUT_SHOWN,
    InvalidTaskError,
    solution_files,
)
from planmeter.episode.grading.rule import Sources
from planmeter.episode.grading.verifier.rewards import has_reward, rule_from
from planmeter.episode.grading.verifier.run import (
    MAX_LOG_BYTES,
    VerifierRun,
    run_verifier,
    state_left,
)
from planmeter.episode.grading.verifier.scripts import (
    SETUP_SECONDS,
    command_of,
    exports_of,
    upload,
)
from planmeter.sandbox.protocol import (
    Options,
    Overlay,
    Sandbox,
    SandboxError,
    SandboxLimitError,
    Workspace,
)
from planmeter.sandbox.shell.variables import own_script
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.patch import MAX_PATCH_BYTES, excess_of
from planmeter.tasks.proof import Expectation, Proof, RewardRule
from planmeter.tasks.task import Task
from planmeter.tasks.verifier import Script, Verifier

ORACLE_LOG = "/logs/agent/oracle.txt"
NO_NETWORK = "Its verifier had no network, which verifier_network=true would give it."
_SIDES = "/tmp/.planmeter-reference"
_DIFF = (
    f"cd {_SIDES} && mkdir -p old new && export GIT_DIR=$PWD/git && git init -q --bare && "
    "git --work-tree=old add -Af && old=$(git write-tree) && rm -f git/index && "
    "git --work-tree=new add -Af && git diff-tree -p -M $old $(git write-tree) >patch"
)


@dataclass(frozen=True)
class OracleWork:
    state: Options  # opens a sandbox that holds all of it
    files: Overlay
    patch: bytes = b""
    trouble: str = ""  # how the oracle failed, which matters only if the verifier then fails


async def prove_by_oracle(sandbox: Sandbox, task: Task, verifier: Verifier) -> tuple[Proof, bytes]:
    """Return the proof, and the oracle's change as a diff. Raises InvalidTaskError.

    Results are collected test by test only if the verifier then still passes the oracle's work, and
    still fails the untouched image.
    """
    work = await _solve(sandbox, task, verifier)
    try:
        proof = await _prove(sandbox, task, verifier, work, watch=True)
    except _WrongRewardError:
        proof = await _prove(sandbox, task, verifier, work, watch=False)
        # A test that fails now and then must not cost every episode its tests' results.
        with suppress(InvalidTaskError):
            proof = await _prove(sandbox, task, verifier, work, watch=True)
    return proof, work.patch if work else b""


class _WrongRewardError(InvalidTaskError):
    """The verifier came to an end, and did not give the reward that it should."""


async def _prove(
    sandbox: Sandbox, task: Task, verifier: Verifier, work: OracleWork | None, watch: bool
) -> Proof:
    rule, solved = RewardRule(), None
    if work:
        solved = await run_verifier(sandbox, task.fixture, verifier, work.state, watch)
        rule = rule_from(solved.rewards)
        cause = solved.shortfall(verifier, rule)
        if cause:
            raise _invalid(verifier, solved, f"its solution fails. {work.trouble}{cause}")
    untouched = await run_verifier(sandbox, task.fixture, verifier, Options(), watch)
    cause = untouched.shortfall(verifier, rule)
    if not cause:
        raise _WrongRewardError(CANNOT_FAIL)
    if not (work or verifier.expected or has_reward(untouched.rewards)):
        raise _invalid(verifier, untouched, f"nothing shows that its verifier works. {cause}")
    expected = verifier.expected or Expectation()
    if work and solved and not verifier.expected:
        expected = _expectation(verifier.script, work.files, solved, untouched)
    references = [{MAIN: expected}]
    return Proof(task_version=task.version, references=references, reward=rule, watch_tests=watch)


def _invalid(verifier: Verifier, run: VerifierRun, cause: str) -> InvalidTaskError:
    if verifier.wants_network and not verifier.has_network:
        cause = f"{cause} {NO_NETWORK}"
    kind = InvalidTaskError if run.fault else _WrongRewardError
    return kind(f"It cannot pass: {cause}\n{run.check.output[-OUTPUT_SHOWN:]}".strip())


def _expectation(
    script: Script, files: Overlay, solved: VerifierRun, untouched: VerifierRun
) -> Expectation:
    """The tests that the oracle's work passes, less those that the oracle wrote itself."""
    passed = tests_with(solved.check, "passed")
    to_keep = passed & tests_with(untouched.check, "passed")
    written = Sources({path: file.content for path, file in files.items() if file})
    brought = set(filter(written.hold, passed - set(untouched.check.tests or ())))
    if brought:
        brought -= _held_by(script, brought)
    return Expectation(
        to_fix=sorted(passed - to_keep - brought),
        to_keep=sorted(to_keep),
        others=sorted(set(solved.check.tests or ()) - passed),
    )


def _held_by(script: Script, tests: set[str]) -> set[str]:
    """The tests that a verifier's own files define, or whose file they name."""
    contents = {
        path: source.read_bytes() if isinstance(source, Path) else source
        for path, source in script.files.items()
    }
    sources, text = Sources(contents), b"\n".join(contents.values())
    return {test for test in tests if sources.hold(test) or test.split("::")[0].encode() in text}


async def _solve(sandbox: Sandbox, task: Task, verifier: Verifier) -> OracleWork | None:
    if verifier.oracle:
        try:
            return await _run_oracle(sandbox, task.fixture, verifier.oracle)
        except SandboxLimitError as error:
            raise InvalidTaskError(f"It cannot pass: its solution was stopped: {error}.") from error
    if not task.solutions:
        return None
    files = await solution_files(sandbox, task, task.solutions[0])
    return OracleWork(Options(overlay=files), files)


async def _run_oracle(sandbox: Sandbox, fixture: Fixture, oracle: Script) -> OracleWork:
    """The oracle has no network, so it shows that an agent, which has none, can pass."""
    async with sandbox.open(environment_of(fixture), Options()) as workspace:
        fault = await upload(workspace, oracle.files)
        if fault:
            raise SandboxError(fault)
        command = exports_of(oracle) + command_of(oracle, ORACLE_LOG)
        result = await workspace.run_apart(command, oracle.seconds)
        trouble = ""
        if result.exit_code is None:
            trouble = f"The oracle did not end in {oracle.seconds:g} s. "
        elif result.exit_code:
            trouble = f"The oracle exited with {result.exit_code}: {await _last_line(workspace)}. "
        files = await workspace.snapshot()
        state = await state_left(workspace, files)
        return OracleWork(state, files, await _diff(workspace, fixture, files), trouble)


async def _last_line(workspace: Workspace) -> str:
    log = b""
    with suppress(OSError):
        log = await workspace.read(ORACLE_LOG, MAX_LOG_BYTES)
    return log[-OUTPUT_SHOWN:].decode(errors="replace").strip().rpartition("\n")[2]


async def _diff(workspace: Workspace, fixture: Fixture, files: Overlay) -> bytes:
    """The change as git shows it, whatever the oracle did to the repository's own history."""
    sides = {}
    for path, file in files.items():
        original = fixture.original(path)
        if original is not None:
            sides[f"{_SIDES}/old/{path}"] = original
        if file:
            sides[f"{_SIDES}/new/{path}"] = file.content
    if not sides:
        return b""
    fault = await upload(workspace, sides)
    result = await workspace.run_apart(own_script(_DIFF), SETUP_SECONDS)
    if fault or result.exit_code != 0:
        raise SandboxError(f"the oracle's change could not be read: {fault or result.output}")
    patch = await workspace.read(f"{_SIDES}/patch", MAX_PATCH_BYTES + 1)
    return b"" if excess_of(patch) else patch
