import errno
import os
import shutil
import subprocess
import sys
import textwrap
import time
import warnings
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import chunks
from jaxbandit.cluster import workers
from jaxbandit.run import execute, storing
from jaxbandit.store import files

ENV = envs.Bernoulli([0.4, 0.5, 0.6])
GREEDY = learners.EpsilonGreedy()


def run(store, learner=GREEDY, env=ENV, **changes):
    return jb.simulate(env, learner, **{"horizon": 100, "seeds": 4, "record": 10} | changes, store=store)


def counts(result):
    return tuple(result.config["store"][name] for name in ("reused", "resumed", "simulated"))


def notes(result):
    return " ".join(result.config["store"]["notes"])


def assert_same(result, other):
    xr.testing.assert_identical(result.data, other.data)


@pytest.fixture
def every_block(monkeypatch):
    """A checkpoint after every 64 rounds."""
    for module, name in ((chunks, "_CHUNK_SECONDS"), (execute, "_CHECKPOINT_SECONDS"), (execute, "_PLAY_PER_SAVE")):
        monkeypatch.setattr(module, name, 0)


def test_twice_the_seeds_simulates_only_the_new_ones(tmp_path, capsys):
    assert counts(run(tmp_path, seeds=100)) == (0, 0, 100)
    more = run(tmp_path, seeds=200)
    assert counts(more) == (100, 0, 100)
    assert more.config["store"]["rounds_simulated"] == 100 * 100
    assert "100 runs reused, 0 resumed, 100 to simulate" in capsys.readouterr().err
    assert_same(more, run(None, seeds=200))
    scattered = run(tmp_path, seeds=[199, 3, 70])
    assert counts(scattered) == (3, 0, 0)
    assert_same(scattered, more.sel(seed=[199, 3, 70]))


def test_more_grid_values_and_learners_reuse_the_old(tmp_path):
    def sweep(store, baselines, values):
        return jb.sweep(ENV, baselines, {"epsilon": values}, horizon=100, seeds=4, record=10, store=store)

    run(tmp_path)
    assert counts(sweep(tmp_path, GREEDY, [0.1, 0.2])) == (4, 0, 4)
    baselines = {"renamed": GREEDY, "ucb": learners.UCB1()}
    grown = sweep(tmp_path, baselines, [0.3, 0.2, 0.1])
    assert counts(grown) == (8, 0, 16)
    assert_same(grown, sweep(None, baselines, [0.3, 0.2, 0.1]))


def grid(store, values=range(10), env=ENV, **changes):
    options = {"horizon": 100, "seeds": 2, "record": 10} | changes
    return jb.sweep(env, GREEDY, {"epsilon": [x / 20 for x in values]}, **options, store=store)


@pytest.fixture
def opened(monkeypatch):
    """The folders of the files that are read."""
    read, seen = files.read, []
    monkeypatch.setattr(files, "read", lambda path: seen.append(path.parent.name) or read(path))
    return seen


def test_a_large_grid_is_read_from_one_file(tmp_path, opened):
    grid(tmp_path)
    for values, reused in ((range(10), 20), ([9, 3, 11, 4, 0, 1, 7, 8, 2], 16), ([11, 9, 8, 7, 4, 3, 2, 1], 16)):
        opened.clear()
        again = grid(tmp_path, values)
        assert (counts(again), opened) == ((reused, 0, 2 * len(values) - reused), ["bundles"])
        assert_same(again, grid(None, values))
        assert again.data.dtypes == {"regret": float, "reward": float, "optimal": np.int64}
        assert again.config["backend"] == grid(None).config["backend"]
    assert len(jb.load(tmp_path)) == 11


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"env": envs.Bernoulli([0.4, 0.5, 0.7])}, (0, 0, 20)),
        ({"seeds": [0, 5]}, (10, 0, 10)),
        ({"record": [15]}, (0, 0, 20)),
        ({"horizon": 200}, (0, 20, 0)),
        ({"keep_state": True}, (20, 0, 0)),
    ],
)
def test_a_bundle_serves_only_the_same_runs(tmp_path, opened, change, expected):
    grid(tmp_path)
    changed = grid(tmp_path, **change)
    assert counts(changed) == expected
    assert "bundles" not in opened
    assert_same(changed, grid(None, **change))


def test_each_of_many_horizons_is_read_from_one_file(tmp_path, opened):
    first, again = (grid(tmp_path, range(2), horizon=[10, 20, 30, 40]) for _ in range(2))
    assert (counts(again), opened) == ((16, 0, 0), ["bundles"] * 4)
    assert_same(again, first)


def test_a_bundle_follows_the_run_files(tmp_path, monkeypatch):
    first = grid(tmp_path)
    (bundle,) = tmp_path.glob("bundles/*")
    shutil.rmtree(min(tmp_path.glob("Epsilon*")))
    assert counts(grid(tmp_path)) == (18, 0, 2)
    bundle.write_bytes(bundle.read_bytes()[:-1000])
    with pytest.warns(UserWarning, match=f"{bundle.name} is damaged"):
        assert_same(grid(tmp_path), first)
    bundle.unlink()  # it was written again
    monkeypatch.setattr(files, "write", mock.Mock(side_effect=OSError(errno.EROFS, "Read-only file system")))
    assert counts(grid(tmp_path)) == (20, 0, 0)


def test_a_longer_horizon_goes_on_and_a_shorter_one_is_read(tmp_path):
    run(tmp_path, seeds=[2, 0])
    longer = run(tmp_path, horizon=200)
    assert counts(longer) == (0, 2, 2)
    assert longer.config["store"]["rounds_simulated"] == 2 * 100 + 2 * 200
    assert_same(longer, run(None, horizon=200))
    shorter = run(tmp_path, horizon=120, record=3)
    assert counts(shorter) == (4, 0, 0)
    assert_same(shorter, run(None, horizon=120, record=3))


def test_rounds_never_recorded_are_recomputed(tmp_path, capsys):
    run(tmp_path)
    other = run(tmp_path, record=[15])
    assert counts(other) == (0, 0, 4)
    assert "round 15 was never recorded" in notes(other)
    assert notes(other) in capsys.readouterr().err
    assert_same(other, run(None, record=[15]))
    assert counts(run(tmp_path)) == (4, 0, 0)


class ForHorizon(learners.EpsilonGreedy):
    def prepare(self, spec, horizon):
        return learners.EpsilonGreedy(horizon**-0.5)


def test_a_learner_tuned_to_the_horizon_starts_again(tmp_path):
    run(tmp_path, ForHorizon())
    longer = run(tmp_path, ForHorizon(), horizon=200)
    assert counts(longer) == (0, 0, 4)
    assert "depend on the horizon, which was 100" in notes(longer)
    assert_same(longer, run(None, ForHorizon(), horizon=200))


def test_a_wider_buffer_reuses_finished_runs_but_not_their_state(tmp_path):
    def sweep(store, pulls, horizon=100):
        options = {"horizon": horizon, "seeds": 2, "record": [50, 100], "store": store}
        return jb.sweep(envs.Associative(3), learners.ABPNaive(min_count=1), {"pulls": pulls}, **options)

    sweep(tmp_path, [5])
    assert counts(sweep(tmp_path, [5, 60])) == (2, 0, 2)
    longer = sweep(tmp_path, [5, 60], 200)  # the second trains after round 100, with a key from its saved state
    assert counts(longer) == (0, 2, 2)
    assert "pulls=5: its state was saved with buffer sizes for another grid" in notes(longer)
    assert_same(longer, sweep(None, [5, 60], 200))


MINE = """
import jax, jax.numpy as jnp, numpy as np
from jaxbandit import learners

BONUS, WEIGHTS = 1.0, np.ones(3)
nested = jax.jit(lambda x: x + np.array([0.0, 0.0, 0.0]))

def width(pulls):
    return BONUS / jnp.sqrt(pulls)

class Mine(learners.IndexLearner):
    def index(self, arms, t):
        return nested(WEIGHTS * arms.mean + width(arms.pulls))
"""


def defined(source):
    exec(source, namespace := {"__name__": "mine"})
    return namespace


def test_editing_a_learner_recomputes_it_and_nothing_else(tmp_path):
    def both(store, source):
        return run(store, {"greedy": GREEDY, "mine": defined(source)["Mine"]()}, seeds=2)

    first = both(tmp_path, MINE)
    assert counts(both(tmp_path, "# a comment moves every line\n" + MINE)) == (4, 0, 0)
    edit = MINE.replace("jnp.sqrt(pulls)", "pulls")
    edited = both(tmp_path, edit)
    assert counts(edited) == (2, 0, 2)
    assert notes(edited) == "recomputing 'mine': its code, or a value that its code reads, has changed"
    assert_same(edited, both(None, edit))
    assert not edited.data.equals(first.data)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.0, np", "1.0000002, np"),
        ("np.ones(3)", "np.array([1, 1, 1.5])"),
        ("[0.0, 0.0, 0.0]", "[0.0, 0.0, 0.1]"),
        ("mean + width", "mean - width"),
        ("BONUS / jnp.sqrt(pulls)", "jnp.sqrt(pulls) / BONUS"),
    ],
)
def test_every_kind_of_edit_changes_the_fingerprint(old, new):
    def fingerprint(source):
        case = execute.Case.of("mine", defined(source)["Mine"](), ENV, 10)
        return storing.Fingerprinter().identity(case, *execute.planned([case])).fingerprint

    assert fingerprint(MINE) == fingerprint(MINE) != fingerprint(MINE.replace(old, new))


def test_a_global_changed_in_a_live_process_reaches_the_compiled_program(tmp_path):
    module = defined(MINE)
    before = run(tmp_path, module["Mine"]())
    module["BONUS"] = 30.0
    after = run(tmp_path, module["Mine"]())
    assert counts(after) == (0, 0, 4)
    assert after.data["optimal"].max() < 40 < before.data["optimal"].max()  # a huge bonus plays the arms in turn


def test_a_bundle_of_older_code_is_not_served(tmp_path):
    module = defined(MINE)
    means = {"means": [[0.4, 0.5, x / 10] for x in range(8)]}
    for bonus in (1.0, 30.0):
        module["BONUS"] = bonus
        result = jb.sweep(ENV, module["Mine"](), means, horizon=100, seeds=1, store=tmp_path)
        assert counts(result) == (0, 0, 8)
    assert len(list(tmp_path.glob("bundles/*"))) == 2


def test_a_changed_setting_or_one_cell_of_data_is_not_served(tmp_path):
    run(tmp_path)
    assert counts(run(tmp_path, learners.EpsilonGreedy(0.1001))) == (0, 0, 4)
    env = envs.Tabular(np.full((30_000, 3), 0.5))
    assert [counts(run(tmp_path, env=env, seeds=1)) for _ in range(2)] == [(0, 0, 1), (1, 0, 0)]
    means = env.means.copy()
    means[12_345, 1] = 0.6
    assert counts(run(tmp_path, env=envs.Tabular(means), seeds=1)) == (0, 0, 1)


def test_a_callback_cannot_be_stored(tmp_path):
    class Opaque(learners.IndexLearner):
        def index(self, arms, t):
            return jax.pure_callback(np.sqrt, arms.mean, arms.mean, vmap_method="sequential")

    with pytest.raises(ValueError, match="store cannot keep runs that use pure_callback"):
        run(tmp_path, Opaque())


class OddState(learners.ScoreLearner):
    def init(self, spec, key):
        table = jnp.zeros((40, spec.arms))
        return jax.random.split(key, 2), jnp.zeros(spec.arms, jnp.bfloat16), table, jnp.zeros(0), jnp.array(True)

    def scores(self, state, obs):
        return jax.random.uniform(state[0][1], (3,)) + state[1] * state[4] + state[2][obs.t % 40]

    def update(self, state, feedback):
        keys, sums, table, empty, flag = state
        sums = sums.at[feedback.action].add((feedback.reward - 0.5).astype(jnp.bfloat16) / 8)
        return jax.random.split(keys[0]), sums, table.at[feedback.obs.t % 40, feedback.action].add(-0.3), empty, ~flag


def test_any_state_survives_a_checkpoint(tmp_path):
    run(tmp_path, OddState())
    longer = run(tmp_path, OddState(), horizon=200)
    assert counts(longer) == (0, 4, 0)
    assert_same(longer, run(tmp_path / ".unbroken", OddState(), horizon=200))


def test_a_bundle_keeps_any_final_state(tmp_path, opened):
    def kept(store, last_means):
        means = {"means": {x: [0.4, 0.5, x / 10] for x in last_means}}
        return jb.sweep(ENV, OddState(), means, horizon=100, seeds=2, keep_state=True, store=store)

    kept(tmp_path, range(8))
    values = [7, 3, 9, 4, 0, 1, 6, 2]
    computed = kept(None, values)
    for expected in ((14, 0, 2), (16, 0, 0)):
        opened.clear()
        again = kept(tmp_path, values)
        assert (counts(again), opened) == (expected, ["bundles"])
        for x in (7, 9, 0):
            for leaf, other in zip(again.sel(means=x).state, computed.sel(means=x).state, strict=True):
                assert (leaf.dtype, leaf.shape) == (other.dtype, other.shape)
                assert (leaf == other).all()


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:900] + b"??" + b[902:]])
def test_a_damaged_piece_is_named_and_recomputed(tmp_path, damage):
    whole = run(tmp_path)
    path = min(tmp_path.glob("*/*.npz"))
    lost = len(files.read(path).seeds)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
        mended = run(tmp_path)
    assert counts(mended) == (4 - lost, 0, lost)
    assert_same(mended, whole)
    with warnings.catch_warnings(action="error"):
        assert counts(run(tmp_path)) == (4, 0, 0)


def test_what_a_killed_writer_left_is_named_and_cleared(tmp_path):
    run(tmp_path)
    path = min(tmp_path.glob("*/*.npz"))
    old, young = (path.with_name(f".{path.name}.{name}.tmp") for name in ("old", "young"))
    old.touch()
    young.touch()
    os.utime(old, (time.time() - 7200,) * 2)
    with pytest.warns(UserWarning, match=r"old.tmp was left half written"):
        run(tmp_path)
    assert (old.exists(), young.exists()) == (False, True)


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch, every_block):
    save, room = np.savez, iter(range(5))

    def savez(file, **arrays):
        if next(room, None) is None:
            file.write(b"PK half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(file, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", savez)
        with pytest.raises(OSError, match="No space left"):
            run(tmp_path, horizon=1000)
    resumed = run(tmp_path, horizon=1000)
    assert resumed.config["store"]["rounds_simulated"] < 4 * 1000
    assert_same(resumed, run(None, horizon=1000))
    assert {path.name.split("-")[-1] for path in tmp_path.glob("*/*")} == {"t1000.npz"}


def test_a_resumed_call_keeps_its_width_and_a_grown_one_shares_out_its_new_runs(tmp_path, monkeypatch):
    def widths():
        return sorted(files.read(path).about["width"] for path in tmp_path.glob("*/*.npz"))

    monkeypatch.setattr(workers, "devices", lambda wide: jax.devices()[:1] * 2)
    monkeypatch.setattr("jaxbandit.run.widths._CHEAP_PADDING", -1)  # as in a long job
    run(tmp_path, seeds=8)
    min(tmp_path.glob("*/*.npz")).unlink()
    run(tmp_path, seeds=8)
    assert widths() == [4, 4]
    run(tmp_path, seeds=12)
    assert widths() == [2, 2, 4, 4]


def test_ctrl_c_saves_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_SECONDS", 0)
    run_all = workers.run_all

    def interrupted(batches, slots, work, tick):
        def first_chunk_only(batch, device, stop):
            stop.set()  # as run_all does on KeyboardInterrupt
            work(batch, device, stop)
            raise KeyboardInterrupt

        run_all(batches, slots[:1], first_chunk_only, tick)

    with monkeypatch.context() as patch:
        patch.setattr(workers, "run_all", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, horizon=1000)
    resumed = run(tmp_path, horizon=1000)
    assert counts(resumed)[1] > 0
    assert_same(resumed, run(None, horizon=1000))


def test_tune_and_reproduce_keep_their_work(tmp_path):
    def tune():
        return jb.tune(ENV, GREEDY, {"epsilon": [0.1]}, horizon=100, seeds=4, store=tmp_path)

    first, second = tune(), tune()
    assert (counts(first.search), counts(first.result), counts(second.result)) == ((0, 0, 4), (0, 0, 8), (8, 0, 0))
    assert_same(first.result, second.result)
    small = {"horizon": 200, "seeds": 2, "contexts": 4, "arms": 3, "groups": [1], "store": tmp_path}
    first, second = (jb.reproduce("seldin2011", **small).result for _ in range(2))
    assert counts(second) == (4, 0, 0)
    assert_same(first, second)


# Forking before JAX starts spares each process its imports, and JAX's cache spares it the compilation.
STUDY = """
import os, random, signal, sys, time
from pathlib import Path
import jaxbandit as jb
from jaxbandit import envs, learners, sweep  # before the forks, so that each is spared these imports
from jaxbandit.backend import chunks, tuned
from jaxbandit.run import execute

store = Path(sys.argv[1])
chunks._CHUNK_SECONDS = execute._CHECKPOINT_SECONDS = execute._PLAY_PER_SAVE = 0

def start(horizon):
    if pid := os.fork():
        return pid
    env = jb.envs.Bernoulli([0.4, 0.5, 0.6])
    jb.sweep(env, jb.learners.EpsilonGreedy(), {"epsilon": [0.1, 0.3]}, horizon=horizon, seeds=3, store=store)
    os._exit(0)
"""


def run_script(body, tmp_path):
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    command = [sys.executable, "-c", STUDY + textwrap.dedent(body), tmp_path / "store"]
    done = subprocess.run(command, env=os.environ | cache, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "damaged" not in done.stderr
    return done.stdout


def study(store, horizon):
    return jb.sweep(ENV, GREEDY, {"epsilon": [0.1, 0.3]}, horizon=horizon, seeds=3, store=store)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
@pytest.mark.modes
def test_twenty_kills_change_nothing(tmp_path):
    body = """
    random.seed(0)
    reached = lambda: {path.name for path in store.glob("*/*.npz")}
    for kill in range(20):
        before, pid = reached(), start(1_000_000)
        # One kill in five comes while the process is starting and reading; the others while it plays and writes.
        while kill % 5 != 4 and reached() == before:
            assert os.waitpid(pid, os.WNOHANG) == (0, 0)
            time.sleep(0.01)
        time.sleep(random.uniform(0, 0.15))
        os.kill(pid, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    """
    assert run_script(body, tmp_path).split() == ["-9"] * 20
    with warnings.catch_warnings(action="error"):
        resumed = study(tmp_path / "store", 1_000_000)
    assert counts(resumed)[1] > 0
    assert resumed.config["store"]["rounds_simulated"] <= 6 * 1_000_000 - 16 * 64
    assert_same(resumed, study(None, 1_000_000))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.modes
def test_two_processes_share_a_folder(tmp_path):
    body = "print(*[os.waitpid(pid, 0)[1] for pid in [start(20_000), start(20_000)]])"
    assert run_script(body, tmp_path).split() == ["0", "0"]
    with warnings.catch_warnings(action="error"):
        shared = study(tmp_path / "store", 20_000)
    assert counts(shared) == (6, 0, 0)
    assert_same(shared, study(None, 20_000))


def test_a_folder_that_is_not_ours_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(ValueError, match=r"is not a jaxbandit store.*thesis.tex"):
        run(tmp_path)
    with pytest.raises(ValueError, match="store must be a folder"):
        run(tmp_path / "thesis.tex")
    with pytest.raises(TypeError, match=r"store must be the path of a folder.* got True"):
        run(True)
    assert list(tmp_path.iterdir()) == [Path(tmp_path, "thesis.tex")]
