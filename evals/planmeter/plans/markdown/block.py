"""The pieces that the rules cut a plan's Markdown into."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

# What a heading or a label says of the text beneath it.
Role = Literal[
    "",
    "excluded",
    "rollback",
    "alternatives",
    "expected",
    "verify",
    "risks",
    "files",
    "context",
    "steps",
]
BlockKind = Literal["heading", "paragraph", "item", "header", "row", "code"]

WORK: tuple[Role, ...] = ("", "steps", "files")
REJECTED: tuple[Role, ...] = ("excluded", "alternatives")


@dataclass(eq=False, slots=True)
class Block:
    """A heading, paragraph, list item, table row or code block."""

    kind: BlockKind
    line: int
    last_line: int
    text: str  # on one line, without emphasis or link syntax; a code block's is as written
    # The text with code and paths blanked out, so that a word in a name is not read as a word.
    prose: str
    sentences: list[slice]  # of both
    parent: "Block | None"  # the heading, list item or lead-in that it stands under
    role: Role = ""
    own_role: Role = ""  # the role that its own title or label gives, if any
    language: str = ""
    is_fenced: bool = False  # the opening fence is above `line`, and the closing one is `last_line`
    breaks: tuple[int, ...] = ()  # where in the text its second and later lines begin

    @property
    def is_outermost(self) -> bool:
        """It stands under nothing but the plan's title."""
        return not (self.parent and self.parent.parent)

    @property
    def lead_in(self) -> str:
        """The prose that it stands under, unless that is the plan's title."""
        return self.parent.prose if self.parent and self.parent.parent else ""

    @property
    def is_cell(self) -> bool:
        """It is a cell of checks, results or undo steps, which shares its line with its row."""
        return self.parent is not None and self.parent.kind == "row"

    def line_at(self, offset: int) -> int:
        return self.line + bisect_right(self.breaks, offset)

    def ancestors(self) -> Iterator["Block"]:
        above = self.parent
        while above:
            yield above
            above = above.parent
