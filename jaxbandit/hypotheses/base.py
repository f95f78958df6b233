"""The base of hypothesis classes, and the closure of a class under complement."""

import abc
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import Component
from jaxbandit.hypotheses import answers
from jaxbandit.protocols import Spec
from jaxbandit.typing import ArrayLike, PyTree

MAX_MEMBERS = 100_000
MAX_NUMBERS = 2**28  # in the table of all members: 1 GiB in float32
_TRIAL_MEMBERS = 256

Names = Sequence[str] | None


class HypothesisClass(Component, abc.ABC):
    """The base class for a finite set of yes-or-no rules over features.

    Each rule is a *member* of the class, and is described by a few arrays of parameters. To define your own class,
    write `size`, `members` and `holds`. Write `rule` too for readable output, and set `boolean = False` if the rules
    accept real features.

    A class with more than 100,000 members cannot be listed, and using it raises an error that gives its size. The same
    holds for a built-in class whose members would take more than 1 GiB in float32.
    """

    @property
    def boolean(self) -> bool:
        """Whether the rules make sense only on features that are 0 or 1."""
        return True

    @abc.abstractmethod
    def size(self, features: int) -> int:
        """The number of members on inputs with this many `features`, computed without listing them."""

    @abc.abstractmethod
    def members(self, features: int) -> PyTree:
        """The parameters of all the members, stacked along the first axis."""

    @abc.abstractmethod
    def holds(self, member: PyTree, x: Array) -> Array:
        """Whether one `member` is true on one input `x`. The answer must be a Boolean, or 0 or 1."""

    def rule(self, member: PyTree, names: Names = None) -> str:
        """One member as text, with the given `names` in place of x1, x2 and so on."""
        return f"{type(self).__name__} member {jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), member)}"

    def _member_size(self, features: int) -> int:
        """The number of parameters of one member, or 1 if it is not known without listing the members."""
        return 1

    def _try_holds(self, tables: Iterable[ArrayLike]) -> None:
        """Raise an error if `holds` gives an invalid answer on every one of these tables of inputs."""

        def some_members(x: Array) -> PyTree:
            members = self.members(x.shape[1])
            return jax.tree.map(lambda leaf: leaf[:: -(-len(leaf) // _TRIAL_MEMBERS)], members)

        if not answers.is_built_in(self):
            answers.try_holds(self, some_members, tables)


def check_listable(hypotheses: HypothesisClass, features: int) -> None:
    """Refuse a class with no member, or with too many members to try one by one."""
    size = hypotheses.size(features)
    if not size:
        raise ValueError(f"{hypotheses} has no member on {features} feature(s); use more features")
    if size > MAX_MEMBERS:
        raise ValueError(
            f"{hypotheses} has {size:,} members on {features} features, but at most {MAX_MEMBERS:,} can be listed. "
            "Use a smaller class, or prediction.CostSensitive(prediction.Network()), which needs no list."
        )
    if (numbers := size * hypotheses._member_size(features)) > MAX_NUMBERS:
        raise ValueError(
            f"listing the {size:,} members of {hypotheses} on {features:,} features takes {numbers:,} numbers, but "
            f"at most {MAX_NUMBERS:,} are allowed. Use fewer features or a smaller class."
        )


def check_problem(hypotheses: HypothesisClass, spec: Spec) -> None:
    """Raise an error if the class does not accept the problem's features, or is too large to list on them."""
    if hypotheses.boolean and not spec.boolean:
        raise ValueError(
            f"{hypotheses} needs Boolean features, each 0 or 1, but got other numbers. "
            "For real features, use hypotheses.Stumps."
        )
    check_listable(hypotheses, spec.features or 0)


def feature_names(names: Names, features: int) -> list[str]:
    """`names`, checked to have one name per feature. `None` gives x1, x2 and so on."""
    if names is None:
        return [f"x{index + 1}" for index in range(features)]
    if isinstance(names, str):
        raise TypeError(f"names must be a list with a name for each feature, got {names!r}")
    if len(names) != features:
        raise ValueError(f"names must have one name for each of the {features} features, got {len(names)}")
    return [str(name) for name in names]


class WithComplements(HypothesisClass):
    """The members of another class, and their negations.

    A member is a pair: the original member, and whether it is negated.

    Args:
        hypotheses: The original class.

    Examples:
        >>> from jaxbandit import hypotheses
        >>> both = hypotheses.WithComplements(hypotheses.Conjunctions(2))
        >>> both.size(10), both.rule(([1, 1, 0], True))
        (360, 'NOT (x1 AND x2)')
    """

    hypotheses: HypothesisClass

    def __post_init__(self) -> None:
        checks.instance("hypotheses", self.hypotheses, HypothesisClass, "hypotheses.Conjunctions(2)")

    @property
    def boolean(self) -> bool:
        return self.hypotheses.boolean

    def size(self, features: int) -> int:
        return 2 * self.hypotheses.size(features)

    def members(self, features: int) -> tuple[PyTree, np.ndarray]:
        check_listable(self, features)
        twice = jax.tree.map(lambda leaf: jnp.concatenate([leaf, leaf]), self.hypotheses.members(features))
        return twice, np.repeat([False, True], self.hypotheses.size(features))

    def holds(self, member: tuple[PyTree, Array], x: Array) -> Array:
        answer = answers.ask(self.hypotheses, member[0], x)
        return jnp.logical_xor(answer, member[1]) if answer.dtype == bool else jnp.where(member[1], 1 - answer, answer)

    def _member_size(self, features: int) -> int:
        return self.hypotheses._member_size(features)

    def _try_holds(self, tables: Iterable[ArrayLike]) -> None:
        if answers.is_built_in(self):
            self.hypotheses._try_holds(tables)
        else:
            super()._try_holds(tables)

    def rule(self, member: tuple[PyTree, Array], names: Names = None) -> str:
        text = self.hypotheses.rule(member[0], names)
        return f"NOT ({text})" if member[1] else text
