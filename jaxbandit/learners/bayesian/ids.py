"""Information-directed sampling."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import Learner, Observation, Spec, bounded, checks
from jaxbandit.learners import ArmStats, DistributionLearner
from jaxbandit.learners.bayesian._best_arm import best_arm
from jaxbandit.learners.bayesian._posterior import Bayesian, PerArm
from jaxbandit.numerics import divisor, once
from jaxbandit.theory import family_of

_MAX_ARMS = 200


@jax.jit
def _minimise_ratio(regret: Array, gain: Array, available: Array) -> Array:
    """The distribution p over the `available` arms that minimises (p . regret)^2 / (p . gain). It mixes two arms."""
    more_regret, more_gain = regret[:, None] - regret[None, :], gain[:, None] - gain[None, :]
    # The best share of arm a in a mixture with arm b. The pairs (a, a) and (b, b) cover a best share of 1 or 0.
    q = once(jnp.clip(regret[None, :] / divisor(more_regret) - 2 * gain[None, :] / divisor(more_gain), 0, 1))
    mixed_regret, mixed_gain = (q * x[:, None] + (1 - q) * x[None, :] for x in (regret, gain))
    ratio = once(
        jnp.where(available[:, None] & available[None, :], mixed_regret * lax.rsqrt(mixed_gain + 1e-37), jnp.inf)
    )
    pairs = (ratio == ratio.min()).astype(float)
    shares = (pairs * q).sum(axis=1) + (pairs * (1 - q)).sum(axis=0)
    return shares / shares.sum()


class IDS(Bayesian, DistributionLearner):
    r"""Information-directed sampling: balances expected regret against information about which arm is best.

    Let $\mu_a$ be the unknown mean of arm $a$, and let $A^*$ be the best arm. With expectations over the posterior, the
    expected regret and the information gain of arm $a$ are

    $$\Delta_a = \mathbb{E}(\max_b \mu_b) - \mathbb{E}(\mu_a), \qquad
    g_a = \sum_b \mathbb{P}(A^* = b) D(\mathbb{E}(\mu_a \mid A^* = b), \mathbb{E}(\mu_a)),$$

    where `gain` chooses the divergence $D$. It draws an arm from the distribution $p$ that minimises the information
    ratio

    $$\frac{(\sum_a p_a \Delta_a)^2}{\sum_a p_a g_a}.$$

    Apart from ties, that distribution mixes at most two arms. If some arms are unavailable, $A^*$ is the best available
    arm. The cost per round grows with the square of the number of arms, and at most 200 arms are allowed.

    By default the priors are Beta distributions, and it accepts rewards in $[0, 1]$. If `std` is given, the priors are
    Gaussian, and it accepts any real rewards. It reads no side information. Each of the last five arguments is one
    number, or one per arm.

    Args:
        gain: `"kl"` or `"variance"`. With `"kl"`, $D$ is the Kullback-Leibler divergence between two reward
            distributions with these means. For a Bernoulli arm, $g_a$ is then the mutual information between its reward
            and the best arm. With `"variance"`, $D(x, y) = (x - y)^2$, which is the paper's V-IDS. For Gaussian arms
            the divergence is $(x - y)^2 / (2 \sigma^2)$, so both choices give V-IDS if all arms have the same `std`.
        points: The number of grid points for the integrals, from 32 to 4,096. The grid follows the posteriors, however
            narrow they become.
        alpha: The first parameter of the Beta prior, at least 0.5. Leave it at 1 if `std` is given.
        beta: The second parameter of the Beta prior, at least 0.5. Leave it at 1 if `std` is given.
        std: The known standard deviation of Gaussian rewards, above 0. `None` means Bernoulli arms.
        prior_mean: The mean of the Gaussian prior. A value other than 0 needs `std` and `prior_std`.
        prior_std: The standard deviation of the Gaussian prior, above 0. It needs `std`. `None` means a flat prior,
            which plays each arm once first.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.1, 0.2, 0.9]), jb.learners.IDS(), horizon=200)
        >>> int(run.state.pulls.argmax())  # the most-played arm
        2

    References:
        Russo and Van Roy (2018),
        [Learning to optimize via information-directed sampling](https://doi.org/10.1287/opre.2017.1663).
    """

    gain: str = "kl"
    points: int = bounded(default=64, at_least=32, at_most=4096, static=True)
    alpha: PerArm = bounded(default=1.0, at_least=0.5, kw_only=True)  # the integrals are tested down to this
    beta: PerArm = bounded(default=1.0, at_least=0.5, kw_only=True)

    def __post_init__(self) -> None:
        checks.choice("gain", self.gain, ("kl", "variance"))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        if spec.arms > _MAX_ARMS:
            raise ValueError(f"IDS takes at most {_MAX_ARMS} arms, got {spec.arms}. Use BayesUCB or Thompson sampling.")
        return super().prepare(spec, horizon)

    def probabilities(self, state: ArmStats, obs: Observation) -> Array:
        posterior = self._posterior(state)
        available = jnp.ones(len(state.pulls), bool) if obs.available is None else obs.available
        chance, regret, shift = best_arm(posterior, available, self.points)
        family = family_of(None if self.std is None else jnp.atleast_1d(jnp.asarray(self.std))[None, :])
        distance = family.divergence(posterior.mean[None, :] + shift, -shift) if self.gain == "kl" else shift**2
        shares = _minimise_ratio(once(regret), once((chance[:, None] * distance).sum(axis=0)), available)
        # Arms with the same posterior get the same probability, even if rounding favoured one of them.
        same = available[:, None] & available[None, :]
        for parameter in posterior:
            if parameter.ndim:
                same &= parameter[:, None] == parameter[None, :]
        shares = jnp.where(same, shares[:, None], 0).sum(axis=0) / divisor(same.sum(axis=0))
        untried = available & posterior.unknown
        return jnp.where(untried.any(), untried.astype(float) / divisor(untried.sum()), shares)
