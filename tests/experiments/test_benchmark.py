"""The benchmark's bookkeeping, on made-up times, and its own NumPy programs."""

import csv
import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.learners.bayesian_reference import beta_ids
from tests.support import assert_matches

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark pins processes to cores")

if sys.platform == "linux":
    sys.path.append(str(Path(__file__).parents[2] / "experiments"))
    import benchmark_gpu
    from benchmarks import (
        cases,
        chart,
        comparisons,
        curves,
        install,
        measure,
        processes,
        report,
        track_and_stop,
        vectorised,
        waiting,
    )
    from benchmarks.rows import Row
    from benchmarks.workloads import ROUNDS, WORKLOADS, Entry, Job, Reply, job_of


def row(program, role, nanoseconds, workload="ucb1", runs=100, cores=1, mean=375.0, sd=20.0):
    """A row whose median turn took `nanoseconds` of wall time per round."""
    wall = [nanoseconds * runs * 1e-5 * slower for slower in (1, 0.5, 2)]
    cpu = [cores * seconds for seconds in wall]
    return Row(workload, program, role, cores, runs, 10_000, cpu=cpu, wall=wall, cold=2, mean=mean, sd=sd)


def test_ratios_and_verdicts():
    rows = [
        row("jaxbandit", "ours", 20),
        row("jaxbandit", "all cores", 12.5, cores=2),
        row("slow", "peer", 9000, runs=4),
        row("fast", "peer", 600, runs=64),
        row("NumPy", "numpy", 100),
        row("C", "c", 16),
    ]
    assert report.target_line(WORKLOADS["linucb"], rows) == [
        "LinUCB on linear",
        "20.0 (10.0 to 40.0)",
        "fast: 600 (300 to 1,200)",
        "30.0x (30.0 to 30.0); ≥ 25: met",
        "1.25x (1.25 to 1.25); ≤ 1: **missed**",
        "5.00x (5.00 to 5.00)",
        "1.60x (1.60 to 1.60); ≥ 1.7: **missed**",
    ]


def test_ratios_are_taken_turn_by_turn():
    now, then = row("jaxbandit", "ours", 20), row("jaxbandit at abc", "earlier", 20)
    then.cpu = [now.cpu[0] / 2, now.cpu[1] * 2, now.cpu[2] / 2]  # the same median
    missed = "2.00x (0.500 to 2.00); ≤ 1: **missed**"
    assert missed in report.markdown([now, then])


def case(name):
    return next(case for case in (*cases.TARGETS, *cases.INTERFACES) if case.name == name)


def pair(ours, other, cold=(1, 1)):
    rows = row("jaxbandit", "ours", ours), row("other", "ours", other, mean=380)
    rows[0].cold_cpu, rows[1].cold_cpu = cold
    return comparisons.Pair(*rows)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("samplers:beta", "5.00x as fast (5.00 to 5.00); ≥ 10: **missed** | 375.0 ± 2.0 | 380.0 ± 2.0"),
        ("c:ucb1", "0.200x the time (0.200 to 0.200); ≤ 0.35: met"),
        ("rollout", "ms per call | 20.0 (10.0 to 40.0) | other | 100 (50.0 to 200)"),
    ],
)
def test_a_target_has_its_verdict_and_both_results(name, outcome):
    assert outcome in list(comparisons.targets([(case(name), pair(20, 100))]))[-1]


def test_a_row_is_out_before_the_next_is_measured(tmp_path, capsys):
    def measured():
        yield case("c:ucb1"), pair(20, 100)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        report.publish(tmp_path / "targets.md", comparisons.targets(measured()), measure.Bench(tmp_path, 5))
    assert "| c:ucb1 |" in (written := (tmp_path / "targets.md").read_text())
    assert capsys.readouterr().out == written


@pytest.mark.parametrize(
    ("measurements", "summary"),
    [
        ([pair(11, 10)], "- Not slower: 1 of 1."),
        ([pair(12, 10), pair(10, 10)], "- Not slower: 1 of 1."),
        ([pair(12, 10)] * 2, "- **slower**: interfaces:sweep."),
        ([pair(10, 10, cold=(2, 1))] * 2, "- **slower at first**: interfaces:sweep."),
    ],
)
def test_a_regression_counts_if_it_shows_twice(monkeypatch, measurements, summary):
    left = iter(measurements)
    monkeypatch.setattr(comparisons, "measure", lambda _, chosen: [(each, next(left)) for each in chosen])
    *_, last = comparisons.regressions(comparisons.confirmed(None, [case("interfaces:sweep")]), "main")
    assert last.strip() == summary and not list(left)


@pytest.mark.parametrize(("seconds", "repetitions"), [(1, 5), (2, 3)])
def test_a_slow_case_gets_fewer_repetitions(tmp_path, monkeypatch, seconds, repetitions):
    monkeypatch.setattr(measure, "_TURN_SECONDS", 0)
    player = measure.Player(Row("", "", "ours", 1), lambda job: Reply(0, seconds, 0, 0), Job("", "", 1, 1))
    assert len(measure.Bench(tmp_path, 5).play([player], patience=5)[0].cpu) == repetitions


def test_every_case_has_its_own_name_and_programs_that_exist():
    every = *cases.TARGETS, *cases.INTERFACES, *cases.AGAINST
    assert len({case.name for case in every}) == len(every)
    for maker in {side.entry.maker for case in every for side in (case.ours, case.other)} - {""}:
        module, function = maker.split(".")
        assert callable(getattr(importlib.import_module(f"benchmarks.{module}"), function))


def test_the_readmes_table_takes_the_fastest_of_each_kind_and_needs_every_peer():
    rows = [row("", role, ns) for role, ns in [("ours", 10), ("c", 40), ("scan", 50), ("scan", 20), ("peer", 300)]]
    assert "| UCB1 | 10.0 | 0.250 | 0.500 | 30.0 |" in report.headline(rows)
    absent = Row("ucb1", "xbandits", "peer", 1, problem="missing: why")
    assert "| UCB1 | 10.0 | 0.250 | 0.500 | not measured |" in report.headline([*rows, absent])


def test_a_lower_reward_than_vowpal_wabbit_is_a_miss():
    rows = [row("jaxbandit", "ours", 20, mean=0.6), row("Vowpal Wabbit", "peer", 400, mean=0.61)]
    assert report.target_line(WORKLOADS["squarecb"], rows)[3].endswith("reward 0.600 (≥ 0.610: **missed**)")


def test_a_missing_peer_gets_no_number_and_no_target_is_met_without_it(tmp_path):
    absent = Row("ucb1", "xbandits", "peer", 1, 256, 10_000, problem="missing: no such version")
    rows = [row("jaxbandit", "ours", 20), absent]
    assert report.target_line(WORKLOADS["ucb1"], rows)[2:4] == ["", "not measured"]
    assert "undecided" in report.target_line(WORKLOADS["ucb1"], [*rows, row("pymab", "peer", 400)])[3]
    assert "missing: no such version" in report.markdown(rows)
    report.write_csv(rows, tmp_path / "rows.csv")
    ours, theirs = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert (float(ours["cpu_ns"]), theirs["cpu_ns"], theirs["mean"]) == (pytest.approx(20), "", "")


@pytest.mark.parametrize(("mean", "flagged"), [(385, False), (388, True)])  # four standard errors are 11.3
def test_a_wrong_answer_shows(mean, flagged):
    rows = [row("jaxbandit", "ours", 20), row("other", "peer", 1, mean=mean)]
    assert ("disagrees" in report.markdown(rows)) == flagged


def test_gpu_rows_reach_the_table_and_the_chart(tmp_path):
    rows = [row("jaxbandit", "all cores", 10, cores=2)]
    rows += [row("GPU", "gpu", 40, runs=256), row("GPU", "gpu", 0.5, runs=100_000)]
    line = "| UCB1 | H100 | 100,000 | 2,000 (1,000 to 4,000) | 200% (100 to 400) | 20.0 |"
    assert line in report.on_gpu(rows, "H100", "passed")
    chart.draw_widths(rows, tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_the_gpu_command_refuses_without_a_gpu(monkeypatch):
    monkeypatch.setattr(benchmark_gpu, "gpu_name", lambda: "")
    monkeypatch.setattr(sys, "argv", ["benchmark_gpu.py"])
    with pytest.raises(SystemExit, match="JAX sees no GPU"):
        benchmark_gpu.main()


@pytest.mark.parametrize(
    ("axis", "nanoseconds", "outcomes"),
    [
        ("arms", {10: 900, 30: 30, 33: 66, 300: 450}, ["", "", "missed", "met"]),
        ("features", {10: 100, 20: 600, 64: 8000}, ["", "met", "missed"]),
        ("contexts", {2_000: 10, 30_000: 90, 1_000_000: 110}, ["", "met", "missed"]),
        ("seeds", {1: 900, 10: 110}, ["", "missed"]),
        ("seeds", {10: 90, 256: 900}, ["met", ""]),
    ],
)
def test_a_cliff_is_a_miss(axis, nanoseconds, outcomes):
    curve = next(curve for curve in curves.CURVES if axis in curve.names)
    points = {size: curves.Point(row("", "ours", ns), row("", "c", 50)) for size, ns in nanoseconds.items()}
    lines = curves.markdown({curve: points}).splitlines()[-len(points) :]
    assert ["met" * (": met" in line) + "missed" * ("missed" in line) for line in lines] == outcomes


def test_the_cost_per_round_leaves_out_the_setup():
    def program(job):
        return Reply(0, 3 + job.rounds / 1000, 0, 0)

    job = curves.long_enough(program, Job("seldin", "ucb1", 1, 256), seconds=0.1, setup=3)
    assert job.rounds == 2048  # the first that outlasts half of the setup
    assert curves.without_setup(program, job).cpu == pytest.approx(2.048)


def test_waiting_is_judged_by_the_median():
    then, now = [Reply(8, 0, 300, 10, compilations=16)] * 3, [Reply(wall, 0, 301, 10) for wall in (1, 4, 5)]
    line = waiting.line(("Other seeds", 100, 4), then, now)
    assert line[4:] == ["2.00x (1.60 to 8.00); ≥ 4: **missed**", 16, 0, "300.0 ± 1.0", "301.0 ± 1.0"]


def test_an_environment_that_cannot_be_made_leaves_its_peers_missing(tmp_path):
    peers = install.peers(["pymab"], str(tmp_path / "no-python"), tmp_path / "peers")
    assert not peers.versions and "no-python" in peers.missing["pymab"]


def test_programs_run_apart_and_one_that_fails_is_reported(tmp_path):
    entries = (
        Entry("NumPy", "numpy", "vectorised.loop", 4),
        Entry("broken", "numpy", "vectorised.absent", 4),
        Entry("peer", "peer", "peers.pymab_core", 4, "pymab"),
    )
    bench = measure.Bench(tmp_path, repeats=1, peers=install.Peers(tmp_path, {}, {"pymab": "why"}))
    good, broken, absent = bench.on_cpu(WORKLOADS["linucb"]._replace(entries=entries))
    assert good.mean == pytest.approx(vectorised.loop(Job("linear", "linucb", 4, 2000, "")).run().mean())
    assert broken.problem.startswith("failed: AttributeError") and not broken.cpu
    assert absent.problem == "missing: why"


@pytest.mark.parametrize(
    ("name", "regret", "error"),
    [
        ("ucb1", 375.3, 0.5),
        ("exp3", 782, 4),
        ("greedy", 445.9, 2.4),
        ("linucb", 140.9, 1.8),
        ("linthompson", 386.5, 1.3),
    ],
)
def test_the_numpy_programs_give_the_peers_results(name, regret, error):
    workload = WORKLOADS[name]
    timed = vectorised.loop(Job(workload.env, workload.learner, 48, ROUNDS[workload.env], ""))
    assert_matches(np.asarray(timed.run()), regret, error)


@pytest.mark.modes
@pytest.mark.parametrize(
    ("name", "env", "regret", "error"),
    [("ucb1", "bernoulli", 375.3, 0.5), ("ucb1_drawing", "bernoulli", 375.3, 0.5), ("linucb", "linear", 140.9, 1.8)],
)
def test_the_hand_written_scans_give_the_peers_results(name, env, regret, error):
    from benchmarks import scan

    assert_matches(np.asarray(getattr(scan, name)(Job(env, "", 48, ROUNDS[env])).run()), regret, error)


def test_track_and_stop_in_numpy_gives_the_published_draws():
    assert_matches(track_and_stop.loop(Job("best-arm", "track-and-stop", 128, 10**8)).run(), 1406, 16)


def test_ids_in_numpy_gives_the_papers_regrets_and_gains():
    from benchmarks import ids

    a, b = np.array([[1, 2, 5, 14, 3, 141, 1, 30, 7, 2], [1, 3, 2, 8, 9, 61, 6, 11, 7, 1]], float)
    posteriors = ids.Posteriors(1)
    posteriors.set(np.s_[0, : len(a)], posteriors.x ** (a[:, None] - 1) * (1 - posteriors.x) ** (b[:, None] - 1))
    np.testing.assert_allclose(np.concatenate(posteriors.regrets_and_gains()), beta_ids(a, b), rtol=1e-3)


def test_a_run_that_stops_is_timed_by_the_rounds_that_it_played():
    stopping = Row("track-and-stop", "jaxbandit", "ours", 1, 100, 10**8)
    measure.Player(stopping, lambda job: Reply(1, 1, 2000, 5), Job("best-arm", "track-and-stop", 100, 10**8)).repeat(0)
    assert stopping.cpu_ns == [5000]


@pytest.mark.parametrize(
    ("name", "rounds"),
    [
        ("cascade", 2000),
        *(pytest.param(*one, marks=pytest.mark.modes) for one in [("rucb", 4000), ("gp-ucb", 60), ("mctopm", 1000)]),
    ],
)
def test_the_numpy_program_gives_our_result(name, rounds):
    from benchmarks import gp_ucb, mctopm, ours, rucb

    module = {"cascade": vectorised, "rucb": rucb, "gp-ucb": gp_ucb, "mctopm": mctopm}[name]
    job = job_of(WORKLOADS[name].env, WORKLOADS[name].learner, 128, rounds)
    theirs, built_in = module.loop(job), ours.built_in(job)
    regret = built_in.score(built_in.run())
    assert_matches(theirs.run(), regret.mean(), regret.std(ddof=1) / np.sqrt(len(regret)))


def test_the_first_block_of_python():
    assert processes.first_block("```sh\nmake\n```\n```python\na = 1\n```\n```python\nb = 2\n```\n") == "a = 1\n"
