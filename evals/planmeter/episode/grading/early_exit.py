"""Tells whether a check's script ran to its end, since the code under test can exit with 0."""

import re
from collections.abc import Iterator

from planmeter.episode.grading.checks import checks_of
from planmeter.episode.grading.reports.collect import CheckRun
from planmeter.episode.grading.undo.ownership import CHECKING_SCRIPT
from planmeter.paths import is_test
from planmeter.sandbox.protocol import File, Overlay
from planmeter.tasks.task import Task

CUT_SHORT = "The check was ended before it had finished."
CLOSING_LINES = 8  # of a script, which leave room for a call of its main function
_WATCHED = re.compile(r"\.(py|[cm]?[jt]sx?)$")
JUDGES = re.compile(r"assert|expect|(check|verify)\w*\(|\bif\b(?! __name__)|[=!]=(?! .__main__)")
# A statement that prints to the output and ends its line.
_PRINT = re.compile(
    r"(?P<start>^|;|&&)\s*(?:\w+\.)*(?:echo|puts|[pP]rint\w*|log|write)\b"
    r"""[ (!]*(?:f(?=["']))?(?P<words>[^|>;&]*);?$"""
)
_MAIN = re.compile(r"(?i)(?<![a-z])main(?![a-z])")
_ENDS_WELL = re.compile(r"(?im)(exit|return)\b[ (]*(0|\)|;|$)|\bexec ")
_NO_WORDING = re.compile(r"""["'`()]|\\.|%\S+|\$?\{[^}]*\}|\$[\w$#?]+""")


def can_be_watched(work: Overlay) -> bool:
    """Whether the work holds code whose exit a hook would see."""
    return any(map(_WATCHED.search, work))


def is_the_checks(task: Task, path: str, work: Overlay) -> bool:
    is_product = path in work  # a check's script has been put back
    is_named_so = bool(CHECKING_SCRIPT.search(path)) and not is_product
    return path in task.hidden or is_test(path) or is_named_so


def exits_early(task: Task, name: str, run: CheckRun, work: Overlay) -> bool:
    """Whether the repository's code ended a script that does more than start the program."""
    for script, *callers in run.exits:
        known = {*task.fixture.files, *task.hidden, *work}
        inside = [path for path in callers if path in known or path == script]
        own = [path for path in (script, *inside) if is_the_checks(task, path, work)]
        if script:
            texts = (text_of_check(task, path) for path in own)
            is_checking = script in own and any(map(JUDGES.search, texts))
        else:  # it was given on the command line
            is_checking = "assert" in checks_of(task).get(name, "")
        if is_checking and inside and inside[-1] not in (script, *own):
            return True
    return False


def closing_words(task: Task, name: str, run: CheckRun) -> str:
    """The words of a run's last line that the check itself prints whenever it ends well, if any.

    What the code under test prints may differ between right solutions, so it does not count.
    """
    last_line = run.output.strip().rpartition("\n")[2]
    if not last_line:
        return ""
    phrases = [
        phrase.strip()
        for script in _scripts(task, name)
        for phrase in _NO_WORDING.split(_last_print(script))
    ]
    said = (one for one in phrases if re.search(r"[^\W\d]{2}", one) and one in last_line)
    return max(said, key=len, default="")


def _last_print(script: str) -> str:
    """What a script prints at its end, unless it has a way to pass without that."""
    lines = script.strip().splitlines()
    for number in reversed(range(len(lines))[-CLOSING_LINES:]):
        printed = _PRINT.search(lines[number])
        if not printed:
            continue
        before = [*lines[:number], lines[number][: printed.start()]]
        depth = _depth(lines[number])
        header = next((one for one in reversed(before) if one.strip() and _depth(one) < depth), "")
        is_conditional = bool(header) and not _MAIN.search(header)
        is_conditional |= printed["start"] == "&&" and number < len(lines) - 1
        if is_conditional or _ENDS_WELL.search("\n".join(before)):
            return ""
        return printed["words"]
    return ""


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _scripts(task: Task, name: str) -> Iterator[str]:
    """The command and, unless it has alternatives, the hidden files that it may run."""
    command = checks_of(task).get(name, "")
    if command and "||" not in command:
        yield from (text_of_check(task, path) for path in task.hidden)
    yield command


def text_of_check(task: Task, path: str) -> str:
    content = File.read(task.hidden[path]).content if path in task.hidden else None
    return (content or task.fixture.original(path) or b"").decode(errors="replace")
