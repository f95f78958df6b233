"""Figure 1 of Karnin, Koren and Somekh (2013), for 20 arms: the probability of error with a fixed budget."""

import math
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers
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

    def init(self, spec: jb.Spec, key: Key) -> State:
        state = super().init(spec, key)
        return state._replace(ties=jnp.full_like(state.ties, 1 - 2**-24))  # so the last one is always dropped


def hardness(setup: int) -> float:
    """H, the sum of 1 / gap^2."""
    return float((GAPS[setup] ** -2).sum())


def contenders(setup: int, budget: int) -> dict[str, jb.Learner]:
    """The learners for one set-up, by their names in `ERRORS`."""
    found = [
        *(learners.SequentialHalving(budget, pooled=pooled) for pooled in (False, True)),
        FirstOfTies(budget, pooled=True),
        learners.SuccessiveRejects(budget),
        *(learners.UCBE(c * budget / hardness(setup)) for c in (1, 2)),
    ]
    return dict(zip(ERRORS, found, strict=True))


def run(horizon: int | None, seeds: int | Iterable[int], setups: Iterable[int], options: dict[str, Any]) -> jb.Result:
    setups = papers.distinct("setups", setups, 1, len(GAPS))
    budgets = {
        setup: BUDGETS[setup] if horizon is None else checks.integer("horizon", horizon, 100) for setup in setups
    }
    problems = {setup: envs.Bernoulli([0.5, *(0.5 - GAPS[setup])]) for setup in setups}
    players = {name: {setup: contenders(setup, budgets[setup])[name] for setup in setups} for name in ERRORS}
    result = jb.simulate(problems, players, horizon=budgets, seeds=seeds, record=1, metrics=["error"], **options)
    # Move each set-up's final values to the largest budget, so that the last round has all the set-ups.
    last, ends = max(budgets.values()), result.data.sel(t=xr.DataArray(list(budgets.values()), dims="env"))
    ends = ends.reset_coords(drop=True).rename(env="setup").transpose("setup", ...).expand_dims(t=[last], axis=-1)
    return jb.Result(ends, result.config | {"horizon": last, "budgets": list(budgets.values())})


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    return {"error": result.data["error"].isel(t=-1).transpose("learner", "setup", "seed")}


def draw(figure: Figure, report: jb.Reproduction) -> None:
    result, points = report.result, report.points
    setups = result.data["setup"].values
    rows = -(-len(setups) // 3)
    figure.set_size_inches(12, 1 + 2.4 * rows)
    first = None
    for place, (setup, budget) in enumerate(zip(setups, result.config["budgets"], strict=True)):
        ax = figure.add_subplot(rows, min(len(setups), 3), place + 1, sharex=first)
        own = points[points["x"] == setup]
        published = [ERRORS[name][setup - 1] for name in own["curve"]] if budget == BUDGETS[setup] else None
        papers.draw_bars(ax, own, [VARIANTS.get(name, name) for name in own["curve"]], published)
        ax.set_title(f"Set-up {setup}: {budget:,} rounds", loc="left")
        if place + 3 >= len(setups):  # no panel is below this one
            ax.set_xlabel("Probability of error")
        ax.tick_params(labelleft=place % 3 == 0)
        first = first or ax


def claims(result: jb.Result) -> list[papers.Claim]:
    errors, found = result.data["error"].isel(t=-1), []
    for name in errors["learner"].values:
        for setup in errors["setup"].values:
            ours, rate = errors.sel(learner=name, setup=setup), ERRORS[name][setup - 1]
            text = f"Error in set-up {setup}, {VARIANTS.get(name, name)}: {rate:.3f}"
            claim = papers.number(text, ours, rate, runs=RUNS, precision=0.002, std=math.sqrt(rate * (1 - rate)))
            found.append(claim._replace(variant=VARIANTS.get(name, "")))
    return found


PAPER = papers.Paper(
    name="karnin2013",
    title="Karnin, Koren and Somekh (2013), Almost optimal exploration in multi-armed bandits, figure 1",
    defaults={"horizon": None, "seeds": RUNS, "setups": tuple(GAPS)},
    run=run,
    panels=panels,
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
