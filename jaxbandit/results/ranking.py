"""The rule for every ranking: runs are ranked only by a variable that means the same in all of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxbandit.core import checks
from jaxbandit.results import dimensions

REACTS = "env_reacts"
"""The variable that is 1 for a run whose environment reacts to the learner. Only results with such runs have it."""

_BETTER = {"regret": "lower", "reward": "higher", "optimal": "higher"}
# The metrics are listed for results whose config does not describe them, such as old files and joined results.
_NEEDS_SAME = {
    **dict.fromkeys(("regret", "optimal", "realized_regret", "weak_regret"), ("rounds", "means")),
    **dict.fromkeys(("error", "simple_regret"), ("means",)),
    **dict.fromkeys(("stopping_time", "stopped", "length", "ended"), ()),
}


def default_variable(reacts: bool) -> str:
    """The variable to use if the user names none."""
    return "reward" if reacts else "regret"


def declared_direction(name: str, config: dimensions.Config) -> str | None:
    """Whether the variable `name` declares that `"lower"` or `"higher"` values are good."""
    return (_BETTER | config.get("better", {})).get(name)


def direction(name: str, better: str | None, config: dimensions.Config) -> str:
    """`better` if it is given, and otherwise the direction that the variable `name` declares."""
    if better is None:
        better = declared_direction(name, config)
    if better is None:
        raise ValueError(f"say which values of {name!r} are good: pass better='lower' or better='higher'")
    return checks.choice("better", better, ["lower", "higher"])


def reactions(regret: NDArray[np.number], reacts: NDArray[np.bool_]) -> dict[str, NDArray[np.float64]]:
    """The variable `REACTS`, if any run has it. `reacts` must broadcast to the shape of the records of `regret`."""
    return {REACTS: np.where(np.isnan(regret), np.nan, reacts)} if reacts.any() else {}


def played(t: ArrayLike, recorded: Callable[[str], NDArray[np.number]]) -> NDArray[np.float64]:
    """The rounds that runs had played by round `t`. `recorded` gives a variable by name, or NaN if there is none."""
    return np.where(recorded("stopped") == 1, recorded("stopping_time"), t).astype(float)


class Rule(NamedTuple):
    """What runs must share to be ranked by a variable.

    Attributes:
        variable: Its name.
        needs_same: Some of `"rounds"` and `"means"`, as in `Metric.needs_same`.
        is_metric: Whether it is a metric, whose author can declare `needs_same`.
        is_time: Whether it is a stopping time, which is only a lower bound until the run stops.
    """

    variable: str
    needs_same: Sequence[str]
    is_metric: bool
    is_time: bool

    @classmethod
    def of(cls, variable: str, config: dimensions.Config) -> Self:
        """The rule for a variable of a result. Any variable that declares nothing may be a total."""
        declared = config.get("needs_same", {})
        needs = declared.get(variable, _NEEDS_SAME.get(variable, ("rounds",)))
        return cls(variable, needs, variable in declared, variable == "stopping_time")

    def check_means(self, reacts: ArrayLike) -> None:
        """Raise if any of the competing runs `reacts`, and the variable is measured against the means."""
        if "means" in self.needs_same and np.any(reacts):
            raise ValueError(
                f"cannot rank by {self.variable!r}: the environment reacts to the learner's actions, so each run is "
                "measured against its own means, and a worse policy can look better. Rank by variable='reward'."
                + self._declare("is not measured against the best arm", "means")
            )

    def check_rounds(self, rounds: NDArray[np.float64]) -> None:
        """Raise if the variable is a total, and the competing runs along the first axis differ in their `rounds`."""
        if "rounds" in self.needs_same and len(rounds) > 1 and (rounds != rounds[0]).any():
            raise ValueError(
                f"cannot rank by {self.variable!r}: these runs played different numbers of rounds, because they "
                "stopped early or have different horizons. Rank by variable='stopping_time', 'error' or "
                "'simple_regret', or take a round that they all played, with result.sel(t=...) or a shorter horizon."
                + self._declare("is not a total over the rounds", "rounds")
            )

    def _declare(self, case: str, need: str) -> str:
        if not self.is_metric or self.variable in _NEEDS_SAME:
            return ""
        rest = tuple(other for other in self.needs_same if other != need)
        return f" If you wrote this metric and it {case}, give its class needs_same = {rest!r}."


class Runs(NamedTuple):
    """How some runs ended. Each array has a row per case, and a column per seed."""

    rounds: NDArray[np.float64]
    reacts: NDArray[np.bool_]
    unstopped: NDArray[np.bool_]

    @classmethod
    def of(cls, t: ArrayLike, recorded: Callable[[str], NDArray[np.number]]) -> Self:
        """The arguments are as for `played`."""
        return cls(played(t, recorded), recorded(REACTS) == 1, recorded("stopped") == 0)

    def check(self, rule: Rule, rows: Sequence[int], means: NDArray[np.float64]) -> None:
        """Raise unless `rows`, whose mean values are `means`, can be ranked against each other."""
        if len(rows) < 2:
            return
        rule.check_means(self.reacts[rows])
        rule.check_rounds(self.rounds[rows])
        # The means of the slower rows may be too low as well, but that cannot change which row is the fastest.
        if rule.is_time and (left := self.unstopped[rows[int(means.argmin())]]).any():
            raise ValueError(
                f"cannot rank by {rule.variable!r}: {left.sum():,} of the {left.size:,} runs with the lowest mean had "
                "not stopped, so that mean is only a lower bound. Use a longer horizon, or rank by variable='stopped'."
            )
