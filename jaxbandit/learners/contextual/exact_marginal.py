"""Algorithm 1 of Seldin et al. (2011), with an exact prior in place of its running average."""

import jax.numpy as jnp

from jaxbandit import Feedback
from jaxbandit.learners.contextual.pacbayes import PACBayes, PACBayesState


class ExactPACBayes(PACBayes):
    r"""A version of `PACBayes` whose prior is the exact average of its policy over the contexts.

    It plays as `PACBayes` does, with the policy $q$ and the exploration $\epsilon_t$. After each round $t$, it sets the
    prior of each of the $K$ arms to

    $$\rho(a) \leftarrow (1 - K \epsilon_t) \frac{1}{N} \sum_s q(a \mid s) + \epsilon_t,$$

    where the sum is over the $N$ contexts. This is one step of the Blahut-Arimoto algorithm, and takes $O(N K)$ time.
    `PACBayes` approximates the same quantity in $O(K)$ time, by equation 7 of the paper.

    The prior never falls below $\epsilon_t$, so the recorded `bound` holds as it does for `PACBayes`. The learner needs
    discrete contexts, and rewards in $[0, 1]$.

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
        >>> env = jb.envs.Tabular([[1, 0, 0], [0, 1, 0]])  # arm 2 is not the best in any context
        >>> run = jb.rollout(env, jb.learners.ExactPACBayes(epsilon=0.1), horizon=5000)
        >>> [round(p, 2) for p in run.state.prior.tolist()]  # so its prior falls to epsilon
        [0.45, 0.45, 0.1]

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), [PAC-Bayesian analysis of contextual
        bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits), Algorithm 1.
    """

    def update(self, state: PACBayesState, feedback: Feedback) -> PACBayesState:
        state = super().update(state, feedback)._replace(prior=state.prior)
        t, arms = feedback.obs.t, len(state.prior)
        epsilon = self._epsilon(t, arms)
        marginal = (1 - arms * epsilon) * self.policy(state, t).mean(axis=0) + epsilon
        return state._replace(prior=jnp.where(self.shared, marginal, state.prior))
