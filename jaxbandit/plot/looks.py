"""Giving each series its own look, and its entry in the legend."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.lines import Line2D

from jaxbandit.core import checks
from jaxbandit.plot import style
from jaxbandit.plot.panels import Panels
from jaxbandit.plot.series import Series, is_numeric, name, ordered, ticks

FEW = 7  # the colours that suit colour-blind readers
_MOST_NAMED = 40  # the different markers


class Looks:
    """How each series is drawn, and the legend that says which is which.

    Each series gets its own colour, dashes, marker and entry in the legend. But many series along a numeric
    dimension are shaded from dark to light, with a colour bar. Dashes and markers then show the other dimensions.

    Attributes:
        count: The number of series that have values.
        lines: The colour, dashes and label of each series.
        markers: The marker of each series.
        needs_markers: Whether the dashes are too few to tell the series apart in grey.
    """

    def __init__(self, series: Sequence[Series], values: xr.DataArray, panels: Panels, escape: bool) -> None:
        self._panels, ax = panels, panels.axes[0]
        self._values, self._escape = values, checks.flag("escape", escape)
        self.count = sum(one.values is not None for one in series)
        self.lines: list[style.Look]
        self._handles: dict[str, tuple[style.Look, style.Look]] = {}
        self._shaded = self._dimension_to_shade(series)
        if self._shaded is None:
            first = len(ax.get_legend_handles_labels()[0])
            places = list(range(first, first + len(series)))
            names = [name(one.point, values, escape) or "All runs" for one in series]
            self.lines = [style.line(i, ax) | {"label": text} for i, text in zip(places, names, strict=True)]
        else:
            places = self._shade(series, self._shaded, ax)
        self.markers = [style.marker(i, ax) for i in places]
        self.needs_markers = max(places) >= len(style.DASHES)

    def _dimension_to_shade(self, series: Sequence[Series]) -> str | None:
        if self.count <= FEW:
            return None
        used = dict.fromkeys(key for one in series for key in one.point)
        labels = {key: self._values[key].values.tolist() for key in used}
        fitting = [key for key in used if len(labels[key]) > 3 and is_numeric(labels[key])]
        crowded = self.count > _MOST_NAMED
        key = max(fitting or (used if crowded else []), key=lambda key: len(labels[key]), default=None)
        kinds = {tuple(item for item in one.point.items() if item[0] != key) for one in series}
        return key if crowded or len(kinds) <= len(style.DASHES) else None

    def _shade(self, series: Sequence[Series], key: str, ax: Axes) -> list[int]:
        """Set `lines` for shading along `key`. Returns the number of each series' dashes and marker."""
        labels = self._values[key].values.tolist()
        self._labels = [labels[i] for i in ordered(labels)]
        self._shades = style.shades(len(labels), ax)
        rests = [{other: x for other, x in one.point.items() if other != key} for one in series]
        kinds = [name(rest, self._values, self._escape) for rest in rests]
        order = list(dict.fromkeys(kinds))
        named = len(order) <= _MOST_NAMED
        places = [order.index(kind) if named else 0 for kind in kinds]
        unshaded = list(dict.fromkeys(kind for kind, one in zip(kinds, series, strict=True) if key not in one.point))
        self.lines = []
        for one, rest, kind, place in zip(series, rests, kinds, places, strict=True):
            look = style.line(place, ax) | {"color": style.ink(ax, 0.7), "linewidth": 1.2}
            if kind in unshaded:  # these colours are not among the shades
                look |= {"color": style.line((1, 3, 4, 10, 7)[unshaded.index(kind) % 5], ax)["color"], "linewidth": 2}
            if kind and one.values is not None:
                label = kind if named else f"A curve for each {' and '.join(map(style.literal, rest))}"
                self._handles.setdefault(label, (look | {"label": label}, style.marker(place, ax)))
            shade = {} if kind in unshaded else {"color": self._shades[self._labels.index(one.point[key])]}
            self.lines.append(look | shade)
        return places

    def along(self, index: int, points: int) -> style.Look:
        """The markers for a curve of so many `points`, if it needs any."""
        if not self.needs_markers:
            return {}
        return self.markers[index] | (style.spacing(index) if points > 8 else {})

    def band(self, index: int) -> style.Look:
        """The look of the interval around a curve."""
        return {"color": self.lines[index]["color"], "alpha": 0.2 if self.count <= FEW else 0.12, "linewidth": 0}

    def explain(self, note: str, marked: bool = False) -> None:
        """Add one legend with the title `note`, and any colour bar. `marked` series always have markers."""
        entries = [line for ax in self._panels.axes for line in ax.get_legend_handles_labels()[0]]
        if len(self._panels.axes) > 1:
            order = {look.get("label"): i for i, look in enumerate(self.lines)}  # the first panel may lack a learner
            once = {line.get_label(): line for line in entries}
            entries = [once[label] for label in sorted(once, key=lambda label: order.get(label, -1))]
        if self._shaded is not None:
            marked |= self.needs_markers
            entries += [Line2D([], [], **look, **(marker if marked else {})) for look, marker in self._handles.values()]
            count = len(self._labels)
            steps = ScalarMappable(BoundaryNorm(np.arange(count + 1) - 0.5, count), ListedColormap(self._shades))
            bar = self._panels.colour_bar(steps, style.literal(self._shaded))
            places, labels = ticks(self._labels, self._escape)
            bar.set_ticks(places, labels=labels)
            bar.minorticks_off()
        self._panels.legend(entries, note)
