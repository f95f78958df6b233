"""`rollout`, which plays one run and keeps every round."""

import jax
import numpy as np
from jax import Array

from jaxbandit.backend import programs
from jaxbandit.core import checks
from jaxbandit.core.component import Component
from jaxbandit.engine import endings, faults, keys, memory, rounds
from jaxbandit.engine.frozen_draws import frozen_draws
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.retracing import is_transformed, uncached
from jaxbandit.engine.rollout import Rollout, ready, scan
from jaxbandit.engine.setup import Setup, checked_horizon, prepared
from jaxbandit.protocols import Environment, Learner


def rollout(env: Environment, learner: Learner, *, horizon: int, seed: int | Array = 0) -> Rollout:
    """Plays one run as a pure function, which works under `jit`, `vmap` and `grad`.

    For a given seed, it draws the same random numbers as `simulate`. If the run goes wrong, it raises the same kind of
    error. Under a transformation, JAX cannot raise. There, `reward` and `regret` become NaN, and `Rollout.check` gives
    the reason. Nor can it warn there that the horizon came before the environment ended the run: see `stopped[-1]`.

    Outside a transformation, a repeated call reuses its compiled program, unless any code that it runs has changed.

    Args:
        env: The environment. Its numeric settings may be traced.
        learner: The learner. Its numeric settings may be traced.
        horizon: The number of rounds. It must be a Python number.
        seed: A whole number, which may be traced, or a JAX key.

    Returns:
        The action, reward and regret of every round, and the learner's final state.

    Examples:
        >>> import jax
        >>> import jaxbandit as jb
        >>> env, learner = jb.envs.Bernoulli([0, 1]), jb.learners.ExploreThenCommit(3)
        >>> def regret(seed):
        ...     return jb.rollout(env, learner, horizon=50, seed=seed).regret.sum()
        >>> jax.jit(jax.vmap(regret))(jax.numpy.arange(2)).tolist()
        [3.0, 3.0]
    """
    horizon, seed = checked_horizon(horizon), keys.checked_seed(seed)
    with jax.ensure_compile_time_eval():  # so that settings with known values are checked even under `jit`
        setup = prepared(learner, env, horizon, seed)
    setup = ready(setup, horizon)
    # By default, an accelerator multiplies matrices with less precision than float32.
    with jax.default_matmul_precision("highest"), user_errors():
        if jax.config.jax_disable_jit:  # a debugger should see values, not tracers
            run = scan(setup, horizon)
        else:
            run = _compiled(setup, horizon, {"env": env, "learner": learner})
    if not checks.is_traced(run.fault) and (codes := np.asarray(run.fault)).any():
        t = int(np.argmax(codes != 0))
        raise faults.explained(repr(type(learner).__name__), seed, f"round {t + 1}", codes[t])
    if run.stopped is not None and not checks.is_traced(run.stopped) and not np.asarray(run.stopped)[-1]:
        endings.warn_of_unended(setup.env, horizon)
    return run


def _compiled(setup: Setup, horizon: int, owners: dict[str, Component]) -> Rollout:
    def play(setup: Setup) -> Rollout:
        run = scan(setup, horizon)
        rows = run._replace(state=None)
        # The lambda is a new function each time, so JAX cannot reuse an old trace.
        kept = jax.eval_shape(lambda: (rounds.start(setup), jax.tree.map(lambda x: x[0], rows)))
        memory.check_arrays(2 * memory.size_of(kept), "one run", kept, owners)
        remedy = "Use a shorter horizon, or use jb.simulate, which records only some of the rounds."
        memory.check(memory.size_of(rows), f"a rollout of {horizon:,} rounds", remedy)
        return run

    if is_transformed(setup):  # a digest does not cover the rules for gradients, so no program is kept
        with frozen_draws(setup):
            return jax.jit(lambda setup: uncached(play, setup), inline=True)(setup)
    setup = jax.device_get(setup)  # a kept program must not depend on where the settings are
    return programs.compiled(play, setup, owners=owners)(setup)
