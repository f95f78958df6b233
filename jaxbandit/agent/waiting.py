"""The rounds that wait for their reward."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from rpds import HashTrieMap, List

from jaxbandit.agent.packing import Packing, packed
from jaxbandit.protocols import Feedback

Move = tuple[Packing, bytes]
"""A round's packed `Feedback`, which has no reward yet."""


class Batch(NamedTuple):
    """The rounds from `first` on. Each row of the `parts`, joined, is the words of one move."""

    first: int
    packing: Packing
    parts: tuple[np.ndarray, ...]


class Waiting:
    """It never changes. A new one shares its entries with the old, so a round takes the same time however many wait.

    A batch stays in one piece until one of the moves is needed, because filing each would take longer than choosing it.
    """

    __slots__ = ("_held", "count")

    def __init__(self, moves: "HashTrieMap[int, Move]", batches: "List[Batch] | None", count: int) -> None:
        self._held, self.count = (moves, batches), count  # one attribute, so that another thread never sees half

    @classmethod
    def of(cls, moves: Mapping[int, Feedback]) -> "Waiting":
        return cls(HashTrieMap({t: packed(move) for t, move in moves.items()}), None, len(moves))

    def with_move(self, t: int, move: Move) -> "Waiting":
        moves, batches = self._held
        return Waiting(moves.insert(t, move), batches, self.count + 1)

    def with_batch(self, batch: Batch) -> "Waiting":
        moves, batches = self._held
        return Waiting(moves, (batches or List()).push_front(batch), self.count + len(batch.parts[0]))

    def moves(self) -> "HashTrieMap[int, Move]":
        """Every move, by its round."""
        moves, batches = self._held
        if batches is not None:
            for first, packing, parts in batches:
                moves = moves.update({t: (packing, x.tobytes()) for t, x in enumerate(np.hstack(parts), first)})
            self._held = moves, None
        return moves

    def without(self, t: int) -> "Waiting":
        return Waiting(self.moves().remove(t), None, self.count - 1)

    def unpacked(self) -> "HashTrieMap[int, Feedback]":
        """The inverse of `of`."""
        return HashTrieMap({t: packing.from_bytes(data) for t, (packing, data) in self.moves().items()})
