"""The values that pass between the engine and a learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
from jax import Array

from jaxbandit.core.fusion import jitted
from jaxbandit.typing import PyTree

MaybeNone: TypeAlias = Any
"""`None`, where the `Spec` or the learner decides whether a value is present.

Code that reads such a value already knows which case holds. As in typeshed, `Array | MaybeNone` says so to a type
checker, whereas `Array | None` would make it demand a test before each use.
"""


class Observation(NamedTuple):
    """What a learner sees before it acts. Side information that the problem does not have is `None`.

    Attributes:
        t: The number of the round, an integer from 1.
        context: An integer from 0 to `spec.contexts - 1`.
        features: An array of shape `(features,)`, or `(arms, features)` if `spec.per_arm` is true.
        available: One Boolean per arm, true for the arms that may be played.
    """

    t: Array
    context: Array | MaybeNone = None
    features: Array | MaybeNone = None
    available: Array | MaybeNone = None


class Decision(NamedTuple):
    """A learner's choice in one round. `Learner.act` returns it.

    Attributes:
        action: The arm to play, an integer from 0 to `spec.arms - 1`, or an array of arms if the `Interaction` has a
            `shape`.
        probabilities: The distribution that the arm was drawn from, of shape `(arms,)`, or `None` if it has no closed
            form. For an array of arms, it is the expected number of times that the action plays each arm.
        memo: Any arrays that the learner needs again in `update`. They come back with this round's feedback.
    """

    action: Array
    probabilities: Array | MaybeNone = None
    memo: PyTree = None


@jitted
def entry(values: Array, index: Array) -> Array:
    """`values[index]`, which is slow to trace if it is written out."""
    return values[index]


class Feedback(NamedTuple):
    """What a learner is told about one round. `Learner.update` receives it.

    Feedback can arrive late, so it also holds what the learner saw and decided in that round.

    Attributes:
        obs: The observation of that round.
        action: The action played.
        reward: The reward of the round, a scalar.
        probabilities: The `probabilities` of that round's `Decision`.
        memo: The `memo` of that round's `Decision`.
        info: Whatever else the action revealed, such as a cost. It is the `info` of the round's `Outcome`.
        policy: For a row of a log, the learner's own probabilities. `probabilities` are then the logging policy's.
    """

    obs: Observation
    action: Array
    reward: Array
    probabilities: Array | MaybeNone = None
    memo: PyTree = None
    info: PyTree = None
    policy: Array | MaybeNone = None

    @property
    def probability(self) -> Array:
        """The probability with which the action was chosen. The decision must have had `probabilities`."""
        return entry(self.probabilities, self.action)


class Named:
    """An array with a name for each dimension, as in `Named(pulls, "arm")`. Metrics and diagnostics return it.

    The names become dimensions of the result, after `seed` and `t`.

    Args:
        values: The array.
        dims: The name of its only dimension, or one name per dimension.
    """

    def __init__(self, values: Array, dims: str | Sequence[str]) -> None:
        self.values, self.dims = values, tuple(dims) if isinstance(dims, tuple | list) else (dims,)

    def __repr__(self) -> str:
        return f"Named({self.values!r}, {self.dims!r})"


jax.tree_util.register_pytree_node(Named, lambda x: ((x.values,), x.dims), lambda dims, leaves: Named(leaves[0], dims))
