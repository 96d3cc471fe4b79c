"""Tells what the agent wrote from what a formatter, generator or package manager did."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from posixpath import basename

from planmeter.events import FileChange, StepEnded
from planmeter.metrics.view import CallRecord, EpisodeView
from planmeter.paths import is_code, is_generated, names_file
from planmeter.plans.extract.programs import launched, runs
from planmeter.plans.scope.commands import (
    Purpose,
    is_interpreter,
    manifests,
    only_deletes,
    purpose,
    written_paths,
)
from planmeter.syntax.bash import SimpleCommand, simple_commands

HEADER_LINES = 8

_GENERATED_HEADER = re.compile(
    r"\s*(?:#|//|/?\*|<!--|--|\"\"\")(?:.*@generated|.*generated.*do not (?:edit|modify)"
    r"|\W*(?:this (?:file|code) (?:is|was|has been) )?"
    r"auto(?:matically |-)?generated(?: by| from| file|\W*$))",
    re.IGNORECASE,
)


_VENDORED = re.compile(r"(?:^|/)(?:vendor|\.yarn|Pods)/|(?:^|/)\.pnp\.")
_RELATIVE_PATH = re.compile(r"(?!\.\./)[\w.-]+/[\w./-]+")
_RECIPES = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(
    ("npm", "pnpm", "yarn", "bun"), "package.json"
)
_TOOLS: tuple[Purpose, ...] = ("generator", "builder", "formatter", "installer", "check")


@dataclass
class Cause:
    """The calls of one step, as far as they tell how its changes came about."""

    calls: list[CallRecord]
    own_files: Mapping[
        str, int
    ]  # the name of each file that the agent wrote, and when it first did
    position: int

    @cached_property
    def commands(self) -> list[SimpleCommand]:
        lines = (call.target for call in self.calls if call.called.kind == "shell")
        return [command for line in lines for command in simple_commands(line)]

    @cached_property
    def purposes(self) -> set[Purpose]:
        return set(map(purpose, self.commands))

    def commands_for(self, *purposes: Purpose) -> list[SimpleCommand]:
        return [command for command in self.commands if purpose(command) in purposes]

    @cached_property
    def typed_names(self) -> set[str]:
        """The names of the files that the agent wrote with a tool or a redirection."""
        written = [call.called for call in self.calls if call.called.kind in ("write", "other")]
        names = {basename(called.target) for called in written}
        for called in written:
            arguments = str(called.arguments)
            if "*** Begin Patch" in arguments:  # one call, many files
                names.update(re.findall(r"[\w.-]+", arguments.replace("\\n", " ")))
        for command in self.commands_for("editor", "program"):
            names.update(map(basename, command.outputs))
        return names

    def is_written_by_a_call(self, path: str) -> bool:
        """Whether a tool other than the shell was given the file."""
        others = (call.called for call in self.calls if call.called.kind in ("write", "other"))
        return any(basename(called.target) == basename(path) for called in others)

    @cached_property
    def blind_editors(self) -> list[SimpleCommand]:
        """The commands that may have put the agent's words in any file, for all that they tell."""
        editors = [one for one in self.commands_for("editor") if not _names_its_files(one)]
        return editors + list(filter(self._runs_own_script, self.commands_for("program")))

    def _runs_own_script(self, command: SimpleCommand) -> bool:
        script = _script_of(command)
        return script.startswith("/tmp/") or (
            self.own_files.get(basename(script), inf) <= self.position
        )

    def is_by_a_script(self, change: FileChange) -> bool:
        """Whether only a script or target of the repository's, of any name, can have edited it."""
        if change.status != "modified" or "program" not in self.purposes:
            return False
        if self.blind_editors or self.is_typed(change):
            return False
        return all(map(self._starts_a_script, self.commands_for("program")))

    def _starts_a_script(self, command: SimpleCommand) -> bool:
        """Once the agent has edited a runner's recipes, a target may hold its own words."""
        words = launched(command)
        if runs("runner", " ".join(words)):
            return self.own_files.get(_RECIPES.get(words[0], ""), inf) > self.position
        return _RELATIVE_PATH.fullmatch(_script_of(command)) is not None

    @cached_property
    def _edited_paths(self) -> list[tuple[str, bool]]:
        """The files, folders and globs that plain commands change, and whether they only delete."""
        return [
            (path.replace("../", ""), only_deletes(command))
            for command in self.commands_for("editor")
            for path in written_paths(command)
        ]

    def is_typed(self, change: FileChange) -> bool:
        """Whether the agent made a change with a tool, or with a command that names the file."""
        if basename(change.path) in self.typed_names:
            return True
        return any(
            target == "." or names_file(target, change.path)
            for target, deletes in self._edited_paths
            if change.status == "deleted" or not deletes
        )

    def tools_for(self, change: FileChange) -> list[SimpleCommand]:
        """The formatters, generators, builds and package managers that may have made a change."""
        installers = self.commands_for("installer")
        recording = [one for one in installers if basename(change.path) in manifests(one)]
        if recording:
            return recording
        able = [kind for kind in _TOOLS if kind != "check" and _can_make(kind, change)]
        return self.commands_for(*able)

    def tool_behind(self, change: FileChange) -> Purpose | None:
        """The kind of program that alone can have made a change, if there is one."""
        able = (kind for kind in _TOOLS if kind in self.purposes and _can_make(kind, change))
        kind = next(able, None)
        if not kind or self.blind_editors or self.is_typed(change):
            return None
        # A program that runs beside a generator or a build is there to try its output.
        if "program" in self.purposes and kind not in ("generator", "builder"):
            return None
        return kind


def _script_of(command: SimpleCommand) -> str:
    """The program that a command starts, or the file that it gives to an interpreter."""
    program, *arguments = launched(command)
    if is_interpreter(program):
        return next((word for word in arguments if not word.startswith("-")), "")
    return program


def _can_make(tool: Purpose, change: FileChange) -> bool:
    if tool in ("generator", "builder"):
        return True
    if tool == "formatter":
        return change.status == "modified"
    if tool == "installer" and _VENDORED.search(change.path):
        return True
    return not is_code(change.path)


def _names_its_files(command: SimpleCommand) -> bool:
    """Whether a command says which files it changes, and runs no code of the agent's."""
    program = launched(command)[0]
    if is_interpreter(program) and program != "perl":
        return False
    paths = [path for path in written_paths(command) if path != "/dev/null"]
    if program in ("git", "patch", "xargs") and command.outputs:
        return command.words[1:2] in (("diff",), ("show",), ("log",), ("status",))
    return bool(paths) and not any(re.search(r"[?$`{]", path) for path in paths)


def find_causes(episode: EpisodeView) -> dict[int, Cause]:
    """The cause of each step that changed a file, by its position in the timeline."""
    causes = {}
    own_files: dict[str, int] = {}
    calls: list[CallRecord] = []
    for position, entry in enumerate(episode.timeline):
        if type(entry) is CallRecord and not entry.called.fault:
            calls.append(entry)
        elif type(entry) is StepEnded:
            if entry.changes:
                causes[position] = Cause(calls, own_files, position)
                for name in causes[position].typed_names:
                    own_files.setdefault(name, position)
            calls = []
    return causes


def find_generated(episode: EpisodeView) -> set[str]:
    """The lock files, reports and generated code, known by their names or their first lines."""
    changes = [change for step in episode.all(StepEnded) for change in step.changes]
    first_changes = {change.path: change for change in reversed(changes)}
    return {path for path, change in first_changes.items() if _shows_it_is_generated(change)}


def _shows_it_is_generated(change: FileChange) -> bool:
    if is_generated(change.path):
        return True
    head = (change.after or change.before or "")[:2000].splitlines()
    if not head and change.status == "created":
        head = change.added
    return any(_GENERATED_HEADER.match(line[:200]) for line in head[:HEADER_LINES])
