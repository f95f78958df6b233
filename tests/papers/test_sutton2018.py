import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import papers
from tests.support import assert_matches


def test_figure_2_2_at_full_size(tmp_path):
    report = jb.reproduce("sutton2018")
    data = report.result.data
    late = (data.sel(t=1000) - data.sel(t=900)) / 100
    for name, references in {"reward": [1.03, 1.32, 1.37], "optimal": [0.35, 0.60, 0.80]}.items():
        plotted = report.points.query("panel == @name and x > 900").groupby("curve", sort=False)["mean"].mean()
        np.testing.assert_allclose(plotted, late[name].mean("seed"), rtol=1e-6)
        for epsilon, reference in zip([0, 0.01, 0.1], references, strict=True):
            assert_matches(late[name].sel(epsilon=epsilon), reference, error=0.005)
    assert list(report.claims["holds"]) == [True] * 5
    assert not report.figure.get_suptitle()
    assert "Best possible, 1.54" in [text.get_text() for text in report.figure.axes[0].texts]
    few = jb.redraw(jb.Result(data.isel(seed=slice(499)), report.result.config)).claims
    assert (list(few["holds"]), set(few["note"])) == ([None] * 5, {"needs 2,000 seeds"})
    report.result.save(tmp_path / "run.nc")
    assert papers.redraw(tmp_path / "run.nc").claims.equals(report.claims)


def test_a_run_that_cannot_show_a_claim_says_so():
    report = jb.reproduce("sutton2018", horizon=5, seeds=50, arms=2, epsilons=[0.1])
    assert list(report.claims["holds"]) == [None] * 5
    assert report.figure.get_suptitle().startswith("Changed run")


def test_bad_epsilons_are_refused():
    with pytest.raises(TypeError, match="epsilons must be a sequence"):
        jb.reproduce("sutton2018", epsilons=0.1)
    with pytest.raises(ValueError, match="each of epsilons"):
        jb.reproduce("sutton2018", epsilons=[0, 2])
