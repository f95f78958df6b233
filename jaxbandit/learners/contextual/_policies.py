"""Policies that are given as a table, a hypothesis class or a solver, and the checks that they suit the problem."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import Spec
from jaxbandit.core import checks
from jaxbandit.hypotheses import HypothesisClass, answers
from jaxbandit.hypotheses.base import check_problem
from jaxbandit.prediction.solver import Solver, SplitSolver
from jaxbandit.typing import ArrayLike

MAX_POLICIES = 1_000_000


def checked_table(policies: ArrayLike) -> np.ndarray:
    """`policies` as an array, if it holds an arm or a distribution for each policy and context."""
    if checks.ndim(policies) == 3:
        table = checks.array("policies", policies, ("policies", "contexts", "arms"), 0, 1)
        if not checks.is_traced(table) and (bad := abs(table.sum(axis=2) - 1) > 1e-5).any():
            raise ValueError(f"policies{np.argwhere(bad)[0].tolist()} must sum to 1, got {table[bad][0].sum():g}")
        return table
    table = checks.array("policies", policies, ("policies", "contexts"), 0)
    if not checks.is_traced(table) and (bad := table % 1 > 0).any():
        raise ValueError(f"policies{np.argwhere(bad)[0].tolist()} must be an arm's number, got {table[bad][0]:g}")
    return table


def check_table_fits(table: ArrayLike, spec: Spec) -> None:
    """Raise unless `table` has the problem's contexts and arms."""
    shape = np.shape(table)
    if shape[1] != spec.contexts:
        raise ValueError(f"policies covers {shape[1]} contexts, but the environment has {spec.contexts or 0}")
    if len(shape) == 3 and shape[2] != spec.arms:
        raise ValueError(f"policies covers {shape[2]} arms, but the environment has {spec.arms}")
    if len(shape) == 2 and not checks.is_traced(table) and np.max(table) >= spec.arms:
        raise ValueError(f"policies must name arms from 0 to {spec.arms - 1}, got {np.max(table):g}")


def class_size(rules: HypothesisClass, spec: Spec) -> int:
    """The number of policies: one for each rule and each ordered pair of arms, and one for each constant arm."""
    return rules.size(spec.features or 0) * spec.arms * (spec.arms - 1) + spec.arms


def check_class(rules: HypothesisClass, spec: Spec) -> None:
    """Raise unless `rules` accepts the problem's features, and its policies can be listed."""
    if spec.features is None or spec.per_arm:
        raise ValueError(
            f"policies={rules} needs an environment that gives one vector of features per round, such as "
            "envs.Associative"
        )
    check_problem(rules, spec)
    count = class_size(rules, spec)
    if count > MAX_POLICIES:
        raise ValueError(
            f"policies={rules} gives {count:,} policies on {spec.arms} arms, but at most {MAX_POLICIES:,} are allowed. "
            "Use a smaller hypothesis class."
        )
    rules._try_holds(answers.trial_inputs(spec))


def class_advice(rules: HypothesisClass, features: Array, arms: int) -> Array:
    """The arm of each of the `class_size` policies, as a distribution. An invalid answer of a rule gives NaN."""
    members = rules.members(len(features))
    holds = jax.vmap(lambda member: answers.ask(rules, member, features))(members)
    where_true, elsewhere = np.nonzero(~np.eye(arms, dtype=bool))
    chosen = jnp.where(holds.astype(bool)[:, None], where_true[None], elsewhere[None])
    return answers.guarded(holds, jax.nn.one_hot(jnp.append(chosen, np.arange(arms)), arms, dtype=float))


def check_solver(solver: Solver, spec: Spec) -> None:
    """Raise if `solver` does not accept the problem's features, or if its rules do not answer yes or no."""
    solver.check(spec)
    if isinstance(solver, SplitSolver):
        solver._family._try_holds(answers.trial_inputs(spec))
