"""Judges an agent's work by a run of the task's verifier."""

from dataclasses import replace

from planmeter.episode.grading.checks import MAIN, tests_with
from planmeter.episode.grading.rule import Judgement, judge
from planmeter.episode.grading.verifier.run import VerifierRun, run_verifier
from planmeter.sandbox.protocol import Options, Overlay, Sandbox
from planmeter.tasks.proof import Expectation, Proof
from planmeter.tasks.task import Task
from planmeter.tasks.verifier import Verifier


async def verify(
    sandbox: Sandbox, task: Task, verifier: Verifier, proof: Proof, work: Overlay, state: Options
) -> Judgement:
    """The verifier alone decides. The tests' results only say how near the work came."""
    run = await run_verifier(sandbox, task.fixture, verifier, state, proof.watch_tests)
    if verifier.expected:
        counted = _by_lists(verifier.expected, run)
    elif run.check.tests:
        counted = judge(task, proof.references, {MAIN: run.check}, work)
    else:
        counted = Judgement({})
    cause = run.shortfall(verifier, proof.reward)
    if not cause:
        return replace(counted, failures={}, blamed={})
    return replace(counted, failures={MAIN: f"{run.check.output}\n{cause}".lstrip()})


def _by_lists(expected: Expectation, run: VerifierRun) -> Judgement:
    if run.fault:
        return Judgement({})
    required = frozenset(expected.required)
    missed = required - tests_with(run.check, "passed")
    results = run.check.tests or {}
    return Judgement(
        failures={},
        required=required,
        missed=missed,
        broken=missed & frozenset(expected.to_keep),
        blamed={test: results.get(test, "not run") for test in sorted(missed)},
        errors=dict(run.check.errors),
    )
