"""Time every workload on this checkout and on an earlier commit, in turns on the same cores.

python experiments/benchmark_against.py COMMIT [--only WORKLOAD ...]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks import measure
from benchmarks.workloads import WORKLOADS
from timing import checkout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    print(
        "| Workload | Program | Cores | Then, ns | Now, ns | Ratio | Cold then, s | Cold now, s | Result then | Now |"
    )
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as folder:
        bench = measure.Bench(Path(folder), None, options.repeats, seconds=30, scale=1)
        earlier = checkout(options.commit)
        for name in options.only:
            for then, now in bench.against(WORKLOADS[name], earlier):
                ns = [statistics.median(row.wall) * 1e9 / (row.runs * row.rounds) for row in (then, now)]
                print(
                    f"| {name} | {now.program} | {now.cores} | {ns[0]:,.1f} | {ns[1]:,.1f} | {ns[1] / ns[0]:.2f} | "
                    f"{then.cold:.2f} | {now.cold:.2f} | {then.mean:.5g} | {now.mean:.5g} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
