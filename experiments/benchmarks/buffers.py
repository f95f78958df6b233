"""A delay, a batch or a window of `job.size` rounds, each with stopping, slates, contexts and restarts."""

import numpy as np

from benchmarks.ours import ENVS, simulation
from benchmarks.workloads import MEANS, Job, Timed
from jaxbandit import envs, learners

_CLOSE = np.linspace(0.49, 0.5, len(MEANS))  # no run stops, so both sizes play the same number of rounds


def late(job: Job) -> Timed:
    """`job.learner` names the buffer, and `job.env` what it is combined with."""
    env, learner = {
        "stopping": (envs.Bernoulli(_CLOSE), learners.Racing(1e-6)),
        "slates": (ENVS["cascade"](job), learners.UCB1()),
        "contexts": (ENVS["seldin"](job), learners.PerContext(learners.UCB1())),
        "restarts": (ENVS["piecewise"](job), learners.Restarting(learners.UCB1(), learners.CUSUM())),
    }[job.env]
    return simulation(job, learner, {"delay": envs.Delayed, "batch": envs.Batched}[job.learner](env, job.size))


def window(job: Job) -> Timed:
    recent = learners.SlidingWindow(learners.UCB1(), job.size)
    env, learner = {
        "stopping": lambda: (ENVS["budget"](job), recent),
        "slates": lambda: (ENVS["cascade"](job), recent),
        "contexts": lambda: (ENVS["seldin"](job), learners.PerContext(recent)),
        "restarts": lambda: (ENVS["piecewise"](job), learners.Restarting(recent, learners.CUSUM())),
    }[job.env]()
    return simulation(job, learner, env)
