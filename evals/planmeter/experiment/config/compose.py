"""Composes each combination of the overrides, and validates it into a run's configuration."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from pydantic import JsonValue

from planmeter.errors import InputError, unknown
from planmeter.experiment.config.arms import (
    WRITE_PRESETS,
    Combination,
    arms_of,
    keep_keys_home,
    pick,
    variant_of,
    without_idle_weakenings,
)
from planmeter.experiment.config.layers import lay_over, layered_overrides, standing_overrides
from planmeter.experiment.config.overrides import Overrides, OverrideValue, texts
from planmeter.experiment.config.schema import (
    MAX_ARMS,
    NO_MODEL,
    PRESET_KEYS,
    RUN_SETTINGS,
    ComponentSpec,
    LaunchSettings,
    ModelSpec,
    RunConfig,
    RunSettings,
    StoredTask,
)
from planmeter.experiment.presets import (
    DEFAULTS_FILE,
    compose_presets,
    escaped,
    naming_errors,
    nested,
    presets,
)
from planmeter.experiment.sets.choose import choose, measured
from planmeter.experiment.sets.named import load_named
from planmeter.experiment.treatments.idle import check_idle_files
from planmeter.experiment.treatments.pinning import PlanSources, pin_files
from planmeter.factors import ARM_SETTINGS
from planmeter.files import read_yaml
from planmeter.models.pricing.catalog import chat_models
from planmeter.models.settings import MODEL_ROLES
from planmeter.sandbox.protocol import Sandbox
from planmeter.schema import parse
from planmeter.tasks.task import Task


@dataclass(frozen=True)
class RunRequest:
    """A run that is configured and checked. Nothing has been spent or written."""

    config: RunConfig
    tasks: dict[str, Task]
    overrides: Overrides
    out: Path | None
    dry_run: bool
    precision: float | None
    notes: list[str]  # which tasks were left out, and why


def configure(arguments: Sequence[str]) -> RunRequest:
    """Turn the arguments of `planmeter run` into a checked run."""
    overrides = layered_overrides(arguments)
    _check_overrides(overrides)
    defaults = read_yaml(DEFAULTS_FILE)
    axes = {key: values for key, values in overrides.items() if key not in ("task", "experiment")}
    swept = [key for key, values in axes.items() if len(values) > 1]
    axes.setdefault("mode", [OverrideValue(mode, mode) for mode in defaults["modes"]])
    composer = Composer(swept)
    composed = [(chosen, composer.compose(chosen)) for chosen in _combinations(axes)]
    arms = without_idle_weakenings(arms_of(composed, swept), overrides)
    keep_keys_home(arms, overrides)
    shared = _run_wide([config for _, config in composed])
    launch = parse(LaunchSettings, pick(shared, LaunchSettings.model_fields), "Overrides")
    if launch.precision and not launch.dry_run:
        raise InputError("precision= asks for a proposed design, so it needs dry_run=true.")
    fields = pick(shared, RunSettings.model_fields)
    fields["engine"] = ComponentSpec.composed(shared["engine"], "engine")
    if fields.get("judge"):
        fields["judge"] = ModelSpec.composed(fields["judge"], "judge")
    config = parse(RunConfig, fields | {"arms": arms, "tasks": {}}, "Overrides")
    notes = pin_files(config)
    named = load_named(texts(overrides.get("task", ())) or [defaults["task"]])
    if not named:
        raise InputError("task= matches no task. `planmeter list` shows them.")
    measure = None if launch.dry_run else partial(measured, config)
    sources = PlanSources(config, [one.task for one in named])
    choice = choose(sources.tasks, config, measure)
    notes += sources.pin(choice.tasks) + check_idle_files(config, choice.tasks)
    tasks = {task.id: task for task in choice.tasks}
    config.tasks = {
        one.task.id: StoredTask(source=one.source, version=one.task.version)
        for one in named
        if one.task.id in tasks
    }
    config.check_size()
    out = Path(launch.out).expanduser() if launch.out else None
    notes = choice.notes + notes
    return RunRequest(config, tasks, overrides, out, launch.dry_run, launch.precision, notes)


def default_sandbox(name: str | None = None) -> Sandbox:
    """Build the sandbox that `planmeter run` would use, or with a name, `run sandbox=NAME`."""
    typed = {"sandbox": [OverrideValue(name, name)]} if name else {}
    overrides = lay_over(standing_overrides(), typed)
    chosen = {key: values[0] for key, values in overrides.items() if key.startswith("sandbox")}
    spec = ComponentSpec.composed(Composer().compose(chosen)["sandbox"], "sandbox")
    sandbox: Sandbox = spec.build("sandbox")
    return sandbox


def model_preset(name: str) -> ModelSpec:
    """Compose a model's preset, with no overrides."""
    composed = Composer().compose({"model": OverrideValue(name, name)})
    return ModelSpec.composed(composed["model"], f"model={name}")


class Composer:
    """Composes the combinations of one sweep.

    Combinations that differ only in swept values share the rest, which is slow to compose.
    """

    def __init__(self, swept: Collection[str] = ()) -> None:
        self._swept = set(swept) - set(PRESET_KEYS)
        self._with_hydra = cache(self._compose_shared)
        self._resolver_cache = OmegaConf.create()  # so that ${now:...} is one time for all

    def compose(self, chosen: Combination) -> dict[str, Any]:
        # In executor=none,X, the executor's fields are X's alone.
        absent = tuple(f"{role}." for role in NO_MODEL if _is_no_model(role, chosen.get(role)))
        given = {key: value for key, value in chosen.items() if not key.startswith(absent)}
        shared = tuple(item for item in given.items() if item[0] not in self._swept)
        own = {key: _content(value) for key, value in given.items() if key in self._swept}
        named = variant_of(given, [key for key in PRESET_KEYS if key in given])
        with naming_errors(f"Cannot compose conf/ with {named or 'its defaults'}"):
            config = OmegaConf.merge(self._with_hydra(shared), nested(own))
            OmegaConf.copy_cache(self._resolver_cache, config)
            resolved = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
            OmegaConf.copy_cache(config, self._resolver_cache)
        return cast(dict[str, Any], resolved)

    @staticmethod
    def _compose_shared(shared: tuple[tuple[str, OverrideValue], ...]) -> DictConfig:
        choices: dict[str, str] = {}
        values: dict[str, JsonValue] = {}
        for key, value in shared:
            if key not in PRESET_KEYS:
                values[key] = _content(value)
            elif _is_no_model(key, value):
                values[key] = value.text if key == "user" else None
            elif value.text in presets("model" if key in MODEL_ROLES else key):
                choices[key] = value.text
            elif key in MODEL_ROLES:
                _require_litellm_id(value.text)
                choices[key] = "hosted"
                values.setdefault(f"{key}.name", _content(value))
            else:
                raise unknown(key, value.text, presets(key))
        return compose_presets(choices, nested(values))


def _is_no_model(role: str, value: OverrideValue | None) -> bool:
    return value is not None and value.text in NO_MODEL.get(role, ())


def _require_litellm_id(name: str) -> None:
    if "/" not in name and name not in chat_models():
        cause = unknown("model", name, presets("model").keys() - {"hosted"})
        raise InputError(f"{cause} Any litellm id serves too, as PROVIDER/NAME.")


def _content(value: OverrideValue) -> JsonValue:
    return value.content if value.interpolated else escaped(value.content)


def _combinations(axes: Overrides) -> list[Combination]:
    if prod(map(len, axes.values())) > MAX_ARMS:
        raise InputError(f"The sweep has more than the limit of {MAX_ARMS:,} combinations.")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _check_overrides(overrides: Overrides) -> None:
    agents = texts(overrides.get("agent", ())) or ["builtin"]
    for key, values in overrides.items():
        head, dot, name = key.partition(".")
        is_absent = all(_is_no_model(head, value) for value in overrides.get(head, ()))
        if dot and head in NO_MODEL and is_absent:
            raise InputError(
                f"{key}= sets a field of a model that is not chosen. "
                f"Add {head}=NAME, as for model=."
            )
        if key == "agent.version" and "builtin" in agents:
            raise InputError(
                "agent.version= takes a program, such as agent=claude-code. "
                "The built-in agent has none."
            )
        if head in RUN_SETTINGS and len(values) > 1:
            raise InputError(f"{key}= holds for the whole run, so it takes one value.")
        if head in MODEL_ROLES and name == "api_base" and len(values) > 1:
            raise InputError(
                f"{key} cannot be swept, because one key would go to several endpoints. "
                + WRITE_PRESETS
            )


def _run_wide(configs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the settings of the run as a whole, on which all combinations must agree."""
    for config in configs:
        for key in sorted(config.keys() - {*ARM_SETTINGS, "task", "modes"}):
            if key not in RUN_SETTINGS:
                cause = unknown("setting", key, RUN_SETTINGS + ARM_SETTINGS)
                raise InputError(f"conf/: at the top level: {cause}")
            if config[key] != configs[0][key]:
                raise InputError(
                    f"{key} holds for the whole run, so it cannot refer to a setting that is swept."
                )
    return pick(configs[0], RUN_SETTINGS)
