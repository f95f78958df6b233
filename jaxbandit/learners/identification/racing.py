"""The KL-Racing and Chernoff-Racing learners for best-arm identification."""

from jax import Array

from jaxbandit import checks, sampling
from jaxbandit.learners import ArmStats
from jaxbandit.learners.identification._candidates import worst
from jaxbandit.learners.identification._fixed_confidence import Staged, is_ahead
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm


class Racing(Staged):
    r"""Pulls all remaining arms in turn, and eliminates an arm once it is clearly worse than the leader.

    Let $\hat\mu_a$ be the mean reward of arm $a$ so far, and $N_a$ its number of pulls. After one pull of each
    remaining arm, the learner compares the worst of them, $w$, with the best, $b$. By default, it eliminates $w$ if

    $$N_b \operatorname{KL}(\hat\mu_b, m) + N_w \operatorname{KL}(\hat\mu_w, m) > \beta,$$

    where $m$ is the mean of the rewards of both arms together, $\operatorname{KL}$ is the Bernoulli or Gaussian
    divergence, and $\beta$ is a threshold. It stops when one arm remains, and recommends that arm. It uses no side
    information.

    Args:
        delta: The largest allowed probability $\delta$ of stopping with a wrong arm, from $10^{-37}$ to below 1.
        rule: `"chernoff"` is the test above. `"kl"` eliminates $w$ if its confidence interval lies below that of $b$.
            The interval of arm $a$ is $\{q : N_a \operatorname{KL}(\hat\mu_a, q) \le \beta\}$.
        std: `None` for Bernoulli arms, whose rewards must lie in $[0, 1]$. For Gaussian arms, their known standard
            deviation, above 0. The guarantee is lost if the true standard deviation is larger.
        threshold: `"proven"` or `"heuristic"`: the choice of $\beta$, as for `TrackAndStop`.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Gaussian([-3, 0.5, 1], std=1)
        >>> run = jb.rollout(env, jb.learners.Racing(delta=0.001, std=1), horizon=5000)
        >>> run.state.candidates.tolist()  # only the best arm remains
        [False, False, True]

    References:
        Garivier and Kaufmann (2016),
        [Optimal best arm identification with fixed confidence](https://arxiv.org/abs/1602.04589), section 6.

        Kaufmann and Kalyanakrishnan (2013),
        [Information complexity in bandit subset selection](https://proceedings.mlr.press/v30/Kaufmann13.html).
    """

    rule: str = "chernoff"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("rule", self.rule, ("chernoff", "kl"))

    def _next_stage(self, arms: ArmStats, candidates: Array, ties: Array) -> tuple[Array, Array]:
        family, beta, mean, pulls = self._family, self._beta(arms), arms.mean, arms.pulls
        b, w = sampling.argmax(mean, ties[0], candidates), worst(arms, candidates, ties[1])
        if self.rule == "chernoff":
            beaten = family.evidence(mean[b], pulls[b], mean[w], pulls[w]) > beta
        else:
            low, high = family.lower(mean[b], beta / divisor(pulls[b])), family.upper(mean[w], beta / divisor(pulls[w]))
            beaten = (low > high) & is_ahead(mean[b], mean[w])
        remaining = candidates & ~(beaten & is_arm(w, len(candidates)))
        return remaining, remaining
