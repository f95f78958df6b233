"""Figures 1 and 2 of Garivier and Cappe (2011): on Bernoulli arms, KL-UCB beats the other index rules."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import xarray as xr
from jax import Array
from jax.scipy import special
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers
from jaxbandit.learners import ArmStats
from jaxbandit.typing import Key


class CodedMOSS(learners.MOSS):
    """MOSS as in the authors' code, where the logarithm uses the smallest number of pulls of any arm."""

    def index(self, arms: ArmStats, t: Array) -> Array:
        pulls = jnp.maximum(arms.pulls, 1).astype(float)
        level = jnp.log(jnp.asarray(self.horizon, float) / (len(pulls) * pulls.min()))
        return arms.mean + jnp.sqrt(self.c * jnp.maximum(level, 0) / pulls)


def _tail_ratio(wins: Array, losses: Array, q: Array) -> Array:
    """P(X <= wins) / P(X = wins) for X ~ Binomial(wins + losses, q), where q is well above the observed mean.

    A few terms of the incomplete beta function's continued fraction are then enough. `special.betainc` is far slower.
    """
    a, b, x, rest = losses, wins + 1, 1 - q, jnp.ones_like(q)
    for m in range(5, 0, -1):
        even = m * jnp.maximum(b - m, 0) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1))
        rest = 1 - odd * rest / (rest + even)
    return q / rest


class CPUCB(learners.KLUCB):
    """Plays the Clopper-Pearson bound: the largest q with P(Binomial(pulls, q) <= wins) >= 1 / (2 t^1.01).

    That risk is the one in the authors' code. Their paper has 1 / t. Rewards must be 0 or 1.
    """

    def index(self, arms: ArmStats, t: Array) -> Array:
        wins, pulls, inverse_risk = arms.total.value, arms.pulls.astype(float), 2 * t**1.01
        losses = jnp.maximum(pulls - wins, 1)
        ways = special.gammaln(wins + losses + 1) - special.gammaln(wins + 1) - special.gammaln(losses + 1)
        q = jnp.clip(super().index(arms, inverse_risk), 1e-7, 1 - 1e-7)
        for _ in range(3):  # Newton's method on the log probability, starting from KL-UCB's larger bound
            ratio = _tail_ratio(wins, losses, q)
            excess = ways + wins * jnp.log(q) + losses * jnp.log1p(-q) + jnp.log(ratio * inverse_risk)
            q += excess * ratio * (1 - q) / losses
        return jnp.where(wins < pulls, q, 1)


class Listed(NamedTuple):
    """The rewards so far, and the arms that are still `due` in the current list."""

    arms: ArmStats
    due: Array


class DMED(learners.ScoreLearner):
    """Plays each arm of a list once, and then makes a new list of the arms with pulls kl(mean, best mean) < ln t.

    This follows Honda and Takemura (2010). With `plus`, the limit is their ln(t / pulls).
    """

    rewards = (0.0, 1.0)

    plus: bool = False

    def init(self, spec: jb.Spec, key: Key) -> Listed:
        return Listed(ArmStats.empty(spec.arms), jnp.ones(spec.arms, bool))

    def scores(self, state: Listed, obs: jb.Observation) -> Array:
        return state.due

    def update(self, state: Listed, feedback: jb.Feedback) -> Listed:
        arms, due = state.arms.add(feedback.action, feedback.reward), state.due.at[feedback.action].set(False)
        mean, pulls = jnp.minimum(arms.mean, 1), jnp.maximum(arms.pulls, 1).astype(float)
        kl = special.rel_entr(mean, mean.max()) + special.rel_entr(1 - mean, 1 - mean.max())
        limit = jnp.log((feedback.obs.t + 1).astype(float) / jnp.where(self.plus, pulls, 1))
        return Listed(arms, jnp.where(due.any(), due, pulls * kl < limit))


TWO_ARMS, TEN_ARMS = "Figure 1, two arms", "Figure 2, ten arms"
WORSE = "Pulls of the worse arm"
MEANS = {TWO_ARMS: [0.9, 0.8], TEN_ARMS: [0.1, *[0.05] * 3, *[0.02] * 3, *[0.01] * 3]}
RUNS = {TWO_ARMS: 10_000, TEN_ARMS: 2000}
LEARNERS = {
    "UCB": learners.UCB1(c=0.5),
    "MOSS": CodedMOSS(c=1, horizon=20_000),
    "UCB-Tuned": learners.UCBTuned(),
    "UCB-V": learners.UCBV(zeta=1, c=1),
    "DMED": DMED(plus=False),
    "KL-UCB": learners.KLUCB(c=0),
    "CP-UCB": CPUCB(c=0),
    "DMED+": DMED(plus=True),
    "KL-UCB+": learners.FamilyKLUCB("bernoulli", c=0, plus=True),
}

ROUNDS = {TWO_ARMS: [1000, 5000, 10_000, 20_000], TEN_ARMS: [1000, 5000, 20_000]}
CURVES: dict[str, dict[str, list[float]]] = {
    TWO_ARMS: {
        "UCB": [128.9, 248.4, 305.5, 362.3],
        "MOSS": [147.7, 230.9, 257.0, 277.7],
        "UCB-Tuned": [88.3, 157.9, 185.3, 212.8],
        "UCB-V": [267.9],  # its later values are outside the figure
        "DMED": [190.6, 223.6, 232.6, 241.8],
        "KL-UCB": [76.5, 128.3, 151.8, 175.5],
    },
    TEN_ARMS: {
        "UCB": [56, 201, 394],
        "MOSS": [56, 158, 218],
        "UCB-Tuned": [51, 156, 242],
        "UCB-V": [59, 210, 352],
        "DMED": [63, 175, 192],
        "KL-UCB": [43, 92, 132],
        "CP-UCB": [45, 92, 126],
        "DMED+": [47, 69, 83],
        "KL-UCB+": [36, 60, 79],
    },
}
PANELS = {TWO_ARMS: WORSE, TEN_ARMS: "regret"}
PUBLISHED = [
    papers.Published(
        {"env": name, "learner": learner, "t": t}, value, 50_000, "figure", precision=1, variable=PANELS[name]
    )
    for name, curves in CURVES.items()
    for learner, values in curves.items()
    for t, value in zip(ROUNDS[name], values, strict=False)
]


def run(horizon: int, seeds: int | Iterable[int] | None, options: dict[str, Any]) -> jb.Result:
    results, horizon = {}, checks.integer("horizon", horizon)
    shown = [step * scale for scale in (10, 100, 1000) for step in (10, 15, 20, 30, 40, 50, 70)]
    record = [*(t for t in shown if t < horizon), horizon]
    for name, means in MEANS.items():
        compared, runs = {key: LEARNERS[key] for key in CURVES[name]}, RUNS[name] if seeds is None else seeds
        results[name] = jb.simulate(
            envs.Bernoulli(means), compared, horizon=horizon, seeds=runs, record=record, **options
        )
    result = jb.concat(results, "env")
    data = result.data.sel(learner=[key for key in LEARNERS if key in result.data["learner"]])
    return jb.Result(data.assign({WORSE: data["t"] - data["optimal"]}), result.config)


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    data = result.data.transpose("env", "learner", "t", "seed")
    return {name: data[PANELS[name]].sel(env=name) for name in MEANS}


def draw(figure: Figure, report: jb.Reproduction) -> None:
    for ax in papers.draw_curves(figure, report):
        ax.set_xscale("log")
        ax.set_xlim(auto=True)
        ax.xaxis.set_major_formatter("{x:,g}")


PAPER = papers.Paper(
    name="garivier2011",
    title="Garivier and Cappé (2011), The KL-UCB algorithm, figures 1 and 2",
    defaults={"horizon": 20_000, "seeds": None},
    run=run,
    panels=panels,
    draw=draw,
    published=PUBLISHED,
    choices=(
        "We make 10,000 runs on two arms and 2,000 on ten arms. The paper makes 50,000.",
        "MOSS follows the authors' Matlab package (maBandits, 2012), and not the paper's text.",
        "CP-UCB also follows that package: it uses the upper end of a two-sided interval.",
        "DMED and DMED+ make a new list of arms only when the previous list is empty, as in that package.",
        "UCB is UCB1(c=0.5), and UCB-V is UCBV(zeta=1). Ties are broken at random.",
    ),
    parts=("seeds", "horizon"),
    variants={name: f"{name} (authors' code)" for name in ("MOSS", "CP-UCB")},
)
