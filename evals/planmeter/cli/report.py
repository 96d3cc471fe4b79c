"""`planmeter report`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from planmeter.errors import InputError


def report(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Run folders, or CSV files of episodes."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="Default: the run's own folder, or reports/NAME-report.")
    ] = None,
    value: Annotated[
        float | None,
        typer.Option(help="Dollars that a solved task is worth. Default: the run's value_usd."),
    ] = None,
    hourly_rate: Annotated[
        float | None, typer.Option(help="Dollars an hour, to price people's time.")
    ] = None,
    contrast: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN[=BASELINE]",
            help="Lead with the effect of this factor or column. It may be given several times.",
        ),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Measure even episodes whose rows are up to date.")
    ] = False,
) -> None:
    """Write the report of stored runs, or of any CSV.

    Runs are measured as this release measures. No model is called. A model that had no price can
    be given one, which the run keeps (add model.name=NAME if it has several):

    \b
      planmeter report RUN model.price.input=3 model.price.output=15 model.price.cache_read=0.3
    """
    from planmeter.report.results import require_valid
    from planmeter.report.write import write_report

    require_valid(value, hourly_rate)
    sources = _after_adding_prices(sources)
    out = out and out.expanduser()
    if out is None:
        one_run = len(sources) == 1 and sources[0].is_dir()
        out = sources[0] if one_run else Path("reports") / f"{sources[0].resolve().stem}-report"
    said = write_report(
        sources, out, again=again, value=value, hourly_rate=hourly_rate, contrasts=contrast or ()
    )
    print(said)


def _after_adding_prices(arguments: list[Path]) -> list[Path]:
    """Add the prices that stand among the arguments to the run, and return the sources."""
    typed = [one for one in arguments if re.match(r"[\w.+]+=", str(one)) and not one.exists()]
    sources = [one for one in arguments if one not in typed]
    if not typed:
        return sources
    from planmeter.experiment.add_price import add_prices
    from planmeter.experiment.config.overrides import read_overrides
    from planmeter.runs.folder import RunFolder

    if len(sources) != 1 or sources[0].is_file():
        raise InputError(
            f"{typed[0]} is no file or folder. A price is added to one run folder at a time: "
            "planmeter report RUN model.price.input=... In a CSV, fill in cost_usd."
        )
    overrides = read_overrides(list(map(str, typed)))
    print(*add_prices(RunFolder.open(sources[0]), overrides), sep="\n")
    return sources
