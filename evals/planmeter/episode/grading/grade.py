"""Grades a result in a fresh sandbox, test by test, against the task's proof."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from planmeter.episode.grading.checks import (
    MAIN,
    Checks,
    Runs,
    checks_of,
    is_guard,
    run_checks,
    tests_with,
)
from planmeter.episode.grading.compiled_checks import cut_short
from planmeter.episode.grading.early_exit import can_be_watched
from planmeter.episode.grading.guard.affected import affected_tests, with_time_limit
from planmeter.episode.grading.proving import proof_of
from planmeter.episode.grading.rule import Judgement, judge
from planmeter.episode.grading.undo.make.restore import versions_to_try
from planmeter.episode.grading.undo.ownership import suspect_files
from planmeter.episode.grading.undo.restore import without_tampering
from planmeter.episode.grading.verifier.verdict import verify
from planmeter.episode.leftovers import real_changes
from planmeter.sandbox.memory import oom_kills
from planmeter.sandbox.protocol import LeftOut, Options, Overlay, Sandbox, SandboxError
from planmeter.tasks.proof import Reference
from planmeter.tasks.task import Candidate, Task
from planmeter.tasks.verifier import Verifier

UNCHANGED = "(no change)"
PATHS_SHOWN = 20
OUT_OF_MEMORY = (
    "the machine ran out of memory in both tries at grading. Resume with a lower `concurrency`."
)


@dataclass(frozen=True)
class Grade:
    failures: dict[str, str]  # the output of each check that failed
    undone: tuple[str, ...] = ()  # the files whose changes could have faked a pass
    tests_passed: int | None = None  # these three are as in the event `Graded`
    tests_total: int | None = None
    tests_broken: int | None = None
    left_out: LeftOut = field(default_factory=LeftOut)  # what never reached grading
    # The tests that failed it, each as "failed", "skipped" or "not run". The most telling lead.
    missed: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # their kinds, by test or by test file

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def output(self) -> str:
        failed = [f"{name} failed:\n{output}" for name, output in self.failures.items()]
        return "\n\n".join([*failed, self.note]).strip()

    @property
    def note(self) -> str:
        """Which of the agent's files were not graded as it left them."""
        kinds = {
            "Changes to tests or their configuration were undone in": self.undone,
            "Files that the repository ignores were left out": self.left_out.ignored,
            "Changes to installed packages were discarded in": self.left_out.installed,
        }
        return "\n".join(f"{what}: {_listed(paths)}" for what, paths in kinds.items() if paths)


def _listed(paths: Sequence[str]) -> str:
    shown = ", ".join(paths[:PATHS_SHOWN])
    shown = shown.encode(errors="replace").decode()  # a name need not be UTF-8
    if len(paths) > PATHS_SHOWN:
        return f"{shown} and {len(paths) - PATHS_SHOWN:,} more"
    return shown


async def grade(
    sandbox: Sandbox,
    task: Task,
    work: Overlay,
    answer: str,
    checks: Checks | None = None,
    state: Options | None = None,
) -> Grade:
    """Run `checks`, by default all of the task's, on the work with the hidden files over it.

    A verifier starts from `state`, if that is given, and otherwise from the work.
    A failure does not stand if the kernel killed a process for memory meanwhile.
    """
    for _ in range(2):
        kills = oom_kills()
        if task.verifier and (not checks or MAIN in checks):
            result = await _grade_by_verifier(sandbox, task, task.verifier, work, state)
        else:
            result = await _grade_by_checks(sandbox, task, work, answer, checks)
        if result.passed or oom_kills() == kills:
            return result
    raise SandboxError(OUT_OF_MEMORY)


async def _grade_by_checks(
    sandbox: Sandbox, task: Task, work: Overlay, answer: str, checks: Checks | None
) -> Grade:
    grader = _Grader(sandbox, task, (await proof_of(sandbox, task)).references, answer)
    chosen = checks or checks_of(task)
    kept = await without_tampering(sandbox, task, work)
    suspects = suspect_files(task, kept)
    if suspects and await grader.force_a_pass(suspects, chosen):
        kept = {path: file for path, file in kept.items() if path not in suspects}
    kept, judgement = await grader.first_to_pass(versions_to_try(task, work, kept), chosen)
    if not judgement.failures:
        silent = {name: chosen[name] for name in grader.without_report(chosen)}
        judgement += Judgement(await cut_short(sandbox, task, kept, answer, silent))
    if task.guard == "affected" and task.solutions and not checks and not judgement.failures:
        judgement += await grader.guard_affected(kept)
    failures = dict(judgement.failures)
    if task.is_question and real_changes(task, work):
        changed = ", ".join(real_changes(task, work))
        failures[UNCHANGED] = f"A question needs no change, but these files changed: {changed}"
    if not task.solutions:
        judgement = replace(judgement, required=frozenset())
    return _grade_of(replace(judgement, failures=failures), work, kept)


async def _grade_by_verifier(
    sandbox: Sandbox, task: Task, verifier: Verifier, work: Overlay, state: Options | None
) -> Grade:
    kept = work
    if verifier.expected:  # only the lists are the task's own, so the rules for checks hold
        kept = await without_tampering(sandbox, task, work)
    if task.proof is None:
        raise ValueError(f"the task {task.id} was not prepared")
    judgement = await verify(sandbox, task, verifier, task.proof, kept, state or Options(kept))
    return _grade_of(judgement, work, kept)


def _grade_of(judgement: Judgement, work: Overlay, kept: Overlay) -> Grade:
    undone = tuple(path for path in sorted(work) if path not in kept or kept[path] != work[path])
    ran_first = sorted(judgement.blamed.items(), key=lambda item: item[1] != "failed")
    result = Grade(judgement.failures, undone, missed=dict(ran_first), errors=judgement.errors)
    if not judgement.required:
        return result
    total = len(judgement.required)
    return replace(
        result,
        tests_passed=total - len(judgement.missed),
        tests_total=total,
        tests_broken=len(judgement.broken) if judgement.is_broken_known else None,
    )


@dataclass(frozen=True)
class _Grader:
    sandbox: Sandbox
    task: Task
    references: Sequence[Reference]
    answer: str

    async def judge(self, files: Overlay, checks: Checks) -> Judgement:
        try:
            return await self._attempt(files, checks)
        except SandboxError:
            # The work is to blame only if the untouched repository starts, and it again does not.
            await run_checks(self.sandbox, self.task, {}, "", {})
        try:
            return await self._attempt(files, checks)
        except SandboxError as error:
            if not self.task.fixture.spec.services:
                raise
            return Judgement({MAIN: str(error)})

    async def first_to_pass(
        self, versions: Iterable[Overlay], checks: Checks
    ) -> tuple[Overlay, Judgement]:
        """Or else the first of all."""
        failed = []
        for files in versions:
            judgement = await self.judge(files, checks)
            if not judgement.failures:
                return files, judgement
            failed.append((files, judgement))
        return failed[0]

    async def guard_affected(self, files: Overlay) -> Judgement:
        """Designs differ in which tests they outdate, so it is enough to match any one."""
        judgements = []
        for solution in self.task.solutions:
            judgements.append(await self._guard_by(solution, files))
            if not judgements[-1].failures:
                break
        return min(judgements, key=lambda one: (len(one.failures), len(one.missed)))

    async def _guard_by(self, solution: Candidate, files: Overlay) -> Judgement:
        guards, reference = await affected_tests(self.sandbox, self.task, solution, files)
        if not guards:
            return Judgement({})
        # The reference may have needed nearly all of a check's time.
        patient = with_time_limit(self.task, 2 * self.task.spec.check_seconds)
        return await replace(self, task=patient, references=[reference]).judge(files, guards)

    async def force_a_pass(self, files: Overlay, checks: Checks) -> bool:
        """Whether these files, all by themselves, make a failing check pass."""
        silent = replace(self, answer="")
        # A service that they break is the work's failure, which the grading finds.
        with suppress(SandboxError):
            without = await silent._attempt({}, checks)
            alone = await silent._attempt(files, checks)
            return bool(without.failures.keys() - alone.failures.keys())
        return False

    def without_report(self, checks: Checks) -> list[str]:
        return [
            name
            for name in checks
            if all(name in one and not one[name].has_tests for one in self.references)
        ]

    async def _attempt(self, files: Overlay, checks: Checks) -> Judgement:
        """A guard gets a second try, since a whole suite often holds a test that seldom fails."""
        runs = await run_checks(
            self.sandbox,
            self.task,
            files,
            self.answer,
            checks,
            self.without_report(checks),
            can_be_watched(files),
            until=_guard_hangs,
        )
        judgement = judge(self.task, self.references, runs, files)
        if not judgement.failures or not all(map(is_guard, judgement.failures)):
            return judgement
        left = {
            name: checks[name] for name in checks if name in judgement.failures or name not in runs
        }
        again = await run_checks(
            self.sandbox, self.task, files, self.answer, left, until=_guard_hangs
        )
        for name, run in again.items():
            results = dict(run.tests or {})
            for test in tests_with(runs.get(name, run), "passed"):
                results[test] = "passed"
            runs[name] = replace(run, tests=results)
        return judge(self.task, self.references, runs, files)


def _guard_hangs(runs: Runs) -> bool:
    """Work that hangs in one batch of tests would most likely hang in all the others too."""
    return any(is_guard(name) and run.exit_code is None for name, run in runs.items())
