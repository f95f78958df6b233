"""Draws the figure of a plan."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxbandit.plot import style

_Z = 1.96
_MEASURES = 5


def draw(
    summary: pd.DataFrame,
    bias: pd.DataFrame,
    traffic: pd.DataFrame,
    alpha: float,
    heading: str,
    axes: Sequence[Axes] | np.ndarray | None,
) -> np.ndarray:
    """Five panels with a row for each design, and then each design's traffic."""
    designs = list(summary.index)
    scale = max(1, matplotlib.rcParams["font.size"] / 10)
    columns = 5 if scale <= 1.1 else 3  # large text needs wider panels
    panels = _panels(axes, len(designs), heading, columns, scale)
    lost, best, power, false_positives, errors = panels[:_MEASURES]
    variants = {
        variant: style.line(i) | {"marker": style.MARKERS[i % len(style.MARKERS)], "label": style.literal(name)}
        for i, (variant, rate) in enumerate(bias.xs(designs[0])["rate"].items())
        for name in [f"{variant}: {100 * rate:g}%"]
    }

    plain = {"color": lost.xaxis.label.get_color(), "marker": "o"}  # black, or white on a dark style
    _dots(lost, summary["lost"], summary["lost_se"], 0, plain)
    _dots(best, summary["best"], summary["best_se"], 0, plain)
    usual = plain | {"markerfacecolor": power.get_facecolor(), "label": f"p < {alpha:g}"}
    calibrated = plain | {"label": "Calibrated"}
    _dots(power, summary["power"], summary["power_se"], -0.14, usual)
    _dots(power, summary["calibrated_power"], summary["calibrated_power_se"], 0.14, calibrated)
    _dots(false_positives, summary["false_positives"], summary["false_positives_se"], 0, usual)
    false_positives.axvline(alpha, color="0.5", linewidth=0.8, zorder=1)
    for i, (variant, look) in enumerate(variants.items()):
        own = 100 * bias.xs(variant, level="variant")
        _dots(errors, own["bias"], own["se"], 0.7 * ((i + 0.5) / len(variants) - 0.5), look | {"markersize": 3.5})
    errors.axvline(0, color="0.5", linewidth=0.8, zorder=1)

    titles = ["Conversions lost", "Names the best variant", "Power", "False positives", "Bias, in % points"]
    for i, (ax, title) in enumerate(zip(panels, titles, strict=False)):
        labelled = axes is not None or i % columns == 0
        ax.set_yticks(range(len(designs)), [style.literal(name) if labelled else "" for name in designs])
        ax.set(xlabel=title, ylim=(len(designs) - 0.5, -0.5))
        ax.grid(False, axis="y")
        ax.locator_params(axis="x", nbins=4)
    errors.locator_params(axis="x", nbins=3)  # its numbers are the longest
    for ax in (lost, false_positives):
        ax.set_xlim(0, 1.04 * ax.get_xlim()[1])
    for ax in (best, power):
        ax.set_xlim(-0.03, 1.03)
    for ax in (best, power, false_positives):
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    power.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        frameon=False,
        borderaxespad=0,
        handlelength=0.8,
        handletextpad=0.3,
        columnspacing=0.8,
    )

    for ax, design in zip(panels[_MEASURES:], designs, strict=True):
        for variant, look in variants.items():
            own = traffic.xs(design).xs(variant)
            ax.plot(own.index, own["share"], markersize=3.5, markevery=math.ceil(len(own) / 15), **look)
            low, high = own["share"] - _Z * own["se"], own["share"] + _Z * own["se"]
            ax.fill_between(own.index, low, high, color=look["color"], alpha=0.2, linewidth=0)
        ax.set(xlabel="Day", ylim=(0, 1.02))
        ax.set_title(style.literal(design), loc="left", fontsize="medium")
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    panels[_MEASURES].set_ylabel("Share of the day's visitors")
    panels[_MEASURES].legend(
        title="Variant: true rate", frameon=False, fontsize="small", ncols=math.ceil(len(variants) / 6)
    )
    return panels


def _dots(ax: Axes, mean: pd.Series, se: pd.Series, shift: float, look: dict[str, Any]) -> None:
    """A dot and its interval for each design."""
    rows = np.arange(len(mean)) + shift
    ax.hlines(rows, mean - _Z * se, mean + _Z * se, color=look["color"], linewidth=1)
    ax.plot(mean, rows, **{"markersize": 5, **look, "linestyle": ""})


def _panels(
    axes: Sequence[Axes] | np.ndarray | None, designs: int, heading: str, columns: int, scale: float
) -> np.ndarray:
    """The user's `axes`, or a new figure with at most `columns` panels per row, for a font of `scale` times 10 pt."""
    if axes is None:
        from matplotlib import pyplot

        top_rows, rows = math.ceil(_MEASURES / columns), math.ceil(designs / columns)
        heights = (1.3 + 0.45 * designs) * top_rows * scale**0.5, 2.9 * rows * scale
        figure = pyplot.figure(figsize=(12 * max(1, scale / 1.6), sum(heights)), layout="constrained")
        figure.suptitle(f"{heading}. Means with 95% intervals", fontsize="medium")
        halves = figure.add_gridspec(2, height_ratios=heights, hspace=0.08)  # a subfigure would have no `savefig`
        top = halves[0].subgridspec(top_rows, columns, wspace=0.1)
        bottom = halves[1].subgridspec(rows, math.ceil(designs / rows))
        axes = [
            figure.add_subplot(grid[i]) for grid, count in ((top, _MEASURES), (bottom, designs)) for i in range(count)
        ]
    panels = np.ravel(np.array(axes, object))
    if len(panels) != _MEASURES + designs:
        raise ValueError(
            f"axes must be {_MEASURES + designs} Axes: five, plus one per design. Got {reprlib.repr(axes)}"
        )
    return np.array([style.tidy(ax) for ax in panels], object)
