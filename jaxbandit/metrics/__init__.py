"""The built-in metrics.

You can ask for each one by its name, as in `jb.simulate(..., metrics=["pulls", "error"])`. To write your own, subclass
`jb.Metric`.
"""

from jaxbandit.metrics.counts import ArmReward, Pulls, Switches
from jaxbandit.metrics.identification import Ended, Error, Length, SimpleRegret, Stopped, StoppingTime
from jaxbandit.metrics.regrets import RealizedRegret, WeakRegret

__all__ = [
    "ArmReward",
    "Ended",
    "Error",
    "Length",
    "Pulls",
    "RealizedRegret",
    "SimpleRegret",
    "Stopped",
    "StoppingTime",
    "Switches",
    "WeakRegret",
]

BY_NAME = {
    "pulls": Pulls(),
    "arm_reward": ArmReward(),
    "switches": Switches(),
    "error": Error(),
    "simple_regret": SimpleRegret(),
    "stopping_time": StoppingTime(),
    "stopped": Stopped(),
    "ended": Ended(),
    "length": Length(),
    "realized_regret": RealizedRegret(),
    "weak_regret": WeakRegret(),
}
