"""The pass rule: holds the results of an episode's tests against those of a reference solution."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from planmeter.episode.grading.checks import Runs, is_guard, tests_with
from planmeter.episode.grading.early_exit import CUT_SHORT, exits_early
from planmeter.episode.grading.obsolete_cases import obsolete_cases
from planmeter.episode.grading.reports.collect import CheckRun
from planmeter.sandbox.protocol import File, Overlay
from planmeter.tasks.proof import Expectation, Reference
from planmeter.tasks.task import Task

TESTS_NAMED = 20
_VARYING = re.compile(r"\[.*\]$|\b(?=\w*\d)\w+")
_GO_SUBTEST = re.compile(r"^(Test\w*/).*")
_FUNCTION = re.compile(rb"\b(?:def|fn|func|fun|void)\s+(\w+)")


@dataclass(frozen=True)
class Judgement:
    failures: dict[str, str]  # the output of each check that failed
    required: frozenset[str] = frozenset()  # the tests that had to pass
    missed: frozenset[str] = frozenset()  # those of them that did not
    broken: frozenset[str] = frozenset()  # those of these that passed in the untouched repository
    blamed: dict[str, str] = field(
        default_factory=dict
    )  # the status of each test that failed a check
    errors: dict[str, str] = field(default_factory=dict)  # their kinds, by test id
    is_broken_known: bool = True  # unless the hidden tests may have kept the others from running

    def __add__(self, other: "Judgement") -> "Judgement":
        return Judgement(
            self.failures | other.failures,
            self.required | other.required,
            self.missed | other.missed,
            self.broken | other.broken,
            self.blamed | other.blamed,
            self.errors | other.errors,
            self.is_broken_known and other.is_broken_known,
        )


class Sources:
    """Files, and whether a test is written in them, going by the file or function in its id."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = contents

    @cached_property
    def _functions(self) -> set[str]:
        return {
            name.decode()
            for content in self._contents.values()
            for name in _FUNCTION.findall(content)
        }

    def hold(self, test: str) -> bool:
        if any(word in self._contents for word in re.split(r"::|\s", test)):
            return True
        title = test.partition("[")[0].rpartition("::")[2]
        function = re.split(r"[/(]", title)[0].rpartition(".")[2]
        return function in self._functions


def hidden_files(task: Task) -> Sources:
    return Sources({path: File.read(source).content for path, source in task.hidden.items()})


def judge(task: Task, references: Collection[Reference], runs: Runs, work: Overlay) -> Judgement:
    """Judge by the reference that the runs come nearest to. `work` is what was graded."""
    judgements = []
    for reference in references:
        judgement = Judgement({})
        for name, run in runs.items():
            judgement += _judge_check(task, name, reference.get(name), run, work)
        judgements.append(judgement)
    nearest = min(judgements, key=lambda one: (len(one.failures), len(one.missed)))
    return Judgement(_concerns_failed(task, nearest.missed)) + nearest


def _concerns_failed(task: Task, missed: frozenset[str]) -> dict[str, str]:
    """The concerns that are tied to tests which did not pass, each with those tests."""
    failures = {}
    for concern in task.spec.concerns:
        tests = sorted(missed.intersection(concern.tests))
        if tests:
            failures[concern.id] = "\n".join(tests[:TESTS_NAMED])
    return failures


def exits_well(task: Task, run: CheckRun) -> bool:
    """Exit status 0, or a failure that the tests which the task leaves out account for."""
    if run.exit_code in (0, None):
        return run.exit_code == 0
    failed = tests_with(run, "failed")
    return bool(failed) and failed <= set(task.spec.left_out)


def _judge_check(
    task: Task, name: str, expected: Expectation | None, run: CheckRun, work: Overlay
) -> Judgement:
    if expected is None and is_guard(name):  # these tests do not work with the reference either
        return Judgement({})
    expected = expected or Expectation(may_exit=True)
    new = tests_with(run, "passed") - {*expected.required, *expected.others}
    missed = _missed(task, expected, run, new, work)
    reasons = _list_missed(missed, run)
    if expected.needs_new_test and not new:
        reasons.append("No new test passed.")
    is_cut_short = not expected.may_exit and exits_early(task, name, run, work)
    if run.exit_code == 0 and (is_cut_short or expected.closing_words not in run.output):
        reasons.append(CUT_SHORT)
    # A guard's exit status also speaks of tests that never passed, so its report alone decides.
    by_report_alone = is_guard(name) and expected.required
    failures, blamed = {}, {}
    if reasons or not (by_report_alone or exits_well(task, run)):
        if run.exit_code is not None:
            reasons.append(f"[exit {run.exit_code}]")
        failures[name] = "\n".join([run.output, *reasons]).lstrip()
        culprits = missed or tests_with(run, "failed") - set(task.spec.left_out)
        old = {*expected.to_keep, *expected.blocked}
        for test in sorted(culprits - old) + sorted(culprits & old):  # the new ones tell more
            blamed[test] = (run.tests or {}).get(test, "not run")
    broken = missed & set(expected.to_keep)
    return Judgement(
        failures,
        frozenset(expected.required),
        frozenset(missed),
        frozenset(broken),
        blamed,
        dict(run.errors),
        broken.difference(run.tests or {}).isdisjoint(expected.blocked),
    )


def _missed(
    task: Task, expected: Expectation, run: CheckRun, new: set[str], work: Overlay
) -> set[str]:
    """The required tests that did not pass.

    Right work can change a test's id. So one new test that passes stands in for one that is gone,
    if it differs only in its parameters, or if the work rightly edits the file that held the test.
    A case that went with the module or the function that it was made for needs no stand-in.
    """
    results = run.tests or {}
    missed = {test for test in expected.required if results.get(test) != "passed"}
    if not missed:
        return missed
    stand_ins = Counter(map(without_parameters, new))
    gone = []
    for test in sorted(missed - results.keys()):
        if stand_ins[without_parameters(test)]:
            stand_ins[without_parameters(test)] -= 1
            missed.remove(test)
        else:
            gone.append(test)
    if not gone:
        return missed
    edited = Sources({path: task.fixture.original(path) or b"" for path in work})
    hidden = hidden_files(task)
    renamed = [test for test in gone if edited.hold(test) and not hidden.hold(test)]
    obsolete = obsolete_cases(task, work, set(gone) & set(expected.to_keep), run)
    return missed - set(renamed[: stand_ins.total()]) - obsolete


def without_parameters(test: str) -> str:
    """The part of a test's id that right work cannot change.

    Numbers go too, since a title may hold a port, a time or a line number. So do folders, since
    pytest counts them from the nearest pyproject.toml or setup.py, which the work may add.
    """
    place, separator, title = test.partition("::")
    title = _GO_SUBTEST.sub(r"\1", title)
    return posixpath.basename(place) + separator + _VARYING.sub("", title)


def _list_missed(missed: set[str], run: CheckRun) -> list[str]:
    results = run.tests or {}
    lines = [f"{results.get(test, 'not run')}: {test}" for test in sorted(missed)[:TESTS_NAMED]]
    if len(missed) > TESTS_NAMED:
        lines.append(f"and {len(missed) - TESTS_NAMED:,} more tests that must pass")
    return lines
