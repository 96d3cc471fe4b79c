"""Chooses the work that `new-task` tries, and shows it for `--preview`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from planmeter.authoring.history.git import CommitSpan, History, LogEntry
from planmeter.authoring.history.ranking import CandidateWork, candidates_among, ranked
from planmeter.authoring.history.work import latest_work, span_of, whole_span
from planmeter.paths import size_class
from planmeter.report.document import plain
from planmeter.report.names import listed

USUAL_LIMIT = 50
TITLE_SHOWN = 60


@dataclass(frozen=True)
class WorkSelection:
    history: History
    revisions: str | None = None  # as `--commit` gives them; with none, the latest history
    as_one: bool = False
    min_files: int | None = None
    given_limit: int | None = None

    @property
    def is_single(self) -> bool:
        return self.revisions is not None and (self.as_one or ".." not in self.revisions)

    @property
    def is_ranked(self) -> bool:
        """A range goes newest first, unless a size is asked for."""
        return self.revisions is None or (self.min_files is not None and not self.is_single)

    @property
    def limit(self) -> int:
        return self.given_limit or (len(self.work) if self.revisions else USUAL_LIMIT)

    @cached_property
    def work(self) -> list[LogEntry]:
        if self.revisions is None:
            return latest_work(self.history)
        if not self.as_one:
            return self.history.commits(self.revisions)
        span = whole_span(self.history, self.revisions)
        [tip] = self.history.commits(span.commit)
        return [tip._replace(parents=[str(span.parent)])]

    @cached_property
    def _sifted(self) -> tuple[list[CandidateWork], dict[str, str]]:
        return candidates_among(self.history, self.work, self.min_files or 1)

    @cached_property
    def candidates(self) -> list[CandidateWork]:
        """The work that changes both code and tests, in the order in which it is tried."""
        found, _ = self._sifted
        return ranked(found) if self.is_ranked else found

    @property
    def skipped(self) -> list[str]:
        """A line for each reason that work is no candidate, with the newest such commits."""
        _, faults = self._sifted
        kept = {candidate.span.commit for candidate in self.candidates}
        commits = defaultdict(list)
        for entry in self.work:
            if entry.id not in kept:
                commits[faults.get(entry.id, "the same work as another")].append(entry.id[:8])
        return [f"Skipped, with {fault}: {listed(ids)}." for fault, ids in commits.items()]

    @property
    def spans(self) -> list[CommitSpan]:
        if self.is_ranked or self.min_files:
            return [candidate.span for candidate in self.candidates]
        return list(map(span_of, self.work))

    @property
    def summary(self) -> str:
        order = "best first" if self.is_ranked else "newest first"
        large = sum(candidate.size >= 3 for candidate in self.candidates)
        found = f"Commits and merged branches read: {len(self.work):,}. "
        if self.min_files:
            found += f"With tests, and {self.min_files} or more source files: "
            return f"{found}{len(self.candidates):,}, {order}."
        found += f"With code and tests: {len(self.candidates):,}, {order}"
        return f"{found}, of which {large:,} change 3 or more source files."


def preview(candidates: Sequence[CandidateWork]) -> str:
    lines = [f"{'commit':<10}{'date':<12}{'kind':<12}files  lines  tests  title"]
    for one in candidates:
        title = plain(one.title)[:TITLE_SHOWN]
        lines.append(
            f"{one.span.commit[:8]:<10}{date.fromtimestamp(one.time)!s:<12}{one.kind:<12}"
            f"{one.size:>5}{one.code_lines:>7}{one.test_lines:>7}  {title}"
        )
    sizes = Counter(size_class(one.size) for one in candidates)
    spread = ", ".join(f"{sizes[name]} {name}" for name in ("small", "medium", "large"))
    return "\n".join([*lines, f"Shown: {spread}. Nothing was installed, run or written."])
