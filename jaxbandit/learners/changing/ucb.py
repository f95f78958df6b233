"""Upper confidence bounds that forget old rewards, for environments that change."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.arithmetic import divisor
from jaxbandit.core.component import Room, derived
from jaxbandit.core.protocols import Learner
from jaxbandit.core.ranges import bounded
from jaxbandit.core.records import Feedback, Observation, Spec
from jaxbandit.learners.bases import ArmStats, ScoreLearner
from jaxbandit.learners.changing import recent
from jaxbandit.learners.changing.recent import DiscountedState, WindowState
from jaxbandit.typing import Key


class SlidingWindowUCB(ScoreLearner):
    r"""Plays the arm with the highest upper confidence bound, computed from the most recent rewards only.

    In round $t$, it plays the arm $a$ with the largest

    $$\hat\mu_a + \sqrt{\frac{c \ln \min(t, w)}{N_a}},$$

    where $\hat\mu_a$ and $N_a$ are the arm's mean reward and number of pulls among the last $w$ rewards of all arms. An
    arm with no reward in the window is played first. If the window never fills, it is `UCB1` with the same `c`.

    The window moves when a reward arrives, so a late reward is remembered for as long as any other. The learner accepts
    any real rewards, and uses no side information.

    Args:
        window: The number of rewards $w$ to remember, from 1 to $2^{24}$. `None` means $2 \sqrt{K T \ln T}$, rounded,
            which suits $K$ arms and one change in a horizon of $T$ rounds. For $C$ changes, divide it by $\sqrt{C}$.
            The formula of Garivier and Moulines has no $K$.
        c: The amount of exploration, at least 0. It is the paper's $\xi B^2$, for rewards in $[0, B]$. The paper's
            bound needs $\xi > 1/2$. The default is smaller than that of `UCB1`, because the learner explores again in
            every window.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[0.9, 0.1], [0.1, 0.9]], changes=[500])  # the arms swap after round 500
        >>> run = jb.rollout(env, jb.learners.SlidingWindowUCB(window=100), horizon=1000)
        >>> bool((run.action[600:] == 1).mean() > 0.8)  # one window later, it plays the new best arm
        True

    References:
        Garivier and Moulines (2011),
        [On upper-confidence bound policies for switching bandit problems](https://doi.org/10.1007/978-3-642-24412-4_16).
    """

    window: int | None = bounded(default=None, at_least=1, at_most=recent.LONGEST_WINDOW)
    c: float = bounded(default=0.6, at_least=0)
    length: float = derived()
    room: Room = derived()

    def __post_init__(self) -> None:
        self.set_fields(**recent.window_fields(self.window))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return self.replace(window=recent.default_window(spec.arms, horizon)) if self.window is None else self

    def init(self, spec: Spec, key: Key) -> WindowState:
        return WindowState.start(ArmStats.empty(spec.arms), self.room)

    def scores(self, state: WindowState, obs: Observation) -> Array:
        pulls, span = state.recent.pulls, jnp.minimum(jnp.asarray(obs.t, float), self.length)
        return jnp.where(pulls > 0, state.recent.mean + jnp.sqrt(self.c * jnp.log(span) / divisor(pulls)), jnp.inf)

    def update(self, state: WindowState, feedback: Feedback) -> WindowState:
        return recent.slide(state, self.length, feedback.action, feedback.reward)


class DiscountedUCB(ScoreLearner):
    r"""Plays the arm with the highest upper confidence bound, giving less weight to older rewards.

    Each new reward has weight 1, and multiplies the weights of all older rewards by $\gamma$. The learner first plays
    each arm once. It then plays the arm $a$ with the largest

    $$\hat\mu_a + \sqrt{\frac{c \ln \sum_b N_b}{N_a}},$$

    where $N_a$ is the total weight of the arm's rewards, and $\hat\mu_a$ is their weighted mean.

    The weights change when a reward arrives, so a late reward is remembered for as long as any other. The learner
    accepts any real rewards, and uses no side information.

    Args:
        discount: The factor $\gamma$, in $(0, 1]$. `None` means $1 - 1 / (4 \sqrt{K T})$, which suits $K$ arms and one
            change in a horizon of $T$ rounds. For $C$ changes, use $T / C$ in place of $T$. The formula of Garivier and
            Moulines has no $K$.
        c: The amount of exploration, at least 0. It is the paper's $4 \xi B^2$, for rewards in $[0, B]$. The default
            is that of `SlidingWindowUCB`. The paper's bound needs a value above $2 B^2$, which explores much more.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Piecewise([[0.9, 0.1], [0.1, 0.9]], changes=[500])  # the arms swap after round 500
        >>> run = jb.rollout(env, jb.learners.DiscountedUCB(discount=0.99), horizon=1000)
        >>> int(run.state.mean.value.argmax())  # the weighted means now favour the new best arm
        1

    References:
        Garivier and Moulines (2011),
        [On upper-confidence bound policies for switching bandit problems](https://doi.org/10.1007/978-3-642-24412-4_16).
    """

    discount: float | None = bounded(default=None, above=0, at_most=1)
    c: float = bounded(default=0.6, at_least=0)
    decay: float = derived()  # 1 - discount, computed before float32 rounds a discount near 1

    def __post_init__(self) -> None:
        self.set_fields(decay=None if self.discount is None else 1 - self.discount)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return self.replace(discount=recent.default_discount(spec.arms, horizon)) if self.discount is None else self

    def init(self, spec: Spec, key: Key) -> DiscountedState:
        return DiscountedState.start(spec.arms)

    def scores(self, state: DiscountedState, obs: Observation) -> Array:
        pulls = state.pulls.value
        bonus = jnp.sqrt(self.c * jnp.log(jnp.maximum(pulls.sum(), 1)) / jnp.where(pulls > 0, pulls, 1))
        return jnp.where(pulls > 0, state.mean.value + bonus, jnp.inf)

    def update(self, state: DiscountedState, feedback: Feedback) -> DiscountedState:
        return recent.add_discounted(state, self.decay, feedback.action, feedback.reward)
