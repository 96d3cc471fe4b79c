"""Inline text: code spans, links, sentences, and how much a block says.

markdown-it's inline rules take quadratic time on some input, so the little that is needed of them
is done here.
"""

import re
from itertools import pairwise

from planmeter.plans.vocabulary import literals, says, words

CODE_SPAN = re.compile(r"`([^`]+)`")
WRITTEN_AS_A_NAME = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]")
BLANK = "\u2423"  # stands for each character of code or of a path in a block's prose
COLONS = (":", "：")
MAX_SENTENCE = 2000
MAX_QUOTE = 300  # characters of a plan that are kept as evidence
NEAR = 60  # characters on either side of a name that can speak of it

_BACKTICKS = re.compile(r"``+")
_LINK = re.compile(
    r"\[((?:[^\[\]]|\[[^\[\]]{1,40}\]){1,200}+)\]\(((?:[^\s()]|\([^\s()]{1,40}\)){1,300}+)\)"
)
_EMPHASIS = re.compile(r"(`[^`]+`)|(?<!/)\*\*(?!/)|~~[^~]+~~|\\(?=[_*\[\]])|<br ?/?>")
_MARKUP_IN_CODE = re.compile(r"`(?:\*\*(\w[^`*]*+)\*\*|(\[[^`\s]++)(?<=\)))`|`[^`]+`")
_ITALICS = re.compile(r"^_(?!_)([^ ]{1,400} .{1,400})_$")  # of a whole line: names keep theirs
# Code, or a word with a dot in it that is no number and no abbreviation.
_NAME = re.compile(
    r"`[^`]+`|(?<![\w./-])(?=[\w/-]*+\.\w)(?![\d.]++(?![\w/-])|(?:e\.g|i\.e)\.(?!\w))[\w./-]*\w",
    re.ASCII,
)
_SENTENCE_END = re.compile(r"[.!?;。；！？](?:(?<=[。；！？])|(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.) )")
_LEAD = re.compile(
    r"[^\w`./\u2423]*(?:(?:[A-Z]{0,3}-?\d+[a-z]?(?:[.-]\d+)*[.):：、]? "
    r"|[A-Z][.)] |[一二三四五六七八九十]+、)\W??)?"
)
_TASK_TAGS = re.compile(r"^(?:\[?(?:P|US\d+|T\d+)\] )+")  # Spec Kit's, as in "T004 [P] [US1]"
_WORD = re.compile(r"[a-z]{2,}(?:'[a-z]+)?|\u2423+|[\u3400-\u9fff]{1,2}|[\u30a0-\u30ff]+")
_CJK = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
_CLAUSE_END = re.compile(r"[,，:：—(]")
_SEPARATOR = re.compile(r"[,，、;；/]")


def plain(markdown: str) -> str:
    """Put inline Markdown on one line, keeping only code spans. A link becomes a file's path."""
    text = _BACKTICKS.sub("`", " ".join(markdown.split()))
    text = _ITALICS.sub(r"\1", text)
    text = _MARKUP_IN_CODE.sub(_inside_out, text)
    return _EMPHASIS.sub(lambda found: found[1] or "", _LINK.sub(_unlink, text)).strip()


def _inside_out(span: re.Match[str]) -> str:
    """Cursor writes bold type and links within a code span, where they belong around it."""
    if span[1]:
        return f"`{span[1]}`"
    return span[2] if span[2] and _LINK.fullmatch(span[2]) else span[0]


def _unlink(link: re.Match[str]) -> str:
    label, address = link[1], link[2].partition("#")[0]
    name = label.strip("`*").partition(":")[0]
    if not address or "://" in address:
        return label
    if (address.endswith(name) or name.endswith(f"/{address}")) and not address.startswith(
        ("/", "..")
    ):
        return f"`{address}`"
    is_another_file = "/" in name or name.rpartition(".")[2] in literals("extensions")
    if is_another_file or address.endswith(".md"):
        return label
    return f"`{address}` ({label})"


def prose(text: str) -> str:
    return _NAME.sub(lambda name: BLANK * len(name[0]), text)


def letters(text: str) -> str:
    """Text without case, spacing and markup, in which a quotation and its source may differ."""
    return re.sub(r"[\W_]+", "", text).casefold()


def sentences(text: str) -> list[slice]:
    """Cut prose into sentences. An endless one is cut too, so that work on each stays bounded."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    return [
        slice(piece, min(end, piece + MAX_SENTENCE))
        for start, end in pairwise([0, *ends, len(text)])
        for piece in range(start, end, MAX_SENTENCE)
    ]


def unnumbered(title: str) -> str:
    """Drop what leads a title: symbols, a number, "Step 2:"."""
    title = _TASK_TAGS.sub("", title[_lead(title) :])
    mark = words("step_mark").match(title)
    return title[mark.end() :].lstrip(" :：.-–—)") if mark else title


def _lead(title: str) -> int:
    found = _LEAD.match(title)
    return found.end() if found else 0


def is_marked_step(title: str) -> bool:
    return words("step_mark").match(title, _lead(title)) is not None


def affirms(name: str, said: str) -> bool:
    """Whether a phrase of a word list occurs with no denial in it, or before it in its clause."""
    for found in words(name).finditer(said):
        clause = _CLAUSE_END.split(said[max(0, found.start() - NEAR // 2) : found.start()])[-1]
        after = said[found.end() : found.end() + NEAR].lstrip(" :：")
        if not says("negation", clause + found[0]) and not words("denial_after").match(after):
            return True
    return False


def content_words(text: str) -> set[str]:
    """The words of some prose that could not stand in just any plan."""
    found = _WORD.findall(words("filler_phrase").sub(" ", text.lower()))
    common = literals("filler", "glue")
    return {
        word for word in set(found) if word not in common and word.removesuffix("s") not in common
    }


def is_bare_list(text: str) -> bool:
    """Whether some prose is names or keywords in a row, with no sentence around them."""
    found = _WORD.findall(text.lower())
    spoken = [word for word in found if BLANK not in word]
    if len(found) == 1 or not spoken:
        return True
    glue = sum(word in literals("glue") for word in spoken)
    parts = len(_SEPARATOR.findall(text)) + 1
    if parts >= 4 and len(spoken) <= 1.5 * parts:
        return glue < 2
    is_long = len(found) >= (6 if parts == 1 else 9)
    return is_long and not glue and not _CJK.search(text) and not re.search(r"[(|=→—>]", text)
