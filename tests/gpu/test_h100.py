"""The main workloads, compiled for an H100 that need not be present. `make h100` installs what that takes."""

import functools
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import topologies

from jaxbandit import envs, learners
from jaxbandit.backend import compiler
from jaxbandit.backend.devices import Hardware
from jaxbandit.core.fusion import once
from jaxbandit.run import batches, grid

pytest.importorskip("jax_cuda12_plugin", reason="needs the CUDA plugin; run make h100")
pytestmark = pytest.mark.h100

RUNS = 16_384
BERNOULLI = envs.Bernoulli(np.linspace(0.1, 0.9, 10))
# Each with the most kernels and copies that a round may take. Thompson's include one retry of its sampler.
WORKLOADS = {
    "UCB1": (learners.UCB1(), BERNOULLI, 10),
    "UCB1 on 100 arms": (learners.UCB1(), envs.Bernoulli(np.linspace(0.1, 0.9, 100)), 13),
    "PAC-Bayes": (learners.PACBayes(), envs.Tabular(np.full((100, 20), 0.5)), 12),
    "LinUCB": (learners.LinUCB(), envs.Linear(10, 10), 17),
    "Beta Thompson": (learners.BetaThompson(), BERNOULLI, 33),
}


@functools.cache
def h100():
    description = Path(__file__).with_name("h100.txtpb").read_text()
    return topologies.get_topology_desc("h100", "cuda", target_config=description, topology="1x1x1").devices[0]


@functools.cache
def group_of(name):
    return batches.groups_of([grid.Case.of(name, *WORKLOADS[name][:2], 1000)])[0]


@functools.cache
def compiled(name, **options):
    """The loop, and each step that XLA's runtime takes in it as (depth, kind)."""
    group = group_of(name)
    settings = next(group.batches(np.arange(RUNS), RUNS, np.zeros((1, RUNS), int))).settings
    with tempfile.TemporaryDirectory() as folder, group.program.context.applied():
        with mock.patch.dict(compiler.known_options(h100(), False), options, xla_dump_to=folder):
            advance = group.program.compile(settings, h100())[1].executable
        text = max(Path(folder).glob("*thunk_sequence_after_thunk_passes.txt"), key=os.path.getsize).read_text()
    return advance, [(len(indent), kind) for indent, kind in re.findall(r"(?m)^( *)\d+: k(\w+)", text)]


def inside(steps, at):
    """The steps nested in `steps[at]`."""
    end = next((i for i in range(at + 1, len(steps)) if steps[i][0] <= steps[at][0]), len(steps))
    return steps[at + 1 : end]


def waits(steps):
    """The loops and branches outside any CUDA graph. For those, the host waits to read each test's answer."""
    graphs = [i for i, (_, kind) in enumerate(steps) if kind == "CommandBuffer"]
    covered = {i + 1 + j for i in graphs for j in range(len(inside(steps, i)))}
    return [kind for i, (_, kind) in enumerate(steps) if kind in ("While", "Conditional") and i not in covered]


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_host_never_waits_for_a_round(name):
    assert not waits(compiled(name)[1])


def test_it_would_wait_if_loops_were_left_out_of_the_graph():
    assert waits(compiled("UCB1", xla_gpu_enable_command_buffer="FUSION")[1]) == ["While"] * 3


@pytest.mark.parametrize("name", WORKLOADS)
def test_kernels_per_round(name):
    steps = compiled(name)[1]
    rounds = [i for i, (_, kind) in enumerate(steps) if kind == "While"][2]  # inside those over blocks and records
    kernels = [kind for _, kind in inside(steps, rounds) if kind not in ("While", "Conditional")]
    assert 0 < len(kernels) <= WORKLOADS[name][2]


@pytest.mark.parametrize("name", ["UCB1", "UCB1 on 100 arms"])
def test_the_scores_are_computed_once(name):
    assert compiled(name)[0].as_text().count(" sqrt(") == 1


def test_once_stops_xla_from_copying_a_formula():
    def copies(hold):
        def is_best(x):
            scores = hold(jnp.floor(x))
            return scores == scores.max()

        x = jax.ShapeDtypeStruct((10, RUNS), jnp.float32, sharding=jax.sharding.make_single_device_sharding(h100()))
        return jax.jit(is_best).lower(x).compile().as_text().count(" floor(")

    assert copies(once) == 1 < copies(lambda x: x / jnp.where(jnp.isnan(x), 2, 1))  # the division alone is copied


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_batch_is_sized_to_fit_the_card(name):
    sizes = compiled(name)[0].memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    per_run, card = (held + sizes.temp_size_in_bytes) / RUNS, 2**29
    assert card / 16 < per_run * group_of(name).width(10**6, 1, Hardware("gpu", card)) <= card / 2
