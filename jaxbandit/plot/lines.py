"""Curves against the round."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.intervals import bounds, is_binary
from jaxbandit.plot import series, style
from jaxbandit.plot.looks import Looks
from jaxbandit.plot.panels import Drawn, Panels, Where, panel_dims

_MOST_BANDS = 12


def curves(
    result: style.Plottable,
    variable: str | None = None,
    *,
    ax: Where = None,
    level: float = 0.95,
    per_round: bool = False,
    logx: bool = False,
    logy: bool = False,
    escape: bool = True,
) -> Drawn:
    """Draw the mean over seeds against the round, with a pointwise confidence interval.

    Each learner, grid point, horizon and entry of an array gets its own curve. More than 12 curves are drawn
    without their intervals.

    Args:
        result: What `simulate` or `sweep` returned.
        variable: The variable to draw.
        ax: The Axes to draw on, or one for each environment. By default, a new figure is made.
        level: The confidence level of the intervals.
        per_round: Whether to show the increase per round instead of the running total. It is averaged between
            recorded rounds. A run that is over counts only with the rounds that it played.
        logx: Whether the axis of rounds is logarithmic.
        logy: Whether the axis of values is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes. With several environments, an array of Axes with a panel for each.
    """
    values, binary = _values(result, variable, per_round, logy)
    panels = Panels(values, panel_dims(result, values, ax), ax, escape)
    return _curves(result, values, binary, panels, level, per_round, logx, logy, escape)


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

    With several environments, each gets a row of panels with its own vertical scale.

    Args:
        result: What `simulate` or `sweep` returned.
        by: The dimension whose labels get a panel each. It can be any dimension except `seed` and `t`.
        variable: The variable to draw.
        axes: The panels to draw on, one per environment and label. By default, a new figure is made whose panels
            share their scales.
        level: The confidence level of the intervals.
        per_round: Whether to show the increase per round instead of the running total.
        logx: Whether the axis of rounds is logarithmic.
        logy: Whether the axis of values is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The panels, as a flat array of Axes.
    """
    values, binary = _values(result, variable, per_round, logy)
    checks.choice("by", by, series.keys(values))
    panels = Panels(values, [*panel_dims(result, values, None, [by]), by], axes, escape)
    return _curves(result, values, binary, panels, level, per_round, logx, logy, escape)


def _curves(
    result: style.Plottable,
    values: xr.DataArray,
    binary: bool,
    panels: Panels,
    level: float,
    per_round: bool,
    logx: bool,
    logy: bool,
    escape: bool,
) -> Drawn:
    found = series.split(result, values, (*panels.dims, "t", "seed"))
    looks = Looks(found, values, panels, escape)
    for ax, index in panels:
        _draw(ax, values, [one.at(index) for one in found], looks, level, binary)
        style.round_scales(ax, logx, logy, 4 if panels.dims else 6)
    panels.label("Round", style.axis_label(values, per_round, binary))
    looks.explain(_note(values, looks, level, binary))
    return panels.drawn


def _values(result: style.Plottable, variable: str | None, per_round: bool, logy: bool) -> tuple[xr.DataArray, bool]:
    """The values to draw, and whether they get a binomial interval."""
    values = style.checked(result).variable(variable)
    if checks.flag("per_round", per_round):
        rounds = _increases(result.played().variable)
        values = values.copy(data=(_increases(values.variable) / rounds.where(rounds > 0)).values)
    if "ended" in result.data:  # a generous horizon would squeeze all the runs into the left edge
        played = result.played()
        last = played.max([dim for dim in played.dims if dim != "env"])
        shown = values["t"].variable.shift(t=1, fill_value=0) < last.variable
        values = values.copy(data=values.variable.where(shown).transpose(*values.dims).values)
    style.check_log("logy", logy, values.values)
    return values, not per_round and is_binary(values)


def _increases(totals: xr.Variable) -> xr.Variable:
    """The change since the previous round that each run recorded."""
    by_round = totals.transpose("t", ...)
    runs = pd.DataFrame(by_round.values.reshape(len(by_round), -1), dtype=float)
    changes = runs - runs.ffill().shift().fillna(0)
    return by_round.copy(data=changes.to_numpy().reshape(by_round.shape)).transpose(*totals.dims)


def _draw(
    ax: Axes,
    values: xr.DataArray,
    arrays: Sequence[NDArray[np.float64] | None],
    looks: Looks,
    level: float,
    binary: bool,
) -> None:
    horizons = "horizon" in values.dims and style.role(values, "horizon") == "horizon"
    for i, (samples, look) in enumerate(zip(arrays, looks.lines, strict=True)):
        if samples is None:
            continue
        recorded = ~np.isnan(samples).all(axis=1)
        t, stats = values["t"].values[recorded], bounds(samples[recorded], level, binary)
        marks = looks.markers[i] if len(t) == 1 else looks.along(i, len(t))
        if horizons:  # a learner that ignores its horizon has the same curve for each, so a marker shows the end
            marks = {"marker": "o", "markersize": 5} | marks | {"markevery": [-1], "zorder": 3 - recorded.mean()}
        ax.plot(t, stats["mean"], **look, **marks)
        if len(t) == 1:
            ax.vlines(t, stats["low"], stats["high"], color=look["color"])
        elif looks.count <= _MOST_BANDS:
            ax.fill_between(t, stats["low"], stats["high"], **looks.band(i))


def _note(values: xr.DataArray, looks: Looks, level: float, binary: bool) -> str:
    note = style.interval_note(values, level if looks.count <= _MOST_BANDS else None, binary)
    counts = (~np.isnan(values.variable.transpose(..., "t", "seed").values)).sum(axis=-1)
    fewer = ((counts > 0) & (counts < counts.max(axis=-1, keepdims=True))).any()
    return f"{note}\nEach run counts until it stops" if fewer else note
