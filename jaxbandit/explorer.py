"""Sliders that run learners again in a notebook."""

import traceback
from collections.abc import Mapping
from typing import TYPE_CHECKING

from jaxbandit.plot.comparison import Comparison
from jaxbandit.protocols import Environment, Learner
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.run.fields import at_point, keys_at
from jaxbandit.run.grid import Grid, axes_of, cases_of
from jaxbandit.run.sweeps import simulate
from jaxbandit.support import html
from jaxbandit.support.extras import require
from jaxbandit.support.labels import texts

if TYPE_CHECKING:
    from ipywidgets import VBox

_IDLE = "&nbsp;"  # keeps the height of the line, so that the plot below it does not jump


def explore(
    env: Environment,
    learner: arguments.Learners,
    grid: Grid,
    *,
    horizon: int,
    seeds: arguments.Seeds = 100,
    variable: str | None = None,
    metrics: arguments.Metrics | None = None,
) -> "VBox":
    """Make a notebook widget with a slider for each setting. Moving a slider simulates again and redraws the curves.

    The starting curves stay in view for comparison. If there are several, they are thin and faint. Changing a
    numeric setting does not compile again. A line above the plot says that a simulation is running, or why it ended
    without a plot. The widget needs the `notebook` extra.

    Args:
        env: The environment.
        learner: One learner, or several in a list or in a dictionary by name.
        grid: The values of each slider, as for `sweep`. A key changes every learner that has that field, or the
            environment. Each slider starts at its middle value.
        horizon: The number of rounds.
        seeds: A count, for seeds from 0, or the seeds themselves.
        variable: The variable to draw. By default it is `"regret"`, or `"reward"` if the environment reacts.
        metrics: Further metrics to record, as for `simulate`. `variable` can name one of them.

    Returns:
        The widget. To show it, make it the last line of a cell.
    """
    widgets = require("ipywidgets", "notebook")
    named, axes, metrics = arguments.named(learner), axes_of(grid), arguments.named_metrics(metrics, variable)
    for key, axis in axes.items():  # refuse a bad value now, not when a slider reaches it
        cases_of(named, env, {key: axis}, [arguments.checked_horizon(horizon)])
    sliders = {
        key: widgets.SelectionSlider(
            options=texts(axis.labels),
            index=len(axis.labels) // 2,
            description=key,
            continuous_update=False,
            style={"description_width": "initial"},
        )
        for key, axis in axes.items()
    }
    picture, status = widgets.Image(format="png", width=640), widgets.HTML(_IDLE)

    def run() -> Result:
        point = {key: axes[key].values[slider.index] for key, slider in sliders.items()}
        chosen = {}
        for name, one in named.items():
            known = keys_at(one, env, point)
            settings = [f"{key}={slider.value}" for key, slider in sliders.items() if key in known]
            label = ", ".join(settings if isinstance(learner, Learner) and settings else [name, *settings])
            chosen[label], changed_env = at_point(one, env, point)
        return simulate(changed_env, chosen, horizon=horizon, seeds=seeds, metrics=metrics, progress=False)

    first = run()
    comparison = Comparison(first, str(first.variable(variable).name))
    picture.value = comparison.png(first)

    def moved(change: Mapping[str, object]) -> None:
        # The old curves are hidden first, so that they never stand under the new values, however the run ends.
        picture.layout.visibility, status.value = "hidden", "Simulating…"
        try:
            picture.value = comparison.png(run())
        except KeyboardInterrupt:
            status.value = "Interrupted. Move a slider to simulate again."
            raise
        except Exception as error:  # a notebook hides the errors of a callback
            status.value = _report(error)
        else:
            picture.layout.visibility, status.value = "visible", _IDLE

    for slider in sliders.values():
        slider.observe(moved, "index")
    return widgets.VBox([*sliders.values(), status, picture])


def _report(error: Exception) -> str:
    """An error as HTML: its whole message, and a traceback that opens on a click."""
    message, trace = (
        f'<pre style="white-space: pre-wrap; line-height: normal">{html.escape("".join(lines))}</pre>'
        for lines in (traceback.format_exception_only(error), traceback.format_exception(error))
    )
    return f"{message}<details><summary>Traceback</summary>{trace}</details>"
