"""Takes chosen work all the way to tasks: validates it, has it written up, and lists it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from planmeter.authoring.history.change import Change
from planmeter.authoring.history.harvest import Harvest, Say, make_one
from planmeter.authoring.history.maker import TaskMaker
from planmeter.authoring.history.records import DraftRecord, DraftRecords
from planmeter.authoring.history.selection import WorkSelection
from planmeter.authoring.new_task import TaskDraft
from planmeter.authoring.prompts.cost import spent_on
from planmeter.authoring.prompts.fairness import Fairness
from planmeter.authoring.prompts.review import read_spec, write_review
from planmeter.authoring.prompts.writer import Writer
from planmeter.errors import InputError
from planmeter.models.protocol import Model


@dataclass(frozen=True)
class FromHistory:
    selection: WorkSelection
    maker: TaskMaker
    stem: TaskDraft
    is_named: bool  # the stem is the whole name of a single task
    jobs: int
    say: Say
    show_progress: Say

    @property
    def _records(self) -> DraftRecords:
        return DraftRecords(self.stem.out)

    async def run(self, writer: Model | None) -> int:
        """Make the tasks, and return how many are valid."""
        if not self.selection.spans:
            raise InputError(f"No task can be made. {self.selection.summary}")
        try:
            if writer:  # so that a wrong key does not show only after an hour
                await writer.probe(())
            if self.selection.is_single:
                return await self._finish([await self._single(bool(writer))], writer)
            with self._records.held(self.stem.name):
                return await self._finish(await self._several(), writer)
        finally:
            if writer:
                await writer.close()

    async def _single(self, has_a_writer: bool) -> DraftRecord:
        [span] = self.selection.spans
        ends = [span.parent or "", span.commit] if self.selection.as_one else [span.commit]
        name = "-".join([self.stem.name, *(commit[:8] for commit in ends)])
        draft = self.stem if self.is_named else replace(self.stem, name=name)
        made = self._records.read(draft.name)
        if has_a_writer and made and made.span == span and draft.task.exists():
            return made
        return await make_one(self.maker, span, draft, self.say)

    async def _several(self) -> list[DraftRecord]:
        selection = self.selection
        if selection.is_ranked:
            self.say(selection.summary)
        else:
            self.say(f"Commits to try, newest first: {len(selection.spans):,}.")
        min_files = selection.min_files or 0
        harvest = Harvest(self.maker, self.stem, self.say, self.show_progress, min_files)
        await harvest.run(selection.spans, selection.limit, self.jobs)
        return harvest.kept

    async def _finish(self, records: Sequence[DraftRecord], writer: Model | None) -> int:
        kept = [record for record in records if record.status == "kept"]
        try:
            if writer:
                await Writer(writer, self.maker, self._records, self.say).write_all(kept)
            for record in kept:
                await asyncio.to_thread(self._check_if_edited, record)
        finally:
            self._sum_up(kept, has_a_writer=bool(writer))
        return len(kept)

    def _check_if_edited(self, record: DraftRecord) -> None:
        prompt = read_spec(self._records.draft(record).task).prompt
        if prompt != record.prompt:
            change = Change.of(self.maker.history, record.span)
            record.flags = Fairness(change).flags(prompt, record.waived)
            self._records.save(record)

    def _sum_up(self, kept: Sequence[DraftRecord], has_a_writer: bool) -> None:
        flagged = sum(bool(record.flags) for record in kept)
        parts = [f"Tasks kept: {len(kept)}.", spent_on(kept)]
        if self._records.with_tasks():
            page = write_review(self._records)
            parts.append(f"With a warning: {flagged}. Review the prompts in {page}")
        self.say(" ".join(filter(None, parts)))
        if not has_a_writer and any(one.flags and not one.writer_costs for one in kept):
            self.say("To have a model draft fuller prompts, add --writer MODEL and run it again.")
