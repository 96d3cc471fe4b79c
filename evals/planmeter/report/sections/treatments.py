"""The sentences of the methods on what arms were given beside their task."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath

from planmeter.columns import Row
from planmeter.report.names import in_words, short
from planmeter.report.sources.stored import ArmDesign

WEAKENINGS = {
    "no_checks": "given without its checks",
    "no_step": "given without one step, a different one in each repeat",
    "outline": "given as its title and the opening words of its steps",
    "other_task": "replaced by another task's, from the same repository if possible",
}
SOUND_PLANS = (
    "The supplied plans were those in the tasks' folders, which know the reference solutions. "
    "The bundled ones are model-written."
)


def what_was_given(arms: Sequence[ArmDesign], rows: Sequence[Row]) -> Iterator[str]:
    """Sentences that may repeat, and that hold no path of the machine."""

    def in_arms(has: Callable[[ArmDesign], bool]) -> str:
        return "In every arm" if all(map(has, arms)) else "In some arms"

    yield from _plans([arm for arm in arms if arm.mode.get("given")], rows)
    if any(arm.rules for arm in arms):
        where = in_arms(lambda arm: arm.rules)
        yield f"{where}, a rules file demanded checks and a rollback in each plan."
    if any(arm.hints for arm in arms):
        yield f"{in_arms(lambda arm: arm.hints)}, the prompt named up to ten key files."
    if any(arm.files == "bare" for arm in arms):
        where = in_arms(lambda arm: arm.files == "bare")
        yield f"{where}, the repository's rules files and agent folders were removed."
    added = dict.fromkeys(arm.files for arm in arms if arm.files not in ("none", "bare"))
    if added:
        where = in_arms(lambda arm: arm.files in added)
        names = in_words([short(PurePath(files).name) for files in added])
        yield f"{where}, files were laid over the repository, from {names}."


def _plans(arms: Sequence[ArmDesign], rows: Sequence[Row]) -> Iterator[str]:
    for arm in arms:
        path, *planner = arm.plans.split("@")
        source = short(PurePath(path).name)
        if planner:
            source += f", where {short(' and '.join(planner))} planned"
        yield SOUND_PLANS if arm.plans == "sound" else f"The supplied plans came from {source}."
    if arms:
        yield "Only tasks that had such a plan could be chosen."
    if any(row.get("given_plan_tokens") for row in rows):
        yield "An earlier run made and approved those plans, and their cost is left out."
    for arm in arms:
        if arm.weaken in WEAKENINGS:
            yield f"With weaken={arm.weaken}, the plan was {WEAKENINGS[arm.weaken]}."
