"""What the benchmarks share: the C baseline, and the cost of a whole process."""

import atexit
import functools
import os
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class CRun(NamedTuple):
    regret: float
    error: float
    nanoseconds: float


@functools.cache
def c_program(**sizes: int) -> Path:
    """`baseline.c`, compiled for this processor and these sizes."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    source, program = Path(__file__).with_name("baseline.c"), folder / "baseline"
    defined = [f"-D{name}={size}" for name, size in sizes.items()]
    subprocess.run(["gcc", "-O3", "-march=native", "-ffast-math", *defined, source, "-o", program, "-lm"], check=True)
    return program


def c_baseline(*args: object, **sizes: int) -> CRun:
    """Run the C baseline with the arguments and the sizes that its source lists."""
    return CRun(*map(float, subprocess.check_output([c_program(**sizes), *map(str, args)]).split()))


@functools.cache
def checkout(commit: str) -> Path:
    """A folder to put on PYTHONPATH, with the package as it was at `commit`."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    git = subprocess.run(["git", "archive", commit, "jaxbandit"], cwd=Path(__file__).parents[1], stdout=subprocess.PIPE)
    if git.returncode:
        raise SystemExit(f"Cannot compare with {commit!r}: it must be a commit of this clone that holds jaxbandit/.")
    subprocess.run(["tar", "-x", "-C", folder], input=git.stdout, check=True)
    return folder


def children_cpu() -> float:
    """The CPU seconds of all the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Cost(NamedTuple):
    seconds: float
    cpu: float
    gigabytes: float


def whole_process(command: Sequence[object], variables: dict[str, str]) -> Cost:
    """The wall time, CPU time and peak memory of a command, from start to exit, with `variables` in its environment."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
