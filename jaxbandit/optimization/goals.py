"""The variable that `optimize` improves, and the checks that its gradient has no bias."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.backend.programs import shapes
from jaxbandit.core import checks
from jaxbandit.core.dependence import depends
from jaxbandit.engine import dependence, rollout, rounds
from jaxbandit.engine.contract import TOTALS
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.retracing import uncached
from jaxbandit.learners import Wrapper
from jaxbandit.optimization.parameters import Parameters
from jaxbandit.protocols import Decision, Observation
from jaxbandit.results import ranking
from jaxbandit.run import provenance
from jaxbandit.typing import Noise, State


class Goal(NamedTuple):
    """What training improves.

    Attributes:
        variable: Its name in a result.
        sign: 1 if lower values are better, and otherwise -1.
        by_means: Whether each round counts with its expected regret, which is less noisy than a measured value.
        reacts: Whether the environment reacts to the learner's actions.
    """

    variable: str
    sign: int
    by_means: bool
    reacts: bool


def goal_of(parameters: Parameters, variable: str | None, better: str | None) -> Goal:
    """Check the arguments `variable` and `better` of `optimize`."""
    setup = rollout.ready(parameters.setup, parameters.horizon)
    measured = shapes(rounds.first_round, setup, np.int32(1)).measurements  # this also checks the user's code
    reacts, config = dependence.reacts(setup), provenance.of_metrics(setup.metrics)
    name = ranking.default_variable(reacts)
    if variable is not None:
        name = checks.choice("variable", variable, [*TOTALS, *measured])
    if name == "se":
        raise ValueError("variable must not be named 'se', which is the training curve's standard error; rename it")
    if name in measured and (shape := measured[name].values.shape):
        raise ValueError(f"variable must be one number per run, but {name!r} has shape {shape}")
    side = ranking.direction(name, better, config)
    ranking.Rule.of(name, config).check_means(reacts)
    if name in measured and _reads_settings(parameters, name):
        raise ValueError(
            f"optimize cannot train for {name!r}, which depends on the trained fields directly, and not only through "
            "the arms that are played. It may jump when a field changes, and a gradient would miss that. Search a grid "
            "of values with jb.tune instead."
        )
    by_means = variable in (None, "regret") and side == ranking.declared_direction(name, config)
    return Goal(name, 1 if side == "lower" else -1, by_means, reacts)


class _FirstArm(Wrapper):
    """Plays arm 0 whatever its learner decides, so that nothing depends on the settings through the actions."""

    def act(self, state: State, obs: Observation, noise: Noise) -> Decision:
        decision = super().act(state, obs, noise)
        return decision._replace(action=np.zeros(jnp.shape(decision.action), np.int32))


def _reads_settings(parameters: Parameters, name: str) -> bool:
    """Whether the final value of the metric or diagnostic `name` depends on the trained fields, given the actions."""
    horizon = parameters.horizon

    def final(position: list[Array]) -> Array:
        learner = parameters.adapted(parameters.values(position))
        setup = jax.tree.map(jnp.asarray, rollout.ready(parameters.setup._replace(learner=learner), horizon))
        fixed = setup._replace(learner=_FirstArm(setup.learner))

        def play(t: Array, state: rounds.RunState) -> rounds.RunState:
            return rounds.play(fixed, state, t, rounds.draw(fixed, t))[0]

        state = lax.fori_loop(jnp.int32(1), jnp.int32(horizon + 1), play, rounds.start(fixed))
        return rounds.measure(setup, state, jnp.int32(horizon))[name].values

    with jax.disable_jit(False), user_errors():
        return depends(lambda position: uncached(final, position), (parameters.start,), (True,))
