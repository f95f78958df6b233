"""The workloads through `jb.simulate`, with public names only, and default options unless a job is `last_only`."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

import jaxbandit as jb
from benchmarks import gp_ucb, mctopm, rucb
from benchmarks.workloads import (
    ATTRACTIONS,
    BEST_ARM_MEANS,
    CASCADE_C,
    DELTA,
    EIGHT,
    EPSILON,
    EXP3_GAMMA,
    GROUPS,
    MEANS,
    NOISE,
    PHASES,
    PLAYS,
    Job,
    Timed,
)
from jaxbandit import envs, learners

ENVS = {
    "bernoulli": lambda job: envs.Bernoulli(np.linspace(MEANS[0], MEANS[-1], job.arms)),
    "uniform": lambda job: envs.Bernoulli(envs.Uniform(job.arms)),
    "piecewise": lambda job: envs.Piecewise(PHASES, job.changes),
    "best-arm": lambda job: envs.Bernoulli(BEST_ARM_MEANS),
    "linear": lambda job: envs.Linear(job.arms, job.features, NOISE),
    "digits": lambda job: envs.Classification(*job.digits()),
    "seldin": lambda job: envs.Tabular(0.5 + 0.1 * np.eye(job.arms)[np.arange(job.contexts) * GROUPS // job.contexts]),
    "cascade": lambda job: envs.Cascade(ATTRACTIONS, PLAYS),
    "duels": lambda job: envs.Duels(rucb.preferences(job.arms)),
    "process": lambda job: envs.GaussianProcess(
        np.linspace(0, 1, gp_ucb.POINTS),
        jb.kernels.SquaredExponential(gp_ucb.LENGTHSCALE, gp_ucb.VARIANCE),
        noise=gp_ucb.NOISE_VARIANCE**0.5,
    ),
    "collisions": lambda job: envs.Collisions(np.linspace(0.1, 0.9, job.arms), mctopm.PLAYERS),
    "budget": lambda job: envs.Budgeted(MEANS, np.full(len(MEANS), 0.5), 0.45 * job.rounds),
    "graph": lambda job: envs.FeedbackGraph(MEANS, np.eye(len(MEANS)) + np.roll(np.eye(len(MEANS)), 1, axis=1)),
    "linear-arms": lambda job: envs.LinearArms(
        np.random.default_rng(1).normal(0, job.features**-0.5, (job.arms, job.features)), np.ones(job.features)
    ),
}
LEARNERS = {
    "ucb1": lambda: learners.UCB1(),
    "greedy": lambda: learners.EpsilonGreedy(EPSILON),
    "exp3": lambda: learners.EXP3(EXP3_GAMMA),
    "klucb": lambda: learners.KLUCB(),
    "thompson": lambda: learners.BetaThompson(),
    "gaussian": lambda: learners.GaussianThompson(),
    "bayes-ucb": lambda: learners.BayesUCB(),
    "ids": lambda: learners.IDS(),
    "glr": lambda: learners.Restarting(learners.KLUCB(), learners.GLR(every=10, splits=30)),  # as often as the peer
    "moss": lambda: learners.MOSS(),
    "gradient": lambda: learners.GradientBandit(),
    "window": lambda: learners.SlidingWindowUCB(200, c=2),  # a fixed window, or it would follow the horizon
    "track-and-stop": lambda: learners.TrackAndStop(DELTA, threshold="heuristic"),
    "linucb": lambda: learners.LinUCB(alpha=1, ridge=1),
    "linthompson": lambda: learners.LinThompson(scale=1, ridge=1),
    "squarecb": lambda: learners.SquareCB(),
    "pacbayes": lambda: learners.PACBayes(),
    "cascade": lambda: learners.UCB1(CASCADE_C),
    "rucb": lambda: learners.RUCB(),
    "gp-ucb": lambda: learners.GPUCB(c=gp_ucb.C, delta=gp_ucb.DELTA),
    "mctopm": lambda: learners.MCTopM(),
}


class MyUCB(learners.IndexLearner):
    """UCB1 as a user would write it."""

    c: float = 2.0

    def index(self, arms, t):
        return arms.mean + jnp.sqrt(self.c * jnp.log(t) / arms.pulls)


def simulation(job: Job, learner: object, env: jb.Environment | None = None) -> Timed:
    env = ENVS[job.env](job) if env is None else env
    options = {"record": 1} if job.last_only else {}
    variable = "stopping_time" if job.env == "best-arm" else "regret"
    if variable != "regret":
        options["metrics"] = [variable]

    def score(result: jb.Result) -> np.ndarray:
        last = result.data.isel(t=-1)
        scores = last["reward"] / job.rounds if job.env == "digits" else last[variable]
        return (scores.mean("learner") if "learner" in scores.dims else scores).values

    return Timed(lambda: jb.simulate(env, learner, horizon=job.rounds, seeds=job.runs, **options), score)


def built_in(job: Job) -> Timed:
    return simulation(job, LEARNERS[job.learner]())


@functools.cache
def _compilations() -> Callable[[], int]:
    """A function that counts XLA's compilations from now on."""
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    return lambda: events.count("/jax/core/compile/backend_compile_duration")


def eight(job: Job) -> Timed:
    return simulation(job, [LEARNERS[name]() for name in EIGHT])._replace(compilations=_compilations())


def users_copy(job: Job) -> Timed:
    return simulation(job, MyUCB())
