"""A run's models, agents and sandboxes, built once in each process that runs episodes."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

from planmeter.actors import on_arms_bill
from planmeter.agents.journal import Journal, Sink
from planmeter.agents.protocol import Agent
from planmeter.agents.settings import Limits
from planmeter.columns import Setup
from planmeter.episode.environment import prepare_for
from planmeter.episode.facts import task_facts
from planmeter.episode.preparation import prepared
from planmeter.episode.run import EpisodeSpec, run_episode
from planmeter.episode.treatments.plans import plan_to_give
from planmeter.episode.users.scripted import ScriptedUser, User
from planmeter.events import EpisodeStarted
from planmeter.experiment.config.schema import ArmConfig, ComponentSpec, ModelSpec, RunConfig
from planmeter.experiment.treatments.pinned import BARE, Pinned
from planmeter.models.protocol import Model
from planmeter.models.replay import Recording, Replay
from planmeter.sandbox.protocol import Sandbox
from planmeter.tasks.task import Task


@dataclass(frozen=True)
class Job:
    """One episode to run. It is plain data, so it can travel to a worker."""

    task: str
    arm: int  # an index into the configuration's arms
    repeat: int


@dataclass(frozen=True)
class ArmComponents:
    agent: Agent
    sandbox: Sandbox
    models: dict[str, Model]  # by role


class Runtime:
    def __init__(
        self,
        config: RunConfig,
        tasks: Mapping[str, Task],
        recordings: Mapping[tuple[str, str], Recording],
    ) -> None:
        self.config, self.tasks, self.recordings = config, tasks, recordings
        self._built: dict[str, Any] = {}
        self._prepared: dict[tuple[str, int], Task] = {}  # by its id, and its sandbox's
        self._settings = cache(lambda arm: _recorded(config.arms[arm], config.given, tasks))
        self.parts = [
            ArmComponents(
                agent=self._once(arm.agent, lambda part: part.build("agent")),
                sandbox=self._once(arm.sandbox, lambda part: part.build("sandbox")),
                models={
                    role: self._once(part, ModelSpec.build) for role, part in arm.models.items()
                },
            )
            for arm in config.arms
        ]

    def _once(self, part: ComponentSpec | ModelSpec, build: Callable[..., Any]) -> Any:
        key = part.model_dump_json()
        if key not in self._built:
            self._built[key] = build(part)
        return self._built[key]

    async def __aenter__(self) -> Self:
        for parts in self.parts:
            await parts.agent.prepare(parts.sandbox)
        # `latest` is resolved once for a run, and holds for its workers and when it is resumed.
        for arm, parts in zip(self.config.arms, self.parts, strict=True):
            if "version" in arm.agent.settings:
                arm.agent.settings["version"] = parts.agent.version
        return self

    async def probe(self) -> float:
        """Call each model once and return the cost, so that a wrong key fails only once."""
        pairs = {
            (parts.agent, model): None for parts in self.parts for model in parts.models.values()
        }
        return sum([await self.probe_model(agent, model) for agent, model in pairs])

    async def probe_model(self, agent: Agent, model: Model) -> float:
        """Make one tiny call. A model that the agent never uses gets no tools, and needs none."""
        roles = {role for parts in self.parts for role, one in parts.models.items() if one is model}
        if any(map(on_arms_bill, roles)):
            return await agent.probe(model)
        return await model.probe(())

    @property
    def sandboxes(self) -> list[Sandbox]:
        return list({id(parts.sandbox): parts.sandbox for parts in self.parts}.values())

    @property
    def prepared(self) -> list[Task]:
        """The tasks that this process has fetched and proven so far."""
        return list({task.id: task for task in self._prepared.values()}.values())

    async def prepare_sandboxes(self) -> None:
        for sandbox in self.sandboxes:
            await prepare_for(sandbox, [task for task in self.tasks.values() if not task.verifier])

    async def prepare_task(self, name: str, arm: int = 0) -> Task:
        """Fetch and prove a task, unless that is done. Raises InvalidTaskError."""
        sandbox = self.parts[arm].sandbox
        key = (name, id(sandbox))
        if key not in self._prepared:
            network = self.config.verifier_network
            self._prepared[key] = await prepared(sandbox, self.tasks[name], network)
        return self._prepared[key]

    async def __aexit__(self, *_: object) -> None:
        models = {model for parts in self.parts for model in parts.models.values()}
        await asyncio.gather(*(model.close() for model in models))

    def _model(self, job: Job) -> Model:
        model = self.parts[job.arm].models["model"]
        recording = self.recordings.get((job.task, self.config.arms[job.arm].name))
        return model.of(recording) if recording and isinstance(model, Replay) else model

    def setup(self, job: Job) -> Setup:
        parts = self.parts[job.arm]
        return Setup(
            agent=parts.agent.name,
            agent_version=parts.agent.version,
            model=self._model(job).name,
            executor=parts.models["executor"].name if "executor" in parts.models else "",
            variant=self.config.arms[job.arm].variant,
        )

    def episode(self, job: Job) -> EpisodeSpec:
        arm, parts = self.config.arms[job.arm], self.parts[job.arm]
        task = self._prepared.get((job.task, id(parts.sandbox)), self.tasks[job.task])
        started = EpisodeStarted(
            task=task_facts(task),
            mode=arm.name,
            repeat=job.repeat,
            setup=self.setup(job),
            settings=self._settings(job.arm),
        )
        plan = None
        if arm.mode.given:
            plans = self.config.given.plans[arm.plans].tasks[job.task]
            plan = plan_to_give(task, plans, arm.weaken, job.repeat, self.config.seed)
            started.notes.append(f"The plan that was given: {plan.origin}.")
        episode = EpisodeSpec(
            started=started,
            task=task,
            mode=arm.mode,
            limits=arm.limits_for(task.agent_seconds),
            sandbox=parts.sandbox,
            agent=parts.agent,
            model=self._model(job),
            executor=parts.models.get("executor"),
            user=lambda task, journal: _user(arm, parts, task, journal),
            files=self.config.given.file_set(arm.files),
            plan=plan,
            rules=arm.rules,
            hints=arm.hints,
            trials=arm.trials,
        )
        if isinstance(episode.model, Replay):
            started.source = "replay"
            return replace(episode, remark_on=episode.model.divergence)
        return episode

    async def run(self, job: Job, sink: Sink) -> None:
        await self.prepare_task(job.task, job.arm)
        await run_episode(self.episode(job), sink)


def _recorded(arm: ArmConfig, given: Pinned, tasks: Mapping[str, Task]) -> dict[str, Any]:
    sampling = {
        "temperature",
        "reasoning_effort",
        "max_output_tokens",
        "tool_calls",
        "context_window",
        "name",
    }
    models = {
        role: part.settings.model_dump(include=sampling) | {"price": part.rates}
        for role, part in arm.models.items()
    }
    for role, part in arm.models.items():
        # Left out when empty, so that such runs compare with older ones.
        if part.settings.body:
            models[role]["body"] = part.settings.body
    settings = arm.model_dump(include={"mode", "limits", "user", "rules", "hints", "trials"})
    for name in ("spec", "checklist", "given"):
        if not settings["mode"][name]:  # as with the body
            del settings["mode"][name]
    looks_unset = arm.sets_seconds and arm.limits.seconds == Limits().seconds
    if looks_unset and any(task.agent_seconds for task in tasks.values()):
        settings["limits"]["replaces_task_seconds"] = True
    if arm.mode.given:
        settings["mode"] |= {"plans": given.plans[arm.plans].version, "weaken": arm.weaken}
    if arm.files in given.files:
        settings["files"] = {"version": given.files[arm.files].version}
    elif arm.files == BARE:
        settings["files"] = BARE
    return settings | models


def _user(arm: ArmConfig, parts: ArmComponents, task: Task, journal: Journal) -> User:
    if "user" in parts.models:
        from planmeter.episode.users.informed import model_user

        return model_user(task, parts.models["user"], journal)
    if arm.user == "terminal":
        from planmeter.episode.users.terminal import TerminalUser

        return TerminalUser(task)
    return ScriptedUser(task)
