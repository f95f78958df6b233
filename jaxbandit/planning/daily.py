"""Turns any learner into a design that sets each variant's share of the traffic once per day."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit import sampling
from jaxbandit.core.arithmetic import divisor
from jaxbandit.engine import contract, rounds
from jaxbandit.engine.adapting import adapt
from jaxbandit.planning.counts import with_floor
from jaxbandit.planning.designs import DRAWS
from jaxbandit.protocols import Decision, Feedback, Learner, Observation, Spec
from jaxbandit.sampling.arms import is_arm
from jaxbandit.typing import Key, PyTree, State

# Steps of the golden ratio from a random start cover a day evenly, and do not synchronise with a learner that plays
# the arms in turn. A random number for each step would take longer to compile.
_GOLDEN = np.uint32(0x9E3779B9)


class DailyState(NamedTuple):
    """The learner's own `state`, the day's `shares`, a memo of the learner's for each arm, and the run's key."""

    state: State
    shares: Array
    memos: PyTree
    key: Key


class Daily(Learner):
    """Plays `learner` on a `Batched` environment. Each batch is one day, and the shares are fixed during it.

    A learner learns nothing during a batch, so it does not have to decide for each visitor. Instead, it makes `DRAWS`
    decisions, spread over the day. The shares are the mean of its probabilities. If it reports none, they are the
    frequencies of its actions.

    It still learns from every visitor. Its feedback has the day's shares as the probabilities, and one memo per arm
    and day. Its stopping rule, if it has one, is not used.
    """

    learner: Learner
    floor: float = 0.0
    spec: Spec = Spec(arms=0)  # `prepare` stores the spec here, because `update` does not receive it

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return self.replace(learner=adapt(self.learner, spec, horizon), spec=spec)

    @property
    def _visitors(self) -> int:
        return self.spec.backlog + 1

    def _next_day(self, state: State, key: Key, past: Array) -> tuple[Array, PyTree]:
        """The shares and the memos for the day that follows round `past`."""
        arms, offset = self.spec.arms, jax.random.key_data(key)[0]

        def ask(i: Array) -> tuple[Feedback, Array]:
            n = (past // self._visitors * DRAWS + i).astype(jnp.uint32)
            t = past + 1 + sampling.index_from_bits(offset + n * _GOLDEN, self._visitors)
            noise = self.learner.draw(self.spec, t, jax.random.fold_in(key, n))
            return rounds.decide(self.learner, self.spec, state, Observation(t), noise)

        def add(i: Array, totals: tuple[Array, Array, PyTree]) -> tuple[Array, Array, PyTree]:
            (valid, total, memos), (move, fault) = totals, ask(i)
            chosen = is_arm(move.action, arms)
            shares = chosen.astype(float) if move.probabilities is None else move.probabilities

            def keep(old: Array, new: Array) -> Array:  # an arm that only the floor plays gets the first memo
                return jnp.where((chosen | (i == 0)).reshape(arms, *[1] * jnp.ndim(new)), new, old)

            return valid & (fault == 0), total + shares, jax.tree.map(keep, memos, move.memo)

        memo = jax.eval_shape(ask, jnp.int32(0))[0].memo
        blank = jax.tree.map(lambda x: jnp.zeros((arms, *x.shape), x.dtype), memo)
        start = jnp.array(True), jnp.zeros(arms, float), blank
        valid, total, memos = lax.fori_loop(jnp.int32(0), jnp.int32(DRAWS), add, start)
        # Shares of 0 make `act` give an invalid action, which the engine reports. A day past the horizon has no `act`.
        return jnp.where(valid, with_floor(total / divisor(total.sum()), self.floor), 0), memos

    def init(self, spec: Spec, key: Key) -> DailyState:
        own, days = jax.random.split(key)
        state = contract.as_state(self.learner.init(spec, own))
        return DailyState(state, *self._next_day(state, days, jnp.int32(0)), days)

    def draw(self, spec: Spec, t: Array, key: Key) -> Array:
        return jax.random.uniform(key, dtype=float)

    def act(self, state: DailyState, obs: Observation, noise: Array) -> Decision:
        # Probabilities and a memo would wait in the queue of late feedback. The state keeps them until it is empty.
        return Decision(sampling.categorical(state.shares, noise))

    def update(self, state: DailyState, feedback: Feedback) -> DailyState:
        t, memo = feedback.obs.t, jax.tree.map(lambda memos: memos[feedback.action], state.memos)
        learnt = rounds.learn(self.learner, state.state, feedback._replace(probabilities=state.shares, memo=memo))
        last_visitor = t % self._visitors == 0
        shares, memos = lax.cond(last_visitor, lambda: self._next_day(learnt, state.key, t), lambda: state[1:3])
        return DailyState(learnt, shares, memos, state.key)
