"""What happened in a transcript, in terms that do not depend on the program that wrote it."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from planmeter.agents.tool_kinds import kind_of
from planmeter.events import Event, Fault, FileChange, ToolKind, Usage
from planmeter.models.pricing.usage import USUAL_TERMS, Terms
from planmeter.transcripts.atif.trials import Trial


@dataclass(slots=True)
class RecordedCall:
    """A tool call, and its result once that is recorded."""

    id: str
    name: str
    arguments: dict[str, Any] | str
    number: int = 0  # in the order of reading
    fault: Fault | None = None
    output: str | None = None
    ended: float = 0.0  # the `at` of its result
    returned: datetime | None = None  # and the `timestamp`
    failed: bool | None = None  # None where the program marks no result as a success
    exit_code: int | None = None
    changes: list[FileChange] = field(default_factory=list)
    kind: ToolKind = field(init=False)

    def __post_init__(self) -> None:
        self.kind = kind_of(self.name)


@dataclass(slots=True)
class Submission:
    """A plan that the agent submitted, and the user's answer."""

    text: str
    decision: Literal["approve", "revise"] | None = None  # None where nobody answered on the spot
    feedback: str = ""
    edited: str | None = None


@dataclass(slots=True, kw_only=True)
class MessageEntry:
    """When a message was written, and in whose conversation."""

    at: float  # orders the entries; a record with no time takes that of the one before it
    timestamp: datetime | None = None  # the record's own
    is_subagent: bool = False
    subagent: str = ""  # its id, where the transcript has one
    planning: bool = False


@dataclass(slots=True, kw_only=True)
class SystemEntry(MessageEntry):
    text: str


@dataclass(slots=True, kw_only=True)
class AssistantEntry(MessageEntry):
    """One reply of a model."""

    model: str
    purpose: Literal["turn", "compaction", "side"] = "turn"
    texts: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[RecordedCall] = field(default_factory=list)
    finish: str = ""
    usage: Usage | None = None
    terms: Terms = USUAL_TERMS
    exact: bool = False  # the usage is final
    cost_usd: float | None = None  # where the program itself reported it
    plan: Submission | None = None
    wrote_plan: bool = False


@dataclass(slots=True, kw_only=True)
class UserEntry(MessageEntry):
    """One prompt."""

    text: str  # empty where a log shows that a new query began, but not what was asked
    summary: bool = False  # it replaces the conversation so far
    fresh: bool = False  # it opens a new conversation
    carried_plan: str = ""  # the plan of an earlier conversation, with which it opens this one
    approves: bool = False


@dataclass(slots=True)
class ModeSwitch:
    """The program says which mode it is in."""

    at: float
    planning: bool


@dataclass(slots=True)
class Bill:
    """The program's own count, by model, of one query or of everything so far."""

    at: float
    usage: dict[str, Usage] = field(default_factory=dict)
    costs: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None


Entry = AssistantEntry | UserEntry | ModeSwitch | Bill


@dataclass
class Transcript:
    """One piece of work, gathered from all its files."""

    agent: str
    version: str = ""
    root: str = ""
    entries: list[Entry] = field(default_factory=list)
    system_prompts: dict[tuple[str, str], SystemEntry] = field(default_factory=dict)
    plan_files: set[str] = field(default_factory=set)
    gaps: set[str] = field(default_factory=set)  # why tokens were spent that no reply records
    skipped: Counter[str] = field(default_factory=Counter)  # records, by the reason
    trial: Trial | None = None
    events: list[Event] = field(default_factory=list)  # a whole log, in place of any entries
    abandoned: list[list[Event]] = field(default_factory=list)  # the attempts before that log

    @property
    def has_work(self) -> bool:
        return bool(self.events or self.replies)

    @property
    def replies(self) -> list[AssistantEntry]:
        return [entry for entry in self.entries if isinstance(entry, AssistantEntry)]

    def add_system_prompt(self, prompt: SystemEntry) -> None:
        """Keep a prompt once for each agent, however many records and files repeat it."""
        if prompt.text.strip():
            self.system_prompts.setdefault((prompt.subagent, prompt.text), prompt)
