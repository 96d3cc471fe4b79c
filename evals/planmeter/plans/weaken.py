"""Weaker forms of a plan, for experiments on which part of it matters.

Each takes something out, and leaves the author's other words as they were.
"""

import re
from collections.abc import Collection

from planmeter.paths import is_test
from planmeter.plans.markdown.block import Block
from planmeter.plans.markdown.inline import letters, plain, unnumbered
from planmeter.plans.markdown.outline import blocks
from planmeter.plans.plan import Check, Plan, Step

MAX_OUTLINE_WORDS = 15
_SENTENCE = re.compile(r"(?:`[^`]*`|[^`]|`)+?(?:[.!?](?:\s+|$)|[。！？]\s*|$)", re.DOTALL)
_MARKER = re.compile(r"[\s>]*(?:(?:#+|[-*+]|\d+[.)])\s+)*(?:\[[ xX]\]\s+)?")
_STEP_NUMBER = re.compile(r"([\s>#*_|-]*(?:(?:step|phase|stage|task)\s*)?)(\d+)\b", re.IGNORECASE)
_VERB = re.compile(r"(re-?)?(run|verify|check|confirm)\b", re.IGNORECASE)
_CELL_END = re.compile(r"(?<!\\)\|")


def without_checks(plan: Plan) -> str:
    """The plan without its sections of checks, and without any other sentence that gives one."""
    lines: list[str | None] = list(plan.text.split("\n"))
    checks = (*plan.checks, *plan.hollow_checks)
    work = {step.line for step in plan.steps if step.changing}
    work |= {target.line for target in plan.targets if not is_test(target.path)}
    dropped: set[int] = set()
    for step in plan.steps:
        if not step.changing and any(step.line <= one.line <= step.last_line for one in checks):
            dropped.update(range(step.line, step.last_line + 1))
    for block in blocks(plan.text):
        own = [check for check in checks if block.line <= check.line <= block.last_line]
        is_work = not work.isdisjoint(range(block.line, block.last_line + 1))
        if is_work:  # a check without a command is a guess, which must not cost the plan its work
            own = [check for check in own if check.kind != "manual" or _VERB.match(check.text)]
        is_about_checks = block.role in ("verify", "expected")
        if is_about_checks and not is_work:
            dropped.update(_span(block))
        elif block.is_cell:
            if is_about_checks:
                lines[block.line - 1] = _without_cell(lines[block.line - 1] or "", block)
        elif own and block.kind == "code":
            dropped.update(_check_lines(block, own, plan))
        elif own:
            span = slice(block.line - 1, block.last_line)
            rest = _without_sentences("\n".join(plan.text.split("\n")[span]), own, block)
            lines[span] = [rest or None, *(None for _ in lines[span][1:])]
    return _joined(lines, dropped)


def without_step(plan: Plan, step: Step) -> str:
    """The plan without one step. Later steps are numbered anew, so that no gap gives it away."""
    lines: list[str | None] = list(plan.text.split("\n"))
    numbered = _STEP_NUMBER.match(lines[step.line - 1] or "")
    expected = int(numbered[2]) + 1 if numbered else None
    for later in plan.steps[plan.steps.index(step) + 1 :]:
        line = lines[later.line - 1] or ""
        found = _STEP_NUMBER.match(line)
        if not found or int(found[2]) != expected:
            break
        lines[later.line - 1] = f"{found[1]}{int(found[2]) - 1}{line[found.end() :]}"
        expected = int(found[2]) + 1
    return _joined(lines, range(step.line, step.last_line + 1))


def as_outline(plan: Plan) -> str:
    """The plan's title, and the opening words of each step that changes something."""
    found = blocks(plan.text)
    parts = [step.title for step in plan.steps if step.changing]
    parts = parts or [block.text for block in found if block.kind in ("paragraph", "item")][:1]
    outline = [f"{number}. {_opening(part)}" for number, part in enumerate(parts, 1)]
    starts = {step.line for step in plan.steps}
    if found and found[0].kind == "heading" and found[0].line not in starts:
        outline[:0] = [f"# {found[0].text}", ""]
    return "\n".join(outline) + "\n" if parts else plan.text


def _opening(text: str) -> str:
    sentence = next(iter(_SENTENCE.findall(unnumbered(text))), text)
    words = re.findall(r"(?:`[^`]*`|\S)+", sentence)
    return " ".join(words[:MAX_OUTLINE_WORDS])


def _span(block: Block) -> range:
    """A block's lines, with the fences of a block of code."""
    first = block.line - 1 if block.is_fenced else block.line
    return range(first, block.last_line + 1)


def _check_lines(block: Block, checks: list[Check], plan: Plan) -> Collection[int]:
    """The lines of the checks in a block of code, or all of it if it holds nothing else."""
    lines = plan.text.split("\n")
    numbers = {check.line for check in checks}
    others = []
    for number in range(block.line, block.last_line + 1):
        line = lines[number - 1].strip()
        if number in numbers and line.endswith("\\"):
            numbers.add(number + 1)
        if number not in numbers and line and not line.startswith(("#", "cd ", "```", "~~~")):
            others.append(number)
    return numbers if others else _span(block)


def _without_sentences(written: str, checks: list[Check], block: Block) -> str:
    """A block as written, less each sentence or table cell that holds a check."""
    wanted = [letters(check.text) for check in checks]
    # Only a check in words may span parts. `a.py` is no part of the command `pytest test_a.py`.
    in_words = [letters(check.text) for check in checks if check.kind == "manual"]

    def is_check(part: str) -> bool:
        said = letters(part)
        is_part = bool(said) and any(said in text for text in in_words)
        return is_part or any(text in said for text in wanted)

    if block.kind == "row":
        return "|".join(" " if is_check(cell) else cell for cell in _CELL_END.split(written))
    marker = _MARKER.match(written)
    start = marker.end() if marker else 0
    kept = []
    for sentence in _SENTENCE.findall(written[start:]):
        kept.append(_without_clause(sentence, wanted) if is_check(sentence) else sentence)
    rest = "".join(kept).rstrip()
    return rest and written[:start] + rest


def _without_cell(row: str, cell: Block) -> str:
    """A table's row as written, with a cell emptied. The cell's text bears its column's title."""
    wanted = letters(cell.text.partition(": ")[2])
    return "|".join(" " if letters(plain(one)) == wanted else one for one in _CELL_END.split(row))


def _without_clause(sentence: str, checks: list[str]) -> str:
    """Keep the work that comes before a check, as in "Edit a.py, then run pytest"."""
    for joint in re.finditer(r"[,;]? (?:and then|then|and) |; | [—–] ", sentence):
        before = sentence[: joint.start()]
        is_clear = not any(text in letters(before) for text in checks)
        is_check = _VERB.match(sentence, joint.end())
        if is_clear and is_check and before.count("`") % 2 == 0:
            return f"{before}. "
    return ""


def _joined(lines: list[str | None], dropped: Collection[int]) -> str:
    kept = (line for number, line in enumerate(lines, 1) if number not in dropped)
    text = "\n".join(line for line in kept if line is not None)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
