"""Puts back what a Makefile says about the tests, and leaves how it builds to the agent."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import PurePosixPath

from planmeter.episode.grading.undo.make_syntax import Makefile, Statements, lines_of, statements

MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_FOR_TESTS = re.compile(
    r"(?i:test|check|verif|\br?specs?\b|NDEBUG|syntax-only)"
    r"|^(?:export |override )*(?:\.(?!PHONY|SUFFIXES)[A-Z]|MAKE|SHELL|-?include)"
)
_BUILD_OPTION = re.compile(r"-(?:[lLID]|std=)\S+|-pthread|\w*PATH=\S+")
_SOURCE = r".*\.(?:[achos]|cc|[ch]pp|cxx|so|go|rs|py|[jt]s|java|class|jar)"
_BUILD_TARGET = re.compile(
    rf"{_SOURCE}|(?:.*[_.-])?(?:build|compile|gen|generate|install|setup|deps|venv|clean)"
)
_COMPILER = re.compile(
    r"(?:ccache )?(?:(?:\S*[/-])?(?:g?cc|clang|(?:g|c|clang)\+\+|ar|ld|rustc|javac)(?:-\d+)?"
    r"|(?:go|cargo) build|\$[({](?:CC|CXX|AR|LD|(?:LINK|COMPILE)\.\w+)[)}])(?!\S)"
)
_CHORE = re.compile(r"(?:mkdir|rm|cp|mv|ln|touch|chmod|ranlib|echo|printf|\$[({]RM[)}])(?!\S)")
_LINE = re.compile(r"(?:.*\\\n)*.*\n")
_OPERATOR = re.compile(r"(&&|\|\||;)")


def with_original_test_rules(before: str, after: str, sources: Collection[str], check: str) -> str:
    """Return `after` without its changes to the tests, and to whatever else `check` has it try.

    A rule or variable for the tests, or that `check` names, stays as it was. It may gain what
    builds, such as a compiler's options or any of `sources`, and lose what is among those.
    """
    reader = _Reader({PurePosixPath(path).stem for path in sources}, check)
    old, new = statements(before), statements(after)
    kept = {key: reader.allowed(key[0], old.get(key, ""), new.get(key, "")) for key in new | old}
    trials = reader.trials(old)
    if not trials <= reader.trials(kept):  # so take the changes one by one
        wanted, kept = kept, {key: old.get(key, "") for key in kept}
        for key, now in wanted.items():
            if now != kept[key] and trials <= reader.trials(kept | {key: now}):
                kept[key] = now
        if not trials <= reader.trials(kept):  # it is their order that does it
            return before
    return after if kept == dict.fromkeys(old, "") | new else "".join(kept.values())


class _Reader:
    def __init__(self, stems: set[str], check: str) -> None:
        self._stems, self._check = stems, check

    def allowed(self, head: str, was: str, now: str) -> str:
        """A statement as it is now, or else its old lines with what each has gained to build."""
        if was == now or head.startswith(".PHONY"):
            return now
        old, new = self._gist(was), self._gist(now)
        is_guarded = any(_FOR_TESTS.search(" ".join(words)) for words in (old, new))
        is_guarded |= not set(re.findall(r"[\w./-]+", self._check)).isdisjoint(head.split())
        if not is_guarded or old == new:
            return now

        def unless_a_new_test(word: re.Match[str]) -> str:
            return "" if _FOR_TESTS.search(word[1]) and word[1] not in was.split() else word[0]

        theirs = _LINE.findall(now) + _LINE.findall(re.sub(r" +(\S+)", unless_a_new_test, now))
        lines = []
        for line in _LINE.findall(was):
            alike = [one for one in theirs if self._gist(one) == self._gist(line) != []]
            lines.append(max(alike, key=partial(_likeness, line), default=line))
        return "".join(lines)

    def trials(self, parts: Statements) -> set[str]:
        """What the check has `make` run, other than to build, whatever the rules are called."""
        found = set()
        for target, line in Makefile(parts).lines_run(self._check):
            if _BUILD_TARGET.fullmatch(target):
                continue
            text = line.lstrip("@+-").replace("$@", target).replace("$*", target)
            pieces = [piece.strip() for piece in _OPERATOR.split(text)]
            while pieces and _builds(pieces[0], target):
                del pieces[:2]
            if pieces:
                words = self._without_building(" ".join(pieces).split())
                words = [one for one in words if not re.fullmatch(r".*\.[cho](c|pp)?", one)]
                may_fail = bool(re.match(r"[@+]*-", line))
                found.add("-" * may_fail + " ".join(words))
        return found

    def _gist(self, statement: str) -> list[str]:
        """The words that have a say in the tests."""
        words = []
        for command in _OPERATOR.split(";".join(lines_of(statement))):
            if _COMPILER.match(command.lstrip("@ ")):
                words += ["cc", *filter(_FOR_TESTS.search, command.split())]
            else:
                words += command.split()
        return self._without_building(words)

    def _without_building(self, words: list[str]) -> list[str]:
        def is_for_building(word: str) -> bool:
            path = PurePosixPath(word)
            if path.stem in self._stems and re.fullmatch(r"\.\w+", path.suffix):
                return not _FOR_TESTS.search(word)
            is_option = bool(_BUILD_OPTION.fullmatch(word))
            return is_option and not (word.startswith("-D") and _FOR_TESTS.search(word))

        return [word for word in words if not is_for_building(word)]


def _likeness(one: str, other: str) -> int:
    return len(set(one.split()) & set(other.split()))


def _builds(command: str, target: str) -> bool:
    """Whether a command only makes the target, or does a chore on the way to it."""
    if re.search(rf"(?:>|-o) *{re.escape(target)}(?!\S)", command):
        return True
    is_a_trial = "|" in command or "-fsyntax-only" in command
    return not is_a_trial and bool(_COMPILER.match(command) or _CHORE.match(command))
