"""Shared parts of the learners that stop once they know the best arm, with error probability at most `delta`."""

import abc
import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import Decision, Feedback, Identifier, Learner, Observation, Spec, bounded, checks, sampling
from jaxbandit.core.arithmetic import lead
from jaxbandit.engine.rounds import checks_probabilities
from jaxbandit.learners import ArmStats
from jaxbandit.learners.identification import _thresholds as thresholds
from jaxbandit.learners.identification._candidates import by_mean, least_pulled, require_two_arms
from jaxbandit.numerics import divisor, once
from jaxbandit.sampling import is_arm
from jaxbandit.theory import Family, family_of
from jaxbandit.theory.identification import solve_weights
from jaxbandit.typing import Key, State


def is_ahead(mean: Array, other_mean: Array) -> Array:
    """Whether `mean` is above `other_mean` by more than rounding could explain."""
    return lead(mean, other_mean) > 0


@jax.jit
def evidence_for_leader(family: Family, arms: ArmStats) -> Array:
    """The `evidence` for the arm with the largest mean reward, against each arm."""
    mean = once(arms.mean)
    return family.evidence(mean.max(), jnp.where(mean == mean.max(), arms.pulls, 0).max(), mean, arms.pulls)


class FixedConfidence(Identifier):
    """Recommends the arm with the largest mean reward, and stops by Chernoff's rule.

    The rule stops when the `evidence` for that arm against every other arm exceeds a threshold. Its guarantee holds
    however the arms are sampled, so it also holds with masks and late feedback.
    """

    delta: float = bounded(at_least=1e-37, below=1)  # float32's lower limit
    std: float | None = bounded(default=None, above=0, kw_only=True)
    threshold: str = dataclasses.field(default="proven", kw_only=True)

    def __post_init__(self) -> None:
        checks.choice("threshold", self.threshold, ("proven", "heuristic"))

    other_rewards = "For Gaussian arms, give their standard deviation as std=."

    @property
    def rewards(self) -> tuple[float, float]:  # type: ignore[override]
        return (0.0, 1.0) if self.std is None else (-math.inf, math.inf)

    @property
    def _family(self) -> Family:
        return family_of(self.std)

    def _optimal_weights(self, best: Array, gaps: Array) -> Array:
        """`theory.optimal_weights` for the means `best - gaps`. Given as gaps, close means keep their precision."""
        return solve_weights(self._family, best, gaps)[0]

    def _beta(self, arms: ArmStats) -> Array:
        """The stopping threshold. Its time is the number of rewards received, since rewards may arrive late."""
        t = divisor(arms.pulls.sum())
        if self.threshold == "heuristic":
            return thresholds.heuristic(t, self.delta)
        return (thresholds.bernoulli if self.std is None else thresholds.gaussian)(t, self.delta, len(arms.pulls))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        require_two_arms(self, spec)
        return self

    def init(self, spec: Spec, key: Key) -> State:
        return ArmStats.empty(spec.arms)

    def update(self, state: State, feedback: Feedback) -> State:
        return state.add(feedback.action, feedback.reward)

    def recommend(self, state: State, spec: Spec, t: Array) -> Array:
        return by_mean(state)

    def should_stop(self, state: State, spec: Spec, t: Array) -> Array:
        z, beta = evidence_for_leader(self._family, state), self._beta(state)
        # The leader's own z is 0. Using z twice stops XLA from fusing it into the count, where it is not vectorised.
        return ((z > beta).sum() == spec.arms - 1) & (z.min() <= beta)


class Stage(NamedTuple):
    """The statistics so far, the `candidates` for the best arm, and the arms that are `due` to be pulled."""

    arms: ArmStats
    candidates: Array
    due: Array


class Staged(FixedConfidence):
    """Plays in stages: it pulls each arm of a set once, and then chooses the next set. The first set has all arms.

    It stops when one candidate remains. A stage lasts until each of its arms has returned a reward. While none of those
    arms is available, the learner plays the available arm with the fewest pulls.
    """

    @abc.abstractmethod
    def _next_stage(self, arms: ArmStats, candidates: Array, ties: Array) -> tuple[Array, Array]:
        """The candidates that remain, and the arms to pull next. `ties` holds two uniform numbers."""

    def init(self, spec: Spec, key: Key) -> Stage:
        return Stage(ArmStats.empty(spec.arms), jnp.ones(spec.arms, bool), jnp.ones(spec.arms, bool))

    def draw(self, spec: Spec, t: Array, key: Key) -> Array:
        return jax.random.uniform(key, (3,), float)

    @checks_probabilities
    def act(self, state: Stage, obs: Observation, noise: Array) -> Decision:
        scores = least_pulled(state.arms, state.due)
        action = sampling.argmax(scores, noise[0], obs.available)
        return Decision(action, sampling.greedy(scores, obs.available), memo=noise[1:])

    def update(self, state: Stage, feedback: Feedback) -> Stage:
        arms = state.arms.add(feedback.action, feedback.reward)
        candidates, due = state.candidates, state.due & ~is_arm(feedback.action, len(state.due))
        ended = ~due.any() & (candidates.sum() > 1)
        after = lax.cond(ended, lambda: self._next_stage(arms, candidates, feedback.memo), lambda: (candidates, due))
        return Stage(arms, *after)

    def recommend(self, state: Stage, spec: Spec, t: Array) -> Array:
        return by_mean(state.arms, state.candidates)

    def should_stop(self, state: Stage, spec: Spec, t: Array) -> Array:
        return state.candidates.sum() == 1
