"""How a check went, by its exit status and its runner's summary."""

import re
from typing import Literal

from planmeter.errors import without_colour
from planmeter.events import CommandTried
from planmeter.plans.plan import Check

CheckOutcome = Literal["passed", "failed", "skipped", "timed out", "not run", "unknown"]
# The summary lines of pytest, Jest, Vitest, Mocha, node:test, unittest, Go and Cargo.
_COUNT = (
    r"^[= ]*+(?:Tests:?|Test Suites:)? *+(?:\d+ \w+(?:,| \|) )*"
    r"[1-9]\d* (?:{})(?:$|[,( ]+(?:\d|\||in \d))"
)
_FAILED = re.compile(
    _COUNT.format("failed|failing|errors?")
    + r"|^[#ℹ] fail [1-9]|^FAILED \(|^FAIL(?:\t|$)|^(?:\[INFO\] )?BUILD FAIL"
    + r"|^test result: FAILED"
    + r"|^error: (?:could not compile|(?:doc)?test failed|\d+ targets? failed)",
    re.MULTILINE,
)
_SKIPPED = re.compile(
    _COUNT.format("skipped|pending|todo")
    + r"|^[#ℹ] (?:skipped|todo) [1-9]|^OK \(.*skipped=|^test result: .*; [1-9]\d* ignored"
    + r"|^[.x]*+s[.sx]*+ +\[ *\d+%\]$",
    re.MULTILINE,
)
_SKIP_COUNT = re.compile(
    r"(\d+) (?:skipped|pending|todo|ignored)|(?:skipped=|^[#ℹ] (?:skipped|todo) )(\d+)"
)
_NO_TESTS = re.compile(
    r"^[#ℹ] tests 0$|^Ran 0 tests|^[= ]*no tests ran|^ *0 passing|^No test(?:s| files) found"
    r"|^[= ]*\d+ deselected(?:, \d+ warnings?)? in \d",
    re.MULTILINE,
)
# Cargo and Go sum up each program or package apart, so an empty one says nothing of the others.
_EMPTY_PART = re.compile(
    r"^test result: ok\. 0 passed;.* 0 measured|^(?:ok|\?)\s.*\[no test(?:s to run| files)\]$",
    re.MULTILINE,
)
_PART_PASSED = (
    r"^test result: ok\. (?:[1-9]|.* [1-9]\d* measured)"
    r"|^ok[ \t]+\S+[ \t]+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])"
)
_SOME_PASSED = re.compile(
    r"\b[1-9]\d* pass(?:ed|ing)|^[#ℹ] pass [1-9]|^\.*[sx]*\..*%\]$", re.MULTILINE
)
_UNITTEST_TOTAL = re.compile(r"^Ran (\d+) tests?", re.MULTILINE)
_PASSED = re.compile(
    _COUNT.format("passed|passing") + rf"|^[#ℹ] fail 0$|^OK\b|{_PART_PASSED}", re.MULTILINE
)
_RAN_TESTS = re.compile(
    _COUNT.format("passed|passing|failed|failing") + rf"|^(?:Ran|[#ℹ] tests) [1-9]|{_PART_PASSED}",
    re.MULTILINE,
)
# A program that drops lines of the output, and how many it keeps if the command says so.
_DROPS_LINES = re.compile(
    r"[|;&\n] *(?:(?:tail|head)\b(?: +-n? *(\d{1,9}))?|(?:sed|awk)\b(?! -i)|grep +-[a-zA-Z]*v)"
)
BLANK_ENDS = 3  # blank lines that an agent's tool may have trimmed from the output
_SEARCH = re.compile(r"(^|[;&|] *)(grep|rg|git grep) [^|;&]*$")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_NOTHING = re.compile(
    r"\b(?:no|none|nothing|empty|zero)\b"
    r"|(?<!exit )(?<!exits )(?<!code )(?<!status )(?<![\w.])0\b(?!\.\d)"
    r"|(?:无|没有)(?:任何)?(?:输出|匹配|结果|残留)|为空|(?:出力|一致|ヒット|該当)(?:なし|しない)",
    re.IGNORECASE,
)
_SOMETHING = re.compile(r"\b(?:one|two|three|[1-9]\d*) (?:match|line|hit|result)", re.IGNORECASE)
SUMMARY_CHARACTERS = 30_000


def _summary(output: str) -> str:
    return without_colour(output[-SUMMARY_CHARACTERS:]).replace("\r", "")


def verdict(
    exit_code: int | None,
    output: str,
    *,
    finds_nothing: bool = False,
    skipped_before: int = 0,
    is_whole: bool = False,
) -> CheckOutcome:
    """How a command went, by its exit status and its runner's summary.

    A pipe to `tail` hides a failure's status, and a skipped test has none. A suite may skip as
    many tests as it did before the change, if it passes some. Only an output that `is_whole` can
    show that Cargo or Go ran no test.
    """
    summary = _summary(output)
    if exit_code is None:
        return "timed out"
    if finds_nothing:
        return "passed" if exit_code == 1 else "failed"
    if exit_code or _FAILED.search(summary):
        return "failed"
    skips = skips_in(summary)
    if skips > skipped_before or _NO_TESTS.search(summary) or (is_whole and _is_empty(output)):
        return "skipped"
    totals = map(int, _UNITTEST_TOTAL.findall(summary))
    some_ran = not skips or _SOME_PASSED.search(summary) or sum(totals) > skips
    return "passed" if some_ran else "skipped"


def tried_verdict(
    tried: CommandTried, *, finds_nothing: bool = False, skipped_before: int = 0
) -> CheckOutcome:
    """How a tried command went. A runner's report shows the tests that its text may lack."""
    return verdict(
        tried.exit_code,
        tried.output,
        finds_nothing=finds_nothing,
        skipped_before=skipped_before,
        is_whole=tried.skipped is None and shows_all(tried.command, tried.output),
    )


def shows_all(command: str, output: str) -> bool:
    """Whether a command left its runner's output whole, as `tail -20` does with ten lines."""
    lines = len(output.strip().splitlines()) + BLANK_ENDS
    return all(kept and lines < int(kept) for kept in _DROPS_LINES.findall(command))


def _is_empty(output: str) -> bool:
    """Whether Cargo or Go ran, and none of their programs or packages had a test to run."""
    if not _EMPTY_PART.search(_summary(output)):
        return False
    return not _PASSED.search(without_colour(output).replace("\r", ""))


def ran_tests(output: str) -> bool:
    """Whether an output holds a test runner's summary."""
    return _RAN_TESTS.search(_summary(output)) is not None


def skips_in(output: str) -> int:
    """How many tests the runners' summaries say were skipped."""
    summary = _summary(output)
    if not _SKIPPED.search(summary):
        return 0
    lines = [line for line in summary.split("\n") if _SKIPPED.search(line)]
    of_tests = [line for line in lines if "Test Suites:" not in line] or lines
    counts = [int(a or b) for line in of_tests for a, b in _SKIP_COUNT.findall(line[:500])]
    return sum(counts) or sum(line.count("s") for line in lines)  # pytest's row of dots


def last_run(output: str) -> str:
    """The output that counts, of a check that one command ran to see it fail and then pass."""
    lines = without_colour(output[-SUMMARY_CHARACTERS:]).splitlines()
    failure = max((at for at, line in enumerate(lines) if _FAILED.search(line)), default=-1)
    since = "\n".join(lines[failure + 1 :])
    return since if _PASSED.search(since) else output


def should_find_nothing(check: Check) -> bool:
    """Whether a check is a search that the plan expects to come up empty."""
    result = check.expected.replace(check.text, "")  # the command's own `None` is no part of it
    is_search = _SEARCH.search(_QUOTED.sub("''", check.command or ""))  # a pattern may hold a `|`
    return bool(is_search and _NOTHING.search(result) and not _SOMETHING.search(result))
