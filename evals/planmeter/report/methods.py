"""How the results were made, in sentences that a paper can take."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from planmeter.analysis.sequential import COST_ALPHA, PASS_ALPHA
from planmeter.analysis.table import group, hit_limit, is_error, task_of, text
from planmeter.analysis.verdict.status import VALUES
from planmeter.columns import RULES, folder_of
from planmeter.report.document import Section, Text
from planmeter.report.formatting import count, dollars
from planmeter.report.names import in_words, labelled, short
from planmeter.report.results import Results
from planmeter.report.sections.notices import period
from planmeter.report.sections.treatments import what_was_given
from planmeter.report.sources.confounds import UNRECORDED, recorded_settings
from planmeter.report.sources.stored import RunDesign, read_design
from planmeter.runs.folder import Manifest
from planmeter.runs.looks import LOOK_LEVELS

Settings = Mapping[str, str]  # an episode's, by their dotted names

TITLE = "Methods"
HARBOR_SET = re.compile(r"harbor:[\w./@:-]+")
ROLES = {"model": "The model", "executor": "The executor", "user": "The simulated user"}
SAMPLING = {
    "temperature": "temperature",
    "reasoning_effort": "reasoning effort",
    "max_output_tokens": "output limit",
    "context_window": "context window",
}
RATES = {
    "input": "input",
    "cache_read": "cache reads",
    "cache_write": "cache writes",
    "output": "output",
}
LIMITS = {
    "turns": "model replies",
    "tokens": "tokens",
    "cost_usd": "dollars",
    "seconds": "seconds",
    "repair_rounds": "repair rounds",
}
USERS = {
    "scripted": "A scripted user answered any questions and gave any reviews.",
    "terminal": "A person answered any questions and gave any reviews.",
}
OWN_PLAN_MODE = (
    "Where a mode is read-only, an installed agent uses its own plan mode, and the workspace stays "
    "writable."
)
STATISTICS = (
    "The task is the unit of analysis: repeats are averaged within a task, and two arms are "
    "compared on the tasks that both have. Differences in pass rates have paired t intervals, and "
    "ratios of total cost and of cost per correct result have jackknife intervals over tasks. "
    "Each interval allows for two tasks unlike any that were seen."
)
CORRECTION = (
    "Interactions, rankings and trends have Bonferroni's correction. Effects and verdicts do not, "
    "but a win that would not survive it is marked."
)
ASIDE = (
    "This is written from what the run stored. episodes.csv has each task's version, and "
    "config.yaml each setting and image."
)


def section(results: Results) -> Section:
    """Nothing unless every episode is of a live run, since no other source says how it was made."""
    table = results.table
    is_live = all(folder_of(row) and row.get("source") == "live" for row in table.rows)
    if not table.rows or not is_live:
        return Section(TITLE)
    runs = [(run.manifest, read_design(path)) for path, run in table.runs.items()]
    known = [(manifest, design) for manifest, design in runs if design]
    if len(known) < len(runs):
        return Section(TITLE)
    settings = _settings(results)
    sentences = [
        *_design(results),
        *(sentence for run in known for sentence in _tasks(*run)),
        *_modes(results, settings),
        *what_was_given([arm for _, design in known for arm in design.arms], table.rows),
        *_models(results, settings),
        *_limits(results, settings),
        *(sentence for run in known for sentence in _stopping(*run)),
        _losses(results),
        *_statistics(results),
    ]
    paragraph = " ".join(dict.fromkeys(sentences))
    return Section(TITLE, [Text(paragraph), Text(ASIDE, "aside")], in_markdown=True, folded=True)


def _distinct(words: Iterable[str]) -> str:
    return in_words([short(word) for word in dict.fromkeys(words) if word])


def _settings(results: Results) -> list[tuple[str, Settings]]:
    """Each mode with the settings of an episode, once for each set of settings."""
    alike = group(results.table.rows, lambda row: (text(row, "mode"), text(row, "settings")))
    folders = ((mode, folder_of(rows[0])) for (mode, _), rows in alike.items())
    return [(mode, recorded_settings(folder)) for mode, folder in folders if folder]


def _design(results: Results) -> Iterator[str]:
    rows, runs = results.table.rows, results.table.runs.values()
    versions = _distinct(run.manifest.planmeter_version for run in runs)
    yield (
        f"We ran {count(len(rows), 'episode')} with planmeter {versions} {period(results.table)}, "
        f"on {count(len(set(map(task_of, rows))), 'task')} in {count(len(results.arms), 'arm')}."
    )
    factors = [f"{short(name)} ({in_words(_levels(results, name))})" for name in results.varying]
    if factors:
        yield f"The arms differ in {in_words(factors)}."
    agents = _distinct(f"{text(row, 'agent')} {text(row, 'agent_version')}".strip() for row in rows)
    yield f"Each episode ran in a fresh sandbox, with the agent {agents}."


def _levels(results: Results, factor: str) -> list[str]:
    """A file or folder goes by its name, and not by its path on the machine that ran it."""
    levels = dict.fromkeys(arm.factors.get(factor) or "none" for arm in results.arms)
    if factor not in ("files", "plans"):
        return list(map(short, levels))
    return list(labelled(levels, lambda level: re.sub(r"^[^@]*/(?=[^/])", "", level)))


def _tasks(manifest: Manifest, design: RunDesign) -> Iterator[str]:
    sets = _distinct(_set_of(task.get("source", ""), manifest) for task in design.tasks.values())
    if design.sample:
        yield f"The tasks are a sample of {len(design.tasks):,} from {sets}."
    else:
        yield f"The tasks are from {sets}."
    if design.images:
        yield "A task that names an image ran in that image."
    if design.min_files:
        yield f"Each task's reference changes at least {count(design.min_files, 'source file')}."
    yield (
        f"The design had {count(design.repeats, 'repeat')} of each task in each arm, and the seed "
        f"for all draws of tasks and of their order was {design.seed}."
    )


def _set_of(source: str, manifest: Manifest) -> str:
    """Name where a task is from, without a path of the machine that ran it."""
    if source.startswith("harbor-"):  # each task is pinned alone, so only the command names its set
        typed = (word for word in manifest.command if word.startswith("task="))
        return _distinct(HARBOR_SET.findall(" ".join(typed))) or "a published Harbor set"
    name, in_a_set, _ = source.partition("#")
    path = PurePath(name)
    if path.is_absolute():
        return path.name if in_a_set else f"the folder {path.parent.name}"
    return name if ":" in name else "the bundled suite"


def _modes(results: Results, settings: list[tuple[str, Settings]]) -> Iterator[str]:
    for mode, one in settings:
        description = one.get("mode.description", "").rstrip(".")
        if description:
            yield f"The mode {short(mode)} is defined as “{description}”."
    if any(text(row, "agent") != "builtin" for row in results.table.rows):
        yield OWN_PLAN_MODE
    yield from filter(None, (USERS.get(one.get("user", "")) for _, one in settings))


def _models(results: Results, settings: list[tuple[str, Settings]]) -> Iterator[str]:
    for role, subject in ROLES.items():
        for _, one in settings:
            name = one.get(f"{role}.name")
            if name:
                yield f"{subject} {short(name)} {_sampling(one, role)}, and {_price(one, role)}."
    served = _distinct(text(row, "served_model") for row in results.table.rows)
    if served:
        yield f"The servers' replies named {served}."
    readers = _distinct(sorted({text(row, "plan_reader") for row in results.table.rows} - {RULES}))
    if readers:
        yield f"Plans were read for their scores by the model {readers}."


def _named(settings: Settings, prefix: str, names: Mapping[str, str]) -> list[tuple[str, str]]:
    """The words and the value of each of these settings that is set."""
    found = ((words, settings.get(f"{prefix}.{name}")) for name, words in names.items())
    return [(words, value) for words, value in found if value]


def _sampling(settings: Settings, role: str) -> str:
    given = [f"{words} {value}" for words, value in _named(settings, role, SAMPLING)]
    return f"ran with {in_words(given)}" if given else "ran with default sampling settings"


def _price(settings: Settings, role: str) -> str:
    rates = [f"${rate} for {words}" for words, rate in _named(settings, f"{role}.price", RATES)]
    if settings.get(f"{role}.price") == UNRECORDED:
        return "its rates were not recorded with its episodes"
    if not rates:
        return "had no listed price when the run began"
    return f"its base rates per million tokens were {in_words(rates)}"


def _limits(results: Results, settings: list[tuple[str, Settings]]) -> Iterator[str]:
    limits = []
    for name, unit in LIMITS.items():
        values = filter(None, (one.get(f"limits.{name}") for _, one in settings))
        figures = [f"{value:,.12g}" for value in sorted(set(map(float, values)))]
        limits.append(f"{' or '.join(figures)} {unit}")
    yield (
        f"An episode was limited to {in_words(limits)}, where a repair round sends a result that "
        "failed the task's hidden checks back to the agent."
    )
    if any(row.get("graded_by") == "verifier" for row in results.table.rows):
        yield "A published task's own time limit, where it has one, replaces planmeter's default."


def _stopping(manifest: Manifest, design: RunDesign) -> Iterator[str]:
    if manifest.looks:
        looks = [
            f"{count(tasks, 'task')} (level {LOOK_LEVELS[look - 1]:g})"
            for look, tasks in manifest.looks.sizes.items()
        ]
        yield f"The net benefit was tested at looks fixed in advance, after {in_words(looks)}."
    elif design.until:
        yield (
            "After each task, two anytime-valid tests could end a comparison: one of cost at level "
            f"{COST_ALPHA:g}, and one of passes at level {PASS_ALPHA:g}."
        )
    else:
        yield "The run had no rule for stopping on its results."
    if design.until:
        ended = f"This ended {count(len(manifest.decisions), 'comparison')} early"
        stops = in_words(list(map(_early_end, manifest.decisions)))
        yield f"{ended}: {stops}." if stops else f"{ended}."
    if design.budget_usd:
        yield f"The budget was {dollars(design.budget_usd)}."


def _early_end(decision: Mapping[str, object]) -> str:
    setup = decision.get("setup")
    pair = f"{decision.get('treatment')} against {decision.get('baseline')}"
    if isinstance(setup, dict) and setup.get("model") and decision.get("factor") != "model":
        pair += f" with {setup['model']}"
    return f"{short(pair)} after {decision.get('tasks')} tasks"


def _losses(results: Results) -> str:
    rows = results.table.rows
    return (
        f"Episodes in error ({sum(map(is_error, rows)):,}) are left out of the effects, those that "
        f"reached a limit ({sum(map(hit_limit, rows)):,}) were graded as they stood, and "
        f"{results.table.missing(rows):,} of the planned ones have no result."
    )


def _statistics(results: Results) -> Iterator[str]:
    if not results.verdicts:
        return
    yield STATISTICS
    if any(pair.strictness < 1 for pair in results.evidence.values()):
        yield "Intervals are 95%, and wider where they are at the stricter level of a look."
    else:
        yield "Intervals are 95%."
    yield (
        "A verdict rests on the net benefit, which is the worth of a solved task times the gain in "
        f"the pass rate, less the extra cost of a task. It takes the worth to be {_worth(results)}."
    )
    if results.valuation.hourly_rate:
        yield f"Reading time counts as cost, at {dollars(results.valuation.hourly_rate)} an hour."
    yield CORRECTION


def _worth(results: Results) -> str:
    low, high = VALUES
    if results.valuation.solved_task:
        priced = dollars(results.valuation.solved_task)
    else:
        priced = f"anything from ${low:g} to ${high:g}"
    unpriced = f"the tokens of {low:g} to {high:g} episodes where there is no price"
    in_tokens = (verdict.currency == "total_tokens" for verdict in results.verdicts.values())
    return ", or ".join(dict.fromkeys(unpriced if one else priced for one in in_tokens))
