"""Checks on what learners, environments and metrics return. They run during tracing, so they cost nothing per round."""

import reprlib
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import KeyPath

from jaxbandit.core import checks
from jaxbandit.core.component import Component
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.core.records import Decision, Named, Round, Spec
from jaxbandit.engine import keys
from jaxbandit.engine.mistakes import where
from jaxbandit.typing import ArrayLike, Diagnostics, PyTree, State

TOTALS = ("regret", "reward", "optimal")
"""The variables that every run records. Each is a sum over the rounds."""

RESERVED = ("learner", "seed", "t", *TOTALS)
"""The names of the dimensions and variables that every result has."""

# For each kind of value: the types that are accepted, and the type that it is converted to.
_KINDS = {"real": (np.generic, float), "integer": (np.integer, np.int32), "Boolean": (np.bool_, bool)}
_ROUNDS_CHECKED = 2**16


def _holds(assertion: Callable[..., None], *args: object) -> bool:
    """Whether a chex assertion holds. The message of chex would name neither the user's line nor the fix."""
    try:
        assertion(*args)
    except AssertionError:
        return False
    return True


def _checked(
    place: tuple[Component, str], name: str, value: ArrayLike | None, shape: tuple[int, ...] | None, kind: str = "real"
) -> Array:
    """Return `value` as an array, if it has `shape`. If `shape` is None, `value` must be None too."""
    if (value is None) != (shape is None):
        wanted = "None" if shape is None else f"an array of shape {shape}"
        raise ValueError(f"{where(*place)}: {name} must be {wanted} for this environment's spec")
    if value is None:
        return None
    array, (allowed, dtype) = _array(value), _KINDS[kind]
    if not _holds(chex.assert_shape, array, shape):
        raise ValueError(f"{where(*place)}: {name} must have shape {shape}, got shape {array.shape}")
    if kind != "real" and not _holds(chex.assert_type, array, allowed):
        raise TypeError(f"{where(*place)}: {name} must be {kind}, got {array.dtype}")
    return array.astype(dtype)


def _array(value: ArrayLike) -> Array:
    """Convert `value` to an array with a fixed dtype. JAX would give a Python number a weak type."""
    if isinstance(value, jax.Array) and not getattr(value, "weak_type", False):
        return value
    array = jnp.asarray(value)
    return array.astype(array.dtype)


def checked_round(env: Environment, spec: Spec, this_round: Round) -> Round:
    """Return the round, if it has the fields and shapes that `spec` declares."""
    place, arms = (env, "round"), (spec.arms,)
    if not isinstance(this_round, Round):
        raise TypeError(f"{where(*place)} must return a jaxbandit.Round, got {type(this_round).__name__}")
    features = None if spec.features is None else (*(arms if spec.per_arm else ()), spec.features)
    return Round(
        _checked(place, "means", this_round.means, arms),
        _checked(place, "rewards", this_round.rewards, arms),
        _checked(place, "context", this_round.context, None if spec.contexts is None else (), "integer"),
        _checked(place, "features", this_round.features, features),
        _checked(place, "available", this_round.available, arms if spec.masked else None, "Boolean"),
    )


def action_shape(spec: Spec) -> tuple[int, ...]:
    """The shape of an action: one arm, or one arm per position of a slate."""
    return () if spec.slate is None else (spec.slate.size,)


def checked_decision(learner: Learner, arms: int, shape: tuple[int, ...], decision: Decision) -> Decision:
    """Return `decision`, if its action has `shape`, and it has one probability per arm or none at all."""
    place = learner, "act"
    if not isinstance(decision, Decision):
        raise TypeError(f"{where(*place)} must return a jaxbandit.Decision, got {type(decision).__name__}")
    each = None if decision.probabilities is None else (arms,)
    return decision._replace(
        action=_checked(place, "action", decision.action, shape, "integer"),
        probabilities=_checked(place, "probabilities", decision.probabilities, each),
    )


def checked_answer(owner: Component, method: str, value: ArrayLike, shape: tuple[int, ...], kind: str) -> Array:
    """Return what `method` gave, as an array of `shape`. `kind` is `"real"`, `"integer"` or `"Boolean"`."""
    return _checked((owner, method), "the result", value, shape, kind)


def check_revealed(env: Environment, spec: Spec) -> None:
    """Raise if feedback comes before its round, or is later than `spec.backlog` allows."""
    if spec.backlog and spec.out_of_order and type(env).feedback_delay is Environment.feedback_delay:
        raise ValueError(
            f"{type(env).__name__}.spec says out_of_order, so it needs the method feedback_delay. A subclass of "
            "envs.Wrapper takes this method from the environment that it wraps."
        )
    if type(env).revealed is Environment.revealed:
        return
    last = min(2 * spec.backlog + 1023, checks.INT32_MAX)
    spread = np.linspace(0, last, _ROUNDS_CHECKED) if last >= _ROUNDS_CHECKED else ()
    t = np.union1d(np.arange(min(last + 1, _ROUNDS_CHECKED)), spread).astype(np.int32)
    known = jax.vmap(env.revealed)(t)
    if checks.is_traced(known):
        return
    known = np.asarray(known)
    earliest = np.maximum(t - spec.backlog, np.hstack([0, known[:-1]]))
    if (wrong := (known < earliest) | (known > t)).any():
        at = wrong.argmax()
        raise ValueError(
            f"{type(env).__name__}.revealed({t[at]}) is {known[at]}, but must lie from {earliest[at]} to {t[at]}. "
            f"revealed(t) must never decrease, and may lag behind t by at most spec.backlog, which is {spec.backlog}."
        )


def as_state(state: PyTree) -> State:
    """Convert the Python numbers in `state` to arrays with a fixed dtype."""
    return jax.tree.map(_array, state)


def checked_state(owner: Component, before: State, after: State) -> State:
    """Return the state `after`, if it has the same structure, shapes and dtypes as `before`."""
    if not _holds(chex.assert_trees_all_equal_structs, before, after):
        raise TypeError(
            f"{where(owner, 'update')} must return a state of the same structure as init's, "
            f"{jax.tree.structure(before)}, got {jax.tree.structure(after)}"
        )

    def checked_leaf(path: KeyPath, old: Array, new: Array) -> Array:
        if (old.dtype, new.dtype) == (np.float32, np.float64):  # `init` asked for float32, under jax_enable_x64
            new = new.astype(old.dtype)
        elif keys.is_key(old) and old.dtype != new.dtype:  # `keys.with_any_sampler` changed the generator
            new = keys.retyped(new, keys.THREEFRY, keys.PHILOX)
        if old.dtype != new.dtype or not _holds(chex.assert_shape, new, old.shape):
            raise TypeError(
                f"{where(owner, 'update')} changed state{jax.tree_util.keystr(path)} from "
                f"{old.dtype}{list(old.shape)} to {new.dtype}{list(new.shape)}. The shapes and types of a state must "
                "never change, so create it in init with its final shape and type."
            )
        return new

    return jax.tree.map_with_path(checked_leaf, before, as_state(after))


def checked_measurement(owner: Component, method: str, name: str, value: Named | ArrayLike) -> Named:
    """Return a diagnostic or a metric's value as `Named`, if it is real and each of its dimensions has a name."""
    named = value if isinstance(value, Named) else Named(value, ())
    try:
        values = _array(named.values)
        usable = values.size and (values.dtype == bool or jnp.isdtype(values.dtype, ("integral", "real floating")))
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise TypeError(f"{where(owner, method)}: {name!r} must be one or more real numbers, got {reprlib.repr(value)}")
    if not _holds(chex.assert_rank, values, len(named.dims)):
        raise ValueError(
            f"{where(owner, method)}: {name!r} must have shape (), or a name for each dimension, as in "
            f"jaxbandit.Named(values, 'arm'); got shape {values.shape} with the names {list(named.dims)}"
        )
    if len({dim for dim in named.dims if isinstance(dim, str)} - set(RESERVED)) < len(named.dims):
        raise ValueError(
            f"{where(owner, method)}: the dimensions of {name!r} must have different names, none of "
            f"{list(RESERVED)}, got {list(named.dims)}"
        )
    return Named(values.astype(float) if jnp.issubdtype(values.dtype, jnp.floating) else values, named.dims)


def checked_diagnostics(owner: Component, values: Diagnostics) -> dict[str, Named]:
    """Check what `owner.diagnostics` returned, and convert each value to `Named`."""
    if not hasattr(values, "items"):
        raise TypeError(
            f"{where(owner, 'diagnostics')} must return a dict from names to values, got {reprlib.repr(values)}"
        )
    return {name: checked_measurement(owner, "diagnostics", name, value) for name, value in values.items()}
