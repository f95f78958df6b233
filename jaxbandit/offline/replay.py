# Runs learners over a log by rejection sampling.

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jax import Array, lax

from jaxbandit.agent.matching import ROWS_PER_CELL, spec_of
from jaxbandit.backend import programs
from jaxbandit.core import checks
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Feedback, Observation, Spec
from jaxbandit.data import Log, requirements
from jaxbandit.data.propensities import ROUNDING
from jaxbandit.engine import faults, memory, rounds
from jaxbandit.engine.contexts import adapt
from jaxbandit.engine.identification import can_stop
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.runs import PerRun
from jaxbandit.engine.setup import as_arrays
from jaxbandit.intervals import mean_interval
from jaxbandit.offline import overlap, replay_error, uncertainty
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.support.warn import warn
from jaxbandit.typing import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUNDS_AT_ONCE = 256
_RUNS_AT_ONCE = 64
_INDICES_AT_ONCE = 2**25
_STATE_BYTES_AT_ONCE = 2**28
_MOST_RESAMPLED = 20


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


class _Rows(NamedTuple):
    action: Array
    reward: Array
    context: Array | None
    features: Array | None


_Carry = tuple[State, Array]  # the learner's state, and its position in the order of rows
_Offer = tuple[Array, Feedback, Array]  # a position in that order, the learner's decision there, and any fault


def _spec(log: Log, learner: Learner) -> tuple[Spec, _Rows]:
    spec = spec_of(log, learner)
    context = requirements.discrete(log, "replay")[0] if spec.contexts else None
    return spec, _Rows(log.actions, log.rewards, context, log.features if spec.features else None)


def _advance(
    learner: Learner, spec: Spec, rows: _Rows, times: Array, run: tuple[Array, Array, Array], carry: _Carry
) -> tuple[_Carry, Array, Array]:
    """Play the rounds `times`. A `run` is a seed, an order of rows, and the number of rows in that order.

    Return the new carry, and each round's row and fault code. The row is -1 after the rows have run out.
    """
    seed, order, length = run

    def play(carry: _Carry, t: Array) -> tuple[_Carry, tuple[Array, Array]]:
        state, place = carry

        def offer(place: Array) -> _Offer:
            row = jax.tree.map(lambda column: column[order[place]], rows)
            noise = rounds.learner_noise(learner, spec, seed, t, place + 1)
            return place, *rounds.decide(learner, spec, state, Observation(t, row.context, row.features), noise)

        def is_rejected(offered: _Offer) -> Array:
            place, move, fault = offered
            return (place < length) & (move.action != rows.action[order[place]]) & (fault == 0)

        # A rejected row does not change the state. A run with no rows left keeps learning, but is not recorded.
        place, move, fault = lax.while_loop(is_rejected, lambda offered: offer(offered[0] + 1), offer(place))
        state, kept = rounds.learn(learner, state, move._replace(reward=rows.reward[order[place]])), place < length
        return (state, jnp.minimum(place + 1, length)), (jnp.where(kept, order[place], -1), jnp.where(kept, fault, 0))

    (state, place), (kept, codes) = lax.scan(play, carry, times)
    last = jnp.where(kept[-1] >= 0, faults.with_state_fault(codes[-1], state), 0)
    return (state, place), kept, codes.at[-1].set(last)


def _orders(
    log: Log, seeds: Sequence[int], resampled: Sequence[bool], floor: float, shuffle: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Thin the log for each seed, so that every arm is equally likely. Return the padded rows, and their number.

    A `resampled` run first draws a log of the same length, with replacement.
    """
    orders, lengths = np.zeros((len(seeds), len(log) + 1), np.int32), np.zeros(len(seeds), np.int32)
    for run, seed in enumerate(seeds):
        generator = np.random.default_rng(seed)
        rows = np.arange(len(log))
        if resampled[run]:
            rows = rows.repeat(np.bincount(generator.integers(len(log), size=len(log)), minlength=len(log)))
        left = rows[generator.random(len(log)) * log.propensities[rows] < floor]
        orders[run, : len(left)], lengths[run] = generator.permutation(left) if shuffle else left, len(left)
    return orders, lengths


def _kept(
    log: Log, name: str, learner: Learner, seeds: Sequence[int], floor: float, horizon: int | None, shuffle: bool
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The rows that `learner` kept with each seed, and the rows that it kept on resampled logs."""
    count = len(seeds)
    seeds = [*seeds, *seeds[:_MOST_RESAMPLED]] if count > 1 else seeds  # one seed has no interval
    spec, rows = _spec(log, learner)
    copies = (spec.contexts or 1) if learner.reads == "nothing" else 1
    if copies > 1 and floor * len(log) < ROWS_PER_CELL * copies * spec.arms:
        raise ValueError(
            f"learner {name!r} would run a copy for each of the log's {copies:,} contexts, but only about "
            f"{floor * len(log):,.0f} rows are kept. That is too few to learn about {spec.arms} arms. Use "
            f"learners.IgnoreContext({type(learner).__name__}()) to run a single copy, or use a learner that reads "
            "features, or fewer contexts."
        )
    with user_errors():
        adapted = adapt(learner, spec, horizon or math.ceil(floor * len(log)))
    fixed, owners = jax.device_put(as_arrays((adapted, spec, rows))), {"learner": learner}
    size = max(memory.size_of(programs.shapes(rounds.first_state, *fixed[:2], np.int32(0))), 1)
    widest = max(1, min(_RUNS_AT_ONCE, _INDICES_AT_ONCE // len(log), _STATE_BYTES_AT_ONCE // size))
    width = math.ceil(len(seeds) / math.ceil(len(seeds) / widest))
    start = programs.compiled(rounds.first_state, *fixed[:2], PerRun(np.zeros(width, np.int32)), owners=owners)
    at_once = 1 if jax.config.jax_disable_jit else _ROUNDS_AT_ONCE  # a debugger should not see padding rounds
    found, advance = [], None
    for first in range(0, len(seeds), width):
        batch = np.resize(np.asarray(seeds[first : first + width], np.int32), width)
        resampled = np.resize(np.arange(len(seeds))[first : first + width] >= count, width).tolist()
        runs = jax.tree.map(PerRun, jax.device_put((batch, *_orders(log, batch.tolist(), resampled, floor, shuffle))))
        carry = start(*fixed[:2], runs[0]), np.zeros(width, np.int32)
        chunks: list[np.ndarray] = []
        for t in range(1, (horizon or len(log)) + 1, at_once):
            times = np.arange(t, t + at_once, dtype=np.int32)
            args = *fixed, times, runs, jax.tree.map(PerRun, carry)
            advance = advance or programs.compiled(_advance, *args, owners=owners)
            carry, kept, codes = advance(*args)
            if (codes := np.asarray(codes)).any():
                run, step = np.argwhere(codes)[0]
                raise faults.explained(repr(name), batch[run], f"by round {times[step]}", codes[run, step])
            chunks.append(np.asarray(kept))
            if (chunks[-1][:, -1] < 0).all():
                break
        found += [kept[kept >= 0][:horizon] for kept in np.concatenate(chunks, axis=1)]
    return found[:count], found[count : len(seeds)]


def replay(
    log: Log,
    learners: arguments.Learners,
    *,
    seeds: arguments.Seeds = 20,
    horizon: int | None = None,
    floor: float | None = None,
    shuffle: bool = True,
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
        shuffle: Whether each seed sees the rows in its own random order. If False, they keep the log's order.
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
    shuffle = checks.flag("shuffle", shuffle)
    for name in named:
        if can_stop(named[name]):
            raise ValueError(
                f"learner {name!r} has a stopping rule, but replay measures the reward of runs that go on. "
                "Use a learner that never stops, or simulate this one in an environment."
            )
    possible = uncertainty.reward_range(log.rewards, reward_range)
    requirements.every_arm_played(log, "replay")
    floor = float(log.propensities.min()) if floor is None else requirements.floor(log, floor)
    if cause := overlap.check_every_arm(log, min(floor, 1 / len(log.arms)) * (1 - ROUNDING)):
        message = f"Poor overlap: {cause}. Rows are then kept unevenly, which biases the replay."
        warn(message, overlap.OverlapWarning)

    kept_rows = len(named) * len(seeds) * min(horizon or len(log), math.ceil(floor * len(log)))
    memory.check(8 * kept_rows + 256 * len(seeds), f"a replay on {len(seeds):,} seeds", "Use fewer seeds.")
    found = {name: _kept(log, name, learner, seeds, floor, horizon, shuffle) for name, learner in named.items()}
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
        replayed._errors[name] = replay_error.measure(log.rewards, *runs, floor, possible)
    return replayed
