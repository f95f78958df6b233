"""KL-UCB."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import bounded, checks, static
from jaxbandit.learners import ArmStats, IndexLearner
from jaxbandit.numerics import divisor
from jaxbandit.theory import family_of, kl_upper_bound


def _log_log(t: Array) -> Array:
    return jnp.log(jnp.maximum(jnp.log(t), 1))


class KLUCB(IndexLearner):
    r"""Plays the arm with the highest upper confidence bound, computed from the Kullback-Leibler divergence.

    It first plays each arm once. In round $t$, it then plays the arm $a$ with the largest

    $$\max \{ q \le 1 : N_a \operatorname{kl}(\hat\mu_a, q) \le \ln t + c \ln \ln t \},$$

    where $\hat\mu_a$ is the arm's mean reward so far, $N_a$ is its number of pulls, and

    $$\operatorname{kl}(p, q) = p \ln \frac{p}{q} + (1 - p) \ln \frac{1 - p}{1 - q}.$$

    It accepts rewards in $[0, 1]$, and reads no side information. For other rewards, and for KL-UCB+, use
    `FamilyKLUCB`.

    Args:
        c: The weight of $\ln \ln t$, at least 0. The paper's proof uses 3, and its authors recommend 0. The term is
            included from round 3, when it becomes positive.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.01, 0.1])  # rare rewards, such as clicks
        >>> run = jb.rollout(env, jb.learners.KLUCB(), horizon=5000)
        >>> bool((run.action == 1).mean() > 0.9)
        True

    References:
        Garivier and Cappé (2011),
        [The KL-UCB algorithm for bounded stochastic bandits and
        beyond](https://proceedings.mlr.press/v19/garivier11a.html).
    """

    rewards = (0.0, 1.0)
    other_rewards = "Rescale the rewards, or use FamilyKLUCB or UCB1."

    c: float = bounded(default=0.0, at_least=0)

    def index(self, arms: ArmStats, t: Array) -> Array:
        budget = jnp.log(t) + self.c * _log_log(t)
        return kl_upper_bound(jnp.minimum(arms.mean, 1), budget / divisor(arms.pulls))  # a mean can round above 1


# This is a separate class, because a user's subclass of KLUCB may already have a field named `std` or `family`.
class FamilyKLUCB(IndexLearner):
    r"""KL-UCB for Bernoulli, Gaussian, Poisson or exponential rewards.

    It first plays each arm once. In round $t$, it then plays the arm $a$ with the largest

    $$\max \{ q : N_a D(\hat\mu_a, q) \le \ln t + c \ln \ln t \},$$

    where $\hat\mu_a$ is the arm's mean reward so far, and $N_a$ is its number of pulls. $D(p, q)$ is the
    Kullback-Leibler divergence between the members of the family that have the means $p$ and $q$:

    | `family` | $D(p, q)$ | Accepted rewards |
    |---|---|---|
    | `"bernoulli"` | $p \ln(p / q) + (1 - p) \ln((1 - p) / (1 - q))$ | Any in $[0, 1]$ |
    | `"gaussian"` | $(p - q)^2 / (2 \sigma^2)$ | Any |
    | `"poisson"` | $q - p + p \ln(p / q)$ | At least 0, such as counts |
    | `"exponential"` | $p / q - 1 - \ln(p / q)$ | At least 0, such as waiting times |

    With `"exponential"`, an arm whose mean is 0 has an index of 0. The learner reads no side information.

    Args:
        family: One of the names in the table. `None` means `"gaussian"` if `std` is given, and otherwise `"bernoulli"`.
        std: The known standard deviation $\sigma$ of Gaussian rewards, above 0. It must be `None` for the other
            families.
        c: The weight of $\ln \ln t$, at least 0, as in `KLUCB`.
        plus: If true, the first $\ln t$ becomes $\ln(t / N_a)$. This is KL-UCB+, which explores less.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Poisson([1.0, 6.0, 3.0])
        >>> run = jb.rollout(env, jb.learners.FamilyKLUCB("poisson"), horizon=1000)
        >>> int(run.state.pulls.argmax())  # the most-played arm
        1

    References:
        Garivier and Cappé (2011),
        [The KL-UCB algorithm for bounded stochastic bandits and
        beyond](https://proceedings.mlr.press/v19/garivier11a.html).
    """

    family: str | None = None
    std: float | None = bounded(default=None, above=0)
    c: float = bounded(default=0.0, at_least=0)
    plus: bool = static(default=False)

    other_rewards = (
        "For Gaussian arms, give their standard deviation as std=. "
        "For counts or waiting times, give family='poisson' or family='exponential'."
    )

    def __post_init__(self) -> None:
        self.set_fields(plus=checks.flag("plus", self.plus))
        family_of(self.std, self.family)

    @property
    def rewards(self) -> tuple[float, float]:  # type: ignore[override]
        return family_of(self.std, self.family).rewards

    def index(self, arms: ArmStats, t: Array) -> Array:
        pulls = divisor(arms.pulls)
        level = jnp.maximum(jnp.log(t / pulls), 0) if self.plus else jnp.log(t)
        return family_of(self.std, self.family).upper(arms.mean, (level + self.c * _log_log(t)) / pulls)
