"""The cache of compiled programs on disk. Forgetting those in memory stands for a new process."""

import collections
import errno
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pandas as pd
import pytest
from jax.experimental.compilation_cache import compilation_cache
from typer.testing import CliRunner

import jaxbandit as jb
from jaxbandit import cli, envs, learners
from jaxbandit.backend import disk, programs
from jaxbandit.support import cache
from tests.support import compilations

SURE = envs.Bernoulli([0, 1])


class Plays(learners.ScoreLearner):
    def scores(self, state, obs):
        return jnp.arange(2) == int(os.environ.get("CHOSEN_ARM", 0))


@pytest.fixture
def jaxs_cache():
    """Turns JAX's own cache off, and gives the function that sets its folder."""

    def use(folder):
        jax.config.update("jax_compilation_cache_dir", folder)
        compilation_cache.reset_cache()

    before = jax.config.jax_compilation_cache_dir
    use(None)
    yield use
    use(before)


@pytest.fixture
def run(tmp_path, monkeypatch, jaxs_cache):
    """Gives the regret, and whether anything was compiled."""
    monkeypatch.setenv("JAXBANDIT_CACHE", str(tmp_path))
    monkeypatch.setenv("JAXBANDIT_ENGINE", "tuned")

    def call(learner=None):
        monkeypatch.setattr(programs, "_cache", collections.OrderedDict())
        with compilations() as seen:
            result = jb.simulate(SURE, learner or Plays(), horizon=10, seeds=1)
        return result.final().item(), bool(seen)

    return call


def test_an_entry_serves_only_the_same_code_flags_and_processor(run, monkeypatch):
    assert [run(), run()] == [(10, True), (10, False)]
    monkeypatch.setenv("CHOSEN_ARM", "1")
    assert [run(), run()] == [(0, True), (0, False)]
    for change in (
        lambda: monkeypatch.setenv("XLA_FLAGS", " "),
        lambda: monkeypatch.setattr(disk, "_processor", lambda: "another"),
        lambda: monkeypatch.setattr(jax, "__version__", "99"),
    ):
        change()
        assert run() == (0, True)


def test_the_result_of_a_loaded_program_can_start_a_loop(run, monkeypatch):
    for compiles in (True, False):
        monkeypatch.setattr(programs, "_cache", collections.OrderedDict())
        ones = jnp.ones(3)
        with compilations() as seen:
            doubled = programs.compiled(lambda x: 2 * x, ones, owners={}, keep=True)(ones)
        assert bool(seen) == compiles
    assert jax.typeof(doubled) == jax.typeof(ones)
    assert jax.lax.while_loop(lambda x: x[0] < 3, lambda x: jnp.full(3, 4.0), doubled).tolist() == [4, 4, 4]


def test_a_second_process_compiles_nothing(tmp_path):
    code = """
import jax, jaxbandit as jb
seen = []
jax.monitoring.register_event_duration_secs_listener(lambda event, *args, **more: seen.append(event))
result = jb.simulate(jb.envs.Bernoulli([0.4, 0.6]), jb.learners.UCB1(), horizon=500, seeds=4, metrics=["pulls"])
print(any(event.endswith("backend_compile_duration") for event in seen), result.final().sum().item())
"""
    env = os.environ | {"JAXBANDIT_CACHE": str(tmp_path), "JAXBANDIT_ENGINE": "tuned"}
    del env["JAX_COMPILATION_CACHE_DIR"]
    first, second = (subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split() for _ in "12")
    assert (first[0], second) == ("True", ["False", first[1]])


def test_a_damaged_or_full_cache_costs_only_a_compilation(run, monkeypatch):
    run()
    (path,) = cache.entries()
    path.write_bytes(path.read_bytes()[:-1])
    assert [run(), run()] == [(10, True), (10, False)]

    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    cache.trim(0)
    monkeypatch.setattr(Path, "write_bytes", full)
    assert (run(), cache.entries()) == ((10, True), {})


def test_it_works_beside_jaxs_own_cache(run, jaxs_cache, tmp_path):
    jaxs_cache(str(tmp_path / "jax"))
    run()
    cache.trim(0)
    assert [run()[0], run()[0]] == [10, 10]


def test_a_program_that_calls_a_library_is_not_kept(run):
    class Solves(learners.ScoreLearner):
        def scores(self, state, obs):
            return jnp.linalg.solve(jnp.diag(1.0 + state.pulls), jnp.arange(2.0))

    assert (run(Solves()), cache.entries()) == ((0, True), {})


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_a_folder_that_others_can_enter_is_not_used(run):
    cache.write("a", b"entry")
    assert (cache.read("a"), cache.folder().stat().st_mode & 0o777) == (b"entry", 0o700)
    cache.folder().chmod(0o770)
    cache.write("b", b"entry")
    assert (cache.read("a"), len(cache.entries())) == (None, 1)


def test_the_entries_used_longest_ago_go_first(run, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT", 4400)
    for age, key in enumerate("abcd"):
        cache.write(key, bytes(1000))
        os.utime(cache.folder() / f"{key}.program", (age, age))
    cache.read("a")
    cache.write("e", bytes(1000))
    assert sorted(path.stem for path in cache.entries()) == ["a", "c", "d", "e"]


def test_the_command_shows_and_clears_it_and_off_keeps_nothing(run, tmp_path, monkeypatch):
    cache.write("a", b"entry")
    (mine := tmp_path / "notes.txt").write_text("mine")
    assert f"{cache.folder()}: 1 program" in CliRunner().invoke(cli.app, ["cache"]).output
    assert "0 program" in CliRunner().invoke(cli.app, ["cache", "--clear"]).output
    assert mine.exists()
    monkeypatch.setenv("JAXBANDIT_CACHE", "off")
    monkeypatch.chdir(tmp_path)
    cache.write("a", b"entry")
    assert not list(tmp_path.rglob("*.program"))
    assert "off" in CliRunner().invoke(cli.app, ["cache"]).output


def test_the_loops_over_a_log_are_kept_and_follow_an_edit(run, monkeypatch):
    log = jb.data.log(pd.DataFrame({"action": [0, 1] * 50, "reward": [0, 1] * 50}), propensity=0.5)

    def estimates():
        monkeypatch.setattr(programs, "_cache", collections.OrderedDict())
        with compilations() as seen:
            value = jb.offline.evaluate(log.split()[1], jb.train(log.split()[0], Plays())).loc["ips", "value"]
            replayed = jb.offline.replay(log, Plays(), seeds=1).data["mean_reward"].item()
        return value, replayed, bool(seen)

    assert [estimates(), estimates()] == [(0, 0, True), (0, 0, False)]
    monkeypatch.setenv("CHOSEN_ARM", "1")
    assert estimates() == (1, 1, True)
