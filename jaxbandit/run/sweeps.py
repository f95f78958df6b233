"""`simulate` and `sweep`, which run learners on many seeds."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbandit.core import checks
from jaxbandit.results import Result
from jaxbandit.run import arguments, provenance
from jaxbandit.run.arguments import POINTS, Metrics, Record, Seeds
from jaxbandit.run.execute import Folder, Runner, planned
from jaxbandit.run.experiment import Contenders, Environments, Experiment
from jaxbandit.run.grid import Case, Grid, axes_of, check_count, metrics_of, size_of, spread_over_runs
from jaxbandit.run.records import FinalStates

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client


def simulate(
    env: Environments,
    learners: Contenders,
    *,
    horizon: int | Iterable[int] | Mapping[Any, int],
    seeds: Seeds = 100,
    record: Record = POINTS,
    metrics: Metrics | None = None,
    keep_state: bool = False,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: Executor | Client | None = None,
) -> Result:
    """Runs each learner on each environment, once per seed.

    Learners with the same seed see the same contexts and noise, so their results are paired.

    Args:
        env: The environment, or a dict from names to environments, which adds an `env` dimension to the result.
        learners: One learner, a list of learners, or a dict from names to learners. A list or a dict adds a `learner`
            dimension. A name may also stand for a dict from environments' names to learners. It then plays only those
            environments.
        horizon: The number of rounds, at most 2,000,000,000. A list of horizons adds a `horizon` dimension. Each is
            then a separate run, in which the learners are prepared for that horizon. A dict from environments' names
            to numbers gives each environment its own horizon.
        seeds: The number of seeds, which then start at 0, or a list of seeds.
        record: Which rounds to record: a number of evenly spaced rounds, `"log"` for logarithmic spacing, `"all"`, or a
            list of rounds. The last round is always recorded. The spacing covers `env.longest_run`, if that is shorter.
        metrics: What else to record: the names of built-in metrics, such as `["pulls", "switches"]`, or a dict from
            names to `Metric` objects.
        keep_state: Whether to keep each learner's final state, as `result.state`.
        progress: Whether to show a progress bar. By default, it appears for long work in a terminal or a notebook.
        store: A folder in which to save runs and checkpoints. A later call with the same folder computes only what is
            missing.
        executor: A `dask.distributed.Client` or a `concurrent.futures` executor to run on. By default, the runs use all
            the cores of this machine, or its GPUs if there are enough runs.

    Returns:
        For each seed and recorded round: the cumulative `regret` and `reward`, the number of `optimal` pulls, and any
        metrics and diagnostics.

    Raises:
        ValueError: If a learner does not suit the environment, if the work would not fit in memory, or if a run goes
            wrong, for example with an invalid action.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.0, 1.0])
        >>> result = jb.simulate(env, jb.learners.ExploreThenCommit(3), horizon=100, seeds=2)
        >>> result.final().values.tolist()  # each seed pulls the bad arm three times
        [3.0, 3.0]
    """
    return sweep(
        env,
        learners,
        {},
        horizon=horizon,
        seeds=seeds,
        record=record,
        metrics=metrics,
        keep_state=keep_state,
        progress=progress,
        store=store,
        executor=executor,
    )


def sweep(
    env: Environments,
    learners: Contenders,
    grid: Grid,
    *,
    horizon: int | Iterable[int] | Mapping[Any, int],
    seeds: Seeds = 100,
    record: Record = POINTS,
    metrics: Metrics | None = None,
    keep_state: bool = False,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: Executor | Client | None = None,
) -> Result:
    """Runs `simulate` at every point of a grid of settings.

    Each key of the grid becomes a dimension of the result. All the values of a numeric field share one compilation. If
    a learner does not have a key's field, its results are the same along that dimension.

    Args:
        env: The environment, or a dict from names to environments. Each must have the fields that the grid sets in it.
        learners: One learner, a list of learners, or a dict from names to learners, as for `simulate`.
        grid: A dict from the name of a field to its values, such as `{"epsilon": [0.01, 0.1]}`. To label the values,
            give them as a dict. Write `"learner.x"` or `"env.x"` if both have the field `x`, `"gamma.scale"` for a
            field of a field, and `"experts.0.c"` to reach into a tuple or a dict. The key `"env"` replaces the whole
            environment.
        horizon: The number of rounds, a list of horizons, or a dict with a horizon for each environment.
        seeds: The number of seeds, or a list of seeds. Every grid point uses the same seeds.
        record: Which rounds to record: a number of evenly spaced rounds, `"log"`, `"all"`, or a list of rounds.
        metrics: What else to record: the names of built-in metrics, or a dict from names to `Metric` objects.
        keep_state: Whether to keep each learner's final state, as `result.state`.
        progress: Whether to show a progress bar. By default, it appears for long work in a terminal or a notebook.
        store: A folder in which to save runs and checkpoints, for later calls to reuse.
        executor: A `dask.distributed.Client` or a `concurrent.futures` executor to run on.

    Returns:
        The same variables as `simulate` gives, with one more dimension for each key of the grid.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.0, 1.0])
        >>> result = jb.sweep(env, jb.learners.ExploreThenCommit(3), {"pulls": [1, 5]}, horizon=100, seeds=2)
        >>> result.final().mean("seed").values.tolist()
        [1.0, 5.0]
    """
    experiment, seeds = Experiment.of(env, learners, horizon), arguments.seed_list(seeds)
    rounds = arguments.all_recorded_rounds(record, experiment.all_horizons)
    axes, measured = axes_of(grid), arguments.named_metrics(metrics)
    count = size_of(axes) * math.prod(map(len, experiment.labels.values()))
    arguments.check_records(count * len(seeds), len(rounds))
    check_count(count)
    config = experiment.config | {"grid": {key: axis.values for key, axis in axes.items()}}
    if changing := experiment.checked_keys(experiment.learners, axes):
        config["env_keys"] = changing
    labels = experiment.labels | {key: axis.labels for key, axis in axes.items()}
    if "horizon" in experiment.labels:
        labels["horizon"] = labels.pop("horizon")  # it is the last dimension
    cases: list[Case | None] = []
    for name, own in experiment.learners.items():
        for label, horizons in experiment.horizons.items():
            unplayed = [None] * size_of(axes) * len(horizons)
            cases += experiment.cases(name, label, axes, measured) if label in own else unplayed
    runner, rounds = Runner(progress, store, executor), spread_over_runs(record, rounds, cases)
    return run_cases(cases, labels, config, seeds, rounds, runner, checks.flag("keep_state", keep_state))


def run_cases(
    cases: Sequence[Case | None],
    labels: Mapping[str, Sequence[Hashable]],
    config: Mapping[str, object],
    seeds: Sequence[int],
    rounds: Sequence[int],
    runner: Runner,
    keep_state: bool = False,
) -> Result:
    """Run `cases` and build the result. The cases are ordered by `labels`, with the last dimension varying fastest.

    A case is None where a learner does not play an environment.
    """
    played, present = [case is not None for case in cases], [case for case in cases if case is not None]
    groups = planned(present, [*labels, "horizon"] if isinstance(config.get("horizon"), dict) else labels)
    finals = FinalStates(groups, labels, played, seeds) if keep_state else None
    records = runner.execute(present, groups, seeds, rounds, finals)
    if not all(played):
        for name, values in records.values.items():
            records.values[name] = np.full((len(cases), *values.shape[1:]), np.nan)
            records.values[name][played] = values
    config = {**config, **provenance.of_metrics(metrics_of(present))}
    settings = provenance.describe(config | runner.config) | provenance.software()
    return Result._from_arrays(records.values, {**labels, "seed": seeds, "t": rounds}, settings, records.dims, finals)
