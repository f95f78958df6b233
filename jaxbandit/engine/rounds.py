"""One round of one run. Every way of running a learner calls `decide` and `learn`. `play` calls both."""

import collections
import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core.answers import where
from jaxbandit.engine import contract, delays, faults, identification, keys, outcomes
from jaxbandit.engine.faults import checks_probabilities as checks_probabilities
from jaxbandit.engine.keys import with_any_sampler
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.nesting import announces
from jaxbandit.engine.outcomes import Played
from jaxbandit.engine.setup import Setup
from jaxbandit.protocols import Environment, Feedback, Learner, Metric, Named, Observation, Round, Snapshot, Spec, Step
from jaxbandit.sampling.arms import NO_ARM
from jaxbandit.typing import Key, Noise, State

T = TypeVar("T")

ROUND = "jaxbandit_round"
"""The name of the scope that marks the work of every round, in a trace or a profile."""


class RunState(NamedTuple):
    """Everything that changes during a run.

    Attributes:
        learner: The learner's state.
        env: The environment's state.
        pending: The feedback that has not been revealed yet, or None if feedback is never delayed.
        metrics: The state of each metric.
        stopped: The round after which the learner or the environment ended the run, and 0 until then. None if
            neither can.
    """

    learner: State
    env: State
    pending: delays.Pending | None
    metrics: tuple[State, ...]
    stopped: Array | None = None


def _initial(init: Callable[[Key], State], key: Key) -> State:
    return contract.as_state(with_any_sampler(init, key))


def first_state(learner: Learner, spec: Spec, seed: keys.Seed) -> State:
    """The learner's state before the first round."""
    return _initial(functools.partial(learner.init, spec), keys.round_key(seed, keys.LEARNER, 0))


def learner_noise(learner: Learner, spec: Spec, seed: keys.Seed, t: Array, draw: Array | None = None) -> Noise:
    """The learner's noise for round `t`. If a round has many decisions, `draw` gives each one its own key."""
    key = keys.round_key(seed, keys.LEARNER, t if draw is None else draw)
    return with_any_sampler(learner.draw, spec, t, key)


@jax.named_scope(ROUND)
def decide(learner: Learner, spec: Spec, state: State, obs: Observation, noise: Noise) -> tuple[Feedback, Array]:
    """Ask the learner to act. Return the feedback without its reward, and the code of any fault."""
    with user_errors(learner):
        decision = with_any_sampler(learner.act, state, obs, noise)
    shape, advice = spec.interaction.shape, spec.interaction.other_learners
    action, probabilities, memo = contract.checked_decision(learner, spec.arms, shape, decision, advice)
    already_checked = getattr(learner.act, "checks_probabilities", False)
    fault = faults.decision_fault(spec, obs, action, None if already_checked else probabilities)
    if obs.context is not None:
        # This adds 0, but it makes the writes at this context wait for the reads that chose the action. Without that
        # order, XLA copies the learner's whole table in every round.
        obs = obs._replace(context=obs.context + jnp.minimum(action[(0,) * action.ndim] if action.ndim else action, 0))
    return Feedback(obs, action, None, probabilities, memo), fault


@jax.named_scope(ROUND)
def learn(learner: Learner, state: State, feedback: Feedback) -> State:
    """The learner's state after one round's feedback."""
    return contract.checked_state(learner, state, with_any_sampler(learner.update, state, feedback))


def draw(setup: Setup, t: Array) -> tuple[Noise, Noise]:
    """The environment's and the learner's noise for round `t`."""
    env_noise = with_any_sampler(setup.env.draw, t, keys.round_key(setup.seed, keys.ENVIRONMENT, t))
    return env_noise, learner_noise(setup.learner, setup.spec, setup.seed, t)


def announced(env: Environment, spec: Spec, state: State) -> Spec:
    """`spec` with what `env` announces from its first `state`."""
    if not announces(env) or (known := with_any_sampler(env.announce, state)) is None:
        return spec
    if spec.known is not None:
        raise ValueError(
            f"{where(env, 'announce')} gives the learner's init one `known`, but the spec gives its other methods "
            "another. Announce everything, and leave spec.known as None."
        )
    return dataclasses.replace(spec, known=contract.as_state(known))


def first_env_state(env: Environment, seed: keys.Seed) -> State:
    """The environment's state before the first round."""
    return _initial(env.init, keys.round_key(seed, keys.ENVIRONMENT, 0))


def _first_metric_state(setup: Setup, env: State, metric: Metric) -> State:
    key, t = keys.round_key(setup.seed, keys.LEARNER, keys.METRICS_ROUND), jnp.int32(1)
    if type(metric).init_from is Metric.init_from:  # an unused round would still be traced
        return _initial(functools.partial(metric.init, setup.spec), key)
    example = with_any_sampler(lambda env, noise: round_of(setup, env, t, noise), env, draw(setup, t)[0])
    return _initial(lambda key: metric.init_from(setup.spec, key, example), key)


def start(setup: Setup) -> RunState:
    """The state before the first round."""
    learner, env, spec, seed, metrics = setup
    own = first_env_state(env, seed)
    state = RunState(
        first_state(learner, announced(env, spec, own), seed),
        own,
        None,
        tuple(_first_metric_state(setup, own, metric) for metric in metrics.values()),
        jnp.int32(0) if setup.can_stop else None,
    )
    if not spec.backlog:
        return state
    first = jnp.int32(1)
    example = contract.as_state(_with_env_keys(_act, setup, state, first, draw(setup, first)).told)
    return state._replace(pending=delays.empty(spec, example))


def _with_env_keys(part: Callable[..., T], setup: Setup, state: RunState, t: Array, noise: tuple[Noise, Noise]) -> T:
    """Call `part` of a round so that the environment's `round` and `update` get the same kind of keys."""
    return with_any_sampler(lambda env, own: part(setup, state, env, t, (own, noise[1])), state.env, noise[0])


def round_of(setup: Setup, env: State, t: Array, noise: Noise) -> Round:
    """The checked round `t` of the environment, whose state is `env`."""
    return contract.checked_round(setup.env, setup.spec, setup.env.round(env, t, noise))


def _act(setup: Setup, state: RunState, env: State, t: Array, noise: tuple[Noise, Noise]) -> Played:
    this_round = round_of(setup, env, t, noise[0])
    obs = Observation(t, this_round.context, this_round.features, this_round.available)
    feedback, fault = decide(setup.learner, setup.spec, state.learner, obs, noise[1])
    return outcomes.played(setup, this_round, feedback, fault)


def stops(setup: Setup, state: RunState, t: Array) -> tuple[Array, Array]:
    """Whether the learner, and whether the environment, ends the run in `state`, after round `t`."""
    learner, env = setup[:2]
    stopped = ended = np.False_
    if identification.can_stop(learner):
        stopped = with_any_sampler(identification.should_stop, learner, setup.spec, state.learner, t)
    if env.can_stop:
        ended = contract.checked_answer(
            env, "should_stop", with_any_sampler(env.should_stop, state.env, t), (), "Boolean"
        )
    return stopped, ended


def causes(setup: Setup, state: RunState) -> tuple[Array, Array]:
    """Whether the learner has stopped, and whether the environment has ended the run."""
    if state.stopped is None:
        return np.False_, np.False_
    over = state.stopped > 0
    if not setup.env.can_stop:
        return over, np.False_
    if not identification.can_stop(setup.learner):
        return np.False_, over
    stopped, ended = stops(setup, state, jnp.maximum(state.stopped, 1))
    return over & stopped, over & ended


@jax.named_scope(ROUND)
def play(setup: Setup, state: RunState, t: Array, noise: tuple[Noise, Noise]) -> tuple[RunState, Played]:
    """Play round `t`. Once the run is over, a round changes nothing, has no action and pays 0."""
    after, outcome = _with_env_keys(_play, setup, state, t, noise)
    if state.stopped is None:
        return after, outcome
    after = after._replace(stopped=jnp.where(jnp.logical_or(*stops(setup, after, t)), t, 0).astype(jnp.int32))
    blank = jax.tree.map(jnp.zeros_like, outcome)
    feedback = blank.feedback._replace(obs=outcome.feedback.obs, action=blank.feedback.action + NO_ARM)
    idle = blank._replace(round=outcome.round, feedback=feedback)
    kept, outcome = _frozen(state, (state._replace(pending=None), idle), (after._replace(pending=None), outcome))
    return kept._replace(pending=after.pending), outcome


def _frozen(state: RunState, old: T, new: T) -> T:
    """`old` if the run is over in `state`, and otherwise `new`."""
    over = None if state.stopped is None else state.stopped > 0
    return new if over is None else jax.tree.map(lambda old, new: jnp.where(over, old, new), old, new)


def _play(setup: Setup, state: RunState, env: State, t: Array, noise: tuple[Noise, Noise]) -> tuple[RunState, Played]:
    outcome = _act(setup, state, env, t, noise)
    this_round, feedback, regret, _, arms, rewards, seen, _ = outcome
    if state.pending is not None:
        pending, fits = delays.stored(setup, state.pending, t, outcome.told)
        pending = _frozen(state, state.pending, pending)  # after the delivery, this would copy the buffer
        if fits is not None:
            outcome = outcome._replace(fault=faults.with_delay_fault(outcome.fault, fits))
        known = setup.env.revealed(t - 1), setup.env.revealed(t)
        learner = delays.deliver(learn, setup.learner, state.learner, pending, *known)
    else:
        pending, learner = None, learn(setup.learner, state.learner, outcome.told)
    env = contract.checked_state(setup.env, state.env, setup.env.update(env, t, feedback.action, noise[0]))
    whole = this_round.means, regret, learner, env, rewards, seen, feedback.info, this_round, setup.spec, arms
    step = Step._make((*feedback[:4], *whole))
    metrics = zip(setup.metrics.values(), state.metrics, strict=True)
    metric_states = tuple(
        contract.checked_state(metric, own, with_any_sampler(metric.update, own, step)) for metric, own in metrics
    )
    return RunState(learner, env, pending, metric_states), outcome


def settle(setup: Setup, state: RunState, t: Array) -> State:
    """The learner's state after it receives all the feedback that is still delayed at the end of round `t`."""
    if state.pending is None:
        return state.learner
    last = t + setup.spec.backlog if setup.spec.out_of_order else t
    return delays.deliver(learn, setup.learner, state.learner, state.pending, setup.env.revealed(t), last)


def measure(setup: Setup, state: RunState, t: Array) -> collections.OrderedDict[str, Named]:
    """The values of the metrics and then of the diagnostics after round `t`, by name."""
    learner, env, spec = setup[:3]
    t = t if state.stopped is None else jnp.where(state.stopped > 0, state.stopped, t)
    run = Snapshot(t, spec, learner, state.learner, env, state.env, *causes(setup, state))
    found = collections.OrderedDict(
        (name, contract.checked_measurement(metric, "value", name, with_any_sampler(metric.value, own, run)))
        for (name, metric), own in zip(setup.metrics.items(), state.metrics, strict=True)
    )
    for owner, args in ((env, (state.env, t)), (learner, (state.learner, spec, t))):
        values = with_any_sampler(owner.diagnostics, *args)
        for name, value in sorted(contract.checked_diagnostics(owner, values).items()):
            if name in found or name in contract.RESERVED:
                raise ValueError(
                    f"{where(owner, 'diagnostics')}: {name!r} is the name of another variable of the result; choose a "
                    "different name"
                )
            found[name] = value
    return found


class Sample(NamedTuple):
    """An example of each kind of value that a run produces."""

    state: RunState
    noise: tuple[Noise, Noise]
    outcome: Played
    measurements: collections.OrderedDict[str, Named]


def first_round(setup: Setup, t: Array) -> Sample:
    """Start a run, and play and measure one round.

    The trace of this function holds all the code of a run, and tracing it makes all the checks in `contract`.
    """
    # The barriers keep the state apart from the settings that `init` built it from. Without them, code that reads the
    # state and code that reads those settings would have the same trace.
    state, noise = lax.optimization_barrier((start(setup), contract.as_state(draw(setup, t))))
    state, outcome = play(setup, state, t, noise)
    state = lax.optimization_barrier(state)
    return Sample(state, noise, outcome, measure(setup, state, t))
