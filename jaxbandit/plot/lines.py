"""Curves against the round."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.intervals import bounds, is_binary
from jaxbandit.plot import fitting, series, style

_MOST_BANDS = 12
_MOST_STEPS = 1000
_WIDE_RATIO = 20


def curves(
    result: style.Plottable,
    variable: str | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    per_round: bool = False,
    logx: bool = False,
    logy: bool = False,
    escape: bool = True,
) -> Axes:
    """Draw the mean over seeds against the round, with a pointwise confidence interval.

    Each learner, grid point, horizon and entry of an array gets its own curve. More than 12 curves are drawn
    without their intervals.

    Args:
        result: What `simulate` or `sweep` returned.
        variable: The variable to draw.
        ax: The Axes to draw on. By default, a new figure is made.
        level: The confidence level of the intervals.
        per_round: Whether to show the increase per round instead of the running total. It is averaged between
            recorded rounds. A run that stops counts only with the rounds that it played.
        logx: Whether the axis of rounds is logarithmic.
        logy: Whether the axis of values is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    values, binary = _values(result, variable, per_round, logy)
    found = series.split(result, values, ("t", "seed"))
    ax = style.tidy(ax)
    looks = series.Looks(found, values, ax, escape)
    _draw(ax, values, [one.values for one in found], looks, level, binary)
    ax.set(xlabel="Round", ylabel=style.axis_label(values, per_round, binary))
    _scales(ax, logx, logy, 6)
    looks.explain([ax], _note(values, looks, level, binary))
    return ax


def facets(
    result: style.Plottable,
    by: str,
    variable: str | None = None,
    *,
    axes: Sequence[Axes] | NDArray[np.object_] | None = None,
    level: float = 0.95,
    per_round: bool = False,
    logx: bool = False,
    logy: bool = False,
    escape: bool = True,
) -> NDArray[np.object_]:
    """Draw `curves` in several panels, one for each label of a dimension, with one legend.

    Args:
        result: What `simulate` or `sweep` returned.
        by: The dimension whose labels get a panel each. It can be any dimension except `seed` and `t`.
        variable: The variable to draw.
        axes: The panels to draw on, one per label. By default, a new figure is made whose panels share their scales.
        level: The confidence level of the intervals.
        per_round: Whether to show the increase per round instead of the running total.
        logx: Whether the axis of rounds is logarithmic.
        logy: Whether the axis of values is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The panels, as a flat array of Axes.
    """
    values, binary = _values(result, variable, per_round, logy)
    labels = values[checks.choice("by", by, series.keys(values))].values.tolist()
    shown = [i for i in range(len(labels)) if values.isel({by: i}).notnull().any()]
    found = series.split(result, values, (by, "t", "seed"))
    panels = _panels(len(shown)) if axes is None else list(np.ravel(np.asarray(axes, dtype=object)))
    if len(panels) != len(shown):
        raise ValueError(f"axes must be {len(shown)} Axes, one for each {by}, got {len(panels)}")
    looks = series.Looks(found, values, style.tidy(panels[0]), escape)
    for ax, i in zip(panels, shown, strict=True):
        own = [None if one.values is None else one.values[i] for one in found]
        _draw(style.tidy(ax), values, own, looks, level, binary)
        ax.set_title(series.name({by: labels[i]}, values, escape), fontsize="medium")
    for ax in panels:
        _scales(ax, logx, logy, 4)
        if ax.xaxis.get_major_ticks()[0].label1.get_visible():
            ax.set_xlabel("Round")
        if ax.yaxis.get_major_ticks()[0].label1.get_visible():
            ax.set_ylabel(style.axis_label(values, per_round, binary))
    looks.explain(panels, _note(values, looks, level, binary))
    return np.array(panels)


def stopping_times(
    result: style.Plottable,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    logx: bool | None = None,
    escape: bool = True,
) -> Axes:
    """Draw the share of runs that have stopped against the round: the distribution function of the stopping time.

    If some runs did not stop, the curve ends below 100% at the horizon, and the legend gives their number.
    The band is the pointwise Clopper-Pearson interval. More than 7 curves are drawn without their bands.

    Args:
        result: A result that was run with `metrics=["stopping_time"]`.
        ax: The Axes to draw on. By default, a new figure is made.
        level: The confidence level of the bands.
        logx: Whether the axis of rounds is logarithmic. By default it is if the times span a factor of 20.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    if "stopping_time" not in style.checked(result).data:
        raise ValueError("this result has no stopping times. Run it again with metrics=['stopping_time'].")
    with warnings.catch_warnings():  # the warning is about the mean, and this plot does not show one
        warnings.filterwarnings("ignore", ".* had not stopped")
        times = result.final("stopping_time")
    values = times.copy(data=np.where(result.final("stopped") == 0, -times, times))  # negative if it did not stop
    found = series.split(result, values, ("seed",))
    first, last = float(times.min()), float(times.max())
    logx = last >= _WIDE_RATIO * first if logx is None else checks.flag("logx", logx)

    ax = style.tidy(ax)
    looks = series.Looks(found, values, ax, escape)
    for i, ((_, samples), look) in enumerate(zip(found, looks.lines, strict=True)):
        if samples is None:
            continue
        stops = np.sort(samples[samples > 0])
        steps = np.unique(np.append(stops[:: math.ceil(len(samples) / _MOST_STEPS)], np.abs(samples).max()))
        rounds = np.append(stops[0] if stops.size else first / 2 if logx else 0, np.union1d(steps, stops[-1:]))
        counts = np.append(0, np.searchsorted(stops, rounds[1:], side="right"))
        stats = _shares(counts, len(samples), level)
        if "label" in look and (left := len(samples) - len(stops)):
            look = look | {"label": f"{look['label']} ({left:,} did not stop)"}
        ax.plot(rounds, stats["mean"], drawstyle="steps-post", **look, **looks.along(i, len(rounds)))
        if looks.count <= series.FEW:
            ax.fill_between(rounds, stats["low"], stats["high"], step="post", **_band(look, looks))
    ax.set(xlabel="Round", ylabel="Runs that have stopped", ylim=(-0.03, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _scales(ax, logx, False, 6)
    note = style.interval_note(values.sizes["seed"], level if looks.count <= series.FEW else None, True)
    looks.explain([ax], note.removeprefix("Mean of "))
    return ax


def _shares(counts: NDArray[np.int64], runs: int, level: float) -> dict[str, NDArray[np.float64]]:
    """The share and its binomial interval, for each of `counts` out of `runs`."""
    each = [bounds(np.arange(runs) < part[:, None], level, True) for part in np.array_split(counts, 1 + runs // 5000)]
    return {key: np.concatenate([stats[key] for stats in each]) for key in each[0]}


def _values(result: style.Plottable, variable: str | None, per_round: bool, logy: bool) -> tuple[xr.DataArray, bool]:
    """The values to draw, and whether they get a binomial interval."""
    values = style.checked(result).variable(variable)
    if checks.flag("per_round", per_round):
        totals, t = values.variable.astype(float), result.played().variable
        rounds = t - t.shift(t=1, fill_value=0)
        gains = (totals - totals.shift(t=1, fill_value=0)) / rounds.where(rounds > 0)
        values = values.copy(data=gains.values)
    style.check_log("logy", logy, values.values)
    return values, not per_round and is_binary(values)


def _draw(
    ax: Axes,
    values: xr.DataArray,
    arrays: Sequence[NDArray[np.float64] | None],
    looks: series.Looks,
    level: float,
    binary: bool,
) -> None:
    horizons = "horizon" in values.dims and style.role(values, "horizon") == "horizon"
    for i, (samples, look) in enumerate(zip(arrays, looks.lines, strict=True)):
        if samples is None or np.isnan(samples).all():
            continue
        end = np.flatnonzero(~np.isnan(samples).all(axis=1))[-1] + 1 if horizons else len(samples)
        t, stats = values["t"].values[:end], bounds(samples[:end], level, binary)
        present = ~np.isnan(samples[:end])
        for row in np.flatnonzero(present.any(axis=1) & ~present.all(axis=1)):  # some runs have stopped
            for key, x in bounds(samples[row, present[row]], level, binary).items():
                stats[key][row] = x
        marks = looks.markers[i] if len(t) == 1 else looks.along(i, len(t))
        if horizons:  # a learner that ignores its horizon has the same curve for each, so a marker shows the end
            marks = {"marker": "o", "markersize": 5} | marks | {"markevery": [-1], "zorder": 3 - end / len(samples)}
        ax.plot(t, stats["mean"], **look, **marks)
        if len(t) == 1:
            ax.vlines(t, stats["low"], stats["high"], color=look["color"])
        elif looks.count <= _MOST_BANDS:
            ax.fill_between(t, stats["low"], stats["high"], **_band(look, looks))


def _band(look: style.Look, looks: series.Looks) -> style.Look:
    return {"color": look["color"], "alpha": 0.2 if looks.count <= series.FEW else 0.12, "linewidth": 0}


def _scales(ax: Axes, logx: bool, logy: bool, most_ticks: int) -> None:
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(fitting.RoundTicks(most_ticks))
    style.scales(ax, logx, logy)


def _note(values: xr.DataArray, looks: series.Looks, level: float, binary: bool) -> str:
    note = style.interval_note(values.sizes["seed"], level if looks.count <= _MOST_BANDS else None, binary)
    fewer = (values.isnull().any("seed") & values.notnull().any("seed")).any()
    return f"{note}\nEach run counts until it stops" if fewer else note


def _panels(count: int) -> list[Axes]:
    scale = max(1, fitting.font_scale()) ** 0.6
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    figure = fitting.new_figure(width=scale * (2.7 * columns + 2.2))
    columns = max(1, min(columns, int(figure.get_figwidth() / (1.5 * fitting.font_scale()))))
    rows = math.ceil(count / columns)
    fitting.set_height(figure, min(2.3 * scale, 0.9 * figure.get_figwidth() / columns) * rows + 0.7 * scale)
    panels = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for spare in range(count, len(panels)):
        panels[spare].remove()
        panels[spare - columns].tick_params(labelbottom=True)
    return panels[:count]
