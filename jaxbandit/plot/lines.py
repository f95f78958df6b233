"""Curves against the round."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jaxbandit.core import checks
from jaxbandit.intervals import bounds, is_binary
from jaxbandit.plot import series, style

_MOST_BANDS = 12


def curves(
    result: style.Plottable,
    variable: str = "regret",
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    per_round: bool = False,
    logx: bool = False,
    logy: bool = False,
) -> Axes:
    """The mean of `variable` over seeds with its pointwise interval, a curve for each case and array entry.

    `per_round` shows the gain per round, averaged between recorded rounds, in place of the running total.
    More than 12 curves are drawn without their intervals.
    """
    values, binary = _values(result, variable, per_round, logy)
    found = series.split(result, values, ("t", "seed"))
    ax = style.tidy(ax)
    looks = series.Looks(found, values, first=len(ax.get_legend_handles_labels()[0]))
    _draw(ax, values, [one.values for one in found], looks, level, binary)
    ax.set(xlabel="Round", ylabel=style.axis_label(values, per_round, binary))
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=6)  # six-digit rounds would touch
    style.scales(ax, logx, logy)
    looks.explain([ax], _note(values, looks, level, binary))
    return ax


def facets(
    result: style.Plottable,
    by: str,
    variable: str = "regret",
    *,
    axes: Sequence[Axes] | np.ndarray | None = None,
    level: float = 0.95,
    per_round: bool = False,
    logx: bool = False,
    logy: bool = False,
) -> np.ndarray:
    """`curves` in a panel for each label of `by`, any dimension but `seed` and `t`, with one legend.

    `axes` are the panels, one for each label; new ones share their scales. Returns them as a flat array.
    """
    values, binary = _values(result, variable, per_round, logy)
    labels = values[checks.choice("by", by, series.keys(values))].values.tolist()
    shown = [i for i in range(len(labels)) if values.isel({by: i}).notnull().any()]
    found = series.split(result, values, (by, "t", "seed"))
    looks = series.Looks(found, values)
    panels = _panels(len(shown)) if axes is None else list(np.ravel(np.asarray(axes, dtype=object)))
    if len(panels) != len(shown):
        raise ValueError(f"axes must be {len(shown)} Axes, one for each {by}, got {len(panels)}")
    for ax, i in zip(panels, shown, strict=True):
        own = [None if one.values is None else one.values[i] for one in found]
        _draw(style.tidy(ax), values, own, looks, level, binary)
        ax.set_title(series.name({by: labels[i]}, values), fontsize="medium")
        if ax.get_xscale() == "linear":
            ax.locator_params(axis="x", nbins=4)
    for ax in panels:
        style.scales(ax, logx, logy)
        if ax.xaxis.get_major_ticks()[0].label1.get_visible():
            ax.set_xlabel("Round")
        if ax.yaxis.get_major_ticks()[0].label1.get_visible():
            ax.set_ylabel(style.axis_label(values, per_round, binary))
    looks.explain(panels, _note(values, looks, level, binary))
    return np.array(panels)


def _values(result: style.Plottable, variable: str, per_round: bool, logy: bool) -> tuple[xr.DataArray, bool]:
    """What to draw, and whether it gets a binomial interval."""
    values = style.values_of(result, variable)
    if checks.flag("per_round", per_round):
        totals, t = values.variable.astype(float), values["t"].variable.to_base_variable()
        gains = (totals - totals.shift(t=1, fill_value=0)) / (t - t.shift(t=1, fill_value=0))
        values = values.copy(data=gains.values)
    style.check_log("logy", logy, values.values)
    return values, not per_round and is_binary(values)


def _draw(
    ax: Axes, values: xr.DataArray, arrays: Sequence[np.ndarray | None], looks: series.Looks, level: float, binary: bool
) -> None:
    horizons = "horizon" in values.dims and style.role(values, "horizon") == "horizon"
    for samples, look in zip(arrays, looks.lines, strict=True):
        if samples is None or np.isnan(samples).all():
            continue
        end = np.flatnonzero(~np.isnan(samples).all(axis=1))[-1] + 1 if horizons else len(samples)
        t, stats = values["t"].values[:end], bounds(samples[:end], level, binary)
        # A learner that ignores its horizon has one curve for all of them, so a dot shows where each ends.
        dot: dict[str, Any] = {"marker": "o", "markevery": [-1], "markersize": 5, "zorder": 3 - end / len(samples)}
        ax.plot(t, stats["mean"], **(dot if horizons else {"marker": "o" if len(t) == 1 else None}), **look)
        if len(t) == 1:
            ax.vlines(t, stats["low"], stats["high"], color=look["color"])
        elif looks.count <= _MOST_BANDS:
            ax.fill_between(t, stats["low"], stats["high"], color=look["color"], alpha=0.2, linewidth=0)


def _note(values: xr.DataArray, looks: series.Looks, level: float, binary: bool) -> str:
    return style.interval_note(values.sizes["seed"], level if looks.count <= _MOST_BANDS else None, binary)


def _panels(count: int) -> list[Axes]:
    from matplotlib import pyplot

    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    size = (2.7 * columns + 2.2, 2.3 * rows + 0.7)
    grid = pyplot.subplots(rows, columns, sharex=True, sharey=True, squeeze=False, figsize=size, layout="constrained")
    panels = list(grid[1].flat)
    for spare in range(count, len(panels)):
        panels[spare].remove()
        panels[spare - columns].tick_params(labelbottom=True)
    return panels[:count]
