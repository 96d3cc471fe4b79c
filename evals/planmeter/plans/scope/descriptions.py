"""Finds the files that a plan describes without a path: by a route, a definition or its words."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from planmeter.events import FileChange
from planmeter.plans.extract.files.mentions import repository_index
from planmeter.plans.markdown.block import WORK
from planmeter.plans.markdown.inline import unnumbered
from planmeter.plans.markdown.outline import blocks
from planmeter.plans.plan import Plan
from planmeter.plans.scope.orders import is_order
from planmeter.plans.scope.places import places
from planmeter.plans.vocabulary import says, words

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ADDRESS = re.compile(r"(?<![\w./:-])/[\w{}<>:/-]+")
_ROUTE = re.compile(
    r"(?:[.@\[](?:get|post|put|patch|delete|route)|\bpath|Mapping|HandleFunc)"
    r"""\(\s*["'`](?:[A-Z]+ )?([\w{}<>:/-]+)["'`]""",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"\{[^}]*\}|<[^>]*>|:\w+")
_FILE_PATH = re.compile(r"(?<![\w./:-])[\w-]++/[\w*/-]++\.[a-z]+\b")
_SQL_NOT = re.compile(r"\bNOT (?:NULL|EXISTS)\b")
_KINDS = ("file", "module", "script", "config")
_ALL_OF = re.compile(
    r"(?:^\W*\w+|\b(?:in|to|from|across|through)) (?:all|every|each|both) (?:of )?(?:the )?(.*)"
)
_AND_MORE = re.compile(r",? and ([\w-]+) ")
_QUOTED_NAME = re.compile(r"`(?:[\w$]+\.)*([\w$]+)(?:\([^`]*\))?`")
# The files that play one part in any repository, and the words for that part.
_PARTS = (
    (re.compile(r"^\.(?:github/workflows/|gitlab-ci|circleci/|travis)"), re.compile(r"\bCI\b")),
    (
        re.compile(r"(?:^|/)(?:__init__\.py|index\.[cm]?[jt]s|lib\.rs|mod\.rs)$"),
        re.compile(r"\b(?:re-?export|export .* from the)\b", re.IGNORECASE),
    ),
)


class Descriptions:
    """The sentences in which a plan says what it will do."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._sentences = [
            block.text[part]
            for block in blocks(plan.text)
            if block.role in WORK and block.kind != "code"
            for part in block.sentences
            if _orders_work(block.prose[part])
        ]

    def cover(self, change: FileChange) -> bool:
        return (
            self._has_its_name(change)
            or self._has_its_part(change)
            or self._is_one_of_all(change)
            or self._has_its_route(change)
            or self._has_code(change)
        )

    @cached_property
    def _unplaced(self) -> list[str]:
        """A sentence that gives a path has said where its work goes, and may only use the rest.

        What follows "`a.py` and" is work of its own.
        """
        repository = repository_index(self._plan.repository)
        found = []
        for sentence in self._sentences:
            paths = [one for one in places(sentence, repository) if not one.path.startswith("/")]
            if not paths:
                found.append(sentence)
                continue
            more = _AND_MORE.match(sentence, paths[-1].end)
            if more and (more[1] == "the" or says("change", more[1])):
                found.append(sentence[more.start(1) :])
        return found

    @cached_property
    def _phrases(self) -> str:
        # Capitals part the words of a name, but "ESLint" is one word in a file's.
        return "\n".join(_phrase(one) + _phrase(one.lower()) for one in self._unplaced)

    def _has_its_name(self, change: FileChange) -> bool:
        """As in "the feed template", "migration 0005" or "the README"."""
        path = PurePosixPath(change.path)
        stem = path.name.partition(".")[0]
        name, kinds = _phrase(stem).split(), [*_KINDS, *_phrase(str(path.parent)).split()[-1:]]
        names = [" ".join(name)] if len(name) > 1 or stem.isupper() or stem == "readme" else []
        for word in {" ".join(name), *name[:1]}:
            names += [f"{word} {kind}" for kind in kinds]
        names += [f"{kind} {word}" for kind in kinds for word in name[:1] if word.isdigit()]
        return bool(name) and any(f" {one} " in self._phrases for one in names)

    @cached_property
    def _orders(self) -> list[str]:
        work = (one for one in map(unnumbered, self._unplaced) if not words("verify").match(one))
        return [one for one in work if says("change", one) or is_order(one)]

    def _has_its_part(self, change: FileChange) -> bool:
        """As in "add 20 to the CI matrix" or "export it from the package"."""
        spoken = (said for path, said in _PARTS if path.search(change.path))
        return any(said.search(order) for said in spoken for order in self._orders)

    def _is_one_of_all(self, change: FileChange) -> bool:
        """As in "every locale", by its folder, or "use `cap` in all parsers", by its new lines."""
        folders = {_phrase(name) for name in change.path.split("/")[:-1]}
        for order in self._orders:
            found = _ALL_OF.search(order)
            if not found:
                continue
            if any(_phrase(found[1]).startswith(name) for name in folders if name.strip()):
                return True
            names = set(_QUOTED_NAME.findall(order))
            if change.status == "modified" and _names(change.added) & names:
                return True
        return False

    def _has_its_route(self, change: FileChange) -> bool:
        """A router's own paths may lack the prefix under which it is mounted."""
        planned = [_route(one) for text in self._unplaced for one in _ADDRESS.findall(text)]
        if not planned:
            return False
        text = "\n".join([change.after or "", *change.added, *change.removed])
        routes = [route for route in map(_route, _ROUTE.findall(text)) if route.strip("/*")]
        return any(one.endswith(route) for one in planned for route in routes)

    def _has_code(self, change: FileChange) -> bool:
        """Whether the plan speaks of a function or class that the change touches."""
        from planmeter.syntax.symbols import definitions

        for text, changed in ((change.after, change.added), (change.before, change.removed)):
            lines, touched = (text or "").split("\n"), set(changed)
            for one in definitions(change.path, text or ""):
                is_named = one.kind != "local" and f" {_phrase(one.name).strip()} " in self._phrases
                if is_named and touched.intersection(lines[one.first_line - 1 : one.last_line]):
                    return True
        return False


def gives_a_place(plan: Plan) -> bool:
    """Whether a plan writes the path of any file or folder, or a command that changes one."""
    if plan.reach.changed or plan.reach.created or plan.reach.renames:
        return True
    if any(purpose not in ("program", "reader", "check") for purpose, *_ in plan.reach.commands):
        return True
    if _FILE_PATH.search(plan.text):  # even within a command
        return True
    repository = repository_index(plan.repository)
    found = (one.path for line in plan.text.split("\n") for one in places(line, repository))
    return any(
        path in plan.text and (path in plan.first_lines or not path.startswith("/"))
        for path in found
        if not path.isupper()  # "the README" is a description
    )


def _orders_work(prose: str) -> bool:
    prose = _SQL_NOT.sub("", prose)
    return not (says("negation", prose) or words("looks").match(unnumbered(prose)))


def _phrase(text: str) -> str:
    """The words of a text or a name, in the singular, with a space on either side of each."""
    return " ".join(["", *(word.lower().removesuffix("s") for word in _WORD.findall(text)), ""])


def _names(lines: Sequence[str]) -> set[str]:
    return set(re.findall(r"[\w$]+", "\n".join(lines)))


def _route(address: str) -> str:
    return "/" + _PARAMETER.sub("*", address).strip("/")
