"""Puts a fixture, and a task's patches, into the sandbox's terms."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from planmeter.errors import InputError
from planmeter.events import WORKSPACE, FileChange
from planmeter.paths import parents
from planmeter.sandbox.protocol import (
    Commit,
    Environment,
    File,
    LeftOut,
    Options,
    Overlay,
    Sandbox,
    SandboxLimitError,
    Service,
    ThrowawayWrites,
    Workspace,
)
from planmeter.sandbox.shell.variables import own_script
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.patch import MAX_PATCH_BYTES
from planmeter.tasks.task import Candidate, Task
from planmeter.tasks.tree import file_digests, version_of

PATCH_SECONDS = 120


def environment_of(fixture: Fixture) -> Environment:
    spec = fixture.spec
    return Environment(
        repo=fixture.repo,
        files=fixture.files,
        version=fixture.version,
        toolchain=tuple(spec.toolchain),
        install=spec.install,
        services=tuple(Service(**service.model_dump()) for service in spec.services),
        env=tuple(spec.env.items()),
        install_key=_install_key(fixture),
        cpu_features=tuple((kind, tuple(names)) for kind, names in spec.cpu_features.items()),
        image=_image_of(fixture),
        workdir=spec.workdir or ("" if spec.image else WORKSPACE),
        commit=_commit_of(fixture),
        in_image=fixture.source == "image",
        user=spec.user or "",
        memory_mb=spec.memory_mb,
        disk_mb=spec.disk_mb,
        install_in=tuple(fixture.folder / name for name in spec.install_in),
        build=spec.build,
        as_of=str(spec.as_of or ""),
        is_own=fixture.is_being_made or _refers_to_a_clone(fixture),
    )


def _refers_to_a_clone(fixture: Fixture) -> bool:
    """Whether it names a clone by its real path, as `new-task` does.

    A path that is relative, or leads through a link, could name one that came with the fixture.
    """
    git = fixture.spec.git
    return git is not None and os.path.realpath(git.url) == git.url


async def materialised(sandbox: Sandbox, fixture: Fixture) -> Fixture:
    """Return the fixture with its repository's files on this machine, and its working directory.

    An image or a commit is fetched the first time. Raises InputError where it cannot be used.
    """
    spec = fixture.spec
    if not (spec.image or spec.git or spec.workdir):
        return fixture
    from planmeter.sandbox.backends.auto import Auto, working
    from planmeter.sandbox.backends.base import BaseSandbox

    if not isinstance(sandbox, BaseSandbox | Auto):
        raise InputError(
            f"{fixture.folder} has an `image`, `git` or `workdir`, which only planmeter's own "
            "sandboxes support. Use sandbox=auto."
        )
    prepared = await (await working(sandbox)).prepared(environment_of(fixture))
    return replace(
        fixture,
        repo=prepared.environment.repo,
        files=prepared.environment.files,
        found_workdir=prepared.environment.workdir,
        image_digest=prepared.image.digest if prepared.image else "",
    )


def _image_of(fixture: Fixture) -> str:
    """An OCI layout's folder is given from the fixture's own."""
    image = fixture.spec.image or ""
    if image.startswith("oci:"):
        return "oci:" + os.path.join(fixture.folder, os.path.expanduser(image.removeprefix("oci:")))
    return image


def _commit_of(fixture: Fixture) -> Commit | None:
    git = fixture.spec.git
    if git is None:
        return None
    if ":" in git.url:
        return Commit(git.url, git.commit)
    return Commit(os.path.abspath(fixture.folder / os.path.expanduser(git.url)), git.commit)


def _install_key(fixture: Fixture) -> str:
    spec = fixture.spec
    if spec.install_in:
        settings = [spec.toolchain, spec.install, spec.env, spec.workdir, spec.as_of]
        return version_of(*settings, fixture.manifests)
    if spec.install_reads is None or spec.git:  # a commit's files are not yet at hand
        return ""
    read = [path for path in spec.install_reads if os.path.isfile(fixture.repo / path)]
    parts = [spec.toolchain, spec.install, spec.env, file_digests(fixture.repo, read)]
    if spec.workdir:  # what is installed may hold its own path
        parts.append(spec.workdir)
    if spec.as_of:
        parts.append(str(spec.as_of))
    return version_of(*parts)


async def prepare_for(sandbox: Sandbox, tasks: Iterable[Task]) -> None:
    for fixture in {task.fixture.version: task.fixture for task in tasks}.values():
        await sandbox.prepare(environment_of(await materialised(sandbox, fixture)))


async def overlay_of(sandbox: Sandbox, task: Task, candidate: Candidate) -> Overlay:
    """Return the files as they stand once the candidate's patch is applied."""
    if not candidate.patch:
        return {}
    async with sandbox.open(environment_of(task.fixture), Options(services=False)) as workspace:
        await workspace.write("/tmp/candidate.patch", candidate.patch)
        applied = await workspace.run_apart(
            own_script("git apply --whitespace=nowarn /tmp/candidate.patch"), PATCH_SECONDS
        )
        if applied.exit_code != 0:
            patch = task.folder / candidate.name
            raise InputError(f"{patch} does not apply to the fixture: {applied.output.strip()}")
        return await work_in(workspace, task)


async def work_in(workspace: Workspace, task: Task) -> Overlay:
    """Return every file that differs, with each ignored one that a reference solution makes."""
    work = dict(await workspace.snapshot())
    made = task.solution_paths("created")
    for path in sorted(made - work.keys() - set(task.fixture.files)):
        with suppress(OSError, SandboxLimitError):
            work[path] = File(await workspace.read(path, MAX_PATCH_BYTES))
    return work


async def left_out_of(work: Overlay, workspace: Workspace) -> LeftOut:
    """Return what was written in the repository, and is no part of the work."""
    if not isinstance(workspace, ThrowawayWrites):
        return LeftOut()
    found = await workspace.left_out()
    taken = {*work, *(f"{folder}/" for path in work for folder in parents(path))}
    return LeftOut(
        ignored=[path for path in found.ignored if path not in taken],
        installed=[path for path in found.installed if path not in work],
    )


def changes_of(fixture: Fixture, work: Overlay) -> list[FileChange]:
    """Return the work as a diff against the untouched repository."""
    changes = []
    for path, file in sorted(work.items()):
        original = fixture.original(path)
        before = None if original is None else original.decode(errors="replace")
        after = None if file is None else file.content.decode(errors="replace")
        changes.append(FileChange.between(path, before, after))
    return changes
