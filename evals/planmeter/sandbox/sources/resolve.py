"""Settles where an environment's system, repository and working directory come from."""

import posixpath
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from planmeter.errors import InputError
from planmeter.events import WORKSPACE
from planmeter.sandbox.backends.backend import (
    INSTALLED,
    INSTALLED_FILES,
    INSTALLED_HOME,
    PROJECT,
    SHARE,
    TOOLCHAIN,
    TOOLS,
)
from planmeter.sandbox.build.cache import build_once, cache_entry
from planmeter.sandbox.build.steps import Start
from planmeter.sandbox.protocol import Commit, Environment
from planmeter.sandbox.sources.checkout import check_out, files_of
from planmeter.sandbox.sources.dockerfile import build_from, is_dockerfile
from planmeter.sandbox.system.image import RootImage

_CACHE_FORMAT = 3
# A working directory is a mount of its own. It may not lie in the first of these, nor hold any.
_OURS = (SHARE, TOOLS, TOOLCHAIN, PROJECT, INSTALLED, INSTALLED_HOME)
_CLOSED = ("/proc", "/dev", "/sys", "/run", "/plans", *_OURS)
_NEEDED = (*_CLOSED, INSTALLED_FILES, "/tmp", "/etc", "/bin", "/lib", "/usr/bin")
_HOSTS = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64")  # read-only without an image


@dataclass(frozen=True)
class Resolved:
    environment: Environment  # with its files on this machine, and its working directory
    image: RootImage | None = None
    checkout: Path | None = None  # the cache's entry, unless the repository is a folder
    installed: Path | None = None  # what the image installed in its working directory


async def resolve(environment: Environment, start: Start, owner: int | None) -> Resolved:
    """Fetch what the environment names. Cheap once done. Raises InputError."""
    checkout = installed = None
    if environment.commit:
        commit = environment.commit
        checkout = await _checkout(commit, f"The commit {commit.id}", [commit.id], start, owner)
        environment = _at(checkout, environment)
    reference = environment.image
    if is_dockerfile(reference):
        reference = await build_from(environment)
    image = await _pull(reference, environment.user) if reference else None
    workdir = _workdir(environment, image)
    environment = replace(environment, workdir=workdir)
    if image:
        _require_top(image, workdir)
        source = image.on_host(workdir)
        if environment.in_image or any(source.glob("*")):
            name = f"{workdir} in the image {image.name}"
            copied = await _checkout(source, name, [image.digest, workdir], start, owner)
            installed = copied / "installed"
            if environment.in_image:
                checkout, environment = copied, _at(copied, environment)
    return Resolved(environment, image, checkout, installed)


def _at(checkout: Path, environment: Environment) -> Environment:
    return replace(environment, repo=checkout / "share/repo", files=files_of(checkout))


def entries_of(commit: Commit, owner: int | None) -> list[Path]:
    """The entries of the cache that a commit is fetched and checked out into."""
    return [cache_entry("clones", commit.url), _checkout_entry([commit.id], owner)]


def _checkout_entry(key: list[str], owner: int | None) -> Path:
    return cache_entry("checkouts", _CACHE_FORMAT, owner, key)


async def _checkout(
    source: Path | Commit, name: str, key: list[str], start: Start, owner: int | None
) -> Path:
    folder = _checkout_entry(key, owner)
    try:
        return await build_once(folder, partial(check_out, source, start, owner), keep_modes=True)
    except InputError as error:
        raise InputError(f"{name} cannot be used: {error}") from error


async def _pull(reference: str, user: str) -> RootImage:
    from planmeter.sandbox.images.store import pull

    found = await pull(reference)
    image = RootImage(reference, found.digest, found.root, found.env, found.workdir, found.user)
    if not image.on_host("/bin/sh").is_file():
        raise InputError(f"The image {reference} cannot be used: it has no /bin/sh.")
    replace(image, user=user or image.user).account()  # refuses a user whom the image does not know
    return image


def _workdir(environment: Environment, image: RootImage | None) -> str:
    workdir = environment.workdir
    if image:
        workdir = image.real_path(workdir or image.workdir)
        if workdir == "/" and not environment.workdir:
            if environment.in_image:
                raise InputError(
                    f"The image {image.name} names no working directory. "
                    "Give the folder of its repository as `workdir`."
                )
            workdir = image.real_path(WORKSPACE)
    path = PurePosixPath(workdir)
    closed = _CLOSED if image else (*_CLOSED, *_HOSTS)
    clashes = [other for other in closed if path.is_relative_to(other)]
    clashes += [other for other in _NEEDED if PurePosixPath(other).is_relative_to(path)]
    if clashes:
        raise InputError(
            f"{workdir} cannot be the working directory, since the sandbox needs {clashes[0]}. "
            "Give another `workdir`, such as /app."
        )
    if image and image.on_host(workdir).is_file():
        raise InputError(f"{workdir} is a file in the image {image.name}, and no folder.")
    return workdir


def _require_top(image: RootImage, workdir: str) -> None:
    """Refuse a part of a repository, whose later history would stay in sight."""
    for above in map(str, PurePosixPath(workdir).parents):
        if image.on_host(posixpath.join(above, ".git")).exists():
            raise InputError(
                f"In the image {image.name}, {workdir} lies within the git repository {above}. "
                "Give that as `workdir`."
            )
