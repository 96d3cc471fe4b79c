"""Turns tokens into dollars."""

import re
from dataclasses import dataclass
from functools import cache
from math import prod

from planmeter.events import Usage
from planmeter.models.keys import provider_for
from planmeter.models.pricing.catalog import Entry, entry_of, served_entry
from planmeter.models.pricing.usage import USUAL_TERMS, Terms
from planmeter.models.settings import ModelSettings

MILLION = 1_000_000
_COLUMNS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "write_1h": "cache_creation_input_token_cost_above_1hr",
    "write_12h": "cache_creation_input_token_cost_above_12hr",
    "explicit_read": "explicit_cache_read_input_token_cost",
    "reasoning": "output_cost_per_reasoning_token",
}
# Parts of the four counts that have a rate of their own.
_PART_OF = {
    "write_1h": "cache_write",
    "write_12h": "cache_write",
    "explicit_read": "cache_read",
    "reasoning": "output",
}
_LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True)
class Price:
    # By the prompt length above which a whole call is billed at those rates.
    tiers: dict[int, dict[str, float]]
    factors: dict[str, float]  # by premium

    def cost(self, usage: Usage, terms: Terms = USUAL_TERMS) -> float | None:
        """Return one call's cost, or None if it holds a kind of token whose rate is unknown."""
        return self._cost(dict(vars(usage)), usage.context, terms)

    def uncached_cost(self, usage: Usage, terms: Terms = USUAL_TERMS) -> float | None:
        context = usage.context
        counts = {"input": context, "cache_read": 0, "cache_write": 0, "output": usage.output}
        return self._cost(counts, context, terms)

    def _cost(self, counts: dict[str, int], context: int, terms: Terms) -> float | None:
        rates = self.tiers[max([0, *filter(context.__gt__, self.tiers)])]
        for part, count in terms.parts.items():
            counts[part] = min(count, counts[_PART_OF[part]])
            counts[_PART_OF[part]] -= counts[part]
        try:
            plain = sum([count * rates[kind] for kind, count in counts.items() if count]) / MILLION
            return float(plain * prod(map(self.factors.__getitem__, terms.premiums)))
        except KeyError:
            return None


class Pricing:
    """What a model's calls cost: by the user's rates, else the provider's own bill, else a list."""

    def __init__(self, settings: ModelSettings) -> None:
        self.price = price_of(settings)
        user_set_rates = bool(self.price and settings.price.model_dump(exclude_none=True))
        self.is_reported = provider_for(settings).reports_cost and not user_set_rates
        self.charges = self.is_reported or bool(self.price and any(self.price.tiers[0].values()))

    def costs(self, usage: Usage, terms: Terms) -> tuple[float | None, float | None]:
        """Return what one call cost, and what it would have cost with no cache."""
        cost = uncached = None
        if self.price:
            cost, uncached = self.price.cost(usage, terms), self.price.uncached_cost(usage, terms)
        if not self.is_reported or terms.billed_usd is None:
            return cost, uncached
        if usage.input == usage.context:
            return terms.billed_usd, terms.billed_usd
        if cost and uncached:  # the router may have chosen a host that is dearer than the list
            return terms.billed_usd, uncached * terms.billed_usd / cost
        return terms.billed_usd, None


def price_of(settings: ModelSettings) -> Price | None:
    """Lay the user's rates over the listed ones. None unless input and output have a rate."""
    return _price(entry_of(settings), settings.price.model_dump(exclude_none=True))


@cache
def listed_price(model: str) -> Price | None:
    """Return the list price of a model as a reply or a transcript names it."""
    return _price(served_entry(model), {})


def _price(entry: Entry, given: dict[str, float]) -> Price | None:
    given |= {part: given[whole] for part, whole in _PART_OF.items() if whole in given}
    tiers = {floor: listed | given for floor, listed in _listed_tiers(entry).items()}
    # Fast mode always costs more, so with no listed factor its price is unknown. A region may not.
    factors = {"us": 1.0, "waived": 0.0} | (entry.get("provider_specific_entry") or {})
    return Price(tiers, factors) if {"input", "output"} <= tiers[0].keys() else None


def _listed_tiers(entry: Entry) -> dict[int, dict[str, float]]:
    ranges = entry.get("tiered_pricing")
    if ranges:
        return {0: {}} | {int(tier["range"][0]): _rates(tier) for tier in ranges if "range" in tier}
    base = _rates(entry)
    # Zeros stand for self-hosting, a subscription or a router.
    if not (base.get("input") and base.get("output")):
        return {0: {}}
    steps = filter(None, map(_LONG_CONTEXT.fullmatch, entry))
    dearer = [step for step in steps if entry[step[0]] != entry[_COLUMNS["input"]]]
    return {0: base} | {int(step[2]) * 1000: _rates(entry, step[1]) for step in dearer}


def _rates(entry: Entry, suffix: str = "") -> dict[str, float]:
    found = {kind: entry.get(column + suffix) for kind, column in _COLUMNS.items()}
    rates = {kind: rate * MILLION for kind, rate in found.items() if rate is not None}
    # These are listed only where they differ. A cache that is kept longer always costs more.
    usual = {
        part: rates[_PART_OF[part]]
        for part in ("explicit_read", "reasoning")
        if _PART_OF[part] in rates
    }
    return usual | rates
