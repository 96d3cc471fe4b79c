"""Carries a task's artifacts from what the agent left into the verifier's own container."""

import asyncio
import io
import posixpath
import shlex
import tarfile
from dataclasses import replace

from planmeter.episode.environment import environment_of
from planmeter.episode.grading.verifier.scripts import SETUP_SECONDS, upload
from planmeter.paths import parents
from planmeter.sandbox.protocol import Options, Sandbox, Workspace
from planmeter.sandbox.shell.variables import own_script
from planmeter.tasks.fixture import Fixture
from planmeter.tasks.verifier import Artifact, OwnContainer

MAX_ARTIFACT_BYTES = 1_000_000_000
_ARCHIVE = "/tmp/.planmeter-artifact.tar"


class ArtifactError(Exception):
    """An artifact could not be handed over, which fails the work."""


async def collected(
    sandbox: Sandbox, fixture: Fixture, container: OwnContainer, state: Options
) -> dict[str, bytes]:
    """Run the task's commands on what was left, and return an archive for each artifact's path."""
    archives = {}
    user = container.collect[0].user if container.collect else ""
    async with sandbox.open(environment_of(fixture), replace(state, user=user)) as workspace:
        for script in container.collect:  # as in Harbor, one that fails is passed over
            await upload(workspace, script.files)
            await workspace.run_apart(script.command, script.seconds)
        for artifact in container.artifacts:
            archive = await _packed(workspace, artifact)
            if archive:
                archives[artifact.path] = await asyncio.to_thread(confined, archive, artifact.path)
    return archives


async def _packed(workspace: Workspace, artifact: Artifact) -> bytes:
    """An archive in which the artifact is named `.`, or nothing if there is no such path."""
    path = shlex.quote(artifact.path)
    excluded = shlex.join(f"--exclude={pattern}" for pattern in artifact.exclude)
    tar = f"tar -cf {_ARCHIVE} --hard-dereference"
    pack = (
        f"rm -rf {_ARCHIVE}; if [ -d {path} ]; then {tar} {excluded} -C {path} .; "
        f"elif [ -f {path} ]; then {tar} -hP --transform='s,.*,.,' {path}; fi"
    )
    await workspace.run_apart(own_script(pack), SETUP_SECONDS)
    try:
        archive = await workspace.read(_ARCHIVE, MAX_ARTIFACT_BYTES + 1)
    except OSError:
        return b""
    if len(archive) > MAX_ARTIFACT_BYTES:
        raise ArtifactError(f"{artifact.path} is over {MAX_ARTIFACT_BYTES:,} bytes, the limit")
    return archive


def confined(archive: bytes, path: str) -> bytes:
    """Move an archive's content to `path`, without whatever would reach beyond it.

    The agent could have replaced the program that packed it, or linked to the verifier's answers.
    """
    packed = io.BytesIO()
    try:
        with (
            tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as source,
            tarfile.open(fileobj=packed, mode="w") as target,
        ):
            members = {posixpath.normpath(member.name): member for member in source}
            for name, member in members.items():
                above = (members.get(folder) for folder in (".", *parents(name)))
                if _stays_within(name, member) and (
                    name == "." or all(folder and folder.isdir() for folder in above)
                ):
                    content = source.extractfile(member) if member.isreg() else None
                    target.addfile(_plain(member, posixpath.normpath(f"{path}/{name}")), content)
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise ArtifactError(f"{path} was not packed whole: {error}") from error
    return packed.getvalue()


def _stays_within(name: str, member: tarfile.TarInfo) -> bool:
    reached = name
    if member.issym():
        # With every `..` at its start, a target climbs through real folders alone.
        if name == "." or ".." in member.linkname.lstrip("./").split("/"):
            return False
        reached = posixpath.normpath(posixpath.join(posixpath.dirname(name), member.linkname))
    elif member.type not in (tarfile.REGTYPE, tarfile.DIRTYPE):
        return False
    return not {name.split("/")[0], reached.split("/")[0]} & {"", ".."}


def _plain(member: tarfile.TarInfo, path: str) -> tarfile.TarInfo:
    plain = tarfile.TarInfo(path.lstrip("/"))
    plain.type, plain.mtime = member.type, member.mtime
    plain.linkname = posixpath.normpath(member.linkname) if member.issym() else ""
    plain.size = member.size if member.isreg() else 0
    plain.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    return plain


async def lay_down(workspace: Workspace, archives: dict[str, bytes]) -> None:
    """Put each artifact in the place of what the image has there."""
    for path, archive in archives.items():
        try:
            await workspace.write(_ARCHIVE, archive)
        except OSError as error:
            raise ArtifactError(f"{path} could not be copied: {error}") from error
        # A mount stays, though emptied.
        clear = f"find {shlex.quote(path)} -mindepth 1 -delete 2>/dev/null"
        unpack = f"tar xf {_ARCHIVE} --no-same-owner --keep-directory-symlink -C / && rm {_ARCHIVE}"
        done = await workspace.run_apart(own_script(f"{clear}; {unpack}"), SETUP_SECONDS)
        if done.exit_code != 0:
            raise ArtifactError(f"{path} could not be unpacked: {done.output.strip()}")
