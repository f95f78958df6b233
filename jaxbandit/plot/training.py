"""The training curve of `optimize`, against the gradient step."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import ndtri

from jaxbandit.core import checks
from jaxbandit.plot import style
from jaxbandit.plot.panels import Panels


def training_curve(curve: pd.DataFrame, variable: str | None, horizon: int, ax: Axes | None) -> Axes:
    """Draw one column of `curve`. The first is noisy, so it is drawn as dots with a running mean and its interval."""
    variable = curve.columns[0] if variable is None else variable
    values = curve[checks.choice("variable", variable, curve.columns.drop("se"))].to_numpy()
    panels = Panels(xr.DataArray(values), [], ax, escape=True)
    ax = panels.axes[0]
    look = style.line(len(ax.lines), ax)
    ax.set(xlabel="Gradient step", ylabel=style.literal(variable))
    ax.locator_params(axis="x", integer=True)
    if variable == curve.columns[0]:
        ax.scatter(curve.index, values, s=4, color=look["color"], alpha=0.35, linewidths=0)
        count = _recent_sum(np.ones(len(values)))
        values = _recent_sum(values) / count
        half = ndtri(0.975) * np.sqrt(_recent_sum(curve["se"].to_numpy() ** 2)) / count
        ax.fill_between(curve.index, values - half, values + half, color=look["color"], alpha=0.2, linewidth=0)
        ax.set_ylabel(f"{style.literal(variable.capitalize())} after {horizon:,} rounds")
        note = "Each training step, and the mean of the latest fifth of the steps with its 95% interval"
        ax.set_title(note, loc="right", fontsize="small")
    ax.plot(curve.index, values, **look)
    panels.fit_labels()
    return ax


def _recent_sum(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum over a window that grows with the step. It follows the fast start, and still smooths the slow end."""
    totals, step = np.append(0, np.cumsum(values)), np.arange(len(values))
    return totals[step + 1] - totals[step - step // 5]
