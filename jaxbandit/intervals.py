"""Confidence intervals and significance tests for means, computed in float64."""

import numpy as np
import xarray as xr

from jaxbandit.core import checks


def mean_interval(values: xr.DataArray, level: float = 0.95, dim: str = "seed") -> xr.Dataset:
    """The mean of `values` along one dimension, with Student's $t$ interval.

    Args:
        values: The samples.
        level: The confidence level, in $(0, 1)$.
        dim: The dimension to average over.

    Returns:
        The `mean`, its standard error `se`, and the ends of the interval, `low` and `high`. With only one sample, the
        last three are NaN.
    """
    stats = mean_bounds(values.transpose(..., dim).values, level)
    rest = values.isel({dim: 0}, drop=True)
    found = xr.Dataset({name: (rest.dims, x) for name, x in stats.items()}, rest.coords)
    return found.where(values.notnull().all(dim))  # in a user's array, NaN need not mean a missing sample


def mean(samples: np.ndarray) -> np.ndarray:
    """The mean over the last axis. NaN stands for a missing sample."""
    with np.errstate(invalid="ignore"):
        return np.nansum(samples, axis=-1, dtype=np.float64) / _count(samples)


def _count(samples: np.ndarray) -> np.ndarray:
    return (~np.isnan(samples)).sum(axis=-1)


def mean_bounds(samples: np.ndarray, level: float = 0.95) -> dict[str, np.ndarray]:
    """`mean_interval` over the last axis of a plain array. NaN stands for a missing sample."""
    from scipy.special import stdtrit

    level = checks.number("level", level, 0, 1, open_low=True, open_high=True)
    count, centre = _count(samples), mean(samples)
    with np.errstate(divide="ignore", invalid="ignore"):
        se = np.sqrt(mean((samples - centre[..., None]) ** 2) / (count - 1))
    half = se * stdtrit(count - 1, (1 + level) / 2)
    return {"mean": centre, "low": centre - half, "high": centre + half, "se": se}


def p_value(mean: np.ndarray, se: np.ndarray, count: int | np.ndarray) -> np.ndarray:
    """The p-value of the two-sided t test that the mean is 0. If `se` is 0, p is 1 for a mean of 0, else 0."""
    from scipy.special import stdtr

    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stdtr(count - 1, -np.where(mean == 0, 0, np.abs(mean) / se))


def is_binary(values: xr.DataArray) -> bool:
    """Whether every value of a variable is 0 or 1. The cumulative totals never count as binary."""
    x = values.values
    return values.name not in ("regret", "reward", "optimal") and bool(((x == 0) | (x == 1) | np.isnan(x)).all())


def bounds(samples: np.ndarray, level: float, binary: bool) -> dict[str, np.ndarray]:
    """`mean_bounds`, but with the exact interval of Clopper and Pearson (1934) if the samples are `binary`."""
    from scipy.special import betaincinv

    stats = mean_bounds(samples, level)
    if not binary:
        return stats
    ones, tail = np.nansum(samples, axis=-1, dtype=np.float64), (1 - level) / 2
    zeros = _count(samples) - ones
    low = np.where(ones == 0, 0.0, betaincinv(ones, zeros + 1, tail))
    high = np.where(zeros == 0, 1.0, betaincinv(ones + 1, zeros, 1 - tail))
    return stats | {"low": np.where(ones + zeros, low, np.nan), "high": np.where(ones + zeros, high, np.nan)}


def paired(first: np.ndarray, second: np.ndarray, level: float, binary: bool) -> dict[str, np.ndarray]:
    """`mean_bounds` of `first - second`, and the two-sided `p` of the paired t test.

    Binary samples get the adjusted interval of Bonett and Price (2012) and McNemar's exact test. If no pair
    differs, the t interval would have zero width, even with very few pairs.
    """
    from scipy.special import betainc, ndtri

    differences = np.subtract(first, second, dtype=np.float64)
    stats, count = mean_bounds(differences, level), _count(differences)
    if not binary:
        return stats | {"p": p_value(stats["mean"], stats["se"], count)}
    wins, losses = (differences > 0).sum(axis=-1), (differences < 0).sum(axis=-1)
    centre, discordant = (wins - losses) / (count + 2), (wins + losses + 2) / (count + 2)
    half = ndtri((1 + level) / 2) * np.sqrt((discordant - centre**2) / (count + 2))
    # The probability that a fair coin splits the differing pairs at least this unevenly.
    uneven = 2 * betainc(np.maximum(wins, losses), np.minimum(wins, losses) + 1, 0.5)
    p = np.where(wins == losses, 1.0, np.minimum(uneven, 1))
    return stats | {"low": np.maximum(centre - half, -1), "high": np.minimum(centre + half, 1), "p": p}


def holm(p: np.ndarray) -> np.ndarray:
    r"""P-values adjusted for multiple comparisons by the method of Holm (1979).

    With the $m$ p-values in increasing order, the $i$-th becomes

    $$\min\left(1, \max_{j \le i} (m - j + 1) p_j\right).$$

    If you reject the hypotheses whose adjusted p-value is below $\alpha$, the probability of any false rejection is at
    most $\alpha$. The tests may depend on each other in any way.

    Examples:
        >>> holm(np.array([0.01, 0.04, 0.03, 0.005])).tolist()
        [0.03, 0.06, 0.06, 0.02]
    """
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
