"""Refusing problems that float32 cannot hold."""

from typing import NoReturn

import jax.numpy as jnp
import numpy as np

from jaxbandit.core import checks
from jaxbandit.typing import ArrayLike

GAP_STEPS = 100
"""A gap must span this many floats. A learner's estimates are floats too, so even an exact gap needs room inside it."""

_NOISE_STEPS = 100_000  # under more noise than this, a near tie stays hidden for millions of pulls
_MAX_CELLS = 2**20  # in a larger table, only evenly spaced rows are checked


def _in_float32(*values: object) -> bool:
    return jnp.result_type(float) == np.float32 and not checks.is_traced(*values)


def _refuse(problem: str) -> NoReturn:
    raise ValueError(
        f'{problem}. Use float64: call jax.config.update("jax_enable_x64", True) first. Or subtract a common offset '
        "from the values, or make equal those that are meant to be equal."
    )


def _step(level: ArrayLike) -> np.ndarray:
    """The distance between the float32 numbers near `level`."""
    return np.spacing(np.minimum(np.abs(level), checks.FLOAT32_MAX / 2).astype(np.float32))


def check_gaps(name: str, table: ArrayLike, noise: ArrayLike | None = None) -> None:
    """Refuse gaps to the best arm that float32 cannot resolve to 1%. The arms are the last axis of `table`.

    `noise` is the standard deviation of the rewards. If it is unknown or 0, it counts as 1, as for the learners.
    """
    if not _in_float32(table):
        return
    noise = 1 if noise is None or checks.is_traced(noise) else np.max(noise) or 1
    table = np.asarray(table)
    rows = table.reshape(-1, table.shape[-1])[:: -(-table.size // _MAX_CELLS)]
    best, rounded = rows.max(axis=1, keepdims=True), rows.astype(np.float32).astype(np.float64)
    gaps, step, arms = best - rows, _step(best), rows.shape[1]
    real = np.where(gaps > 1e-14 * abs(best), gaps, np.inf)  # ignore a gap like that between 0.1 + 0.2 and 0.3
    # A near tie matters if a learner could see it through the noise, or if rounding changes even the widest gap.
    changed = abs(np.ptp(rounded, axis=1) - gaps.max(axis=1)) > gaps.max(axis=1) / GAP_STEPS
    errors = np.where(changed[:, None] | (noise / _NOISE_STEPS < step), np.minimum(step / real, 1), 0)
    # Random values have a few near ties by chance. So a row is lost only if 1 gap in 100 has an error of 1%, or 1 gap
    # in 10,000 has one of 100%, and a table is lost only if a tenth of its rows are.
    ranked = -np.sort(-errors, axis=1)
    lost = ((ranked > 1 / GAP_STEPS) & (ranked * np.arange(1, arms + 1) > arms / GAP_STEPS**2)).any(axis=1)
    if lost.mean() >= 0.1:
        row, arm = np.unravel_index(errors.argmax(), errors.shape)
        _refuse(
            f"float32 cannot resolve a gap of {gaps[row, arm]:.3g} between the {name} of two arms near "
            f"{best[row, 0]:.3g}, where a gap must be 0 or at least {GAP_STEPS * step[row, 0]:.3g}"
        )


def check_spread(name: str, spread: ArrayLike, level: ArrayLike, steps: float = 2) -> None:
    """Refuse a random `spread` around `level` that is smaller than `steps` times the spacing of float32 there.

    At 2 steps, rounding adds 1% to a standard deviation.
    """
    if not _in_float32(spread, level):
        return
    spreads, levels = np.broadcast_arrays(spread, level)
    least = steps * _step(levels)
    if (lost := (spreads > 0) & (spreads < least)).any():
        _refuse(
            f"float32 cannot resolve {name}={spreads[lost][0]:.3g} near {levels[lost][0]:.3g}, "
            f"where it must be 0 or at least {least[lost][0]:.3g}"
        )
