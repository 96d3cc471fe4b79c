"""A piece of work from a history, split into its tests and its solution."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from planmeter.authoring.history.git import Blob, CommitSpan, History
from planmeter.authoring.history.inline_tests import InlineTests, inline_tests_of, patch_for
from planmeter.authoring.history.kinds import kind_of
from planmeter.authoring.new_task import UnsuitableError
from planmeter.authoring.prompts.edit import EditedFile
from planmeter.authoring.prompts.message import message_of, named_in, title_of
from planmeter.episode.grading.guard.selection import is_runnable
from planmeter.paths import is_code, is_generated, is_source
from planmeter.sandbox.protocol import File
from planmeter.syntax.symbols import definitions
from planmeter.tasks.patch import excess_of
from planmeter.tasks.roles import tests_among
from planmeter.tasks.tree import require_few_enough

MAX_CHANGED_FILES = 300


@dataclass(frozen=True)
class Change:
    history: History
    commit: str
    parent: str
    before: dict[str, Blob]
    after: dict[str, Blob]
    tests: list[str]
    solution: list[str]

    @classmethod
    def of(cls, history: History, span: CommitSpan) -> "Change":
        """Raises UnsuitableError if no task can be made of the work."""
        if not span.parent:
            raise UnsuitableError(
                "It has no parent: it is the first commit, or the clone is shallow."
            )
        before, after = history.files(span.parent), history.files(span.commit)
        require_few_enough(len(before), history.top)
        changed = sorted(
            path for path in before.keys() | after.keys() if before.get(path) != after.get(path)
        )
        if len(changed) > MAX_CHANGED_FILES:
            raise UnsuitableError(
                f"It changes {len(changed)} files, more than the limit of {MAX_CHANGED_FILES}."
            )
        blobs = before | after
        with history.reader() as read:
            tests = sorted(tests_among(changed, blobs, lambda path: read(path, blobs[path])))
        solution = sorted(set(changed) - set(tests))
        change = cls(history, span.commit, span.parent, before, after, tests, solution)
        change._require_suitable()
        return change

    def _require_suitable(self) -> None:
        if not (self.after.keys() & self.tests or self.inline):
            raise UnsuitableError("It adds or changes no test, so nothing could grade it.")
        if not self.solution:
            raise UnsuitableError("It changes only tests, so there is nothing to solve.")
        excess = excess_of(self.patch)
        if excess:
            raise UnsuitableError(f"Its solution {excess}.")

    @cached_property
    def inline(self) -> dict[str, InlineTests]:
        """The source files in which the work changes tests too."""
        found = {}
        for path in self.solution:
            if path.endswith(".rs"):
                sides = [self.history.content(side.get(path)) for side in (self.before, self.after)]
                found[path] = inline_tests_of(path, sides[0], sides[1])
        return {path: tests for path, tests in found.items() if tests}

    @cached_property
    def patch(self) -> bytes:
        patch = self.history.patch(self.parent, self.commit, without=[*self.tests, *self.inline])
        for path, inline in self.inline.items():
            before = self.history.content(self.before[path]) if path in self.before else None
            patch += patch_for(path, before, inline.source)
        return patch

    def runnable(self, test_command: str) -> list[str]:
        """Return the test files that the command can be told to run, or none if all must run."""
        if self.inline:
            return []
        kept = [path for path in self.tests if path in self.after]
        named = [path for path in kept if is_runnable(test_command, path)]
        mixins = {name for path in kept if path not in named for name in self._test_classes(path)}
        if not (named and mixins):
            return named
        with self.history.reader() as read:
            heirs = [
                path
                for path, blob in self.after.items()
                if is_runnable(test_command, path)
                and named_in(read(path, blob).decode(errors="replace"), mixins)
            ]
        return sorted({*named, *heirs})

    def _test_classes(self, path: str) -> list[str]:
        """A helper's classes whose tests the work changes. They run where they are inherited."""
        if not is_code(path):
            return []
        edit = self.edit(path)
        return [
            one.parent
            for one in definitions(path, edit.after)
            if one.kind == "method"
            and one.name.startswith("test")
            and not set(range(one.first_line - 1, one.last_line)).isdisjoint(edit.added_lines)
        ]

    def write_hidden(self, folder: Path) -> None:
        files = {path: self.after[path] for path in self.tests if path in self.after}
        self.history.export(files, folder)
        for inline in self.inline.values():
            File(inline.tests).write(folder / inline.hidden_path)

    @cached_property
    def message(self) -> str:
        """What the work's commits say of it, without trailers."""
        return message_of(self.history.log("--topo-order", self.commit, f"^{self.parent}"))

    @property
    def kind(self) -> str:
        return kind_of(title_of(self.message), self.solution)

    @cached_property
    def source_edits(self) -> list[EditedFile]:
        """The solution, without its documents and what programs wrote."""
        paths = [path for path in self.solution if is_source(path) and not is_generated(path)]
        return [self.edit(path) for path in paths]

    @cached_property
    def test_edits(self) -> list[EditedFile]:
        edits = [self.edit(path) for path in self.tests if path in self.after]
        for path, inline in self.inline.items():
            old = inline_tests_of(path, b"", self.history.content(self.before.get(path)))
            before = old.tests.decode(errors="replace") if old else ""
            edits.append(EditedFile(path, before, inline.tests.decode(errors="replace")))
        return edits

    def edit(self, path: str) -> EditedFile:
        before = self.history.text(self.before.get(path))
        if path in self.inline:
            return EditedFile(path, before, self.inline[path].source.decode(errors="replace"))
        return EditedFile(path, before, self.history.text(self.after.get(path)))
