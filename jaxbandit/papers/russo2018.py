"""The experiments of Russo and Van Roy (2018) on independent arms: IDS against other Bayesian and index learners."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit import envs, learners
from jaxbandit.core.records import Observation
from jaxbandit.papers.experiment import Published, experiment, joined
from jaxbandit.papers.paper import Options
from jaxbandit.results import Result
from jaxbandit.run.arguments import Seeds
from jaxbandit.run.sweeps import simulate

ARMS, HORIZON, RUNS = 10, 1000, 2000


class GPUCB(learners.ScoreLearner):
    """Plays the largest mean + sqrt((c ln t + offset) variance) of the posterior, for a prior and noise of N(0, 1)."""

    c: float
    offset: float = 0.0

    def scores(self, state: learners.ArmStats, obs: Observation) -> Array:
        variance, log = 1 / (1 + state.pulls.astype(float)), jnp.log(jnp.asarray(obs.t, float))
        return state.total.value * variance + jnp.sqrt((self.c * log + self.offset) * variance)


PROBLEMS = {
    "Bernoulli": envs.Bernoulli(envs.Uniform(ARMS, low=0, high=1)),
    "Gaussian": envs.Gaussian(envs.Normal(ARMS, mean=0, std=1), std=1),
}
BETA: dict[str, Any] = {"alpha": 1, "beta": 1}
NORMAL: dict[str, Any] = {"std": 1, "prior_mean": 0, "prior_std": 1}
LEARNERS = {
    "Bernoulli": {
        "UCB1": learners.UCB1(c=2),
        "UCB-Tuned": learners.UCBTuned(),
        "IDS": learners.IDS("kl", points=64, **BETA),
        "V-IDS": learners.IDS("variance", points=64, **BETA),
        "Thompson": learners.BetaThompson(**BETA),
        "Bayes-UCB": learners.BayesUCB(c=0, **BETA),
        "Knowledge gradient": learners.KnowledgeGradient(**BETA),
    },
    "Gaussian": {
        "V-IDS": learners.IDS("variance", points=64, **NORMAL),
        "Thompson": learners.GaussianThompson(**NORMAL),
        "Bayes-UCB": learners.BayesUCB(c=0, **NORMAL),
        "Knowledge gradient": learners.KnowledgeGradient(**NORMAL),
        "GP-UCB": GPUCB(4, offset=2 * math.log(ARMS * math.pi**2 / 6)),
        "Tuned GP-UCB": GPUCB(0.9, offset=0),
    },
}


def run(horizon: int, seeds: Seeds, options: Options) -> Result:
    results = {
        name: simulate(env, LEARNERS[name], horizon=horizon, seeds=seeds, record=100, **options)
        for name, env in PROBLEMS.items()
    }
    return joined(results)


def printed(env: str, learner: str, value: float, precision: float, quantile: float | None = None) -> Published:
    where: dict[str, str | int] = {"env": env, "learner": learner, "t": HORIZON}
    return Published(where, value, RUNS, "printed", precision, quantile=quantile)


PAPER = experiment(
    "Russo and Van Roy (2018), Learning to optimize via information-directed sampling",
    run,
    {"horizon": HORIZON, "seeds": RUNS},
    [
        printed("Bernoulli", "UCB1", 130.7, 0.05),
        printed("Bernoulli", "IDS", 18.0, 0.05),
        printed("Gaussian", "GP-UCB", 157.6, 0.05),
        printed("Gaussian", "Tuned GP-UCB", 53.8, 0.05),
        printed("Bernoulli", "Knowledge gradient", 0.7, 0.05, quantile=0.1),
        printed("Bernoulli", "Knowledge gradient", 159, 0.5, quantile=0.9),
        printed("Gaussian", "Knowledge gradient", 283, 0.5, quantile=0.95),
    ],
    choices=(
        "We compare only with the numbers in the text of the paper (arXiv:1403.5556), and not with its tables.",
        "For the Bernoulli problem, the text mentions both 1,000 and 2,000 runs. We assume 2,000, which gives the "
        "smaller tolerance.",
        "The text gives no horizon for the Gaussian problem. We use 1,000 rounds, as for the Bernoulli problem.",
        "GP-UCB uses δ = 1. A footnote gives δ = 0, which would make its bonus infinite.",
        "IDS computes its integrals on 64 points that adapt to the posteriors. The paper's Bernoulli integrals use "
        "1,000 evenly spaced points.",
        "Bayes-UCB uses the median in round 1, where its formula would give the quantile of order 0.",
        "Regret is computed from the means, and not from the drawn rewards. Ties are broken at random.",
    ),
    panels=dict.fromkeys(PROBLEMS, "regret"),
    parts=("seeds",),  # the knowledge gradient plans for the horizon
    variants={},
)
