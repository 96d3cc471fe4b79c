"""Everything that a report is drawn from, worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from planmeter.analysis.contrasts import Pair, pairs_of
from planmeter.analysis.intervals import ALPHA
from planmeter.analysis.looks import stopped_unplanned
from planmeter.analysis.many_arms.interactions import Interaction, interactions_of
from planmeter.analysis.many_arms.ranking import Ranking, rank
from planmeter.analysis.many_arms.trend import Trend, trend_of
from planmeter.analysis.sequential import at_its_look
from planmeter.analysis.table import Arm, Row, Task, group, task_of, total
from planmeter.analysis.verdict.status import Valuation, Verdict, judge
from planmeter.errors import InputError
from planmeter.factors import MODE, Design, Held, levels_of
from planmeter.report.factors.selection import select
from planmeter.report.names import Names, Wording, wording_of
from planmeter.report.sources.confounds import keep_apart
from planmeter.report.sources.gather import Table
from planmeter.runs.folder import MAX_VALUE_USD


def require_valid(value: float | None, hourly_rate: float | None) -> None:
    """Refuse an impossible value of a solved task, or of an hour."""
    if hourly_rate is not None and not 0 < hourly_rate < 1e6:
        raise InputError(
            f"--hourly-rate must be a number of dollars above 0 (got {hourly_rate:g})."
        )
    if value is not None and not 0 < value < MAX_VALUE_USD:
        raise InputError(
            f"--value must be a number of dollars above 0 and below {MAX_VALUE_USD:,} "
            f"(got {value:g})."
        )


class Results:
    """A table's arms, and the pairs and verdicts of the contrasts on every factor.

    One factor leads the report: the first that `contrasts` names, or else the mode, or else the
    first that varies. `design`, `setups`, `leading` and `live` are that factor's.
    """

    def __init__(
        self, table: Table, valuation: Valuation, by_mode: Design, contrasts: Sequence[str] = ()
    ) -> None:
        rows, self.kept_apart = keep_apart(table.rows)
        self.table = replace(table, rows=rows)
        self.valuation = valuation
        self.selection = select(rows, by_mode, contrasts)
        self.designs = self.selection.designs
        self.design, *others = self.designs
        self.arms = _baselines_first(self.selection.arms, [by_mode, *self.designs], self.design)
        self.setups = group(self.arms, lambda arm: self.design.held(arm.factors))
        self.names = Names(self.arms, self.design, others)
        self.pairs: list[Pair] = []
        # For each factor, every arm against the first of those that it is compared with.
        self.by_factor: dict[str, list[Pair]] = {}
        for design in self.designs:
            self._add_pairs(design)
        self.leading = self.by_factor[self.design.factor]

    def differs(self, pair: Pair) -> bool:
        """Whether the pair's factor could have had any effect on its episodes."""
        return True

    def _add_pairs(self, design: Design) -> None:
        pairs = list(filter(self.differs, pairs_of(self.arms, design)))
        treatments = {pair.treatment for pair in pairs}
        # Arms with no task in common are worth a word only if someone meant to compare them.
        meant = design is self.design or design.factor == MODE
        kept = [
            pair
            for pair in pairs
            if pair.tasks or (pair.origin == "live" and (meant or _started_a_task_together(pair)))
        ]
        self.pairs += kept
        self.by_factor[design.factor] = [pair for pair in kept if pair.baseline not in treatments]

    @cached_property
    def by_task(self) -> dict[tuple[Held, Task], dict[Arm, list[Row]]]:
        """The episodes of each task in each set-up, by arm, in the order of the report's tables."""
        episodes: dict[tuple[Held, Task], dict[Arm, list[Row]]] = {}
        for held, arms in self.setups.items():
            tasks = {arm: group(arm.rows, task_of) for arm in arms}
            for task in sorted(set[Task]().union(*tasks.values())):
                episodes[held, task] = {arm: own[task] for arm, own in tasks.items() if task in own}
        return episodes

    @cached_property
    def varying(self) -> list[str]:
        """The factors that have several levels."""
        return list(levels_of([arm.factors for arm in self.arms]))

    @cached_property
    def live(self) -> list[Pair]:
        """The leading pairs that were experiments. A replay or an import supports no finding."""
        return self.live_on(self.design.factor)

    def live_on(self, factor: str) -> list[Pair]:
        return [pair for pair in self.by_factor.get(factor, []) if pair.origin == "live"]

    @cached_property
    def evidence(self) -> dict[Pair, Pair]:
        """For each pair that was an experiment, the episodes that its verdict rests on."""
        families = {factor: len(self.live_on(factor)) for factor in self.by_factor}
        return {
            pair: at_its_look(pair, self.valuation, families.get(pair.factor, 1))
            for pair in self.pairs
            if pair.origin == "live"
        }

    @cached_property
    def judged(self) -> dict[Pair, Verdict]:
        """The verdict on tasks of all sizes together, for each pair that was an experiment."""
        return {pair: judge(seen, self.valuation) for pair, seen in self.evidence.items()}

    @cached_property
    def verdicts(self) -> dict[Pair, Verdict]:
        """The verdicts as they are reported."""
        return self.judged

    @cached_property
    def survives_correction(self) -> dict[Pair, bool]:
        """For each verdict that has a winner, whether it holds for all of its factor's contrasts.

        The correction is Bonferroni's. One that was stopped at no planned look gets no answer.
        """
        found = {}
        for factor in self.by_factor:
            family = self.live_on(factor)
            for pair in family:
                verdict = corrected = self.judged[pair]
                if not verdict.winners or any(map(stopped_unplanned, pair.rows)):
                    continue
                if len(family) > 1:
                    corrected = judge(self.evidence[pair], self.valuation, ALPHA / len(family))
                found[pair] = corrected.status == verdict.status
        return found

    @cached_property
    def interactions(self) -> list[Interaction]:
        return interactions_of([self.live_on(factor) for factor in self.by_factor], self.judged)

    @cached_property
    def rankings(self) -> list[Ranking]:
        """The models in order, for each choice of the other factors."""
        found = (rank(arms) for arms in self._compared_on("model"))
        return [ranking for ranking in found if ranking]

    @cached_property
    def trends(self) -> list[Trend]:
        """The course of each factor that is a version, for each choice of the others."""
        versions = [factor for factor in self.by_factor if factor.endswith("version")]
        found = (
            trend_of(arms, factor) for factor in versions for arms in self._compared_on(factor)
        )
        return [trend for trend in found if trend]

    def _compared_on(self, factor: str) -> list[list[Arm]]:
        """The groups of arms that differ in one factor alone."""
        groups = group(self.live_on(factor), lambda pair: pair.baseline)
        return [[first, *(pair.treatment for pair in pairs)] for first, pairs in groups.items()]

    @cached_property
    def currency(self) -> str:
        """What arms are set side by side in: dollars, or tokens where no arm has a cost."""
        rows = self.table.rows
        if total(rows, "total_tokens") and not total(rows, "cost_usd"):
            return "total_tokens"
        return "cost_usd"

    def is_main(self, pair: Pair) -> bool:
        """Whether a pair compares modes, or levels of the leading factor."""
        return pair.factor in (MODE, self.design.factor)

    def wording(self, pair: Pair) -> Wording:
        return wording_of(pair)

    def from_(self, origin: str) -> list[Arm]:
        return [arm for arm in self.arms if arm.origin == origin]


def _baselines_first(arms: list[Arm], designs: list[Design], leading: Design) -> list[Arm]:
    """Sort arms by each factor's levels. Those that the leading design compares stand together."""
    levels = levels_of([arm.factors for arm in arms])
    orders: dict[str, Callable[[str], object]]
    orders = {name: found.index for name, found in levels.items()}
    orders |= {design.factor: design.order for design in designs}
    free = (leading.factor, *leading.nested)
    held = [name for name in levels if name not in free]
    held.sort(key=lambda name: (name == MODE, name == "executor"))

    def place(arm: Arm) -> list[object]:
        return [orders[name](arm.factors.get(name, "")) for name in (*held, leading.factor)]

    return sorted(arms, key=place)


def _started_a_task_together(pair: Pair) -> bool:
    tasks = {row["task"] for row in pair.baseline.rows}
    return any(row["task"] in tasks for row in pair.treatment.rows)
