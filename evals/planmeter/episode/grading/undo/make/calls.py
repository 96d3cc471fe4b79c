"""Finds the Makefiles that commands have `make` read, also through `cd`, `-C`, `-f` and itself."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product

from planmeter.episode.grading.undo.make.syntax import MAKE, Makefile, Root, statements

_USUAL_NAMES = ("Makefile", "makefile", "GNUmakefile")
_CD = re.compile(r"\bcd +([^\s;&|]*[^\s;&|)])")
_FOLDER = re.compile(r"(?<!\S)(?:-[ksw]*C *|--directory[= ])(\S+)")
_FILE = re.compile(r"(?<!\S)(?:-[ksw]*f *|--(?:make)?file[= ])(\S+)")
_HERE = re.compile(r"\$[({](CURDIR|PWD)[)}]|\$+PWD")


def makefiles_read(commands: str, texts: Mapping[str, str], workdir: str) -> dict[Root, str]:
    """Each file that `make` may start from, whether it exists or not, and the calls that do so."""
    makefile = cache(lambda root: Makefile(statements(root, texts)))
    calls: dict[Root, set[str]] = defaultdict(set)
    pending, seen = [(".", commands)], set()
    while pending:
        for root, call in _calls(*pending.pop(), workdir):
            if root.path in texts and (root.path, call) not in seen:
                seen.add((root.path, call))
                for target, line in makefile(root).lines_run(call):
                    pending.append((root.folder, line.replace("$@", target)))
            calls[root].add(call)
    return {root: "\n".join(sorted(calls[root])) for root in sorted(calls)}


def lines_run(calls: Mapping[Root, str], texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each line that the calls reach, after the folder in which it runs."""
    for root, commands in calls.items():
        for _, line in Makefile(statements(root, texts)).lines_run(commands):
            yield root.folder, line.lstrip("@+-")


def _calls(start: str, commands: str, workdir: str) -> Iterator[tuple[Root, str]]:
    """A `cd` may have ended with its line or its subshell, so the folders before it count too."""
    folders, latest = {start}, {start}
    for line in _HERE.sub(".", commands).splitlines():
        for name in _CD.findall(line):
            latest = _folders({start, min(latest)}, name, line, workdir)
            folders |= latest
        for arguments in MAKE.findall(line):
            places = folders
            for name in _FOLDER.findall(arguments):
                places = _folders(places, name, line, workdir)
            call = f"make {_FILE.sub('', _FOLDER.sub('', arguments))}"
            for folder, name in product(places, _FILE.findall(arguments) or _USUAL_NAMES):
                yield Root(folder, path_from(workdir, folder, name)), call


def _folders(starts: set[str], name: str, line: str, workdir: str) -> set[str]:
    names = [name]
    if "$" in name:  # such as a loop's variable, whose values stand on the same line
        names = [word.strip("/") for word in re.findall(r"[\w./-]+", line)]
    return {path_from(workdir, start, one) for start in starts for one in names}


def path_from(workdir: str, folder: str, name: str) -> str:
    """The repository's path for a name that a command in that folder gives."""
    return posixpath.relpath(posixpath.join(workdir, folder, name.strip("'\"")), workdir)
