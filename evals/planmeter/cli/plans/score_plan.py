"""`planmeter score-plan`."""

import gc
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from planmeter.cli.plans.scores_output import as_json_line, as_text
from planmeter.columns import PLAN_SCORES
from planmeter.errors import InputError, printable
from planmeter.plans.sources import load

if TYPE_CHECKING:
    from planmeter.events import TaskFacts
    from planmeter.plans.plan import Plan
    from planmeter.plans.scores.findings import PlanScores, ScoreReason
    from planmeter.tasks.fixture import Fixture
    from planmeter.tasks.task import Task

CALLS_AT_ONCE = 8

Minimum = Annotated[
    float | None, typer.Option(metavar="X", help="Exit 1 if a plan scores below X, from 0 to 1.")
]


def score_plan(
    plans: Annotated[
        list[Path],
        typer.Argument(metavar="PLAN...", help="Markdown files or folders.", readable=False),
    ],
    task: Annotated[
        str | None, typer.Option(help="A task's id or folder. Completeness needs one.")
    ] = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The repository that the plans are for.")
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Have this model read the plans, in place of rules."),
    ] = None,
    run: Annotated[bool, typer.Option("--run", help="Run the plans' checks in a sandbox.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON for each plan.")
    ] = False,
    min_completeness: Minimum = None,
    min_verifiability: Minimum = None,
    min_reversibility: Minimum = None,
) -> None:
    """Score plans, and show the evidence line by line."""
    given = (min_completeness, min_verifiability, min_reversibility)
    minimums = dict(zip(PLAN_SCORES, given, strict=True))
    runs_nowhere = run and task is None and repo is None
    _check_options(minimums, has_task=task is not None, runs_nowhere=runs_nowhere)
    sources = [source for path in plans for source in load(path)]  # before anything is printed
    loaded, fixture = _subject(task, repo)

    from planmeter.events import WORKSPACE
    from planmeter.plans.parse import parse_plan
    from planmeter.plans.scores import score as plan_scores

    # A long plan makes millions of objects that live on, and are not worth searching.
    gc.set_threshold(500_000)
    facts = _facts_of(loaded) if loaded else None
    files = fixture.files if fixture else ()
    definitions = facts.definitions if facts and not repo else None
    workdir = facts.workdir if facts else WORKSPACE
    concerns = facts.concerns if facts else None
    by_rules = [
        parse_plan(source.text, files, definitions, workdir, concerns, with_reach=bool(facts))
        for source in sources
    ]
    readings = _judged(judge, by_rules, loaded, facts) if judge else by_rules
    failures, unread = [], []
    for source, rules, plan in zip(sources, by_rules, readings, strict=True):
        if isinstance(plan, str):
            unread.append(f"The judge did not read {source.path}: {plan.rstrip('.')}.")
            continue
        scores = plan_scores.score_plan(plan, facts, None)
        failures += [f"{source.path}: {shortfall}" for shortfall in _shortfalls(scores, minimums)]
        if run and fixture:
            scores = replace(scores, findings=(*scores.findings, *_run_checks(rules, fixture)))
        print(as_json_line(source, plan, scores) if as_json else as_text(source, plan, scores))
    for failure in failures:
        print(printable(failure), file=sys.stderr)
    if unread:
        raise InputError("\n".join(unread))
    if failures:
        raise typer.Exit(1)


def _check_options(
    minimums: dict[str, float | None], *, has_task: bool, runs_nowhere: bool
) -> None:
    for name, minimum in minimums.items():
        if minimum is not None and not 0 <= minimum <= 1:
            raise InputError(
                f"--min-{name} is {minimum:g}, but scores run from 0 to 1. For 80%, give 0.8."
            )
    if minimums["completeness"] is not None and not has_task:
        raise InputError(
            "--min-completeness needs --task: completeness compares a plan with a task's solutions."
        )
    if runs_nowhere:
        raise InputError(
            "--run needs the code to run the checks on. Give --repo DIR or --task TASK."
        )


def _subject(task: str | None, repo: Path | None) -> tuple["Task | None", "Fixture | None"]:
    """Load the task, and the code: that of --repo if it is given, or else the task's own."""
    loaded = fixture = None
    if task is not None:
        from planmeter.experiment.sets.named import load_named
        from planmeter.tasks.catalog import only_task

        named = [one.task for one in load_named([task])]
        loaded = _with_repository(only_task(task, named))
        fixture = loaded.fixture
    if repo is not None:
        from planmeter.tasks.fixture import plain_repository

        fixture = plain_repository(repo.expanduser())
    return loaded, fixture


def _facts_of(task: "Task") -> "TaskFacts":
    from planmeter.episode.facts import task_facts

    return task_facts(task)


def _judged(
    judge: str, plans: list["Plan"], task: "Task | None", facts: "TaskFacts | None"
) -> Sequence["Plan | str"]:
    """Each plan as the model read it, or the reason why it did not."""
    import asyncio

    from planmeter.experiment.config.compose import model_preset
    from planmeter.experiment.judging.asking import LoosePlanReader, brief_of
    from planmeter.experiment.runner.progress import showing_retries
    from planmeter.plans.judge.request import TaskBrief

    brief = brief_of(task, facts) if task and facts else TaskBrief()
    reader = LoosePlanReader(model_preset(judge), CALLS_AT_ONCE)
    try:
        with showing_retries():
            return asyncio.run(reader.read_all(plans, brief))
    finally:
        if reader.calls:
            print(printable(reader.account), file=sys.stderr)


def _with_repository(task: "Task") -> "Task":
    """Fetch a repository that is in an image or a commit, and learn an oracle's change."""
    if not (task.verifier or task.fixture.spec.image or task.fixture.spec.git):
        return task
    import asyncio

    from planmeter.episode.grading.proving import InvalidTaskError
    from planmeter.episode.preparation import prepared
    from planmeter.experiment.config.compose import default_sandbox

    try:
        return asyncio.run(prepared(default_sandbox(), task))
    except InvalidTaskError as error:
        raise InputError(f"No plan can be scored against {task.id}: {error}") from error


def _shortfalls(scores: "PlanScores", minimums: dict[str, float | None]) -> list[str]:
    found = []
    for name, minimum in minimums.items():
        score = getattr(scores, name)
        if minimum is None or (name == "reversibility" and scores.nothing_to_undo):
            continue
        if score is None:
            reason = next(one.message for one in scores.findings if one.score == name)
            if name == "completeness":
                raise InputError(f"--min-completeness has nothing to judge. {reason}")
            if minimum:
                found.append(f"{name} cannot be held to the minimum of {minimum:g}. {reason}")
        elif score < minimum:
            found.append(f"{name} {score:g} is below the minimum of {minimum:g}.")
    return found


def _run_checks(plan: "Plan", fixture: "Fixture") -> list["ScoreReason"]:
    import asyncio

    from planmeter.episode.trial import try_checks
    from planmeter.experiment.config.compose import default_sandbox
    from planmeter.metrics.plans.checks_now import run_findings

    commands = list(dict.fromkeys(check.command for check in plan.checks if check.command))
    tried = []
    if commands:
        tried = asyncio.run(try_checks(default_sandbox(), fixture, commands))
    return run_findings(plan, tried)
