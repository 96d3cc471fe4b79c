"""Runs a task's verifier in a fresh sandbox, which starts from what the agent left."""

import asyncio
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from planmeter.episode.environment import environment_of
from planmeter.episode.grading.reports.collect import CheckRun, named_reports, results_of, watched
from planmeter.episode.grading.verifier.artifacts import ArtifactError, collected, lay_down
from planmeter.episode.grading.verifier.rewards import LOGS, reward_files, shortfall
from planmeter.episode.grading.verifier.scripts import SETUP_SECONDS, command_of, exports_of, upload
from planmeter.sandbox.protocol import (
    MAX_OUTPUT,
    Options,
    Overlay,
    Sandbox,
    SandboxLimitError,
    Workspace,
    WritableSystem,
)
from planmeter.sandbox.shell.variables import own_script
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.proof import RewardRule
from planmeter.tasks.rewards import REWARD_FILES
from planmeter.tasks.verifier import Script, Verifier

LOG = f"{LOGS}/test-stdout.txt"
MAX_LOG_BYTES = 200_000_000
_STALE = " ".join([LOG, *(f"{LOGS}/{name}" for name in REWARD_FILES)])
# The agent may have left a reward, or anything else in the place of these folders.
_CLEAR = (
    f"for folder in /tests /logs {LOGS}; do "
    'if [ -d "$folder" ]; then chmod -R u+rwX "$folder"; else rm -f "$folder"; fi; done; '
    f"rm -rf {_STALE}"
)


@dataclass(frozen=True)
class VerifierRun:
    """What one run of a verifier gave."""

    check: CheckRun
    rewards: Mapping[str, bytes] = field(default_factory=dict)  # the content of each reward file
    fault: str = ""  # why it did not come to an end

    def shortfall(self, verifier: Verifier, rule: RewardRule) -> str:
        """Why this is no pass, or nothing if it is one."""
        if self.fault:
            return self.fault
        if verifier.expected is None:
            return shortfall(self.rewards, rule)
        results = self.check.tests or {}
        missed = sum(results.get(test) != "passed" for test in verifier.expected.required)
        if missed:
            return f"{missed:,} of the listed tests did not pass."
        return ""


async def state_left(workspace: Workspace, work: Overlay) -> Options:
    """How to open a sandbox that holds all that was left in this one."""
    if isinstance(workspace, WritableSystem):
        return Options(leftovers=await workspace.leftovers())
    return Options(overlay=work)


async def run_verifier(
    sandbox: Sandbox, fixture: Fixture, verifier: Verifier, state: Options, watch: bool
) -> VerifierRun:
    """With `watch`, the test runners that it starts are made to report each result."""
    state, artifacts = replace(state, tracked=False), {}
    try:
        if verifier.container:
            artifacts = await collected(sandbox, fixture, verifier.container, state)
            fixture, state = verifier.container.fixture, Options(tracked=False)
        options = replace(state, network=verifier.has_network, user=verifier.script.user)
        async with sandbox.open(environment_of(fixture), options) as workspace:
            await lay_down(workspace, artifacts)
            return await _run(workspace, fixture, verifier, watch)
    except (SandboxLimitError, ArtifactError) as error:
        return _unfinished(f"The verifier was stopped: {error}.")


async def _run(
    workspace: Workspace, fixture: Fixture, verifier: Verifier, watch: bool
) -> VerifierRun:
    script = verifier.script
    fault = await upload(workspace, script.files, first=_CLEAR)
    if fault or await reward_files(workspace):
        return _unfinished("The verifier could not be put in place.", fault)
    command = command_of(script, LOG)
    if watch:
        command = watched(command, past_import_errors=False)
    result = await workspace.run_apart(exports_of(script) + command, script.seconds)
    log = result.output
    with suppress(OSError):
        log += (await workspace.read(LOG, MAX_LOG_BYTES)).decode(errors="replace")
    output = log[-MAX_OUTPUT:]
    if result.exit_code is None:
        return _unfinished(f"The verifier gave no result in {script.seconds:g} s.", output)
    check = CheckRun(result.exit_code, output, None)
    if watch:
        reports = await _whereabouts(workspace, _own_reports(script))
        check = await results_of(workspace, check, reports, fixture.workdir)
    if verifier.read_log:
        check = replace(check, tests=await asyncio.to_thread(verifier.read_log, log) or None)
    return VerifierRun(check, await reward_files(workspace))


def _unfinished(fault: str, output: str = "") -> VerifierRun:
    return VerifierRun(CheckRun(None, output, None), fault=fault)


async def _whereabouts(workspace: Workspace, reports: list[str]) -> list[str]:
    """Where the reports now lie, since a verifier may file them away among its logs."""
    if not reports:
        return []
    search = f'ls "$file" || find {LOGS} -name "${{file##*/}}" -print -quit'
    command = f"for file in {shlex.join(sorted(set(reports)))}; do {search}; done 2>/dev/null"
    return (await workspace.run_apart(own_script(command), SETUP_SECONDS)).output.splitlines()


def _own_reports(script: Script) -> list[str]:
    """The JUnit files that the verifier's shell scripts ask of pytest, which writes only one."""
    scripts = [
        source.read_text(errors="replace")
        for path, source in script.files.items()
        if path.endswith(".sh") and isinstance(source, Path)
    ]
    return named_reports(" ".join(re.findall(r"--junit-?xml[= ]\S+", "\n".join(scripts))))
