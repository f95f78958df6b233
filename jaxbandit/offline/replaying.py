"""Runs learners over a log by rejection sampling."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.data import Log, requirements
from jaxbandit.data.propensities import ROUNDING
from jaxbandit.engine import memory
from jaxbandit.engine.identification import can_stop
from jaxbandit.intervals import mean_interval
from jaxbandit.offline import overlap, rejection, replay_error, uncertainty
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.support.warn import warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Replay:
    """The results of `offline.replay`, for every learner and seed.

    Attributes:
        data: A Dataset with the dimensions `learner` and `seed`. `kept` is the number of rows kept, and
            `mean_reward` is their mean reward. `reward` is the cumulative reward after `t` kept rows. It ends at
            the smallest number of rows that any run kept.
        rows: The number of rows in the log.
    """

    data: xr.Dataset
    rows: int
    _errors: dict[str, replay_error.LogError] = dataclasses.field(default_factory=dict, init=False)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return each learner's mean reward per kept row, with its confidence interval.

        The interval and the standard error combine two sources of error: the variation between seeds, and the
        sampling error of the log that all seeds share. If you build a `Replay` yourself from `data`, they include
        only the first.

        Args:
            level: The confidence level of the interval.

        Returns:
            A DataFrame with one row per learner. It gives the `mean`, its interval (`low` and `high`), its standard
                error (`se`), and the mean number of rows `kept`.
        """
        kept = self.data["kept"].mean("seed")
        table = mean_interval(self.data["mean_reward"], level).assign(kept=kept).to_dataframe()
        for name, error in self._errors.items():
            mean, high, se = table.loc[name, ["mean", "high", "se"]]
            below, above = np.hypot(error.margins(level), high - mean)
            low, high = uncertainty.interval(mean, below, above, error.possible)
            table.loc[name, ["low", "high", "se"]] = low, high, math.hypot(se, error.se)
        return table

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Plot the cumulative reward against the number of rows kept.

        The band shows only the variation between seeds.

        Args:
            ax: The Axes to draw on. By default, a new figure is made.
            **options: Options for `plot.curves`.
        """
        ax = Result(self.data[["reward"]], {}).plot("reward", ax, **options)
        ax.set_xlabel("Rows kept")
        return ax

    def __repr__(self) -> str:
        table = self.summary().to_string(max_rows=12, float_format="{:.5g}".format)
        return f"Replay of {self.rows:,} rows on {self.data.sizes['seed']} seeds, in reward per kept row:\n{table}"


def replay(
    log: Log,
    learners: arguments.Learners,
    *,
    seeds: arguments.Seeds = 20,
    horizon: int | None = None,
    floor: float | None = None,
    shuffle: bool | None = None,
    record: arguments.Record = arguments.POINTS,
    reward_range: tuple[float, float] | None = None,
) -> Replay:
    """Estimate from a log how well learners would have done online.

    The learner chooses an action for each row. If that is the logged action, the row is kept with probability
    `floor / propensity`, and the learner learns from it. All other rows are skipped. So a share `floor` of the rows
    is kept, and they have the same distribution as the learner's own rounds would have.

    Args:
        log: A log whose policy gave every arm a positive probability in every row.
        learners: One learner, a list of learners, or a dict of learners by name. As in `simulate`, a context-free
            learner gets a separate copy for each discrete context.
        seeds: The number of seeds, counted from 0, or the seeds themselves. For the intervals, up to 20 of them also
            replay a resampled copy of the log.
        horizon: The number of kept rows after which a run stops. By default, each run reads the whole log.
        floor: The smallest probability that the logging policy gave any arm. By default, it is the smallest
            propensity in the log.
        shuffle: Whether each seed sees the rows in its own random order. By default, a log with times is replayed in
            their order, and only rows with the same time are shuffled. A log without times is shuffled as a whole.
        record: The numbers of kept rows at which to record the cumulative reward, as in `simulate`.
        reward_range: The smallest and the largest possible reward, for the intervals, as in `offline.evaluate`.

    Returns:
        A `Replay`, with the results of every learner and seed.

    References:
        Li, Chu, Langford and Wang (2011),
        [Unbiased offline evaluation of contextual-bandit-based news article recommendation
        algorithms](https://arxiv.org/abs/1003.5956).
    """
    log, named, seeds = requirements.checked(log), arguments.named(learners), arguments.seed_list(seeds)
    horizon = None if horizon is None else arguments.checked_horizon(horizon)
    shuffle = None if shuffle is None else checks.flag("shuffle", shuffle)
    propensities = requirements.propensities(log, "replay")
    for name in named:
        if can_stop(named[name]):
            raise ValueError(
                f"learner {name!r} has a stopping rule, but replay measures the reward of runs that go on. "
                "Use a learner that never stops, or simulate this one in an environment."
            )
    possible = uncertainty.reward_range(log.rewards, reward_range)
    requirements.every_arm_played(log, "replay")
    floor = float(propensities.min()) if floor is None else requirements.floor(log, floor)
    if cause := overlap.check_every_arm(log, min(floor, 1 / len(log.arms)) * (1 - ROUNDING)):
        message = f"Poor overlap: {cause}. Rows are then kept unevenly, which biases the replay."
        warn(message, overlap.OverlapWarning)

    kept_rows = len(named) * len(seeds) * min(horizon or len(log), math.ceil(floor * len(log)))
    memory.check(8 * kept_rows + 256 * len(seeds), f"a replay on {len(seeds):,} seeds", "Use fewer seeds.")
    offers = rejection.Offers(log, floor, shuffle)
    found = {name: rejection.kept(offers, name, learner, seeds, horizon) for name, learner in named.items()}
    played = [runs for runs, _ in found.values()]
    kept = np.array([[len(rows) for rows in runs] for runs in played])
    if kept.min() < (horizon or 1):
        learner, seed = divmod(int(kept.argmin()), len(seeds))
        raise ValueError(
            f"the log ran out: learner {list(named)[learner]!r}, seed {seeds[seed]}, kept {kept.min():,} rows of the "
            f"{horizon or 1:,} needed. At a floor of {floor:.3g}, about {floor * len(log):,.0f} of the {len(log):,} "
            "rows are kept. Use a shorter horizon, a longer log, or a log with more uniform propensities."
        )
    points = np.array(arguments.recorded_rounds(record, int(kept.min())))
    totals = [[log.rewards[rows].cumsum()[points - 1] for rows in runs] for runs in played]
    variables = {
        "reward": (("learner", "seed", "t"), totals),
        "mean_reward": (("learner", "seed"), [[log.rewards[rows].mean() for rows in runs] for runs in played]),
        "kept": (("learner", "seed"), kept),
    }
    replayed = Replay(xr.Dataset(variables, {"learner": list(named), "seed": list(seeds), "t": points}), len(log))
    for name, runs in found.items():
        replayed._errors[name] = replay_error.measure(log, *runs, floor, possible)
    return replayed
