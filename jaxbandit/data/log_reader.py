"""Reads a log of past decisions from a table."""

import numbers
import reprlib
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data import lookup
from jaxbandit.data import preprocessing as preparing
from jaxbandit.data.logs import Log, Origin, Rows
from jaxbandit.data.preprocessing import Preprocessing
from jaxbandit.data.propensities import checked
from jaxbandit.data.readers import cells, columns, footers, names, quantities
from jaxbandit.data.readers.columns import Levels
from jaxbandit.data.readers.dates import Dates
from jaxbandit.data.readers.features import Values
from jaxbandit.data.readers.options import Options
from jaxbandit.data.readers.table import Column, Columns, Source, Table, listed
from jaxbandit.data.readers.times import times_in


def _among(table: Table, column: int, arms: int | Iterable[Hashable]) -> Levels:
    """A column of actions, as positions in the `arms` that the user listed or counted."""
    if isinstance(arms, str) or not isinstance(arms, Iterable):
        arms = range(checks.integer("arms", arms, high=10**7))
    known = tuple(arm.item() if isinstance(arm, np.number | np.bool_ | np.str_) else arm for arm in arms)
    if len({cells.tidy(name) if isinstance(name, str) else name for name in known}) < len(known):
        raise ValueError(f"arms must be different from each other, got {reprlib.repr(known)}")
    actions = lookup.among(table, column, known, as_arms=True)
    columns.refuse_empty(table, column, actions.codes < 0)
    if len(actions.names) > len(known):
        row = int((actions.codes >= len(known)).argmax())
        fault = f"the action {actions.names[actions.codes[row]]!r} is not among the arms {reprlib.repr(known)}"
        columns.refuse(table, row, column, fault)
    return actions


def _is_column(propensity: Column | float | None, others: Sequence[object]) -> bool:
    """Whether `propensity` names a column. A number that can be a probability is one, so 1 is not a position."""
    if not isinstance(propensity, numbers.Integral):
        return not isinstance(propensity, numbers.Real | None)
    positions = [other for other in others if isinstance(other, numbers.Integral)]
    if propensity == 1 and positions and 1 not in positions:
        raise ValueError(
            "propensity=1 is the probability 1, but beside other positions it looks like one. Pass propensity=1.0, or "
            "give the column by its name or a negative position. In a file with no header, its name is 'column 1'."
        )
    return propensity != 1


def _propensities(table: Table, column: int) -> np.ndarray:
    values = quantities.numbers(table, column)
    columns.require(table, column, values, (values > 0) & (values <= 1), "a propensity must be in (0, 1]")
    return values


def _tidied(plan: Preprocessing, values: Sequence[Values], rows: int) -> pd.DataFrame:
    def column(found: Values) -> np.ndarray | pd.api.extensions.ExtensionArray:
        if isinstance(found, Levels):
            return found.to_categorical()
        if isinstance(found, Dates):
            return found.values
        has_fractions = any((part > np.floor(part)).any() for part in (found[:100], found))
        if has_fractions or quantities.largest(found) >= cells.EXACT:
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
    standardize: bool | None = None,
    constant: bool | None = None,
    preprocessing: Preprocessing | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
) -> Log:
    """Read a table of logged decisions, with one decision per row.

    You refer to a column by its name or by its position.

    Args:
        source: A DataFrame, a path or an open file. A file can hold delimited text, JSON, .xlsx or Parquet,
            and can be compressed as .gz or .zip.
        action: The column of arms that were played, as numbers or names.
        reward: The column of rewards. It can hold numbers, true and false, or yes and no.
        propensity: The column of probabilities with which those arms were chosen, or one probability for all rows.
            1 is a probability, not a position. Pass None if the log does not record them. Such a log serves only to
            `train` a learner that needs none.
        context: The columns of side information. They become features as in `data.classification`.
        time: A column of dates or numbers, which orders the decisions for `Log.split` and `train`. By default, the
            rows are assumed to be in order of time.
        group: A column that names the user, if a user can have several rows. Intervals, the folds of a reward model
            and random splits then keep each user's rows together.
        arms: The arms in order, or their number if they are numbered from 0. By default, the arms are the actions
            that occur in the log, sorted.
        categories: Columns to read as categories, even if they hold numbers, many different values, or values with
            similar spellings.
        standardize: Whether to scale numeric features to mean 0 and standard deviation 1. The default is True.
        constant: Whether to add a last feature that is always 1. By default, it is added if there is a context.
        preprocessing: The `preprocessing` of an environment or an agent. Use it instead of `context`, so that the
            log has the same features as the data that a learner was trained on.
        header: Whether a text file or a sheet has column names. By default, this is detected.
        decimal: The decimal mark, `"."` or `","`. By default, it is detected.
        sep: The separator of a text file. `" "` means any run of spaces. By default, it is detected.
        encoding: The encoding of a text file. UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
        dayfirst: Whether the day comes before the month, so that 01/02/2024 is in February. By default, each
            column of dates must show the order.
        sheet: The name or position of a workbook's sheet. By default, it is the sheet with the columns that you named.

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
    wanted = [action, reward, propensity, time, group, *context]
    if preprocessing is not None:
        checks.instance("preprocessing", preprocessing, Preprocessing, "env.preprocessing")
        if context or standardize is not None or constant is not None:
            raise ValueError("preprocessing already defines the features. Leave out context, standardize and constant.")
        wanted += [step.column for step in preprocessing.steps]
    has_column = _is_column(propensity, [action, reward, time, group, *context])
    table = Table.read(source, wanted, Options(header, decimal, sep, encoding, dayfirst, sheet), categories)
    rows = len(table.frame)
    roles = {"action": table.find("action", action), "reward": table.find("reward", reward)}
    if has_column:
        remedy = "If all rows have one probability, pass it. If the log has no propensities, pass propensity=None."
        roles["propensity"] = table.find("propensity", propensity, remedy)
    positions = table.find_all("context", context)
    clock, user = (None if key is None else table.find(role, key) for role, key in [("time", time), ("group", group)])
    used = [*roles.values(), *positions]
    if repeated := [table.names[position] for position in used if used.count(position) > 1]:
        raise ValueError(f"column {repeated[0]!r} can be only one of action, reward, propensity and context")
    if shared := [role for role, position in roles.items() if position == user]:
        raise ValueError(f"group={group!r} must name the user, but that column is the {shared[0]}")
    used += [] if clock is None else [clock]
    table = table.using(used if preprocessing is None else used + preparing.positions(preprocessing, table))

    propensities = None
    if has_column:
        propensities = _propensities(table, roles["propensity"])
    elif propensity is not None:
        propensities = np.full(rows, checks.number("propensity", propensity, 0, 1, open_low=True))
    actions = names.arms(table, roles["action"]) if arms is None else _among(table, roles["action"], arms)
    defaults: tuple[str, ...] = ()
    if preprocessing is None:
        defaults = tuple(name for name, x in [("standardize", standardize), ("constant", constant)] if x is None)
        standardize = True if standardize is None else standardize
        constant = bool(context) if constant is None else constant
        preprocessing, values = preparing.plan(table, positions, True, standardize, constant, time=clock)
    else:
        values = preparing.matching(preprocessing, table)
    paid = quantities.numbers(table, roles["reward"])
    footers.check(table, [paid, *values], actions)
    tidied, times = _tidied(preprocessing, values, rows), None if clock is None else times_in(table, clock)
    groups = None if user is None else names.groups(table, user).to_categorical()
    decisions = actions.codes, paid, propensities, actions.names
    origin = Origin(defaults, is_file=not isinstance(source, pd.DataFrame))
    result = Log(*decisions, tidied, preprocessing, times=times, groups=groups, _origin=origin)
    return checked(result._holding(Rows(labels=table.frame.index)))
