"""Information measures of a policy or a hypothesis, in nats (Seldin et al. 2011, sections 2 and 5)."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless, xlogy
from jaxbandit.core.fusion import jitted
from jaxbandit.theory import domains


@jitted
def _entropy(p: Array) -> Array:
    return -xlogy(p, p).sum(axis=-1)


def mutual_information(policy: Any) -> Array:
    """I(S; A) of a policy of shape (contexts, arms), with contexts taken as uniform.

    >>> round(float(mutual_information(jnp.eye(2))), 4)  # ln 2
    0.6931
    """
    policy = jnp.asarray(domains.distributions("policy", policy, domains.TABLE))
    information = _entropy(policy.mean(axis=0)) - _entropy(policy).mean()
    return jnp.maximum(information, 0)  # the difference of two equal entropies can round below 0


def _profile(hypothesis: Any, arms: int) -> tuple[Array, int]:
    """How many contexts get each arm, and their number. NaN if a traced hypothesis names no arm somewhere."""
    arms = checks.integer("arms", arms)
    hypothesis = domains.shaped("hypothesis", domains.whole("hypothesis", hypothesis, 0, arms - 1), {"contexts": None})
    counts = (hypothesis[:, None] == jnp.arange(arms, dtype=float)[None]).sum(axis=0)
    return nan_unless(counts.sum() == len(hypothesis), counts), len(hypothesis)


def profile_entropy(hypothesis: Any, *, arms: int) -> Array:
    """H(A^h): the entropy of the share of contexts that get each arm. `hypothesis` holds an arm for each context.

    >>> round(float(profile_entropy([0, 0, 2, 2], arms=3)), 4)  # ln 2
    0.6931
    """
    counts, contexts = _profile(hypothesis, arms)
    return _entropy(counts / contexts)


def log_prior(hypothesis: Any, *, arms: int) -> Array:
    """ln mu(h) for a prior that meets Lemma 4: uniform over the profiles of counts n(a), then uniform within one.

        mu(h) = (K - 1)! prod_a n(a)! / (N + K - 1)!

    >>> round(float(jnp.exp(log_prior([0, 1], arms=2))), 4)  # one of 3 profiles, shared by 2 hypotheses
    0.1667
    """
    counts, contexts = _profile(hypothesis, arms)
    return gammaln(counts + 1).sum() + gammaln(float(arms)) - gammaln(float(contexts + arms))
