"""Statistics of final values, as DataFrames with a row for each case and each entry of an array variable.

A frame's `attrs["titles"]` has the longer column names that its table shows. A summary also has `attrs["ranking"]`,
which tells `table(mark_best=True)` how its rows may be ranked. Both hold only JSON values, as pandas expects.
"""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from jaxbandit.core import checks
from jaxbandit.intervals import bounds, holm, is_binary, mean, paired
from jaxbandit.results import dimensions, ranking, selection


def _case_dims(values: xr.DataArray) -> list[str]:
    return [str(dim) for dim in values.dims if dim not in ("seed", "t")]


def _index(levels: Sequence[pd.Index], codes: Sequence[NDArray[np.intp]] | NDArray[np.intp]) -> pd.Index:
    """An index that is built from positions, so that pandas neither sorts nor converts the labels."""
    if len(levels) == 1:
        return levels[0][codes[0]]
    return pd.MultiIndex(levels, codes, names=[level.name for level in levels])


class Finals:
    """The final values: `samples` has a row for each case and entry that has the variable, and a column per seed.

    `values` is a variable of `data`, whose other variables tell how its `runs` ended.
    """

    def __init__(self, values: xr.DataArray, data: xr.Dataset, config: dimensions.Config) -> None:
        self.name, self.binary = str(values.name), is_binary(values)
        self.title = dimensions.title(values)
        self.rule = ranking.Rule.of(self.name, config)
        values = dimensions.final(values)
        t, values = values["t"].variable, values.drop_vars("t")
        if not _case_dims(values):
            fixed = [name for name, x in values.coords.items() if not x.dims]
            values = values.expand_dims(fixed if fixed and "learner" not in fixed else "learner")
        self.dims = _case_dims(values)
        self.keys = [dim for dim in self.dims if dimensions.role(values, dim) is None]  # not horizons or entries
        self.choices = [dim for dim in self.keys if not dimensions.changes_env(dim, config)]  # rows compete along these
        self.own_horizons = t.dims == ("env",)
        self.levels = [values.get_index(dim).rename(dim) for dim in self.dims]
        self.seeds = values["seed"].values
        samples = values.transpose(*self.dims, "seed").values.reshape(-1, len(self.seeds))
        (rows,) = np.nonzero(~np.isnan(samples).all(axis=1))
        self.samples = samples[rows]
        self.codes = np.array(np.unravel_index(rows, [len(level) for level in self.levels]))
        sizes = {dim: values.sizes[dim] for dim in (*self.dims, "seed")}

        def by_row(x: xr.Variable) -> NDArray[np.number]:
            return x.set_dims(sizes).values.reshape(samples.shape)[rows]

        self.recorded = {x: by_row(dimensions.final(data[x]).variable) for x in ranking.ENDINGS if x in data}
        self.runs = ranking.Runs.of(by_row(t), self.recorded)
        self.means = mean(self.samples)

    def check(self, groups: Iterable[Sequence[int]]) -> None:
        """Raise unless the rows of each group can be ranked against each other."""
        for rows in map(list, groups):
            self.runs.check(self.rule, rows, self.means[rows])

    def frame(self, columns: Mapping[str, ArrayLike] | Mapping[float, ArrayLike]) -> pd.DataFrame:
        return pd.DataFrame(columns, _index(self.levels, self.codes)).rename_axis(columns=self.name)

    def groups(self, varying: Sequence[str]) -> list[list[int]]:
        """The rows that differ only in the dimensions `varying`."""
        fixed = self.codes[[i for i, dim in enumerate(self.dims) if dim not in varying]]
        groups: dict[tuple[int, ...], list[int]] = {}
        for row, key in enumerate(fixed.T.tolist()):
            groups.setdefault(tuple(key), []).append(row)
        return list(groups.values())

    def interval(self, level: float) -> str:
        return f"{100 * level:g}% {'binomial ' if self.binary else ''}interval"


def _titled(frame: pd.DataFrame, titles: Mapping[str, str] | Mapping[float, str]) -> pd.DataFrame:
    frame.attrs["titles"] = dict(titles)
    return frame


def summary(finals: Finals, level: float, better: str | None = None, over: Sequence[str] = ()) -> pd.DataFrame:
    """See `Result.summary`. In a table, rows also compete if they differ in the dimensions `over`."""
    frame = finals.frame(bounds(finals.samples, level, finals.binary))
    titles = {"mean": f"mean {finals.title}", "interval": finals.interval(level)}
    recorded, runs = finals.recorded, finals.runs
    if "stopped" in recorded and finals.rule.is_time:
        frame["stopped"] = mean(recorded["stopped"])
    elif "stopped" in recorded or finals.own_horizons:
        frame["rounds"], titles["rounds"] = mean(runs.rounds), "rounds played"
        if "stopped" not in recorded and not runs.ended.any():
            frame["rounds"] = frame["rounds"].astype(int)
    if (runs.ended | runs.unended).any():
        frame["length"], frame["ended"] = mean(recorded["length"]), mean(recorded["ended"])
    if "means" in finals.rule.needs_same and runs.reacts.any():
        frame[ranking.REACTS] = runs.reacts.any(axis=1)
    several = [dim for dim, codes in zip(finals.dims, finals.codes, strict=True) if len(set(codes)) > 1]
    along = [*(["learner"] if "learner" in several else finals.choices), *over]
    frame.attrs["ranking"] = {
        "rule": list(finals.rule),
        "better": better,
        "level": float(level),
        "means": frame["mean"].tolist(),
        "along": along,
        "apart": [dim for dim in several if dim not in along],
        "horizons": "horizon" not in finals.keys,  # it may also be the name of a setting
        "endings": {
            x: frame[x].unique().tolist() for x in ("rounds", "stopped", "ended", ranking.REACTS) if x in frame
        },
    }
    return _titled(frame, titles)


def compare(finals: Finals, baseline: Hashable, along: str | None, level: float) -> pd.DataFrame:
    """See `Result.compare`."""
    candidates = finals.choices or finals.keys or finals.dims
    if along is None and "learner" not in candidates and len(candidates) > 1:
        raise ValueError(f"say what to compare: along must be one of {finals.dims}")
    default = "learner" if "learner" in candidates else candidates[0]
    along = checks.choice("along", default if along is None else along, finals.dims)
    axis = finals.dims.index(along)
    labels, places = finals.levels[axis].tolist(), finals.codes[axis]
    if baseline is None:
        pairs = [pair for group in finals.groups([along]) for pair in itertools.combinations(group, 2)]
    else:
        (base,) = selection.places("baseline", [baseline], labels)
        if base not in places:
            raise ValueError(f"the baseline {baseline!r} lacks the diagnostic {finals.name!r}")
        pairs = [
            (a, b) for group in finals.groups([along]) for b in group if places[b] == base for a in group if a != b
        ]
    if not pairs:
        having = [labels[i] for i in np.unique(places)]
        raise ValueError(f"a comparison needs two {along} labels that have {finals.name!r}, but only {having} do")
    if len(finals.seeds) < 2:
        raise ValueError("a comparison needs two or more seeds, got one")
    finals.check(pairs)

    first, second = np.array(pairs).T
    stats = paired(finals.samples[first], finals.samples[second], level, finals.binary)
    order = [*(i for i in range(len(finals.dims)) if i != axis), axis]
    index = _index(
        [*(finals.levels[i] for i in order), finals.levels[axis].rename("versus")],
        [*finals.codes[order][:, first], places[second]],
    )
    frame = pd.DataFrame({"difference": stats.pop("mean"), **stats, "p_holm": holm(stats["p"])}, index)
    titles = {"difference": f"difference in {finals.title}", "interval": finals.interval(level)}
    return _titled(frame.rename_axis(columns=finals.name), titles | {"p_holm": "p (Holm)"})


def quantiles(finals: Finals, q: float | Iterable[float]) -> pd.DataFrame:
    """See `Result.quantiles`."""
    shares = [checks.probability("each of q", x) for x in (q if isinstance(q, Iterable) else [q])]
    if not shares:
        raise ValueError("q must have one or more numbers in [0, 1], got none")
    frame = finals.frame(dict(zip(shares, np.nanquantile(finals.samples, shares, axis=1), strict=True)))
    return _titled(frame, {share: f"{100 * share:g}%" for share in shares})


def worst(finals: Finals, count: int, better: str) -> pd.DataFrame:
    """See `Result.worst`."""
    if len(finals.seeds) > 1:  # here the seeds compete
        finals.rule.check(ranking.Runs._make(x.T for x in finals.runs))
    gains = -ranking.losses(finals.samples, better)
    order = np.argsort(gains, axis=1, kind="stable")[:, : checks.integer("count", count)]
    index = _index(finals.levels, np.repeat(finals.codes, order.shape[1], axis=1))
    found = np.take_along_axis(finals.samples, order, axis=1)
    return pd.DataFrame({"seed": finals.seeds[order].ravel(), finals.name: found.ravel()}, index).dropna()


def best(finals: Finals, over: str | Iterable[str] | None, better: str, level: float) -> pd.DataFrame:
    """See `Result.best`."""
    if over is None:
        over = [dim for dim in finals.choices if dim != "learner"] or finals.choices
    keys = over if isinstance(over, Iterable) and not isinstance(over, str) else [over]
    chosen = [checks.choice("each of over", key, finals.dims) for key in keys]
    groups = finals.groups(chosen)
    finals.check(groups)
    loss = ranking.losses(finals.means, better)
    return summary(finals, level, better, chosen).iloc[[group[loss[group].argmin()] for group in groups]]


def tidy(data: xr.Dataset) -> pd.DataFrame:
    """See `Result.to_dataframe`."""
    dims = data["regret"].dims
    places = dict(zip(dims, np.indices(data["regret"].shape).reshape(len(dims), -1), strict=True))
    labels = dimensions.fixed(dimensions.variable(data, "regret"))
    labels |= {str(dim): data.get_index(dim)[places[dim]] for dim in dims}
    columns = {}
    for name in map(str, data.data_vars):
        values = dimensions.variable(data, name)
        own = [dim for dim in values.dims if dim not in dims]
        for index in np.ndindex(*(values.sizes[dim] for dim in own)):
            entry = values.isel(dict(zip(own, index, strict=True)))
            columns[dimensions.title(entry)] = entry.transpose(*dims).values.ravel()
    frame = pd.DataFrame(labels | columns)
    if dimensions.role(data, "horizon") == "horizon" or "env" in data.coords:  # some rounds were never played
        return frame.dropna(how="all", subset=list(columns)).reset_index(drop=True)
    return frame
