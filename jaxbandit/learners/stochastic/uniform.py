"""The learner that learns nothing."""

from jax import Array

from jaxbandit import sampling
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Feedback, Observation, Spec
from jaxbandit.learners.bases import DistributionLearner, ScoreLearner
from jaxbandit.typing import Key


class Uniform(DistributionLearner):
    """Plays an arm uniformly at random and learns nothing, as a baseline for other learners.

    It plays each available arm with probability $1 / K$, where $K$ is the number of available arms. If the environment
    asks for a slate, it plays a uniformly random one.

    It accepts any rewards and any side information. It has no arguments.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.5, 0.8]), jb.learners.Uniform(), horizon=1000)
        >>> round(float(run.regret.mean()), 1)  # the best mean minus the average mean
        0.3

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://tor-lattimore.com/downloads/book/book.pdf), chapter 4.
    """

    reads = "anything"

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return _AllTied() if spec.slate is not None and type(self) is Uniform else self

    def init(self, spec: Spec, key: Key) -> Array:
        return sampling.uniform_over(spec.arms)

    def probabilities(self, state: Array, obs: Observation) -> Array:
        return state

    def update(self, state: Array, feedback: Feedback) -> Array:
        return state


class _AllTied(ScoreLearner):
    """`Uniform` for slates. All scores are equal, so the top arms form a uniformly random slate."""

    reads = "anything"
    init, update = Uniform.init, Uniform.update

    def scores(self, state: Array, obs: Observation) -> Array:
        return state
