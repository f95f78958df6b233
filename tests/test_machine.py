"""The limits of the machine and of its container count, and `make` refuses a Python that is too old."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import proclimits
import pytest

from jaxbandit.cluster import workers
from jaxbandit.engine import memory

linux = pytest.mark.skipif(sys.platform != "linux", reason="cgroups and affinity belong to Linux")


@pytest.fixture
def _read_again():
    memory._available.cache_clear()
    proclimits.clear_cache()
    yield
    memory._available.cache_clear()
    proclimits.clear_cache()


@linux
@pytest.mark.usefixtures("_read_again")
@pytest.mark.parametrize("limited", [True, False])
@pytest.mark.parametrize(
    ("member", "mount", "limit", "usage", "unlimited"),
    [
        ("4:memory:/job/step", "cgroup cgroup rw,memory", "limit_in_bytes", "usage_in_bytes", 2**63 - 4096),
        ("0::/job/step", "cgroup2 cgroup2 rw", "max", "current", "max"),
    ],
    ids=["cgroup v1", "cgroup v2"],
)
def test_the_memory_limit_of_a_parent_group_counts(
    tmp_path, monkeypatch, member, mount, limit, usage, unlimited, limited
):
    (tmp_path / "job" / "step").mkdir(parents=True)
    for group, allowed in {"job": 2**28 if limited else unlimited, "job/step": unlimited}.items():
        for name, text in {limit: allowed, usage: 4096, "stat": "inactive_file 0\ntotal_inactive_file 0"}.items():
            (tmp_path / group / f"memory.{name}").write_text(f"{text}\n")
    (tmp_path / "cgroup.controllers").write_text("memory\n")
    for name, text in {"CGROUP": member, "MOUNTINFO": f"30 20 0:25 / {tmp_path} rw - {mount}"}.items():
        (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(f"proclimits._cgroup._PROC_SELF_{name}", tmp_path / name)
    assert memory.total() == (2**28 if limited else os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))


@linux
@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 6),
        ({"cpu.max": "max 100000"}, 6),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_the_threads_follow_the_allowed_cores_and_the_quota(tmp_path, monkeypatch, files, threads):
    def moved(function):
        return lambda path, *args, **more: function(str(path).replace("/sys/fs/cgroup", str(tmp_path)), *args, **more)

    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    workers.devices(wide=False)  # start JAX first
    with monkeypatch.context() as patch:
        patch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
        patch.setattr(os, "cpu_count", lambda: 64)
        patch.setattr(os, "sched_getaffinity", lambda pid: set(range(6)))
        patch.setattr(os.path, "exists", moved(os.path.exists))
        patch.setattr("builtins.open", moved(open))
        found = workers.devices(wide=False)
    assert len(found) == (threads if found[0].platform == "cpu" else len(set(found)))


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("make"), reason="needs make")
def test_make_names_an_old_python_and_creates_nothing(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 4, 'final', 0)")
    command = ["make", "figures", f"PYTHON={sys.executable}", f"VENV={tmp_path / 'env'}"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True)
    assert done.returncode != 0
    assert f"needs Python 3.11 or later, but {sys.executable} is 3.10" in done.stderr
    assert not (tmp_path / "env").exists()
