"""Figure 1 of Karnin, Koren and Somekh (2013), for 20 arms: the probability of error with a fixed budget."""

import math
from collections.abc import Iterable, Sequence

import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jaxbandit import envs, learners
from jaxbandit.core.records import Spec
from jaxbandit.papers import agreement
from jaxbandit.papers.agreement import Claim
from jaxbandit.papers.bars import draw_bars, our_bars
from jaxbandit.papers.paper import Options, Paper, legend, points_of
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.run.arguments import Seeds
from jaxbandit.run.execute import Runner
from jaxbandit.run.grid import Case
from jaxbandit.run.sweeps import run_cases
from jaxbandit.typing import Key, State

RUNS = 3000
GAPS = {  # how far the other 19 arms are below the best mean, 0.5
    1: np.full(19, 0.05),
    2: np.repeat([0.025, 0.05], [5, 14]),
    3: np.repeat([0.01, 0.15], [15, 4]),
    4: np.linspace(0.01, 0.25, 19),
    5: np.geomspace(0.01, 0.25, 19),
    6: np.repeat([0.005, 0.1], [1, 18]),
}
BUDGETS = {1: 7600, 2: 13599, 3: 150177, 4: 14005, 5: 33220, 6: 41799}  # the paper's table 2
_HALVING = [0.255, 0.265, 0.242, 0.252, 0.249, 0.256]
ERRORS = {
    "Halving": _HALVING,
    "Halving, pooled": _HALVING,
    "Halving, pooled, first of ties": _HALVING,
    "Successive Rejects": [0.206, 0.233, 0.236, 0.294, 0.290, 0.277],
    "UCB-E, c = 1": [0.200, 0.195, 0.209, 0.192, 0.205, 0.311],
    "UCB-E, c = 2": [0.210, 0.200, 0.156, 0.189, 0.172, 0.182],
}
VARIANTS = {name: f"{name} (inferred)" for name in ("Halving, pooled", "Halving, pooled, first of ties")}


class FirstOfTies(learners.SequentialHalving):
    """Keeps the first of several tied arms. That favours the best arm here, because it is listed first."""

    def init(self, spec: Spec, key: Key) -> State:
        state = super().init(spec, key)
        return state._replace(ties=jnp.full_like(state.ties, 1 - 2**-24))  # so the last one is always dropped


def hardness(setup: int) -> float:
    """H, the sum of 1 / gap^2."""
    return float((GAPS[setup] ** -2).sum())


def run(horizon: int | None, seeds: Seeds, setups: Iterable[int], options: Options) -> Result:
    setups, seeds = sorted(arguments.distinct("setups", setups, 1, len(GAPS))), arguments.seed_list(seeds)
    budgets = [BUDGETS[setup] if horizon is None else arguments.checked_horizon(horizon) for setup in setups]
    problems, cases = [envs.Bernoulli([0.5, *(0.5 - GAPS[setup])]) for setup in setups], []
    for setup, env, budget in zip(setups, problems, budgets, strict=True):
        contenders = [
            *(learners.SequentialHalving(budget, pooled=pooled) for pooled in (False, True)),
            FirstOfTies(budget, pooled=True),
            learners.SuccessiveRejects(budget),
            *(learners.UCBE(c * budget / hardness(setup)) for c in (1, 2)),
        ]
        for name, learner in zip(ERRORS, contenders, strict=True):
            cases.append(Case.of(f"{name!r}, setup={setup}", learner, env, budget, arguments.named_metrics(["error"])))
    labels: dict[str, Sequence[str | int]] = {"setup": setups, "learner": list(ERRORS)}
    config = {"envs": problems, "budgets": budgets}
    result = run_cases(cases, labels, config, seeds, sorted(set(budgets)), Runner(**options))
    # Move each set-up's final values to the largest budget, so that the last round has all the set-ups.
    ends = result.data.sel(t=xr.DataArray(budgets, dims="setup")).drop_vars("t")
    return Result(ends.expand_dims(t=[max(budgets)], axis=-1), result.config)


def points(result: Result) -> pd.DataFrame:
    return points_of("error", result.data["error"].isel(t=-1), "learner", "setup")


def draw(figure: Figure, points: pd.DataFrame, result: Result) -> None:
    setups = result.data["setup"].values
    rows = -(-len(setups) // 3)
    figure.set_size_inches(12, 1 + 2.4 * rows)
    first = None
    for place, (setup, budget) in enumerate(zip(setups, result.config["budgets"], strict=True)):
        ax = figure.add_subplot(rows, min(len(setups), 3), place + 1, sharex=first)
        own = points[points["x"] == setup]
        published = [ERRORS[name][setup - 1] for name in own["curve"]] if budget == BUDGETS[setup] else None
        draw_bars(ax, own, [VARIANTS.get(name, name) for name in own["curve"]], published)
        ax.set_title(f"Set-up {setup}: {budget:,} rounds", loc="left")
        if place + 3 >= len(setups):  # no panel is below this one
            ax.set_xlabel("Probability of error")
        ax.tick_params(labelleft=place % 3 == 0)
        first = first or ax
    legend(figure, our_bars(), published=any(ax.lines for ax in figure.axes))


def claims(result: Result) -> list[Claim]:
    errors, found = result.data["error"].isel(t=-1), []
    for name in errors["learner"].values:
        for setup in errors["setup"].values:
            ours, rate = errors.sel(learner=name, setup=setup), ERRORS[name][setup - 1]
            text = f"Error in set-up {setup}, {VARIANTS.get(name, name)}: {rate:.3f}"
            claim = agreement.number(text, ours, rate, runs=RUNS, precision=0.002, std=math.sqrt(rate * (1 - rate)))
            found.append(claim._replace(variant=VARIANTS.get(name, "")))
    return found


PAPER = Paper(
    title="Karnin, Koren and Somekh (2013), Almost optimal exploration in multi-armed bandits, figure 1",
    defaults={"horizon": None, "seeds": RUNS, "setups": tuple(GAPS)},
    run=run,
    points=points,
    draw=draw,
    claims=claims,
    choices=(
        "We run only the problems with 20 arms, and leave out adaptive UCB-E.",
        "The published values are measured from the paper's figure, to about 0.002. We take the number of runs from "
        "its caption: 3,000.",
        "Halving is the paper's algorithm 2, which uses only the rewards of the current phase. Two variants are "
        "inferred from the paper's figure. Both pool the rewards of all phases, and one also keeps the first of tied "
        "arms.",
        "Successive Rejects and UCB-E follow Audibert, Bubeck and Munos (2010). UCB-E uses this paper's measure of "
        "difficulty, which has no term for the best arm.",
        "Other ties are broken at random.",
    ),
    parts=("seeds", "setups"),
)
