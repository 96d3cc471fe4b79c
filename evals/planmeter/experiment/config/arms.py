"""Validates each composed combination into an arm, and gives it its factors."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from planmeter.agents.settings import Limits, Mode
from planmeter.errors import InputError
from planmeter.experiment.config.overrides import Overrides, OverrideValue
from planmeter.experiment.config.schema import (
    ArmConfig,
    ComponentSpec,
    ModelSpec,
)
from planmeter.factors import ARM_SETTINGS, PRESETS
from planmeter.models.pricing.catalog import provider_of
from planmeter.models.settings import MODEL_ROLES
from planmeter.schema import parse

Combination = dict[str, OverrideValue]
# The overrides that set a standard factor. Any other that is swept is a factor of its own.
_FACTOR_OF = {
    "mode": "mode",
    "model": "model",
    "model.name": "model",
    "executor": "executor",
    "executor.name": "executor",
    "agent": "agent",
    "agent.version": "agent_version",
}
_NEED_A_PLAN = ("review_plan", "annotate", "fresh", "staged", "team", "spec")
WRITE_PRESETS = "Write a preset for each endpoint in conf/model/, and sweep those."


def pick(config: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: config[name] for name in names if name in config}


def _mode(section: object, chosen: Combination) -> Mode:
    where = f"mode={chosen['mode'].text}"
    mode = parse(Mode, section, where)
    if mode.given and (
        mode.planning == "required" or any(getattr(mode, name) for name in _NEED_A_PLAN)
    ):
        raise InputError(
            f"{where} is given a plan that is already approved, so it takes neither "
            f"`planning: required` nor any of {', '.join(_NEED_A_PLAN)}."
        )
    if mode.planning != "none" or "mode.planning" in chosen:
        return mode
    # An override meets every mode of a sweep, but a preset would quietly be a second `direct`.
    for name in _NEED_A_PLAN:
        if getattr(mode, name) and f"mode.{name}" not in chosen:
            raise InputError(
                f"{where} sets {name}, but never plans. "
                "Add `planning: required`, or `defaults: [plan]`."
            )
    return mode


def _arm(config: dict[str, Any], chosen: Combination, variant: str) -> ArmConfig:
    fields = pick(config, ARM_SETTINGS)
    fields["mode"] = _mode(config["mode"], chosen)
    fields["limits"] = parse(Limits, config["limits"], "limits")
    fields["sets_seconds"] = "seconds" in fields["limits"].model_fields_set
    for kind in ("agent", "sandbox"):
        fields[kind] = ComponentSpec.composed(config[kind], kind)
    for role in MODEL_ROLES:
        if role in ARM_SETTINGS and isinstance(config[role], dict):
            fields[role] = ModelSpec.composed(config[role], role)
    return parse(ArmConfig, fields | {"name": chosen["mode"].text, "variant": variant}, "Overrides")


def arms_of(
    composed: list[tuple[Combination, dict[str, Any]]], swept: list[str]
) -> list[ArmConfig]:
    """Validate each combination, and give it the factors and the variant that tell it apart."""
    own_factors = sorted(set(swept) - set(_FACTOR_OF))
    arms = []
    namesakes: dict[str, list[tuple[ArmConfig, Combination]]] = defaultdict(list)
    for chosen, config in composed:
        arm = _arm(config, chosen, variant_of(chosen, own_factors))
        group = namesakes[repr(arm.factors)]
        # executor=none comes once for each executor.name.
        if all(arm != other for other, _ in group):
            arms.append(arm)
            group.append((arm, chosen))
    # Two presets may serve one model's name from different endpoints, and must never be pooled.
    for group in namesakes.values():
        telling = [key for key in PRESETS if len({chosen.get(key) for _, chosen in group}) > 1]
        for arm, chosen in group:
            arm.variant = variant_of(chosen, telling + own_factors)
    _order_factors(arms, typed=composed[0][0])
    return arms


def without_idle_weakenings(arms: list[ArmConfig], overrides: Overrides) -> list[ArmConfig]:
    """Run a mode that is given no plan at the first `weaken=` only: the rest would be the same.

    Refuses a setting that no mode of the run would use.
    """
    for key in ("plans", "weaken"):
        if key in overrides and not any(arm.mode.given for arm in arms):
            raise InputError(f"{key}= needs a mode that is given a plan. Add mode=plan_given.")
    has_plans = any(arm.mode.given or arm.mode.planning != "none" for arm in arms)
    if len({str(arm.executor) for arm in arms}) > 1 and not has_plans:
        raise InputError("An executor takes over only once a plan is approved. Add mode=plan.")
    return [arm for arm in arms if arm.mode.given or arm.weaken == arms[0].weaken]


def _order_factors(arms: list[ArmConfig], typed: Iterable[str]) -> None:
    """Give all arms the same factors, with those that were typed first."""
    levels = [arm.read_factors() for arm in arms]
    found = dict.fromkeys(name for factors in levels for name in factors)
    first = [_FACTOR_OF.get(key, key) for key in typed]
    names = [name for name in (*first, *found) if name in found]
    for arm, factors in zip(arms, levels, strict=True):
        arm.factors = {name: factors.get(name, "") for name in names}


def variant_of(chosen: Combination, keys: list[str]) -> str:
    return " ".join(f"{key}={chosen[key].text}" for key in keys)


def keep_keys_home(arms: Sequence[ArmConfig], overrides: Overrides) -> None:
    """Refuse an address, key or header that would apply to the models of several endpoints."""
    for role in MODEL_ROLES:
        fields = (f"{role}.api_base", f"{role}.api_key_env", f"{role}.headers")
        given = [key for key in overrides if key.startswith(fields)]
        if not given:
            continue
        homes = set()
        for settings in (arm.models[role].settings for arm in arms if role in arm.models):
            provider = "local" if settings.self_hosted else provider_of(settings.name)
            # Several keys of one provider may be swept at its own endpoint.
            key = settings.api_key_env if f"{role}.api_base" in given else None
            homes.add((provider, settings.api_base, key))
        if len(homes) > 1:
            raise InputError(
                f"{given[0]} would apply across providers, so that a key would go to an endpoint "
                f"that is not its own. {WRITE_PRESETS}"
            )
