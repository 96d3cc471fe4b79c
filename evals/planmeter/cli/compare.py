"""`planmeter compare`."""

from pathlib import Path
from typing import Annotated

import typer

from planmeter.errors import InputError, unknown

Conditions = list[str] | None
TOLERANCES = (
    "A change to put up with. The defaults: "
    "passes=0 cost=0.05 stability=0.01 scores=0.02 leaks=0 limits=0."
)


def compare(
    base_source: Annotated[
        Path, typer.Argument(metavar="BASE", help="A run folder, or a CSV file of episodes.")
    ],
    new_source: Annotated[
        Path, typer.Argument(metavar="NEW", help="Likewise; it may be the same one.")
    ],
    base: Annotated[
        Conditions, typer.Option(metavar="COLUMN=VALUE", help="Keep only these rows of BASE.")
    ] = None,
    new: Annotated[
        Conditions, typer.Option(metavar="COLUMN=VALUE", help="Keep only these rows of NEW.")
    ] = None,
    tolerance: Annotated[Conditions, typer.Option(metavar="NAME=VALUE", help=TOLERANCES)] = None,
    markdown: Annotated[
        Path | None, typer.Option(help="Write the result here, as Markdown.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
) -> None:
    """Hold a new run against a baseline, as a gate for CI.

    Exits 1 if NEW is really worse than BASE, and 3 if it is incomplete or the data cannot tell.
    """
    from planmeter.analysis.gate.regression import Tolerances
    from planmeter.report.gate.compare import run_gate
    from planmeter.report.gate.output import sections, to_junit, to_markdown
    from planmeter.report.text_forms import print_sections

    names = list(vars(Tolerances()))
    tolerances = Tolerances(**dict(_tolerance(given, names) for given in tolerance or ()))
    markdown, junit = (path and path.expanduser() for path in (markdown, junit))
    for path in filter(None, (markdown, junit)):
        _require_safe(path, (base_source, new_source))
    gate = run_gate(base_source, new_source, (base or (), new or ()), tolerances)
    print_sections(sections(gate))
    for target, render in ((markdown, to_markdown), (junit, to_junit)):
        if target:
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(render(gate), encoding="utf-8")
            except OSError as error:
                raise InputError(f"Cannot write {target}: {error.strerror}.") from error
    raise typer.Exit(gate.status)


def _tolerance(given: str, names: list[str]) -> tuple[str, float]:
    name, _, value = (part.strip() for part in given.partition("="))
    if name not in names:
        raise unknown("tolerance", name, names)
    is_percent = value.endswith("%")
    try:
        size = float(value.removesuffix("%"))
    except ValueError:
        size = -1
    if is_percent:
        size /= 100
    # Leaks are counted, and a cost can more than double. But a bare `cost=5` more likely meant 5%.
    may_pass_one = name == "leaks" or (name == "cost" and is_percent)
    most = 1000 if may_pass_one else 1
    if not 0 <= size <= most:
        raise InputError(
            f"--tolerance {name} takes a share, such as {name}=0.05 or {name}=5% (got {value!r})."
        )
    return name, size


def _require_safe(path: Path, sources: tuple[Path, Path]) -> None:
    """Refuse an output path that is a folder, a source, or one of a run's own files."""
    if path.is_dir():  # which is also what an unset variable comes to
        raise InputError(f"--markdown and --junit take a file's name, and '{path}' is a folder.")
    in_a_run = (
        path.exists()
        and (path.parent / "run.json").exists()
        and path.stem in ("run", "report", "episodes", "summary", "config")
    )
    if in_a_run or path.resolve() in map(Path.resolve, sources):
        raise InputError(
            f"{path} is a source or one of a run's own files, and would be overwritten. "
            "Name another."
        )
