"""Asking any learner whether it stops, and which arm it recommends."""

import inspect
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit import sampling
from jaxbandit.engine import contract
from jaxbandit.protocols import Identifier, Learner, Spec
from jaxbandit.typing import State


def check_bases(learner: Learner) -> None:
    """Refuse a `should_stop` or `recommend` that would never be called, because of the learner's base classes."""
    kind, identifies = type(learner), isinstance(learner, Identifier)
    for name in ("should_stop", "recommend"):
        if identifies and getattr(kind, name) is not getattr(Identifier, name):
            continue
        for base in kind.__mro__:
            if name in vars(base) and base is not Identifier and _takes_a_round(vars(base)[name], learner):
                remedy = f"Put {base.__name__} before" if identifies else "Add"
                raise TypeError(
                    f"{base.__name__}.{name} would never be called. {remedy} jb.Identifier "
                    f"{'among' if identifies else 'to'} the base classes of {kind.__name__}. If the method has another "
                    "purpose, rename it."
                )


def _takes_a_round(method: Any, learner: Learner) -> bool:
    """Whether `method` can be called like those of `Identifier`. Otherwise it only shares a name with one."""
    if not callable(method) and not isinstance(method, classmethod):
        return False
    bound = method.__get__(learner, type(learner)) if hasattr(method, "__get__") else method
    try:
        inspect.signature(bound).bind("state", "spec", "t")
    except (TypeError, ValueError):
        return False
    return True


def can_stop(learner: Learner) -> bool:
    """Whether `learner` has a stopping rule."""
    check_bases(learner)
    return isinstance(learner, Identifier) and learner.can_stop


def should_stop(learner: Learner, spec: Spec, state: State, t: Array) -> Array:
    """Whether `learner` stops after round `t`. It must have a stopping rule."""
    assert isinstance(learner, Identifier)
    return contract.checked_answer(learner, "should_stop", learner.should_stop(state, spec, t), (), "Boolean")


def check_one_best(spec: Spec, caller: str) -> None:
    """Refuse a problem that has no single best arm. `caller` names what needs one, for the error message."""
    if spec.contexts or (spec.features and not spec.constant):
        raise ValueError(
            f"{caller} needs one best arm, but the best arm of this environment depends on its contexts or features. "
            "Use an environment that has no contexts, and no features that change between rounds."
        )


def recommended(learner: Learner, spec: Spec, state: State, t: Array, pulls: Array, u: Array) -> Array:
    """The arm that `learner` recommends after round `t`, or `NO_ARM` if its answer is invalid. `u` breaks ties.

    If an action is an array of distinct arms, it recommends its highest-scoring or most-played arms.
    """
    choice = learner.recommend(state, spec, t) if isinstance(learner, Identifier) else None
    if spec.interaction.distinct:
        # These floats have the same order as the counts. A plain conversion would merge counts above 2^24.
        scores = lax.bitcast_convert_type(pulls + 2**23, jnp.float32) if choice is None else choice
        scores = contract.checked_answer(learner, "recommend", scores, (spec.arms,), "real")
        return sampling.top_k(scores, spec.interaction.shape[0], u)
    if choice is None:
        # Compare the counts as integers, because different large counts can round to the same float.
        return sampling.argmax((pulls == pulls.max()).astype(float), u)
    if jnp.ndim(choice):
        return sampling.argmax(contract.checked_answer(learner, "recommend", choice, (spec.arms,), "real"), u)
    arm = contract.checked_answer(learner, "recommend", choice, (), "integer")
    return jnp.where((arm >= 0) & (arm < spec.arms), arm, jnp.int32(sampling.NO_ARM))
