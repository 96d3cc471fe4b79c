"""Short names for the set-ups, arms and pairs of a report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from planmeter.analysis.contrasts import Pair
from planmeter.analysis.table import Arm, Item, group
from planmeter.factors import MODE, Design, Held, setup_from
from planmeter.report.decision.modes import UNWEAKENED
from planmeter.report.document import plain

MAX_NAME = 120
MOST_LISTED = 20
MOST_IN_WORDS = 6


@dataclass(frozen=True)
class Wording:
    """How sentences speak of a pair."""

    baseline: str
    treatment: str
    treatment_wins: str = "win"  # the verb
    statuses: Mapping[str, str] = field(default_factory=dict)  # in place of the usual words
    condition: str = ""  # what limits the verdict, in a table


def short(name: str, length: int = MAX_NAME) -> str:
    if len(name) > length:
        name = f"{name[: length // 2 - 1]}…{name[-length // 2 :]}"
    return plain(name)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(short, names[:MOST_LISTED]))
    if len(names) > MOST_LISTED:
        return f"{shown} and {len(names) - MOST_LISTED} more"
    return shown


def in_words(parts: Sequence[str]) -> str:
    """A list as a sentence has it: "a, b and c"."""
    if len(parts) > MOST_IN_WORDS:
        parts = [*parts[: MOST_IN_WORDS - 1], f"{len(parts) - MOST_IN_WORDS + 1} others"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def labelled(
    items: Iterable[Item], name: Callable[[Item], str], length: int = MAX_NAME
) -> dict[str, Item]:
    """Key items by their shortened names. Those that come out alike are numbered."""
    found = {}
    for label, same in group(items, lambda item: short(name(item), length)).items():
        if len(same) == 1:
            found[label] = same[0]
        else:
            found |= {f"{label} ({place})": item for place, item in enumerate(same, 1)}
    return found


def held_columns(held: Held) -> dict[str, str]:
    """Held factors as the table's columns."""
    factors = dict(held)
    columns = setup_from(factors)._asdict()
    if MODE in factors:
        columns[MODE] = factors[MODE]
    return columns


class Names:
    """Names arms by their level of the leading factor, and by the held factors that vary.

    A pair is named by its own factor, whose design must be among the `others`.
    """

    def __init__(self, arms: Sequence[Arm], design: Design, others: Iterable[Design] = ()) -> None:
        self._design = design
        self._others = {other.factor: Names(arms, other) for other in others}
        groups = dict.fromkeys(design.held(arm.factors) for arm in arms)
        self._columns = {held: held_columns(held) for held in groups}
        self._varying = []
        self.shared = {}  # the columns that all arms have in common
        for column, value in next(iter(self._columns.values()), {}).items():
            if any(other[column] != value for other in self._columns.values()):
                self._varying.append(column)
            elif value:
                self.shared[column] = short(value)
        self._setups = {held: name for name, held in labelled(groups, self._in_full).items()}
        self._unweakened = self
        if any("weaken" in arm.factors for arm in arms):
            self._unweakened = Names([_without_weakening(arm) for arm in arms], design)

    def by(self, factor: str) -> "Names":
        """The names that arms have in the contrasts on a factor."""
        return self._others.get(factor, self)

    def setup(self, arm: Arm) -> str:
        """The name of all that is held in the arm's contrasts."""
        return self._setups[self._design.held(arm.factors)]

    def level(self, arm: Arm) -> str:
        name = level_name(self._design.factor, self._design.level(arm.factors))
        details = ", ".join(filter(None, map(arm.factors.get, self._design.nested)))
        return f"{name} ({short(details)})" if details else name

    def arm(self, arm: Arm) -> str:
        setup = self.setup(arm)
        if arm.mode in UNWEAKENED:
            setup = self._unweakened.setup(_without_weakening(arm))
        return ": ".join(filter(None, [setup, self.level(arm)]))

    def treatment(self, pair: Pair) -> str:
        return self.by(pair.factor).level(pair.treatment)

    def pair(self, pair: Pair) -> str:
        names = self.by(pair.factor)
        return f"{names.arm(pair.treatment)} against {names.level(pair.baseline)}"

    def _in_full(self, held: Held) -> str:
        if not self._varying:
            return ""
        values = dict(self._columns[held])
        if values["executor"]:
            values["executor"] = f"executor {values['executor']}"
        parts = [values[column] for column in self._varying if values[column]]
        return ", ".join(parts) or self.shared.get("model", "default")


def _without_weakening(arm: Arm) -> Arm:
    """An arm that is given nothing has a level of `weaken` only so that it can be paired."""
    return Arm({name: level for name, level in arm.factors.items() if name != "weaken"}, arm.rows)


def wording_of(pair: Pair) -> Wording:
    sides = pair.contrast.baseline, pair.contrast.treatment
    baseline, treatment = (level_name(pair.factor, level) for level in sides)
    kind = MODE if pair.factor == MODE else "arm with"
    return Wording(f"the {kind} {baseline}", f"the {kind} {treatment}")


def level_name(factor: str, level: str) -> str:
    if not level:
        return f"no {factor}"
    return short(level if factor == MODE else f"{factor}={level}")
