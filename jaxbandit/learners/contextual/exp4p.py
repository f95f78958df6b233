"""Exponential weights over a finite class of policies."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import Decision, Feedback, Learner, Observation, Spec, Sum, bounded, checks, sampling
from jaxbandit.hypotheses import HypothesisClass
from jaxbandit.learners.contextual._policies import (
    check_class,
    check_table_fits,
    checked_table,
    class_advice,
    class_size,
)
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm
from jaxbandit.typing import ArrayLike, Key


class EXP4P(Learner):
    r"""Competes with the best policy in a finite class, using exponential weights with a high-probability guarantee.

    There are $K$ arms and $M$ policies. In each round, policy $i$ has a weight $w_i$, and gives arm $a$ the probability
    $\xi_i(a)$. The learner plays arm $a$ with probability

    $$p(a) = (1 - K p_{\min}) \frac{\sum_i w_i \xi_i(a)}{\sum_i w_i} + p_{\min}.$$

    The weights start equal. After playing arm $A$ and receiving the reward $r$, the learner updates them by

    $$\ln w_i \leftarrow \ln w_i + \frac{p_{\min}}{2}
    \left( \frac{\xi_i(A)\, r}{p(A)} + b \sum_a \frac{\xi_i(a)}{p(a)} \right).$$

    The second term is a bonus for the variance of the policy's estimated reward. A round takes $O(M K)$ time.

    With the defaults, and if $\ln(M / \delta) \le K T$, the total reward over $T$ rounds is at most
    $6 \sqrt{K T \ln(M / \delta)}$ below that of the best policy, with probability at least $1 - \delta$. This theorem
    needs the uniform policy, so that policy is added to the class and counted in $M$. It does not cover masks or late
    feedback. Under a mask, the probability that a policy gives to masked arms is spread evenly over the available arms.

    The learner needs rewards in $[0, 1]$, and uses whatever side information its policies use.

    Args:
        policies: The class of policies, in one of four forms. It can be an array of arms, of shape (policies,
            contexts), or an array of probabilities, of shape (policies, contexts, arms). It can be a JAX function
            from an `Observation` to probabilities of shape (policies, arms). Or it can be a hypothesis class over the
            features. That stands for every rule "play one arm if the hypothesis is true, and another if it is false",
            and for every constant arm, up to a limit of 1,000,000 policies.
        delta: The probability $\delta$ that the guarantee fails, in $(0, 1)$.
        floor: The smallest probability $p_{\min}$ of an arm, in $(0, 1 / K]$. `None` means
            $\min(1 / K, \sqrt{\ln M / (K T)})$, for a horizon of $T$ rounds.
        bonus: The weight $b$ of the variance bonus, at least 0. `None` means $\sqrt{\ln(M / \delta) / (K T)}$.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Tabular([[0.9, 0.1], [0.1, 0.9]])
        >>> policies = [[0, 0], [0, 1], [1, 0], [1, 1]]  # each row has an arm for each of the two contexts
        >>> run = jb.rollout(env, jb.learners.EXP4P(policies), horizon=2000)
        >>> policies[int(run.state.value.argmax())]  # the state holds the log weights
        [0, 1]

    References:
        Beygelzimer, Langford, Li, Reyzin and Schapire (2011),
        [Contextual bandit algorithms with supervised learning guarantees](https://arxiv.org/abs/1002.4058).
    """

    reads = "anything"
    rewards = (0.0, 1.0)

    policies: ArrayLike | Callable[[Observation], Array] | HypothesisClass
    delta: float = bounded(default=0.05, above=0, below=1)
    floor: float | None = bounded(default=None, above=0)
    bonus: float | None = bounded(default=None, at_least=0)

    def __post_init__(self) -> None:
        if isinstance(self.policies, type):
            checks.instance("policies", self.policies, HypothesisClass, "hypotheses.Conjunctions(2)")
        if not (isinstance(self.policies, HypothesisClass) or callable(self.policies)):
            self.set_fields(policies=checked_table(self.policies))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        if isinstance(self.policies, HypothesisClass):
            check_class(self.policies, spec)
        elif not callable(self.policies):
            check_table_fits(self.policies, spec)
        if self.floor is not None and not checks.is_traced(self.floor) and self.floor > 1 / spec.arms:
            raise ValueError(f"floor must be in (0, 1/{spec.arms}] with {spec.arms} arms, got {self.floor}")
        count, scale = self._count(spec), spec.arms * horizon
        xp = jnp if checks.is_traced(self.delta) else math
        return self.replace(
            floor=min(1 / spec.arms, math.sqrt(math.log(count) / scale)) if self.floor is None else self.floor,
            bonus=xp.sqrt(xp.log(count / self.delta) / scale) if self.bonus is None else self.bonus,
        )

    def _count(self, spec: Spec) -> int:
        """The number of policies, including the uniform one."""
        if isinstance(self.policies, HypothesisClass):
            return class_size(self.policies, spec) + 1
        shape = (spec.arms, spec.features) if spec.per_arm else (spec.features,)
        placeholder = Observation(
            np.int32(1),
            None if spec.contexts is None else np.int32(0),
            None if spec.features is None else jax.ShapeDtypeStruct(shape, jnp.result_type(float)),
            jax.ShapeDtypeStruct((spec.arms,), bool) if spec.masked else None,
        )
        return jax.eval_shape(lambda obs: self._given_advice(obs, spec.arms), placeholder).shape[0] + 1

    def _given_advice(self, obs: Observation, arms: int) -> Array:
        """Each given policy's distribution over all arms, of shape (policies, arms)."""
        if isinstance(self.policies, HypothesisClass):
            return class_advice(self.policies, obs.features, arms)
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
        advice = jnp.concatenate([self._given_advice(obs, arms), uniform[None]]).astype(float)
        if obs.available is None:
            return advice
        offered = obs.available.astype(float)[None]
        return advice * offered + (advice * (1 - offered)).sum(axis=1, keepdims=True) * uniform[None]

    def init(self, spec: Spec, key: Key) -> Sum:
        return Sum.zeros(self._count(spec))

    def draw(self, spec: Spec, t: Array, key: Key) -> tuple[Array, Spec]:
        return jax.random.uniform(key, dtype=float), spec

    def act(self, state: Sum, obs: Observation, noise: tuple[Array, Spec]) -> Decision:
        u, spec = noise
        mixture = (jax.nn.softmax(state.value)[:, None] * self._advice(obs, spec.arms)).sum(axis=0)
        floors = self.floor * (jnp.ones(spec.arms, float) if obs.available is None else obs.available.astype(float))
        probabilities = (1 - floors.sum()) * mixture + floors
        return Decision(sampling.categorical(probabilities, u), probabilities)

    def update(self, state: Sum, feedback: Feedback) -> Sum:
        probabilities = feedback.probabilities
        rewards = jnp.where(is_arm(feedback.action, len(probabilities)), feedback.reward, 0)
        gains = jnp.where(probabilities > 0, (rewards + self.bonus) / divisor(probabilities), 0)
        return state.add(self.floor * (self._advice(feedback.obs, len(probabilities)) * gains[None]).sum(axis=1) / 2)
