"""Puts the first screen together, for one comparison or for many."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from planmeter.analysis.contrasts import Pair
from planmeter.analysis.table import Arm, group, text
from planmeter.factors import MODE
from planmeter.report.decision import advice
from planmeter.report.decision.best_buy import best_buys
from planmeter.report.decision.figures import figures
from planmeter.report.decision.options import QUESTIONS, option, options, subject
from planmeter.report.decision.picture import NetBenefitPicture, can_be_drawn
from planmeter.report.document import Block, Cell, Chart, Recommendation, Text, WorthControl, grid
from planmeter.report.formatting import count, percent, spent
from planmeter.report.names import in_words, short
from planmeter.report.planning import headline
from planmeter.report.planning.results import PlanningResults
from planmeter.report.sections.notices import bill, period
from planmeter.report.sections.tables import Cells
from planmeter.report.verdicts.worth import assumed, worth

MOST_COMPARISONS = 12  # the rest stand in the section of verdicts
MOST_NAMED = 4  # levels of a factor
DEMONSTRATION = "No verdict, since this is a demonstration. For one, run planmeter run model=NAME."
TWO_AT_A_TIME = (
    "Each row chooses between its two options alone, with all else as it says. "
    "A combination in another row may be better than both."
)
KINDS = {
    "better": "a clear answer",
    "worse": "a clear answer",
    "by_size": "a clear answer",
    "trade_off": "an answer that depends on what a solved task is worth",
    "same": "no difference that matters",
    "not_enough_evidence": "too little evidence",
}
SHARED = {"model": "the model", "executor": "the executor", "agent": "the agent"}


@dataclass(frozen=True)
class FirstScreen:
    results: PlanningResults

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every experiment, those on the leading factor first."""
        return [pair for factor in self.results.by_factor for pair in self.results.live_on(factor)]

    @cached_property
    def pictures(self) -> dict[Pair, NetBenefitPicture]:
        shown = self.pairs[:MOST_COMPARISONS]
        drawn = (pair for pair in shown if can_be_drawn(self.results.judged[pair]))
        found = (NetBenefitPicture(self.results, pair) for pair in drawn)
        return {picture.pair: picture for picture in found if picture.stretches}

    def charts(self) -> list[Chart]:
        return [picture.chart() for picture in self.pictures.values()]

    def question(self) -> str:
        results, factor = self.results, self.results.design.factor
        if not results.leading:
            return "How did the agent do?"
        modes = {(pair.baseline.mode, pair.treatment.mode) for pair in results.leading}
        if factor == MODE and modes == {("direct", "plan")}:
            return "Does planning first pay?"
        return QUESTIONS.get(factor, f"Which {short(factor)} pays?")

    def scope(self) -> str:
        """What was compared, on what and when, and what that cost."""
        results = self.results
        rows = results.table.rows
        if not rows:
            return ""
        compared = [self._levels(factor) for factor, pairs in results.by_factor.items() if pairs]
        tasks = count(len({text(row, "task") for row in rows}), "task")
        where = f"on {tasks}"
        shared = results.names.shared
        used = [f"{noun} {shared[column]}" for column, noun in SHARED.items() if column in shared]
        used += [shared[column] for column in ("variant",) if column in shared]
        if "agent_version" in shared:
            used.append(f"agent version {shared['agent_version']}")
        if used:
            where += f", with {in_words(used)}"
        first = f"This describes work {where}."
        if compared:
            first = f"This compares {'; and '.join(compared)}, {where}."
        attempts = f"It rests on {count(len(rows), 'episode')}, each one attempt at a task"
        when = period(results.table)
        second = f"{attempts}, made {when}." if when else f"{attempts}. Their date is not recorded."
        return " ".join(filter(None, [first, second, bill(results)]))

    def _levels(self, factor: str) -> str:
        pairs = self.results.by_factor[factor]
        names = list(dict.fromkeys(one.name for pair in pairs for one in options(pair)))
        if len(names) > MOST_NAMED:
            return f"{len(names)} choices of {short(factor)}"
        return " with ".join(names) if len(names) == 2 else in_words(names)

    def blocks(self, findings: Iterable[Text]) -> list[Block]:
        """The advice, with `findings` on all comparisons together ahead of the details."""
        if not self.pairs:
            overall = headline.overall(self.results)
            if not overall and self.results.from_("replay"):
                overall = DEMONSTRATION
            return [Text(overall, "heading")] if overall else []
        shown = self.pairs[:MOST_COMPARISONS]
        cards = [self._recommendation(pair, place) for place, pair in enumerate(shown)]
        if len(cards) == 1:
            return [*cards, *findings]
        blocks: list[Block] = [Text(line, "heading") for line in self._leads()]
        table = grid(map(self._row, shown, cards), stacks=True)
        if self._has_combinations:  # the best buy is then the answer, so it comes first
            blocks += [*self._control(), Text(TWO_AT_A_TIME, "aside"), *table, *findings]
        else:
            blocks += [*findings, *self._control(), *table]
        if len(self.pairs) > len(shown):
            more = count(len(self.pairs) - len(shown), "more comparison")
            blocks.append(Text(f"The section Verdicts has {more}.", "aside"))
        return [*blocks, *cards]

    @property
    def _has_combinations(self) -> bool:
        return len({pair.factor for pair in self.pairs}) > 1

    def _control(self) -> list[Block]:
        pictures = [one for one in self.pictures.values() if one.currency == "cost_usd"]
        if not pictures:
            return []
        readings = {}
        # Net benefits can be ranked only if all are over one baseline, on the same tasks.
        grounds = {(pair.baseline, pair.factor, frozenset(pair.tasks)) for pair in self.pairs}
        values = sorted(set.intersection(*(set(picture.verdicts) for picture in pictures)))
        if len(grounds) == 1 and len(pictures) == len(self.pairs):
            readings = {value: _favourite(pictures, value) for value in values}
        elif self._has_combinations and len(pictures) == len(self.pairs):
            readings = best_buys(self.results, self.pairs, values)
        return [WorthControl(pictures[0].start, readings)]

    def _recommendation(self, pair: Pair, place: int) -> Recommendation:
        return Recommendation(
            anchor=f"comparison-{place + 1}",
            subject=subject(self.results, pair),
            advice=advice.what_to_do(self.results, pair),
            reasons=advice.reasons(self.results, pair),
            figures=figures(self.results, pair),
            picture=self.pictures.get(pair),
            folded=place > 0,
        )

    def _leads(self) -> list[str]:
        """What to do on each factor, where its comparisons agree. Or else how they came out."""
        families = group(self.pairs, lambda pair: pair.factor).values()
        agreed = list(filter(None, map(self._agreed, families)))
        if len(agreed) == len(families):
            return agreed
        statuses = (self.results.verdicts[pair].status for pair in self.pairs)
        kinds = Counter(KINDS.get(status, "no verdict") for status in statuses)
        if len(kinds) == 1:
            return [*agreed, f"Each of the {len(self.pairs)} comparisons gives {min(kinds)}."]
        parts = [
            f"{times} {'gives' if times == 1 else 'give'} {kind}"
            for kind, times in kinds.most_common()
        ]
        return [*agreed, f"Of {len(self.pairs)} comparisons, {in_words(parts)}."]

    def _agreed(self, pairs: list[Pair]) -> str:
        said = {advice.what_to_do(self.results, pair) for pair in pairs}
        first = next(iter(said))
        if len(said) == 1 and first.tone == "decided" and len(pairs) == 1:
            return f"{first.text}."
        if len(said) == 1 and first.tone == "decided":
            every = "Both" if len(pairs) == 2 else f"All {len(pairs)}"
            return f"{first.text}. {every} comparisons of it agree."
        best = self._best(pairs)
        if best is None:
            return ""
        command, verdict = option(best, pairs[0].factor).command, self.results.verdicts[pairs[0]]
        if verdict.net is not None:
            command += f" if a solved task is worth {assumed(verdict)}"
        return f"{command}. It beat each of the others."

    def _best(self, pairs: list[Pair]) -> Arm | None:
        """The arm that was shown to beat every other one, if there is such an arm."""
        arms = {arm for pair in pairs for arm in (pair.baseline, pair.treatment)}
        wins = Counter(
            (pair.baseline, pair.treatment)[advice.WINNERS[verdict.status]]
            for pair, verdict in self.results.verdicts.items()
            if verdict.status in advice.WINNERS and {pair.baseline, pair.treatment} <= arms
        )
        return next((arm for arm, times in wins.items() if times == len(arms) - 1), None)

    def _row(self, pair: Pair, card: Recommendation) -> Cells:
        verdict = self.results.verdicts[pair]
        doubt = ""
        if self.results.survives_correction.get(pair) is False:
            doubt = "(among this many comparisons, that could be chance)"
        row: Cells = {
            "Comparison": Cell(card.subject, address=f"#{card.anchor}"),
            "What to do, of these two": Cell(card.advice.text, doubt, card.advice.tone),
        }
        picture = self.pictures.get(pair)
        if picture and picture.currency == "cost_usd":
            reading = picture.reading(picture.start).heading
            row["Of these two, at a given worth"] = Cell(reading, follows=card.anchor)
        if card.figures:
            row[advice.PASS_RATE] = " against ".join(map(percent, reversed(pair.pass_rates)))
        levels = advice.spend_levels(verdict)
        if card.figures and levels and verdict.currency:
            spends = (spent(level, verdict.currency) for level in reversed(levels))
            row[advice.SPEND[verdict.currency]] = " against ".join(spends)
        return row


def _favourite(pictures: list[NetBenefitPicture], value: float) -> str:
    """The option with the highest estimate of net benefit, unless a verdict is withheld."""
    estimates = {options(pictures[0].pair)[0].name: 0.0}
    for picture in pictures:
        net = picture.verdicts[value].net
        if net is None:
            return ""
        estimates[options(picture.pair)[1].name] = net.estimate
    best = max(estimates, key=estimates.__getitem__)
    return (
        f"At {worth(value, 'cost_usd')}, the best estimate favours {best} over all the others. "
        "The rows below say which gaps are clear of chance."
    )
