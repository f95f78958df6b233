"""The value of every seed at the end of its run, as dots and a box."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from jaxbandit.plot import fitting, series, style
from jaxbandit.plot.looks import FEW
from jaxbandit.plot.panels import Drawn, Panels, Where, panel_dims

_MOST_DOTS = 200


def spread(
    result: style.Plottable,
    variable: str | None = None,
    *,
    ax: Where = None,
    logx: bool = False,
    escape: bool = True,
) -> Drawn:
    """Draw the final value of every seed, with a row for each learner, grid point and entry of an array.

    A box shows the quartiles, its whiskers show the 5% and 95% quantiles, and a diamond shows the mean. With more
    than 200 seeds, only the seeds beyond the whiskers get a dot.

    Args:
        result: What `simulate` or `sweep` returned.
        variable: The variable to draw.
        ax: The Axes to draw on, or one for each environment. By default, a new figure is made.
        logx: Whether the axis of values is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes. With several environments, an array of Axes with a panel for each.
    """
    values, _ = series.finals(result, variable)
    style.check_log("logx", logx, values.values)
    if logx and (least := float(values.min())) <= 0:
        raise ValueError(f"logx would hide seeds: the smallest {values.name} is {least:g}")
    panels = Panels(values, panel_dims(result, values, ax), ax, escape, named_rows=True)
    rows = [one for one in series.split(result, values, (*panels.dims, "seed")) if one.values is not None]
    for panel, index in panels:
        for row, one in enumerate(rows):
            if (samples := one.at(index)) is not None:
                _draw_row(panel, row, samples[~np.isnan(samples)])
        panel.set_yticks(range(len(rows)), [series.name(one.point, values, escape) for one in rows])
        panel.set_ylim(len(rows) - 0.5, -0.5)
        panel.grid(False, axis="y")
        style.scales(panel, logx, False)
    panels.label(style.final_label(values), "")
    inches = max(0.2 * fitting.font_scale(), 0.55 if len(rows) <= FEW else 0.25)
    panels.set_height(1.3 * fitting.font_scale() + len(rows) * inches)
    note = style.interval_note(values, None).removeprefix("Mean of ")
    if values.sizes["seed"] > 1:
        note += ". Box: quartiles. Whiskers: 5% to 95%. Diamond: mean"
    panels.note(note, loc="right", fontsize="small")
    return panels.drawn


def _draw_row(ax: Axes, row: int, samples: NDArray[np.float64]) -> None:
    seeds, ink = len(samples), style.ink(ax)
    low, q1, median, q3, high = np.quantile(samples, [0.05, 0.25, 0.5, 0.75, 0.95])
    jitter = 0.44 * ((np.arange(seeds) * 0.618034 + 0.5) % 1 - 0.5)  # evenly scattered, with no random state
    dots = (samples < low) | (samples > high) | (seeds <= _MOST_DOTS)
    look = {"color": style.line(0, ax)["color"], "alpha": 0.45, "linewidths": 0, "rasterized": bool(dots.sum() > 1000)}
    ax.scatter(samples[dots], row + jitter[dots], s=12 if seeds > 1 else 40, **look)
    if seeds > 1:
        diamond = {"marker": "D", "markerfacecolor": style.background(ax), "markeredgecolor": ink, "markersize": 5}
        parts: style.Look = {f"{part}props": {"color": ink} for part in ("box", "whisker", "cap")}
        parts |= {"medianprops": {"color": ink, "linewidth": 1.8}, "meanprops": diamond}
        parts |= {"showfliers": False, "showmeans": True, "manage_ticks": False}
        box = {"whislo": low, "q1": q1, "med": median, "q3": q3, "whishi": high, "mean": samples.mean()}
        ax.bxp([box], [row], widths=0.6, orientation="horizontal", **parts)
