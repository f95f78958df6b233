"""The results of `plan`, as tables and as a figure."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from jaxbandit.planning import significance
from jaxbandit.planning.significance import Estimate
from jaxbandit.results import tables
from jaxbandit.support import html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TITLES = {
    "lost": "Conversions lost",
    "best": "Names the best variant",
    "power": "Power",
    "false_positives": "False positives",
    "calibrated_power": "Power, calibrated",
}


def _mean(samples: np.ndarray) -> Estimate:
    count = len(samples)
    se = samples.std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
    return Estimate(float(samples.mean()) if count else math.nan, float(se))


def _cell(mean: float, se: float, scale: float = 1, unit: str = "") -> str:
    """The mean and its standard error, both rounded to two digits of the error."""
    if math.isnan(se):
        return "n/a"
    decimals = max(0, 1 - math.floor(math.log10(scale * se))) if se > 1e-9 else 1
    return f"{scale * mean:z,.{decimals}f} ± {scale * se:,.{decimals}f}{unit}"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """The results of `plan`. Print it for a table, or call `plot` for a figure.

    Attributes:
        data: The running totals `visitors` and `conversions`, and the final p-value `p` of each run. The dimensions
            are `scenario`, `design`, `run`, `day` and `variant`. The scenario `"given"` has your rates, and
            `"equal"` has every variant at the control's rate.
        alpha: The false-positive rate that you accept.
    """

    data: xr.Dataset
    alpha: float

    def summary(self) -> pd.DataFrame:
        """Return the main measures, with one row per design.

        Each column except `threshold` is followed by its standard error, such as `lost_se`.

        - `lost`: the expected number of conversions lost, compared with sending every visitor to the best variant.
        - `best`: the probability that a best variant has the highest observed rate. Ties are broken at random.
        - `power`: the probability that the p-value is below `alpha`, at your rates.
        - `false_positives`: the same probability, when all the rates are equal.
        - `calibrated_power`: the probability that the p-value is below `threshold`, at your rates.
        - `threshold`: the p-value that keeps the design's false-positive rate at `alpha`.
        """
        rates, rows = self.data["rate"].values, []
        for design in self.data["design"].values:
            given, equal = self.data["p"].sel(design=design, scenario=["given", "equal"]).values
            visitors, observed = self._ends(design)
            leads = observed == np.nanmax(observed, axis=1, keepdims=True)
            found = {
                "lost": _mean(visitors @ (rates.max() - rates)),
                "best": _mean(leads[:, rates == rates.max()].sum(axis=1) / leads.sum(axis=1)),
                "power": _mean(given < self.alpha),
                "false_positives": _mean(equal < self.alpha),
                "calibrated_power": significance.calibrated_rate(given, equal, self.alpha),
            }
            row = {key: x for name, one in found.items() for key, x in zip((name, f"{name}_se"), one, strict=True)}
            rows.append(row | {"threshold": significance.threshold(equal, self.alpha)})
        return pd.DataFrame(rows, self.data.indexes["design"])

    def bias(self) -> pd.DataFrame:
        """Return the bias of the observed conversion rates, with one row per design and variant.

        The columns are the true `rate`, the mean `bias`, its standard error `se`, and `runs`. A variant with no
        visitors has no observed rate, so `runs` is the number of runs in which it had some.
        """
        rows = []
        for design in self.data["design"].values:
            for rate, observed in zip(self.data["rate"].values, self._ends(design)[1].T, strict=True):
                errors = observed[~np.isnan(observed)] - rate
                rows.append((rate, *_mean(errors), len(errors)))
        return pd.DataFrame(rows, self._index("design", "variant"), ["rate", "bias", "se", "runs"])

    def traffic(self) -> pd.DataFrame:
        """Return each variant's mean `share` of the visitors, and its standard error `se`, by design and day."""
        totals = self.data["visitors"].sel(scenario="given").transpose("design", "variant", "day", "run").values
        daily = np.diff(totals, axis=2, prepend=0)
        shares = (daily / daily.sum(axis=1, keepdims=True)).reshape(-1, totals.shape[-1])
        return pd.DataFrame(list(map(_mean, shares)), self._index("design", "variant", "day"), ["share", "se"])

    def table(self, format: str = "markdown") -> str:
        """Return the printed table as text.

        Args:
            format: `"markdown"` or `"latex"`.
        """
        return tables.table(self._cells(), format)

    def plot(self, axes: "Sequence[Axes] | np.ndarray | None" = None) -> np.ndarray:
        """Plot each measure with its 95% interval, and each design's traffic by day.

        Args:
            axes: The Axes to draw on: five for the measures, and then one per design. By default, a new figure is
                made.

        Returns:
            The Axes, as a flat array.
        """
        from jaxbandit.planning.panels import draw

        return draw(self.summary(), self.bias(), self.traffic(), self.alpha, self._heading(), axes)

    def _ends(self, design: str) -> tuple[np.ndarray, np.ndarray]:
        """For each run at the given rates, each variant's visitors and observed rate, which is NaN if it had none."""
        last = self.data.sel(scenario="given", design=design).isel(day=-1)
        visitors = last["visitors"].values
        return visitors, last["conversions"].values / np.where(visitors > 0, visitors, np.nan)

    def _index(self, *dims: str) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([self.data.indexes[dim] for dim in dims])

    def _cells(self) -> pd.DataFrame:
        """The table as text, with a column for each design."""
        bias, last = self.bias(), self.traffic().xs(self.data.sizes["day"], level="day")
        columns = {}
        for design, row in self.summary().iterrows():
            cells = {
                title: _cell(row[name], row[f"{name}_se"], *(() if name == "lost" else (100, "%")))
                for name, title in TITLES.items()
            }
            cells["Calibrated threshold for p"] = f"{row['threshold']:.3g}"
            for variant, one in bias.xs(design).iterrows():
                cells[f"Bias of {variant}, in % points"] = _cell(one["bias"], one["se"], 100)
            for variant, one in last.xs(design).iterrows():
                cells[f"Last day's share of {variant}"] = _cell(one["share"], one["se"], 100, "%")
            columns[design] = cells
        return pd.DataFrame(columns)

    def _heading(self) -> str:
        days, runs = self.data.sizes["day"], self.data.sizes["run"]
        visitors = int(self.data["visitors"][0, 0, 0, 0].sum())
        length = "1 day" if days == 1 else f"{days:,} days"
        return f"{visitors:,} visitors per day for {length}, alpha {self.alpha:g}, {runs:,} seeds"

    def __repr__(self) -> str:
        return f"{self._heading()}. Mean ± standard error:\n{self._cells().to_string()}"

    def _repr_html_(self) -> str:
        header, rows, names = tables.cells(self._cells())
        title = f"{self._heading()}. Mean ± standard error."
        return html.table(header, rows, title=title, names=names, limit=len(rows))
