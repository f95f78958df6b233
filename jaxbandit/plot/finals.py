"""Plots of final values: against one setting, against two, and seed by seed."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from jaxbandit.core import checks
from jaxbandit.intervals import bounds, is_binary
from jaxbandit.plot import series, style

_WIDE_RATIO = 20
_MOST_NUMBERED = 10
_MOST_DOTS = 200
_BOX: dict[str, Any] = {
    "showfliers": False,
    "showmeans": True,
    "medianprops": {"color": "black", "linewidth": 1.8},
    "meanprops": {"marker": "D", "markerfacecolor": "white", "markeredgecolor": "black", "markersize": 5},
}


def sensitivity(
    result: style.Plottable,
    x: str,
    variable: str = "regret",
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    logx: bool | None = None,
    logy: bool = False,
) -> Axes:
    """The final mean of `variable` and its interval against the dimension `x`, a line for each label of the others.

    By default the axis is logarithmic if the positive values span a factor of 20; it still has room for 0.
    The entries of an array, and labels that are not numbers, are spaced evenly and not joined.
    """
    values, binary = _finals(result, variable)
    labels = values[checks.choice("x", x, series.keys(values))].values.tolist()
    style.check_log("logy", logy, values.values)
    numeric = series.is_numeric(labels) and style.role(values, x) != "entry"
    order = series.ordered(labels) if numeric else list(range(len(labels)))
    places = np.array([labels[i] for i in order] if numeric else order, dtype=float)
    positive = places[places > 0]
    can_log = numeric and positive.size > 0 and places[0] >= 0
    if logx is None:
        logx = bool(can_log and positive[-1] >= _WIDE_RATIO * positive[0] and np.ptp(np.diff(places)) > positive[0] / 2)
    elif checks.flag("logx", logx) and not can_log:
        raise ValueError(f"logx needs numbers from 0 up that are not an array's entries, but {x} has {labels}")

    found = series.split(result, values, (x, "seed"))
    ax = style.tidy(ax)
    first = len(ax.get_legend_handles_labels()[0])
    looks = series.Looks(found, values, first)
    for i, (one, look) in enumerate(zip(found, looks.lines, strict=True)):
        if one.values is None:
            continue
        stats = bounds(one.values[order], level, binary)
        at = places if numeric else places + 0.5 * ((i + 0.5) / len(found) - 0.5)
        marker = style.MARKERS[(first + i) % len(style.MARKERS) if "label" in look else 0]
        ax.plot(at, stats["mean"], marker=marker, markersize=4.5, **(look if numeric else look | {"linestyle": ""}))
        ax.vlines(at, stats["low"], stats["high"], color=look["color"], linewidth=1)
    if not numeric:
        _label_x(ax, labels)
        ax.set_xlim(-0.5, len(labels) - 0.5)
    elif logx and places[0] == 0:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])), linscale=0.5)
    style.scales(ax, logx and places[0] > 0, logy)
    if numeric and not logx and all(type(label) is int for label in labels):
        ax.locator_params(axis="x", integer=True)
    ax.set(xlabel=style.literal(x), ylabel=_final_label(values, binary))
    looks.explain([ax], style.interval_note(values.sizes["seed"], level, binary))
    return ax


def heatmap(
    result: style.Plottable, x: str, y: str, variable: str = "regret", *, ax: Axes | None = None, log: bool = False
) -> Axes:
    """The final mean of `variable` over the dimensions `x` and `y`, with the numbers written in up to 10 x 10 cells.

    Choose one label of any other dimension first, with `Result.sel`. `log` makes the colours logarithmic.
    """
    values, binary = _finals(result, variable)
    checks.choice("x", x, series.keys(values))
    checks.choice("y", y, [key for key in series.keys(values) if key != x])
    others = [key for key in series.keys(values) if key not in (x, y)]
    if left := {key: values[key].values.tolist()[0] for key in others if values.sizes[key] > 1}:
        raise ValueError(f"a heat map shows two dimensions; choose one label of the others, as in result.sel({left})")
    values = values.squeeze(others).isel({key: series.ordered(values[key].values.tolist()) for key in (x, y)})
    means = values.transpose(y, x, "seed").values.mean(axis=-1)
    if checks.flag("log", log) and np.nanmin(means) <= 0:
        raise ValueError(f"log needs positive means, but the least {variable} is {np.nanmin(means):g}")

    ax = style.tidy(ax)
    ax.grid(False)
    edges = [np.arange(size + 1) - 0.5 for size in means.shape[::-1]]
    mesh = ax.pcolormesh(*edges, means, cmap="viridis", norm=LogNorm() if log else Normalize())
    ax.figure.colorbar(mesh, ax=ax, label=_final_label(values, binary))
    if max(means.shape) <= _MOST_NUMBERED:
        for row, column in np.argwhere(~np.isnan(means)):
            mean = means[row, column]
            text = f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:#.3g}"
            colour = "black" if np.asarray(mesh.norm(mean)) > 0.5 else "white"
            size = "small" if means.shape[1] <= 6 else "x-small"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    _label_x(ax, values[x].values.tolist())
    ax.set_yticks(**series.ticks(values[y].values.tolist()))
    ax.set(xlabel=style.literal(x), ylabel=style.literal(y))
    parts = [series.name(series.fixed_point(values), values), style.interval_note(values.sizes["seed"], None)]
    ax.set_title(". ".join(filter(None, parts)), loc="left", fontsize="medium")
    return ax


def spread(result: style.Plottable, variable: str = "regret", *, ax: Axes | None = None, logx: bool = False) -> Axes:
    """The final `variable` of every seed, a row for each case and array entry, with the mean as a diamond.

    A box shows the quartiles and its whiskers the 5% and 95% quantiles. With over 200 seeds, only those beyond
    the whiskers get a dot.
    """
    values, _ = _finals(result, variable)
    style.check_log("logx", logx, values.values)
    rows = [(point, samples) for point, samples in series.split(result, values, ("seed",)) if samples is not None]
    if logx and (least := min(samples.min() for _, samples in rows)) <= 0:
        raise ValueError(f"logx would hide seeds: the least {variable} is {least:g}")
    seeds = values.sizes["seed"]
    ax = style.tidy(ax, height=1.3 + len(rows) * (0.55 if len(rows) <= series.FEW else 0.25))
    jitter = 0.44 * ((np.arange(seeds) * 0.618034 + 0.5) % 1 - 0.5)  # evenly scattered, with no random state
    for row, (_, samples) in enumerate(rows):
        low, q1, median, q3, high = np.quantile(samples, [0.05, 0.25, 0.5, 0.75, 0.95])
        dots = (samples < low) | (samples > high) | (seeds <= _MOST_DOTS)
        look = {"color": style.line(0)["color"], "alpha": 0.45, "linewidths": 0, "rasterized": bool(dots.sum() > 1000)}
        ax.scatter(samples[dots], row + jitter[dots], s=12 if seeds > 1 else 40, **look)
        if seeds > 1:
            box = {"whislo": low, "q1": q1, "med": median, "q3": q3, "whishi": high, "mean": samples.mean()}
            ax.bxp([box], [row], widths=0.6, orientation="horizontal", manage_ticks=False, **_BOX)
    ax.set_yticks(range(len(rows)), [series.name(point, values) for point, _ in rows])
    ax.set(xlabel=_final_label(values), ylim=(len(rows) - 0.5, -0.5))
    ax.grid(False, axis="y")
    style.scales(ax, logx, False)
    note = f"{seeds:,} seeds. Box: quartiles. Whiskers: 5% to 95%. Diamond: mean" if seeds > 1 else "One seed"
    ax.set_title(note, loc="right", fontsize="small")
    return ax


def _finals(result: style.Plottable, variable: str) -> tuple[xr.DataArray, bool]:
    """What to draw, and whether it gets a binomial interval."""
    binary = is_binary(style.values_of(result, variable))
    return result.final(variable), binary


def _final_label(values: xr.DataArray, share: bool = False) -> str:
    when = "the horizon" if values["t"].ndim else f"round {int(values['t']):,}"
    return f"{style.axis_label(values, share=share)} at {when}"


def _label_x(ax: Axes, labels: list[Any]) -> None:
    ticks = series.ticks(labels)
    if len(ticks["labels"]) * max(map(len, ticks["labels"])) > 50:  # too long to lie side by side
        ticks |= {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(**ticks)
