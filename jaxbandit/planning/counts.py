"""Simulates a design that is a function of the counts. Each day is one draw, whatever its number of visitors."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from jax import Array

from jaxbandit.sampling.arms import SUM_TOLERANCE

Shares = Callable[[np.ndarray, np.ndarray, Sequence[np.random.Generator]], np.ndarray]
A = TypeVar("A", np.ndarray, Array)


def with_floor(shares: A, floor: A | float) -> A:
    """Raise each share below `floor` to it. The others shrink, in proportion to how far they are above it.

    Examples:
        >>> with_floor(np.array([0.0, 0.3, 0.7]), 0.1).round(3).tolist()
        [0.1, 0.275, 0.625]
    """
    above = (shares - floor).clip(0)
    return floor + (1 - shares.shape[-1] * floor) * above / above.sum(axis=-1, keepdims=True).clip(1e-30)


class ByCounts(NamedTuple):
    """The design `name`, whose function `shares` sets each day's traffic, with a `floor`."""

    name: str
    shares: Shares
    floor: float = 0.0

    def totals(self, rates: np.ndarray, per_day: int, seeds: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The visitors and the conversions so far, of shape (runs, variants), after each of endless days."""
        rngs = tuple(map(np.random.default_rng, seeds))  # a run depends only on its own seed
        visitors, conversions = np.zeros((2, len(seeds), len(rates)), np.int64)
        while True:
            shares = with_floor(self._checked_shares(conversions, visitors, rngs), self.floor)
            # Each visitor falls independently into one cell: a variant, and whether they convert.
            cells = np.hstack([shares * rates, shares * (1 - rates)])
            today = np.array([rng.multinomial(per_day, own) for rng, own in zip(rngs, cells, strict=True)])
            converted, others = np.hsplit(today, 2)
            visitors, conversions = visitors + converted + others, conversions + converted
            yield visitors, conversions

    def _checked_shares(
        self, conversions: np.ndarray, visitors: np.ndarray, rngs: Sequence[np.random.Generator]
    ) -> np.ndarray:
        answer = self.shares(conversions.astype(float), visitors.astype(float), rngs)
        shares, wanted = np.asarray(answer), f"the design {self.name!r} must return"
        if shares.shape != visitors.shape or shares.dtype.kind not in "biuf":
            found = f"{shares.dtype}{list(shares.shape)}" if shares.ndim else reprlib.repr(answer)
            raise ValueError(f"{wanted} a share for each run and variant, float{list(visitors.shape)}, got {found}")
        total = shares.sum(axis=1, dtype=float)
        if (bad := ~((shares >= 0).all(axis=1) & (abs(total - 1) < SUM_TOLERANCE))).any():
            run = bad.argmax()
            raise ValueError(
                f"{wanted} shares that are at least 0 and sum to 1, got {shares[run].tolist()} for conversions "
                f"{conversions[run].tolist()} and visitors {visitors[run].tolist()}"
            )
        return shares / total[:, None]
