"""Simulates an experiment under each design."""

import functools
import itertools
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.engine import memory
from jaxbandit.engine.setup import MAX_HORIZON
from jaxbandit.envs import Batched, Bernoulli
from jaxbandit.metrics.counts import ArmReward, Pulls
from jaxbandit.planning import significance
from jaxbandit.planning.counts import ByCounts, Shares
from jaxbandit.planning.daily import Daily
from jaxbandit.planning.designs import epsilon_greedy, even, thompson
from jaxbandit.planning.report import Plan
from jaxbandit.protocols import Learner
from jaxbandit.run import arguments
from jaxbandit.run.arguments import Seeds
from jaxbandit.run.execute import Folder, Runner
from jaxbandit.run.progress import progress_bar
from jaxbandit.run.sweeps import simulate
from jaxbandit.run.tuning import fresh_seeds

if TYPE_CHECKING:
    from distributed import Client

Design = Shares | Learner
Designs = Design | Mapping[str, Design] | Sequence[Design]

EVEN = "Even split"
_DESIGNS: Designs = {"Thompson": thompson, "Epsilon-greedy": epsilon_greedy}
_METRICS = {"visitors": Pulls(), "conversions": ArmReward()}


def plan(
    rates: Sequence[float] | Mapping[str, float],
    *,
    visitors: int,
    days: int,
    designs: Designs | None = None,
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
        designs: One design, a list of designs, or a dict of designs by name. The default is `planning.thompson` and
            `planning.epsilon_greedy`. An even split is always added. A design is a function with the arguments of
            `planning.thompson`, or a learner. A function takes the same time for any number of visitors. A learner is
            compiled, and plays every visitor.
        floor: The smallest share of each day's traffic that a variant can get. With a list, each design is run at
            each floor.
        test: The final significance test. `"any"` is Pearson's chi-squared test that all rates are equal.
            `"control"` is a two-sided z-test of each variant against the control, with Bonferroni's correction. Your
            own function receives `conversions` and `visitors`, both of shape (runs, variants), and returns one
            p-value per run.
        alpha: The false-positive rate that you accept.
        seeds: The number of experiments in each of the two simulations, or the seeds themselves.
        progress: As for `simulate`.
        store: As for `simulate`. It keeps the runs of the designs that are learners.
        executor: As for `simulate`. It plays the designs that are learners.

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

    Runner(progress, store, executor)  # refuses bad values, even if no design is a learner
    shape = len(_METRICS), 2, len(compared), len(seeds), days, len(means)
    memory.check(8 * math.prod(shape), f"recording {days:,} days of {len(seeds):,} seeds", "Use fewer seeds or days.")

    # Other seeds keep the threshold independent of the runs whose power it measures.
    scenarios = {"given": (means, seeds), "equal": (np.full_like(means, means[0]), fresh_seeds(None, seeds))}
    learners = {name: one for name, one in compared.items() if isinstance(one, Daily)}
    functions = {name: one for name, one in compared.items() if isinstance(one, ByCounts)}
    counts, place = np.zeros(shape, np.int64), list(compared).index
    with progress_bar(len(scenarios) * len(functions) * days, progress, "days") as bar:
        for (i, (truth, own_seeds)), name in itertools.product(enumerate(scenarios.values()), functions):
            for day, totals in enumerate(itertools.islice(functions[name].totals(truth, visitors, own_seeds), days)):
                counts[:, i, place(name), :, day] = totals
                bar.update()
    for i, (truth, own_seeds) in enumerate(scenarios.values() if learners else ()):
        played = simulate(
            Batched(Bernoulli(truth), visitors),
            learners,
            horizon=horizon,
            seeds=own_seeds,
            record=days,
            metrics=_METRICS,
            progress=progress,
            store=store,
            executor=executor,
        ).data
        counts[:, i, list(map(place, learners))] = [played[name].values for name in _METRICS]
    dims = ("scenario", "design", "run", "day", "variant")
    data = xr.Dataset(
        {name: (dims, values) for name, values in zip(_METRICS, counts, strict=True)},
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


def _named(designs: Designs) -> list[tuple[str, Design]]:
    """Each design with its name. In a list, a function has its own name, and learners are named as in `simulate`."""
    several = list(designs.values()) if isinstance(designs, Mapping) else designs
    given: list[Any] = list(several) if isinstance(several, list | tuple) else [several]
    if not given:
        raise ValueError(f"designs must be one or more functions or learners, got {designs!r}")
    for one in given:
        if isinstance(one, type) or not callable(one):
            checks.instance("a design", one, Learner, "learners.UCB1(), or be a function, such as planning.thompson")
    if isinstance(designs, Mapping):
        return [(checks.instance("a design's name", name, str, "'Mine'"), one) for name, one in designs.items()]
    learners = [one for one in given if isinstance(one, Learner)]
    names = iter(arguments.named(learners) if learners else ())
    return [(next(names) if isinstance(one, Learner) else _function_name(one), one) for one in given]


def _function_name(function: object) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return getattr(inner, "__name__", type(inner).__name__)


def _designs(designs: Designs, floors: Sequence[float]) -> dict[str, ByCounts | Daily]:
    """The even split, and each design at each floor."""
    found: dict[str, ByCounts | Daily] = {EVEN: ByCounts(EVEN, even)}
    for name, design in _named(designs):
        for floor in floors:
            if (label := f"{name}, floor {100 * floor:g}%" if floor else name) in found:
                raise ValueError(f"designs must each have their own name, other than {EVEN!r}, got {label!r} twice")
            found[label] = Daily(design, floor) if isinstance(design, Learner) else ByCounts(name, design, floor)
    return found
