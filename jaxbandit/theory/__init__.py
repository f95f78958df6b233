"""Regret bounds, estimates and information measures, as plain functions that work under `jit` and `vmap`.

An argument outside a formula's domain raises an error, except in the parts for learners that say otherwise. A traced
argument has no value yet, so it is not checked.
"""

from jaxbandit.theory.classic import exp3_bound, lai_robbins_bound, ucb1_bound
from jaxbandit.theory.families import Family, family_of, kl_upper_bound
from jaxbandit.theory.identification import characteristic_time, optimal_weights, stopping_time_bound
from jaxbandit.theory.information import log_prior, mutual_information, profile_entropy
from jaxbandit.theory.pacbayes import (
    bernstein_bound,
    deviation_bound,
    divergence_bound,
    empirical_regret_bound,
    log_prior_bound,
    regret_bound,
    smoothing_bound,
    variance_bound,
)
from jaxbandit.theory.policies import (
    Estimates,
    empirical_regret,
    expected_regret,
    expected_reward,
    exponential_policy,
    exponential_weights,
    reward_estimates,
    smoothed_policy,
)
from jaxbandit.theory.tradeoff import Tradeoff, blahut_arimoto

__all__ = [
    "Estimates",
    "Family",
    "Tradeoff",
    "bernstein_bound",
    "blahut_arimoto",
    "characteristic_time",
    "deviation_bound",
    "divergence_bound",
    "empirical_regret",
    "empirical_regret_bound",
    "exp3_bound",
    "expected_regret",
    "expected_reward",
    "exponential_policy",
    "exponential_weights",
    "family_of",
    "kl_upper_bound",
    "lai_robbins_bound",
    "log_prior",
    "log_prior_bound",
    "mutual_information",
    "optimal_weights",
    "profile_entropy",
    "regret_bound",
    "reward_estimates",
    "smoothed_policy",
    "smoothing_bound",
    "stopping_time_bound",
    "ucb1_bound",
    "variance_bound",
]
