"""The mean at the end of the runs, as a heat map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from numpy.typing import NDArray

from jaxbandit.core import checks
from jaxbandit.plot import fitting, series, style
from jaxbandit.plot.panels import Drawn, Panels, Where, panel_dims

_MOST_NUMBERED = 10


def heatmap(
    result: style.Plottable,
    x: str,
    y: str,
    variable: str | None = None,
    *,
    ax: Where = None,
    log: bool = False,
    escape: bool = True,
) -> Drawn:
    """Draw the final mean over two dimensions as coloured cells.

    With up to 10 by 10 cells, each also shows its number if there is room. Each environment gets its own panel and
    scale of colours. If the result has further dimensions, first choose one label of each with `Result.sel`.

    Args:
        result: What `simulate` or `sweep` returned.
        x: The dimension on the horizontal axis.
        y: The dimension on the vertical axis.
        variable: The variable to draw.
        ax: The Axes to draw on, or one for each environment. By default, a new figure is made.
        log: Whether the scale of colours is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes. With several environments, an array of Axes with a panel for each.
    """
    values, binary = series.finals(result, variable)
    checks.choice("x", x, series.keys(values))
    checks.choice("y", y, [key for key in series.keys(values) if key != x])
    dims = panel_dims(result, values, ax, [x, y])
    others = [key for key in series.keys(values) if key not in (x, y, *dims)]
    if left := {key: values[key].values.tolist()[0] for key in others if values.sizes[key] > 1}:
        raise ValueError(f"a heat map shows two dimensions; choose one label of the others, as in result.sel({left})")
    values = values.squeeze(others).isel({key: series.ordered(values[key].values.tolist()) for key in (x, y)})
    means = values.mean("seed")
    if checks.flag("log", log) and (least := float(means.min())) <= 0:
        raise ValueError(f"log needs positive means, but the smallest mean {values.name} is {least:g}")

    panels = Panels(values, dims, ax, escape, named_rows=True)
    means = means.transpose(*panels.dims, y, x)
    meshes = []
    for panel, index in panels:
        panel.grid(False)
        edges = [np.arange(values.sizes[key] + 1) - 0.5 for key in (x, y)]
        meshes.append(panel.pcolormesh(*edges, means[index], cmap="viridis", norm=LogNorm() if log else Normalize()))
        panel.set_xticks(*series.ticks(values[x].values.tolist(), escape))
        panel.set_yticks(*series.ticks(values[y].values.tolist(), escape))
    label = style.final_label(values, binary)
    bars = [panel.figure.colorbar(mesh, ax=panel, label=label) for panel, mesh in zip(panels.axes, meshes, strict=True)]
    panels.label(style.literal(x), style.literal(y))
    parts = [series.name(series.fixed_point(values), values, escape), style.interval_note(values, None)]
    panels.note(". ".join(filter(None, parts)), loc="left", fontsize="medium")
    fitting.arrange(panels.figure)
    for bar in bars:
        fitting.wrap_titles(bar.ax)
    if max(values.sizes[x], values.sizes[y]) <= _MOST_NUMBERED:
        fitting.arrange(panels.figure)
        for (panel, index), mesh in zip(panels, meshes, strict=True):
            _write_numbers(panel, means[index].values, np.asarray(mesh.norm(means[index].values)))
    return panels.drawn


def _write_numbers(ax: Axes, means: NDArray[np.float64], shades: NDArray[np.float64]) -> None:
    """Write each mean in its cell, in a font that fits. Leave them out if it would be too small."""
    texts = []
    for row, column in np.argwhere(~np.isnan(means)):
        mean = means[row, column]
        text = f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:#.3g}"
        look: style.Look = {"color": "black" if shades[row, column] > 0.5 else "white", "fontsize": "small"}
        texts.append(ax.text(column, row, text, ha="center", va="center", in_layout=False, **look))
    largest = np.max([text.get_window_extent().size for text in texts], axis=0)
    scale = min(1, *(0.85 * np.array(ax.bbox.size) / means.shape[::-1] / largest))
    for one in texts:
        one.set_fontsize(points := scale * float(one.get_fontsize()))
        if scale < 1 and points < fitting.SMALLEST_FONT - 1:
            one.remove()
