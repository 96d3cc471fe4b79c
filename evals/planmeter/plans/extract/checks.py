"""The checks that a plan promises, and what it expects of each."""

import re
from collections import Counter
from collections.abc import Iterator

from planmeter.paths import is_test
from planmeter.plans.extract.commands import BlockCommands, PlanCommand
from planmeter.plans.extract.files.mentions import FileIndex, mentions
from planmeter.plans.extract.programs import CHECKS, aims, runs
from planmeter.plans.markdown.block import REJECTED, WORK, Block
from planmeter.plans.markdown.inline import (
    BLANK,
    MAX_QUOTE,
    affirms,
    content_words,
    is_bare_list,
    prose,
    unnumbered,
)
from planmeter.plans.plan import Check, CheckKind
from planmeter.plans.vocabulary import says, words

NOT_PROMISED = (*REJECTED, "rollback", "context", "risks", "expected")
STEM = 4  # letters that two words share to be taken for one
LOOK_AHEAD = 3  # blocks after a command in which its result may stand

_LITERAL = re.compile(rf"{BLANK}|\d(?!\d*%)|\w_\w|[a-z][A-Z]")
_LABEL_ALONE = re.compile(r"[^:：]*[:：]\W*(?:n/a|tbd|todo|none)?\W*", re.IGNORECASE)


def checks(listed: BlockCommands, *, unread: bool) -> tuple[list[Check], list[Check]]:
    """The checks, and the commands that are offered as checks but cannot fail."""
    found: list[Check] = []
    vacuous: list[Check] = []
    topic = _topic(listed)
    work = " ".join(block.text for block, _ in listed if block.role in (*WORK, "context"))
    programs = Counter(re.findall(r"[\w.-]+", work.lower(), re.ASCII))
    for index, (block, given) in enumerate(listed):
        if block.role in NOT_PROMISED:
            continue
        if all(command.kind == "server" for command in given):
            found += [] if unread else _manual(block, topic)
            continue
        following = listed[index + 1 : index + 1 + LOOK_AHEAD]
        stated = _result_below(block, following) or _result_above(block)
        for command in given:
            is_plain = unread and command.kind in ("test", "static")
            if not (is_plain or _is_promised(command, block, stated)):
                continue
            if command.kind != "vacuous":
                found.append(_check(command, block, stated, programs))
            elif not runs("look", command.main):
                vacuous.append(Check("probe", command.line, command.text))
    if not (found or unread):
        # With nothing to belong to, an expected result is itself something to look for.
        expected = (block for block, _ in listed if block.role == "expected")
        found = [check for block in expected for check in _manual(block, topic)]
    return found, vacuous


def _result_below(block: Block, following: BlockCommands) -> str:
    """An "Expected:" that follows a command, or "All tests should pass" under a block."""
    for index, (later, given) in enumerate(following):
        text, said = later.text[:MAX_QUOTE], later.prose[:MAX_QUOTE]
        if later.kind == "row":  # its cells speak of its own step
            break
        if later.kind == "header":
            has_checks = any(one.kind in CHECKS for _, ones in following[index:] for one in ones)
            is_of_results = says("outcome", said) and later.role != "files" and not has_checks
            return text if is_of_results else ""
        if later.role == "rollback" or (later.is_cell and _LABEL_ALONE.fullmatch(text)):
            continue
        if words("expecting").match(said) or words("done_label").match(said):
            beneath = [
                child.text[:MAX_QUOTE]
                for child, _ in following[index + 1 :]
                if child.parent is later
            ]
            if not beneath and _LABEL_ALONE.fullmatch(text):
                return ""
            return " ".join([text, *beneath[:1]])
        if later.kind == "heading" or any(command.kind in CHECKS for command in given):
            break
        if _is_another_step(later, block):
            break
        if says("promised_outcome", said) and not is_bare_list(said):
            return text
    return ""


def _is_another_step(later: Block, block: Block) -> bool:
    """Whether a list item stands outside the step that gives a command."""
    if later.kind != "item":
        return False
    if block.kind != "code":
        return later.parent is not block
    step = next((above for above in block.ancestors() if above.kind == "item"), None)
    return step is not None and step not in later.ancestors()


def _result_above(block: Block) -> str:
    """A lead-in such as "All of these must pass:"."""
    above = block.parent
    if not above or above.kind == "header" or (above.kind == "heading" and above.role != "verify"):
        return ""
    said = above.prose[:MAX_QUOTE]
    if says("outcome", said) and not words("verify_title").match(said):
        return above.text[:MAX_QUOTE]
    return ""


def _is_promised(command: PlanCommand, block: Block, stated: str) -> bool:
    said, in_block = command.said_prose, block.kind == "code"
    if command.kind in ("test", "static"):
        stands_alone = in_block or (unnumbered(said).startswith(BLANK) and " " in command.text)
        return (
            stands_alone
            or block.role == "verify"
            or any(says(cue, said) for cue in ("run", "verify", "success"))
        )
    if command.kind not in (*CHECKS, "vacuous"):
        return False
    is_run = in_block or command.kind != "unknown" or says("run", said)
    if block.role == "verify":
        leads = unnumbered(said).startswith(BLANK)
        return is_run or leads or runs("runner", command.main) or says("outcome", said)
    if command.kind == "unknown" and says("run", said) and says("test_script", command.text):
        return True
    is_asked = any(
        words("verify").match(unnumbered(text)) for text in (said, block.lead_in[:MAX_QUOTE])
    )
    if command.kind == "probe" and words("asks_to_verify").match(unnumbered(said)):
        return True
    is_expected = says("promised_outcome", said) or words("expecting").match(_rest(command, block))
    is_followed_up = words("expecting").match(stated) or (says("run", said) and is_expected)
    return is_run and bool(is_asked or is_followed_up)


def _check(command: PlanCommand, block: Block, stated: str, programs: Counter[str]) -> Check:
    kind: CheckKind = command.kind if command.kind in ("test", "static") else "probe"
    expected = stated
    if not words("expecting").match(stated):
        expected = _result_beside(command, block) or stated
    is_red = kind == "test" and _foresees_failure(expected.replace(command.text, ""))
    # A program that no list knows is the project's own only if the plan speaks of it elsewhere.
    is_known = (
        command.kind != "unknown"
        or runs("runner", command.main)
        or programs[command.main.partition(" ")[0]] > (block.role in WORK)
    )
    aimed = aims(command.kind, command.main) if is_known else ()
    return Check(kind, command.line, command.text, command.runnable, expected, is_red, aimed)


def _rest(command: PlanCommand, block: Block) -> str:
    """What a block says after the sentence that holds a command."""
    if not command.said or block.kind == "code":
        return ""
    return block.text[: 4 * MAX_QUOTE].partition(command.said)[2]


def _own_clause(command: PlanCommand) -> str:
    """The prose from the last "then" before a command. What precedes is said of another."""
    start = command.said_prose.rfind(" then ", 0, max(0, command.said.find(command.text)))
    return command.said_prose[max(0, start) :]


def _result_beside(command: PlanCommand, block: Block) -> str:
    said = _own_clause(command)
    if says("outcome", said) or re.search(r"→|->|=>", said):
        return command.said[:MAX_QUOTE].strip()
    later = _rest(command, block)
    if says("promised_outcome", later[:MAX_QUOTE]) and "Run " not in later:
        return later[:MAX_QUOTE]
    return ""


def _foresees_failure(expected: str) -> bool:
    """Whether a failure is expected.

    It is in "Expected: FAIL with 'tests passed' missing", and not in "The failing tests now pass".
    """
    fails = words("failure").search(expected)
    passes = words("success").search(expected)
    if not fails:
        return False
    return not passes or (fails[0].isupper() and fails.start() < passes.start())


def _stems(said: str) -> set[str]:
    return {word[:STEM] for word in content_words(said)}


def _topic(listed: BlockCommands) -> Counter[str]:
    """In how many different blocks about the work each word stands."""
    texts = {block.prose for block, _ in listed if block.role in (*WORK, "context")}
    return Counter(stem for text in texts for stem in _stems(text))


def is_vague(check: Check) -> bool:
    """Whether a check gives a topic, and neither a result to look for nor a value to try."""
    if check.kind != "manual" or check.aims:
        return False
    said = unnumbered(prose(check.text))
    return not (says("outcome", said) or _LITERAL.search(said))


def _restates_the_work(said: str) -> bool:
    """Whether a sentence such as "a.py is updated" gives a step, and no way to see it work."""
    is_a_change = (
        words("change").match(said) or says("changed", said) or says("file_verb_after", said)
    )
    return bool(is_a_change) and not any(
        says(name, said) for name in ("verify", "outcome", "new_test")
    )


def _tests_to_run(text: str, said: str, block: Block) -> tuple[str, ...]:
    """The files in "run tests/test_a.py", which is no command but leaves no doubt.

    Among the checks, "Tests: test_a.py, then the full suite" says as much.
    """
    verb = words("run").search(said)
    if verb and not affirms("run", said):
        return ()
    if not (verb or (block.role == "verify" and affirms("suite", said))):
        return ()
    found = [one for one in mentions(text, FileIndex(())) if one.is_file and is_test(one.path)]
    if block.role != "verify" and not (verb and found and 0 < found[0].start - verb.end() < 3):
        return ()
    return tuple(one.path for one in found)


def _lists_tests(text: str, said: str) -> bool:
    found = mentions(text, FileIndex(()))
    return any(one.is_file and is_test(one.path) for one in found) and not says("negation", said)


def _manual(block: Block, topic: Counter[str]) -> Iterator[Check]:
    """A block's first check that is no command, if it has one."""
    if block.kind in ("code", "header", "heading") or block.text.endswith((":", "：")):
        return
    for part in block.sentences:
        tests = _tests_to_run(block.text[part], block.prose[part], block)
        is_listed = block.role == "verify" and _lists_tests(block.text[part], block.prose[part])
        if tests or is_listed or _is_manual_check(unnumbered(block.prose[part]), block, topic):
            text = block.text[part][:MAX_QUOTE].strip()
            yield Check("manual", block.line_at(part.start), text, aims=tests)
            return


def _is_manual_check(said: str, block: Block, topic: Counter[str]) -> bool:
    """Whether a sentence gives something to look for, or a test to write, about this change.

    "Test it thoroughly" does neither.
    """
    is_observed = (
        block.kind != "paragraph" or BLANK in said or says("outcome", said) or says("verify", said)
    )
    is_placed = block.role in ("verify", "expected")
    is_asked = (is_placed and is_observed) or words("asks_to_verify").match(said)
    if not (is_asked or says("new_test", said)) or is_bare_list(said):
        return False
    stems = _stems(said)
    if len(stems) < 3 or _restates_the_work(said):
        return False
    own_count = int(block.role in WORK)  # the topic holds this block's words too
    return bool(_LITERAL.search(said)) or any(topic[stem] > own_count for stem in stems)
