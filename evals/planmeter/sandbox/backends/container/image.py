"""Controls a container in which a task's own image is the root.

The container itself is of the usual image. It lays an overlay on the cache's copy of the task's,
as bubblewrap does. So the engine stores no second copy, writes are capped, and only trusted
programs ever hold the container's privileges.
"""

from collections.abc import Sequence
from pathlib import Path

from planmeter.sandbox.backends.backend import CPUS, NETWORK_FILES, SHARE, WRITTEN, Caps, Layout
from planmeter.sandbox.backends.container.backend import ContainerBackend
from planmeter.sandbox.images.manifest import architecture
from planmeter.sandbox.shell.init_shell import BASH, words
from planmeter.sandbox.system.image import RootImage

_LOWER = "/run/image/lower"
_LAYERS = "/run/image/layers"
_ROOT = f"{_LAYERS}/root"
_MOUNTS = "/run/image/mounts"
_PROGRAM = Path(__file__).with_name("enter_image.pl").read_text()
_ENTER = ["perl", "-e", _PROGRAM, architecture(), _ROOT]
_OVERLAY = f"""set -e; umask 022; cd {_LAYERS}; mkdir upper work root
layers=lowerdir={_LOWER},upperdir=upper,workdir=work
mount -t overlay overlay -o userxattr,nosuid,nodev,$layers root
show() {{ mkdir -p "root$2"; mount --rbind "$1" "root$2"; }}
mkdir -p root/tmp root/etc
show /proc /proc; show /dev /dev; [[ ! -d {CPUS} ]] || show {CPUS} {CPUS}
show upper {WRITTEN}; mount -o remount,bind,ro root{WRITTEN}"""


class ImageContainerBackend(ContainerBackend):
    def __init__(self, engine: str, layout: Layout, caps: Caps, image: RootImage) -> None:
        super().__init__(engine, layout, caps)
        self._image = image
        self._account = image.account()
        self._sized = [*layout.folders, WRITTEN]
        self._mounts = {SHARE: layout.share} if layout.share else {}
        self._mounts.update(layout.mounts)
        # The engine mounts them apart, where they can hide none of the container's own programs.
        targets = [*layout.folders, *self._mounts]
        self._outside = {target: f"{_MOUNTS}/{number}" for number, target in enumerate(targets)}
        self._repository = self._outside[layout.workdir]

    def engine_layout(self) -> Layout:
        """Return what the engine itself has to mount."""
        folders = {self._outside[at]: size for at, size in self._layout.folders.items()}
        mounts = {self._outside[at]: source for at, source in self._mounts.items()}
        return Layout(
            None,
            folders | {_LAYERS: self._layout.image_bytes},
            mounts | {_LOWER: self._image.root},
            network=self._layout.network,
        )

    async def mount_layers(self, kind: str, layers: Sequence[str]) -> list[str]:
        refused, status = await self._call_as_root(*_ENTER, kind, *layers)
        return list(layers) if status else refused.split()

    def _first_command(self) -> list[str]:
        """Put the root together. The layout has made sure that no mount goes through a link."""
        lines = [_OVERLAY]
        lines += [words(["show", source, target]) for target, source in self._outside.items()]
        for path in NETWORK_FILES:
            if self._image.real_path(path) == path:
                lines.append(f"[[ -e root{path} ]] || : >root{path}")
                lines.append(f"mount --bind {path} root{path}")
        folders = words(self._outside[folder] for folder in self._layout.folders)
        lines += [f"chown {self._account.uid}:{self._account.gid} {folders}", 'exec "$@"']
        return [*BASH, "\n".join(lines), "bash", *self._as_agent(self.init_shell.argv)]

    def _as_agent(self, argv: Sequence[str], folders: Sequence[str] = ()) -> list[str]:
        user = [str(self._account.uid), str(self._account.gid)]
        return [*_ENTER, "run", *user, self._layout.path, *argv]
