"""A process that times calls. Each line of input is a maker and its `Job` in JSON, and gets a `Reply` or an error."""

import functools
import gc
import importlib
import json
import math
import os
import re
import sys
import time
import traceback
from pathlib import Path

import numpy as np

from benchmarks.workloads import Job, Reply, Timed


def peak_megabytes() -> float:
    """This process's own peak: `getrusage` would start from its parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


@functools.cache
def made(maker: str, job: Job) -> Timed:
    gc.freeze()  # what earlier jobs keep must not slow the collections of this one
    module, function = maker.split(".")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(job)


def measured(timed: Timed) -> Reply:
    arguments, before = timed.start(), timed.compilations()
    wall, cpu = time.perf_counter(), time.process_time()
    output = timed.run(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    megabytes, compilations = peak_megabytes(), timed.compilations() - before
    scores = np.asarray(timed.score(output), float)
    sd = scores.std(ddof=1) if scores.size > 1 else math.nan
    return Reply(wall, cpu, scores.mean(), sd, megabytes, compilations)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for a reply
    for maker, job in map(json.loads, sys.stdin):
        try:
            reply = measured(made(maker, Job(*job)))
        except Exception as error:  # the next job may well run
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0], "log": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
