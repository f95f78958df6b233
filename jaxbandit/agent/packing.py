"""Lays small arrays end to end. Passing each one to or from a compiled call would cost more than its arithmetic."""

import functools
import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import PyTreeDef

from jaxbandit.engine.keys import is_key
from jaxbandit.typing import PyTree

WORD = np.dtype(np.int32)


def packing_of(tree: PyTree) -> "Packing":
    """The packing of every tree with this structure and these shapes and types. Compiled steps are looked up by it."""
    leaves, structure = jax.tree.flatten(tree)
    return _shared(structure, *[(leaf.shape, leaf.dtype) for leaf in leaves])


def packed(tree: PyTree) -> tuple["Packing", bytes]:
    """The packing of `tree`, and its bytes."""
    return (packing := packing_of(tree)), packing.to_bytes(tree)


def padded(data: bytes) -> bytes:
    """`data` with zeros up to a whole number of words."""
    return data + bytes(-len(data) % 4)


def _data(leaf: Array) -> Array:
    return leaf if type(leaf) is np.ndarray or not is_key(leaf) else jax.random.key_data(leaf)


@jax.tree_util.register_static
class Packing:
    """Converts trees of one form to 32-bit words and back, bit for bit. The leaves are in order, and each is padded.

    Compiled code uses an array of words, and Python uses its bytes. So two packings can be joined by joining their
    bytes.

    Attributes:
        size: The number of words.
    """

    def __init__(self, structure: PyTreeDef, *forms: tuple[tuple[int, ...], np.dtype]) -> None:
        leaves, self._structure = [jax.ShapeDtypeStruct(*form) for form in forms], structure
        self._keys = {place: leaf.dtype for place, leaf in enumerate(leaves) if is_key(leaf)}
        self._fields: list[tuple[tuple[int, ...], np.dtype, int, int]] = []  # with the start and length in bytes
        self.size = 0
        for leaf in leaves:
            data = jax.eval_shape(jax.random.key_data, leaf) if is_key(leaf) else leaf
            length = math.prod(data.shape) * data.dtype.itemsize
            self._fields.append((data.shape, data.dtype, 4 * self.size, length))
            self.size += -(-length // 4)

    def _tree(self, leaves: list[PyTree]) -> PyTree:
        for place, dtype in self._keys.items():
            leaves[place] = jax.random.wrap_key_data(leaves[place], dtype=dtype)
        return self._structure.unflatten(leaves)

    def to_words(self, tree: PyTree) -> list[Array]:
        """In compiled code, the words of each leaf."""
        flat = [jnp.ravel(_data(leaf)) for leaf in jax.tree.leaves(tree)]
        spare = [-x.nbytes % 4 // x.dtype.itemsize for x in flat]
        return [(jnp.pad(x, (0, n)) if n else x).view(WORD) for x, n in zip(flat, spare, strict=True) if x.size]

    def from_words(self, words: Array) -> PyTree:
        """In compiled code, the tree at the start of `words`."""

        def leaf(shape: tuple[int, ...], dtype: np.dtype, start: int, length: int) -> Array:
            own = jax.lax.slice_in_dim(words, start // 4, -(-(start + length) // 4)).view(dtype)
            return jax.lax.slice_in_dim(own, 0, math.prod(shape)).reshape(shape)

        return self._tree([leaf(*field) for field in self._fields])

    def to_bytes(self, tree: PyTree) -> bytes:
        return b"".join([padded(np.asarray(_data(leaf)).tobytes()) for leaf in jax.tree.leaves(tree)])

    def from_bytes(self, data: bytes) -> PyTree:
        """The tree at the start of `data`, as read-only NumPy arrays."""
        return self._tree([np.ndarray(shape, dtype, data, start) for shape, dtype, start, _ in self._fields])

    def to_rows(self, trees: PyTree, rows: int) -> np.ndarray:
        """A row of words for each of the `trees`, which are stacked in the first axis of every leaf."""
        table = np.zeros((rows, 4 * self.size), np.uint8)
        for column, leaf in zip(self._columns(table), jax.tree.leaves(trees), strict=True):
            column[...] = _data(leaf)
        return table.view(WORD)

    def from_rows(self, table: np.ndarray) -> PyTree:
        """The inverse of `to_rows`."""
        return self._tree(list(self._columns(table.view(np.uint8))))

    def _columns(self, table: np.ndarray) -> Iterable[np.ndarray]:
        for shape, dtype, start, length in self._fields:
            yield table[:, start : start + length].view(dtype).reshape(len(table), *shape)


_shared = functools.lru_cache(1024)(Packing)
