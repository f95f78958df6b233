"""Algorithm 1 of Seldin et al. (2011)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import sampling, theory
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import divisor, nan_unless, xlogy
from jaxbandit.core.fusion import jitted
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Decision, Feedback, Observation, Spec
from jaxbandit.core.summation import Sum
from jaxbandit.engine.rounds import checks_probabilities
from jaxbandit.schedules import ConjecturedGamma, CubeRoot, GammaRule, Moment, Schedule
from jaxbandit.theory.policies import exponential_weights

_LEAST_PRIOR = 1e-30  # an arm that is masked for long enough gets a prior that rounds to 0


class PACBayesState(NamedTuple):
    """Importance-weighted reward sums and visits for each context, and the prior over arms."""

    sums: Array  # (contexts, 2, arms): a `Sum`'s value and error in one table, so that one write updates both
    visits: Array
    prior: Array
    information: Array | None  # the running average, kept only if the gamma rule uses it


@jitted
def exponential_policy(prior: Array, sums: Array, rate: Array, available: Array | None = None) -> Array:
    """Equation 1 for one context: q(a) proportional to prior(a) exp(rate sums(a))."""
    return exponential_weights(prior if available is None else jnp.maximum(prior, _LEAST_PRIOR), sums, rate, available)


class PACBayes(Learner):
    """Exponential weights for each context, tied together by a shared prior over arms. O(K) per round.

        q(a | s)   proportional to  prior(a) exp(gamma_t W(s, a) / visits(s))        equation 1
        pi(a | s)  =  (1 - K epsilon_t) q(a | s) + epsilon_t                         equation 2
        prior      <- prior + (pi(. | s) - prior) / N                                equation 7
        W(s, a)    <- W(s, a) + reward / pi(a | s)

    Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), "PAC-Bayesian analysis of contextual bandits".
    Records the exact mutual `information` of q, and Theorem 1's `bound` for all rounds at once. The
    theorem does not cover masks or late feedback, so there the bound is left out. Nor does it cover a world
    that changes, where recording the bound gives a warning.

    Attributes:
        shared: False keeps the prior uniform: the paper's baseline of independent bandits.
        epsilon: A number, or an exploration schedule. It must lie in (0, 1 / K] and never increase.
        gamma: A gamma rule. Set `uses_information = False` on your own to skip the running average.
        delta: The probability that the bound fails.
        c: Theorem 1's constant, above 1.
    """

    reads = "context"
    rewards = (0.0, 1.0)
    iid_only = ("bound",)

    shared: bool = True
    epsilon: float | Schedule = CubeRoot()
    gamma: GammaRule = ConjecturedGamma()
    delta: float = 0.05
    c: float = 1.1

    def __post_init__(self) -> None:
        checks.flag("shared", self.shared)
        if callable(self.epsilon):
            checks.function("epsilon", self.epsilon, "schedules.CubeRoot()")
        else:
            self.set_fields(epsilon=checks.number("epsilon", self.epsilon, 0, 1, open_low=True))
        checks.function("gamma", self.gamma, "schedules.ConjecturedGamma()")
        checks.number("delta", self.delta, 0, 1, open_low=True, open_high=True)
        checks.number("c", self.c, 1, open_low=True)

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        if spec.arms < 2:
            raise ValueError(f"PACBayes needs at least 2 arms, got {spec.arms}")
        if callable(self.epsilon):
            if not isinstance(self.epsilon, CubeRoot):
                self._check_schedule(spec.arms, horizon)
        elif not checks.is_traced(self.epsilon) and self.epsilon * spec.arms > 1 + 1e-6:
            raise ValueError(f"epsilon must lie in (0, 1/{spec.arms}] with {spec.arms} arms, got {self.epsilon:g}")
        return self

    def _check_schedule(self, arms: int, horizon: int) -> None:
        t = np.unique(np.geomspace(1, horizon + 1, 256).round())
        values = jax.vmap(lambda t: self._epsilon(t, arms))(t)
        if checks.is_traced(values):
            return
        values = np.asarray(values)
        ceiling = np.append(1 / arms, values[:-1]) * (1 + 1e-6)
        if (bad := ~((values > 0) & (values <= ceiling))).any():
            raise ValueError(
                f"epsilon must lie in (0, 1/{arms}] and never increase, got {values[bad][0]:g} at t={t[bad][0]:.0f}"
            )

    def _epsilon(self, t: Array, arms: int) -> Array:
        return jnp.asarray(self.epsilon(jnp.asarray(t, float), arms) if callable(self.epsilon) else self.epsilon, float)

    def _rates(self, t: Array, contexts: Any, arms: int, information: Any) -> tuple[Array, Array]:
        epsilon = self._epsilon(t, arms)
        gamma = self.gamma(Moment(jnp.asarray(t, float), contexts, arms, epsilon, information, self.delta, self.c))
        return epsilon, nan_unless(gamma > 0, gamma)

    @property
    def _adaptive(self) -> bool:
        return getattr(self.gamma, "uses_information", True)

    def init(self, spec: Spec, key: Array) -> PACBayesState:
        return PACBayesState(
            sums=jnp.zeros((spec.contexts, 2, spec.arms), float),
            visits=jnp.zeros(spec.contexts, jnp.int32),
            prior=sampling.uniform_over(spec.arms),
            information=jnp.zeros((), float) if self._adaptive else None,
        )

    def draw(self, spec: Spec, t: Array, key: Array) -> Any:
        rates = None if self._adaptive else self._rates(t, spec.contexts, spec.arms, None)
        return jax.random.uniform(key, dtype=float), rates

    @checks_probabilities
    def act(self, state: PACBayesState, obs: Observation, noise: Any) -> Decision:
        contexts, _, arms = state.sums.shape
        u, rates = noise
        epsilon, gamma = rates or self._rates(obs.t, contexts, arms, state.information)
        rate = gamma / divisor(state.visits[obs.context])
        q = exponential_policy(state.prior, state.sums[obs.context, 0], rate, obs.available)
        if obs.available is None:
            pi = (1 - arms * epsilon) * q + epsilon
        else:
            pi = (1 - obs.available.sum(dtype=float) * epsilon) * q + jnp.where(obs.available, epsilon, 0)
        divergence = (xlogy(q, q) - xlogy(q, jnp.maximum(state.prior, _LEAST_PRIOR))).sum() if self._adaptive else None
        return Decision(sampling.categorical(pi, u), pi, divergence)

    def update(self, state: PACBayesState, feedback: Feedback) -> PACBayesState:
        step = 1 / len(state.visits)
        context, action = feedback.obs.context, feedback.action
        total = Sum(*state.sums[context, :, action]).add(feedback.reward / feedback.probability)
        return PACBayesState(
            sums=state.sums.at[context, :, action].set(jnp.stack(total)),
            visits=state.visits.at[context].add(1),
            prior=state.prior + jnp.where(self.shared, step, 0) * (feedback.probabilities - state.prior),
            information=jax.tree.map(lambda old, new: old + step * (new - old), state.information, feedback.memo),
        )

    def policy(self, state: PACBayesState, t: Array) -> Array:
        """The unsmoothed policy q after `t` rounds, of shape (contexts, arms)."""
        contexts, _, arms = state.sums.shape
        rate = self._rates(t, contexts, arms, state.information)[1] / divisor(state.visits)
        return jax.vmap(exponential_policy, (None, 0, 0))(state.prior, state.sums[:, 0], rate)

    def diagnostics(self, state: PACBayesState, spec: Spec, t: Array) -> dict[str, Array]:
        information = theory.mutual_information(self.policy(state, t))
        if spec.masked or spec.backlog:
            return {"information": information}
        epsilon, gamma = self._rates(t, spec.contexts, spec.arms, state.information)
        bound = theory.regret_bound(
            information,
            t=t,
            contexts=spec.contexts,
            arms=spec.arms,
            epsilon=epsilon,
            gamma=gamma,
            prior_floor=jnp.where(self.shared, epsilon, 1 / spec.arms),
            next_epsilon=self._epsilon(jnp.asarray(t, float) + 1, spec.arms),
            delta=self.delta,
            c=self.c,
            all_rounds=True,
        )
        return {"information": information, "bound": bound}
