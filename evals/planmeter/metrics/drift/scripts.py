"""Finds what an agent ran through shell scripts that it wrote itself."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from posixpath import basename

from planmeter.events import StepEnded
from planmeter.metrics.view import CallRecord
from planmeter.syntax.bash import MAX_CHARACTERS, SimpleCommand, simple_commands

_HERE_DOCUMENT = re.compile(
    r"(?ms)^(?P<line>[^\n]{0,300}?<<-? *['\"]?(?P<end>\w++)[^\n]{0,300}\n)"
    r"(?P<text>.*?)(?:^\t*(?P=end)$|\Z)"
)
_WRITTEN = re.compile(r"\bcat\b[^;&|]*?(?<!>)> *['\"]?([\w./~-]+)")
_LAUNCH = re.compile(
    r"(?:(?:env|time|timeout \S+|\w+=\S*) )*"
    r"(?:(?:(?:\S*/)?(?:ba|z)?sh|source|\.)(?: -[eux]+)* (?P<given>\S+)|(?P<itself>\S*/\S+))"
)
_OTHER_LANGUAGE = re.compile(r"#!(?!.*\b(?:ba|z)?sh\b)")


def with_scripts(timeline: Iterable[object]) -> Iterator[object]:
    """The timeline, with each command followed by the text that its scripts had at the time."""
    texts: dict[str, str] = {}  # by the file's name, since the shell's folder is not always known
    for entry in timeline:
        if type(entry) is StepEnded:
            texts |= {basename(change.path): change.after or "" for change in entry.changes}
        elif type(entry) is CallRecord and entry.called.kind == "write" and entry.worked:
            arguments = entry.called.arguments  # a file outside the repository is in no change
            content = arguments.get("content", "") if isinstance(arguments, dict) else ""
            texts[basename(entry.target)] = str(content)
        elif type(entry) is CallRecord and entry.called.kind == "shell":
            texts |= _written_by(entry.target)
            scripts = _scripts_run(entry.target, texts)
            if scripts:
                yield replace(entry, target="\n".join([entry.target, *scripts]))
                continue
        yield entry


def _written_by(command: str) -> dict[str, str]:
    documents = _HERE_DOCUMENT.finditer(command[:MAX_CHARACTERS]) if "<<" in command else ()
    return {
        basename(path): one["text"] for one in documents for path in _WRITTEN.findall(one["line"])
    }


def _scripts_run(command: str, texts: dict[str, str]) -> list[str]:
    if not any(name in command for name in texts):  # which spares most commands their parsing
        return []
    scripts = (texts.get(_launched(simple), "") for simple in simple_commands(command))
    return [f"(\n{text}\n)" for text in scripts if text and not _OTHER_LANGUAGE.match(text)]


def _launched(command: SimpleCommand) -> str:
    match = _LAUNCH.match(" ".join(command.words))
    return basename(match["given"] or match["itself"]) if match else ""
