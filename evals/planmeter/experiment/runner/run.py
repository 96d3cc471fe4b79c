"""Starts or resumes a run, and sees its episodes to an end."""

import asyncio
import itertools
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from planmeter.agents.protocol import Agent
from planmeter.errors import InputError, tell
from planmeter.experiment.components import REPLAY
from planmeter.experiment.config.compose import RunRequest, configure
from planmeter.experiment.engines import Engine, LocalEngine, RunJob
from planmeter.experiment.judging.during_run import catch_up, judge_of
from planmeter.experiment.runner.checks import (
    check_run,
    conditions,
    episodes_at_once,
    price_gaps,
    recordings_for,
)
from planmeter.experiment.runner.demonstration import without_unplayable
from planmeter.experiment.runner.ending import DONE, INTERRUPTION, conclude
from planmeter.experiment.runner.progress import show_progress, showing_retries
from planmeter.experiment.runner.reporter import Reporter, reporting
from planmeter.experiment.runner.resume import (
    addresses,
    as_yaml,
    conf_conditions,
    hold,
    recall_windows,
    reopen,
    require_same_conditions,
    save_state,
)
from planmeter.experiment.runner.runtime import Job, Runtime
from planmeter.experiment.runner.scheduling.order import planned_looks
from planmeter.experiment.runner.scheduling.scheduler import Scheduler
from planmeter.experiment.sets.ahead import looking_ahead
from planmeter.experiment.sets.images import survey_images
from planmeter.experiment.treatments.idle import check_fetched, notes_on_fetched
from planmeter.factors import factors_of, levels_of
from planmeter.metrics.spend.added_prices import AddedPrices
from planmeter.models.protocol import Model
from planmeter.models.settings import MODEL_ROLES
from planmeter.report.formatting import count
from planmeter.runs.folder import CONFIG, Manifest, RunFolder
from planmeter.sandbox.backends.auto import check_early

COST_LIMIT = "limits.cost_usd"
PROBE_SECONDS = 30  # for which a silent model may keep the others of a resumed run waiting


def start(arguments: Sequence[str]) -> int:
    request = configure(arguments)
    if request.dry_run:
        from planmeter.experiment.dry_run import dry_run

        print(dry_run(_checked_runtime(request), request.precision))
        return DONE
    with reporting(compares=len(request.config.arms) > 1) as reporter:
        return _run_new(request, arguments, reporter)


def _checked_runtime(request: RunRequest) -> Runtime:
    runtime = Runtime(request.config, request.tasks, recordings_for(request.config))
    check_run(runtime, cost_limit_given=COST_LIMIT in request.overrides)
    for note in request.notes:
        tell(note)
    return runtime


def _run_new(request: RunRequest, arguments: Sequence[str], reporter: Reporter) -> int:
    config, runtime = request.config, _checked_runtime(request)
    if request.out:
        RunFolder.require_unused(request.out)
    notes: list[str] = []
    if all(arm.model.target == REPLAY for arm in config.arms):
        runtime, notes = asyncio.run(without_unplayable(runtime))
    for note in notes:
        tell(note)
    config.images = _announce_images(runtime)
    config.conditions = conditions(runtime) | conf_conditions(config, request.overrides)

    def create(probe_cost: float) -> RunFolder:
        manifest = Manifest.now(
            source="replay" if runtime.recordings else "live",
            command=["planmeter", "run", *arguments],
            planned=len(config.tasks) * len(config.arms) * config.repeats,
            probe_cost_usd=probe_cost,
            notes=request.notes + notes,
            value_usd=config.value_usd,
            levels=_levels(runtime),
            looks=planned_looks(config),
        )
        path = request.out or _new_folder()
        held.enter_context(hold(path))
        return RunFolder.create(path, manifest, {CONFIG: as_yaml(config), **config.given.stored()})

    with ExitStack() as held, showing_retries():
        scheduler = asyncio.run(_start(runtime, create, COST_LIMIT in request.overrides, reporter))
        return conclude(scheduler, config, reporter, told=request.notes + notes)


def resume(path: Path, arguments: Sequence[str]) -> int:
    run = RunFolder.open(path)
    with hold(path), showing_retries():
        config, tasks = reopen(run, arguments)
        runtime = Runtime(config, tasks, recordings_for(config))
        check_run(runtime, cost_limit_given=False, priced_later=AddedPrices.read(path).models)
        require_same_conditions(run, config.conditions, conditions(runtime))
        config.images = _announce_images(runtime) | config.images
        with reporting(compares=len(config.arms) > 1) as reporter:
            return conclude(asyncio.run(_resume(runtime, run, reporter)), config, reporter)


def _levels(runtime: Runtime) -> dict[str, list[str]]:
    """Each swept factor's levels as episodes will record them, where `latest` has a number."""
    task = next(iter(runtime.tasks))
    arms = enumerate(runtime.config.arms)
    return levels_of([factors_of(arm.name, runtime.setup(Job(task, at, 1))) for at, arm in arms])


def _announce_images(runtime: Runtime) -> dict[str, str]:
    """Say how much will be downloaded, and return the digests of the images."""
    survey = survey_images(runtime.tasks.values())
    for line in survey.lines:
        tell(line)
    return survey.digests


def _new_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for number in itertools.count(1):
        path = Path("reports", stamp if number == 1 else f"{stamp}_{number}")
        try:
            path.mkdir(parents=True)
        except OSError:
            if path.exists():
                continue
        break
    return path


async def _start(
    runtime: Runtime,
    create: Callable[[float], RunFolder],
    cost_limit_given: bool,
    reporter: Reporter,
) -> Scheduler:
    """Run a new run. Its folder is made once all is ready, so that bad set-up leaves nothing."""
    engine: Engine = runtime.config.engine.build("engine")
    async with runtime, judge_of(runtime) as judge:
        await check_fetched(runtime.config, list(runtime.tasks.values()), runtime.sandboxes[0])
        here = runtime.sandboxes if isinstance(engine, LocalEngine) else []
        probe_cost, _ = await asyncio.gather(runtime.probe(), check_early(here))
        if judge:
            probe_cost += await judge.probe(has_budget=runtime.config.budget_usd is not None)
        check_run(runtime, cost_limit_given)  # a provider that should report its cost may not have
        async with engine.open(runtime) as run_job:
            scheduler = Scheduler(runtime, create(probe_cost), reporter.episode_ended, judge)
            for gap in price_gaps(runtime.config):
                tell(gap)
            await _run_on(engine, runtime, scheduler, run_job)
    return scheduler


async def _resume(runtime: Runtime, run: RunFolder, reporter: Reporter) -> Scheduler:
    engine: Engine = runtime.config.engine.build("engine")
    async with runtime, judge_of(runtime) as judge:
        scheduler = Scheduler(runtime, run, reporter.episode_ended, judge)
        save_state(scheduler, config=runtime.config)
        may_spend = not (scheduler.budget.halted or scheduler.budget.exhausted)
        if may_spend and judge:
            await catch_up(judge, scheduler, runtime.config)
        if may_spend and len(scheduler.rows) < scheduler.planned:
            await _probe_again(runtime, scheduler)
            recall_windows(runtime, scheduler)
            async with engine.open(runtime) as run_job:
                await _run_on(engine, runtime, scheduler, run_job)
    return scheduler


async def _probe_again(runtime: Runtime, scheduler: Scheduler) -> None:
    """Put off the episodes of each model that fails its probe call. Raises if that leaves none."""
    left, health = scheduler.blocks_left, scheduler.endpoints.of_arm
    pairs = {
        (runtime.parts[arm].agent, model): health[arm][role]
        for arm in sorted({job.arm for block in left for job in block})
        for role, model in runtime.parts[arm].models.items()
    }

    async def probe(agent: Agent, model: Model) -> None:
        try:
            async with asyncio.timeout(PROBE_SECONDS if len(pairs) > 1 else None):
                save_state(scheduler, probe_cost=await runtime.probe_model(agent, model))
        except InputError as error:
            pairs[agent, model].mark_down(str(error), final=True)
        except TimeoutError:
            pass  # its episodes will show whether it is slow or down

    await asyncio.gather(*(probe(agent, model) for agent, model in pairs))
    causes = [model.down for model in scheduler.endpoints.down]
    movable = [
        f"{role}.api_base=OLD,NEW" for role in MODEL_ROLES if addresses(runtime.config, role)
    ]
    if causes and movable:
        causes.append(f"If an endpoint has moved, add {' '.join(movable)}.")
    needed = ([model for job in block for model in health[job.arm].values()] for block in left)
    if all(any(model.down for model in models) for models in needed):
        raise InputError(" ".join(causes))
    if causes:
        tell(f"{' '.join(causes)} The other models go on.")


async def _run_on(engine: Engine, runtime: Runtime, scheduler: Scheduler, run_job: RunJob) -> None:
    """Tasks are prepared ahead only where this machine is the one that will need them."""
    blocks = scheduler.blocks_left if isinstance(engine, LocalEngine) else []
    jobs = itertools.chain.from_iterable(blocks)
    async with looking_ahead(runtime, jobs, run_job) as run_and_look:
        await _run(runtime, scheduler, run_and_look)


async def _run(runtime: Runtime, scheduler: Scheduler, run_job: RunJob) -> None:
    """Run episodes until they are done or interrupted."""
    loop = asyncio.get_running_loop()
    in_all = episodes_at_once(runtime.config, len(scheduler.endpoints))
    running = asyncio.create_task(scheduler.run(run_job, in_all))

    def interrupt(*_: object) -> None:
        if scheduler.budget.halted == INTERRUPTION:
            return  # a second Ctrl-C must not break off the clean-up
        # At once, for the same signal may have reached a sandbox.
        scheduler.budget.halted = INTERRUPTION
        loop.call_soon_threadsafe(running.cancel)

    signals = signal.SIGINT, signal.SIGTERM
    before = {number: signal.signal(number, interrupt) for number in signals}
    left = count(scheduler.planned - len(scheduler.rows), "episode")
    kept = f", beside the {len(scheduler.rows):,} that it holds" if scheduler.rows else ""
    tell(f"Running {left} into {scheduler.folder.path}{kept}")
    priced = all(model.priced for parts in runtime.parts for model in parts.models.values())
    progress = asyncio.create_task(show_progress(scheduler, priced, sys.stderr.isatty()))
    if any(arm.user == "terminal" for arm in runtime.config.arms):
        progress.cancel()
    try:
        with suppress(asyncio.CancelledError):
            await running
    except OSError as error:
        scheduler.budget.halt(error)
    finally:
        progress.cancel()
        await asyncio.gather(progress, return_exceptions=True)
        for number, handler in before.items():
            signal.signal(number, handler)
        scheduler.notes += notes_on_fetched(runtime.config, runtime.tasks, runtime.prepared)
        save_state(scheduler)
