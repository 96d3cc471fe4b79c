"""`planmeter play`: short commands that talk to the process which holds the episode."""

import json
import os
import secrets
import socket
import stat
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer

from planmeter.cli.tasks.validate import SandboxName, VerifierNetwork
from planmeter.errors import InputError, printable

play = typer.Typer(help="Be the agent yourself, and save a recording.", no_args_is_help=True)
PlayId = Annotated[str, typer.Argument(metavar="ID", help="As `play start` printed it.")]


@play.command()
def start(
    task: str,
    mode: Annotated[str, typer.Option(help="A mode from conf/mode/.")] = "direct",
    player: Annotated[
        Literal["person", "model"], typer.Option(help="Who plays; reports say so.")
    ] = "person",
    save: Annotated[
        Path | None, typer.Option(help="recordings/TASK/MODE.json unless given.")
    ] = None,
    user: Annotated[
        str, typer.Option(help="A model that answers and reviews, as in `user=` of a run.")
    ] = "scripted",
    sandbox: SandboxName = None,
    verifier_network: VerifierNetwork = False,
) -> None:
    """Start an episode in the sandbox, and print what the agent is told."""
    import asyncio

    from planmeter.authoring.play import Play, get_ready
    from planmeter.experiment.config.compose import configure

    overrides = [f"task={task}", f"mode={mode}", f"user={user}", "model=replay"]
    if sandbox:
        overrides.append(f"sandbox={sandbox}")
    request = configure(overrides)
    if len(request.tasks) != 1 or len(request.config.arms) != 1:
        raise InputError("A play takes one task, one mode, one user and one sandbox.")
    [chosen] = request.tasks.values()
    [arm] = request.config.arms
    if arm.user == "terminal":
        raise InputError("A play has no terminal for its user. Name a model, or leave out --user.")
    user_model = None
    if "user" in arm.models:
        user_model = arm.models["user"].build()
    plan = None
    if arm.mode.given:
        [plan, *_] = request.config.given.plans[arm.plans].tasks[chosen.id].own
    save = (save or Path("recordings", chosen.id, f"{mode}.json")).expanduser().resolve()
    if save.exists():
        raise InputError(
            f"{save} holds a recording already. Move it, or choose another file with --save."
        )
    address = _address(secrets.token_hex(3))
    with socket.socket(socket.AF_UNIX) as listener:
        chosen = asyncio.run(get_ready(arm.sandbox.build("sandbox"), chosen, verifier_network))
        listener.bind(str(address))
        listener.listen()
        if os.fork() == 0:
            _detach(address.with_suffix(".log"))
            built = arm.sandbox.build("sandbox")
            episode = Play(chosen, mode, arm.mode, built, player, save, user_model, plan)
            asyncio.run(episode.serve(listener))
            address.with_suffix(".log").unlink()
            return
    _send(address.stem, {})


@play.command(context_settings={"ignore_unknown_options": True})
def call(
    play_id: PlayId,
    tool: str,
    arguments: Annotated[
        list[str] | None, typer.Argument(help="NAME=VALUE, or one JSON object; else stdin.")
    ] = None,
) -> None:
    """Call one tool, and print its result."""
    _send(play_id, {"tool": tool, "arguments": _arguments(tool, arguments or [])})


def _arguments(tool: str, given: list[str]) -> str | dict[str, str]:
    """Read a call's arguments: JSON as it was written, or the values by name."""
    if not given:
        if tool.endswith("PlanMode") or sys.stdin.isatty():
            return "{}"
        return sys.stdin.read().strip() or "{}"
    if given[0].lstrip().startswith("{"):
        return " ".join(given).strip()
    stray = [argument for argument in given if "=" not in argument]
    if stray:
        raise InputError(f"'{stray[0]}' is not NAME=VALUE. Quote a value that holds spaces.")
    pairs = (argument.split("=", 1) for argument in given)
    return {name: sys.stdin.read() if value == "-" else value for name, value in pairs}


@play.command(context_settings={"ignore_unknown_options": True})
def reply(play_id: PlayId, text: str) -> None:
    """Reply with no tool call, which ends the attempt. With -, the text is read from stdin."""
    _send(play_id, {"text": sys.stdin.read() if text == "-" else text})


@play.command()
def stop(play_id: PlayId) -> None:
    """Give up, and save nothing."""
    _send(play_id, {"stop": True})


def _address(play_id: str) -> Path:
    # A socket's path is limited to 107 bytes, which rules out the working directory.
    folder = Path(tempfile.gettempdir(), f"planmeter-play-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or stat.S_IMODE(found.st_mode) != 0o700:
        raise InputError(f"{folder} is not private to you. Remove it, or set TMPDIR.")
    return folder / f"{Path(play_id).name}.sock"


def _detach(log: Path) -> None:
    os.setsid()
    with log.open("w") as output, open(os.devnull) as nothing:
        for descriptor, file in enumerate((nothing, output, output)):
            os.dup2(file.fileno(), descriptor)


def _send(play_id: str, move: dict[str, object]) -> None:
    try:
        content = json.dumps(move, ensure_ascii=False).encode()
    except UnicodeError:
        raise InputError("The arguments are not UTF-8 text.") from None
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(_address(play_id)))
        except OSError:
            raise InputError(
                f"No play '{play_id}' is running. Begin one with `planmeter play start TASK`."
            ) from None
        connection.sendall(content)
        connection.shutdown(socket.SHUT_WR)
        print(printable(connection.makefile(encoding="utf-8").read()))
