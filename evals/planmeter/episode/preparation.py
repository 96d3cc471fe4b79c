"""Completes a task with what loading leaves out: its image, its repository and its reference."""

from dataclasses import replace
from pathlib import Path

from planmeter.episode.environment import environment_of, materialised
from planmeter.episode.grading.proving import InvalidTaskError, remembered_if_valid
from planmeter.errors import InputError
from planmeter.events import WORKSPACE
from planmeter.runs.folder import write_atomically
from planmeter.sandbox.protocol import Sandbox
from planmeter.tasks.fixture import Fixture, remote_fixture
from planmeter.tasks.patch import patched_files
from planmeter.tasks.proof import PROOF_FILE, read_proof, write_proof
from planmeter.tasks.task import Candidate, Task
from planmeter.tasks.verifier import Dockerfile, OwnContainer, Verifier

REFERENCE_FILE = "reference.patch"
ORACLE = "the oracle"


async def prepared(sandbox: Sandbox, task: Task, network: bool = False, anew: bool = False) -> Task:
    """Return the task, ready for its episodes. Cheap once done. Raises InvalidTaskError.

    `network` lets its verifier have the network. With `anew`, no earlier proof of it is trusted.
    """
    if task.refusal:
        raise InvalidTaskError(task.refusal)
    if task.verifier and task.proof:
        return task
    try:
        task = replace(task, fixture=await fetched(sandbox, task))
        if task.verifier is None:
            return task
        verifier = replace(task.verifier, has_network=network and task.verifier.wants_network)
        if verifier.container:
            verifier = await _with_container(sandbox, verifier, verifier.container, task.fixture)
        return await _proven(sandbox, replace(task, verifier=verifier), verifier, anew)
    except InputError as error:
        raise InvalidTaskError(str(error)) from error


async def fetched(sandbox: Sandbox, task: Task) -> Fixture:
    """The task's fixture, with its repository's files on this machine."""
    return await materialised(sandbox, await _built(sandbox, task.fixture, task.dockerfile))


async def _with_container(
    sandbox: Sandbox, verifier: Verifier, container: OwnContainer, agents: Fixture
) -> Verifier:
    from planmeter.sandbox.images.store import pull

    fixture = await _built(sandbox, container.fixture, container.dockerfile)
    fixture = _changed(fixture, image=fixture.spec.image or agents.spec.image)
    image = await pull(environment_of(fixture).image)
    if (fixture.spec.workdir or image.workdir) in ("", "/"):  # a sandbox needs a folder of its own
        fixture = _changed(fixture, workdir=WORKSPACE)
        script = replace(verifier.script, command=f"cd / && {verifier.script.command}")
        verifier = replace(verifier, script=script)
    container = replace(container, fixture=await materialised(sandbox, fixture))
    return replace(verifier, container=container)


def _changed(fixture: Fixture, **fields: str | None) -> Fixture:
    return remote_fixture(fixture.name, fixture.folder, fixture.spec.model_copy(update=fields))


async def _built(sandbox: Sandbox, fixture: Fixture, dockerfile: Dockerfile | None) -> Fixture:
    if dockerfile is None:
        return fixture
    from planmeter.sandbox.images.build import ENGINES, build

    engine = getattr(sandbox, "name", None)
    if engine not in ENGINES:
        engine = None
    return _changed(fixture, image=await build(dockerfile.context, engine, dockerfile.seconds))


async def _proven(sandbox: Sandbox, task: Task, verifier: Verifier, anew: bool) -> Task:
    from planmeter.episode.grading.verifier.oracle import prove_by_oracle

    proven_now = False

    async def prove(folder: Path) -> None:
        nonlocal proven_now
        proof, patch = await prove_by_oracle(sandbox, task, verifier)
        write_atomically(folder / REFERENCE_FILE, patch.decode(errors="replace"))
        write_proof(folder / PROOF_FILE, proof)
        proven_now = True

    images = task.fixture.image_digest
    if verifier.container:
        images += verifier.container.fixture.image_digest
    folder = await remembered_if_valid(task, prove, images, verifier.has_network)
    if anew and not proven_now:
        await prove(folder)
    task = replace(task, proof=read_proof(folder / PROOF_FILE))
    patch = (folder / REFERENCE_FILE).read_bytes()
    if task.solutions or not patch:
        return task
    files = patched_files(patch, folder / REFERENCE_FILE)
    return replace(task, solutions=(Candidate(ORACLE, patch, files=files),))
