"""Figures 1 and 2 of Garivier and Cappe (2011): on Bernoulli arms, KL-UCB beats the other index rules."""

from jaxbandit import checks, envs, learners
from jaxbandit.papers.experiment import Published, experiment, joined
from jaxbandit.papers.garivier2011_baselines import CPUCB, DMED, CodedMOSS
from jaxbandit.papers.paper import Options
from jaxbandit.results import Result
from jaxbandit.run.arguments import Seeds
from jaxbandit.run.sweeps import simulate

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
    Published({"env": name, "learner": learner, "t": t}, value, 50_000, "figure", precision=1, variable=PANELS[name])
    for name, curves in CURVES.items()
    for learner, values in curves.items()
    for t, value in zip(ROUNDS[name], values, strict=False)
]


def run(horizon: int, seeds: Seeds | None, options: Options) -> Result:
    results, horizon = {}, checks.integer("horizon", horizon)
    shown = [step * scale for scale in (10, 100, 1000) for step in (10, 15, 20, 30, 40, 50, 70)]
    record = [*(t for t in shown if t < horizon), horizon]
    for name, means in MEANS.items():
        compared, runs = {key: LEARNERS[key] for key in CURVES[name]}, RUNS[name] if seeds is None else seeds
        results[name] = simulate(envs.Bernoulli(means), compared, horizon=horizon, seeds=runs, record=record, **options)
    both = joined(results)
    return Result(both.data.assign({WORSE: both.data["t"] - both.data["optimal"]}), both.config)


PAPER = experiment(
    "Garivier and Cappé (2011), The KL-UCB algorithm, figures 1 and 2",
    run,
    {"horizon": 20_000, "seeds": None},
    PUBLISHED,
    choices=(
        "We make 10,000 runs on two arms and 2,000 on ten arms. The paper makes 50,000.",
        "MOSS follows the authors' Matlab package (maBandits, 2012), and not the paper's text.",
        "CP-UCB also follows that package: it uses the upper end of a two-sided interval.",
        "DMED and DMED+ make a new list of arms only when the previous list is empty, as in that package.",
        "UCB is UCB1(c=0.5), and UCB-V is UCBV(zeta=1). Ties are broken at random.",
    ),
    panels=PANELS,
    parts=("seeds", "horizon"),
    variants={name: f"{name} (authors' code)" for name in ("MOSS", "CP-UCB")},
    log="x",
)
