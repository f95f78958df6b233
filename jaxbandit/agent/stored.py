"""An agent's state, in a form that a round can read and replace in little time, however many contexts it has."""

import math
from collections.abc import Collection, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from rpds import HashTrieMap

from jaxbandit.agent.packing import WORD, packing_of
from jaxbandit.backend import inline
from jaxbandit.engine.keys import is_key
from jaxbandit.typing import State

_SMALL = 256  # copying more entries than this would cost more than passing them as an array of their own


class Parts:
    """Divides the leaves of a state, by their places, into three kinds.

    - The small ones are packed together.
    - A table is a large one with a row for each context. A round gets only its own row of each table, packed.
    - The other large ones stay on the device.

    Attributes:
        tables: The places of the tables.
        device: Where the steps run, and where the other large leaves are.
        small: The packing of the small leaves.
        row: The packing of one context's rows.
    """

    def __init__(self, state: State, contexts: int | None, allowed: Collection[int] | None) -> None:
        """If `allowed` is given, only the leaves at those places may be tables."""
        leaves, self._structure = jax.tree.flatten(state)
        self._small = [place for place, leaf in enumerate(leaves) if math.prod(leaf.shape) <= _SMALL]
        large = [place for place in range(len(leaves)) if place not in self._small]
        self.tables = [x for x in large if (allowed is None or x in allowed) and _can_be_table(leaves[x], contexts)]
        self._large = [place for place in large if place not in self.tables]
        self.device = inline.device(sum(leaves[place].nbytes for place in self._large))
        self.small = packing_of([leaves[place] for place in self._small])
        self.row = packing_of({place: leaves[place][0] for place in self.tables})

    def split(self, state: State) -> tuple[list[Array], list[Array], dict[int, Array]]:
        """The small leaves, the large ones, and the tables by place."""
        leaves = jax.tree.leaves(state)
        return [leaves[x] for x in self._small], [leaves[x] for x in self._large], {x: leaves[x] for x in self.tables}

    def joined(self, small: list[Array], large: list[Array], tables: Mapping[int, Array]) -> State:
        """The inverse of `split`."""
        leaves = {**dict(zip((*self._small, *self._large), (*small, *large), strict=True)), **tables}
        return self._structure.unflatten([leaves[place] for place in sorted(leaves)])


def _can_be_table(leaf: np.ndarray, contexts: int | None) -> bool:
    if len(leaf) != contexts:
        return False
    # An update looks for NaN only in its own row, and must still report one that was there from the start.
    return not (jnp.issubdtype(leaf.dtype, jnp.floating) and np.isnan(leaf).any())


def on_host(state: State) -> State:
    """`state` with NumPy arrays. Random keys have none, so they are moved to the default device."""

    def leaf(x: Array) -> Array | np.ndarray:
        return (
            jax.random.wrap_key_data(np.asarray(jax.random.key_data(x)), dtype=x.dtype) if is_key(x) else np.asarray(x)
        )

    return jax.tree.map(leaf, state)


class Stored:
    """A state, divided into its `parts`. It never changes, and shares its unchanged rows with earlier states.

    Attributes:
        small: The small leaves, packed.
        large: The large leaves.
    """

    __slots__ = ("_changed", "_table", "_whole", "_x64", "large", "parts", "small")

    def __init__(
        self,
        parts: Parts,
        small: bytes,
        large: list[Array],
        table: np.ndarray | None,
        changed: "HashTrieMap[int, bytes]",
        x64: bool,
    ) -> None:
        self.parts, self.small, self.large, self._table, self._changed = parts, small, large, table, changed
        self._x64 = x64
        self._whole: tuple[State, ...] = ()  # empty until it is needed

    @classmethod
    def of(cls, state: State, contexts: int | None, allowed: Collection[int] | None, x64: bool) -> "Stored":
        with jax.enable_x64(x64):
            parts = Parts(arrays := on_host(state), contexts, allowed)
            small, large, tables = parts.split(arrays)
            table = parts.row.to_rows(tables, contexts) if contexts and tables else None
            large = jax.device_put(large, parts.device)
            return cls(parts, parts.small.to_bytes(small), large, table, HashTrieMap(), x64)

    def packed(self, context: int) -> bytes:
        """The rows of `context`, and then the small leaves."""
        if self._table is None:
            return self.small
        return (self._changed.get(context) or self._table[context].tobytes()) + self.small

    def rows(self, contexts: np.ndarray) -> np.ndarray:
        """The packed rows of each of `contexts`. There must be tables."""
        assert self._table is not None
        rows = self._table[contexts]
        found = {place: row for place, row in enumerate(map(self._changed.get, contexts.tolist())) if row}
        return _overwritten(rows, found)

    def after(self, context: int, packed: bytes, large: list[Array]) -> "Stored":
        """The state in which `packed(context)` and the `large` leaves have these values."""
        changed = self._changed
        if cut := 4 * self.parts.row.size:
            changed, packed = changed.insert(context, packed[:cut]), packed[cut:]
        return Stored(self.parts, packed, large, self._table, changed, self._x64)

    @property
    def whole(self) -> State:
        """The state as the learner knows it, on the default device."""
        if not self._whole:
            with jax.enable_x64(self._x64):
                tables = {}
                if self._table is not None:
                    tables = self.parts.row.from_rows(_overwritten(self._table.copy(), dict(self._changed.items())))
                state = self.parts.joined(self.parts.small.from_bytes(self.small), on_host(self.large), tables)
                self._whole = (jax.device_put(state),)
        return self._whole[0]


def _overwritten(table: np.ndarray, rows: Mapping[int, bytes]) -> np.ndarray:
    table[list(rows)] = np.frombuffer(b"".join(rows.values()), WORD).reshape(-1, table.shape[1])
    return table
