"""Proves a task: learns which tests its reference solutions pass, and that untouched it fails."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

from planmeter.episode.environment import overlay_of
from planmeter.episode.grading.blocked import mark_blocked
from planmeter.episode.grading.checks import (
    MAIN,
    Checks,
    Runs,
    checks_of,
    is_guard,
    run_checks,
    tests_with,
)
from planmeter.episode.grading.early_exit import closing_words, exits_early
from planmeter.episode.grading.reports.collect import CheckRun
from planmeter.episode.grading.rule import (
    Sources,
    exits_well,
    hidden_files,
    judge,
    without_parameters,
)
from planmeter.episode.grading.undo.reference import writes_tests
from planmeter.episode.grading.undo.restore import without_tampering
from planmeter.episode.own_releases import later_releases_in_sight
from planmeter.errors import InputError
from planmeter.sandbox.build.cache import build_once, cache_entry
from planmeter.sandbox.protocol import Overlay, Sandbox
from planmeter.tasks.proof import (
    PROOF_FILE,
    Expectation,
    Proof,
    Reference,
    read_proof,
    write_proof,
)
from planmeter.tasks.task import Candidate, Task
from planmeter.tasks.tree import file_digests, list_files, version_of

OUTPUT_SHOWN = 1500
CANNOT_FAIL = "It cannot fail: the untouched repository passes every check."
# What runners report in the place of tests that could not be loaded or set up.
_NO_TEST = re.compile(
    r'\.(py|[cm]?[jt]sx?)$|_FailedTest|^(setUp|tearDown)|" hook|::initializationError|::$'
)
# Why each task failed its proof, by version. It is not stored, as the cause may be the machine's.
_invalid: dict[tuple[object, ...], str] = {}


class InvalidTaskError(InputError):
    """The task cannot pass, or cannot fail."""


@dataclass(frozen=True)
class Solved:
    """A reference solution, as grading sees it."""

    solution: Candidate
    files: Overlay
    runs: Runs


async def proof_of(sandbox: Sandbox, task: Task) -> Proof:
    """The proof that came with the task, or the one in the cache, which is made if need be."""
    await require_no_later_release(sandbox, task)
    if task.proof:
        return task.proof

    async def make(folder: Path) -> None:
        write_proof(folder / PROOF_FILE, await prove(sandbox, task))

    path = await remembered_if_valid(task, make) / PROOF_FILE
    return _read_once(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _read_once(path: Path, _date: int) -> Proof:
    """Each episode asks for the proof, which may list thousands of tests."""
    return read_proof(path)


async def require_no_later_release(sandbox: Sandbox, task: Task) -> None:
    """No stored proof can vouch for this, since each installation may bring other releases."""
    later = ", ".join(await later_releases_in_sight(sandbox, task))
    if later:
        raise InvalidTaskError(
            f"A later release of the project is installed, in an agent's sight: {later}."
        )


async def remembered_if_valid(
    task: Task, make: Callable[[Path], Awaitable[None]], *key: object
) -> Path:
    """Like `remembered`, but a proof that has failed is not tried again by this process."""
    attempt = (task.version, *key)

    async def make_once(folder: Path) -> None:
        if attempt in _invalid:
            raise InvalidTaskError(_invalid[attempt])
        try:
            await make(folder)
        except InvalidTaskError as error:
            _invalid[attempt] = str(error)
            raise

    return await remembered(task, make_once, *key)


async def remember(task: Task, proof: Proof) -> None:
    """Put a proof in the cache, in place of any earlier one."""

    async def store(folder: Path) -> None:
        write_proof(folder / PROOF_FILE, proof)

    await store(await remembered(task, store))


async def remembered(task: Task, make: Callable[[Path], Awaitable[None]], *key: object) -> Path:
    """A folder in the cache, which is filled once for this version of the task."""
    return await build_once(cache_entry("proofs", task.version, _grading_version(), *key), make)


@cache
def _grading_version() -> str:
    """Another release may name a test differently, and must not trust this one's proofs."""
    folder = Path(__file__).parent
    return version_of(file_digests(folder, list_files(folder)))


async def prove(sandbox: Sandbox, task: Task) -> Proof:
    """Run each solution once, and the untouched repository once. Raises InvalidTaskError."""
    await require_no_later_release(sandbox, task)
    checks = checks_of(task)
    solved = []
    for solution in task.solutions:
        solved.append(await run_solution(sandbox, task, solution, checks))
        _require_a_pass(task, solved[-1])
    untouched = await run_checks(
        sandbox, task, {}, "", checks, until=partial(_settled, task, solved)
    )
    if not solved:
        return Proof(task_version=task.version, references=[_without_a_solution(task, untouched)])
    references = [reference_of(task, one, untouched) for one in solved]
    _require_all_whole(task, solved, references)
    if not judge(task, references, untouched, {}).failures:
        raise InvalidTaskError(CANNOT_FAIL + _skips(solved[0].runs[MAIN]))
    await mark_blocked(sandbox, task, checks, untouched, references)
    return Proof(task_version=task.version, references=references)


def _skips(run: CheckRun) -> str:
    """The tests that tell a solution may be skipping themselves, for want of a file or a tool."""
    skipped = tests_with(run, "skipped")
    if not skipped:
        return ""
    return (
        f"\nTests skipped even with the solution: {len(skipped):,}, such as {min(skipped)}. "
        "The fixture's `install` or `build` may lack what they need."
    )


def _settled(task: Task, solved: Sequence[Solved], untouched: Runs) -> bool:
    """Whether the untouched repository has failed, and no further check could add to the proof.

    A check can add only which of the tests that a solution passes were passing before.
    """
    with_tests = {name for one in solved for name, run in one.runs.items() if run.tests}
    if not solved or with_tests - untouched.keys():
        return False
    references = [reference_of(task, one, untouched) for one in solved]
    return bool(judge(task, references, untouched, {}).failures)


async def solution_files(sandbox: Sandbox, task: Task, solution: Candidate) -> Overlay:
    try:
        return await without_tampering(sandbox, task, await overlay_of(sandbox, task, solution))
    except InputError as error:  # its patch does not apply
        raise InvalidTaskError(str(error)) from error


async def run_solution(sandbox: Sandbox, task: Task, solution: Candidate, checks: Checks) -> Solved:
    files = await solution_files(sandbox, task, solution)
    return Solved(solution, files, await run_checks(sandbox, task, files, solution.answer, checks))


def shown(failures: dict[str, str]) -> str:
    return "\n".join(f"{name}: {output[-OUTPUT_SHOWN:]}" for name, output in failures.items())


def _require_a_pass(task: Task, solved: Solved) -> None:
    failures = judge(task, [{}], solved.runs, solved.files).failures
    for name, run in solved.runs.items():
        if run.exit_code is None:  # which a guard must not do either
            failures[name] = run.output
    if failures:
        raise InvalidTaskError(f"It cannot pass: {solved.solution.name} fails.\n{shown(failures)}")


def _require_all_whole(task: Task, solved: Sequence[Solved], references: list[Reference]) -> None:
    """Designs may differ in their tests. A solution that merely passes fewer is unfinished."""
    for one, own in zip(solved, references, strict=True):
        for other, theirs in zip(solved, references, strict=True):
            failures = judge(task, [theirs], one.runs, one.files).failures
            if failures and not judge(task, [own], other.runs, other.files).failures:
                raise InvalidTaskError(
                    f"It cannot pass: {one.solution.name} fails, "
                    f"for it passes fewer tests than {other.solution.name}.\n{shown(failures)}"
                )


def reference_of(task: Task, solved: Solved, untouched: Runs) -> Reference:
    """What each check must show. A guard that shows nothing with this solution has no entry."""
    reference = {}
    for name, run in solved.runs.items():
        expected = _expectation(task, name, solved, untouched.get(name))
        if not is_guard(name) or expected.required or exits_well(task, run):
            reference[name] = expected
    return reference


def _expectation(task: Task, name: str, solved: Solved, before: CheckRun | None) -> Expectation:
    """What the solution passes, less the tests that are there only because of its design.

    Those are the tests that it brings, such as doctests, and the cases that it adds to a visible
    test, such as one for each module. A guard also asks for nothing that failed before.
    """
    run, earlier = solved.runs[name], (before and before.tests) or {}
    passed = tests_with(run, "passed") - set(task.spec.left_out)
    to_keep = {test for test in passed if earlier.get(test) == "passed"}
    hidden = hidden_files(task)
    if not is_guard(name):
        to_keep |= _passed_under_another_id(set(filter(hidden.hold, passed)), run, before)
    visible = {test for test in passed - earlier.keys() if not hidden.hold(test)}
    written = Sources({path: file.content for path, file in solved.files.items() if file})
    brought = set(filter(written.hold, visible))
    families = set(map(without_parameters, earlier))
    added_cases = {test for test in visible if without_parameters(test) in families}
    to_fix = passed - to_keep - brought
    if is_guard(name):
        to_fix = {test for test in to_fix if without_parameters(test) not in families}
    elif to_fix - added_cases:  # otherwise those cases are all that tells a solution
        to_fix -= added_cases
    return Expectation(
        to_fix=sorted(to_fix),
        to_keep=sorted(to_keep),
        others=sorted((run.tests or {}).keys() - to_fix - to_keep - brought - added_cases),
        needs_new_test=bool(brought) and (writes_tests(task) or not (to_fix or to_keep)),
        closing_words="" if run.tests else closing_words(task, name, run),
        may_exit=exits_early(task, name, run, solved.files),
    )


def _passed_under_another_id(passed: set[str], run: CheckRun, before: CheckRun | None) -> set[str]:
    """The cases that only seem new, as when a parameter is the time of day."""
    if not before:
        return set()
    gone = tests_with(before, "passed") - (run.tests or {}).keys()
    unmatched = Counter(map(without_parameters, gone))
    found = set()
    for test in sorted(passed - (before.tests or {}).keys()):
        if unmatched[without_parameters(test)]:
            unmatched[without_parameters(test)] -= 1
            found.add(test)
    return found


def _without_a_solution(task: Task, untouched: Runs) -> Reference:
    """The tests that ran untouched must pass. Exit status 0 would have demanded no less of them."""
    reference = {}
    for name, run in untouched.items():
        to_keep = tests_with(run, "passed") - set(task.spec.left_out)
        failed = tests_with(run, "failed") - set(task.spec.left_out)
        if is_guard(name):
            if to_keep or run.exit_code == 0:
                reference[name] = Expectation(to_keep=sorted(to_keep))
            continue
        unloaded = set(filter(_NO_TEST.search, failed))
        reference[name] = Expectation(
            to_fix=sorted(failed - unloaded),
            to_keep=sorted(to_keep),
            needs_new_test=bool(unloaded),
            may_exit=exits_early(task, name, run, {}),
        )
    return reference
