"""`optimize`, which trains a learner's settings by gradient and measures the result on other seeds."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxbandit.backend.engines import Context
from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.optimization.descent import Descent, optimizer_for
from jaxbandit.optimization.parameters import Parameters
from jaxbandit.results import Result
from jaxbandit.run import arguments
from jaxbandit.run.arguments import Seeds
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
        curve: One row per `step`, counted from 0. It has the mean `regret` on that step's training problems, its
            standard error `se`, and the value of each trained number at that step. If the environment reacts to the
            learner's actions, it has the `reward` in place of the regret.
        initial: The learner before training.
        env: The environment.
        horizon: The number of rounds.
        report_seeds: The seeds that `result` uses.
        differences_from: The step at which the gradient exploded and central differences took over, or None if that did
            not happen.
    """

    learner: Learner
    curve: pd.DataFrame
    initial: Learner
    env: Environment
    horizon: int
    report_seeds: Sequence[int]
    differences_from: int | None

    @functools.cached_property
    def result(self) -> Result:
        """The `initial` and the `trained` learner, run on seeds that training did not use.

        These are the numbers to report. They are computed on first use.
        """
        both = {"initial": self.initial, "trained": self.learner}
        return simulate(self.env, both, horizon=self.horizon, seeds=self.report_seeds)

    def summary(self, variable: str | None = None) -> pd.DataFrame:
        """The final means and their intervals, before and after training, from `result`.

        Args:
            variable: The variable of `result` to summarise.
        """
        return self.result.summary(variable)

    def plot(self, variable: str | None = None, ax: Axes | None = None) -> Axes:
        """Plots the training regret or reward, or one trained number, against the step.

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
    steps: int = 300,
    problems: int = 64,
    optimizer: optax.GradientTransformation | Callable[[float], optax.GradientTransformation] | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    report_seeds: Seeds = 10_000,
    progress: bool | None = None,
) -> Optimization:
    """Trains a learner's settings by gradient descent, to lower its mean regret.

    If the environment reacts to the learner's actions, training raises the mean reward instead.

    It uses the score-function gradient, so the learner's probabilities must change smoothly with the trained fields.
    For other learners, use `tune`. If only single numbers are trained and the gradient explodes, it switches to central
    differences. Ctrl-C ends the training, and returns the learner as trained so far.

    Args:
        env: The environment to draw problems from. If it has a prior, as in `envs.Bernoulli(envs.Uniform(2))`, training
            lowers the Bayesian regret.
        learner: The learner. Training starts from its settings.
        fields: The names of the settings to train, written like the keys of a grid. A setting can be a number, an
            array, a pytree such as a network's weights, or a component such as a schedule. It stays in the range that
            the learner accepts.
        horizon: The number of rounds.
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
    rate = None if learning_rate is None else checks.positive("learning_rate", learning_rate)
    chosen = optimizer_for(checks.optimizer("optimizer", optimizer, rate), rate, steps)

    with Context.current().applied(), progress_bar(steps, progress, "steps") as bar:
        descent = Descent(Parameters(learner, env, names, horizon), chosen, problems, seed)
        try:
            for row in descent.run(steps):
                bar.set_postfix({descent.variable: f"{row[descent.variable]:.4g}"}, refresh=False)
                bar.update()
        except KeyboardInterrupt:
            done = len(descent.rows)
            warn(f"interrupted after {done:,} of {steps:,} steps; returning the learner as trained so far")
    if descent.skipped:
        warn(
            f"{descent.skipped:,} of the steps were not taken, because the gradient was not finite or the learner "
            "rejected the new settings. The trained learner may be far from the best one."
        )
    curve = pd.DataFrame(descent.rows, columns=descent.columns, dtype=np.float64).rename_axis("step")
    return Optimization(descent.learner, curve, learner, env, horizon, fresh, descent.differences_from)
