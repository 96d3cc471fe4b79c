"""Rework, read from the lines that each step added and removed, whichever tool did it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from planmeter.columns import Cells
from planmeter.metrics.edits.copies import mark_copies
from planmeter.metrics.edits.history import FileEdit, histories_of, undone_lines
from planmeter.metrics.edits.layout import EditParts, Reflow, split_layout
from planmeter.metrics.edits.moves import follow_moves, mark_moves
from planmeter.metrics.edits.origins import find_causes
from planmeter.metrics.edits.scratch import scratch_files
from planmeter.metrics.view import EpisodeView


@dataclass
class Rework:
    written: int = 0
    # By file: own lines that were removed, and original lines that were put back.
    # Each comes after the position in the timeline of the step that did so.
    redone: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    by_step: Counter[int] = field(default_factory=Counter)  # how many, by position in the timeline
    loops: set[int] = field(default_factory=set)  # the stretches that undid an earlier one's work
    scratch: dict[str, int] = field(default_factory=dict)  # the lines written to each scratch file


def rework(episode: EpisodeView) -> Cells:
    found = episode.once(find_rework)
    return {
        "lines_written": found.written,
        "lines_reworked": found.by_step.total(),
        "rework_loops": len(found.loops),
        "scratch_files": len(found.scratch),
        "scratch_lines": sum(found.scratch.values()),
    }


def find_rework(episode: EpisodeView) -> Rework:
    histories = histories_of(episode)
    mark_copies(histories, episode.once(find_causes))
    histories = follow_moves(histories)
    mark_moves(histories)
    scratch = scratch_files(episode, histories)
    found = Rework()
    for path, edits in histories.items():
        parts = [_parts(edit) for edit in edits]
        written = sum(len(part.added) for part in parts)
        if path not in scratch:
            found.written += written
            if len(edits) > 1:
                _add_rework(found, path, list(zip(edits, parts, strict=True)), written)
        elif not edits[0].by_tool:
            found.scratch[path] = written
    return found


def _parts(edit: FileEdit) -> EditParts:
    """What a program did to a file is no writing, and counts as a change of layout does."""
    parts = split_layout(edit)
    if edit.by_tool:
        return EditParts([*parts.reflows, Reflow(parts.removed, parts.added)], [], [])
    return parts


def _add_rework(
    found: Rework, path: str, edits: list[tuple[FileEdit, EditParts]], written: int
) -> None:
    """Count one file's rework. It cannot pass `written`, however a formatter broke the lines."""
    net: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    for stretch, within in groupby(edits, lambda pair: pair[0].stretch):
        earlier: dict[str, int] = {}  # the net gain of each line when the stretch began
        for edit, (reflows, added, removed) in within:
            for reflow in reflows:
                _hand_over(net, reflow, earlier)
                if copied and all(copied[line] for line in reflow.old):
                    copied.update(reflow.new)
            if edit.change.status == "deleted" and not edit.change.removed:
                removed = list(net.elements())  # a transcript need not hold a deleted file's lines
            if edit.moved or copied:
                spare = Counter(edit.moved)
                trimmed = Counter(removed) & copied
                copied.subtract(trimmed)
                removed, cut = _without(removed, spare | trimmed, net, sign=1, earlier=earlier)
                added, pasted = _without(added, spare, net, sign=-1, earlier=earlier)
                twice = min(cut + pasted, written)
                written -= twice
                found.written -= twice
            copied.update(edit.copied)
            for line in added + removed:
                earlier.setdefault(line, net[line])
            undone = undone_lines(net, added, removed)[:written]
            written -= len(undone)
            if undone:
                found.redone.setdefault(path, []).extend((edit.position, line) for line in undone)
                found.by_step[edit.position] += len(undone)
        if any((net[line] - count) * count < 0 for line, count in earlier.items()):
            found.loops.add(stretch)


def _without(
    lines: list[str], spare: Counter[str], net: Counter[str], sign: int, earlier: dict[str, int]
) -> tuple[list[str], int]:
    """Settle the spare lines that would undo earlier work. Return the rest, and how many went."""
    rest = []
    for line in lines:
        if spare[line] > 0 and net[line] * sign > 0:
            spare[line] -= 1
            if earlier.setdefault(line, net[line]) * sign > 0:
                earlier[line] -= sign
            net[line] -= sign
        else:
            rest.append(line)
    return rest, len(lines) - len(rest)


def _hand_over(net: Counter[str], reflow: Reflow, earlier: dict[str, int]) -> None:
    """Keep the agent's own lines its own in their new layout, and the original ones original."""
    own = Counter({line: min(count, net[line]) for line, count in Counter(reflow.old).items()})
    own = +own
    if not own:
        return
    # If only some old lines were the agent's, so are the new ones that share most words with them.
    words = {word for line in own for word in line.split()}
    likest = sorted(reflow.new, key=lambda line: -len(words.intersection(line.split())))
    heirs = Counter(likest[: len(likest) * own.total() // len(reflow.old)])
    is_fresh = all(earlier.get(line, 1) <= 0 for line in own)  # written in this very stretch
    for line, count in heirs.items():
        earlier.setdefault(line, net[line])
        if not is_fresh:
            earlier[line] += count
    for line, count in own.items():
        earlier[line] = max(0, earlier.get(line, net[line]) - count)
    net.subtract(own)
    net.update(heirs)
