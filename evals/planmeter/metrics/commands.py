"""The files that an agent's call prints or writes, and the program that it starts."""

import re

from planmeter.metrics.view import CallRecord
from planmeter.plans.extract.programs import launched, runs
from planmeter.plans.scope.commands import in_repository, written_paths
from planmeter.syntax.bash import SimpleCommand, simple_commands

_PRINTERS = ("cat", "head", "tail", "nl", "sed")


def printed_files(command: str) -> list[str]:
    """The files that a command such as `cat` or `sed -n` prints, where their paths are plain."""
    if not any(printer in command for printer in _PRINTERS):
        return []
    if "<<" in command or any(map(_written, simple_commands(command))):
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


def written_files(call: CallRecord) -> list[str]:
    """The files that a call says it wrote, which may lie where no step records a change."""
    if not call.worked:
        return []
    if call.called.kind == "shell":
        return [path for simple in simple_commands(call.target) for path in _written(simple)]
    return [call.target] if call.called.kind == "write" else []


def _written(simple: SimpleCommand) -> list[str]:
    return [path for path in written_paths(simple) if path != "/dev/null"]


def first_program(command: str) -> str:
    """The first program that a command line starts, without launchers and the like of `cd`."""
    programs = (launched(simple)[0] for simple in simple_commands(command) if simple.words)
    return next((in_repository(program) for program in programs if not runs("setup", program)), "")
