"""Keeps apart the episodes that bear one set-up's or one mode's name, but were not run alike."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import JsonValue

from planmeter.analysis.table import group, setup_of, text
from planmeter.columns import Row, folder_of, make_row
from planmeter.events import EpisodeStarted
from planmeter.models.settings import MODEL_ROLES
from planmeter.runs.folder import attempts, read_events

Split = tuple[list[Row], list[str]]  # the rows in their order, some renamed, and notices of that
UNRECORDED = "unrecorded"  # the first release's episodes hold no rates, even if they had some
_DIGESTS = re.compile(r"([0-9a-f]{8})_([0-9a-f]{8})")


def keep_apart(rows: Sequence[Row]) -> Split:
    """The rows with what differs added to their `variant` or `mode`, and notices that say so."""
    renamed, about_settings = _in_each_setup(rows, _by_settings)
    renamed, about_models = _in_each_setup(renamed, _by_served_model)
    return renamed, about_settings + about_models


def recorded_settings(folder: Path) -> dict[str, str]:
    """A stored episode's settings, by their dotted names."""
    started = read_events(attempts(folder)[-1])[0]
    if not isinstance(started, EpisodeStarted):
        return {}
    settings = dict(_flat(started.settings, ""))
    for role in MODEL_ROLES:
        model = started.settings.get(role)
        if isinstance(model, dict) and "price" not in model:
            settings[f"{role}.price"] = UNRECORDED
    return settings


def comparable(*sides: Mapping[str, str]) -> list[dict[str, str]]:
    """Each side's settings, without those that any side did not record."""
    unknown = tuple(name for side in sides for name in side if side[name] == UNRECORDED)
    return [{name: side[name] for name in side if not name.startswith(unknown)} for side in sides]


def _flat(value: JsonValue, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(inner, f"{name}.{key}".lstrip("."))
    elif isinstance(value, float):
        yield name, str(value).removesuffix(".0")
    elif value is not None:
        yield name, str(value)


def _in_each_setup(rows: Sequence[Row], split: Callable[[list[Row]], Split]) -> Split:
    renamed = list(rows)
    notices = []
    for indices in group(range(len(rows)), lambda index: setup_of(rows[index])).values():
        own_rows, own_notices = split([rows[index] for index in indices])
        notices += own_notices
        for index, row in zip(indices, own_rows, strict=True):
            renamed[index] = row
    return renamed, notices


def _digests(row: Row) -> tuple[str, str]:
    """The digests of a row's shared settings and of its mode's own.

    Both are empty where `settings` holds something else, as a CSV's own column may.
    """
    found = _DIGESTS.fullmatch(text(row, "settings"))
    return (found[1], found[2]) if found else ("", "")


def _by_settings(rows: list[Row]) -> Split:
    """Split a set-up whose episodes differ in the settings that they share, or in a mode's own."""
    digests = [_digests(row) for row in rows]
    folders: dict[str, Path | None] = {}
    versions: dict[tuple[str, str], set[str]] = {}  # of each mode, under each shared digest
    for row, (shared, own) in zip(rows, digests, strict=True):
        if not shared:
            continue
        if shared not in folders:
            folders[shared] = folder_of(row)
        versions.setdefault((shared, text(row, "mode")), set()).add(own)
    labels = _labels(folders) if len(folders) > 1 else {}
    split_modes = [key for key, found in versions.items() if len(found) > 1]

    renamed = []
    for row, (shared, own) in zip(rows, digests, strict=True):
        if shared in labels:
            row = _with_variant(row, labels[shared])
        if (shared, text(row, "mode")) in split_modes:
            row = make_row(row, mode=f"{row['mode']} ({own})")
        renamed.append(row)

    notices = []
    if labels:
        notices.append(
            f"Episodes of {text(rows[0], 'model')} ran with different settings, "
            "and are kept apart as set-ups."
        )
    for _, mode in split_modes:
        notices.append(
            f"The mode {mode} ran with different settings, and is kept apart as several modes."
        )
    return renamed, notices


def _labels(folders: Mapping[str, Path | None]) -> dict[str, str]:
    """For each digest, the settings that set it apart. A CSV knows only the digest itself."""
    known = {digest: recorded_settings(folder) for digest, folder in folders.items() if folder}
    known = dict(zip(known, comparable(*known.values()), strict=True))
    names = {name for settings in known.values() for name in settings}
    differing = []
    for name in sorted(names):
        values = {settings.get(name) for settings in known.values()}
        if len(values) > 1 and not name.startswith("mode."):
            differing.append(name)
    labels = {
        digest: " ".join(f"{name}={settings.get(name, 'null')}" for name in differing)
        for digest, settings in known.items()
    }
    if len(set(labels.values())) == len(folders):
        return labels
    return {digest: f"settings={digest}" for digest in folders}


def _by_served_model(rows: list[Row]) -> Split:
    """Split a set-up that several models served, as when an alias moves or a port is reused."""
    served = Counter(text(row, "served_model") for row in rows if row.get("served_model"))
    names = [name for listed in served for name in listed.split()]
    has_executor = bool(rows[0].get("executor"))
    if len(served) < 2 or (has_executor and len(set(names)) <= 2):
        return rows, []
    tally = "; ".join(f"{name} in {episodes:,}" for name, episodes in served.most_common(5))
    finding = f"Several models answered as {text(rows[0], 'model')} (by episodes: {tally})."
    # Where episodes mix models, the longer ones would sort apart, and with them the planning modes.
    if has_executor or len(set(names)) < len(names):
        return rows, [f"{finding} Its figures mix them."]
    [(commonest, _)] = served.most_common(1)
    renamed = [
        _with_variant(row, f"served_model={row.get('served_model') or commonest}") for row in rows
    ]
    return renamed, [f"{finding} Each is a set-up of its own here."]


def _with_variant(row: Row, label: str) -> Row:
    return make_row(row, variant=f"{text(row, 'variant')} {label}".lstrip())
