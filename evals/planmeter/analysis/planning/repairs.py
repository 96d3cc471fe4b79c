"""How dear a repair round must be, in people's time, for a treatment to pay."""

from dataclasses import dataclass
from statistics import covariance, fmean

from planmeter.analysis import intervals
from planmeter.analysis.contrasts import Pair
from planmeter.analysis.curves import fieller
from planmeter.analysis.intervals import ALPHA, MIN_TASKS, Estimate, t_quantile, variance
from planmeter.analysis.power import UNSEEN_TASKS
from planmeter.analysis.verdict.accounts import accounts_of, likely


@dataclass(frozen=True)
class RepairPrice:
    """The repair rounds that a treatment saves, and the price that balances its net cost."""

    rounds_saved: Estimate
    usd: float | None = None  # None where it is not shown to save any
    bounds: tuple[float, float] | None = None


def repair_price(pair: Pair, value: float, hourly_rate: float | None) -> RepairPrice | None:
    """At one value of a solved task, for a pair that has prices."""
    (old_passes, old_spends), (new_passes, new_spends) = (
        account.read(likely) for account in accounts_of(pair, hourly_rate)
    )
    rounds = pair.by_task("repair_rounds")
    tasks = [task for task in rounds if task in old_passes and task in new_passes]
    count = len(tasks)
    if count < MIN_TASKS:
        return None
    swapped = [rounds[task][::-1] for task in tasks]
    saved = intervals.count_difference(swapped).stricter(pair.strictness)
    if saved.direction() <= 0 or saved.value is None or saved.error is None:
        return RepairPrice(saved)
    extras = intervals.differences([(old_spends[task], new_spends[task]) for task in tasks])
    gains = intervals.differences([(old_passes[task], new_passes[task]) for task in tasks])
    costs = [extra - value * gain for extra, gain in zip(extras, gains, strict=True)]
    unseen = UNSEEN_TASKS * value**2 / (count - 1)  # that only one of the arms passes
    spreads = (
        (variance(costs) + unseen) / count,
        saved.error**2,
        covariance(costs, intervals.differences(swapped)) / count,
    )
    quantile = t_quantile(1 - ALPHA * pair.strictness / 2, count - 1)
    bounds = fieller(fmean(costs), saved.value, spreads, quantile)
    return RepairPrice(saved, fmean(costs) / saved.value, bounds)
