"""`planmeter export`: a run's episodes, in a format that other programs read."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from planmeter.errors import InputError


class ExportFormat(StrEnum):
    ATIF = "atif"


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    _: Annotated[
        ExportFormat, typer.Option("--format", help="The Agent Trajectory Interchange Format.")
    ] = ExportFormat.ATIF,
) -> None:
    """Write one trajectory for each episode of a run."""
    from pydantic_core import to_json

    from planmeter.metrics.scorer import read_episode
    from planmeter.runs.folder import RunFolder, write_atomically
    from planmeter.transcripts.atif.export import trajectory_of

    out = out.expanduser()
    episodes = RunFolder.open(run.expanduser()).started_episodes()
    if not episodes:
        raise InputError(f"{run} holds no episode.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise InputError(f"{out} is not an empty folder. Choose a new or empty one.")
        for *earlier, log in episodes:
            abandoned = list(map(read_episode, earlier))
            trajectory = trajectory_of(read_episode(log), log.parent.name, abandoned)
            text = to_json(trajectory, indent=2, inf_nan_mode="null").decode()
            write_atomically(out / f"{log.parent.name}.json", f"{text}\n")
    except OSError as error:
        place = error.filename or out
        raise InputError(f"Cannot export with {place}: {error.strerror}.") from error
    print(f"Trajectories written to {out}: {len(episodes):,}.")
