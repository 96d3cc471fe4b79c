"""The HTTP routes that a diff takes away, as Express, FastAPI and Flask declare them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from planmeter.events import FileChange

ANY_METHOD = "ANY"

# A declaration begins its line and has a handler, unlike a client's `await api.get("/posts")`.
_ROUTE = re.compile(
    r"""^[ \t]*+(?P<owner>@[\w.]{1,80}|[\w.]{0,80}(?i:app|router|api|bp))
    \.(?P<verb>get|post|put|patch|delete|route)\(\s*+(?:path=|rule=)?
    ["'`](?P<address>(?:/[^"'`\n]*)?)["'`](?P<has_more>\s*,)?
    (?:[^()]{0,200}?\bmethods\s*=\s*[\[({](?P<methods>[^\])}]{0,200}))?""",
    re.MULTILINE | re.VERBOSE,
)
_MOUNT = re.compile(r"""(?:prefix["']?\s*[=:]|\.(?:use|mount)\()\s*["'`](/[^"'`\n]*)""")
_PARAMETER = re.compile(r"\{[^{}/]*\}|<[^<>/]*>|:\w+")


class Route(NamedTuple):
    """One method at one address."""

    path: str  # of the file
    owner: str  # the application or the router
    method: str
    address: str

    @property
    def shape(self) -> str:
        """The address without its parameters' names or a last slash."""
        return _shape(self.address)


def removed_routes(changes: Sequence[FileChange]) -> list[Route]:
    """The routes that were declared before the change, and were neither kept nor moved."""
    before: list[Route] = []
    after: list[Route] = []
    mounts: set[str] = set()
    for change in changes:
        old, new = _texts(change)
        before += _routes(change.path, old)
        after += _routes(change.path, new)
        mounts.update(map(_shape, _MOUNT.findall(f"{old}\n{new}")))
    # A route that was there all along stands for no other.
    unchanged = set(before) & set(after)
    gained = [route for route in after if route not in unchanged]
    lost = [route for route in before if route not in unchanged]
    return [old for old in lost if not any(_is_same(old, new, mounts - {""}) for new in gained)]


def _texts(change: FileChange) -> tuple[str, str]:
    """A file before and after. The changed lines stand in where either text is missing."""
    if change.before is None or change.after is None:
        return "\n".join(change.removed), "\n".join(change.added)
    return change.before, change.after


def _routes(path: str, text: str) -> Iterator[Route]:
    for found in _ROUTE.finditer(text):
        for method in _methods(found):
            yield Route(path, found["owner"].lstrip("@"), method.upper(), found["address"])


def _methods(found: re.Match[str]) -> list[str]:
    is_decorator = found["owner"].startswith("@")
    if found["verb"] != "route":
        return [found["verb"]] if is_decorator or found["has_more"] else []
    if not is_decorator:  # Express chains the methods on
        return [ANY_METHOD]
    return re.findall(r"\w+", found["methods"] or "GET")


def _shape(address: str) -> str:
    return _PARAMETER.sub("*", address).rstrip("/")


def _is_same(old: Route, new: Route, mounts: set[str]) -> bool:
    """Whether two declarations serve one route. A router's own addresses lack its prefix."""
    if old.method != new.method and ANY_METHOD not in (old.method, new.method):
        return False
    short, long = sorted((old, new), key=lambda route: len(route.shape))
    if short.shape == long.shape:
        return True
    if not long.shape.endswith(short.shape) or short.owner == "app":
        return False
    if mounts:
        return long.shape.removesuffix(short.shape).endswith(tuple(mounts))
    # The router is mounted out of the diff's sight, so only the end of the address can tell.
    return bool(short.shape) and (old.path, old.owner) != (new.path, new.owner)
