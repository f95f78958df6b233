"""Each program's time per round, the curves of cost by size, and the GPU's speed by width."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from benchmarks.curves import Axis, Curve, Point
from benchmarks.rows import Row
from benchmarks.spread import Spread, number
from benchmarks.workloads import WORKLOADS
from jaxbandit.plot import style

_LOOKS = {"ours": ("#0072B2", "o"), "c": ("#000000", "s"), "numpy": ("#009E73", "^"), "peer": ("#D55E00", "D")}
_LOOKS |= {"scan": ("#CC79A7", "v")}


def _times(ax: Axes, rows: Sequence[Row]) -> None:
    """Medians and ranges. Dots, since a bar's length means nothing on a logarithmic axis."""
    y, ticks = 0.0, {}
    for name, workload in WORKLOADS.items():
        if not (own := [row for row in rows if row.workload == name]):
            continue
        ticks[y] = workload.title, "bold"
        for row in sorted(own, key=lambda row: row.median_ns if row.cpu else float("inf")):
            y += 1
            ticks[y] = row.program, "normal"
            if row.problem:
                ax.text(0.01, y, row.problem.split(":")[0], transform=ax.get_yaxis_transform(), va="center", size=8)
                continue
            colour, marker = _LOOKS[row.role]
            ax.plot(row.median_ns, y, marker, color=colour, markersize=6 if row.role == "ours" else 4.5)
            _, low, high = Spread.of(row.cpu_ns)
            ax.hlines(y, low, high, color=colour, linewidth=1)
            ax.annotate(number(row.median_ns), (high, y), (6, 0), textcoords="offset points", va="center", size=8)
        y += 1.4
    ax.set_yticks(list(ticks), [label for label, _ in ticks.values()], size=8.5)
    for label, line, (_, weight) in zip(ax.get_yticklabels(), ax.get_ygridlines(), ticks.values(), strict=True):
        label.set_weight(weight)
        line.set_visible(weight == "normal")
    times = [row.median_ns for row in rows if row.cpu] or [1.0]
    ax.set(xscale="log", xlim=(min(times) / 3, max(times) * 5), ylim=(y - 0.6, -0.8))
    ax.set_xlabel("Warm CPU nanoseconds per round, one core (less is better)")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.tick_params(axis="y", length=0)


def _speed(row: Row) -> float:
    return 1e9 / Spread.of(row.wall_ns).median


def draw_widths(rows: Sequence[Row], path: Path) -> None:
    figure = Figure(figsize=(7.5, 3.5), layout="constrained")
    ax = style.tidy(figure.subplots())
    for index, name in enumerate(dict.fromkeys(row.workload for row in rows if row.role == "gpu")):
        own, title = [row for row in rows if row.workload == name and row.wall], WORKLOADS[name].title
        gpu, colour = [row for row in own if row.role == "gpu"], style.line(index)["color"]
        speeds = [_speed(row) for row in gpu]
        ax.plot([row.runs for row in gpu], speeds, marker=style.MARKERS[index], color=colour, label=f"{title}, GPU")
        for row in own:
            if row.role == "all cores":
                ax.axhline(_speed(row), color=colour, linestyle=":", label=f"{title}, CPU")
    ax.set(xscale="log", yscale="log", xlabel="Runs", ylabel="Rounds per second")
    ax.legend(frameon=False, fontsize=8)
    style.save(figure, path)


def draw(rows: Sequence[Row], path: Path) -> None:
    shown = [row for row in rows if row.role in _LOOKS]
    height = 0.8 + 0.16 * (len(shown) + 1.4 * len({row.workload for row in shown}))
    figure = Figure(figsize=(7.5, height), layout="constrained")
    _times(style.tidy(figure.subplots()), shown)
    style.save(figure, path)


def _curves(ax: Axes, axis: Axis, measured: Mapping[Curve, Mapping[int, Point]]) -> None:
    """Divided by the work, so that a cost which follows the work is flat and a cliff is a step."""
    for index, (curve, points) in enumerate(item for item in measured.items() if item[0].axis == axis):
        colour, marker = style.line(index)["color"], style.MARKERS[index % len(style.MARKERS)]
        looks = {"label": curve.title}, {"linestyle": ":", "markerfacecolor": "white"}
        for rows, look in zip(zip(*points.values(), strict=True), looks, strict=True):
            costs = [
                Spread.of(ns / size**axis.power for ns in row.cpu_ns) for size, row in zip(points, rows, strict=True)
            ]
            median, low, high = zip(*costs, strict=True)
            ax.plot(list(points), median, color=colour, marker=marker, markersize=4, linewidth=1.2, **look)
            ax.vlines(list(points), low, high, color=colour, linewidth=0.8)
    unit = ("", " and arm", " and squared feature")[axis.power]
    ax.set(xscale="log", yscale="log", xlabel=axis.name.capitalize(), ylabel=f"CPU ns per round{unit}")
    ticks = [size for before, size in itertools.pairwise((0, *axis.sizes)) if size > 1.15 * before]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.legend(frameon=False, fontsize=8, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1)


def draw_curves(measured: Mapping[Curve, Mapping[int, Point]], path: Path) -> None:
    axes = list(dict.fromkeys(curve.axis for curve in measured))
    columns, lines = min(len(axes), 2), (len(axes) + 1) // 2
    figure = Figure(figsize=(5.5 * columns, 4.2 * lines), layout="constrained")
    for index, axis in enumerate(axes, 1):
        _curves(style.tidy(figure.add_subplot(lines, columns, index)), axis, measured)
    figure.supxlabel("Solid: jaxbandit. Dotted: C. Medians and ranges on one core; less is better.", size=9)
    style.save(figure, path)
