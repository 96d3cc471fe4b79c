"""The results, with handovers, break-even sizes, rules and claims."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from planmeter.analysis.contrasts import Pair
from planmeter.analysis.intervals import ALPHA
from planmeter.analysis.looks import stopped_unplanned
from planmeter.analysis.planning.break_even_size import BreakEven, break_even
from planmeter.analysis.planning.claims import ClaimResult, check_claims
from planmeter.analysis.planning.modes import PLANNING_DESIGN, handovers_of, is_planning_pair
from planmeter.analysis.planning.rules import Rule, rule_for
from planmeter.analysis.verdict.status import Valuation, Verdict
from planmeter.factors import MODE
from planmeter.report.names import Wording
from planmeter.report.results import Results
from planmeter.report.sources.gather import Table

STATUSES = {
    "better": "planning pays",
    "worse": "planning does not pay",
    "by_size": "planning pays on larger tasks",
}


class PlanningResults(Results):
    def __init__(self, table: Table, valuation: Valuation, contrasts: Sequence[str] = ()) -> None:
        super().__init__(table, valuation, PLANNING_DESIGN, contrasts)
        known = {(pair.baseline, pair.treatment): pair for pair in self.pairs}
        found = handovers_of(self.arms)
        self.handovers = [known.get((pair.baseline, pair.treatment), pair) for pair in found]
        # --contrast executor=NAME turns the factor's own contrast round.
        self.pairs = list(dict.fromkeys(self.pairs + self.handovers))

    def differs(self, pair: Pair) -> bool:
        """An executor does nothing in a mode such as `direct`, which has no plan to hand over."""
        if pair.factor != "executor" or not pair.tasks:
            return True
        rows = pair.baseline.results + pair.treatment.results
        return any(row.get("plan_tokens") != 0 or row.get("executor_tokens") for row in rows)

    @cached_property
    def planning(self) -> list[Pair]:
        """The experiments that test planning."""
        return [pair for pair in self.live_on(MODE) if is_planning_pair(pair) and pair.tasks]

    @cached_property
    def verdicts(self) -> dict[Pair, Verdict]:
        """A rule by size replaces the verdict on all tasks, which would only reflect their mix."""
        return self.judged | {
            pair: replace(self.judged[pair], status="by_size", more_tasks=None)
            for pair, rule in self.rules.items()
            if rule.files
        }

    @cached_property
    def break_evens(self) -> dict[Pair, BreakEven]:
        return {
            pair: break_even(self.evidence[pair], self.valuation, self.judged[pair].values)
            for pair in self.planning
            if self.judged[pair].status != "withheld"
        }

    @cached_property
    def rules(self) -> dict[Pair, Rule]:
        """The rules that the verdicts bear out.

        A rule outlives the report, so it is corrected for every pair that could have made one.
        """
        found = {}
        for pair in self.break_evens:
            if any(map(stopped_unplanned, pair.treatment.rows)):
                continue
            rule = rule_for(self.evidence[pair], self.valuation, ALPHA / len(self.planning))
            if rule:
                found[pair] = rule
        paying = {pair.baseline for pair, rule in found.items() if rule.advice != "never"}
        # One way of planning that does not pay is no reason to forbid another that does.
        return {
            pair: rule
            for pair, rule in found.items()
            if rule.advice != "never" or pair.baseline not in paying
        }

    @cached_property
    def claims(self) -> list[ClaimResult]:
        return check_claims(self.arms, self.valuation) if self.from_("live") else []

    def is_main(self, pair: Pair) -> bool:
        return super().is_main(pair) or pair in self.handovers

    def wording(self, pair: Pair) -> Wording:
        if pair.factor == "executor" and not pair.contrast.baseline:
            return Wording("the planner alone", "the executor")
        usual = super().wording(pair)
        if not is_planning_pair(pair):
            return usual
        words = replace(usual, treatment="planning", treatment_wins="pay", statuses=STATUSES)
        if pair.baseline.mode == "direct":
            words = replace(words, baseline="going straight to edits")
        rule = self.rules.get(pair)
        if rule and rule.files:
            words = replace(words, condition=f"from {rule.files} files")
        return words
