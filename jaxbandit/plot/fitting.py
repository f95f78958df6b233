"""Sizing a figure, and fitting its labels into it at any font size.

Text is measured, not estimated. Lengths are in pixels unless a name says otherwise.
"""

import itertools
import re
import warnings
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine, PlaceHolderLayoutEngine
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FixedLocator, MaxNLocator
from matplotlib.typing import ColorType
from numpy.typing import NDArray

SMALLEST_FONT = 6  # points
# The notes below are attributes of matplotlib's objects, so that they are freed and pickled with them.
_OWN_SIZE, _TYPED = "_jaxbandit_size", "_jaxbandit_typed"


def font_scale() -> float:
    """The font size of the current style, relative to matplotlib's default."""
    return matplotlib.rcParams["font.size"] / 10


def _usual_size() -> list[float] | None:
    """The size that the current style gives to figures, or None if it has matplotlib's default."""
    size = list(matplotlib.rcParams["figure.figsize"])
    return None if size == list(matplotlib.rcParamsDefault["figure.figsize"]) else size


def height_for(rows: int, inches: float) -> float | None:
    """The height for `rows` labels that each need `inches` at the default font size. None if the usual height does."""
    needed = font_scale() * (1.2 + rows * inches)
    return needed if needed > (_usual_size() or [6.4, 4])[1] else None


def new_figure(width: float | None = None, height: float | None = None) -> Figure:
    """A figure that may grow taller for its legend. A style that sets `figure.figsize` decides its width."""
    from matplotlib import pyplot

    size = _usual_size() or [width or 6.4, 4 * max(1, font_scale()) ** 0.25]
    figure = pyplot.figure(figsize=(size[0], size[1]), layout="constrained")
    set_height(figure, height or size[1])
    return figure


def set_height(figure: Figure, inches: float) -> None:
    """Set the height that a figure from `new_figure` has without its legend."""
    figure.set_figheight(inches)
    setattr(figure, _OWN_SIZE, (size_of(figure), size_of(figure)))  # without the legend, and with it


def grow(figure: Figure, inches: float) -> None:
    """Add height for a legend to a figure from `new_figure`."""
    figure.set_figheight(figure.get_figheight() + inches)
    setattr(figure, _OWN_SIZE, (getattr(figure, _OWN_SIZE)[0], size_of(figure)))


def reset_height(figure: Figure) -> None:
    """Undo `grow`."""
    set_height(figure, getattr(figure, _OWN_SIZE)[0][1])


def size_of(figure: Figure) -> tuple[float, ...]:
    return tuple(figure.get_size_inches())


def can_grow(figure: Figure) -> bool:
    """Whether the figure is from `new_figure`, and the user has not given it another size."""
    return getattr(figure, _OWN_SIZE, (None, None))[1] == size_of(figure)


def root(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def engine_of(figure: Figure) -> LayoutEngine | None:
    engine = figure.get_layout_engine()
    return None if isinstance(engine, PlaceHolderLayoutEngine) else engine  # tight_layout leaves a placeholder


def _arrange(figure: Figure) -> None:
    """Give the Axes the positions that they will have when they are drawn."""
    if engine := engine_of(figure):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a layout that is still too tight warns again when it is drawn
            engine.execute(figure)


def overflows(figure: Figure) -> bool:
    """Whether something would be cut off at the edge of a figure that has no layout engine."""
    if engine_of(figure):
        return False
    used = figure.get_tightbbox().padded(-0.03)  # the box of a text has an empty margin
    return min(used.x0, used.y0) < 0 or used.x1 > figure.get_figwidth() or used.y1 > figure.get_figheight()


class RoundTicks(MaxNLocator):
    """At most `most` intervals between ticks, and fewer if long numbers would touch."""

    def __init__(self, most: int) -> None:
        super().__init__(most, steps=[1, 2, 2.5, 5, 10], integer=True)
        self._most = most

    def set_params(self, **settings: object) -> None:
        super().set_params(**settings)
        if isinstance(most := settings.get("nbins"), int):  # from `ax.locator_params`
            self._most = most

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        digits = len(f"{vmax:.0f}") if vmax < 1e6 else 4  # larger numbers share a power of ten
        room = 3 * self.axis.get_tick_space() + 1.5  # type: ignore[union-attr]  # in font sizes
        for bins in range(self._most, 0, -1):
            super().set_params(nbins=bins)
            ticks = super().tick_values(vmin, vmax)
            if len(ticks) < 2 or room * (ticks[1] - ticks[0]) >= (0.64 * digits + 0.7) * abs(vmax - vmin):
                break
        return ticks


def wrap(text: Text, room: float, upright: bool = False) -> None:
    """Break `text` into the fewest lines that are at most `room` long. Mathematics is never broken."""

    def length(content: str) -> float:
        text.set_text(content)
        box = text.get_window_extent()
        return box.height if upright else box.width

    def broken(whole: str) -> str:
        lines: list[str] = []
        for phrase in re.split(r"(?<=[,.]) ", whole) if "$" not in whole else [whole]:
            words = [phrase] if length(phrase) <= room else re.findall(r"(?:\\.|\$[^$]*\$|\S)+", phrase)
            for word in words:
                if lines and length(f"{lines[-1]} {word}") <= room:
                    lines[-1] += f" {word}"
                else:
                    lines.append(word)
        return "\n".join(lines)

    shown = text.get_text()
    if shown and length(shown) > room:
        typed = getattr(text, _TYPED, {}).get(shown, shown)  # the user's own line breaks are kept, and ours are not
        text.set_text("\n".join(map(broken, typed.split("\n"))))
        setattr(text, _TYPED, {text.get_text(): typed})


def fit_labels(axes: Sequence[Axes]) -> None:
    """Slant tick labels that touch, and wrap titles and axis labels that are longer than their Axes."""
    figure = root(axes[0])
    for _ in range(2):  # wrapping one label takes room from the others
        _arrange(figure)
        changed = sum(map(_slant_ticks, axes)) > 0
        if changed:
            _arrange(figure)
        for ax in axes:
            titles = [child for child in ax.get_children() if type(child) is Text and child not in ax.texts]
            labels = [*titles, ax.xaxis.label, ax.yaxis.label]
            before = [label.get_text() for label in labels]
            for label in labels:
                upright = label is ax.yaxis.label
                wrap(label, ax.bbox.height if upright else ax.bbox.width, upright)
            changed |= before != [label.get_text() for label in labels]
        if not changed:
            return
    _arrange(figure)


def fit_cells(texts: Sequence[Text], cell: NDArray[np.float64]) -> None:
    """Shrink `texts` until each fits in a cell of that width and height. Remove them if they would be too small."""
    scale = min(1, *(0.85 * cell / np.max([text.get_window_extent().size for text in texts], axis=0)))
    for text in texts:
        text.set_fontsize(points := scale * float(text.get_fontsize()))
        if scale < 1 and points < SMALLEST_FONT - 1:
            text.remove()


def _slant_ticks(ax: Axes) -> bool:
    if not isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        return False
    labels = [label for label in ax.get_xticklabels() if label.get_rotation() == 0]
    boxes = [label.get_window_extent().padded(2) for label in labels]
    if not any(left.x1 > right.x0 for left, right in itertools.pairwise(boxes)):
        return False
    spacing = min(right.x0 + right.x1 - left.x0 - left.x1 for left, right in itertools.pairwise(boxes)) / 2
    for label in labels:
        if spacing > 1.5 * boxes[0].height:
            label.set(rotation=35, ha="right", rotation_mode="anchor")
        else:
            label.set(rotation=90)
    figure = root(ax)
    if can_grow(figure):
        added = max(label.get_window_extent().height for label in labels) - boxes[0].height
        set_height(figure, figure.get_figheight() + max(0, added) / figure.dpi)
    return True


class _EndLabel(Annotation):
    """A label to the right of a plot, which moves up or down to keep clear of the others in its `group`."""

    group: list["_EndLabel"]

    def update_positions(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        heights = self.axes.get_yaxis_transform().transform([label.xy for label in self.group])[:, 1]
        points = heights / renderer.points_to_pixels(1)
        self.xyann = (3, (_apart(points, 1.15 * float(self.get_fontsize())) - points)[self.group.index(self)])
        super().update_positions(renderer)


def _apart(wanted: NDArray[np.float64], gap: float) -> NDArray[np.float64]:
    """The positions closest to `wanted`, in least squares, that keep their order and are at least `gap` apart."""
    from scipy.optimize import isotonic_regression

    order, steps = np.argsort(wanted, kind="stable"), gap * np.arange(len(wanted))
    return (isotonic_regression(wanted[order] - steps).x + steps)[np.argsort(order)]


def end_labels(ax: Axes, labels: Sequence[tuple[float, str, ColorType]]) -> None:
    """Write labels to the right of `ax` without overlaps. Each is given as its height, its text and its colour."""
    group = [
        _EndLabel(text, (1, y), (3, 0), ax.get_yaxis_transform(), "offset points", color=colour, va="center")
        for y, text, colour in labels
    ]
    for label in group:
        label.group = group
        label.set_clip_on(False)
        ax.add_artist(label)
