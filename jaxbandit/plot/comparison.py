"""The picture of `explore`, which is drawn again while the user waits."""

import io
from typing import Literal

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave

from jaxbandit.plot import style
from jaxbandit.plot.lines import curves

# Measuring the labels for a layout is slow, and would make the plot jump between pictures. Most labels fit in these.
_MARGINS = {"left": 0.125, "right": 0.97, "bottom": 0.125, "top": 0.94}


class Comparison:
    """Draws `variable` in a result beside its curves in `first`. It keeps those and the Axes, to save time."""

    def __init__(self, first: style.Plottable, variable: str) -> None:
        self._figure = Figure(figsize=(6.4, 4), dpi=150, layout="tight")
        self._canvas, self._place = FigureCanvasAgg(self._figure), self._figure.add_gridspec()[0]
        self._names, self._variable = _names(first), variable
        self.ax = curves(first, variable, ax=self._figure.add_subplot(self._place))
        self._lines, self._bands, self._note = list(self.ax.lines), list(self.ax.collections), ""
        if len(self._lines) > 1:
            self._bands, self._note = [], "Thin lines: the starting values"
            # With their labels removed, the first curves use up no colours, so each learner keeps its own.
            for line in self._lines:
                line.set(label="_start", linewidth=0.8, alpha=0.5, marker="")

    def png(self, now: style.Plottable) -> bytes:
        """A picture of `now`. It has the first curves too, if the learners' names have changed."""
        if not self._draw(now, "none"):
            self._draw(now, "tight")
        png = io.BytesIO()
        imsave(png, self._canvas.buffer_rgba(), format="png", origin="upper", pil_kwargs={"compress_level": 1})
        return png.getvalue()

    def _draw(self, now: style.Plottable, layout: Literal["none", "tight"]) -> bool:
        """Draw on the canvas. Returns whether the labels are on the page."""
        self._clear()
        self._figure.set_layout_engine(layout)
        if changed := _names(now) != self._names:
            for line in self._lines:
                self.ax.add_line(line)
            for band in self._bands:
                self.ax.add_collection(band)
        # Without `y`, every label is measured to place the title.
        title = self.ax.set_title(self._note if changed else "", loc="right", fontsize="small", y=1)
        curves(now, self._variable, ax=self.ax)
        self._canvas.draw()
        labels = title, self.ax.xaxis.label, *(ax.yaxis.label for ax in self._figure.axes)
        return all(self._figure.bbox.contains(*xy) for label in labels for xy in label.get_window_extent().get_points())

    def _clear(self) -> None:
        """Remove the curves and any colour bar, and take back the room that the bar and the legend had."""
        for artist in (*self.ax.lines, *self.ax.collections, *self._figure.axes[1:]):
            artist.remove()
        self.ax.relim()
        self.ax.set_subplotspec(self._place)
        self._figure.subplots_adjust(**_MARGINS)


def _names(result: style.Plottable) -> list[str]:
    return result.data["learner"].values.tolist()
