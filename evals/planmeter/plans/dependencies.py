"""Which files declare a project's dependencies, and what a change does to those."""

import json
import re
import tomllib
from collections.abc import Iterable
from posixpath import basename
from typing import Any
from xml.etree import ElementTree

from planmeter.events import FileChange

MAX_LINE = 500

_PIP_FILE = re.compile(
    r"(?:^|/)(?:[\w.-]{0,40}requirements[\w.-]{0,40}|requirements/[\w.-]+)\.(?:txt|in)$"
)
_ONLY_DEPENDENCIES = ("go.mod", "Gemfile", "Pipfile")
_ALSO_SETTINGS = ("package.json", "composer.json", "pyproject.toml", "setup.py", "Cargo.toml")
_VERSIONED = re.compile(
    r"""\s*(?:
        "(?!(?:version|node|npm|pnpm|yarn)")[@\w./-]+":\ *"[~^<>=]*\d  # package.json
        | "[\w.\[\],-]+\ ?[<>=~]=  # pyproject.toml
        | (?![\w-]*version\ |edition|resolver|requires|python\ )  # settings, not packages
          [\w-]+\ =\ (?:"[~^]?\d|\{\ version)  # Poetry, Cargo
    )""",
    re.VERBOSE,
)
_PACKAGE_WORD = re.compile(r"@[\w.-]+/[\w.-]+|[\w.-]+")
_GO_VERSION = re.compile(r"\.v\d+$")
_SEPARATORS = re.compile(r"[-_.]+")
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*($|[\[=<>!~;@#(\\])")
_GO_MODULE = re.compile(
    r"^(?:require)?[ \t]*(\S+) v\d\S*+(?![ \t]*(?:// indirect|=>))", re.MULTILINE
)
_GRADLE_ARTIFACT = re.compile(r"""["'][\w.-]+:([\w.-]+)(?::[^"'\s]*)?["']""")
_CARGO_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")
_NODE_TABLES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


def canonical(package: str) -> str:
    return _SEPARATORS.sub("-", package).lower()


def packages_in(text: str) -> set[str]:
    """Each word of a text, as the package that it would name. Go's `yaml.v3` is `yaml`."""
    words = {word.strip(".") for word in _PACKAGE_WORD.findall(text)}
    return {canonical(_GO_VERSION.sub("", word)) for word in words}


def lists_dependencies(path: str) -> bool:
    """Whether a file holds nothing but dependencies, so that any change to it alters them."""
    return _PIP_FILE.search(path) is not None or basename(path) in _ONLY_DEPENDENCIES


def alters_dependencies(change: FileChange) -> bool:
    """Whether a change adds or removes a package, or touches a line that gives its version."""
    before, after = _dependencies(change)
    if lists_dependencies(change.path) or before != after:
        return True
    if basename(change.path) not in _ALSO_SETTINGS:
        return False
    return any(_VERSIONED.match(line[:MAX_LINE]) for line in (*change.added, *change.removed))


def added_dependencies(change: FileChange) -> set[str]:
    """The packages that are new. A new version of a package is no new dependency."""
    before, after = _dependencies(change)
    return after - before


def changed_dependencies(change: FileChange) -> set[str]:
    """The packages that were added or removed, or else those whose lines changed."""
    before, after = _dependencies(change)
    if before != after or not after:
        return before ^ after
    return after & packages_in(" ".join(change.added))


def _dependencies(change: FileChange) -> tuple[set[str], set[str]]:
    """A manifest's packages before and after. Only a requirements file needs no texts."""
    if _PIP_FILE.search(change.path):
        before = _requirements([*(change.before or "").splitlines(), *change.removed])
        return before, (before - _requirements(change.removed)) | _requirements(change.added)
    read = _READERS.get(basename(change.path))
    if not read or change.after is None or (change.before is None and change.status != "created"):
        return set(), set()
    try:
        before = read(change.before) if change.before else set()
        return before, read(change.after)
    except (ValueError, TypeError, AttributeError, RecursionError, ElementTree.ParseError):
        return set(), set()  # the agent left the manifest broken


def _requirements(lines: Iterable[Any]) -> set[str]:
    matches = (_REQUIREMENT.match(line) for line in lines if isinstance(line, str))
    return {canonical(found[1]) for found in matches if found}


def _pyproject(text: str) -> set[str]:
    content = tomllib.loads(text.removeprefix("\ufeff"))
    project, poetry = content.get("project", {}), content.get("tool", {}).get("poetry", {})
    groups = [
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *content.get("dependency-groups", {}).values(),
        *(table.get("dependencies", {}) for table in (poetry, *poetry.get("group", {}).values())),
    ]
    return _requirements(line for group in groups for line in group) - {"python"}


def _package_json(text: str) -> set[str]:
    content = json.loads(text.removeprefix("\ufeff"))
    return {canonical(package) for table in _NODE_TABLES for package in content.get(table, {})}


def _go_mod(text: str) -> set[str]:
    """The required modules, named as in code: `github.com/go-chi/chi/v5` is `chi`."""
    modules = (re.sub(r"[/.]v\d+$", "", module) for module in _GO_MODULE.findall(text))
    return {canonical(module.rpartition("/")[2]) for module in modules}


def _cargo_toml(text: str) -> set[str]:
    content = tomllib.loads(text.removeprefix("\ufeff"))
    owners = [content, content.get("workspace", {}), *content.get("target", {}).values()]
    tables = [owner.get(table, {}) for owner in owners for table in _CARGO_TABLES]
    return {canonical(crate) for table in tables for crate in table}


def _pom(text: str) -> set[str]:
    artifacts = ElementTree.fromstring(text).iterfind(".//{*}dependency/{*}artifactId")
    return {canonical(artifact.text.strip()) for artifact in artifacts if artifact.text}


def _gradle(text: str) -> set[str]:
    return set(map(canonical, _GRADLE_ARTIFACT.findall(text)))


_READERS = {
    "pyproject.toml": _pyproject,
    "package.json": _package_json,
    "go.mod": _go_mod,
    "Cargo.toml": _cargo_toml,
    "pom.xml": _pom,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
}
