"""`simulate` and `sweep`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.results import Result
from jaxbandit.run import arguments, provenance
from jaxbandit.run.arguments import POINTS, Learners, Metrics, Record, Seeds
from jaxbandit.run.execute import Folder, Runner, planned
from jaxbandit.run.grid import Case, Grid, axes_of, cases_of, size_of
from jaxbandit.run.records import FinalStates


def simulate(
    env: Environment,
    learners: Learners,
    *,
    horizon: int | Iterable[int],
    seeds: Seeds = 100,
    record: Record = POINTS,
    metrics: Metrics | None = None,
    keep_state: bool = False,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: Any = None,
) -> Result:
    """Run each learner on `env`, once for each seed.

    Learners on the same seed meet the same contexts and noise, so their results are paired.

    Args:
        env: The problem.
        learners: One learner, or several in a list or a dict by name. Several add a `learner` dimension.
        horizon: The number of rounds. A list adds a `horizon` dimension, and runs each with learners tuned to it.
        seeds: A count, for seeds from 0, or the seeds themselves.
        record: A count of evenly spaced rounds, `"log"`, `"all"`, or the rounds themselves.
            The horizon is always recorded.
        metrics: What else to record: names of built-in metrics, such as `["pulls", "switches"]`, or a dict
            from names to `Metric`s.
        keep_state: Whether to keep each learner's final state, as `result.state`.
        progress: Whether to show a bar. By default, for long work in a terminal or a notebook.
        store: A folder that keeps every run and checkpoint. A later call computes only what it lacks.
        executor: A `dask.distributed.Client` or a `concurrent.futures` executor to run the batches on.

    Returns:
        Cumulative `regret`, `reward` and `optimal` pulls, and any metrics and diagnostics, for each seed.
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
    env: Environment,
    learners: Learners,
    grid: Grid,
    *,
    horizon: int | Iterable[int],
    seeds: Seeds = 100,
    record: Record = POINTS,
    metrics: Metrics | None = None,
    keep_state: bool = False,
    progress: bool | None = None,
    store: Folder | None = None,
    executor: Any = None,
) -> Result:
    """`simulate` at every point of `grid`, which maps a field's name to its values.

    Each key becomes a dimension. Write `learner.x` or `env.x` where both have the field, `gamma.scale` for
    a field of a field, `experts.0.c` to reach into a tuple or a dict, and `env` to swap whole environments.
    A dict of values gives them labels. Numeric fields share one compilation. A learner without a key's field is
    the same along that dimension.
    """
    horizons, seeds = arguments.horizons(horizon), arguments.seed_list(seeds)
    rounds = arguments.all_recorded_rounds(record, horizons)
    named, axes, measured = arguments.named(learners), axes_of(grid), arguments.named_metrics(metrics)
    arguments.check_records(len(named) * size_of(axes) * len(horizons) * len(seeds), len(rounds))
    labels: dict[str, Any] = {} if isinstance(learners, Learner) else {"learner": list(named)}
    labels |= {key: axis.labels for key, axis in axes.items()}
    config = {"env": env, "learners": named, "grid": {key: axis.values for key, axis in axes.items()}}
    if arguments.is_sequence(horizon):
        if "horizon" in axes:
            raise ValueError("with a list as horizon=, write the grid key 'horizon' as 'learner.horizon'")
        labels["horizon"] = config["horizon"] = horizons
    cases, runner = cases_of(named, env, axes, horizons, measured), Runner(progress, store, executor)
    return run_cases(cases, labels, config, seeds, rounds, runner, checks.flag("keep_state", keep_state))


def run_cases(
    cases: Sequence[Case],
    labels: Mapping[str, Sequence[Any]],
    config: Mapping[str, Any],
    seeds: Sequence[int],
    rounds: Sequence[int],
    runner: Runner,
    keep_state: bool = False,
) -> Result:
    """Run `cases`, which fill the dimensions of `labels` with the last varying fastest."""
    groups = planned(cases, labels)
    finals = FinalStates(groups, labels, seeds) if keep_state else None
    records = runner.execute(cases, groups, seeds, rounds, finals)
    config = {**config, "horizon": config.get("horizon", rounds[-1]), **provenance.of_metrics(cases[0].setup.metrics)}
    settings = provenance.describe(config | runner.config) | provenance.software()
    return Result._from_arrays(records.values, {**labels, "seed": seeds, "t": rounds}, settings, records.dims, finals)
