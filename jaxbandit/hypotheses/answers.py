"""What `holds` may answer: True or False, or a number that is 0 or 1.

A traced number cannot be checked, so a wrong one becomes NaN, which reaches the result and is reported there.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.core.records import Spec

_TRIAL_ROWS = 16


def _refusal(owner: Any, got: str) -> str:
    return (
        f"{type(owner).__name__}.holds must answer yes or no, with one Boolean or 0 or 1, as `x[0] > 0` does; got {got}"
    )


def _wrong(answers: Any) -> np.ndarray:
    answers = np.asarray(answers)
    return answers[(answers != 0) & (answers != 1)]


def ask(owner: Any, hypothesis: Any, x: Array) -> Array:
    """`owner.holds(hypothesis, x)` as a Boolean or, if it is a traced number, as 0, 1 or NaN."""
    answer = owner.holds(hypothesis, x)
    if answer is None or isinstance(answer, str):
        raise TypeError(_refusal(owner, repr(answer)))
    if checks.ndim(answer):
        raise TypeError(_refusal(owner, f"shape {jnp.asarray(answer).shape}"))
    if checks.is_traced(answer):
        return answer if answer.dtype == bool else nan_unless((answer == 0) | (answer == 1), answer)
    if _wrong(answer).size:
        raise ValueError(_refusal(owner, f"{float(answer):g}"))
    return jnp.asarray(answer, bool)


def guarded(answers: Array, result: Array) -> Array:
    """The floats `result`, or NaN if any of the `answers` from `ask` was wrong."""
    return result if answers.dtype == bool else nan_unless(~jnp.isnan(answers).any(), result)


def is_built_in(owner: Any) -> bool:
    """Whether `owner.holds` is this library's, and so needs no trial."""
    return type(owner).holds.__module__.startswith("jaxbandit.")


def trial_inputs(spec: Spec) -> Iterator[np.ndarray]:
    """A few rows in each usual coding of features. `x[0] + x[1]` is a sound answer on one-hot rows, for example."""
    random, shape = np.random.default_rng(0), (_TRIAL_ROWS, spec.features or 0)
    bits = random.integers(2, size=shape)
    yield bits
    yield np.arange(shape[1]) == np.arange(_TRIAL_ROWS)[:, None] % shape[1]
    if not spec.boolean:
        yield from (2 * bits - 1, bits + 1)


def try_holds(owner: Any, hypotheses: Callable[[Array], Any], tables: Iterable[Any]) -> None:
    """Refuse `owner` if on each of `tables` of inputs, one of `hypotheses(table)` answers neither yes nor no."""

    def answer_all(x: Array) -> Array:
        return jax.vmap(jax.vmap(owner.holds, (0, None)), (None, 0))(hypotheses(x), x)

    for table in tables:
        x = jnp.asarray(table, float)
        like = jax.eval_shape(answer_all, x)
        if not hasattr(like, "dtype") or like.dtype == bool:  # `ask` refuses what is not an array
            return
        found = answer_all(x)
        if checks.is_traced(found) or not _wrong(found).size:
            return
    raise ValueError(_refusal(owner, f"{_wrong(found)[0]:g}"))
