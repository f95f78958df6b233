"""Checks of what a `holds` method returns. It must be True or False, or a number that is 0 or 1.

A traced number cannot be checked. An invalid one therefore becomes NaN, which reaches the result and is reported there.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.protocols import Spec
from jaxbandit.typing import ArrayLike, PyTree

_TRIAL_ROWS = 16


class Evaluator(Protocol):
    """Evaluates and prints hypotheses. Both `HypothesisClass` and `Classifier` do this."""

    def holds(self, hypothesis: PyTree, x: Array, /) -> Array: ...

    def rule(self, hypothesis: PyTree, names: Sequence[str] | None = None, /) -> str: ...

    def _try_holds(self, tables: Iterable[ArrayLike]) -> None: ...


def _message(owner: Evaluator, got: str) -> str:
    return (
        f"{type(owner).__name__}.holds must answer yes or no, with one Boolean or 0 or 1, as `x[0] > 0` does; got {got}"
    )


def _invalid(answers: ArrayLike) -> np.ndarray:
    answers = np.asarray(answers)
    return answers[(answers != 0) & (answers != 1)]


def ask(owner: Evaluator, hypothesis: PyTree, x: Array) -> Array:
    """`owner.holds(hypothesis, x)` as a Boolean or, if it is a traced number, as 0, 1 or NaN."""
    answer = owner.holds(hypothesis, x)
    if answer is None or isinstance(answer, str):
        raise TypeError(_message(owner, repr(answer)))
    if checks.ndim(answer):
        raise TypeError(_message(owner, f"shape {jnp.asarray(answer).shape}"))
    if checks.is_traced(answer):
        return answer if answer.dtype == bool else nan_unless((answer == 0) | (answer == 1), answer)
    if _invalid(answer).size:
        raise ValueError(_message(owner, f"{float(answer):g}"))
    return jnp.asarray(answer, bool)


def guarded(answers: Array, result: Array) -> Array:
    """`result`, or NaN if any of the `answers` from `ask` was invalid."""
    return result if answers.dtype == bool else nan_unless(~jnp.isnan(answers).any(), result)


def is_built_in(owner: Evaluator) -> bool:
    """Whether `owner.holds` is defined in this library, and so needs no check."""
    return type(owner).holds.__module__.startswith("jaxbandit.")


def trial_inputs(spec: Spec) -> Iterator[np.ndarray]:
    """A few rows in each usual encoding of features. An answer such as `x[0] + x[1]` is valid only on one-hot rows."""
    random, shape = np.random.default_rng(0), (_TRIAL_ROWS, spec.features or 0)
    bits = random.integers(2, size=shape)
    yield bits
    yield np.arange(shape[1]) == np.arange(_TRIAL_ROWS)[:, None] % shape[1]
    if not spec.boolean:
        yield from (2 * bits - 1, bits + 1)


def try_holds(owner: Evaluator, hypotheses: Callable[[Array], PyTree], tables: Iterable[ArrayLike]) -> None:
    """Raise an error unless there is a table of inputs on which all of `hypotheses(table)` give valid answers."""

    def answer_all(x: Array) -> Array:
        return jax.vmap(jax.vmap(owner.holds, (0, None)), (None, 0))(hypotheses(x), x)

    for table in tables:
        x = jnp.asarray(table, float)
        like = jax.eval_shape(answer_all, x)
        if not hasattr(like, "dtype") or like.dtype == bool:  # `ask` refuses what is not an array
            return
        found = answer_all(x)
        if checks.is_traced(found) or not _invalid(found).size:
            return
    raise ValueError(_message(owner, f"{_invalid(found)[0]:g}"))
