"""Tells the files that a plan will change from those that it reads, imitates or leaves alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import groupby

from planmeter.paths import is_document, is_test
from planmeter.plans.mentions import FileIndex, Mention, mentions, resolve
from planmeter.plans.plan import WORK, Passage, Target
from planmeter.plans.text import BLANK, NEAR, prose, sentences, unnumbered
from planmeter.plans.words import literals, says, words

MAX_LINE = 400

_JOINER = re.compile(r"(?:\s?[(（][^()（）]{0,40}[)）])?[\s,，、+&/・]*(?:and|or|和|与|及|と|および|→|->)?\s*")
_LABEL_OR_CELLS = re.compile(r"(?:[^:：|]{0,40}[:：]|.*\||.{0,40} [-–—])?\W*")
_ARTICLES = re.compile(r"(?:\b(?:the|an?|its|our|existing|new|files?|in|at|both)\b[ (（\"':]*)++$|[ (（\"':：]+$", re.I)
_PLACED = re.compile(r"(?:in|inside|within|在|于)\W*(?:(?:in|of)\W+)?", re.IGNORECASE)
_TREE_LINE = re.compile(r"([\s│|├└─`+\\-]*)([^\s#(（←<]+)(.*)")
_CAPTION = re.compile(r"(?://|#(?!!)|--|/\*) ?(?:File: )?\S+(?: \(.*\)| \*/)?")


class Claim(IntEnum):
    """How plainly a plan says that it changes a file."""

    NONE = 0
    KEY = 1  # it is among "key files", which are as often read as changed
    IMPLIED = 2  # it stands in a step, or in a sentence about a change
    STATED = 3  # it is the subject or the object of a change
    LISTED = 4  # it is in a list of files to change


Claims = Iterator[tuple[Claim, Target]]


def targets(passages: Sequence[Passage], repository: FileIndex) -> list[Target]:
    sections = groupby((p for p in passages if p.role in (*WORK, "verify")), key=lambda passage: passage.parent)
    claims = [found for _, section in sections for found in _in_section(section, repository)]
    # A plan that lists its files has said which they are, so one that it only implies is more likely cited.
    plainest = max((claim for claim, _ in claims), default=Claim.NONE)
    least = Claim.STATED if plainest is Claim.LISTED else min(plainest, Claim.IMPLIED)
    named = FileIndex(target.path for claim, target in claims if claim >= least)
    new = {target.path for _, target in claims if target.new}
    meant = {path: resolve(path, repository, named, new=path in new) for path in {t.path for _, t in claims}}
    # A list may hold both README.md and docs/README.md.
    meant |= {t.path: [t.path] for claim, t in claims if claim is Claim.LISTED and t.path in literals("root_files")}
    resolved = [(claim, Target(path, t.line, t.new)) for claim, t in claims for path in meant[t.path]]
    kept = FileIndex(target.path for claim, target in resolved if claim >= least)
    folders = FileIndex(kept.folders)
    return [t for _, t in resolved if t.path in kept.paths and not folders.has(t.path.rstrip("/"))]


def _in_section(section: Iterable[Passage], repository: FileIndex) -> Claims:
    """Where most of a list of key or existing files says what changes in them, it is a list of changes."""
    read = ((_in_code if one.kind == "code" else _in_prose)(one, repository) for one in section)
    claims = [(claim, target) for found in read for claim, target in found if claim]
    unsure = {target.line for claim, target in claims if claim is Claim.KEY}
    is_changes = len({target.line for _, target in claims}) > 2 * len(unsure)
    return ((Claim.LISTED if claim is Claim.KEY and is_changes else claim, target) for claim, target in claims)


def _in_prose(passage: Passage, repository: FileIndex) -> Claims:
    led = False  # the passage opens with a path, so a path after a semicolon is the next of its kind
    for part in sentences(passage.prose):
        said = passage.prose[part]
        led = led and passage.prose.endswith(("; ", "；"), 0, part.start)
        for run in _runs(list(mentions(passage.text[part], repository)), said):
            start, end = run[0].start, run[-1].end
            before, after = said[max(0, start - 3 * NEAR) : start], said[end : end + 3 * NEAR]
            if _is_spared(before, after):
                continue
            is_cited = _is_cited(before, "" if passage.kind == "heading" and after.startswith(",") else after)
            opening = unnumbered(before) if start <= 3 * NEAR else before
            opens = not part.start and start <= 3 * NEAR and _LABEL_OR_CELLS.fullmatch(opening) is not None
            leads, led = opens or (led and not start), led or opens
            judge = _among_checks if passage.role == "verify" else _in_work
            claim = Claim.NONE if is_cited else judge(passage, opening, after, leads)
            new = _is_new(passage, before[-NEAR:], after[:NEAR])
            for mention in run:
                line = passage.line_at(part.start + mention.end - 1)
                least = Claim.IMPLIED if leads and repository.lacks(mention.path) else Claim.STATED
                is_plausible = mention.is_file or (claim >= least and _is_all(opening, leads))
                if (
                    mention.is_file
                    and is_document(mention.path)
                    and not is_cited
                    and _is_written_up(passage, opening, after)
                ):
                    yield Claim.STATED, Target(mention.path, line, new)
                elif not claim and mention.is_file and passage.role in WORK and repository.lacks(mention.path):
                    yield Claim.IMPLIED, Target(mention.path, line, True)  # what is not there cannot be cited
                elif is_plausible and (passage.role != "verify" or is_test(mention.path) or _is_subject(after)):
                    yield claim, Target(mention.path, line, new)


def _is_written_up(passage: Passage, before: str, after: str) -> bool:
    """Plans put their documents last, often among the checks, and under "Docs" a name is enough."""
    title = passage.parent.prose[:NEAR] if passage.parent and passage.parent.parent else ""
    is_named = words("documents").fullmatch(title) is not None
    return is_named or _is_object(before, after) or _begins("documents", after, 0) or _begins("documents", before, 0)


def _is_all(before: str, leads: bool) -> bool:
    """Whether a folder is the whole topic of its passage. Within a sentence it is only a place."""
    return leads or not _ARTICLES.sub("", words("file_verb").sub("", before)).strip()


def _runs(found: list[Mention], said: str) -> list[list[Mention]]:
    """Paths in a row share what is said before and after them."""
    runs: list[list[Mention]] = []
    for mention in found:
        if runs and _JOINER.fullmatch(said[runs[-1][-1].end : mention.start][: NEAR + 1]):
            runs[-1].append(mention)
        else:
            runs.append([mention])
    return runs


def _ends(name: str, text: str) -> bool:
    """Whether a phrase of this list ends the text, articles aside."""
    text = text[-NEAR:].rstrip()
    ends = (len(text), len(_ARTICLES.sub("", text).rstrip()))
    return any(found.end() in ends for found in words(name).finditer(text))


def _begins(name: str, text: str, slack: int) -> bool:
    found = words(name).search(text[:NEAR])
    return found is not None and len(text[: found.start()].strip(" -–—:：|()（）")) <= slack


def _is_spared(before: str, after: str) -> bool:
    return _ends("spared", before.rstrip(" :：").removesuffix(" to")) or _begins("spared", after, 10)


def _is_cited(before: str, after: str) -> bool:
    if before.endswith("from "):  # "import it from a.py" reads that file, and "remove it from a.py" changes it
        verbs = words("change").findall(before)
        return not (verbs and says("take", verbs[-1]))
    # In "reuse `helper` in `a.py`", the word that counts stands before the name.
    before_name = re.sub(rf"{BLANK}+ (?:in |\()$", "", before)
    return _ends("cited_before", before_name) or _begins("cited_after", after, 4 if after[:NEAR].isascii() else 2)


def _is_object(before: str, after: str) -> bool:
    return _ends("file_verb", before) and not after.startswith(" to the")


def _is_subject(after: str) -> bool:
    return _begins("changed", after, 3) or _begins("file_verb_after", after, 0)


def _is_new(passage: Passage, before: str, after: str) -> bool:
    above = passage.parent.prose[:NEAR] if passage.parent and passage.parent.parent else ""
    return says("create", f"{before} {after} {above}") or (_ends("add", before) and not before.endswith(" in "))


def _titled(passage: Passage, name: str) -> bool:
    """Whether the nearest heading or label that gave this passage its role is in a list."""
    giver = next((one for one in (passage, *passage.ancestors()) if one.own_role == passage.role), None)
    return giver is not None and says(name, unnumbered(re.split(r"[:：]| \(", giver.prose[:NEAR])[0]))


def _among_checks(passage: Passage, before: str, after: str, leads: bool) -> Claim:
    """Under "Verification", a test file is one to run unless the plan says that it writes it."""
    is_listed = (leads or passage.kind == "heading") and (
        _titled(passage, "test_files_title") or _begins("create", after, 3)
    )
    is_written = is_listed or _is_object(before, after) or _is_subject(after) or says("new_test", before)
    return Claim.STATED if is_written else Claim.NONE


def _in_work(passage: Passage, before: str, after: str, leads: bool) -> Claim:
    nearby = f"{before} {after}"
    has_verb = says("change", nearby) or says("changed", nearby)
    if passage.role == "files" and leads:
        return Claim.KEY if not has_verb and _titled(passage, "key_files_title") else Claim.LISTED
    is_title = passage.kind == "heading" and (passage.parent is not None or has_verb)
    is_step = passage.role == "steps" or (passage.kind == "item" and not (passage.parent and passage.parent.parent))
    is_topic = leads or _PLACED.fullmatch(before) is not None
    is_site = words("change").match(before) and before.endswith(" in ") and before.count(" ") < 9
    if is_title or is_site or _is_object(before, after) or _is_subject(after) or (is_topic and (has_verb or is_step)):
        return Claim.STATED
    is_order = (
        is_step or passage.role == "files" or words("order").match(before) or not nearby.replace(BLANK, "").isascii()
    )
    if leads and passage.kind == "item":
        return Claim.IMPLIED
    acts = has_verb or (is_step and passage.kind == "item" and not words("looks").match(before))
    return Claim.IMPLIED if is_order and acts else Claim.NONE


def _in_code(passage: Passage, repository: FileIndex) -> Claims:
    if passage.role == "verify":
        return
    lines = [line[:MAX_LINE] for line in passage.text.split("\n")]
    is_listing = passage.language in ("", "text") and (passage.role == "files" or lines[0].endswith("/"))
    if is_listing or "├─" in passage.text or "└─" in passage.text:
        yield from _in_tree(passage, lines, repository)
        return
    for offset, line in enumerate(lines):
        if (not offset and _CAPTION.fullmatch(line)) or line.startswith(("git add ", "git rm ", "git mv ", "+++ b/")):
            files = (mention.path for mention in mentions(line.removeprefix("+++ b/"), repository) if mention.is_file)
            yield from ((Claim.IMPLIED, Target(path, passage.line + offset, False)) for path in files)


def _in_tree(passage: Passage, lines: list[str], repository: FileIndex) -> Claims:
    """Where a tree marks some files as new or changed, the others are there to show the way."""
    folders: list[tuple[int, str]] = []
    leaves: list[tuple[bool, Target]] = []
    for offset, line in enumerate(lines):
        if not (found := _TREE_LINE.match(line)):
            continue
        depth, name, note = len(found[1]), found[2], prose(found[3])
        while folders and folders[-1][0] >= depth:
            folders.pop()
        path = (folders[-1][1] if folders else "") + name
        if name.endswith("/"):
            folders.append((depth, path[-MAX_LINE:]))
        elif not any(excuses("", note.lstrip(" #←<-")) for excuses in (_is_spared, _is_cited)):
            files = [mention.path for mention in mentions(f"`{path}`", repository) if mention.is_file]
            leaves += [(says("tree_mark", note), Target(file, passage.line + offset, True)) for file in files]
    some_marked = any(marked for marked, _ in leaves)
    for marked, target in leaves:
        if marked or not some_marked:
            yield Claim.STATED if marked or passage.role == "files" else Claim.IMPLIED, target
