"""Learns a policy from a log, and bounds its regret with Theorem 1 of Seldin et al. (2011)."""

import dataclasses

import numpy as np
import pandas as pd

from jaxbandit import theory
from jaxbandit.core import checks
from jaxbandit.data import Log, requirements, strata
from jaxbandit.offline import overlap
from jaxbandit.theory.policies import exponential_weights

_GAMMAS = np.geomspace(1, 1e4, 25)
_PRIOR_STEPS = 10


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Certificate:
    """A policy with a bound on its regret. `offline.certify` returns one.

    With probability 1 - `delta`, the expected reward of `policy` per round is at most `bound` below that of the best
    policy.

    Attributes:
        policy: The probability of each arm (columns) in each context of the log (rows).
        prior: The distribution over the arms that all contexts share.
        information: The mutual information between the context and the arm, before smoothing, in nats.
        bound: The bound of Theorem 1 on the expected regret per round.
        worst: The regret of the worst policy, estimated from the log. It is at most 1.
        gamma: The inverse temperature.
        smoothing: The probability that `policy` gives to every arm at least.
        delta: The probability that the bound fails.
    """

    policy: pd.DataFrame
    prior: pd.Series
    information: float
    bound: float
    worst: float
    gamma: float
    smoothing: float
    delta: float

    @property
    def vacuous(self) -> bool:
        """Whether the bound is so large that even the worst policy would satisfy it."""
        return self.bound >= self.worst

    def __repr__(self) -> str:
        worst = (
            "no policy can lose more than 1" if self.bound >= 1 else f"the worst policy loses about {self.worst:.3g}"
        )
        verdict = f"For comparison, {worst}."
        if self.vacuous:
            verdict = (
                f"This bound is too wide to mean anything: {worst}. "
                "It narrows with more rows, a higher floor, and fewer contexts or arms."
            )
        return (
            f"With probability {1 - self.delta:g}, the policy's regret is at most {self.bound:.3g} per round.\n"
            f"{verdict}\nThe policy uses {self.information:.3g} nats of information about the context "
            f"(gamma {self.gamma:.3g}, smoothing {self.smoothing:.3g}):\n"
            f"{self.policy.to_string(max_rows=12, max_cols=12, float_format='{:.3f}'.format)}"
        )


def _exponential(estimates: np.ndarray, gamma: float, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """The policy of equation 1, and its prior, which is iterated towards the policy's marginal as in equation 7."""
    arms = estimates.shape[1]
    prior = np.full(arms, 1 / arms)
    for _ in range(_PRIOR_STEPS):
        prior = (1 - arms * epsilon) * exponential_weights(prior, estimates, gamma, xp=np).mean(axis=0) + epsilon
    return exponential_weights(prior, estimates, gamma, xp=np), prior


def certify(
    log: Log,
    floor: float,
    *,
    delta: float = 0.05,
    gamma: float | None = None,
    smoothing: float | None = None,
    contexts: int | None = None,
    c: float = 1.1,
) -> Certificate:
    r"""Learn a policy from a log with discrete contexts, and bound its regret.

    Let $n_s$ be the number of rows with context $s$. Row $i$ has the action $a_i$, the reward $r_i$ and the propensity
    $p_i$. The estimated reward of arm $a$ in context $s$ is

    $$\hat R(s, a) = \frac{1}{n_s} \sum_{i : s_i = s, \, a_i = a} \frac{r_i}{p_i}.$$

    With $K$ arms, the prior $\mu$ and the smoothing $\epsilon$, the policy is

    $$\pi(a \mid s) = (1 - K \epsilon) \, q(a \mid s) + \epsilon, \qquad
    q(a \mid s) \propto \mu(a) \, e^{\gamma \hat R(s, a)}.$$

    The prior starts uniform, and is replaced ten times by the smoothed policy's own marginal over the arms. The bound
    is Theorem 1 of the paper; see `theory.regret_bound`.

    The logging policy may have adapted over time. But contexts and rewards must be drawn independently from one fixed
    distribution, which no log can prove. The theorem's other conditions are checked as far as the log allows.

    Args:
        log: A log with rewards in [0, 1], and with categories or whole numbers as its context. It cannot have
            two rows of one group.
        floor: The smallest probability that the logging policy gave any arm in any round. Choose it before you see
            the data.
        delta: The probability that the bound fails.
        gamma: The inverse temperature. By default, 25 values from 1 to 10,000 are tried, and the one with the
            smallest bound is used. The theorem holds for all values at once.
        smoothing: A number from 0 to $1/K$. The default is the paper's $(K t)^{-1/3}$ for the round $t$ that follows
            the log, or `floor` if that is smaller.
        contexts: The number of possible contexts, if some do not occur in the log. In those, the policy is the
            smoothed prior.
        c: The theorem's constant, above 1. Choose it before you see the data.

    Returns:
        A `Certificate`, with the policy and its bound.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"site": [0, 0, 1, 1] * 500, "action": [0, 1] * 1000, "reward": [1, 0, 0, 1] * 500})
        >>> certificate = jb.offline.certify(jb.data.log(frame, propensity=0.5, context="site"), floor=0.5)
        >>> certificate.policy.idxmax(axis=1).tolist()  # the favourite arm at each site
        [0, 1]

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011),
        [PAC-Bayesian analysis of contextual
        bandits](https://papers.nips.cc/paper/4227-pac-bayesian-analysis-of-contextual-bandits).
    """
    log = requirements.checked(log)
    rows, arms, propensities = len(log), len(log.arms), requirements.propensities(log, "certify")
    if (groups := strata.groups(log)) is not None and groups.max() + 1 < rows:
        raise ValueError(
            f"certify needs independent rows, but the log's {rows:,} rows are in {groups.max() + 1:,} groups. "
            "Keep one row of each group, such as its first."
        )
    if arms < 2:
        raise ValueError(f"certify needs two or more arms, got {log.arms}")
    context, labels = requirements.discrete(log, "certify")
    requirements.unit_rewards(log, "certify")
    floor = requirements.floor(log, floor)
    if cause := overlap.check_every_arm(log, floor):
        raise ValueError(f"the log contradicts floor={floor:g}, the smallest probability of any arm: {cause}")
    delta = checks.number("delta", delta, 0, 1, open_low=True, open_high=True)
    c = checks.number("c", c, 1, open_low=True)
    contexts = len(labels) if contexts is None else checks.integer("contexts", contexts, len(labels), 10**6)
    epsilon = min(floor, (arms * (rows + 1)) ** (-1 / 3))
    smoothing = epsilon if smoothing is None else checks.number("smoothing", smoothing, 0, 1 / arms)
    gammas = _GAMMAS if gamma is None else [checks.positive("gamma", gamma)]

    def by_cell(values: np.ndarray) -> np.ndarray:
        return np.bincount(context * arms + log.actions, values, contexts * arms).reshape(contexts, arms)

    visits = np.bincount(context, minlength=contexts)
    sums, weights = by_cell(log.rewards / propensities), by_cell(1 / propensities)
    estimates = sums / np.maximum(visits, 1)[:, None]
    means = np.ma.masked_array(sums / np.maximum(weights, 1), weights == 0)
    worst = float(visits @ (means.max(axis=1) - means.min(axis=1)).filled(0) / rows)

    def candidate(gamma: float) -> Certificate:
        q, prior = _exponential(estimates, gamma, epsilon)
        information = float(theory.mutual_information(q))
        # These are the terms of `theory.regret_bound`. That function itself does not allow a smoothing of 0.
        bound = (
            theory.deviation_bound(
                information, t=float(rows), contexts=float(contexts), arms=float(arms), epsilon=floor, delta=delta, c=c
            )
            + theory.empirical_regret_bound(gamma=gamma, prior_floor=prior.min())
            + arms * smoothing
        )
        names = pd.Index(log.arms, name="arm")
        policy = pd.DataFrame((1 - arms * smoothing) * q[: len(labels)] + smoothing, labels, names)
        return Certificate(policy, pd.Series(prior, names), information, float(bound), worst, gamma, smoothing, delta)

    return min((candidate(float(gamma)) for gamma in gammas), key=lambda certificate: certificate.bound)
