"""Stores a run's configuration, and reopens it if all that bears on results is unchanged."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from planmeter import library
from planmeter.analysis.table import group
from planmeter.errors import InputError, tell
from planmeter.events import EpisodeEnded
from planmeter.experiment.add_price import add_prices, price_overrides
from planmeter.experiment.config.overrides import Overrides, read_overrides, texts
from planmeter.experiment.config.schema import ModelSpec, RunConfig, read_stored
from planmeter.experiment.presets import conf_files
from planmeter.experiment.runner.checks import PRICE_OF, VERSION, own_conditions
from planmeter.experiment.runner.runtime import Runtime
from planmeter.experiment.runner.scheduling.scheduler import SKIPPED, Scheduler
from planmeter.experiment.sets.images import with_first_images
from planmeter.experiment.sets.named import is_published, load_named
from planmeter.experiment.treatments.pinned import BARE, NO_FILES, Pinned
from planmeter.files import read_yaml
from planmeter.models.remote import RemoteModel
from planmeter.models.settings import MODEL_ROLES, ModelSettings
from planmeter.runs.folder import CONFIG, LOCK, RunFolder, read_events, write_atomically
from planmeter.schema import parse
from planmeter.tasks.task import Task
from planmeter.tasks.tree import version_of

MAY_CHANGE = ("budget_usd", "repeats", "concurrency", "value_usd")
FILE = "the file "


@contextmanager
def hold(path: Path) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however it ends."""
    lock = FileLock(path / LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is running {path}. Wait for it, or stop it.") from None
    except OSError as error:
        raise InputError(f"Cannot write the run folder {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def as_yaml(config: RunConfig) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def save_state(
    scheduler: Scheduler, probe_cost: float = 0, config: RunConfig | None = None
) -> None:
    """Store where the run stands, and book a probe call. A full disk halts the run."""
    manifest = scheduler.folder.manifest()
    manifest.planned, manifest.decisions = scheduler.planned, scheduler.decisions
    manifest.looks = scheduler.looks
    # A task that was skipped is proven anew when the run is resumed.
    earlier = [note for note in manifest.notes if not note.startswith(SKIPPED)]
    manifest.notes = list(dict.fromkeys(earlier + scheduler.notes))
    manifest.probe_cost_usd += probe_cost
    scheduler.budget.spent += probe_cost
    try:
        if config:
            manifest.value_usd = config.value_usd
            write_atomically(scheduler.folder.path / CONFIG, as_yaml(config))
        scheduler.folder.save(manifest)
    except OSError as error:
        scheduler.budget.halt(error)


def recall_windows(runtime: Runtime, scheduler: Scheduler) -> None:
    """Give each model whose context window is unknown the one that an earlier refusal taught."""
    for job, log in scheduler.lost_attempts():
        for model in runtime.parts[job.arm].models.values():
            if not isinstance(model, RemoteModel) or model.context_window:
                continue
            last = read_events(log)[-1]
            if isinstance(last, EpisodeEnded) and last.outage and last.outage.model == model.name:
                model.context_window = last.outage.window


def reopen(run: RunFolder, arguments: Sequence[str]) -> tuple[RunConfig, dict[str, Task]]:
    if run.manifest().source == "import":
        raise InputError(f"{run.path} was imported, so there is nothing to resume.")
    content = read_stored(run.path)
    _require_same_planmeter(run, content.get("conditions"))
    stored = parse(RunConfig, content, run.path / CONFIG)
    if any(arm.mode.given or arm.files not in (NO_FILES, BARE) for arm in stored.arms):
        stored.given = Pinned.read(run.path)
    typed = read_overrides(arguments)
    prices = {key: typed.pop(key) for key in price_overrides(typed)}
    for key in typed.keys() & {f"{role}.api_base" for role in MODEL_ROLES}:
        _move_endpoint(stored, key.partition(".")[0], *texts(typed.pop(key)))
    changes = {key: values[0].content for key, values in typed.items()}
    for key, values in typed.items():
        if len(values) > 1:
            raise InputError(f"{key}= takes one value in `resume`.")
    if "engine.address" in changes:  # the first cluster may be long gone
        stored.engine.settings["address"] = changes.pop("engine.address")
    refused = [key for key in changes if key not in MAY_CHANGE]
    if refused:
        taken = "=, ".join([*MAY_CHANGE, "model.api_base", "model.price.KIND", "engine.address"])
        raise InputError(f"resume takes only {taken}=. For another {refused[0]}, start a new run.")
    config = parse(RunConfig, dict(stored) | changes, "Overrides")
    config.check_size()
    if config.repeats < stored.repeats:
        raise InputError(f"The run has repeats={stored.repeats}, which can only be raised.")
    if run.manifest().looks and config.value_usd is None:
        raise InputError("The run's looks were planned for a value_usd=, so it must keep one.")
    tasks = _unchanged_tasks(run, config)
    for line in add_prices(run, prices) if prices else ():
        tell(line)
    return config, tasks


def _require_same_planmeter(run: RunFolder, stored: object) -> None:
    """Checked first, since an upgrade also changes tasks, prices and classes."""
    now = own_conditions()
    if not isinstance(stored, dict) or all(stored.get(name) == now[name] for name in now):
        return
    then = stored.get(VERSION)
    change = f"it began under planmeter {then}, and this is {now[VERSION]}"
    if then == now[VERSION]:
        change = f"planmeter was updated since it began, and this {then} has other prompts or tools"
    raise InputError(
        f"Cannot resume {run.path}: {change}. Episodes from before and after would not be alike. "
        "Finish it with the planmeter that began it, or start a new run. "
        f"What it holds can still be read: planmeter report {shlex.quote(str(run.path))}"
    )


def stored_tasks(config: RunConfig) -> list[Task]:
    """Load a run's tasks from where they came, as they are now."""
    bundled = library.BUNDLED / "tasks"  # joined to an absolute source, this falls away
    sources = [task.source for task in config.tasks.values()]
    named = load_named(one if is_published(one) else str(bundled / one) for one in sources)
    return [one.task for one in named]


def _unchanged_tasks(run: RunFolder, config: RunConfig) -> dict[str, Task]:
    tasks = stored_tasks(config)
    for task in tasks:
        stored = config.tasks[task.id]
        if task.version == stored.version:
            continue
        if task.refusal:
            raise InputError(f"Cannot resume {run.path} with the task {task.id}. {task.refusal}")
        if stored.source != task.id:
            raise _changed(run, f"the task {task.id}, or its fixture,")
        raise _upgraded(run, f"the bundled task {task.id}, or its fixture,", "planmeter")
    return with_first_images({task.id: task for task in tasks}, config.images)


def addresses(config: RunConfig, role: str) -> dict[str, list[ModelSpec]]:
    """The models in a role that have an address of their own, by it."""
    in_role = (spec for its_role, spec in config.models if its_role == role)
    models = (part for part in in_role if part.settings.api_base)
    return group(models, lambda part: str(part.settings.api_base).rstrip("/"))


def _move_endpoint(config: RunConfig, role: str, *given: str) -> None:
    """Given as OLD,NEW, or as NEW in a run with one address. A provider's own never moves."""
    known = addresses(config, role)
    *old, new = given
    old = old or list(known)
    if len(old) != 1 or old[0].rstrip("/") not in known:
        raise InputError(
            f"Give {role}.api_base=OLD,NEW, with OLD among the run's addresses: "
            f"{', '.join(known) or 'none'}."
        )
    for part in known[old[0].rstrip("/")]:
        part.settings = parse(ModelSettings, dict(part.settings) | {"api_base": new}, role)


def conf_conditions(config: RunConfig, overrides: Overrides) -> dict[str, str]:
    """The user's own presets that the run was composed from."""
    chosen = {key: texts(values) for key, values in overrides.items()}
    chosen["mode"] = [arm.name for arm in config.arms]
    names = {
        f"{'model' if key in MODEL_ROLES else key}/{value}.yaml"
        for key in chosen
        for value in chosen[key]
    }
    used = [path for name, path in conf_files().items() if name in names]
    return {
        f"{FILE}{path}": _content(path)
        for path in used
        if not path.is_relative_to(library.BUNDLED / "conf")
    }


def require_same_conditions(
    run: RunFolder, stored: Mapping[str, str], now: Mapping[str, str]
) -> None:
    for name, then in stored.items():
        if name.startswith(FILE):
            # The stored settings are what runs, so a preset that is gone does no harm.
            # One that was edited would mislead.
            preset = Path(name.removeprefix(FILE))
            if preset.exists() and _content(preset) != then:
                raise _changed(run, name)
        elif now.get(name) != then:
            if name.startswith(PRICE_OF):  # a rate that the user set is stored, and cannot differ
                listed = f"the listed price of {name.removeprefix(PRICE_OF)}"
                raise _upgraded(run, listed, "litellm or planmeter")
            raise _changed(run, name)


def _content(path: Path) -> str:
    return version_of(read_yaml(path) | {"api_base": None})


def _changed(run: RunFolder, what: str) -> InputError:
    return InputError(
        f"Cannot resume {run.path}: {what} has changed since it began. "
        "Put it back, or start a new run."
    )


def _upgraded(run: RunFolder, what: str, package: str) -> InputError:
    return InputError(
        f"Cannot resume {run.path}: {what} has changed since it began, as an upgrade of "
        f"{package} may do. Finish it with the version that began it, or start a new run."
    )
