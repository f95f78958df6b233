"""The rule of agreement, on samples whose errors are worked by hand."""

import numpy as np
import pytest
import xarray as xr

from jaxbandit.papers.agreement import number, seeds_needed, statement

SAMPLE = np.tile([-3.0, 3.0], 5)  # mean 0, standard deviation sqrt(10), standard error 1


def runs(*means):
    return xr.DataArray(np.add.outer(means, SAMPLE), dims=["part", "seed"])


@pytest.mark.parametrize(
    ("value", "more", "holds"),
    [
        (4.2, {}, True),  # 3 sqrt(1 + 1) = 4.24
        (4.3, {}, False),
        (-4.3, {}, False),
        (4.3, {"precision": 0.1}, True),
        (2.9, {"std": 0}, True),
        (3.1, {"std": 0}, False),
        (7.3, {"runs": 2}, True),  # 3 sqrt(1 + 5) = 7.35
        (7.4, {"runs": 2}, False),
        (0, {"runs": 11}, None),
        (100, {"runs": 11}, None),
    ],
)
def test_a_number_holds_within_the_errors_of_both_sides(value, more, holds):
    claim = number("x", SAMPLE + 10, value + 10, **{"runs": 10, "precision": 0} | more)
    assert (claim.measured, claim.holds) == ("10.0 ± 1.0", holds)


@pytest.mark.parametrize(
    ("means", "holds"),
    [
        ([3.1], True),
        ([2.9], None),
        ([-2.9], None),
        ([-3.1], False),
        ([9, 2.9], None),
        ([9, 0, -3.1], False),
        ([], None),
    ],
)
def test_a_statement_must_clear_its_margin_in_every_part(means, holds):
    assert statement("x", "", runs(*means), runs=10).holds is holds
    assert statement("x", "", runs(9), runs(*means), runs=10).holds is (holds if means else True)


def test_equal_curves_do_not_show_that_one_is_higher():
    assert statement("x", "", 0 * runs(1), runs=10).holds is None


@pytest.mark.parametrize("seeds", [1, 2, 9])
def test_a_few_equal_runs_look_exact_but_decide_nothing(seeds):
    for value in (0, 0.2):
        assert number("x", np.zeros(seeds), value, runs=10, precision=0.01)[2:] == (None, "", "needs 10 seeds")
    assert statement("x", "", xr.DataArray(np.ones(seeds), dims="seed"), runs=10).holds is None


def test_the_seeds_needed_follow_the_papers_runs():
    assert [seeds_needed(count) for count in (10, 100, 3000, 50_000)] == [10, 100, 2000, 2000]


@pytest.mark.parametrize(("values", "holds"), [([1e-9, 2], True), ([-1e-9, 2], False), ([0, 2], None)])
def test_exact_values_have_no_margin_and_need_no_seeds(values, holds):
    assert statement("x", "", xr.DataArray(values), runs=3000).holds is holds
