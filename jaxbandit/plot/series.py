"""Splitting a result into the series that a plot draws, and telling them apart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.lines import Line2D

from jaxbandit.plot import style

FEW = 7  # the palette's colours
_MOST_NAMED = 20
_MOST_DASHED = 5
_MOST_TICKS = 10


class Series(NamedTuple):
    """One learner at one grid point. `values` is None if it lacks the variable."""

    point: dict[str, Any]
    values: np.ndarray | None


def keys(values: xr.DataArray) -> list[str]:
    """The dimensions that tell series apart: `learner`, the grid's keys, `horizon` and those of an array."""
    return [str(dim) for dim in values.dims if dim not in ("seed", "t")]


def is_numeric(labels: Sequence[Any]) -> bool:
    """Whether labels can be placed on a number line."""
    return all(type(label) in (int, float) and abs(label) < 1e300 for label in labels)


def ordered(labels: Sequence[Any]) -> list[int]:
    """The positions of `labels` in the order to show them: numbers rising, anything else as given."""
    return sorted(range(len(labels)), key=labels.__getitem__ if is_numeric(labels) else None)


def texts(labels: Sequence[Any]) -> list[str]:
    """Labels for ticks and legends, with floats cut to the fewest digits, from 3, that tell them apart."""
    for digits in range(3, 18):
        short = [_rounded(x, digits) if type(x) is float else str(x) for x in labels]
        if len(set(short)) == len(short):
            break
    return [style.literal(text) for text in short]


def _rounded(number: float, digits: int) -> str:
    whole = len(f"{abs(number):.0f}") if abs(number) < 1e7 else 0  # 1000, not 1e+03
    return f"{number:.{max(digits, whole)}g}"


def fixed_point(values: xr.DataArray) -> dict[str, Any]:
    """The labels that all of `values` share. The axis names the round and a selected entry."""
    fixed = {str(key): x.item() for key, x in values.coords.items() if not x.dims and key != "t"}
    return {key: label for key, label in fixed.items() if style.role(values, key) != "entry"}


def name(point: dict[str, Any], values: xr.DataArray) -> str:
    """A point of `values` in words, such as `UCB1, c=2`."""
    parts = []
    for key, label in point.items():
        labels = values[key].values.ravel().tolist()
        text = texts(labels)[labels.index(label)]
        parts.append(text if key in ("learner", "curve") else f"{style.literal(key)}={text.strip()}")
    return ", ".join(parts)


def split(result: style.Plottable, values: xr.DataArray, inner: Sequence[str]) -> list[Series]:
    """A series for each label of the dimensions other than `inner`, which its array has, in that order.

    A learner that is the same all along a grid key, as one without that field is, appears once for that key.
    """
    outer = [key for key in keys(values) if key not in inner]
    if not outer:
        return [Series(fixed_point(values), values.transpose(*inner).values)]
    found = []
    for learner in [{"learner": i} for i in range(values.sizes["learner"])] if "learner" in outer else [{}]:
        own = values.isel(learner)
        grid = [key for key in outer if learner and key != "learner" and style.role(values, key) is None]
        idle = [key for key in grid if _same(key, own, result.variable("regret").isel(learner))]
        varied = [key for key in outer if key not in idle and key not in learner]
        array = own.isel(dict.fromkeys(idle, 0)).transpose(*varied, *inner).values
        for index in np.ndindex(array.shape[: len(varied)]):
            places = learner | dict(zip(varied, index, strict=True))
            point = {key: values[key].values.tolist()[i] for key, i in places.items()}
            found.append(Series(point, None if np.isnan(array[index]).all() else array[index]))
    return found


def _same(key: str, *arrays: xr.DataArray) -> bool:
    rows = [x.transpose(key, ...).values for x in arrays]
    return all(len(x) > 1 and all(np.array_equal(x[0], row, equal_nan=True) for row in x[1:]) for x in rows)


class Looks:
    """How each series is drawn, and the key that says which is which.

    A few series each get a colour, dashes and a line of the legend. Many are shaded from dark to light along
    one dimension, shown by a colour bar, and the dashes stand for the other dimensions.
    """

    def __init__(self, series: Sequence[Series], values: xr.DataArray, first: int = 0) -> None:
        self._values = values
        self.count = sum(one.values is not None for one in series)
        self._shaded = self._dimension_to_shade(series)
        if self._shaded is None:
            self.lines: list[dict[str, Any]] = [
                style.line(first + i) | {"label": name(one.point, values) or "All runs"} for i, one in enumerate(series)
            ]
            return
        labels = values[self._shaded].values.tolist()
        self._labels = [labels[i] for i in ordered(labels)]
        self._shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(labels)))
        self.lines = []
        rests = [{key: x for key, x in one.point.items() if key != self._shaded} for one in series]
        kinds = [name(rest, values) for rest in rests]
        order = list(dict.fromkeys(kinds))
        self._handles: dict[str, Line2D] = {}
        for one, rest, kind in zip(series, rests, kinds, strict=True):
            apart, dashed = self._shaded not in one.point, len(order) <= _MOST_DASHED
            look = style.line(order.index(kind) if dashed else 0)
            look |= {"color": style.line(1)["color"] if apart else "0.3", "linewidth": 2 if apart else 1.2}
            if kind and one.values is not None:
                label = kind if dashed else f"A curve for each {' and '.join(map(style.literal, rest))}"
                self._handles.setdefault(label, Line2D([], [], label=label, **look))
            shade = {} if apart else {"color": self._shades[self._labels.index(one.point[self._shaded])]}
            self.lines.append(look | shade)

    def _dimension_to_shade(self, series: Sequence[Series]) -> str | None:
        if self.count <= FEW:
            return None
        used = dict.fromkeys(key for one in series for key in one.point)
        labels = {key: self._values[key].values.tolist() for key in used}
        fitting = [key for key in used if len(labels[key]) > 3 and is_numeric(labels[key])]
        if not fitting and self.count > _MOST_NAMED:
            fitting = list(used)
        return max(fitting, key=lambda key: len(labels[key]), default=None)

    def explain(self, axes: Sequence[Axes], note: str) -> None:
        """Add one legend for `axes`, headed by `note`, and the colour bar if there is one."""
        handles = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
        entries = list(handles.values()) if len(axes) > 1 else axes[0].get_legend_handles_labels()[0]
        options: dict[str, Any] = {"title": note, "frameon": False, "alignment": "left", "handlelength": 3}
        host = axes[0]
        if self._shaded is not None:
            entries += self._handles.values()
            self._colour_bar(axes, self._shaded)
            above = 1.12 if host.get_title() else 1  # so many curves leave no room inside
            options |= {"loc": "lower left", "bbox_to_anchor": (0, above), "borderaxespad": 0.2, "ncols": 2}
        elif len(entries) > FEW or len(axes) > 1:
            host = max(axes, key=lambda ax: (round(ax.get_position().x0, 2), ax.get_position().y0))
            options |= {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
        if len(entries) > FEW or len(axes) > 1:
            options |= {"fontsize": "small", "title_fontsize": "small", "labelspacing": 0.3}
        host.legend(handles=entries, **options)

    def _colour_bar(self, axes: Sequence[Axes], key: str) -> None:
        count = len(self._labels)
        steps = ScalarMappable(BoundaryNorm(np.arange(count + 1) - 0.5, count), ListedColormap(self._shades))
        bar = axes[0].figure.colorbar(steps, ax=list(axes), label=style.literal(key))
        bar.set_ticks(**ticks(self._labels))
        bar.minorticks_off()


def ticks(labels: Sequence[Any]) -> dict[str, Any]:
    """`ticks` and `labels` for values placed at 0, 1, 2, ... Many numbers are thinned."""
    step = -(-len(labels) // _MOST_TICKS) if is_numeric(labels) or len(labels) > _MOST_NAMED else 1
    return {"ticks": range(0, len(labels), step), "labels": texts(labels)[::step]}
