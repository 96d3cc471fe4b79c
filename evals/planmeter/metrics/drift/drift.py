"""How far the work strayed from the approved plan: in files, definitions and checks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import dirname
from textwrap import dedent
from typing import TYPE_CHECKING, NamedTuple

from planmeter.columns import Cells
from planmeter.events import FileChange
from planmeter.metrics.drift.outcomes import check_outcomes
from planmeter.metrics.edits.origins import Cause, find_causes, find_generated
from planmeter.metrics.plans.check_outcome import CheckOutcome
from planmeter.metrics.plans.scores import parsed
from planmeter.metrics.view import EpisodeView
from planmeter.paths import is_code, is_source, is_test
from planmeter.plans.dependencies import added_dependencies, changed_dependencies
from planmeter.plans.plan import Plan

if TYPE_CHECKING:
    from planmeter.plans.scope.scope import Scope


class Undeclared(NamedTuple):
    path: str
    kind: str  # module, class, function, method or dependency
    name: str


@dataclass(frozen=True)
class Drift:
    files: set[str]
    files_known: bool  # unless no plan says where it works, and some file is not accounted for
    symbols: list[Undeclared]
    all_read: bool  # no code was added in a language whose definitions are unknown
    checks: dict[str, CheckOutcome]  # how the agent's own last run of each promised check went


def drift(episode: EpisodeView) -> Cells:
    found = episode.once(find_drift)
    if not found:
        return dict.fromkeys(("drift_files", "drift_symbols", "drift_checks"))
    missed = sum(outcome != "passed" for outcome in found.checks.values())
    # A plan that promises nothing earns no clean record.
    checks_known = found.checks and "unknown" not in found.checks.values()
    return {
        "drift_files": len(found.files) if found.files_known else None,
        "drift_symbols": len(found.symbols) if found.all_read else None,
        "drift_checks": missed if checks_known else None,
    }


def find_drift(episode: EpisodeView) -> Drift | None:
    if not episode.approvals:
        return None
    from planmeter.syntax.symbols import is_unread

    changes = _authored_changes(episode)
    files = _unnamed_files(episode)
    files_known = not files or _says_where(episode)
    if not files_known:
        files = set()
    symbols = list(_undeclared(episode, changes, files))
    all_read = not any(one.added and is_source(one.path) and is_unread(one.path) for one in changes)
    return Drift(files, files_known, symbols, all_read, check_outcomes(episode))


def _says_where(episode: EpisodeView) -> bool:
    from planmeter.plans.scope.descriptions import gives_a_place

    return any(gives_a_place(parsed(episode, approval.text)) for approval in episode.approvals)


def _authored_changes(episode: EpisodeView) -> list[FileChange]:
    """The final diff without generated code, whose names no plan could have declared."""
    causes = episode.once(find_causes)
    authored = {
        change.path
        for position, step in episode.planned_steps
        for change in step.changes
        if causes[position].tool_behind(change) not in ("generator", "builder")
    }
    authored -= episode.once(find_generated)
    return [change for change in episode.planned_changes if change.path in authored]


class _Approved:
    """The plans that are approved so far.

    Most files are named outright, so a plan's scope is read only when it is needed.
    """

    def __init__(self, episode: EpisodeView) -> None:
        self._episode = episode
        self._plans: dict[str, Plan] = {}
        self._scopes: dict[str, Scope] = {}

    def add(self, text: str) -> None:
        self._plans[text] = parsed(self._episode, text)

    def cover(self, change: FileChange, net: FileChange, cause: Cause) -> bool:
        """Whether they call for a file's first change. `net` is all that became of the file."""
        if any(change.path in plan.first_lines for plan in self._plans.values()):
            return True
        if _is_left_by_a_check(change, cause):
            return True
        packages = changed_dependencies(net)
        if packages and packages <= _packages(list(self._plans.values())):
            return True
        return any(
            scope.covers(net) or _is_ordered(change, cause, scope) or scope.describes(net)
            for scope in self._read_scopes()
        )

    def _read_scopes(self) -> list["Scope"]:
        from planmeter.plans.scope.scope import Scope

        for text in self._plans.keys() - self._scopes.keys():
            self._scopes[text] = Scope(self._plans[text])
        return list(self._scopes.values())


def _is_left_by_a_check(change: FileChange, cause: Cause) -> bool:
    """Whether a file is a report that a test run or a build left behind."""
    is_report = change.status == "created" and not is_code(change.path)
    return is_report and cause.tool_behind(change) in ("check", "builder")


def _is_ordered(change: FileChange, cause: Cause, scope: "Scope") -> bool:
    """Whether a change came of commands that the plan gives."""
    if cause.is_typed(change):
        return False
    writers = [*cause.blind_editors, *cause.tools_for(change)]
    if writers:
        return all(map(scope.orders, writers))
    return any(map(scope.orders, cause.commands_for("program")))


def _unnamed_files(episode: EpisodeView) -> set[str]:
    """The changed files that no plan had called for by the time they first changed."""
    causes, generated = episode.once(find_causes), episode.once(find_generated)
    approved = _Approved(episode)
    approved.add(episode.approvals[0].text)
    later = episode.approvals[:0:-1]
    unjudged = {net.path: net for net in episode.planned_changes if net.path not in generated}
    unnamed = set()
    for position, step in episode.planned_steps:
        while later and later[-1].position < position:
            approved.add(later.pop().text)
        for change in step.changes:
            net = unjudged.pop(change.path, None)
            if net and not approved.cover(change, net, causes[position]):
                unnamed.add(change.path)
    return unnamed


def _plans_by_file(episode: EpisodeView) -> dict[str, list[Plan]]:
    """The plans that can have declared what is in each file.

    They are the first, and any other that was approved before the file last changed.
    """
    last = {
        change.path: position for position, step in episode.planned_steps for change in step.changes
    }
    first, *later = episode.approvals
    # A staged plan is approved anew for each stage.
    since = {approval.text: approval.position for approval in reversed(later)} | {first.text: -1}
    plans = [(position, parsed(episode, text)) for text, position in since.items()]
    return {
        path: [plan for position, plan in plans if position < changed]
        for path, changed in last.items()
    }


def _undeclared(
    episode: EpisodeView, changes: list[FileChange], unnamed: set[str]
) -> Iterator[Undeclared]:
    from planmeter.syntax.symbols import has_grammar

    plans = _plans_by_file(episode)
    for change in episode.planned_changes:
        added = added_dependencies(change)
        if added:
            for package in sorted(added - _packages(plans[change.path])):
                yield Undeclared(change.path, "dependency", package)
    sources = [
        change for change in changes if has_grammar(change.path) and not is_test(change.path)
    ]
    for change in sources:
        if change.status == "created" and change.path in unnamed and change.added:
            yield Undeclared(change.path, "module", change.path)
    sources = [change for change in sources if _may_define(change, plans[change.path])]
    defined = [
        (change, _defined(change, after=False), _defined(change, after=True)) for change in sources
    ]
    moved = {name for _, before, after in defined for _, name in before.keys() - after.keys()}
    for change, before, after in defined:
        new = {key: kind for key, kind in after.items() if key not in before}
        new_names = {name for _, name in new}
        for (parent, name), kind in new.items():
            if name in moved or parent in new_names:  # a new class answers for its methods
                continue
            if _declares(plans[change.path], name):
                continue
            if change.status == "created" and name in episode.once(_conventions).get(
                dirname(change.path), ()
            ):
                continue
            is_planned_module = change.status == "created" and change.path not in unnamed
            if not (is_planned_module and _is_private(name, change, changes)):
                yield Undeclared(change.path, kind, name)


def _conventions(episode: EpisodeView) -> dict[str, set[str]]:
    """By folder, the names that each of several files defines, such as a migration's `up`."""
    folders: defaultdict[str, list[set[str]]] = defaultdict(list)
    for path, names in episode.task.definitions.items():
        if names:
            folders[dirname(path)].append(set(names))
    return {folder: set.intersection(*files) for folder, files in folders.items() if len(files) > 1}


def _is_private(name: str, module: FileChange, changes: list[FileChange]) -> bool:
    """Whether a name is a detail of its module: by Python's mark, or else as no other uses it."""
    if module.path.endswith(".py"):
        return name.startswith("_")
    others = (one for one in changes if one is not module and is_source(one.path))
    use = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    return not any(use.search(line) for one in others for line in one.added)


def _packages(plans: list[Plan]) -> set[str]:
    """The packages that plans may mean: any word, save in alternatives or what is out of scope."""
    return {package for plan in plans for package in plan.reach.packages}


def _declares(plans: list[Plan], name: str) -> bool:
    """Whether a plan gives a name, or its family, as `format_*` does."""
    families = [name[: found.end()] for found in re.finditer(r"(?<=[^\W_])_", name)]
    return any(one in plan.reach.names for plan in plans for one in (name, *families))


def _may_define(change: FileChange, plans: list[Plan]) -> bool:
    """Whether a change may define an undeclared name.

    Parsing is most of the cost of measuring, and Python's changed lines often rule it out.
    """
    lines = "\n".join(change.added + change.removed)
    names = re.findall(r"\b(?:def|class)\s+(\w+)", lines)
    return not change.path.endswith(".py") or not all(_declares(plans, name) for name in names)


def _defined(change: FileChange, *, after: bool) -> dict[tuple[str, str], str]:
    """The kind of each definition on one side of a change, by its parent and name."""
    from planmeter.syntax.symbols import definitions

    text, lines = change.before, change.removed
    if after:
        text, lines = change.after, change.added
    has_both = change.before is not None and change.after is not None
    if not has_both and (change.status == "modified" or not text):
        text = dedent("\n".join(lines))  # the changed lines stand in for a missing text
    found = definitions(change.path, text or "")
    return {(one.parent, one.name): one.kind for one in found if one.kind not in ("local", "type")}
