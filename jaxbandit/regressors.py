"""Online models of each arm's reward, which take one optax step on the feedback of each round.

If all arms share one feature vector, a model has one output layer, or head, per arm. If each arm has its own features
(`spec.per_arm`), one head serves all arms. The models learn fastest when the features have a size of about 1.
"""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks, networks
from jaxbandit.core.component import Component, static
from jaxbandit.core.fusion import jitted
from jaxbandit.core.networks import Layer
from jaxbandit.core.ranges import bounded
from jaxbandit.protocols import Spec
from jaxbandit.sampling.arms import is_arm
from jaxbandit.typing import Key, PyTree

if TYPE_CHECKING:
    import optax

__all__ = ["Linear", "Logistic", "Network", "Regressor"]


class Fit(NamedTuple):
    """A regressor's state: its `parameters`, and the state of its `optimizer`."""

    parameters: PyTree
    optimizer: PyTree


class Regressor(Component, abc.ABC):
    r"""The base of a differentiable model of the arms' mean rewards. For your own, write `parameters` and `outputs`.

    The default optimiser is AdaGrad, with steps that are clipped to Polyak's length. If the loss is $L$, its gradient
    is $g$, and AdaGrad proposes the step $d$, then the parameters move by

    $$\min\left(1, \frac{L}{-g^\top d}\right) d.$$

    To first order, a step therefore never takes the loss below 0. This keeps training stable on features of any size.

    Args:
        learning_rate: The rate that is passed to `optimizer`, above 0. It can be swept. `None` means
            `default_learning_rate`. It must be `None` if `optimizer` already has its rate.
        optimizer: A function from a rate to an optax optimiser, such as `optax.adam`, or an optimiser that already has
            its rate, such as `optax.adam(0.01)`. `None` means the clipped AdaGrad above.

    Attributes:
        rewards: The range of rewards for which the loss is valid.
        default_learning_rate: The rate that is used if none is given. It is 0.3 unless a subclass changes it.
    """

    rewards: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    default_learning_rate: ClassVar[float] = 0.3

    learning_rate: float | None = bounded(default=None, above=0, kw_only=True)
    optimizer: "optax.GradientTransformation | Callable[[float], optax.GradientTransformation] | None" = (
        dataclasses.field(default=None, kw_only=True)
    )

    def __post_init__(self) -> None:
        checks.optimizer("optimizer", self.optimizer, self.learning_rate)

    @abc.abstractmethod
    def parameters(self, spec: Spec, key: Key) -> PyTree:
        """The parameters before any feedback: a pytree of float arrays."""

    @abc.abstractmethod
    def outputs(self, parameters: PyTree, features: Array) -> Array:
        """One number for each arm, from features of shape (features,) or (arms, features)."""

    def mean(self, outputs: Array) -> Array:
        """The rewards that `outputs` predict."""
        return outputs

    def loss(self, output: Array, reward: Array) -> Array:
        """The loss of the played arm's `output`. It must never be negative. The default is half the squared error."""
        return _half_square(output, reward)

    def init(self, spec: Spec, key: Key) -> Fit:
        """The state before any feedback."""
        parameters = self.parameters(spec, key)
        return Fit(parameters, self._optimizer().init(parameters))

    def predict(self, fit: Fit, features: Array) -> Array:
        """Each arm's predicted reward."""
        return self.mean(self.outputs(fit.parameters, jnp.asarray(features, float)))

    def update(self, fit: Fit, features: Array, action: Array, reward: Array) -> Fit:
        """The state after one optimiser step on the loss of the played arm."""

        def output(parameters: PyTree) -> Array:
            outputs = self.outputs(parameters, jnp.asarray(features, float))
            return jnp.where(is_arm(action, len(outputs)), outputs, 0).sum()

        return self._step(fit, output, reward)

    def _step(self, fit: Fit, output: Callable[[PyTree], Array], reward: Array) -> Fit:
        import optax

        def loss(parameters: PyTree) -> Array:
            losses = self.loss(output(parameters), jnp.asarray(reward, float))
            return losses.mean() if jnp.ndim(losses) else losses

        value, gradient = jax.value_and_grad(loss)(fit.parameters)
        steps, memory = optax.with_extra_args_support(self._optimizer()).update(
            gradient, fit.optimizer, fit.parameters, value=value, grad=gradient, value_fn=loss
        )
        return Fit(_moved(fit.parameters, steps), memory)

    def _optimizer(self) -> "optax.GradientTransformation":
        if hasattr(self.optimizer, "update"):
            return self.optimizer
        rate = self.default_learning_rate if self.learning_rate is None else self.learning_rate
        return (self.optimizer or _clipped_adagrad)(rate)


@jitted
def _half_square(output: Array, reward: Array) -> Array:
    return (output - reward) ** 2 / 2


@jitted
def _moved(parameters: PyTree, steps: PyTree) -> PyTree:
    import optax

    return optax.apply_updates(parameters, steps)


def _clipped_adagrad(rate: float) -> "optax.GradientTransformation":
    import optax

    def update(
        gradient: PyTree, state: PyTree, params: PyTree = None, *, value: Array, **unused: object
    ) -> tuple[PyTree, PyTree]:
        return _clipped_step(rate, gradient, state, value)

    return optax.GradientTransformationExtraArgs(_clipped_start, update)


@jitted
def _clipped_start(parameters: PyTree) -> PyTree:
    import optax

    return optax.adagrad(1.0).init(parameters), optax.EmptyState()


@jitted
def _clipped_step(rate: float, gradient: PyTree, state: PyTree, loss: Array) -> tuple[PyTree, PyTree]:
    import optax

    steps, memory = optax.adagrad(rate).update(gradient, state[0])
    drop = -sum((step * slope).sum() for step, slope in zip(*map(jax.tree.leaves, (steps, gradient)), strict=True))
    share = jnp.where(drop > loss, loss / jnp.where(drop > loss, drop, 1), 1)
    return jax.tree.map(lambda step: share * step, steps), (memory, state[1])


def _heads(spec: Spec, inputs: int) -> Layer:
    """An output layer of zeros, so that all arms start with the same prediction."""
    heads = 1 if spec.per_arm else spec.arms
    return Layer(jnp.zeros((heads, inputs), float), jnp.zeros(heads, float))


@jitted
def _read_out(heads: Layer, inputs: Array) -> Array:
    """Apply many heads to one row of inputs, or one head to many rows."""
    weights, inputs = jnp.broadcast_arrays(heads.weights, inputs)
    return (weights * inputs).sum(-1) + heads.bias


@jitted
def _head(fit: Fit, head: Array) -> Fit:
    return jax.tree.map(lambda heads: heads[head], fit)


@jitted
def _with_head(fit: Fit, head: Array, own: Fit) -> Fit:
    return jax.tree.map(lambda heads, new: heads.at[head].set(new), fit, own)


class Linear(Regressor):
    r"""A linear model of the reward, trained by least squares.

    For the features $x$, a head with the weights $w$ and the intercept $b$ predicts $w^\top x + b$. Both start at 0.
    Each head has its own optimiser state, and takes a step only when its arm is played. The model accepts any real
    rewards.

    Args:
        learning_rate: The rate that is passed to `optimizer`, above 0. It can be swept. `None` means 0.3.
        optimizer: The optax optimiser, as for `regressors.Regressor`. `None` means AdaGrad with clipped steps.
    """

    def parameters(self, spec: Spec, key: Key) -> Layer:
        assert spec.features is not None
        return _heads(spec, spec.features)

    def outputs(self, parameters: Layer, features: Array) -> Array:
        return _read_out(parameters, features)

    def init(self, spec: Spec, key: Key) -> Fit:
        heads = self.parameters(spec, key)
        return Fit(heads, jax.vmap(self._optimizer().init)(heads))

    def update(self, fit: Fit, features: Array, action: Array, reward: Array) -> Fit:
        features = jnp.asarray(features, float)
        head, x = (0, features[action]) if features.ndim == 2 else (action, features)
        own = self._step(_head(fit, head), lambda own: _read_out(own, x), reward)
        return _with_head(fit, head, own)


class Logistic(Linear):
    r"""A logistic model of the reward, trained on the cross-entropy loss.

    For the features $x$, a head with the weights $w$ and the intercept $b$ predicts $1 / (1 + \exp(-w^\top x - b))$.
    The heads are trained as in `regressors.Linear`. The model needs rewards in $[0, 1]$.

    Args:
        learning_rate: The rate that is passed to `optimizer`, above 0. It can be swept. `None` means 0.3.
        optimizer: The optax optimiser, as for `regressors.Regressor`. `None` means AdaGrad with clipped steps.
    """

    rewards = (0.0, 1.0)

    def mean(self, outputs: Array) -> Array:
        return jax.nn.sigmoid(outputs)

    def loss(self, output: Array, reward: Array) -> Array:
        return jax.nn.softplus(output) - reward * output


class Network(Regressor):
    r"""A neural network with shared ReLU layers and linear heads, trained by least squares.

    The weights of a hidden layer with $n$ inputs are drawn from $\mathcal{N}(0, 2 / n)$, separately for each seed. The
    heads start at 0. The model accepts any real rewards.

    Args:
        hidden: The width of each hidden layer, at least 1. A single number means one layer.
        learning_rate: The rate that is passed to `optimizer`, above 0. It can be swept. `None` means 0.3.
        optimizer: The optax optimiser, as for `regressors.Regressor`. `None` means AdaGrad with clipped steps.

    References:
        He, Zhang, Ren and Sun (2015), [Delving deep into rectifiers](https://arxiv.org/abs/1502.01852), for the
        initial weights.
    """

    hidden: tuple[int, ...] = static(default=(32,))

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = self.hidden if isinstance(self.hidden, list | tuple) else [self.hidden]
        self.set_fields(hidden=networks.checked_widths(widths))

    def parameters(self, spec: Spec, key: Key) -> list[Layer]:
        assert spec.features is not None

        def weights(depth: int, inputs: int, outputs: int) -> Array:
            return jax.random.normal(jax.random.fold_in(key, depth), (outputs, inputs), float) * math.sqrt(2 / inputs)

        widths = (spec.features, *self.hidden)
        return [*networks.new_layers(widths, weights), _heads(spec, widths[-1])]

    def outputs(self, parameters: list[Layer], features: Array) -> Array:
        *hidden, heads = parameters
        return _read_out(heads, networks.activations(hidden, features))

    def last_hidden(self, fit: Fit, features: Array) -> Array:
        """The outputs of the last hidden layer, on one input or on each row of `features`."""
        return networks.activations(fit.parameters[:-1], jnp.asarray(features, float))

    def update_batch(self, fit: Fit, features: Array, heads: Array, rewards: Array) -> Fit:
        """The state after one optimiser step on the mean loss of several examples.

        Example `i` has the input `features[i]`, and the target `rewards[i]` for the head `heads[i]`.
        """

        def outputs(parameters: list[Layer]) -> Array:
            each = networks.affine(parameters[-1], networks.activations(parameters[:-1], features))
            return jnp.where(jax.vmap(lambda head: is_arm(head, each.shape[1]))(heads), each, 0).sum(axis=1)

        return self._step(fit, outputs, rewards)
