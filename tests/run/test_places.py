"""On which device a group of runs is played."""

import collections
import json
import subprocess
import sys

import jax
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import devices
from jaxbandit.run import execute
from jaxbandit.run.places import Places

Device = collections.namedtuple("Device", "platform memory_stats", defaults=[lambda: {"bytes_limit": 2**36}])


@pytest.fixture
def machine(monkeypatch):
    """A machine with 16 cores and a GPU. The result lists the platforms that JAX may use."""
    platforms = ["gpu", "cpu"]

    def local_devices(backend=None):
        if backend and backend not in platforms:
            raise RuntimeError(f"Unknown backend {backend}")
        return [Device(backend or platforms[0])]

    monkeypatch.setattr(jax, "local_devices", local_devices)
    monkeypatch.setattr("loky.cpu_count", lambda: 16)
    with jax.default_device(None):  # `make gpu` sets one
        yield platforms


@pytest.fixture
def platforms_of(monkeypatch):
    """The platforms that a call would use. Nothing is played."""

    def place(self, cases, groups, seeds, *rest):
        runs = {group: len(group.cases) * len(seeds) for group in groups}
        chosen = [Places(None, {}).choose(group, n, n, ())[0] for group, n in runs.items()]
        raise StopIteration({place.hardware.platform for place in chosen})

    def platforms(call):
        with pytest.raises(StopIteration) as stop:
            call()
        return stop.value.value

    monkeypatch.setattr(execute.Runner, "execute", place)
    return platforms


def ucb1(seeds):
    return lambda: jb.simulate(envs.Bernoulli([0.1] * 10), learners.UCB1(), horizon=10**4, seeds=seeds, record=1)


def test_a_few_long_runs_go_to_the_cpu_and_a_wide_sweep_to_the_gpu(machine, platforms_of):
    assert platforms_of(lambda: jb.reproduce("seldin2011")) == {"cpu"}
    assert platforms_of(ucb1(100_000)) == {"gpu"}


def test_heavier_rounds_need_fewer_runs(machine, platforms_of):
    assert platforms_of(ucb1(1000)) == {"cpu"}
    assert platforms_of(lambda: jb.simulate(envs.Linear(10, 30), learners.LinUCB(), horizon=10, seeds=1000)) == {"gpu"}


def test_the_default_device_overrides_the_rule(machine, platforms_of):
    with jax.default_device("cpu"):
        assert platforms_of(ucb1(100_000)) == {"cpu"}
        assert not devices.is_wide(10**12, 1)  # as an executor's workers are told
    with jax.default_device("gpu"):
        assert devices.local(wide=False)[0].platform == "gpu"
        assert devices.is_wide(1, 16)


@pytest.mark.parametrize(("hidden", "left"), [("cpu", "gpu"), ("gpu", "cpu")])
def test_a_hidden_platform_is_not_chosen(machine, platforms_of, hidden, left):
    machine.remove(hidden)
    assert platforms_of(ucb1(1)) == platforms_of(ucb1(100_000)) == {left}


TWO_DEVICES = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
import jax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_default_device", None)
jax.config.update("jax_num_cpu_devices", 2)
import jaxbandit as jb
from jaxbandit.backend import chunks, devices
from jaxbandit.cluster import workers

play, used, report = chunks.play, set(), {}
chunks.play = lambda *args: used.add(args[3].id) or play(*args)
env, store = jb.envs.Bernoulli([0.1, 0.9]), sys.argv[1]

def study(name, seeds=20, **options):
    used.clear()
    result = jb.sweep(env, jb.learners.EpsilonGreedy(), {"epsilon": [0.1, 0.2]}, horizon=10, seeds=seeds, **options)
    report[name] = [sorted(used), result.config["backend"]]
    return result

with jax.default_device(jax.devices()[1]):
    study("default")
    report["agent"] = [device.id for device in jb.Agent(jb.learners.UCB1(), env).state.pulls.devices()]

# From here on, the second device stands for a GPU, which gets groups of 40 runs or more.
devices.local = workers.local_devices = lambda wide=True: [jax.devices()[wide]]
devices.name_of = lambda device: (["cpu", "gpu"][device.id], f"kind {device.id}")
devices.Hardware.current = lambda wide: devices.Hardware("cpu", 2**40 + wide)
devices.is_wide = lambda work, cores: work >= 40 * 256
study("narrow", 19, store=store)
grown = study("grown", 39, store=store).config
study("reused", [30], store=store)
with ThreadPoolExecutor(2) as pool:
    study("narrow on workers", 19, executor=pool)
    study("wide on workers", executor=pool)
report["grown config"] = [grown["devices"], grown["by_backend"]["cpu"][0]]
report["loaded"] = [result.config["backend"] for result in jb.load(store).values()]
print(json.dumps(report))
"""


def test_runs_are_played_where_the_result_says(tmp_path):
    assert json.loads(subprocess.check_output([sys.executable, "-c", TWO_DEVICES, tmp_path])) == {
        "default": [[1], "cpu"],
        "agent": [1],
        "narrow": [[0], "cpu"],
        "reused": [[], "gpu"],
        "narrow on workers": [[0], "cpu"],
        "wide on workers": [[1], "gpu"],
        "grown": [[1], "cpu+gpu"],
        "grown config": [["kind 0", "kind 1"], "'EpsilonGreedy', epsilon=0.1"],
        "loaded": ["cpu+gpu"] * 2,
    }
