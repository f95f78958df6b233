"""Tools that many tests share."""

import contextlib

import jax
import numpy as np

from jaxbandit.backend import compiler
from jaxbandit.engine import rounds, setup

TEN_ARMS = np.linspace(0.1, 0.9, 10)


def quick_jit(function):
    """`jax.jit` with no optimisation, for code that takes far longer to compile than to run."""
    return jax.jit(function, compiler_options=compiler.known_options(jax.devices()[0], True))


def history(env, learner, horizon, seed=0):
    """One run through plain `lax.scan`, with no batching: each round as NumPy arrays, and its last state."""

    @(quick_jit if horizon <= 5000 else jax.jit)
    def run(fixed):
        def step(state, t):
            return rounds.play(fixed, state, t, rounds.draw(fixed, t))

        return jax.lax.scan(step, rounds.start(fixed), np.arange(1, horizon + 1, dtype=np.int32))

    position, outcomes = run(setup.as_arrays(setup.prepared(learner, env, horizon, seed)))
    assert not np.any(outcomes.fault)
    return jax.tree.map(np.asarray, outcomes), position


def final(result, variable="regret"):
    """Each seed's last value."""
    return result.data[variable].isel(t=-1)


def assert_matches(samples, reference, error=0.0, sigmas=3.5):
    """The mean of `samples` is within a few combined standard errors of a reference with standard error `error`."""
    samples = np.asarray(samples, float)
    allowed = sigmas * np.hypot(samples.std(ddof=1) / np.sqrt(samples.size), error)
    assert abs(samples.mean() - reference) <= allowed, f"{samples.mean()} is not {reference} +- {allowed}"


@contextlib.contextmanager
def compilations():
    """A list that gains an entry for each program that XLA compiles. One engine loop is two programs."""
    for quick in (False, True):
        compiler.known_options(jax.devices()[0], quick)
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
