"""Algorithm 1 of Seldin et al. (2011) without its running average."""

import jax.numpy as jnp

from jaxbandit.core.records import Feedback
from jaxbandit.learners.pacbayes import PACBayes, PACBayesState


class ExactPACBayes(PACBayes):
    """`PACBayes` whose prior is the exact marginal of its policy: one Blahut-Arimoto step per round, at O(N K).

        prior(a) <- (1 - K epsilon_t) mean_s q(a | s) + epsilon_t

    This is the quantity that equation 7 of Seldin et al. (2011) approximates in O(K). The prior stays
    above epsilon_t, so Theorem 1's `bound` holds as it does for `PACBayes`.
    """

    def update(self, state: PACBayesState, feedback: Feedback) -> PACBayesState:
        state = super().update(state, feedback)._replace(prior=state.prior)
        t, arms = feedback.obs.t, len(state.prior)
        epsilon = self._epsilon(t, arms)
        marginal = (1 - arms * epsilon) * self.policy(state, t).mean(axis=0) + epsilon
        return state._replace(prior=jnp.where(self.shared, marginal, state.prior))
