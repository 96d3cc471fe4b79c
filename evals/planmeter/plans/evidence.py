"""Whether a plan or a diff respects a concern."""

import re
from collections.abc import Iterator, Mapping, Sequence

from planmeter.events import Evidence, FileChange, Phrases
from planmeter.paths import fits
from planmeter.plans.markdown.block import Block
from planmeter.plans.markdown.inline import is_bare_list, prose
from planmeter.plans.plan import Plan, Stance

MAX_CONTEXT = 300  # characters of a heading or a lead-in that count toward the blocks under it


def matches(text: str, phrases: Phrases) -> bool:
    """Whether the text holds any entry. A bare list of names or keywords holds none."""
    return _holds(text, phrases) and not is_bare_list(prose(text))


def stances(
    plan: Plan, blocks: Sequence[Block], concerns: Mapping[str, Evidence]
) -> Iterator[Stance]:
    """How a plan stands to each concern, as far as its files and phrases show."""
    stating = list(statements(blocks)) if concerns else []
    for name, evidence in concerns.items():
        yield _stance(name, evidence, plan, stating)


def _stance(name: str, evidence: Evidence, plan: Plan, stating: Sequence[Block]) -> Stance:
    for target in plan.targets:
        if fits(target.path, evidence.spares):
            return Stance(name, "broken", target.line, f"changes {target.path}")
    if not evidence.touches and not evidence.mentions:
        return Stance(name, "respected", None, f"leaves {', '.join(evidence.spares)} alone")
    for target in plan.targets:
        if fits(target.path, evidence.touches):
            return Stance(name, "raised", target.line, f"changes {target.path}")
    for block in stating:
        phrases = _held(_in_context(block), evidence.mentions)
        if phrases:
            said = ", ".join(f'"{phrase}"' for phrase in phrases)
            return Stance(name, "raised", block.line, f"has the words {said}")
    return Stance(name, "unknown" if plan.unread else "missed")


def diff_respects(changes: Sequence[FileChange], evidence: Evidence) -> bool:
    if any(fits(change.path, evidence.spares) for change in changes):
        return False
    return not (evidence.touches or evidence.mentions) or any(
        fits(change.path, evidence.touches)
        or _holds("\n".join([change.path, *change.added]), evidence.mentions)
        for change in changes
    )


def statements(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks that say something. Keywords do not, be they in a row or one to a line."""
    for block in blocks:
        if block.kind == "code":
            is_code = block.language not in ("", "text") or re.search(r"[=({]", block.text)
            says_something = is_code or not is_bare_list(prose(" ".join(block.text.split())))
        else:
            is_one_word = " " not in block.text and block.text.isascii()
            parts = (block.prose[part] for part in block.sentences)
            says_something = not is_one_word and not all(map(is_bare_list, parts))
        if says_something:
            yield block


def _in_context(block: Block) -> str:
    """A block with its heading, and with the list items or lead-in between the two."""
    if block.kind == "heading":
        return block.text
    parts = [block.text]
    for above in block.ancestors():
        if not is_bare_list(above.prose[:MAX_CONTEXT]) or len(above.text.split()) < 4:
            parts.append(above.text[:MAX_CONTEXT])
        if above.kind == "heading":
            break
    return "\n".join(parts)


def _holds(text: str, phrases: Phrases) -> bool:
    return bool(_held(text, phrases))


def _held(text: str, phrases: Phrases) -> list[str]:
    """The first entry whose phrases all occur in the text."""
    for entry in phrases:
        needed = [entry] if isinstance(entry, str) else entry
        if needed and all(_occurs(phrase, text) for phrase in needed):
            return needed
    return []


def _occurs(phrase: str, text: str) -> bool:
    """Whether a phrase occurs at the start of a word, or at a capital within a name."""
    start = ""
    if phrase[:1].isascii() and phrase[:1].isalnum():
        start = r"(?:(?<![A-Za-z0-9])|(?<=[a-z])(?=[A-Z]))"
    body = r"[\s`]+".join(map(re.escape, phrase.split()))
    return re.search(f"{start}(?i:{body})", text) is not None
