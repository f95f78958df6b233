"""Measuring the cases, and their tables."""

import contextlib
import functools
import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.cases import Case, Side
from benchmarks.measure import Bench, Player
from benchmarks.programs import Program, Worker, first_call, second_process
from benchmarks.rows import Row
from benchmarks.spread import Spread, number, ratio
from benchmarks.tables import section, table, table_line, verdict
from benchmarks.workloads import FEW_REPEATS

NOISE = 1.15
FIRST_NOISE, FIRST_SECONDS = 1.5, 0.3  # a first call is timed only once
_PATIENCE = 5

_METHOD = f"""\
CPU time on one core, after a first call, unless the case says otherwise. The two programs alternate, and each ratio is
within one repetition. A result is the regret, with one standard error, unless the case names another in brackets.
A case stops after {FEW_REPEATS} repetitions if they took over {_PATIENCE} s."""
_SLOWER = f"""\
A case is slower if it takes over {NOISE} times as long, or its first call over {FIRST_NOISE} times as long plus \
{FIRST_SECONDS} s.
Such a case is measured again in new processes, and the second measurement counts."""


class Pair(NamedTuple):
    ours: Row
    other: Row


Measured = Iterable[tuple[Case, Pair]]


def measure(bench: Bench, cases: Iterable[Case]) -> Measured:
    """One process for each version plays all the cases, to spare the imports."""
    with contextlib.ExitStack() as stack:
        workers: dict[str, Worker] = {}

        def program(process: str, maker: str, *worker: object) -> Program:
            if process == "first":
                return functools.partial(first_call, maker, *worker)
            if process == "second":
                return functools.partial(second_process, tempfile.mkdtemp(dir=bench.folder), maker, *worker)
            if (key := repr(worker)) not in workers:
                workers[key] = stack.enter_context(Worker(*worker))
            return workers[key].program(maker)

        def player(case: Case, side: Side) -> Player:
            job = side.job._replace(rounds=bench.scaled(side.job.rounds))
            made = bench.player(case.name, side.entry, job, functools.partial(program, side.process))
            return made._replace(warms=side.process != "first")

        for case in cases:
            yield case, Pair(*bench.play([player(case, case.ours), player(case, case.other)], _PATIENCE))


def _times(case: Case, row: Row) -> list[float]:
    """Milliseconds per call, or nanoseconds per round."""
    if case.per == "call":
        return [1e3 * seconds for seconds in row.cpu]
    return row.wall_ns if row.cores > 1 else row.cpu_ns


def _unit(case: Case) -> str:
    return "ms per call" if case.per == "call" else f"ns per {case.per}"


def _result(row: Row) -> str:
    return row.problem or ("" if math.isnan(row.mean) else row.result(4 if abs(row.mean) < 1 else 1))


def targets(measured: Measured) -> Iterator[str]:
    """Markdown, with each line as soon as its case is measured."""
    header = "Name|Case|Unit|Our time|Against|Its time|Ratio and target|Our result|Its result"
    yield section("Targets", _METHOD, table(header))
    for case, pair in measured:
        ours, other = (_times(case, row) for row in pair)
        if case.faster:
            outcome = verdict(ratio(other, ours), least=case.faster, unit="x as fast")
        else:
            outcome = verdict(ratio(ours, other), most=case.most, unit="x the time")
        times = _unit(case), Spread.of(ours), pair.other.program, Spread.of(other)
        yield table_line([case.name, case.title, *times, outcome, *map(_result, pair)])


def slower(case: Case, pair: Pair) -> str:
    """How our side is slower beyond noise, or nothing."""
    now, then = pair
    if now.problem or then.problem:
        return ""
    if ratio(_times(case, now), _times(case, then)).median > NOISE:
        return "slower"
    return "slower at first" * (now.cold_cpu > FIRST_NOISE * then.cold_cpu + FIRST_SECONDS)


def confirmed(bench: Bench, cases: Iterable[Case]) -> Measured:
    """A process can be slow by chance for all its life, so what seems slower gets new ones."""
    for case, pair in measure(bench, cases):
        yield from measure(bench, [case]) if slower(case, pair) else [(case, pair)]


def _outcome(case: Case, pair: Pair, commit: str) -> str:
    if any(row.failed for row in pair):
        return "**failed**"
    if pair.other.problem:
        return f"{commit} lacks it"
    return f"**{how}**" if (how := slower(case, pair)) else "not slower"


def regressions(measured: Measured, commit: str) -> Iterator[str]:
    """Markdown, with each line as soon as its case is measured, and then a summary."""
    header = "Name|Case|Unit|Now|Then|Ratio|Verdict|First call now, s|Then, s|Result now|Then"
    yield section(f"Against {commit}", _METHOD, _SLOWER, table(header))
    names: dict[str, list[str]] = {}
    for case, pair in measured:
        now, then = (_times(case, row) for row in pair)
        names.setdefault(outcome := _outcome(case, pair, commit), []).append(case.name)
        times = _unit(case), Spread.of(now), Spread.of(then), ratio(now, then).text("x")
        firsts = (number(row.cold_cpu) for row in pair)
        yield table_line([case.name, case.title, *times, outcome, *firsts, *map(_result, pair)])
    total = sum(map(len, names.values()))
    yield f"\n- Not slower: {len(names.pop('not slower', []))} of {total}."
    yield from (f"- {outcome}: {', '.join(cases)}." for outcome, cases in names.items())
