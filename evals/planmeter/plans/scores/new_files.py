"""Where a plan puts the work that a solution puts in new files.

A new file's name is the author's choice, so another sound layout earns as much as the solution's.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from posixpath import basename, commonpath, dirname, splitext
from typing import NamedTuple

from planmeter.events import FileFootprint
from planmeter.paths import is_source, is_test, names_file
from planmeter.plans.extract.files.mentions import repository_index
from planmeter.plans.plan import Plan, Target


class StandIn(NamedTuple):
    path: str
    line: int


def stand_ins(
    plan: Plan, created: Sequence[FileFootprint], named: Mapping[str, int], *, anywhere: bool
) -> dict[str, StandIn]:
    """The planned file that stands for each of a solution's new files, where there is one.

    It has the same path, or else is to hold a name that the new file defines, or else is a new file
    of that type in that folder, or `anywhere`. By its place alone, a file stands for just one.
    """
    repository = repository_index(plan.repository)
    kept = [one for one in plan.targets if one.action != "remove" and not is_test(one.path)]
    new = [one for one in kept if one.action == "create" and one.path not in repository.paths]
    found = {}
    for file in created:
        same = (one for one in kept if splitext(one.path)[1] and names_file(one.path, file.path))
        target = next(same, None) or _holder(plan, file, _alike(kept, file), named)
        if target:
            found[file.path] = StandIn(target.path, target.line)
    for file in sorted(created, key=lambda one: -one.lines):
        used = {one.path for one in found.values()}
        free = (one for one in _alike(new, file) if one.path not in used)
        target = next((one for one in free if anywhere or _is_near(one.path, file.path)), None)
        if target:
            found.setdefault(file.path, StandIn(target.path, target.line))
    return found


def in_the_package(
    plan: Plan, code: Sequence[FileFootprint], named: Mapping[str, int], taken: Collection[str]
) -> dict[str, StandIn]:
    """The planned file that stands for each Go file to which a solution only adds definitions.

    A package is one namespace, so any of its files can hold them. A `taken` one needs their name.
    """
    found: dict[str, StandIn] = {}
    for file in code:
        only_gains = len(code) == 1 if file.gains is None else bool(file.gains)
        is_edited = file.status == "modified" and file.path.endswith(".go")
        if not (is_edited and only_gains) or file.symbols or file.path in plan.first_lines:
            continue
        used = {*taken, *(one.path for one in found.values())}
        beside = [
            one
            for one in plan.targets
            if dirname(one.path) == dirname(file.path)
            and (one.path not in used or not named.keys().isdisjoint(file.gains or ()))
        ]
        as_new = file.model_copy(update={"symbols": file.gains or {}})
        found |= stand_ins(replace(plan, targets=tuple(beside)), [as_new], named, anywhere=False)
    return found


def _alike(targets: Iterable[Target], file: FileFootprint) -> Iterator[Target]:
    """The planned files of the same type, and the planned folders that would hold the file."""
    for one in targets:
        is_same_type = splitext(one.path)[1] == splitext(file.path)[1]
        is_its_folder = one.path.rstrip("/") == dirname(file.path)
        if is_source(one.path) == is_source(file.path) and (is_same_type or is_its_folder):
            yield one


def _holder(
    plan: Plan, file: FileFootprint, targets: Iterable[Target], named: Mapping[str, int]
) -> Target | None:
    """The file under which the plan first gives a name that the solution's file defines.

    A file that exists must stand in the name's own step, since any plan may repeat a task's names.
    """
    lines = [named[name] for name in file.symbols if name in named]
    if not lines:
        return None
    first = min(lines)
    steps = (step for step in plan.steps if step.line <= first <= step.last_line)
    beside = {path for step in steps for path in step.files}
    able = (one for one in targets if one.action == "create" or one.path in beside)
    return min(able, key=lambda one: (one.line > first, abs(first - one.line)), default=None)


def _is_near(planned: str, path: str) -> bool:
    """Whether the names are the same, or one file lies in or below the other's folder."""
    folders = dirname(planned).lstrip("/"), dirname(path).lstrip("/")
    return basename(planned) == basename(path) or commonpath(folders) in folders
