"""Reads a Makefile, as far as is needed to tell which commands `make GOAL` would run."""

import fnmatch
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Place = tuple[str, int, str]  # the targets or the variable, how many such came before, and the file
Statements = dict[Place, str]

# Comments and blank lines, or a line with its continuations and, if it begins a rule, its recipe.
_STATEMENT = re.compile(
    r"(?:[ \r]*\n|#.*(?<!\\)\n)+|(?:.*\\\n)*.*\n(?:(?:[ \t]*\n|#.*\n)*\t(?:.*\\\n)*.*\n)*"
)
_HEAD = re.compile(r"[^:+?!=\n]*(?:[:+?!]*=|:)?")
_VARIABLE = re.compile(r"(?:[^=;:]*:)? *(?:export |override )*([\w.-]+)\s*[:+?!]*=([^#]*)")
_RULE = re.compile(r"([^:#]+)(::?)([^;#]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)(?::([^=(){}]*)=([^(){}]*))?[)}]")
MAKE = re.compile(r"(?:(?<![\w.-])g?make(?![\w./-])|\$[({]MAKE[)}])([^;&|)\n]*)")
INCLUDE = re.compile(r"[-s]?include\s+(?![:+?!]*=)([^#]*)")
_MAKE_FILE = re.compile(r"[^\s(){},]*(?:\.(?:mk|make?|inc)|[Mm]akefile[\w.-]*)(?![\w.])")
# Variables that repeat each other can grow without bound.
_LONGEST_VALUE = 100_000
_MOST_WORDS = 1_000_000


class Root(NamedTuple):
    """The file that `make` starts from, and the folder in which it runs."""

    folder: str
    path: str


@dataclass
class Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


def statements(root: Root, texts: Mapping[str, str]) -> Statements:
    """The statements of a Makefile and of the files that it includes, as `make` meets them."""
    found: Statements = {}
    pending, read = _own_statements(root.path, texts), {root.path}
    while pending:
        place, statement = pending.pop()
        found[place] = statement
        include = INCLUDE.match(" ".join(lines_of(statement)))
        if include:
            names = Makefile(found).expanded(include[1]) if "$" in include[1] else include[1]
            for path in reversed(_files_named(root.folder, names, texts)):
                if path not in read:
                    read.add(path)
                    pending += _own_statements(path, texts)
    return found


def files_of(parts: Statements) -> set[str]:
    return {path for _, _, path in parts}


def _own_statements(path: str, texts: Mapping[str, str]) -> list[tuple[Place, str]]:
    """One file's statements, the last one first."""
    seen: Counter[str] = Counter()
    found = []
    for statement in _STATEMENT.findall(texts.get(path, "").removesuffix("\n") + "\n"):
        head = " ".join(_HEAD.findall(statement)[0].split()).rstrip(":+?!= ")
        seen[head] += 1
        found.append(((head, seen[head], path), statement))
    return found[::-1]


def _files_named(folder: str, names: str, texts: Mapping[str, str]) -> list[str]:
    """What a function would give is unknown, so beside one, any Makefile's name may be meant."""
    globs = [posixpath.normpath(posixpath.join(folder, name)) for name in names.split()]
    if "$" in names:
        globs = [re.sub(r"^[./]*/|%", "*", name) for name in _MAKE_FILE.findall(names)]
    found = []
    for glob in globs:
        found += fnmatch.filter(texts, glob) if re.search(r"[*?[]", glob) else [glob]
    return [path for path in found if path in texts]


def lines_of(statement: str) -> list[str]:
    lines = map(str.strip, statement.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


class Makefile:
    """Conditions are not followed, so a variable holds every value that it is ever given.

    One that expands too far, or too deep, has no rules.
    """

    def __init__(self, parts: Statements) -> None:
        self._values: dict[str, str] = defaultdict(str)
        self._expanded: dict[str, str] = {}
        self._rules: dict[str, Rule] = defaultdict(Rule)
        self._words = 0
        rules = []
        for head, *recipe in filter(None, map(lines_of, parts.values())):
            variable = _VARIABLE.match(head)
            if variable:
                self._values[variable[1]] += f" {variable[2]}"
            else:
                rules.append((head, recipe))
        try:
            for head, recipe in rules:
                self._add_rule(head, recipe)
        except (RecursionError, OverflowError):
            self._rules.clear()
        self._patterns = [name for name in self._rules if "%" in name]
        self._default_goals = [name for name in self._rules if not re.search(r"^\.|%", name)][:1]

    def lines_run(self, commands: str) -> Iterator[tuple[str, str]]:
        """Each line that the calls of `make` among these commands reach, after its target."""
        pending, seen = self._goals(commands), set()
        while pending:
            target = pending.pop()
            if target in seen:
                continue
            seen.add(target)
            for shown, rule in self._rules_for(target):
                pending += rule.prerequisites
                for line in rule.recipe:
                    pending += self._goals(line)
                    filled = line.replace("$^", " ".join(rule.prerequisites))
                    yield shown, filled.replace("$<", "$@")

    def expanded(self, text: str) -> str:
        try:
            return self._expand(text)
        except (RecursionError, OverflowError):
            return text

    def _rules_for(self, target: str) -> Iterator[tuple[str, Rule]]:
        if target in self._rules:
            yield target, self._rules[target]
        for pattern in self._patterns:
            if "$" in target:  # what a function would give is unknown, so it may fit any pattern
                yield pattern, self._rules[pattern]
            elif fnmatch.fnmatchcase(target, pattern.replace("%", "*")):
                yield target, self._rules[pattern]

    def _goals(self, commands: str) -> list[str]:
        goals: list[str] = []
        for arguments in MAKE.findall(commands):
            named = [word for word in arguments.split() if word in self._rules]
            goals += named or self._default_goals
        return goals

    def _add_rule(self, head: str, recipe: list[str]) -> None:
        match = _RULE.match(self._expand(head))
        if not match:
            return
        targets, colons, prerequisites, inline = match.groups("")
        recipe = [line for line in (inline.strip(), *map(self._expand, recipe)) if line]
        for target in targets.split():
            rule = self._rules[target]
            rule.prerequisites += self._counted(prerequisites.split())
            if colons == "::":
                rule.recipe = rule.recipe + recipe
            elif recipe:
                rule.recipe = recipe

    def _counted(self, words: list[str]) -> list[str]:
        self._words += len(words)
        if self._words > _MOST_WORDS:
            raise OverflowError
        return words

    def _expand(self, text: str) -> str:
        return _REFERENCE.sub(self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        name, old, new = reference.groups()
        if name not in self._values:
            return reference[0]
        if name not in self._expanded:
            self._expanded[name] = ""  # for a variable that refers to itself
            self._expanded[name] = self._expand(self._values[name])
        words = self._counted(self._expanded[name].split())
        if new is not None:
            start, _, end = old.rpartition("%")
            new = new if "%" in old else f"%{new}"
            words = [new.replace("%", one.removeprefix(start).removesuffix(end)) for one in words]
        return " ".join(words)[:_LONGEST_VALUE]
