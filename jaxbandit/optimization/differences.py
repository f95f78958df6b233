"""Central differences, which replace the score-function gradient of a few numbers when it explodes.

If the state depends on past probabilities, as with importance weights, a derivative is multiplied in every round. The
gradient stays unbiased, but its variance grows exponentially. A difference of two losses is always bounded.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.optimization.gradient import Estimate
from jaxbandit.optimization.parameters import Parameters

_WIDTH = 0.2  # the step in a setting's unconstrained coordinate, which is about a fifth of its value
_NOISE = 10  # The limit on the gradient's noise, as a multiple of the loss. Differences have several times less noise


def exploded(noise: np.ndarray, losses: np.ndarray) -> bool:
    """Whether any derivative's standard deviation, `noise`, is not finite or is much larger than the `losses`."""
    return not (noise <= _NOISE * np.sqrt(np.mean(np.square(losses, dtype=np.float64)))).all()


def offsets(parameters: Parameters, position: list[Array]) -> np.ndarray:
    """The steps below and above each number, of shape (2, numbers). A step that the learner rejects is 0."""
    here = np.array(position)
    sides = np.array([-_WIDTH, _WIDTH], here.dtype)[:, None]
    points = here + sides[..., None] * np.eye(len(here), dtype=here.dtype)
    return sides * [[parameters.allows(jax.device_get(parameters.values(list(x)))) for x in side] for side in points]


def slopes(
    play: Callable[[list[Array]], Estimate], position: list[Array], offsets: Array
) -> tuple[list[Array], Estimate]:
    """The derivative for each number, and the result of `play` at `position`.

    `play` must use the same random numbers in every call.
    """
    below, above = offsets
    moves = jnp.concatenate([jnp.zeros_like(below)[None], jnp.diag(below), jnp.diag(above)])
    each = lax.map(lambda move: play(list(jnp.stack(position) + move)), moves)
    low, high = each.loss[1:].mean(axis=1).reshape(2, -1)
    found = (high - low) / jnp.where(above > below, above - below, 1)
    return list(found), Estimate(each.loss[0], each.fault.max(axis=0), each.value[0])
