"""The variables, limits and directory with which each program in a sandbox starts."""

from collections.abc import Mapping
from shlex import quote

from planmeter.sandbox.backends.backend import HOME, SYSTEM_PATH, TOOLCHAIN, TOOLS
from planmeter.sandbox.build.snapshot import EPOCH
from planmeter.sandbox.shell.init_shell import BASH, words
from planmeter.sandbox.system.image import RootImage

OWN_PROGRAMS_FIRST = f"PATH={TOOLS}/bin:{SYSTEM_PATH}:$PATH"
_GIT = {"NAME": "agent", "EMAIL": "agent@localhost", "DATE": f"{EPOCH} +0000"}
_EVERYWHERE = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    # Python trusts bytecode if the source has the same size and second, which hides a quick edit.
    "PYTHONDONTWRITEBYTECODE": "1",
    # The order of a set, or of a shuffled suite, must not decide a grade.
    "PYTHONHASHSEED": "0",
    "PERL_HASH_SEED": "0",
    "PERL_PERTURB_KEYS": "0",
}
# An image's tests were proven without these, and some would fail with them.
_WITHOUT_IMAGE = {
    "PATH": f"{TOOLCHAIN}/bin:{SYSTEM_PATH}",
    "HOME": HOME,
    "USER": "agent",
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    **{
        f"GIT_{role}_{name}": value
        for role in ("AUTHOR", "COMMITTER")
        for name, value in _GIT.items()
    },
    "SOURCE_DATE_EPOCH": str(EPOCH),  # bytecode that is compiled on purpose is checked by hash
}


def variables_of(own: Mapping[str, str], image: RootImage | None = None) -> dict[str, str]:
    """Return all variables, of which a fixture's `own` win."""
    if image is None:
        return _EVERYWHERE | _WITHOUT_IMAGE | dict(own)
    variables = _EVERYWHERE | {"APT_CONFIG": f"{TOOLS}/apt.conf"} | image.variables() | dict(own)
    # Last, so that they stand in only for what the image lacks.
    return variables | {"PATH": f"{variables['PATH']}:{TOOLS}/bin"}


def preamble(variables: Mapping[str, str], processes: int | None, workdir: str) -> str:
    """Return the shell code that comes before each program of the agent's or the fixture's.

    The program must be started with `bash` or `exec`.
    """
    pairs = {name: f"{name}={value}" for name, value in variables.items()}
    odd = [pairs.pop(name) for name in variables if not (name.isascii() and name.isidentifier())]
    limit = f"ulimit -u {processes} 2>/dev/null; " if processes else ""
    script = f"export {words(pairs.values())}; ulimit -c 0; {limit}cd {quote(workdir)}"
    if not odd:
        return script
    # Bash cannot set a name such as discovery.type, but hands on those that it was started with.
    env = words(["env", *odd])
    return f'{script}; bash() {{ {env} bash "$@"; }}; exec() {{ builtin exec {env} "$@"; }}'


def own_script(script: str) -> str:
    """Wrap a script of planmeter's, so that it gets our programs and none of a task's variables.

    An image's own `tar` or `find` may be BusyBox's, which lacks options.
    """
    bash = words([*BASH, f"export PATH=$1; {script}", "bash"])
    return f'({OWN_PROGRAMS_FIRST}; exec -c {bash} "$PATH")'
