"""Placing a legend where it covers nothing. Lengths are in pixels unless a name says otherwise."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.gridspec import SubplotSpec
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, BboxTransformFrom, BboxTransformTo, ScaledTranslation, blended_transform_factory

from jaxbandit.plot import fitting

_MOST_INSIDE = 7  # entries of a legend
_SIDE_SHARE = 0.4  # of the width, for a legend beside the plot
_BELOW_SHARE = 0.45  # of the height, for a legend below the plot in a figure that cannot grow
_PLACED = "_jaxbandit_placed"  # an attribute of a legend or of Axes, so that it is freed and pickled with them


class _Placed(NamedTuple):
    """What is needed to place a legend again, with the figure's size and the legend's settings at that time."""

    axes: Sequence[Axes]
    entries: Sequence[Artist]
    note: str
    bar: Axes | None
    size: tuple[float, ...]
    settings: list[object]


def place(axes: Sequence[Axes], entries: Sequence[Artist], note: str, bar: Axes | None = None) -> None:
    """Add one legend for `axes`, with the title `note`, where it covers nothing.

    It goes inside a single plot if a corner is free, or else beside the plots if it is narrow, or else below them.
    With a colour `bar`, it always goes below.
    A figure from `new_figure` grows to make room below. In any other figure, the legend's font shrinks.
    """
    figure = fitting.root(axes[0])
    _remove_legends(axes)
    if can_grow := fitting.can_grow(figure):
        fitting.reset_height(figure)
    fitting.fit_labels(axes)
    placed = _inside(axes[0], entries, note) if bar is None and len(axes) == 1 else None
    if placed is None:
        placed = _outside(axes, entries, note, can_grow, bar)
    setattr(placed, _PLACED, _Placed(axes, entries, note, bar, fitting.size_of(figure), _settings(placed)))


def _settings(made: Legend) -> list[object]:
    """What a user may change in a legend. Its position has no public getter."""
    texts = [(x.get_text(), x.get_color(), x.get_fontproperties().copy()) for x in (made.get_title(), *made.texts)]
    position = [vars(made).get(name) for name in ("_loc_real", "_bbox_to_anchor")]
    return [made.get_visible(), made.get_frame_on(), *texts, *position]


def _remove_legends(axes: Sequence[Axes]) -> None:
    for ax in axes:
        if (old := ax.get_legend()) is not None:
            old.remove()
        for room in [artist for artist in ax.artists if isinstance(artist, _Room)]:
            room.remove()
        if isinstance(cell := ax.get_subplotspec(), _Shrunk):
            if ax.get_position(original=True).bounds == cell.get_position(ax.figure).bounds:
                ax.set_subplotspec(cell.whole)
                _move(ax, cell.place(cell.before, ax.figure))
        elif (positions := vars(ax).pop(_PLACED, None)) and ax.get_position().bounds == positions[1].bounds:
            _move(ax, positions[0])


def _move(ax: Axes, position: Bbox) -> None:
    ax.set_position(position)
    ax.set_in_layout(True)  # so that a later tight_layout still arranges it


class _Shrunk(SubplotSpec):
    """A grid's cell whose Axes have made room for a legend. The room stays after `tight_layout`, and for `twinx`."""

    def __init__(self, whole: SubplotSpec, figure: Figure | SubFigure, before: Bbox, after: Bbox) -> None:
        super().__init__(whole.get_gridspec(), whole.num1, whole.num2)
        relative = BboxTransformFrom(whole.get_position(figure))  # type: ignore[arg-type]
        self.whole, self.before, self._after = whole, before.transformed(relative), after.transformed(relative)

    def place(self, part: Bbox, figure: Figure | SubFigure) -> Bbox:
        return part.transformed(BboxTransformTo(self.whole.get_position(figure)))  # type: ignore[arg-type]

    def get_position(self, figure: Figure | SubFigure) -> Bbox:
        return self.place(self._after, figure)

    def get_topmost_subplotspec(self) -> SubplotSpec:
        return self.whole.get_topmost_subplotspec()


def refit(figure: Figure) -> None:
    """Place again the legends that were placed when the figure had another size, unless the user has edited them."""
    for ax in figure.axes:
        placed = getattr(made := ax.get_legend(), _PLACED, None)
        if made and placed and placed.size != fitting.size_of(figure) and placed.settings == _settings(made):
            place(placed.axes, placed.entries, placed.note, placed.bar)


def _compact(ax: Axes, entries: Sequence[Artist], note: str, points: float, room: float, columns: int = 1) -> Legend:
    """A compact legend for the outside of a plot."""
    made = ax.legend(
        handles=entries,
        title=note,
        loc="upper left",
        ncols=columns,
        frameon=False,
        alignment="left",
        fontsize=points,
        title_fontsize=points,
        handlelength=max(2, min(3, 36 / points)),
        handletextpad=0.5,
        labelspacing=0.3,
        columnspacing=1,
        borderpad=0,
        borderaxespad=0,
    )
    fitting.wrap(made.get_title(), room)
    return made


def _small_font() -> float:
    """The font size in points for a legend that has little room."""
    return min(FontProperties(size=x).get_size_in_points() for x in ("small", matplotlib.rcParams["legend.fontsize"]))


def _inside(ax: Axes, entries: Sequence[Artist], note: str) -> Legend | None:
    if len(entries) > _MOST_INSIDE:
        return None
    for size in (None, _small_font()):
        options = {"fontsize": size, "title_fontsize": size, "frameon": False, "alignment": "left", "handlelength": 3}
        made = ax.legend(handles=entries, title=note, loc="best", **options)
        box = made.get_window_extent()
        if ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) and not _covers(ax, box):
            return made
        made.remove()
    return None


def _covers(ax: Axes, box: Bbox) -> bool:
    """Whether `box` touches a line, a band or a bar of `ax`."""
    shapes = [(line.get_transform(), line.get_path(), False) for line in ax.lines]
    shapes += [(patch.get_transform(), patch.get_path(), True) for patch in ax.patches]
    bands = [one for one in ax.collections if np.size(one.get_offsets()) == 2]
    shapes += [(band.get_transform(), path, True) for band in bands for path in band.get_paths()]
    box = box.padded(2)
    return any(place.transform_path(path).intersects_bbox(box, filled) for place, path, filled in shapes)


def _outside(axes: Sequence[Axes], entries: Sequence[Artist], note: str, can_grow: bool, bar: Axes | None) -> Legend:
    figure = fitting.root(axes[0])
    plots, whole = Bbox.union([ax.bbox.frozen() for ax in axes]), _with_labels([*axes, bar] if bar else axes)
    points = _small_font()
    gap = 0.7 * points * figure.dpi / 72

    host = max(axes, key=lambda ax: (round(ax.get_position().x0, 2), ax.get_position().y0))  # the top right panel
    made = _compact(host, entries, note, points, _SIDE_SHARE * whole.width)
    box = made.get_window_extent()
    width_left = host.bbox.width * (1 - (box.width + gap) / plots.width)
    fits = box.width <= _SIDE_SHARE * whole.width and box.height <= plots.y1 - whole.y0
    crowded = any(label.get_rotation() for label in host.get_xticklabels())
    if fits and bar is None and not crowded and width_left >= 0.9 * host.bbox.height:
        made.set_bbox_to_anchor((1, 1), host.transAxes + _shift(figure, gap, 0))
        _Room(made, beside=True)
        _shrink(axes, box.width + gap, 0)
        fitting.fit_labels(axes)
        return made
    made.remove()

    host = min(axes, key=lambda ax: (round(ax.get_position().y0, 2), ax.get_position().x0))  # the bottom left panel
    for size in _font_sizes(points):
        made = _widest(host, entries, note, size, whole.width)
        box = made.get_window_extent()
        if box.width <= whole.width and (can_grow or box.height <= _BELOW_SHARE * whole.height):
            break
    left = (max(whole.x0, min(plots.x0, whole.x1 - box.width)) - figure.bbox.x0) / figure.bbox.width

    def anchor() -> None:
        down = _shift(figure, 0, _with_labels(axes).y0 - host.bbox.y0 - gap / 2)
        made.set_bbox_to_anchor((left, 0), blended_transform_factory(figure.transFigure, host.transAxes) + down)

    anchor()
    _Room(made, beside=False)
    if can_grow:
        fitting.grow(figure, (box.height + gap / 2) / figure.dpi)
    else:
        _shrink(axes, 0, box.height + gap / 2 + max(0, gap / 2 - whole.y0))
        fitting.fit_labels(axes)
        anchor()
    return made


def _with_labels(axes: Sequence[Axes]) -> Bbox:
    return Bbox.union([box for ax in axes if (box := ax.get_tightbbox(bbox_extra_artists=[], for_layout_only=True))])


def _shift(figure: Figure, right: float, up: float) -> ScaledTranslation:
    """A shift by so many pixels, which keeps its length in inches if the figure is saved at another resolution."""
    return ScaledTranslation(right / figure.dpi, up / figure.dpi, figure.dpi_scale_trans)


class _Room(Artist):
    """Draws nothing, but stands for a legend in the layout. It asks for room on one side of the Axes only.

    A legend may be longer than that side, because it runs along other panels or labels too.
    """

    def __init__(self, made: Legend, beside: bool) -> None:
        super().__init__()
        self._legend, self._beside = made, beside
        made.set_in_layout(False)
        self.set_clip_on(False)
        made.axes.add_artist(self)

    def get_tightbbox(self, renderer: RendererBase | None = None) -> Bbox | None:
        if not isinstance(self.axes, Axes) or self.axes.get_legend() is not self._legend:
            return None
        if not self._legend.get_visible():
            return None
        box, plot = self._legend.get_window_extent(renderer), self.axes.bbox
        if self._beside:
            return Bbox.from_extents(box.x0, plot.y0, box.x1, plot.y1)
        return Bbox.from_extents(plot.x0, box.y0, plot.x1, box.y1)


def _font_sizes(points: float) -> Iterator[float]:
    yield points
    while points > fitting.SMALLEST_FONT:
        points = max(0.88 * points, fitting.SMALLEST_FONT)
        yield points


def _widest(ax: Axes, entries: Sequence[Artist], note: str, points: float, room: float) -> Legend:
    """The legend with the fewest rows that is at most `room` wide."""
    made = _compact(ax, entries, "", points, room)
    em = points * fitting.root(ax).dpi / 72
    widths = [
        text.get_window_extent().width + em * (made.handlelength + made.handletextpad) for text in made.get_texts()
    ]

    def fits(columns: int) -> bool:
        return sum(part.max() + em * made.columnspacing for part in np.array_split(widths, columns)) - em <= room

    most = max(filter(fits, range(1, len(entries) + 1)), default=1)
    even = math.ceil(len(entries) / math.ceil(len(entries) / most)) if entries else 1
    return _compact(ax, entries, note, points, room, even if even > 1 and fits(even) else most)


def _shrink(axes: Sequence[Axes], right: float, below: float) -> None:
    """Without a layout engine, shrink the plots, as a colour bar does. Otherwise the legend would be cut off."""
    if fitting.engine_of(fitting.root(axes[0])):
        return
    plots = Bbox.union([ax.bbox.frozen() for ax in axes])
    scale = np.maximum(1 - np.array([right, below]) / plots.size, 0.2)
    corner = np.array([plots.x0, plots.y1])
    for ax in axes:
        before = ax.get_position()
        after = Bbox(corner + (ax.bbox.get_points() - corner) * scale).transformed(ax.figure.transSubfigure.inverted())
        if (cell := ax.get_subplotspec()) is not None:
            ax.set_subplotspec(_Shrunk(cell, ax.figure, before, after))
        else:
            _move(ax, after)
            setattr(ax, _PLACED, (before, ax.get_position()))
