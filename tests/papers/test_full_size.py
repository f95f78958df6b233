"""Both papers at their own sizes, against independent implementations."""

import numpy as np

import jaxbandit as jb
from tests.support import compilations


def test_seldin2011():
    with compilations() as seen:
        report = jb.reproduce("seldin2011")
    assert len(seen) <= 2
    mean = report.result.data.mean("seed")
    early, late = mean.sel(t=1_000_000), mean.sel(t=4_000_000)
    np.testing.assert_allclose(early["regret"], [26_100, 47_100, 63_800, 75_600, 75_400], rtol=0.05)
    np.testing.assert_allclose(late["regret"], [47_500, 79_000, 112_000, 159_000, 153_500], rtol=0.05)
    np.testing.assert_allclose(late["information"][:4], [0.02, 1.07, 1.81, 2.53], atol=0.1)
    np.testing.assert_allclose(early["bound"][:4], [0.81, 0.91, 0.93, 0.93], atol=0.03)
    np.testing.assert_allclose(late["bound"][:4], [0.49, 0.57, 0.63, 0.67], atol=0.03)
    assert list(report.claims["holds"]) == [True] * 7
    assert report.points.query("panel == 'bound'")["x"].min() == 10_000
    assert not report.figure.get_suptitle()

    def verdicts(data, changed):
        config = report.result.config | {"paper": report.result.config["paper"] | {"changed": changed}}
        return jb.redraw(jb.Result(data, config)).claims

    data = report.result.data
    short = verdicts(data.sel(t=slice(2_000_000)), {"horizon": "2000000"})
    assert list(short["holds"]) == [None, None, None, None, True, None, None]
    linear = data.assign(regret=data["regret"].isel(t=-1, drop=True) * data["t"] / 4e6, bound=3 * data["bound"])
    assert list(verdicts(linear, {})["holds"]) == [False, True, True, True, False, False, True]
    other = verdicts(linear, {"gap": "0.2"})
    assert list(other["holds"]) == [None] * 7
    assert list(other["note"][:2]) == ["not the paper's set-up; false here", "not the paper's set-up; true here"]


def test_strehl2006():
    report = jb.reproduce("strehl2006")
    mean = report.points.set_index(["curve", "x"])["mean"]
    naive = [0.8090, 0.8007, 0.7901, 0.7774, 0.7633, 0.7485, 0.7352, 0.7232, 0.7142]
    abp = [0.8105, 0.8063, 0.8049, 0.8029, 0.8026, 0.8007, 0.8009, 0.8001, 0.7998]
    np.testing.assert_allclose(mean["Bandit-Naive"], naive, atol=0.007)
    np.testing.assert_allclose(mean["ABP-Naive"], abp, atol=0.007)
    assert list(report.claims["holds"]) == [True] * 3
    assert "Optimal policy, 0.825" in [text.get_text() for text in report.figure.axes[0].texts]
    assert not set(report.result.config["search_seeds"]) & set(report.result.data["seed"].values)
