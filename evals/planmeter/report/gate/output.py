"""The gate's result in words: for the terminal, as Markdown, and as JUnit XML."""

from collections.abc import Iterator
from functools import partial
from xml.etree import ElementTree

from planmeter.analysis.gate.coverage import unit_of
from planmeter.analysis.gate.metrics import BROKEN, bill, spend
from planmeter.analysis.gate.regression import GateTest
from planmeter.analysis.intervals import COST_MARGIN
from planmeter.analysis.table import total
from planmeter.analysis.verdict.entries import ABANDONED
from planmeter.report.document import Block, Cell, Section, Text, explained, grid, plain
from planmeter.report.formatting import amount, count, p_value, percent, spent
from planmeter.report.gate.compare import Gate, task_names
from planmeter.report.text_forms import markdown_of

METRICS = {
    "pass_rate": "pass rate",
    "broken_tasks": "tasks that broke",
    "first_try": "passes at the first try",
    "bill_usd": "total bill",
    "bill_tokens": "total tokens",
    "finished_usd": "bill for finished episodes",
    "finished_tokens": "tokens of finished episodes",
    "cost_usd": "cost of a typical episode",
    "total_tokens": "tokens of a typical episode",
    "limit_stops": "stops at a limit or crash",
    "malformed_share": "malformed calls",
    "leaked_writes": "leaked writes",
    "seconds": "seconds an episode",
}
RESULTS = {
    "regressed": "REGRESSED",
    "unclear": "CANNOT TELL",
    "ok": "ok",
    "unseen": "too little data",
    "reported": "not gated",
}
LEGEND = {  # by column, since an empty one is not shown
    "Result": "The results are corrected, so that all tests together raise a false alarm at most "
    "5% of the time.",
    "BASE": "Totals are for as many episodes as BASE ran.",
    "p": "Each p is one-sided and uncorrected.",
    "Smallest visible change": "A change smaller than the last column could well have gone unseen.",
}
JUNIT_TAGS = {"regressed": "failure", "unclear": "error", "unseen": "skipped"}


def _name(gate: Gate, check: GateTest) -> str:
    arm = gate.names.arm(check.pair.treatment) if check.pair else "all together"
    return f"{arm}: {METRICS.get(check.metric.name, check.metric.name)}"


def _is_share(check: GateTest) -> bool:
    return check.metric.kind == "rate" or check.metric.name == "malformed_share"


def _level(check: GateTest, value: float | None) -> str:
    if check.metric.unit:
        return spent(value, check.metric.unit)
    return percent(value) if _is_share(check) else amount(value)


def _sensitivity(check: GateTest) -> str:
    if check.visible is None:
        return ""
    if _is_share(check):
        return f"{100 * check.visible:.1f} points"
    if check.metric.unit:
        return f"{check.visible:.2f}×" if check.visible < 1000 else "over 1000×"
    return amount(check.visible)


def _change(check: GateTest) -> str:
    if check.metric is BROKEN:
        return f"{_level(check, check.new)}; {task_names(check.tasks)}"
    levels = f"{_level(check, check.base)} to {_level(check, check.new)}"
    if check.tasks:
        return f"{levels}; worse on {task_names(check.tasks)}"
    return levels


def _title(gate: Gate) -> str:
    if gate.regressions:
        return "Regression"
    if gate.gaps:
        return "NEW is incomplete, so the gate cannot pass"
    if gate.status:
        return "The gate cannot tell, so it does not pass"
    return "No regression found"


def _retried_much(gate: Gate) -> bool:
    """Whether abandoned attempts add much to NEW's bill. More repeats would only dilute them."""
    unit = unit_of(gate.new)
    whole, finished = (total(gate.new, partial(measure, unit)) or 0 for measure in (bill, spend))
    return whole > COST_MARGIN * finished


def _what_would_settle_it(gate: Gate) -> str:
    if all(check.metric.kind == "bill" for check in gate.unclear) and _retried_much(gate):
        return "Much of NEW's bill went on attempts that were run again. Make a new run of NEW."
    repeats = max(check.repeats_needed for check in gate.unclear)
    if gate.harness_differences:
        return (
            f"About {repeats} repeats on each side should settle it. The runs are from different "
            "releases of planmeter, and neither can resume the other's, so make both with one."
        )
    base, new = (gate.resume(side, f"repeats={repeats}") for side in (0, 1))
    return f"About {repeats} repeats on each side should settle it: {base}, and {new}"


def _findings(gate: Gate) -> Iterator[str]:
    """What decides the exit status."""
    for check in gate.regressions:
        yield f"{_name(gate, check)}: {_change(check)}."
    for gap in gate.gaps:
        yield f"Incomplete: {gap}"
    if gate.unclear and not gate.regressions:
        for check in gate.unclear:
            yield f"Large, but it could be chance: {_name(gate, check)}: {_change(check)}."
        yield _what_would_settle_it(gate)
    yield from gate.blind_spots


def _remarks(gate: Gate) -> Iterator[str]:
    for name, rows in (("BASE", gate.base), ("NEW", gate.new)):
        unit = unit_of(rows)
        wasted = total(rows, ABANDONED[unit])
        if wasted:
            yield f"{name}'s total holds {spent(wasted, unit)} for attempts that were run again."
    for check in gate.checks:
        passes = check.status in ("ok", "unseen")
        if check.metric is BROKEN and check.pair and check.tasks and passes:
            yield (
                f"In {gate.names.arm(check.pair.treatment)}, these passed in BASE and not in NEW: "
                f"{task_names(check.tasks)}. That is within chance or tolerance; more repeats of "
                "them would tell."
            )
    gated = [check for check in gate.checks if check.status != "reported"]
    unseen = sum(check.status == "unseen" for check in gated)
    if unseen:
        yield f"Too little data to see a change in {unseen} of {count(len(gated), 'test')}."
    yield from gate.ungated
    if any(row.get("source") == "replay" for row in gate.base + gate.new):
        yield 'A source replays "model-played" recordings, so this tests the harness and no model.'


def _summary(gate: Gate) -> list[Block]:
    tasks = len({task for pair in gate.matched.pairs for task in pair.tasks})
    heading = Text(f"{_title(gate)} ({count(tasks, 'task')} compared).", "heading")
    return [heading, *map(Text, _findings(gate)), *map(Text, _remarks(gate))]


def sections(gate: Gate) -> list[Section]:
    worst_first = sorted(
        gate.checks, key=lambda check: (check.status != "regressed", check.status != "unclear")
    )
    rows: list[dict[str, Cell | str]] = [
        {
            "Test": _name(gate, check),
            "Result": RESULTS[check.status],
            "BASE": _level(check, check.base),
            "NEW": _level(check, check.new),
            "p": "" if check.p is None else p_value(check.p).removeprefix("= "),
            "Smallest visible change": _sensitivity(check),
        }
        for check in worst_first
    ]
    tolerances = " ".join(f"{name}={size:g}" for name, size in vars(gate.tolerances).items())
    legend = [words for column, words in LEGEND.items() if any(row[column] for row in rows)]
    explanation = " ".join([*legend, f"Tolerances: {tolerances}."])
    settings = [{"Setting": name, "BASE": base, "NEW": new} for name, base, new in gate.differences]
    differences = grid(settings) or [Text("Nothing that the sources record.")]
    parts = {
        "Result": _summary(gate),
        "Tests": explained(grid(rows), explanation),
        "What differs between the set-ups": differences,
    }
    return [Section(*part, in_markdown=True) for part in parts.items()]


def to_markdown(gate: Gate) -> str:
    return markdown_of("planmeter compare", sections(gate))


def _cases(gate: Gate) -> Iterator[tuple[str, str, str]]:
    """Each test case's name, its tag if it did not pass, and its message."""
    tag = "error" if gate.gaps else ""
    yield "NEW is complete", tag, " ".join(gate.gaps)
    ungated = gate.blind_spots + gate.ungated
    if ungated:
        tag = "error" if gate.blind_spots else "skipped"
        yield "All of NEW is gated", tag, " ".join(ungated)
    for check in gate.checks:
        message = _change(check)
        if check.status == "unseen":
            message = RESULTS["unseen"]
        elif check.status == "unclear":
            message += f". It could be chance. {_what_would_settle_it(gate)}"
        if check.status != "reported":
            yield _name(gate, check), JUNIT_TAGS.get(check.status, ""), message


def to_junit(gate: Gate) -> str:
    suite = ElementTree.Element("testsuite", name="planmeter compare")
    cases = list(_cases(gate))
    for name, tag, message in cases:
        case = ElementTree.SubElement(
            suite, "testcase", classname="planmeter.compare", name=plain(name)
        )
        if tag:
            ElementTree.SubElement(case, tag, message=plain(message))
    suite.set("tests", str(len(cases)))
    for counter, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(counter, str(sum(case[1] == tag for case in cases)))
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    ElementTree.indent(root)
    document = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'
