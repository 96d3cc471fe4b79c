"""How long the plan or the to-do list was, and what a given plan had cost."""

import re

from planmeter.columns import Cells
from planmeter.events import ToolCalled
from planmeter.metrics.spend.tokens import total_cost, total_tokens
from planmeter.metrics.view import CallRecord, EpisodeView

# Chinese and Japanese put no space between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_WRITES_A_LIST = ("TodoWrite", "todowrite", "todo_write", "write_todos", "update_plan")
_ADDS_AN_ITEM = ("TaskCreate", "task_create", "tracker_create_task")
_TICKS_AN_ITEM = ("TaskUpdate", "task_update", "tracker_update_task")


def keeps_a_list(called: ToolCalled) -> bool:
    """Whether a call only keeps the agent's to-do list."""
    return called.name.rpartition("--")[2] in (*_WRITES_A_LIST, *_ADDS_AN_ITEM, *_TICKS_AN_ITEM)


def plan_length(episode: EpisodeView) -> Cells:
    words = None
    if episode.plan:
        words = sum(any(map(str.isalnum, word)) for word in _WORD.findall(episode.plan.text))
    return {"plan_words": words, "checklist_items": _checklist_items(episode)}


def _checklist_items(episode: EpisodeView) -> int | None:
    """The longest list that a to-do tool was given. It is 0 only where a list was asked for."""
    longest = added = 0
    for call in episode.all(CallRecord):
        name, arguments = call.called.name.rpartition("--")[2], call.called.arguments
        if call.called.fault or not isinstance(arguments, dict):
            continue
        added += name in _ADDS_AN_ITEM
        items = arguments.get("todos") or arguments.get("plan")
        if name in _WRITES_A_LIST and isinstance(items, list):
            longest = max(longest, len(items))
    mode = episode.started.settings.get("mode")
    if isinstance(mode, dict) and mode.get("checklist"):
        return max(longest, added)
    return max(longest, added) or None


def given_plan_spend(episode: EpisodeView) -> Cells:
    """What an earlier run paid for the plan. This run's own `cost_usd` leaves that out."""
    plan = episode.given_plan
    tokens = plan.planning_tokens if plan else None
    cost = plan.planning_cost_usd if plan else None
    return {
        "given_plan_tokens": tokens,
        "given_plan_cost_usd": cost,
        "tokens_with_plan": None if tokens is None else tokens + total_tokens(episode.replies),
        "cost_with_plan_usd": total_cost([cost, *(reply.cost_usd for reply in episode.replies)]),
    }
