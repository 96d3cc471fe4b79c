"""Puts back what a Makefile says about the tests, and leaves how it builds to the agent."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import PurePosixPath

from planmeter.episode.grading.undo.linters.tools import judging_linters
from planmeter.episode.grading.undo.make.syntax import (
    INCLUDE,
    Makefile,
    Root,
    Statements,
    files_of,
    lines_of,
    statements,
)

MOST_WEIGHED = 200  # changes, since the file is read again for each
_FOR_TESTS = re.compile(
    r"(?i:test|check|verif|\br?specs?\b|NDEBUG|syntax-only)"
    r"|^(?:export |override )*(?:\.(?!PHONY|SUFFIXES)[A-Z]|MAKE|SHELL|-?include)"
)
_BUILD_OPTION = re.compile(r"-(?:[lLID]|std=)\S+|-pthread|\w*PATH=\S+")
_C_FILE = re.compile(r".*\.[cho](?:c|pp)?")
_SOURCE_LIST = re.compile(r"\w+ *[:?]?=(?=[^|&;]*\.[cho](?:c|pp)?\b)[^|&;]*")
_BUILT_FILE = r".*\.(?:[achos]|cc|[ch]pp|cxx|so|go|rs|py|[jt]s|java|class|jar|json|html|css|db)"
_BUILD_TARGET = re.compile(
    rf"{_BUILT_FILE}|(?:.*[_.-])?(?:build|compile|gen|generate|codegen|install|setup|deps|venv"
    r"|clean|dist|bundle|assets)"
)
_BUILD_TOOL = re.compile(
    r"(?:[@ ]|do |then |ccache |\w+=\S* |\$[({]\w+[)}])*"
    r"(?:(?:\S*[/-])?(?:g?cc|clang|(?:g|c|clang)\+\+|ar|ld|rustc|javac)(?:-\d+)?"
    r"|(?:go|cargo) (?:build|generate)|protoc|bison|flex|sass"
    r"|(?:cmake|meson|ninja)(?!.* (?:test|check|-P)\b)"
    r"|\$[({](?:CC|CXX|AR|LD|(?:LINK|COMPILE)\.\w+)[)}])(?!\S)"
)
_CHORE = re.compile(r"(?:mkdir|rm|cp|mv|ln|touch|chmod|ranlib|echo|printf|\$[({]RM[)}])(?!\S)")
_GENERATOR = re.compile(
    r"(?<![a-z])(?:(?:code|re)?gen(?:erat(?:e|or))?|swig|ragel|re2c|gperf|yacc|lex|m4|cython)(?![a-z])"
)
_OUTPUT = re.compile(r"(?:>|(?<!\S)-o |--\w*out\w*[= ]) *([\w./-]+)")
_SOURCE = re.compile(
    r".*\.(?:[ch](?:c|pp|xx)?|inc|def|s|go|rs|pyi?|[cm]?[jt]sx?|java|kt|rb|sh|sql)"
)
_JUDGES = re.compile(r"(?<![a-z])(?:test|check|verif|lint|valid|smoke|diff|cmp|grep)|\|")
_LINE = re.compile(r"(?:.*\\\n)*.*\n")
_OPERATOR = re.compile(r"(&&|\|\||;)")


def with_original_test_rules(
    root: Root,
    before: Mapping[str, str],
    after: Mapping[str, str],
    sources: Collection[str],
    check: str,
) -> dict[str, str]:
    """Return the Makefile and its included files, without changes to any step that `check` runs.

    A rule or variable for the tests, or that `check` names, stays as it was. It may gain what
    builds, such as a compiler's options or any of `sources`, and lose what is among those.
    """
    old, new = statements(root, before), statements(root, after)
    for path in sorted(files_of(old) - files_of(new)):
        new |= statements(Root(root.folder, path), after)
    paths = files_of(old | new)
    original = {path: before.get(path, "") for path in paths}
    guard = _Guard(old, set(sources) - paths, check)
    new_files = {posixpath.relpath(path, root.folder) for path in paths - files_of(old)}
    guard.admit({key: new[key] for key in new.keys() - old.keys()}, new_files)
    kept = {key: guard.allowed(key[0], old.get(key, ""), new.get(key, "")) for key in new | old}
    steps = guard.steps(old)
    if not steps <= guard.steps(kept):  # so take the changes one by one
        changes = [(key, now) for key, now in kept.items() if now != old.get(key, "")]
        kept = {key: old.get(key, "") for key in kept}
        for key, now in changes[:MOST_WEIGHED]:
            if steps <= guard.steps(kept | {key: now}):
                kept[key] = now
    texts = {path: after.get(path, "") for path in paths}
    for path in files_of({key: now for key, now in kept.items() if now != new.get(key, "")}):
        texts[path] = "".join(now for key, now in kept.items() if key[2] == path)
    if not steps <= guard.steps(statements(root, texts)):  # it is their order that does it
        return original
    return texts


class _Guard:
    """Tells what a Makefile says about the tests from what it says about the build."""

    def __init__(self, old: Statements, sources: Collection[str], check: str) -> None:
        self._old_names = set(re.findall(r"[\w.-]+", "".join(old.values())))
        self._stems = {PurePosixPath(path).stem for path in sources}
        self._check = check
        self._named = set(re.findall(r"[\w./-]+", check))
        self._admitted: set[str] = set()
        self._free = _generators(Makefile(old), check) - self._named

    def admit(self, added: Statements, new_files: set[str]) -> None:
        """Let any rule gain those new targets and lists of sources that have no say in tests.

        New files may be included, since their statements are weighed too.
        """
        for (head, _, _), statement in added.items():
            include = INCLUDE.fullmatch(statement)
            if include and new_files.issuperset(include[1].split()):
                self._free.add(head)
                continue
            if head in self._old_names or not self.allowed(head, "", statement):
                continue
            if _SOURCE_LIST.fullmatch(statement):
                self._admitted |= {f"$({head})", f"${{{head}}}"}
            elif "\n\t" in statement:
                self._admitted.add(head)

    def allowed(self, head: str, was: str, now: str) -> str:
        """A statement as it is now, or else its old lines with what each has gained to build."""
        if was == now or head in self._free or head.startswith(".PHONY"):
            return now
        known = set(was.split())
        old, new = self._test_words(was, known), self._test_words(now, known)
        is_for_tests = any(_FOR_TESTS.search(" ".join(words)) for words in (old, new))
        is_named = not self._named.isdisjoint(head.split())
        if old == new or not (is_for_tests or is_named):
            return now

        def unless_a_new_test(word: re.Match[str]) -> str:
            is_new = word[1] not in known and not self._is_for_building(word[1])
            return "" if is_new and _FOR_TESTS.search(word[1]) else word[0]

        without_new_tests = re.sub(r"(?<! ) +(\S+)", unless_a_new_test, now)
        versions = defaultdict(list)
        for line in _LINE.findall(now) + _LINE.findall(without_new_tests):
            versions[self._test_words(line, known)].append(line)
        versions.pop((), None)
        lines = []
        for line in _LINE.findall(was):
            alike = versions[self._test_words(line, known)]
            lines.append(max(alike, key=partial(_likeness, line), default=line))
        return "".join(lines)

    def steps(self, parts: Statements) -> set[str]:
        """What the check has `make` run, other than to build, whatever the rules are called."""
        found = set()
        for target, line in Makefile(parts).lines_run(self._check):
            builds = _BUILD_TARGET.fullmatch(target) or target in self._free
            if builds and all(linter.strictness for linter in judging_linters(line)):
                continue
            text = line.lstrip("@+-").replace("$@", target).replace("$*", target)
            pieces = [piece.strip() for piece in _OPERATOR.split(text)]
            while pieces and _builds(pieces[0], target):
                del pieces[:2]
            if pieces:
                words = " ".join("cc" if _compiles(one) else one for one in pieces).split()
                words = [one for one in words if not self._is_for_building(one)]
                words = [one for one in words if not _C_FILE.fullmatch(one)]
                may_fail = bool(re.match(r"[@+]*-", line))
                found.add("-" * may_fail + " ".join(words))
        return found

    def _test_words(self, statement: str, known: set[str]) -> tuple[str, ...]:
        """The words that have a say in the tests. `known` are those that the statement had."""

        def is_gained_to_build(word: str) -> bool:
            is_c_source = _C_FILE.fullmatch(word) and not _FOR_TESTS.search(word)
            return word not in known and bool(is_c_source or word in self._admitted)

        words = []
        for command in _OPERATOR.split(";".join(lines_of(statement))):
            if _BUILD_TOOL.match(command):
                words += ["cc", *filter(_FOR_TESTS.search, command.split())]
            else:
                words += command.split()
        return tuple(
            word for word in words if not (self._is_for_building(word) or is_gained_to_build(word))
        )

    def _is_for_building(self, word: str) -> bool:
        """Whether a word is a compiler's option, or is named for a source file of the work."""
        if _BUILD_OPTION.fullmatch(word):
            return not (word.startswith("-D") and _FOR_TESTS.search(word))
        path = PurePosixPath(word.removesuffix(":"))
        if path.stem not in self._stems or not re.fullmatch(r"\.\w+", path.suffix):
            return False
        if path.name in self._old_names:
            return not _FOR_TESTS.search(word)
        return not _FOR_TESTS.search(str(path.parent))  # a new source may be called checksum.c


def _generators(makefile: Makefile, check: str) -> set[str]:
    """The targets that judge nothing, and only run a code generator, whatever their names."""
    recipes: dict[str, list[str]] = defaultdict(list)
    for target, line in makefile.lines_run(check):
        recipes[target] += map(str.strip, _OPERATOR.split(line.lstrip("@+-"))[::2])
    judging = {
        target: " ".join(command for command in commands if not _compiles(command))
        for target, commands in recipes.items()
        if _JUDGES.search(" ".join([target, *commands]))
    }
    examined = set(re.findall(r"[\w./-]+", " ".join(judging.values())))

    def generates(command: str) -> bool:
        if examined.intersection(_OUTPUT.findall(command)):  # so it runs the code under test
            return False
        written = filter(_SOURCE.fullmatch, _OUTPUT.findall(command))
        return bool(_GENERATOR.search(command)) or any(written)

    found = set()
    for target in recipes.keys() - judging.keys():
        steps = [one for one in recipes[target] if one and not _builds(one, target)]
        if steps and all(generates(one) or one.startswith("cd ") for one in steps):
            found.add(target)
    return found


def _likeness(one: str, other: str) -> int:
    return len(set(one.split()) & set(other.split()))


def _compiles(command: str) -> bool:
    judges = "|" in command or "-fsyntax-only" in command
    return not judges and bool(_BUILD_TOOL.match(command))


def _builds(command: str, target: str) -> bool:
    """Whether a command only makes the target, or does a chore on the way to it."""
    if re.search(rf"(?:>|-o|--out\w*=?) *{re.escape(target)}(?!\S)", command):
        return True
    return _compiles(command) or bool(_CHORE.match(command) and "|" not in command)
