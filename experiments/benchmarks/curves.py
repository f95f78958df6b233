"""How the cost per round grows with the arms, the features, the contexts and the seeds."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

from benchmarks.measure import Bench, Player, in_turns, reported
from benchmarks.programs import CPU_ONLY, IN_C, Program, Worker, in_c
from benchmarks.rows import Row
from benchmarks.spread import Spread, ratio
from benchmarks.tables import section, table, verdict
from benchmarks.workloads import ROUNDS, TITLES, Job, Reply, job_of

SHORT = 64
FEW_SEEDS = 10
_CALL_SECONDS = 0.1
_SEEDS = 64
_TABLE_ROUNDS = 2**20  # fewer would not visit the largest table, and would be lost in the time to make it
_C_RUNS = 16  # C plays one run at a time, so more would cost it the same per round

_METHOD = f"""\
CPU nanoseconds per round on one core, after compilation. The points of a curve and C alternate, and each ratio is
within one repetition. Each point plays enough rounds to last {_CALL_SECONDS} s or more, so compare regrets only
within a line.
C plays the same rounds, on at most {_C_RUNS} seeds. Its UCB1 tries new arms in order, so its regret differs while there
are fewer rounds than arms. PAC-Bayes plays Seldin's three-group problem. So does UCB1 on the curves of contexts, where
there are four arms and one UCB1 per context.

A time is the difference between the horizon shown and one of {SHORT} rounds (for one seed, a quarter as long), with
only the last round recorded. That leaves out the one-off costs of a call, such as making a table of contexts; C does
not count clearing its table either.
The exception is the curves of seeds up to {FEW_SEEDS}: there a time is that of a whole call with default arguments."""


class Axis(NamedTuple):
    """The target is a cost per `size ** power` of at most `most` times that at `base`; without one, against C."""

    name: str
    field: str
    sizes: tuple[int, ...]
    most: float
    heading: str = ""
    base: int | None = None
    power: int = 0


ARMS = Axis("arms", "arms", (10, 30, 33, 64, 100, 300, 1_000), 1.7, "Cost per arm", 30, 1)
FEATURES = Axis("features", "features", (10, 11, 16, 20, 32, 33, 64), 1.7, "Cost per squared feature", 10, 2)
CONTEXTS = Axis("contexts", "contexts", (2_000, 30_000, 1_000_000), 10, "Cost", 2_000)
SEEDS = Axis("seeds", "runs", (1, 10, 32, 100, 256), 2)


class Curve(NamedTuple):
    axis: Axis
    job: Job

    @property
    def title(self) -> str:
        return TITLES[self.job.learner] + f", seeds: {self.job.runs}" * (self.axis == CONTEXTS)

    @property
    def names(self) -> set[str]:
        """What selects it on the command line."""
        return {group + learner for group in ("curves", self.axis.name) for learner in ("", f":{self.job.learner}")}


class Point(NamedTuple):
    """`c` is an empty row where `baseline.c` lacks the learner."""

    ours: Row
    c: Row


def _job(learner: str) -> Job:
    linear = learner in ("linucb", "linthompson", "squarecb")
    return job_of("linear" if linear else "seldin" if learner == "pacbayes" else "bernoulli", learner, _SEEDS, 0)


_FAMILIES = ("ucb1", "greedy", "exp3", "klucb", "thompson", "gaussian", "gradient", "window", "pacbayes", "linucb")
CURVES = (
    *(Curve(ARMS, _job(learner)) for learner in _FAMILIES),
    *(Curve(FEATURES, _job(learner)) for learner in ("linucb", "linthompson", "squarecb")),
    *(
        Curve(CONTEXTS, Job("seldin", learner, seeds, 0, arms=4))
        for learner in ("ucb1", "pacbayes")
        for seeds in (1, 10, 32)
    ),
    *(Curve(SEEDS, _job(learner)) for learner in IN_C),
)


def without_setup(program: Program, job: Job) -> Reply:
    """The time of `job`'s rounds alone, from the difference between two horizons."""
    # A short job of one seed is padded to a wider batch, which takes longer to set up than the long job does.
    fewer = max(SHORT, job.rounds // 4) if job.runs == 1 else SHORT
    short, long = program(job._replace(rounds=fewer)), program(job)
    return long._replace(cpu=(long.cpu - short.cpu) * job.rounds / (job.rounds - fewer))


def long_enough(program: Program, job: Job, seconds: float, setup: float = 0) -> Job:
    """`job` with its rounds doubled until they take `seconds` more than `setup`, the seconds of a short call."""
    seconds = max(seconds, setup / 2)  # or the noise in the setup would hide the rounds
    while (spent := program(job).cpu - setup) < seconds:
        doublings = math.ceil(math.log2(seconds / max(spent, seconds / 8)))
        job = job._replace(rounds=job.rounds * 2**doublings)
    return job


def _players(curve: Curve, size: int, worker: Program, seconds: float) -> tuple[Player, Player]:
    job, program = curve.job._replace(**{curve.axis.field: size}), worker
    ours = Row(curve.title, "jaxbandit", "ours", 1, job.runs)
    with reported(ours):
        if curve.axis == SEEDS and size <= FEW_SEEDS:
            job = job._replace(rounds=ROUNDS[job.env])
            worker(job)
            job = long_enough(worker, job, seconds)
        else:
            job, program = job._replace(rounds=SHORT, last_only=True), functools.partial(without_setup, worker)
            least = _TABLE_ROUNDS if curve.axis == CONTEXTS else 4 * SHORT
            _compiling, warm = worker(job), worker(job)
            job = long_enough(worker, job._replace(rounds=least), seconds, warm.cpu)
    ours.rounds = job.rounds
    c = Row(curve.title, "C", "c", 1, min(job.runs, _C_RUNS), job.rounds)
    if ours.problem or job.learner not in IN_C:
        c.problem = "missing: not run"
    return Player(ours, program, job), Player(c, in_c, job._replace(runs=c.runs))


def measure(bench: Bench, curve: Curve) -> dict[int, Point]:
    """One process plays all the sizes, to spare the imports."""
    with Worker(1, CPU_ONLY) as worker:
        ours, seconds = worker.program("ours.built_in"), _CALL_SECONDS * bench.scale
        pairs = {size: _players(curve, size, ours, seconds) for size in curve.axis.sizes}
        in_turns([player for pair in pairs.values() for player in pair], bench.repeats)
    return {size: Point(ours.row, c.row) for size, (ours, c) in pairs.items()}


def lines(curve: Curve, points: Mapping[int, Point]) -> list[list[object]]:
    axis, found = curve.axis, []
    for size, (ours, c) in points.items():
        few = axis == SEEDS and size == FEW_SEEDS
        ratios = [verdict(ratio(ours.cpu_ns, c.cpu_ns), most=axis.most if few else None)]
        if axis.base:
            growth = ratio(ours.cpu_ns, points[axis.base].ours.cpu_ns, (axis.base / size) ** axis.power)
            ratios.append("1" if size == axis.base else verdict(growth, most=axis.most if size > axis.base else None))
        times, regrets = [Spread.of(row.cpu_ns) for row in (ours, c)], [ours.problem or ours.result(), c.result()]
        found.append([curve.title * (not found), f"{size:,}", *times, *ratios, f"{ours.rounds:,}", *regrets])
    return found


def markdown(measured: Mapping[Curve, Mapping[int, Point]]) -> str:
    parts: list[str] = []
    for axis in dict.fromkeys(curve.axis for curve in measured):
        own = [line for curve, points in measured.items() if curve.axis == axis for line in lines(curve, points)]
        name, growth = axis.name.capitalize(), f"{axis.heading} against {axis.base:,}|" if axis.base else ""
        header = f"Learner|{name}|jaxbandit, ns|C, ns|Time against C|{growth}Rounds|Regret|Regret in C"
        parts += [f"### {name}" + f", on {_SEEDS} seeds" * (axis in (ARMS, FEATURES)), table(header, own)]
    return section("Cost by size", _METHOD, *parts)
