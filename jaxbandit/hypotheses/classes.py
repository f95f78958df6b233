"""The built-in hypothesis classes."""

import itertools
import math
import reprlib
from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import static
from jaxbandit.core.ranges import bounded
from jaxbandit.hypotheses import expressions
from jaxbandit.hypotheses.base import HypothesisClass, Names, check_listable, feature_names
from jaxbandit.typing import ArrayLike, PyTree


def _agreement(signs: Array, x: Array) -> Array:
    """The number of a conjunction's literals that are true on x, minus the number that are false."""
    return jnp.dot(jnp.asarray(signs, float), 2 * jnp.asarray(x, float) - 1)


class Conjunctions(HypothesisClass):
    r"""All ANDs of a fixed number of different Boolean features, each plain or negated.

    With $k$ literals and $n$ features, there are $\binom{n}{k} 2^k$ members. A member is a vector with one entry per
    feature: 1 for a plain feature, -1 for a negated one, and 0 for an unused one.

    Args:
        literals: The number $k$ of features in each rule, at least 1.

    Examples:
        >>> from jaxbandit import hypotheses
        >>> hypotheses.Conjunctions(2).size(10)
        180
        >>> hypotheses.Conjunctions(2).rule([1, 0, 0, -1])
        'x1 AND NOT x4'
    """

    literals: int = bounded(default=2, at_least=1, static=True)

    def size(self, features: int) -> int:
        return math.comb(features, self.literals) * 2**self.literals

    def members(self, features: int) -> np.ndarray:
        check_listable(self, features)
        members = np.zeros((self.size(features), features), jnp.result_type(float))
        variables = itertools.combinations(range(features), self.literals)
        signs = itertools.product((1, -1), repeat=self.literals)
        for member, (chosen, sign) in zip(members, itertools.product(variables, signs), strict=True):
            member[list(chosen)] = sign
        return members

    def holds(self, member: Array, x: Array) -> Array:
        return _agreement(member, x) == self.literals

    def _member_size(self, features: int) -> int:
        return features

    def rule(self, member: PyTree, names: Names = None) -> str:
        signs = np.asarray(member)
        named = zip(signs, feature_names(names, len(signs)), strict=True)
        return " AND ".join(name if sign > 0 else f"NOT {name}" for sign, name in named if sign)


class DNF(HypothesisClass):
    """Formulas in disjunctive normal form: ORs of a few different conjunctions of Boolean features.

    If `literals` is the number of features, this is the class known as $k$-term DNF. `size` counts formulas, and some
    formulas are equivalent. A member has one row per term, encoded as in `Conjunctions`. A formula with fewer terms
    repeats one of them.

    Args:
        terms: The largest number of conjunctions in a formula, at least 1.
        literals: The largest number of features in a conjunction, at least 1.

    Examples:
        >>> from jaxbandit import hypotheses
        >>> hypotheses.DNF(2, 2).size(10)
        20100
    """

    terms: int = bounded(default=2, at_least=1, static=True)
    literals: int = bounded(default=2, at_least=1, static=True)

    def _term_classes(self, features: int) -> list[Conjunctions]:
        return [Conjunctions(length) for length in range(1, min(self.literals, features) + 1)]

    def size(self, features: int) -> int:
        choices = sum(kind.size(features) for kind in self._term_classes(features))
        return sum(math.comb(choices, terms) for terms in range(1, min(self.terms, choices) + 1))

    def members(self, features: int) -> np.ndarray:
        check_listable(self, features)
        choices = np.concatenate([kind.members(features) for kind in self._term_classes(features)])
        longest = min(self.terms, len(choices))
        formulas = [
            chosen + chosen[:1] * (longest - terms)
            for terms in range(1, longest + 1)
            for chosen in itertools.combinations(range(len(choices)), terms)
        ]
        return choices[np.array(formulas)]

    def holds(self, member: Array, x: Array) -> Array:
        return jnp.any(_agreement(member, x) == jnp.abs(member).sum(axis=1, dtype=float))

    def _member_size(self, features: int) -> int:
        choices = sum(kind.size(features) for kind in self._term_classes(features))
        return min(self.terms, choices) * features

    def rule(self, member: PyTree, names: Names = None) -> str:
        terms = np.array(list(dict.fromkeys(map(tuple, np.asarray(member)))))
        lengths = np.abs(terms).sum(axis=1)
        # A term that has all the literals of another adds nothing to the OR.
        needed = (terms @ terms.T == lengths).sum(axis=1) == 1
        texts = [Conjunctions().rule(term, names) for term in terms[needed]]
        bracketed = (lengths[needed] > 1) & (len(texts) > 1)
        return " OR ".join(f"({text})" if bracket else text for text, bracket in zip(texts, bracketed, strict=True))


class Stumps(HypothesisClass):
    r"""Rules that compare one real feature with a threshold.

    The rules are $x_i > \theta_{ij}$, for every feature $i$ and each of its thresholds $j$. A member is a pair: a mask
    that marks its feature, and its threshold.

    Args:
        thresholds: The thresholds $\theta$, of shape (features, cuts). A single list is used for every feature.

    Examples:
        >>> from jaxbandit import hypotheses
        >>> hypotheses.Stumps([0.25, 0.5]).rule(([False, True], 0.5), ["age", "dose"])
        'dose > 0.5'
    """

    thresholds: ArrayLike

    boolean = False

    def __post_init__(self) -> None:
        axes = ("features", "cuts") if checks.ndim(self.thresholds) > 1 else ("cuts",)
        self.set_fields(thresholds=checks.array("thresholds", self.thresholds, axes))

    @classmethod
    def at_quantiles(cls, x: ArrayLike, cuts: int = 9) -> Self:
        """Stumps whose thresholds divide each column of `x` into `cuts + 1` parts with equally many rows."""
        levels = np.linspace(0, 1, checks.integer("cuts", cuts) + 2)[1:-1]
        return cls(np.quantile(checks.array("x", x, ("rows", "features")), levels, axis=0).T)

    def size(self, features: int) -> int:
        *rows, cuts = np.shape(self.thresholds)
        if rows and rows[0] != features:
            raise ValueError(f"thresholds must have a row for each of {features} features, got {rows[0]}")
        return features * cuts

    def members(self, features: int) -> tuple[np.ndarray, Array]:
        check_listable(self, features)
        cuts = np.shape(self.thresholds)[-1]
        thresholds = jnp.broadcast_to(jnp.asarray(self.thresholds, float), (features, cuts))
        return np.eye(features, dtype=bool).repeat(cuts, axis=0), thresholds.ravel()

    def holds(self, member: tuple[Array, Array], x: Array) -> Array:
        if len(x) != len(member[0]):
            raise ValueError(f"x must have the {len(member[0])} features that this stump was made for, got {len(x)}")
        return x[jnp.argmax(member[0])] > member[1]

    def _member_size(self, features: int) -> int:
        return features // 4 + 1  # its mask takes a byte per feature

    def rule(self, member: PyTree, names: Names = None) -> str:
        name = feature_names(names, len(member[0]))[np.argmax(member[0])]
        return f"{name} > {jnp.result_type(float).type(member[1])!s}"


class Rules(HypothesisClass):
    """A class made from your own list of rules.

    A member is a position in the list.

    Args:
        rules: One or more rules. Each is text such as `"x1 AND NOT (x2 OR xn)"`, or a JAX function from one input to a
            Boolean. Text needs Boolean features, and `xn` is the last feature. A function is printed as its name.

    Examples:
        >>> from jaxbandit import hypotheses
        >>> hypotheses.Rules(["x1", "x1 OR NOT xn"]).rule(1, ["new", "paid", "mobile"])
        'new OR NOT mobile'
    """

    rules: Sequence[str | expressions.Predicate] = static()

    def __post_init__(self) -> None:
        if not isinstance(self.rules, list | tuple):
            raise TypeError(f"rules must be a list, such as ['x1', 'x1 AND x2'], got {reprlib.repr(self.rules)}")
        if not self.rules:
            raise ValueError("rules must contain at least one rule, got none")
        self._functions(checks.INT32_MAX)  # report malformed text now, before the number of features is known

    def _functions(self, features: int) -> list[expressions.Predicate]:
        return [expressions.as_function("rules", rule, features) for rule in self.rules]

    @property
    def boolean(self) -> bool:
        return any(isinstance(rule, str) for rule in self.rules)

    def size(self, features: int) -> int:
        return len(self._functions(features))

    def members(self, features: int) -> np.ndarray:
        check_listable(self, features)
        return np.arange(len(self.rules), dtype=np.int32)

    def holds(self, member: Array, x: Array) -> Array:
        return jnp.stack([function(x) for function in self._functions(len(x))])[member]

    def rule(self, member: PyTree, names: Names = None) -> str:
        chosen = self.rules[int(member)]
        if isinstance(chosen, str):
            return chosen if names is None else expressions.renamed(chosen, feature_names(names, len(names)))
        name = getattr(chosen, "__name__", "")
        return name if name.isidentifier() else f"rules[{int(member)}]"
