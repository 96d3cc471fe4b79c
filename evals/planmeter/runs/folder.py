"""The run folder: a manifest, and one append-only event log for each episode."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, JsonValue, TypeAdapter, ValidationError
from pydantic_core import from_json

from planmeter.errors import InputError
from planmeter.events import EpisodeEnded, EpisodeStarted, Event, ModelReplied, Record
from planmeter.runs.listings import join_listing, listing_path, split_listing
from planmeter.runs.looks import LookSchedule
from planmeter.schema import parse

FORMAT = 2
CONFIG = "config.yaml"
MAX_CONFIG_BYTES = 1_000_000_000  # far above what the limits on a run let it grow to
EVENTS = "events.jsonl"
JUDGED = "judge.jsonl"  # the calls and readings of judges, which come after an episode's end
ABANDONED = "abandoned-*.jsonl"
RESERVE = "reserve.jsonl"  # replies that arrived when the disk was full
IN_FLIGHT = "in-flight-{}.log"  # by attempt: estimates for the paid calls that are out
PRICES = "prices.json"  # those that were added afterwards
LOCK = ".lock"
UNMADE = "run.json.partial"  # the first file of a new folder, and the last to get its name
MAX_VALUE_USD = 1_000_000_000
ValueUsd = Annotated[float | None, Field(gt=0, lt=MAX_VALUE_USD)]  # what a solved task is worth
Line = TypeVar("Line")


class Manifest(Record):
    """What run.json holds."""

    format: int = FORMAT
    source: Literal["live", "replay", "import"] = "live"
    created: str = ""
    planmeter_version: str = ""
    command: list[str] = []
    planned: int | None = None  # episodes; more than have finished means that the run is incomplete
    probe_cost_usd: float = 0.0
    value_usd: ValueUsd = None
    levels: dict[str, list[str]] = {}  # of each swept factor, in the order typed
    notes: list[str] = []  # shown at the top of every report
    decisions: list[dict[str, JsonValue]] = []  # the comparisons that `until=decided` ended early
    looks: LookSchedule | None = None  # of `until=decided` at a stated value

    @classmethod
    def now(cls, **fields: Any) -> Self:
        created = datetime.now().astimezone().isoformat(timespec="seconds")
        return cls(created=created, planmeter_version=version("planmeter"), **fields)


class ReservedReply(ModelReplied):
    """A line of the reserve: a reply that its own log had no room for, and which log that is."""

    episode: str = ""  # empty if it belongs to no unfinished attempt
    attempt: int = 0


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def encode(event: Event) -> bytes:
    return event.__pydantic_serializer__.to_json(event) + b"\n"


def decode(line: bytes) -> Event:
    return _events().validate_json(line)


def read_events(path: Path) -> list[Event]:
    """Read a log, with any judge's events before its end.

    One that was cut off gains its replies from the reserve, and the calls that a kill left
    in flight. The reserve itself gives the replies of no log.
    """
    run = run_of(path)
    if path.name == RESERVE:
        return _reserved_replies(run, "", 0)
    events = _read_lines(path, decode)
    started = events[0] if events else None
    if isinstance(started, EpisodeStarted) and started.task.listing:
        started.task = join_listing(run, started.task)
    if not is_finished(events) and (run / RESERVE).exists():
        events += _reserved_replies(run, path.parent.name, attempt_number(path))
    if events and not is_finished(events) and path.name != JUDGED:
        with suppress(FileNotFoundError):
            events += _read_lines(path.with_name(IN_FLIGHT.format(attempt_number(path))), decode)
    if events and path.name == EVENTS and path.with_name(JUDGED).exists():
        end = len(events) - is_finished(events)
        judged = _read_lines(path.with_name(JUDGED), decode)
        events[end:end] = [event.model_copy(update={"at": events[-1].at}) for event in judged]
    return events


def _reserved_replies(run: Path, episode: str, attempt: int) -> list[Event]:
    return [
        ModelReplied(**line.model_dump(exclude={"episode", "attempt"}))
        for line in _read_lines(run / RESERVE, ReservedReply.model_validate_json)
        if (line.episode, line.attempt) == (episode, attempt)
    ]


def _read_lines(path: Path, read: Callable[[bytes], Line]) -> list[Line]:
    """Read each line. A last one with no line end was torn by a kill, and is left out."""
    lines = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        try:
            lines.append(read(line))
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise InputError(f"{path}, line {number} is damaged: {problem}.") from error
    return lines


def is_finished(events: list[Event]) -> bool:
    return bool(events) and isinstance(events[-1], EpisodeEnded)


def run_of(log: Path) -> Path:
    """The run folder that holds a log."""
    return log.parent if log.name == RESERVE else log.parent.parent.parent


def attempts(episode: Path) -> list[Path]:
    """The logs in an episode's folder, oldest first, but for those that a kill left empty."""
    earlier = sorted(episode.glob(ABANDONED), key=lambda log: (len(log.name), log.name))
    return [log for log in [*earlier, episode / EVENTS] if _has_an_event(log)]


def attempt_number(log: Path) -> int:
    """Which of its episode's attempts a log holds, from 1. It stays when the log is abandoned."""
    numbered = re.fullmatch(r"abandoned-(\d+)", log.stem)
    if numbered:
        return int(numbered[1])
    return len(list(log.parent.glob(ABANDONED))) + 1


def _has_an_event(log: Path) -> bool:
    try:
        with log.open("rb") as lines:
            return lines.readline().endswith(b"\n")
    except FileNotFoundError:
        return False


def episode_name(*parts: object) -> str:
    """A readable folder name, safe on any file system, and different for different parts."""
    readable = "--".join(
        re.sub(r"[^A-Za-z0-9_.-]+", "_", str(part))[:40] for part in parts if part != ""
    )
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
    return f"{readable[:120].lstrip('.-')}-{digest}"


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text, encoding="utf-8", newline="")
    partial.replace(path)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, path: Path, manifest: Manifest, files: Mapping[str, str] | None = None) -> Self:
        """Make a new run. If this is killed, the folder is a whole run or counts as unused."""
        cls.require_unused(path)
        try:
            path.mkdir(parents=True, exist_ok=True)
            again = (path / UNMADE).exists()
            (path / UNMADE).touch()
            # This fails for the second of two processes that race for the folder.
            (path / "episodes").mkdir(exist_ok=again)
            for name, text in (files or {}).items():
                write_atomically(path / name, text)
            cls(path).save(manifest)
        except OSError as error:
            raise InputError(f"Cannot make the run folder {path}: {error.strerror}.") from error
        return cls(path)

    @staticmethod
    def require_unused(path: Path) -> None:
        if (path / "run.json").exists():
            raise InputError(
                f"{path} already holds a run. Choose another folder, or `planmeter resume {path}`."
            )
        if (path / UNMADE).exists() or not path.exists():
            return
        if not path.is_dir() or any(entry.name != LOCK for entry in path.iterdir()):
            remedy = "Choose a new or empty one, so that nothing is lost."
            raise InputError(f"{path} is not an empty folder. {remedy}")

    @classmethod
    def open(cls, path: Path) -> Self:
        run = cls(path)
        run.manifest()
        return run

    def manifest(self) -> Manifest:
        path = self.path / "run.json"
        try:
            content = from_json(path.read_bytes())
        except OSError as error:
            inner = max(self.path.glob("*/run.json"), default=None)
            hint = ""
            if inner and isinstance(error, FileNotFoundError):
                hint = f" Name a run inside it, such as {inner.parent}."
            problem = f"cannot read run.json ({error.strerror})"
            raise InputError(f"{self.path} is not a run folder: {problem}.{hint}") from error
        except ValueError as error:
            raise InputError(f"{path} is damaged: {error}.") from error
        manifest = parse(Manifest, content, path)
        manifest.format = FORMAT  # a log of format 1 is one of format 2 that holds its own listing
        return manifest

    def save(self, manifest: Manifest) -> None:
        write_atomically(self.path / "run.json", manifest.model_dump_json(indent=2) + "\n")

    def episode(self, name: str) -> Path:
        """The folder for an episode's events, plan, diff and page."""
        return self.path / "episodes" / name

    def logs(self) -> list[Path]:
        """Each episode's latest attempt. One that is not finished was cut off."""
        return sorted(self.path.glob(f"episodes/*/{EVENTS}"))

    def abandoned_logs(self) -> list[Path]:
        """Earlier attempts, and the reserve: no results, but paid for."""
        return sorted([*self.path.glob(f"episodes/*/{ABANDONED}"), *self.path.glob(RESERVE)])

    def started_episodes(self) -> list[list[Path]]:
        """The attempts of each episode that was started, by folder name."""
        folders = sorted(self.path.glob("episodes/*/"))
        return [logs for logs in map(attempts, folders) if logs]

    def new_log(self, name: str) -> Path:
        """Where a new attempt writes its events. An earlier attempt is kept beside it."""
        log = self.episode(name) / EVENTS
        log.parent.mkdir(parents=True, exist_ok=True)
        if log.exists():
            log.rename(log.with_name(f"abandoned-{attempt_number(log)}.jsonl"))
        return log

    def write_episode(self, name: str, events: Iterable[Event]) -> None:
        with self.new_log(name).open("wb") as log:
            log.writelines(map(self.line_for, events))

    def line_for(self, event: Event) -> bytes:
        """Return an event's line of a log, once the listing that it names is on disk."""
        if type(event) is not EpisodeStarted or not event.task.files:
            return encode(event)
        task, listing = split_listing(event.task)
        path = listing_path(self.path, task)
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, listing)
        return encode(event.model_copy(update={"task": task}))
