"""Figure 1 of Seldin et al. (2012): on two Bernoulli arms, EXP3 keeps up with UCB1 for about a million rounds."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import xarray as xr
from jax import Array

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers
from jaxbandit.typing import Key, Noise, State


class WithVariance(learners.Wrapper):
    """Records a bound on the variance of the estimated regret, divided by 2 K t. The last arm must be the best.

    V_t = sum over a of p_t[a] V_t(a), where V_t(a) = sum over rounds s of 1 / p_s[a] + 1 / p_s[best].
    """

    def init(self, spec: jb.Spec, key: Key) -> State:
        return super().init(spec, key), jb.Sum.zeros(spec.arms), jnp.zeros(spec.arms)

    def act(self, state: State, obs: jb.Observation, noise: Noise) -> jb.Decision:
        return super().act(state[0], obs, noise)

    def update(self, state: State, feedback: jb.Feedback) -> State:
        p = feedback.probabilities
        return super().update(state[0], feedback), state[1].add(1 / p + 1 / p[-1]), p

    def diagnostics(self, state: State, spec: jb.Spec, t: Array) -> dict[str, Array]:
        _, variances, p = state
        return {"variance": p @ variances.value / (2 * spec.arms * t.astype(float))}


class InferredEXP3P1(learners.EXP3P1):
    """The EXP3.P.1 that fits the paper's figure. It differs from that of Auer et al. (2002) in two ways.

    Its learning rate is gamma / K and not gamma / (3 K), and its last epoch is tuned to the rounds that are left
    before `horizon`.
    """

    horizon: int = 10_000

    def _epoch(self, state: State, number: Array) -> Any:
        left = self.horizon - (2**number - 2**state.first)
        learner = learners.EXP3P(self.delta / ((number + 1) * (number + 2)).astype(float), gamma=None, bonus=None)
        return learner.prepare(jb.Spec(len(state.gains.value)), jnp.minimum(2**number, left))

    def probabilities(self, state: State, obs: jb.Observation) -> Array:
        number = state.number_at(obs.t)
        tripled = jax.tree.map(lambda x: 3 * x, state.gains_in(number))
        return self._epoch(state, number).probabilities(tripled, obs)

    def update(self, state: State, feedback: jb.Feedback) -> State:
        number = state.number_at(feedback.obs.t)
        return state._replace(gains=self._epoch(state, number).update(state.gains_in(number), feedback), latest=number)


SHORT, LONG = "Figure 1a", "Figure 1c"
HORIZONS, RUNS = {SHORT: 10_000, LONG: 10_000_000}, {SHORT: 1000, LONG: 100}
INFERRED = "EXP3.P.1 (inferred)"
SHARED = {
    "EXP3": WithVariance(learners.AnytimeEXP3(exponent=0.5, scale=1, exploration=1)),
    "UCB1": learners.UCB1(c=2),
}
RESTARTED = {
    "EXP3.P.1": WithVariance(learners.EXP3P1(delta=0.001)),
    INFERRED: WithVariance(InferredEXP3P1(delta=0.001, horizon=HORIZONS[SHORT])),
}
LEARNERS = {SHORT: SHARED | RESTARTED, LONG: SHARED}

CURVES: dict[tuple[str, str, str], dict[int, tuple[float, float]]] = {
    # at each round, the mean and the standard deviation of the runs
    (SHORT, "regret", "EXP3"): {2000: (43.5, 20), 4000: (60.5, 28), 10_000: (80.9, 37)},
    (SHORT, "regret", "UCB1"): {2000: (39.6, 10), 4000: (57.8, 15), 10_000: (88.2, 21)},
    (SHORT, "regret", "EXP3.P.1"): {2000: (92.1, 5), 4000: (177.2, 8), 10_000: (421.2, 16)},
    (LONG, "regret", "EXP3"): {1_000_000: (239, 47), 2_000_000: (298, 46), 10_000_000: (545, 46)},
    (LONG, "regret", "UCB1"): {1_000_000: (257, 52), 2_000_000: (279, 54), 10_000_000: (321, 59)},
    (SHORT, "variance", "EXP3"): {2000: (0.805, 0.12), 10_000: (0.701, 0.1)},
    (SHORT, "variance", "EXP3.P.1"): {2000: (0.981, 0.015), 10_000: (0.950, 0.012)},
}
CURVES |= {(SHORT, what, INFERRED): CURVES[SHORT, what, "EXP3.P.1"] for what in ("regret", "variance")}
PRECISION = {"regret": 1, "variance": 0.002}  # about two pixels
PUBLISHED = [
    papers.Published({"env": name, "learner": learner, "t": t}, mean, RUNS[name], "figure", PRECISION[what], std, what)
    for (name, what, learner), curve in CURVES.items()
    for t, (mean, std) in curve.items()
] + [
    papers.Published({"env": LONG, "learner": "EXP3", "t": 10_000_000}, 0.66, 100, "printed", 0.01, variable="variance")
]


def run(horizon: int, seeds: int | Iterable[int] | None, options: dict[str, Any]) -> jb.Result:
    results, env, horizon = {}, envs.Bernoulli([0.5, 0.6]), checks.integer("horizon", horizon)
    for name, full in HORIZONS.items():
        last = horizon if name == LONG else min(horizon, full)
        shown = [full // 1000, full // 200, *range(full // 50, full, full // 50)]
        record, runs = [*(t for t in shown if t < last), last], RUNS[name] if seeds is None else seeds
        results[name] = jb.simulate(env, LEARNERS[name], horizon=last, seeds=runs, record=record, **options)
    return jb.concat(results, "env")


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    regret = result.data["regret"].transpose("env", "learner", "t", "seed")
    return {name: regret.sel(env=name) for name in HORIZONS}


PAPER = papers.Paper(
    name="seldin2012",
    title="Seldin et al. (2012), PAC-Bayes-Bernstein inequality for martingales, figure 1",
    defaults={"horizon": HORIZONS[LONG], "seeds": None},
    run=run,
    panels=panels,
    draw=papers.draw_curves,
    published=PUBLISHED,
    choices=(
        "Regret is the sum of the gaps of the arms that were played.",
        "We take the variance in figures 1b and 1d to be the upper bound in the proof of the paper's Lemma 2.",
        "EXP3.P.1 uses the constants of Auer et al. (2002). A variant is inferred from the paper's figure: its "
        "learning rate is three times as large, and its last epoch is tuned to the rounds that are left.",
    ),
    parts=("seeds", "horizon"),
    variants={INFERRED: INFERRED},
)
