"""Says what the figures pool, and what differs between two arms besides the factor compared."""

import shlex
from collections.abc import Iterator
from functools import cache

from planmeter.analysis.contrasts import Pair
from planmeter.analysis.table import Arm, group, text
from planmeter.columns import COLUMNS, folder_of
from planmeter.factors import MODE, OWN_COLUMN
from planmeter.report.names import listed, short
from planmeter.report.results import Results
from planmeter.report.sources.confounds import comparable, recorded_settings
from planmeter.report.sources.gather import own_columns

MOST_LEVELS = 12  # a column with more values is an id or a measurement
MOST_NOTICES = 5
# planmeter's own columns that are fixed before an episode starts. The others are its results.
GIVEN = (*OWN_COLUMN, "variant", "repeat", "source", "settings", "served_model", "fixture", "kind")
OF_THE_TASK = ("size", "concerns", "graded_by")


def notices(results: Results) -> Iterator[str]:
    for column, values in _like_factors(results).items():
        yield _pooling_notice(results, column, values)
    for column, others in results.selection.entangled.items():
        if others:
            yield (
                f"A value of {short(column)} comes with its own {listed(others)}, "
                "so the effect shown is that of all of them together."
            )
        if column in COLUMNS and column not in (*GIVEN, *OF_THE_TASK):
            yield (
                f"The column {column} is a result of the episodes, and was not assigned to them. "
                "So no comparison here shows a cause."
            )
    yield from _unlike_runs(results)


def caveats(results: Results) -> Iterator[str]:
    noticed = _like_factors(results)
    others = [column for column in _pooled(results) if column not in noticed]
    if others:
        yield (
            f"The figures pool over these columns, which vary: {listed(others)}. "
            "To compare on one, report with --contrast COLUMN."
        )


def _pooled(results: Results) -> dict[str, list[str]]:
    """The values of each of a CSV's own columns that varies, and was not asked for.

    Only a few more than a factor would have are gathered, since a table may be large.
    """
    rows = results.table.rows
    pooled = {}
    for column in own_columns(rows):
        values: dict[str, None] = {}
        for row in rows:
            values[text(row, column)] = None
            if len(values) > MOST_LEVELS:
                break
        if len(values) > 1 and column not in results.selection.asked:
            pooled[column] = list(values)
    return pooled


def _like_factors(results: Results) -> dict[str, list[str]]:
    """The pooled columns that have few values, and several of them on one task."""
    rows = results.table.rows
    few = {name: found for name, found in _pooled(results).items() if len(found) <= MOST_LEVELS}
    tasks = group(rows, lambda row: row["task"]).values() if few else []
    found: dict[str, list[str]] = {}
    for column, values in few.items():
        if len(found) == MOST_NOTICES:
            break
        if any(len({row.get(column) for row in task}) > 1 for task in tasks):
            found[column] = values
    return found


def _pooling_notice(results: Results, column: str, values: list[str]) -> str:
    shown = listed([value or "empty" for value in values])
    found = f"The column {short(column)} varies ({shown}), and the figures pool its values."
    if all(len({row.get(column) for row in arm.rows}) == 1 for arm in results.arms):
        return (
            f"The column {short(column)} differs between the arms ({shown}), "
            "so their effects include its own."
        )
    option = f"--contrast {shlex.quote(short(column))}"
    return f"{found} To keep them apart and see its effect, report with {option}."


def _unlike_runs(results: Results) -> Iterator[str]:
    """Arms from separate runs may differ in settings that no column shows, such as a limit."""
    if len(results.table.runs) < 2:
        return

    @cache
    def settings(arm: Arm) -> dict[str, str]:
        folder = next(filter(None, map(folder_of, arm.results)), None)
        return recorded_settings(folder) if folder else {}

    for factor in results.by_factor:
        unlike = {
            name
            for pair in results.live_on(factor)
            if factor != MODE  # modes with unlike settings are never paired
            for name in _unlike(
                pair, *comparable(settings(pair.baseline), settings(pair.treatment))
            )
        }
        if unlike:
            yield (
                f"The arms that differ in {short(factor)} also differ in {listed(sorted(unlike))}, "
                "so the effect shown is that of all of them together."
            )


def _unlike(pair: Pair, baseline: dict[str, str], treatment: dict[str, str]) -> list[str]:
    if not baseline or not treatment:
        return []
    own = pair.factor.replace("agent_version", "agent").replace("served_model", "model")
    names = (name for name in baseline | treatment if name.split(".")[0] != own.split(".")[0])
    return [name for name in names if baseline.get(name) != treatment.get(name)]
