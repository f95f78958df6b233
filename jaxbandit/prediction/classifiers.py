"""Classifiers for Algorithm 2 of Strehl et al. (2006)."""

import abc
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import sampling
from jaxbandit.core import checks, networks
from jaxbandit.core.arithmetic import divisor, nan_unless
from jaxbandit.core.component import Component, static
from jaxbandit.core.ranges import bounded
from jaxbandit.hypotheses import Conjunctions, HypothesisClass, WithComplements, answers
from jaxbandit.hypotheses.base import Names, check_problem
from jaxbandit.prediction.tally import pick, tally
from jaxbandit.protocols import Spec
from jaxbandit.typing import ArrayLike, Key, PyTree

if TYPE_CHECKING:
    import optax

_SCALING_ROWS = 1024

_Layers = list[tuple[Array, Array]]


class Classifier(Component, abc.ABC):
    """The base class for classifiers, which learn a yes-or-no hypothesis from labelled examples.

    To use your own classifier in `CostSensitive`, write `fit` and `holds` as pure JAX functions.
    """

    @abc.abstractmethod
    def fit(self, x: Array, y: Array, key: Key, used: Array) -> PyTree:
        """Fit a hypothesis to inputs `x` of shape (rows, features) and their Boolean labels `y`.

        `used` has one Boolean per row. Rows where it is false must not affect the hypothesis.
        """

    @abc.abstractmethod
    def holds(self, hypothesis: PyTree, x: Array) -> Array:
        """Whether the `hypothesis` is true on one input `x`. The answer must be a Boolean, or 0 or 1."""

    def rule(self, hypothesis: PyTree, names: Names = None) -> str:
        """The hypothesis as text, with the given `names` in place of x1, x2 and so on."""
        return f"{type(self).__name__} says yes"

    def check(self, spec: Spec) -> None:
        """Raise an error if this classifier does not accept the problem's features."""

    def _try_holds(self, tables: Iterable[ArrayLike]) -> None:
        """Raise an error if `holds` gives an invalid answer on every one of these tables of inputs."""

        def fitted(x: Array) -> PyTree:
            hypothesis = self.fit(x, x[:, 0] > x[:, 0].mean(), jax.random.key(0), jnp.ones(len(x), bool))
            return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], hypothesis)

        if not answers.is_built_in(self):
            answers.try_holds(self, fitted, tables)


class ERM(Classifier):
    """Empirical risk minimisation: chooses the hypothesis that makes the fewest mistakes on the examples.

    The negation of each member is always a candidate too, because `CostSensitive` needs a class that is closed under
    complement. Ties are broken at random.

    Args:
        hypotheses: The class to choose from.

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), section 5,
        "Experience-efficient learning in associative bandit problems", ICML.
    """

    hypotheses: HypothesisClass = Conjunctions(2)

    def __post_init__(self) -> None:
        checks.instance("hypotheses", self.hypotheses, HypothesisClass, "hypotheses.Conjunctions(2)")

    @property
    def _closed(self) -> HypothesisClass:
        return self.hypotheses if isinstance(self.hypotheses, WithComplements) else WithComplements(self.hypotheses)

    def check(self, spec: Spec) -> None:
        check_problem(self._closed, spec)

    def fit(self, x: Array, y: Array, key: Key, used: Array) -> PyTree:
        members = jax.tree.map(jnp.asarray, self._closed.members(x.shape[1]))
        # Compared with always answering no, a yes removes one mistake if the label is yes, and otherwise adds one.
        gain = jnp.where(used, jnp.where(y, 1, -1), 0).astype(float)
        saved = tally(self._closed, members, x, gain[None])[0, 1]
        best = sampling.argmax(saved, jax.random.uniform(key, dtype=float))

        def guarded(leaf: Array) -> Array:  # there is no best member if any member gave an invalid answer
            floating = jnp.issubdtype(leaf.dtype, jnp.floating)
            return nan_unless(best != sampling.NO_ARM, leaf).astype(leaf.dtype) if floating else leaf

        return jax.tree.map(guarded, pick(members, best))

    def _try_holds(self, tables: Iterable[ArrayLike]) -> None:
        if answers.is_built_in(self):
            self.hypotheses._try_holds(tables)
        else:
            super()._try_holds(tables)

    def holds(self, hypothesis: PyTree, x: Array) -> Array:
        return self._closed.holds(hypothesis, x)

    def rule(self, hypothesis: PyTree, names: Names = None) -> str:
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


def _adam(rate: "optax.Schedule") -> "optax.GradientTransformation":
    """`optax.adam` with its step count as a float. Strict type promotion refuses `decay**count` for an integer."""
    import optax

    adam = optax.adam(rate)

    def init(parameters: _Layers) -> "optax.OptState":
        moments, *rest = adam.init(parameters)
        return moments._replace(count=jnp.zeros((), float)), *rest

    return optax.GradientTransformation(init, adam.update)


class Network(Classifier):
    r"""A linear classifier or a small ReLU network, for hypothesis classes that are too large to list.

    It standardises the features, and then uses optax to minimise

    $$\frac{1}{n} \sum_{i=1}^n \ln\left(1 + e^{-s_i f(x_i)}\right) + \lambda \sum_j |w_j|,$$

    where $f(x_i)$ is the network's output on example $i$, $s_i$ is 1 or -1 according to the label, and $w_j$ are the
    weights, without the biases. The hypothesis is $f(x) > 0$. Gradient descent on this loss may not find the hypothesis
    with the fewest mistakes, so the guarantee of Strehl et al. (2006) does not apply.

    Args:
        hidden: The width of each hidden layer. If it is empty, the classifier is linear.
        steps: The number of gradient steps, at least 1.
        batch: The number of examples per step, at least 1. They are drawn with replacement.
        learning_rate: The initial step size, above 0. It decreases linearly to 0.
        penalty: The weight $\lambda$ of the L1 penalty, at least 0. The penalty suppresses irrelevant features.
        optimizer: A function from a learning rate schedule to an optax optimiser, such as `optax.sgd`. `None` means
            `optax.adam`.
    """

    hidden: tuple[int, ...] = static(default=())
    steps: int = bounded(default=1000, at_least=1)
    batch: int = bounded(default=128, at_least=1, static=True)
    learning_rate: float = bounded(default=0.02, above=0)
    penalty: float = bounded(default=0.002, at_least=0)
    optimizer: "Callable[[optax.Schedule], optax.GradientTransformation] | None" = static(default=None)

    def __post_init__(self) -> None:
        if not isinstance(self.hidden, list | tuple):
            raise TypeError(f"hidden must be a list of widths, such as [16], got {self.hidden!r}")
        if self.optimizer is not None and not callable(self.optimizer):
            raise TypeError("optimizer must be a function of the learning rate: pass optax.sgd, not optax.sgd(0.1)")
        self.set_fields(hidden=networks.checked_widths(self.hidden))

    def _initial_layers(self, features: int, key: Key) -> _Layers:
        keys = jax.random.split(key, len(self.hidden) + 1)

        def matrix(depth: int, inputs: int, outputs: int) -> Array:
            return jax.random.normal(keys[depth], (inputs, outputs), float) / inputs**0.5

        return [(weights, bias) for weights, bias in networks.new_layers((features, *self.hidden, 1), matrix)]

    def fit(self, x: Array, y: Array, key: Key, used: Array) -> Weights:
        import optax

        scaling_key, layers_key, steps_key = jax.random.split(key, 3)
        (usable,) = jnp.nonzero(used, size=len(y))

        def rows(key: Key, size: int) -> Array:
            return usable[jax.random.bits(key, (size,), jnp.uint32) % jnp.maximum(used.sum(), 1).astype(jnp.uint32)]

        # The sample has a fixed size, so that the unused rows do not even affect the rounding.
        sample = x[rows(scaling_key, _SCALING_ROWS)]
        centre, scale = sample.mean(axis=0), jnp.where(jnp.ptp(sample, axis=0) > 0, sample.std(axis=0), 1)

        def rate(step: Array) -> Array:
            return self.learning_rate * (1 - jnp.asarray(step, float) / jnp.asarray(self.steps, float))

        optimizer = (self.optimizer or _adam)(rate)

        def loss(layers: _Layers, chosen: Array) -> Array:
            errors = optax.sigmoid_binary_cross_entropy(_logit(Weights(centre, scale, layers), x[chosen]), y[chosen])
            return errors.mean() + self.penalty * sum(jnp.abs(matrix).sum() for matrix, _ in layers)

        def step(index: Array, carry: tuple[_Layers, "optax.OptState"]) -> tuple[_Layers, "optax.OptState"]:
            layers, state = carry
            gradient = jax.grad(loss)(layers, rows(jax.random.fold_in(steps_key, index), self.batch))
            updates, state = optimizer.update(gradient, state, layers)
            return optax.apply_updates(layers, updates), state

        layers = self._initial_layers(x.shape[1], layers_key)
        trained = lax.fori_loop(0, self.steps, step, (layers, optimizer.init(layers)))[0]
        untrained = Weights(jnp.zeros_like(centre), jnp.ones_like(scale), layers)
        return jax.tree.map(lambda a, b: jnp.where(used.any(), a, b), Weights(centre, scale, trained), untrained)

    def holds(self, hypothesis: Weights, x: Array) -> Array:
        return _logit(hypothesis, x) > 0
