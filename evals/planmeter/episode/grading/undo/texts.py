"""Files as text, which encodes back to the same bytes."""

from collections.abc import Iterator, Mapping

from planmeter.sandbox.protocol import File, Overlay
from planmeter.sandbox.shell.init_shell import decode
from planmeter.tasks.task import Task


def original_text(task: Task, path: str) -> str | None:
    content = task.fixture.original(path)
    return None if content is None else decode(content)


def text_of(file: File | None) -> str | None:
    """A file's text. A deleted file and a link have none."""
    if file is None or file.link:
        return None
    return decode(file.content)


class Texts(Mapping[str, str]):
    """The repository's files with some changes, read on demand. A changed link is empty."""

    def __init__(self, task: Task, changes: Overlay) -> None:
        self._task, self._changes = task, changes
        self._paths = {path for path in (*task.fixture.files, *changes) if changes.get(path, True)}

    def __getitem__(self, path: str) -> str:
        if path not in self._paths:
            raise KeyError(path)
        if path in self._changes:
            return text_of(self._changes[path]) or ""
        return original_text(self._task, path) or ""

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._paths))

    def __len__(self) -> int:
        return len(self._paths)
