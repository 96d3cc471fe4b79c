"""Validates a task: proves it, and then grades its solutions and wrong patches by that proof."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePosixPath
from textwrap import indent

from planmeter.episode.environment import changes_of, overlay_of, prepare_for
from planmeter.episode.grading.checks import MAIN, Checks, checks_of
from planmeter.episode.grading.grade import grade
from planmeter.episode.grading.proving import prove, remember, require_no_later_release, shown
from planmeter.episode.grading.rule import TESTS_NAMED
from planmeter.episode.preparation import prepared
from planmeter.errors import InputError, printable
from planmeter.events import Evidence
from planmeter.plans.evidence import diff_respects
from planmeter.sandbox.protocol import Sandbox, SandboxError
from planmeter.tasks.task import Candidate, Task

INDENT = " " * 8  # of the lines below a task's verdict
NO_SOLUTION = "Nothing shows that it can pass: add solution.patch, or answer.md."
NO_ORACLE = "Nothing shows that it can pass: add solution/solve.sh."
STALE_PROOF = "It was graded by its proof.json. If that is out of date, --save makes it anew."


@dataclass(frozen=True)
class Validation:
    task: Task  # with its new proof, if it could be proven
    problems: list[str]  # any of these makes the task invalid
    advice: list[str]


async def validate(
    sandbox: Sandbox,
    tasks: Sequence[Task],
    on_result: Callable[[Validation], None],
    verifier_network: bool = False,
) -> list[Validation]:
    """Validate each task by the proof that a run would use: the one it comes with, or a new one."""
    await prepare_for(sandbox, [task for task in tasks if not (task.verifier or task.refusal)])
    slots = asyncio.Semaphore((os.cpu_count() or 1) + 1)

    async def validate_one(task: Task) -> Validation:
        is_proven = task.proof is not None
        try:
            async with slots:
                task = await prepared(sandbox, task, verifier_network, anew=True)
                if is_proven:
                    await require_no_later_release(sandbox, task)
                elif not task.verifier:
                    task = replace(task, proof=await prove(sandbox, task))
            problems = await _problems(slots, sandbox, task, is_proven)
        except (InputError, SandboxError) as error:
            problems = [str(error)]
        if task.proof and not (problems or is_proven or task.verifier):
            await remember(task, task.proof)
        result = Validation(task, problems, _advice(task))
        on_result(result)
        return result

    return await asyncio.gather(*map(validate_one, tasks))


async def _problems(
    slots: asyncio.Semaphore, sandbox: Sandbox, task: Task, is_proven: bool
) -> list[str]:
    async def in_turn(test: Callable[..., Awaitable[list[str]]], *arguments: object) -> list[str]:
        async with slots:
            try:
                return await test(sandbox, task, *arguments)
            except InputError as error:
                return [str(error)]

    if task.verifier:  # its runs can take hours, so those of its proof must do
        return [] if task.verifier.oracle or task.solutions else [NO_ORACLE]
    if not task.solutions:
        return [NO_SOLUTION]
    # A new proof has just run each solution, and one of them shows that grading repeats.
    graded = task.solutions if is_proven else task.solutions[:1]
    # A fixture's guard is the same for all its tasks, and was tried when the proof was saved.
    checks = checks_of(task) if is_proven and not task.spec.guard else None
    found = await asyncio.gather(
        in_turn(_untouched_fails_again),
        *(in_turn(_solution_holds, one, one in graded, checks) for one in task.solutions),
        *(in_turn(_wrong_fails, wrong) for wrong in task.wrong),
    )
    problems = [*_loose_ties(task), *chain.from_iterable(found)]
    return [*problems, STALE_PROOF] if problems and is_proven else problems


def _loose_ties(task: Task) -> list[str]:
    """A symptom or concern that is tied to a test which does not count would never come up."""
    references = task.proof.references if task.proof else []
    counted = {test for reference in references for test in reference[MAIN].required}
    tied = {test for symptom in task.spec.symptoms for test in symptom.tests}
    tied |= {test for concern in task.spec.concerns for test in concern.tests}
    return [
        f"A symptom or concern is tied to '{test}', which is no test that `check` must pass."
        for test in sorted(tied - counted)
    ]


async def _untouched_fails_again(sandbox: Sandbox, task: Task) -> list[str]:
    # One failing check settles it, and that is nearly always the main one.
    main = await grade(sandbox, task, {}, "", {MAIN: task.spec.check})
    if main.passed and (await grade(sandbox, task, {}, "")).passed:
        return ["Grading does not repeat: the untouched repository failed once and passed once."]
    return []


async def _solution_holds(
    sandbox: Sandbox, task: Task, solution: Candidate, is_graded: bool, checks: Checks | None
) -> list[str]:
    """The solution passes again, and meets every concern's evidence."""
    work = await overlay_of(sandbox, task, solution)
    if is_graded:
        again = await grade(sandbox, task, work, solution.answer, checks)
        if not again.passed:
            output = shown(again.failures)
            return [f"Grading does not repeat: {solution.name} passed, and then failed.\n{output}"]
    changes = changes_of(task.fixture, work)
    return [
        f"{solution.name} does not meet the evidence of the concern '{concern.id}', "
        "so a reviewer would object to it."
        for concern in task.spec.concerns
        if solution.patch and not diff_respects(changes, concern.evidence)
    ]


async def _wrong_fails(sandbox: Sandbox, task: Task, wrong: Candidate) -> list[str]:
    work = await overlay_of(sandbox, task, wrong)
    name, checks = PurePosixPath(wrong.name).stem, checks_of(task)
    concern = next((concern for concern in task.spec.concerns if concern.id == name), None)
    if concern:
        proving = MAIN if concern.tests else name
        if proving not in checks:
            return [
                f"{wrong.name} is named after the concern '{name}', "
                "which has no check that it could fail."
            ]
        result = await grade(sandbox, task, work, wrong.answer, {proving: checks[proving]})
        if name in result.failures:
            return []
        return [f"{wrong.name} passes the check of the concern '{name}', which it must fail."]
    passed = (await grade(sandbox, task, work, wrong.answer)).passed
    return [f"{wrong.name} passes every check, but it must fail."] if passed else []


def _advice(task: Task) -> list[str]:
    advice = []
    if task.verifier and task.verifier.oracle and task.proof and not task.solutions:
        advice.append(
            f"Its oracle changes nothing in {task.fixture.workdir}, "
            "and edits elsewhere are graded but not measured."
        )
    if any(concern.check for concern in task.spec.concerns) and len(task.wrong) < 2:
        advice.append("A task with concerns should have two or more wrong/ patches.")
    if task.spec.several_designs and len(task.solutions) < 2:
        advice.append("A task with several designs should have a second one under solutions/.")
    for concern in task.spec.concerns:
        fields = ("topics", "remark", "answer", "tests" if concern.tests else "check", "symptom")
        blank = [name for name in fields if not getattr(concern, name)]
        if concern.evidence == Evidence():
            blank.append("evidence")
        if blank:
            advice.append(f"The concern '{concern.id}' has no {', '.join(blank)}.")
    return advice


def describe(result: Validation) -> str:
    task = result.task
    if task.refusal:
        return printable(f"refused {task.id}. {task.refusal}")
    verdict = "INVALID" if result.problems else "valid"
    size = task.size_class or "no size"
    counts = f"solutions: {len(task.solutions)}, wrong: {len(task.wrong)}"
    if task.verifier and task.proof:
        expected = task.proof.references[0][MAIN]
        counts = "its verifier reports no single tests"
        if expected.required:
            counts = f"tests to fix: {len(expected.to_fix):,}, to keep: {len(expected.to_keep):,}"
    details = [
        *result.problems,
        *(f"Left out: {test}" for test in task.spec.left_out[:TESTS_NAMED]),
        *(f"Advice: {advice}" for advice in result.advice),
    ]
    if len(task.spec.left_out) > TESTS_NAMED:
        details.append(f"task.yaml lists all {len(task.spec.left_out):,} tests that are left out.")
    lines = (indent(printable(detail), INDENT) for detail in details)
    return "\n".join([f"{verdict:<8}{task.id} ({size}; {counts})", *lines])
