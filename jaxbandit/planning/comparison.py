"""Simulates an experiment under each design."""

import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.engine.setup import MAX_HORIZON
from jaxbandit.envs import Batched, Bernoulli
from jaxbandit.learners import BetaThompson, EpsilonGreedy, Uniform
from jaxbandit.metrics.counts import ArmReward, Pulls
from jaxbandit.planning import significance
from jaxbandit.planning.daily import Daily
from jaxbandit.planning.report import Plan
from jaxbandit.protocols import Learner
from jaxbandit.run import arguments
from jaxbandit.run.arguments import Learners, Seeds
from jaxbandit.run.execute import Folder
from jaxbandit.run.sweeps import simulate
from jaxbandit.run.tuning import fresh_seeds

if TYPE_CHECKING:
    from distributed import Client

EVEN = "Even split"
_DESIGNS = {"Thompson": BetaThompson(), "Epsilon-greedy": EpsilonGreedy(0.1)}
_METRICS = {"visitors": Pulls(), "conversions": ArmReward()}


def plan(
    rates: Sequence[float] | Mapping[str, float],
    *,
    visitors: int,
    days: int,
    designs: Learners | None = None,
    floor: float | Iterable[float] = 0.0,
    test: str | significance.Test = "any",
    alpha: float = 0.05,
    seeds: Seeds = 500,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: "Executor | Client | None" = None,
) -> Plan:
    """Compare an A/B test with bandit designs that update once per day, by simulating your experiment.

    Each design is simulated twice. The first simulation uses `rates`. The second gives every variant the control's
    rate, and uses the seeds that follow those of the first. It counts the false positives, and calibrates the
    threshold of the test.

    Args:
        rates: A plausible conversion rate for each variant, as a list or a dict by name. The first is the control.
        visitors: The number of visitors per day, over all variants.
        days: The length of the experiment, in days.
        designs: One learner, a list of learners, or a dict of learners by name. The default is Thompson sampling and
            epsilon-greedy with epsilon 0.1. An even split is always added.
        floor: The smallest share of each day's traffic that a variant can get. With a list, each design is run at
            each floor.
        test: The final significance test. `"any"` is Pearson's chi-squared test that all rates are equal.
            `"control"` is a two-sided z-test of each variant against the control, with Bonferroni's correction. Your
            own function receives `conversions` and `visitors`, both of shape (runs, variants), and returns one
            p-value per run.
        alpha: The false-positive rate that you accept.
        seeds: The number of experiments in each of the two simulations, or the seeds themselves.
        progress: As for `simulate`.
        store: As for `simulate`.
        executor: As for `simulate`.

    Returns:
        A `Plan`. Print it for a table, or call its `plot`.
    """
    variants, means = _variants(rates)
    visitors, days = checks.integer("visitors", visitors), checks.integer("days", days)
    horizon = checks.integer("visitors times days", visitors * days, high=MAX_HORIZON)
    compared = _designs(_DESIGNS if designs is None else designs, _floors(floor, len(means)))
    if not callable(test):
        test = significance.TESTS[checks.choice("test, unless it is a function,", test, significance.TESTS)]
    alpha, seeds = checks.number("alpha", alpha, 0, 1, open_low=True, open_high=True), arguments.seed_list(seeds)
    if len(seeds) < 2 or significance.rank(alpha, len(seeds)) < 1:
        least = max(2, math.ceil(1 / alpha) - 1)
        raise ValueError(f"seeds must be at least {least:,} to calibrate a test at alpha={alpha:g}, got {len(seeds)}")
    # Try the user's test now, so that an error in it appears before the long simulation.
    significance.p_values(test, np.full((len(seeds), len(means)), 50), np.full((len(seeds), len(means)), 1000))

    # Other seeds keep the threshold independent of the runs whose power it measures.
    scenarios = {"given": (means, seeds), "equal": (np.full_like(means, means[0]), fresh_seeds(None, seeds))}
    counts = [
        simulate(
            Batched(Bernoulli(truth), visitors),
            compared,
            horizon=horizon,
            seeds=own_seeds,
            record=days,
            metrics=_METRICS,
            progress=progress,
            store=store,
            executor=executor,
        ).data
        for truth, own_seeds in scenarios.values()
    ]
    dims = ("scenario", "design", "run", "day", "variant")
    data = xr.Dataset(
        {name: (dims, np.array([one[name].values for one in counts], np.int64)) for name in _METRICS},
        {
            "scenario": list(scenarios),
            "design": list(compared),
            "day": np.arange(1, days + 1),
            "variant": variants,
            "rate": ("variant", means),
            "seed": (("scenario", "run"), np.array([own_seeds for _, own_seeds in scenarios.values()])),
        },
    )
    last = data.isel(day=-1)
    p = [
        [significance.p_values(test, *of_design) for of_design in zip(*of_scenario, strict=True)]
        for of_scenario in zip(last["conversions"].values, last["visitors"].values, strict=True)
    ]
    return Plan(data.assign(p=(dims[:3], np.array(p))), alpha)


def _variants(rates: Sequence[float] | Mapping[str, float]) -> tuple[list[str], np.ndarray]:
    """The names and the rates. A pandas Series names them as a dict does."""
    items = list(rates.items()) if hasattr(rates, "items") else None
    means = checks.array("rates", rates if items is None else [rate for _, rate in items], ("variants",))
    letters = [chr(ord("A") + i) if len(means) <= 26 else str(i) for i in range(len(means))]
    names = letters if items is None else [str(name) for name, _ in items]
    if len(names) < 2 or len(set(names)) < len(names):
        raise ValueError(f"rates must have two or more variants, each with its own name, got {reprlib.repr(rates)}")
    for name, rate in zip(names, means, strict=True):
        if not 0 < rate < 1:
            raise ValueError(f"rates must be between 0 and 1, such as 0.03 for 3%, got {rate:g} for variant {name!r}")
    return names, means


def _floors(floor: float | Iterable[float], variants: int) -> list[float]:
    given = floor if isinstance(floor, Iterable) and arguments.is_sequence(floor) else [floor]
    floors = [checks.number(f"with {variants} variants, floor", one, 0, 1 / variants) for one in given]
    if not floors or len(set(floors)) < len(floors):
        raise ValueError(f"floor must be a share, or a list of one or more different shares, got {floors}")
    return floors


def _designs(designs: Learners, floors: Sequence[float]) -> dict[str, Learner]:
    """The even split, and each design at each floor."""
    found: dict[str, Learner] = {EVEN: Daily(Uniform())}
    for name, learner in arguments.named(designs).items():
        for floor in floors:
            if (label := f"{name}, floor {100 * floor:g}%" if floor else name) in found:
                raise ValueError(f"designs must each have their own name, other than {EVEN!r}, got {label!r} twice")
            found[label] = Daily(learner, floor)
    return found
