"""Top-two Thompson sampling."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import Decision, Observation, Spec, bounded, sampling
from jaxbandit.learners import ArmStats
from jaxbandit.learners.identification._fixed_confidence import FixedConfidence
from jaxbandit.numerics import divisor
from jaxbandit.sampling import is_arm
from jaxbandit.typing import Key


class TopTwoThompson(FixedConfidence):
    r"""Looks for the best arm with a version of Thompson sampling that often plays a challenger instead of the leader.

    It first pulls each arm once. If arm $a$ has $N_a$ pulls with a total reward of $S_a$, the posterior of its mean is

    $$\operatorname{Beta}(1 + S_a, 1 + N_a - S_a) \qquad \text{or} \qquad \mathcal{N}(S_a / N_a, \sigma^2 / N_a),$$

    for Bernoulli arms or for Gaussian arms with standard deviation $\sigma$. In each round, the learner draws a mean
    for every arm, and calls the arm with the largest draw the leader. With probability `beta`, it plays the leader.
    Otherwise it draws again until a different arm has the largest draw, and plays that challenger.

    It stops and recommends an arm in the same way as `TrackAndStop`. It uses no side information.

    Args:
        delta: The largest allowed probability $\delta$ of stopping with a wrong arm, from $10^{-37}$ to below 1.
        beta: The probability of playing the leader, in $(0, 1)$.
        redraws: The largest number of draws in search of a challenger, at least 0. Without a limit, millions could be
            needed shortly before stopping. If no draw finds one, the challenger is the arm against which the leader
            has the smallest evidence, $Z_a$ of `TrackAndStop`. With 0, the learner is T3C of Shang et al. Russo's rule
            has no limit, so the default is a mixture of the two.
        std: `None` for Bernoulli arms, whose rewards must lie in $[0, 1]$. For Gaussian arms, their known standard
            deviation, above 0. The guarantee is lost if the true standard deviation is larger.
        threshold: `"proven"` or `"heuristic"`: the stopping threshold, as for `TrackAndStop`.

    Examples:
        >>> import jaxbandit as jb
        >>> learner = jb.learners.TopTwoThompson(delta=1e-9, std=1)
        >>> pulls = jb.rollout(jb.envs.Gaussian([0, 0.5, 1]), learner, horizon=1000).state.pulls.tolist()
        >>> 0.35 < pulls[2] / sum(pulls) < 0.65  # the best arm gets only about half of the pulls
        True

    References:
        Russo (2016), [Simple Bayesian algorithms for best arm identification](https://arxiv.org/abs/1602.08448).

        Shang et al. (2020),
        [Fixed-confidence guarantees for Bayesian best-arm identification](https://arxiv.org/abs/1910.10945).
    """

    beta: float = bounded(default=0.5, above=0, below=1)
    redraws: int = bounded(default=8, at_least=0)

    def draw(self, spec: Spec, t: Array, key: Key) -> tuple[Key, Array]:
        posterior, uniforms = jax.random.split(key)
        return posterior, jax.random.uniform(uniforms, (2,), float)

    def _best_of_draw(self, arms: ArmStats, key: Key, available: Array | None) -> Array:
        (posterior, tie), pulls, total = jax.random.split(key), arms.pulls.astype(float), arms.total.value
        if self.std is None:
            draws = sampling.beta_logit(1 + total, 1 + pulls - total, sampling.beta_noise(posterior, len(pulls)))
        else:
            draws = arms.mean + self.std * jax.random.normal(posterior, pulls.shape, float) / jnp.sqrt(divisor(pulls))
        return sampling.argmax(jnp.where(pulls > 0, draws, jnp.inf), jax.random.uniform(tie, dtype=float), available)

    def act(self, state: ArmStats, obs: Observation, noise: tuple[Key, Array]) -> Decision:
        key, (coin, tie) = noise
        offered = True if obs.available is None else obs.available
        challenged = (coin >= self.beta) & ~(offered & (state.pulls == 0)).any()

        def undecided(loop: tuple[Array, Array, Array]) -> Array:
            count, leader, latest = loop
            return (count == 0) | (challenged & (latest == leader) & (count <= self.redraws))

        def redraw(loop: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, leader, _ = loop
            latest = self._best_of_draw(state, jax.random.fold_in(key, count), obs.available)
            return count + 1, jnp.where(count == 0, latest, leader), latest

        # The loop also makes the first draw, which picks the leader, so that the sampler is compiled only once.
        _, leader, latest = lax.while_loop(undecided, redraw, (jnp.int32(0),) * 3)
        z = self._family.evidence(state.mean[leader], state.pulls[leader], state.mean, state.pulls)
        closest = sampling.argmax(jnp.where(is_arm(leader, len(z)), -jnp.inf, -z), tie, obs.available)
        return Decision(jnp.where(challenged & (latest == leader), closest, latest))
