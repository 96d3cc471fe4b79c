"""How much of a plan's change is covered by a runnable check with an expected result.

The change is counted in files, not in steps, so that cutting the same work finer gains nothing.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from planmeter.columns import RULES
from planmeter.paths import is_source, is_test
from planmeter.plans.extract.files.mentions import FileIndex, repository_index
from planmeter.plans.plan import Check, Plan
from planmeter.plans.scores import vouching
from planmeter.plans.scores.findings import Scored, ScoreReason, ScoreTerm, quoted, unread
from planmeter.plans.scores.vouching import name_parts, shared_credit

VAGUE_CHECK = 0.1
SEVERAL_MANUAL_CHECKS = 0.3
SEVERAL = 3
MIN_CRITERIA = 2  # things to look for, that stand for the expected result of the tests


class Voucher(NamedTuple):
    """What speaks for one part of the change."""

    kind: str
    credit: float
    reason: ScoreReason


def verifiability(plan: Plan, changed: Sequence[str]) -> Scored:
    lines = plan.first_lines
    paths = list(dict.fromkeys([*lines, *changed]))
    untested = [path for path in paths if not is_test(path)]
    source = [path for path in untested if is_source(path)]
    parts = source or untested or paths or _unnamed_changes(plan)
    checks, findings = _usable(plan, FileIndex(paths))
    if plan.unread and not checks:
        return unread("verifiability")
    criteria = list(dict.fromkeys(check.text for check in checks if check.kind == "manual"))
    if plan.reader == RULES:  # a model says what each check expects and covers
        checks = _with_criteria(checks, criteria)
    floor, why_floor = _floor(plan, checks, criteria)
    vouchers = _at_checkpoints(plan, parts, checks, floor) | _with_own_checks(plan, parts, checks)
    for part in parts:
        if part in vouchers:
            findings.append(vouchers[part].reason)
        elif checks:
            findings.append(_finding(lines.get(part), False, f"No check was matched to {part}."))
    if len(vouchers) < len(parts):
        findings.append(why_floor)
    rest = Voucher("with no check of their own", floor, why_floor)
    earned = [vouchers.get(part, rest) for part in parts]
    return Scored(sum(one.credit for one in earned) / len(parts), findings, _terms(earned))


def _floor(plan: Plan, checks: list[Check], criteria: list[str]) -> tuple[float, ScoreReason]:
    """What a part with no check of its own earns, and why."""
    best = max(checks, key=shared_credit, default=None)
    if not best and plan.vague_checks:
        vague = plan.vague_checks[0]
        message = f"{quoted(vague.text)} earns {VAGUE_CHECK}: it gives no command and no result."
        return VAGUE_CHECK, _finding(vague.line, False, message)
    if not best:
        message = "No check: no command to run, and nothing particular to look for."
        return 0.0, _finding(None, False, message)
    credit, source = shared_credit(best), _described(best, plan)
    count = len(criteria)
    if best.kind == "manual" and count >= SEVERAL:
        credit, source = SEVERAL_MANUAL_CHECKS, f"{count} things to look for, such as {source}"
    message = f"What has no check of its own earns {credit} from {source}."
    return credit, _finding(best.line, True, message)


def _with_own_checks(plan: Plan, parts: list[str], checks: list[Check]) -> dict[str, Voucher]:
    own = vouching.own_checks(parts, checks, plan.first_lines)
    if plan.reader == RULES:
        left = [part for part in parts if part not in own]
        suite_runs = vouching.through_the_suite(plan, left, checks)
        own |= vouching.own_checks(left, suite_runs, plan.first_lines)
    vouchers = {}
    for part, check in own.items():
        message = f"{part} has a check of its own: {_described(check, plan)}."
        reason = _finding(check.line, True, message)
        vouchers[part] = Voucher("with a check of their own", vouching.own_credit(check), reason)
    return vouchers


def _at_checkpoints(
    plan: Plan, parts: list[str], checks: list[Check], floor: float
) -> dict[str, Voucher]:
    wanted = set(parts)
    changes = [(target.line, target.path) for target in plan.targets]
    changes += [(step.line, quoted(step.title)) for step in plan.steps]
    in_order = sorted(change for change in changes if change[1] in wanted)
    vouchers = {}
    for part, check in vouching.checkpoints(in_order, checks).items():
        message = f"A checkpoint follows {part}: {_described(check, plan)}."
        credit = vouching.checkpoint_credit(check)
        if credit > floor:
            reason = _finding(check.line, True, message)
            vouchers[part] = Voucher("followed by a checkpoint", credit, reason)
    return vouchers


def _terms(earned: Sequence[Voucher]) -> list[ScoreTerm]:
    """The parts of the change, in groups that earn alike."""
    groups = Counter((one.kind, one.credit) for one in earned)
    total = len(earned)
    return [
        ScoreTerm(
            f"Changes {kind}: {count} of {total}, at {credit:.0%} credit", credit * count / total
        )
        for (kind, credit), count in groups.most_common()
    ]


def _finding(line: int | None, earned: bool, message: str) -> ScoreReason:
    return ScoreReason(line, "verifiability", earned, message)


def _described(check: Check, plan: Plan) -> str:
    text = quoted(check.text)
    unshown = [aim for aim in check.aims if is_test(aim) and aim not in check.text]
    if unshown and check.kind == "test":
        text += f", which runs {unshown[0]}"
    if check.kind == "manual":
        return f"{text}, which is no command"
    if check.by_criterion:
        return f"{text}, for the criterion {quoted(check.expected)}"
    if check.expected:
        return f"{text}, with an expected result"
    if plan.unread:
        return f"{text}, whose expected result, if it has one, could not be read"
    return f"{text}, with no expected result"


def _with_criteria(checks: list[Check], criteria: list[str]) -> list[Check]:
    """Give the test commands the plan's acceptance criteria, which often stand apart from them."""
    if len(criteria) < MIN_CRITERIA:
        return checks
    return [
        replace(check, expected=check.expected or criteria[0]) if check.kind == "test" else check
        for check in checks
    ]


def _unnamed_changes(plan: Plan) -> list[str]:
    """Where a plan names no file, each of its steps stands for one."""
    titles = dict.fromkeys(quoted(step.title) for step in plan.steps if step.changing)
    return list(titles) or ["The change"]


def _usable(plan: Plan, changed: FileIndex) -> tuple[list[Check], list[ScoreReason]]:
    """The checks that count: not those that cannot fail, or that run a file which is not there."""
    findings = [
        _finding(check.line, False, f"{quoted(check.text)} cannot fail.")
        for check in plan.hollow_checks
    ]
    checks, repository = [], repository_index(plan.repository)
    for check in plan.checks:
        tests = [aim for aim in check.aims if is_test(aim) and re.fullmatch(r"[^* ]*\.\w+", aim)]
        absent = [path for path in tests if not (changed.has(path) or repository.has(path))]
        if plan.repository and absent:
            message = f"{absent[0]} does not exist, and the plan does not create it."
            findings.append(_finding(check.line, False, message))
        elif check.weakness:
            findings.append(_finding(check.line, False, f"{quoted(check.text)} {check.weakness}."))
            checks.append(replace(check, kind="probe", aims=(), covers=()))
        elif _is_blind_filter(check, repository, changed):
            message = f"{quoted(check.text)} picks tests that the plan neither writes nor names."
            findings.append(_finding(check.line, False, message))
            checks.append(replace(check, kind="probe", aims=()))
        else:
            checks.append(check)
    return checks, findings


def _is_blind_filter(check: Check, repository: FileIndex, changed: FileIndex) -> bool:
    """Whether a check picks tests by a word that no test file bears, and none is changed."""
    is_filter = check.kind == "test" and check.aims and not re.search("[/.]", "".join(check.aims))
    if not is_filter or check.covers or not repository.paths or _test_names(changed):
        return False
    return name_parts(check.aims[0]).isdisjoint(_test_names(repository))


@lru_cache(maxsize=8)
def _test_names(files: FileIndex) -> set[str]:
    return {word for path in files.paths if is_test(path) for word in name_parts(path) | {""}}
