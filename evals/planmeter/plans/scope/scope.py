"""Whether a plan covers a change, by name or through its reach."""

import re
from functools import cached_property
from posixpath import basename, dirname

from planmeter.events import FileChange, FileStatus
from planmeter.paths import is_changelog, is_contents, is_document, is_test
from planmeter.plans.extract.files.mentions import FileIndex, repository_index
from planmeter.plans.extract.programs import runs
from planmeter.plans.plan import Plan
from planmeter.plans.scope import commands
from planmeter.plans.scope.descriptions import Descriptions
from planmeter.plans.scope.paths import PathSet
from planmeter.plans.scope.renames import Renaming
from planmeter.syntax.bash import SimpleCommand

_DEFINITION = re.compile(r"\s*(?:async def|def|class) ")
_PACKAGE_MARKS = ("__init__.py", "py.typed", ".gitkeep")
_KINDS = {
    "tests": is_test,
    "documents": is_document,
    "page": is_contents,  # which must list the new page
    "changelog": is_changelog,
}


class Scope:
    """What a plan says that it will change."""

    def __init__(self, plan: Plan) -> None:
        repository, reach = repository_index(plan.repository), plan.reach
        self._plan = plan
        self._listed = FileIndex(plan.files)
        self._named = PathSet(plan.files, repository)
        self._spared = PathSet(reach.spared, repository)
        self._may_change = PathSet(reach.changed, repository)
        self._may_create = PathSet(reach.created, repository)
        self._renames = reach.renames
        self._renaming = Renaming(reach.renames)
        self._commands = set(reach.commands)
        self._kinds = [_KINDS[kind] for kind in reach.kinds]

    def covers(self, change: FileChange) -> bool:
        if change.path in self._named:
            return True
        if change.path in self._spared:
            return False
        if change.status == "created" and self._creates(change):
            return True
        if change.status != "deleted" and any(is_kind(change.path) for is_kind in self._kinds):
            return True
        return change.path in self._may_change or self._renaming.explains(change)

    def describes(self, change: FileChange) -> bool:
        """Whether the plan speaks of a change, though not by its path."""
        return change.path not in self._spared and self._descriptions.cover(change)

    @cached_property
    def _descriptions(self) -> Descriptions:
        return Descriptions(self._plan)

    def admits(self, path: str, original: str | None) -> bool:
        """Whether the plan may cover a change to this file, whose new text is not known."""
        status: FileStatus = "created" if original is None else "modified"
        if self.covers(FileChange(path=path, status=status)):
            return True
        if original is None or path in self._spared:
            return False
        old_names = {basename(old.rstrip("/")).removesuffix(".py") for old, _ in self._renames}
        return any(name in original for name in old_names if name)

    def orders(self, command: SimpleCommand) -> bool:
        """Whether the plan gives this command, whatever its launcher and options."""
        gist = commands.gist(command)
        if gist in self._commands:
            return True
        if gist[0] != "formatter":
            return False
        # A formatter that the plan gives no path may be run on any. `make format` may be any.
        if any(one[0] == "formatter" and runs("runner", one[1]) for one in self._commands):
            return True
        length = 3 if gist[2:3] in (("format",), ("fmt",), ("check",)) else 2
        return gist[:length] in self._commands

    def _creates(self, change: FileChange) -> bool:
        """Whether a new file is called for, if only to make a package of a planned folder."""
        if change.path in self._may_create:
            return True
        if "page" in self._plan.reach.kinds and is_document(change.path) and dirname(change.path):
            return True
        is_mark = basename(change.path) in _PACKAGE_MARKS
        if not is_mark or any(map(_DEFINITION.match, change.added)):
            return False
        return dirname(change.path) in self._listed.folders
