"""The files that a code block names: in a tree or a list, in a comment, or in a command."""

import re
from collections.abc import Iterator

from planmeter.plans.extract.files.claims import Claim, held, section_cues
from planmeter.plans.extract.files.mention_groups import is_cited, is_spared
from planmeter.plans.extract.files.mentions import FileIndex, is_file_name, mentions
from planmeter.plans.markdown.block import Block
from planmeter.plans.markdown.inline import prose
from planmeter.plans.plan import Action
from planmeter.plans.vocabulary import says, words

MAX_LINE = 400
FEW_MARKS = 0.15  # of a tree's entries. Up to this share, the lack of a mark says nothing.

# A name that opens its line, but for a tree's branches and icons.
_ENTRY = re.compile(
    r"(?P<branches>(?:[\s|`+\\*-]|[^\x00-\x7f\w])*+)(?!//)"
    r"(?P<name>(?:[^\s#(（←<:,;'\"=]|\((?=\w++\)/))++):?(?P<remark>.*)"
)
_REMARK = re.compile(r"$| *+(?:[#(<\[*]|//|--? |[^\x00-\x7f])|  ")
_COMMENT = re.compile(r"\s*+(?://|#(?![!a-z])|--|/\*|<!--)")
_ORDER = re.compile(r"[\s-]*+([A-Za-z]++):? ")
_COMMAND = re.compile(
    r"\s*+(?:\$ )?(?:git add|(?:git )?(?P<moves>rm|mv)|touch|cat >>?) ([^#&|<;]*)"
)


def in_code(block: Block, repository: FileIndex) -> Iterator[Claim]:
    lines = dict(enumerate((line[:MAX_LINE] for line in block.text.split("\n")), block.line))
    claims = _entries(lines, repository)
    listed = {claim.line for claim in claims}
    for number, line in lines.items():
        if number not in listed and ("." in line or "/" in line):
            claims += _in_command(line, number, repository)
            claims += _in_words(line, number, repository, is_first=number == block.line)
    section = section_cues(block)
    return (claim._replace(cues=claim.cues | section, among=block) for claim in claims)


def _entries(lines: dict[int, str], repository: FileIndex) -> list[Claim]:
    """The files of a drawn tree, or of a list with one to a line."""
    folders: list[tuple[int, str, bool]] = []  # each with its depth, and whether it is marked
    claims = []
    for number, line in lines.items():
        is_branch = "─" in line
        found = _ENTRY.match(line) if is_branch or "." in line or "/" in line else None
        if not found or not (is_branch or _REMARK.match(found["remark"])):
            continue
        depth, remark = len(found["branches"]), prose(found["remark"]).lstrip(" #←→<-/")
        while folders and folders[-1][0] >= depth:
            folders.pop()
        _, folder, in_marked_folder = folders[-1] if folders else (0, "", False)
        path = folder + found["name"]
        # A bare word may be a folder, or as well a function or a part of a diagram.
        is_bare = is_branch and found["name"].isidentifier() and not is_file_name(path)
        if is_bare:
            path += "/"
        cues = held(
            drawn=True,
            drawn_with_remark=remark,
            marked=says("tree_mark", remark) or words("file_verb").match(remark),
            in_marked_folder=in_marked_folder,
            folder=path.endswith("/"),
            cited=is_cited("", remark),
            spared=_is_kept(remark) or is_spared("", remark),
        )
        if "folder" in cues:
            is_marked = in_marked_folder or "marked" in cues
            folders.append((depth, path[-MAX_LINE:] if path != "/" else "", is_marked))
        for one in mentions(f"`{path}`", repository):
            if one.is_file or ({"folder", "marked"} <= cues and not is_bare):
                claims.append(Claim(one.path, number, "create", cues))
    marked = sum("marked" in claim.cues and not claim.is_void for claim in claims)
    if marked > FEW_MARKS * len(claims):
        return [_beside_marked(claim) for claim in claims]
    return claims


def _is_kept(remark: str) -> bool:
    """As in "existing parser" or "the parser (existing)"."""
    parts = re.split(r"[\[(（]", remark)
    return any(map(words("kept_mark").match, parts)) and not says("change", remark)


def _beside_marked(claim: Claim) -> Claim:
    is_marked = not claim.cues.isdisjoint({"marked", "in_marked_folder"})
    return claim._replace(cues=claim.cues | held(unmarked=not is_marked))


def _in_command(line: str, number: int, repository: FileIndex) -> Iterator[Claim]:
    """The files that a command writes, moves, deletes or stages."""
    command = _COMMAND.match(line)
    if not command:
        return
    cues = held(in_command=True, moved=command["moves"])
    for word in command[2].split():
        for one in mentions(f"`{word}`", repository):
            if one.is_file or command["moves"]:
                action: Action = "remove" if command["moves"] == "rm" else "change"
                yield Claim(one.path, number, action, cues | held(folder=not one.is_file))


def _in_words(line: str, number: int, repository: FileIndex, *, is_first: bool) -> Iterator[Claim]:
    """The files in a comment, or in an order such as "MODIFY a.py"."""
    order = _ORDER.match(line)
    is_order = order is not None and words("file_verb").fullmatch(order[1]) is not None
    if not (is_order or _COMMENT.match(line)):
        return
    said = prose(line)
    for one in mentions(line, repository):
        before, after = said[: one.start], said[one.end :]
        if one.is_file:
            cues = held(
                caption=is_first and not is_order,
                ordered_in_code=is_order,
                cited=is_cited(before, after),
                spared=is_spared(before, after),
            )
            yield Claim(one.path, number, "change", cues)
