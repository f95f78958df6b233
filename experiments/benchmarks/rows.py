"""The measurements of one program on one workload."""

import dataclasses
import math

from benchmarks.spread import Spread
from benchmarks.workloads import Role


@dataclasses.dataclass
class Row:
    """`cpu` and `wall` hold the seconds of each warm call, and `cold` the wall seconds of the first call."""

    workload: str
    program: str
    role: Role
    cores: int
    runs: int = 0
    rounds: int = 0
    differs: str = ""
    earlier: bool = False  # whether jaxbandit comes from an earlier commit
    problem: str = ""  # "missing: why" or "failed: why"; such a row has no times
    cpu: list[float] = dataclasses.field(default_factory=list)
    wall: list[float] = dataclasses.field(default_factory=list)
    cold: float = math.nan
    cold_cpu: float = math.nan
    megabytes: float = math.nan
    mean: float = math.nan
    sd: float = math.nan

    def _per_round(self, seconds: list[float]) -> list[float]:
        return [each * 1e9 / (self.runs * self.rounds) for each in seconds]

    @property
    def cpu_ns(self) -> list[float]:
        return self._per_round(self.cpu)

    @property
    def wall_ns(self) -> list[float]:
        return self._per_round(self.wall)

    @property
    def median_ns(self) -> float:
        """CPU time per round, or NaN."""
        return Spread.of(self.cpu_ns).median

    @property
    def failed(self) -> bool:
        return self.problem.startswith("failed")

    @property
    def error(self) -> float:
        """The standard error of `mean`."""
        return self.sd / math.sqrt(self.runs) if self.runs else math.nan

    def result(self, digits: int = 1) -> str:
        """The mean, with its standard error if there are several runs."""
        if self.problem:
            return ""
        return f"{self.mean:,.{digits}f}" + f" ± {self.error:.{digits}f}" * (self.runs > 1)

    def disagrees_with(self, ours: "Row") -> bool:
        """Whether the results are over four standard errors apart. A few runs give no spread, so both use ours."""
        return abs(self.mean - ours.mean) > 4 * ours.sd * math.sqrt(1 / self.runs + 1 / ours.runs)
