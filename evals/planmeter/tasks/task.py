"""A task: a prompt, hidden checks, the maintainer's concerns, and the patches that prove them."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from planmeter import library
from planmeter.errors import InputError, unknown
from planmeter.events import Evidence, FileStatus, Phrases
from planmeter.files import read_text, read_yaml
from planmeter.paths import size_class, size_of
from planmeter.schema import parse
from planmeter.tasks.fixture import (
    Fixture,
    FixtureFile,
    Required,
    Text,
    Versioned,
    Written,
    load_fixture,
)
from planmeter.tasks.patch import MAX_PATCH_BYTES, PatchedFile, patched_files, read_patch
from planmeter.tasks.proof import PROOF_FILE, Proof, read_proof
from planmeter.tasks.tree import file_digests, is_litter, list_files, version_of
from planmeter.tasks.verifier import Dockerfile, Verifier

_PATCH = (".patch", ".diff")
_ANSWER = (".md",)
Guard = Literal["suite", "affected"]


class Concern(Written):
    """Something that a maintainer cares about, and that the prompt does not say."""

    id: str = Field(pattern=r"^[\w.-]+$")
    evidence: Evidence = Evidence()
    topics: Phrases = []
    remark: Text = ""
    answer: Text = ""
    check: Text | None = None
    tests: list[Text] = []  # ids of tests in the task's own check that prove it
    symptom: Text = ""


class Symptom(Written):
    """What a bug report would say when one of these tests fails."""

    text: Required
    tests: list[Text] = Field(min_length=1)


class TaskFile(Versioned):
    """The content of task.yaml."""

    fixture: Required
    prompt: Required
    check: Required
    kind: Text = ""
    several_designs: bool = False
    symptom: Text = ""
    symptoms: list[Symptom] = []
    written_by: Text = ""  # the model that drafted the prompt, the symptoms and the concerns
    check_seconds: float = Field(default=300, gt=0)
    concerns: list[Concern] = []
    guard: Guard | None = None  # which of the repository's tests also run
    left_out: list[Text] = []  # ids of tests that fail or flicker with the reference solution

    @field_validator("kind")
    @classmethod
    def _one_spelling(cls, kind: str) -> str:
        return kind.lower()

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        for name, count in Counter(concern.id for concern in self.concerns).items():
            if count > 1:
                raise ValueError(f"concerns: the id '{name}' stands twice")
        return self


@dataclass(frozen=True)
class Candidate:
    """A reference solution or a wrong one: a patch, or for a question an answer."""

    name: str  # its path within the task's folder
    patch: bytes = b""
    answer: str = ""
    files: tuple[PatchedFile, ...] = ()


@dataclass(frozen=True)
class Task:
    id: str
    folder: Path
    spec: TaskFile
    fixture: Fixture
    hidden: dict[str, Path]  # by path within the repository
    solutions: tuple[Candidate, ...]
    wrong: tuple[Candidate, ...]
    version: str
    proof: Proof | None = None  # the one in the task's folder, if it is of this version
    verifier: Verifier | None = None  # grades the task in place of `spec.check` and `hidden`
    dockerfile: Dockerfile | None = None
    agent_seconds: float | None = None  # the task's own limit on the agent's time
    refusal: str = ""  # why it cannot be run, in which case only its id and folder mean anything

    @property
    def is_question(self) -> bool:
        if self.verifier:
            return False
        if self.spec.kind == "question":
            return True
        return bool(self.solutions) and not self.solutions[0].patch

    @property
    def guard(self) -> Guard | None:
        return self.spec.guard or self.fixture.spec.guard

    @property
    def size(self) -> int | None:
        """The number of source files that the first solution changes."""
        if not self.solutions:
            return self.verifier.stated_size if self.verifier else None
        return size_of(file.path for file in self.solutions[0].files)

    @property
    def size_class(self) -> str:
        return "" if self.size is None else size_class(self.size)

    def solution_paths(self, status: FileStatus | None = None) -> set[str]:
        """Return the paths that any reference solution changes, or changes in the given way."""
        files = (file for solution in self.solutions for file in solution.files)
        return {file.path for file in files if status in (None, file.status)}


def read_task(folder: Path, fixtures: dict[Path, Fixture]) -> Task:
    """Read a task's folder. `fixtures` remembers those that are loaded, which tasks share."""
    folder = folder.resolve()
    spec = parse(TaskFile, read_yaml(folder / "task.yaml"), folder / "task.yaml")
    fixture_folder = _find_fixture(spec.fixture, folder)
    if fixture_folder not in fixtures:
        fixtures[fixture_folder] = load_fixture(fixture_folder)
    fixture = fixtures[fixture_folder]
    layers = [(root, list_files(root)) for root in (fixture.folder / "hidden", folder / "hidden")]
    solutions = _candidates(folder, _PATCH, "solution.*", "solutions/*")
    solutions += _candidates(folder, _ANSWER, "answer.*", "solutions/*")
    wrong = _candidates(folder, _PATCH, "wrong/*") + _candidates(folder, _ANSWER, "wrong/*")
    version = version_of(
        spec.model_dump(exclude={"format", "fixture"}, exclude_defaults=True),
        fixture.version,
        [file_digests(root, files) for root, files in layers],
        [(candidate.name, candidate.patch, candidate.answer) for candidate in solutions + wrong],
    )
    hidden = {name: root / name for root, files in layers for name in files}
    if spec.guard and not fixture.spec.test:
        raise InputError(
            f"{folder / 'task.yaml'}: guard: the fixture has no `test` command to run."
        )
    proof = _saved_proof(folder / PROOF_FILE, version)
    return Task(folder.name, folder, spec, fixture, hidden, solutions, wrong, version, proof)


def refused_task(name: str, folder: Path, cause: str) -> Task:
    """Stand in for a task that cannot be run, so that it can be named among the others."""
    spec = TaskFile(fixture="none", prompt="none", check="false")
    fixture = Fixture(name, folder, folder, FixtureFile(), files=(), version="")
    return Task(name, folder, spec, fixture, {}, (), (), version="", refusal=cause)


def _saved_proof(path: Path, version: str) -> Proof | None:
    if not path.exists():
        return None
    proof = read_proof(path)
    return proof if proof.task_version == version else None


def _find_fixture(reference: str, task_folder: Path) -> Path:
    # A task that is given by its path finds the fixtures/ beside its own tasks/.
    near = [
        task_folder / reference.replace("\\", "/"),
        task_folder.parent.parent / "fixtures" / reference,
    ]
    by_name = Path.cwd() / "fixtures" / reference, library.BUNDLED / "fixtures" / reference
    is_bundled = task_folder.is_relative_to(library.BUNDLED / "tasks")
    folders = [*by_name, *near] if is_bundled else [*near, *by_name]
    for folder in folders:
        if os.path.isfile(folder / "fixture.yaml"):
            return folder.resolve()
    named = [path.parent.name for path in library.find("fixtures", "*/fixture.yaml").values()]
    cause = str(unknown("fixture", reference, named))
    if "/" in reference:
        cause = f"there is no fixture.yaml in {task_folder / reference}."
    raise InputError(f"{task_folder / 'task.yaml'}: fixture: {cause}")


def _candidates(folder: Path, suffixes: tuple[str, ...], *patterns: str) -> tuple[Candidate, ...]:
    candidates = []
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            is_a_copy = path.parent == folder and len(path.suffixes) != 1  # solution.old.patch
            if path.suffix.lower() in suffixes and not is_a_copy and not is_litter(path.name):
                candidates.append(_candidate(path, folder))
    return tuple(candidates)


def _candidate(path: Path, folder: Path) -> Candidate:
    name = path.relative_to(folder).as_posix()
    if path.suffix.lower() in _ANSWER:
        return Candidate(name, answer=read_text(path, MAX_PATCH_BYTES).strip())
    patch = read_patch(path)
    return Candidate(name, patch, files=patched_files(patch, path))
