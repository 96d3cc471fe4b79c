"""Tokens spent on reading the same text again."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, pairwise

from planmeter.columns import Cells
from planmeter.events import FileChange, StepEnded
from planmeter.metrics.commands import printed_files, written_files
from planmeter.metrics.edits.origins import Cause
from planmeter.metrics.view import CallRecord, EpisodeView

CHARACTERS_PER_TOKEN = 4  # servers count whole requests, never one tool's output
_LINE_NUMBER = re.compile(r"\n *\d+[\t→]")
LinePair = tuple[str, str]


def rereads(episode: EpisodeView) -> Cells:
    """The tokens of text that was read again.

    Reading a file after changing it shows the agent something new, so that is counted apart.
    """
    history = ReadHistory()
    changed: set[str] = set()  # since they were last read
    of_unchanged = of_changed = 0  # characters
    for entry in _calls_and_changes(episode):
        if type(entry) is FileChange:
            changed.add(entry.path)
        elif type(entry) is CallRecord:
            paths = _files_read(entry)
            known = [path for path in paths if path in history]
            if known:
                since = [path for path in known if path in changed]
                characters = history.characters_seen(since, entry.output)
                of_changed += characters
                of_unchanged += history.characters_seen(known, entry.output) - characters
            history.add(paths, entry.output)
            changed.difference_update(paths)
            # No step records a change outside the repository, as to the plan or in /tmp.
            changed.update(path for path in written_files(entry) if path.startswith("/"))
    return {
        "reread_tokens": round(of_unchanged / CHARACTERS_PER_TOKEN),
        "reread_changed_tokens": round(of_changed / CHARACTERS_PER_TOKEN),
    }


def _calls_and_changes(episode: EpisodeView) -> Iterator[CallRecord | FileChange]:
    """The calls and changes in the order in which they came about.

    A change is recorded only once its step has ended, but a call of that step may have read it.
    """
    calls: list[CallRecord] = []
    for entry in episode.timeline:
        if type(entry) is CallRecord:
            calls.append(entry)
        elif type(entry) is StepEnded:
            yield from _in_order(calls, entry.changes)
            calls = []
    yield from calls


def _in_order(
    calls: list[CallRecord], changes: Sequence[FileChange]
) -> Iterator[CallRecord | FileChange]:
    """Put each change before the calls that may have made it, or else at the end."""
    read = {path for call in calls for path in _files_read(call)} if changes else set()
    before: dict[int, list[FileChange]] = defaultdict(list)
    for change in changes:
        makers = _makers(calls, change) if change.path in read else []
        for place in makers or [len(calls)]:
            before[place].append(change)
    for place, call in enumerate(calls):
        yield from before[place]
        yield call
    yield from before[len(calls)]


def _makers(calls: list[CallRecord], change: FileChange) -> list[int]:
    """The places of the calls that name the file, or else of those that can change any file."""
    causes = {
        place: Cause([call], own_files={}, position=0)
        for place, call in enumerate(calls)
        if not (call.called.fault or call.problem)
    }
    typed = [place for place, cause in causes.items() if cause.is_typed(change)]
    return typed or [
        place
        for place, cause in causes.items()
        if cause.blind_editors or cause.tools_for(change) or "program" in cause.purposes
    ]


class ReadHistory:
    """What the agent has been shown of each file."""

    def __init__(self) -> None:
        # An output is split into lines only if its file is read again, which most never are.
        self._unsplit: dict[str, list[str]] = defaultdict(list)
        self._seen: dict[str, set[LinePair]] = defaultdict(set)

    def __contains__(self, path: str) -> bool:
        return path in self._unsplit

    def add(self, paths: list[str], output: str) -> None:
        for path in paths:
            self._unsplit[path].append(output)

    def characters_seen(self, paths: list[str], output: str) -> int:
        """How much of an output was in earlier readings of these files."""
        pairs, lengths = _line_pairs(output)
        seen: set[LinePair] = set()
        for path in paths:
            while self._unsplit[path]:
                earlier, _ = _line_pairs(self._unsplit[path].pop())
                self._seen[path].update(earlier)
            seen |= self._seen[path].intersection(pairs)
        return sum(compress(lengths, map(seen.__contains__, pairs)))


def _files_read(call: CallRecord) -> list[str]:
    kind, target = call.called.kind, call.target
    if kind == "shell" and not (call.called.fault or call.problem):
        return printed_files(target)  # the exit status may be another command's
    return [target] if kind == "read" and target and call.worked else []


@lru_cache(maxsize=128)
def _line_pairs(output: str) -> tuple[list[LinePair], list[int]]:
    """Each line with the one above it, and each line's length as printed.

    Lines go in pairs so that a lone `}` on a new page is no reread.
    """
    bare = _LINE_NUMBER.sub("\n", "\n" + output).splitlines()
    return list(pairwise(bare)), list(map(len, output.splitlines(keepends=True)))
