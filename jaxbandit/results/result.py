"""`Result`."""

import dataclasses
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.results import files, statistics, tables
from jaxbandit.support import html

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Every run of an experiment.

    Statistics are of the last recorded round; `sel(t=...)` picks another. They leave out the learners that
    lack a diagnostic.

    Attributes:
        data: Dimensions `learner` (if several), the grid's keys, `seed` and `t`, the completed rounds.
            Variables `regret`, `reward` and `optimal`, all cumulative, and any diagnostics.
        config: The settings, package versions and backend that made it, as plain JSON values.
    """

    data: xr.Dataset
    config: dict[str, Any]

    @classmethod
    def _from_arrays(
        cls, variables: Mapping[str, np.ndarray], labels: Mapping[str, Sequence[Any]], config: dict[str, Any]
    ) -> "Result":
        """From arrays that each fill the dimensions of `labels`, in order."""
        for name in variables.keys() & labels.keys():
            raise ValueError(f"the grid key {name!r} is also a diagnostic; write 'learner.{name}' or 'env.{name}'")
        shape = [len(values) for values in labels.values()]
        arrays = {name: (list(labels), values.reshape(shape)) for name, values in variables.items()}
        return cls(xr.Dataset(arrays, {dim: files.coordinate(values) for dim, values in labels.items()}), config)

    def _named(self) -> xr.Dataset:
        """`data`, in which a lone learner also has its name as a label."""
        names = list(self.config.get("learners", ()))
        return (
            self.data if "learner" in self.data.coords or len(names) != 1 else self.data.assign_coords(learner=names[0])
        )

    def variable(self, name: str) -> xr.DataArray:
        """One variable of `data`, or an error that lists them."""
        values = self._named()[checks.choice("variable", name, map(str, self.data.data_vars))]
        if np.isnan(values.values[..., -1]).all():
            raise ValueError(f"no learner in this part of the result has the diagnostic {name!r}")
        return values

    def sel(self, labels: Mapping[str, Any] | None = None, **more: Any) -> "Result":
        """The part at the given labels: for each dimension one, a list or a slice. `seed` and `t` stay dimensions."""
        data = self.data
        for dim, at in {**(labels or {}), **more}.items():
            known = data[checks.choice("a dimension", dim, map(str, data.dims))].values.tolist()
            if isinstance(at, slice):
                data = data.sel({dim: at})
            else:
                # Not left to xarray, which casts a label to the coordinate's type: True would find 2.
                places = {label: i for i, label in enumerate(known)}
                wanted = np.array(at, dtype=object).ravel().tolist()
                for label in (label for label in wanted if label not in places):
                    raise ValueError(f"{dim} must be among {reprlib.repr(known)}, got {label!r}")
                found = list(dict.fromkeys(places[label] for label in wanted))
                data = data.isel(
                    {dim: sorted(found) if dim == "t" else found if np.ndim(at) or dim == "seed" else found[0]}
                )
            if data.sizes.get(dim) == 0:
                raise ValueError(f"{dim}={at!r} selects none of {reprlib.repr(known)}")
        return Result(data, self.config)

    def summary(self, variable: str = "regret", level: float = 0.95) -> pd.DataFrame:
        """The `mean` over seeds, with Student's t interval (`low`, `high`) and the standard error `se`."""
        return statistics.summary(self.variable(variable), level)

    def compare(
        self, variable: str = "regret", *, baseline: Any = None, along: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Differences between learners, paired by seed, at each grid point.

        Args:
            variable: What to compare.
            baseline: The label to compare the others with. By default all pairs are compared.
            along: The dimension whose labels are compared: by default `learner`, or the only one.
            level: The coverage of each row's interval.

        Returns:
            A row for each pair: the mean `difference` of the first less the one under `versus`, its t interval
            (`low`, `high`), `se`, the two-sided `p`, and `p_holm`, which Holm's method corrects for all the rows.
        """
        return statistics.compare(self.variable(variable), baseline, along, level)

    def quantiles(
        self, variable: str = "regret", *, q: float | Iterable[float] = (0.05, 0.25, 0.5, 0.75, 0.95)
    ) -> pd.DataFrame:
        """Quantiles over seeds, linearly interpolated, with a column for each of `q`."""
        return statistics.quantiles(self.variable(variable), q)

    def worst(self, variable: str = "regret", *, count: int = 3, better: str | None = None) -> pd.DataFrame:
        """Up to `count` worst seeds of each learner and grid point, worst first: the `seed` and its value.

        For a diagnostic, `better` must say whether `"lower"` or `"higher"` values are good.
        """
        return statistics.worst(self.variable(variable), count, better)

    def best(
        self,
        variable: str = "regret",
        *,
        over: str | Iterable[str] | None = None,
        better: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The rows of `summary` at each learner's best grid point, or with no grid, the best learner's row.

        `over` names the dimensions to choose along, and each label of the others gets its own winner. A tie
        goes to the first. `better` is as for `worst`. The seeds that choose a winner flatter it; `tune` does not.
        """
        return statistics.best(self.variable(variable), over, better, level)

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each run and recorded round, and a column for each dimension and variable."""
        return statistics.tidy(self._named())

    def table(self, variable: str = "regret", *, format: str = "markdown", level: float = 0.95) -> str:
        """The means and intervals as a `"markdown"` or `"latex"` table. `jaxbandit.table` takes any DataFrame."""
        return tables.table(self.summary(variable, level).drop(columns="se"), format)

    def plot(self, variable: str = "regret", ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the mean of `variable` against the round, with its interval. Options are those of `plot.curves`."""
        from jaxbandit.plot import curves

        return curves(self, variable, ax=ax, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a netCDF file that `jaxbandit.load` and xarray can open. An existing file is replaced whole."""
        files.write(self.data, self.config, path)

    def _heading(self) -> str:
        sizes = ", ".join(f"{dim}: {size}" for dim, size in self.data.sizes.items())
        return f"Result({sizes}), at round {int(self.data['t'][-1]):,}"

    def __repr__(self) -> str:
        rows = self.summary().to_string(max_rows=12, float_format="{:.5g}".format)
        return f"{self._heading()} with 95% intervals:\n{rows}"

    def _repr_html_(self) -> str:
        header, rows, names = tables.cells(self.summary().drop(columns="se"))
        title = f"{self._heading()}. Variables: {', '.join(map(str, self.data.data_vars))}."
        return html.table(header, rows, title=title, names=names)


def load(path: str | os.PathLike[str]) -> Result:
    """Open a file written by `Result.save`. No code in the file is run."""
    return Result(*files.read(path))
