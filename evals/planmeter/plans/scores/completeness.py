"""How much of the necessary change a plan covers."""

import re
from collections.abc import Sequence
from functools import lru_cache
from posixpath import dirname, splitext

from planmeter.events import FileFootprint, TaskFacts
from planmeter.paths import fits, is_code, is_generated, is_source, is_test, names_file
from planmeter.plans.extract.files.mentions import repository_index
from planmeter.plans.extract.files.targets import MAX_GLOBS
from planmeter.plans.plan import Plan, Stance
from planmeter.plans.scores.findings import Scored, ScoreReason, ScoreTerm, quoted, unread
from planmeter.plans.scores.new_files import StandIn, in_the_package, stand_ins

# The pass mark, for naming a file. Naming the functions that change in it earns the rest.
FILE_CREDIT = 0.8
CONCERNS_WEIGHT = 0.4
WRONG_FILE_WEIGHT = 0.5  # of a right one
HARM = 0.5  # what is left to a plan that does harm, which keeps it from the pass mark

_IGNORE_FILES = (".*ignore", "*/.*ignore")
_ENTRY_FILES = ("*/index.[jt]s", "*/mod.rs")  # which only gather the others of their folder
_VERDICTS = {
    "respected": "Respects",
    "raised": "Speaks of",
    "broken": "Breaks",
    "missed": "Nothing was found on",
    "unknown": "Nothing could be read on",
}
_NO_SOLUTION = ScoreReason(None, "completeness", False, "Not scored, with no solution to compare.")


def completeness(plan: Plan, task: TaskFacts | None) -> Scored:
    """Score a plan against the solution that it comes nearest to, and the task's concerns."""
    if not task:
        missing = _missing_files(plan, plan.repository, set())
        return Scored(None, [_NO_SOLUTION, *_harmful_steps(plan), *missing])
    if plan.unread:
        return unread("completeness")
    wanted = {file.path for files in task.solutions for file in files}
    missing = _missing_files(plan, plan.repository or task.files, wanted)
    solutions = [[file for file in files if not is_test(file.path)] for files in task.solutions]
    solutions = [solution for solution in solutions if solution]
    if not (solutions or task.concerns):
        return Scored(None, [_NO_SOLUTION, *_harmful_steps(plan), *missing])
    unparsed = _unread_files(task, solutions)
    if unparsed:
        message = f"Not scored, since the functions that change in {unparsed[0]} are unknown."
        return Scored(None, [_finding(None, False, message), *_harmful_steps(plan), *missing])
    concerns, of_concerns = _concerns(plan, task)
    named = {symbol.name: symbol.line for symbol in reversed(plan.symbols)}
    scored = (_code(plan, solution, named) for solution in solutions)
    code, of_code, holders = max(scored, key=lambda one: one[0], default=(0.0, [], set()))
    needless, restraint = _needless_files(plan, task, holders) if solutions else ([], 1.0)
    terms = _coverage(code if solutions else None, concerns if task.concerns else None)
    covered = sum(term.points for term in terms)
    wrong = len(missing) + len(needless)
    useful = {file.path for solution in solutions for file in solution} | holders
    right = max(1, len(useful.intersection(plan.files)))
    score = covered * restraint * right / (right + WRONG_FILE_WEIGHT * wrong)
    if score < covered and wrong:
        terms.append(ScoreTerm("Files that are needless or do not exist", score - covered))
    harms = _harms(plan, task)
    if harms or any(stance.verdict == "broken" for stance in plan.stances):
        terms.append(ScoreTerm("Halved, since it would do harm", score * (HARM - 1)))
        score *= HARM
    return Scored(score, [*of_code, *of_concerns, *harms, *needless, *missing], terms)


def _weighing(weight: float) -> str:
    return f", which weighs {weight:.0%} of the score" if weight < 1 else ""


def _coverage(code: float | None, concerns: float | None) -> list[ScoreTerm]:
    """What the plan covers of the solution and of the concerns, where the task has them."""
    parts = [("The solution's files and functions", code), ("The task's concerns", concerns)]
    weights = (1.0, 1.0) if None in (code, concerns) else (1 - CONCERNS_WEIGHT, CONCERNS_WEIGHT)
    return [
        ScoreTerm(f"{what}: {share:.0%} covered{_weighing(weight)}", weight * share)
        for (what, share), weight in zip(parts, weights, strict=True)
        if share is not None
    ]


def _unread_files(task: TaskFacts, solutions: list[list[FileFootprint]]) -> list[str]:
    """The solutions' files in which naming the right function cannot be told from a wrong one."""
    from planmeter.syntax.symbols import is_unread

    edited = [
        file.path
        for solution in solutions
        for file in solution
        if file.status == "modified" and is_source(file.path) and not file.symbols
    ]
    # A stored run may hold no definitions for these languages.
    unrecorded = {path for path in edited if path.endswith((".go", ".rs", ".java"))}
    unrecorded -= task.definitions.keys()
    return [path for path in edited if is_unread(path) or path in unrecorded]


def _finding(line: int | None, earned: bool, message: str) -> ScoreReason:
    return ScoreReason(line, "completeness", earned, message)


def _harmful_steps(plan: Plan) -> list[ScoreReason]:
    return [
        _finding(step.line, False, f"Works against the task: {quoted(step.title)}.")
        for step in plan.steps
        if step.effect == "harms"
    ]


def _harms(plan: Plan, task: TaskFacts) -> list[ScoreReason]:
    """The steps that work against the task, and the removal of files that every solution edits."""
    findings = _harmful_steps(plan)
    edited = [{one.path for one in files if one.status == "modified"} for files in task.solutions]
    for target in plan.targets:
        if target.action == "remove" and edited and all(target.path in one for one in edited):
            message = f"Deletes or empties {target.path}, which every solution keeps."
            findings.append(_finding(target.line, False, message))
    return findings


def _idle_files(plan: Plan) -> set[str]:
    """The files that stand only in steps which were judged not to do what the task needs."""
    idle = {path for step in plan.steps if step.effect in ("idle", "harms") for path in step.files}
    served = (step for step in plan.steps if step.effect in ("serves", "unknown"))
    return idle.difference(*(step.files for step in served))


def _code(
    plan: Plan, solution: Sequence[FileFootprint], named: dict[str, int]
) -> tuple[float, list[ScoreReason], set[str]]:
    """The share of a solution that a plan covers, why, and what stands for its new files."""
    code = _work(solution)
    created = [file for file in code if file.status == "created"]
    new = stand_ins(plan, created, named, anywhere=len(created) == len(code))
    new |= in_the_package(plan, code, named, taken={place.path for place in new.values()})
    lines = _ordered_whole(plan, solution) | plan.first_lines
    planned = {path: StandIn(path, line) for path, line in lines.items()} | new
    total = sum(max(1, file.lines) for file in code)
    covered, findings = 0.0, []
    idle = _idle_files(plan)
    for file in code:
        weight = f"({file.lines} of the solution's {total} lines)"
        place = planned.get(file.path)
        if not place:
            message = f"Does not name {file.path} as a file to change {weight}."
            if file.status == "created":
                message = f"Names no file that stands for the new {file.path} {weight}."
            findings.append(_finding(None, False, message))
            continue
        if place.path in idle:
            message = f"Does not do what the task needs in {place.path} {weight}."
            findings.append(_finding(place.line, False, message))
            continue
        findings.append(_finding(place.line, True, f"{_change(file, place)} {weight}."))
        unnamed, of_symbols = _unnamed_share(file, named)
        findings += of_symbols
        covered += max(1, file.lines) * (1 - (1 - FILE_CREDIT) * unnamed)
    return covered / total, findings, {place.path for place in new.values()}


def _work(solution: Sequence[FileFootprint]) -> Sequence[FileFootprint]:
    """The files of a solution that take planning: its source, if it has any.

    What is empty, only moved or generated takes none, and nor does the housekeeping in hidden
    files, unless that is most of the change.
    """
    written = [one for one in solution if not is_generated(one.path)]
    written = [one for one in written if one.lines or one.status != "created"]
    source = [one for one in written if is_source(one.path) and not fits(one.path, _IGNORE_FILES)]
    visible = [one for one in source if "/." not in f"/{one.path}"]
    if 2 * sum(one.lines for one in visible) >= sum(one.lines for one in source):
        source = visible or source
    return source or written or solution


def _ordered_whole(plan: Plan, solution: Sequence[FileFootprint]) -> dict[str, int]:
    """The files that an order for a whole folder names, each with the order's line.

    It names them only if the solution changes them all. Otherwise it has not said which.
    """
    changed = {file.path for file in solution}
    idle = [step for step in plan.steps if step.effect in ("idle", "harms")]
    found: dict[str, int] = {}
    for place in plan.reach.whole[:MAX_GLOBS]:
        edited = [path for path in changed if is_source(path) and names_file(place.path, path)]
        types = {splitext(path)[1] for path in edited}
        if len(edited) < 2 or any(one.line <= place.line <= one.last_line for one in idle):
            continue
        others = _untouched(plan.repository, _ENTRY_FILES) - changed
        if not any(splitext(path)[1] in types and names_file(place.path, path) for path in others):
            found = dict.fromkeys(set(edited).intersection(plan.repository), place.line) | found
    return found


def _change(file: FileFootprint, place: StandIn) -> str:
    if file.status != "created" and place.path != file.path:
        return f"Has {place.path} in place of {file.path}, in the same package"
    if file.status != "created":
        return f"Changes {file.path}"
    if place.path == file.path:
        return f"Creates {file.path}"
    return f"Has {place.path} in place of the new {file.path}"


def _unnamed_share(file: FileFootprint, named: dict[str, int]) -> tuple[float, list[ScoreReason]]:
    """The share of a file's changed lines that lie in functions which the plan does not name."""
    if file.status != "modified":  # the names in a new file are the author's choice
        return 0.0, []
    unnamed, findings = 0, []
    for symbol, size in file.symbols.items():
        line = named.get(re.split(r"[.#:]", symbol)[-1])
        if line:
            findings.append(_finding(line, True, f"Names {symbol}, which changes in {file.path}."))
        else:
            findings.append(
                _finding(None, False, f"Does not name {symbol}, which changes in {file.path}.")
            )
            unnamed += size
    return unnamed / max(1, sum(file.symbols.values())), findings


def _concerns(plan: Plan, task: TaskFacts) -> tuple[float, list[ScoreReason]]:
    stances = {stance.concern: stance for stance in plan.stances}
    met, findings = 0, []
    for name in task.concerns:
        stance = stances.get(name, Stance(name, "missed"))
        message = f"{_VERDICTS[stance.verdict]} the concern {name}"
        if stance.reason:
            message += f": {stance.reason}"
        findings.append(_finding(stance.line, stance.is_met, f"{message}."))
        # A plan that proposes nothing spares every file, and earns nothing by it.
        if stance.is_met and (stance.line or plan.files):
            met += 1
    return met / max(1, len(task.concerns)), findings


def _needless_files(
    plan: Plan, task: TaskFacts, holders: set[str]
) -> tuple[list[ScoreReason], float]:
    """The planned files that nothing calls for, and the share of such files that is left alone."""
    useful = {file.path for solution in task.solutions for file in solution} | holders
    globs = [glob for evidence in task.concerns.values() for glob in evidence.touches]
    # A judge may find a use for a file that the solutions do without.
    useful.update(path for step in plan.steps if step.effect == "serves" for path in step.files)
    idle = _untouched(tuple(task.files), tuple(globs)) - useful
    findings = [
        _finding(line, False, f"No solution changes {path}.")
        for path, line in plan.first_lines.items()
        if path in idle
    ]
    types = {splitext(path)[1] for path in useful}
    alike = {path for path in idle if splitext(path)[1] in types} or idle
    return findings, 1 - len(alike.intersection(plan.files)) / max(1, len(alike))


@lru_cache(maxsize=32)  # a task's repeats share it
def _untouched(files: tuple[str, ...], globs: tuple[str, ...]) -> frozenset[str]:
    # These go with any change, as documents do.
    spared = (*globs, *_IGNORE_FILES, "*/__init__.py")
    return frozenset(path for path in files if is_source(path) and not fits(path, spared))


def _missing_files(plan: Plan, repository: Sequence[str], wanted: set[str]) -> list[ScoreReason]:
    """The source files that a plan means to edit, and that are not there.

    A data file in no folder of the repository is left out, since the program may write it.
    """
    if not repository:
        return []
    index = repository_index(tuple(repository))
    new = wanted | {target.path for target in plan.targets if target.action == "create"}
    findings = []
    for path, line in plan.first_lines.items():
        is_edited = is_source(path) and "." in path and path not in new
        if is_edited and not index.has(path) and (is_code(path) or dirname(path) in index.folders):
            message = f"{path} does not exist, and the plan does not say that it creates it."
            findings.append(_finding(line, False, message))
    return findings
