"""The panels of a plot: one for each environment, on the user's Axes or on a new figure."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeAlias

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.plot import fitting, legends, series, style

Where: TypeAlias = Axes | Sequence[Axes] | NDArray[np.object_] | None
"""The Axes to draw on, or one for each panel."""

Drawn: TypeAlias = Any
"""The Axes, or a flat array of them if the plot has a panel for each environment."""

_LEGEND_SHARE = 0.45  # of the height, for a legend in a figure that cannot grow
_NAMES_SHARE = 0.4  # of the width, for the names of rows


class AxesArray(np.ndarray):
    """An array of Axes. It has a `figure`, so that `result.plot().figure` works for any result."""

    @property
    def figure(self) -> Figure:
        return self.flat[0].figure


def panel_dims(result: style.Plottable, values: xr.DataArray, where: Where, used: Sequence[str] = ()) -> list[str]:
    """`["env"]` if each environment gets a panel, and otherwise nothing. `used` are the dimensions on the axes."""
    if where is None:  # a sweep's key "env" is drawn like any other key
        wanted = "env" not in result.config.get("grid", ())
    else:
        wanted = isinstance(where, list | tuple | np.ndarray)
    return ["env"] if wanted and "env" in values.dims and "env" not in used else []


class Panels:
    """Where a plot is drawn. Iterating gives each panel's Axes, and its index along `dims`.

    Args:
        values: What will be drawn.
        dims: The dimensions whose labels get a panel each. The panels of one environment share their scales.
        where: The user's Axes, or None for a new figure.
        escape: Whether titles are shown as typed.
        named_rows: Whether the vertical axis has names, which all panels then share.
    """

    def __init__(
        self, values: xr.DataArray, dims: Sequence[str], where: Where, escape: bool, named_rows: bool = False
    ) -> None:
        self.dims = dims
        present = values.notnull().any([dim for dim in values.dims if dim not in self.dims]).transpose(*self.dims)
        self._indices = [tuple(index) for index in np.argwhere(present.values)] if self.dims else [()]
        places = [zip(self.dims, index, strict=True) for index in self._indices]
        points = [{dim: values[dim].values.tolist()[i] for dim, i in at} for at in places]
        self.titles = [series.name(point, values, escape) for point in points]
        self._is_new, self._named_rows, self._has_bar = where is None, named_rows, False

        count = columns = len(points)
        if where is None:
            usual = count if count <= 3 else math.ceil(math.sqrt(count))
            columns = values.sizes[dims[1]] if len(dims) == 2 else usual
            self.axes, columns = _new_axes([point.get("env") for point in points], columns, named_rows)
        elif not self.dims:
            self.axes = [checks.instance("ax", where, Axes, "pyplot.gca()")]
        elif len(given := np.ravel(np.asarray(where, dtype=object))) == count:
            self.axes = list(given)
        else:
            raise ValueError(f"the axes must be {count} Axes, one for each {' and '.join(dims)}, got {len(given)}")
        for ax, title in zip(self.axes, self.titles, strict=True):
            style.tidy(ax)
            if title:
                ax.set_title(title, fontsize="medium")

        first, self._columns, self._rows = self.axes[0], columns, math.ceil(count / columns)
        self.figure: Figure = first.get_figure(root=True)  # type: ignore[assignment]
        constrained = isinstance(self.figure.get_layout_engine(), ConstrainedLayoutEngine)
        plots = {ax for ax in first.figure.axes if ax.get_label() != "<colorbar>"}
        self._fills_figure = count > 1 and constrained and plots == set(self.axes)

    def __iter__(self) -> Iterator[tuple[Axes, tuple[int, ...]]]:
        return zip(self.axes, self._indices, strict=True)

    @property
    def drawn(self) -> Drawn:
        return np.array(self.axes).view(AxesArray) if self.dims else self.axes[0]

    def label(self, x: str, y: str) -> None:
        """Label the axes. A new figure has the labels only along its bottom and its left side."""
        for i, ax in enumerate(self.axes):
            if self._is_new:
                bottom, left = i + self._columns >= len(self.axes), i % self._columns == 0
            else:
                bottom, left = (len(self.axes) == 1 or _has_numbers(ax, axis) for axis in ("x", "y"))
            if bottom:
                ax.set_xlabel(x)
            if left and y:
                ax.set_ylabel(y)

    def set_height(self, inches: float) -> None:
        """Set the height of each row of panels in a new figure. The user's figure keeps its size."""
        if self._is_new:
            self.figure.set_figheight(inches * self._rows)

    def _grow(self, pixels: float) -> None:
        if self._is_new:
            self.figure.set_figheight(self.figure.get_figheight() + max(0, pixels) / self.figure.dpi)

    def colour_bar(self, colours: ScalarMappable, label: str) -> Colorbar:
        """Add one colour bar for all the panels."""
        self._has_bar = True
        beside = self.axes if self._fills_figure else self.axes[-1]
        return self.axes[-1].figure.colorbar(colours, ax=beside, label=label)

    def fit_labels(self) -> None:
        """Wrap and slant the labels that do not fit. A new figure grows by the height that they then need."""
        width = self.figure.bbox.width if self._is_new else self.axes[0].bbox.width
        names = max(fitting.wrap_rows(ax, _NAMES_SHARE * width) for ax in self.axes) if self._named_rows else 0
        fitting.arrange(self.figure)
        before = max(map(_margins, self.axes)) if self._is_new else 0  # measuring is slow
        self._grow(self._rows * (names - self.axes[0].bbox.height))
        for ax in self.axes:
            fitting.fit_columns(ax)
            fitting.wrap_titles(ax)
        if self._is_new:
            self._grow(self._rows * (max(map(_margins, self.axes)) - before))

    def note(self, text: str, **look: Any) -> None:
        """Explain a plot that needs no legend, in its title or below its panels, and fit the labels."""
        if self._fills_figure:
            self.legend([], text)
            return
        self.axes[-1].set_title(f"{self.titles[-1]}\n{text}".strip(), **({"fontsize": "medium"} if self.dims else look))
        self.fit_labels()
        if self.dims:  # the names of one panel's rows would otherwise run into the next panel
            fitting.arrange(self.figure, TightLayoutEngine())

    def legend(self, entries: Sequence[Artist], note: str) -> None:
        """Add one legend with the title `note`, and fit the labels. A new figure grows for a legend below it."""
        host = self.axes[-1]
        for old in filter(None, (ax.get_legend() for ax in self.axes)):
            old.remove()
        self.fit_labels()
        fitting.arrange(self.figure)
        if not self._fills_figure and legends.inside(host, entries, note):
            return
        height = host.figure.bbox.height if self._fills_figure else host.bbox.height + _margins(host)
        tallest = math.inf if self._is_new else _LEGEND_SHARE * height
        if self._fills_figure:
            self._grow(legends.shared(host.figure, entries, note, tallest))
        else:
            crowded = self._has_bar or any(label.get_rotation() for label in host.get_xticklabels())
            self._grow(legends.outside(host, entries, note, tallest, beside=not crowded))
        fitting.arrange(self.figure, TightLayoutEngine())  # once, for a figure that has no layout of its own
        if host.get_subplotspec() is None:
            fitting.keep_on_page(host)
        for ax in self.axes:
            fitting.wrap_titles(ax)


def _has_numbers(ax: Axes, axis: Literal["x", "y"]) -> bool:
    return getattr(ax, f"{axis}axis").get_major_ticks()[0].label1.get_visible()


def _margins(ax: Axes) -> float:
    """The height in pixels of the labels above and below `ax`."""
    return (ax.get_tightbbox(bbox_extra_artists=[], for_layout_only=True) or ax.bbox).height - ax.bbox.height


def _new_axes(envs: Sequence[object], columns: int, named_rows: bool) -> tuple[list[Axes], int]:
    """A new figure's panels, given the environment of each, and its number of columns.

    A style that sets `figure.figsize` decides the width. The figure gets fewer `columns` if they would be too narrow.
    """
    from matplotlib import pyplot

    count, scale, inches = len(envs), max(1, fitting.font_scale()), 3.7 if named_rows else 2.9
    width, height = matplotlib.rcParams["figure.figsize"]
    if [width, height] == list(matplotlib.rcParamsDefault["figure.figsize"]):
        width, height = 6.4 if count == 1 else scale**0.6 * (inches * columns + 1.2), 4 * scale**0.25
    columns = max(1, min(columns, int(width / (1.6 * fitting.font_scale()))))
    rows = math.ceil(count / columns)
    if count > 1:
        height = min(2.4 * scale**0.6, 0.85 * width / columns) * rows + 0.5 * fitting.font_scale()
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    axes: list[Axes] = []
    for i, env in enumerate(envs):
        same_x = axes[-1] if i and env == envs[i - 1] else None
        same_y = axes[-1] if i and named_rows else same_x
        axes.append(figure.add_subplot(grid[i], sharex=same_x, sharey=same_y))
        numbers_below = i + columns < count and envs[i + columns] == env
        axes[i].tick_params(which="both", labelleft=same_y is None or i % columns == 0, labelbottom=not numbers_below)
    return axes, columns
