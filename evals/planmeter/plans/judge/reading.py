"""Turns a model's reply into a `Plan`, and keeps only what the plan's text bears out.

It starts from the rules' reading, which still gives the symbols, the commands to review and the
exact text of each command. So no command that a model wrote is ever run.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from planmeter.plans.extract.files.mentions import FileIndex, repository_index
from planmeter.plans.judge.quotations import CitableText
from planmeter.plans.judge.reply import (
    Citation,
    CitedCheck,
    CitedStance,
    CitedStep,
    CitedUndo,
    JudgeReply,
    UnusableReadingError,
)
from planmeter.plans.judge.request import TaskBrief, withheld_lines
from planmeter.plans.markdown.inline import letters
from planmeter.plans.plan import Action, Check, Plan, Risk, Stance, Step, Target, Undo
from planmeter.plans.scores.findings import quoted

Cited = TypeVar("Cited", bound=Citation)
Commanded = TypeVar("Commanded", Check, Undo)
MAX_FLAW = 200


def checked_reading(reply: JudgeReply, rules: Plan, task: TaskBrief, reader: str) -> Plan:
    """The plan as the model read it. Raises UnusableReadingError if it quotes nothing real."""
    return _ReplyChecker(reply, rules, task).plan(reader)


def _appeal_lines(reply: JudgeReply, rules: Plan) -> set[int]:
    text = CitableText(rules.text)
    lines = withheld_lines(rules)
    for appeal in reply.appeals:
        line = text.line_of(appeal.quote, appeal.line)
        if line:
            lines.update(range(line, min(max(line, appeal.end), len(text.lines)) + 1))
    return lines


class _ReplyChecker:
    def __init__(self, reply: JudgeReply, rules: Plan, task: TaskBrief) -> None:
        self._reply, self._rules, self._task = reply, rules, task
        self._appeals = _appeal_lines(reply, rules)
        self._text = CitableText(rules.text, self._appeals)
        self._repository = repository_index(rules.repository)
        self._kept = self._dropped = 0
        self._targets: list[Target] = []
        self._parts: dict[int, list[str]] = {}  # what each step changes, by the line it was given
        written = (one for step in reply.steps for one in step.change + step.create + step.remove)
        self._written = FileIndex(map(self._text.written_part, written))

    def plan(self, reader: str) -> Plan:
        reply, rules = self._reply, self._rules
        steps = [self._step(step, line) for step, line in self._found(reply.steps)]
        checks = [self._check(check, line) for check, line in self._found(reply.checks)]
        vague = [Check("manual", line, one.quote) for one, line in self._found(reply.vague)]
        risks = [Risk(risk.kind, line, risk.quote) for risk, line in self._found(reply.risks)]
        undo = [self._undo(undo, line) for undo, line in self._found(reply.undo)]
        stances = tuple(map(self._stance, rules.stances))
        if self._dropped and not self._kept and not self._appeals:
            raise UnusableReadingError("none of the reply's quotations is in the plan")
        return replace(
            rules,
            reader=reader,
            unread=False,
            steps=tuple(steps),
            targets=tuple(sorted(self._targets, key=lambda target: target.line)),
            symbols=tuple(one for one in rules.symbols if one.line not in self._appeals),
            checks=tuple(check for check, is_hollow in checks if not is_hollow),
            hollow_checks=tuple(check for check, is_hollow in checks if is_hollow),
            vague_checks=tuple(vague),
            risks=tuple(risks),
            undo=tuple(undo),
            stances=stances,
            appeal_lines=tuple(sorted(self._appeals)),
            unfounded=self._dropped,
        )

    def _line_of(self, quote: str, near: int) -> int | None:
        line = self._text.line_of(quote, near)
        self._kept += line is not None
        self._dropped += line is None
        return line

    def _found(self, items: Sequence[Cited]) -> list[tuple[Cited, int]]:
        """The items whose quotations are there, in the plan's order, each with its true line."""
        placed = [(item, self._line_of(item.quote, item.line)) for item in items]
        return sorted(((item, line) for item, line in placed if line), key=lambda one: one[1])

    def _step(self, cited: CitedStep, line: int) -> Step:
        targets = [*self._named(cited, line), *self._described(cited, line)]
        self._targets += targets
        files = tuple(dict.fromkeys(target.path for target in targets))
        self._parts.setdefault(cited.line, []).extend([*files, quoted(cited.quote)])
        last_line = min(max(line, cited.end), len(self._text.lines))
        effect = cited.effect if self._task.prompt else "unknown"
        return Step(cited.quote, line, last_line, files, changing=True, effect=effect)

    def _named(self, cited: CitedStep, start: int) -> Iterator[Target]:
        listed: dict[Action, list[str]] = {
            "create": cited.create,
            "change": cited.change,
            "remove": cited.remove,
        }
        for action, paths in listed.items():
            for path in paths:
                written = self._text.written_part(path)
                line = self._text.line_naming(written.rstrip("/").rpartition("/")[2], start)
                if not (written and line):
                    self._dropped += 1
                elif path in self._repository.paths:
                    yield Target(path, line, action)
                elif "*" not in path:  # a pattern is no file, and the plan's reach holds it
                    yield Target(self._settled(written, action), line, action)

    def _settled(self, written: str, action: Action) -> str:
        """The path as the repository has it, or else in the plan's fullest spelling."""
        path = re.sub(r"^(?:\.{1,2}/)+", "", written)
        fuller = self._written.longer(path)
        if len(fuller) == 1 and not fuller[0].startswith(("./", "../")):
            path = fuller[0]
        if path in self._repository.paths:
            return path
        existing = self._repository.longer(path)
        if len(existing) == 1 and action != "create":
            return existing[0]
        by_the_rules = FileIndex(self._rules.files).shorter(path) if path.startswith("/") else None
        return self._repository.shorter(path) or by_the_rules or path

    def _described(self, cited: CitedStep, start: int) -> Iterator[Target]:
        for path, words in cited.described.items():
            line = self._line_of(words, start)
            if line and path in self._repository.paths:
                yield Target(path, line)

    def _check(self, cited: CitedCheck, line: int) -> tuple[Check, bool]:
        """A check, and whether it is hollow."""
        if cited.kind == "manual":
            return Check("manual", line, cited.quote), cited.hollow
        result = cited.expected or cited.criterion
        expected = result if result and self._line_of(result, line) else ""
        steps = cited.steps if cited.kind != "static" else []
        covers = tuple(part for step in steps for part in self._parts.get(step, ()))
        check = Check(cited.kind, line, cited.quote, expected=expected, covers=covers)
        check = replace(check, by_criterion=bool(expected) and not cited.expected)
        known = _same_command([*self._rules.checks, *self._rules.hollow_checks], cited, line)
        if known:
            aims = known.aims if covers else ()
            check = replace(check, text=known.text, command=known.command, aims=aims)
        return check, cited.hollow or known in self._rules.hollow_checks

    def _undo(self, cited: CitedUndo, line: int) -> Undo:
        covers = frozenset(cited.covers if cited.kind != "generic" else ())
        flaw = " ".join(cited.flaw.split())[:MAX_FLAW].rstrip(".")
        undo = Undo(cited.kind, line, cited.quote, covers=covers, flaw=flaw)
        known = _same_command([one for one in self._rules.undo if one.command], cited, line)
        return replace(undo, command=known.command, flaw=known.flaw or flaw) if known else undo

    def _stance(self, by_rules: Stance) -> Stance:
        name = by_rules.concern
        said = (one for one in self._reply.concerns if one.id == name)
        cited = next(said, CitedStance(id=name, verdict="missed"))
        line = self._line_of(cited.quote, cited.line) if cited.quote else None
        if line and cited.verdict == "broken":
            return Stance(name, "broken", line, quoted(cited.quote))
        if by_rules.verdict in ("respected", "broken"):  # it is about files to leave alone
            return by_rules
        if line and cited.verdict == "respected":
            return Stance(name, "respected", line, quoted(cited.quote))
        return Stance(name, "missed")


def _same_command(known: Sequence[Commanded], cited: Citation, line: int) -> Commanded | None:
    """What the rules found with the quoted words, as near to their line as may be."""
    quote = letters(cited.quote)

    def is_alike(one: Commanded) -> bool:
        text = letters(one.text)
        return bool(text) and (quote in text or (one.line == line and text in quote))

    def distance(one: Commanded) -> tuple[int, int]:
        return abs(one.line - line), abs(len(letters(one.text)) - len(quote))

    return min(filter(is_alike, known), key=distance, default=None)
