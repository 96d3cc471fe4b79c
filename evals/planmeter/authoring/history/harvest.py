"""Tries pieces of work, several at a time, and keeps those that make valid tasks."""

import asyncio
import re
import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from textwrap import indent

from planmeter.authoring.history.change import Change
from planmeter.authoring.history.git import CommitSpan
from planmeter.authoring.history.maker import TaskMaker, check_prompt
from planmeter.authoring.history.records import DraftRecord, DraftRecords
from planmeter.authoring.new_task import TaskDraft, UnsuitableError
from planmeter.authoring.stacks.setup import forget, forget_shared
from planmeter.authoring.validate import INDENT, Validation, describe
from planmeter.errors import InputError
from planmeter.paths import size_of
from planmeter.sandbox.protocol import SandboxError
from planmeter.tasks.tree import file_digests, version_of

# So many in a row show that the set-up is at fault, and not the commits.
SETUP_FAILURES = 5  # before any task is kept
FAILURES = 30
PROGRESS_SECONDS = 15
REASON_LINES = 8
_NO_MODULE = re.compile(r"No module named|Cannot find (module|package)")

Say = Callable[[str], None]


async def make_one(maker: TaskMaker, span: CommitSpan, draft: TaskDraft, say: Say) -> DraftRecord:
    """Make a task of one piece of work. If it is not valid, it stays, to be mended.

    One that could not be set up is made anew by the next try, unless someone has changed it.
    """
    try:
        change = Change.of(maker.history, span)
    except UnsuitableError as error:
        raise InputError(f"No task can be made of {span.commit[:8]}. {error}") from error
    records = DraftRecords(draft.out)
    failed = records.folder / f"{draft.name}.failed"
    with suppress(FileNotFoundError):
        if failed.read_text() == _digest(draft, span):
            _remove(draft)
            failed.unlink()
    with draft.writing():
        maker.write(change, draft)
    as_written = _digest(draft, span)  # now, since an edit may come during the install
    say(f"Wrote {draft.task} and {draft.fixture}.")
    remedy = (
        f"Mend {draft.fixture / 'fixture.yaml'} or the task, "
        f"then run: planmeter validate {draft.task}"
    )
    try:
        result = await maker.prove(change, draft)
    except BaseException as error:
        records.write(failed.name, as_written)
        if isinstance(error, InputError):
            raise InputError(f"{error}\n{remedy}") from error
        raise
    record = DraftRecord(name=draft.name, commit=span.commit, parent=span.parent, status="kept")
    check_prompt(change, await maker.read(draft), record)
    say(_described(result, record))
    if result.problems:
        record.status, record.reason = "invalid", "\n".join(result.problems)
        say(remedy)
    records.save(record)
    return record


@dataclass
class Harvest:
    maker: TaskMaker
    stem: TaskDraft  # each name begins with its name
    say: Say
    show_progress: Say
    min_files: int = 0
    kept: list[DraftRecord] = field(default_factory=list)
    _kept_before: int = 0
    _tried: int = 0
    _failures: int = 0  # in a row, of work that came as far as its set-up
    _setup_errors: list[str] = field(default_factory=list)  # in a row

    @property
    def _records(self) -> DraftRecords:
        return DraftRecords(self.stem.out)

    async def run(self, spans: Sequence[CommitSpan], limit: int, jobs: int) -> None:
        """Keep the first `limit` that validate, with those that an earlier command kept.

        No more run at once than are still wanted, so the choice does not depend on their speed.
        """
        waiting = self._untried(spans, limit)
        running: set[asyncio.Task[None]] = set()
        began = shown = time.monotonic()
        try:
            while True:
                room = min(jobs, limit - len(self.kept)) - len(running)
                for _ in range(0 if self._is_hopeless else min(room, len(waiting))):
                    running.add(asyncio.create_task(self._try(waiting.popleft())))
                if not running:
                    break
                done, running = await asyncio.wait(
                    running, timeout=PROGRESS_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                await asyncio.gather(*done)
                if time.monotonic() - shown >= PROGRESS_SECONDS:
                    shown = time.monotonic()
                    untried = len(waiting) + len(running)
                    self.show_progress(self._progress(limit, untried, shown - began))
        finally:
            for attempt in running:
                attempt.cancel()
            await asyncio.gather(*running, return_exceptions=True)
            await forget_shared(self.maker.sandbox)
        if waiting and self._is_hopeless:
            self._give_up()

    def _untried(self, spans: Sequence[CommitSpan], limit: int) -> deque[DraftRecord]:
        """Take stock of what earlier commands kept, dropped, or left half made."""
        waiting: deque[DraftRecord] = deque()
        dropped = 0
        settings = self.maker.settings
        for span in spans:
            name = f"{self.stem.name}-{span.commit[:8]}"
            fresh = DraftRecord(name=name, commit=span.commit, parent=span.parent)
            record = self._records.read(name)
            draft = self._records.draft(fresh)
            if record and record.status == "started":
                _remove(draft)
            if record and record.status == "kept" and draft.task.exists():
                self.kept.append(record)
            elif record and record.status == "dropped" and record.settings == settings:
                dropped += 1
            else:
                waiting.append(fresh)
        del self.kept[limit:]
        self._kept_before = len(self.kept)
        if self.kept or dropped:
            self.say(
                f"Going on from {self._records.folder}: "
                f"{len(self.kept):,} kept and {dropped:,} dropped before."
            )
        return waiting

    async def _try(self, record: DraftRecord) -> None:
        draft = self._records.draft(record)
        if draft.exists:
            self.say(_dropped(record, f"{draft.name} exists already."))
            return
        try:
            change = await asyncio.to_thread(Change.of, self.maker.history, record.span)
            if size_of(change.solution) < self.min_files:  # the ranking goes by names alone
                self.say(_dropped(record, "Without its tests' helpers, it is too small."))
                return
            self._records.save(record)
            with draft.writing():
                try:
                    await self._make(change, draft, record)
                finally:
                    if record.status != "kept":
                        await forget(self.maker.sandbox, draft.fixture)
        except UnsuitableError as error:
            record.status, record.reason = "dropped", str(error)
            record.settings = self.maker.settings
            self._records.save(record)
            self.say(_dropped(record, record.reason))
        except (InputError, SandboxError) as error:
            self._failures += 1
            self._setup_errors.append(str(error))
            self.say(_dropped(record, str(error)))
        finally:
            self._tried += 1
            if record.status == "started":  # the cause may pass, so it is to be tried again
                self._records.forget(record)

    async def _make(self, change: Change, draft: TaskDraft, record: DraftRecord) -> None:
        await _in_thread(lambda: self.maker.write(change, draft))
        result = await self.maker.prove(change, draft)
        self._setup_errors.clear()
        if result.problems:
            self._failures += 1
            raise UnsuitableError("\n".join(result.problems))
        await _in_thread(lambda: check_prompt(change, result.task, record))
        record.status = "kept"
        self._records.save(record)
        self.kept.append(record)
        self._failures = 0
        self.say(_described(result, record))

    @property
    def _is_hopeless(self) -> bool:
        never_set_up = not self.kept and len(self._setup_errors) >= SETUP_FAILURES
        return never_set_up or self._failures >= FAILURES

    def _give_up(self) -> None:
        if self._setup_errors and not self.kept:
            stopped = f"Stopped, since {len(self._setup_errors)} in a row could not be set up."
            raise InputError(f"{stopped} {self._setup_errors[-1]}")
        self.say(
            f"Stopped, since {self._failures} in a row were dropped. "
            "Mend the set-up, or give the same command again to go on."
        )

    def _progress(self, limit: int, untried: int, seconds: float) -> str:
        line = f"{len(self.kept):,} kept, {self._tried:,} tried"
        made = len(self.kept) - self._kept_before
        if not made:
            return line
        left = seconds * min((limit - len(self.kept)) / made, untried / self._tried)
        return f"{line}, about {timedelta(seconds=round(left))} left"


async def _in_thread(write: Callable[[], None]) -> None:
    """A thread cannot be cancelled, so it must end before its folders are removed."""
    writing = asyncio.ensure_future(asyncio.to_thread(write))
    try:
        await asyncio.shield(writing)
    finally:
        await asyncio.wait([writing])


def _digest(draft: TaskDraft, span: CommitSpan) -> str:
    """A digest of the work and of every file in the draft's folders, even an editor's backup."""
    paths = sorted([*draft.task.rglob("*"), *draft.fixture.rglob("*")])
    files = [path for path in paths if path.is_symlink() or path.is_file()]
    names = [str(path.relative_to(draft.out)) for path in files]
    return version_of(span.commit, span.parent, file_digests(draft.out, names))


def _remove(draft: TaskDraft) -> None:
    for folder in (draft.task, draft.fixture):
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)


def _described(result: Validation, record: DraftRecord) -> str:
    return "\n".join([describe(result), *(f"{INDENT}Warning: {flag}" for flag in record.flags)])


def _dropped(record: DraftRecord, reason: str) -> str:
    first, *rest = reason.splitlines()
    details = rest[-REASON_LINES:]
    if _NO_MODULE.search(reason):
        details.append("A package is missing: add it to a fixture's `install`, and give --fixture.")
    lines = [f"dropped {record.commit[:8]} {first}", *(indent(one, INDENT) for one in details)]
    return "\n".join(lines)
