"""The programs that are timed. Each is a function from a `Job` to a `Reply`."""

import contextlib
import functools
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from timing import c_baseline, children_cpu

from benchmarks.workloads import GROUPS, Job, Reply

CORES = sorted(os.sched_getaffinity(0))
SHARED_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# This tree, whichever jaxbandit is installed, and with its bytecode kept, as that of an installed package is.
_THIS_TREE = {"PYTHONPATH": str(Path(__file__).resolve().parents[2]), "PYTHONDONTWRITEBYTECODE": ""}
# A cache on disk would make cold calls warm.
ANY_BACKEND = {**SHARED_GPU, **_THIS_TREE, "JAXBANDIT_CACHE": "off", "JAX_ENABLE_COMPILATION_CACHE": "false"}
CPU_ONLY = {**ANY_BACKEND, "JAX_PLATFORMS": "cpu"}
ON_GPU = {"JAX_DEFAULT_DEVICE": "gpu"}  # otherwise jaxbandit plays a few runs on the CPU
IN_C = ("ucb1", "thompson", "linucb", "pacbayes")

Program = Callable[[Job], Reply]


class ProgramError(Exception):
    """Its message is "missing: why" or "failed: why", and `log` has the details."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@contextlib.contextmanager
def pinned(cores: Sequence[int]) -> Iterator[None]:
    """Processes started inside keep to `cores`."""
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


class Worker(contextlib.ExitStack):
    """A waiting `benchmarks.worker`. It starts at its first call, so that its imports disturb no other's time."""

    def __init__(self, cores: int, variables: dict[str, str], python: object = sys.executable) -> None:
        super().__init__()
        self.command = [str(python), "-m", "benchmarks.worker"]
        self.cores, self.variables, self.process = cores, variables, None

    def _start(self) -> None:
        self.log = self.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log, "bufsize": 0}
        with pinned(CORES[-self.cores :]):
            process = subprocess.Popen(
                self.command, cwd=Path(__file__).parents[1], env=os.environ | self.variables, **pipes
            )
        self.process = self.enter_context(process)
        # Without an error it ends by itself, as a user's process would, with its cache written.
        self.push(lambda error, *_: error and process.kill())

    def program(self, maker: str) -> Program:
        return functools.partial(self._call, maker)

    def _call(self, maker: str, job: Job) -> Reply:
        if not self.process:
            self._start()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{json.dumps([maker, job])}\n".encode())
        if line := self.process.stdout.readline():
            if isinstance(reply := json.loads(line), list):
                return Reply(*reply)
            raise ProgramError(f"failed: {reply['error']}", reply["log"])
        status = self.process.wait()
        self.log.seek(0)
        log = self.log.read().strip() or f"exit status {status}"
        self.process = None  # the next call starts another
        raise ProgramError(f"failed: {log.splitlines()[-1]}", log)


def _alone(cache: str, maker: str, cores: int, variables: dict[str, str], python: object, job: Job) -> Reply:
    with Worker(cores, variables | {"JAXBANDIT_CACHE": cache}, python) as worker:
        return worker.program(maker)(job)


def first_call(*arguments: object) -> Reply:
    """One call in a new process with an empty cache. The imports are not timed."""
    with tempfile.TemporaryDirectory() as cache:
        return _alone(cache, *arguments)


def second_process(cache: str, *arguments: object) -> Reply:
    """The CPU time of a whole process for one call, with its imports. The first such process fills `cache`."""
    before = children_cpu()
    return _alone(cache, *arguments)._replace(cpu=children_cpu() - before, wall=math.nan)


def in_c(job: Job, groups: int = GROUPS, shared: bool = True) -> Reply:
    """`baseline.c`, which measures its own CPU time."""
    if not shutil.which("gcc"):
        raise ProgramError("missing: no gcc")
    name = "contextual" if (job.env, job.learner) == ("seldin", "ucb1") else job.learner
    sizes = {"K": job.arms, "D": job.features, "STATES": job.contexts}
    with pinned(CORES[-1:]):
        run = c_baseline(name, job.runs, job.rounds, groups, int(shared), **sizes)
    seconds = run.nanoseconds * job.runs * job.rounds / 1e9
    return Reply(math.nan, seconds, run.regret, run.error * job.runs**0.5)


def gpu_name() -> str:
    """The GPU that JAX would use, or nothing."""
    code = "import jax; device = jax.devices()[0]; print(device.device_kind * (device.platform == 'gpu'))"
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | ANY_BACKEND, stdout=subprocess.PIPE, text=True)
    return done.stdout.strip()
