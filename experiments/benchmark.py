"""Measure jaxbandit's speed on the CPU. Needs gcc, git, scikit-learn and an idle Linux machine.

python experiments/benchmark.py [--out FOLDER] [--only NAME ...]

Each part prints its Markdown and writes it to PART.md. The names for --only are:

targets    each target of speed, with its verdict. For some: {targets}
workloads  `simulate` beside other libraries, NumPy and C. The first run installs the peers in `.venv-peers`.
           For one workload: {workloads}
readme     the README's first example as a whole process
waiting    first calls, a second process and other numbers of seeds, against an earlier commit
reproduce  the `jaxbandit reproduce` commands against C
scaling    long horizons, many runs and a store
curves     the cost per round by size. For one axis: arms, features, contexts, seeds.
           For one learner, add its name, as in arms:ucb1 or curves:ucb1. The learners: {learners}
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import comparisons, curves, install, processes, report, scaling, waiting
from benchmarks.cases import CASES
from benchmarks.measure import Bench
from benchmarks.options import parsed
from benchmarks.workloads import WORKLOADS

TABLES = {
    "readme": processes.first_example,
    "waiting": waiting.markdown,
    "reproduce": processes.reproduce,
    "scaling": scaling.markdown,
}
PARTS = ["targets", "workloads", *TABLES, "curves"]


def arguments() -> argparse.Namespace:
    names = sorted({*PARTS, *WORKLOADS}.union(*(each.names for each in (*curves.CURVES, *CASES))))
    learners = dict.fromkeys(curve.job.learner for curve in curves.CURVES)
    description = __doc__.format(
        targets=", ".join(dict.fromkeys(case.name.split(":")[0] for case in CASES)),
        workloads=", ".join(WORKLOADS),
        learners=", ".join(learners),
    )
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("figures"), help="the folder to write to (default: figures)")
    parser.add_argument("--only", nargs="+", choices=names, default=PARTS, metavar="NAME", help="see above")
    parser.add_argument("--commit", default=Bench.commit, help="the version to compare with (default: %(default)s)")
    parser.add_argument("--peer-python", default=sys.executable, help="the Python, 3.11 or 3.12, for a new .venv-peers")
    return parsed(parser)


def main() -> int:
    options = arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    only = set(options.only)
    chosen = [workload for name, workload in WORKLOADS.items() if only & {"workloads", name}]
    peers = install.peers({entry.package for w in chosen for entry in w.entries if entry.package}, options.peer_python)
    began, rows, measured = time.perf_counter(), [], {}

    def announce(title: str) -> None:
        print(f"{time.perf_counter() - began:4.0f} s  {title}", file=sys.stderr, flush=True)

    def publish(part: str, text: str) -> None:
        report.publish(options.out / f"{part}.md", text, bench)

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.repeats, options.scale, options.commit, peers)
        if pairs := comparisons.measure(bench, [case for case in CASES if only & case.names], announce):
            publish("targets", comparisons.targets(pairs))
        for workload in chosen:
            announce(workload.title)
            rows += bench.on_cpu(workload)
        if rows:
            publish("workloads", report.markdown(rows, peers))
            report.write_csv(rows, options.out / "workloads.csv")
        for part, markdown in TABLES.items():
            if part in only:
                announce(part)
                publish(part, markdown(bench))
        for curve in curves.CURVES:
            if only & curve.names:
                announce(f"{curve.axis.name}: {curve.title}")
                measured[curve] = curves.measure(bench, curve)
        if measured:
            publish("curves", curves.markdown(measured))

    from benchmarks import chart  # late: a child's peak memory starts from its parent's

    if rows:
        chart.draw(rows, options.out / "benchmark.png")
    if measured:
        chart.draw_curves(measured, options.out / "curves.png")
    announce("done")
    rows += [row for points in measured.values() for point in points.values() for row in point]
    rows += [row for pair in pairs.values() for row in pair]
    return int(any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
