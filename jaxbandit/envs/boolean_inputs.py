"""Checks and conversions for `Associative`, whose inputs are rows of bits."""

from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.typing import ArrayLike, Key

Inputs: TypeAlias = ArrayLike | Callable[[Key], Array] | None


def packed(x: Array) -> Array:
    """The bits `x` as words of 32 bits, lowest bit first."""
    bits = jnp.pad(x.astype(jnp.uint32), (0, -len(x) % 32)).reshape(-1, 32)
    return (bits << np.arange(32, dtype=np.uint32)[None]).sum(axis=1, dtype=jnp.uint32)


def as_probabilities(choices: ArrayLike, inputs: int, arms: int) -> np.ndarray:
    """Convert the arms or probabilities that a policy gave to one probability per input and arm."""
    if np.shape(choices) == (inputs,):
        chosen = checks.array("policy", choices, ("inputs",), 0, arms - 1)
        if (chosen % 1).any():
            raise ValueError(f"policy must give arms as whole numbers, got {chosen[chosen % 1 > 0][0]}")
        return np.eye(arms)[chosen.astype(int)]
    if np.shape(choices) != (inputs, arms):
        raise ValueError(
            f"policy must give an arm or {arms} probabilities for each of {inputs:,} inputs, "
            f"got shape {np.shape(choices)}"
        )
    probabilities = checks.array("policy", choices, ("inputs", "arms"), 0, 1)
    totals = probabilities.sum(axis=1)
    if (off := np.abs(totals - 1) > 1e-4).any():
        raise ValueError(f"policy's probabilities must sum to 1, got {totals[off][0]:g} on input {off.argmax()}")
    return probabilities


def checked_ones(ones: ArrayLike | None, bits: int) -> ArrayLike | None:
    """The probability that a bit is 1: one number, one per bit, or None."""
    if ones is None:
        return None
    if not checks.ndim(ones):
        return checks.probability("ones", ones)
    ones = checks.array("ones", ones, ("bits",), 0, 1)
    if len(ones) != bits:
        raise ValueError(f"ones must be one number, or one for each of the {bits} bits, got {len(ones)}")
    return ones


def checked_inputs(inputs: Inputs, bits: int) -> Inputs:
    """The rows that an input is drawn from, a function that draws one, or None."""
    if callable(inputs):
        x = jax.eval_shape(lambda: jnp.asarray(inputs(jax.random.key(0))))
        if (x.shape, x.dtype) != ((bits,), bool):
            raise TypeError(f"the function inputs must return {bits} Booleans, got {x.dtype}{list(x.shape)}")
    elif inputs is not None:
        rows = checks.array("inputs", inputs, ("rows", "bits"), 0, 1)
        if rows.shape[1] != bits:
            raise ValueError(f"inputs must have a column for each of the {bits} bits, got shape {rows.shape}")
        if not checks.is_traced(rows) and (rows % 1).any():
            raise ValueError(f"inputs must hold only 0 and 1, got {rows[rows % 1 > 0][0]}")
        return rows
    return inputs
