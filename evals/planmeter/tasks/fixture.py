"""A fixture: a repository, and what it needs to run."""

import posixpath
import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from planmeter.errors import InputError
from planmeter.events import WORKSPACE, Record
from planmeter.files import read_yaml
from planmeter.schema import parse
from planmeter.tasks.tree import file_digests, list_files, version_of

FORMAT = 1
INSTALLED = ("/node_modules/", "/.venv/")


def _as_typed(value: object) -> object:
    """YAML reads `check: true` as a boolean and `PORT: 80` as a number."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


Text = Annotated[str, BeforeValidator(_as_typed)]
Required = Annotated[str, Field(pattern=r"\S"), BeforeValidator(_as_typed)]
VariableName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Written(Record):
    """A file that an author writes, in which a field left blank is a field left out."""

    model_config = ConfigDict(str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, content: object) -> object:
        if not isinstance(content, dict):
            return content
        return {key: value for key, value in content.items() if value is not None}


class Versioned(Written):
    format: int = FORMAT


class ServiceFile(Written):
    name: str = Field(pattern=r"^[\w.-]+$")
    start: Required
    port: int | None = Field(None, gt=0, lt=65536)
    ready: Text | None = None

    @model_validator(mode="after")
    def _can_be_awaited(self) -> Self:
        if self.port is None and self.ready is None:
            raise ValueError("give `port` or `ready`, so that an episode can wait for the service")
        return self


class GitSource(Written):
    url: Required
    commit: Text

    @field_validator("commit")
    @classmethod
    def _is_whole_id(cls, commit: str) -> str:
        if not re.fullmatch(r"[0-9a-fA-F]{40}", commit):
            raise ValueError(
                "give all 40 digits of the commit's id, since a branch or tag can move"
            )
        return commit.lower()


class FixtureFile(Versioned):
    """The content of fixture.yaml."""

    description: Text = ""
    image: Required | None = None  # a registry's name, oci:FOLDER:TAG, or ./Dockerfile
    workdir: Required | None = None  # by default the image's own, or else /workspace
    user: Required | None = None  # in the image, in place of its own
    git: GitSource | None = None
    toolchain: list[str] = []
    install: Text | None = None
    install_reads: list[str] | None = None  # if given, all that the installation depends on
    install_in: list[Required] = []  # folders of manifests, in each of which `install` runs
    as_of: date | None = None  # where nothing is locked, no later release is installed
    build: Text | None = None  # run in the repository after `install`, and never shared
    env: dict[VariableName, Text] = {}
    services: list[ServiceFile] = []
    cpu_features: dict[Literal["x86_64", "aarch64"], list[str]] = {}  # as in /proc/cpuinfo
    memory_mb: int = Field(default=0, ge=0)  # this and `disk_mb` raise the sandbox's default caps
    disk_mb: int = Field(default=0, ge=0)
    test: Text | None = None
    guard: Literal["affected"] | None = None  # for each of its tasks that names none

    @field_validator("toolchain", "install_in", mode="before")
    @classmethod
    def _one_spec(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("install_in")
    @classmethod
    def _are_within_the_fixture(cls, folders: list[str]) -> list[str]:
        if any({"", ".", ".."} & set(folder.rstrip("/").split("/")) for folder in folders):
            raise ValueError("give folders beside this file, such as manifests")
        return folders

    @field_validator("workdir")
    @classmethod
    def _is_absolute(cls, workdir: str | None) -> str | None:
        if workdir is None:
            return None
        if not workdir.startswith("/") or not workdir.isprintable():
            raise ValueError("give an absolute path, such as /app")
        return posixpath.normpath("/" + workdir.lstrip("/"))

    @model_validator(mode="after")
    def _image_is_complete(self) -> Self:
        if self.image and self.install and not self.toolchain:
            raise ValueError(
                "what `install` writes to an `image` is not kept: drop it, or give a `toolchain`"
            )
        if self.user and not self.image:
            raise ValueError("a `user` needs an `image`")
        return self

    @model_validator(mode="after")
    def _guard_has_tests(self) -> Self:
        if self.guard and not self.test:
            raise ValueError("a `guard` needs a `test` command to run")
        return self


@dataclass(frozen=True)
class Fixture:
    """Where the source is an image or a commit, `files` is empty until it is materialised."""

    name: str
    folder: Path
    repo: Path
    spec: FixtureFile
    files: tuple[str, ...]
    version: str
    source: Literal["folder", "image", "git"] = "folder"
    found_workdir: str = ""  # as the image has it, once materialised
    image_digest: str = ""  # once materialised
    manifests: str = ""  # a hash of the files in the folders of `install_in`
    is_being_made: bool = False  # by `new-task`, from a repository that the user named

    @property
    def workdir(self) -> str:
        """Where the repository lies in a sandbox."""
        return self.found_workdir or self.spec.workdir or WORKSPACE

    def original(self, path: str) -> bytes | None:
        """Read a file of the untouched repository, if it has one of that path.

        A link that leads out of the repository is not followed, for this is the host.
        """
        file = self.repo / path
        if path not in self._paths or not file.is_file():
            return None
        if not file.resolve().is_relative_to(self.repo.resolve()):
            return None
        return file.read_bytes()

    @cached_property
    def _paths(self) -> frozenset[str]:
        return frozenset(self.files)


def load_fixture(folder: Path) -> Fixture:
    spec = parse(FixtureFile, read_yaml(folder / "fixture.yaml"), folder / "fixture.yaml")
    repo = folder / "repo"
    if spec.git and repo.is_dir():
        raise InputError(f"The fixture {folder} has both `git` and a repo/ folder. Keep one.")
    if not repo.is_dir():
        if spec.git or spec.image:
            return remote_fixture(folder.name, folder, spec)
        raise InputError(
            f"The fixture {folder} has no repo/ folder for its code, and no `image` or `git`."
        )

    def is_installed(path: str) -> bool:
        return bool(spec.install) and f"/{path}".endswith(INSTALLED)

    return _fixture(folder, repo, spec, list_files(repo, is_installed))


def remote_fixture(name: str, folder: Path, spec: FixtureFile) -> Fixture:
    """A fixture whose repository is `spec.git`, or else lies in `spec.image`."""
    source: Literal["image", "git"] = "git" if spec.git else "image"
    manifests = _manifests(folder, spec)
    version = version_of(_settings(spec, manifests))
    return Fixture(name, folder, folder / "repo", spec, (), version, source, manifests=manifests)


def plain_repository(repo: Path) -> Fixture:
    """A working copy as a fixture. What it ignores, such as a .env with keys, is left out."""
    from planmeter.gitignore import IgnoreRules

    if not repo.is_dir():
        raise InputError(f"{repo} is not a folder.")
    rules = IgnoreRules(
        lambda path: (repo / path).read_bytes() if (repo / path).is_file() else None
    )
    return _fixture(repo.resolve(), repo.resolve(), FixtureFile(), list_files(repo, rules.exclude))


def _fixture(folder: Path, repo: Path, spec: FixtureFile, files: tuple[str, ...]) -> Fixture:
    manifests = _manifests(folder, spec)
    version = version_of(_settings(spec, manifests), file_digests(repo, files))
    return Fixture(folder.name, folder, repo, spec, files, version, manifests=manifests)


def _manifests(folder: Path, spec: FixtureFile) -> str:
    digests = []
    for name in spec.install_in:
        if not (folder / name).is_dir():
            raise InputError(
                f"The fixture {folder} has no folder {name}, which `install_in` names."
            )
        digests.append(file_digests(folder / name, list_files(folder / name)))
    return version_of(digests) if digests else ""


def _settings(spec: FixtureFile, manifests: str) -> dict[str, object]:
    # These change neither what an agent is given, nor which work is right.
    unversioned = {"format", "description", "cpu_features", "guard"}
    settings = spec.model_dump(exclude=unversioned, exclude_defaults=True)
    if manifests:
        settings["install_in"] = manifests
    return settings
