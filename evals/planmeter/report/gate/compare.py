"""`planmeter compare`: whether NEW passes the gate, and what stands in its way."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from planmeter.analysis.contrasts import Pair
from planmeter.analysis.gate import coverage
from planmeter.analysis.gate.matching import Match, match, select
from planmeter.analysis.gate.metrics import BROKEN, LIMIT_STOPS, PASS_RATE, is_refusal
from planmeter.analysis.gate.regression import GateTest, Tolerances, check_pairs
from planmeter.analysis.planning.validity import by_reader, reader_of
from planmeter.analysis.table import Arm, Row, Task, group, is_error, numbers, passed
from planmeter.columns import INTERRUPTED, PLAN_SCORES, make_row
from planmeter.errors import InputError
from planmeter.factors import Design
from planmeter.report.formatting import count, percent
from planmeter.report.gate.differences import differences, harness_differences, measuring_releases
from planmeter.report.names import Names, listed
from planmeter.report.sources.gather import Table, read_sources

MOST_UNGATED = 0.2  # of NEW's tasks or spend, or of BASE's episodes
OTHER_RULES = (
    "Different releases of planmeter measured the two sides, and may score a plan differently. "
    "Give a run's folder, which is measured again, in place of its CSV, or make a new baseline."
)


@dataclass
class Gate:
    matched: Match
    checks: list[GateTest]
    tolerances: Tolerances
    tables: tuple[Table, Table]
    base: list[Row]  # the chosen rows
    new: list[Row]
    # The tests of plan scores that different releases gave. They cannot show a regression.
    unlike_scores: list[GateTest] = field(default_factory=list)

    @property
    def status(self) -> int:
        if self.regressions:
            return 1
        return 3 if self.gaps or self.unclear or self.blind_spots else 0

    @property
    def regressions(self) -> list[GateTest]:
        return [check for check in self.checks if check.status == "regressed"]

    @property
    def unclear(self) -> list[GateTest]:
        """Large changes that cannot be told from chance."""
        return [check for check in self.checks if check.status == "unclear"]

    @cached_property
    def names(self) -> Names:
        unpaired = [arm for arm, _, _ in self.matched.missing]
        unpaired += [arm for arm, _ in self.matched.extra]
        return Names([pair.treatment for pair in self.matched.pairs] + unpaired, Design())

    @cached_property
    def gaps(self) -> list[str]:
        """Why NEW is incomplete."""
        gaps = []
        errors, unfinished = _errors(self.new), _unfinished(self.tables[1], self.new)
        if errors:
            gaps.append(f"{count(errors, 'episode')} ended in error.")
        if unfinished:
            gaps.append(f"The run is unfinished, by {count(unfinished, 'episode')}.")
        if gaps:
            gaps[-1] += f" To finish it: {self.resume(1)}"
        lacking = group(self.matched.missing, lambda lack: (lack[0], lack[2]))
        for (arm, why), found in lacking.items():
            tasks = task_names([task for _, task, _ in found])
            gaps.append(f"Missing in {self.names.arm(arm)} ({why}): {tasks}.")
        return gaps

    @cached_property
    def ungated(self) -> list[str]:
        """What BASE gives no measure for."""
        ungated = [
            f"Not compared, since BASE has no result for them in {self.names.arm(arm)}: "
            f"{task_names([task for _, task in found])}."
            for arm, found in group(self._ungated_tasks, lambda extra: extra[0]).items()
        ]
        if 0 < self._left_to_other_readers <= MOST_UNGATED:
            ungated.append(self._about_readers)
        if self.unlike_scores and not self._unlike_scores_fell:
            ungated.append(f"Plan scores are not gated. {OTHER_RULES}")
        if self._base_lost:
            lost = count(self._base_lost, "episode")
            remedy = f"To finish it: {self.resume(0)}"
            ungated.append(f"BASE is incomplete, with {lost} in error or not run. {remedy}")
        return ungated

    @cached_property
    def blind_spots(self) -> list[str]:
        """Where so much is ungated that a pass would mean little, with what would settle it."""
        unrecorded = (words for pair in self.matched.pairs for words in self._unrecorded(pair))
        readers = [self._about_readers] if self._left_to_other_readers > MOST_UNGATED else []
        rules = [f"Plan scores fell. {OTHER_RULES}"] if self._unlike_scores_fell else []
        return [*self._too_little_gated(), *unrecorded, *readers, *rules]

    @property
    def _unlike_scores_fell(self) -> bool:
        return any(check.status in ("regressed", "unclear") for check in self.unlike_scores)

    @cached_property
    def _left_to_other_readers(self) -> float:
        """The larger of the two sides' shares of scored plans that are not compared."""
        shared = _shared_reader(self.base, self.new)
        sides = [by_reader(self.base), by_reader(self.new)]
        if not all(sides):
            return 0.0
        return max(1 - len(side.get(shared, ())) / sum(map(len, side.values())) for side in sides)

    @property
    def _about_readers(self) -> str:
        base, new = (listed(sorted(by_reader(rows))) for rows in (self.base, self.new))
        return (
            f"Plan scores of different readers are not compared: BASE has {base}, and NEW has "
            f"{new}. Give both one reader: planmeter judge RUN judge=MODEL"
        )

    @cached_property
    def differences(self) -> list[tuple[str, str, str]]:
        stored = all(table.runs for table in self.tables)
        return differences(self.base, self.new, stored=stored) + self.harness_differences

    @cached_property
    def harness_differences(self) -> list[tuple[str, str, str]]:
        return harness_differences(*self.tables)

    def resume(self, side: int, *overrides: str) -> str:
        """How to finish or extend BASE (0) or NEW (1). Neither a CSV nor an import can resume."""
        anew = " with ".join([f"make {('BASE', 'NEW')[side]} anew", *overrides])
        runs = self.tables[side].runs
        if not runs:
            return f"{anew} (or planmeter resume the run behind its CSV, if this release made it)"
        [(path, run)] = runs.items()
        if run.manifest.source == "import":
            return anew
        return " ".join(["planmeter resume", shlex.quote(str(path)), *overrides])

    @cached_property
    def _base_lost(self) -> int:
        return _errors(self.base) + _unfinished(self.tables[0], self.base)

    @cached_property
    def _ungated_tasks(self) -> list[tuple[Arm, Task]]:
        ungated = list(self.matched.extra)
        for pair in self.matched.pairs:
            in_base, in_new = pair.baseline.samples(passed), pair.treatment.samples(passed)
            only_in_new = [task for task in pair.tasks if task in in_new and task not in in_base]
            ungated += [(pair.treatment, task) for task in only_in_new]
        return ungated

    def _too_little_gated(self) -> Iterator[str]:
        ungated = self._ungated_tasks
        whole = len(self.matched.extra) + sum(len(pair.tasks) for pair in self.matched.pairs)
        failing = [task for arm, task in ungated if set(numbers(arm.tasks[task], passed)) == {0}]
        too_many = min(BROKEN.large, PASS_RATE.large * whole)
        if self._base_lost or any(map(is_refusal, self.base)):
            too_many = 1  # BASE may have passed any of them
        spend = coverage.share_of_spend(ungated, self.new)
        remedy = "Finish BASE, or make a new baseline with all of NEW's tasks and modes."
        if len(ungated) > MOST_UNGATED * whole:
            yield f"BASE gates only {whole - len(ungated):,} of NEW's {whole:,} tasks. {remedy}"
        elif spend > MOST_UNGATED:
            yield f"{percent(spend)} of NEW's spend is on what BASE has no result for. {remedy}"
        elif len(failing) >= too_many and len(failing) > self.tolerances.passes * whole:
            yield f"NEW fails what BASE has no result for: {task_names(failing)}. {remedy}"
        elif _errors(self.base) > MOST_UNGATED * len(self.base):
            yield f"So many of BASE's episodes ended in error that a change may be hidden. {remedy}"

    def _unrecorded(self, pair: Pair) -> Iterator[str]:
        """What only one side of a pair records."""
        where = f"In {self.names.arm(pair.treatment)},"
        give_spend = "Give both sides a price, or else both their total_tokens and no price."
        ungraded = coverage.partly_graded(pair)
        if ungraded:
            yield f"{where} NEW has episodes with no grade: {task_names(ungraded)}. Grade them."
        unpriced = coverage.spend_lacking_in_new(pair)
        if unpriced:
            yield f"{where} NEW lacks spend that BASE has: {task_names(unpriced)}. {give_spend}"
        unknown = coverage.spend_lacking_in_base(pair)
        if unknown > MOST_UNGATED:
            yield f"{where} only NEW has the spend of {percent(unknown)} of episodes. {give_spend}"
        stopped = coverage.stops_lacking_in_base(pair)
        if stopped >= LIMIT_STOPS.large and stopped > self.tolerances.limits:
            yield (
                f"{where} {percent(stopped)} of NEW's episodes were stopped, and BASE does not "
                "say how its own ended. Give BASE the column stop."
            )


def run_gate(
    base: Path, new: Path, conditions: tuple[Sequence[str], Sequence[str]], tolerances: Tolerances
) -> Gate:
    tables = read_sources([base]), read_sources([new])
    olds = _refusals_as_errors(select(tables[0].rows, conditions[0], "--base"))
    news = _refusals_as_errors(select(tables[1].rows, conditions[1], "--new"))
    if all(map(is_error, olds)):
        raise InputError(
            f"{base} has no result to compare against: no episode of it finished without an error."
        )
    reader = _shared_reader(olds, news)
    sides = _scored_only_by(reader, olds), _scored_only_by(reader, news)
    matched = match(*sides, across_modes=all(map(_chooses_a_mode, conditions)))
    checks = check_pairs(matched.pairs, tolerances)
    unlike = []
    old_rules, new_rules = measuring_releases(olds), measuring_releases(news)
    if old_rules != new_rules and old_rules and new_rules:
        unlike = [check for check in checks if check.metric.name in PLAN_SCORES]
    checks = [replace(one, status="reported") if one in unlike else one for one in checks]
    return Gate(matched, checks, tolerances, tables, olds, news, unlike)


def _shared_reader(base: list[Row], new: list[Row]) -> str:
    """The reader whose scores give the most to compare."""
    old, now = by_reader(base), by_reader(new)
    readers = sorted(old.keys() | now.keys())
    return max(readers, key=lambda one: len(old.get(one, ())) * len(now.get(one, ())), default="")


def _scored_only_by(reader: str, rows: list[Row]) -> list[Row]:
    no_scores = dict.fromkeys(PLAN_SCORES)
    return [row if reader_of(row) == reader else make_row(row, **no_scores) for row in rows]


def task_names(tasks: Sequence[Task]) -> str:
    return listed([name for name, _ in dict.fromkeys(tasks)])


def _chooses_a_mode(conditions: Sequence[str]) -> bool:
    return any(condition.strip().lower().startswith("mode=") for condition in conditions)


def _refusals_as_errors(rows: list[Row]) -> list[Row]:
    """Marks refusals as errors, so that they are no result. Their number has its own test."""
    return [make_row(row, outcome="error") if is_refusal(row) else row for row in rows]


def _errors(rows: list[Row]) -> int:
    return sum(is_error(row) and row.get("stop") not in (INTERRUPTED, "refused") for row in rows)


def _unfinished(table: Table, rows: list[Row]) -> int:
    """Episodes cut off or never started. A CSV may have lost the column that counts both."""
    return max(table.missing(rows), sum(row.get("stop") == INTERRUPTED for row in rows))
