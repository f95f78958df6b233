"""`optimize`, which trains a learner's settings by gradient and measures the result on other seeds."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxbandit.backend.engines import Context
from jaxbandit.core import checks
from jaxbandit.optimization.descent import Descent, optimizer_for
from jaxbandit.optimization.parameters import DECLARE, Parameters
from jaxbandit.protocols import Environment, Learner, Metric
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.run.arguments import Metrics, Seeds
from jaxbandit.run.progress import progress_bar
from jaxbandit.run.sweeps import simulate
from jaxbandit.support.warn import warn

if TYPE_CHECKING:
    import optax
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Optimization:
    """The result of `optimize`: a trained learner and its training curve.

    Attributes:
        learner: The trained learner.
        curve: One row per `step`, counted from 0. It has the mean of the variable, such as `regret`, on that step's
            training problems, its standard error `se`, and the value of each trained number at that step.
        initial: The learner before training.
        env: The environment.
        horizon: The number of rounds.
        report_seeds: The seeds that `result` uses.
        differences_from: The step at which the gradient exploded and central differences took over, or None if that did
            not happen.
        metrics: The metrics that `result` records, by name.
    """

    learner: Learner
    curve: pd.DataFrame
    initial: Learner
    env: Environment
    horizon: int
    report_seeds: Sequence[int]
    differences_from: int | None
    metrics: Mapping[str, Metric] | None = None

    @functools.cached_property
    def result(self) -> Result:
        """The `initial` and the `trained` learner, run on seeds that training did not use.

        These are the numbers to report. They are computed on first use.
        """
        both = {"initial": self.initial, "trained": self.learner}
        return simulate(self.env, both, horizon=self.horizon, seeds=self.report_seeds, metrics=self.metrics)

    def summary(self, variable: str | None = None) -> pd.DataFrame:
        """The final means and their intervals, before and after training, from `result`.

        Args:
            variable: The variable of `result` to summarise. By default, it is the one that training improved.
        """
        return self.result.summary(self.curve.columns[0] if variable is None else variable)

    def plot(self, variable: str | None = None, ax: Axes | None = None) -> Axes:
        """Plots the variable that training improved, or one trained number, against the step.

        Args:
            variable: A column of `curve`. By default, it is the first.
            ax: The Matplotlib axes to draw on. By default, a new figure is made.
        """
        from jaxbandit.plot.training import training_curve

        return training_curve(self.curve, variable, self.horizon, ax)

    def __repr__(self) -> str:
        return f"Optimization({self.learner!r}, after {len(self.curve):,} steps)"


def optimize(
    env: Environment,
    learner: Learner,
    fields: str | Sequence[str],
    *,
    horizon: int,
    variable: str | None = None,
    better: str | None = None,
    metrics: Metrics | None = None,
    steps: int = 300,
    problems: int = 64,
    optimizer: optax.GradientTransformation | Callable[[float], optax.GradientTransformation] | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    report_seeds: Seeds = 10_000,
    progress: bool | None = None,
) -> Optimization:
    r"""Trains a learner's settings by gradient descent, to lower its mean regret or improve another variable.

    It uses the score-function gradient, so the learner's probabilities must change smoothly with the trained fields.
    For other learners, use `tune`. Ctrl-C ends the training, and returns the learner as trained so far.

    If only single numbers are trained and the gradient explodes, all remaining steps use central differences. That is
    when a derivative's standard deviation over the problems is not finite, or is more than ten times their root mean
    square regret, or that of `variable`. A difference plays the same problems, with the same random numbers, at 0.2
    below and above each transformed setting.

    The optimiser works on transformed settings, which have no limits. A setting with one limit becomes the logarithm of
    its distance to the limit, and one with two limits becomes a logit. Rows that must be distributions become their
    logarithms. Any other array stays as it is. Any other number $x$ becomes $\operatorname{asinh}(10 x / |x_0|)$, so
    that the steps suit its initial value $x_0$, or $\operatorname{asinh} x$ if that is 0.

    Args:
        env: The environment to draw problems from. If it has a prior, as in `envs.Bernoulli(envs.Uniform(2))`, training
            lowers the Bayesian regret.
        learner: The learner. Training starts from its settings.
        fields: The names of the settings to train, written like the keys of a grid. A setting can be a number, an
            array, a pytree such as a network's weights, or a component such as a schedule. It stays in the range that
            the learner accepts, and starts just inside a limit that it lies on. A field that is `None` starts from
            the value that `prepare` fills in, or else from the class attribute `default_<field>`.
        horizon: The number of rounds.
        variable: The total, metric or diagnostic whose mean at the horizon to improve. It must be one number per run,
            and depend on the trained fields only through the arms that are played. By default it is `"regret"`, or the
            expected `"reward"` if the environment reacts to the learner's actions.
        better: Whether `"lower"` or `"higher"` values are good. It is needed if the variable does not declare it.
        metrics: Further metrics for `Optimization.result`, as for `simulate`. `variable` may name one of them.
        steps: The number of gradient steps.
        problems: The number of new problems per step, at least 2. Each is played four times. More problems give a less
            noisy gradient.
        optimizer: A function from a learning rate to an optax optimiser, such as `optax.rmsprop`. The default is Adam.
            An optimiser that already has its rate, such as `optax.sgd(0.01)`, is used unchanged.
        learning_rate: The initial learning rate, by default 0.1. It decays to 0 on a cosine schedule. For an array of
            $n$ numbers, it is divided by $n^{1/4}$.
        seed: The seed for training. Training uses random numbers that no seed of `simulate` gives.
        report_seeds: The seeds on which `Optimization.result` measures the learner: their number, or a list.
        progress: Whether to show a progress bar. By default, it appears for long work in a terminal or a notebook.

    Returns:
        The trained learner, its training curve, and a comparison with the initial learner.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Bernoulli([0.1, 0.9])
        >>> found = jb.optimize(env, jb.learners.Softmax(2.0), "temperature", horizon=20, steps=20)
        >>> found.learner.temperature < 1.5  # the learner explored too much
        True

    References:
        Boutilier, Hsu, Kveton, Mladenov, Szepesvári and Zaheer (2020),
        [Differentiable meta-learning of bandit policies](https://proceedings.neurips.cc/paper/2020/hash/171ae1bbb81475eb96287dd78565b38b-Abstract.html).
    """
    horizon, seed = arguments.checked_horizon(horizon), checks.integer("seed", seed, 0)
    steps, problems = checks.integer("steps", steps), checks.integer("problems", problems, 2)
    names: list[Any] = list(fields) if arguments.is_sequence(fields) else [fields]  # `Parameters` checks each one
    if not names or isinstance(fields, dict):
        raise ValueError(f"fields must be one or more names, such as ['temperature'], got {fields!r}")
    fresh = arguments.seed_list(report_seeds, "report_seeds")
    measured = arguments.named_metrics(metrics, variable)
    trained_for = {name: metric for name, metric in measured.items() if name == variable}
    rate = None if learning_rate is None else checks.positive("learning_rate", learning_rate)
    chosen = optimizer_for(checks.optimizer("optimizer", optimizer, rate), rate, steps)

    with Context.current().applied(), progress_bar(steps, progress, "steps") as bar:
        descent = Descent(
            Parameters(learner, env, names, horizon, trained_for), chosen, problems, seed, variable, better
        )
        try:
            for row in descent.run(steps):
                bar.set_postfix({descent.variable: f"{row[descent.variable]:.4g}"}, refresh=False)
                bar.update()
        except KeyboardInterrupt:
            done = len(descent.rows)
            warn(f"interrupted after {done:,} of {steps:,} steps; returning the learner as trained so far")
    if descent.skipped:
        warn(
            f"{descent.skipped:,} of the steps were not taken in some field, because the gradient was not finite or "
            f"the learner rejected the new value. The trained learner may be far from the best one. {DECLARE}"
        )
    curve = pd.DataFrame(descent.rows, columns=descent.columns, dtype=np.float64).rename_axis("step")
    return Optimization(descent.learner, curve, learner, env, horizon, fresh, descent.differences_from, measured)
