"""Classifiers for Algorithm 2 of Strehl et al. (2006)."""

import abc
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import sampling
from jaxbandit.core import checks, networks
from jaxbandit.core.arithmetic import divisor, nan_unless
from jaxbandit.core.component import Component, static
from jaxbandit.core.records import Spec
from jaxbandit.hypotheses import Conjunctions, HypothesisClass, WithComplements, answers
from jaxbandit.hypotheses.base import Names, check_problem
from jaxbandit.prediction.tally import pick, tally

_SCALING_ROWS = 1024


class Classifier(Component, abc.ABC):
    """Learns a yes-or-no hypothesis from labelled examples. Write `fit` and `holds` as pure JAX functions."""

    @abc.abstractmethod
    def fit(self, x: Array, y: Array, key: Array, used: Array) -> Any:
        """A hypothesis from inputs `x` (rows, features) and Boolean labels `y`. Rows not `used` must have no effect."""

    @abc.abstractmethod
    def holds(self, hypothesis: Any, x: Array) -> Array:
        """Whether the hypothesis is true of one input: a Boolean, or 0 or 1."""

    def rule(self, hypothesis: Any, names: Names = None) -> str:
        """The hypothesis as text, with the features' `names` in place of x1, x2, ..."""
        return f"{type(self).__name__} says yes"

    def check(self, spec: Spec) -> None:
        """Refuse a problem whose features this classifier cannot read."""

    def _try_holds(self, tables: Iterable[Any]) -> None:
        """Refuse a `holds` that answers neither yes nor no on each of `tables` of inputs."""

        def fitted(x: Array) -> Any:
            hypothesis = self.fit(x, x[:, 0] > x[:, 0].mean(), jax.random.key(0), jnp.ones(len(x), bool))
            return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], hypothesis)

        if not answers.is_built_in(self):
            answers.try_holds(self, fitted, tables)


class ERM(Classifier):
    """Empirical risk minimisation: the member of `hypotheses`, or the complement of one, with the fewest mistakes.

    Strehl et al. (2006), section 5. Algorithm 2 needs the complements, so they always compete. Ties are random.
    """

    hypotheses: HypothesisClass = Conjunctions(2)

    def __post_init__(self) -> None:
        checks.instance("hypotheses", self.hypotheses, HypothesisClass, "hypotheses.Conjunctions(2)")

    @property
    def _closed(self) -> HypothesisClass:
        return self.hypotheses if isinstance(self.hypotheses, WithComplements) else WithComplements(self.hypotheses)

    def check(self, spec: Spec) -> None:
        check_problem(self._closed, spec)

    def fit(self, x: Array, y: Array, key: Array, used: Array) -> Any:
        members = jax.tree.map(jnp.asarray, self._closed.members(x.shape[1]))
        # Saying yes on a row, in place of no, saves a mistake if its label is yes and makes one otherwise.
        gain = jnp.where(used, jnp.where(y, 1, -1), 0).astype(float)
        saved = tally(self._closed, members, x, gain[None])[0, 1]
        best = sampling.argmax(saved, jax.random.uniform(key, dtype=float))

        def guarded(leaf: Array) -> Array:  # no member is best if one answered neither yes nor no
            floating = jnp.issubdtype(leaf.dtype, jnp.floating)
            return nan_unless(best != sampling.NO_ARM, leaf).astype(leaf.dtype) if floating else leaf

        return jax.tree.map(guarded, pick(members, best))

    def _try_holds(self, tables: Iterable[Any]) -> None:
        if answers.is_built_in(self):
            self.hypotheses._try_holds(tables)
        else:
            super()._try_holds(tables)

    def holds(self, hypothesis: Any, x: Array) -> Array:
        return self._closed.holds(hypothesis, x)

    def rule(self, hypothesis: Any, names: Names = None) -> str:
        return self._closed.rule(hypothesis, names)


class Weights(NamedTuple):
    """A trained `Network`: how it standardises x, and each layer's matrix and bias."""

    centre: Array
    scale: Array
    layers: list[tuple[Array, Array]]


def _logit(weights: Weights, x: Array) -> Array:
    scale = divisor(weights.scale)  # a learner's model is all zeros until it is trained
    x = (x - jnp.broadcast_to(weights.centre, x.shape)) / jnp.broadcast_to(scale, x.shape)
    *hidden, last = (networks.Layer(matrix.T, bias) for matrix, bias in weights.layers)
    return networks.affine(last, networks.activations(hidden, x))[..., 0]


def _adam(rate: Any) -> Any:
    """`optax.adam` with a float for its count of steps, as strict promotion refuses `decay**count` for an integer."""
    import optax

    adam = optax.adam(rate)

    def init(parameters: Any) -> Any:
        moments, *rest = adam.init(parameters)
        return moments._replace(count=jnp.zeros((), float)), *rest

    return optax.GradientTransformation(init, adam.update)


class Network(Classifier):
    """A linear classifier or a small ReLU network, trained by optax on the logistic loss plus an L1 penalty.

    It is for classes that cannot be listed. It lacks the paper's guarantee, since gradient descent on
    this loss need not find the hypothesis with the fewest mistakes. Features are standardised.

    Attributes:
        hidden: The width of each hidden layer. With none, the classifier is linear.
        steps: The number of gradient steps.
        batch: The examples in a step, drawn with replacement.
        learning_rate: The first step size. It falls linearly to 0.
        penalty: The weight of the sum of absolute weights, which silences irrelevant features.
        optimizer: A function from a schedule of learning rates to an optax optimiser. By default `optax.adam`.
    """

    hidden: tuple[int, ...] = static(default=())
    steps: int = 1000
    batch: int = static(default=128)
    learning_rate: float = 0.02
    penalty: float = 0.002
    optimizer: Any = static(default=None)

    def __post_init__(self) -> None:
        if not isinstance(self.hidden, list | tuple):
            raise TypeError(f"hidden must be a list of widths, such as [16], got {self.hidden!r}")
        if self.optimizer is not None and not callable(self.optimizer):
            raise TypeError("optimizer must be a function of the learning rate: pass optax.sgd, not optax.sgd(0.1)")
        self.set_fields(
            hidden=networks.checked_widths(self.hidden),
            steps=checks.integer("steps", self.steps),
            batch=checks.size("batch", self.batch),
            learning_rate=checks.positive("learning_rate", self.learning_rate),
            penalty=checks.number("penalty", self.penalty, 0),
        )

    def _first_layers(self, features: int, key: Array) -> list[tuple[Array, Array]]:
        keys = jax.random.split(key, len(self.hidden) + 1)

        def matrix(depth: int, inputs: int, outputs: int) -> Array:
            return jax.random.normal(keys[depth], (inputs, outputs), float) / inputs**0.5

        return [(weights, bias) for weights, bias in networks.new_layers((features, *self.hidden, 1), matrix)]

    def fit(self, x: Array, y: Array, key: Array, used: Array) -> Weights:
        import optax

        scaling_key, layers_key, steps_key = jax.random.split(key, 3)
        (usable,) = jnp.nonzero(used, size=len(y))

        def rows(key: Array, size: int) -> Array:
            return usable[jax.random.bits(key, (size,), jnp.uint32) % jnp.maximum(used.sum(), 1).astype(jnp.uint32)]

        # A sample of fixed size, so that not even the rounding depends on the unused rows.
        sample = x[rows(scaling_key, _SCALING_ROWS)]
        centre, scale = sample.mean(axis=0), jnp.where(jnp.ptp(sample, axis=0) > 0, sample.std(axis=0), 1)

        def rate(step: Array) -> Array:
            return self.learning_rate * (1 - jnp.asarray(step, float) / jnp.asarray(self.steps, float))

        optimizer = (self.optimizer or _adam)(rate)

        def loss(layers: Any, chosen: Array) -> Array:
            errors = optax.sigmoid_binary_cross_entropy(_logit(Weights(centre, scale, layers), x[chosen]), y[chosen])
            return errors.mean() + self.penalty * sum(jnp.abs(matrix).sum() for matrix, _ in layers)

        def step(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
            layers, state = carry
            gradient = jax.grad(loss)(layers, rows(jax.random.fold_in(steps_key, index), self.batch))
            updates, state = optimizer.update(gradient, state, layers)
            return optax.apply_updates(layers, updates), state

        layers = self._first_layers(x.shape[1], layers_key)
        trained = lax.fori_loop(0, self.steps, step, (layers, optimizer.init(layers)))[0]
        untaught = Weights(jnp.zeros_like(centre), jnp.ones_like(scale), layers)
        return jax.tree.map(lambda a, b: jnp.where(used.any(), a, b), Weights(centre, scale, trained), untaught)

    def holds(self, hypothesis: Weights, x: Array) -> Array:
        return _logit(hypothesis, x) > 0
