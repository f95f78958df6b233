"""Reads a log of past decisions from a table."""

import dataclasses
import numbers
import reprlib
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data import cells, columns, footers, splits
from jaxbandit.data import preprocessing as preparing
from jaxbandit.data.columns import Levels
from jaxbandit.data.dates import Dates
from jaxbandit.data.logs import Log
from jaxbandit.data.options import Options
from jaxbandit.data.preprocessing import Preprocessing
from jaxbandit.data.propensities import checked
from jaxbandit.data.table import Column, Columns, Source, Table, listed


def _among(table: Table, column: int, arms: int | Iterable[Hashable]) -> Levels:
    """A column of actions, as positions in the `arms` that the user listed or counted."""
    if isinstance(arms, str) or not isinstance(arms, Iterable):
        arms = range(checks.integer("arms", arms, high=10**7))
    names = tuple(np.array(list(arms), object).tolist())
    places = {cells.tidy(name) if isinstance(name, str) else name: place for place, name in enumerate(names)}
    if len(places) < len(names):
        raise ValueError(f"arms must be different from each other, got {reprlib.repr(names)}")
    if all(isinstance(name, str) for name in names) and any(map(cells.marks, places)):
        table = dataclasses.replace(table, declared=table.declared | {column})  # "1.10" is not "1.1"
    actions = columns.arms(table, column)
    codes = np.array([places.get(name, places.get(str(name), -1)) for name in actions.names])[actions.codes]
    if codes.min() < 0:
        row = int(codes.argmin())
        fault = f"the action {actions.names[actions.codes[row]]!r} is not among the arms {reprlib.repr(names)}"
        columns.refuse(table, row, column, fault)
    return Levels(codes, names)


def _is_constant(table: Table, propensity: Column | float, taken: list[int]) -> bool:
    """Whether `propensity` is one probability for all rows. The integer 1 is a position if that column fits."""
    if not isinstance(propensity, numbers.Integral):
        return isinstance(propensity, numbers.Real)
    if propensity != 1:
        return False
    if (position := table.find("propensity", propensity)) in taken:
        return True
    texts = [cells.plain(str(cell)) for cell in table.frame.iloc[:1000, position].dropna()]
    values = [min((cells.number(x, mark) for mark in cells.marks(x)), default=cells.BOOLEANS.get(x, 0)) for x in texts]
    return set(values) == {0, 1} or 2 * sum(0 < value <= 1 for value in values) < len(values)


def _tidied(plan: Preprocessing, values: Sequence[preparing.Values], rows: int) -> pd.DataFrame:
    def column(found: preparing.Values) -> np.ndarray | pd.api.extensions.ExtensionArray:
        if isinstance(found, Levels):
            return pd.Categorical.from_codes(found.codes, pd.Index(found.names))
        if isinstance(found, Dates):
            return found.values
        if any(((np.abs(part - part.round()) > 0) | (np.abs(part) >= 2**53)).any() for part in (found[:100], found)):
            return found
        return pd.array(found, "Int64") if np.isnan(found).any() else found.astype(np.int64)

    tidied = {step.column: column(found) for step, found in zip(plan.steps, values, strict=True)}
    return pd.DataFrame(tidied, pd.RangeIndex(rows), copy=False)


def log(
    source: Source,
    action: Column = "action",
    reward: Column = "reward",
    propensity: Column | float | None = "propensity",
    context: Columns = None,
    *,
    time: Column | None = None,
    group: Column | None = None,
    arms: int | Iterable[Hashable] | None = None,
    categories: Columns = None,
    standardize: bool = False,
    constant: bool = False,
    preprocessing: Preprocessing | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
) -> Log:
    """Read a table of logged decisions, with one decision per row.

    You refer to a column by its name or by its position.

    Args:
        source: A DataFrame, a path or an open file. A file can hold delimited text, JSON Lines, .xlsx or Parquet,
            and can be compressed as .gz or .zip.
        action: The column of arms that were played, as numbers or names.
        reward: The column of rewards. It can hold numbers, true and false, or yes and no.
        propensity: The column of probabilities with which those arms were chosen, or one float for all rows. The
            integer 1 also means a probability, unless the column at position 1 could hold the propensities.
        context: The columns of side information. When they serve as features, categories are one-hot encoded.
        time: A column of dates or numbers, which orders the decisions for `Log.split` and `train`. By default, the
            rows are assumed to be in order of time.
        group: A column that names the user, if a user can have several rows. Intervals, the folds of a reward model
            and random splits then keep each user's rows together.
        arms: The arms in order, or their number if they are numbered from 0. By default, the arms are the actions
            that occur in the log, sorted.
        categories: Columns to read as categories, even if they hold numbers, many different values, or values with
            similar spellings.
        standardize: Whether to scale numeric features to mean 0 and standard deviation 1.
        constant: Whether to add a last feature that is always 1.
        preprocessing: The `preprocessing` of an environment or an agent. Use it instead of `context`, so that the
            log has the same features as the data that a learner was trained on.
        header: Whether a text file has column names. By default, this is detected.
        decimal: The decimal mark, `"."` or `","`. By default, it is detected.
        sep: The separator of a text file. `" "` means any run of spaces. By default, it is detected.
        encoding: The encoding of a text file. UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
        dayfirst: Whether the day comes before the month, so that 01/02/2024 is in February. By default, each
            column of dates must show the order.

    Returns:
        A `Log`, for `train` and for the functions of `jb.offline`.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"action": ["tea", "soup"], "reward": ["yes", "no"]})
        >>> log = jb.data.log(frame, propensity=0.5)
        >>> log.arms, log.actions.tolist(), log.rewards.tolist()
        (('soup', 'tea'), [1, 0], [1.0, 0.0])
    """
    context = listed(context)
    if preprocessing is not None:
        checks.instance("preprocessing", preprocessing, Preprocessing, "env.preprocessing")
        if context or standardize or constant:
            raise ValueError("preprocessing already defines the features. Leave out context, standardize and constant.")
    options = Options(header, decimal, sep, encoding, dayfirst)
    table = Table.read(source, [action, reward, propensity, time, group, *context], options, categories)
    rows = len(table.frame)
    roles = {"action": table.find("action", action), "reward": table.find("reward", reward)}
    positions, clock = table.find_all("context", context), table.find_all("time", None if time is None else [time])
    if propensity is not None and not _is_constant(table, propensity, [*roles.values(), *positions, *clock]):
        roles["propensity"] = table.find("propensity", propensity)
    used = [*roles.values(), *positions]
    if repeated := [table.names[position] for position in used if used.count(position) > 1]:
        raise ValueError(f"column {repeated[0]!r} can be only one of action, reward, propensity and context")
    used += clock
    table = table.using(used if preprocessing is None else used + preparing.positions(preprocessing, table))

    propensities: np.ndarray | None
    if "propensity" in roles:
        propensities = columns.numbers(table, roles["propensity"])
        possible = (propensities > 0) & (propensities <= 1)
        columns.require(table, roles["propensity"], propensities, possible, "a propensity must be in (0, 1]")
    elif propensity is None:
        propensities = None
    else:
        propensities = np.full(rows, checks.number("propensity", propensity, 0, 1, open_low=True))
    actions = columns.arms(table, roles["action"]) if arms is None else _among(table, roles["action"], arms)
    if preprocessing is None:
        preprocessing, values = preparing.plan(table, positions, True, standardize, constant)
    else:
        values = preparing.matching(preprocessing, table)
    paid = columns.numbers(table, roles["reward"])
    footers.check(table, [paid, *values], actions)
    tidied, times = _tidied(preprocessing, values, rows), splits.times_in(table, clock[0]) if clock else None
    groups = None if group is None else pd.Categorical.from_codes(*columns.arms(table, table.find("group", group)))
    result = Log(actions.codes, paid, propensities, actions.names, tidied, preprocessing, times=times, groups=groups)
    vars(result).update(_table_index=table.frame.index)
    return checked(result)
