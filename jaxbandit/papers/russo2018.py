"""The experiments of Russo and Van Roy (2018) on independent arms: IDS against other Bayesian and index learners."""

import math
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import xarray as xr
from jax import Array

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers

ARMS, HORIZON, RUNS = 10, 1000, 2000


class GPUCB(learners.ScoreLearner):
    """Plays the largest mean + sqrt((c ln t + offset) variance) of the posterior, for a prior and noise of N(0, 1)."""

    c: float
    offset: float = 0.0

    def scores(self, state: learners.ArmStats, obs: jb.Observation) -> Array:
        variance, log = 1 / (1 + state.pulls.astype(float)), jnp.log(jnp.asarray(obs.t, float))
        return state.total.value * variance + jnp.sqrt((self.c * log + self.offset) * variance)


PROBLEMS = {
    "Bernoulli": envs.Bernoulli(envs.Uniform(ARMS, low=0, high=1)),
    "Gaussian": envs.Gaussian(envs.Normal(ARMS, mean=0, std=1), std=1),
}
BETA: dict[str, Any] = {"alpha": 1, "beta": 1}
NORMAL: dict[str, Any] = {"std": 1, "prior_mean": 0, "prior_std": 1}
PRIORS = {"Bernoulli": BETA, "Gaussian": NORMAL}
LEARNERS: dict[str, dict[str, jb.Learner]] = {  # for each problem that they play
    "UCB1": {"Bernoulli": learners.UCB1(c=2)},
    "UCB-Tuned": {"Bernoulli": learners.UCBTuned()},
    "IDS": {"Bernoulli": learners.IDS("kl", points=64, **BETA)},
    "V-IDS": {name: learners.IDS("variance", points=64, **prior) for name, prior in PRIORS.items()},
    "Thompson": {"Bernoulli": learners.BetaThompson(**BETA), "Gaussian": learners.GaussianThompson(**NORMAL)},
    "Bayes-UCB": {name: learners.BayesUCB(c=0, **prior) for name, prior in PRIORS.items()},
    "Knowledge gradient": {name: learners.KnowledgeGradient(**prior) for name, prior in PRIORS.items()},
    "GP-UCB": {"Gaussian": GPUCB(4, offset=2 * math.log(ARMS * math.pi**2 / 6))},
    "Tuned GP-UCB": {"Gaussian": GPUCB(0.9, offset=0)},
}


def run(horizon: int, seeds: int | Iterable[int], options: dict[str, Any]) -> jb.Result:
    horizon = checks.integer("horizon", horizon)
    return jb.simulate(PROBLEMS, LEARNERS, horizon=horizon, seeds=seeds, record=100, **options)


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    regret = result.data["regret"].transpose("env", "learner", "t", "seed")
    return {name: regret.sel(env=name) for name in PROBLEMS}


def printed(env: str, learner: str, value: float, precision: float, quantile: float | None = None) -> papers.Published:
    where: dict[str, str | int] = {"env": env, "learner": learner, "t": HORIZON}
    return papers.Published(where, value, RUNS, "printed", precision, quantile=quantile)


PAPER = papers.Paper(
    name="russo2018",
    title="Russo and Van Roy (2018), Learning to optimize via information-directed sampling",
    defaults={"horizon": HORIZON, "seeds": RUNS},
    run=run,
    panels=panels,
    draw=papers.draw_curves,
    published=[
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
    parts=("seeds",),  # the knowledge gradient plans for the horizon
)
