"""Reads a Makefile, as far as is needed to tell which commands `make GOAL` would run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

Statements = dict[tuple[str, int], str]

# A line with its continuations and, if it begins a rule, its recipe.
_STATEMENT = re.compile(r"(?:.*\\\n)*.*\n(?:(?:[ \t]*\n|#.*\n)*\t(?:.*\\\n)*.*\n)*")
_HEAD = re.compile(r"[^:+?!=\n]*(?:[:+?!]*=|:)?")
_VARIABLE = re.compile(r"(?:[^=;:]*:)? *(?:export |override )*([\w.-]+)\s*[:+?!]*=([^#]*)")
_RULE = re.compile(r"([^:#]+)(::?)([^;#]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)(?::([^=)}]*)=([^)}]*))?[)}]")
_MAKE = re.compile(r"(?:\bmake\b|\$[({]MAKE[)}])([^;&|)\n]*)")
_LONGEST_VALUE = 100_000  # since variables that repeat each other can grow without bound


@dataclass
class Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


def statements(text: str) -> Statements:
    """Each statement, by its targets or its variable, and by how many such came before."""
    seen: Counter[str] = Counter()
    found = {}
    for statement in _STATEMENT.findall(text.removesuffix("\n") + "\n"):
        head = " ".join(_HEAD.findall(statement)[0].split()).rstrip(":+?!= ")
        seen[head] += 1
        found[head, seen[head]] = statement
    return found


def lines_of(statement: str) -> list[str]:
    lines = map(str.strip, statement.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


class Makefile:
    """Conditions are not followed, so a variable holds every value that it is ever given."""

    def __init__(self, parts: Statements) -> None:
        self._values: dict[str, str] = defaultdict(str)
        self._expanded: dict[str, str] = {}
        self._rules: dict[str, Rule] = defaultdict(Rule)
        rules = []
        for head, *recipe in filter(None, map(lines_of, parts.values())):
            variable = _VARIABLE.match(head)
            if variable:
                self._values[variable[1]] += f" {variable[2]}"
            else:
                rules.append((head, recipe))
        for head, recipe in rules:
            self._add_rule(head, recipe)

    def lines_run(self, commands: str) -> Iterator[tuple[str, str]]:
        """Each line that the calls of `make` among these commands reach, after its target."""
        pending, seen = self._goals(commands), set()
        while pending:
            target = pending.pop()
            if target in seen:
                continue
            seen.add(target)
            for name, rule in self._rules.items():
                # What a function would give is unknown, so it may fit any pattern.
                is_unknown = "%" in name and "$" in target
                if is_unknown or fnmatchcase(target, name.replace("%", "*")):
                    pending += rule.prerequisites
                    for line in rule.recipe:
                        pending += self._goals(line)
                        filled = line.replace("$^", " ".join(rule.prerequisites))
                        yield (name if is_unknown else target), filled.replace("$<", "$@")

    def _goals(self, commands: str) -> list[str]:
        first = [name for name in self._rules if not name.startswith(".") and "%" not in name][:1]
        goals: list[str] = []
        for arguments in _MAKE.findall(commands):
            goals += [word for word in arguments.split() if word in self._rules] or first
        return goals

    def _add_rule(self, head: str, recipe: list[str]) -> None:
        match = _RULE.match(self._expand(head))
        if not match:
            return
        targets, colons, prerequisites, inline = match.groups("")
        recipe = [line for line in (inline.strip(), *map(self._expand, recipe)) if line]
        for target in targets.split():
            rule = self._rules[target]
            rule.prerequisites += prerequisites.split()
            rule.recipe = rule.recipe + recipe if colons == "::" else recipe or rule.recipe

    def _expand(self, text: str) -> str:
        return _REFERENCE.sub(self._value, text)[:_LONGEST_VALUE]

    def _value(self, reference: re.Match[str]) -> str:
        name, old, new = reference.groups()
        if name not in self._values:
            return reference[0]
        if name not in self._expanded:
            self._expanded[name] = ""  # for a variable that refers to itself
            self._expanded[name] = self._expand(self._values[name])
        words = self._expanded[name].split()
        if new is not None:
            start, _, end = old.rpartition("%")
            new = new if "%" in old else f"%{new}"
            words = [new.replace("%", one.removeprefix(start).removesuffix(end)) for one in words]
        return " ".join(words)
