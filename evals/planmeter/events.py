"""The event log: the one seam between running an episode and measuring it.

The built-in agent, installed agents and importers all write these events, and every metric reads
only them. They are stored, so a field may be added with a default, but never renamed or removed
without a migration.
"""

import operator
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PlainSerializer

from planmeter.columns import Setup, Value

WORKSPACE = "/workspace"  # where a repository lies, unless its task says otherwise
PLAN_FILE = "/plans/plan.md"
MAX_STORED_TEXT = 200_000  # characters; a longer file's change keeps its line deltas only
MAX_FAILED_TESTS = 200  # that a grading names

# `plan` runs from entering plan mode to the submitting reply.
# `repair` is all work after a failed grading.
Phase = Literal["setup", "plan", "review", "execute", "grade", "repair", "trial"]
Outcome = Literal["passed", "failed", "error", "ungraded"]
Fault = Literal["invalid_json", "wrong_schema", "unknown_tool", "written_as_text", "truncated"]
Problem = Literal["blocked_write", "edit_missed", "no_such_path", "timed_out", "failed"]
SlipKind = Literal["empty_plan", "exit_outside_plan_mode", "plan_in_prose"]
ToolKind = Literal["read", "search", "write", "shell", "ask", "enter_plan", "exit_plan", "other"]
PromptKind = Literal[
    "task", "answer", "feedback", "approval", "reminder", "repair", "stage", "summary"
]
TrialRole = Literal["check", "guard", "rollback", "restored"]
GivenKind = Literal["rules", "skill", "command", "hook", "mcp", "other"]  # of what `files=` gives
Unrecorded = Literal["steps", "step_usage", "edits"]
FileStatus = Literal["created", "modified", "deleted"]
FileMode = Literal["file", "executable", "link"]
# Any entry matches. An entry that is a list needs all of its phrases.
Phrases = list[str | list[str]]


class Record(BaseModel):
    """Typed data that is stored or that users write. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Usage(Record):
    """Four disjoint counts of tokens. Reasoning is part of output."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.context + self.output

    @property
    def counts(self) -> tuple[int, int, int, int]:
        return self.input, self.cache_read, self.cache_write, self.output

    @classmethod
    def from_counts(cls, counts: Iterable[int]) -> Self:
        plain, read, written, output = counts
        return cls(input=plain, cache_read=read, cache_write=written, output=output)

    def __add__(self, other: Self) -> Self:
        return self.from_counts(map(operator.add, self.counts, other.counts))

    def __sub__(self, other: Self) -> Self:
        return self.from_counts(map(operator.sub, self.counts, other.counts))


class FileChange(Record):
    """How one file differs between two states. A move is a deletion and a creation."""

    path: str  # relative to the repository's root
    status: FileStatus
    added: list[str] = []  # the non-blank lines gained and lost, as multisets
    removed: list[str] = []
    before: str | None = None  # None where the file is absent, binary, too long or unknown
    after: str | None = None
    before_mode: FileMode = "file"  # a link's text is its target, which counts as no line
    after_mode: FileMode = "file"
    escaped: bool = False  # the path or a text is not UTF-8, and holds \xNN for its odd bytes

    @staticmethod
    def status_of(existed: bool, exists: bool) -> FileStatus:
        if not existed:
            return "created"
        return "modified" if exists else "deleted"

    @classmethod
    def between(cls, path: str, before: str | None, after: str | None) -> Self:
        """Describe the step from one text to another. None is a file that does not exist."""
        old, new = _count_lines(before), _count_lines(after)
        return cls(
            path=path,
            status=cls.status_of(existed=before is not None, exists=after is not None),
            added=list((new - old).elements()),
            removed=list((old - new).elements()),
            before=_storable(before),
            after=_storable(after),
        )


def _count_lines(text: str | None) -> Counter[str]:
    return Counter(filter(str.strip, (text or "").splitlines()))


def _storable(text: str | None) -> str | None:
    return None if text and len(text) > MAX_STORED_TEXT else text


class Evidence(Record):
    """What shows that a plan or a diff respects a concern.

    It must match one of `touches` or `mentions`, and none of `spares`.
    """

    touches: list[str] = []
    mentions: Phrases = []
    spares: list[str] = []


class FileFootprint(Record):
    """What a reference solution does to one file."""

    path: str
    status: FileStatus
    lines: int  # non-blank lines added and removed
    # Those lines, by the existing function or class that holds them. A new file has its own.
    symbols: dict[str, int] = {}
    # The lines of each definition that an existing Go file gains. None where it was not recorded.
    gains: dict[str, int] | None = None


class TaskFacts(Record):
    """All that scoring needs of a task. An imported episode has an id and little else."""

    id: str
    version: str = ""
    fixture: str = ""
    workdir: str = WORKSPACE  # where the repository lay
    kind: str = ""
    graded_by: str = ""  # "verifier" where the task's own script grades it
    size: int | None = None  # files in the reference solution, tests and documents aside
    files: list[str] = []
    concerns: dict[str, Evidence] = {}
    solutions: list[list[FileFootprint]] = []
    definitions: dict[str, list[str]] = {}  # the classes, functions and methods of each source file
    # On disk, this names the run's one copy of `files` and `definitions`.
    listing: str = Field(default="", pattern=r"^[0-9a-f]{0,64}$")


class Outage(Record):
    """The model whose failure to answer ended an episode."""

    model: str
    final: bool = False  # waiting cannot mend it, as with no credit
    window: int | None = None  # its context window, just learnt, so the episode runs again at once


class BaseEvent(Record):
    """When something happened, and who did it."""

    at: float = 0.0  # seconds since the episode began
    timestamp: datetime | None = None  # by the wall clock; None where it was not recorded
    actor: str = "agent"  # or harness, user, judge, subagent, lead, teammate-N
    subagent: str = ""  # which of the episode's subagents, where that is the actor and it is known
    phase: Phase = "execute"


class EpisodeStarted(BaseEvent):
    """The first event of every log."""

    type: Literal["started"] = "started"
    task: TaskFacts
    mode: str
    repeat: int = 1
    setup: Annotated[Setup, PlainSerializer(Setup._asdict)]  # stored by name, not by position
    source: Literal["live", "replay", "import", "benchmark"] = "live"  # the last is a Harbor trial
    unrecorded: list[Unrecorded] = []  # what an imported trajectory does not hold
    settings: dict[str, JsonValue] = {}  # the mode, limits and sampling settings in force
    notes: list[str] = []  # what a reader of this episode's numbers must know
    given: dict[GivenKind, list[str]] = {}  # the names of all that `files=` laid down


class SystemPrompted(BaseEvent):
    """A system prompt of the actor's conversation, recorded once however many calls repeat it."""

    type: Literal["system"] = "system"
    text: str


class Prompted(BaseEvent):
    """Text that the agent was given, other than a tool's output."""

    type: Literal["prompted"] = "prompted"
    kind: PromptKind
    text: str
    fresh: bool = False  # it opens a new conversation


class ModelReplied(BaseEvent):
    """A reply that was received and paid for. The actor decides whose bill it is on."""

    type: Literal["replied"] = "replied"
    model: str
    served_model: str = ""
    purpose: Literal["turn", "compaction", "side"] = "turn"
    text: str = ""
    reasoning: str = ""  # in plain words, as far as the provider shows it
    finish: str = ""
    usage: Usage
    accuracy: Literal["exact", "estimated", "lower_bound"] = "exact"
    cost_usd: float | None = None
    uncached_cost_usd: float | None = None  # had every prompt token been billed as plain input
    waited: float = 0.0  # seconds lost to rate limits and retries
    quirks: list[str] = []  # the server's oddities, which are not the model's faults


class ToolCalled(BaseEvent):
    """A call that was attempted. A malformed one has a fault, and its arguments as written."""

    type: Literal["called"] = "called"
    id: str
    name: str
    kind: ToolKind = "other"  # what the tool does, whatever the agent calls it
    arguments: dict[str, JsonValue] | str = {}
    target: str = ""  # the shell command, or the path (relative, if it is in the repository)
    fault: Fault | None = None


class ToolReturned(BaseEvent):
    """The result of the latest call with this id; ids may repeat between replies."""

    type: Literal["returned"] = "returned"
    id: str
    output: str
    exit_code: int | None = None
    problem: Problem | None = None


class StepEnded(BaseEvent):
    """What the calls of one reply changed. Ignored files and the plan are left out."""

    type: Literal["step"] = "step"
    changes: list[FileChange] = []


class GivenUsed(BaseEvent):
    """The text of a given file first reached the model, or a given hook was first seen to run."""

    type: Literal["used"] = "used"
    kind: GivenKind
    name: str


class Slipped(BaseEvent):
    """A violation of the plan protocol that only the running agent sees. Metrics find the rest."""

    type: Literal["slipped"] = "slipped"
    kind: SlipKind


class PlanSubmitted(BaseEvent):
    """A plan that the agent put up for approval, or that the harness gave it."""

    type: Literal["plan"] = "plan"
    text: str
    truncated: bool = False
    partial: bool = False  # more documents are to follow, and each will repeat those before it
    planning_tokens: int | None = None  # what an earlier run spent on a plan that is given
    planning_cost_usd: float | None = None


class UserResponded(BaseEvent):
    """The turn of the user, or of a team's lead. An approval applies to the latest plan."""

    type: Literal["user"] = "user"
    to: Literal["question", "plan", "diff", "failure"]
    decision: Literal["answer", "approve", "revise", "end"]
    text: str = ""
    words_read: int = 0  # 0 where approval is automatic
    disclosed: list[str] = []  # the concerns, tests or points that this turn told the agent of
    edited_plan: str | None = None
    guards: list[str] = []


class Graded(BaseEvent):
    """The result of the hidden checks on the work so far."""

    type: Literal["graded"] = "graded"
    round: int  # repairs made so far
    passed: bool
    failed_concerns: list[str] = []
    tests_passed: int | None = None  # of the tests that the reference solution passes
    tests_total: int | None = None  # None where no runner reports on them
    tests_broken: int | None = None  # those that did not pass, but had before the agent began
    failed_tests: dict[str, str] = {}  # each as failed, skipped or not run
    output: str = ""


class CommandTried(BaseEvent):
    """A command of the plan's, run in a throwaway sandbox.

    With the role `restored`, it is the harness's own test of the rollback.
    """

    type: Literal["tried"] = "tried"
    role: TrialRole
    state: str  # untouched, before (with the agent's tests), after, wrong/NAME or rolled_back
    command: str
    exit_code: int | None  # None where it timed out
    output: str = ""
    skipped: list[str] | None = None  # the tests' ids; None where no runner reported


class PlanRead(BaseEvent):
    """A judge's reading of the episode's plan, with only what the plan's text bears out."""

    type: Literal["read"] = "read"
    plan: str  # a digest of the text that was read
    version: str  # a digest of the judge's name, instructions and sampling settings
    reading: dict[str, JsonValue]  # the fields of a `Plan`, the reader's name among them


class EpisodeEnded(BaseEvent):
    """The last event of a log that was not cut off."""

    type: Literal["ended"] = "ended"
    outcome: Outcome
    stop: str = ""
    seconds: float | None = None  # without set-up, grading, the user and rate-limit waits
    error: str = ""
    outage: Outage | None = None
    notes: list[str] = []
    measured: dict[str, Value] | None = None  # the row, where the text behind it is withheld


Event = Annotated[
    EpisodeStarted
    | SystemPrompted
    | Prompted
    | ModelReplied
    | ToolCalled
    | ToolReturned
    | StepEnded
    | GivenUsed
    | Slipped
    | PlanSubmitted
    | UserResponded
    | Graded
    | CommandTried
    | PlanRead
    | EpisodeEnded,
    Field(discriminator="type"),
]
