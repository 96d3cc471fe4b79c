"""Finds the repository's root, and keeps only the changes that are changes to the work."""

import re
from itertools import takewhile

from planmeter.agents.tool_kinds import command_of, path_of, relative
from planmeter.paths import is_code, is_generated, is_plan_file
from planmeter.plans.extract.programs import launched
from planmeter.plans.scope.commands import is_interpreter, written_paths
from planmeter.syntax.bash import SimpleCommand, simple_commands
from planmeter.transcripts.readers.entries import RecordedCall, Transcript

_ABSOLUTE = re.compile(r"/|~|[A-Za-z]:/")
_NOT_THE_WORK = re.compile(
    r"^(/private)?/(tmp|var/folders)/|/AppData/Local/Temp/|/\.(claude|codex)/(?!worktrees/)"
)
_AGENTS_OWN = re.compile(r"/\.(claude|codex)/")
_SOURCE_FOLDER = re.compile(r"/(src|lib|tests?)(/(?!.*/(src|lib|tests?)(/|$)).*)?$")
_GIT_EDITS = (
    r"git (?:apply(?! --(?:check|stat))|(?:rm|mv) (?!.*--cached)|revert|cherry-pick|reset .*--hard"
    r"|checkout (?:\S+ )?(?:-- |\.(?!\S))|restore (?!.*--staged))"
)
_EDITS_IN_PLACE = re.compile(
    rf"(?:xargs .*|find .*)?\b(?:sed|perl)(?: -\w+)* -(?:\w*i|-in-place)|patch |{_GIT_EDITS}"
)
_MAY_EDIT = re.compile(
    rf"(?:sed|perl) [^|;&]*?-\w*i|{_GIT_EDITS}|patch |tee |(?:rm|mv|cp) |> *[^\s&]+\.\w"
)
_WRITES_A_FILE = re.compile(
    r"""\.write_(?:text|bytes)\(|writeFile|open\([^\n]{0,200}?['"][wa]b?['"]\s*[,)]"""
)


def keep_code_changes(transcript: Transcript) -> None:
    """Make paths relative, and drop writes to the plan, temporary files and agent settings."""
    transcript.root = transcript.root or _guess_root(transcript)
    for call in _calls(transcript):
        kept = []
        for change in call.changes:
            is_plan = is_plan_file(change.path) or change.path in transcript.plan_files
            change.path = relative(change.path, transcript.root)
            is_aside = _ABSOLUTE.match(change.path) and _NOT_THE_WORK.search(change.path)
            if change.path and not is_plan and not is_aside:
                kept.append(change)
        call.changes = kept


def edits_through_the_shell(transcript: Transcript) -> bool:
    """Whether a command edited the work, which leaves no record of the lines that it changed."""
    ran = (
        call
        for reply in transcript.replies
        for call in reply.calls
        if call.kind == "shell" and not (call.changes or call.fault)
        if not (call.failed and reply.planning)  # plan mode refused it
    )
    return any(_edits(command_of(call.arguments), transcript.root) for call in ran)


def _edits(line: str, root: str) -> bool:
    has_a_script = _WRITES_A_FILE.search(line)
    if not (has_a_script or _MAY_EDIT.search(line)):
        return False
    commands = simple_commands(line)
    if has_a_script and any(is_interpreter(launched(one)[0]) for one in commands if one.words):
        return True
    return any(_changes_the_work(command, root) for command in commands)


def _changes_the_work(command: SimpleCommand, root: str) -> bool:
    paths = [relative(path, root) for path in written_paths(command)]
    inside = [path for path in paths if not (_ABSOLUTE.match(path) or path.startswith("$"))]
    if _EDITS_IN_PLACE.match(" ".join(command.words)):
        return bool(inside) or not paths
    writes = bool(command.outputs) or command.words[:1] in (("tee",), ("rm",), ("mv",), ("cp",))
    return writes and any(is_code(path) and not is_generated(path) for path in inside)


def _calls(transcript: Transcript) -> list[RecordedCall]:
    return [call for reply in transcript.replies for call in reply.calls]


def _guess_root(transcript: Transcript) -> str:
    """Find the root where an SDK log does not give it.

    A file that is named both ways shows it, or else what the paths have in common.
    """
    on_files = (call for call in _calls(transcript) if call.kind in ("read", "write"))
    paths = {path_of(call.arguments) for call in on_files if not call.failed} - {""}
    absolute = [path for path in paths if _ABSOLUTE.match(path) and not _AGENTS_OWN.search(path)]
    for path in sorted(absolute):
        for slash in re.finditer("/", path):
            if path[slash.end() :] in paths:
                return path[: slash.start()]
    levels = zip(*(path.split("/")[:-1] for path in absolute), strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1, levels)
    return _SOURCE_FOLDER.sub("", "/".join(names[0] for names in shared))
