"""The scripts of a package.json that a check starts to judge the work, such as `lint`."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from planmeter.episode.grading.undo.linters.tools import LINTERS, judging_linters
from planmeter.episode.grading.undo.settings.formats import PARSE_ERRORS
from planmeter.sandbox.protocol import File

PACKAGE = "package.json"
_CALL = re.compile(r"\b(?:p?npm|yarn|run-[sp]|npm-run-all)\b([^;&|\n]*)")
_JUDGES = re.compile(
    r"lint|(?<!la)test|check(?!sum)|verif|validat|smoke|noEmit"
    r"|\b(?:ci|e2e|spec|jest|mocha|ava|tape?)\b"
)
_BUILDS_OR_SERVES = re.compile(
    r"(?:build|compile|bundle|prepare|start|serve|dev|gen|generate|install|setup|migrate)(?![a-z])"
)


def steps_of(package: bytes | None, commands: str) -> dict[str, str]:
    """The scripts that the commands reach and that try the code."""
    scripts = scripts_reached(package, commands)
    return {
        name: script
        for name, script in scripts.items()
        if _linting(script, scripts)
        or (_JUDGES.search(f"{name} {script}") and not _BUILDS_OR_SERVES.search(name))
    }


def scripts_reached(package: bytes | None, commands: str) -> dict[str, str]:
    """The scripts that the commands start, also through others."""
    return _reached(_document(package).get("scripts", {}), commands)


def _reached(scripts: Mapping[str, object], commands: str) -> dict[str, str]:
    reached: dict[str, str] = {}
    pending = [commands]
    while pending:
        words = re.findall(r"[\w:.*-]+", " ".join(_CALL.findall(pending.pop())))
        for name in scripts.keys() - reached.keys():
            hooked = re.sub(r"^(pre|post)", "", name)
            if name in words or any(fnmatchcase(hooked, word) for word in words):
                reached[name] = str(scripts[name])
                pending.append(reached[name])
    return reached


def _linting(script: str, scripts: Mapping[str, str]) -> list[str]:
    """The commands of a script that have a linter judge the code, also through other scripts."""
    found = []
    for command in map(str.strip, re.split(r"&&|;", script)):
        if any(map(judging_linters, [command, *_reached(scripts, command).values()])):
            found.append(command)
    return found


def _lints_as_before(old: str, new: str, scripts: Mapping[str, str]) -> bool:
    """Whether a script that builds has its linters still, and its compiler's strictness."""

    def judged_by(command: str) -> str:
        for linter in LINTERS:
            if linter.strictness and linter.is_run_by(command):
                options = re.findall(r"--(\w+)( false)?", command)
                strict = re.compile(linter.strictness, re.IGNORECASE)
                chosen = [one for one in options if strict.fullmatch(f"compilerOptions.{one[0]}")]
                return f"{linter.command} {chosen} {'|' in command}"
        return command

    was, now = (set(map(judged_by, _linting(script, scripts))) for script in (old, new))
    return was <= now and new.count(";") <= old.count(";")


def with_original_steps(
    file: File, steps: dict[str, str], follows: Callable[[str, str], bool]
) -> File:
    """`follows` tells whether a script's new text only follows a move in the source."""
    document = _document(file.content)
    scripts = document.get("scripts", {})
    undone = {
        name: script
        for name, script in steps.items()
        if scripts.get(name) != script and not follows(script, str(scripts.get(name)))
        if not (
            _BUILDS_OR_SERVES.search(name)
            and _lints_as_before(script, str(scripts.get(name)), steps)
        )
    }
    if not (document and undone):
        return file
    return File(json.dumps(document | {"scripts": scripts | undone}, indent=2).encode() + b"\n")


def _document(package: bytes | None) -> dict[str, dict[str, object]]:
    with suppress(*PARSE_ERRORS):
        document = dict(json.loads(package or b"{}"))
        if isinstance(document.get("scripts", {}), dict):
            return document
    return {}
