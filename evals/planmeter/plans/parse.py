"""The rules: the default reader. It reads plans as agents write them, and needs no model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any, TypeVar

from planmeter.events import WORKSPACE, Evidence, TaskFacts
from planmeter.plans.evidence import stances
from planmeter.plans.extract.checks import checks, is_vague
from planmeter.plans.extract.commands import commands_in, remarks
from planmeter.plans.extract.files.mentions import repository_index
from planmeter.plans.extract.files.targets import targets
from planmeter.plans.extract.flaws import with_flaws
from planmeter.plans.extract.risks import risks
from planmeter.plans.extract.steps import alternatives_line, closing_lines, steps
from planmeter.plans.extract.symbol_index import SymbolIndex
from planmeter.plans.extract.symbols import symbols
from planmeter.plans.extract.undo import undo_steps
from planmeter.plans.markdown.language import is_known_language
from planmeter.plans.markdown.outline import blocks
from planmeter.plans.plan import Check, Plan, Remark, Risk, Step, Undo
from planmeter.plans.scope.reach import reach
from planmeter.plans.workdir import as_written, standardised

Part = TypeVar("Part", Step, Check, Undo, Risk, Remark)


def read_for_task(text: str, task: TaskFacts) -> Plan:
    """Read a plan against all that is known of its task."""
    return parse_plan(text, task.files, task.definitions, task.workdir, task.concerns)


def parse_plan(
    text: str,
    files: Sequence[str] = (),
    definitions: Mapping[str, Sequence[str]] | None = None,
    workdir: str = WORKSPACE,
    concerns: Mapping[str, Evidence] | None = None,
    *,
    with_reach: bool = True,
) -> Plan:
    """Read a plan by the rules.

    The repository's `files`, and the names that each defines, settle which file a name means.
    `workdir` is where the plan's author saw the repository. The plan's reach is slow to read, and
    only completeness, drift and stages need it.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    outline = blocks(standardised(text, workdir))
    unread = not is_known_language(outline)
    index = SymbolIndex(definitions) if definitions else None
    repository = repository_index(tuple(files))
    changed = targets(outline, repository, index)
    listed = [(block, commands_in(block)) for block in outline]
    promised, hollow = checks(listed, unread=unread)
    to_review = remarks(listed)
    work = steps(outline, changed)
    plan = Plan(
        text=text,
        repository=tuple(files),
        unread=unread,
        steps=tuple(work),
        targets=tuple(changed),
        symbols=tuple(symbols(outline, changed, repository)),
        checks=tuple(filterfalse(is_vague, promised)),
        vague_checks=tuple(filter(is_vague, promised)),
        hollow_checks=tuple(hollow),
        risks=tuple(risks(outline, changed, to_review)),
        undo=tuple(with_flaws(undo_steps(listed, unread=unread), files, changed)),
        remarks=tuple(to_review),
        closing_lines=tuple(closing_lines(outline, work)),
        alternatives_line=alternatives_line(outline),
    )
    plan = replace(plan, stances=tuple(stances(plan, outline, concerns or {})))
    if with_reach:
        plan = replace(plan, reach=reach(plan, listed))
    return plan if workdir == WORKSPACE else _quoting_as_written(plan, workdir)


def _quoting_as_written(plan: Plan, workdir: str) -> Plan:
    """Give the author's own paths back to the parts that are shown or run."""

    def restored(parts: tuple[Part, ...], *fields: str) -> tuple[Part, ...]:
        return tuple(_as_written(part, fields, workdir) for part in parts)

    return replace(
        plan,
        steps=restored(plan.steps, "title"),
        checks=restored(plan.checks, "text", "command", "expected"),
        hollow_checks=restored(plan.hollow_checks, "text"),
        undo=restored(plan.undo, "text", "command"),
        risks=restored(plan.risks, "text"),
        remarks=restored(plan.remarks, "command"),
    )


def _as_written(part: Part, fields: Sequence[str], workdir: str) -> Part:
    texts = {name: getattr(part, name) for name in fields}
    changes: dict[str, Any] = {
        name: as_written(text, workdir) for name, text in texts.items() if text
    }
    return replace(part, **changes)
