"""Rates that change from round to round.

An exploration schedule is any JAX function `(t, arms) -> epsilon`, where `t` is the round as a float, starting at 1. A
gamma rule sets the inverse temperature of `PACBayes`, and is any JAX function from a `Moment` to a number above 0.
Write either as a `Component` if you want to sweep its fields.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.component import Component
from jaxbandit.core.ranges import bounded
from jaxbandit.theory import pacbayes
from jaxbandit.typing import Scalar

__all__ = ["BalancedGamma", "ConjecturedGamma", "CubeRoot", "FollowUpCubeRoot", "InverseTime", "Moment"]

Schedule = Callable[[Array, int], Array]


class CubeRoot(Component):
    r"""An exploration schedule that decreases with the cube root of the round, and the default of `PACBayes`.

    In round $t$, each of the $K$ arms gets a probability of at least

    $$\varepsilon_t = \min\left(\frac{1}{K}, \mathrm{scale} \cdot (K t)^{-1/3}\right).$$

    Args:
        scale: The factor of the schedule, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> schedule = jb.schedules.CubeRoot()
        >>> [round(float(schedule(t, arms=10)), 3) for t in (1.0, 800.0, 100_000.0)]
        [0.1, 0.05, 0.01]

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), PAC-Bayesian analysis of contextual bandits, NeurIPS,
        section 3.
    """

    scale: float = bounded(default=1.0, above=0)

    def __call__(self, t: Array, arms: int) -> Array:
        return jnp.minimum(1 / arms, self.scale * jnp.exp(-jnp.log(arms * t) / 3))


class FollowUpCubeRoot(CubeRoot):
    r"""A variant of `CubeRoot` that explores less, from a later paper on the same analysis.

    In round $t$, each of the $K$ arms gets a probability of at least

    $$\varepsilon_t = \min\left(\frac{1}{K}, \mathrm{scale} \cdot K^{-2/3} t^{-1/3}\right).$$

    Args:
        scale: The factor of the schedule, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> round(float(jb.schedules.FollowUpCubeRoot()(t=1000.0, arms=8)), 3)  # (1 / 4) (1 / 10)
        0.025

    References:
        Seldin, Cesa-Bianchi, Auer, Laviolette and Shawe-Taylor (2012),
        [PAC-Bayes-Bernstein inequality for martingales and its application to multiarmed
        bandits](https://proceedings.mlr.press/v26/seldin12a.html).
    """

    def __call__(self, t: Array, arms: int) -> Array:
        return super().__call__(arms * t, arms)


class InverseTime(Component):
    r"""An exploration schedule for `EpsilonGreedy` that is inversely proportional to the round.

    With $K$ arms, the probability of exploring in round $t$ is

    $$\varepsilon_t = \min\left(1, \mathrm{scale} \cdot \frac{K}{t}\right).$$

    Args:
        scale: The factor of the schedule, above 0. In the paper it is $c / d^2$, where $c$ is a constant and $d$ is a
            lower bound on the gap between the best arm and the second best.

    Examples:
        >>> import jaxbandit as jb
        >>> schedule = jb.schedules.InverseTime(scale=5)
        >>> [round(float(schedule(t, arms=2)), 2) for t in (1.0, 100.0, 1000.0)]
        [1.0, 0.1, 0.01]

    References:
        Auer, Cesa-Bianchi and Fischer (2002),
        [Finite-time analysis of the multiarmed bandit problem](https://doi.org/10.1023/A:1013689704352).
    """

    scale: float = bounded(default=5.0, above=0)

    def __call__(self, t: Array, arms: int) -> Array:
        return jnp.minimum(1, self.scale * arms / t)


class Moment(NamedTuple):
    """What a gamma rule of `PACBayes` is given in each round.

    Attributes:
        t: The round, as a float. The first round is 1.
        contexts: The number of contexts.
        arms: The number of arms.
        epsilon: The smallest probability of any arm in this round.
        information: The running estimate of the policy's mutual information between context and arm, in nats.
        delta: The learner's `delta`, the probability that its regret bound may fail.
        c: The learner's `c`, the constant of the paper's Theorem 1.
    """

    t: Array
    contexts: int
    arms: int
    epsilon: Array
    information: Scalar
    delta: Scalar
    c: Scalar


GammaRule = Callable[[Moment], Array]


class _ScaledGamma(Component):
    scale: float = bounded(default=1.0, above=0)


class ConjecturedGamma(_ScaledGamma):
    r"""The default gamma rule of `PACBayes`, which depends on the round but not on the rewards.

    With $K$ arms, the inverse temperature in round $t$ is

    $$\gamma_t = \mathrm{scale} \cdot \frac{\ln(1 / \varepsilon_t)}{1 + c} \sqrt{\frac{t}{2 (e - 2) K C_t}},$$

    where $\varepsilon_t$ and $c$ come from the `Moment`. $C_t$ is the complexity term of `theory.deviation_bound` for
    all rounds at once, with a mutual information of 0. The rule balances the first two terms of the paper's Theorem 1,
    assuming the variance $2 K t$ that the paper conjectures.

    Args:
        scale: The factor of the rule, above 0.

    Attributes:
        uses_information: False, so `PACBayes` does not keep its running estimate of the mutual information.

    Examples:
        >>> import jaxbandit as jb
        >>> now = jb.schedules.Moment(t=1e6, contexts=100, arms=20, epsilon=0.004, information=1.0, delta=0.05, c=1.1)
        >>> round(float(jb.schedules.ConjecturedGamma()(now)))
        36

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), PAC-Bayesian analysis of contextual bandits, NeurIPS,
        section 5.
    """

    uses_information: ClassVar[bool] = False

    def __call__(self, now: Moment) -> Array:
        cost = pacbayes.complexity(
            0.0, t=now.t, contexts=now.contexts, arms=now.arms, delta=now.delta, c=now.c, all_rounds=True
        )
        spread = jnp.sqrt(now.t / (2 * pacbayes.E_MINUS_2 * now.arms * cost))
        return -self.scale * jnp.log(now.epsilon) / (1 + now.c) * spread


class BalancedGamma(_ScaledGamma):
    r"""A gamma rule for `PACBayes` that balances the first two terms of its regret bound, as the paper suggests.

    The inverse temperature in round $t$ is

    $$\gamma_t = \mathrm{scale} \cdot \frac{\ln(1 / \varepsilon_t)}{B_t},$$

    where $\varepsilon_t$ comes from the `Moment`. $B_t$ is `theory.deviation_bound` for all rounds at once, with the
    running estimate of the mutual information.

    Args:
        scale: The factor of the rule, above 0.

    Examples:
        >>> import jaxbandit as jb
        >>> now = jb.schedules.Moment(t=1e6, contexts=100, arms=20, epsilon=0.004, information=1.0, delta=0.05, c=1.1)
        >>> round(float(jb.schedules.BalancedGamma()(now)))  # ln(250) / 0.67
        8

    References:
        Seldin, Auer, Laviolette, Shawe-Taylor and Ortner (2011), PAC-Bayesian analysis of contextual bandits, NeurIPS,
        section 3.
    """

    def __call__(self, now: Moment) -> Array:
        return -self.scale * jnp.log(now.epsilon) / pacbayes.deviation_bound(**now._asdict(), all_rounds=True)
