"""The interface between a prediction algorithm and the bandit learner that uses it."""

import abc
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.backend import programs
from jaxbandit.core import checks
from jaxbandit.core.component import Component
from jaxbandit.engine.keys import is_key
from jaxbandit.engine.setup import as_arrays
from jaxbandit.hypotheses import answers
from jaxbandit.hypotheses.base import Names
from jaxbandit.protocols import Spec
from jaxbandit.typing import ArrayLike, Key, PyTree, Scalar

MAX_EXAMPLES = 2**24  # float32 counts exactly up to here


class Solver(Component, abc.ABC):
    """The base class for algorithms that learn to predict a payoff from examples.

    Payoffs lie in $[0, 1]$. To define your own solver, write `fit` and `predict` so that they work under `jit` and
    `vmap`. `learners.ExploreThenPredict` turns a solver into a bandit learner.

    Attributes:
        min_examples: The smallest number of examples that the solver can learn from.
    """

    min_examples: ClassVar[int] = 1

    @abc.abstractmethod
    def fit(self, x: Array, y: Array, key: Key, count: Scalar | None = None) -> PyTree:
        """Fit a model to inputs `x` of shape (rows, features) and their payoffs `y`.

        If `count` is given, only the first `count` rows may affect the model.
        """

    @abc.abstractmethod
    def predict(self, model: PyTree, x: Array) -> Array:
        """The predicted payoff on one input."""

    def rule(self, model: PyTree, names: Names = None) -> str:
        """The model as text, with the given `names` in place of x1, x2 and so on."""
        return f"a model of {self}"

    def check(self, spec: Spec) -> None:
        """Raise an error if this solver does not accept the problem's features."""


class Predictor(NamedTuple):
    """The model that `MaxDiversity` and `CostSensitive` fit.

    Attributes:
        hypothesis: The parameters of the chosen rule.
        payoffs: Two predictions: the payoff where the rule is false, and the payoff where it is true.
    """

    hypothesis: PyTree
    payoffs: Array


class SplitSolver(Solver):
    """A solver whose model is a `Predictor`. It checks every argument that is not traced, so users can call it."""

    @property
    @abc.abstractmethod
    def _family(self) -> answers.Evaluator:
        """The hypothesis class or classifier that evaluates the model's hypothesis."""

    @abc.abstractmethod
    def _fit(self, x: Array, y: Array, key: Key, count: Scalar) -> Predictor:
        """`fit`, on checked arguments."""

    def _inputs(self, x: ArrayLike, axes: tuple[str, ...]) -> Array:
        x = checks.array("x", x, axes)
        if not checks.is_traced(x):
            self.check(Spec(arms=1, features=x.shape[-1], boolean=bool(np.isin(x, (0, 1)).all())))
        return jnp.asarray(x, float)

    def fit(self, x: ArrayLike, y: ArrayLike, key: Key | int = 0, count: Scalar | None = None) -> Predictor:
        """Fit a model to examples.

        Args:
            x: The inputs, as an array or a DataFrame of shape (rows, features).
            y: One payoff per row, in $[0, 1]$.
            key: A JAX key or an integer seed, for random choices such as breaking ties.
            count: Use only the first `count` rows. `None` means all the rows.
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
                f"{self} gave NaN. If its classifier diverged, lower the learning rate. "
                "Otherwise check that `holds` always answers yes or no."
            )
        return model

    def predict(self, model: Predictor, x: ArrayLike) -> Array:
        """The predicted payoff on one input, or on each row of `x`."""

        def ask(row: Array) -> Array:
            return answers.ask(self._family, model.hypothesis, row)

        if checks.ndim(x) > 1:
            rows = self._inputs(x, ("rows", "features"))
            holds = jax.vmap(ask)(rows)
            if not checks.is_traced(holds) and np.isnan(holds).any():
                ask(rows[np.isnan(holds).argmax()])  # outside vmap the answer has a value, so this raises an error
        else:
            holds = ask(self._inputs(x, ("features",)))
        return answers.guarded(holds, jnp.where(holds.astype(bool), model.payoffs[1], model.payoffs[0]))

    def rule(self, model: Predictor, names: Names = None) -> str:
        otherwise, where_true = np.asarray(model.payoffs)
        if otherwise == where_true:
            return f"always {otherwise:.3f}"
        return f"{where_true:.3f} if {self._family.rule(model.hypothesis, names)}, else {otherwise:.3f}"
