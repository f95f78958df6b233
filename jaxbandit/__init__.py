"""Bandit experiments at compiled speed.

Each name is imported on first use. So neither `import jaxbandit` nor `jaxbandit --help` has to import JAX.
"""

import importlib
from typing import TYPE_CHECKING

from jaxbandit.version import __version__ as __version__

if TYPE_CHECKING:
    from jaxbandit import checks as checks
    from jaxbandit import data as data
    from jaxbandit import envs as envs
    from jaxbandit import hypotheses as hypotheses
    from jaxbandit import learners as learners
    from jaxbandit import metrics as metrics
    from jaxbandit import numerics as numerics
    from jaxbandit import offline as offline
    from jaxbandit import plot as plot
    from jaxbandit import prediction as prediction
    from jaxbandit import regressors as regressors
    from jaxbandit import sampling as sampling
    from jaxbandit import schedules as schedules
    from jaxbandit import testing as testing
    from jaxbandit import theory as theory
    from jaxbandit import typing as typing
    from jaxbandit.agent.agent import Agent as Agent
    from jaxbandit.agent.trace import trace as trace
    from jaxbandit.agent.train import train as train
    from jaxbandit.core.component import Component as Component
    from jaxbandit.core.component import Room as Room
    from jaxbandit.core.component import derived as derived
    from jaxbandit.core.component import static as static
    from jaxbandit.core.protocols import Environment as Environment
    from jaxbandit.core.protocols import Identifier as Identifier
    from jaxbandit.core.protocols import Learner as Learner
    from jaxbandit.core.protocols import Metric as Metric
    from jaxbandit.core.protocols import SlateLearner as SlateLearner
    from jaxbandit.core.ranges import bounded as bounded
    from jaxbandit.core.records import Decision as Decision
    from jaxbandit.core.records import Feedback as Feedback
    from jaxbandit.core.records import Named as Named
    from jaxbandit.core.records import Observation as Observation
    from jaxbandit.core.records import Round as Round
    from jaxbandit.core.records import SlateFeedback as SlateFeedback
    from jaxbandit.core.records import Snapshot as Snapshot
    from jaxbandit.core.records import Spec as Spec
    from jaxbandit.core.records import Step as Step
    from jaxbandit.core.slates import Slate as Slate
    from jaxbandit.core.summation import Sum as Sum
    from jaxbandit.engine.rollout import Rollout as Rollout
    from jaxbandit.engine.rollout import rollout as rollout
    from jaxbandit.explorer import explore as explore
    from jaxbandit.optimization.optimize import Optimization as Optimization
    from jaxbandit.optimization.optimize import optimize as optimize
    from jaxbandit.papers import Reproduction as Reproduction
    from jaxbandit.papers import redraw as redraw
    from jaxbandit.papers import reproduce as reproduce
    from jaxbandit.planning import Plan as Plan
    from jaxbandit.planning import plan as plan
    from jaxbandit.results import Result as Result
    from jaxbandit.results import table as table
    from jaxbandit.run.sweeps import simulate as simulate
    from jaxbandit.run.sweeps import sweep as sweep
    from jaxbandit.run.tuning import Tuning as Tuning
    from jaxbandit.run.tuning import tune as tune
    from jaxbandit.store.loading import load as load

_SUBPACKAGES = (
    "checks",
    "data",
    "envs",
    "hypotheses",
    "learners",
    "metrics",
    "numerics",
    "offline",
    "plot",
    "prediction",
    "regressors",
    "sampling",
    "schedules",
    "testing",
    "theory",
    "typing",
)
_NAMES = {
    "core.component": ("Component", "Room", "derived", "static"),
    "core.protocols": ("Environment", "Identifier", "Learner", "Metric", "SlateLearner"),
    "core.ranges": ("bounded",),
    "core.records": (
        "Decision",
        "Feedback",
        "Named",
        "Observation",
        "Round",
        "SlateFeedback",
        "Snapshot",
        "Spec",
        "Step",
    ),
    "core.slates": ("Slate",),
    "core.summation": ("Sum",),
    "explorer": ("explore",),
    "papers": ("Reproduction", "redraw", "reproduce"),
    "planning": ("Plan", "plan"),
    "results": ("Result", "table"),
    "store.loading": ("load",),
    "engine.rollout": ("Rollout", "rollout"),
    "agent.agent": ("Agent",),
    "agent.trace": ("trace",),
    "agent.train": ("train",),
    "optimization.optimize": ("Optimization", "optimize"),
    "run.sweeps": ("simulate", "sweep"),
    "run.tuning": ("Tuning", "tune"),
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted([*_SUBPACKAGES, *_MODULE_OF])


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return importlib.import_module(f"jaxbandit.{name}")
        if name in _MODULE_OF:
            return getattr(importlib.import_module(f"jaxbandit.{_MODULE_OF[name]}"), name)
        raise AttributeError(f"module 'jaxbandit' has no attribute {name!r}")
