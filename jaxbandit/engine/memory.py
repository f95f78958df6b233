"""Memory limits. Work that cannot fit is rejected from its shapes, before anything is allocated."""

import contextlib
import functools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence

import jax
import proclimits

from jaxbandit.core.component import Component, settings
from jaxbandit.typing import PyTree


@functools.cache
def _available() -> list[int | None]:
    """The machine's memory, and the limit of its container or cluster job if it has one."""
    container = proclimits.get_memory_budget()
    return [proclimits.get_machine_memory_bytes(), container.limit if container else None]


def total() -> int:
    """The machine's memory in bytes, or the limit of its container or of this process if that is lower."""
    limits = [*_available(), sys.maxsize]
    with contextlib.suppress(ImportError):  # Windows has no such limits
        import resource

        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit is not None and limit > 0)


def budget() -> int:
    """The bytes that one call may plan to use. The other half is for copies, summaries and the rest of the program."""
    return total() // 2


def check(needed: float, job: str, remedy: str) -> None:
    """Raise if `job` needs more bytes than the budget. `remedy` tells the user what to change."""
    if needed > budget():
        raise ValueError(
            f"{job} needs {needed / 1e9:,.1f} GB, over half of the {total() / 1e9:.1f} GB of memory that this process "
            f"can use. {remedy}"
        )


def size_of(tree: PyTree) -> int:
    """The bytes in a pytree of arrays, or of their shapes."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def check_arrays(needed: float, job: str, arrays: PyTree, owners: Mapping[str, object]) -> None:
    """Like `check`, but the message names the settings in `owners` that explain the shape of the largest array."""
    if needed <= budget():
        return
    shape = max(jax.tree.leaves(arrays), key=size_of).shape
    long = [length for length in shape if length >= max(shape) ** 0.5]
    # A buffer may be rounded up to a power of two, or have a spare entry.
    causes = [
        f"{name}={size:,}" if is_number else f"the size of {name}"
        for owner, value in owners.items()
        for name, size, is_number in _sizes(owner, value)
        if any(size <= length <= 2 * size + 2 for length in long)
    ]
    reduce = " or ".join(dict.fromkeys(causes)) or f"the sizes in {' and '.join(owners)}"
    check(needed, job, f"Its largest array has shape {shape}. Reduce {reduce}.")


def _sizes(name: str, value: object) -> Iterator[tuple[str, int, bool]]:
    """Find each whole number and each array length in nested settings, as (name, size, whether it is a number)."""
    if isinstance(value, Component) or hasattr(value, "__dataclass_fields__"):
        for field, inner in (settings(value) if isinstance(value, Component) else vars(value)).items():
            yield from _sizes(f"{name}.{field}", inner)
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for inner in value:
            yield from _sizes(name, inner)
    elif shape := getattr(value, "shape", ()):
        yield from ((name, length, False) for length in shape)
    elif type(value) is int:
        yield name, value, True
