"""Exponential weights over a finite class of policies."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Decision, Feedback, Observation, Spec
from jaxbandit.core.summation import Sum
from jaxbandit.hypotheses import HypothesisClass, answers
from jaxbandit.hypotheses.base import check_problem
from jaxbandit.sampling.arms import is_arm

MAX_POLICIES = 1_000_000


class EXP4P(Learner):
    """Exponential weights over M policies, each raised by a bonus for the variance of its estimate. O(M K) per round.

        p(a)    =  (1 - K floor) sum_i w_i policy_i(a) / sum_i w_i + floor
        ln w_i  <- ln w_i + floor / 2 (policy_i(action) reward / p(action) + bonus sum_a policy_i(a) / p(a))

    Beygelzimer, Langford, Li, Reyzin and Schapire (2011), "Contextual bandit algorithms with supervised
    learning guarantees". With the defaults and ln(M / delta) <= K T, the reward over T rounds is within
    6 sqrt(K T ln(M / delta)) of the best policy's, with probability 1 - delta. The uniform policy, which that
    theorem needs, is added to the class and counted in M. A policy's share for a masked arm is spread evenly
    over the available arms.

    Attributes:
        policies: One of four forms. Arms of shape (policies, contexts). Probabilities of shape (policies,
            contexts, arms). A JAX function from an `Observation` to probabilities of shape (policies, arms).
            Or a hypothesis class over the features, which stands for every rule "arm a where h holds, else
            arm b" and every constant arm.
        delta: The probability that the guarantee fails.
        floor: The least probability of an arm. By default min(1 / K, sqrt(ln M / (K T))).
        bonus: The weight of the variance. By default sqrt(ln(M / delta) / (K T)).
    """

    reads = "anything"
    rewards = (0.0, 1.0)

    policies: Any
    delta: float = 0.05
    floor: float | None = None
    bonus: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.policies, type):
            checks.instance("policies", self.policies, HypothesisClass, "hypotheses.Conjunctions(2)")
        if not (isinstance(self.policies, HypothesisClass) or callable(self.policies)):
            self.set_fields(policies=_checked_table(self.policies))
        checks.number("delta", self.delta, 0, 1, open_low=True, open_high=True)
        if self.floor is not None:
            self.set_fields(floor=checks.positive("floor", self.floor))
        if self.bonus is not None:
            self.set_fields(bonus=checks.number("bonus", self.bonus, 0))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        if isinstance(self.policies, HypothesisClass):
            _check_class(self.policies, spec)
        elif not callable(self.policies):
            _check_table_fits(self.policies, spec)
        if self.floor is not None and not checks.is_traced(self.floor) and self.floor > 1 / spec.arms:
            raise ValueError(f"floor must be in (0, 1/{spec.arms}] with {spec.arms} arms, got {self.floor}")
        count, scale = self._count(spec), spec.arms * horizon
        xp = jnp if checks.is_traced(self.delta) else math
        return self.replace(
            floor=min(1 / spec.arms, math.sqrt(math.log(count) / scale)) if self.floor is None else self.floor,
            bonus=xp.sqrt(xp.log(count / self.delta) / scale) if self.bonus is None else self.bonus,
        )

    def _count(self, spec: Spec) -> int:
        """M, from the shape of the advice on a blank round."""
        if isinstance(self.policies, HypothesisClass):
            return _class_size(self.policies, spec) + 1
        shape = (spec.arms, spec.features) if spec.per_arm else (spec.features,)
        blank = Observation(
            np.int32(1),
            None if spec.contexts is None else np.int32(0),
            None if spec.features is None else jax.ShapeDtypeStruct(shape, jnp.result_type(float)),
            jax.ShapeDtypeStruct((spec.arms,), bool) if spec.masked else None,
        )
        return jax.eval_shape(lambda obs: self._listed(obs, spec.arms), blank).shape[0] + 1

    def _listed(self, obs: Observation, arms: int) -> Array:
        if isinstance(self.policies, HypothesisClass):
            members = self.policies.members(len(obs.features))
            holds = jax.vmap(lambda member: answers.ask(self.policies, member, obs.features))(members)
            where_true, elsewhere = np.nonzero(~np.eye(arms, dtype=bool))
            chosen = jnp.where(holds.astype(bool)[:, None], where_true[None], elsewhere[None])
            return answers.guarded(holds, jax.nn.one_hot(jnp.append(chosen, np.arange(arms)), arms, dtype=float))
        if callable(self.policies):
            advice = jnp.asarray(self.policies(obs), float)
            if advice.ndim != 2 or advice.shape[1] != arms or not len(advice):
                raise ValueError(f"policies must return shape (policies, {arms}), got shape {advice.shape}")
            return advice
        column = jnp.asarray(self.policies)[:, obs.context]
        return column if column.ndim == 2 else jax.nn.one_hot(column.astype(jnp.int32), arms, dtype=float)

    def _advice(self, obs: Observation, arms: int) -> Array:
        """Each policy's distribution over the available arms, with the uniform policy last."""
        uniform = sampling.uniform_over(arms, obs.available)
        advice = jnp.concatenate([self._listed(obs, arms), uniform[None]]).astype(float)
        if obs.available is None:
            return advice
        offered = obs.available.astype(float)[None]
        return advice * offered + (advice * (1 - offered)).sum(axis=1, keepdims=True) * uniform[None]

    def init(self, spec: Spec, key: Array) -> Sum:
        return Sum.zeros(self._count(spec))

    def draw(self, spec: Spec, t: Array, key: Array) -> Any:
        return jax.random.uniform(key, dtype=float), spec

    def act(self, state: Sum, obs: Observation, noise: Any) -> Decision:
        u, spec = noise
        mixture = (jax.nn.softmax(state.value)[:, None] * self._advice(obs, spec.arms)).sum(axis=0)
        floors = self.floor * (jnp.ones(spec.arms, float) if obs.available is None else obs.available.astype(float))
        probabilities = (1 - floors.sum()) * mixture + floors
        return Decision(sampling.categorical(probabilities, u), probabilities)

    def update(self, state: Sum, feedback: Feedback) -> Sum:
        played_at = feedback.probabilities
        paid = jnp.where(is_arm(feedback.action, len(played_at)), feedback.reward, 0)
        gains = jnp.where(played_at > 0, (paid + self.bonus) / divisor(played_at), 0)
        return state.add(self.floor * (self._advice(feedback.obs, len(played_at)) * gains[None]).sum(axis=1) / 2)


def _checked_table(policies: Any) -> np.ndarray:
    if checks.ndim(policies) == 3:
        table = checks.array("policies", policies, ("policies", "contexts", "arms"), 0, 1)
        if not checks.is_traced(table) and (bad := abs(table.sum(axis=2) - 1) > 1e-5).any():
            raise ValueError(f"policies{np.argwhere(bad)[0].tolist()} must sum to 1, got {table[bad][0].sum():g}")
        return table
    table = checks.array("policies", policies, ("policies", "contexts"), 0)
    if not checks.is_traced(table) and (bad := table % 1 > 0).any():
        raise ValueError(f"policies{np.argwhere(bad)[0].tolist()} must be an arm's number, got {table[bad][0]:g}")
    return table


def _check_table_fits(table: np.ndarray, spec: Spec) -> None:
    if table.shape[1] != spec.contexts:
        raise ValueError(f"policies covers {table.shape[1]} contexts, but the environment has {spec.contexts or 0}")
    if table.ndim == 3 and table.shape[2] != spec.arms:
        raise ValueError(f"policies covers {table.shape[2]} arms, but the environment has {spec.arms}")
    if table.ndim == 2 and not checks.is_traced(table) and table.max() >= spec.arms:
        raise ValueError(f"policies must name arms from 0 to {spec.arms - 1}, got {table.max():g}")


def _class_size(rules: HypothesisClass, spec: Spec) -> int:
    return rules.size(spec.features or 0) * spec.arms * (spec.arms - 1) + spec.arms


def _check_class(rules: HypothesisClass, spec: Spec) -> None:
    if spec.features is None or spec.per_arm:
        raise ValueError(f"policies={rules} needs an environment with one vector of features, as Associative has")
    check_problem(rules, spec)
    count = _class_size(rules, spec)
    if count > MAX_POLICIES:
        raise ValueError(
            f"policies={rules} makes {count:,} policies on {spec.arms} arms, but at most {MAX_POLICIES:,} can be listed"
        )
    rules._try_holds(answers.trial_inputs(spec))
