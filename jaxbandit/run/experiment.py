"""Which learner plays which environment, and for how long."""

import dataclasses
import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

from jaxbandit.core import checks
from jaxbandit.protocols import Environment, Learner, Metric
from jaxbandit.results import selection
from jaxbandit.run import arguments, grid
from jaxbandit.run.arguments import Learners
from jaxbandit.run.grid import Axis, Case

Environments = Environment | Mapping[Any, Environment]
Contenders = Learners | Mapping[str, Learner | Mapping[Any, Learner]]


@dataclasses.dataclass(frozen=True)
class Experiment:
    """The checked arguments `env`, `learners` and `horizon`. An environment that was passed alone has the label None.

    Attributes:
        envs: The environments by label.
        learners: For each name, the learner on each environment that it plays.
        horizons: For each environment, its horizons.
        labels: The labels of those of the dimensions `learner`, `env` and `horizon` that the result has.
        config: The same arguments, for `Result.config`.
    """

    envs: dict[Hashable, Environment]
    learners: dict[str, dict[Hashable, Learner]]
    horizons: dict[Hashable, list[int]]
    labels: dict[str, Sequence[Hashable]]
    config: dict[str, Any]

    @classmethod
    def of(cls, env: Environments, learners: Contenders, horizon: object) -> Self:
        """Check the arguments."""
        envs = _labelled(env)
        played = _learners(learners, envs)
        labels: dict[str, Sequence[Hashable]] = {} if isinstance(learners, Learner) else {"learner": list(played)}
        config: dict[str, Any] = {"env": env} if None in envs else {"envs": envs}
        config["learners"] = {name: described(own, envs) for name, own in played.items()}
        if None not in envs:
            labels["env"] = list(envs)
        if isinstance(horizon, Mapping):
            own = {label: arguments.checked_horizon(x) for label, x in _by_env("horizon", horizon, envs).items()}
            if missing := [label for label in envs if label not in own]:
                raise ValueError(f"horizon must have a number for each environment, but it lacks {missing}")
            return cls(envs, played, {label: [x] for label, x in own.items()}, labels, config | {"horizon": own})
        horizons = arguments.horizons(horizon)
        if arguments.is_sequence(horizon):
            labels["horizon"] = horizons
        config["horizon"] = labels.get("horizon", horizons[0])
        return cls(envs, played, dict.fromkeys(envs, horizons), labels, config)

    @property
    def all_horizons(self) -> list[int]:
        """The different horizons, in increasing order."""
        return sorted({horizon for own in self.horizons.values() for horizon in own})

    @property
    def names(self) -> list[str]:
        """The coordinates that these arguments give a result, which no variable may be named after."""
        return [*self.labels, "horizon"] if isinstance(self.config["horizon"], dict) else list(self.labels)

    def checked_keys(self, names: Iterable[str], axes: Mapping[str, Axis]) -> list[str]:
        """Check the keys of a grid for the learners `names`, and return the keys that change an environment."""
        if "horizon" in axes and "horizon" in self.names:
            raise ValueError("the grid key 'horizon' clashes with the several horizons; write 'learner.horizon'")
        if "env" in axes and "env" in self.labels:
            raise ValueError("the grid key 'env' clashes with the dictionary of environments; keep one of them")
        own = [self.learners[name] for name in names]
        envs = {label: self.envs[label] for learners in own for label in learners}
        return grid.checked_keys(list({id(x): x for learners in own for x in learners.values()}.values()), envs, axes)

    def cases(self, name: str, label: Hashable, axes: Mapping[str, Axis], metrics: Mapping[str, Metric]) -> list[Case]:
        """One learner's cases on one environment: one for each grid point and horizon."""
        title = repr(name) if label is None else f"{name!r} on {label!r}"
        try:
            return grid.expanded(
                title, self.learners[name][label], self.envs[label], axes, self.horizons[label], metrics
            )
        except (ValueError, TypeError) as error:
            if label is not None:
                error.add_note(f"This is about the learner {title}.")
            raise


def described(learners: Mapping[Hashable, Learner], envs: Mapping[Hashable, Environment]) -> object:
    """The entry of `config["learners"]` for one name, which stands for `learners` on their environments."""
    first, *others = learners.values()
    return first if len(learners) == len(envs) and all(x is first for x in others) else {"by_env": learners}


def _labelled(env: Environments) -> dict[Hashable, Environment]:
    example = "envs.Bernoulli([0.1, 0.9])"
    if not isinstance(env, Mapping):
        return {None: checks.instance("env", env, Environment, f"{example}, or a dictionary of environments")}
    envs = {grid.label_of(key): checks.instance(f"env[{key!r}]", x, Environment, example) for key, x in env.items()}
    if not envs or len(set(map(str, envs))) < len(env):  # a config has the labels as text
        raise ValueError(f"env must have one or more environments, each with its own name, got {list(env)}")
    return dict(envs.items())


def _by_env(name: str, given: Mapping[Any, Any], envs: Mapping[Hashable, Environment]) -> dict[Hashable, Any]:
    """`given`, which has values for some of the environments, in the order of `envs`."""
    if None in envs:
        raise TypeError(f"{name} can be a dictionary only if env is one too, got {reprlib.repr(given)}")
    places = selection.places(f"each key of {name}", [grid.label_of(key) for key in given], list(envs))
    values = dict(zip(places, given.values(), strict=True))
    return {label: values[place] for place, label in enumerate(envs) if place in values}


def _learners(learners: Contenders, envs: Mapping[Hashable, Environment]) -> dict[str, dict[Hashable, Learner]]:
    if not isinstance(learners, Mapping) or not learners:
        return {name: dict.fromkeys(envs, x) for name, x in arguments.named(learners).items()}  # type: ignore[arg-type]
    played = {}
    for name, given in learners.items():
        own = _by_env(f"learners[{name!r}]", given, envs) if isinstance(given, Mapping) else dict.fromkeys(envs, given)
        if not own:
            raise ValueError(f"learners[{name!r}] must have a learner for one or more of {list(envs)}, got none")
        played[name] = {label: arguments.named({name: learner})[name] for label, learner in own.items()}
    if idle := [label for label in envs if not any(label in own for own in played.values())]:
        raise ValueError(f"each environment needs a learner, but no entry of learners has one for {idle}")
    return played
