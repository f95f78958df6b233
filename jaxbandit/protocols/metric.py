"""The base class of metrics, and what a metric can see."""

import abc
from typing import ClassVar, Literal, NamedTuple

from jax import Array

from jaxbandit.core.component import Component
from jaxbandit.core.summation import Sum
from jaxbandit.protocols.environment import Environment
from jaxbandit.protocols.learner import Learner
from jaxbandit.protocols.records import MaybeNone, Named, Observation
from jaxbandit.protocols.round import Round
from jaxbandit.protocols.spec import Spec
from jaxbandit.typing import Key, PyTree, Scalar, State


class Step(NamedTuple):
    """One finished round. `Metric.update` receives it.

    Attributes:
        obs: What the learner saw. `obs.t` is the number of the round.
        action: The arm played, or the array of arms.
        reward: The reward of the round.
        probabilities: The distribution that the action was drawn from, or `None` if the learner gave none.
        means: The expected reward of each arm in this round.
        regret: The regret of this round alone.
        state: The learner's state after the round.
        env_state: The environment's state after the round.
        rewards: The rewards of the interaction's `observations`, such as those of a slate's positions, or `None`.
        seen: Whether the learner saw each of those, or `None`.
        info: Whatever else the action revealed, as in `Feedback.info`.
        round: The whole round, with the reward that each arm would have paid.
        spec: The sizes of the problem, and its interaction.
        arms: The arm of each entry of `rewards`, or `None`.
    """

    obs: Observation
    action: Array
    reward: Array
    probabilities: Array | MaybeNone
    means: Array
    regret: Array
    state: State
    env_state: State
    rewards: Array | MaybeNone = None
    seen: Array | MaybeNone = None
    info: PyTree = None
    round: Round | MaybeNone = None
    spec: Spec | MaybeNone = None
    arms: Array | MaybeNone = None


class Snapshot(NamedTuple):
    """A run at a recorded round. `Metric.value` receives it.

    Attributes:
        t: The number of rounds played. It stays the same once the run is over.
        spec: The sizes of the problem.
        learner: The learner as it runs: after `prepare`, and inside any wrapper that the engine has added.
        state: The learner's state.
        env: The environment as it runs.
        env_state: The environment's state.
        stopped: Whether the learner has stopped.
        ended: Whether the environment has ended the run.
    """

    t: Array
    spec: Spec
    learner: Learner
    state: State
    env: Environment
    env_state: State
    stopped: Array | bool = False
    ended: Array | bool = False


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

    def init_from(self, spec: Spec, key: Key, round: Round) -> State:
        """Write this in place of `init` if the state needs the shapes of a `round`, such as those of its `info`."""
        return self.init(spec, key)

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
