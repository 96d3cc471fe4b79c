"""Ranks pieces of work by how much planning could matter in them. It reads only git's objects."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from planmeter.authoring.history.change import MAX_CHANGED_FILES
from planmeter.authoring.history.git import CommitSpan, History, LogEntry
from planmeter.authoring.history.inline_tests import TEST_ATTRIBUTE
from planmeter.authoring.history.kinds import kind_of
from planmeter.authoring.history.work import span_of
from planmeter.authoring.prompts.message import title_of
from planmeter.paths import is_code, is_generated, is_source, is_test

KIND_WEIGHTS = {
    "feature": 1.0,
    "migration": 1.0,
    "refactor": 0.8,  # its tests often pass untouched
    "": 0.6,
    "bugfix": 0.45,
    "performance": 0.25,
    "chore": 0.1,
}
# By the fewest source files of each band of sizes, its share of the places.
BAND_SHARES = {1: 1, 3: 8, 6: 7, 11: 4}
FEWEST_LINES, MOST_LINES = 40, 800  # of code; work outside these counts for less
TEST_LINES = 20  # fewer say little of what was asked
HALF_LIFE_SECONDS = 2 * 365 * 24 * 3600
_ASIDE = re.compile(r"(examples?|bench(marks?)?|\.\w+)/")  # code that no test is about


@dataclass(frozen=True)
class CandidateWork:
    span: CommitSpan
    time: int
    title: str
    kind: str
    size: int  # source files, as a task's size counts them
    code_files: int  # those of them that are neither settings nor generated
    code_lines: int  # added and removed
    test_lines: int  # added

    def score(self, latest: int) -> float:
        """A product of factors from 0 to 1, so that one grave weakness outweighs all else."""
        lines = max(self.code_lines, 1)
        return float(
            KIND_WEIGHTS[self.kind]
            * min(1, lines / FEWEST_LINES, MOST_LINES / lines)
            * min(1, lines / (5 * self.size))  # a line or two in each file is a mechanical edit
            * min(1, (1 + self.test_lines) / TEST_LINES)
            * (self.code_files / self.size) ** 0.5
            * 0.5 ** ((latest - self.time) / HALF_LIFE_SECONDS)
        )


def candidates_among(
    history: History, work: Sequence[LogEntry], min_files: int
) -> tuple[list[CandidateWork], dict[str, str]]:
    """Keep the work that changes both code and tests, and that is large enough, in its order.

    Also return what is wrong with each other piece, by its commit.
    """
    entries = {entry.id: entry for entry in work if entry.parents}
    spans = [span_of(entry) for entry in entries.values()]
    paths = history.changed_paths(spans)
    faults = {entry.id: _fault(paths.get(entry.id), min_files) for entry in work}
    spans = [span for span in spans if not faults[span.commit]]
    in_rust = [span for span in spans if any(path.endswith(".rs") for path in paths[span.commit])]
    inline = history.changed_paths(in_rust, f"-G{TEST_ATTRIBUTE}")
    for span in spans:
        if not (inline.get(span.commit) or any(map(_is_test, paths[span.commit]))):
            faults[span.commit] = "no change to tests"
    spans = [span for span in spans if not faults[span.commit]]
    lines = history.changed_lines(spans)
    candidates = [
        _candidate(entries[span.commit], lines[span.commit], bool(inline.get(span.commit)))
        for span in spans
    ]
    return candidates, {commit: fault for commit, fault in faults.items() if fault}


def _fault(paths: Sequence[str] | None, min_files: int) -> str:
    if paths is None:
        return "no parent commit"
    if len(paths) > MAX_CHANGED_FILES:
        return f"more than the limit of {MAX_CHANGED_FILES} changed files"
    if not any(map(_is_own_code, paths)):
        return "no change to the project's own code"
    if sum(map(_is_source, paths)) < min_files:
        return f"fewer than {min_files} source files"
    return ""


def _candidate(
    entry: LogEntry, lines: Mapping[str, tuple[int, int]], has_inline_tests: bool
) -> CandidateWork:
    code = list(filter(_is_own_code, lines))
    test_lines = sum(added for path, (added, _) in lines.items() if _is_test(path))
    title = title_of(entry.message)
    return CandidateWork(
        span=span_of(entry),
        time=entry.time,
        title=title,
        kind=kind_of(title, lines),
        size=sum(map(_is_source, lines)),
        code_files=len(code),
        code_lines=sum(sum(lines[path]) for path in code),
        test_lines=max(test_lines, TEST_LINES) if has_inline_tests else test_lines,
    )


def ranked(candidates: Sequence[CandidateWork]) -> list[CandidateWork]:
    """Order the candidates so that any number of the first are good, and differ in size.

    Each place goes to the band of sizes whose best candidate scores most, once that is weighed by
    the band's share and divided by the places that it has. Work that was applied twice, as by a
    backport, counts once.
    """
    latest = max((one.time for one in candidates), default=0)
    distinct = {(one.title, one.code_lines): one for one in reversed(candidates)}
    floors = list(BAND_SHARES)
    bands: dict[int, list[CandidateWork]] = defaultdict(list)
    for one in sorted(distinct.values(), key=lambda one: one.score(latest)):
        bands[floors[bisect_right(floors, one.size) - 1]].append(one)
    places: Counter[int] = Counter()

    def claim(band: int) -> float:
        return bands[band][-1].score(latest) * BAND_SHARES[band] / (1 + places[band])

    order = []
    for _ in distinct:
        band = max((band for band in bands if bands[band]), key=claim)
        order.append(bands[band].pop())
        places[band] += 1
    return order


# A history names the same paths again and again.
_is_test = cache(is_test)
_is_source = cache(is_source)


@cache
def _is_own_code(path: str) -> bool:
    written = is_code(path) or path.endswith((".sh", ".sql"))
    return written and is_source(path) and not (is_generated(path) or _ASIDE.match(path))
