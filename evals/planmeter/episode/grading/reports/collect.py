"""Runs a check unchanged, in an environment that makes its test runners report each result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from shlex import quote

from planmeter.episode.grading.reports.formats import read_errors, read_exits, read_reports
from planmeter.tasks.verifier import TestStatus
from planmeter.events import WORKSPACE
from planmeter.sandbox.protocol import SandboxError, Workspace
from planmeter.sandbox.shell.variables import OWN_PROGRAMS_FIRST

FOLDER = "/tmp/.planmeter-reports"
HOOKS = ("runners.sh", "sitecustomize.py", "preload.cjs", "vitest.cjs", "go.sh", "cargo.sh", "rustdoc.sh")
MAX_REPORT_BYTES = 200_000_000  # of one check's reports together
GATHER_SECONDS = 120
_NAMED_XML = re.compile(r"[\w./-]+\.xml\b")


@dataclass(frozen=True)
class CheckRun:
    """What one run of a check gave."""

    exit_code: int | None  # None where it ran out of time
    output: str
    tests: Mapping[str, TestStatus] | None  # by test id; None where no runner reported
    errors: Mapping[str, str] = field(default_factory=dict)  # their kinds, by test id
    # For each script that was ended by an exit: its file, and then the callers, innermost last.
    exits: Sequence[Sequence[str]] = ()


async def run_check(
    workspace: Workspace, command: str, seconds: float, workdir: str = WORKSPACE, has_tests: bool = True
) -> CheckRun:
    """Run a shell command in the repository, and read the reports of the test runners in it."""
    script = watched(command) if has_tests else f"{_hooks()}; watch_exits {quote(command)}"
    result = await workspace.run_apart(f"export PLANMETER_EXITS=1; {script}", seconds)
    run = CheckRun(result.exit_code, result.output, None)
    if result.exit_code is None:
        return run
    return await results_of(workspace, run, named_reports(command), workdir)


def watched(command: str, past_import_errors: bool = True) -> str:
    """Wrap a command so that its test runners report.

    With `past_import_errors`, pytest runs the other files' tests where one cannot be loaded.
    """
    option = "--continue-on-collection-errors" if past_import_errors else ""
    return f"{_hooks()}; watch_runners {quote(command)} {option}"


def named_reports(command: str) -> list[str]:
    return _NAMED_XML.findall(command)


async def results_of(
    workspace: Workspace, run: CheckRun, named: list[str], workdir: str
) -> CheckRun:
    """Add each test's result to the run of a `watched` command."""
    reports = await _gather(workspace, named)
    tests = read_reports(reports, workdir)
    errors = read_errors(reports, workdir) if "failed" in (tests or {}).values() else {}
    return replace(run, tests=tests, errors=errors, exits=read_exits(reports, workdir))


@cache
def _hooks() -> str:
    """A script that puts the hooks in place, anew for each check so that none inherits a report."""
    steps = [
        f"reports={FOLDER}",
        '{ [[ ! -e $reports ]] || rm -rf "$reports"; }',
        'mkdir -p "$reports"/{hooks,bin,results}',
    ]
    for name in HOOKS:
        text = files(__package__).joinpath("hooks", name).read_text("utf-8")
        steps.append(f'printf %s {quote(text)} >"$reports/hooks/{name}"')
    steps.append('. "$reports/hooks/runners.sh"')
    return " && ".join(steps) + " || exit"


async def _gather(workspace: Workspace, named: list[str]) -> list[tuple[str, bytes]]:
    """Each report's file name and content. `named` are the XML files that the check names."""
    paths = " ".join(map(quote, named))
    script = f'reports={FOLDER}; . "$reports/hooks/runners.sh" && gather_reports {paths}'
    gathered = await workspace.run_apart(f"set +eu; {OWN_PROGRAMS_FIRST}; {script}", GATHER_SECONDS)
    if gathered.exit_code is None:
        raise SandboxError(f"the tests' reports were not gathered in {GATHER_SECONDS} s")
    if not gathered.output.endswith("found\n"):
        return []
    bundle = await workspace.read(f"{FOLDER}/bundle", MAX_REPORT_BYTES + 1)
    if len(bundle) > MAX_REPORT_BYTES:
        raise SandboxError(f"the tests' reports are over {MAX_REPORT_BYTES // 1_000_000} MB")
    fields = bundle.split(b"\0")
    names = [name.decode(errors="replace") for name in fields[::2]]
    return list(zip(names, fields[1::2], strict=False))
