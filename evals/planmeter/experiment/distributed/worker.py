"""Runs episodes for a driver in another process, with which it shares no files."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from planmeter.agents.journal import RunStoppedError
from planmeter.episode.environment import environment_of
from planmeter.episode.grading.proving import InvalidTaskError
from planmeter.errors import InputError
from planmeter.events import Event, ModelReplied
from planmeter.experiment.config.schema import RunConfig
from planmeter.experiment.runner.checks import conditions
from planmeter.experiment.runner.runtime import Job, Runtime
from planmeter.experiment.scratch import scratch_folder
from planmeter.models.protocol import Model
from planmeter.models.remote import RemoteModel
from planmeter.models.replay import Recording
from planmeter.runs.folder import encode
from planmeter.sandbox.backends.descriptors import raise_descriptor_limit
from planmeter.sandbox.protocol import File
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.task import Task
from planmeter.tasks.tree import list_files

_PROBED = ("is_ollama", "context_window")
Windows = dict[str, int | None]  # the context window of the model in each role


@dataclass(frozen=True)
class WorkerSetup:
    """All that a worker needs, except keys."""

    config: RunConfig
    tasks: Mapping[str, Task]
    recordings: Mapping[tuple[str, str], Recording]
    files: Mapping[Path, File]  # by their paths on the driver
    probed: Sequence[Mapping[str, object]]  # what the driver's probe calls showed of each model


def pack(runtime: Runtime) -> WorkerSetup:
    fixtures = {task.fixture.repo: task.fixture.files for task in runtime.tasks.values()}
    paths = {repo / name for repo, names in fixtures.items() for name in names}
    paths |= {path for task in runtime.tasks.values() for path in task.hidden.values()}
    for task in runtime.tasks.values():
        for folder in environment_of(task.fixture).install_in:
            paths |= {folder / name for name in list_files(folder)}
        if task.verifier:
            paths |= task.verifier.sources
        if task.dockerfile:
            paths |= task.dockerfile.sources
    files = {path: File.read(path) for path in paths}
    probed = [
        {name: value for name, value in getattr(model, "__dict__", {}).items() if name in _PROBED}
        for model in _models(runtime)
    ]
    return WorkerSetup(runtime.config, runtime.tasks, runtime.recordings, files, probed)


def _models(runtime: Runtime) -> list[Model]:
    return [model for parts in runtime.parts for model in parts.models.values()]


def windows_of(models: Mapping[str, Model]) -> Windows:
    return {role: model.context_window for role, model in models.items()}


def adopt_windows(models: Mapping[str, Model], windows: Windows) -> None:
    """Give each model whose window is unknown the one that another process has learnt."""
    for role, window in windows.items():
        model = models[role]
        if isinstance(model, RemoteModel):
            model.context_window = model.context_window or window


def _unpack(setup: WorkerSetup, root: Path) -> dict[str, Task]:
    """Write the tasks' files under `root`, and return the tasks with their paths there."""

    def here(path: Path) -> Path:
        return root / path.relative_to(path.anchor)

    def moved(fixture: Fixture) -> Fixture:
        manifests = [str(here(folder)) for folder in environment_of(fixture).install_in]
        spec = fixture.spec.model_copy(update={"install_in": manifests})
        return replace(fixture, repo=here(fixture.repo), spec=spec)

    for source, file in setup.files.items():
        file.write(here(source))
    return {
        name: replace(
            task,
            fixture=moved(task.fixture),
            hidden={inside: here(path) for inside, path in task.hidden.items()},
            verifier=task.verifier and task.verifier.moved(here),
            dockerfile=task.dockerfile and task.dockerfile.moved(here),
        )
        for name, task in setup.tasks.items()
    }


@dataclass
class WorkerUpdate:
    """What an episode has done since the driver last heard of it."""

    events: list[bytes] = field(default_factory=list)
    held: list[ModelReplied] | None = None  # the paid calls in flight, if they have changed
    asks: int = 0  # the paid calls that wait for permission
    windows: Windows = field(default_factory=dict)  # once it is over
    over: bool = False
    failure: Exception | None = None


class _Outbox:
    """Runs one episode, and holds its events until the driver collects them."""

    def __init__(self, runtime: Runtime, job: Job) -> None:
        self._update = WorkerUpdate()
        self._models = runtime.parts[job.arm].models
        self._fresh = asyncio.Event()
        self._permissions: asyncio.Queue[bool] = asyncio.Queue()
        self.episode = asyncio.create_task(runtime.run(job, self))
        self.episode.add_done_callback(self._end)

    def write(self, event: Event) -> None:
        self._update.events.append(encode(event))
        self._fresh.set()

    def hold(self, replies: list[ModelReplied]) -> None:
        self._update.held = replies
        self._fresh.set()

    async def may_spend(self) -> bool:
        """Ask the driver, which answers once it has logged all that came before."""
        self._update.asks += 1
        self._fresh.set()
        return await self._permissions.get()

    async def collect(self, permissions: list[bool]) -> WorkerUpdate:
        for permission in permissions:
            self._permissions.put_nowait(permission)
        await self._fresh.wait()
        self._fresh.clear()
        update, self._update = self._update, WorkerUpdate()
        return update

    def _end(self, episode: asyncio.Task[None]) -> None:
        error = RunStoppedError() if episode.cancelled() else episode.exception()
        if isinstance(error, RunStoppedError | InvalidTaskError):
            self._update.failure = error
        elif error:  # not every exception can travel, and a full disk here is not the run's
            self._update.failure = RuntimeError(repr(error))
        self._update.windows = windows_of(self._models)
        self._update.over = True
        self._fresh.set()


class Worker:
    def __init__(self) -> None:
        self._held = AsyncExitStack()
        self._outboxes: dict[int, _Outbox] = {}

    async def start(self, setup: WorkerSetup, variables: Mapping[str, str]) -> str:
        """Get ready, or say what stands in the way."""
        os.environ.update(variables)
        raise_descriptor_limit()
        # Ray blocks SIGINT, and the agent's commands would inherit that.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        try:
            tasks = _unpack(setup, self._held.enter_context(scratch_folder()))
            self._runtime = Runtime(setup.config, tasks, setup.recordings)
            for model, probed in zip(_models(self._runtime), setup.probed, strict=True):
                for name, value in probed.items():
                    setattr(model, name, value)
            for name, found in conditions(self._runtime).items():
                if setup.config.conditions.get(name) != found:
                    remedy = "Install the same planmeter and litellm on each."
                    return f"it differs from this machine in {name}. {remedy}"
            await self._held.enter_async_context(self._runtime)
            await self._runtime.prepare_sandboxes()
        except (InputError, OSError) as error:
            return str(error)
        return ""

    async def begin(self, number: int, job: Job, windows: Windows) -> WorkerUpdate:
        adopt_windows(self._runtime.parts[job.arm].models, windows)
        self._outboxes[number] = _Outbox(self._runtime, job)
        return await self.follow(number, [])

    async def follow(self, number: int, may_spend: list[bool]) -> WorkerUpdate:
        """Answer the episode, if it asked, and wait for more of it."""
        update = await self._outboxes[number].collect(may_spend)
        if update.over:
            del self._outboxes[number]
        return update

    async def cancel(self, number: int) -> None:
        if number in self._outboxes:
            self._outboxes[number].episode.cancel()

    async def close(self) -> None:
        await self._held.aclose()
