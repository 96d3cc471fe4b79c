"""The tests and documents that a plan promises without naming their files."""

import re
from collections.abc import Iterator, Sequence

from planmeter.paths import is_changelog, is_document, is_test
from planmeter.plans.extract.files.mention_groups import EXTRAS, is_cited
from planmeter.plans.markdown.block import WORK, Block
from planmeter.plans.markdown.inline import BLANK, affirms, unnumbered
from planmeter.plans.plan import FileKind
from planmeter.plans.scope.orders import is_order
from planmeter.plans.vocabulary import says

_CHANGELOG = re.compile(r"\b(?:(?i:change ?log|release notes?|news ?fragment)|HISTORY|NEWS)\b")
_DOCS = r"doc(?:s|umentation)"
_PAGE = re.compile(
    rf"\b(?:an?|new) (?:\w+ )?(?:{_DOCS}|doc) page\b|\bpage (?:in|to) the {_DOCS}\b", re.IGNORECASE
)
_DOCUMENTS = re.compile(
    rf"(?:\b(?:update|add|write|revise|and|plus|in|to)|,) (?:the )?(?:\w+ )??(?={_DOCS}\b)", re.I
)
_THEIR_PLACE = re.compile(rf"{_DOCS}(?!,| and | plus ).*?(?::|{BLANK}|readme)", re.IGNORECASE)
_IN_TESTS = re.compile(
    r"\b(?:in|to) (?:all|every|each|the) (?:\w+ ){0,3}(?:tests|test files?|suites?)\b"
)


def promised_kinds(blocks: Sequence[Block], files: Sequence[str]) -> set[FileKind]:
    """The kinds of file that may be written anywhere, since the plan has not said which."""
    documents = [path for path in files if is_document(path) and not is_changelog(path)]
    kinds = {
        kind
        for block in blocks
        if block.role in (*WORK, "verify") and block.kind not in ("code", "heading")
        for part in block.sentences
        for kind in _promises(unnumbered(block.prose[part]), documents)
    }
    if any(map(is_test, files)):
        kinds.discard("tests")
    return kinds


def _promises(said: str, documents: list[str]) -> Iterator[FileKind]:
    is_denied = says("negation", said)
    is_extra = EXTRAS.match(said) is not None and not is_denied
    if affirms("new_test", said) or (is_extra and re.search(r"\btests(?:[,.]| and|$)", said)):
        yield "tests"
    is_work = is_extra or affirms("change", said) or is_order(said) or _PAGE.match(said)
    if is_denied or not is_work:
        return
    if _IN_TESTS.search(said):
        yield "tests"
    if _CHANGELOG.search(said):
        yield "changelog"
    if _PAGE.search(said):
        yield "page"
    elif _leaves_documents_open(said, documents):
        yield "documents"


def _leaves_documents_open(said: str, documents: list[str]) -> bool:
    """Whether a sentence promises documents besides those that the plan names.

    A README at the root is not "the docs", unless the sentence goes on to say so.
    """
    promise = _DOCUMENTS.search(said)
    if not promise:
        return not documents and said.lower().startswith("document ")
    if is_cited(said[: promise.end()], "") or any("/" in path for path in documents):
        return False
    return not (documents and _THEIR_PLACE.match(said, promise.end()))
