"""Turns a table of class labels, or of rewards for every arm, into an environment."""

from typing import TYPE_CHECKING

import numpy as np

from jaxbandit.data import preprocessing
from jaxbandit.data.payoffs import Payoffs, distributions
from jaxbandit.data.readers import footers, names, quantities
from jaxbandit.data.readers.features import check_count
from jaxbandit.data.readers.options import Options
from jaxbandit.data.readers.table import Column, Columns, Source, Table, listed

if TYPE_CHECKING:
    from jaxbandit.data.worlds import LabelledTable, RewardTable


def _chosen(table: Table, outcomes: list[int], features: Columns, drop: Columns) -> tuple[list[int], list[str]]:
    """The columns to make features from, and a note on those that are left out."""
    dropped = table.find_all("drop", drop)
    if features is None:
        chosen = [position for position in range(len(table.names) - table.indexes) if position not in outcomes]
        counts = table.frame.iloc[:, 0].tolist() if table.names[0] == "column 0" and 0 not in outcomes else []
        if len(counts) > 10 and counts in (list(range(len(counts))), list(range(1, len(counts) + 1))):
            dropped = sorted({0, *dropped})  # an index, in a file with no header
    else:
        chosen = table.find_all("features", features)
    if leaked := set(chosen) & set(outcomes):
        raise ValueError(f"features must not include {table.names[min(leaked)]!r}, because it reveals the rewards")
    notes = [f"left out: {', '.join(table.names[position] for position in dropped)}"] if dropped else []
    return [position for position in chosen if position not in dropped], notes


def classification(
    source: Source,
    label: Column,
    *,
    features: Columns = None,
    drop: Columns = None,
    categories: Columns = None,
    one_hot: bool = True,
    standardize: bool = True,
    constant: bool = True,
    replace_rows: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
    payoffs: Payoffs | None = None,
) -> "LabelledTable":
    """Read a table with class labels as a contextual bandit.

    There is one arm per class. Each round shows the features of one row, and the arm of that row's label pays 1.
    The other arms pay 0. Each seed sees the rows in its own random order.

    You refer to a column by its name or by its position, such as -1 for the last column.

    Args:
        source: A DataFrame, a path or an open file. A file can hold delimited text, JSON, .xlsx or Parquet,
            and can be compressed as .gz or .zip.
        label: The column of class labels.
        features: The columns to make features from. By default, all other columns except an unnamed index.
        drop: Columns to leave out.
        categories: Columns to read as categories, even if they hold numbers, many different values, or values with
            similar spellings.
        one_hot: Whether to give each category its own feature. If False, the categories are numbered from 0, in
            sorted order.
        standardize: Whether to scale each column of numbers to mean 0 and standard deviation 1. A column that holds
            only 0 and 1 is not changed.
        constant: Whether to add a last feature that is always 1.
        replace_rows: Whether to draw the rows with replacement. If False, the horizon can be at most the number of
            rows.
        header: Whether a text file or a sheet has column names. By default, this is detected.
        decimal: The decimal mark, `"."` or `","`. By default, it is detected.
        sep: The separator of a text file. `" "` means any run of spaces. By default, it is detected.
        encoding: The encoding of a text file. UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
        dayfirst: Whether the day comes before the month, so that 01/02/2024 is in February. By default, each
            column of dates must show the order.
        sheet: The name or position of a workbook's sheet. By default, it is the sheet with the columns that you named.
        payoffs: Your own arms, and what each one pays for each class. Give `{arm: {class: payoff}}`, or a DataFrame
            or array with one row per class and one column per arm. An array follows the sorted order of the classes.
            A payoff is a number, a list of equally likely numbers, or `{number: probability}`. Regret is measured
            against the best mean payoff for the row's class.

    Returns:
        An environment like `envs.Classification`. Its `names` are the sorted classes, or the arms of `payoffs`.
            Its `preprocessing` reports how the features were made.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> fruit = pd.DataFrame({"colour": ["red", "green", "red"], "kind": ["plum", "lime", "plum"]})
        >>> env = jb.data.classification(fruit, label="kind")
        >>> env.names
        ('lime', 'plum')
        >>> env.preprocessing.features
        ('colour=green', 'colour=red', 'constant')
    """
    features, drop = features if features is None else listed(features), listed(drop)
    options = Options(header, decimal, sep, encoding, dayfirst, sheet)
    table = Table.read(source, [label, *listed(features), *drop], options, categories)
    position = table.find("label", label)
    chosen, notes = _chosen(table, [position], features, drop)
    table = table.using([position, *chosen])
    classes = names.arms(table, position)
    check_count(table, position, len(classes.names), "an arm", "Check that it is the right column")
    if len(classes.names) < 2:
        raise ValueError(f"label column {table.names[position]!r} must have two or more classes, got {classes.names}")
    plan, values = preprocessing.plan(table, chosen, one_hot, standardize, constant, notes)
    footers.check(table, values, classes)
    x = preprocessing.matrix(plan, values, len(table.frame))

    from jaxbandit.data.worlds import LabelledTable, PayoffTable

    if payoffs is None:
        return LabelledTable(x, classes.codes, plan, replace_rows=replace_rows, names=classes.names)
    arms, amounts, chances = distributions(payoffs, classes.names)
    return PayoffTable(
        x,
        classes.codes,
        plan,
        amounts=amounts,
        chances=chances,
        classes=classes.names,
        names=arms,
        replace_rows=replace_rows,
    )


def rewards(
    source: Source,
    arms: Columns,
    *,
    features: Columns = None,
    drop: Columns = None,
    categories: Columns = None,
    one_hot: bool = True,
    standardize: bool = True,
    constant: bool = True,
    replace_rows: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
) -> "RewardTable":
    """Read a table with one column of rewards per arm as an environment.

    Each round shows the features of one row, and each arm pays its value in that row. Regret is measured against the
    best arm of each row. If the table has no other columns, context-free learners such as `UCB1` can play it too.

    The keyword arguments are the same as for `data.classification`.

    Args:
        source: A DataFrame, a path or an open file, as for `data.classification`.
        arms: Two or more columns of rewards, by name or by position.

    Returns:
        An environment like `envs.RewardRows`. Its `names` are the names of those columns. Its `preprocessing`
            reports how the features were made.

    Examples:
        >>> import jaxbandit as jb
        >>> import pandas as pd
        >>> sales = pd.DataFrame({"age": [25, 60], "call": [0.0, 3.5], "mail": [1.0, 0.5]})
        >>> env = jb.data.rewards(sales, arms=["call", "mail"])
        >>> env.names, env.spec.rewards
        (('call', 'mail'), (0.0, 3.5))
    """
    arms, features, drop = listed(arms), features if features is None else listed(features), listed(drop)
    if len(arms) < 2:
        raise ValueError(f"arms must list two or more columns of rewards, got {arms}")
    options = Options(header, decimal, sep, encoding, dayfirst, sheet)
    table = Table.read(source, [*arms, *listed(features), *drop], options, categories)
    positions = table.find_all("arms", arms)
    chosen, notes = _chosen(table, positions, features, drop)
    table = table.using([*positions, *chosen])
    by_arm = [quantities.numbers(table, position) for position in positions]
    footers.check(table, by_arm)
    paid = np.column_stack(by_arm)
    plan, values = preprocessing.plan(table, chosen, one_hot, standardize, constant, notes)
    x = preprocessing.matrix(plan, values, len(table.frame))

    from jaxbandit.data.worlds import RewardTable

    return RewardTable(x, paid, plan, replace_rows=replace_rows, names=[table.names[i] for i in positions])
