"""How wide a batch is."""

import itertools
import types

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import chunks
from jaxbandit.backend.devices import Hardware
from jaxbandit.engine import memory
from jaxbandit.run.batches import groups_of
from jaxbandit.run.grid import Case
from jaxbandit.run.widths import Footprint, width
from tests.support import compilations

CPU = Hardware("cpu", None)
SMALL = Footprint(round=128, vectorised=128, kept=7_000, peak=14_000)


def test_other_numbers_of_seeds_compile_nothing_and_give_the_same_runs():
    def regret(seeds):
        return jb.simulate(envs.Bernoulli([0.1, 0.5, 0.9]), learners.UCB1(), horizon=200, seeds=seeds).final()

    first = regret(100)
    with compilations() as seen:
        others = [regret(seeds) for seeds in (17, 200, 1000)]
    assert not seen
    for other in others:
        np.testing.assert_array_equal(other[:100], first[: len(other)])


@pytest.mark.parametrize(("runs", "workers", "expected"), [(1, 2, 1), (10, 1, 16), (50, 2, 32), (300, 1, 160)])
def test_a_long_job_is_shared_evenly_in_whole_registers(runs, workers, expected):
    assert width(runs, 10**8, SMALL, workers, CPU) == expected


def test_no_width_exceeds_the_memory(monkeypatch):
    monkeypatch.setattr(memory, "budget", lambda: 10**9)
    for runs, horizon, size, workers in itertools.product(
        (1, 7, 100, 10**5), (10, 10**7), (10**4, 10**7, 10**8), (1, 4)
    ):
        run = Footprint(128, 128, size, 2 * size)
        assert 1 <= width(runs, horizon, run, workers, CPU) <= 10**9 / workers / run.peak
        assert 1 <= width(runs, horizon, run, workers, Hardware("gpu", 8 * 10**8)) <= 4 * 10**8 / run.peak


def test_an_accelerator_cuts_the_records_before_it_copies_them(monkeypatch):
    monkeypatch.setattr(chunks, "_COPIED_BYTES", 0)
    found = chunks._to_host(jnp.arange(512.0).reshape(256, 2), 3, types.SimpleNamespace(platform="gpu"))
    assert found.tolist() == [[0, 1], [2, 3], [4, 5]]
    assert len(found.base) == 4


@pytest.mark.parametrize(
    ("runs", "horizon", "expected"), [(10**5, 100, 1024), (10**5, 10**4, 256), (10**5, None, 256), (5000, 100, 256)]
)
def test_only_very_many_short_runs_get_a_wider_batch(runs, horizon, expected):
    assert width(runs, horizon, SMALL, 2, CPU) == expected


def test_horizons_share_a_trace_unless_they_change_a_shape():
    class Remembering(learners.UCB1):
        size: int = jb.static(default=1)

        def prepare(self, spec, horizon):
            return self.replace(size=horizon // 20)

    def programs(learner):
        cases = [Case.of("", learner, envs.Bernoulli([0.1, 0.9]), horizon) for horizon in (10, 20, 30)]
        return [group.program for group in groups_of(cases)]

    assert len(set(programs(learners.UCB1()))) == 1
    assert [program.setup.learner.size for program in programs(Remembering())] == [0, 1, 1]
