"""Classes whose members can be listed."""

import itertools
import math
import reprlib
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.component import static
from jaxbandit.hypotheses import expressions
from jaxbandit.hypotheses.base import HypothesisClass, Names, check_listable, feature_names


def _agreement(signs: Array, x: Array) -> Array:
    """How many of a conjunction's literals are true of x, less how many are false."""
    return jnp.dot(jnp.asarray(signs, float), 2 * jnp.asarray(x, float) - 1)


class Conjunctions(HypothesisClass):
    """ANDs of exactly `literals` distinct variables, each plain or negated.

    A member has +1 for a plain variable, -1 for a negated one and 0 for the rest.

    >>> Conjunctions(2).size(10)
    180
    >>> Conjunctions(2).rule([1, 0, 0, -1])
    'x1 AND NOT x4'
    """

    literals: int = static(default=2)

    def __post_init__(self) -> None:
        self.set_fields(literals=checks.size("literals", self.literals))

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

    def rule(self, member: Any, names: Names = None) -> str:
        signs = np.asarray(member)
        named = zip(signs, feature_names(names, len(signs)), strict=True)
        return " AND ".join(name if sign > 0 else f"NOT {name}" for sign, name in named if sign)


class DNF(HypothesisClass):
    """ORs of up to `terms` different conjunctions, each of up to `literals` literals.

    With as many `literals` as features this is k-term DNF. The size counts formulas, and some are equivalent.
    A member has a row for each term, written as in `Conjunctions`; a shorter formula repeats a term.

    >>> DNF(2, 2).size(10)
    20100
    """

    terms: int = static(default=2)
    literals: int = static(default=2)

    def __post_init__(self) -> None:
        self.set_fields(terms=checks.size("terms", self.terms), literals=checks.size("literals", self.literals))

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

    def rule(self, member: Any, names: Names = None) -> str:
        terms = np.array(list(dict.fromkeys(map(tuple, np.asarray(member)))))
        lengths = np.abs(terms).sum(axis=1)
        # A term that has all the literals of another adds nothing to the OR.
        needed = (terms @ terms.T == lengths).sum(axis=1) == 1
        texts = [Conjunctions().rule(term, names) for term in terms[needed]]
        bracketed = (lengths[needed] > 1) & (len(texts) > 1)
        return " OR ".join(f"({text})" if bracket else text for text, bracket in zip(texts, bracketed, strict=True))


class Stumps(HypothesisClass):
    """The rules `x[i] > thresholds[i, j]` on real features. One row of `thresholds` serves every feature.

    A member is a pair: a mask that marks its feature, and its threshold.

    >>> Stumps([0.25, 0.5]).rule(([False, True], 0.5), ["age", "dose"])
    'dose > 0.5'
    """

    thresholds: Any

    boolean = False

    def __post_init__(self) -> None:
        axes = ("features", "cuts") if checks.ndim(self.thresholds) > 1 else ("cuts",)
        self.set_fields(thresholds=checks.array("thresholds", self.thresholds, axes))

    @classmethod
    def at_quantiles(cls, x: Any, cuts: int = 9) -> Self:
        """Stumps that cut each column of `x` into `cuts + 1` parts of equal count."""
        levels = np.linspace(0, 1, checks.integer("cuts", cuts) + 2)[1:-1]
        return cls(np.quantile(checks.array("x", x, ("rows", "features")), levels, axis=0).T)

    def size(self, features: int) -> int:
        if self.thresholds.ndim == 2 and len(self.thresholds) != features:
            raise ValueError(f"thresholds must have a row for each of {features} features, got {len(self.thresholds)}")
        return features * self.thresholds.shape[-1]

    def members(self, features: int) -> tuple[np.ndarray, Array]:
        check_listable(self, features)
        cuts = self.thresholds.shape[-1]
        thresholds = jnp.broadcast_to(jnp.asarray(self.thresholds, float), (features, cuts))
        return np.eye(features, dtype=bool).repeat(cuts, axis=0), thresholds.ravel()

    def holds(self, member: tuple[Array, Array], x: Array) -> Array:
        if len(x) != len(member[0]):
            raise ValueError(f"x must have the {len(member[0])} features that this stump was made for, got {len(x)}")
        return x[jnp.argmax(member[0])] > member[1]

    def _member_size(self, features: int) -> int:
        return features // 4 + 1  # its mask takes a byte per feature

    def rule(self, member: Any, names: Names = None) -> str:
        name = feature_names(names, len(member[0]))[np.argmax(member[0])]
        return f"{name} > {jnp.result_type(float).type(member[1])!s}"


class Rules(HypothesisClass):
    """Your own list of `rules`: each is text such as `"x1 AND NOT (x2 OR xn)"`, or a JAX function of x.

    Text needs Boolean features, and a function prints as its name. A member is a position in the list.

    >>> Rules(["x1", "x1 OR NOT xn"]).rule(1, ["new", "paid", "mobile"])
    'new OR NOT mobile'
    """

    rules: Any = static()

    def __post_init__(self) -> None:
        if not isinstance(self.rules, list | tuple):
            raise TypeError(f"rules must be a list, such as ['x1', 'x1 AND x2'], got {reprlib.repr(self.rules)}")
        if not self.rules:
            raise ValueError("rules must hold at least one rule, got none")
        self._functions(checks.INT32_MAX)  # malformed text need not wait for the number of features

    def _functions(self, features: int) -> list[Any]:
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

    def rule(self, member: Any, names: Names = None) -> str:
        chosen = self.rules[int(member)]
        if isinstance(chosen, str):
            return chosen if names is None else expressions.renamed(chosen, feature_names(names, len(names)))
        name = getattr(chosen, "__name__", "")
        return name if name.isidentifier() else f"rules[{int(member)}]"
