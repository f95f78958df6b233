"""Plots of results. Each takes and returns matplotlib Axes, and changes no global setting.

A result with several environments gets a panel for each, with its own scales, and one legend. The function then
returns an array of Axes, which has a `figure` as a single Axes has. To draw all environments in one plot, pass a single
Axes as `ax`.
"""

from jaxbandit.plot.boxes import spread
from jaxbandit.plot.cells import heatmap
from jaxbandit.plot.finals import against_horizon, pulls, sensitivity
from jaxbandit.plot.lines import curves, facets
from jaxbandit.plot.stopping import stopping_times
from jaxbandit.plot.style import save

__all__ = [
    "against_horizon",
    "curves",
    "facets",
    "heatmap",
    "pulls",
    "save",
    "sensitivity",
    "spread",
    "stopping_times",
]
