"""Whole processes, from start to exit: the README's first example and the `jaxbandit reproduce` commands."""

import contextlib
import math
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from timing import Cost, whole_process

from benchmarks.measure import Bench
from benchmarks.programs import CORES, CPU_ONLY, in_c
from benchmarks.spread import Spread, number, ratio
from benchmarks.tables import section, table, verdict
from benchmarks.workloads import FIRST_EXAMPLE, REPRODUCE, SELDIN_ROUNDS, job_of

README = Path(__file__).resolve().parents[2] / "README.md"
FLOOR = "import jax, xarray; jax.jit(lambda x: x + 1)(1.0).block_until_ready()"
_SELDIN_CURVES = ((1, True), (3, True), (7, True), (20, True), (1, False))  # groups, shared
_SELDIN_SEEDS = 10
_HEADER = "Process|Wall time, s|CPU time, s|Peak memory, GB|Wall time against the last line|CPU time against it"


def first_block(markdown: str) -> str:
    """The first fenced block of Python."""
    if not (found := re.search(r"^```python\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)):
        raise ValueError("README.md must have a block of Python")
    return found[1]


def _cost(*command: object) -> Cost:
    """In an empty folder, and with an empty cache, so that writing it counts."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return whole_process(command, CPU_ONLY | {"MPLBACKEND": "agg", "JAXBANDIT_CACHE": f"{folder}/cache"})


def _line(title: str, costs: Sequence[Cost], against: Sequence[Cost] = (), most: float | None = None) -> list[object]:
    ours, theirs = ([[cost.seconds for cost in each], [cost.cpu for cost in each]] for each in (costs, against))
    peak = number(max(cost.gigabytes for cost in costs))
    return [title, *map(Spread.of, ours), peak, *(verdict(each, most=most) for each in map(ratio, ours, theirs))]


def _section(title: str, lines: Sequence[Sequence[object]], repeats: int) -> str:
    method = f"Whole processes, alternating, with imports and drawing, each with an empty cache (cores: {len(CORES)})."
    return section(title, f"{method}\nEach runs {repeats} times.", table(_HEADER, lines))


def first_example(bench: Bench) -> str:
    costs = [_cost(sys.executable, "-c", code) for code in [first_block(README.read_text()), FLOOR] * bench.repeats]
    lines = [
        _line("The README's first example", costs[::2], costs[1::2], FIRST_EXAMPLE),
        _line("Import jax and xarray, and jit one addition", costs[1::2]),
    ]
    return _section("The first example", lines, bench.repeats)


def _seldin_in_c() -> Cost:
    job = job_of("seldin", "pacbayes", _SELDIN_SEEDS, SELDIN_ROUNDS)
    seconds = sum(in_c(job, *curve).cpu for curve in _SELDIN_CURVES)
    return Cost(seconds, seconds, math.nan)


def reproduce(bench: Bench) -> str:
    """Always at full size, since the targets are about these very commands."""
    command = Path(sys.executable).with_name("jaxbandit"), "reproduce"
    repetitions = [
        (_seldin_in_c(), *(_cost(*command, name, "--out", ".") for name in REPRODUCE)) for _ in range(bench.few)
    ]
    c, *papers = zip(*repetitions, strict=True)
    lines = [
        _line(f"`jaxbandit reproduce {name}`", costs, c, most)
        for (name, most), costs in zip(REPRODUCE.items(), papers, strict=True)
    ]
    rounds = len(_SELDIN_CURVES) * _SELDIN_SEEDS * SELDIN_ROUNDS
    lines.append(_line(f"One thread of C on Seldin's {rounds:,} rounds", c))
    return _section("The papers' figures", lines, bench.few)
