"""Algorithm 1 of Seldin et al. (2011)."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import Decision, Feedback, Learner, Observation, Spec, Sum, bounded, checks, sampling, theory
from jaxbandit.engine.rounds import checks_probabilities
from jaxbandit.numerics import divisor, nan_unless, xlogy
from jaxbandit.schedules import ConjecturedGamma, CubeRoot, Moment
from jaxbandit.theory import exponential_weights
from jaxbandit.typing import Key

_MIN_PRIOR = 1e-30  # otherwise the prior of an arm that is masked for long enough would round to 0

_Rates = tuple[Array, Array]  # a round's epsilon and gamma


class PACBayesState(NamedTuple):
    """The importance-weighted reward sums and the number of visits of each context, and the prior over arms."""

    sums: Array  # (contexts, 2, arms): a `Sum`'s value and error in one table, so that one write updates both
    visits: Array
    prior: Array
    information: Array | None  # the running average, kept only if the gamma rule uses it


@jax.jit
def exponential_policy(prior: Array, sums: Array, rate: Array, available: Array | None = None) -> Array:
    """Equation 1 for one context: the distribution that is proportional to `prior * exp(rate * sums)`."""
    return exponential_weights(prior if available is None else jnp.maximum(prior, _MIN_PRIOR), sums, rate, available)


class PACBayes(Learner):
    r"""Uses exponential weights in each context, with a prior over the arms that all contexts share and learn together.

    There are $N$ contexts and $K \ge 2$ arms. In round $t$ and context $s$, the learner plays arm $a$ with probability
    $\pi(a \mid s)$, where (equations 1 and 2 of the paper)

    $$q(a \mid s) \propto \rho(a) \exp\left( \gamma_t \frac{W(s, a)}{n(s)} \right), \qquad
    \pi(a \mid s) = (1 - K \epsilon_t)\, q(a \mid s) + \epsilon_t.$$

    Here $n(s)$ is the number of earlier visits to the context, or 1 if there were none. The sums $W$ start at 0, and
    the prior $\rho$ starts uniform. After a reward $r$ from arm $a$, they are updated by

    $$W(s, a) \leftarrow W(s, a) + \frac{r}{\pi(a \mid s)}, \qquad
    \rho \leftarrow \rho + \frac{\pi(\cdot \mid s) - \rho}{N}.$$

    The second update is the paper's equation 7. A round takes $O(K)$ time. The learner needs discrete contexts, and
    rewards in $[0, 1]$.

    It records two diagnostics. `information` is the exact mutual information between contexts and arms under $q$.
    `bound` is the bound of Theorem 1 on the regret per round, in the form that holds for all rounds at once. The
    theorem does not cover masks or late feedback, so the bound is then left out. It does not cover an environment that
    changes either, and recording the bound there gives a warning.

    Args:
        shared: Whether the prior is learnt. If false, it stays uniform, which gives the paper's baseline of an
            independent bandit for each context.
        epsilon: The exploration $\epsilon_t$: a number, or a schedule such as `schedules.CubeRoot`. It must lie in
            $(0, 1 / K]$, and must never increase.
        gamma: The rule for $\gamma_t$: a function of a `schedules.Moment`, such as `schedules.ConjecturedGamma`. If
            your own rule does not need the running estimate of the information, give it the attribute
            `uses_information = False` to skip that computation.
        delta: The probability that the recorded bound fails, in $(0, 1)$.
        c: The constant of Theorem 1, above 1.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Tabular([[0.1, 0.9, 0.1]] * 20)  # arm 1 is the best in all 20 contexts
        >>> run = jb.rollout(env, jb.learners.PACBayes(), horizon=2000)
        >>> int(run.state.prior.argmax())  # the shared prior has learnt that
        1

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), [PAC-Bayesian analysis of contextual
        bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits), Algorithm 1.
    """

    reads = "context"
    rewards = (0.0, 1.0)
    iid_only = ("bound",)

    shared: bool = True
    epsilon: float | Callable[[Array, int], Array] = bounded(default=CubeRoot(), above=0, at_most=1)
    gamma: Callable[[Moment], Array] = ConjecturedGamma()
    delta: float = bounded(default=0.05, above=0, below=1)
    c: float = bounded(default=1.1, above=1)

    def __post_init__(self) -> None:
        checks.flag("shared", self.shared)
        if callable(self.epsilon):
            checks.function("epsilon", self.epsilon, "schedules.CubeRoot()")
        checks.function("gamma", self.gamma, "schedules.ConjecturedGamma()")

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
        ceiling = np.hstack([1 / arms, values[:-1]]) * (1 + 1e-6)
        if (bad := ~((values > 0) & (values <= ceiling))).any():
            raise ValueError(
                f"epsilon must lie in (0, 1/{arms}] and never increase, got {values[bad][0]:g} at t={t[bad][0]:.0f}"
            )

    def _epsilon(self, t: Array, arms: int) -> Array:
        return jnp.asarray(self.epsilon(jnp.asarray(t, float), arms) if callable(self.epsilon) else self.epsilon, float)

    def _rates(self, t: Array, contexts: int | None, arms: int, information: Array | None) -> _Rates:
        assert contexts is not None
        epsilon = self._epsilon(t, arms)
        gamma = self.gamma(Moment(jnp.asarray(t, float), contexts, arms, epsilon, information, self.delta, self.c))
        return epsilon, nan_unless(gamma > 0, gamma)

    @property
    def _adaptive(self) -> bool:
        return getattr(self.gamma, "uses_information", True)

    def init(self, spec: Spec, key: Key) -> PACBayesState:
        return PACBayesState(
            sums=jnp.zeros((spec.contexts, 2, spec.arms), float),
            visits=jnp.zeros(spec.contexts, jnp.int32),
            prior=sampling.uniform_over(spec.arms),
            information=jnp.zeros((), float) if self._adaptive else None,
        )

    def draw(self, spec: Spec, t: Array, key: Key) -> tuple[Array, _Rates | None]:
        rates = None if self._adaptive else self._rates(t, spec.contexts, spec.arms, None)
        return jax.random.uniform(key, dtype=float), rates

    @checks_probabilities
    def act(self, state: PACBayesState, obs: Observation, noise: tuple[Array, _Rates | None]) -> Decision:
        contexts, _, arms = state.sums.shape
        u, rates = noise
        epsilon, gamma = rates or self._rates(obs.t, contexts, arms, state.information)
        rate = gamma / divisor(state.visits[obs.context])
        q = exponential_policy(state.prior, state.sums[obs.context, 0], rate, obs.available)
        if obs.available is None:
            pi = (1 - arms * epsilon) * q + epsilon
        else:
            pi = (1 - obs.available.sum(dtype=float) * epsilon) * q + jnp.where(obs.available, epsilon, 0)
        divergence = (xlogy(q, q) - xlogy(q, jnp.maximum(state.prior, _MIN_PRIOR))).sum() if self._adaptive else None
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
        """The policy $q$ after `t` rounds, before exploration is added. Its shape is (contexts, arms)."""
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
