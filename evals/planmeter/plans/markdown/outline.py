"""Cuts a plan into blocks, and gives each its parent and its role."""

import re
from itertools import accumulate
from textwrap import dedent

from markdown_it.token import Token

from planmeter.plans.extract.programs import classify, runs
from planmeter.plans.markdown.block import Block, BlockKind, Role
from planmeter.plans.markdown.inline import COLONS, plain, prose, sentences
from planmeter.plans.markdown.roles import MAX_TITLE, inherited, is_section, title_role
from planmeter.plans.markdown.tokens import block_tokens, source_lines
from planmeter.plans.vocabulary import says, words

BOLD_LEVEL = 7  # a line that is all bold serves as the lowest heading

_DOCUMENT_HEAD = re.compile(r"^<!-- document: [^\n]{1,1000} -->\n", re.MULTILINE)
_LABEL = re.compile(r"([^:：。]{1,48})(?:[:：]| [-–—] )")
_PROGRAM_AND_PATH = re.compile(r"[a-z][\w-]* [\w./-]*\w")
_RULE = re.compile(r"[ |:]*+-[ |:-]*")
_BOLD_LINE = re.compile(r"\*\*[^*]*[^*:：.]\*\*")
# "Run: ..." above "Expected: ..." is one paragraph to Markdown, and two things to a reader.
_BEFORE_A_LABEL = re.compile(
    r"\n(?= *+(?:\*\*[^*\n]{1,40}(?:[:：]\*\*|\*\*[:：])"
    r"|[A-Z][\w ]{1,20}:\s|[^\x00-\x7f]{2,8}[:：]))"
)


def blocks(text: str) -> list[Block]:
    """A plan's blocks. Each document of a folder has its own title and front matter."""
    found, lines_before = [], 0
    for document in _DOCUMENT_HEAD.split(text):
        for block in _of_document(document):
            block.line += lines_before
            block.last_line += lines_before
            found.append(block)
        lines_before += document.count("\n") + 1
    return found


def _of_document(text: str) -> list[Block]:
    lines = source_lines(text)
    outline = _Outline(lines)
    tokens = block_tokens(lines)
    for index in range(len(tokens)):
        outline.take(tokens, index)
    return [block for block in outline.blocks if block.text]


def _own_role(block: Block) -> Role:
    """The role that a block's own title, label or closing words give it."""
    if block.kind == "heading":
        among_steps = block.parent is not None and block.parent.role == "steps"
        return title_role(block.prose, among_steps=among_steps)
    label = _LABEL.match(block.prose)
    if label and block.kind != "header":
        return title_role(label[1])
    if block.kind != "paragraph" or not block.text.endswith(COLONS):
        return ""
    ending = block.prose[-MAX_TITLE // 3 : -1]
    if says("spared", ending):
        return "excluded"
    if any(found.end() == len(ending) for found in words("asks_to_verify").finditer(ending)):
        return "verify"
    return ""


def _are_typed(lines: list[str]) -> bool:
    """Whether the lines of a paragraph are commands that lack their fence."""
    if any("`" in line or line.endswith((":", ",")) for line in lines):
        return False
    if len(lines) == 1:
        return _PROGRAM_AND_PATH.fullmatch(lines[0]) is not None and classify(lines[0])[0] == "test"
    lists = ("test", "static", "probe", "runner")
    return all(any(runs(name, line) for name in lists) for line in lines)


def _cells(row: str) -> list[str]:
    return [
        plain(cell.replace("\\|", "|")) for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))
    ]


class _Outline:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.blocks: list[Block] = []
        self.headings: list[tuple[int, Block]] = []
        self.items: list[Block | None] = []  # the open list items; None until an item's first text
        # At each depth, the paragraph that introduces what follows.
        self.lead_ins: list[Block | None] = [None]
        self.titled = False

    def take(self, tokens: list[Token], index: int) -> None:
        token = tokens[index]
        first, last = (token.map[0] + 1, token.map[1]) if token.map else (0, 0)
        match token.type:
            case "heading_open":
                self.heading(int(token.tag[1]), first, tokens[index + 1].content)
            case "paragraph_open":
                self.text(first, tokens[index + 1].content)
            case "fence" | "code_block":
                self.code(token, first, last)
            case "list_item_open":
                self.items.append(None)
                self.lead_ins.append(None)
            case "list_item_close":
                self.items.pop()
                self.lead_ins.pop()

    def parent(self) -> Block | None:
        item = next((item for item in reversed(self.items) if item), None)
        lead_in = self.lead_ins[-1]
        if self.items and not self.items[-1]:  # a new item stands under its list's lead-in
            lead_in = self.lead_ins[-2]
        heading = self.headings[-1][1] if self.headings else None
        return lead_in or item or heading

    def add(
        self, kind: BlockKind, first: int, last: int, text: str, parent: Block | None = None
    ) -> Block:
        said = "" if kind == "code" else prose(text)
        block = Block(kind, first, last, text, said, sentences(said), parent or self.parent())
        block.own_role = _own_role(block)
        block.role = inherited(block.own_role, block.parent.role if block.parent else "")
        self.blocks.append(block)
        return block

    def heading(self, level: int, line: int, markdown: str) -> None:
        while self.headings and self.headings[-1][0] >= level:
            self.headings.pop()
        self.lead_ins[-1] = None
        heading = self.add("heading", line, line, plain(markdown))
        if level == 1 and heading.text and not self.titled:
            self.titled = True
            if not is_section(heading.text, heading.role):
                heading.role = heading.own_role = ""
        self.headings.append((level, heading))

    def text(self, line: int, markdown: str) -> None:
        """A paragraph, a table, or the one followed by the other."""
        lines = markdown.split("\n")
        rules = (at for at, text in enumerate(lines[1:]) if "|" in text and _RULE.fullmatch(text))
        header = next(rules, len(lines))
        if not self.items and _are_typed(lines):
            self.add("code", line, line + len(lines) - 1, markdown).language = "sh"
        elif header:
            self.paragraph(line, "\n".join(lines[:header]))
        if header < len(lines):
            self.table(line + header, lines[header], lines[header + 2 :])

    def paragraph(self, line: int, markdown: str) -> None:
        for piece in _BEFORE_A_LABEL.split(markdown):
            last = line + piece.count("\n")
            if self.items and not self.items[-1]:
                self.items[-1] = self.add("item", line, last, plain(piece))
            elif not self.items and _BOLD_LINE.fullmatch(piece):
                self.heading(BOLD_LEVEL, line, piece)
            else:
                self.lead_ins[-1] = None
                block = self.add("paragraph", line, last, plain(piece))
                if block.text.endswith(COLONS) or (block.own_role and len(block.text) < 30):
                    self.lead_ins[-1] = block
            self.blocks[-1].breaks = tuple(
                accumulate(len(plain(text)) + 1 for text in piece.split("\n")[:-1])
            )
            line = last + 1

    def code(self, token: Token, first: int, last: int) -> None:
        """Add a code block, from the plan's own lines: the tokens' list markers are rewritten."""
        start = first
        if token.type == "fence":
            start += 1
        body = self.lines[start - 1 : start - 1 + len(token.content.removesuffix("\n").split("\n"))]
        lead_in = None
        if self.blocks:
            previous = self.blocks[-1]
            if previous.kind == "item" and previous.text.endswith(COLONS):
                lead_in = previous
        text = dedent("\n".join(body)) if token.content else ""
        block = self.add("code", start, last, text, lead_in)
        block.is_fenced = token.type == "fence"
        block.language = token.info.strip().lower().partition(" ")[0]

    def table(self, line: int, header_line: str, rows: list[str]) -> None:
        """Add a table. A cell of checks, results or undo steps goes apart, under its row."""
        titles = _cells(header_line)
        header = self.add("header", line, line + 1, " | ".join(titles))
        if header.role in ("", "steps") and any(title_role(title) == "files" for title in titles):
            header.role = "files"
        apart = {
            at: title[:40] for at, title in enumerate(titles) if at and says("apart_column", title)
        }
        for number, cells in enumerate(map(_cells, rows), line + 2):
            text = " | ".join(cell for at, cell in enumerate(cells) if cell and at not in apart)
            row = self.add("row", number, number, text, header)
            for at, cell in enumerate(cells):
                if cell and at in apart:
                    child = self.add("paragraph", number, number, f"{apart[at]}: {cell}", row)
                    if row.role == "files":
                        child.role = child.own_role
        self.lead_ins[-1] = None
