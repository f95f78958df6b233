"""Figure 1 of Seldin et al. (2011): side information adds regret only to the extent that the policy uses it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

import jaxbandit as jb
from jaxbandit import checks, envs, learners, papers, schedules

BASELINE = "Baseline"
HORIZON, RUNS, GROUPS = 4_000_000, 10, (1, 3, 7, 20)
BOUND_FROM = 10_000
_LOG_TICKS: dict[float, list[float]] = {  # for a ratio of top to bottom below each key
    4: [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8],
    30: [1, 2, 3, 5],
    1e4: [1, 2, 5],
    np.inf: [1],
}
BYTES_PER_MEAN, MOST_GB = 100, 1  # for the environments' tables and their copies


def environment(groups: int, contexts: int = 100, arms: int = 20, gap: float = 0.1) -> envs.Tabular:
    """Contexts form `groups` nearly equal groups. Each group's best arm is `gap` above the others' mean, 0.5."""
    best = (groups * np.arange(1, contexts + 1) - 1) // contexts  # the last groups take the remainder: 33, 33, 34
    return envs.Tabular(np.where(np.arange(arms) == best[:, None], 0.5 + gap, 0.5))


def fitted(settings: Mapping[str, Any]) -> dict[str, object]:
    """Each group needs a context and a best arm of its own, which can limit the paper's numbers of groups."""
    most = min(checks.integer("contexts", settings["contexts"]), checks.integer("arms", settings["arms"], 2))
    return {"groups": sorted({min(count, most) for count in GROUPS})}


def run(
    horizon: int,
    seeds: int | Iterable[int],
    contexts: int,
    arms: int,
    gap: float,
    groups: Iterable[int],
    epsilon: Any,
    gamma: Any,
    options: dict[str, Any],
) -> jb.Result:
    horizon, gap = checks.integer("horizon", horizon), checks.number("gap", gap, 0, 0.5, open_low=True)
    contexts, arms = checks.integer("contexts", contexts), checks.integer("arms", arms, 2)
    if (size := BYTES_PER_MEAN * contexts * arms / 1e9) > MOST_GB:
        table = f"an environment with {contexts:,} contexts and {arms:,} arms"
        raise ValueError(f"{table} needs {size:,.1f} GB, over the limit of {MOST_GB} GB. Reduce contexts or arms.")
    groups = papers.distinct("groups", groups, 1, min(contexts, arms))
    try:
        problems = {f"{n} groups" if n > 1 else "1 group": environment(n, contexts, arms, gap) for n in groups}
    except ValueError as error:
        raise ValueError(f"gap is too small, got {gap}: {error}") from None
    shared = learners.PACBayes(shared=True, epsilon=epsilon, gamma=gamma, delta=0.05, c=1.1)
    # Each curve has one environment and one learner. The baseline plays a copy of the first environment.
    players = dict.fromkeys(problems, shared) | {BASELINE: shared.replace(shared=False)}
    problems[BASELINE] = next(iter(problems.values()))

    rounds = {horizon * step // 200 for step in range(1, 201)} | {BOUND_FROM, 1_000_000, HORIZON // 2, HORIZON}
    record = sorted(t for t in rounds if 0 < t <= horizon)
    result = jb.simulate(problems, {"PACBayes": players}, horizon=horizon, seeds=seeds, record=record, **options)
    return jb.Result(result.data.isel(learner=0, drop=True).rename(env="curve"), result.config | {"groups": groups})


def panels(result: jb.Result) -> dict[str, xr.DataArray]:
    data = result.data.transpose("curve", "t", "seed")
    shared_prior = data.drop_sel(curve=BASELINE)
    late = shared_prior["bound"].sel(t=slice(min(BOUND_FROM, data["t"][-1].item() // 20), None))  # it starts very high
    return {"regret": data["regret"], "bound": late, "information": shared_prior["information"]}


def draw(figure: Figure, report: jb.Reproduction) -> None:
    regret, bound, information = axes = papers.draw_curves(figure, report)
    figure.set_size_inches(11, 4.2)
    means, groups = report.points.set_index("panel")["mean"], report.result.config["groups"]
    # The limits follow the means, because the intervals of a few seeds would flatten the curves.
    regret.set_ylim(0, 1.06 * means["regret"].max() or None)
    low, high = min(1, means["bound"].min()) / 1.1, max(1, means["bound"].max()) * 1.1
    bound.set_ylim(low, high)
    bound.set(yscale="log", ylabel="Bound on the regret per round (log scale)")
    steps = next(steps for span, steps in _LOG_TICKS.items() if high / low < span)
    bound.set_yticks([y for y in np.outer(10.0 ** np.arange(-4, 12), steps).flat if low <= y <= high])
    bound.yaxis.set(major_formatter="{x:,g}", minor_locator=NullLocator())
    bound.axhline(1, color="0.5", linewidth=0.8)
    top = max(np.log(max(*groups, 2)), means["information"].max())
    information.set_ylim(-0.05 * top, 1.05 * top)
    for count in groups:
        information.axhline(np.log(count), color="0.5", linewidth=0.8, zorder=1)
        information.text(1.02, np.log(count), f"ln {count}", transform=information.get_yaxis_transform(), va="center")
    for ax, letter in zip(axes, "abc", strict=True):
        ax.set_title(f"({letter})", loc="left")
        ax.set_xlim(0, report.points["x"].max())
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=True, min_n_ticks=1))
    for axis in (regret.yaxis, *(ax.xaxis for ax in axes)):
        axis.set_major_formatter(EngFormatter(sep="") if axis.get_view_interval()[1] >= 10_000 else "{x:,g}")


def _listed(values: Iterable[float], form: str) -> str:
    return ", ".join(format(float(value), form) for value in values)


def _if_reached(claim: papers.Claim, data: xr.Dataset | xr.DataArray, t: int) -> papers.Claim:
    """A run that ends before round `t` shows its last values, but has no verdict."""
    return claim if data["t"].max() == t else claim.untested(f"needs {t:,} rounds")


def _claims_of_regret(data: xr.Dataset) -> list[papers.Claim]:
    regret, last = data["regret"].drop_sel(curve=BASELINE), data["t"][-1].item()
    final, baseline = regret.isel(t=-1, drop=True), data["regret"].sel(curve=BASELINE, t=last, drop=True)
    half = regret.sel(t=last / 2, method="nearest")
    span, ratio = last / half["t"].item(), (final.mean("seed") / baseline.mean()).values
    slopes = np.log(final.mean("seed") / half.mean("seed")) / xr.DataArray(np.log(span))
    most = final.isel(curve=-1)
    return [
        papers.statement(
            "Regret is sublinear (exponent < 0.9 in the second half)",
            _listed(slopes, ".2f"),
            span**0.9 * half - final,
            runs=RUNS,
        ),
        papers.statement(
            "Regret grows with the number of groups",
            _listed(final.mean("seed"), ".0f" if final.mean() > 100 else ".2f"),
            final.diff("curve"),
            runs=RUNS,
        ),
        papers.statement(
            "Regret is below the baseline's, except with the most groups",
            f"{_listed(ratio[:-1], '.2f')} of the baseline's" if len(ratio) > 1 else "",
            baseline - final.isel(curve=slice(-1)),
            runs=RUNS,
        ),
        papers.statement(
            "With the most groups, regret is within 10% of the baseline's",
            f"{ratio[-1]:.2f} of the baseline's",
            most - 0.9 * baseline,
            1.1 * baseline - most,
            runs=RUNS,
        ),
    ]


def _bound_below_one(bound: xr.DataArray, t: int, which: str) -> papers.Claim:
    bound = bound.sel(t=slice(None, t)).isel(t=-1)
    claim = f"The bound is below 1 by round {t:,} with {which}"
    return _if_reached(papers.statement(claim, _listed(bound.mean("seed"), ".2f"), 1 - bound, runs=RUNS), bound, t)


def claims(result: jb.Result) -> list[papers.Claim]:
    data = result.data.sel(t=slice(None, HORIZON))
    shared_prior, entropy = data.drop_sel(curve=BASELINE), xr.DataArray(np.log(result.config["groups"]), dims="curve")
    information, slack = shared_prior["information"].isel(t=-1), 0.1 + 0.15 * entropy
    approach = papers.statement(
        "Information approaches ln(groups) (within 0.1 + 15%)",
        f"{_listed(information.mean('seed'), '.2f')} against {_listed(entropy, '.2f')}",
        information - (entropy - slack),
        entropy + slack - information,
        runs=RUNS,
    )
    return [
        *(_if_reached(claim, data, HORIZON) for claim in _claims_of_regret(data)),
        _bound_below_one(shared_prior["bound"].isel(curve=[0]), 1_000_000, "the fewest groups"),
        _bound_below_one(shared_prior["bound"], HORIZON, "any number of groups"),
        _if_reached(approach, data, HORIZON),
    ]


PAPER = papers.Paper(
    name="seldin2011",
    title="Seldin et al. (2011), PAC-Bayesian analysis of contextual bandits",
    defaults={
        "horizon": HORIZON,
        "seeds": RUNS,
        "contexts": 100,
        "arms": 20,
        "gap": 0.1,
        "groups": GROUPS,
        "epsilon": schedules.CubeRoot(scale=1.0),
        "gamma": schedules.ConjecturedGamma(scale=1.0),
    },
    run=run,
    panels=panels,
    draw=draw,
    claims=claims,
    choices=(
        "The best arm of each context pays 1 with probability 0.6, and the other arms with probability 0.5.",
        "The groups of contexts are as equal in size as possible.",
        "The sums of rewards start at 0, and the prior starts uniform. The prior is updated after the arm is drawn.",
        "The exploration rate is the paper's, capped at the probability of uniform play.",
        "The learning rate, schedules.ConjecturedGamma, is our own. We tried five rules, and chose this one because "
        "it fits the paper's description of the results. So our agreement with the paper is not independent evidence.",
        "The bound uses c = 1.1, and holds for all rounds at once with probability 0.95.",
        "The plotted information is computed exactly. The paper plots a running average.",
        "The baseline runs only in the first environment, because by symmetry its regret is the same in all of them.",
        "Regret is the sum of the gaps of the arms that were played. The paper sums the policy's expected regret, "
        "which has the same mean.",
        "The paper states its claims in words, so the tolerances in the report are ours.",
    ),
    parts=("seeds", "horizon"),
    fitted=fitted,
)
