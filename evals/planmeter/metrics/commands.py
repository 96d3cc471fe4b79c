"""The files that an agent's shell command prints, and the program that it starts."""

import re

from planmeter.plans.extract.programs import launched, runs
from planmeter.plans.scope.commands import in_repository, written_paths
from planmeter.syntax.bash import SimpleCommand, simple_commands

_PRINTERS = ("cat", "head", "tail", "nl", "sed")


def printed_files(command: str) -> list[str]:
    """The files that a command such as `cat` or `sed -n` prints, where their paths are plain."""
    if not any(printer in command for printer in _PRINTERS):
        return []
    if "<<" in command or any(map(_writes, simple_commands(command))):
        return []  # what it prints, it may have just changed
    files: list[str] = []
    for simple in simple_commands(command):
        program, *words = simple.words or ("",)
        if program not in _PRINTERS or simple.outputs or simple.substituted:
            continue
        operands = [word for word in words if word[:1] not in "-+" and not word.isdigit()]
        if program == "sed":
            if "-n" not in words:
                continue
            operands = operands[1:]
        plain = [word for word in operands if not re.search(r"[$*?`{]", word)]
        files += [in_repository(simple.path(word)) for word in plain]
    return files


def _writes(simple: SimpleCommand) -> bool:
    return any(path != "/dev/null" for path in written_paths(simple))


def first_program(command: str) -> str:
    """The first program that a command line starts, without launchers and the like of `cd`."""
    programs = (launched(simple)[0] for simple in simple_commands(command) if simple.words)
    return next((in_repository(program) for program in programs if not runs("setup", program)), "")
