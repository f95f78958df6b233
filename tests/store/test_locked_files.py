"""Windows refuses to delete, rename or replace a file that a program has open, and sometimes to read it."""

import collections
import errno
import math
import os
import time
import warnings
from pathlib import Path

import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.backend import chunks
from jaxbandit.run import execute
from jaxbandit.support import atomic, cache


@pytest.fixture(autouse=True)
def _a_checkpoint_every_64_rounds_and_no_waiting(monkeypatch):
    for module, name in ((chunks, "_CHUNK_SECONDS"), (execute, "_CHECKPOINT_SECONDS"), (execute, "_PLAY_PER_SAVE")):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(atomic, "_PAUSES", (0,) * len(atomic._PAUSES))


@pytest.fixture
def lock(monkeypatch):
    """Make a method of `Path` fail for the existing files that match a pattern, `times` times for each."""

    def lock(method, pattern, times=math.inf):
        real, refusals = getattr(Path, method), collections.Counter()

        def refusing(path, *args, **options):
            if path.match(pattern) and os.path.exists(path) and refusals[path] < times:
                refusals[path] += 1
                raise PermissionError(errno.EACCES, "The file is in use", str(path))
            return real(path, *args, **options)

        monkeypatch.setattr(Path, method, refusing)
        return refusals

    return lock


def run(store):
    return jb.simulate(envs.Bernoulli([0.4, 0.5, 0.6]), learners.EpsilonGreedy(), horizon=200, seeds=1, store=store)


def played(store):
    """The number of rounds that a call had to play. Its numbers must be those of a call without a store."""
    result = run(store)
    assert result.data.identical(run(None).data)
    return result.config["store"]["rounds_simulated"]


def saved(store):
    return sorted(path.name.rpartition("-")[2] for path in store.glob("*/*"))


def test_a_checkpoint_that_cannot_be_deleted_stays(tmp_path, lock):
    lock("unlink", "*-t64.npz")
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert [played(tmp_path), played(tmp_path)] == [200, 0]
    assert saved(tmp_path) == ["t200.npz", "t64.npz"]


def test_a_later_save_deletes_it_once_it_is_free(tmp_path, lock):
    refusals = lock("unlink", "*-t64.npz", times=1)
    assert (played(tmp_path), refusals.total(), saved(tmp_path)) == (200, 1, ["t200.npz"])


def test_a_short_lock_goes_unnoticed(tmp_path, lock):
    refusals = [lock("replace", ".*.tmp", times=2), lock("read_bytes", f"{tmp_path.name}/*", times=2)]
    refusals.append(lock("read_bytes", "*.npz", times=2))
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert [played(tmp_path), played(tmp_path)] == [200, 0]
    assert all(refusals) and saved(tmp_path) == ["t200.npz"]


def test_a_file_that_cannot_get_its_name_leaves_the_checkpoint_before_it(tmp_path, lock):
    lock("replace", ".*-t200.npz.*.tmp", times=len(atomic._PAUSES) + 1)
    for rounds in (200, 200 - 192):
        with pytest.warns(UserWarning, match=r"cannot write .*t200.npz, which may be open in another program"):
            assert played(tmp_path) == rounds
        assert saved(tmp_path) == ["t192.npz"]


def test_a_file_that_cannot_be_read_is_computed_again(tmp_path, lock):
    run(tmp_path)
    lock("read_bytes", "*.npz")
    with pytest.warns(UserWarning, match="t200.npz cannot be read"):
        assert played(tmp_path) == 200


def test_damaged_and_abandoned_files_may_be_locked_too(tmp_path, lock):
    run(tmp_path)
    (path,) = tmp_path.glob("*/*.npz")
    path.write_bytes(b"PK")
    (abandoned := path.with_name(f".{path.name}.old.tmp")).touch()
    os.utime(abandoned, (time.time() - 7200,) * 2)
    lock("replace", "*.npz")
    lock("unlink", "*.old.tmp")
    with pytest.warns(UserWarning, match="t200.npz is damaged"):
        assert played(tmp_path) == 200
    assert abandoned.exists()


def test_a_store_that_cannot_be_written_at_all_is_an_error(tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("jaxbandit.support.archives.write", refuse)
    with pytest.raises(PermissionError, match="Permission denied"):
        run(tmp_path)


def test_a_users_own_file_is_replaced_or_named_in_an_error(tmp_path, lock):
    (path := tmp_path / "result.nc").write_text("earlier")
    lock("replace", ".*.tmp")
    lock("unlink", ".*.tmp")
    with pytest.raises(PermissionError, match=r"cannot write .*result.nc, which may be open in another program"):
        run(None).save(path)
    assert path.read_text() == "earlier"


def test_the_cache_removes_the_entries_that_are_not_locked(tmp_path, lock, monkeypatch):
    monkeypatch.setenv("JAXBANDIT_CACHE", str(tmp_path))
    for key in "abc":
        cache.write(key, b"entry")
    lock("unlink", "b.program")
    cache.trim(0)
    lock("replace", ".*.tmp")
    cache.write("d", b"entry")
    assert [path.name for path in cache.entries()] == ["b.program"]
