"""A real agent program: its profile, its installed release, and the modes that it cannot run."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from planmeter.agents.builtin.agent import BuiltinAgent
from planmeter.agents.installed.install import NODE, PROGRAM, TOOLS, install
from planmeter.agents.instructions import SKILLS_FOLDER
from planmeter.agents.protocol import Conversation, Scene
from planmeter.agents.settings import Limits, Mode
from planmeter.errors import InputError, missing_extra
from planmeter.events import Record
from planmeter.models.protocol import Model
from planmeter.sandbox.build.cache import install_packages
from planmeter.sandbox.protocol import Sandbox
from planmeter.schema import parse

# For `prompted`, which has no plan mode and so no tool by which to submit a plan.
PLAN_NOTICE = (
    "Do not edit until a plan is approved. Explore the code, and end your turn with your plan, "
    'under the heading "# Plan", to submit it for approval. '
    "If the request needs no change to the repository, just reply."
)
# For each protocol: its conversation, the library that it needs, and the extra that brings that.
_PROTOCOLS = {
    "claude": ("ClaudeCode", "claude_agent_sdk", "claude"),
    "acp": ("AcpClient", "acp", "acp"),
}


class Switch(Record):
    """How plan mode is switched: by the session's mode, or by a config option if one is named."""

    option: str | None = None
    plan: str = "plan"
    work: str


class Profile(Record):
    """A file in conf/agent/. docs/agents.md describes each field."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    package: str
    version: str
    command: list[str] = Field(min_length=1)
    protocol: Literal["claude", "acp"] = "acp"
    wire: Literal["anthropic", "chat", "responses", "gemini"]
    env: dict[str, str] = {}
    provider_env: dict[str, dict[str, str]] = {}
    files: dict[str, str] = {}
    tools: list[str] = []
    direct_args: list[str] = []
    rules_file: str = "AGENTS.md"
    skills_folder: str = SKILLS_FOLDER
    own_files: list[str] = []
    side_requests: re.Pattern[str] | None = None
    switch: Switch
    login: str | None = None
    approve: str | None = None
    enters_plan_mode: bool = False
    resumes: bool = False
    silent_seconds: float = Field(default=120, gt=0)


class ProgramAgent:
    keeps_own_plan_mode = True

    def __init__(self, **profile: object) -> None:
        self.profile = parse(Profile, profile, "agent")
        self.name, self.version = self.profile.name, self.profile.version
        self.rules_file, self.own_files = self.profile.rules_file, self.profile.own_files
        self.skills_folder = self.profile.skills_folder
        self.mounts: Mapping[str, Path] = {}
        self._command: list[str] = []

    def refusal(self, mode: Mode, limits: Limits, hands_over: bool) -> str | None:
        if mode.planning == "optional" and not mode.enforced:
            return "it can enter only its own plan mode, whose restrictions cannot be switched off."
        if mode.planning == "optional" and not self.profile.enters_plan_mode:
            return "its model has no tool by which to enter plan mode."
        if mode.planning == "optional" and hands_over:
            return "with an executor, it must start in plan mode. Leave out executor=."
        if limits.context_tokens:
            return "it manages its own context. Leave out limits.context_tokens."
        return None

    def plan_notice(self, mode: Mode) -> str:
        return "" if mode.enforced else PLAN_NOTICE

    async def prepare(self, sandbox: Sandbox) -> None:
        _, library, extra = _PROTOCOLS[self.profile.protocol]
        if not find_spec(library):
            raise missing_extra(f"agent={self.name}", extra)
        if self._command:
            return
        self.version, self.mounts = await install(self.profile.package, self.version, sandbox)
        program, *arguments = self.profile.command
        path = f"node_modules/.bin/{program}"
        if not (self.mounts[PROGRAM] / path).is_file():
            raise InputError(
                f"{self.profile.package}@{self.version} has no command '{program}'. "
                "Check agent.command."
            )
        with (self.mounts[PROGRAM] / path).open("rb") as file:
            is_script = file.read(2) == b"#!" and b"node" in file.readline()
        command = [f"{PROGRAM}/{path}", *arguments]
        if is_script:  # Node stays off the PATH, so that commands find what the built-in agent's do
            command.insert(0, f"{NODE}/bin/node")
        if self.profile.tools:
            self.mounts = {**self.mounts, TOOLS: await install_packages(self.profile.tools, TOOLS)}
            command = ["bash", "-c", f'PATH=$PATH:{TOOLS}/bin exec "$@"', "bash", *command]
        self._command = command

    async def probe(self, model: Model) -> float:
        return await BuiltinAgent().probe(model)

    @asynccontextmanager
    async def converse(self, scene: Scene) -> AsyncIterator[Conversation]:
        module = import_module(f"{__package__}.{self.profile.protocol}")
        class_name, _, _ = _PROTOCOLS[self.profile.protocol]
        conversation = getattr(module, class_name)(scene, self.profile, self._command)
        async with conversation.running():
            yield conversation
