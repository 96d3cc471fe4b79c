"""Each file's edits in order, without those that only set work aside and restored it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from planmeter.events import FileChange, Graded, Prompted, StepEnded, UserResponded
from planmeter.metrics.edits.origins import find_causes, find_generated
from planmeter.metrics.treatments.plans import keeps_a_list
from planmeter.metrics.view import CallRecord, EpisodeView


@dataclass(slots=True)
class FileEdit:
    """One step's change to one file."""

    position: int  # in the timeline
    stretch: int
    change: FileChange
    by_tool: bool  # a program such as a formatter made all of it, or the edit that it undoes
    formatted: bool  # a formatter or the like ran in the same step
    copied: list[str] = field(default_factory=list)  # added lines that the repository already had
    moved: list[str] = field(default_factory=list)  # changed lines that only went to another place


Histories = dict[str, list[FileEdit]]


def histories_of(episode: EpisodeView) -> Histories:
    """The edits of each file that is not generated."""
    causes, generated = episode.once(find_causes), episode.once(find_generated)
    histories, stretch = defaultdict(list), 0
    bookkeeping = _bookkeeping(episode)
    for position, entry in enumerate(episode.timeline):
        if type(entry) is StepEnded and entry.changes:
            cause = causes[position]
            for change in entry.changes:
                by_script = cause.is_by_a_script(change)
                by_tool = by_script or cause.tool_behind(change) is not None
                formatted = by_script or "formatter" in cause.purposes
                histories[change.path].append(
                    FileEdit(position, stretch, change, by_tool, formatted)
                )
            if "check" in cause.purposes:  # an edit and its test run often share a command
                stretch += 1
        elif _is_feedback(entry) and position not in bookkeeping:
            stretch += 1
    return _without_set_asides({p: edits for p, edits in histories.items() if p not in generated})


def _bookkeeping(episode: EpisodeView) -> set[int]:
    """The positions of steps that only kept a to-do list, which tells the agent nothing."""
    positions, calls = set(), []
    for position, entry in enumerate(episode.timeline):
        if type(entry) is CallRecord:
            calls.append(entry.called)
        elif type(entry) is StepEnded:
            if calls and all(map(keeps_a_list, calls)):
                positions.add(position)
            calls = []
    return positions


def _is_feedback(entry: object) -> bool:
    if type(entry) is Prompted:
        return entry.kind != "summary"
    return type(entry) in (StepEnded, UserResponded, Graded)


def undone_lines(net: Counter[str], added: list[str], removed: list[str]) -> list[str]:
    """Add an edit to a file's net gain of each line, and return those that undo earlier work."""
    undone = []
    for lines, sign in ((removed, -1), (added, 1)):
        for line in lines:
            count = net.get(line, 0)
            if count * sign < 0:
                undone.append(line)
            net[line] = count + sign
    return undone


def digest(lines: list[str]) -> int:
    """Stands for a multiset of lines. Being a sum, it follows a file from its deltas alone."""
    return sum(map(hash, lines))


def _without_set_asides(histories: Histories) -> Histories:
    """Drop each pair of edits of which the first puts work aside and the second restores it."""
    copies = {
        (edits[0].position, digest(edits[0].change.added))
        for edits in histories.values()
        if edits[0].change.status == "created"
    }
    kept = {path: _cancel_pairs(edits, copies) for path, edits in histories.items()}
    for edits in kept.values():
        for edit, following in pairwise(edits):
            following.by_tool |= edit.by_tool and _takes_back(following.change, edit.change)
    return {path: edits for path, edits in kept.items() if edits}


def _takes_back(later: FileChange, change: FileChange) -> bool:
    return digest(later.added + change.added) == digest(later.removed + change.removed)


def _cancel_pairs(edits: list[FileEdit], copies: set[tuple[int, int]]) -> list[FileEdit]:
    if len(edits) == 1:
        return edits
    net: Counter[str] = Counter()
    state, visited, cancelled = 0, {0}, set()
    aside: dict[tuple[int, int], int] = {}
    for index, edit in enumerate(edits):
        added, removed = edit.change.added, edit.change.removed
        before, state = state, state + digest(added) - digest(removed)
        only_undoes = len(undone_lines(net, added, removed)) == len(added) + len(removed)
        moved_away = edit.change.status == "deleted" and (edit.position, before - state) in copies
        if (state, before) in aside:
            cancelled |= {aside.pop((state, before)), index}
        elif state != before and (only_undoes or moved_away or state in visited):
            aside[before, state] = index
        visited.add(state)
    return [edit for index, edit in enumerate(edits) if index not in cancelled]
