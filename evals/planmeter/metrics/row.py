"""One row of episodes.csv, from one episode's events.

A new metric is one function, listed in METRICS. Its columns' types go in `columns.COLUMNS`.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import version

from planmeter.columns import FIXED_COLUMNS, TEST_COUNTS, Cells
from planmeter.events import Event, Graded, Prompted, TaskFacts, UserResponded
from planmeter.metrics.drift.drift import drift
from planmeter.metrics.imported import imported_work
from planmeter.metrics.plans.scores import plan_scores
from planmeter.metrics.plans.trial import trial
from planmeter.metrics.protocol_violations import early_writes, slips
from planmeter.metrics.rework import rework
from planmeter.metrics.spend.approval_cache import approval_cache
from planmeter.metrics.spend.rereads import rereads
from planmeter.metrics.spend.tokens import after_failure, other_models, spend
from planmeter.metrics.stability import faults
from planmeter.metrics.treatments.files import files_used
from planmeter.metrics.treatments.plans import given_plan_spend, plan_length
from planmeter.metrics.view import EpisodeView
from planmeter.paths import is_source, is_test, size_of

IMPORTED = ("import", "benchmark")  # the sources whose episodes planmeter did not run
_OF_EACH_REPLY = (
    "plan_tokens",
    "execute_tokens",
    "repair_tokens",
    "plan_cost_usd",
    "subagent_tokens",
    "subagent_cost_usd",
    "peak_context",
    "compaction_tokens",
    "uncached_cost_usd",
)


def identity(episode: EpisodeView) -> Cells:
    started, task = episode.started, episode.task
    job = {"job": str(started.settings["job"])} if "job" in started.settings else {}
    return {
        "task": task.id,
        "task_version": task.version,
        "mode": started.mode,
        "repeat": started.repeat,
        **started.setup._asdict(),
        "planmeter_version": _own_version(),
        "source": started.source,
        "settings": None if started.source in IMPORTED else _settings_id(started.settings),
        "fixture": task.fixture,
        "kind": task.kind,
        "size": _size(task),
        "concerns": None if started.source in IMPORTED else len(task.concerns),
        "graded_by": task.graded_by or None,
        **job,
    }


@cache
def _own_version() -> str:
    """The release that measures a row, which may be later than the one that ran the episode."""
    return version("planmeter")


def _size(task: TaskFacts) -> int | None:
    """The task's size. It is recounted from the solution, so that all runs share one rule."""
    if task.solutions and task.size is not None:
        return size_of(file.path for file in task.solutions[0])
    return task.size


def _settings_id(settings: Mapping[str, object]) -> str | None:
    """Two digests: of what the arms of a set-up share, and of the mode's own settings."""
    if not settings:
        return None
    shared = {**settings, "mode": None}
    mode = settings.get("mode")
    own = mode | {"description": ""} if isinstance(mode, dict) else None
    return f"{_digest(shared)}_{_digest(own)}"


def _digest(settings: object) -> str:
    alike = json.loads(json.dumps(settings), parse_int=float)  # 50 is 50.0
    return hashlib.sha256(json.dumps(alike, sort_keys=True).encode()).hexdigest()[:8]


def result(episode: EpisodeView) -> Cells:
    ended, gradings = episode.ended, episode.all(Graded)
    repairs = sum(prompt.kind == "repair" for prompt in episode.all(Prompted))
    return {
        "outcome": ended.outcome if ended else None,
        "first_try": gradings[0].passed if gradings else None,
        "repair_rounds": None if episode.started.source in IMPORTED else repairs,
        "stop": ended.stop if ended else None,
        "seconds": ended.seconds if ended else None,
        "error": ended.error if ended else None,
    }


def test_counts(episode: EpisodeView) -> Cells:
    """The counts of the last grading, which also gave the outcome. An error has none."""
    gradings = episode.all(Graded)
    if not gradings or not episode.ended or episode.ended.outcome == "error":
        return dict.fromkeys(TEST_COUNTS)
    return {column: getattr(gradings[-1], column) for column in TEST_COUNTS}


def footprint(episode: EpisodeView) -> Cells:
    strays = episode.once(find_strays)
    return {
        "files_changed": len(episode.changes),
        "stray_files": None if strays is None else len(strays),
    }


def find_strays(episode: EpisodeView) -> set[str] | None:
    """The existing files that were changed though no reference solution does, tests aside.

    Documents may go with a change to code, and many a reference solution leaves them out.
    A question needs no file changed. Any other task with no solution has no measure.
    """
    if not episode.task.solutions and episode.task.kind != "question":
        return None
    needed = {file.path for solution in episode.task.solutions for file in solution}
    existing = {change.path for change in episode.changes if change.status != "created"}
    if any(map(is_source, needed)):
        return set(filter(is_source, existing - needed))
    return {path for path in existing - needed if not is_test(path)}


def plan_rounds(episode: EpisodeView) -> Cells:
    rejections = sum(
        turn.to == "plan" and turn.decision != "approve" for turn in episode.all(UserResponded)
    )
    return {
        "plan_rounds": len(episode.own_plans),
        "plan_rejections": rejections if episode.planned else None,
        "plan_truncated": episode.plan.truncated if episode.plan else None,
        "chose_plan": episode.planned if episode.planning == "optional" else None,
    }


def user_effort(episode: EpisodeView) -> Cells:
    turns = [turn for turn in episode.all(UserResponded) if turn.actor != "lead"]
    early: set[str] = set()
    for entry in episode.timeline:
        if type(entry) is Graded:
            break
        if type(entry) is UserResponded:
            early.update(entry.disclosed)
    disclosed = {concern for turn in turns for concern in turn.disclosed}
    knowable = episode.started.source not in IMPORTED
    return {
        "user_questions": sum(turn.to == "question" for turn in turns),
        "user_turns": sum(turn.decision != "approve" or turn.words_read > 0 for turn in turns),
        "user_words": sum(turn.words_read for turn in turns),
        "disclosed": len(disclosed) if knowable else None,
        "disclosed_early": len(early) if knowable else None,
    }


METRICS: tuple[Callable[[EpisodeView], Cells], ...] = (
    identity,
    result,
    spend,
    other_models,
    given_plan_spend,
    after_failure,
    rereads,
    approval_cache,
    test_counts,
    rework,
    footprint,
    plan_rounds,
    plan_length,
    plan_scores,
    drift,
    trial,
    files_used,
    user_effort,
    faults,
    early_writes,
    slips,
    imported_work,
)


def measure_episode(episode: EpisodeView) -> Cells:
    # A numbers-only import was measured before its text was removed.
    if episode.ended and episode.ended.measured:
        return dict(episode.ended.measured)
    row: Cells = dict.fromkeys(FIXED_COLUMNS)
    for metric in METRICS:
        row.update(cells_of(metric, episode))
    return row


def cells_of(metric: Callable[[EpisodeView], Cells], episode: EpisodeView) -> Cells:
    """Apply a metric, and empty the cells that rest on something which was not recorded."""
    cells, lacks = metric(episode), episode.started.unrecorded
    if "edits" in lacks and metric in (rework, footprint, drift):
        return dict.fromkeys(cells)
    if "steps" in lacks and metric not in (identity, result, spend):
        return dict.fromkeys(cells)
    unknown = [
        *(_OF_EACH_REPLY if "step_usage" in lacks else ()),
        *(("model_calls", "compactions") if "steps" in lacks else ()),
        *(("lines_changed",) if "edits" in lacks else ()),
    ]
    return cells | dict.fromkeys(cells.keys() & unknown)


def measure(events: Sequence[Event]) -> Cells:
    return measure_episode(EpisodeView(events))
