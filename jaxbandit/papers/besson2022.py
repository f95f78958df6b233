"""Problems 1 and 2 of Besson, Kaufmann, Maillard and Seznec (2022): 13 learners on arms that change four times."""

import math
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import xarray as xr
from jax import Array
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers
from jaxbandit.typing import Key, State

ARMS, CHANGES = 3, 4
MEANS = {
    "Problem 1": [[0.9, 0.5, 0.3], [0.9, 0.2, 0.3], [0.1, 0.2, 0.3], [0.1, 0.7, 0.3], [0.1, 0.7, 0.5]],
    "Problem 2": [[0.9, 0.5, 0.4], [0.7, 0.4, 0.5], [0.5, 0.3, 0.6], [0.3, 0.2, 0.7], [0.1, 0.1, 0.8]],
}
RUNS = {5000: 1000, 10_000: 1000, 20_000: 1000, 100_000: 100}  # the paper's, by horizon
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")  # one for each horizon


class Oracle(learners.Detector):
    """Knows that the means change after every `length` rounds."""

    length: int

    def init(self) -> tuple[()]:
        return ()

    def update(self, state: tuple[()], reward: Array, count: Array, t: Array) -> tuple[tuple[()], Array]:
        return state, t == self.length


class InOrder(learners.Restarting):
    """Begins each cycle of exploration with arm 0, as the paper does, and not with a random arm."""

    def init(self, spec: jb.Spec, key: Key) -> State:
        return super().init(spec, key)._replace(lead=jnp.int32(0))


def tuned_learners(horizon: int) -> dict[str, jb.Learner]:
    """The learners, tuned to the horizon. All except klUCB and the "growing" ones know the number of changes."""
    klucb, log = learners.KLUCB(c=0), math.log(horizon)
    alpha, threshold = min(1, math.sqrt(CHANGES * ARMS * log / horizon)), math.log(horizon / CHANGES)
    gamma = min(1, math.sqrt(ARMS * (CHANGES * math.log(ARMS * horizon) + math.e) / ((math.e - 1) * horizon)))
    rates = {"constant": alpha, "random": alpha, "growing": min(1, math.sqrt(ARMS * log / horizon))}
    glr = learners.GLR(delta=horizon**-0.5, every=10, stride=5)

    def restarting(
        detector: learners.Detector, schedule: str, per_arm: bool = False, clocks: bool = False
    ) -> jb.Learner:
        rate = rates[schedule]
        return InOrder(klucb, detector, exploration=rate, schedule=schedule, per_arm=per_arm, arm_clocks=clocks)

    def windows(length: int) -> jb.Learner:
        limit = math.sqrt(length * math.log(2 * ARMS * horizon**2) / 2)
        return restarting(learners.TwoWindows(length, limit), "constant")

    return {
        "Oracle": restarting(Oracle(horizon // 5), "growing").replace(exploration=0),
        "klUCB": klucb,
        "EXP3.S": learners.EXP3S(gamma, alpha=1 / horizon, segments=CHANGES),
        "SW-klUCB": learners.SlidingWindow(klucb, math.ceil(2 * math.sqrt(horizon * log / CHANGES))),
        "D-klUCB": learners.Discounted(klucb, 1 - math.sqrt(CHANGES / horizon) / 4),
        "M-klUCB, w = 200": windows(200),
        "M-klUCB, w = 800": windows(800),
        "CUSUM-klUCB, M = 200": restarting(learners.CUSUM(200, 0.1, threshold), "random", per_arm=True),
        "CUSUM-klUCB, M = 400": restarting(learners.CUSUM(400, 0.05, threshold), "random", per_arm=True),
        "GLR global, growing": restarting(glr, "growing"),
        "GLR global, constant": restarting(glr, "constant"),
        "GLR local, growing": restarting(glr, "growing", per_arm=True, clocks=True),
        "GLR local, constant": restarting(glr, "constant", per_arm=True, clocks=True),
    }


def run(horizon: int | Iterable[int], seeds: int | Iterable[int], options: dict[str, Any]) -> jb.Result:
    horizons = (
        papers.distinct("horizon", horizon) if isinstance(horizon, Iterable) else [checks.integer("horizon", horizon)]
    )
    if horizons[0] < 5:
        raise ValueError(f"horizon must be at least 5, so that each of the 5 phases has a round, got {horizons[0]}")
    every = papers.distinct("seeds", seeds, 0) if isinstance(seeds, Iterable) else range(checks.integer("seeds", seeds))
    parts = {}
    for rounds in horizons:
        changes = [rounds // 5 * phase for phase in range(1, 5)]
        problems = {name: envs.Piecewise(means, changes) for name, means in MEANS.items()}
        own = every if rounds <= 20_000 else every[: max(2, len(every) // 10)]
        parts[rounds] = jb.simulate(problems, tuned_learners(rounds), horizon=[rounds], seeds=own, record=1, **options)
    data = xr.concat([part.data for part in parts.values()], "horizon", join="outer")
    return jb.Result(data, {"horizons": {str(rounds): part.config for rounds, part in parts.items()}})


# For each horizon: the mean regret, its standard deviation and, for a learner with a detector, the mean restarts.
TABLES: dict[str, dict[str, list[tuple[float, ...]]]] = {
    "Problem 1": {
        "Oracle": [(59, 11), (70, 13), (84, 15), (114, 17)],
        "klUCB": [(270, 66), (515, 110), (998, 202), (4769, 784)],
        "EXP3.S": [(379, 31), (578, 44), (870, 64), (2125, 142)],
        "SW-klUCB": [(186, 19), (298, 29), (465, 37), (1269, 74)],
        "D-klUCB": [(216, 14), (355, 19), (581, 26), (1731, 55)],
        "M-klUCB, w = 200": [(273, 32, 1.8), (408, 50, 1.9), (612, 89, 1.9), (1848, 532, 1.8)],
        "M-klUCB, w = 800": [(280, 34, 1.2), (415, 60, 1.4), (623, 92, 1.8), (1811, 343, 2)],
        "CUSUM-klUCB, M = 200": [(280, 50, 3.2), (422, 79, 4.1), (646, 123, 5), (1776, 265, 5.8)],
        "CUSUM-klUCB, M = 400": [(321, 89, 4.6), (485, 119, 7.1), (752, 179, 11.1), (2018, 457, 28.5)],
        "GLR global, growing": [(199, 38, 2), (290, 59, 2), (460, 95, 2.1), (1420, 340, 2.8)],
        "GLR global, constant": [(268, 33, 2), (403, 59, 2.2), (609, 91, 2.5), (1804, 348, 2)],
        "GLR local, growing": [(200, 39, 2.1), (295, 59, 2.2), (465, 103, 2.4), (1403, 354, 3)],
        "GLR local, constant": [(269, 32, 2.3), (399, 52, 2.6), (602, 82, 2.9), (1786, 334, 3)],
    },
    "Problem 2": {
        "Oracle": [(65, 14), (80, 17), (95, 18), (127, 24)],
        "klUCB": [(162, 52), (293, 82), (541, 125), (2425, 440)],
        "EXP3.S": [(304, 30), (448, 42), (662, 56), (1587, 137)],
        "SW-klUCB": [(182, 15), (288, 22), (457, 29), (1258, 65)],
        "D-klUCB": [(218, 15), (361, 21), (591, 29), (1787, 61)],
        "M-klUCB, w = 200": [(485, 89, 0), (927, 163, 0), (1813, 285, 0), (9674, 1082, 0)],
        "M-klUCB, w = 800": [(333, 112, 1), (609, 272, 0.8), (1237, 617, 0.6), (7726, 3331, 0.4)],
        "CUSUM-klUCB, M = 200": [(238, 25, 6), (352, 39, 7.7), (520, 64, 8.6), (1249, 191, 12.1)],
        "CUSUM-klUCB, M = 400": [(238, 27, 5.7), (353, 51, 9.1), (534, 92, 15.1), (1270, 198, 38.5)],
        "GLR global, growing": [(209, 13, 3), (303, 16, 3.5), (443, 16, 4), (989, 20, 4)],
        "GLR global, constant": [(252, 13, 3), (350, 14, 3.5), (501, 15, 4), (1115, 17, 4)],
        "GLR local, growing": [(206, 17, 3.2), (298, 23, 4.1), (447, 28, 5.8), (1058, 96, 5.5)],
        "GLR local, constant": [(249, 19, 3.1), (349, 26, 4.5), (506, 43, 5.2), (1230, 243, 4.9)],
    },
}


def published() -> list[papers.Published]:
    """The tables' regrets, and then their restarts."""
    regrets, restarts = [], []
    for problem, table in TABLES.items():
        for learner, row in table.items():
            for (horizon, runs), (regret, std, *counts) in zip(RUNS.items(), row, strict=True):
                where: dict[str, str | int] = {"env": problem, "learner": learner, "horizon": horizon, "t": horizon}
                regrets.append(papers.Published(where, regret, runs, "printed", 0.5, std))
                restarts += [
                    papers.Published(where, count, runs, "printed", 0.05, variable="restarts") for count in counts
                ]
    return regrets + restarts


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    finals = result.data["regret"].sel(t=result.data["horizon"]).transpose("env", "learner", "horizon", "seed")
    return {name: finals.sel(env=name) for name in MEANS}


def draw(figure: Figure, report: jb.Reproduction) -> None:
    """Draws one row per learner, because their curves would overlap."""
    figure.set_size_inches(10.5, 4.8)
    points = report.points
    horizons, names = sorted(points["x"].unique()), list(points["curve"].unique())
    for ax, (problem, table) in zip(figure.subplots(1, 2, sharex=True, sharey=True), TABLES.items(), strict=True):
        for (horizon,), ours in points[points["panel"] == problem].groupby(["x"]):
            index, rows = horizons.index(horizon), [names.index(name) for name in ours["curve"]]
            colour, marker = COLOURS[index % len(COLOURS)], "os^v"[index % 4]
            ax.hlines(rows, ours["low"], ours["high"], color=colour)
            ax.plot(ours["mean"], rows, marker, color=colour, markersize=4, label=f"{horizon:,} rounds")
            if horizon in RUNS:
                theirs = [table[name][list(RUNS).index(horizon)][0] for name in ours["curve"]]
                ax.plot(theirs, rows, "D", color=colour, markersize=8, markerfacecolor="none", label="Published")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.3)
        ax.set(xscale="log", xlabel="Final regret (log scale)", ylim=(len(names) - 0.5, -0.5))
        ax.set_yticks(range(len(names)), names)
        ax.set_title(problem, loc="left")
        ax.xaxis.set_major_formatter("{x:,g}")


PAPER = papers.Paper(
    name="besson2022",
    title="Besson et al. (2022), Efficient change-point detection for tackling piecewise-stationary bandits",
    defaults={"horizon": tuple(RUNS), "seeds": max(RUNS.values())},
    run=run,
    panels=panels,
    draw=draw,
    published=published(),
    choices=(
        "As in the paper, horizons above 20,000 rounds get a tenth of the runs.",
        "The paper does not define its ±. We take it to be the standard deviation of one run, which the authors' code "
        "prints.",
        "We take three details from the authors' code: the means, which rounds are forced to explore, and how rounds "
        "are counted after a local restart (a restart of one arm).",
        "That code differs from the paper in three places, and there we follow the paper.",
        "GLR tests every 10th round and every 5th split, as in the paper.",
        "Each cycle of forced exploration begins with the first arm, as in the paper.",
        "An arm with no reward yet is played first. The authors' code gives it the index 1, which can tie with "
        "another arm's.",
        "For 100,000 rounds, the heading of the paper's table gives an exploration rate of 0.019. We use 0.037, which "
        "its formula gives.",
    ),
    parts=("seeds", "horizon"),
)
