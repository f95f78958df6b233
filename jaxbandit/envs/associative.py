"""The associative bandit problem of Strehl et al. (2006)."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.component import Component, derived, static
from jaxbandit.engine import keys
from jaxbandit.envs import rounding
from jaxbandit.envs.boolean_inputs import as_probabilities, checked_inputs, checked_ones, packed
from jaxbandit.hypotheses import HypothesisClass, answers, expressions
from jaxbandit.hypotheses.base import MAX_MEMBERS, check_listable
from jaxbandit.protocols import Environment, Round, Spec
from jaxbandit.sampling.bits import cumulative_edges, weighted_index_from_bits
from jaxbandit.typing import ArrayLike, Key, PyTree

MAX_LISTED_BITS = 16

Target: TypeAlias = str | Callable[[Array], Array] | HypothesisClass


class _Member(Component):
    """One member of a hypothesis class, used as a target. It prints as its rule."""

    hypotheses: HypothesisClass
    member: PyTree

    def __repr__(self) -> str:
        return repr(self.hypotheses.rule(self.member))


class Associative(Environment):
    r"""A contextual bandit with Boolean inputs, in which a hidden rule selects each arm's chance of paying.

    Each round draws an input $x \in \{0, 1\}^n$. Arm $a$ has a hidden Boolean rule $h_a$, called its *target*, and two
    payoffs $p_{a,0}$ and $p_{a,1}$. It pays 1 with probability $p_{a,\,h_a(x)}$, and otherwise 0. The learner sees $x$
    as `obs.features`. With at most 16 bits, it also sees $x$ as `obs.context`, which is the number whose lowest bit is
    $x_1$.

    The defaults are the experiment of Strehl et al., in which all inputs are equally likely.

    Args:
        bits: The length $n$ of an input.
        targets: One target for all arms, or a list with one per arm. A target is text such as
            `"x1 AND NOT (x2 OR xn)"`, a JAX function, or a hypothesis class, from which each seed draws a member. A
            function receives the bits as floats, 0 or 1, and returns a Boolean, as `lambda x: x[0] + x[1] == 1` does.
        payoffs: The probabilities $p_{a,0}$ and $p_{a,1}$, of shape `(arms, 2)`. The first applies where the target is
            false, and the second where it is true.
        ones: The probability that a bit is 1, if the bits are independent. Give one number, or one per bit. It cannot
            be combined with `inputs` or `weights`.
        inputs: For any other distribution, the rows that $x$ is drawn from, or a JAX function that takes a key and
            returns `bits` Booleans.
        weights: The relative frequency of each row of `inputs`. Without `inputs`, that of each context.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Associative(2, "x1 AND x2", payoffs=[[0.75, 0.25], [0.5, 1.0]])
        >>> env.expected_return()  # the best arm has the mean 0.75 on three inputs, and 1 on the fourth
        0.8125

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), Experience-efficient learning in associative bandit problems,
        ICML.

        Sutton and Barto (2018),
        [Reinforcement Learning: An Introduction](http://incompleteideas.net/book/the-book-2nd.html), section 2.9.
    """

    bits: int = static(default=4)
    targets: Target | Sequence[Target] = static(default="x1 AND xn")
    payoffs: ArrayLike = ((0.8, 0.5), (0.6, 0.9))
    ones: ArrayLike | None = None
    inputs: ArrayLike | Callable[[Key], Array] | None = None
    weights: ArrayLike | None = None
    edges: Array | None = derived()

    def __post_init__(self) -> None:
        self.set_fields(bits=checks.size("bits", self.bits))
        payoffs = checks.array("payoffs", self.payoffs, ("arms", "2"), 0, 1)
        self.set_fields(payoffs=payoffs)
        if payoffs.shape[1] != 2:
            raise ValueError(f"payoffs must have shape (arms, 2), got shape {payoffs.shape}")
        rounding.check_gaps("payoffs", payoffs.T)
        for target in self._targets:
            self._check_target(target)
        if isinstance(self.targets, list | tuple) and len(self.targets) != self._arms:
            raise ValueError(f"targets must be one rule, or one for each of the {self._arms} arms, got {self.targets}")
        if self.ones is not None and (self.inputs is not None or self.weights is not None):
            raise ValueError("ones describes independent bits, so it cannot be given with inputs or weights")
        self.set_fields(
            ones=checked_ones(self.ones, self.bits), inputs=checked_inputs(self.inputs, self.bits), edges=None
        )
        if self.weights is not None:
            self.set_fields(weights=self._checked_weights())
            self.set_fields(edges=cumulative_edges(self.weights))

    @property
    def _arms(self) -> int:
        return np.shape(self.payoffs)[0]

    @property
    def _targets(self) -> tuple[object, ...]:
        """One target per arm, or one for all arms."""
        return tuple(self.targets) if isinstance(self.targets, list | tuple) else (self.targets,)

    @property
    def _is_random(self) -> bool:
        return any(isinstance(target, HypothesisClass) for target in self._targets)

    def _check_target(self, target: object) -> None:
        if isinstance(target, type) and issubclass(target, HypothesisClass):
            checks.instance("targets", target, HypothesisClass, "hypotheses.Conjunctions(2)")
        if isinstance(target, HypothesisClass):
            if (size := target.size(self.bits)) > MAX_MEMBERS:
                raise ValueError(
                    f"targets can be drawn from at most {MAX_MEMBERS:,} members, but {target} has {size:,} "
                    f"on {self.bits} bits"
                )
            check_listable(target, self.bits)
            with jax.ensure_compile_time_eval():
                target._try_holds(answers.trial_inputs(self.spec))
        elif not isinstance(target, _Member):
            expressions.as_function("targets", target, self.bits)

    def _checked_weights(self) -> np.ndarray:
        weights, rows = checks.array("weights", self.weights, ("inputs",), 0), len(self._rows())
        total = None if checks.is_traced(weights) else weights.sum()
        if len(weights) != rows or total == 0:
            raise ValueError(
                f"weights must have an entry for each of the {rows:,} inputs and a positive sum, "
                f"got {len(weights):,}{'' if total is None else f' with sum {total:g}'}"
            )
        return weights

    def _rows(self) -> np.ndarray:
        if callable(self.inputs):
            raise ValueError("inputs drawn by a function cannot be listed or weighted; give inputs as rows")
        if self.inputs is not None:
            rows: Array = self.inputs
            return rows
        if self.bits > MAX_LISTED_BITS:
            raise ValueError(
                f"the 2^{self.bits} inputs cannot be listed; bits must be at most {MAX_LISTED_BITS}, "
                "or inputs must be given as rows"
            )
        return (np.arange(2**self.bits)[:, None] >> np.arange(self.bits) & 1).astype(float)

    @property
    def spec(self) -> Spec:
        contexts = 2**self.bits if self.bits <= MAX_LISTED_BITS else None
        return Spec(self._arms, contexts, self.bits, boolean=True, rewards=(0.0, 1.0))

    def init(self, key: Key) -> tuple[PyTree, ...]:
        if not self._is_random:
            return ()

        def member(position: int, target: object) -> PyTree:
            if not isinstance(target, HypothesisClass):
                return None
            index = jax.random.randint(jax.random.fold_in(key, position), (), 0, target.size(self.bits), jnp.int32)
            return jax.tree.map(lambda leaf: jnp.asarray(leaf)[index], target.members(self.bits))

        return tuple(member(position, target) for position, target in enumerate(self._targets))

    def for_seed(self, seed: int) -> "Associative":
        """Return this environment with the targets that `seed` draws. On that seed, both play the same rounds.

        If a target is a hypothesis class, call this before `means` or `expected_return`.

        Examples:
            >>> import jaxbandit as jb
            >>> env = jb.envs.Associative(targets=jb.hypotheses.Conjunctions(2))
            >>> round(env.for_seed(0).expected_return(), 6)
            0.825
        """
        seed = checks.integer("seed", seed, 0, 2**32 - 1)
        if not self._is_random:
            return self
        with jax.ensure_compile_time_eval():
            members = self.init(keys.round_key(np.uint32(seed), keys.ENVIRONMENT, 0))
        targets = self._fixed(jax.tree.map(np.asarray, members))
        return self.replace(targets=targets if isinstance(self.targets, list | tuple) else targets[0])

    def _fixed(self, members: tuple[PyTree, ...]) -> tuple[object, ...]:
        """The targets, with the `members` that `init` drew in place of the classes."""
        return tuple(
            _Member(target, member) if isinstance(target, HypothesisClass) else target
            for target, member in zip(self._targets, members, strict=True)
        )

    def _holds(self, x: Array, targets: tuple[object, ...] | None = None) -> Array:
        """The value of each arm's target on `x`, in the form that `answers.ask` gives."""

        def answer(target: object) -> Array:
            if isinstance(target, HypothesisClass):
                raise ValueError(f"each seed draws its own target from {target}; call for_seed(seed) first")
            if isinstance(target, _Member):
                return answers.ask(target.hypotheses, target.member, jnp.asarray(x, float))
            return expressions.as_function("targets", target, self.bits)(x)

        found = [answer(target) for target in targets or self._targets]
        kind = bool if all(one.dtype == bool for one in found) else float
        return jnp.broadcast_to(jnp.stack([one.astype(kind) for one in found]), (self._arms,))

    def _means(self, holds: Array) -> Array:
        payoffs: Array = self.payoffs
        return answers.guarded(holds, jnp.where(holds.astype(bool), payoffs[:, 1], payoffs[:, 0]))

    def means(self, x: Array) -> Array:
        """Give each arm's probability of paying 1 on the input `x`."""
        return self._means(self._holds(x))

    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """List every input with its probability. This needs `inputs` to be rows, or else at most 16 bits.

        Returns:
            The inputs as rows, and the probability of each. The order is that of `inputs`, or else of the contexts.
        """
        rows = self._rows()
        if self.ones is not None:
            return rows, np.where(rows, self.ones, np.subtract(1, self.ones)).prod(axis=1)
        weights = np.ones(len(rows)) if self.weights is None else np.asarray(self.weights)
        return rows, weights / weights.sum()

    def expected_return(self, policy: ArrayLike | Callable[[Array], ArrayLike] | None = None) -> float:
        """Compute the exact mean reward of a policy. This is equation 1 of the paper.

        Args:
            policy: A JAX function that takes one input, and returns an arm or one probability per arm. It can also be
                a table of those results, in the order of `distribution`. By default, it is the best policy.

        Examples:
            >>> import jaxbandit as jb
            >>> env = jb.envs.Associative()
            >>> round(env.expected_return(), 6), round(env.expected_return(lambda x: 0), 6)
            (0.825, 0.725)
        """
        rows, chances = self.distribution()
        x = jnp.asarray(rows, float)
        holds = np.asarray(jax.vmap(self._holds)(x))
        if np.isnan(holds).any():
            self._holds(x[np.isnan(holds).any(axis=1).argmax()])  # outside vmap, this raises an error
        payoffs = np.asarray(self.payoffs)
        means = np.where(holds, payoffs[:, 1], payoffs[:, 0])
        if policy is None:
            return float(chances @ means.max(axis=1))
        choices = jax.vmap(lambda row: jnp.asarray(policy(row)))(x) if callable(policy) else policy
        return float(chances @ (as_probabilities(choices, *means.shape) * means).sum(axis=1))

    def draw(self, t: Array, key: Key) -> tuple[Array, Array]:
        if self.ones is None and self.inputs is None and self.weights is None:
            words = jax.random.bits(key, (1 + -(-self.bits // 32),), jnp.uint32)
            return words[1:], sampling.uniform_from_bits(words[0])
        input_key, reward_key = jax.random.split(key)
        return self._draw_words(input_key), sampling.uniform_from_bits(jax.random.bits(reward_key, dtype=jnp.uint32))

    def _draw_words(self, key: Key) -> Array:
        """Draw an input from a distribution that is not uniform, and pack it into words of 32 bits."""
        if self.ones is not None:
            return packed(jax.random.uniform(key, (self.bits,), float) < self.ones)
        if callable(self.inputs):
            return packed(jnp.asarray(self.inputs(key)))
        word = jax.random.bits(key, (), jnp.uint32)
        if self.weights is None:
            row = sampling.index_from_bits(word, len(self._rows()))
        else:
            row = weighted_index_from_bits(word, self.edges)
        return row.astype(jnp.uint32)[None] if self.inputs is None else packed(jnp.asarray(self.inputs)[row])

    def round(self, state: tuple[PyTree, ...], t: Array, noise: tuple[Array, Array]) -> Round:
        words, u = noise
        x = ((words[:, None] >> np.arange(32, dtype=np.uint32)[None, : self.bits]) & 1).reshape(-1)[: self.bits]
        features = x.astype(float)
        context = words[0] % 2**self.bits if self.bits <= MAX_LISTED_BITS else None
        means = self._means(self._holds(features, self._fixed(state))) if self._is_random else self.means(features)
        return Round(means, u < means, context, features)
