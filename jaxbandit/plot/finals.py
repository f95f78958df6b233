"""Plots of the values at the end of each run."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import NullLocator, PercentFormatter

from jaxbandit.core import checks
from jaxbandit.intervals import bounds, is_binary
from jaxbandit.plot import fitting, series, style

_WIDE_RATIO = 20
_MOST_NUMBERED = 10
_MOST_DOTS = 200
_MOST_BARS = 150
_MOST_HORIZON_TICKS = 6


def sensitivity(
    result: style.Plottable,
    x: str,
    variable: str | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    logx: bool | None = None,
    logy: bool = False,
    escape: bool = True,
) -> Axes:
    """Draw the final mean and its confidence interval against one dimension, such as a setting.

    Each label of the other dimensions gets its own line. Labels that are not numbers, and the entries of an array,
    are spaced evenly and are not joined by a line.

    Args:
        result: What `simulate` or `sweep` returned.
        x: The dimension on the horizontal axis. It can be any dimension except `seed` and `t`.
        variable: The variable to draw.
        ax: The Axes to draw on. By default, a new figure is made.
        level: The confidence level of the intervals.
        logx: Whether the horizontal axis is logarithmic. By default it is if the positive values span a factor
            of 20 and are unevenly spaced. The axis still has a place for 0.
        logy: Whether the axis of values is logarithmic. A mean that is not positive then shows only its interval.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    values, binary = _finals(result, variable)
    checks.choice("x", x, series.keys(values))
    ax, looks = _against(result, values, x, ax, level, binary, logx, logy, escape)
    ax.set(xlabel=style.literal(x), ylabel=_final_label(values, binary))
    looks.explain([ax], style.interval_note(values.sizes["seed"], level, binary), marked=True)
    return ax


def against_horizon(
    result: style.Plottable,
    variable: str | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    logx: bool | None = None,
    logy: bool = False,
    escape: bool = True,
) -> Axes:
    """Draw the final mean and its confidence interval against the horizon.

    Use it for the regret against the horizon, or with `"error"` for the probability of error against the budget.
    Each point comes from separate runs, in which the learners knew that horizon.

    Args:
        result: A result that was run with a list of horizons, such as `horizon=[100, 300, 1000]`.
        variable: The variable to draw. For `"error"` and `"simple_regret"`, the horizon is labelled as the budget.
        ax: The Axes to draw on. By default, a new figure is made.
        level: The confidence level of the intervals.
        logx: Whether the axis of horizons is logarithmic. By default it is if they span a factor of 20 and are
            unevenly spaced.
        logy: Whether the axis of values is logarithmic. A mean that is not positive then shows only its interval.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    regret = style.checked(result).variable("regret")
    if "horizon" not in regret.dims or style.role(regret, "horizon") != "horizon":
        raise ValueError(
            "against_horizon needs a result with several horizons, but this one has a single horizon. "
            "Run it with a list, such as horizon=[100, 300, 1000]. To draw against the round, use result.plot()."
        )
    values, binary = _finals(result, variable)
    ax, looks = _against(result, values, "horizon", ax, level, binary, logx, logy, escape)
    horizons = sorted(values["horizon"].values.tolist())
    if ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(fitting.RoundTicks(_MOST_HORIZON_TICKS))
    elif horizons[-1] < 100 * horizons[0] and len(horizons) <= _MOST_HORIZON_TICKS:  # too few powers of ten
        ax.set_xticks(horizons, [f"{horizon:,}" for horizon in horizons])
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Budget (rounds)" if variable in ("error", "simple_regret") else "Horizon (rounds)")
    ax.set_ylabel(style.axis_label(values, share=binary) if values["t"].ndim else _final_label(values, binary))
    looks.explain([ax], style.interval_note(values.sizes["seed"], level, binary), marked=True)
    return ax


def pulls(
    result: style.Plottable,
    variable: str = "pulls",
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    share: bool = False,
    logy: bool = False,
    escape: bool = True,
) -> Axes:
    """Draw how often each arm was pulled: the mean over seeds at the end of the run, with its confidence interval.

    Each learner has a bar for each arm, with the learner's marker on top. If there would be more than 150 bars,
    only the markers are drawn.

    Args:
        result: A result that was run with `metrics=["pulls"]`.
        variable: The variable to draw. It can be any variable with an `arm` dimension, such as `"arm_reward"`.
        ax: The Axes to draw on. By default, a new figure is made.
        level: The confidence level of the intervals.
        share: Whether to divide each run's values by their sum over the arms in `result`. Use this for runs of
            different lengths, such as runs that stop.
        logy: Whether the axis of values is logarithmic. This helps when one arm has nearly all the pulls.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    if variable == "pulls" and variable not in style.checked(result).data:
        raise ValueError("this result has no pulls per arm. Run it again with metrics=['pulls'].")
    values, binary = _finals(result, variable)
    if "arm" not in values.dims:
        raise ValueError(
            f"variable must have an 'arm' dimension, but {variable!r} has the dimensions {list(values.dims)}. "
            "To select arms and keep the dimension, give a list, as in result.sel(arm=[0])."
        )
    if checks.flag("share", share):
        total = values.sum("arm")
        if (total <= 0).where(values.notnull().any("arm"), False).any() or (values < 0).any():
            raise ValueError(
                f"share needs values from 0 up with a positive sum in each run, but {variable!r} has others"
            )
        values, binary = values.copy(data=(values / total.where(total > 0)).values), False
    ax, looks = _against(result, values, "arm", ax, level, binary, False, logy, escape, bars=True)
    ax.grid(False, axis="x")
    if share:
        label = "Share of pulls" if variable == "pulls" else f"Share of {style.literal(variable)}"
        ax.set_ylabel(f"{label} {_when(values, 'up to')}")
        if not logy:
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        ax.set_ylabel(f"{style.axis_label(values)} {_when(values, 'up to' if variable == 'pulls' else 'at')}")
    ax.set_xlabel("Arm")
    looks.explain([ax], style.interval_note(values.sizes["seed"], level, binary), marked=True)
    return ax


def _against(
    result: style.Plottable,
    values: xr.DataArray,
    x: str,
    ax: Axes | None,
    level: float,
    binary: bool,
    logx: bool | None,
    logy: bool,
    escape: bool,
    bars: bool = False,
) -> tuple[Axes, series.Looks]:
    """Draw the means of the final `values` against `x`. The caller adds the axis labels and the legend."""
    labels = values[x].values.tolist()
    style.check_log("logy", logy, values.values)
    numeric = series.is_numeric(labels) and style.role(values, x) != "entry" and not bars
    order = series.ordered(labels) if numeric else list(range(len(labels)))
    places = np.array([labels[i] for i in order] if numeric else order, dtype=float)
    positive = places[places > 0]
    can_log = numeric and positive.size > 0 and places[0] >= 0
    if logx is None:
        logx = bool(can_log and positive[-1] >= _WIDE_RATIO * positive[0] and np.ptp(np.diff(places)) > positive[0] / 2)
    elif checks.flag("logx", logx) and not can_log:
        raise ValueError(f"logx needs numbers from 0 up that are not an array's entries, but {x} has {labels}")

    found = series.split(result, values, (x, "seed"))
    ax = style.tidy(ax)
    looks = series.Looks(found, values, ax, escape)
    width = (0.8 if bars or len(found) > series.FEW else 0.5) / len(found)
    for i, (one, look) in enumerate(zip(found, looks.lines, strict=True)):
        if one.values is None:
            continue
        stats = bounds(one.values[order], level, binary)
        at = places if numeric else places + width * (i - (len(found) - 1) / 2)
        means = np.where(stats["mean"] > 0, stats["mean"], np.nan) if logy else stats["mean"]
        ax.plot(at, means, **looks.markers[i], **(look if numeric else look | {"linestyle": ""}))
        ax.vlines(at, stats["low"], stats["high"], color=look["color"], linewidth=1)
        if bars and len(found) * len(labels) <= _MOST_BARS:
            ax.bar(at, means, 0.9 * width, color=look["color"], alpha=0.35, linewidth=0)
    if not numeric:
        ax.set_xticks(*series.ticks(labels, escape))
        ax.set_xlim(-0.5, len(labels) - 0.5)
    elif logx and places[0] == 0:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])), linscale=0.5)
    style.scales(ax, logx and places[0] > 0, logy)
    if numeric and not logx and all(type(label) is int for label in labels):
        ax.locator_params(axis="x", integer=True)
    return ax, looks


def heatmap(
    result: style.Plottable,
    x: str,
    y: str,
    variable: str | None = None,
    *,
    ax: Axes | None = None,
    log: bool = False,
    escape: bool = True,
) -> Axes:
    """Draw the final mean over two dimensions as coloured cells.

    With up to 10 by 10 cells, each also shows its number if there is room. If the result has further dimensions,
    first choose one label of each with `Result.sel`.

    Args:
        result: What `simulate` or `sweep` returned.
        x: The dimension on the horizontal axis.
        y: The dimension on the vertical axis.
        variable: The variable to draw.
        ax: The Axes to draw on. By default, a new figure is made.
        log: Whether the scale of colours is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    values, binary = _finals(result, variable)
    checks.choice("x", x, series.keys(values))
    checks.choice("y", y, [key for key in series.keys(values) if key != x])
    others = [key for key in series.keys(values) if key not in (x, y)]
    if left := {key: values[key].values.tolist()[0] for key in others if values.sizes[key] > 1}:
        raise ValueError(f"a heat map shows two dimensions; choose one label of the others, as in result.sel({left})")
    values = values.squeeze(others).isel({key: series.ordered(values[key].values.tolist()) for key in (x, y)})
    means = values.transpose(y, x, "seed").values.mean(axis=-1)
    if checks.flag("log", log) and np.nanmin(means) <= 0:
        raise ValueError(f"log needs positive means, but the smallest mean {values.name} is {np.nanmin(means):g}")

    rows = series.ticks(values[y].values.tolist(), escape)
    ax = style.tidy(ax, fitting.height_for(len(rows[0]), 0.2))
    ax.grid(False)
    edges = [np.arange(size + 1) - 0.5 for size in means.shape[::-1]]
    mesh = ax.pcolormesh(*edges, means, cmap="viridis", norm=LogNorm() if log else Normalize())
    bar = ax.figure.colorbar(mesh, ax=ax, label=_final_label(values, binary))
    ax.set_xticks(*series.ticks(values[x].values.tolist(), escape))
    ax.set_yticks(*rows)
    ax.set(xlabel=style.literal(x), ylabel=style.literal(y))
    parts = [series.name(series.fixed_point(values), values, escape), style.interval_note(values.sizes["seed"], None)]
    ax.set_title(". ".join(filter(None, parts)), loc="left", fontsize="medium")
    fitting.fit_labels([ax, bar.ax])
    if max(means.shape) <= _MOST_NUMBERED:
        for row, column in np.argwhere(~np.isnan(means)):
            mean = means[row, column]
            text = f"{mean:,.0f}" if 100 <= abs(mean) < 1e6 else f"{mean:#.3g}"
            colour = "black" if np.asarray(mesh.norm(mean)) > 0.5 else "white"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small", in_layout=False)
        fitting.fit_cells(ax.texts[-np.count_nonzero(~np.isnan(means)) :], ax.bbox.size / means.shape[::-1])
    return ax


def spread(
    result: style.Plottable,
    variable: str | None = None,
    *,
    ax: Axes | None = None,
    logx: bool = False,
    escape: bool = True,
) -> Axes:
    """Draw the final value of every seed, with a row for each learner, grid point and entry of an array.

    A box shows the quartiles, its whiskers show the 5% and 95% quantiles, and a diamond shows the mean. With more
    than 200 seeds, only the seeds beyond the whiskers get a dot.

    Args:
        result: What `simulate` or `sweep` returned.
        variable: The variable to draw.
        ax: The Axes to draw on. By default, a new figure is made.
        logx: Whether the axis of values is logarithmic.
        escape: Whether names are shown as typed. With False, `$...$` in a name is typeset as mathematics.

    Returns:
        The Axes.
    """
    values, _ = _finals(result, variable)
    style.check_log("logx", logx, values.values)
    rows = [(point, samples) for point, samples in series.split(result, values, ("seed",)) if samples is not None]
    if logx and (least := min(samples.min() for _, samples in rows)) <= 0:
        raise ValueError(f"logx would hide seeds: the smallest {values.name} is {least:g}")
    seeds, scale = values.sizes["seed"], fitting.font_scale()
    ax = style.tidy(ax, 1.3 * scale + len(rows) * max(0.2 * scale, 0.55 if len(rows) <= series.FEW else 0.25))
    jitter = 0.44 * ((np.arange(seeds) * 0.618034 + 0.5) % 1 - 0.5)  # evenly scattered, with no random state
    colour, ink = style.line(0, ax)["color"], style.ink(ax)
    diamond = {"marker": "D", "markerfacecolor": style.background(ax), "markeredgecolor": ink, "markersize": 5}
    parts: style.Look = {f"{part}props": {"color": ink} for part in ("box", "whisker", "cap")}
    parts |= {"medianprops": {"color": ink, "linewidth": 1.8}, "meanprops": diamond}
    parts |= {"showfliers": False, "showmeans": True, "manage_ticks": False}
    for row, (_, samples) in enumerate(rows):
        low, q1, median, q3, high = np.quantile(samples, [0.05, 0.25, 0.5, 0.75, 0.95])
        dots = (samples < low) | (samples > high) | (seeds <= _MOST_DOTS)
        look = {"color": colour, "alpha": 0.45, "linewidths": 0, "rasterized": bool(dots.sum() > 1000)}
        ax.scatter(samples[dots], row + jitter[dots], s=12 if seeds > 1 else 40, **look)
        if seeds > 1:
            box = {"whislo": low, "q1": q1, "med": median, "q3": q3, "whishi": high, "mean": samples.mean()}
            ax.bxp([box], [row], widths=0.6, orientation="horizontal", **parts)
    ax.set_yticks(range(len(rows)), [series.name(point, values, escape) for point, _ in rows])
    ax.set(xlabel=_final_label(values), ylim=(len(rows) - 0.5, -0.5))
    ax.grid(False, axis="y")
    style.scales(ax, logx, False)
    note = f"{seeds:,} seeds. Box: quartiles. Whiskers: 5% to 95%. Diamond: mean" if seeds > 1 else "One seed"
    ax.set_title(note, loc="right", fontsize="small")
    fitting.fit_labels([ax])
    return ax


def _finals(result: style.Plottable, variable: str | None) -> tuple[xr.DataArray, bool]:
    """The values to draw, and whether they get a binomial interval."""
    binary = is_binary(style.checked(result).variable(variable))
    return result.final(variable), binary


def _when(values: xr.DataArray, preposition: str) -> str:
    return f"{preposition} the horizon" if values["t"].ndim else f"{preposition} round {int(values['t']):,}"


def _final_label(values: xr.DataArray, share: bool = False) -> str:
    return f"{style.axis_label(values, share=share)} {_when(values, 'at')}"
