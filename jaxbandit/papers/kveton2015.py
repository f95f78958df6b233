"""Tables 1 and 2 of Kveton, Szepesvari, Wen and Ashkan (2015): the regret of learning to rank in the cascade model."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers
from jaxbandit.learners import ArmStats
from jaxbandit.typing import Key, Noise

HORIZON, RUNS, BEST = 100_000, 20, 0.2
COLUMNS = ("UCB1, table 1", "KL-UCB, table 1", "UCB1, table 2", "KL-UCB, table 2")
# For each (L, K, delta), the regret and its error in each of COLUMNS.
PUBLISHED = {
    (16, 2, 0.15): ((1290.1, 11.3), (357.9, 5.5), (1160.2, 11.7), (333.3, 6.1)),
    (16, 4, 0.15): ((986.8, 10.8), (275.1, 5.8), (660.0, 8.3), (209.4, 4.4)),
    (16, 8, 0.15): ((574.8, 7.9), (149.1, 3.2), (181.4, 3.9), (60.4, 2.0)),
    (32, 2, 0.15): ((2695.9, 19.8), (761.2, 10.4), (2471.6, 14.1), (716.0, 7.5)),
    (32, 4, 0.15): ((2256.8, 12.8), (633.2, 7.0), (1615.3, 14.5), (482.3, 6.7)),
    (32, 8, 0.15): ((1581.0, 20.3), (435.4, 5.7), (595.0, 7.8), (201.9, 5.8)),
    (16, 2, 0.075): ((2077.0, 32.9), (766.0, 18.0), (1989.8, 31.4), (785.8, 12.2)),
    (16, 4, 0.075): ((1520.4, 23.4), (538.5, 12.5), (1239.5, 16.2), (484.2, 12.5)),
    (16, 8, 0.075): ((725.4, 12.0), (321.0, 16.3), (336.4, 10.3), (139.7, 6.6)),
}
PROBLEMS = {f"L={items}, K={plays}, Δ={gap}": (items, plays, gap) for items, plays, gap in PUBLISHED}


class CascadeUCB1(learners.IndexLearner):
    """The index mean + sqrt(1.5 ln(t - 1) / pulls)."""

    def index(self, arms: ArmStats, t: Array) -> Array:
        return arms.mean + jnp.sqrt(1.5 * jnp.log(jnp.maximum(t - 1, 1)) / jnp.maximum(arms.pulls, 1).astype(float))


class AsPublished(learners.Wrapper, jb.SlateLearner):
    """Starts an index `learner` with one free observation of each item, and can show its list in `reverse` order.

    Attributes:
        attractions: The true means. Only the free observations are drawn from them.
    """

    attractions: Array
    reverse: bool = False

    def init(self, spec: jb.Spec, key: Key) -> ArmStats:
        attracted = jax.random.uniform(key, (spec.arms,), jnp.float32) < self.attractions
        return ArmStats(jnp.ones(spec.arms, jnp.int32), ArmStats.empty(spec.arms).total.add(attracted))

    def act(self, state: ArmStats, obs: jb.Observation, noise: Noise) -> jb.Decision:
        slate = super().act(state, obs, noise).action
        return jb.Decision(jnp.where(self.reverse, slate[::-1], slate))


def run(horizon: int, seeds: int | Iterable[int], rows: Iterable[int], options: dict[str, Any]) -> jb.Result:
    horizon, problems = checks.integer("horizon", horizon), {}
    for row in papers.distinct("rows", rows, 1, len(PROBLEMS)):
        name, (items, plays, gap) = list(PROBLEMS.items())[row - 1]
        problems[name] = envs.Cascade(np.where(np.arange(items) < plays, BEST, BEST - gap), plays)
    kinds = itertools.product((False, True), (CascadeUCB1(), learners.KLUCB(c=3)))
    players = {
        column: {name: AsPublished(index, env.means, reverse) for name, env in problems.items()}
        for column, (reverse, index) in zip(COLUMNS, kinds, strict=True)
    }
    result = jb.simulate(problems, players, horizon=horizon, seeds=seeds, record=100, **options)
    return jb.Result(result.data.rename(env="problem").transpose("problem", ...), result.config)


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    return {"regret": result.data["regret"].isel(t=-1).transpose("learner", "problem", "seed")}


def draw(figure: Figure, report: jb.Reproduction) -> None:
    data, points = report.result.data, report.points
    names, horizon = list(data["problem"].values), int(data["t"][-1])
    figure.set_size_inches(12, 1.8 + 0.3 * len(names))
    for index, (ax, column) in enumerate(zip(figure.subplots(1, len(COLUMNS), sharey=True), COLUMNS, strict=True)):
        published = [PUBLISHED[PROBLEMS[name]][index][0] for name in names] if horizon == HORIZON else None
        papers.draw_bars(ax, points[points["curve"] == column], names, published)
        ax.set_xlabel(f"Regret after\n{horizon:,} rounds")
        ax.set_title(column, loc="left")
        ax.locator_params(axis="x", nbins=4)


def claims(result: jb.Result) -> list[papers.Claim]:
    last, found = result.data["regret"].isel(t=-1), []
    for name in last["problem"].values:
        for column, (published, error) in zip(COLUMNS, PUBLISHED[PROBLEMS[name]], strict=True):
            claim, ours = f"{name}, {column}: {published} ± {error}", last.sel(problem=name, learner=column).values
            std = error * math.sqrt(RUNS)
            found.append(papers.number(claim, ours, published, runs=RUNS, precision=0.05, std=std))
    return found


PAPER = papers.Paper(
    name="kveton2015",
    title="Kveton, Szepesvári, Wen and Ashkan (2015), Cascading bandits, tables 1 and 2",
    defaults={"horizon": HORIZON, "seeds": RUNS, "rows": range(1, len(PROBLEMS) + 1)},
    run=run,
    panels=panels,
    draw=draw,
    claims=claims,
    choices=(
        "Each item is observed once before round 1, and these observations add no regret.",
        "In table 1, the list starts with the largest index. In table 2, the same items are shown in reverse order.",
        "The indices contain ln(t - 1) and ln ln t, which are undefined or negative in the first rounds. We use 0 "
        "there.",
        "Ties are broken at random.",
        "Regret is computed from the means. The paper computes it from the drawn attractions, that is, from which "
        "items the user liked in each round. Both have the same expectation.",
        "The paper does not define its ±. We take it to be one standard error.",
    ),
    parts=("seeds", "rows"),
)
