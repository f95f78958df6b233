"""Bar charts that compare our means with published means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jaxbandit.papers.paper import diamonds, foreground
from jaxbandit.plot import style

_OPACITY = 0.5


def our_bars() -> dict[str, Patch]:
    """The legend's entry for the bars of `draw_bars`."""
    return {"Ours": Patch(facecolor=style.line(0)["color"], alpha=_OPACITY)}


def draw_bars(ax: Axes, points: pd.DataFrame, labels: Sequence[str], published: Sequence[float] | None) -> Axes:
    """Draw a bar with its interval for each row of `points`, and mark the `published` values."""
    places, mean = np.arange(len(points)), points["mean"].to_numpy()
    errors = [mean - points["low"], points["high"] - mean]
    ax.barh(places, mean, xerr=errors, color=style.line(0)["color"], alpha=_OPACITY, ecolor=foreground())
    if published is not None:
        diamonds(ax, published, places)
    ax.set(yticks=places, yticklabels=labels, ylim=(len(places) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:,g}")
    style.tidy(ax).grid(False, axis="y")
    return ax
