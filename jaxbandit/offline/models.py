"""Models of the reward, for the direct method and the doubly robust estimator."""

import copy
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from jaxbandit.data import Log
from jaxbandit.data.blocks import blocks

_ROWS_PER_CELL = 5
_MOST_CELLS = 5_000_000
_FOLD_PATTERN = 10_007  # longer logs repeat one random pattern of folds, which is far cheaper than a shuffle


class Model(Protocol):
    """A regressor or a classifier, as in scikit-learn."""

    def fit(self, x: np.ndarray, y: np.ndarray, /) -> object: ...

    def predict(self, x: np.ndarray, /) -> np.ndarray: ...


Rows = np.ndarray | slice


class Fitted(NamedTuple):
    """Predictions for some rows, from a model that was fitted without them.

    Attributes:
        logged: The predicted reward of the logged arm.
        expected: The sum of the arms' predicted rewards, weighted by one row of probabilities or by one for each row.
    """

    logged: Callable[[Rows], np.ndarray]
    expected: Callable[[Rows, np.ndarray], np.ndarray]


def cross_fit(log: Log, model: Model | None, groups: np.ndarray | None, folds: int, seed: int) -> Fitted:
    """Fit `model`. The default is a table of means if there are enough rows, and otherwise ridge regression."""
    units = len(log) if groups is None else int(groups.max()) + 1
    folds = min(folds, units)
    fold = (np.random.default_rng(seed).permutation(min(units, _FOLD_PATTERN)) % folds).astype(np.uint8)
    fold = np.resize(fold, units) if groups is None else np.resize(fold, units)[groups]
    if model is not None:
        return _regressor(log, fold, folds, model)
    if log.context.columns.empty:
        return _table(log, fold, folds, np.broadcast_to(0, len(log)), 1)
    if log._discrete is not None:
        contexts, labels = log._discrete
        cells = len(labels) * len(log.arms)
        # Ridge regression has nothing to share between the categories of one column.
        if cells <= _MOST_CELLS and (labels.dtype == "category" or _ROWS_PER_CELL * cells <= len(log)):
            return _table(log, fold, folds, contexts, len(labels))
    return _ridge(log, fold, folds)


def _without_fold(by_fold: np.ndarray) -> np.ndarray:
    return by_fold.sum(axis=0) - by_fold


def _fallback(log: Log, fold: np.ndarray, folds: int) -> np.ndarray:
    """For each fold, the mean reward in the other folds. It is the prediction for an arm that they never play."""
    counts = _without_fold(np.bincount(fold, minlength=folds))
    return _without_fold(np.bincount(fold, log.rewards, folds)) / np.maximum(counts, 1)


def _table(log: Log, fold: np.ndarray, folds: int, context: np.ndarray, size: int) -> Fitted:
    """The mean reward of each context and arm, with the arm's overall mean as one more observation."""
    arms = len(log.arms)

    def places(rows: Rows) -> np.ndarray:
        return fold[rows].astype(np.intp) * size + context[rows]

    counts, sums = np.zeros((2, folds, size, arms))
    for rows in blocks(len(log)):
        cell = places(rows) * arms + log.actions[rows]
        np.add.at(counts.reshape(-1), cell, 1.0)
        np.add.at(sums.reshape(-1), cell, log.rewards[rows])
    counts, sums = _without_fold(counts), _without_fold(sums)
    pulls, paid = counts.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
    fallback = paid.sum(axis=2, keepdims=True) / pulls.sum(axis=2, keepdims=True)
    means = ((sums + np.where(pulls > 0, paid / np.maximum(pulls, 1), fallback)) / (counts + 1)).reshape(-1, arms)

    def expected(rows: Rows, table: np.ndarray) -> np.ndarray:
        place = places(rows)
        if len(table) == 1 and len(means) < len(place):
            return _dots(means, table)[place]
        return _dots(means.take(place, axis=0), table)

    return Fitted(lambda rows: means.take(places(rows) * arms + log.actions[rows]), expected)


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)


def _ridge(log: Log, fold: np.ndarray, folds: int) -> Fitted:
    """Ridge regression for each arm, on standardised features with a free intercept.

    The penalty is the number of features. Under that prior, the features explain as much variance as the noise.
    """
    arms, features, parts = len(log.arms), log.features, blocks(len(log), log.features.shape[1])
    count = features.shape[1] - log.preprocessing.constant  # the intercept does the constant's job
    size = count + 1
    centre = features[0] + sum(np.einsum("ij->j", features[rows] - features[0]) for rows in parts) / len(log)

    def design(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(values)), values[:, :count] - centre[:count]])

    group = log.actions.astype(np.min_scalar_type(arms * folds)) * folds + fold
    members = np.split(np.argsort(group, kind="stable"), np.bincount(group, minlength=arms * folds).cumsum())
    squares = sum(np.einsum("ij,ij->j", x, x) for x in (features[rows] - centre for rows in parts))
    # Scaling the penalty by each feature's variance is the same as standardising the features.
    penalty = np.diag(np.append(0, count * np.where(squares > 0, squares / len(log), 1)[:count]))
    weights = np.zeros((folds, arms, size))
    weights[..., 0] = _fallback(log, fold, folds)[:, None]
    for arm in range(arms):
        grams, moments = np.zeros((folds, size, size)), np.zeros((folds, size))
        for held, own in enumerate(members[arm * folds : (arm + 1) * folds]):
            x = design(features.take(own, axis=0))
            grams[held], moments[held] = x.T @ x, log.rewards[own] @ x
        for held, (gram, moment) in enumerate(zip(_without_fold(grams), _without_fold(moments), strict=True)):
            if gram[0, 0]:
                weights[held, arm] = np.linalg.solve(gram + penalty, moment)

    def logged(rows: Rows) -> np.ndarray:
        own = weights.reshape(-1, size).take(fold[rows].astype(np.intp) * arms + log.actions[rows], axis=0)
        return _dots(design(features[rows]), own)

    def expected(rows: Rows, table: np.ndarray) -> np.ndarray:
        x, held = design(features[rows]), fold[rows]
        if len(table) == 1:
            return _dots(x, (table[0] @ weights).take(held, axis=0))
        found = np.zeros(len(x))
        for index, own in enumerate(weights):
            found[held == index] = _dots(x[held == index] @ own.T, table[held == index])
        return found

    return Fitted(logged, expected)


def _expected(model: Model, features: np.ndarray, rewards: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The expected rewards of `new` rows under a fitted copy of `model`. For a classifier, use its probabilities."""
    model = copy.deepcopy(model)
    if not hasattr(model, "predict_proba"):
        model.fit(features, rewards)
        if hasattr(model, "classes_"):
            raise TypeError(
                f"model is a classifier with no predict_proba, so it gives no expected reward: {model!r}. "
                "Use a regressor, or wrap it in scikit-learn's CalibratedClassifierCV."
            )
        return np.ravel(model.predict(new))
    classes = np.unique(rewards)
    if (fractions := classes[classes != classes.round()]).size:
        raise ValueError(f"model is a classifier, so rewards must be integers, got {fractions[0]:g}. Use a regressor.")
    if len(classes) == 1:  # this is common when clicks are rare, and most classifiers refuse it
        return np.full(len(new), classes[0])
    model.fit(features, rewards)
    return np.asarray(model.predict_proba(new)) @ getattr(model, "classes_", classes)


def _regressor(log: Log, fold: np.ndarray, folds: int, model: Model) -> Fitted:
    """A copy of `model` for each arm and fold."""
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise TypeError(
            f"model must be a regressor or classifier with fit(x, y) and predict(x), as in scikit-learn, got {model!r}"
        )
    if not log.preprocessing.steps:
        raise ValueError("model needs features, but the log has no context; pass context= to data.log")
    means = np.zeros((len(log), len(log.arms)))
    for held, fallback in enumerate(_fallback(log, fold, folds)):
        rows = np.flatnonzero(fold == held)
        for arm in range(len(log.arms)):
            training = (fold != held) & (log.actions == arm)
            predicted = np.full(len(rows), fallback)
            if training.any():
                predicted = _expected(model, log.features[training], log.rewards[training], log.features[rows])
            if not np.isfinite(predicted).all():
                raise ValueError(f"model predicted a reward that is not finite for arm {log.arms[arm]!r}")
            means[rows, arm] = predicted
    logged = means[np.arange(len(log)), log.actions]
    return Fitted(lambda rows: logged[rows], lambda rows, table: _dots(means[rows], table))
