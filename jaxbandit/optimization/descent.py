"""The gradient steps of `optimize`: one compiled function, and the checks between its calls."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.backend import devices
from jaxbandit.backend.engines import Context
from jaxbandit.backend.plain import Executable
from jaxbandit.engine import faults, memory, rollout
from jaxbandit.engine.frozen_draws import frozen_draws
from jaxbandit.engine.identification import can_stop
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.retracing import uncached
from jaxbandit.engine.setup import Setup
from jaxbandit.optimization import differences, gradient
from jaxbandit.optimization.goals import goal_of
from jaxbandit.optimization.parameters import DECLARE, Parameters
from jaxbandit.typing import PyTree

if TYPE_CHECKING:
    import optax

_DEFAULT_RATE = 0.1
# The steps to wait for a field's first gradient. A layer that feeds a layer of zeros has none until those have moved.
_PATIENCE = 10
# With fewer rounds than this in the whole training, optimising the code would take longer than playing them.
_QUICK_ROUNDS = 500_000
_USE_TUNE = "Search a grid of values with jb.tune instead."


def optimizer_for(
    optimizer: optax.GradientTransformation | Callable[[float], optax.GradientTransformation] | None,
    learning_rate: float | None,
    steps: int,
) -> optax.GradientTransformationExtraArgs:
    """Build the optimiser. One that already has its learning rate is used unchanged.

    Otherwise, the steps shrink during training, and are smaller for large arrays.
    """
    import optax

    if hasattr(optimizer, "update"):
        return optax.with_extra_args_support(optimizer)
    # A small b2 lets Adam recover from the rare huge gradients that importance weights cause.
    make = optimizer or functools.partial(optax.adam, b2=0.95)
    return optax.chain(
        make(_DEFAULT_RATE if learning_rate is None else learning_rate),
        optax.scale_by_schedule(optax.cosine_decay_schedule(1.0, steps)),
        optax.stateless_with_tree_map(lambda step, _: step / step.size**0.25),
    )


class Report(NamedTuple):
    """What the host reads after a step.

    Attributes:
        losses: What training lowers, on each problem, before the step.
        finals: The final value of the variable on each problem.
        faults: The fault code of each problem.
        slopes: The largest absolute entry of each parameter's gradient.
        noise: The standard deviation of each derivative over the problems. It is None unless central differences could
            replace the gradient.
        values: Each parameter after the step.
    """

    losses: Array
    finals: Array
    faults: Array
    slopes: Array
    noise: Array | None
    values: list[Array]


class Descent:
    """A training in progress. It holds the current `learner`, the curve's `rows`, and the number of `skipped` steps."""

    def __init__(
        self,
        parameters: Parameters,
        optimizer: optax.GradientTransformationExtraArgs,
        problems: int,
        seed: int,
        variable: str | None,
        better: str | None,
    ) -> None:
        self._parameters, self._optimizer, self._problems, self._seed = parameters, optimizer, problems, seed
        self._name = type(parameters.given).__name__
        reason = f"the gradient of optimize needs the probability and the mean of one arm per round. {_USE_TUNE}"
        parameters.setup.spec.interaction.require_ordinary("env", reason)
        if parameters.setup.env.can_stop:
            raise ValueError(f"optimize cannot train on an environment that ends its runs. {_USE_TUNE}")
        if can_stop(parameters.setup.learner):
            raise ValueError(
                f"optimize cannot train {self._name}, which has a stopping rule: its runs play different numbers of "
                "rounds, so their regrets cannot be compared. Use jb.tune with variable='stopping_time' or 'error'."
            )
        self._goal = goal_of(parameters, variable, better)
        self.variable = self._goal.variable
        self._numbers = {
            f"learner.{one.name}" if one.name in (self.variable, "se") else one.name: index
            for index, one in enumerate(parameters.each)
            if one.is_number
        }
        self.columns = [self.variable, "se", *self._numbers]
        self.learner = parameters.given
        self.rows: list[dict[str, float]] = []
        self.skipped = 0
        self.differences_from: int | None = None

    def run(self, steps: int) -> Iterator[dict[str, float]]:
        """Take the steps, and yield one row of the curve for each."""
        parameters = self._parameters
        position, values = parameters.start, jax.device_get(parameters.values(parameters.start))
        state = self._optimizer.init(position)
        without_learner = parameters.setup._replace(learner=None)  # type: ignore[arg-type]
        setup = jax.device_put(rollout.ready(without_learner, parameters.horizon))
        programs: dict[bool, Executable] = {}
        quick = steps * self._problems * gradient.RUNS_PER_PROBLEM * parameters.horizon < _QUICK_ROUNDS

        def step(index: int) -> tuple[list[Array], optax.OptState, Report]:
            offsets = None if self.differences_from is None else differences.offsets(parameters, position)
            args = position, state, setup, np.int32(index), offsets
            if (kind := offsets is None) not in programs:
                programs[kind] = self._compiled(args, quick)
            next_position, next_state, report = programs[kind](*args)
            return next_position, next_state, jax.device_get(report)

        moving = np.zeros(len(position), bool)
        for index in range(steps):
            next_position, next_state, report = step(index)
            if (
                report.noise is not None
                and not report.faults.any()
                and differences.exploded(report.noise, report.losses)
            ):
                self.differences_from = index
                next_position, next_state, report = step(index)
            moving |= report.slopes != 0
            self._check(report, index, moving, patient=index + 1 < min(steps, _PATIENCE))
            row = self._row(report, values)
            finite = all(np.isfinite(x).all() for x in (report.slopes, *report.values))
            if not finite:
                self.skipped += 1
            elif parameters.allows(report.values):
                position, state, values = next_position, next_state, report.values
            else:
                (position, all_moved), state = parameters.towards(position, next_position), next_state
                values = jax.device_get(parameters.values(position))
                # A single number that rests at a limit is at its best. Several may be stuck at a limit that they share.
                if not all_moved and sum(x.size for x in position) > 1:
                    self.skipped += 1
            self.learner = parameters.learner(values)
            self.rows.append(row)
            yield row

    def _step(
        self, position: list[Array], state: optax.OptState, setup: Setup, index: Array, offsets: Array | None
    ) -> tuple[list[Array], optax.OptState, Report]:
        import optax

        play = functools.partial(self._play, setup, gradient.training_seeds(self._seed, index, self._problems))
        if offsets is None:
            slopes, each, noise = self._score_function(play, position)
        else:
            (slopes, each), noise = differences.slopes(play, position, offsets), None
        extras = {"value": each.loss.mean(), "grad": slopes, "value_fn": lambda at: play(at).loss.mean()}
        with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
            updates, state = self._optimizer.update(slopes, state, position, **extras)
        position = optax.apply_updates(position, updates)
        largest = jnp.stack([jnp.abs(slope).max() for slope in slopes])
        values = self._parameters.values(position)
        return position, state, Report(each.loss, each.value, each.fault, largest, noise, values)

    def _play(self, setup: Setup, seeds: Array, position: list[Array], axis: int | None = None) -> gradient.Estimate:
        """Play the runs of every problem. With `axis=0`, each problem has its own copy of `position`."""
        parameters = self._parameters

        def problem(position: list[Array], seeds: Array) -> gradient.Estimate:
            learner = rollout.ready(parameters.adapted(parameters.values(position)), parameters.horizon)
            return gradient.estimate(setup._replace(learner=learner), parameters.horizon, seeds, self._goal)

        return uncached(jax.vmap(problem, (axis, 0)), position, seeds)

    def _score_function(
        self, play: Callable[..., gradient.Estimate], position: list[Array]
    ) -> tuple[list[Array], gradient.Estimate, Array | None]:
        """The gradient and the runs. If only single numbers are trained, also each derivative's standard deviation."""
        per_problem = not any(x.ndim for x in position)

        def loss(position: list[Array]) -> tuple[Array, gradient.Estimate]:
            each = play(position, 0 if per_problem else None)
            return each.loss.mean(), each

        copies = [jnp.full(self._problems, x) for x in position] if per_problem else position
        value, backward, each = jax.vjp(loss, copies, has_aux=True)
        self._check_memory(backward)
        (slopes,) = backward(jnp.ones_like(value))
        if not per_problem:
            return slopes, each, None
        return [x.sum() for x in slopes], each, (self._problems * jnp.stack(slopes)).std(axis=1)

    def _compiled(self, args: tuple[PyTree, ...], quick: bool) -> Executable:
        try:
            with user_errors(), frozen_draws((self.learner, args)):
                step = Context.current().engine.compile(self._step, args, devices.local()[0], quick=quick)
        except gradient.NoProbabilitiesError:
            raise ValueError(f"{self._name} reports no probabilities, so it has no gradient. {_USE_TUNE}") from None
        return step

    def _check_memory(self, kept: PyTree) -> None:
        """Raise if a step would not fit in memory, including what is `kept` for the backward pass."""
        horizon, arms = self._parameters.horizon, self._parameters.setup.spec.arms
        rows = 8 * self._problems * gradient.RUNS_PER_PROBLEM * horizon * arms
        job = f"the gradient of {horizon:,} rounds on {self._problems:,} problems"
        memory.check(rows + memory.size_of(kept), job, "Use fewer problems or a shorter horizon, or use jb.tune.")

    def _row(self, report: Report, values: list[np.ndarray]) -> dict[str, float]:
        totals = np.asarray(report.finals, np.float64)
        numbers = {name: float(values[index]) for name, index in self._numbers.items()}
        return {self.variable: totals.mean(), "se": totals.std(ddof=1) / np.sqrt(len(totals)), **numbers}

    def _check(self, report: Report, index: int, moving: np.ndarray, patient: bool) -> None:
        """Raise for a fault, a variable or a first gradient that is not finite, or a gradient that stays 0."""
        if code := int(np.max(report.faults)):
            advice = f" A setting may have left its valid range. {DECLARE}" if index else ""
            raise ValueError(f"{self.learner!r}, step {index}: {faults.EXPLANATIONS[faults.Fault(code)]}.{advice}")
        if not np.isfinite(report.finals).all():
            raise ValueError(f"{self.learner!r}, step {index}: variable {self.variable!r} is not finite in some runs")
        each = self._parameters.each
        if index == 0 and not (finite := np.isfinite(report.slopes)).all():
            raise ValueError(
                f"the gradient for {each[int(np.argmin(finite))].field!r} is not finite at {self.learner!r}. A usual "
                "cause is a division by 0, or a root or logarithm of 0, even in the unused branch of a jnp.where."
            )
        with_gradient = {one.field for one, moves in zip(each, moving, strict=True) if moves}
        without_gradient = list(dict.fromkeys(one.field for one in each if one.field not in with_gradient))
        if without_gradient and not (with_gradient and patient):
            raise ValueError(
                f"the probabilities of {self._name} give no gradient for {' or '.join(map(repr, without_gradient))}: "
                f"a small change does not affect them, or they do not affect {self.variable!r}. This happens, for "
                f"example, when a learner plays the arm with the top score. {_USE_TUNE}"
            )
