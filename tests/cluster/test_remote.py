import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import chunks, versions
from jaxbandit.cluster import arrays, remote
from jaxbandit.support.extras import require
from tests.support import compilations

pytestmark = pytest.mark.modes

ENV = envs.Bernoulli([0.4, 0.5, 0.6])


def study(**options):
    grid = {"epsilon": [0.1, 0.3]}
    return jb.sweep(ENV, learners.EpsilonGreedy(), grid, **{"horizon": 1000, "seeds": 3} | options)


def run_script(source, tmp_path, **environment):
    (script := tmp_path / "study.py").write_text(source)
    options = {"cwd": tmp_path, "env": os.environ | environment, "capture_output": True, "text": True, "timeout": 600}
    done = subprocess.run([sys.executable, script], **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_batch_sent_in_many_tasks_equals_a_local_run(monkeypatch, tmp_path):
    monkeypatch.setattr(remote, "_TASK_SECONDS", 0)
    monkeypatch.setattr(chunks, "_CHUNK_SECONDS", 0)
    with ThreadPoolExecutor(2) as pool:
        xr.testing.assert_identical(study(executor=pool).data, study().data)
        study(executor=pool, store=tmp_path)
        longer = study(executor=pool, store=tmp_path, horizon=2000)
    assert longer.config["store"]["resumed"] == 6
    xr.testing.assert_identical(longer.data, study(horizon=2000).data)


def test_a_process_pool_equals_a_local_run():
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        xr.testing.assert_identical(study(executor=pool).data, study().data)


def test_a_pool_gets_a_large_array_once(monkeypatch):
    sent = []

    class Watched(ThreadPoolExecutor):
        def submit(self, function, *args):
            sent.extend(len(data) for data in args[1:])
            return super().submit(function, *args)

    monkeypatch.setattr(remote, "_TASK_SECONDS", 0)
    monkeypatch.setattr(chunks, "_CHUNK_SECONDS", 0)
    monkeypatch.setattr(arrays, "_held", {})
    env, options = envs.Tabular(np.random.default_rng(0).random((30_000, 3))), {"horizon": 500, "seeds": 1}
    with Watched(1) as pool:
        far = jb.simulate(env, learners.UCB1(), **options, executor=pool)
    assert sum(sent) == 1 < len(sent) - 2
    xr.testing.assert_identical(far.data, jb.simulate(env, learners.UCB1(), **options).data)


def test_a_fault_on_a_worker_is_explained():
    class Faulty(learners.IndexLearner):
        def index(self, arms, t):
            return arms.mean + jnp.sqrt(20 - t)

    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="learner 'Faulty', seed 0, round 21"):
        jb.simulate(ENV, Faulty(), horizon=50, seeds=1, executor=pool)


def test_a_worker_with_other_code_cannot_fill_a_store(monkeypatch, tmp_path):
    class Outdated(ThreadPoolExecutor):
        def submit(self, function, *args):
            monkeypatch.setattr(versions, "software", lambda context: "another version")
            return super().submit(function, *args)

    with Outdated(1) as pool, pytest.raises(ValueError, match="restart the workers"):
        study(executor=pool, store=tmp_path)
    assert not list(tmp_path.glob("*/*"))


def test_unusable_executors_are_refused():
    with pytest.raises(TypeError, match=r"executor must be a dask.distributed.Client .* got 4"):
        study(executor=4)
    forking = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork"))
    with forking, pytest.raises(ValueError, match=r"'fork'.*get_context\('spawn'\)"):
        study(executor=forking)
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'):
        require("jaxbandit_no_such_module", "dask")


DASK = """
import json, os, signal

import jax.numpy as jnp, numpy as np
from dask.distributed import Client, LocalCluster

import jaxbandit as jb
from jaxbandit.backend import chunks, programs
from jaxbandit.cluster import arrays, remote
from jaxbandit.run import widths

chunks._CHUNK_SECONDS = 0  # the workers import this file too


class Mine(jb.learners.IndexLearner):
    c: float = 1.0

    def index(self, arms, t):
        return arms.mean + self.c * jnp.sqrt(jnp.log(t) / arms.pulls)


def study(**options):
    large = jb.envs.Tabular(np.random.default_rng(0).random((25_000, 3)))
    return jb.sweep(large, Mine(), {"c": [0.5, 1]}, horizon=1280, seeds=2, record=20, **options)


if __name__ == "__main__":
    remote._TASK_SECONDS = 0  # twenty tasks for each batch
    widths._CHEAP_PADDING = -1  # and a batch for each worker, as in a long job
    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "scratch"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster, Client(cluster) as client:
        submit, sizes, killed = client.submit, [], []

        def watched(function, *args, **options):
            future = submit(function, *args, **options)
            if args:
                sizes.append(len(args[1]))
                held.update(client.run(lambda: len(arrays._held)) if len(sizes) == 10 else {})
            if len(sizes) >= 20 and args and not killed:
                killed.append(pids[0])
                os.kill(pids[0], signal.SIGKILL)
            return future

        pids, held, client.submit = list(client.run(os.getpid).values()), {}, watched
        far = study(executor=client, store="store")
        report = {
            "same": far.data.identical(study().data),
            "tasks": len(sizes),
            "tasks with data": sum(sizes),
            "held": list(held.values()),
            "held after": max(client.run(lambda: len(arrays._held)).values()),
            "most programs": max(client.run(lambda: len(programs._cache)).values()),
            "worker gone": killed[0] not in client.run(os.getpid).values(),
            "reused": study(store="store").config["store"]["reused"],
        }
    print(json.dumps(report))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_dask_cluster_runs_a_learner_from_main_and_survives_a_killed_worker(tmp_path):
    pytest.importorskip("distributed")
    assert run_script(DASK, tmp_path) == {
        "same": True,
        "tasks": 40,
        "tasks with data": 0,
        "held": [1, 1],
        "held after": 0,
        "most programs": 1,
        "worker gone": True,
        "reused": 4,
    }


DEVICES = """
import threading
import jaxbandit as jb
from jaxbandit.backend import chunks
from jaxbandit.cluster import workers
from jaxbandit.run import widths

widths._CHEAP_PADDING = -1  # a batch for each device, as in a long job
play, used = chunks.play, set()

def watched(program, settings, rounds, device, *args):
    used.add(device.id)
    both.wait(300)  # so that one thread cannot take both batches
    return play(program, settings, rounds, device, *args)

chunks.play, both = watched, threading.Barrier(2)
workers.devices = lambda wide, devices=workers.devices: devices(wide)[:2]
env = jb.envs.Bernoulli([0.4, 0.5, 0.6])
jb.sweep(env, jb.learners.EpsilonGreedy(), {"epsilon": [0.1, 0.3]}, horizon=1000, seeds=3).save("two.nc")
print(sorted(used))
"""


def test_two_devices_equal_one(tmp_path):
    assert run_script(DEVICES, tmp_path, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu", JAX_DEFAULT_DEVICE="cpu") == [
        0,
        1,
    ]
    xr.testing.assert_equal(jb.load(tmp_path / "two.nc").data, study().data)


def test_a_sweep_too_wide_for_memory_is_split(monkeypatch):
    whole, play, widths = study(seeds=30), chunks.play, []

    def watched(program, settings, *args):
        widths.append(settings[-1].runs)
        return play(program, settings, *args)

    monkeypatch.setattr(chunks, "play", watched)
    monkeypatch.setattr("jaxbandit.run.widths._CPU_BYTES", 25_000)  # a run holds over 6,000 bytes
    xr.testing.assert_identical(study(seeds=30).data, whole.data)
    assert max(widths) <= 3
    assert sum(widths) >= 60


def test_a_ten_by_ten_grid_compiles_once_and_equals_its_points():
    class Fresh(learners.IndexLearner):
        c: float = 1.0
        power: float = 0.5

        def index(self, arms, t):
            return arms.mean + self.c * (jnp.log(t) / arms.pulls) ** self.power

    grid, options = {"c": np.linspace(0.1, 1, 10), "power": np.linspace(0.3, 0.75, 10)}, {"horizon": 300, "seeds": 4}
    with compilations() as seen:
        swept = jb.sweep(ENV, Fresh(), grid, **options).data
    assert len(seen) == 2  # the loop, and the program that makes its first state
    for c in grid["c"]:
        for power in grid["power"]:
            alone = jb.simulate(ENV, Fresh(c, power), **options).data
            xr.testing.assert_equal(swept.sel(c=c, power=power, drop=True), alone)
    assert len(np.unique(swept["regret"].values[..., -1].reshape(100, 4), axis=0)) > 90
