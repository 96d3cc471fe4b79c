"""Says what each arm lost, what that cost, and what to run about it."""

import shlex
from collections.abc import Sequence

from planmeter.analysis.table import Row, group, numbers, text
from planmeter.analysis.verdict.losses import Loss
from planmeter.analysis.verdict.status import Verdict
from planmeter.columns import folder_of
from planmeter.report.formatting import amount, count, dollars
from planmeter.report.names import short
from planmeter.report.results import Results

CAUSES = {
    "errors": "errors",
    "interrupted": "cut-off episodes",
    "refused": "the provider's refusals",
    "crashed": "crashes of the agent's program",
    "limits": "limit stops",
    "ungraded": "episodes with no grade",
    "abandoned": "episodes with abandoned attempts",
    "prices": "episodes with no price",
    "lower_bounds": "episodes whose spend is only a lower bound",
}
FATES = {  # each follows a count of episodes
    "errors": "that ended in error",
    "interrupted": "cut off before the end",
    "refused": "that the provider refused",
    "crashed": "in which the agent's program crashed",
    "limits": "stopped at a limit",
    "ungraded": "with no grade",
    "abandoned": "with abandoned attempts",
    "prices": "with no price",
    "lower_bounds": "whose spend is only a lower bound",
}
REMEDIES = {  # those that are the same for any rows
    "refused": "Reword or leave out the refused tasks, and start a new run with planmeter run.",
    "crashed": (
        "Mend the crashes' cause, or raise agent.silent_seconds if the program was only slow, "
        "and start a new run with planmeter run."
    ),
    "ungraded": "Fill in their outcome.",
    "abandoned": (
        "Their spend stays on the bill, and a second try may have passed where the first "
        "would have failed. Mend the cause, and start a new run with planmeter run."
    ),
    "lower_bounds": "Fill in their whole cost_usd and token_accuracy, or start a new run.",
}
SETTINGS = {  # by `stop`
    **{
        stop: f"limits.{stop}"
        for stop in ("turns", "tokens", "cost_usd", "seconds", "command_seconds")
    },
    "context": "limits.context_tokens (or a model with a larger window)",
    "disk": "sandbox.disk_mb",
    "memory": "sandbox.memory_mb",
    "processes": "sandbox.processes",
}


def why_withheld(results: Results, verdict: Verdict) -> str:
    found = f"What is missing could have decided the result: {_listed(results, verdict)}."
    return f"{found} {remedies(verdict)}"


def remedies(verdict: Verdict) -> str:
    found = (
        _remedy(cause, [row for loss in losses for row in loss.rows])
        for cause, losses in group(verdict.losses, lambda loss: loss.cause).items()
    )
    return " ".join(dict.fromkeys(found))


def unpriced_role(row: Row) -> str:
    """Whose price an episode lacks. Only once the executor has one can the row tell of the rest."""
    lacks = row.get("executor_tokens") and row.get("executor_cost_usd") is None
    return "executor" if lacks and row.get("executor") != row.get("model") else "model"


def missing_rates(unpriced: Sequence[Row]) -> list[str]:
    cached = [
        kind for kind in ("cache_read", "cache_write") if any(numbers(unpriced, f"{kind}_tokens"))
    ]
    if cached and all(row.get("uncached_cost_usd") is not None for row in unpriced):
        return cached
    return ["input", "output", *cached]


def price_overrides(unpriced: Sequence[Row]) -> str:
    return " ".join(
        f"{role}.price.{kind}=DOLLARS"
        for role, rows in group(unpriced, unpriced_role).items()
        for kind in missing_rates(rows)
    )


def counted(results: Results, verdict: Verdict) -> str:
    """For a verdict that stands in spite of its losses."""
    if not verdict.losses:
        return ""
    return f"The verdict allows for {_listed(results, verdict)}."


def in_brief(verdict: Verdict, preposition: str) -> str:
    """How many episodes were lost to each cause, in both arms together."""
    causes = group(verdict.losses, lambda loss: loss.cause)
    counts = {cause: sum(len(loss.rows) for loss in found) for cause, found in causes.items()}
    parts = [f"{count(times, 'episode')} {FATES[cause]}" for cause, times in counts.items()]
    return f", and {preposition} ".join(parts)


def _listed(results: Results, verdict: Verdict) -> str:
    parts = []
    for cause, losses in group(verdict.losses, lambda loss: loss.cause).items():
        arms = "; ".join(_in_arm(results, loss, verdict.currency) for loss in losses)
        parts.append(f"{CAUSES[cause]} ({arms})")
    return "; ".join(parts)


def _in_arm(results: Results, loss: Loss, currency: str | None) -> str:
    found = f"{len(loss.rows):,} in {results.names.arm(loss.arm)}"
    cost, tokens = loss.spend("cost_usd"), loss.spend("total_tokens")
    if tokens and (not cost or currency == "total_tokens"):
        return f"{found}, on {amount(tokens)} tokens"
    if cost is None and loss.cause == "errors":
        return f"{found}, whose spend is unknown"
    return f"{found}, at a cost of {dollars(cost)}" if cost else found


def _remedy(cause: str, rows: Sequence[Row]) -> str:
    folders = map(folder_of, rows)
    runs = sorted({shlex.quote(str(folder.parent.parent)) for folder in folders if folder})
    resume = "; ".join(f"planmeter resume {run}" for run in runs or ["RUN"])
    if cause == "errors":
        return f"Mend the errors' cause, then run them again: {resume}"
    if cause == "interrupted":
        return f"Finish the cut-off episodes: {resume}"
    if cause == "limits":
        stops = sorted({short(text(row, "stop")) for row in rows})
        limits = ", ".join(SETTINGS.get(stop, f"limit for {stop}") for stop in stops)
        return f"Run again with a higher {limits}."
    if cause == "prices":
        commands = "; ".join(f"planmeter report {run} {price_overrides(rows)}" for run in runs)
        return f"Give the price: {commands}" if runs else "Fill in their cost_usd."
    return REMEDIES[cause]
