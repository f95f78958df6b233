"""The Track-and-Stop learner for best-arm identification."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import Observation, checks
from jaxbandit.learners import ArmStats, ScoreLearner
from jaxbandit.learners.identification._fixed_confidence import FixedConfidence, evidence_for_leader
from jaxbandit.numerics import once


class TrackAndStop(FixedConfidence, ScoreLearner):
    r"""Pulls the arms in the proportions that find the best arm soonest, and stops when it is confident.

    Let $\hat\mu_a$ be the mean reward of arm $a$ so far, $N_a$ its number of pulls, and $t$ the total number of pulls
    of the $K$ arms. The leader $b$ is the arm with the largest $\hat\mu_b$. The evidence that $b$ is better than $a$ is

    $$Z_a = N_b \operatorname{KL}(\hat\mu_b, m) + N_a \operatorname{KL}(\hat\mu_a, m),$$

    where $m$ is the mean of the rewards of both arms together, and $\operatorname{KL}$ is the Bernoulli or Gaussian
    divergence. The learner stops, and recommends $b$, when $Z_a$ exceeds a threshold $\beta$ for every other arm.

    If an arm has no pulls, or fewer than $\sqrt{t} - K / 2$, the learner plays the arm with the fewest pulls. Otherwise
    it follows `rule`, using the proportions $w$ that `theory.optimal_weights` gives for the means $\hat\mu$. It uses no
    side information.

    Args:
        delta: The largest allowed probability $\delta$ of stopping with a wrong arm, from $10^{-37}$ to below 1.
        rule: `"d-tracking"` plays the arm with the largest $t w_a - N_a$. `"best-challenger"` takes the arm $a \ne b$
            with the smallest $Z_a$. It plays $b$ if $N_b / N_a < w_b / w_a$, and otherwise $a$.
        std: `None` for Bernoulli arms, whose rewards must lie in $[0, 1]$. For Gaussian arms, their known standard
            deviation, above 0. The guarantee is lost if the true standard deviation is larger.
        threshold: The choice of $\beta$. For Bernoulli arms, `"proven"` is $\ln(2 t (K - 1) / \delta)$, from Theorem 10
            of Garivier and Kaufmann. For Gaussian arms it is $2 C(\ln((K - 1) / \delta) / 2) + 4 \ln(4 + \ln(t / 2))$,
            with the function $C$ from Theorem 9 of Kaufmann and Koolen. `"heuristic"` is $\ln((\ln t + 1) / \delta)$,
            as in the experiments of Garivier and Kaufmann. It stops sooner, but has no guarantee.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.2, 0.4, 0.8])
        >>> run = jb.rollout(env, jb.learners.TrackAndStop(delta=0.001), horizon=2000)
        >>> bool(run.stopped[-1]), int(run.state.mean.argmax())  # it has stopped, and arm 2 is the leader
        (True, 2)

    References:
        Garivier and Kaufmann (2016),
        [Optimal best arm identification with fixed confidence](https://arxiv.org/abs/1602.04589).

        Kaufmann and Koolen (2021), [Mixture martingales revisited with applications to sequential tests and
        confidence intervals](https://arxiv.org/abs/1811.11419).
    """

    rule: str = "d-tracking"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("rule", self.rule, ("d-tracking", "best-challenger"))

    def scores(self, state: ArmStats, obs: Observation) -> Array:
        mean, pulls = once(state.mean), state.pulls.astype(float)
        t, gaps = pulls.sum(), mean.max() - mean
        offered = True if obs.available is None else obs.available
        weights = self._optimal_weights(mean.max(), gaps)
        scores = t * weights - pulls
        if self.rule == "best-challenger":
            leader = gaps == 0
            z = jnp.where(~leader & offered, evidence_for_leader(self._family, state), jnp.inf)
            behind = pulls.sum(where=leader) * weights < weights.sum(where=leader) * pulls
            challenger = jnp.where(leader, jnp.where((behind & (z == z.min())).any(), jnp.inf, -jnp.inf), -z)
            scores = jnp.where(leader.sum() > 1, scores, challenger)  # if leaders are tied, use D-tracking
        undersampled = offered & (pulls < jnp.maximum(jnp.sqrt(t) - len(pulls) / 2, 1))
        return jnp.where(undersampled.any(), -pulls, scores)
