"""What the bandit reduction needs of a prediction algorithm."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.backend import programs
from jaxbandit.core import checks
from jaxbandit.core.component import Component
from jaxbandit.core.records import Spec
from jaxbandit.engine.keys import is_key
from jaxbandit.engine.setup import as_arrays
from jaxbandit.hypotheses import answers
from jaxbandit.hypotheses.base import Names

MAX_EXAMPLES = 2**24  # float32 counts exactly up to here


class Solver(Component, abc.ABC):
    """Learns to predict a payoff in [0, 1] from examples. `fit` and `predict` work under `jit` and `vmap`.

    Attributes:
        min_examples: The fewest examples that it can learn from.
    """

    min_examples: ClassVar[int] = 1

    @abc.abstractmethod
    def fit(self, x: Array, y: Array, key: Array, count: Any = None) -> Any:
        """A model from inputs `x` (rows, features) and payoffs `y`. With `count`, later rows must have no effect."""

    @abc.abstractmethod
    def predict(self, model: Any, x: Array) -> Array:
        """The predicted payoff on one input."""

    def rule(self, model: Any, names: Names = None) -> str:
        """The model as text, with the features' `names` in place of x1, x2, ..."""
        return f"a model of {self}"

    def check(self, spec: Spec) -> None:
        """Refuse a problem whose features this solver cannot read."""


class Predictor(NamedTuple):
    """A `hypothesis`, and the `payoffs` to predict where it is false and where it is true."""

    hypothesis: Any
    payoffs: Array


class SplitSolver(Solver):
    """A solver whose model is a `Predictor`. It checks whatever has a value, so it takes a user's plain arrays."""

    @property
    @abc.abstractmethod
    def _family(self) -> Any:
        """What reads the model's hypothesis: a hypothesis class or a classifier."""

    @abc.abstractmethod
    def _fit(self, x: Array, y: Array, key: Array, count: Any) -> Predictor:
        """`fit`, on checked arguments."""

    def _inputs(self, x: Any, axes: tuple[str, ...]) -> Array:
        x = checks.array("x", x, axes)
        if not checks.is_traced(x):
            self.check(Spec(arms=1, features=x.shape[-1], boolean=bool(np.isin(x, (0, 1)).all())))
        return jnp.asarray(x, float)

    def fit(self, x: Any, y: Any, key: Any = 0, count: Any = None) -> Predictor:
        """A model from inputs `x` (rows, features) and payoffs `y` in [0, 1].

        `key` is a JAX key or a seed. With `count`, later rows have no effect.
        """
        x = self._inputs(x, ("rows", "features"))
        y = checks.array("y", y, ("rows",), 0, 1)
        if y.shape != x.shape[:1]:
            raise ValueError(f"y must have a payoff for each of the {len(x)} rows of x, got shape {y.shape}")
        rows = checks.integer("the number of rows of x", len(x), self.min_examples, MAX_EXAMPLES)
        count = rows if count is None else checks.integer("count", count, self.min_examples, rows)
        if not np.shape(key) and not is_key(key):
            key = jax.random.key(checks.integer("key", key, 0))
        y = jnp.asarray(y, float)
        if checks.is_traced(x, y, key, count, jax.tree.leaves(self)):
            return self._fit(x, y, key, count)
        args = as_arrays((self, x, y, key, count))
        model = programs.compiled(type(self)._fit, *args, owners={"solver": self, "x": x})(*args)
        if np.isnan(model.payoffs).any():
            self._family._try_holds([x])
            raise ValueError(
                f"{self} gave NaN; if its classifier diverged, lower the learning rate. "
                "Otherwise check that `holds` always answers yes or no."
            )
        return model

    def predict(self, model: Predictor, x: Any) -> Array:
        """The predicted payoff on one input, or on each row of `x`."""

        def ask(row: Array) -> Array:
            return answers.ask(self._family, model.hypothesis, row)

        if checks.ndim(x) > 1:
            rows = self._inputs(x, ("rows", "features"))
            holds = jax.vmap(ask)(rows)
            if not checks.is_traced(holds) and np.isnan(holds).any():
                ask(rows[np.isnan(holds).argmax()])  # raises, now that the answer has a value
        else:
            holds = ask(self._inputs(x, ("features",)))
        return answers.guarded(holds, jnp.where(holds.astype(bool), model.payoffs[1], model.payoffs[0]))

    def rule(self, model: Predictor, names: Names = None) -> str:
        otherwise, where_true = np.asarray(model.payoffs)
        if otherwise == where_true:
            return f"always {otherwise:.3f}"
        return f"{where_true:.3f} if {self._family.rule(model.hypothesis, names)}, else {otherwise:.3f}"
