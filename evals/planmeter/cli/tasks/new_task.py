"""`planmeter new-task`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from planmeter.cli.tasks.validate import SandboxName
from planmeter.errors import InputError, printable, tell

if TYPE_CHECKING:
    from planmeter.authoring.history.selection import WorkSelection
    from planmeter.authoring.new_task import TaskDraft
    from planmeter.models.protocol import Model
    from planmeter.tasks.fixture import FixtureFile

USUAL_JOBS = min(max((os.cpu_count() or 1) // 2, 2), 8)

TaskName = Annotated[
    str | None, typer.Argument(help="The task's name, or the start of each. The repository's.")
]
RepoFolder = Annotated[
    Path | None, typer.Option(metavar="PATH", help="A repository. It is never changed.")
]
Revisions = Annotated[
    str | None, typer.Option(metavar="SHA", help="A commit with tests, or a range OLD..NEW.")
]
AsOne = Annotated[
    bool, typer.Option("--as-one", help="Make one task of the whole range, or of a branch.")
]
Preview = Annotated[
    bool, typer.Option("--preview", help="List the work in its order, and install nothing.")
]
MinFiles = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Only work on N source files or more.")
]
TaskLimit = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="End once N tasks are kept: 50, or all of a range."),
]
Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="Validate N commits at a time.")]
WriterModel = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="Drafts prompts, symptoms and concerns; as for model=."),
]
OutFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="Where tasks/, fixtures/ and drafts/ go.")
]
FixtureTemplate = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A fixture.yaml whose settings serve every commit."),
]
ImageChoice = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="An image, `devcontainer`, or a Dockerfile's path."),
]
ToolchainSpecs = Annotated[
    list[str] | None,
    typer.Option(metavar="SPEC", help="A conda-forge package; repeat it for more."),
]
InstallCommand = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Installs the dependencies.")
]
TestCommand = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Runs the tests; test files are appended.")
]
WholeSuite = Annotated[
    bool, typer.Option("--whole-suite", help="Check with all tests, however slow they are.")
]


def new_task(
    name: TaskName = None,
    repo: RepoFolder = None,
    commit: Revisions = None,
    as_one: AsOne = False,
    preview: Preview = False,
    min_files: MinFiles = None,
    limit: TaskLimit = None,
    writer: WriterModel = None,
    jobs: Jobs = USUAL_JOBS,
    out: OutFolder = Path(),
    fixture: FixtureTemplate = None,
    image: ImageChoice = None,
    toolchain: ToolchainSpecs = None,
    install: InstallCommand = None,
    test: TestCommand = None,
    whole_suite: WholeSuite = False,
    sandbox: SandboxName = None,
) -> None:
    """Make tasks from git history, or the skeleton of one.

    With --repo alone, it ranks the latest work and keeps the best that validates. The same command
    goes on after an interruption. With a NAME and no choice of work, it writes a skeleton.

    The toolchain and commands are read from the repository. Give "" for one that is not needed.
    """
    import asyncio

    from planmeter.authoring.history.from_history import FromHistory
    from planmeter.authoring.history.maker import TaskMaker
    from planmeter.experiment.config.compose import default_sandbox
    from planmeter.experiment.runner.progress import showing_retries

    given = _given_settings(fixture, image, toolchain, install, test)
    repo = repo and repo.expanduser()
    chooses_work = any([commit is not None, as_one, preview, min_files, limit, writer])
    if not chooses_work and (name or not _has_a_history(repo)):
        _write_skeleton(_stem(name, repo, out), repo, given)
        return
    selection = _selection(repo, commit, as_one, min_files, limit)
    if preview:
        _show_preview(selection, writer)
        return
    stem = _stem(name, repo, out, selection.history.top)
    maker = TaskMaker(selection.history, default_sandbox(sandbox), given, whole_suite)
    model = _writer_model(writer, selection) if writer else None
    making = FromHistory(selection, maker, stem, bool(name), jobs, _say, show_progress=tell)
    with showing_retries():
        kept = asyncio.run(making.run(model))
    raise typer.Exit(0 if kept else 1)


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _given_settings(
    template: Path | None,
    image: str | None,
    toolchain: list[str] | None,
    install: str | None,
    test: str | None,
) -> "FixtureFile":
    from planmeter.authoring.stacks.setup import given_settings

    settings = {
        "toolchain": toolchain and list(filter(None, toolchain)),
        "image": image,
        "install": install,
        "test": test,
    }
    return given_settings(template and template.expanduser(), settings)


def _has_a_history(repo: Path | None) -> bool:
    """Whether commits lead to this folder. A plain folder can give only a skeleton."""
    from planmeter.authoring.history.git import History

    try:
        return repo is not None and bool(History.of(repo).files("HEAD"))
    except InputError:
        return False


def _stem(name: str | None, repo: Path | None, out: Path, top: Path | None = None) -> "TaskDraft":
    from planmeter.authoring.new_task import TaskDraft, default_name, require_outside

    out = out.expanduser()
    if repo is None:
        return TaskDraft(out, name or "my-task")
    require_outside(out, top or repo)
    return TaskDraft(out, name or default_name(repo))


def _write_skeleton(draft: "TaskDraft", repo: Path | None, given: "FixtureFile") -> None:
    from planmeter.authoring.new_task import write_skeleton

    write_skeleton(draft, repo, given)
    remedy = f"Fill them in, then run: planmeter validate {draft.task}"
    print(f"Wrote {draft.task} and {draft.fixture}. {remedy}")


def _selection(
    repo: Path | None, commit: str | None, as_one: bool, min_files: int | None, limit: int | None
) -> "WorkSelection":
    from planmeter.authoring.history.git import History
    from planmeter.authoring.history.selection import WorkSelection

    if repo is None:
        raise InputError("Tasks from history need --repo, the repository that holds the commits.")
    if as_one and commit is None:
        raise InputError("--as-one needs --commit, with a range OLD..NEW or a branch.")
    return WorkSelection(History.of(repo), commit, as_one, min_files, limit)


def _show_preview(selection: "WorkSelection", writer: str | None) -> None:
    from planmeter.authoring.history.selection import preview

    for line in (selection.summary, *selection.skipped):
        _say(line)
    if not selection.candidates:
        raise typer.Exit(1)
    _say(preview(selection.candidates[: selection.limit]))
    if writer:
        _say_cost(writer, selection)


def _say_cost(writer: str, selection: "WorkSelection") -> None:
    from planmeter.authoring.prompts.cost import likely_cost
    from planmeter.experiment.config.compose import model_preset
    from planmeter.models.pricing.price import price_of

    settings = model_preset(writer).settings
    _say(likely_cost(settings.name, price_of(settings), selection.candidates[: selection.limit]))


def _writer_model(writer: str, selection: "WorkSelection") -> "Model":
    from planmeter.experiment.components import REPLAY
    from planmeter.experiment.config.compose import model_preset

    spec = model_preset(writer)
    if spec.target == REPLAY:
        raise InputError("A replay writes nothing. Give --writer a model.")
    _say_cost(writer, selection)
    return spec.build()
