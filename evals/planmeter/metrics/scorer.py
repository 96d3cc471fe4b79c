"""Scores a stored run: one row for each episode that was started. It writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from pathlib import Path

from planmeter.actors import on_arms_bill
from planmeter.columns import FOLDER, INTERRUPTED, SETUP, Cells, Row, Setup, make_row
from planmeter.errors import InputError
from planmeter.events import EpisodeEnded, EpisodeStarted, ModelReplied
from planmeter.factors import MODE, factors_of
from planmeter.metrics import cache
from planmeter.metrics.cache import EpisodeScore
from planmeter.metrics.row import measure_episode
from planmeter.metrics.spend.added_prices import read_priced
from planmeter.metrics.spend.tokens import total_cost, total_tokens
from planmeter.metrics.stability import call_profile, likeness
from planmeter.metrics.view import EpisodeView
from planmeter.runs.folder import RESERVE, Manifest, RunFolder, attempts, is_finished

SAME_ARM = ("task", "task_version", "mode", *SETUP)
CUT_OFF = EpisodeEnded(
    actor="harness", outcome="error", stop=INTERRUPTED, error="It was cut off before its end."
)
ScoreLogs = Callable[[list[Path]], list[EpisodeScore]]


@dataclass(frozen=True)
class ScoredRun:
    rows: list[Row]  # in the order of their folders' names
    manifest: Manifest
    spend_usd: float | None  # of all attempts, the simulated user and probes, if all have a price
    priced_spend_usd: float  # the part that is known
    planned: int
    missing: int  # episodes that were cut off, or never started


def read_episode(log: Path) -> EpisodeView:
    """Read one attempt. If it was cut off, it is given an end that says so."""
    events = read_priced(log)
    if not is_finished(events):
        events.append(CUT_OFF.model_copy(update={"at": events[-1].at}))
    if not isinstance(events[0], EpisodeStarted):
        raise InputError(f"{log} is damaged: it does not begin with a `started` event.")
    return EpisodeView(events)


def score_episode(episode: EpisodeView, name: str, stamp: str = "") -> EpisodeScore:
    costs = [reply.cost_usd for reply in episode.all(ModelReplied)]
    return EpisodeScore(
        stamp=stamp,
        row={**measure_episode(episode), "episode": name},
        calls=call_profile(episode),
        spend_usd=fsum(filter(None, costs)),
        unpriced_replies=costs.count(None),
    )


def _cached_or_fresh(logs: list[Path]) -> list[EpisodeScore]:
    return [cache.load(log) or score_episode(read_episode(log), log.parent.name) for log in logs]


def score_run(run: RunFolder, score_logs: ScoreLogs = _cached_or_fresh) -> ScoredRun:
    """Every started episode's row, and all that the run spent.

    `score_logs` scores each episode's latest attempt. The report passes its own, which also
    writes the episode's page while the log is in memory.
    """
    manifest = run.manifest()
    episodes = run.started_episodes()
    scores = score_logs([logs[-1] for logs in episodes])
    planned = max(len(episodes), manifest.planned or 0)
    missing = planned - sum(score.row["stop"] != INTERRUPTED for score in scores)

    rows = []
    look_cells = manifest.looks.cells() if manifest.looks else {}
    other_replies = [reply for log in run.path.glob(RESERVE) for reply in _replies(log)]
    for logs, score, alike in zip(episodes, scores, _call_likeness(scores), strict=True):
        abandoned = [_replies(log) for log in logs[:-1]]
        other_replies += (reply for attempt in abandoned for reply in attempt)
        added = _abandoned_cells(abandoned) if abandoned or manifest.source != "import" else {}
        added["call_likeness"] = alike
        added |= _run_cells(score.row, manifest, missing)
        if manifest.looks:
            task, repeat = str(score.row["task"]), int(score.row["repeat"] or 1)
            added |= look_cells[manifest.looks.look_of(task, repeat)]
        added[FOLDER] = str(logs[-1].parent)
        rows.append(make_row(score.row, **added))

    costs = [manifest.probe_cost_usd, *(reply.cost_usd for reply in other_replies)]
    priced = fsum([*filter(None, costs), *(score.spend_usd for score in scores)])
    lacks_a_price = None in costs or any(score.unpriced_replies for score in scores)
    return ScoredRun(rows, manifest, None if lacks_a_price else priced, priced, planned, missing)


def earlier_attempts(folder: Path) -> Row:
    """The cells for the attempts that came before an episode's latest."""
    return _abandoned_cells([_replies(log) for log in attempts(folder)[:-1]])


def _replies(log: Path) -> list[ModelReplied]:
    return [event for event in read_priced(log) if type(event) is ModelReplied]


def _abandoned_cells(abandoned: list[list[ModelReplied]]) -> Cells:
    """What earlier attempts spent. As in `cost_usd`, the simulated user is left out."""
    replies = [reply for attempt in abandoned for reply in attempt if on_arms_bill(reply.actor)]
    return {
        "abandoned_attempts": len(abandoned),
        "abandoned_tokens": total_tokens(replies),
        "abandoned_cost_usd": total_cost([0.0, *(reply.cost_usd for reply in replies)]),
    }


def _run_cells(row: Row, manifest: Manifest, missing: int) -> Cells:
    """Whether the run was ended early. Rows carry it, so that their CSV is read as warily."""
    cells: Cells = {}
    if manifest.decisions:
        setup = {column: row[column] for column in SETUP}
        cells["stopped_early"] = any(
            _treated_mode(decision) == row["mode"] and decision.get("setup") == setup
            for decision in manifest.decisions
        )
        cells["stopped_on"] = " ".join(_factors_stopped_on(row, manifest)) or None
    if missing:
        cells["run_lacks"] = missing
    return cells


def _factors_stopped_on(row: Row, manifest: Manifest) -> list[str]:
    """The factors of the comparisons that ended early and had this episode's arm on one side."""
    arm = factors_of(str(row[MODE]), Setup._make(str(row[name] or "") for name in SETUP))
    found = set()
    for decision in manifest.decisions:
        factor, held = str(decision.get("factor", MODE)), decision.get("held")
        if isinstance(held, dict) and any(arm.get(name, "") != held[name] for name in held):
            continue
        if arm.get(factor, "") in (decision.get("baseline"), decision.get("treatment")):
            found.add(factor)
    return sorted(found)


def _treated_mode(decision: Mapping[str, object]) -> object:
    """The mode of a decision's treatment. It is among the held factors unless it was compared."""
    held = decision.get("held")
    if isinstance(held, dict) and "mode" in held:
        return held["mode"]
    return decision.get("treatment")


def _call_likeness(scores: Sequence[EpisodeScore]) -> list[float | None]:
    """For each episode, how like its tool calls are to those of the other repeats of its arm."""
    repeats = defaultdict(list)
    for index, score in enumerate(scores):
        has_calls = score.row["tool_calls"] is not None and score.row["outcome"] != "error"
        if has_calls and score.row["source"] != "import":
            repeats[tuple(score.row[column] for column in SAME_ARM)].append(index)
    found: dict[int, float | None] = {}
    for indices in repeats.values():
        values = likeness([scores[index].calls for index in indices])
        found.update(zip(indices, values, strict=True))
    return [found.get(index) for index in range(len(scores))]
