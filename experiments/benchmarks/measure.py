"""Timing programs alternately on one core, so that a drift in the machine's speed affects them all."""

import contextlib
import dataclasses
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from timing import checkout

from benchmarks.install import Peers
from benchmarks.programs import ANY_BACKEND, CORES, CPU_ONLY, ON_GPU, Program, ProgramError, Worker, in_c
from benchmarks.rows import Row
from benchmarks.workloads import FEW_REPEATS, GPU_ROUNDS, GPU_RUNS, RELEASE, ROUNDS, Entry, Job, Workload, job_of

_TURN_SECONDS = 0.2
_LACKING = ("failed: AttributeError", "failed: ImportError", "failed: TypeError")  # a name or an argument
_SAVE_DIGITS = (
    "import sys, numpy, sklearn.datasets as s; d = s.load_digits(); numpy.savez(sys.argv[1], x=d.data, y=d.target)"
)


class Player(NamedTuple):
    """A program with its job, and the row that its measurements go to."""

    row: Row
    program: Program
    job: Job
    warms: bool = True  # whether a first call prepares the later ones

    def cold(self) -> None:
        reply = self.program(self.job)
        if self.row.role != "c":
            self.row.cold, self.row.cold_cpu, self.row.megabytes = reply.wall, reply.cpu, reply.megabytes

    def repeat(self, seconds: float) -> None:
        """The median of the calls that start within `seconds`, or of one."""
        end = time.perf_counter() + seconds
        replies = [self.program(self.job)]
        while time.perf_counter() < end:
            replies.append(self.program(self.job))
        self.row.cpu.append(statistics.median(reply.cpu for reply in replies))
        self.row.wall.append(statistics.median(reply.wall for reply in replies))
        self.row.mean, self.row.sd = replies[0].mean, replies[0].sd
        if self.job.env == "best-arm":  # the rounds played, not the horizon
            self.row.rounds = round(self.row.mean)


@contextlib.contextmanager
def reported(row: Row) -> Iterator[None]:
    """A program that cannot run leaves the reason in its row, and no times."""
    try:
        yield
    except ProgramError as error:
        row.problem, row.cpu, row.wall = str(error), [], []
        if row.earlier and row.problem.startswith(_LACKING):
            row.problem = row.problem.replace("failed", "missing", 1)
        elif error.log:
            print(error.log, file=sys.stderr)


def in_turns(players: Sequence[Player], repeats: int, seconds: float = 0) -> None:
    for player in list(players) * repeats:
        if not player.row.problem:
            with reported(player.row):
                player.repeat(seconds)


@dataclasses.dataclass(frozen=True)
class Bench:
    """Each program is timed `repeats` times on `scale` of its work. `commit` is the earlier version to compare."""

    folder: Path
    repeats: int
    scale: float = 1
    commit: str = RELEASE
    peers: Peers | None = None

    def scaled(self, size: int) -> int:
        return max(2, round(size * self.scale))

    @property
    def few(self) -> int:
        return min(self.repeats, FEW_REPEATS)

    @property
    def earlier(self) -> dict[str, str]:
        """The variables with which a worker imports the package as it was at `commit`."""
        return {"PYTHONPATH": str(checkout(self.commit))}

    def on_cpu(self, workload: Workload) -> list[Row]:
        entries = [entry for entry in workload.entries if entry.role != "all cores" or len(CORES) > 1]
        return self.rows(workload, entries, ROUNDS[workload.env])

    def on_gpu(self, workload: Workload) -> list[Row]:
        """All the CPU's cores, and then one width at a time, so that they do not share the device's memory."""
        entries = [Entry("jaxbandit", "all cores", "ours.built_in", GPU_RUNS[0])]
        entries += [Entry("jaxbandit, GPU", "gpu", "ours.built_in", runs) for runs in GPU_RUNS]
        return [row for entry in entries for row in self.rows(workload, [entry], GPU_ROUNDS)]

    def player(self, name: str, entry: Entry, job: Job, program: Callable[..., Program]) -> Player:
        """`program` takes a maker and the arguments of `Worker`."""
        digits, job = self.folder / "digits.npz", job._replace(folder=str(self.folder))
        if job.env == "digits" and not digits.exists():  # saved apart, so scikit-learn is in no one's memory
            subprocess.run([sys.executable, "-c", _SAVE_DIGITS, digits], check=True)
        cores = len(CORES) if entry.role in ("all cores", "gpu") else 1
        label = f"{entry.label} at {self.commit}" if entry.earlier else entry.label
        row = Row(name, label, entry.role, cores, job.runs, job.rounds, entry.differs, entry.earlier)
        if entry.role == "c":
            return Player(row, in_c, job)
        if entry.package and entry.package in self.peers.missing:
            row.problem = f"missing: {self.peers.missing[entry.package]}"
        python = self.peers.python if entry.package else sys.executable
        backend = ANY_BACKEND | ON_GPU if entry.role == "gpu" else CPU_ONLY
        variables = backend | (self.earlier if entry.earlier else {})
        return Player(row, program(entry.maker, cores, variables, python), job)

    def play(self, players: Sequence[Player], patience: float = math.inf) -> list[Row]:
        """A first call of each, and then the repetitions: only a few, if those take over `patience` CPU seconds."""
        for player in players:
            if player.warms and not player.row.problem:
                with reported(player.row):
                    player.cold()
        in_turns(players, self.few, _TURN_SECONDS)
        if sum(sum(player.row.cpu) for player in players) <= patience:
            in_turns(players, self.repeats - self.few, _TURN_SECONDS)
        return [player.row for player in players]

    def rows(self, workload: Workload, entries: Sequence[Entry], rounds: int) -> list[Row]:
        """Each entry in a process of its own."""
        with contextlib.ExitStack() as stack:

            def program(maker: str, *worker: object) -> Program:
                return stack.enter_context(Worker(*worker)).program(maker)

            def player(entry: Entry) -> Player:
                job = job_of(workload.env, workload.learner, self.scaled(entry.runs), rounds)
                return self.player(workload.name, entry, job, program)

            return self.play(list(map(player, entries)))
