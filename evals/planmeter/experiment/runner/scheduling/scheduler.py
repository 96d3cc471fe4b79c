"""Runs a run's remaining episodes, as many at once as concurrency and the budget allow."""

import asyncio
import errno
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import RawIOBase
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard, cast

from pydantic import JsonValue

from planmeter.agents.journal import RunStoppedError
from planmeter.columns import Row, make_row
from planmeter.episode.grading.proving import InvalidTaskError
from planmeter.errors import tell
from planmeter.events import EpisodeEnded, Event, ModelReplied
from planmeter.experiment.engines import RunJob, WorkerLostError
from planmeter.experiment.runner.budget import SLACK, Budget, EpisodeLog, reserve
from planmeter.experiment.runner.runtime import Job, Runtime
from planmeter.experiment.runner.scheduling.endpoints import Endpoints
from planmeter.experiment.runner.scheduling.lanes import Lane, Lanes
from planmeter.experiment.runner.scheduling.order import Block, blocks, planned_looks
from planmeter.metrics import cache
from planmeter.metrics.spend.added_prices import AddedPrices, read_priced
from planmeter.runs.folder import EVENTS, RESERVE, RunFolder, attempts, episode_name, is_finished

if TYPE_CHECKING:
    from planmeter.experiment.judging.episodes import EpisodeJudge

BUDGET = "the budget was reached"
SKIPPED = "Skipped the task"
MOST_ATTEMPTS = 3  # an episode that loses this many workers may be what brings them down


def is_disk_full(error: BaseException | None) -> TypeGuard[OSError]:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class Scheduler:
    """Starts episodes block by block, books their spend, and holds the rows of those that end."""

    def __init__(
        self,
        runtime: Runtime,
        run: RunFolder,
        on_end: Callable[[Path], None],
        judge: "EpisodeJudge | None" = None,
    ) -> None:
        """`on_end` is given each finished log, once nothing more will be added to it."""
        self.judge, self._on_end = judge, on_end
        self._runtime, self.folder, self._config = runtime, run, runtime.config
        self.looks = planned_looks(runtime.config, run.manifest().looks)
        self._blocks = blocks(runtime.config, self.looks)
        self._running: dict[asyncio.Task[None], Job] = {}
        self._logs: dict[Job, EpisodeLog] = {}  # of the running episodes
        # These are seen to their end, even once their contrast is decided.
        self._begun: set[Job] = set()
        self._stop = ""  # why no further episode starts
        self._early_stop = None
        if runtime.config.until:
            from planmeter.experiment.runner.scheduling.stopping import EarlyStop

            self._early_stop = EarlyStop(runtime.config, self.looks)
        spent = run.manifest().probe_cost_usd
        self.budget = Budget(runtime.config.budget_usd, spent, AddedPrices.read(run.path))
        self.endpoints = Endpoints(runtime.config, tell)
        self.rows: dict[Job, Row] = {}  # the finished episodes
        self.notes: list[str] = []
        self.skipped: list[str] = []  # the tasks that failed their proof
        self._take_stock()

    @property
    def stopped_because(self) -> str:
        return self.budget.halted or self._stop

    @property
    def planned(self) -> int:
        if not self._early_stop and not self.skipped:
            return len(self._config.tasks) * len(self._config.arms) * self._config.repeats
        return sum(job in self.rows or self._needs(job) for block in self._blocks for job in block)

    @property
    def decisions(self) -> list[dict[str, JsonValue]]:
        if not self._early_stop:
            return []
        return [decision.record() for decision in self._early_stop.decisions]

    @property
    def blocks_left(self) -> list[Block]:
        needed = (list(filter(self._needs, block)) for block in self._blocks)
        return [jobs for jobs in needed if jobs]

    async def run(self, run_job: RunJob, in_all: int) -> None:
        """Each endpoint has `concurrency` episodes at once, and the run has at most `in_all`."""
        lanes = Lanes(self._blocks, self.endpoints, self._config.concurrency, in_all)
        with reserve(self.folder.path / RESERVE, in_all) as spare:
            async with asyncio.TaskGroup() as group:
                while not self.stopped_because:
                    lane = lanes.next_with_room(self._may_begin)
                    if lane and lane.begun:
                        job = lane.begun.popleft()
                        lanes.enter(lane)
                        leave = partial(lanes.leave, lane)
                        episode = self._see_to_an_end(run_job, job, spare, leave)
                        self._running[group.create_task(episode)] = job
                    elif not (lane and self._begin_block(lane, lanes)):
                        if not self._running:
                            return
                        await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)

    def lost_attempts(self) -> Iterator[tuple[Job, Path]]:
        """The logs of the attempts that ended in error or were cut off."""
        for job in self._begun:
            for log in attempts(self.folder.episode(self._name(job))):
                if log.name != EVENTS or job not in self.rows:
                    yield job, log

    def _name(self, job: Job) -> str:
        setup = self._runtime.setup(job)
        return episode_name(job.task, self._config.arms[job.arm].name, job.repeat, *setup)

    def _needs(self, job: Job) -> bool:
        if job in self.rows or job.task in self.skipped:
            return False
        return not self._early_stop or job in self._begun or self._early_stop.needs(job)

    def _may_begin(self, block: Block) -> bool:
        """Whether a block is free to start. One that lies beyond a planned look waits for it."""
        if not self._early_stop:
            return True
        jobs = list(filter(self._needs, block))
        return not jobs or any(job in self._begun or self._early_stop.is_due(job) for job in jobs)

    def _take_stock(self) -> None:
        """Book what earlier attempts spent, and keep the episodes that ended without error."""
        logs = [*self.folder.logs(), *self.folder.abandoned_logs()]
        if not logs:
            return
        jobs = {
            self.folder.episode(self._name(job)) / EVENTS: job
            for block in self._blocks
            for job in block
        }
        for path in logs:
            row, cost = self._book(path)
            if path in jobs:
                self._begun.add(jobs[path])
                if row and row["outcome"] != "error":
                    self._finish(jobs[path], row, cost)

    def _book(self, log: Path) -> tuple[Row | None, float]:
        """Book a log's spend, and return its row, if it is finished, and its cost.

        A stored row spares reading the log, unless a budget needs a bound on its unknown cost.
        """
        stored = cache.load(log) if log.name == EVENTS else None
        if stored and (self.budget.limit_usd is None or not stored.unpriced_replies):
            self.budget.spent += stored.spend_usd
            self.budget.tokens += int(stored.row["total_tokens"] or 0)
            return stored.row, stored.spend_usd
        events = read_priced(log)
        cost = sum(self.budget.book(event) for event in events if isinstance(event, ModelReplied))
        if stored:
            return stored.row, cost
        if not is_finished(events):
            return None, cost
        return self._row_of(events), cost

    def _begin_block(self, lane: Lane, lanes: Lanes) -> bool:
        """Take up a lane's next block, unless it must wait for money."""
        place, block = lane.waiting[0]
        jobs = list(filter(self._needs, block))
        if jobs and not self._can_afford(jobs, place, lanes):
            return False
        lane.waiting.popleft()
        lane.place = place
        lane.begun.extend(jobs)
        self._begun.update(jobs)
        return True

    def _can_afford(self, block: Block, place: int, lanes: Lanes) -> bool:
        """Whether the budget is likely to see the whole block through.

        An episode that is cut off is money lost. It is also a dear one, whose absence would flatter
        its arm. Money is kept for earlier blocks too, or the fastest model would take it all.
        """
        if self._config.budget_usd is None:
            return True
        promised = [*self._running.values(), *block]
        dearest = self.budget.dearest
        guess = max(dearest.values(), default=0)  # for an arm too slow to have finished an episode
        kept = 0.0
        for lane in lanes.live:
            promised += lane.begun
            earlier = (job for jobs in lane.blocks_before(place) for job in jobs)
            kept += sum(dearest.get(job.arm, guess) for job in filter(self._needs, earlier))
        if sum(map(self._still_needs, promised)) + kept <= self.budget.left + SLACK:
            return True
        if self._running:
            return False
        if self.budget.exhausted or all(job.arm in dearest for job in block):
            self._stop = BUDGET
            return False
        return True  # nothing is known of these arms' cost until they have been tried

    def _still_needs(self, job: Job) -> float:
        most = self.budget.dearest.get(job.arm, self._config.arms[job.arm].limits.cost_usd)
        spent = self._logs[job].cost if job in self._logs else 0
        return max(most - spent, 0)

    async def _see_to_an_end(
        self, run_job: RunJob, job: Job, spare: RawIOBase, leave: Callable[[], None]
    ) -> None:
        try:
            lost = 0
            while True:
                if self.stopped_because or self.budget.exhausted:
                    raise RunStoppedError
                path = self.folder.new_log(self._name(job))
                with path.open("wb", buffering=0) as file:
                    on_reply = partial(self.endpoints.replied, job.arm)
                    log = EpisodeLog(self.folder, path, file, spare, self.budget, on_reply)
                    self._logs[job] = log
                    await self._attempt(run_job, job, log, last=lost + 1 == MOST_ATTEMPTS)
                if is_finished(log.events):
                    ended = cast(EpisodeEnded, log.events[-1])
                    if ended.outage and ended.outage.window and lost + 1 < MOST_ATTEMPTS:
                        lost += 1
                        continue
                    self.endpoints.ended(job, ended)
                    self.notes += [note for note in ended.notes if note.startswith("The replay")]
                    self._finish(job, self._row_of(log.events), log.cost)
                    await self._have_judged(job, log)
                    return self._on_end(path)
                lost += bool(log.events)  # a worker that was already gone does not count
        except InvalidTaskError as error:
            self._skip(job, str(error))
        except RunStoppedError as stop:
            self._stop = self._stop or str(stop) or BUDGET
        except OSError as error:
            self.budget.halt(error)
        finally:
            leave()
            self._logs.pop(job, None)
            del self._running[cast(asyncio.Task[None], asyncio.current_task())]

    async def _have_judged(self, job: Job, log: EpisodeLog) -> None:
        """Have the judge read now, so that a budget that ends the run has paid for its readings."""
        if not self.judge:
            return
        cost = await self.judge.read(self.folder, log.path, self.budget, log.reserve)
        if cost:
            self.budget.dearest[job.arm] = max(log.cost + cost, self.budget.dearest.get(job.arm, 0))

    async def _attempt(self, run_job: RunJob, job: Job, log: EpisodeLog, last: bool) -> None:
        try:
            await run_job(job, log)
        except Exception as error:  # a fault in one episode must not cost the others
            if isinstance(error, RunStoppedError | InvalidTaskError) or is_disk_full(error):
                raise
            log.book_held()
            may_retry = isinstance(error, WorkerLostError) and not (last and log.events)
            if may_retry or is_finished(log.events):
                return
            if not log.events:
                log.write(self._runtime.episode(job).started)
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{error!r} in {place.name}, line {place.lineno}"
            log.write(EpisodeEnded(actor="harness", outcome="error", error=cause))

    def _skip(self, job: Job, cause: str) -> None:
        """Take the job's task out of the run, in every arm. Its episode has not begun."""
        folder = self.folder.episode(self._name(job))
        with suppress(OSError):  # the folder may hold an earlier attempt
            if not (folder / EVENTS).stat().st_size:
                (folder / EVENTS).unlink()
            folder.rmdir()
        if job.task in self.skipped:
            return
        self.skipped.append(job.task)
        self.notes.append(f"{SKIPPED} {job.task}. {cause.splitlines()[0]}")
        tell(f"{SKIPPED} {job.task}. {cause}")
        if self._early_stop:
            self._early_stop.skip(job.task)
            self._early_stop.look(self.rows)

    def _row_of(self, events: list[Event]) -> Row:
        """As much of a finished episode's row as scheduling needs.

        Only a stopping rule needs more than the outcome. The rest is scored after the run, where
        it holds up no episode.
        """
        if self._early_stop:
            from planmeter.metrics.row import measure

            return measure(self.budget.prices.apply(events))
        ended = cast(EpisodeEnded, events[-1])
        return {"outcome": ended.outcome, "error": ended.error}

    def _finish(self, job: Job, row: Row, cost: float) -> None:
        if row["outcome"] != "error":
            self.budget.dearest[job.arm] = max(cost, self.budget.dearest.get(job.arm, 0))
        if not self._early_stop:
            self.rows[job] = make_row(row)
            return
        from planmeter.metrics.scorer import earlier_attempts

        self.rows[job] = make_row(row, **earlier_attempts(self.folder.episode(self._name(job))))
        self._early_stop.look(self.rows)
