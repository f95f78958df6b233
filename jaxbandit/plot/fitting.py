"""Fitting text into the room that matplotlib's layout leaves for it. Lengths are in pixels."""

import itertools
import re
import warnings
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine, PlaceHolderLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, MaxNLocator
from matplotlib.transforms import Bbox

SMALLEST_FONT = 6  # points


def font_scale() -> float:
    """The font size of the current style, relative to matplotlib's default."""
    return matplotlib.rcParams["font.size"] / 10


def engine_of(figure: Figure) -> LayoutEngine | None:
    engine = figure.get_layout_engine()
    return None if isinstance(engine, PlaceHolderLayoutEngine) else engine  # tight_layout leaves a placeholder


def arrange(figure: Figure, default: LayoutEngine | None = None) -> None:
    """Give the Axes the positions that they will have when they are drawn, so that they can be measured."""
    if engine := engine_of(figure) or default:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a layout that is still too tight warns again when it is drawn or saved
            engine.execute(figure)


def wrap(text: Text, room: float) -> None:
    """Break `text` into lines that are at most `room` long, after commas if possible. Mathematics is never broken."""

    def fits(content: str) -> bool:
        text.set_text(content)
        box = text.get_window_extent()
        return (box.height if text.get_rotation() == 90 else box.width) <= room

    def broken(whole: str) -> str:
        lines: list[str] = []
        for phrase in re.split(r"(?<=[,.]) | (?=at round)", whole) if "$" not in whole else [whole]:
            for word in [phrase] if fits(phrase) else re.findall(r"(?:\\.|\$[^$]*\$|\S)+", phrase):
                if lines and fits(f"{lines[-1]} {word}"):
                    lines[-1] += f" {word}"
                else:
                    lines.append(word)
        return "\n".join(lines)

    if (typed := text.get_text()) and not fits(typed):
        text.set_text("\n".join(map(broken, typed.split("\n"))))


def wrap_titles(ax: Axes) -> None:
    """Wrap the titles and axis labels that are longer than their side of `ax`."""
    titles = [child for child in ax.get_children() if type(child) is Text and child not in ax.texts]
    for label in (*titles, ax.xaxis.label):
        wrap(label, ax.bbox.width)
    wrap(ax.yaxis.label, ax.bbox.height)


def wrap_rows(ax: Axes, room: float) -> float:
    """Wrap the names on the vertical axis, if it has any. Returns the height that they need."""
    labels = ax.get_yticklabels()
    if not labels or not isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        return 0
    for label in labels:
        wrap(label, room)
    ax.set_yticks(ax.get_yticks(), [label.get_text() for label in labels])
    return 1.3 * len(labels) * max(label.get_window_extent().height for label in labels)


def fit_columns(ax: Axes) -> None:
    """If the names on the horizontal axis touch, wrap them, or else slant them."""
    if not isinstance(ax.xaxis.get_major_locator(), FixedLocator):
        return
    if not _touch(labels := [label for label in ax.get_xticklabels() if label.get_rotation() == 0]):
        return
    room, names = ax.bbox.width / len(labels), [label.get_text() for label in labels]
    width, height = np.max([label.get_window_extent().size for label in labels], axis=0)
    for label in labels:
        wrap(label, room - 4)
    if not _touch(labels) and width < 4 * room:
        ax.set_xticks(ax.get_xticks(), [label.get_text() for label in labels])
    elif room > 2 * height and width < ax.bbox.width / 2:
        ax.set_xticks(ax.get_xticks(), names, rotation=35, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(ax.get_xticks(), names, rotation=90)


def _touch(labels: Sequence[Text]) -> bool:
    boxes = [label.get_window_extent().padded(2) for label in labels]
    return any(left.x1 > right.x0 for left, right in itertools.pairwise(boxes))


def keep_on_page(ax: Axes) -> None:
    """Shrink Axes that no layout arranges, until what is to their right and below them is inside the figure."""
    used, page = ax.get_tightbbox() or ax.bbox, ax.figure.bbox.padded(-4)
    corners = np.add(ax.bbox.get_points(), [[0, max(0, page.y0 - used.y0)], [min(0, page.x1 - used.x1), 0]])
    ax.set_position(Bbox(corners).transformed(ax.figure.transSubfigure.inverted()))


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
