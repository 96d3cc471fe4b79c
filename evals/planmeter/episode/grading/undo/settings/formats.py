"""The files that hold a test runner's settings, and restoring those settings one by one."""

import configparser
import io
import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Protocol

import yaml

from planmeter.episode.grading.undo.settings.builds import (
    BuildFormat,
    gradle_settings,
    maven_settings,
)
from planmeter.episode.grading.undo.settings.scripts import ScriptFormat
from planmeter.sandbox.protocol import File

Key = tuple[str, ...]
Table = dict[str, Any]
PARSE_ERRORS = (
    ValueError,
    TypeError,
    AttributeError,
    RecursionError,
    configparser.Error,
    yaml.YAMLError,
)
UNREADABLE = File(b"[ This file could not be parsed.\n")
_PYTEST_TABLES = {
    ("pytest",),
    ("tool:pytest",),
    ("tool", "pytest"),
    ("tool", "pytest", "ini_options"),
}
# Of these tables, only some entries are the runner's.
_ENTRIES: dict[Key, str] = {
    ("scripts",): r".*test.*|(pre|post)?(check|verify|spec)",
    ("lib",): r"test|doctest|harness",
    ("package",): r"autotests",
    ("profile",): r"test",
    ("workspace",): r"default-members",
}
# What a change that only brings tests may touch in a shared file, beside the runner's settings.
_FOR_DEVELOPMENT = re.compile(
    r"dev-?dependencies|dependency-groups|optional-dependencies|group|(options\.)?extras_require"
    r"|coverage(:.*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SettingsFormat:
    """A kind of file that is read as nested tables."""

    load: Callable[[str], Table]
    dump: Callable[[Table], str]
    tables: tuple[Key, ...] = ((),)  # those whose entries are the runner's settings
    shared: bool = False  # whether the file has another purpose too
    top_entries: str = ".*"  # those of the outermost table that are the runner's

    def settings(self, text: str) -> dict[Key, Any]:
        document, found = self.load(text), {}
        for key in self.tables:
            table = document
            for name in key:
                table = table.get(name, {})
            entries = _ENTRIES.get(key, ".*") if key else self.top_entries
            for name, value in table.items():
                if (*key, name) not in self.tables and re.fullmatch(entries, name):
                    found[*key, name] = value
        return found

    def rest(self, text: str) -> object:
        """All that is not for the tests."""
        return _without_development(self.load(self.restore("", text, self.settings(text))))

    def restore(self, before: str, after: str, keys: Collection[Key]) -> str:
        original, document = self.settings(before), self.load(after)
        for key in sorted(keys):
            if key in original:
                table_of(document, key)[key[-1]] = original[key]
            else:
                remove(document, key)
        return self.dump(document)


class Restorable(Protocol):
    @property
    def shared(self) -> bool: ...
    def settings(self, text: str) -> Mapping[Key, Any]: ...
    def restore(self, before: str, after: str, keys: Collection[Key]) -> str: ...


def table_of(document: Table, key: Key) -> Table:
    """Return the table that holds a setting, which is made if there is none."""
    for name in key[:-1]:
        document = document.setdefault(name, {})
    return document


def remove(document: Table, key: Key) -> None:
    """Remove a setting, and any table left empty, which could make a tool choose this file."""
    table = table_of(document, key)
    del table[key[-1]]
    if not table and key[:-1]:
        remove(document, key[:-1])


def _without_development(table: Table) -> Table:
    rest = {}
    for name, value in table.items():
        kept = _without_development(value) if isinstance(value, dict) else value
        if kept != {} and not _FOR_DEVELOPMENT.fullmatch(name):
            rest[name] = kept
    return rest


def _load_toml(text: str) -> Table:
    import tomlkit

    return tomlkit.parse(text).unwrap()


def _dump_toml(document: Table) -> str:
    import tomlkit

    return tomlkit.dumps(document)


def _ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    return parser


def _load_ini(text: str) -> Table:
    parser = _ini_parser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(document: Table) -> str:
    parser, text = _ini_parser(), io.StringIO()
    parser.read_dict(document)
    parser.write(text)
    return text.getvalue()


def _load_json(text: str) -> Table:
    return dict(json.loads(text or "{}"))


def _load_yaml(text: str) -> Table:
    return dict(yaml.safe_load(text) or {})


def _dump_json(document: Table) -> str:
    return json.dumps(document, indent=2) + "\n"


TOML = _load_toml, _dump_toml
INI = _load_ini, _dump_ini
JSON = _load_json, _dump_json
YAML = _load_yaml, yaml.safe_dump
Format = SettingsFormat | ScriptFormat | BuildFormat
_FORMATS: dict[str, Format] = {
    r"pyproject\.toml": SettingsFormat(
        *TOML,
        (("tool", "pytest"), ("tool", "pytest", "ini_options")),
        shared=True,
    ),
    r"setup\.cfg": SettingsFormat(*INI, (("tool:pytest",),), shared=True),
    r"package\.json": SettingsFormat(
        *JSON, (("scripts",), ("jest",), ("mocha",), ("ava",)), shared=True
    ),
    r"\.?pytest\.toml": SettingsFormat(*TOML, ((), ("pytest",))),
    r"\.?pytest\.ini|tox\.ini": SettingsFormat(*INI, ((), ("pytest",), ("tox",), ("testenv",))),
    r"(jest|node)\.config\.json|\.mocharc\.json": SettingsFormat(*JSON),
    r"\.mocharc\.ya?ml": SettingsFormat(*YAML),
    r"((jest|vitest|ava|playwright)\.config|\.mocharc)\.[cm]?[jt]s": ScriptFormat(),
    r"vite\.config\.[cm]?[jt]s": ScriptFormat(shared=True),
    r"Cargo\.toml": SettingsFormat(
        *TOML,
        ((), ("lib",), ("package",), ("profile",), ("workspace",)),
        shared=True,
        top_entries="test",
    ),
    r"pom\.xml": BuildFormat(maven_settings),
    r"build\.gradle(\.kts)?": BuildFormat(gradle_settings),
}


def format_of(path: str) -> Format | None:
    name = PurePosixPath(path).name
    return next((kind for names, kind in _FORMATS.items() if re.fullmatch(names, name)), None)


def changed_settings(path: str, before: bytes | None, file: File | None) -> set[Key]:
    """Return the runner's settings that differ. Raises one of PARSE_ERRORS."""
    kind = format_of(path)
    if not kind:
        return set()
    return differing_keys(
        kind.settings(_text(before)), kind.settings(_text(file.content if file else None))
    )


def differing_keys(old: Mapping[Key, Any], new: Mapping[Key, Any]) -> set[Key]:
    """The settings that were added, removed or changed."""
    return {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}


def only_sets_up_tests(path: str, before: bytes | None, after: bytes | None) -> bool:
    """Whether a change to a file touches nothing but the tests' settings and dependencies."""
    kind = format_of(path)
    if not kind:
        return False
    try:
        return not kind.shared or kind.rest(_text(before)) == kind.rest(_text(after))
    except PARSE_ERRORS:
        return False


def pytest_option(key: Key) -> str | None:
    """The setting's name if it is one of pytest's, which reads it from any of several files."""
    return key[-1] if key[:-1] in _PYTEST_TABLES else None


def with_original_settings(
    path: str,
    before: bytes | None,
    file: File | None,
    is_free: Callable[[Key], bool],
    follows: Callable[[str, str], bool],
) -> File | None:
    """Return the file with the runner's settings as they were, but for those that are free.

    `follows` tells whether a setting's new value only follows a move in the source.
    """
    kind = format_of(path)
    assert kind

    def undone(old: dict[Key, Any], new: dict[Key, Any]) -> set[Key]:
        return {
            key
            for key in differing_keys(old, new)
            if not is_free(key) and not follows(str(old.get(key)), str(new.get(key)))
        }

    return with_settings_undone(kind, before, file, undone)


def with_settings_undone(
    kind: Restorable,
    before: bytes | None,
    file: File | None,
    choose: Callable[[dict[Key, Any], dict[Key, Any]], set[Key]],
) -> File | None:
    """Return the file with those settings put back that `choose` picks among the old and new."""
    original = None if before is None else File(before)
    try:
        old = dict(kind.settings(_text(before)))
    except PARSE_ERRORS:  # a template, say
        return file if kind.shared else original
    try:
        if file and file.link:
            raise ValueError("a link could lead to any settings")
        after = _text(file.content if file else None)
        new = dict(kind.settings(after))
        undone = choose(old, new)
        if undone == differing_keys(old, new) and not kind.shared:
            return original
        if not undone:
            return file
        restored = kind.restore(_text(before), after, undone)
        return File(restored.encode()) if original or restored.strip() else None
    except PARSE_ERRORS:
        # What the agent broke stays broken, also for a runner whose parser is more lenient.
        return UNREADABLE if kind.shared else original


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace")
