"""Finds what a commit's tests demand, and the repository before it does not tell an agent.

A need is something that the solution brings in, and that the tests' new lines use.
"""

import builtins
import keyword
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from planmeter.authoring.prompts.edit import NAME, EditedFile
from planmeter.authoring.prompts.message import named_in
from planmeter.authoring.prompts.signatures import new_signatures
from planmeter.paths import is_code, is_test
from planmeter.syntax.symbols import definitions
from planmeter.tasks.imports import CODE, imported_names, names_of

SHORTEST_NAME = 3
SHORTEST_MESSAGE = 8  # characters of a part of a longer string
NeedKind = Literal["module", "name", "signature", "option", "message"]

# A test's own variables, functions and parameters, which may share a name with the solution's.
_BOUND = re.compile(
    r"\b(?:const|let(?: mut)?|var|def|function\*?|class|func|fn|for|as|type|interface) ([\w$]+)"
    r"|(?<![.\w$])([\w$]+)(?:, \w+)* (?::?= |=>)|\(([\w$]+)\) ?=>"
)
_MEMBER = re.compile(r"(?:\.|::)([\w$]+)|\b([\w$]+)(?:=(?![=>])|: )|[{,] ([\w$]+)(?= }|,.{,200} })")
_KEYWORD = re.compile(r"\b(\w+)=(?![=>])")
_FIELD = re.compile(
    r"\b([\w$]+)\?: |\b(?:opts|options|config|settings)\??\.([\w$]+)|self\.(\w+) = "
)
_EXPORT = re.compile(r"^\s*(?:export|pub use|from \.\S* import|(?:module\.)?exports\b).*", re.M)
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[-+#.\d]*[a-z]|\\[nrt]")
_WILDCARD = re.compile(r"\.[*+]\??|\\[dswDSW][*+]?|^\^|\$$")
# A young repository may lack any of these.
_KEYWORDS = {
    *keyword.kwlist,
    *("const", "let", "var", "function", "func", "new", "throw", "catch", "typeof", "instanceof"),
    *("export", "require", "this", "self", "null", "nil", "true", "false", "undefined", "NaN"),
    *(
        "void",
        "static",
        "final",
        "public",
        "struct",
        "defer",
        "range",
        "mut",
        "package",
        "use",
        "super",
    ),
}
# Tests use these for their own ends. A class, such as an exception, is often what they expect.
_PYTHONS_OWN = {*filter(str.islower, dir(builtins)), *sys.stdlib_module_names}
_FOR_TYPING = re.compile(r"from (?:__future__|typing|collections\.abc) import .*|\btyping\.\w+")
_ENDS = " \t.,:;!?'\"`()[]"


@dataclass(frozen=True)
class Need:
    kind: NeedKind
    text: str
    certain: bool = False  # the solution defines it, so it cannot be a library's or a coincidence

    def is_met_by(self, prompt: str) -> bool:
        if self.kind == "module":
            module = max(names_of(self.text, depth=0)).removeprefix("src/").removeprefix("lib/")
            return "/".join(module.split("/")[-2:]) in re.sub(r"[.:]+", "/", prompt)
        if self.kind == "signature":
            name = re.escape(self.text)
            return bool(re.search(rf"(?<![\w$]){name}(?: ?[:=] ?(?:async )?)?[(<\[]", prompt))
        if self.kind == "message":
            return _plain(self.text) in _plain(prompt)
        return bool(named_in(prompt, [self.text]))

    def __str__(self) -> str:
        if self.kind == "signature":
            return f"the signature of `{self.text}`"
        return f"the {self.kind} `{self.text}`"


class Baseline:
    """What an agent can read before the change: the repository's source, and its tests."""

    def __init__(self, files: Iterable[tuple[str, str]]) -> None:
        texts = dict(files)
        self.folders = set(map(posixpath.dirname, texts))
        self.tests = "\n".join(text for path, text in texts.items() if is_test(path))
        self.source = "\n".join(text for path, text in texts.items() if not is_test(path))

    def has(self, text: str) -> bool:
        return _stands_in(text, self.source) or _stands_in(text, self.tests)


def needs_of(
    tests: Sequence[EditedFile], solution: Sequence[EditedFile], baseline: Baseline
) -> list[Need]:
    """Return the needs, each once, with those that are surest first."""
    finder = _NeedFinder(
        [edit for edit in tests if edit.is_text],
        [edit for edit in solution if edit.is_text],
        baseline,
    )
    found: dict[str, Need] = {}
    for need in (*finder.modules(), *finder.defined(), *finder.words(), *finder.messages()):
        found.setdefault(need.text, need)
    return list(found.values())


@dataclass(frozen=True)
class _NeedFinder:
    tests: Sequence[EditedFile]
    solution: Sequence[EditedFile]
    baseline: Baseline

    def modules(self) -> Iterator[Need]:
        """The new files that tests import, or must find beside themselves."""
        imported = {name for edit in self.tests for name in imported_names(edit.path, edit.after)}
        for edit in self.solution:
            if not edit.before and CODE.search(edit.path) and self._is_sought(edit.path, imported):
                yield Need("module", edit.path, certain=True)

    def _is_sought(self, path: str, imported: set[str]) -> bool:
        folder, file = posixpath.split(path)
        stem, suffix = posixpath.splitext(file)
        if suffix in (".java", ".kt"):
            return stem in self._used
        is_imported = bool(names_of(path, depth=path.count("/")) & imported)
        if suffix == ".go":  # where only the package's folder matters
            is_beside = any(posixpath.dirname(test.path) == folder for test in self.tests)
            return folder not in self.baseline.folders and (is_imported or is_beside)
        return is_imported or any(test.path == path for test in self.tests)

    def defined(self) -> Iterator[Need]:
        """New definitions, and functions with new parameters. The word may stand elsewhere."""
        called = set(re.findall(r"([\w$]+)(?:<[^()\n]*>)?\((?!\))", self._tested))
        signatures = new_signatures(self.solution)
        for name in sorted(signatures.keys() & called & self._used):
            yield Need("signature", name, certain=not _stands_in(name, self.baseline.tests))
        new = {name for edit in self.solution for name in _new_definitions(edit)}
        for name in sorted((new - {"__init__"}) & self._used):
            yield Need("name", name, certain=not _stands_in(name, self.baseline.tests))
        keywords = set(_KEYWORD.findall(self._tested))
        declared = {name for gained in signatures.values() for name in gained} & keywords
        # A helper that no test calls may only pass on an option that the tests already know.
        offered = {name for one in signatures.keys() & called for name in signatures[one]}
        declared -= self._known_members - offered
        declared |= (_matched(_FIELD, self._written) - self._old_words) & self._members
        for name in sorted(declared):
            yield Need("option", name)

    def words(self) -> Iterator[Need]:
        """Options, fields, constants and values: words that are new where they now stand."""
        strings = [text for edit in self.solution for text in edit.added_strings]
        written = _names(self._written, *filter(NAME.fullmatch, strings))
        written |= set(filter(_is_no_prose, _names(*strings)))
        exported = _names(*_EXPORT.findall(self._written))
        values = set(strings).intersection(self._tested_strings)
        quoted = {word for word in _names(*self._tested_strings) if _is_no_prose(word)}
        looked_up = _names(self._tested).intersection(strings)  # as `getattr` finds a test's own
        if all(edit.path.endswith(".py") for edit in self.tests if edit.is_program):
            written -= _PYTHONS_OWN - self._members - values
            written -= _names(*_FOR_TYPING.findall(self._written))
        for word in sorted(written & (self._used | values | quoted | looked_up)):
            if self._is_new(word, has_a_place=word in self._members | values, exported=exported):
                yield Need("option" if word in self._members | values else "name", word)

    def _is_new(self, word: str, has_a_place: bool, exported: set[str]) -> bool:
        """A word that stands elsewhere is news only as an option, a value or an export."""
        if not self.baseline.has(word):
            return True
        if word in exported and not _stands_in(word, self.baseline.tests):
            return True
        if not has_a_place or word in self._old_words:
            return False
        return word not in self._known_members and not _is_quoted_in(word, self.baseline.tests)

    def messages(self) -> Iterator[Need]:
        """New text that the solution writes and the tests expect, whole or in part.

        The words of a message may be old, and only its punctuation new.
        """
        expected = _parts(self._tested_strings, _WILDCARD)
        new = [text for text in self._written_strings if not self.baseline.has(text)]
        written = _parts(new, _PLACEHOLDER)
        all_expected, all_written = "\n".join(expected), "\n".join(written)
        shared = {text for text in written if text in all_expected and _is_telling(text, expected)}
        shared |= {text for text in expected if text in all_written and _is_telling(text, written)}
        for text in sorted(shared):
            is_part = any(text in other and text != other for other in shared)
            is_news = " " in text or not (NAME.fullmatch(text) or self.baseline.has(text))
            if is_news and not is_part:
                yield Need("message", text)

    @cached_property
    def _tested(self) -> str:
        return "\n".join(edit.added_code for edit in self.tests if edit.is_program)

    @cached_property
    def _written(self) -> str:
        return "\n".join(edit.added_code for edit in self.solution)

    @cached_property
    def _tested_strings(self) -> list[str]:
        return _strings(self.tests)

    @cached_property
    def _written_strings(self) -> list[str]:
        return _strings(self.solution)

    @cached_property
    def _members(self) -> set[str]:
        return _matched(_MEMBER, self._tested)

    @cached_property
    def _known_members(self) -> set[str]:
        return _matched(_MEMBER, self.baseline.tests)

    @cached_property
    def _old_words(self) -> set[str]:
        """The words of the code that the solution changes. A comment's tell nothing."""
        old = [edit.old_code for edit in self.solution]
        values = [text for code in old for _, text in code.strings if " " not in text]
        return _names(*(code.text for code in old), *values)

    @cached_property
    def _used(self) -> set[str]:
        """The names that the tests' new lines take from elsewhere."""
        own = _matched(_BOUND, "\n".join(edit.code.text for edit in self.tests))
        return (_names(self._tested) - own) | (_names(self._tested) & self._members)


def _strings(edits: Sequence[EditedFile]) -> list[str]:
    """The added strings of code, and the added lines of data, such as snapshots and templates."""
    found = []
    for edit in edits:
        found += edit.added_strings
        if not is_code(edit.path) and is_test(edit.path):
            lines = edit.after.split("\n")
            found += [lines[number] for number in sorted(edit.added_lines)]
    return found


def _parts(strings: Iterable[str], gap: re.Pattern[str]) -> set[str]:
    """The constant parts of strings, without escapes."""
    parts = (part for text in strings for part in gap.split(text.replace("\\n", "\n")))
    lines = (line for part in parts for line in part.replace("\\", "").split("\n"))
    return {line.strip(_ENDS) for line in lines}


def _is_telling(text: str, others: set[str]) -> bool:
    if not re.search(r"[^\W\d]{2}", text):
        return False
    return len(text) >= SHORTEST_MESSAGE or (len(text) > SHORTEST_NAME and text in others)


def _is_no_prose(word: str) -> bool:
    return bool(re.search(r"\w_\w|[a-z][A-Z]", word))


def _names(*texts: str) -> set[str]:
    names = {name for text in texts for name in NAME.findall(text) if len(name) >= SHORTEST_NAME}
    return names - _KEYWORDS


def _matched(pattern: re.Pattern[str], text: str) -> set[str]:
    return {name for groups in pattern.findall(text) for name in groups if name}


def _new_definitions(edit: EditedFile) -> set[str]:
    after = {one.name for one in definitions(edit.path, edit.after) if one.kind != "local"}
    return after - {one.name for one in definitions(edit.path, edit.before)}


def _stands_in(phrase: str, text: str) -> bool:
    """Whether a phrase stands whole in a text. The pattern begins with it, which is quickest."""
    whole = re.escape(phrase)
    return re.search(rf"{whole}(?!\w)(?<!\w{whole})", text) is not None


def _is_quoted_in(word: str, text: str) -> bool:
    return f'"{word}"' in text or f"'{word}'" in text


def _plain(text: str) -> str:
    return " ".join(text.replace("\\", "").split())
