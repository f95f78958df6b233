"""Reproductions that a release saved are redrawn with the points that it plotted."""

from pathlib import Path

import pandas as pd
import pytest

import jaxbandit as jb

FOLDER = Path(__file__).parent / "0.2" / "papers"


@pytest.mark.parametrize(
    ("name", "panels", "claims"), [("seldin2011", 3, 7), ("strehl2006", 1, 3), ("karnin2013", 2, 10)]
)
def test_a_saved_reproduction_is_redrawn(name, panels, claims):
    report = jb.redraw(FOLDER / f"{name}.nc")
    pd.testing.assert_frame_equal(report.points, pd.read_csv(FOLDER / f"{name}.csv"), check_dtype=False)
    assert (len(report.figure.axes), len(report.claims)) == (panels, claims)
    assert "not the default experiment" in str(report)
