"""The base classes of learners, environments and metrics.

Every method describes a single run. The engine batches the runs of many seeds and settings.
"""

import abc
import math
from typing import ClassVar, Literal

from jax import Array

from jaxbandit.core.component import Component
from jaxbandit.core.records import Decision, Feedback, Named, Observation, Round, Snapshot, Spec, Step
from jaxbandit.core.summation import Sum
from jaxbandit.typing import Diagnostics, Key, Noise, Scalar, State


class Learner(Component, abc.ABC):
    r"""The base class of bandit algorithms. A subclass writes `init`, `act` and `update`.

    The methods are pure JAX functions of a state $s$. `init` gives $s_0$, and round $t = 1, 2, \ldots$ computes

    $$A_t = \operatorname{act}(s_{t-1}, o_t, z_t), \qquad s_t = \operatorname{update}(s_{t-1}, f_t).$$

    Here $A_t$ is the arm played, $o_t$ is the `Observation`, $z_t$ is the noise from `draw`, and $f_t$ is the
    `Feedback`, which holds the reward. If feedback is delayed, `update` is called when it arrives.

    The annotated fields of a subclass become its constructor's arguments: see `Component`. For an index, a score or a
    distribution over the arms, `learners.IndexLearner`, `learners.ScoreLearner` and `learners.DistributionLearner`
    need less code.

    Attributes:
        reads: The side information that the learner uses: `"nothing"`, `"context"`, `"features"` or `"anything"`.
            If the environment has discrete contexts, a learner that reads `"nothing"` gets a separate copy for each
            one. A learner that reads `"anything"` accepts every environment, and gets each observation unchanged.
        rewards: The smallest and the largest reward that the learner is valid for. An environment whose rewards
            can lie outside this range is refused.
        other_rewards: The advice to give in the error message for such an environment.
        iid_only: The names of the diagnostics that are valid only if rounds are independent and identically
            distributed. Recording one of them on an environment that changes gives a warning.

    Examples:
        This learner stays with an arm while it pays, and otherwise moves to the next one.

        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class WinStay(jb.Learner):
        ...     def init(self, spec, key):
        ...         return jnp.arange(spec.arms)  # a queue of arms
        ...
        ...     def act(self, queue, obs, noise):
        ...         return jb.Decision(queue[0])
        ...
        ...     def update(self, queue, feedback):
        ...         return jnp.where(feedback.reward > 0, queue, jnp.roll(queue, -1))
        >>> jb.rollout(jb.envs.Bernoulli([0.0, 0.0, 1.0]), WinStay(), horizon=5).action.tolist()
        [0, 1, 2, 2, 2]

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapter 4.
    """

    reads: ClassVar[Literal["nothing", "context", "features", "anything"]] = "nothing"
    rewards: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    other_rewards: ClassVar[str] = "Rescale the rewards, or use a learner for any real reward, such as UCB1."
    iid_only: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def init(self, spec: Spec, key: Key) -> State:
        """Create the state before the first round.

        Args:
            spec: The sizes of the problem, such as `spec.arms`.
            key: A random key, for a random initial state.

        Returns:
            Any pytree of arrays. Every later state must have the same structure, shapes and dtypes.
        """

    @abc.abstractmethod
    def act(self, state: State, obs: Observation, noise: Noise) -> Decision:
        """Choose the arm to play. This method cannot change the state.

        Args:
            state: The current state.
            obs: The number of the round, and any side information. If `obs.available` is not `None`, the arm must
                be an available one.
            noise: What `draw` returned for this round. By default, that is a random key.

        Returns:
            The arm, with the distribution that it was drawn from if that is known.
        """

    @abc.abstractmethod
    def update(self, state: State, feedback: Feedback) -> State:
        """Learn from the feedback of one round.

        Args:
            state: The current state.
            feedback: The observation, the action and the reward of that round.

        Returns:
            The new state, with the same structure, shapes and dtypes.
        """

    def draw(self, spec: Spec, t: Array, key: Key) -> Noise:
        """Compute the part of a round that does not need the state, such as its random numbers.

        This is optional. The engine calls it for many rounds at once, which is faster than drawing inside `act`.

        Args:
            spec: The sizes of the problem.
            t: The number of the round in the whole run, from 1.
            key: The learner's random key for this round.

        Returns:
            Any pytree, which `act` receives as `noise`. By default, it is `key`.
        """
        return key

    def diagnostics(self, state: State, spec: Spec, t: Array) -> Diagnostics:
        """Report extra values, which become variables of the result. It is called only at recorded rounds.

        Args:
            state: The state after round `t`.
            spec: The sizes of the problem.
            t: The number of rounds played.

        Returns:
            A dictionary from names to scalars or `Named` arrays. By default, it is empty.
        """
        return {}

    def prepare(self, spec: Spec, horizon: int) -> "Learner":
        """Fill in the settings that depend on the problem, or raise an error if the problem is unsuitable.

        It is called once, before the first round, as ordinary Python.

        Args:
            spec: The sizes of the problem, and its range of rewards.
            horizon: The number of rounds in the run.

        Returns:
            The learner to run: `self`, or a copy from `self.replace(...)`.
        """
        return self


class Identifier(Learner):
    r"""The base class of learners that look for the best arm. Write `recommend`, `should_stop` or both.

    The run ends at the stopping time $\tau$, which is the first round for which `should_stop` is true, or else at the
    horizon. The learner then recommends an arm $\hat a$. Its simple regret is

    $$\max_a \mu_a - \mu_{\hat a},$$

    where $\mu_a$ is the mean of arm $a$. This class combines with the other bases, as in the example.

    Examples:
        >>> import jaxbandit as jb
        >>> class Balanced(jb.learners.ScoreLearner, jb.Identifier):
        ...     def scores(self, state, obs):
        ...         return -state.pulls
        ...
        ...     def recommend(self, state, spec, t):
        ...         return state.mean
        ...
        ...     def should_stop(self, state, spec, t):
        ...         return state.pulls.min() >= 5
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.5, 0.8]), Balanced(), horizon=100)
        >>> run.state.pulls.tolist()  # it stopped after 15 rounds
        [5, 5, 5]

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapter 33.
    """

    def recommend(self, state: State, spec: Spec, t: Array) -> Array | None:
        """Name the arm that the learner believes to be the best after round `t`.

        Returns:
            An arm, or a score for each arm. Given scores, the engine takes the largest and breaks ties at random.
            `None`, the default, means the most-played arm, which is what every other learner recommends.
        """
        return None

    def should_stop(self, state: State, spec: Spec, t: Array) -> Array | bool:
        """Decide, from the state after round `t`, whether that round is the last. Later rounds then change nothing."""
        return False

    @property
    def can_stop(self) -> bool:
        """Whether the learner has a stopping rule. If it has none, the engine skips the work of stopping."""
        return getattr(self.should_stop, "__func__", None) is not Identifier.should_stop


class SlateLearner(Learner):
    r"""The base class of learners that choose a whole slate: a list of different arms, played in one round.

    With $m$ = `spec.slate.size` positions, the action from `act` is an array $(A_1, \ldots, A_m)$ of different arms.
    If `act` reports probabilities, entry $a$ is

    $$p_a = \mathbb{P}(a \in \{A_1, \ldots, A_m\}),$$

    so they sum to the number of arms played. `update` receives a `SlateFeedback`.

    A learner that only scores the arms can play slates without this base. This class combines with
    `learners.Wrapper` and with `Identifier`.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class FirstArms(jb.SlateLearner):
        ...     def init(self, spec, key):
        ...         return jnp.arange(spec.slate.size)
        ...
        ...     def act(self, state, obs, noise):
        ...         return jb.Decision(state)
        ...
        ...     def update(self, state, feedback):
        ...         return state
        >>> env = jb.envs.MultiplePlays([0.25, 0.5, 0.75], plays=2)
        >>> jb.rollout(env, FirstArms(), horizon=3).regret.tolist()  # (0.75 + 0.5) - (0.25 + 0.5)
        [0.5, 0.5, 0.5]

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapters 30 and 32.
    """


class Environment(Component, abc.ABC):
    r"""The base class of bandit problems. A subclass writes `spec` and `round`.

    In round $t$, `round` gives the mean $\mu_{t,a}$ and the reward $X_{t,a}$ of every arm $a$. The learner plays an arm
    $A_t$ and receives only $X_{t,A_t}$. Its regret after $T$ rounds is

    $$R_T = \sum_{t=1}^T \left( \max_a \mu_{t,a} - \mu_{t,A_t} \right),$$

    where the maximum is over the arms that are available in round $t$. If the means or the available arms depend on
    earlier actions, a worse policy can have less regret. This is detected, and runs are then ranked by their reward.

    The annotated fields of a subclass become its constructor's arguments: see `Component`.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class Alternating(jb.Environment):
        ...     @property
        ...     def spec(self):
        ...         return jb.Spec(arms=2, rewards=(0.0, 1.0))
        ...
        ...     def round(self, state, t, key):
        ...         means = jnp.array([t % 2, 1 - t % 2])
        ...         return jb.Round(means, rewards=means)
        >>> jb.rollout(Alternating(), jb.learners.Uniform(), horizon=3).means.tolist()
        [[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapter 4.
    """

    @property
    @abc.abstractmethod
    def spec(self) -> Spec:
        """The sizes of the problem and its range of rewards. It is read once, before the first round."""

    @abc.abstractmethod
    def round(self, state: State, t: Array, noise: Noise) -> Round:
        """Describe one round, before the learner acts.

        Args:
            state: The environment's state, from `init` and `update`.
            t: The number of the round, from 1.
            noise: What `draw` returned for this round. By default, that is a random key.

        Returns:
            The mean and the reward of every arm, and any side information that `spec` declares.
        """

    def init(self, key: Key) -> State:
        """Create the state before the first round, such as means that are drawn separately for each seed.

        Returns:
            Any pytree of arrays. By default, it is empty.
        """
        return ()

    def draw(self, t: Array, key: Key) -> Noise:
        """Compute the part of round `t` that does not need the state, such as its random numbers.

        This is optional. The engine calls it for many rounds at once, which is faster than drawing inside `round`.

        Returns:
            Any pytree, which `round` and `update` receive as `noise`. By default, it is `key`.
        """
        return key

    def update(self, state: State, t: Array, action: Array, noise: Noise) -> State:
        """Change the state after a round, for an environment that drifts or reacts to the learner.

        Args:
            state: The state before the round.
            t: The number of the round.
            action: The arm played. With a slate, it is an array of all the arms played.
            noise: The same value that `round` received. If it is a key and both methods draw from it, split it.

        Returns:
            The new state, with the same structure, shapes and dtypes.
        """
        return state

    def revealed(self, t: Array) -> Array:
        """Count the rounds whose feedback has reached the learner after round `t`. Override it to delay feedback.

        Returns:
            A number from `t - spec.backlog` to `t`, which never decreases as `t` grows. By default, it is `t`.
        """
        return t

    def feedback_delay(self, feedback: Feedback, key: Key) -> Array | int:
        """Give one round's feedback a delay of its own. It is called only if `spec.out_of_order` is true.

        Args:
            feedback: The feedback to delay. The delay may depend on its action, reward or context.
            key: A random key that is used for nothing else.

        Returns:
            A whole number of rounds $d$, at least 0. `revealed` then treats the feedback of round $t$ as if it came
            from round $t + d$. This delay and the lag of `revealed` must add up to at most `spec.backlog`.
        """
        return 0

    def diagnostics(self, state: State, t: Array) -> Diagnostics:
        """Report extra values, which become variables of the result. It is called only at recorded rounds.

        Returns:
            A dictionary from names to scalars or `Named` arrays. By default, it is empty.
        """
        return {}

    def prepare(self, horizon: int) -> "Environment":
        """Raise an error if the environment cannot run for `horizon` rounds. It is called once, before the first round.

        Returns:
            The environment to run: `self`, or a copy from `self.replace(...)`.
        """
        return self


class Metric(Component, abc.ABC):
    """The base class of quantities to measure in every run. Pass one to `simulate` as `metrics={"name": MyMetric()}`.

    A count or a total needs `init` and `update`. A function of the learner's state needs only `value`.

    Attributes:
        better: `"lower"` or `"higher"`: which values are good. `tune`, `Result.best` and `Result.worst` use it.
        needs_same: What runs must share to be ranked by this metric. A total needs the same number of `"rounds"`. A
            value that is measured against the best arm needs the same `"means"`, which runs do not have if the
            environment reacts to the learner. By default, a metric needs both.

    Examples:
        >>> import jaxbandit as jb
        >>> class Mistakes(jb.Metric):
        ...     better = "lower"
        ...
        ...     def init(self, spec, key):
        ...         return 0
        ...
        ...     def update(self, count, step):
        ...         return count + (step.regret > 0)
        >>> env, learner = jb.envs.Bernoulli([0.0, 1.0]), jb.learners.UCB1(c=0)
        >>> result = jb.simulate(env, learner, horizon=10, seeds=2, metrics={"mistakes": Mistakes()})
        >>> result.data["mistakes"].sel(t=10).values.astype(int).tolist()  # each run tries the worse arm once
        [1, 1]
    """

    better: ClassVar[Literal["lower", "higher"] | None] = None
    needs_same: ClassVar[tuple[Literal["rounds", "means"], ...]] = ("rounds", "means")

    def init(self, spec: Spec, key: Key) -> State:
        """Create the metric's own state before the first round: any pytree of arrays. By default, it is empty."""
        return ()

    def update(self, state: State, step: Step) -> State:
        """Take one more round into account. It is called after every round.

        Args:
            state: The metric's own state.
            step: What happened in the round.

        Returns:
            The new state, with the same structure, shapes and dtypes.
        """
        return state

    def value(self, state: State, run: Snapshot) -> Scalar | Named:
        """Compute the value to record. It is called only at recorded rounds.

        Args:
            state: The metric's own state.
            run: The learner, the environment and their states.

        Returns:
            A scalar or a `Named` array. By default it is `state`, or `state.value` if the state is a `Sum`.
        """
        return state.value if isinstance(state, Sum) else state
