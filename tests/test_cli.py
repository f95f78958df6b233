import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import cli
from tests.results.made import made
from tests.support import compilations


def command(*args):
    program = Path(sys.executable).with_name("jaxbandit")
    return subprocess.run([program, *map(str, args)], capture_output=True, text=True, check=False)


def test_a_changed_reproduction_says_so_and_redraws_without_simulating(tmp_path):
    seldin = ["--gamma", "balanced", "--gap", 0.2, "--arms", 4]
    strehl = ["--bits", 3, "--target", "x1 OR x2", "--payoffs", "0.1,0.9", "--payoffs", "0.5,0.4", "--min-counts", 5]
    strehl += ["--abp-pulls", 20, "--abp-pulls", 30, "--naive-pulls", 3]
    done = command("reproduce", "--out", tmp_path, "--horizon", 2000, "--seeds", 3, *seldin, *strehl)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(word in done.stdout for word in ("Changed run", "7 untested", "3 untested", "where the paper is silent"))
    assert "arms=4, gap=0.2" in done.stdout
    assert (
        "x1 OR x2, payoffs=[[0.1, 0.9], [0.5, 0.4]], abp_pulls=[20, 30], min_counts=[5], naive_pulls=[3]" in done.stdout
    )
    assert "On the edge of the grid: with 3 bits, ABP-Naive" in done.stdout
    names = {f"{name}.{kind}" for name in ("seldin2011", "strehl2006") for kind in ("png", "pdf", "nc", "csv")}
    assert {path.name for path in tmp_path.iterdir()} == names

    points = pd.read_csv(tmp_path / "seldin2011.csv")
    assert list(points.columns) == ["panel", "curve", "x", "mean", "low", "high"]
    assert list(points["panel"].unique()) == ["regret", "bound", "information"]
    with compilations() as seen:
        report = jb.redraw(tmp_path / "seldin2011.nc")
        assert "Changed run" in report.figure.get_suptitle()
    assert not seen
    assert command("redraw", tmp_path / "seldin2011.nc", "--out", tmp_path / "again").returncode == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again" / "seldin2011.csv"), points)


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["reproduce", "strehl"], 2, "Did you mean 'strehl2006'?"),
        (["reproduce", "--horizon", 0], 2, "horizon must be"),
        (["reproduce", "seldin2011", "--bits", 3], 2, "--bits is not a setting"),
        (["reproduce", "seldin2011", "--abp-pulls", 3], 2, "--abp-pulls is not a setting"),
        (["reproduce", "strehl2006", "--payoffs", "0.5"], 2, "--payoffs must be two numbers"),
        (["redraw", "absent.nc"], 1, "absent.nc"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(args, code, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["jaxbandit", *map(str, args), "--out", str(tmp_path)])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert ended.value.code == code
    assert message in capsys.readouterr().err


def test_show_prints_and_draws_without_jax(tmp_path):
    result = made({"learner": ["ε", "b"]})
    config = {"env": {"class": "envs.Bernoulli", "settings": {"means": [0.25] * 999}}, "worlds": [{"bits": 3}]}
    jb.Result(result.data, config).save(tmp_path / "run.nc")
    code = "import sys, atexit, jaxbandit.cli as c; atexit.register(lambda: print('jax' in sys.modules)); c.main()"
    args = ["show", tmp_path / "run.nc", "--variable", "reward", "--plot", tmp_path / "run.png"]
    done = subprocess.run([sys.executable, "-c", code, *args], check=True, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert lines[-1] == "False"
    assert ["ε", f"{result.data['reward'].values[0, :, -1].mean():.5g}"] in [line.split()[:2] for line in lines]
    assert {"  env: envs.Bernoulli", "      bits: 3"} <= set(lines)
    assert max(map(len, lines)) < 250
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_show_names_a_file_that_is_not_a_result(tmp_path):
    (tmp_path / "run.csv").write_text("a,b\n")
    done = command("show", tmp_path / "run.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"jaxbandit: {tmp_path / 'run.csv'} is not a jaxbandit result")


def test_reproduce_keeps_its_work_in_a_store(tmp_path):
    small = ["--horizon", 50, "--seeds", 2, "--contexts", 2, "--arms", 2, "--groups", 2]
    done = command("reproduce", "seldin2011", *small, "--out", tmp_path / "out", "--store", tmp_path / "work")
    assert done.returncode == 0, done.stderr
    assert list((tmp_path / "work").rglob("*.npz"))


def test_help_and_version_import_no_jax():
    code = "import sys, jaxbandit.cli as c; c.app(['--help'], standalone_mode=False); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert command("--version").stdout == f"jaxbandit {jb.__version__}\n"
