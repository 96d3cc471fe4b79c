"""Reads a command line with tree-sitter's Bash grammar, as the simple commands that it runs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from planmeter.syntax.nodes import text_of

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_CHARACTERS = 100_000  # the grammar takes quadratic time on an endless pipeline
MAX_DEPTH = 100
MAX_ROUNDS = 200  # of all the loops in a command line
MAX_VALUE = 4000  # characters of a variable

_SIMPLE = ("command", "declaration_command", "unset_command", "test_command")
_OPERATORS = ("&&", "||", ";", "|", "|&", "&")
_SHELLS = ("sh", "bash", "zsh")
_QUOTED = re.compile(r"""\\(.)|\$?'([^']*+)'|"((?:[^"\\]|\\.)*+)"|(\$\w+|\$\{\w+\})""", re.DOTALL)
_WITHIN_DOUBLE_QUOTES = re.compile(r"""\\([$`"\\])|\$\w+|\$\{\w+\}""")


@dataclass(frozen=True, slots=True)
class SimpleCommand:
    """One program with its arguments."""

    text: str  # as written, without redirections
    words: tuple[str, ...]  # unquoted, the program first; empty for a bare assignment
    operator: str = ""  # what joins it to the command before
    folder: str = ""  # where earlier `cd` commands of the line have led
    outputs: tuple[str, ...] = ()  # the files to which its standard output is redirected
    substituted: bool = False  # it stands within another command's `$(...)`

    def path(self, word: str) -> str:
        """A path among its words, as seen from where the line began."""
        return _joined(self.folder, word)


def _joined(folder: str, word: str) -> str:
    if word.startswith("~"):
        return word
    return posixpath.normpath(posixpath.join(folder, word))


class _Place(NamedTuple):
    """Where the shell is, and where `cd -` and `popd` would take it."""

    folder: str = ""
    previous: str = ""
    pushed: tuple[str, ...] = ()

    def after(self, program: str, *arguments: str) -> "_Place":
        """The place that `cd`, `pushd` or `popd` leads to."""
        if program == "popd":
            return _Place(self.pushed[-1], self.folder, self.pushed[:-1]) if self.pushed else self
        target = arguments[-1] if arguments else "~"
        folder = self.previous if target == "-" else _joined(self.folder, target)[:MAX_VALUE]
        pushed = self.pushed
        if program == "pushd":
            pushed = (*pushed[-MAX_DEPTH:], self.folder)
        return _Place(folder, self.folder, pushed)


@lru_cache(maxsize=4096)
def simple_commands(line: str) -> tuple[SimpleCommand, ...]:
    """The commands in lists, pipelines, branches, loops and `bash -c`, in the order written.

    Comments and here-documents hold none. Broken syntax gives what can be read.
    """
    reader = _ShellWalker()
    reader.read(line[:MAX_CHARACTERS], 0)
    return tuple(reader.found)


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


@dataclass
class _ShellWalker:
    """Walks a syntax tree, and follows the folder and the variables as the shell would."""

    found: list[SimpleCommand] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    functions: dict[str, "Node"] = field(default_factory=dict)
    place: _Place = field(default_factory=_Place)
    operator: str = ""
    substituted: bool = False
    rounds: int = 0

    def read(self, line: str, depth: int) -> None:
        from tree_sitter import Parser

        self.visit(Parser(_language()).parse(line.encode(errors="replace")).root_node, depth)

    def visit(self, node: "Node", depth: int) -> None:
        if depth > MAX_DEPTH:
            return
        if node.type in _SIMPLE:
            self._command(node, depth + 1)
        elif node.type == "variable_assignment":
            self._substitutions(node, depth + 1)
            self._assign(node)
            self._add(node, ())
        elif node.type == "file_redirect":
            self._redirect(node)
        elif node.type == "for_statement":
            self._loop(node, depth + 1)
        elif node.type == "function_definition":
            self.functions[text_of(node.child_by_field_name("name"))] = node
        elif node.type in _OPERATORS:
            self.operator = node.type
        elif node.type != "heredoc_body":
            place = self.place
            for child in _flattened(node):
                self.visit(child, depth + 1)
            if node.type == "subshell":
                self.place = place

    def _command(self, node: "Node", depth: int) -> None:
        self._substitutions(node, depth)
        parts = node.children
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = tuple(filter(None, map(self._word, parts)))
        program = words[0] if words else ""
        if program in self.functions:
            # Each is read once, so that recursion ends.
            self.visit(self.functions.pop(program).children[-1], depth)
        elif program in _SHELLS and len(words) == 3 and re.fullmatch(r"-\w*c", words[1]):
            place = self.place
            self.read(words[2], depth + MAX_DEPTH // 4)
            self.place = place
        else:
            self._add(node, words)
        if program in ("cd", "pushd", "popd"):
            self.place = self.place.after(*words)
        for child in parts:
            if child.type == "variable_assignment":
                self._assign(child)

    def _add(self, node: "Node", words: tuple[str, ...]) -> None:
        folder = self.place.folder
        self.found.append(
            SimpleCommand(text_of(node), words, self.operator, folder, (), self.substituted)
        )
        self.operator = "\n"

    def _substitutions(self, node: "Node", depth: int) -> None:
        if not re.search(rb"[(`]", node.text or b""):
            return
        state = self.place, self.operator, self.substituted
        self.substituted = True
        for child in node.named_children:
            if child.type not in ("variable_assignment", "file_redirect"):
                self.visit(child, depth)
        self.place, self.operator, self.substituted = state

    def _assign(self, node: "Node") -> None:
        name, _, value = self._word(node).partition("=")
        self.variables[name] = value[:MAX_VALUE]

    def _redirect(self, node: "Node") -> None:
        """The grammar hangs a redirection, and any words after it, on the whole list."""
        targets = [self._word(one) for one in node.children_by_field_name("destination")]
        if not self.found or not targets:
            return
        last = self.found[-1]
        outputs = last.outputs
        if re.match(r"(?:1|&)?>[>|]?+(?!&)", text_of(node)):
            outputs += (last.path(targets[0]),)
        self.found[-1] = replace(last, words=(*last.words, *targets[1:]), outputs=outputs)

    def _loop(self, node: "Node", depth: int) -> None:
        """A body that uses the loop's variable is read once for each value."""
        name = text_of(node.child_by_field_name("variable"))
        body = node.children[-1]
        values = [self._word(value) for value in node.children_by_field_name("value")]
        if not re.search(rf"\$\{{?{re.escape(name)}\b", text_of(body)):
            values = []
        values = values[: max(0, MAX_ROUNDS - self.rounds)]
        self.rounds += len(values)
        for value in values or [f"${name}"]:
            self.variables[name] = value[:MAX_VALUE]
            self.visit(body, depth)

    def _word(self, node: "Node") -> str:
        return _QUOTED.sub(self._unquoted, text_of(node))

    def _unquoted(self, found: re.Match[str]) -> str:
        escaped, single, double, variable = found.groups()
        if double:
            return _WITHIN_DOUBLE_QUOTES.sub(lambda part: part[1] or self._value(part[0]), double)
        if variable:
            return self._value(variable)
        return single or (escaped or "").strip("\n")

    def _value(self, variable: str) -> str:
        return self.variables.get(variable.strip("${}"), variable)


def _flattened(node: "Node") -> Iterator["Node"]:
    """A node's children. `a && b && c` nests to the left, as deep as it is long."""
    later = []
    children = node.children
    while children and children[0].type in ("list", "redirected_statement", "pipeline"):
        later.append(children[1:])
        children = children[0].children
    yield from children
    for siblings in reversed(later):
        yield from siblings
