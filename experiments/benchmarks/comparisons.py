"""Measuring the cases, and their tables."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from benchmarks.cases import Case, Side
from benchmarks.measure import Bench, Player
from benchmarks.programs import Worker
from benchmarks.rows import Row
from benchmarks.spread import Spread, ratio
from benchmarks.tables import section, table, verdict

_TARGETS = """\
CPU time on one core, after a first call, unless the case says otherwise. The two programs alternate, and each ratio is
within one repetition. A result is the regret with one standard error, unless the case names another."""


class Pair(NamedTuple):
    ours: Row
    other: Row


def measure(bench: Bench, cases: Iterable[Case], announce: Callable[[str], None]) -> dict[Case, Pair]:
    """One process for each version plays all the cases, to spare the imports."""
    with contextlib.ExitStack() as stack:
        workers: dict[str, Worker] = {}

        def kept(*arguments: object) -> Worker:
            return workers.setdefault(repr(arguments), stack.enter_context(Worker(*arguments)))

        def player(case: Case, side: Side) -> Player:
            return bench.player(case.name, side.entry, side.job._replace(rounds=bench.scaled(side.job.rounds)), kept)

        measured = {}
        for case in cases:
            announce(case.full_name)
            measured[case] = Pair(*bench.play([player(case, case.ours), player(case, case.other)]))
        return measured


def _time(case: Case, row: Row) -> str:
    return Spread.of(row.cpu_ns).text(" ns")


def _result(row: Row) -> str:
    return row.problem or row.result(4 if abs(row.mean) < 10 else 1)


def targets(measured: Mapping[Case, Pair]) -> str:
    lines = []
    for case, (ours, other) in measured.items():
        if case.faster:
            outcome = verdict(ratio(other.cpu_ns, ours.cpu_ns), least=case.faster, unit="x as fast")
        else:
            outcome = verdict(ratio(ours.cpu_ns, other.cpu_ns), most=case.most, unit="x the time")
        times = _time(case, ours), other.program, _time(case, other)
        lines.append([case.name, case.title, case.per, *times, outcome, _result(ours), _result(other)])
    header = "Name|Case|Per|Our time|Against|Its time|Ratio and target|Our result|Its result"
    return section("Targets", _TARGETS, table(header, lines))
