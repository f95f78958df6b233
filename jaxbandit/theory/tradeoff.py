"""The most reward that a given amount of side information can buy."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp

from jaxbandit.core import checks
from jaxbandit.theory import domains
from jaxbandit.theory.information import mutual_information
from jaxbandit.theory.policies import expected_reward


class Tradeoff(NamedTuple):
    """A `policy`, its `reward` and mutual `information`, and whether its search `converged`."""

    policy: Array
    reward: Array
    information: Array
    converged: Array


def blahut_arimoto(rewards: Any, gamma: Any, *, tolerance: float = 1e-5, max_steps: int = 1_000_000) -> Tradeoff:
    """The policy with the largest gamma reward - information, for `rewards` of shape (contexts, arms).

        q(a | s) proportional to prior(a) exp(gamma rewards(s, a)),      prior <- mean_s q(. | s)

    Seldin et al. (2011), section 3; contexts are taken as uniform. A step that would multiply no prior(a)
    by more than exp(`tolerance`) proves the objective to be within `tolerance` nats of its maximum, and ends
    the search. Where the objective is flat, the point found can lie further than that along the curve.
    Running out of steps is an error, or `converged=False` under `jit`.

    An array of `gamma` puts its axes in front of each field: the curve of reward against information.

    >>> curve = blahut_arimoto([[1, 0], [0, 1]], [1, 20])
    >>> [round(x, 3) for x in curve.reward.tolist() + curve.information.tolist()]
    [0.731, 1.0, 0.111, 0.693]
    """
    rewards = domains.shaped("rewards", rewards, domains.TABLE)
    gamma, tolerance = domains.checked(gamma=gamma, tolerance=domains.shaped("tolerance", tolerance, {}))
    found = _solve_each(rewards, gamma.reshape(-1), tolerance, checks.integer("max_steps", max_steps))
    if not checks.is_traced(found) and not found.converged.all():
        first = gamma.reshape(-1)[np.argmin(found.converged)]
        raise ValueError(
            f"Blahut-Arimoto did not reach tolerance={tolerance:g} in max_steps={max_steps:,} at "
            f"gamma={first:g}. Raise one of the two; float32 resolves about 1e-6."
        )
    return jax.tree.map(lambda field: field.reshape(gamma.shape + field.shape[1:]), found)


@jax.jit
def _solve_each(rewards: Array, gammas: Array, tolerance: Array, max_steps: Array) -> Tradeoff:
    # One after another, since under vmap every gamma would take as many steps as the slowest.
    return lax.map(lambda gamma: _solve(rewards, gamma, tolerance, max_steps), gammas)


def _solve(rewards: Array, gamma: Array, tolerance: Array, max_steps: Array) -> Tradeoff:
    """Works in logarithms, so that an arm whose prior has shrunk can still come back."""
    contexts, arms = rewards.shape
    gains = gamma * (rewards - rewards.max(axis=1, keepdims=True))

    def growth(log_prior: Array) -> Array:
        log_ratios = gains - logsumexp(log_prior[None] + gains, axis=1, keepdims=True)
        return logsumexp(log_ratios, axis=0, b=1 / contexts)

    def step(loop: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        steps, log_prior, change = loop
        return steps + 1, log_prior + change, growth(log_prior + change)

    uniform = jnp.full(arms, -np.log(arms), gains.dtype)
    _, log_prior, change = lax.while_loop(
        lambda loop: (loop[0] < max_steps.astype(jnp.int32)) & (loop[2].max() > tolerance),
        step,
        (jnp.int32(0), uniform, growth(uniform)),
    )
    policy = jax.nn.softmax(log_prior[None] + gains, axis=1)
    return Tradeoff(policy, expected_reward(policy, rewards), mutual_information(policy), change.max() <= tolerance)
