"""Tells the files that a plan will change from those that it reads, imitates or leaves alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from planmeter.paths import is_document, is_source
from planmeter.plans.extract.files.claims import (
    CITED,
    STATED,
    Claim,
    Cues,
    held,
    is_stated,
    section_cues,
    sentence_cues,
)
from planmeter.plans.extract.files.listings import in_code
from planmeter.plans.extract.files.mention_groups import (
    MentionGroup,
    is_object,
    is_removed,
    is_whole_topic,
    mention_groups,
)
from planmeter.plans.extract.files.mentions import FileIndex, Mention, mentions, resolve
from planmeter.plans.extract.files.weighing import SIGNS_OF_WORK, changed, path_cues
from planmeter.plans.extract.symbol_index import SymbolIndex
from planmeter.plans.markdown.block import WORK, Block
from planmeter.plans.markdown.inline import MAX_QUOTE, NEAR, unnumbered
from planmeter.plans.plan import Action, Target
from planmeter.plans.vocabulary import literals, says, words

MAX_GLOBS = 50  # each is tried on every file of the repository

_LIBRARY = re.compile(r"[A-Z][A-Za-z\d]*\.js")
_TO_IGNORE = re.compile(r" to (?:the )?`?\.\w+ignore")
_EXPORT = re.compile(r"\b(?:re-?)?export(?:s|ed)? [^;]{0,200}?\b(?:from|in|at) `([\w./]+)`", re.I)
_SELDOM_CHANGED = frozenset({"plans_own", "record", "untracked"})
_TOPIC = frozenset({"leads", "placed", "heading", "introduces"})
_PACKAGE_FILES = ("__init__.py", "index.ts", "index.js")


def targets(
    blocks: Sequence[Block], repository: FileIndex, symbols: SymbolIndex | None
) -> list[Target]:
    """Each place where the plan says that it changes a file."""
    files = claims_by_file(blocks, repository)
    found = _changes(files, changed(files, repository))
    if symbols:
        # A plan that lists its files has said which they are.
        if not any("in_file_list" in one.cues and one.action != "create" for one in found):
            found += list(_by_definition(blocks, found, symbols))
        found += _by_new_member(blocks, symbols)
    if not any(is_source(one.path) for one in found):
        found += _in_context(blocks, files)
    found.sort(key=lambda one: one.line)
    return [Target(one.path, one.line, one.action) for one in found]


def claims_by_file(blocks: Sequence[Block], repository: FileIndex) -> dict[str, list[Claim]]:
    """All that the plan says of each file, under the file's fullest name."""
    claims = list(_exporting(blocks, repository))
    parents = {block.parent for block in blocks}
    for block in blocks:
        if block.kind == "code":
            claims += map(_settled, in_code(block, repository))
        else:
            claims += map(_settled, _in_prose(block, repository, has_parts=block in parents))
    globs = dict.fromkeys(claim.path for claim in claims if "*" in claim.path)
    too_many = set(islice(globs, MAX_GLOBS, None))
    named = FileIndex(claim.path for claim in claims if _is_of_the_work(claim))
    new = {claim.path for claim in claims if claim.action == "create"}
    meant = {
        path: resolve(path, repository, named, new=path in new)
        for path in {claim.path for claim in claims} - too_many
    }
    # A list may hold both README.md and docs/README.md.
    listed = {claim.path for claim in claims if {"stated", "in_file_list"} <= claim.cues}
    meant |= {path: [path] for path in listed & literals("root_files")}
    files = defaultdict(list)
    for claim in claims:
        for path in meant.get(claim.path, ()):
            files[path].append(claim if path == claim.path else claim._replace(path=path))
    return files


def _changes(files: dict[str, list[Claim]], taken: Iterable[str]) -> list[Claim]:
    """The mentions in the work of the files that are taken. A folder yields to the files in it."""
    kept = FileIndex(taken)
    folders = FileIndex(kept.folders)
    paths = (path for path in kept.paths if not folders.has(path.rstrip("/")))
    return [claim for path in paths for claim in _citable(files[path])]


def _citable(claims: list[Claim]) -> list[Claim]:
    """The mentions that tell of the change, or else the first that counts."""
    counted = list(filter(_is_of_the_work, claims))
    return [claim for claim in counted if _tells_of_a_change(claim.cues)] or counted[:1]


def _tells_of_a_change(cues: Cues) -> bool:
    is_aside = not cues.isdisjoint({"in_checks", "reading", "unmarked", "in_command"})
    return "stated" in cues or not (is_aside or cues.isdisjoint(SIGNS_OF_WORK))


def _is_of_the_work(claim: Claim) -> bool:
    return not claim.is_void and "in_background" not in claim.cues


def _settled(claim: Claim) -> Claim:
    """Mark a plain statement, unless the name may be of no file that the work is about."""
    path, cues = claim.path, claim.cues
    if claim.is_void:
        return claim
    if "in_checks" in cues and "folder" not in cues:
        is_written = not cues.isdisjoint({"object", "site", "test_to_write"})
        is_plain = "subject" in cues or (is_written and not is_source(path))
    elif "under_documents" in cues and is_document(path) and "in_background" not in cues:
        is_plain = is_stated(cues) or path_cues(path).isdisjoint(_SELDOM_CHANGED)
    elif path.endswith("/") and {"entry", "label"} <= cues:
        is_plain = cues.isdisjoint({"in_background", "in_checks", "in_key_files"})
    else:
        is_direct = not cues.isdisjoint({"object", "site", "leads"})
        is_plain = is_stated(cues) and (is_direct or path_cues(path).isdisjoint(_SELDOM_CHANGED))
    return claim._replace(cues=cues | STATED) if is_plain else claim


def _in_prose(block: Block, repository: FileIndex, *, has_parts: bool) -> Iterator[Claim]:
    for group in mention_groups(block, partial(mentions, repository=repository)):
        cues = section_cues(block) | sentence_cues(block, group) | held(has_parts=has_parts)
        for line, mention in group.mentions:
            path = mention.path
            if _is_no_file(block, group, cues, mention, repository):
                continue
            action, own = _action(group), cues | held(folder=not mention.is_file)
            if repository.lacks_folder(path) and "object" not in cues:
                action = "create"
            is_missing = mention.is_file and repository.lacks(path)
            if is_missing and block.role in WORK and not group.spared:
                own = own - CITED | STATED  # what is not there cannot be cited
                if not _treats_it_as_existing(block, cues):
                    action = "create"
            yield Claim(path, line, action, own, block.parent)


def _treats_it_as_existing(block: Block, cues: Cues) -> bool:
    if block.kind == "paragraph" and not cues.isdisjoint({"label", "extra"}):
        return False
    is_step = {"entry", "verb_before"} <= cues or {"entry", "in_steps"} <= cues
    return is_step or is_stated(cues) or not cues.isdisjoint(_TOPIC | {"in_order"})


def _is_no_file(
    block: Block, group: MentionGroup, cues: Cues, mention: Mention, repository: FileIndex
) -> bool:
    """Whether a name is only a place, an entry of .gitignore, a library, or a program's output."""
    path = mention.path
    if group.after.startswith(" to ") and _TO_IGNORE.search(block.text[:MAX_QUOTE]):
        return not path.endswith("ignore")
    if not mention.is_file:
        is_member = "." in path.rpartition("/")[2] and "*" not in path  # as in `pkg/store.Record`
        return is_member or not is_whole_topic(group)
    if "/" in path or repository.has(path):
        return False
    if _LIBRARY.fullmatch(path):
        is_edited = "object" in cues and not says("add", group.before[-8:])
        is_marked = not cues.isdisjoint({"leads", "in_file_list", "after_preposition"})
        return not (is_edited or is_marked or f"`{path}" in block.text)
    is_written = group.new or is_stated(cues) or not cues.isdisjoint({"heading", "label"})
    return bool(repository.paths) and "data" in path_cues(path) and not is_written


def _action(group: MentionGroup) -> Action:
    if is_removed(group):
        return "remove"
    return "create" if group.new else "change"


def _exporting(blocks: Sequence[Block], repository: FileIndex) -> Iterator[Claim]:
    """The file that "export it from `shop`" changes."""
    for block in blocks:
        if block.role not in WORK or block.kind == "code" or "xport" not in block.text:
            continue
        for part in block.sentences:
            found = _EXPORT.search(block.text[part])
            if found and not says("negation", block.prose[part]):
                names = [f"{found[1].replace('.', '/')}/{name}" for name in _PACKAGE_FILES]
                line = block.line_at(part.start + found.start())
                for name in filter(repository.has, names):
                    yield Claim(name, line, "change", STATED)


def _in_context(blocks: Sequence[Block], files: dict[str, list[Claim]]) -> list[Claim]:
    """The source files that the problem is placed in, for a plan whose steps name none."""
    placed = [
        claim
        for path in filter(is_source, files)
        for claim in files[path]
        if ({"in_background", "within_context"} <= claim.cues or _is_in_the_opening(claim))
        and not claim.cues.isdisjoint({"leads", "placed", "after_preposition"})
        and claim.cues.isdisjoint({"folder", "spared"})
    ]
    is_work = any(one.action == "create" for one in placed) or any(map(_is_an_order, blocks))
    return placed if is_work else []


def _is_in_the_opening(claim: Claim) -> bool:
    """Whether it stands right under the title, where a short plan gives its context."""
    is_prose = claim.cues.isdisjoint({"entry", "in_checks", "in_background", "cited"})
    return is_prose and not (claim.among and claim.among.parent)


def _is_an_order(block: Block) -> bool:
    said = unnumbered(block.prose[:NEAR]).rpartition(": ")[2]
    return block.role in WORK and block.kind != "heading" and bool(words("order").match(said))


def _by_definition(
    blocks: Sequence[Block], found: list[Claim], symbols: SymbolIndex
) -> Iterator[Claim]:
    """The files that define the functions and classes of each step that names no file."""
    lines = {target.line for target in found}
    placed: set[Block] = set()
    for block in blocks:
        own_lines = range(block.line, block.last_line + 1)
        if block.parent in placed or not lines.isdisjoint(own_lines):
            placed.add(block)
        elif block.role in WORK:
            for group in mention_groups(block, symbols.mentions):
                if _changes_a_symbol(block, group, names_files=bool(found)):
                    for line, one in group.mentions:
                        yield Claim(one.path, line, "change", STATED)


def _changes_a_symbol(block: Block, group: MentionGroup, *, names_files: bool) -> bool:
    """Whether a definition is the topic of a step. With no file named, a part in one will do."""
    if group.cited or group.spared:
        return False
    cues = section_cues(block) | sentence_cues(block, group)
    has_verb = not cues.isdisjoint({"verb_before", "verb_after"})
    is_step = block.role == "steps" or (block.kind == "item" and block.is_outermost)
    is_title = block.kind == "heading" and (block.parent is not None or has_verb)
    is_topic = group.leads or "placed" in cues
    if is_stated(cues) or is_title or "label" in cues or (group.leads and block.kind == "item"):
        return True
    if is_topic and (has_verb or is_step):
        return True
    is_work = is_step and (has_verb or (block.kind == "item" and "reading" not in cues))
    return not names_files and (is_work or not cues.isdisjoint({"in_order", "introduces"}))


def _by_new_member(blocks: Sequence[Block], symbols: SymbolIndex) -> Iterator[Claim]:
    """The files of the classes that gain a member, which is added outright or is a whole clause."""
    for block in blocks:
        if block.role in WORK and block.kind != "code":
            for group in mention_groups(block, symbols.new_members):
                is_alone = not group.before and not group.after.strip(" .;")
                is_added = is_alone or (group.new and is_object(group))
                if is_added and not (group.cited or group.spared):
                    for line, one in group.mentions:
                        yield Claim(one.path, line, "change", STATED)
