"""A payoff matrix, whose entries may be random."""

import numbers
import reprlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data.lookup import places

Payoff: TypeAlias = float | Sequence[float] | Mapping[float, float]
"""A number, a list of equally likely numbers, or `{number: probability}`."""

Name: TypeAlias = Any
"""The name of an arm or a class. A type checker would refuse a dict with text keys if this were `Hashable`."""

Payoffs: TypeAlias = (
    Mapping[Name, float | Mapping[Name, Payoff]] | Sequence[Sequence[Payoff]] | np.ndarray | pd.DataFrame
)
"""`{arm: {class: payoff}}`, or a table with one row per class and one column per arm."""


def _distribution(name: str, payoff: Payoff) -> tuple[np.ndarray, np.ndarray]:
    """The amounts that `payoff` can be, and their probabilities."""
    if not isinstance(payoff, Mapping):
        amounts = checks.array(
            name, payoff if isinstance(payoff, list | tuple | np.ndarray) else [payoff], ("amounts",)
        )
        return amounts, np.full(len(amounts), 1 / len(amounts))
    amounts = checks.array(name, list(payoff), ("amounts",))
    chances = checks.array(f"the probabilities of {name}", list(payoff.values()), ("amounts",), 0, 1)
    if abs(chances.sum() - 1) > 1e-6:
        raise ValueError(f"the probabilities of {name} must sum to 1, got {chances.sum():g}")
    return amounts[chances > 0], chances[chances > 0]


def _by_arm(payoffs: Payoffs, classes: tuple[Hashable, ...]) -> Mapping[Name, float | Mapping[Name, Payoff]]:
    if isinstance(payoffs, pd.DataFrame):
        if payoffs.index.has_duplicates or payoffs.columns.has_duplicates:
            raise ValueError(f"payoffs must name each class and arm once, got {payoffs.axes}")
        return payoffs.to_dict()
    if isinstance(payoffs, Mapping):
        return payoffs
    rows = list(payoffs) if np.iterable(payoffs) else []
    if len(rows) != len(classes) or not all(map(np.iterable, rows)) or len(set(map(len, rows))) > 1:
        raise ValueError(
            f"payoffs must be a dict by arm, or have rows of equal length for the classes "
            f"{reprlib.repr(classes)}; got {reprlib.repr(payoffs)}"
        )
    return {arm: dict(zip(classes, column, strict=True)) for arm, column in enumerate(zip(*rows, strict=True))}


def distributions(
    payoffs: Payoffs, classes: tuple[Hashable, ...]
) -> tuple[tuple[Hashable, ...], np.ndarray, np.ndarray]:
    """The arms' names, and the amounts and their probabilities, both of shape (classes, arms, most amounts)."""
    by_arm = _by_arm(payoffs, classes)
    if len(by_arm) < 2:
        raise ValueError(f"payoffs must have two or more arms, got {list(by_arm)}")
    found = {}
    for column, (arm, given) in enumerate(by_arm.items()):
        paid: object = dict.fromkeys(classes, given) if isinstance(given, numbers.Real) else given
        if not isinstance(paid, Mapping):  # a list is ambiguous: one payoff per class, or one random payoff
            raise ValueError(f"payoffs[{arm!r}] must be one number, or a dict by class, got {reprlib.repr(paid)}")
        keys = list(paid)
        for row, (label, index) in enumerate(zip(classes, places(classes, keys), strict=True)):
            if index < 0:
                raise ValueError(
                    f"payoffs[{arm!r}] must have a payoff for each of the classes {reprlib.repr(classes)}, "
                    f"got none for {label!r} among {reprlib.repr(keys)}"
                )
            found[row, column] = _distribution(f"payoffs[{arm!r}][{label!r}]", paid[keys[index]])
    most = max(len(own) for own, _ in found.values())
    amounts, chances = np.zeros((2, len(classes), len(by_arm), most))
    for place, (own, odds) in found.items():
        amounts[place], chances[place] = np.pad(own, (0, most - len(own)), "edge"), np.pad(odds, (0, most - len(odds)))
    return tuple(by_arm), amounts, chances
