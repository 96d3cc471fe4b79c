"""Whether the words before a place give an order, whatever its verb, and one for all of it."""

import re

from planmeter.plans.markdown.inline import BLANK
from planmeter.plans.vocabulary import literals, says

EVERY = re.compile(
    r"\b(?:all|every|each|both|throughout|across)\b|所有|每个|すべて|全て|各", re.IGNORECASE
)
_VERB_AND_OBJECT = re.compile(
    r"(?:(?:first|then|next|finally|also|now),? |.{1,40}: )?([a-z-]+)(?<![^s]s) "
    rf"(?={BLANK}|(?:the|an?|it|them|this|that|both|each|all|every) |$)",
    re.IGNORECASE,
)
_NO_VERB = re.compile(r".+(?:ing|[^e]ed|[^p]ly)|today|here|since|because|unlike|(?:al)?though")
_TO_COME = re.compile(r" (?:now|will|should|must)\b")
_SITE_AND_PLACE = re.compile(r" (?:in|from|for|across|throughout) \S.* (?:under|in|of) $")


def is_order(before: str) -> bool:
    """As in "Route the parsers in", and not "The parsers live in" or "Read the parsers in"."""
    found = _VERB_AND_OBJECT.match(before)
    verb = found[1].lower() if found else ""
    if not verb or verb in literals("glue") or _NO_VERB.fullmatch(verb):
        return False
    return not (says("looks", verb) or says("verify", verb) or _only_uses(verb, before))


def is_aside(before: str, after: str) -> bool:
    """Whether a step only looks at a place, uses it, or says what it does."""
    verb = before.partition(" ")[0]
    if verb.lower() in ("the", "existing", "other"):
        return not (says("change", after) or _TO_COME.match(after))
    return says("looks", before) or _only_uses(verb, before)


def _only_uses(verb: str, before: str) -> bool:
    """As in "use the helper in", and not "use it in the parsers in"."""
    is_citing = says("cited_before", verb) and verb.lower() not in literals("glue")
    return is_citing and not _SITE_AND_PLACE.search(before)
