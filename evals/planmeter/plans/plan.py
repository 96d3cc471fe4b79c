"""What a reader finds in a plan. Scores, drift, stages, the trial and the reviewer use only this.

The rules (`parse.py`) fill in what the form of a plan shows. What takes understanding, such as a
step's `effect`, they leave at its default for a model to fill. Line numbers start at 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from planmeter.columns import RULES

Action = Literal["change", "create", "remove"]  # to empty a file is to remove it
# Whether a step does what the task needs. An idle one is beside the point, or too vague to tell.
Effect = Literal["unknown", "serves", "idle", "harms"]
CheckKind = Literal["test", "static", "probe", "manual"]
UndoKind = Literal["generic", "switch", "steps"]
RiskKind = Literal["schema", "data", "dependency", "interface"]
# A concern is `raised` where the plan speaks of it, and the reader cannot tell to what end.
ConcernVerdict = Literal["respected", "raised", "broken", "missed", "unknown"]
FileKind = Literal["tests", "documents", "page", "changelog"]


@dataclass(frozen=True, slots=True)
class Step:
    title: str
    line: int
    last_line: int
    files: tuple[str, ...]
    changing: bool  # False for a step that only reads or checks
    effect: Effect = "unknown"


@dataclass(frozen=True, slots=True)
class Target:
    """A place where the plan says that it will change a file."""

    path: str
    line: int
    action: Action = "change"


@dataclass(frozen=True, slots=True)
class Symbol:
    """A function, class or other name of code in the plan's work, without its owner's name."""

    name: str
    line: int


@dataclass(frozen=True, slots=True)
class Check:
    kind: CheckKind
    line: int
    text: str
    # Runnable from the repository's root. None if it is manual, or holds a placeholder.
    command: str | None = None
    expected: str = ""
    expects_failure: bool = False  # at this point of the plan only: a test that is written first
    aims: tuple[str, ...] = ()  # its test files, filter or address; none for a whole suite
    covers: tuple[str, ...] = ()  # the changed files that it is aimed at, if the reader can tell
    by_criterion: bool = False  # `expected` is a criterion that a model matched to the command
    weakness: str = ""  # why it shows little, where a trial found so. It then vouches for no file.

    @property
    def is_suite(self) -> bool:
        return self.kind == "test" and not (self.aims or self.covers)


@dataclass(frozen=True, slots=True)
class Risk:
    kind: RiskKind
    line: int | None  # None where a diff shows it
    text: str


@dataclass(frozen=True, slots=True)
class Undo:
    kind: UndoKind
    line: int
    text: str
    command: str | None = None
    covers: frozenset[RiskKind] = frozenset()
    flaw: str = ""  # why it cannot work, if that is known. It then earns nothing.


@dataclass(frozen=True, slots=True)
class Stance:
    """How a plan stands to one of its task's concerns."""

    concern: str
    verdict: ConcernVerdict
    line: int | None = None
    reason: str = ""

    @property
    def is_met(self) -> bool:
        return self.verdict in ("respected", "raised")


@dataclass(frozen=True, slots=True)
class Remark:
    """A command that a reviewer should see."""

    kind: str  # migration, install, deletion or push
    line: int
    command: str


@dataclass(frozen=True, slots=True)
class Reach:
    """What a plan allows beyond the files that it names. Work within it is no drift."""

    changed: tuple[str, ...] = ()  # folders and globs
    created: tuple[str, ...] = ()  # where it only says that files will be added
    spared: tuple[str, ...] = ()
    renames: tuple[tuple[str, str], ...] = ()  # old and new names or paths
    commands: tuple[tuple[str, ...], ...] = ()  # each as its purpose and its words
    kinds: tuple[FileKind, ...] = ()  # of files that are promised, and not named
    whole: tuple[Target, ...] = ()  # the folders and globs in which every file is to change
    names: tuple[str, ...] = ()  # the identifiers that it may define
    packages: tuple[str, ...] = ()  # the words that may mean a dependency


@dataclass(frozen=True)
class Plan:
    text: str  # with no byte order mark, and "\n" between lines
    repository: tuple[str, ...] = ()  # the file list that it was read against, if any
    reader: str = RULES  # or the name of a model
    unread: bool = False  # the reader could not follow its prose, and found only code and paths
    steps: tuple[Step, ...] = ()
    targets: tuple[Target, ...] = ()  # in the order of their lines
    symbols: tuple[Symbol, ...] = ()
    checks: tuple[Check, ...] = ()  # in order; a command that is run twice is here twice
    hollow_checks: tuple[Check, ...] = ()  # offered as checks, and unable to fail
    vague_checks: tuple[Check, ...] = ()  # an intent to test, with nothing to run or look for
    risks: tuple[Risk, ...] = ()
    undo: tuple[Undo, ...] = ()
    stances: tuple[Stance, ...] = ()  # one for each concern of the task
    remarks: tuple[Remark, ...] = ()
    closing_lines: tuple[int, ...] = ()  # of the checks that follow the last step
    alternatives_line: int | None = None  # where it weighs another way
    reach: Reach = Reach()
    appeal_lines: tuple[int, ...] = ()  # they address the reader, and nothing is taken from them
    unfounded: int = 0  # how many of a model's quotations and files were not in the plan

    @cached_property
    def first_lines(self) -> dict[str, int]:
        """The files to change, each with the line that first says so."""
        lines: dict[str, int] = {}
        for target in self.targets:
            lines.setdefault(target.path, target.line)
        return lines

    @property
    def files(self) -> list[str]:
        """What the plan will create, change, move or delete.

        A folder is here only if none of its files is.
        """
        return list(self.first_lines)

    @property
    def has_verification_command(self) -> bool:
        return any(check.kind != "manual" for check in self.checks)

    @property
    def has_rollback(self) -> bool:
        return any(not undo.flaw for undo in self.undo)
