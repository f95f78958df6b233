"""Compensated sums. In plain float32, 0.1 added four million times ends 3.9% low."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxbandit.core.fusion import jitted


class Sum(NamedTuple):
    """Kahan's running sum: `value`, and the `error` by which rounding has overstated it."""

    value: Any
    error: Any

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...] = ()) -> "Sum":
        """An empty sum."""
        return cls(jnp.zeros(shape, float), jnp.zeros(shape, float))

    def add(self, amount: Any) -> "Sum":
        """The sum with `amount` added, element by element."""
        return _add(self.value, self.error, jnp.asarray(amount, self.value.dtype))


@jitted
def _add(value: Any, error: Any, amount: Any) -> Sum:
    corrected = amount - error
    total = value + corrected
    return Sum(total, (total - value) - corrected)
