"""Figure 2.2 of Sutton and Barto (2018): on the ten-armed testbed, a little exploration beats none."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.special import ndtr

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers

GREEDY, RUNS = "ε = 0 (greedy)", 2000


def run(
    horizon: int, seeds: int | Iterable[int], arms: int, epsilons: Iterable[float], options: dict[str, Any]
) -> jb.Result:
    horizon, arms = checks.integer("horizon", horizon), checks.integer("arms", arms, 2)
    if isinstance(epsilons, str) or not isinstance(epsilons, Iterable):
        raise TypeError(f"epsilons must be a sequence of probabilities, got {epsilons!r}")
    grid = {"epsilon": sorted(checks.probability("each of epsilons", epsilon) for epsilon in epsilons)}
    if not 0 < len(set(grid["epsilon"])) == len(grid["epsilon"]):
        raise ValueError(f"epsilons must be one or more different numbers, got {grid['epsilon']}")
    env = envs.Gaussian(envs.Normal(arms, mean=0, std=1), std=1)
    result = jb.sweep(env, learners.EpsilonGreedy(0), grid, horizon=horizon, seeds=seeds, record="all", **options)
    return jb.Result(result.data, result.config | {"arms": arms})


def _each_round(result: jb.Result) -> xr.Dataset:
    """`reward` and `optimal` in each single round, with the dimension `epsilon` renamed to `curve`."""
    totals = result.data[["reward", "optimal"]]
    names = [f"ε = {epsilon:g}" if epsilon else GREEDY for epsilon in totals["epsilon"].values]
    return (totals - totals.shift(t=1, fill_value=0)).rename(epsilon="curve").assign_coords(curve=names)


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    rounds = _each_round(result).transpose("curve", "t", "seed")
    return {"reward": rounds["reward"], "optimal": rounds["optimal"]}


def _best_reward(arms: int) -> float:
    """The mean of the largest of `arms` standard normal numbers."""
    x, step = np.linspace(-10, 10, 4001, retstep=True)
    return float((x * arms * ndtr(x) ** (arms - 1) * np.exp(-(x**2) / 2)).sum() * step / np.sqrt(2 * np.pi))


def _label_ends(ax: Axes) -> None:
    """Name each curve at the mean height of its last tenth. Dashes and a legend are unreadable on such noisy curves."""
    low, high = ax.get_ylim()
    ends = {line: np.array_split(np.asarray(line.get_ydata())[::-1], 10)[0].mean() for line in ax.lines}
    height = -np.inf
    for line in sorted(ends, key=ends.__getitem__):
        height = max(ends[line], height + 0.06 * (high - low))  # so that the names do not overlap
        ax.text(
            1.01, height, str(line.get_label()), color=line.get_color(), transform=ax.get_yaxis_transform(), va="center"
        )
        line.set(linestyle="-", linewidth=0.7, label="")


def draw(figure: Figure, report: jb.Reproduction) -> None:
    reward, optimal = axes = papers.draw_curves(figure, report)
    figure.set_size_inches(11, 3.9)
    best = _best_reward(report.result.config["arms"])
    reward.plot([0, report.points["x"].max()], [best, best], color="0.4", label=f"Best possible, {best:.2f}")
    reward.set_ylim(top=max(reward.get_ylim()[1], 1.1 * best))
    optimal.set_ylim(0, 1)
    for ax, letter, label in zip(axes, "ab", ("Mean reward", "Share of runs that play the best arm"), strict=True):
        ax.set(ylabel=label, xlim=(0, report.points["x"].max()))
        ax.set_title(f"({letter})", loc="left")
        _label_ends(ax)
    optimal.yaxis.set_major_formatter(PercentFormatter(1))


def claims(result: jb.Result) -> list[papers.Claim]:
    horizon = result.data.sizes["t"]
    late = _each_round(result).isel(t=slice(-max(1, horizon // 10), None)).mean("t")
    last = result.data.isel(t=-1)
    best = (last["reward"] + last["regret"]).mean("epsilon") / horizon
    # The book's other numbers come from its runs, but this one is an exact mean.
    found = [papers.number("The best possible reward is about 1.54", best, 1.54, runs=RUNS, precision=0.005, std=0)]
    for claim, name, value in [
        ("Greedy play levels off near 1", "reward", 1),
        ("Greedy play finds the best arm in about a third of problems", "optimal", 1 / 3),
    ]:
        if GREEDY in late["curve"]:
            found.append(papers.number(claim, late[name].sel(curve=GREEDY), value, runs=RUNS, precision=0.005))
        else:
            found.append(papers.Claim(claim, "", None, note="no greedy run"))
    for claim, name in [
        ("A larger epsilon ends with more reward", "reward"),
        ("A larger epsilon ends on the best arm more often", "optimal"),
    ]:
        measured = ", ".join(f"{value:.2f}" for value in late[name].mean("seed").values)
        found.append(papers.statement(claim, measured, late[name].diff("curve"), runs=RUNS))
    return found


PAPER = papers.Paper(
    name="sutton2018",
    title="Sutton and Barto (2018), Reinforcement Learning, figure 2.2",
    defaults={"horizon": 1000, "seeds": RUNS, "arms": 10, "epsilons": (0, 0.01, 0.1)},
    run=run,
    panels=panels,
    draw=draw,
    claims=claims,
    choices=(
        "The sample averages start at 0, and ties are broken at random.",
        "Each seed draws its own problem, and all the learners face the same problems.",
        "To measure where a curve ends, we take its mean over the last tenth of the rounds.",
        "We measure the best possible reward as the reward plus the regret.",
        "The book gives three numbers in words, such as a third. We take each to be right to two decimals.",
    ),
)
