"""Finds the files that hold a linter's settings, and reads them."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from planmeter.episode.grading.undo.linters.tools import Linter
from planmeter.episode.grading.undo.settings.formats import (
    INI,
    JSON,
    PARSE_ERRORS,
    TOML,
    YAML,
    Key,
    Table,
    remove,
    table_of,
)

TEXT = "(text)"  # the one setting of a file that is not read as tables
_SHARED = re.compile(r"pyproject\.toml|setup\.cfg|tox\.ini|package\.(json|yaml)|Cargo\.toml")
_OPTION = r"\s(?:-[cp]|--(?:(?:config|settings|rc)(?:-?file|-path)?|ini|baseline|project|build))"
_NAMED_BY_COMMAND = re.compile(rf"""{_OPTION}[ =]['"]?([\w./-]+)""")
_NAMED_BY_SETTINGS = re.compile(
    r"""(?:\b(?:extends?|inherit_from)|"path)['"]? *[:=]\s*(\[[^]]*]|\S+)"""
    r"""|\b(?:from|import|require)[ (]+['"](\.[^'"]+)"""
)
# Any other file that a command or a setting names may be the product.
_LIKE_SETTINGS = re.compile(
    r"(\.(jsonc?|toml|ya?ml|ini|cfg)|rc|flake8)$"
    r"|^(?!src/|lib/).*(lint|prettier|rules|\.config)[^/]*\.[cm]?[jt]s$"
)
_STRING = r'("(?:\\.|[^"\\])*")'


def _load_commented(text: str) -> Table:
    """JSON with comments and trailing commas."""
    bare = re.sub(rf"{_STRING}|//.*|/\*(?s:.*?)\*/", r"\1", text)
    return JSON[0](re.sub(rf"{_STRING}|,(?=\s*[}}\]])", r"\1", bare).strip())


def _load_rc(text: str) -> Table:
    try:
        return _load_commented(text)
    except json.JSONDecodeError:
        return YAML[0](text)


_SYNTAXES: dict[str, tuple[Callable[[str], Table], Callable[[Table], str]]] = {
    r"\.toml$": TOML,
    r"\.(ini|cfg)$|\.flake8$|pylintrc$|\.importlinter$": INI,
    r"\.jsonc?$": (_load_commented, JSON[1]),
    r"\.ya?ml$": YAML,
    r"\.(eslint|prettier|stylelint)rc$": (_load_rc, JSON[1]),
    "": (lambda text: {TEXT: text} if text else {}, lambda table: table.get(TEXT, "")),
}


@dataclass(frozen=True)
class LinterFormat:
    """A file in which every value that `owns` accepts is a setting, however deep it lies."""

    load: Callable[[str], Table]
    dump: Callable[[Table], str]
    owns: Callable[[Key], object]
    shared: bool

    def settings(self, text: str) -> dict[Key, Any]:
        return {key: value for key, value in leaves(self.load(text)) if self.owns(key)}

    def restore(self, before: str, after: str, keys: Collection[Key]) -> str:
        original, document = self.settings(before), self.load(after)
        for key in set(keys) - original.keys():
            remove(document, key)
        for key in sorted(original.keys() & set(keys)):
            table = table_of(document, key)
            table[key[-1]] = table.get(key[-1], {}) if original[key] == {} else original[key]
        return self.dump(document)


def leaves(table: Table, above: Key = ()) -> Iterator[tuple[Key, Any]]:
    """An empty table is one too, since it may make a tool choose this file over another."""
    for name, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, name))
        else:
            yield (*above, name), value


def format_for(linter: Linter, path: str, original: str = "") -> LinterFormat:
    """A linter's own file is taken as text if the original is more than plain tables."""
    load, dump = next(syntax for ending, syntax in _SYNTAXES.items() if re.search(ending, path))
    if _SHARED.fullmatch(posixpath.basename(path)):
        return LinterFormat(load, dump, linter.has_section, shared=True)
    owned = re.compile(linter.strictness or ".*", re.DOTALL)
    kind = LinterFormat(
        load, dump, lambda key: owned.fullmatch(".".join(key)), shared=bool(linter.strictness)
    )
    try:
        kind.settings(original)
    except PARSE_ERRORS:
        return kind if kind.shared else LinterFormat(*_SYNTAXES[""], bool, shared=False)
    return kind


def is_ignore_file(linter: Linter, path: str) -> bool:
    return bool(re.fullmatch(linter.ignore_files, posixpath.basename(path)))


def has_its_name(linter: Linter, path: str) -> bool:
    is_shared = linter.section and _SHARED.fullmatch(posixpath.basename(path))
    is_own = re.search(f"/(?:{linter.files})$", f"/{path}")
    return bool(is_shared or is_own or is_ignore_file(linter, path))


def files_read(linter: Linter, commands: str, texts: Mapping[str, str]) -> set[str]:
    """The files that the linter finds by name, that a command gives it, or that those extend."""
    found = {path for path in texts if has_its_name(linter, path)}
    for command in filter(linter.is_run_by, re.split(r"[;&|\n]", commands)):
        for name in filter(_LIKE_SETTINGS.search, _NAMED_BY_COMMAND.findall(command)):
            ending = "/" + posixpath.normpath(name)
            found |= {path for path in texts if f"/{path}".endswith(ending)}
    pending = list(found)
    while pending:
        path = pending.pop()
        extended = extended_by(path, texts) - found
        found |= extended
        pending += extended
    return found


def extended_by(path: str, texts: Mapping[str, str]) -> set[str]:
    text = re.sub(r"(?m)^\s*(#|//).*", "", texts[path])
    names = re.findall(r"[\w./-]+", " ".join(map("".join, _NAMED_BY_SETTINGS.findall(text))))
    places = {posixpath.normpath(posixpath.join(posixpath.dirname(path), one)) for one in names}
    files = {place + ending for place in places for ending in ("", ".js", ".json")}
    return {file for file in files if file in texts and _LIKE_SETTINGS.search(file)}
