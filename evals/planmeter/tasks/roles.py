"""Tells a repository's tests, and their helpers, from its source.

A name only raises the question. What the file holds, and who imports it, give the answer.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property

from planmeter.paths import parents
from planmeter.tasks.imports import CODE, imported_names, names_of

_FOLDER = re.compile(
    r"(^|/)((\w+[_-])?tests?|testing|specs?|e2e|__\w+s__|testdata)$", re.IGNORECASE
)
# Runners and build tools give these their meaning, whatever they hold.
_RESERVED = re.compile(
    r"(^|/)(__tests__|__mocks__|__snapshots__|hidden_tests)/"
    r"|(^|/)src/test/(java|kotlin|scala|resources)/|(^|/)conftest\.py$|_test\.go$|\.snap$"
)
_SET_UP = re.compile(
    r"(^|/)(setup[._-]?tests?|(jest|vitest|mocha)[.-]setup"
    r"|(test|spec)[._-]?(setup|utils?|helpers?))\.\w+$",
    re.IGNORECASE,
)
_TEST_NAME = re.compile(
    r"(^|/)(test[_-][^/]*|tests?|[^/]*[._-](test|spec)|[^/]*(Test|Tests|IT))\.\w+$"
)
_PYTHON_TEST = re.compile(r"^[ \t]*(async )?def test", re.MULTILINE)
_TEST_CODE = re.compile(
    r"^[ \t]*(import|from) (pytest|unittest|doctest|mock|hypothesis|django\.test)\b"
    r"|^[ \t]*(await )?(describe|it|test|suite|RSpec\.describe)(\.\w+)*[( ]\s*['\"`\[A-Z]"
    r"|(from |require\()['\"](node:test|vitest|ava|tape?|chai|@jest/globals)['\"]"
    r"|^[ \t]*(@Test\b|#\[(\w+::)?test\b)",
    re.MULTILINE,
)
_TEST_CASE = re.compile(
    r"^[ \t]*((async )?def test|func (Test|Fuzz|Example)|@\w*Test\b|#\[(\w+::)?test\b"
    r"|(await )?(describe|it|test|suite|RSpec\.describe)(\.\w+)*[( ])|^assert\b",
    re.MULTILINE,
)
_C_SOURCE = re.compile(r"\.(c|cc|cpp|cxx)$")
_C_TEST = re.compile(
    r"^TEST\w*\(|\A(?=.*\bmain\s*\().*(?i:assert|expect)\w*\(", re.MULTILINE | re.DOTALL
)
# A runner imports each file that is named like a test, so one with no test in it still acts.
_SCRIPTED = re.compile(
    r"^assert\b|['\"](node:)?assert(/strict)?['\"]|\bsys\.modules\b|^[ \t]*setattr\("
    r"|^(?!(module|exports)\b)\w+(\.\w+)+ *=[^=]|^require\(.*\)\.\w+ *=[^=]",
    re.MULTILINE,
)
# What these import of the tests makes no source of it.
_TOOLING = re.compile(
    r"(^|/)(scripts?|tools?|docs?|examples?|bench(marks?)?)/|\.(config|conf|stories)\.\w+$"
    r"|(^|/)(setup|noxfile)\.py$"
)
_READ_BYTES = 200_000


def tests_among(
    paths: Iterable[str], files: Collection[str], read: Callable[[str], bytes]
) -> set[str]:
    """Return those of the paths that are tests or their helpers, in a repository of `files`."""
    roles = Roles(files, read)
    return set(filter(roles.belongs_to_tests, paths))


class Roles:
    """The roles of one repository's files. Files are read only where a name leaves doubt.

    The `new` files are a solution's or an agent's. They make no folder a folder of tests.
    """

    def __init__(
        self, files: Collection[str], read: Callable[[str], bytes], new: Collection[str] = ()
    ) -> None:
        self._files, self._read, self._new = files, read, new
        self._holds_tests = cache(self._look_for_tests)

    def belongs_to_tests(self, path: str) -> bool:
        """Whether the file is a test, or a helper or data of the tests'."""
        if not self._may_belong(path):
            return False
        if _RESERVED.search(path):
            return True
        if _in_test_folder(path) and _TEST_NAME.search(path) and self._is_test(path):
            return True
        if not CODE.search(path):  # a package's data goes with its code
            path = posixpath.join(posixpath.dirname(path), "__init__.py")
        names = names_of(path, _first_suspect(path))
        if names & self._imported_by_source:
            return False
        return not (self._may_be_the_subject(path) and names & self._imported_by_tests)

    def is_helper_code(self, path: str) -> bool:
        """Whether one of the tests' files is code, and defines no test itself."""
        return bool(CODE.search(path)) and not _TEST_CASE.search(self._text(path))

    def is_in_a_package(self, path: str) -> bool:
        """Whether the file lies among a Python package's own modules, and so ships with them."""
        package = posixpath.join(posixpath.dirname(path), "__init__.py")
        return package in self._files and not _in_test_folder(path) and not _RESERVED.search(path)

    def _may_be_the_subject(self, path: str) -> bool:
        """Whether a test that imports the file would be testing it, and not using its help."""
        if path in self._new:
            return not path.endswith("__init__.py")
        is_helper = _in_test_folder(path) or _SET_UP.search(path)
        return not is_helper and not _has_tests(self._text(path))

    def _is_test(self, path: str) -> bool:
        """Whether a runner would take the file for a test, and it holds a test's code."""
        if not CODE.search(path):
            if not _TEST_NAME.search(path):
                return False
            text = self._text(path)
            is_in_c = bool(_C_SOURCE.search(path) and _C_TEST.search(text))
            return is_in_c or text.startswith("#!")
        by_folder = _in_test_folder(path) and not path.endswith(".py")
        if not (_TEST_NAME.search(path) or by_folder):
            return False
        text = self._text(path)
        return bool(_has_tests(text) or (_TEST_NAME.search(path) and _SCRIPTED.search(text)))

    def _may_belong(self, path: str) -> bool:
        if _RESERVED.search(path) or _SET_UP.search(path):
            return True
        folders = filter(_FOLDER.search, parents(path))
        return any(map(self._holds_tests, folders)) or self._is_test(path)

    def _look_for_tests(self, folder: str) -> bool:
        if folder in ("test", "tests") or posixpath.basename(folder) == "testdata":
            return True
        held = (path for path in self._files if path.startswith(f"{folder}/"))
        return any(path not in self._new and self._is_test(path) for path in held)

    @cached_property
    def _imported_by_tests(self) -> set[str]:
        code = (path for path in self._files if CODE.search(path) and path not in self._new)
        tests = filter(self._may_belong, code)
        return {name for path in tests for name in imported_names(path, self._text(path))}

    @cached_property
    def _imported_by_source(self) -> set[str]:
        """The names that the application imports, itself or through files named like tests."""
        code = [path for path in self._files if CODE.search(path) and not _TOOLING.search(path)]
        doubtful = set(filter(self._may_belong, code))
        reached = [path for path in code if path not in doubtful]
        names: set[str] = set()
        while reached:
            for path in reached:
                names |= imported_names(path, self._text(path))
            reached = [
                path
                for path in doubtful
                if not names.isdisjoint(names_of(path, _first_suspect(path)))
                and not _RESERVED.search(path)
            ]
            doubtful.difference_update(reached)
        return names

    def _text(self, path: str) -> str:
        return self._read(path)[:_READ_BYTES].decode(errors="replace")


def _has_tests(text: str) -> bool:
    return bool(_TEST_CODE.search(text) or (_PYTHON_TEST.search(text) and "assert" in text))


def _in_test_folder(path: str) -> bool:
    return any(map(_FOLDER.search, parents(path)))


def _first_suspect(path: str) -> int:
    """How many folders lie above the first part of the path that is named like tests."""
    folders = posixpath.dirname(path).split("/")
    suspects = (depth for depth, name in enumerate(folders) if _FOLDER.search(name))
    return next(suspects, path.count("/"))
