"""Metrics for best-arm identification: when a run stops, and how good its recommended arm is."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.engine import keys
from jaxbandit.engine.identification import check_one_best, recommended
from jaxbandit.engine.outcomes import outcome_of
from jaxbandit.metrics.counts import Pulls
from jaxbandit.protocols import Metric, Round, Snapshot, Spec, Step
from jaxbandit.typing import Key, PyTree, State


class RegretState(NamedTuple):
    """Each arm's number of pulls, what is kept of the latest round, and a random number that breaks ties."""

    pulls: Array
    round: tuple[Array, Array | None, PyTree]
    tie: Array


def _kept(round: Round) -> tuple[Array, Array | None, PyTree]:
    return round.means, round.features, round.info


class SimpleRegret(Metric):
    r"""The best mean minus the mean of the recommended arm. Its name is `"simple_regret"`.

    If arm $a$ has the mean $\mu_{t,a}$ in round $t$, and the learner then recommends the arm $J_t$, the value is

    $$\max_a \mu_{t,a} - \mu_{t,J_t}.$$

    A `jb.Identifier` can choose its recommendation. Any other learner recommends the arm that it has played most often.
    Ties are broken at random. With another interaction, the value is the regret of the action that has the recommended
    arm in every entry, or that has the top arms if they must be `distinct`. Lower values are better.

    The metric is refused if there is no single best arm: if the environment has contexts or features that change
    between rounds, or if no action of that form is a best one.
    """

    better = "lower"
    needs_same = ("means",)

    def init_from(self, spec: Spec, key: Key, round: Round) -> RegretState:
        check_one_best(spec, f"the metric {type(self).__name__}")
        return RegretState(jnp.zeros(spec.arms, jnp.int32), _kept(round), jax.random.uniform(key))

    def update(self, state: RegretState, step: Step) -> RegretState:
        return RegretState(Pulls().update(state.pulls, step), _kept(step.round), state.tie)

    def value(self, state: RegretState, run: Snapshot) -> Array:
        rules, (means, features, info) = run.spec.interaction, state.round
        arms = recommended(run.learner, run.spec, run.state, run.t, state.pulls, state.tie)
        expected, key = Round(means, means, features=features, info=info), keys.round_key(0, keys.ENVIRONMENT, run.t)

        def regret_of(arms: Array) -> Array:
            return outcome_of(rules, expected, jnp.broadcast_to(arms, rules.shape), key).regret

        regret = regret_of(arms)
        valid = (arms >= 0).all() & (rules.negative_regret | (regret >= 0))
        if rules.shape and not rules.distinct:  # if players collide, for example, every recommendation would be wrong
            valid &= (lax.map(regret_of, jnp.arange(run.spec.arms, dtype=jnp.int32)) <= 0).any()
        return nan_unless(valid, regret)


class Error(SimpleRegret):
    """1 if the recommended arm does not have the best mean, and otherwise 0. Its name is `"error"`.

    It is 1 exactly when `SimpleRegret` is positive, and has the same limits. Its mean over the seeds estimates the
    probability of an error. Lower values are better.
    """

    def value(self, state: RegretState, run: Snapshot) -> Array:
        return jnp.sign(jnp.maximum(super().value(state, run), 0))


class Stopped(Metric):
    """1 once the learner has stopped, and otherwise 0. Its name is `"stopped"`.

    It is recorded automatically for a learner that has a stopping rule. Higher values are better.
    """

    better = "higher"
    needs_same = ()

    def value(self, state: State, run: Snapshot) -> Array:
        return run.stopped


class StoppingTime(Metric):
    """The number of rounds played until the learner stopped. Its name is `"stopping_time"`.

    While a run has not stopped, the value is the current round, which is only a lower bound on the stopping time. For
    this reason, `"stopped"` is always recorded too. You get a warning if a run reaches the horizon without stopping.
    It is recorded automatically for a learner that has a stopping rule. Lower values are better.
    """

    better = "lower"
    needs_same = ()

    def value(self, state: State, run: Snapshot) -> Array:
        return run.t


class Ended(Metric):
    """1 once the environment has ended the run, and otherwise 0. Its name is `"ended"`.

    It is recorded automatically for an environment that has `should_stop`. You get a warning if a run reaches the
    horizon first.
    """

    needs_same = ()

    def value(self, state: State, run: Snapshot) -> Array:
        return run.ended


class Length(Metric):
    """The number of rounds played. Its name is `"length"`. It is recorded automatically together with `"ended"`."""

    needs_same = ()

    def value(self, state: State, run: Snapshot) -> Array:
        return run.t
