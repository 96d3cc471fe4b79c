"""The settings in which BASE and NEW differ."""

from planmeter.analysis.table import Row, group, text
from planmeter.columns import FOLDER, SETUP, folder_of
from planmeter.report.names import short
from planmeter.report.sources.confounds import UNRECORDED, recorded_settings
from planmeter.report.sources.gather import Table
from planmeter.report.sources.stored import read_design

ARM = (*SETUP, "mode")
FIRST_RELEASE = "0.1.0"


def differences(base: list[Row], new: list[Row], *, stored: bool) -> list[tuple[str, str, str]]:
    """Each setting's name, and its values in BASE and in NEW. `stored` says that both are runs."""
    before, after = _settings(base), _settings(new)
    names = [name for name in before if name in after]
    if stored:  # the settings themselves are known, so their digest adds nothing
        names = [name for name in before | after if name != "settings"]
    unknown = tuple(name for side in (before, after) for name in side if UNRECORDED in side[name])
    return [
        (name, _listed(before.get(name)), _listed(after.get(name)))
        for name in names
        if before.get(name) != after.get(name) and not name.startswith(unknown)
    ]


def harness_differences(base: Table, new: Table) -> list[tuple[str, str, str]]:
    """The same for planmeter itself, whose prompts can move a result, where both sides tell."""
    before, after = _harness(base), _harness(new)
    return [
        (name, _listed(before[name]), _listed(after[name]))
        for name in before
        if name in after and before[name] != after[name]
    ]


def measuring_releases(rows: list[Row]) -> set[str]:
    """The releases whose definitions gave these rows their values. Other tools' rows have none."""
    return set(map(_measuring_release, rows)) - {""}


def _measuring_release(row: Row) -> str:
    """The first release did not record itself, and is known by its columns."""
    later_columns = ("planmeter_version", "plan_reader", "abandoned_attempts", FOLDER)
    if "call_likeness" in row and row.keys().isdisjoint(later_columns):
        return FIRST_RELEASE
    return text(row, "planmeter_version")


def _harness(table: Table) -> dict[str, set[str]]:
    releases = measuring_releases(table.rows)
    found = {"measured by planmeter": releases} if releases else {}
    for design in filter(None, map(read_design, table.runs)):
        for name, value in design.harness.items():
            found.setdefault(name, set()).add(value)
    return found


def _listed(values: set[str] | None) -> str:
    return short(", ".join(sorted(values or ()))) or "none"


def _settings(rows: list[Row]) -> dict[str, set[str]]:
    """The values that each setting takes, in the columns and in a stored episode of each arm."""
    columns = (*ARM, "served_model", "source", "settings")
    settings = {column: {text(row, column) for row in rows} - {""} for column in columns}
    if not settings["settings"]:
        del settings["settings"]
    arms = group(rows, lambda row: tuple(text(row, column) for column in ARM))
    for folder in filter(None, (folder_of(arm[0]) for arm in arms.values())):
        for name, value in recorded_settings(folder).items():
            settings.setdefault(name, set()).add(value)
    return settings
