"""An image as a sandbox's system: its files, its user and its variables."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from planmeter.errors import InputError
from planmeter.paths import parents

_MAX_LINKS = 40  # as in Linux
_VARIABLE = re.compile(r"\w[\w.-]*")
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"  # as Docker's


@dataclass(frozen=True)
class RootImage:
    """An unpacked image. Its links are a stranger's, so the host follows them only within it."""

    name: str
    digest: str
    root: Path
    env: tuple[tuple[str, str], ...]
    workdir: str  # this and `user` are empty where the image names none
    user: str

    def real_path(self, path: str) -> str:
        """Resolve the links in a path as a process inside would. It need not exist."""
        found, ahead = "/", path.split("/")[::-1]
        links = 0
        while ahead:
            step = posixpath.normpath(posixpath.join(found, ahead.pop()))
            if not os.path.islink(f"{self.root}{step}"):
                found = step
                continue
            links += 1
            if links > _MAX_LINKS:
                raise InputError(f"In the image {self.name}, {path} is a loop of links.")
            target = os.readlink(f"{self.root}{step}")
            ahead += target.split("/")[::-1]
            if target.startswith("/"):
                found = "/"
        return found

    def on_host(self, path: str) -> Path:
        """Where the file or folder that a path leads to lies on this machine."""
        return Path(f"{self.root}{self.real_path(path)}")

    def is_plain_folder(self, path: str) -> bool:
        """Whether the path is a folder, with no link on the way to it."""
        return self.real_path(path) == path and self.on_host(path).is_dir()

    def require_mountable(self, targets: Iterable[str]) -> None:
        """Refuse to mount through a link, which could lead the making of a folder to the host."""
        for target in targets:
            for path in (*parents(target.lstrip("/")), target.lstrip("/")):
                if os.path.islink(self.root / path):
                    raise InputError(
                        f"The image {self.name} cannot be used: planmeter mounts {target}, "
                        f"and /{path} is a link there."
                    )

    def account(self) -> "ImageUser":
        """Look the image's user up, as a container engine does."""
        user, _, group = self.user.partition(":")
        user = user or "0"
        row = self._row("/etc/passwd", "0" if user == "root" else user)
        if row is None and user != "root" and not user.isdecimal():
            raise InputError(f"The image {self.name} runs as '{user}', whom it does not know.")
        if row is None:
            number = user.replace("root", "0")
            row = [user, "", number, "0", "", "/root" if number == "0" else "/"]
        group_row = self._row("/etc/group", group) if group else None
        gid = group_row[2] if group_row else group
        return ImageUser(int(row[2]), int(gid if gid.isdecimal() else row[3] or 0), row[5] or "/")

    def variables(self) -> dict[str, str]:
        """The variables that a container of the image would start with."""
        own = {name: value for name, value in self.env if _VARIABLE.fullmatch(name)}
        return {"PATH": _DEFAULT_PATH, "HOME": self.account().home} | own

    def _row(self, table: str, name: str) -> list[str] | None:
        file = self.on_host(table)
        text = file.read_text("utf-8", "replace") if file.is_file() else ""
        for line in text.splitlines():
            row = (line + "::::::").split(":")
            if name in (row[0], row[2]) and row[2].isdecimal():
                return row
        return None


@dataclass(frozen=True)
class ImageUser:
    uid: int
    gid: int
    home: str
