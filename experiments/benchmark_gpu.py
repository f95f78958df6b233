"""Run the tests and the benchmark on a GPU, and print a table for the docs. Needs Linux and the `test` extra."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.measure import Bench
from benchmarks.options import parsed
from benchmarks.programs import ON_GPU, SHARED_GPU, gpu_name
from benchmarks.workloads import GPU_WORKLOADS, WORKLOADS

TESTS = [sys.executable, "-m", "pytest", "-q", "-n", "4", "--dist", "worksteal", "-m", "not manual and not h100"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("figures"), help="the folder for gpu.md and gpu.png")
    parser.add_argument("--skip-tests", action="store_true", help="run only the benchmark")
    options = parsed(parser)
    if not (gpu := gpu_name()):
        sys.exit(
            "JAX sees no GPU, so nothing was run. Install JAX for your card, for example with "
            "`pip install 'jax[cuda12]'`, and check that JAX_PLATFORMS and CUDA_VISIBLE_DEVICES do not hide it."
        )
    options.out.mkdir(parents=True, exist_ok=True)
    root = Path(__file__).parents[1]
    status = 0 if options.skip_tests else subprocess.call(TESTS, cwd=root, env=os.environ | SHARED_GPU | ON_GPU)
    tests = "were not run" if options.skip_tests else "**failed**" if status else "passed"

    bench = Bench(options.out, options.repeats, options.scale)
    rows = [row for name in GPU_WORKLOADS for row in bench.on_gpu(WORKLOADS[name])]
    report.publish(options.out / "gpu.md", report.on_gpu(rows, gpu, tests), bench)

    from benchmarks import chart  # late: it imports JAX, which the workers must have to themselves

    chart.draw_widths(rows, options.out / "gpu.png")
    return int(bool(status) or any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
