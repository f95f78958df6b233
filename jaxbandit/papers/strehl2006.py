"""The experiment of Strehl et al. (2006): a learner that generalises loses little reward as inputs get longer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jaxbandit import checks, envs, hypotheses, learners
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.hypotheses import expressions
from jaxbandit.intervals import mean_interval
from jaxbandit.papers.agreement import Claim, statement
from jaxbandit.papers.padded import padded
from jaxbandit.papers.paper import Options, Paper, draw_panel, fit_to_lines, foreground, points_of
from jaxbandit.prediction.solver import MAX_EXAMPLES
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.run.arguments import Seeds
from jaxbandit.run.execute import Runner
from jaxbandit.run.grid import Case, axes_of, cases_of
from jaxbandit.run.search import search
from jaxbandit.run.sweeps import run_cases
from jaxbandit.run.tuning import fresh_seeds
from jaxbandit.typing import ArrayLike

ABP, NAIVE = "ABP-Naive", "Bandit-Naive"
RUNS, BITS = 100, range(2, 11)
LEARNERS = {  # the grids replace `pulls` and `min_count`
    ABP: learners.ABPNaive(pulls=1, min_count=1, hypotheses=hypotheses.Conjunctions(2)),
    NAIVE: learners.BanditNaive(pulls=1),
}
GRIDS = {
    "abp_pulls": (55, 80, 110, 145, 180, 215, 255, 350),
    "min_counts": (1, 20),
    "naive_pulls": (1, 2, 3, 4, 6, 9, 12, 16, 22, 32, 45, 64),
}
TUNES = {"abp_pulls": (ABP, "pulls"), "min_counts": (ABP, "min_count"), "naive_pulls": (NAIVE, "pulls")}


def _bits_needed(target: str) -> int:
    """The length of the shortest input that has all the bits which `target` reads."""
    checks.instance("target", target, str, "'x1 AND NOT xn'")
    try:
        expressions.parse(target, envs.associative.MAX_LISTED_BITS)
    except ValueError as error:
        raise ValueError(f"target is not valid: {error}") from None
    return max(map(int, re.findall(r"[xX](\d+)", target)), default=1)


def fitted(settings: Mapping[str, Any]) -> dict[str, object]:
    """Leave out the paper's inputs that are too short for the target."""
    needed = _bits_needed(settings["target"])
    return {"bits": sorted({max(bits, needed) for bits in BITS})}


def run(
    horizon: int,
    seeds: Seeds,
    bits: Iterable[int],
    payoffs: ArrayLike,
    target: str,
    options: Options,
    **tried: Iterable[int],
) -> Result:
    horizon, seeds = arguments.checked_horizon(horizon), arguments.seed_list(seeds)
    sizes = sorted(arguments.distinct("bits", bits, 2, envs.associative.MAX_LISTED_BITS))
    if sizes[0] < (needed := _bits_needed(target)):
        raise ValueError(f"each of bits must be at least {needed} for the target {target!r}, got {sizes[0]}")
    grids: dict[str, dict[str, list[int]]] = {name: {} for name in LEARNERS}
    for setting, (name, key) in TUNES.items():
        grids[name][key] = sorted(arguments.distinct(setting, tried[setting], 1, MAX_EXAMPLES))
    environments = [envs.Associative(n, target, payoffs) for n in sizes]
    if environments[0].spec.arms < 2:
        raise ValueError(f"payoffs must have a row for each of at least 2 arms, got {np.asarray(payoffs).tolist()}")
    entries = [(name, env) for name in LEARNERS for env in environments]

    def grid(name: str, learner: Learner, env: Environment) -> list[Case]:
        return cases_of({name: learner}, env, axes_of(grids[name]), [horizon])

    candidates = [grid(name, *padded(LEARNERS[name], env, sizes[-1])) for name, env in entries]
    runner = Runner(**options)
    chosen = [found.winner for found in search(candidates, seeds, runner)]
    winners = [cases[winner] for cases, winner in zip(candidates, chosen, strict=True)]
    plain = [grid(name, LEARNERS[name], env)[winner] for (name, env), winner in zip(entries, chosen, strict=True)]
    config = {
        "envs": environments,
        "grids": grids,
        "search_seeds": seeds,
        "winners": [case.setup.learner for case in plain],
    }
    labels: dict[str, Sequence[str | int]] = {"learner": list(LEARNERS), "bits": sizes}
    rounds = arguments.recorded_rounds(30, horizon)
    return run_cases(winners, labels, config, fresh_seeds(None, seeds), rounds, runner)


def _reward(result: Result) -> xr.DataArray:
    final = result.data["reward"].isel(t=-1)
    return final / final["t"]


def points(result: Result) -> pd.DataFrame:
    return points_of("reward", _reward(result), "learner", "bits")


def _levels(env: Mapping[str, Any]) -> tuple[float, float]:
    """The mean rewards of the best policy and of random play, from the saved settings of an environment."""
    inputs, chances = envs.Associative(env["bits"]).distribution()
    means = np.asarray(env["payoffs"]).T[expressions.parse(env["targets"], env["bits"])(inputs).astype(int)]
    return chances @ means.max(axis=1), chances @ means.mean(axis=1)


def _on_edges(result: Result) -> dict[tuple[str, str, int], list[int]]:
    """For each setting and end of its grid, the numbers of bits at which that end won. No value lies below 1."""
    # Bandit-Naive is saved inside the wrapper that makes its copy for each input.
    saved = [winner["settings"].get("learner", winner)["settings"] for winner in result.config["winners"]]
    winners = dict(zip(LEARNERS, np.reshape(saved, (len(LEARNERS), -1)), strict=True))
    found = {}
    for setting, (name, key) in TUNES.items():
        grid = result.config["grids"][name][key]
        won = np.array([winner[key] for winner in winners[name]])
        for end, value in {"smallest": min(grid), "largest": max(grid)}.items():
            if len(grid) > 1 and value > 1 and value in won:
                found[setting, end, value] = result.data["bits"].values[won == value].tolist()
    return found


def notes(result: Result) -> list[str]:
    return [
        f"On the edge of the grid: with {_listed(bits)} bits, {TUNES[setting][0]} did best with the {end} of "
        f"{setting}, {value}. A better value may lie beyond."
        for (setting, end, value), bits in _on_edges(result).items()
    ]


def draw(figure: Figure, points: pd.DataFrame, result: Result) -> None:
    figure.set_size_inches(8.4, 4.6)
    ax, bits = draw_panel(figure.subplots(), points, "reward", markers=True), result.data["bits"].values
    edges = {(TUNES[setting][0], n) for (setting, _, _), sizes in _on_edges(result).items() for n in sizes}
    if edges:
        ringed, label = points.set_index(["curve", "x"]).loc[sorted(edges)].reset_index(), "Tuned to the grid's edge"
        ax.plot(ringed["x"], ringed["mean"], "o", color=foreground(), ms=12, mfc="none", mew=0.7, label=label)
    ends = bits[0] - 0.4, bits[-1] + 0.4
    best, random = np.transpose([_levels(env["settings"]) for env in result.config["envs"]])
    for levels in (best, random):
        steps = [ends[0], *bits, ends[1]], np.pad(levels, 1, "edge")
        ax.plot(*steps, color=foreground(), linewidth=1, linestyle=":", drawstyle="steps-mid")
    names = {"Optimal policy": best[-1], "Random play": random[-1]}
    for name, level in names.items():
        ax.text(1.01, level, f"{name}, {level:.3f}", transform=ax.get_yaxis_transform(), va="center")
    horizon = int(result.data["t"][-1])
    ax.set(xlabel="Number of input bits", ylabel=f"Mean reward per round ({horizon:,} rounds)", xticks=bits, xlim=ends)
    ax.margins(y=0.1)
    fit_to_lines(ax)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, handlelength=3)


def claims(result: Result) -> list[Claim]:
    reward = _reward(result)
    abp, naive = reward.sel(learner=ABP, drop=True), reward.sel(learner=NAIVE, drop=True)
    lead, bits = (abp - naive).isel(bits=-1), reward["bits"].values.tolist()
    interval = mean_interval(lead)

    def ends(values: xr.DataArray) -> str:
        return " to ".join(f"{mean:.3f}" for mean in values.mean("seed").values[[0, -1]])

    def fall(values: xr.DataArray) -> xr.DataArray:
        return values.isel(bits=0) - values.isel(bits=-1)

    steady = statement("Bandit-Naive's reward falls with every added bit", ends(naive), -naive.diff("bits"), runs=RUNS)
    slower = statement(
        "ABP-Naive's reward falls less than a quarter as much", ends(abp), fall(naive) / 4 - fall(abp), runs=RUNS
    )
    ahead = statement(
        "ABP-Naive is ahead on the longest inputs",
        f"by {interval['mean']:.3f} ± {interval['se']:.3f}" if lead.size > 1 else f"by {lead.item():.3f}",
        lead,
        runs=RUNS,
    )
    return [
        steady if bits == list(BITS) else steady.untested("needs all bits from 2 to 10"),
        slower if (bits[0], bits[-1]) == (BITS[0], BITS[-1]) else slower.untested("needs bits from 2 to 10"),
        ahead if bits[-1] == BITS[-1] else ahead.untested("needs bits up to 10"),
    ]


def _listed(values: Sequence[int]) -> str:
    *first, last = map(str, values)
    return f"{', '.join(first)} and {last}" if first else last


PAPER = Paper(
    title="Strehl et al. (2006), Experience-efficient learning in associative bandit problems",
    defaults={
        "horizon": 3_000,
        "seeds": RUNS,
        "bits": BITS,
        "payoffs": ((0.8, 0.5), (0.6, 0.9)),
        "target": "x1 AND xn",
        **GRIDS,
    },
    run=run,
    points=points,
    draw=draw,
    claims=claims,
    choices=(
        f"The paper gives no grid for tuning. For each number of bits, ABP-Naive tries {_listed(GRIDS['abp_pulls'])} "
        f"pulls per arm, each with minimum counts of {_listed(GRIDS['min_counts'])}. Bandit-Naive tries "
        f"{_listed(GRIDS['naive_pulls'])} pulls per arm and input.",
        "The best settings are chosen on one set of seeds, and plotted on another.",
        "The arms are explored in random order, and ties are broken at random.",
        "If no hypothesis has enough examples on both sides, an arm's prediction is its overall mean.",
        "The paper states its claims in words, so the tolerance in the report is ours.",
    ),
    parts=("seeds", "bits"),
    fitted=fitted,
    notes=notes,
)
