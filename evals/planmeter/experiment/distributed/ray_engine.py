"""Spreads episodes over a Ray cluster. The driver still keeps every log, and the budget."""

import asyncio
import os
import secrets
import signal
import site
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from typing import Any

from pydantic import PositiveInt

from planmeter.agents.journal import RunStoppedError, Sink
from planmeter.errors import InputError, missing_extra, tell
from planmeter.experiment.distributed.worker import (
    Worker,
    WorkerUpdate,
    adopt_windows,
    pack,
    windows_of,
)
from planmeter.experiment.engines import RunJob, WorkerLostError
from planmeter.experiment.runner.runtime import Job, Runtime
from planmeter.experiment.scratch import scratch_folder
from planmeter.models.keys import address_variables, header_variables, key_variable
from planmeter.models.protocol import Model
from planmeter.models.remote import RemoteModel
from planmeter.runs.folder import decode

# Ray reads these as it is imported. The second would upload the working directory under `uv run`.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# Despite its name, the first holds on Linux too.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}
LOOK_SECONDS = 2  # for nodes that have joined
WORKERLESS_SECONDS = 120
GOODBYE_SECONDS = 20


class RayEngine:
    def __init__(self, address: str | None = None, processes: PositiveInt = 4) -> None:
        if not find_spec("ray"):
            raise missing_extra("engine=ray", "ray")
        self._address, self._processes = address, processes

    @asynccontextmanager
    async def open(self, runtime: Runtime) -> AsyncIterator[RunJob]:
        if any(arm.user == "terminal" for arm in runtime.config.arms):
            raise InputError("user=terminal needs engine=local, since a worker has no terminal.")
        variables = _model_variables(runtime)
        if not self._address and "HOME" in os.environ:
            variables["HOME"] = os.environ["HOME"]
        with _connected(self._address) as ray:
            pool = _Pool(ray, runtime, variables, min(self._processes, runtime.config.concurrency))
            try:
                await pool.fill()
                yield pool.run
            finally:
                await pool.close()


def _model_variables(runtime: Runtime) -> dict[str, str]:
    """Pick from the environment what the run's models need: keys, addresses and headers."""
    names: list[str | None] = []
    for parts in runtime.parts:
        for model in parts.models.values():
            if isinstance(model, RemoteModel):
                names.append(key_variable(model.settings))
                names += address_variables(model.settings)
                names += header_variables(model.settings).values()
    return {name: os.environ[name] for name in names if name and name in os.environ}


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    """Join the cluster at an address, or start one here, and yield the module `ray`."""
    os.environ.update(QUIET)
    if not address:
        os.environ.update(LOOPBACK_ONLY, RAY_AUTH_TOKEN=secrets.token_hex())
    ray = import_module("ray")
    options = {"log_to_driver": False, "logging_level": "CRITICAL"}
    with ExitStack() as stack:
        try:
            if address:
                host, _, port = address.rpartition("/")[2].rpartition(":")
                if address != "auto":  # Ray itself would try for minutes
                    socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            else:
                options |= _on_this_machine(stack)
            stack.callback(ray.shutdown)
            on_sigterm = signal.getsignal(signal.SIGTERM)
            ray.init(address or "local", **options)
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own would exit on the spot
        except Exception as error:  # Ray's errors share no other base
            if address:
                raise InputError(
                    f"Cannot join Ray at {address}: {error}. engine.address= takes HOST:PORT."
                ) from error
            raise InputError(
                f"Cannot start Ray: {error}. If a path is too long, set TMPDIR=/tmp."
            ) from error
        yield ray


def _on_this_machine(stack: ExitStack) -> dict[str, Any]:
    """Prepare a cluster on this machine, and return its options.

    Even with statistics off, Ray calls cloud metadata addresses, unless its home holds a cluster's
    description.
    """
    home = stack.enter_context(scratch_folder())
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    stack.callback(os.environ.update, HOME=os.path.expanduser("~"))
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=str(home))
    return {"include_dashboard": False, "_temp_dir": str(home), "resources": {"TPU": 0}}


@dataclass(eq=False)
class _Process:
    """One worker process."""

    actor: Any
    cores: float
    ready: bool = False
    episodes: int = 0


class _Pool:
    """Keeps workers on every node, and gives each episode to the least busy one."""

    def __init__(
        self, ray: Any, runtime: Runtime, variables: dict[str, str], processes: int
    ) -> None:
        self._ray, self._variables, self._processes = ray, variables, processes
        self._setup = ray.put(pack(runtime))
        self._numbers = count()
        self._runtime = runtime
        self._actor_class = ray.remote(num_cpus=0, max_concurrency=1 << 14)(Worker)
        self._workers: dict[tuple[str, int], _Process] = {}
        self._background: list[asyncio.Task[Any]] = []

    async def fill(self) -> None:
        """Start workers on every node. All must work, whereas one that joins later need not."""
        starting = await self._start_on_new_nodes()
        if not starting:
            raise InputError(
                "The Ray cluster has no node with CPUs. "
                "Add one with `ray start --address=HOST:PORT`."
            )
        for fault in await asyncio.gather(*starting):
            if fault:
                raise InputError(fault)
        self._background.append(asyncio.create_task(self._keep_full()))

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        closing = [worker.actor.close.remote() for worker in self._workers.values() if worker.ready]
        with suppress(TimeoutError):
            await asyncio.wait_for(
                asyncio.gather(*closing, return_exceptions=True), GOODBYE_SECONDS
            )

    async def run(self, job: Job, sink: Sink) -> None:
        worker = await self._least_busy()
        number = next(self._numbers)
        worker.episodes += 1
        models = self._runtime.parts[job.arm].models
        relay = asyncio.create_task(_relay(worker.actor, number, job, sink, models))
        try:
            await asyncio.shield(relay)
        except asyncio.CancelledError:
            worker.actor.cancel.remote(number)
            with suppress(Exception):  # replies that it has received are still to be booked
                await asyncio.wait_for(relay, GOODBYE_SECONDS)
            raise
        except self._ray.exceptions.RayTaskError:
            raise  # the worker lives
        except self._ray.exceptions.RayError as error:
            # Not RayActorError alone, since Ray also kills workers to free memory.
            self._ray.kill(worker.actor)  # lest one that is only out of reach comes back
            self._workers = {
                place: other for place, other in self._workers.items() if other is not worker
            }
            raise WorkerLostError("its worker was lost") from error
        finally:
            worker.episodes -= 1

    async def _least_busy(self) -> _Process:
        for _ in range(WORKERLESS_SECONDS * 10):
            ready = [worker for worker in self._workers.values() if worker.ready]
            if ready:
                return min(ready, key=lambda worker: (worker.episodes + 1) / worker.cores)
            await asyncio.sleep(0.1)
        raise RunStoppedError("the cluster has no worker left")

    async def _keep_full(self) -> None:
        def tell_fault(starting: asyncio.Task[str]) -> None:
            if not starting.cancelled() and starting.result():
                tell(starting.result())

        while True:
            await asyncio.sleep(LOOK_SECONDS)
            for starting in await self._start_on_new_nodes():
                starting.add_done_callback(tell_fault)

    async def _start_on_new_nodes(self) -> list[asyncio.Task[str]]:
        listed = await asyncio.to_thread(self._ray.nodes)
        nodes = {node["NodeID"]: node for node in listed if node["Alive"]}
        self._workers = {
            place: worker for place, worker in self._workers.items() if place[0] in nodes
        }
        pinned_to = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        starting = []
        for name, node in nodes.items():
            cores = node["Resources"].get("CPU", 0)
            processes = min(int(cores), self._processes)
            for index in range(processes):
                if (name, index) in self._workers:
                    continue
                there = pinned_to(name, soft=False)
                actor = self._actor_class.options(scheduling_strategy=there).remote()
                worker = self._workers[name, index] = _Process(actor, cores / processes)
                start = self._start(worker, node["NodeManagerAddress"])
                starting.append(asyncio.create_task(start))
        self._background += starting
        return starting

    async def _start(self, worker: _Process, host: str) -> str:
        try:
            # Keys go in a call, since Ray stores and logs an actor's arguments and environment.
            fault: str = await worker.actor.start.remote(self._setup, self._variables)
        except self._ray.exceptions.RayError as error:
            fault = f"{str(error).strip().splitlines()[-1]} Is planmeter installed there?"
        worker.ready = not fault
        return fault and f"The Ray node {host} cannot run episodes: {fault}"


async def _relay(
    actor: Any, number: int, job: Job, sink: Sink, models: Mapping[str, Model]
) -> None:
    """Run an episode on a worker, logging its events here and answering its requests to spend.

    The context windows that it learns go to `models`, and from there to the next worker.
    """
    update: WorkerUpdate = await actor.begin.remote(number, job, windows_of(models))
    while True:
        adopt_windows(models, update.windows)
        for line in update.events:
            sink.write(decode(line))
        if update.held is not None and hasattr(sink, "hold"):
            sink.hold(update.held)
        if update.failure:
            raise update.failure
        if update.over:
            return
        may_spend = await sink.may_spend()
        update = await actor.follow.remote(number, [may_spend] * update.asks)
