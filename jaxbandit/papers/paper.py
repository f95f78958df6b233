"""What a paper's module provides, and the drawing code that the figures share."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from jaxbandit.intervals import mean_interval
from jaxbandit.papers.agreement import Claim
from jaxbandit.plot import style
from jaxbandit.results import Result
from jaxbandit.run.execute import Folder

if TYPE_CHECKING:
    from distributed import Client


class Options(TypedDict):
    """The arguments that `reproduce` passes on to every simulation."""

    progress: bool | None
    store: Folder | None
    executor: "Executor | Client | None"


class Paper(NamedTuple):
    """A reproducible experiment.

    Attributes:
        title: The citation.
        defaults: The default value of each setting.
        run: Runs the experiment. It takes the settings and `options` by keyword.
        points: Computes the plotted points of a result, in the format of `points_of`.
        draw: Draws those points on an empty figure.
        claims: Tests the paper's statements on a result.
        choices: The assumptions behind the run. The manual has the same sentences, which a test checks.
        parts: The settings that only choose how much of the paper's experiment is run. A change to any other setting
            gives a different set-up, which cannot test the paper's claims.
        fitted: Given all the settings, it returns the defaults that must change to suit the others.
        notes: What a reader must know about a result, besides the claims.
    """

    title: str
    defaults: dict[str, object]
    run: Callable[..., Result]
    points: Callable[[Result], pd.DataFrame]
    draw: Callable[[Figure, pd.DataFrame, Result], None]
    claims: Callable[[Result], list[Claim]]
    choices: tuple[str, ...]
    parts: tuple[str, ...] = ("seeds",)
    fitted: Callable[[Mapping[str, Any]], dict[str, object]] = lambda settings: {}
    notes: Callable[[Result], list[str]] = lambda result: []


def departures(result: Result, parts: tuple[str, ...]) -> list[str]:
    """The settings, other than `parts`, that were changed for this result."""
    return [key for key in result.config["paper"]["changed"] if key not in parts]


def points_of(panel: str, values: xr.DataArray, curve: str, x: str) -> pd.DataFrame:
    """Rows of `panel, curve, x, mean, low, high`: the mean over seeds with its 95% interval."""
    stats = mean_interval(values).reset_coords(drop=True).to_dataframe([curve, x]).reset_index()
    rows = stats.rename(columns={curve: "curve", x: "x"}).assign(panel=panel)
    return rows[["panel", "curve", "x", "mean", "low", "high"]]


def draw_panel(ax: Axes, points: pd.DataFrame, panel: str, *, markers: bool = False) -> Axes:
    """Draw one panel's curves with their intervals. A curve has the same style in every panel."""
    order = list(points["curve"].unique())
    for name, curve in points[points["panel"] == panel].groupby("curve", sort=False):
        index = order.index(name)
        look = style.line(index)
        if markers or len(curve) == 1:  # a line or a band through one point would be invisible
            look["marker"] = style.MARKERS[index % len(style.MARKERS)]
            ax.vlines(curve["x"], curve["low"], curve["high"], color=look["color"], linewidth=1.2)
        else:
            ax.fill_between(curve["x"], curve["low"], curve["high"], color=look["color"], alpha=0.2, linewidth=0)
            if index >= len(style.DASHES):  # the dashes repeat, and the curves must differ in grey too
                look |= style.marker(index) | style.spacing(index)
        ax.plot(curve["x"], curve["mean"], label=name, **look)
    return style.tidy(ax)


def fit_to_lines(ax: Axes) -> None:
    """Cut off intervals that reach far beyond the lines of `ax`. With few seeds, they would flatten the curves."""
    scale, heights = ax.yaxis.get_transform(), np.concatenate([line.get_ydata() for line in ax.lines])
    low, high = scale.transform(np.array([heights.min(), heights.max()]))
    if high > low:
        widest = scale.inverted().transform(np.array([low - (high - low) / 5, high + (high - low) / 5]))
        ax.set_ylim(*np.clip(ax.get_ylim(), *widest))


def foreground() -> ColorType:
    """The colour of text in the current style, which shows on both a light and a dark background."""
    return matplotlib.rcParams["text.color"]


def diamonds(ax: Axes, x: ArrayLike, y: ArrayLike, colour: ColorType | None = None, size: float = 6) -> None:
    """Mark published values. The marks are hollow, so that they do not hide our values and intervals."""
    ax.plot(x, y, "D", color=colour or foreground(), markersize=size, markerfacecolor="none")


def legend(figure: Figure, handles: Mapping[str, Artist], *, published: bool = True) -> None:
    """Put a legend to the right of the panels, with an entry for `diamonds` if they show `published` values."""
    entries = dict(handles)
    if published:
        entries["Published"] = Line2D([], [], color=foreground(), linestyle="", marker="D", markerfacecolor="none")
    figure.legend(entries.values(), entries, frameon=False, loc="outside right center", handlelength=3)
