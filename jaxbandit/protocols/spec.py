"""What a learner is told about a problem before it runs."""

import copy
import dataclasses
import math
from types import EllipsisType

import jax
import numpy as np

from jaxbandit.core import checks
from jaxbandit.protocols.interaction import Interaction
from jaxbandit.protocols.records import MaybeNone
from jaxbandit.protocols.slate import Slate
from jaxbandit.typing import PyTree

ANY_REWARDS = (-math.inf, math.inf)
UNKNOWN_RANGE = (math.inf, -math.inf)
"""`Spec.rewards` of a traced table. Any learner accepts it, and each reward is checked against the learner's range."""

_ONE_ARM = Interaction()


@dataclasses.dataclass(frozen=True, init=False)
class Spec:
    """The facts about a problem that are fixed before it runs. Learners see it, so it never holds the true means.

    Attributes:
        arms: The number of arms.
        contexts: The number of discrete contexts, or `None` if rounds have no `context`.
        features: The length of a feature vector, or `None` if rounds have no `features`.
        per_arm: Whether a round has one feature vector per arm, instead of one for all arms.
        boolean: Whether every feature is 0 or 1.
        rewards: The smallest and the largest possible reward. If an action reveals several, it is that of each.
        masked: Whether some arms can be unavailable, so that rounds have `available`.
        backlog: The largest number of rounds whose feedback can still be missing when the learner acts.
            It is 0 if feedback is never delayed.
        constant: Whether the features are the same in every round. A context-free learner may then ignore them.
        out_of_order: Whether the feedback of each round has its own delay, from `Environment.feedback_delay`.
        interaction: What an action is, what it reveals, and what its regret is. By default, it is one arm. A `Slate`
            can also be passed as `slate=`.
        known: Any arrays that the learner knows in advance, such as a graph or prices. They are traced, so they can be
            swept. `Environment.announce` can give each seed its own, which only `Learner.init` receives.
    """

    arms: int
    contexts: int | None = None
    features: int | None = None
    per_arm: bool = False
    boolean: bool = False
    rewards: tuple[float, float] = ANY_REWARDS
    masked: bool = False
    backlog: int = 0
    constant: bool = False
    out_of_order: bool = False
    interaction: Interaction = _ONE_ARM
    known: PyTree = dataclasses.field(default=None, compare=False)

    # This is written out because `slate` is not a field. As one, `dataclasses.replace` would pass its old value too.
    def __init__(
        self,
        arms: int,
        contexts: int | None = None,
        features: int | None = None,
        per_arm: bool = False,
        boolean: bool = False,
        rewards: tuple[float, float] = ANY_REWARDS,
        masked: bool = False,
        backlog: int = 0,
        constant: bool = False,
        *,
        slate: Slate | EllipsisType | None = ...,
        out_of_order: bool = False,
        interaction: Interaction = _ONE_ARM,
        known: PyTree = None,
    ) -> None:
        if slate is None:
            interaction = _ONE_ARM if isinstance(interaction, Slate) else interaction
        elif slate is not ...:
            interaction = checks.instance("spec.slate", slate, Slate, "Slate(3)")
        checks.instance("spec.interaction", interaction, Interaction, "Slate(3), or an instance of your own subclass")
        values = arms, contexts, features, per_arm, boolean, rewards, masked, backlog, constant, out_of_order
        known = np.asarray(known) if isinstance(known, list) else known
        vars(self).update(zip(self.__dataclass_fields__, (*values, interaction, known), strict=True))

    @property
    def slate(self) -> Slate | MaybeNone:
        """The interaction if it is a `Slate`, and otherwise `None`."""
        return self.interaction if isinstance(self.interaction, Slate) else None


def _knowing(spec: Spec, known: PyTree) -> Spec:
    if known is spec.known:
        return spec
    changed = copy.copy(spec)
    vars(changed)["known"] = known
    return changed


jax.tree_util.register_pytree_with_keys(
    Spec,
    lambda spec: ([(jax.tree_util.GetAttrKey("known"), spec.known)], _knowing(spec, None)),
    lambda spec, children: _knowing(spec, *children),
)
