"""Simulates a log, for which the true value of any policy is known."""

import dataclasses
from typing import Any

import pandas as pd

from jaxbandit import data
from jaxbandit.agent import trace
from jaxbandit.agent.agent import Agent
from jaxbandit.agent.labels import Labels, numbered_features
from jaxbandit.agent.monte_carlo import checked_draws
from jaxbandit.agent.runs import Run
from jaxbandit.engine import dependence
from jaxbandit.engine.setup import checked_learner
from jaxbandit.protocols import Environment, Learner


def simulate_log(
    env: Environment, learner: Learner | Agent, *, horizon: int, seed: int | None = None, draws: int | None = None
) -> data.Log:
    """Simulate one run, and return the log of its decisions.

    The run is the same as that seed of `simulate`.

    Args:
        env: The environment. It cannot have another interaction, one feature vector per arm, or unavailable arms.
        learner: The logging policy. It should give every arm a positive probability, as `learners.Uniform` does.
            An `Agent` plays the rounds that `train` would play next, but is not changed. The log then uses the
            agent's names for the arms and the contexts.
        horizon: The number of rounds.
        seed: The seed of the run. The default is an agent's own seed, or else 0.
        draws: The number of decisions per round from which to estimate the propensities. It is needed if the
            learner's probabilities have no closed form.

    Returns:
        A `Log`. A discrete context is in the column `context`, and features are in `feature_0`, `feature_1`, and so
            on, as the learner saw them. If the environment changes between rounds, their numbers are the log's times.
            Call `to_frame()` to get a table that you can save. To read such times back, pass `time="time"`.
    """
    start = learner.record if isinstance(learner, Agent) else checked_learner(learner)
    own = learner.record.labels if isinstance(learner, Agent) else Labels()
    run = Run(env, start, horizon, seed, trace.columns, draws=checked_draws(draws))
    spec = run.setup.spec
    spec.interaction.require_ordinary("env", "a log holds one action per row, with nothing but its reward")
    if spec.per_arm or spec.masked:
        raise ValueError("env has one feature vector per arm or a mask of available arms, but a log cannot hold these")
    if "propensity" not in (frame := trace.table(run)):
        raise ValueError(
            f"{learner!r} has no closed form for its probabilities, so it cannot log propensities; "
            "pass draws=1000 to estimate them"
        )
    problem, is_iid = run.problem(), dependence.can_trace(env) and dependence.is_iid(run.setup)
    times = None if is_iid else frame.index.to_numpy() + (problem.played - run.t)
    frame = frame.reset_index(drop=True)
    contexts = frame[["context"] if spec.contexts else []]
    if spec.contexts and own.contexts and len(own.contexts.values) == spec.contexts:
        contexts = own.contexts.named(frame["context"].to_numpy())
    discrete, features = list(contexts.columns), list(numbered_features(spec.features or 0))
    table = pd.concat([frame[["action", "reward", "propensity", *features]], contexts], axis=1)
    # An agent that is trained on the log must read the features in the same way as those of the environment.
    given: dict[str, Any] = {"standardize": False, "constant": False} if features else {"categories": discrete}
    log = data.log(table, context=features or discrete, arms=spec.arms, **given)
    if features and discrete:
        log = dataclasses.replace(log, context=pd.concat([log.context, contexts], axis=1))
    origin = log._origin._replace(problem=problem)
    return dataclasses.replace(log, arms=own.arms or Labels.of(env).arms or log.arms, times=times, _origin=origin)
