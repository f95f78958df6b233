"""Warnings for a problem that float32 would turn into another one."""

import inspect
import warnings
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxbandit.core import checks

_TOLERANCE = 0.01
_MOST_CELLS = 2**20  # of a larger table, evenly spaced rows are read


def _in_float32(*values: Any) -> bool:
    return jnp.result_type(float) == np.float32 and not checks.is_traced(*values)


def _warn(problem: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and (
        frame.f_globals.get("__name__", "").startswith(("jaxbandit.", "dataclasses"))
        or frame.f_code.co_filename == "<string>"  # a dataclass's generated `__init__`
    ):
        frame, level = frame.f_back, level + 1
    remedy = 'Move the values nearer to 0, or first call jax.config.update("jax_enable_x64", True) for float64.'
    warnings.warn(f"{problem}. {remedy}", stacklevel=level)


def check_gaps(name: str, table: Any) -> None:
    """Warn if rounding changes the gaps to the best arm by over 1%. The arms are the last axis of `table`."""
    if not _in_float32(table):
        return
    rows = table.reshape(-1, table.shape[-1])[:: -(-table.size // _MOST_CELLS)]
    best, rounded = rows.max(axis=1, keepdims=True), rows.astype(np.float32).astype(np.float64)
    real = best - rows > 1e-14 * abs(best)  # unlike that between 0.1 + 0.2 and 0.3
    gaps, after = (best - rows)[real], (rounded.max(axis=1, keepdims=True) - rounded)[real]
    errors = abs(after - gaps) / gaps
    large = np.sort(errors[errors > _TOLERANCE])[::-1]
    # A large random table has a few near ties by chance. So errors of 1% count if 1 gap in 100 has one,
    # and errors of 100% if 1 gap in 10,000 has.
    if (large * np.arange(1, len(large) + 1) > _TOLERANCE**2 * len(errors)).any():
        worst = errors.argmax()
        _warn(f"float32 rounds a gap of {gaps[worst]:.3g} between two arms' {name} to {after[worst]:.3g}")


def check_spread(name: str, spread: Any, level: Any, steps: float = 2) -> None:
    """Warn if a random `spread` about `level` is under a few of float32's `steps` there.

    At 2 steps, rounding adds 1% to a standard deviation.
    """
    if not _in_float32(spread, level):
        return
    spread, level = np.broadcast_arrays(spread, np.minimum(np.abs(level), checks.FLOAT32_MAX / 2))
    step = np.spacing(level.astype(np.float32))
    if (lost := (spread > 0) & (spread < steps * step)).any():
        _warn(
            f"float32 cannot resolve {name}={spread[lost][0]:.3g} near {level[lost][0]:.3g}, "
            f"where its numbers are {step[lost][0]:.3g} apart"
        )
