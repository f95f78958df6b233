"""Every built-in learner with its default settings, as far as it has them, and the side information that it needs."""

import inspect
import itertools

import jaxbandit as jb
from jaxbandit import learners
from tests import builtin


def _with_defaults(name, kind):
    if issubclass(kind, learners.Wrapper):
        return kind(learners.KLUCB())
    if name == "EXP4P":  # every choice of arm 0 or 1 for two contexts
        return kind(list(itertools.product(range(2), repeat=2)))
    if name == "NeuralLinear":  # the default network trains too slowly
        return kind(network=jb.regressors.Network([8]), every=1000, steps=2, batch=2)
    is_complete = all(one.default is not one.empty for one in inspect.signature(kind).parameters.values())
    return kind() if is_complete else builtin.instance(name)


LEARNERS = {name: _with_defaults(name, kind) for name, kind in builtin.LEARNERS.items()}


def needs(learner):
    """Either "nothing", "context" or "features"."""
    if learner.reads == "anything":
        return "context" if isinstance(learner, learners.EXP4P) else "nothing"
    return learner.reads
