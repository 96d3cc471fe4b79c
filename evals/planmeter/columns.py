"""The columns of episodes.csv, what each holds, and the rows that are made of them."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple

Value = str | int | float | bool | None
Row = Mapping[str, Value]  # one episode, with None for what is unknown
Cells = dict[str, Value]  # the part of a row that one metric gives
CellType = Literal["text", "flag", "count", "share", "dollars", "seconds"]


class Setup(NamedTuple):
    agent: str = ""
    agent_version: str = ""
    model: str = ""
    executor: str = ""
    variant: str = ""


MAX_EPISODES = 100_000  # of a run or a CSV
INTERRUPTED = "interrupted"  # the `stop` of an episode that was cut off
STOPS = (
    *("done", "no_plan", "stuck", "rejected", "crashed", "refused", INTERRUPTED),
    *("turns", "tokens", "cost_usd", "seconds", "command_seconds", "context"),  # limits
    *("disk", "memory", "processes"),  # the sandbox's caps
)
# The cell that says where a row's episode is stored. It is no column: it is never written, and
# since a header loses its leading underscores as it is read, no CSV can supply it.
FOLDER = "_folder"

REQUIRED = ("task", "mode", "outcome")
SETUP = Setup._fields
TOKEN_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
TEST_COUNTS = ("tests_passed", "tests_total", "tests_broken")
PLAN_SCORES = ("completeness", "verifiability", "reversibility")
RULES = "rules"  # the `plan_reader` of a plan that no model has read

# The columns that users script against come first, in this order.
_FIXED: dict[str, CellType] = {
    "task": "text",
    "task_version": "text",
    "mode": "text",
    "repeat": "count",
    "agent": "text",
    "agent_version": "text",
    "model": "text",
    "executor": "text",
    "variant": "text",
    "outcome": "text",
    "first_try": "flag",
    "repair_rounds": "count",
    "stop": "text",
    "input_tokens": "count",
    "cache_read_tokens": "count",
    "cache_write_tokens": "count",
    "output_tokens": "count",
    "total_tokens": "count",
    "plan_tokens": "count",
    "cost_usd": "dollars",
    "seconds": "seconds",
    "model_calls": "count",
    "tool_calls": "count",
    "malformed_calls": "count",
    "blocked_writes": "count",
    "leaked_writes": "count",
    "plan_rounds": "count",
    "lines_written": "count",
    "lines_reworked": "count",
    "rework_loops": "count",
    "drift_files": "count",
    "stray_files": "count",
    "completeness": "share",
    "verifiability": "share",
    "reversibility": "share",
}
FIXED_COLUMNS = tuple(_FIXED)
COLUMNS: dict[str, CellType] = {
    **_FIXED,
    # The episode and its run
    "episode": "text",
    "planmeter_version": "text",
    "source": "text",
    "settings": "text",
    "served_model": "text",
    "fixture": "text",
    "kind": "text",
    "size": "count",
    "concerns": "count",
    "graded_by": "text",
    "run_lacks": "count",
    "stopped_early": "flag",
    "stopped_on": "text",
    "look": "count",
    "look_episodes": "count",
    # The result
    "error": "text",
    "tests_passed": "count",
    "tests_total": "count",
    "tests_broken": "count",
    "files_changed": "count",
    "abandoned_attempts": "count",
    # Spend
    "execute_tokens": "count",
    "repair_tokens": "count",
    "tokens_after_failure": "count",
    "token_accuracy": "text",
    "uncached_cost_usd": "dollars",
    "abandoned_tokens": "count",
    "abandoned_cost_usd": "dollars",
    "approval_cache_lost_tokens": "count",
    "approval_cache_cost_usd": "dollars",
    "executor_tokens": "count",
    "executor_cost_usd": "dollars",
    "given_plan_tokens": "count",
    "given_plan_cost_usd": "dollars",
    "tokens_with_plan": "count",
    "cost_with_plan_usd": "dollars",
    "user_tokens": "count",
    "user_cost_usd": "dollars",
    "judge_tokens": "count",
    "judge_cost_usd": "dollars",
    "compactions": "count",
    "compaction_tokens": "count",
    "peak_context": "count",
    "reread_tokens": "count",
    "reread_changed_tokens": "count",
    # Rework
    "scratch_files": "count",
    "scratch_lines": "count",
    # The plan
    "plan_rejections": "count",
    "plan_words": "count",
    "plan_reader": "text",
    "verifiability_promised": "share",
    "reversibility_promised": "share",
    "checklist_items": "count",
    "plan_truncated": "flag",
    "chose_plan": "flag",
    "checks_promised": "count",
    "checks_tried": "count",
    "checks_passed": "count",
    "checks_discriminating": "count",
    "rollback_held": "flag",
    "guards_failed": "count",
    "drift_symbols": "count",
    "drift_checks": "count",
    # What `files=` gave
    "rules_read": "count",
    "skills_used": "count",
    "commands_used": "count",
    "hooks_run": "count",
    "mcp_calls": "count",
    "other_files_read": "count",
    # Tool calls
    "well_formed_share": "share",
    "fault_invalid_json": "count",
    "fault_wrong_schema": "count",
    "fault_unknown_tool": "count",
    "fault_written_as_text": "count",
    "fault_truncated": "count",
    "plan_tool_calls": "count",
    "plan_malformed_calls": "count",
    "executor_tool_calls": "count",
    "executor_malformed_calls": "count",
    "edits_missed": "count",
    "missing_paths": "count",
    "repeated_calls": "count",
    "server_quirks": "count",
    "call_likeness": "share",
    # Violations of plan mode's protocol
    "protocol_slips": "count",
    "slip_empty_plan": "count",
    "slip_exit_outside_plan_mode": "count",
    "slip_plan_in_prose": "count",
    "slip_write_while_planning": "count",
    "slip_asked_for_approval": "count",
    "slip_restated_plan": "count",
    "slip_planned_a_question": "count",
    # The user's effort
    "user_questions": "count",
    "user_turns": "count",
    "user_words": "count",
    "disclosed": "count",
    "disclosed_early": "count",
    # Imported work
    "date": "text",
    "job": "text",
    "planning_recorded": "flag",
    "plan_cost_usd": "dollars",
    "subagent_tokens": "count",
    "subagent_cost_usd": "dollars",
    "plan_approvals": "count",
    "lines_changed": "count",
    "last_test_run": "text",
    "commits": "count",
    "reverts": "count",
    "corrective_prompts": "count",
}


def type_of(column: str) -> CellType:
    """What a column holds. One that is not declared, such as a user's own, holds text."""
    return COLUMNS.get(column, "text")


def make_row(cells: Row, /, **changes: Value) -> Row:
    """A row that cannot be changed, from these cells with these changes."""
    return MappingProxyType({**cells, **changes})


def folder_of(row: Row) -> Path | None:
    """Where a row's episode is stored. A row from a CSV has no folder."""
    folder = row.get(FOLDER)
    return Path(str(folder)) if folder else None
