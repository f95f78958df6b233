"""The two usual figures of a reproduction: curves and bars, with marks at the published values."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from jaxbandit import plot
from jaxbandit.papers.paper import is_papers_setup
from jaxbandit.papers.report import PUBLISHED, Reproduction
from jaxbandit.results import Result

# The marks are hollow, so that they do not hide our values.
_DIAMONDS: dict[str, Any] = {"linestyle": "", "marker": "D", "markerfacecolor": "none"}


def draw_curves(figure: Figure, report: Reproduction) -> list[Axes]:
    """Draw the paper's `panels` side by side, as means against the round with their 95% intervals.

    Each `published` mean gets a mark on its curve, unless the run has a set-up that is not the paper's.

    Args:
        figure: An empty figure.
        report: The report to draw. The horizontal axis of its panels must be the dimension `t`.

    Returns:
        The Axes of each panel, for further changes.
    """
    paper, panels = report.paper, report.paper.panels(report.result)
    axes = list(figure.subplots(1, len(panels), squeeze=False)[0])
    published = paper.published if is_papers_setup(paper, report.result) else ()
    for ax, (name, values) in zip(axes, panels.items(), strict=True):
        values, curve = values.dropna("t", how="all").dropna("seed", how="all"), str(values.dims[0])
        names = [paper.variants.get(label, label) for label in values[curve].values.tolist()]
        data = values.reset_coords(drop=True).assign_coords({curve: names}).rename({curve: "learner"}).to_dataset()
        plot.curves(Result(data, {}), str(values.name), ax=ax)
        drawn = values.dropna(curve, how="all")[curve].values.tolist()
        lines = dict(zip(drawn, [line for line in ax.lines if not str(line.get_label()).startswith("_")], strict=True))
        for number in published:
            is_here = all(dim in values.coords and label in values[dim].values for dim, label in number.where.items())
            if is_here and (number.variable, number.quantile) == (values.name, None) and number.where[curve] in lines:
                colour = lines[number.where[curve]].get_color()
                ax.plot(number.where["t"], number.value, color=colour, label=PUBLISHED, **_DIAMONDS)
        ax.xaxis.set_major_formatter(EngFormatter(sep="") if values["t"].max() >= 1e6 else "{x:,g}")
        ax.set_title(name, loc="left")
        if values.min() >= 0:
            ax.set_ylim(bottom=0)
    figure.set_size_inches(2.4 + 4.2 * len(panels), 4.4)
    return axes


def draw_bars(ax: Axes, points: pd.DataFrame, labels: Sequence[str], published: Sequence[float] | None = None) -> Axes:
    """Draw our means as horizontal bars with their intervals, and mark the published values.

    Args:
        ax: The Axes to draw on.
        points: Rows of a report's `points`, one for each bar.
        labels: The name of each bar.
        published: The paper's value for each bar. None leaves out the marks.

    Returns:
        The Axes.
    """
    places, mean, ink = np.arange(len(points)), points["mean"].to_numpy(), matplotlib.rcParams["text.color"]
    errors = [mean - points["low"], points["high"] - mean]
    ax.barh(places, mean, xerr=errors, color="C0", alpha=0.5, ecolor=ink, label="Ours")
    if published is not None:
        ax.plot(published, places, color=ink, label=PUBLISHED, **_DIAMONDS)
    ax.set(yticks=places, yticklabels=labels, ylim=(len(places) - 0.5, -0.5), axisbelow=True)
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="x", alpha=0.3)
    return ax
