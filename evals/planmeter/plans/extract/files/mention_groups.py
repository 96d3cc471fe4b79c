"""What the words around a name say of it: that it is changed, made, only cited, or left alone."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from planmeter.plans.extract.files.mentions import Mention
from planmeter.plans.markdown.block import Block
from planmeter.plans.markdown.inline import BLANK, NEAR, unnumbered
from planmeter.plans.vocabulary import says, words

_JOINER = re.compile(
    r"(?:\s?[(（][^()（）]{0,40}[)）])?[\s,，、+&/・]*(?:and|or|和|与|及|と|および|→|->)?\s*"
)
_LABEL_OR_CELLS = re.compile(r"(?:[^:：|]{0,40}[:：]|.*\||.{0,40} [-–—])?\W*")
_ARTICLES = re.compile(
    r"(?:\b(?:the|an?|its|our|existing|new|files?|in|at|both)\b[ (（\"':]*)++$|[ (（\"':：]+$", re.I
)
# As in "delete the unused a.py".
_ADJECTIVE = re.compile(r" (?:the|an?) (?:\w{1,30}(?:ed|ete|al|-\w{1,20})|old|legacy|empty|main) $")
# As in "Also tests, README and a.py": a list of further things to change, with no verb.
EXTRAS = re.compile(r"(?:also|plus):? (?:[^\s,]{1,80}(?:, (?:and )?| and ))*", re.IGNORECASE)
_DIRECTLY = (" ", " the file ", " the files ", " out ")
_THINGS_IN = re.compile(r"\w+ (?:the )?(?:existing )?\w{3,}s in ")
_NAME_IN = re.compile(rf"{BLANK}++ (?:in |\()$")


@dataclass(slots=True)
class MentionGroup:
    """Names in a row, which share what is said before and after them."""

    mentions: list[tuple[int, Mention]]  # each with its line
    before: str
    after: str
    leads: bool  # it is the first thing in its block, a label or other cells aside
    cited: bool  # as something to read, use or imitate
    spared: bool  # it is to be left alone
    new: bool


def mention_groups(
    block: Block, find: Callable[[str], Iterable[Mention]]
) -> Iterator[MentionGroup]:
    """The names that `find` sees in a block."""
    # If a block opens with a name, a name after a semicolon is the next of its kind.
    led = False
    for part in block.sentences:
        said = block.prose[part]
        led = led and block.prose.endswith(("; ", "；"), 0, part.start)
        for row in _rows(find(block.text[part]), said):
            start, end = row[0].start, row[-1].end
            before, after = said[max(0, start - 3 * NEAR) : start], said[end : end + 3 * NEAR]
            is_near_start = start <= 3 * NEAR
            opening = unnumbered(before) if is_near_start else before
            opens = not part.start and is_near_start and _is_opening(opening, after)
            is_list_in_title = block.kind == "heading" and after.startswith(",")
            yield MentionGroup(
                [(block.line_at(part.start + mention.end - 1), mention) for mention in row],
                opening,
                after,
                leads=opens or (led and not start),
                cited=is_cited(before, "" if is_list_in_title else after)
                and not _is_site(opening, after),
                spared=is_spared(before, after),
                new=_is_new(block, before[-NEAR:], after[:NEAR]),
            )
            led = led or opens


def _is_opening(before: str, after: str) -> bool:
    """Whether only a label or other cells precede a name, or it is in one: "Route (a.py): ..."."""
    is_in_label = before.endswith(" (") and len(before) < 40 and after.startswith("):")
    return is_in_label or _LABEL_OR_CELLS.fullmatch(before) is not None


def _rows(found: Iterable[Mention], said: str) -> list[list[Mention]]:
    rows: list[list[Mention]] = []
    for mention in found:
        if rows and _JOINER.fullmatch(said[rows[-1][-1].end : mention.start][: NEAR + 1]):
            rows[-1].append(mention)
        else:
            rows.append([mention])
    return rows


@lru_cache(maxsize=4096)  # the files and the reach of a plan ask the same of each name
def _ends(name: str, text: str) -> bool:
    """Whether a phrase of this list ends the text, articles aside."""
    text = text[-NEAR:].rstrip()
    ends = {found.end() for found in words(name).finditer(text)}
    return bool(ends) and (len(text) in ends or len(_ARTICLES.sub("", text).rstrip()) in ends)


def begins(name: str, text: str, slack: int = 0) -> bool:
    """Whether a phrase of this list starts the text, but for punctuation and `slack` letters."""
    found = words(name).search(text[:NEAR])
    return found is not None and len(text[: found.start()].strip(" -–—:：|()（）")) <= slack


def is_spared(before: str, after: str) -> bool:
    if before.lower().endswith("leave ") and after.startswith(" alone"):
        return True
    return _ends("spared", before.rstrip(" :：").removesuffix(" to")) or begins("spared", after, 10)


def is_cited(before: str, after: str) -> bool:
    """Whether the words around a name give it as something to read, use or imitate."""
    if before.endswith("from "):
        # "Import it from a.py" reads that file, and "remove it from a.py" changes it.
        verbs = words("change").findall(before)
        return not (says("take", verbs[-1]) if verbs else words("hand_over").match(before))
    if _ends("example", before.rstrip(" ,")):
        # "Add a module, e.g. a.py" proposes a name, and "a slow test, e.g. a.py" shows a case.
        return not says("change", before)
    if _THINGS_IN.fullmatch(before) and words("file_verb").match(before):
        return False  # as in "Update imports in a.py"
    if after.startswith(("、", " to ")):
        after = ""  # it speaks of the next thing in a list, or of a purpose
    # In "reuse `helper` in `a.py`", the word that counts stands before the name.
    before_name = _NAME_IN.sub("", before)
    return _ends("cited_before", before_name) or begins("cited_after", after, 2)


def _is_site(before: str, after: str) -> bool:
    """As in "Create the model per design.md in a.py": an order that ends in its place."""
    ends_the_order = _NAME_IN.search(before) and before.endswith(" in ") and after.strip(" .") == ""
    return bool(ends_the_order and "," not in before and words("change").match(before))


def is_object(group: MentionGroup) -> bool:
    """As in "edit a.py"."""
    return _ends("file_verb", _ADJECTIVE.sub(" ", group.before))


def is_removed(group: MentionGroup) -> bool:
    """As in "delete a.py", and not "delete a.py's cache" or "delete the cache in a.py"."""
    is_whole = re.match(r" ?(?:$|[.,;:(]|and |entirely|completely)", group.after) is not None
    verbs = words("remove").finditer(group.before)
    return is_whole and any(group.before[verb.end() :] in _DIRECTLY for verb in verbs)


def is_subject(group: MentionGroup) -> bool:
    """As in "a.py gains a function"."""
    return begins("changed", group.after, 3) or begins("file_verb_after", group.after)


def is_whole_topic(group: MentionGroup) -> bool:
    """Whether a folder is all that its block is about. Within a sentence it is only a place."""
    before = _ADJECTIVE.sub(" ", group.before)
    return group.leads or not _ARTICLES.sub("", words("file_verb").sub("", before)).strip()


def _is_new(block: Block, before: str, after: str) -> bool:
    is_added = _ends("add", before) and not before.endswith(" in ")
    return is_added or says("create", f"{before} {after} {block.lead_in[:NEAR]}")
