"""The experiment of Strehl et al. (2006): a learner that generalises loses little reward as inputs get longer."""

import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import xarray as xr
from jax import Array
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit import checks, envs, hypotheses, learners, papers
from jaxbandit.typing import ArrayLike, Noise, State

ABP, NAIVE = "ABP-Naive", "Bandit-Naive"
RUNS, BITS = 100, range(2, 11)
GRIDS = {
    "abp_pulls": (55, 80, 110, 145, 180, 215, 255, 350),
    "min_counts": (1, 20),
    "naive_pulls": (1, 2, 3, 4, 6, 9, 12, 16, 22, 32, 45, 64),
}
TUNES = {"abp_pulls": (ABP, "pulls"), "min_counts": (ABP, "min_count"), "naive_pulls": (NAIVE, "pulls")}
MOST_BITS, MOST_PULLS = 16, 2**24  # Bandit-Naive needs a context for each input, and ABP-Naive stores its examples


class PaddedInputs(envs.Associative):
    """`Associative(used)` with each input padded with zeros to `bits` bits, so that all lengths share one compilation.

    With `PaddedConjunctions` in place of `Conjunctions`, it plays exactly the same rounds as without the padding.
    """

    used: int = 2

    def round(self, state: State, t: Array, noise: Noise) -> jb.Round:
        words, u = noise
        return super().round(state, t, (words % (jnp.uint32(1) << jnp.asarray(self.used, jnp.uint32)), u))

    def means(self, x: Array) -> Array:
        return super().means(x.at[-1].set(x[self.used - 1]))  # the target may read the last bit, as xn


class PaddedConjunctions(hypotheses.Conjunctions):
    """A conjunction that reads the padding is never true, and so never has examples on both sides."""

    used: int = 2

    def holds(self, member: Array, x: Array) -> Array:
        padding = jnp.arange(len(member), dtype=jnp.int32) >= self.used
        return super().holds(member, x) & ~(padding & (member != 0)).any()


def _bits_needed(target: str) -> int:
    """The length of the shortest input that has all the bits which `target` reads."""
    checks.instance("target", target, str, "'x1 AND NOT xn'")
    try:
        envs.Associative(MOST_BITS, target)
    except ValueError as error:
        raise ValueError(f"target is not valid: {error}") from None
    return max(map(int, re.findall(r"[xX](\d+)", target)), default=1)


def fitted(settings: Mapping[str, Any]) -> dict[str, object]:
    """Leave out the paper's inputs that are too short for the target."""
    needed = _bits_needed(settings["target"])
    return {"bits": sorted({max(bits, needed) for bits in BITS})}


def run(
    horizon: int,
    seeds: int | Iterable[int],
    bits: Iterable[int],
    payoffs: ArrayLike,
    target: str,
    options: dict[str, Any],
    **tried: Iterable[int],
) -> jb.Result:
    horizon, sizes = checks.integer("horizon", horizon), papers.distinct("bits", bits, 2, MOST_BITS)
    if sizes[0] < (needed := _bits_needed(target)):
        raise ValueError(f"each of bits must be at least {needed} for the target {target!r}, got {sizes[0]}")
    grids: dict[str, dict[str, list[int]]] = {ABP: {}, NAIVE: {}}
    for setting, (name, key) in TUNES.items():
        grids[name][key] = papers.distinct(setting, tried[setting], 1, MOST_PULLS)
    problems = {n: PaddedInputs(sizes[-1], target, payoffs, used=n) for n in sizes}
    if problems[sizes[0]].spec.arms < 2:
        raise ValueError(f"payoffs must have a row for each of at least 2 arms, got {np.asarray(payoffs).tolist()}")
    players: dict[str, Any] = {  # the grids replace `pulls` and `min_count`
        ABP: {n: learners.ABPNaive(pulls=1, min_count=1, hypotheses=PaddedConjunctions(2, used=n)) for n in sizes},
        NAIVE: learners.BanditNaive(pulls=1),
    }
    with warnings.catch_warnings():  # the report's notes say the same
        warnings.filterwarnings("ignore", ".* on the edge of its grid")
        tuned = jb.tune(problems, players, grids, horizon=horizon, seeds=seeds, record=30, **options)
    config = {
        "envs": [envs.Associative(n, target, payoffs) for n in sizes],
        "grids": grids,
        "search_seeds": tuned.search[ABP].data["seed"].values.tolist(),
        "winners": [tuned.learner[name][n] for name in grids for n in sizes],
    }
    return jb.Result(tuned.result.data.rename(env="bits"), tuned.result.config | config)


def _reward(result: jb.Result) -> xr.DataArray:
    final = result.data["reward"].isel(t=-1)
    return final / final["t"]


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    return {"reward": _reward(result)}


def _levels(saved: Mapping[str, Any]) -> tuple[float, float]:
    """The mean rewards of the best policy and of random play, from the saved settings of an environment."""
    env = envs.Associative(saved["bits"], saved["targets"], saved["payoffs"])
    inputs, chances = env.distribution()
    means = np.asarray(jax.jit(jax.vmap(env.means))(inputs))
    return chances @ means.max(axis=1), chances @ means.mean(axis=1)


def _on_edges(result: jb.Result) -> dict[tuple[str, str, int], list[int]]:
    """For each setting and end of its grid, the numbers of bits at which that end won. No value lies below 1."""
    # In some files, Bandit-Naive is inside the wrapper that makes its copy for each input.
    saved = [winner["settings"].get("learner", winner)["settings"] for winner in result.config["winners"]]
    winners = dict(zip((ABP, NAIVE), np.reshape(saved, (2, -1)), strict=True))
    found = {}
    for setting, (name, key) in TUNES.items():
        grid = result.config["grids"][name][key]
        won = np.array([winner[key] for winner in winners[name]])
        for end, value in {"smallest": min(grid), "largest": max(grid)}.items():
            if len(grid) > 1 and value > 1 and value in won:
                found[setting, end, value] = result.data["bits"].values[won == value].tolist()
    return found


def notes(result: jb.Result) -> list[str]:
    return [
        f"On the edge of the grid: with {_listed(bits)} bits, {TUNES[setting][0]} did best with the {end} of "
        f"{setting}, {value}. A better value may lie beyond."
        for (setting, end, value), bits in _on_edges(result).items()
    ]


def draw(figure: Figure, report: jb.Reproduction) -> None:
    result, points, ink = report.result, report.points, matplotlib.rcParams["text.color"]
    per_round = jb.Result(_reward(result).expand_dims("t", -1).to_dataset(name="reward"), {})
    ax = jb.plot.sensitivity(per_round, "bits", "reward", ax=figure.subplots(), logx=False)
    edges = {(TUNES[setting][0], n) for (setting, _, _), sizes in _on_edges(result).items() for n in sizes}
    if edges:
        ringed, label = points.set_index(["curve", "x"]).loc[sorted(edges)].reset_index(), "Tuned to the grid's edge"
        ax.plot(ringed["x"], ringed["mean"], "o", color=ink, ms=12, mfc="none", mew=0.7, label=label)
    bits = result.data["bits"].values
    ends = bits[0] - 0.4, bits[-1] + 0.4
    best, random = np.transpose([_levels(env["settings"]) for env in result.config["envs"]])
    for name, levels, side, lift in (("Optimal policy", best, "bottom", 2), ("Random play", random, "top", -3)):
        steps = [ends[0], *bits, ends[1]], np.pad(levels, 1, "edge")
        ax.plot(*steps, color=ink, linewidth=1, linestyle=":", drawstyle="steps-mid")
        text, place = f"{name}, {levels[-1]:.3f}", (ends[1], levels[-1])
        ax.annotate(text, place, (0, lift), textcoords="offset points", ha="right", va=side, annotation_clip=False)
    # The limits follow the means, because the intervals of a few seeds would flatten the curves.
    low, high = min(*random, *points["mean"]), max(*best, *points["mean"])
    margin = max(high - low, 0.01) / 10
    ax.set(xlim=ends, ylim=(low - margin, high + margin), xlabel="Number of input bits")
    ax.set_xticks(bits, map(str, bits))
    ax.set_ylabel(f"Mean reward per round ({result.data['t'][-1].item():,} rounds)")
    figure.set_size_inches(8.4, 4.6)


def claims(result: jb.Result) -> list[papers.Claim]:
    reward = _reward(result)
    abp, naive = reward.sel(learner=ABP, drop=True), reward.sel(learner=NAIVE, drop=True)
    lead, bits = (abp - naive).isel(bits=-1), reward["bits"].values.tolist()
    error = f" ± {lead.std(ddof=1) / math.sqrt(lead.size):.3f}" if lead.size > 1 else ""

    def ends(values: xr.DataArray) -> str:
        return " to ".join(f"{mean:.3f}" for mean in values.mean("seed").values[[0, -1]])

    def fall(values: xr.DataArray) -> xr.DataArray:
        return values.isel(bits=0) - values.isel(bits=-1)

    steady = papers.statement(
        "Bandit-Naive's reward falls with every added bit", ends(naive), -naive.diff("bits"), runs=RUNS
    )
    slower = papers.statement(
        "ABP-Naive's reward falls less than a quarter as much", ends(abp), fall(naive) / 4 - fall(abp), runs=RUNS
    )
    ahead = papers.statement(
        "ABP-Naive is ahead on the longest inputs", f"by {lead.mean():.3f}{error}", lead, runs=RUNS
    )
    return [
        steady if bits == list(BITS) else steady.untested("needs all bits from 2 to 10"),
        slower if (bits[0], bits[-1]) == (BITS[0], BITS[-1]) else slower.untested("needs bits from 2 to 10"),
        ahead if bits[-1] == BITS[-1] else ahead.untested("needs bits up to 10"),
    ]


def _listed(values: Sequence[int]) -> str:
    *first, last = map(str, values)
    return f"{', '.join(first)} and {last}" if first else last


PAPER = papers.Paper(
    name="strehl2006",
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
    panels=panels,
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
