"""Among files that were made and later deleted, tells scratch work from abandoned attempts."""

import re
from bisect import bisect_left
from posixpath import basename, dirname

from planmeter.events import Graded, UserResponded
from planmeter.metrics.edits.history import FileEdit, Histories
from planmeter.metrics.edits.origins import find_causes
from planmeter.metrics.view import CallRecord, EpisodeView
from planmeter.paths import is_code, is_test
from planmeter.plans.extract.programs import launched
from planmeter.plans.scope.commands import is_interpreter, purpose
from planmeter.syntax.bash import SimpleCommand, simple_commands

_THROWAWAY = re.compile(
    r"^\.?(?:tmp|temp|scratch)/|/\.(?:tmp|temp|scratch)/|[._-](?:bak|orig|old)(?:\.\w+)?$"
    r"|\.(?:backup|tmp|log|out|rej)$|~$"
)
_COPY_MARK = re.compile(r"[._ -](?:backup|copy|original)(?=\.\w+$)")
_PROBE_WORD = r"tmp|temp|scratch|debug|dbg|repro\w*|try|probe"
_PROBE = re.compile(rf"_*(?:{_PROBE_WORD})\d*", re.IGNORECASE)
# In a package, `debug_toolbar.py` or `verify_email.py` is meant to stay. At the root it hardly is.
_PROBE_AT_ROOT = re.compile(
    rf"(?<![a-z])(?:{_PROBE_WORD}|^_*(?:quick_)?(?:check|verify|smoke|bench))(?![a-z])",
    re.IGNORECASE,
)
_DATA = re.compile(r"\.(?:[ct]sv|txt|md|jsonl?|xml|dat|db|sqlite3?|patch|diff|png|pdf)$")
_SETTINGS = re.compile(r"config|settings|requirements|package\.json|pom\.xml|^\.")
_IMPORT = re.compile(
    r"""\s*(?:from|import|use|(?:pub )?mod|#include)\b|.*\b(?:require ?\(|from ['"])"""
)


def scratch_files(episode: EpisodeView, histories: Histories) -> set[str]:
    """The files that only served to find something out, such as a script to reproduce a fault.

    Whatever the mode, the same signs decide, so a plan's words are not among them.
    """
    passing = {
        path: edits
        for path, edits in histories.items()
        if edits[0].change.status == "created" and edits[-1].change.status == "deleted"
    }
    if not passing:
        return set()
    signs = _Signs(episode, histories, set(passing))
    attempts = {path for path, edits in passing.items() if signs.is_attempt(path, edits)}
    # An attempt's tests go with it.
    given_up = {passing[path][-1].position for path in attempts}
    attempts |= {p for p, edits in passing.items() if is_test(p) and edits[-1].position in given_up}
    return passing.keys() - attempts


class _Signs:
    """What an episode shows of the use to which its files were put."""

    def __init__(self, episode: EpisodeView, histories: Histories, passing: set[str]) -> None:
        self._causes = episode.once(find_causes)
        self._files = {*episode.task.files, *histories}
        self._imported = _imported(histories, passing)
        self._reviews = [at for at, entry in enumerate(episode.timeline) if _is_review(entry)]
        calls = episode.all(CallRecord)
        lines = {call.target for call in calls if call.called.kind == "shell"}
        commands = [command for line in lines for command in simple_commands(line)]
        self._scripts = {name for command in commands for name in _scripts_run(command)}
        self._inputs = {
            basename(word.rpartition("=")[2].lstrip("@"))
            for command in commands
            if purpose(command) == "program"
            for word in command.words
        }

    def is_attempt(self, path: str, edits: list[FileEdit]) -> bool:
        if _THROWAWAY.search(path) or self._is_backup(path):
            return False
        if _stem(path) in self._imported:
            return True
        if not dirname(path) and _PROBE_AT_ROOT.search(path):
            return False
        made, gone = edits[0].position, edits[-1].position
        if bisect_left(self._reviews, made) < bisect_left(self._reviews, gone):
            return True
        if is_test(path) or (is_code(path) and _PROBE.fullmatch(_stem(path))):
            return False
        if self._scripts & _program_names(path):
            return False
        return is_code(path) or not self._is_input_or_output(path, edits[0])

    def _is_backup(self, path: str) -> bool:
        """`a_backup.py` is one if there is an `a.py`."""
        original = _COPY_MARK.sub("", path)
        return original != path and original in self._files

    def _is_input_or_output(self, path: str, creation: FileEdit) -> bool:
        """Whether a file that is no code is a sample, a note, or what a program wrote."""
        cause = self._causes[creation.position]
        if "program" in cause.purposes and not cause.is_typed(creation.change):
            return True
        is_data = _DATA.search(path) is not None and not _SETTINGS.search(basename(path))
        is_input = basename(path) in self._inputs
        if dirname(path):
            return is_data and is_input
        return is_data or is_input


def _is_review(entry: object) -> bool:
    """Whether the work as it stood was handed in here."""
    return type(entry) is Graded or (type(entry) is UserResponded and entry.to == "diff")


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]


def _imported(histories: Histories, passing: set[str]) -> set[str]:
    """The words of the imports that the agent wrote in files that stayed."""
    lasting = (edit for path, edits in histories.items() if path not in passing for edit in edits)
    imports = (line for edit in lasting for line in edit.change.added if _IMPORT.match(line[:200]))
    return {word for line in imports for word in re.findall(r"[\w-]+", line)}


def _program_names(path: str) -> set[str]:
    """The names by which a file may be started. A Go program goes by its folder."""
    names = {basename(path), path.removesuffix(".py")}
    if path.endswith("/main.go"):
        names.add(basename(dirname(path)))
    return names


def _scripts_run(command: SimpleCommand) -> list[str]:
    """The names of the files that a command starts as programs. `-m a.b` starts `a/b`."""
    program, *arguments = launched(command)
    names = [basename(program), program.replace(".", "/")]
    if is_interpreter(program) or [program, *arguments[:1]] == ["go", "run"]:
        names += [basename(word.rstrip("/")) for word in arguments if not _DATA.search(word)]
    if program == "cargo" and "run" in arguments:
        names += [f"{word.rpartition('=')[2]}.rs" for word in arguments]
    return names
