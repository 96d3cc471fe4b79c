"""What came of running a plan's checks on the code as it stands."""

from collections.abc import Sequence

from planmeter.errors import without_colour
from planmeter.events import CommandTried
from planmeter.metrics.plans.check_outcome import should_find_nothing, skips_in, tried_verdict
from planmeter.plans.plan import Check, Plan
from planmeter.plans.scores.findings import ScoreReason, quoted


def run_findings(plan: Plan, tried: Sequence[CommandTried]) -> list[ScoreReason]:
    results = {one.command: one for one in tried}
    # A test that is run red and then green is judged by what the plan expects of it last.
    last = {check.command or check.text: check for check in plan.checks if check.kind != "manual"}
    findings = [_finding(check, results.get(command)) for command, check in last.items()]
    return findings or [ScoreReason(None, "run", False, "The plan has no check to run.")]


def _finding(check: Check, tried: CommandTried | None) -> ScoreReason:
    command = quoted(check.text)
    if not tried:
        cause = "it has a placeholder, or needs a server"
        if check.command:
            cause = "the sandbox's limit was reached"
        return ScoreReason(check.line, "run", False, f"{command} was not run: {cause}.")
    # Nothing is changed yet, so what the check skips it has always skipped.
    skips = skips_in(tried.output)
    outcome = tried_verdict(tried, finds_nothing=should_find_nothing(check), skipped_before=skips)
    as_promised = outcome == ("failed" if check.expects_failure else "passed")
    message = f"{command} {outcome}"
    if outcome == "skipped":
        message = f"{command} passed no test"
    if tried.exit_code:
        message += f" (exit status {tried.exit_code})"
    if check.expects_failure:
        message += ", and the plan expects it to fail"
    last_line = without_colour(tried.output).strip().rpartition("\n")[2]
    if last_line:
        message += f". Its last line: {quoted(last_line)}"
    return ScoreReason(check.line, "run", as_promised, f"{message}.")
