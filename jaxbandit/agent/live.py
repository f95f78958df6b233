"""An agent's record in the form in which it plays. Each step returns a new one, so one that fails changes nothing."""

import math
import struct
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from rpds import HashTrieMap

from jaxbandit.agent import packed_steps, preparing
from jaxbandit.agent.observations import Observer, remembering
from jaxbandit.agent.packing import Packing
from jaxbandit.agent.record import Record
from jaxbandit.agent.rewards import Rewards, waiting_rounds
from jaxbandit.agent.steps import Steps
from jaxbandit.agent.stored import Stored, on_host
from jaxbandit.agent.waiting import Batch, Waiting
from jaxbandit.backend.one_row import OtherRowsError
from jaxbandit.engine import faults
from jaxbandit.engine.runs import PerRun, padding
from jaxbandit.typing import PyTree

_WIDTHS = 16, 128, 1024  # the rows in one call of `decide_each`. Each width is compiled separately
_BATCH_BYTES = 2**26


class Tools(NamedTuple):
    """What is made once for an agent, and shared with its copies."""

    steps: Steps
    packed: packed_steps.PackedSteps
    observer: Observer
    rewards: Rewards


class Live(NamedTuple):
    """The fields of a `Record` that every round changes, and the `base` with all the others.

    At first, every large array with a row for each context counts as a table. If a step turns out to use other rows of
    one, it is tried again with that array whole.
    """

    base: Record
    tools: Tools
    t: int
    state: Stored
    waiting: Waiting
    pulls: np.ndarray

    @classmethod
    def of(cls, record: Record, tables: Collection[int] | None = None) -> "Live":
        steps, state = Steps.of(record), Stored.of(record.state, record.spec.contexts, tables, record.x64)
        tools = Tools(steps, packed_steps.PackedSteps(steps, state.parts), Observer(record), Rewards(record))
        base = record._replace(state=None, waiting=HashTrieMap())
        return cls(base, tools, record.t, state, Waiting.of(record.waiting), record.pulls)

    def record(self) -> Record:
        """The inverse of `of`."""
        return self.base._replace(t=self.t, state=self.state.whole, waiting=self.waiting.unpacked(), pulls=self.pulls)

    def __reduce__(self) -> tuple[Any, tuple[Record]]:
        record = self.record()
        return Live.of, (record._replace(state=on_host(record.state)),)  # JAX would restore 64 bits as 32

    def _with_whole(self, error: OtherRowsError) -> "Live":
        return Live.of(self.record(), set(self.state.parts.tables) - error.tables)

    def _fault(self, t: int, code: int) -> ValueError:
        return faults.explained(self.base.name, self.base.seed, f"round {t}", code)

    def _ready(self, rounds: int) -> Record:
        """`base`, if so many more `rounds` may be played."""
        base = self.base
        base.check_running("; call recommend() for its arm")
        base.check_tuned()
        return preparing.with_backlog(base, self.waiting.count + rounds - 1)

    def _decided(self, step: Any, context: int, data: bytes) -> tuple[np.ndarray, Packing]:
        """The words of `decide` or `count` for the next round, and the packing of the move."""
        tools, state = self.tools, self.state
        step = step, tools.observer.packing, None
        words, _, packing = tools.packed.call(step, state.large, data + state.packed(context))
        if code := words.item(0):
            raise self._fault(self.t + 1, code)
        return words, packing

    def acted(self, context: object, features: object, available: object) -> tuple["Live", Any]:
        """`Agent.act`."""
        base, t = self._ready(1), self.t + 1
        number, data = self.tools.observer.one(t, base.features, context, features, available)
        try:
            words, packing = self._decided(packed_steps.decide, number, data)
        except OtherRowsError as error:
            return self._with_whole(error).acted(context, features, available)
        spec = base.spec
        start = 1 + spec.arms  # after the fault and the plays of each arm
        move = data + words[start:].tobytes()
        if spec.constant:
            base = remembering(base, lambda: packing.from_bytes(move).obs.features)
        waiting, pulls = self.waiting.with_move(t, (packing, move)), self.pulls + words[1:start]
        action = _actions(words[None, start:], shape)[0] if (shape := spec.interaction.shape) else words.item(start)
        return Live(base, self.tools, t, self.state, waiting, pulls), action

    def acted_many(self, rows: int | None, *sides: object) -> tuple["Live", list[Any]]:
        """`Agent.act_many`. The `sides` are the context, the features and the available arms."""
        observer, state = self.tools.observer, self.state
        obs = observer.many(self.t + 1, self.base.features, rows, *sides)
        base, start = self._ready(rows := len(obs.t)), 1 + self.base.spec.arms
        if not rows:
            return self, []
        given = seen = observer.packing.to_rows(obs, rows)
        if state.parts.tables:
            given = np.hstack([seen, state.rows(np.broadcast_to(obs.context, rows))])
        try:
            words, packing = self._decided_each(given)
        except OtherRowsError as error:
            return self._with_whole(error).acted_many(rows, *sides)
        if np.count_nonzero(codes := words[:, 0]):
            row = int(np.argmax(codes != 0))
            raise self._fault(self.t + 1 + row, codes[row])
        base = remembering(base, lambda: None if obs.features is None else obs.features[0])
        waiting = self.waiting.with_batch(Batch(self.t + 1, packing, (seen, words[:, start:])))
        pulls = self.pulls + np.einsum("ij->j", words[:, 1:start])  # several times as fast as `sum`
        actions = _actions(words[:, start:], base.spec.interaction.shape)
        return Live(base, self.tools, self.t + rows, state, waiting, pulls), actions

    def _decided_each(self, given: np.ndarray) -> tuple[np.ndarray, Packing]:
        tools, state, found, done = self.tools, self.state, [], 0
        # A row may need a copy of any large leaf.
        row_bytes = 4 * (given.shape[1] + self.base.spec.arms) + sum(leaf.nbytes for leaf in state.large)
        widest = max(_BATCH_BYTES // row_bytes, 1)
        while left := len(given) - done:
            width = min(next((x for x in _WIDTHS if 2 * x >= left), _WIDTHS[-1]), widest)
            rows = given[done : done + width]
            batch = PerRun(rows if len(rows) == width else rows.take(padding(len(rows), width), axis=0))
            step = packed_steps.decide_each, tools.observer.packing, width
            words, _, packing = tools.packed.call(step, state.large, state.small, batch)
            found.append(words[: len(rows)])
            done += len(rows)
        return np.concatenate(found) if len(found) > 1 else found[0], packing

    def probabilities(
        self, context: object, features: object, available: object, draws: int | None
    ) -> tuple["Live", np.ndarray]:
        """`Agent.probabilities`."""
        number, data = self.tools.observer.one(self.t + 1, self.base.features, context, features, available)
        start = 1 + self.base.spec.arms
        try:
            words, packing = self._decided(packed_steps.decide, number, data)
            if (exact := packing.from_bytes(data + words[start:].tobytes()).probabilities) is not None:
                return self, exact.astype(np.float64)
            if draws is None:
                raise ValueError(
                    f"{self.base.given!r} has no closed form for its probabilities; pass draws=1000 to estimate them"
                )
            others = self._decided(packed_steps.count, number, struct.pack("i", draws - 1) + data)[0]
        except OtherRowsError as error:
            return self._with_whole(error).probabilities(context, features, available, draws)
        return self, (others[1:] + words[1:start]) / draws

    def learnt(self, reward: PyTree, t: int | Sequence[int] | None, info: PyTree) -> "Live":
        """`Agent.update`."""
        base, tools, last, state, waiting, pulls = self
        stops = False
        for each, (move, data), told, paid in tools.rewards.paid(waiting.moves(), reward, t, info):
            waiting = waiting.without(each)
            if base.stopped:
                continue
            context = struct.unpack_from("i", data, 4)[0]  # it follows the round, and is used only if there are tables
            given = struct.pack("i", last) + data + paid + state.packed(context)
            try:
                words, large, _ = tools.packed.call((packed_steps.learn, move, told, None), state.large, given)
            except OtherRowsError as error:
                return self._with_whole(error).learnt(reward, t, info)
            if code := words.item(0):
                raise self._fault(each, code)
            stops, state = words.item(1), state.after(context, words.tobytes()[8:], large)
        return Live(base._replace(stopped=True, t=last) if stops else base, tools, last, state, waiting, pulls)

    def cancelled(self, t: int | Sequence[int]) -> "Live":
        """`Agent.cancel`."""
        waiting, pulls, moves, spec = self.waiting, self.pulls, self.waiting.moves(), self.base.spec
        for each in waiting_rounds(moves, t):
            packing, data = moves[each]
            played = spec.interaction.played(packing.from_bytes(data).action, spec.arms)
            waiting, pulls = waiting.without(each), pulls - np.asarray(played)
        return self._replace(waiting=waiting, pulls=pulls)


def _actions(words: np.ndarray, shape: tuple[int, ...]) -> list[Any]:
    """The action at the start of each row. A list of arms leaves out its empty positions."""
    actions = words[:, : math.prod(shape)].reshape(-1, *shape).tolist()
    return [[arm for arm in arms if arm >= 0] for arms in actions] if len(shape) == 1 else actions
