"""Legends that cover nothing. matplotlib's layout makes the room for those outside a plot. Lengths are in pixels.

The legend of a single plot belongs to its Axes, so that a later `ax.legend(...)` replaces it.
"""

import functools
import math
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, ScaledTranslation

from jaxbandit.plot import fitting

_MOST_INSIDE = 7  # entries
_PLOT_SHARE = 0.5  # of the width, which a legend beside the plot must leave to it
_SHARED = "jaxbandit-legend"
_COMPACT = {"handletextpad": 0.5, "labelspacing": 0.3, "columnspacing": 1, "borderpad": 0, "borderaxespad": 0.5}


def inside(ax: Axes, entries: Sequence[Artist], note: str) -> bool:
    """Put the legend in a free part of `ax`. Returns whether there is one."""
    for size in (None, _small_font()) if len(entries) <= _MOST_INSIDE else ():
        options = {"fontsize": size, "title_fontsize": size, "frameon": False, "alignment": "left", "handlelength": 3}
        made = ax.legend(handles=entries, title=note, loc="best", **options)
        box = made.get_window_extent()
        if ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) and not _covers(ax, box.padded(2)):
            return True
        made.remove()
    return False


def outside(ax: Axes, entries: Sequence[Artist], note: str, tallest: float, beside: bool) -> float:
    """Put the legend `beside` the plot if that is allowed and it fits, or else below. Returns the added height."""
    whole = ax.get_tightbbox(bbox_extra_artists=[], for_layout_only=True) or ax.bbox
    if beside:
        legend = functools.partial(ax.legend, loc="upper left", bbox_to_anchor=(1, 1))
        made = _compact(legend, entries, note, _small_font(), 1)
        room = ax.bbox.width - _PLOT_SHARE * whole.width
        fitting.wrap(made.get_title(), 0.6 * room)
        width, height = made.get_window_extent().size
        if width <= room and height <= ax.bbox.height:
            return 0
    down = ScaledTranslation(0, (whole.y0 - ax.bbox.y0) / ax.figure.dpi, ax.figure.dpi_scale_trans)
    under_labels = {"bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + down}
    return _rows(
        functools.partial(ax.legend, loc="upper center", **under_labels), entries, note, ax.bbox.width, tallest
    )


def shared(figure: Figure | SubFigure, entries: Sequence[Artist], note: str, tallest: float) -> float:
    """Put one legend below all the panels of a figure with constrained layout. Returns the height that it adds."""
    for old in [legend for legend in figure.legends if legend.get_gid() == _SHARED]:
        old.remove()
    legend = functools.partial(figure.legend, loc="outside lower center")
    height = _rows(legend, entries, note, 0.95 * figure.bbox.width, tallest)
    figure.legends[-1].set_gid(_SHARED)
    return height


def _rows(legend: Callable[..., Legend], entries: Sequence[Artist], note: str, room: float, tallest: float) -> float:
    """Make a legend with as many columns as fit in `room`. Its font shrinks until it is at most `tallest` high."""
    points = _small_font()
    while True:
        column = _compact(legend, entries, "", points, 1)
        em, width = points * column.figure.dpi / 72, column.get_window_extent().width
        column.remove()
        rows = math.ceil(max(1, len(entries)) / max(1, (room + em) // (width + em)))
        made = _compact(legend, entries, note, points, math.ceil(max(1, len(entries)) / rows))
        fitting.wrap(made.get_title(), room)
        for text in made.get_texts():
            fitting.wrap(text, room - em * (made.handlelength + made.handletextpad))
        if (height := made.get_window_extent().height + em / 2) <= tallest or points <= fitting.SMALLEST_FONT:
            return height
        made.remove()
        points = max(0.88 * points, fitting.SMALLEST_FONT)


def _compact(
    legend: Callable[..., Legend], entries: Sequence[Artist], note: str, points: float, columns: int
) -> Legend:
    sizes = {"fontsize": points, "title_fontsize": points, "handlelength": max(2, min(2.8, 36 / points))}
    return legend(handles=entries, title=note, ncols=columns, frameon=False, alignment="left", **sizes, **_COMPACT)


def _small_font() -> float:
    """The font size in points for a legend that has little room."""
    return min(FontProperties(size=x).get_size_in_points() for x in ("small", matplotlib.rcParams["legend.fontsize"]))


def _covers(ax: Axes, box: Bbox) -> bool:
    """Whether `box` touches a line, a band or a bar of `ax`."""
    shapes = [(line.get_transform(), line.get_path(), False) for line in ax.lines]
    shapes += [(patch.get_transform(), patch.get_path(), True) for patch in ax.patches]
    bands = [one for one in ax.collections if np.size(one.get_offsets()) == 2]
    shapes += [(band.get_transform(), path, True) for band in bands for path in band.get_paths()]
    return any(place.transform_path(path).intersects_bbox(box, filled) for place, path, filled in shapes)
