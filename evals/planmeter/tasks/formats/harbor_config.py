"""The part of a Harbor task's task.toml that bears on running it, in its older and newer forms."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from planmeter.errors import InputError
from planmeter.files import read_text
from planmeter.schema import parse
from planmeter.tasks.fixture import FixtureFile, VariableName

CONFIG = "task.toml"
MAIN_SERVICE = "main"  # the container in which the agent works
MAX_CONFIG_BYTES = 1_000_000
# A value that is all one `${NAME}` or `${NAME:-default}` stands for a variable of the host's.
_HOST_VARIABLE = re.compile(r"\$\{(?P<name>[^}:]+)(?::-(?P<default>.*))?\}")
_MODEL_KEY = re.compile(r"API_?KEY|AUTH_TOKEN|BEARER_TOKEN", re.IGNORECASE)
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}


def _in_megabytes(size: object) -> int:
    """Read a size such as "2G". Like Harbor, this passes over one that is not text."""
    if not isinstance(size, str):
        return 0
    parts = re.fullmatch(r"(\d{1,12}\.?\d*|\.\d+) *([GMK])", size.strip().upper())
    if not parts:
        raise ValueError("give a size such as 2G or 512M")
    return int(float(parts[1]) * _MEGABYTES[parts[2]])


NetworkMode = Literal["no-network", "public", "allowlist"]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Size = Annotated[int, BeforeValidator(_in_megabytes)]
Variables = dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str]


class _Section(BaseModel):
    """Like Harbor, this passes over the fields that it does not know."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class AgentSection(_Section):
    timeout_sec: Seconds | None = None
    user: str = ""


class SolutionSection(_Section):
    env: Variables = {}


class EnvironmentSection(_Section):
    docker_image: str = ""
    build_timeout_sec: Seconds = 600
    workdir: str | None = None
    env: dict[VariableName, str] = {}
    network_mode: NetworkMode | None = None
    allow_internet: bool = True  # the older form of `network_mode`
    memory_mb: int = 0
    storage_mb: int = 0
    memory: Size = 0  # the older forms of those two
    storage: Size = 0
    os: str = "linux"
    gpus: int = 0
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    skills_dir: str = ""
    healthcheck: dict[str, Any] | None = None

    def as_fixture(self, image: str, folder: Path) -> FixtureFile:
        fields = {
            "image": image or None,
            "workdir": self.workdir or None,
            "env": with_defaults(self.env),
            "memory_mb": self.memory_mb or self.memory,
            "disk_mb": self.storage_mb or self.storage,
        }
        return parse(FixtureFile, fields, folder / CONFIG)

    def needs(self) -> dict[str, object]:
        return {
            "a GPU": self.gpus,
            "a TPU": self.tpu,
            f"the system {self.os}": self.os.lower() != "linux",
            "MCP servers": self.mcp_servers,
            "skills for the agent": self.skills_dir,
            "a service that its container starts": self.healthcheck,
        }


class CollectSection(_Section):
    command: str
    service: str = MAIN_SERVICE
    timeout_sec: Seconds = 60
    user: str = ""


class ArtifactSection(_Section):
    source: str
    exclude: list[str] = []
    service: str = MAIN_SERVICE


def _as_table(artifact: object) -> object:
    return {"source": artifact} if isinstance(artifact, str) else artifact


class VerifierSection(_Section):
    timeout_sec: Seconds = 600
    user: str = ""
    env: Variables = {}
    network_mode: NetworkMode | None = None
    environment_mode: Literal["shared", "separate"] = "shared"
    environment: EnvironmentSection | None = None
    collect: list[CollectSection] = []


class HarborConfig(_Section):
    metadata: dict[str, Any] = {}
    agent: AgentSection = Field(default_factory=AgentSection)
    solution: SolutionSection = Field(default_factory=SolutionSection)
    verifier: VerifierSection = Field(default_factory=VerifierSection)
    environment: EnvironmentSection = Field(default_factory=EnvironmentSection)
    steps: list[Any] = []
    artifacts: list[Annotated[ArtifactSection, BeforeValidator(_as_table)]] = []

    @property
    def is_verified_apart(self) -> bool:
        """Whether the verifier has a container of its own."""
        verifier = self.verifier
        return verifier.environment_mode == "separate" or verifier.environment is not None

    @property
    def verifiers_environment(self) -> EnvironmentSection:
        return self.verifier.environment or self.environment

    @property
    def verifier_wants_network(self) -> bool:
        mode = self.verifier.network_mode or self.verifiers_environment.network_mode
        if mode is None:
            return self.verifiers_environment.allow_internet
        return mode != "no-network"

    def unsupported(self) -> Iterator[str]:
        """Name each thing that the task needs and planmeter cannot give."""
        environment, verifier, apart = self.environment, self.verifier, self.is_verified_apart
        services = {hook.service for hook in verifier.collect}
        services |= {artifact.service for artifact in self.artifacts if apart}
        needs = {
            "several steps": self.steps,
            "several containers": services - {MAIN_SERVICE},
            "commands that collect the state of its container": verifier.collect and not apart,
        }
        for table in (needs, environment.needs(), self.verifiers_environment.needs()):
            yield from (need for need, is_needed in table.items() if is_needed)
        own = self.verifiers_environment.env
        for variables in (environment.env, own, verifier.env, self.solution.env):
            for name, value in variables.items():
                host = _HOST_VARIABLE.fullmatch(value)
                if not host or host["default"]:
                    continue
                if variables is verifier.env and _MODEL_KEY.search(f"{name} {value}"):
                    yield "a model as judge"
                elif host["default"] is None:
                    yield f"this machine's variable {host['name']}"


def read_config(path: Path) -> HarborConfig:
    try:
        content = tomllib.loads(read_text(path, MAX_CONFIG_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    return parse(HarborConfig, content, path)


def with_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """Give each reference to the host its default. A stranger's task reads no variable here."""
    resolved = dict(variables)
    for name, value in variables.items():
        host = _HOST_VARIABLE.fullmatch(value)
        if host:
            resolved[name] = host["default"] or ""
    return resolved
