"""A run's spend, and whether it may spend more."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from io import RawIOBase
from pathlib import Path

from planmeter.actors import actor_of
from planmeter.agents.journal import cost_bound
from planmeter.events import Event, ModelReplied
from planmeter.metrics.spend.added_prices import AddedPrices
from planmeter.runs.folder import (
    IN_FLIGHT,
    JUDGED,
    ReservedReply,
    RunFolder,
    attempt_number,
    encode,
    is_finished,
)

SLACK = 1e-9  # sums of prices are not exact
RESERVE_BYTES = 4096  # for each running episode: several replies, without their text


@dataclass
class Budget:
    limit_usd: float | None
    spent: float = 0.0
    prices: AddedPrices = field(default_factory=AddedPrices)
    tokens: int = 0
    # By arm, the most that a finished episode has cost.
    dearest: dict[int, float] = field(default_factory=dict)
    halted: str = ""  # why no episode may go on, whatever the budget

    @property
    def left(self) -> float:
        return float("inf") if self.limit_usd is None else self.limit_usd - self.spent

    @property
    def exhausted(self) -> bool:
        return self.left <= SLACK

    def book(self, reply: ModelReplied) -> float:
        cost = cost_bound(self.prices.reply(reply))
        self.spent += cost
        self.tokens += reply.usage.total
        return cost

    def halt(self, cause: str | OSError) -> None:
        if isinstance(cause, OSError):
            cause = f"its folder cannot be written ({cause.strerror})"
        self.halted = self.halted or cause


@contextmanager
def reserve(path: Path, episodes: int) -> Iterator[RawIOBase]:
    """A log whose room is taken beforehand, for the replies that arrive when the disk is full.

    It is written in place, since whatever filled the disk would also take any room that was set
    free. Readers pass over its unused end, which has no line end.
    """
    path.touch()
    with path.open("r+b", buffering=0) as file:
        start = file.readall().rfind(b"\n") + 1
        file.seek(start)
        _write_all(file, bytes(RESERVE_BYTES * episodes))
        file.seek(start)
        try:
            yield file
        finally:
            used = file.truncate()
    if not used:
        path.unlink()


def _write_all(file: RawIOBase, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


@dataclass(eq=False)
class EpisodeLog:
    """Writes an episode's events, and books its replies.

    Each event is on disk before the episode goes on, so that a kill loses no record of money spent.
    Once the run is halted only replies are kept, so nothing that the halt causes becomes a result.
    """

    folder: RunFolder
    path: Path
    file: RawIOBase
    reserve: RawIOBase
    budget: Budget
    on_reply: Callable[[ModelReplied, int], None]  # with the length of the prompt before it
    cost: float = 0.0
    events: list[Event] = field(default_factory=list)
    _last_prompt: int = 0
    _held: list[ModelReplied] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._attempt = attempt_number(self.path)  # now, before a later attempt takes the name

    def write(self, event: Event) -> None:
        if isinstance(event, ModelReplied):
            self.cost += self.budget.book(event)
            self._pass_on(event)
        elif self.budget.halted:
            return
        if self.file.closed or not self._append(event):
            self._keep_in_reserve(event)

    def hold(self, replies: list[ModelReplied]) -> None:
        """Keep estimates for the calls in flight beside the log, where a kill leaves them."""
        if self.path.name == JUDGED:
            return
        self._held = replies
        path = self.path.with_name(IN_FLIGHT.format(self._attempt))
        with suppress(OSError):  # a full disk halts the run at the next event
            if replies:
                path.write_bytes(b"".join(map(encode, replies)))
            else:
                path.unlink()

    def book_held(self) -> None:
        """Book the calls that were in flight when their worker was lost."""
        for reply in self._held:
            self.write(reply)
        self.hold([])

    async def may_spend(self) -> bool:
        return not (self.budget.exhausted or self.budget.halted)

    def _pass_on(self, reply: ModelReplied) -> None:
        if "broken_off" in reply.quirks:
            return
        is_turn = reply.purpose == "turn" and actor_of(reply.actor).in_main_conversation
        self.on_reply(reply, self._last_prompt if is_turn else 0)
        if is_turn:
            self._last_prompt = reply.usage.context

    def _append(self, event: Event) -> bool:
        try:
            _write_all(self.file, self.folder.line_for(event))
        except OSError as error:
            self.budget.halt(error)
            self.file.close()  # its last line may be torn, and must stay the last
            return False
        self.events.append(event)
        return True

    def _keep_in_reserve(self, event: Event) -> None:
        if not isinstance(event, ModelReplied):
            return
        line = ReservedReply.model_validate(dict(event, text="", reasoning=""))
        if self.events and not is_finished(self.events) and self.path.name != JUDGED:
            line.episode, line.attempt = self.path.parent.name, self._attempt
        _write_all(self.reserve, encode(line))
