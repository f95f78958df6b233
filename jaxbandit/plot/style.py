"""The shared look: colours that suit colour-blind readers, and dashes and markers that survive grey."""

import os
import reprlib
from pathlib import Path
from typing import Any, Protocol

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxbandit.core import checks
from jaxbandit.support.atomic import replacing

# From the palette of Okabe and Ito, without its yellow, which is faint on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
_DASHES = ("-", "--", "-.", (0, (5, 1.5, 1, 1.5, 1, 1.5)), ":")
MARKERS = ("o", "s", "^", "D", "v", "P")

_AXIS_LABELS = {
    "regret": "Cumulative regret",
    "reward": "Cumulative reward",
    "optimal": "Pulls of a best arm",
    "information": "Mutual information (nats)",
    "bound": "Bound on the regret per round",
    "pulls": "Pulls",
    "switches": "Switches of action",
    "error": "Error",
    "simple_regret": "Simple regret",
}
_PER_ROUND_LABELS = {
    "regret": "Regret per round",
    "reward": "Reward per round",
    "optimal": "Share of best-arm pulls",
    "pulls": "Share of pulls",
    "switches": "Switches per round",
}


class Plottable(Protocol):
    """What a plot needs of a `Result`."""

    def variable(self, name: str) -> xr.DataArray: ...

    def final(self, variable: str) -> xr.DataArray: ...


def values_of(result: Plottable, variable: str) -> xr.DataArray:
    """The variable to draw."""
    if not callable(getattr(result, "variable", None)):
        raise TypeError(f"result must be a Result, as simulate and sweep return, got {reprlib.repr(result)}")
    return result.variable(variable)


def role(values: xr.DataArray, key: Any) -> str | None:
    """`"horizon"` for a list of horizons, `"entry"` for a dimension of an array variable, and otherwise None."""
    return values[key].attrs.get("role")


def line(index: int) -> dict[str, Any]:
    """The colour and dashes of the `index`-th curve."""
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def literal(text: Any) -> str:
    """A user's name, kept from being read as mathematics or, with a leading underscore, left out of a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def axis_label(values: xr.DataArray, per_round: bool = False, share: bool = False) -> str:
    """The label of an axis that shows `values`, with any selected entry. A `share` is the mean of zeros and ones."""
    name = str(values.name)
    if per_round:
        label = _PER_ROUND_LABELS.get(name, f"{literal(name)} per round")
    elif share and name == "error":
        label = "Probability of error"
    else:
        label = _AXIS_LABELS.get(name, literal(name))
    chosen = [f"{key}={x.item()}" for key, x in values.coords.items() if not x.dims and role(values, key) == "entry"]
    return f"{label} ({literal(', '.join(chosen))})" if chosen else label


def interval_note(seeds: int, level: float | None, binary: bool = False) -> str:
    """What a mean stands for, and its band if it has a `level`."""
    band = "" if level is None else f", {100 * level:g}% {'binomial ' if binary else ''}interval"
    if seeds == 1:
        return f"One seed{band if binary else ''}"
    return f"Mean of {seeds:,} seeds{band}"


def check_log(name: str, wanted: bool, values: np.ndarray) -> None:
    """Refuse a logarithmic axis that would show nothing."""
    if checks.flag(name, wanted) and not (values > 0).any():
        raise ValueError(f"{name} needs positive values, but the greatest is {np.nanmax(values):g}")


def scales(ax: Axes, logx: bool, logy: bool) -> None:
    """Make the chosen axes logarithmic."""
    if checks.flag("logx", logx):
        ax.set_xscale("log")
    if logy:
        ax.set_yscale("log")


def tidy(ax: Axes | None, height: float = 4) -> Axes:
    """`ax`, or new Axes, with a light grid and no box."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
    checks.instance("ax", ax, Axes, "pyplot.gca()")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, color="0.9", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write `figure` at print resolution, and with the TrueType fonts that journals ask for in a PDF."""
    formats = checks.instance("figure", figure, Figure, "ax.figure").canvas.get_supported_filetypes()
    kind = checks.choice("the ending of a figure's file", Path(path).suffix[1:].lower(), formats)
    with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}), replacing(path) as temporary:
        figure.savefig(temporary, format=kind, dpi=200)
