"""What a finite class of hypotheses must do, and its closure under complement."""

import abc
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import Component
from jaxbandit.core.records import Spec
from jaxbandit.hypotheses import answers

MAX_MEMBERS = 100_000
MAX_NUMBERS = 2**28  # in the table of all members: 1 GiB in float32
_TRIAL_MEMBERS = 256

Names = Sequence[str] | None


class HypothesisClass(Component, abc.ABC):
    """A finite set of rules. Each member is a few arrays of parameters. Write `size`, `members` and `holds`."""

    @property
    def boolean(self) -> bool:
        """Whether the rules make sense only on features that are 0 or 1."""
        return True

    @abc.abstractmethod
    def size(self, features: int) -> int:
        """The number of members, found without listing them."""

    @abc.abstractmethod
    def members(self, features: int) -> Any:
        """Every member's parameters, along a leading axis."""

    @abc.abstractmethod
    def holds(self, member: Any, x: Array) -> Array:
        """Whether one member is true of one input: a Boolean, or 0 or 1."""

    def rule(self, member: Any, names: Names = None) -> str:
        """One member as text, with the features' `names` in place of x1, x2, ..."""
        return f"{type(self).__name__} member {jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), member)}"

    def _member_size(self, features: int) -> int:
        """How many numbers a member has, where that is known without listing them."""
        return 1

    def _try_holds(self, tables: Iterable[Any]) -> None:
        """Refuse a `holds` that answers neither yes nor no on each of `tables` of inputs."""

        def some_members(x: Array) -> Any:
            members = self.members(x.shape[1])
            return jax.tree.map(lambda leaf: leaf[:: -(-len(leaf) // _TRIAL_MEMBERS)], members)

        if not answers.is_built_in(self):
            answers.try_holds(self, some_members, tables)


def check_listable(hypotheses: HypothesisClass, features: int) -> None:
    """Refuse a class with no member, or with too many to try one by one."""
    size = hypotheses.size(features)
    if not size:
        raise ValueError(f"{hypotheses} has no member on {features} feature(s); use more features")
    if size > MAX_MEMBERS:
        raise ValueError(
            f"{hypotheses} has {size:,} members on {features} features, but at most {MAX_MEMBERS:,} can be listed. "
            "Use a smaller class, or prediction.CostSensitive(prediction.Network()), which lists none."
        )
    if (numbers := size * hypotheses._member_size(features)) > MAX_NUMBERS:
        raise ValueError(
            f"listing the {size:,} members of {hypotheses} on {features:,} features takes {numbers:,} numbers, but "
            f"at most {MAX_NUMBERS:,} are allowed. Use fewer features or a smaller class."
        )


def check_problem(hypotheses: HypothesisClass, spec: Spec) -> None:
    """Refuse features that the class cannot read, or on which it cannot be listed."""
    if hypotheses.boolean and not spec.boolean:
        raise ValueError(
            f"{hypotheses} needs Boolean features, each 0 or 1; these are real. hypotheses.Stumps reads real ones."
        )
    check_listable(hypotheses, spec.features or 0)


def feature_names(names: Names, features: int) -> list[str]:
    """`names`, if there is one for each feature; by default x1, x2, ..."""
    if names is None:
        return [f"x{index + 1}" for index in range(features)]
    if isinstance(names, str):
        raise TypeError(f"names must be a list with a name for each feature, got {names!r}")
    if len(names) != features:
        raise ValueError(f"names must have one name for each of the {features} features, got {len(names)}")
    return [str(name) for name in names]


class WithComplements(HypothesisClass):
    """Every member of `hypotheses`, and its negation. A member is a pair: the original, and whether it is negated."""

    hypotheses: HypothesisClass

    def __post_init__(self) -> None:
        checks.instance("hypotheses", self.hypotheses, HypothesisClass, "hypotheses.Conjunctions(2)")

    @property
    def boolean(self) -> bool:
        return self.hypotheses.boolean

    def size(self, features: int) -> int:
        return 2 * self.hypotheses.size(features)

    def members(self, features: int) -> tuple[Any, np.ndarray]:
        check_listable(self, features)
        twice = jax.tree.map(lambda leaf: jnp.concatenate([leaf, leaf]), self.hypotheses.members(features))
        return twice, np.repeat([False, True], self.hypotheses.size(features))

    def holds(self, member: tuple[Any, Array], x: Array) -> Array:
        answer = answers.ask(self.hypotheses, member[0], x)
        return jnp.logical_xor(answer, member[1]) if answer.dtype == bool else jnp.where(member[1], 1 - answer, answer)

    def _member_size(self, features: int) -> int:
        return self.hypotheses._member_size(features)

    def _try_holds(self, tables: Iterable[Any]) -> None:
        if answers.is_built_in(self):
            self.hypotheses._try_holds(tables)
        else:
            super()._try_holds(tables)

    def rule(self, member: tuple[Any, Array], names: Names = None) -> str:
        text = self.hypotheses.rule(member[0], names)
        return f"NOT ({text})" if member[1] else text
