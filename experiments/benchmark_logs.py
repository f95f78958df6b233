"""Reading and evaluating a log of 20 arms, against `pandas.read_csv` alone, at two sizes.

Run: python experiments/benchmark_logs.py [ROWS]
The targets are at most 5 times the time of `read_csv`, and at most 12 times the time for ten times the rows.
"""

import statistics
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.logs import ARMS, NUMBERS, decisions

from jaxbandit import data, offline

CONTEXTS = {"no context": [], "one category": ["segment"], "five numbers": NUMBERS}


def seconds(path: Path, context: list[str]) -> list[float]:
    """The median CPU time of five runs: `read_csv` alone, reading a log, and reading and evaluating it."""
    target = np.full(ARMS, 1 / ARMS)
    jobs = [
        lambda: pd.read_csv(path),
        lambda: data.log(path, context=context),
        lambda: offline.evaluate(data.log(path, context=context), target),
    ]
    return [statistics.median(timeit.repeat(job, timer=time.process_time, number=1, repeat=5)) for job in jobs]


def main(rows: int) -> None:
    frame = decisions(rows)
    print(f"{rows:,} rows: time as a multiple of read_csv's, and (as a multiple of a tenth of the rows')")
    print(f"{'log':<14}{'read_csv':>10}{'read':>14}{'and evaluate':>14}")
    with tempfile.TemporaryDirectory() as folder:
        for name, context in CONTEXTS.items():
            path, times = Path(folder) / "log.csv", []
            for length in (rows // 10, rows):
                frame[[*context, "action", "reward", "propensity"]][:length].to_csv(path, index=False)
                times.append(seconds(path, context))
            (_, *tenths), (alone, *wholes) = times
            ratios = (f"{whole / alone:.1f} ({whole / tenth:.1f})" for tenth, whole in zip(tenths, wholes, strict=True))
            print(f"{name:<14}{alone:>9.3f}s" + "".join(f"{ratio:>14}" for ratio in ratios))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
