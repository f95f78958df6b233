"""Sliders that rerun a learner in a notebook."""

import io
from typing import Any

from matplotlib.figure import Figure

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.run import arguments
from jaxbandit.run.fields import at_point
from jaxbandit.run.grid import Grid, axes_of, cases_of
from jaxbandit.run.sweeps import simulate
from jaxbandit.support.extras import require


def explore(
    env: Environment,
    learner: Learner,
    grid: Grid,
    *,
    horizon: int,
    seeds: arguments.Seeds = 100,
    variable: str = "regret",
    metrics: arguments.Metrics | None = None,
) -> Any:
    """A widget with a slider for each key of `grid`, which simulates and redraws as one moves.

    The starting curve stays in view for comparison. Moving a numeric field compiles nothing.
    Needs the `notebook` extra. Other arguments are as for `sweep`.
    """
    widgets = require("ipywidgets", "notebook")
    checks.instance("learner", learner, Learner, "learners.UCB1()")
    axes, metrics = axes_of(grid), arguments.named_metrics(metrics, variable)
    for key, axis in axes.items():  # refuse a bad value now, not when a slider reaches it
        cases_of({type(learner).__name__: learner}, env, {key: axis}, [arguments.checked_horizon(horizon)])
    sliders = {
        key: widgets.SelectionSlider(
            options=[f"{label:.4g}" if isinstance(label, float) else str(label) for label in axis.labels],
            index=len(axis.labels) // 2,
            description=key,
            continuous_update=False,
        )
        for key, axis in axes.items()
    }
    picture, problem = widgets.Image(format="png", width=640), widgets.Label()

    def run() -> Any:
        chosen, world = at_point(learner, env, {key: axes[key].values[s.index] for key, s in sliders.items()})
        name = ", ".join(f"{key}={slider.value}" for key, slider in sliders.items())
        return simulate(world, {name: chosen}, horizon=horizon, seeds=seeds, metrics=metrics, progress=False)

    def draw(*results: Any) -> None:
        figure, png = Figure(figsize=(6.4, 4), layout="constrained"), io.BytesIO()
        ax = figure.subplots()
        for result in results:
            result.plot(variable, ax=ax)
        figure.savefig(png, format="png", dpi=150)
        picture.value = png.getvalue()

    def moved(change: Any) -> None:
        try:
            draw(first, run())
            problem.value = ""
        except ValueError as error:  # a callback's error would otherwise vanish, and leave the old curve standing
            picture.value, problem.value = b"", str(error)

    draw(first := run())
    for slider in sliders.values():
        slider.observe(moved, "index")
    return widgets.VBox([*sliders.values(), problem, picture])
