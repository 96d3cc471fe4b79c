"""What the user says of a failed grading. It is the same in every mode, whoever plays the user."""

from collections import defaultdict
from dataclasses import replace

from planmeter.episode import prompts
from planmeter.episode.grading.checks import MAIN, is_guard
from planmeter.episode.grading.grade import UNCHANGED, Grade
from planmeter.episode.users.naming import HIDDEN, Namer
from planmeter.events import UserResponded
from planmeter.tasks.task import Task

MAX_TESTS = 20


def has_user_notes(task: Task) -> bool:
    """Whether the task's author wrote down what its user knows: concerns, or a symptom."""
    return bool(task.spec.concerns or task.spec.symptom)


def report_failure(task: Task, grade: Grade) -> UserResponded:
    """Return what a bug report would say: the task's symptoms, or else the tests that fail."""
    unexplained = _without_tied_tests(task, grade)
    lines, disclosed = _symptoms(task, unexplained)
    lines += [one.text for one in task.spec.symptoms if grade.missed.keys() & one.tests]
    # Symptoms that are tied to tests say nothing of the other tests, so those are named.
    has_only_ties = task.spec.symptoms and not task.spec.symptom
    only_guards_fail = all(map(is_guard, grade.failures))
    if not has_user_notes(task) or has_only_ties or only_guards_fail:
        named, tests = _failing_tests(task, unexplained)
        lines, disclosed = lines + named, disclosed + tests
    if UNCHANGED in grade.failures:
        lines.append(prompts.ONLY_A_QUESTION)
    text = prompts.joined(prompts.CHECKS_FAIL, prompts.bullets(lines), grade.note, prompts.REPAIR)
    return UserResponded(to="failure", decision="revise", text=text, disclosed=disclosed)


def _without_tied_tests(task: Task, grade: Grade) -> Grade:
    """The grade less the failing tests that have a symptom of their own."""
    tied = {test for symptom in task.spec.symptoms for test in symptom.tests}
    tied |= {test for concern in task.spec.concerns if concern.symptom for test in concern.tests}
    missed = {test: status for test, status in grade.missed.items() if test not in tied}
    failures = dict(grade.failures)
    if grade.missed and not missed:
        failures.pop(MAIN, None)
    return replace(grade, failures=failures, missed=missed)


def _symptoms(task: Task, grade: Grade) -> tuple[list[str], list[str]]:
    failed = [
        concern
        for concern in task.spec.concerns
        if concern.id in grade.failures and concern.symptom
    ]
    symptoms = [concern.symptom for concern in failed]
    if MAIN in grade.failures and task.spec.symptom:
        symptoms.insert(0, task.spec.symptom)
    return symptoms, [concern.id for concern in failed]


def _failing_tests(task: Task, grade: Grade) -> tuple[list[str], list[str]]:
    """A line for each test, whose cases count as one, and the names that those lines give."""
    if task.is_question:  # the names of its tests would be the answer
        return [], []
    namer = Namer(task, grade.missed)
    kinds: dict[str, set[str]] = defaultdict(set)
    for test in grade.missed:
        kinds[namer.name(test)].add(_kind(test, grade))
    shown = [name for name in kinds if name != HIDDEN][:MAX_TESTS]
    lines = [f"{name}: {', '.join(sorted(kinds[name]))}" for name in shown]
    if len(kinds) > len(shown):
        lines.append(prompts.OTHER_TESTS)
    return lines, shown


def _kind(test: str, grade: Grade) -> str:
    """A test that did not run takes the error of its file, which could not be loaded."""
    status = grade.missed[test]
    if status != "not run":
        return grade.errors.get(test, status)
    cause = grade.errors.get(test.partition("::")[0])
    return f"{status} ({cause})" if cause else status
