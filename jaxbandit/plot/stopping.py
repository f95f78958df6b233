"""The distribution of the stopping times."""

import math
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.intervals import bounds
from jaxbandit.plot import series, style
from jaxbandit.plot.looks import FEW, Looks
from jaxbandit.plot.panels import Drawn, Panels, Where, panel_dims

_MOST_STEPS = 1000
_WIDE_RATIO = 20


def stopping_times(
    result: style.Plottable,
    *,
    ax: Where = None,
    level: float = 0.95,
    logx: bool | None = None,
    escape: bool = True,
) -> Drawn:
    """Draw the share of runs that have stopped against the round: the distribution function of the stopping time.

    If some runs did not stop, the curve ends below 100% at the horizon, and the legend gives their number.
    The band is the pointwise Clopper-Pearson interval. More than 7 curves are drawn without their bands.

    Args:
        result: A result that was run with `metrics=["stopping_time"]`.
        ax: The Axes to draw on, or one for each environment. By default, a new figure is made.
        level: The confidence level of the bands.
        logx: Whether the axis of rounds is logarithmic. By default it is if the times span a factor of 20.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes. With several environments, an array of Axes with a panel for each.
    """
    if "stopping_time" not in style.checked(result).data:
        raise ValueError("this result has no stopping times. Run it again with metrics=['stopping_time'].")
    with warnings.catch_warnings():  # the warning is about the mean, and this plot does not show one
        warnings.filterwarnings("ignore", ".* had not stopped")
        times = result.final("stopping_time")
    values = times.copy(data=np.where(result.final("stopped") == 0, -times, times))  # negative if it did not stop
    first, last = float(times.min()), float(times.max())
    logx = last >= _WIDE_RATIO * first if logx is None else checks.flag("logx", logx)

    panels = Panels(values, panel_dims(result, values, ax), ax, escape)
    found = series.split(result, values, (*panels.dims, "seed"))
    looks = Looks(found, values, panels, escape)
    for i, (one, look) in enumerate(zip(found, looks.lines, strict=True)):
        runs = {panel: x[~np.isnan(x)] for panel, index in panels if (x := one.at(index)) is not None}
        if "label" in look and (remark := _not_stopped(runs, panels)):
            look["label"] += f" ({remark})"
        for panel, samples in runs.items():
            stops = np.sort(samples[samples > 0])
            steps = np.unique(np.append(stops[:: math.ceil(len(samples) / _MOST_STEPS)], np.abs(samples).max()))
            rounds = np.append(stops[0] if stops.size else first / 2 if logx else 0, np.union1d(steps, stops[-1:]))
            counts = np.append(0, np.searchsorted(stops, rounds[1:], side="right"))
            stats = _shares(counts, len(samples), level)
            panel.plot(rounds, stats["mean"], drawstyle="steps-post", **look, **looks.along(i, len(rounds)))
            if looks.count <= FEW:
                panel.fill_between(rounds, stats["low"], stats["high"], step="post", **looks.band(i))
    for panel in panels.axes:
        panel.set_ylim(-0.03, 1.03)
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        style.round_scales(panel, logx, False, 6)
    panels.label("Round", "Runs that have stopped")
    note = style.interval_note(values, level if looks.count <= FEW else None, True)
    looks.explain(note.removeprefix("Mean of "))
    return panels.drawn


def _not_stopped(runs: dict[Axes, NDArray[np.float64]], panels: Panels) -> str:
    """How many runs did not stop, such as `3 did not stop in easy, 9 in hard`. It is empty if all stopped."""
    parts: list[str] = []
    for panel, title in zip(panels.axes, panels.titles, strict=True):
        if panel in runs and (left := np.count_nonzero(runs[panel] < 0)):
            count = f"{left:,}" if parts else f"{left:,} did not stop"
            parts.append(f"{count} in {title}" if title else count)
    return ", ".join(parts)


def _shares(counts: NDArray[np.int64], runs: int, level: float) -> dict[str, NDArray[np.float64]]:
    """The share and its binomial interval, for each of `counts` out of `runs`."""
    each = [bounds(np.arange(runs) < part[:, None], level, True) for part in np.array_split(counts, 1 + runs // 5000)]
    return {key: np.concatenate([stats[key] for stats in each]) for key in each[0]}
