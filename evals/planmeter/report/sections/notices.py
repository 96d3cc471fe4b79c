"""What a reader must know before any number: what was run, what is missing, and the caveats."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from planmeter.analysis.contrasts import Pair
from planmeter.analysis.looks import stopped_unplanned
from planmeter.analysis.table import Row, group, is_error, numbers, task_of, text, total
from planmeter.columns import folder_of
from planmeter.metrics.scorer import ScoredRun
from planmeter.report.factors import pooling
from planmeter.report.formatting import count, dollars
from planmeter.report.names import listed, short
from planmeter.report.results import Results
from planmeter.report.sections.given import unused
from planmeter.report.sources.gather import Table
from planmeter.report.verdicts.losses import missing_rates, price_overrides, unpriced_role

ORIGINS = {
    "replay": (
        'These are "model-played" recordings with estimated tokens, replayed through the real '
        "tools and grader. They are a demonstration and no finding, so they get no verdict."
    ),
    "import": (
        "Imported work is not an experiment. People choose a mode by how hard the work is, so a "
        "difference between modes shows no cause. The report compares episodes of like size."
    ),
}
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
INEXACT = {"estimated": "estimated", "lower_bound": "only a lower bound"}
MOST_UNCORRECTED = 3  # comparisons, before the report says that they are
QUESTIONS = {
    "cost_usd": "cost",
    "total_tokens": "the number of tokens",
    "pass_rate": "the pass rate",
    "net_benefit": "the net benefit",
}
PLANNED_LOOKS = (
    "The run could stop at planned looks. Each verdict rests on a look's tasks, and the intervals "
    "of comparisons are widened so that all looks hold together at 95%."
)


def notices(results: Results) -> list[str]:
    runs = results.table.runs
    origins = {arm.origin for arm in results.arms}
    origins |= {run.manifest.source for run in runs.values()} - {"import"}  # it may hold any kind
    found = [notice for origin, notice in ORIGINS.items() if origin in origins]
    for run in runs.values():
        found += [*run.manifest.notes, *map(_early_stop, run.manifest.decisions)]
    if not runs and any(map(stopped_unplanned, results.table.rows)):
        found.append(
            "A comparison was stopped early, once one question was decided. "
            "Its intervals are optimistic."
        )
    if any(arm.last_look for arm in results.arms):
        found.append(PLANNED_LOOKS)
    lacking = results.table.missing_from_tables(results.table.rows)
    if lacking:
        found.append(
            f"A CSV comes from a run that was incomplete, by at least {count(lacking, 'episode')}."
        )
    found += [*results.kept_apart, *pooling.notices(results)]
    found += [*unfinished(results), *_price_notice(results)]
    return list(dict.fromkeys(found))


def unfinished(results: Results) -> list[str]:
    return [
        f"This run is incomplete: {run.missing:,} of {run.planned:,} episodes have no result."
        + _way_to_finish(path, run)
        for path, run in results.table.runs.items()
        if run.missing
    ]


def _way_to_finish(path: Path, run: ScoredRun) -> str:
    if run.manifest.source == "import":
        return ""
    return f" To finish it: planmeter resume {shlex.quote(str(path))}"


def _early_stop(decision: Mapping[str, object]) -> str:
    setup, answer = decision.get("setup"), decision.get("answer")
    model = f" with {setup['model']}" if isinstance(setup, dict) and setup.get("model") else ""
    question = QUESTIONS.get(str(decision.get("question")), "the result")
    relation = "about the same as" if answer == "same" else f"{answer} than"
    found = (
        f"A comparison{model} was stopped early, after {decision.get('tasks')} tasks. "
        f"One question was decided: {question} in {decision.get('treatment')} "
        f"is {relation} in {decision.get('baseline')}."
    )
    if decision.get("look"):
        return found
    return (
        f"{found} Its other figures have fixed-sample intervals, "
        "which are optimistic after an early stop."
    )


def _price_notice(results: Results) -> Iterator[str]:
    billed = (arm for arm in results.arms if arm.origin != "replay")
    counted = [row for arm in billed for row in arm.results if row.get("total_tokens") != 0]
    unpriced = [row for row in counted if row.get("cost_usd") is None]
    if not unpriced or (len(unpriced) == len(counted) and not numbers(counted, "total_tokens")):
        return
    some = f"{len(unpriced):,} of {count(len(counted), 'episode')}"
    models = sorted({text(row, unpriced_role(row)) for row in unpriced} - {""})
    if models:
        some += f" ({listed(models)})"
    notice = f"No price is known for {some}, so their cost is empty."
    yield notice if results.from_("import") else f"{notice} {_price_remedy(unpriced)}"


def _price_remedy(unpriced: list[Row]) -> str:
    why, rates = "", price_overrides(unpriced)
    if "input" not in missing_rates(unpriced):
        why = "The server reported cached tokens, which need a rate of their own. "
    return (
        f"{why}Give dollars per million tokens with planmeter report RUN {rates}, or fill in "
        "cost_usd in a CSV. Until then, their tokens stand in for it as far as they can."
    )


def period(table: Table) -> str:
    """When the work was done, as in "on 2026-04-06". A CSV says so in its column `date`."""
    dates = (ISO_DATE.match(text(row, "date")) for row in table.rows)
    days = {date[0] for date in dates if date}
    days |= {run.manifest.created[:10] for run in table.runs.values() if _ran(run)}
    known = sorted(short(day) for day in days if day)
    if not known:
        return ""
    return f"from {known[0]} to {known[-1]}" if len(known) > 1 else f"on {known[0]}"


def _ran(run: ScoredRun) -> bool:
    return run.manifest.source != "import"  # whose own date is that of the import


def bill(results: Results) -> str:
    """What the episodes cost, and the whole spend where that is more."""
    rows = results.table.rows
    parts = []
    cost = total(rows, "cost_usd")
    if cost is not None:
        all_priced = len(numbers(rows, "cost_usd")) == len(rows)
        parts.append(f"They cost {_sum_of_money(cost, all_priced)} in all.")
    runs = results.table.runs.values()
    live = [run for run in runs if run.manifest.source == "live"]
    others = [row for row in rows if not folder_of(row) or row.get("source") != "live"]
    spend = sum(run.priced_spend_usd for run in live)
    is_whole = all(run.spend_usd is not None for run in live)
    is_whole &= len(numbers(others, "cost_usd")) == len(others)
    whole = _sum_of_money(spend + (total(others, "cost_usd") or 0), is_whole)
    if spend and whole != dollars(cost):
        parts.append(f"The whole spend, with probes and cut-off attempts, was {whole}.")
    return " ".join(parts)


def _sum_of_money(usd: float, is_whole: bool) -> str:
    return dollars(usd) if is_whole else f"at least {dollars(usd)}"


def caveats(results: Results) -> Iterator[str]:
    """What qualifies the figures without overturning them."""
    yield from unused(results)
    yield from _inexact(results)
    yield from _left_out(results)
    yield from pooling.caveats(results)
    comparisons = len(_compared(results))
    if comparisons > MOST_UNCORRECTED:
        yield (
            f"The intervals are not widened for there being {comparisons} comparisons: "
            "1 in 20 misses the truth."
        )


def _compared(results: Results) -> list[Pair]:
    return [pair for factor in results.by_factor for pair in results.live_on(factor)]


def _inexact(results: Results) -> Iterator[str]:
    errors = sum(map(is_error, results.table.rows))
    if errors:
        yield (
            f"{count(errors, 'episode')} ended in error. "
            "The verdicts allow for them, and the other figures leave them out."
        )
    for arm in results.arms:
        if arm.is_limited:
            yield (
                f"Limits stopped {arm.limit_stops} of {len(arm.results)} episodes of "
                f"{results.names.arm(arm)}, so its cost is only a lower bound."
            )
    billed = (row for arm in results.arms if arm.origin != "replay" for row in arm.rows)
    accuracies = group(billed, lambda row: row.get("token_accuracy"))
    for accuracy, words in INEXACT.items():
        found = accuracies.get(accuracy)
        if found:
            tasks = listed(sorted({text(row, "task") for row in found}))
            yield f"In {count(len(found), 'episode')}, tokens and cost are {words}: {tasks}."


def _left_out(results: Results) -> Iterator[str]:
    if results.table.duplicates:
        copies = count(results.table.duplicates, "row")
        yield f"Left out as copies of episodes already counted: {copies}."
    finished = {task_of(row) for row in results.table.rows if not is_error(row)}
    versions = Counter(name for name, _ in finished)
    changed = sum(found > 1 for found in versions.values())
    if changed:
        yield f"Tasks with several versions: {changed}. Each version is paired only with itself."
    lone = {
        task
        for pair in _compared(results)
        for task, _ in pair.baseline.tasks.keys() ^ pair.treatment.tasks.keys()
    }
    if lone:  # a mistyped name ends up here too
        names = listed(sorted(lone))
        yield f"Left out of a comparison, since only one side has a result: {names}."
