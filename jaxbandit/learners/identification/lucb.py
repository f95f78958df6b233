"""The KL-LUCB learner for best-arm identification."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.learners import ArmStats
from jaxbandit.learners.identification._fixed_confidence import Staged, is_ahead
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm


class KLLUCB(Staged):
    r"""Pulls the leading arm and its closest competitor, until their confidence intervals separate.

    Let $\hat\mu_a$ be the mean reward of arm $a$ so far, and $N_a$ its number of pulls. Its confidence interval is

    $$\{q : N_a \operatorname{KL}(\hat\mu_a, q) \le \beta\},$$

    where $\operatorname{KL}$ is the Bernoulli or Gaussian divergence, and $\beta$ is a threshold. The learner first
    pulls each arm once. It then repeatedly pulls two arms, in two rounds: the leader, which has the largest
    $\hat\mu_a$, and the other arm with the highest upper bound. It stops, and recommends the leader, when the leader's
    interval lies above all the others. It uses no side information.

    The proven threshold of `TrackAndStop` is valid here too, because two intervals can separate only when the evidence
    $Z_a$ of that learner exceeds $\beta$.

    Args:
        delta: The largest allowed probability $\delta$ of stopping with a wrong arm, from $10^{-37}$ to below 1.
        std: `None` for Bernoulli arms, whose rewards must lie in $[0, 1]$. For Gaussian arms, their known standard
            deviation, above 0. The guarantee is lost if the true standard deviation is larger.
        threshold: `"proven"` or `"heuristic"`: the choice of $\beta$, as for `TrackAndStop`.

    Examples:
        One arm always pays 0, and the other always pays 1. Their intervals separate once each has $n$ pulls with
        $n \ln 2 > \beta = \ln(4 n / \delta)$. For $\delta = 0.1$, that first holds at $n = 9$.

        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0, 1]), jb.learners.KLLUCB(delta=0.1), horizon=100)
        >>> run.state.arms.pulls.tolist()
        [9, 9]

    References:
        Kaufmann and Kalyanakrishnan (2013),
        [Information complexity in bandit subset selection](https://proceedings.mlr.press/v30/Kaufmann13.html),
        algorithm 2.
    """

    def _next_stage(self, arms: ArmStats, candidates: Array, ties: Array) -> tuple[Array, Array]:
        budget = self._beta(arms) / divisor(arms.pulls)
        best = sampling.argmax(arms.mean, ties[0])
        leader = is_arm(best, len(candidates))
        upper = jnp.where(leader, -jnp.inf, self._family.upper(arms.mean, budget))
        challenger = is_arm(sampling.argmax(upper, ties[1]), len(candidates))
        separated = self._family.lower(arms.mean[best], budget[best]) > upper.max()
        separated &= (leader | is_ahead(arms.mean[best], arms.mean)).all()
        return leader | ~separated, leader | challenger
