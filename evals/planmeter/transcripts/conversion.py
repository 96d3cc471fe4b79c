"""Turns the files of one piece of work into an episode. A process holds one at a time."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from planmeter.columns import Cells
from planmeter.events import EpisodeEnded, Event, ModelReplied, Outcome
from planmeter.metrics.imported import imported_work
from planmeter.metrics.row import cells_of, footprint, identity, plan_rounds, result
from planmeter.metrics.spend.tokens import spend
from planmeter.metrics.view import EpisodeView
from planmeter.transcripts.atif.benchmark import Placement, describe
from planmeter.transcripts.atif.reader import AtifReader
from planmeter.transcripts.episode import to_events
from planmeter.transcripts.files.grouping import Source
from planmeter.transcripts.files.survey import NEVER
from planmeter.transcripts.masking import mask
from planmeter.transcripts.numbers_only import public_row, strip_text
from planmeter.transcripts.readers.entries import Transcript
from planmeter.transcripts.readers.records import TORN
from planmeter.transcripts.readers.registry import READERS

_FOR_FINDINGS = (identity, result, spend, footprint, plan_rounds, imported_work)

# What is counted for the report's notes.
EPISODES = "Episodes imported"
REFUSED = "Files skipped as empty, unreadable, over a limit or no transcript"
_NO_REPLY = "Transcripts skipped for holding no reply from a model"
_LOWER = "Episodes whose tokens and cost are a lower bound, since less was recorded than spent"
_UNPRICED = "Episodes with no cost, since a model has no listed price or no usage was recorded"
_MASKED = "Secrets masked"

Save = Callable[[str, list[Event]], object]


@dataclass
class Work:
    """The files of one episode, and all else that its log is made from."""

    name: str
    sources: list[Source]
    outcome: Outcome = "ungraded"
    placement: Placement = field(default_factory=Placement)

    @property
    def key(self) -> str:
        stamps = [source.file.key for source in self.sources]
        parts = [self.name, self.outcome, self.placement, stamps]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    @property
    def has_a_plan(self) -> bool:
        return any(source.survey.plans for source in self.sources)

    @property
    def size(self) -> int:
        return sum(source.file.size for source in self.sources)


@dataclass
class Conversion:
    """What came of one piece of work."""

    counts: dict[str, int]
    torn: dict[str, int] = field(default_factory=dict)  # damaged records, by the file's key


def first_row(salt: bytes | None, work: Work) -> Cells | None:
    """Measure what the findings need, in a fraction of the time that the whole episode takes.

    All the text in such a row comes from the first event, so no other needs masking.
    """
    transcript = read(work.sources, {})
    if not transcript.has_work:
        return None
    started, *rest = _events(transcript, work, brief=True)
    episode = EpisodeView([*mask([started])[0], *rest])
    row: Cells = {}
    for metric in _FOR_FINDINGS:
        row.update(cells_of(metric, episode))
    return public_row(row, work.name, salt) if salt else row


def convert(save: Save, salt: bytes | None, work: Work) -> Conversion:
    """Read, mask and save one episode."""
    torn: dict[str, int] = {}
    transcript = read(work.sources, torn)
    counts = {f"Records skipped as {why}": count for why, count in transcript.skipped.items()}
    if not transcript.has_work:
        return Conversion(counts | {_NO_REPLY: len(work.sources)}, torn)
    events, secrets = mask(_events(transcript, work))
    transcript.entries.clear()  # frees their memory before the episode is measured
    for attempt in [*(mask(earlier)[0] for earlier in transcript.abandoned), events]:
        if salt:
            save(work.name, strip_text(attempt, work.name, salt, keeps_notes=not transcript.events))
        else:
            save(work.name, attempt)
    if not salt:
        counts[_MASKED] = secrets
    counts[EPISODES] = 1
    if transcript.gaps:
        counts[_LOWER] = 1
    if any(type(event) is ModelReplied and event.cost_usd is None for event in events):
        counts[_UNPRICED] = 1
    return Conversion(counts, torn)


def _events(transcript: Transcript, work: Work, brief: bool = False) -> list[Event]:
    if transcript.events:
        ended = transcript.events[-1]
        if work.outcome != "ungraded" and isinstance(ended, EpisodeEnded):
            ended.outcome = work.outcome
        return transcript.events
    events = to_events(transcript, work.name, work.outcome, brief)
    if work.sources[0].survey.agent == AtifReader.agent:
        describe(events, transcript, work.placement)
    return events


def read(
    sources: Sequence[Source], torn: dict[str, int], max_records: int | None = None
) -> Transcript:
    """Read the files of one piece of work, and count in `torn` the damage in each."""
    reader = READERS[sources[0].survey.agent]()
    skipped = reader.transcript.skipped
    for source in sources:
        before = skipped[TORN]
        reader.open_file(reader.now if source.survey.began == NEVER else source.survey.began)
        reader.read_each(islice(source.file.records(skipped), max_records))
        if skipped[TORN] > before:
            torn[source.file.key] = skipped[TORN] - before
            reader.transcript.gaps.add("a damaged record may have held usage")
    return reader.finish()
