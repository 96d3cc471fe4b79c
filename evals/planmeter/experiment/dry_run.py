"""`dry_run=true`: what a run would do, cost and be able to detect."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from planmeter.analysis.intervals import ALPHA, MIN_TASKS
from planmeter.analysis.power import describe, tasks_to_detect
from planmeter.errors import printable
from planmeter.experiment.components import REPLAY
from planmeter.experiment.config.schema import ArmConfig, ModelSpec, RunConfig
from planmeter.experiment.estimate.cost import CostEstimate, estimate
from planmeter.experiment.estimate.design import Proposal, propose
from planmeter.experiment.estimate.earlier import past_episodes
from planmeter.experiment.estimate.sizes import work_size
from planmeter.experiment.runner.checks import price_gaps, set_a_price
from planmeter.experiment.runner.runtime import ArmComponents, Runtime
from planmeter.experiment.runner.scheduling.order import planned_looks
from planmeter.experiment.sets.images import survey_images
from planmeter.report.formatting import count
from planmeter.report.names import in_words
from planmeter.runs.looks import LOOK_LEVELS

RUNS_SHOWN = 3


def dry_run(runtime: Runtime, precision: float | None = None) -> str:
    """Describe a run's episodes, its likely cost and the smallest effect that it could detect."""
    config = runtime.config
    each = len(config.tasks) * config.repeats
    sizes = {"task": len(config.tasks), "arm": len(config.arms), "repeat": config.repeats}
    product = " x ".join(count(size, noun) for noun, size in sizes.items())
    lines = [
        f"{count(each * len(config.arms), 'episode')}: {product}.",
        f"Tasks: {', '.join(config.tasks)}",
        *map(printable, survey_images(runtime.tasks.values()).lines),
    ]
    estimates = _estimates(runtime)
    for arm, parts, one in zip(config.arms, runtime.parts, estimates, strict=True):
        price = "no price" if one.cost is None else f"about ${one.cost:,.2f}"
        lines.append(f"  {arm.name:<16}{_setup(arm, parts)}: {count(each, 'episode')}, {price}")
    if all(arm.model.target == REPLAY for arm in config.arms):
        lines.append(
            "A replay is free, and gives no verdict. For the cost of a live run, give model=."
        )
        return "\n".join(lines)
    lines += [_total(estimates), *_grounds_by_arm(runtime, estimates)]
    is_own = any(Path(task.source).is_absolute() for task in config.tasks.values())
    if is_own or any(task.verifier for task in runtime.tasks.values()):
        lines.append("A task that has a solution is proven first, and skipped if the proof fails.")
    lines += [
        *_about_the_judge(config.judge),
        "budget_usd= sets a hard stop.",
        *price_gaps(config),
        *_about_its_power(config),
        *_proposal(config, estimates, precision),
        "Nothing was run or spent.",
    ]
    return "\n".join(lines)


def _about_its_power(config: RunConfig) -> list[str]:
    looks = planned_looks(config)
    if looks is None:
        return [describe(len(config.tasks), config.repeats, ALPHA)]
    return [
        f"It {_looks_after(list(looks.sizes.values()))}, and stops once it is decided.",
        describe(len(config.tasks), config.repeats, LOOK_LEVELS[-1]),
    ]


def _looks_after(tasks: Sequence[int]) -> str:
    return f"looks after {in_words(list(map(str, tasks)))} tasks"


def _proposal(
    config: RunConfig, estimates: Sequence[CostEstimate], precision: float | None
) -> list[str]:
    """The design that suits the budget or the wanted precision, if either is given."""
    if config.budget_usd is None and precision is None:
        return []
    costs = [one.cost for one in estimates if one.cost is not None]
    a_round = None  # the cost of one task in every arm
    if len(costs) == len(estimates):
        a_round = sum(costs) / len(config.tasks) / config.repeats
    affordable = math.inf
    if config.budget_usd is not None and a_round:
        affordable = config.budget_usd / a_round
    has_value = config.value_usd is not None and bool(config.questions)
    found = propose(len(config.tasks), affordable, precision, has_value)
    if found is None:
        lack = "the budget covers" if len(config.tasks) >= MIN_TASKS else "task= gives"
        return [f"No design is proposed: a verdict takes {MIN_TASKS} tasks, and {lack} fewer."]
    lines = _about_the_design(found, a_round)
    if precision and tasks_to_detect(precision, found.repeats, found.alpha) > found.tasks:
        needed = tasks_to_detect(precision, 1, found.alpha)
        cost = f", or about ${needed * a_round:,.2f}" if a_round else ""
        lines.append(
            f"That falls short of precision={precision:g}, which takes {needed:,} tasks "
            f"at one repeat{cost}."
        )
    if config.value_usd is None:
        lines.append("With value_usd=, the design could stop early, at planned looks.")
    return lines


def _about_the_design(found: Proposal, a_round: float | None) -> list[str]:
    until = "decided" if found.looks else "null"
    lines = [f"Proposed design: sample={found.tasks} repeats={found.repeats} until={until}"]
    if found.looks:
        lines.append(f"  It {_looks_after(found.looks)}.")
    if a_round is not None:
        cost = found.tasks * found.repeats * a_round
        lines.append(f"  Run to its end, it costs about ${cost:,.2f}.")
    return [*lines, f"  {describe(found.tasks, found.repeats, found.alpha, 'it')}"]


def _about_the_judge(judge: ModelSpec | None) -> list[str]:
    if not judge:
        return []
    return [
        f"The judge, {judge.settings.name}, adds a call for each plan, which is not counted here."
    ]


def _setup(arm: ArmConfig, parts: ArmComponents) -> str:
    models = [model.name for model in parts.models.values()]
    names = [parts.agent.name, arm.factors["agent_version"], *models, arm.variant]
    return " ".join(filter(None, names))


def _estimates(runtime: Runtime) -> list[CostEstimate]:
    sizes = {name: work_size(task) for name, task in runtime.tasks.items()}
    past = past_episodes(sizes)
    return [estimate(arm, sizes, runtime.config.repeats, past) for arm in runtime.config.arms]


def _total(estimates: Sequence[CostEstimate]) -> str:
    """The arms' errors are added up whole, since they rest on the same evidence."""
    costs = [(one.cost, one.spread) for one in estimates if one.cost is not None]
    if len(costs) < len(estimates):
        tokens = sum(one.tokens for one in estimates)
        return f"Likely tokens: about {tokens:,}. For a cost: {set_a_price('model')}"
    total = sum(cost for cost, _ in costs)
    low = sum(cost / spread for cost, spread in costs)
    high = sum(cost * spread for cost, spread in costs)
    return f"Likely cost: about ${total:,.2f} (allow for ${low:,.2f} to ${high:,.2f})."


def _grounds(one: CostEstimate) -> str:
    """Say what an estimate rests on, and how rough it is."""
    rough = f"may be out by a factor of {one.spread:.2g}"
    if not one.episodes:
        return (
            f"This is a guess, and {rough}. It scales the mean episode of a public study, "
            "planmode-bench, by the size of each task and repository. For a measured figure, "
            "run a pilot with sample=5, or import transcripts into reports/, and ask again."
        )
    runs = ", ".join(map(str, one.runs[:RUNS_SHOWN]))
    if len(one.runs) > RUNS_SHOWN:
        runs += f" and {len(one.runs) - RUNS_SHOWN} more"
    episodes = count(one.episodes, "earlier episode")
    return printable(f"This rests on {episodes} of {one.likeness}, in {runs}, and {rough}.")


def _grounds_by_arm(runtime: Runtime, estimates: Sequence[CostEstimate]) -> list[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for arm, parts, one in zip(runtime.config.arms, runtime.parts, estimates, strict=True):
        if arm.model.target != REPLAY:
            names[_grounds(one)].append(f"{arm.name} {_setup(arm, parts)}")
    if len(names) == 1:
        return list(names)
    return [f"{', '.join(dict.fromkeys(named))}: {text}" for text, named in names.items()]
