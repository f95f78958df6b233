"""The gradient bandit."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import Feedback, Observation, Spec, Sum, bounded, checks
from jaxbandit.learners import DistributionLearner
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm
from jaxbandit.typing import Key

if TYPE_CHECKING:
    import optax


class GradientState(NamedTuple):
    """Each arm's preference, the optimiser's state, and the `total` and `count` of all rewards."""

    preferences: Sum
    optimizer: "optax.OptState"
    total: Sum
    count: Array


class GradientBandit(DistributionLearner):
    r"""Draws an arm from a softmax of preferences, and trains the preferences by stochastic gradient ascent.

    It plays arm $a$ with probability $p_a = \exp(H_a) / \sum_b \exp(H_b)$, where the preferences $H_a$ start at 0. When
    the played arm $A$ pays $r$, every preference is updated by

    $$H_a \leftarrow H_a + \eta (r - \bar r) (\mathbb{1}(a = A) - p_a),$$

    where $\eta$ is the learning rate and $\bar r$ is the baseline. If the reward is delayed, $p$ is still the
    distribution from which the arm was drawn.

    It accepts any real rewards, and reads no side information.

    Args:
        learning_rate: The rate $\eta$ that is passed to `optimizer`, above 0. `None` means 0.1. Leave it out if the
            optimiser already has a rate.
        baseline: If true, $\bar r$ is the mean of all earlier rewards, and the first reward is its own baseline. If
            false, $\bar r$ is 0.
        optimizer: A function from a learning rate to an optax optimiser, such as `optax.adam`, or an optimiser that
            already has its rate, such as `optax.adam(0.01)`. Only the first form lets you sweep `learning_rate`. `None`
            means `optax.sgd`, which gives the update above.

    Attributes:
        default_learning_rate: The rate that `learning_rate=None` stands for.

    Examples:
        >>> import jaxbandit as jb
        >>> import optax
        >>> learner = jb.learners.GradientBandit(learning_rate=0.02, optimizer=optax.adam)
        >>> run = jb.rollout(jb.envs.Gaussian([4.0, 6.0]), learner, horizon=500)
        >>> bool(run.probabilities[-1, 1] > 0.9)  # it has learnt to prefer the better arm
        True

    References:
        Sutton and Barto (2018),
        [Reinforcement Learning: An Introduction](http://incompleteideas.net/book/the-book-2nd.html), section 2.8.
    """

    default_learning_rate: ClassVar[float] = 0.1

    learning_rate: float | None = bounded(default=None, above=0)
    baseline: bool = True
    optimizer: "optax.GradientTransformation | Callable[[float], optax.GradientTransformation] | None" = None

    def __post_init__(self) -> None:
        checks.flag("baseline", self.baseline)
        checks.optimizer("optimizer", self.optimizer, self.learning_rate)

    def _optimizer(self) -> "optax.GradientTransformation":
        import optax

        chosen = optax.sgd if self.optimizer is None else self.optimizer
        rate = self.default_learning_rate if self.learning_rate is None else self.learning_rate
        return chosen(rate) if callable(chosen) else chosen

    def init(self, spec: Spec, key: Key) -> GradientState:
        preferences = Sum.zeros(spec.arms)
        return GradientState(preferences, self._optimizer().init(preferences.value), Sum.zeros(), jnp.int32(0))

    def probabilities(self, state: GradientState, obs: Observation) -> Array:
        return jax.nn.softmax(state.preferences.value, where=obs.available)

    def update(self, state: GradientState, feedback: Feedback) -> GradientState:
        import optax

        reward, p, now = feedback.reward, feedback.probabilities, state.preferences.value
        baseline = jnp.where(state.count > 0, state.total.value / divisor(state.count), reward)
        advantage = reward - jnp.where(self.baseline, baseline, 0)
        if (policy := feedback.policy) is not None:  # a logged round of another policy
            p, advantage = policy, advantage * policy[feedback.action] / feedback.probability
        played = is_arm(feedback.action, len(p))
        rest = jnp.where(played, 0, p).sum()  # 1 - p[action], without cancellation when p[action] is near 1
        gradient = advantage * jnp.where(played, -rest, p)

        def loss(preferences: Array) -> Array:
            """A loss with that gradient at `now`. Only optimisers with a line search need it."""
            return -advantage * jax.nn.log_softmax(jnp.log(p) + preferences - now)[feedback.action]

        steps, optimizer_state = optax.with_extra_args_support(self._optimizer()).update(
            gradient, state.optimizer, now, value=loss(now), grad=gradient, value_fn=loss
        )
        return GradientState(state.preferences.add(steps), optimizer_state, state.total.add(reward), state.count + 1)
