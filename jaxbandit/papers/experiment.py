"""Builds a paper's figure and claims from its experiment and a list of its published numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from jaxbandit.papers import agreement
from jaxbandit.papers.agreement import Claim
from jaxbandit.papers.paper import Paper, departures, diamonds, draw_panel, legend, points_of
from jaxbandit.plot import style
from jaxbandit.results import Result


class Published(NamedTuple):
    """One number from a paper.

    Attributes:
        where: A label for each dimension of our result except `seed`, such as `{"learner": "UCB", "t": 1000}`.
        value: The mean over the paper's runs.
        runs: How many runs the paper made.
        source: Whether it was `"printed"`, or measured from a `"figure"`.
        precision: The largest error that rounding or measuring can have caused.
        std: The standard deviation of one run, if the paper gives it.
        variable: The variable of our result that it is compared with.
        quantile: If given, `value` is this quantile of the runs instead of their mean.
    """

    where: Mapping[str, str | int]
    value: float
    runs: int
    source: Literal["printed", "figure"]
    precision: float = 0.0
    std: float | None = None
    variable: str = "regret"
    quantile: float | None = None


def _runs_at(result: Result, number: Published) -> np.ndarray | None:
    """The value of each seed that was run at `number.where`, or None if there is none."""
    try:
        values = result.data[number.variable].sel(number.where)
    except KeyError:
        return None
    runs = values.transpose("seed").dropna("seed").values.astype(float)
    return runs if len(runs) else None


def claim(result: Result, number: Published, variants: Mapping[str, str]) -> Claim:
    """Compare our value with the published one."""
    place = ", ".join(variants.get(x, x) if isinstance(x, str) else f"{dim}={x:,}" for dim, x in number.where.items())
    what = number.variable if number.quantile is None else f"{number.quantile:.0%} quantile of {number.variable}"
    text = f"{place}, {what}: {number.value:,g} ({number.source})"
    variant = variants.get(str(number.where["learner"]), "")
    if (ours := _runs_at(result, number)) is None:
        return Claim(text, "", None, variant, "not run")
    found = agreement.number(
        text, ours, number.value, runs=number.runs, precision=number.precision, std=number.std, quantile=number.quantile
    )
    return found._replace(variant=variant)


def joined(problems: Mapping[str, Result]) -> Result:
    """Join results along `env`. They may differ in learners, rounds or seeds, and missing entries are NaN."""
    parts = [result.data.expand_dims(env=[name]) for name, result in problems.items()]
    learners = list(dict.fromkeys(learner for part in parts for learner in part["learner"].values))
    data = xr.concat(parts, "env", join="outer").sel(learner=learners).transpose("learner", "env", ...)
    configs = {name: result.config for name, result in problems.items()}
    return Result(data, {"problems": configs})


def _panels(result: Result, variables: Mapping[str, str]) -> Iterator[tuple[str, str, xr.DataArray]]:
    """The name, variable and values of each problem's panel, without the learners that were not run on it."""
    for name, variable in variables.items():
        if name in result.data["env"]:
            values = result.data[variable].sel(env=name)
            if "horizon" in values.dims:
                values = values.sel(t=values["horizon"]).drop_vars("t").rename(horizon="t")
            yield name, variable, values.dropna("learner", how="all").dropna("t", how="all")


def _with_the_same_seeds(values: xr.DataArray) -> Iterator[xr.DataArray]:
    """Each learner's curve, split into parts in which the number of runs is constant."""
    for learner in values["learner"].values:
        curve = values.sel(learner=[learner])
        counts = curve.count(["learner", "seed"]).values
        yield from (curve.isel(t=counts == count) for count in dict.fromkeys(counts) if count)


def experiment(
    title: str,
    run: Callable[..., Result],
    defaults: dict[str, object],
    published: Sequence[Published],
    choices: Sequence[str],
    *,
    panels: Mapping[str, str],
    parts: tuple[str, ...],
    variants: Mapping[str, str],
    log: Literal["", "x", "xy"] = "",
) -> Paper:
    """A paper whose figure has a curve for each learner, with a mark at each published mean.

    Args:
        title: The citation.
        run: Takes the settings and `options`, and gives a result with the dimensions `env`, `learner`, `seed` and `t`.
            If it also has a `horizon` dimension, the curves show the final values. Missing entries are NaN.
        defaults: The default value of each setting.
        published: The paper's numbers.
        choices: The assumptions behind the run.
        panels: For each label of `env`, the variable that its panel shows.
        parts: As in `Paper`.
        variants: The name to show for each learner that is not the algorithm that the paper prints.
        log: The axes that are logarithmic.
    """

    def points(result: Result) -> pd.DataFrame:
        rows = [
            points_of(name, cell.dropna("seed"), "learner", "t")
            for name, _, values in _panels(result, panels)
            for cell in _with_the_same_seeds(values)
        ]
        return pd.concat(rows, ignore_index=True)

    def draw(figure: Figure, points: pd.DataFrame, result: Result) -> None:
        shown, curves = list(_panels(result, panels)), list(points["curve"].unique())
        figure.set_size_inches(2.4 + 4.2 * len(shown), 4.4)
        handles: dict[str, Line2D] = {}
        marked = [] if departures(result, parts) else published
        for ax, (name, variable, values) in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
            draw_panel(ax, points, name)
            for number in marked:
                where = number.where
                is_here = (where["env"], number.variable) == (name, variable) and _runs_at(result, number) is not None
                if is_here and number.quantile is None:
                    colour = style.line(curves.index(where["learner"]))["color"]
                    diamonds(ax, where["t"], number.value, colour)
            style.scales(ax, "x" in log, "y" in log)
            if "y" not in log:
                ax.set_ylim(bottom=0)
            ax.xaxis.set_major_formatter(EngFormatter(sep="") if values["t"].max() >= 1e6 else "{x:,g}")
            ax.set(xlabel="Horizon" if "horizon" in result.data.dims else "Round", ylabel=style.axis_label(values))
            ax.set_title(name, loc="left")
            handles |= {str(line.get_label()): line for line in ax.lines if line.get_label() in curves}
        legend(figure, {variants.get(name, name): line for name, line in handles.items()}, published=bool(marked))

    def claims(result: Result) -> list[Claim]:
        return [claim(result, number, variants) for number in published]

    return Paper(title, defaults, run, points, draw, claims, tuple(choices), parts)
