"""Measure jaxbandit's speed on the CPU. Needs gcc, git, the `test` extra and an idle Linux machine.

python experiments/benchmark.py [--out FOLDER] [--only NAME ...] [--commit COMMIT]

Each part prints its Markdown and writes it to PART.md. The first run that needs other libraries installs them in
`.venv-peers`. The exit status is 1 if a program failed, or if `interfaces` or `against` found something slower.
The names for --only are:

targets    each target of speed with its verdict, and then `reproduce`. For one row, give its name in the table, as in
           buffers:window:slates. For a group: {targets}
headline   the README's table
workloads  `simulate` beside other libraries, NumPy and C.
           For one workload: {workloads}
readme     the README's first example as a whole process
waiting    first calls, a second process and other numbers of seeds, against an earlier commit
reproduce  the `jaxbandit reproduce` commands against C
scaling    long horizons, many runs and a store
curves     the cost per round by size. For one axis: arms, features, contexts, seeds.
           For one learner, add its name, as in arms:ucb1 or curves:ucb1. The learners: {learners}

These parts run only if they are named. They compare the working tree with COMMIT:

interfaces every interface and kind of problem, in under ten minutes. For one: interfaces:sweep
against    every workload. For one: against:ucb1
"""

import argparse
import dataclasses
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks import comparisons, curves, install, processes, report, scaling, waiting
from benchmarks.cases import AGAINST, INTERFACES, TARGETS
from benchmarks.measure import Bench
from benchmarks.options import parsed
from benchmarks.workloads import HEADLINE, WORKLOADS

TABLES = {
    "readme": processes.first_example,
    "waiting": waiting.markdown,
    "reproduce": processes.reproduce,
    "scaling": scaling.markdown,
}
PARTS = ["targets", "headline", "workloads", *TABLES, "curves"]


def arguments() -> argparse.Namespace:
    names = sorted(
        {*PARTS, *WORKLOADS}.union(*(each.names for each in (*curves.CURVES, *TARGETS, *INTERFACES, *AGAINST)))
    )
    learners = dict.fromkeys(curve.job.learner for curve in curves.CURVES)
    description = __doc__.format(
        targets=", ".join(dict.fromkeys(case.name.split(":")[0] for case in TARGETS)),
        workloads=", ".join(WORKLOADS),
        learners=", ".join(learners),
    )
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("figures"), help="the folder to write to (default: figures)")
    parser.add_argument("--only", nargs="+", choices=names, default=PARTS, metavar="NAME", help="see above")
    parser.add_argument("--commit", default="main", help="see above (default: %(default)s)")
    parser.add_argument("--peer-python", default=sys.executable, help="the Python for a new .venv-peers")
    return parsed(parser)


def main() -> int:
    options = arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    only = set(options.only)
    chosen = [workload for name, workload in WORKLOADS.items() if only & {"workloads", name}]
    targets = [case for case in TARGETS if only & {"targets", *case.names}]
    if "targets" in only:
        only.add("reproduce")
    changes = [case for case in (*INTERFACES, *AGAINST) if only & case.names]
    headline = [WORKLOADS[name].among("ours", "peer", "scan", "c") for name in HEADLINE if "headline" in only]
    entries = [entry for workload in chosen + headline for entry in workload.entries]
    entries += [case.other.entry for case in targets]
    peers = install.peers({entry.package for entry in entries if entry.package}, options.peer_python)
    began, rows, measured, pairs = time.perf_counter(), [], {}, {}

    def announce(title: str) -> None:
        print(f"{time.perf_counter() - began:4.0f} s  {title}", file=sys.stderr, flush=True)

    def publish(part: str, text: str | Iterable[str]) -> None:
        report.publish(options.out / f"{part}.md", text, bench)

    def kept(cases: comparisons.Measured) -> comparisons.Measured:
        return ((case, pairs.setdefault(case, pair)) for case, pair in cases)

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.repeats, options.scale, peers=peers)
        if changes:
            compared = comparisons.confirmed(dataclasses.replace(bench, commit=options.commit), changes)
            publish("interfaces", comparisons.regressions(kept(compared), options.commit))
        if targets:
            publish("targets", comparisons.targets(kept(comparisons.measure(bench, targets))))
        if headline_rows := [row for workload in headline for row in bench.on_cpu(workload)]:
            publish("headline", report.headline(headline_rows))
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
    rows += headline_rows + [row for pair in pairs.values() for row in pair]
    return int(any(row.failed for row in rows) or any(comparisons.slower(case, pairs[case]) for case in changes))


if __name__ == "__main__":
    sys.exit(main())
