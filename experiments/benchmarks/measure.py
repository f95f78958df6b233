"""Timing a workload's programs in turns on one core, so that a drift in the machine's speed meets them all."""

import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from timing import c_baseline

from benchmarks.install import Peers
from benchmarks.rows import Row
from benchmarks.workloads import GPU_ROUNDS, GPU_RUNS, GROUPS, ROUNDS, Entry, Job, Workload

CORES = sorted(os.sched_getaffinity(0))
# A cache on disk would make cold calls warm.
ANY_BACKEND = {
    "JAXBANDIT_CACHE": "off",
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
CPU_ONLY = {**ANY_BACKEND, "JAX_PLATFORMS": "cpu"}
_TURN_SECONDS = 0.2
_SAVE_DIGITS = (
    "import sys, numpy, sklearn.datasets as s; d = s.load_digits(); numpy.savez(sys.argv[1], x=d.data, y=d.target)"
)


@contextlib.contextmanager
def pinned(cores: Sequence[int]) -> Iterator[None]:
    """Processes started inside keep to `cores`."""
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


class _Worker(contextlib.AbstractContextManager):
    """A waiting `benchmarks.worker`, which fills in `row`. It starts at its first call, which is the cold one."""

    def __init__(self, row: Row, command: list[str], variables: dict[str, str]) -> None:
        self.row, self.command, self.variables = row, command, variables
        self.stack = contextlib.ExitStack()

    def __exit__(self, *error: object) -> None:
        self.stack.close()

    def cold(self) -> None:
        self.log = self.stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log, "bufsize": 0}
        with pinned(CORES[-self.row.cores :]):
            process = subprocess.Popen(
                self.command, cwd=Path(__file__).parents[1], env=os.environ | self.variables, **pipes
            )
        self.process = self.stack.enter_context(process)
        self.stack.callback(process.kill)
        if reply := self._call():
            self.row.cold, self.row.megabytes = reply["wall"], reply["megabytes"]
            self.row.mean, self.row.sd = reply["mean"], reply["sd"]

    def warm(self) -> None:
        if reply := self._call():
            self.row.cpu.append(reply["cpu"])
            self.row.wall.append(reply["wall"])

    def _call(self) -> dict[str, float] | None:
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        if line := self.process.stdout.readline():
            return json.loads(line)
        status = self.process.wait()
        self.log.seek(0)
        log = self.log.read().strip() or f"exit status {status}"
        print(log, file=sys.stderr)
        self.row.problem = f"failed: {log.splitlines()[-1]}"
        return None


@dataclasses.dataclass
class _C:
    """`baseline.c`, which times itself and has nothing to warm up."""

    row: Row
    learner: str

    def cold(self) -> None:
        if not shutil.which("gcc"):
            self.row.problem = "missing: no gcc"

    def warm(self) -> None:
        row = self.row
        with pinned(CORES[-1:]):
            run = c_baseline(self.learner, row.runs, *[row.rounds, GROUPS, 1] * (self.learner == "pacbayes"))
        row.cpu.append(run.nanoseconds * row.runs * row.rounds / 1e9)
        row.mean, row.sd = run.regret, run.error * row.runs**0.5


@dataclasses.dataclass(frozen=True)
class Bench:
    """Each program takes up to `repeats` warm turns: fewer, but two at least, if the turns outlast `seconds`."""

    folder: Path
    peers: Peers
    repeats: int
    seconds: float
    scale: float

    def on_cpu(self, workload: Workload) -> list[Row]:
        entries = [entry for entry in workload.entries if entry.role != "all cores" or len(CORES) > 1]
        return self._in_turns(workload, entries, ROUNDS[workload.world])

    def against(self, workload: Workload, earlier: Path) -> list[tuple[Row, Row]]:
        """Each of our own rows, from the package in `earlier` and from this one."""
        ours = [entry for entry in workload.entries if entry.maker.startswith("ours.")]
        both = [each for entry in ours for each in (entry._replace(path=str(earlier)), entry)]
        rows = self._in_turns(workload, both, ROUNDS[workload.world])
        return list(zip(rows[::2], rows[1::2], strict=True))

    def on_gpu(self, workload: Workload) -> list[Row]:
        """One width at a time, so that they do not share the device's memory."""
        entries = [Entry("jaxbandit, GPU", "gpu", "ours.built_in", runs) for runs in GPU_RUNS]
        return [row for entry in entries for row in self._in_turns(workload, [entry], GPU_ROUNDS)]

    def gpu_name(self) -> str:
        """The GPU that JAX would use, or nothing."""
        code = "import jax; device = jax.devices()[0]; print(device.device_kind * (device.platform == 'gpu'))"
        return subprocess.check_output([sys.executable, "-c", code], env=os.environ | ANY_BACKEND, text=True).strip()

    def _program(self, workload: Workload, entry: Entry, rounds: int, stack: contextlib.ExitStack) -> _Worker | _C:
        runs = max(2, round(entry.runs * self.scale))
        cores = len(CORES) if entry.role in ("all cores", "gpu") else 1
        row = Row(workload.name, entry.label, entry.role, cores, runs, rounds, entry.differs)
        if entry.role == "c":
            return _C(row, workload.learner)
        if entry.package and entry.package in self.peers.missing:
            row.problem = f"missing: {self.peers.missing[entry.package]}"
        job = Job(workload.world, workload.learner, runs, rounds, str(self.folder))
        python = str(self.peers.python) if entry.package else sys.executable
        command = [python, "-m", "benchmarks.worker", entry.maker, json.dumps(job)]
        variables = (ANY_BACKEND if entry.role == "gpu" else CPU_ONLY) | (
            {"PYTHONPATH": entry.path} if entry.path else {}
        )
        return stack.enter_context(_Worker(row, command, variables))

    def _in_turns(self, workload: Workload, entries: Sequence[Entry], rounds: int) -> list[Row]:
        digits = self.folder / "digits.npz"
        if workload.world == "digits" and not digits.exists():  # saved apart, so scikit-learn is in no one's memory
            subprocess.run([sys.executable, "-c", _SAVE_DIGITS, digits], check=True)
        with contextlib.ExitStack() as stack:
            programs = [self._program(workload, entry, rounds, stack) for entry in entries]
            for program in programs:
                if not program.row.problem:
                    program.cold()
            deadline = time.perf_counter() + self.seconds
            for turn in range(self.repeats):
                if turn >= 2 and time.perf_counter() > deadline:
                    break
                for program in programs:
                    end = time.perf_counter() + _TURN_SECONDS
                    while not program.row.problem and time.perf_counter() < end:
                        program.warm()
        rows = [program.row for program in programs]
        return [Row(*dataclasses.astuple(row)[:8]) if row.problem else row for row in rows]
