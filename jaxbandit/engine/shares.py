"""Tuning each context's copy of a learner to that context's share of the rounds.

Nobody tells a learner how often each context occurs. So it is prepared for an equal share, and for shares that are 4,
16, 64 ... times larger. In each round, a copy uses the rates of the share that is nearest to its own so far.
"""

import math
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import is_room
from jaxbandit.protocols import Spec
from jaxbandit.typing import ArrayLike, PyTree

Tree = TypeVar("Tree")

Rates: TypeAlias = dict[int, tuple[ArrayLike, ...]]
"""For the index of each leaf that follows the horizon, its values for the larger shares."""

_STEP = 4  # most rates follow the square root of the horizon, so the nearest one is off by at most 41%
_MIN_PULLS = 10  # with fewer rounds per arm, defaults degenerate: a window would be shorter than one pull of each arm
_PRIOR_VISITS = 10  # every context starts with these, so that a few early visits do not look like a large share


def tuned(prepare: Callable[[int], Tree], spec: Spec, horizon: int) -> tuple[Tree, Rates]:
    """The learner that `prepare` gives for an equal share of `horizon`, and its rates for larger shares."""
    assert spec.contexts is not None
    factors = [1]
    while factors[-1] < spec.contexts:
        factors.append(factors[-1] * _STEP)
    shares = [max(math.ceil(horizon * factor / spec.contexts), _MIN_PULLS * spec.arms) for factor in factors]
    learners = [prepare(min(share, horizon)) for share in shares]
    equal, whole = learners[0], learners[-1]
    if any(_sizes(one) != _sizes(whole) for one in learners):
        return whole, {}  # the horizon sets a size, and any one context may get all the rounds
    columns = enumerate(zip(*map(jax.tree.leaves, learners), strict=True))
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(whole)]
    rates = {index: values[1:] for index, values in columns if _is_rate(paths[index], values)}
    return jax.tree.map(lambda own, x: x if is_room(x) else own, equal, whole, is_leaf=is_room), rates


def for_copy(learner: Tree, rates: Rates, contexts: int, visits: Array, t: Array) -> Tree:
    """`learner` with the rates for a context that has occurred `visits` times in `t` rounds."""
    if not rates:
        return learner
    leaves, structure = jax.tree.flatten(learner)
    own, equal = jnp.asarray(visits, float) + _PRIOR_VISITS, jnp.asarray(t, float) / contexts + _PRIOR_VISITS
    for index, values in rates.items():
        for step, value in enumerate(values):
            leaves[index] = jnp.where(own > _STEP ** (step + 0.5) * equal, value, leaves[index])
    return structure.unflatten(leaves)


def changed_whole_numbers(one: PyTree, other: PyTree) -> list[str]:
    """The paths of the settings that differ between two prepared learners, and that may not change during a run."""
    old, new = ({jax.tree_util.keystr(path): x for path, x in jax.tree.leaves_with_path(each)} for each in (one, other))
    whole = [path for path in old if path in new and jnp.issubdtype(jnp.result_type(new[path]), jnp.integer)]
    fixed = [path for path in whole if ".rates[" not in path and not path.endswith(".horizon")]
    return [path for path in fixed if old[path] is not new[path] and not np.array_equal(old[path], new[path])]


def only_rates_differ(one: PyTree, other: PyTree) -> bool:
    """Whether two prepared learners differ only in settings that may change during a run."""
    same_form = _sizes(one) == _sizes(other) and jax.tree.structure(one) == jax.tree.structure(other)
    return same_form and not changed_whole_numbers(one, other)


def _sizes(learner: PyTree) -> tuple[object, list[tuple[int, ...]]]:
    leaves, structure = jax.tree.flatten(learner, is_room)
    return structure, [np.shape(leaf) for leaf in leaves]


def _is_rate(path: str, values: tuple[ArrayLike, ...]) -> bool:
    """Whether a setting depends on the horizon, and may change during a run.

    That is safe for a real number, and for the horizon itself. Other whole numbers can give the state its meaning.
    """
    first, is_real = values[0], jnp.issubdtype(jnp.result_type(values[-1]), jnp.floating)
    if all(value is first for value in values) or not (is_real or path.endswith(".horizon")):
        return False
    return any(checks.is_traced(value) or not np.array_equal(value, first) for value in values)
