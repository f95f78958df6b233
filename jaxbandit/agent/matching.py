"""Matches a log to a learner or an agent. In each function, `owner` is the agent's name for messages."""

import dataclasses

import numpy as np

from jaxbandit.agent.labels import Contexts, Labels, numbered_features
from jaxbandit.agent.preparing import inputs
from jaxbandit.agent.record import Record
from jaxbandit.data import Log, requirements
from jaxbandit.data.preprocessing import Preprocessing, matching, matrix, unscaled
from jaxbandit.data.readers.table import Table
from jaxbandit.protocols import Learner, Spec

ROWS_PER_CELL = 2
"""With fewer rows than this for each context and arm, separate copies of a learner learn almost nothing."""


def spec_of(log: Log, learner: Learner) -> Spec:
    """The log's problem, with the kinds of side information that it has and that `learner` can read."""
    read, owner = inputs(learner), f"learner {type(learner).__name__}"
    low, high = float(log.rewards.min()), float(log.rewards.max())
    spec = Spec(len(log.arms), rewards=(0.0, 1.0) if low >= 0 and high <= 1 else (low, high))
    if learner.reads == "context" or ("context" in read and log._discrete is not None):
        spec = dataclasses.replace(spec, contexts=len(requirements.discrete(log, owner)[1]))
    # If there is no discrete context, offer the features. A learner that cannot use them then raises an error.
    if log.preprocessing.features and ("features" in read or (read and spec.contexts is None)):
        boolean = bool(((log.features == 0) | (log.features == 1)).all())
        spec = dataclasses.replace(spec, features=log.features.shape[1], boolean=boolean)
    elif learner.reads == "features":
        raise ValueError(f"{owner} needs features, but the log has no context; pass context= to data.log")
    return spec


def labels(log: Log, record: Record, owner: str) -> Labels:
    """The agent's labels once it has learnt from `log`. It takes the log's where it has none, for later logs."""
    arms, plan, contexts = record.labels
    if plan is None and record.spec.features and "features" in inputs(record.given):
        plan = _first_plan(log, record, owner)
    return Labels(with_arms(log, record, owner).arms if arms is None else arms, plan, contexts)


def with_arms(log: Log, record: Record, owner: str) -> Log:
    """`log` with the agent's arms: matched by name if the agent's have names, and otherwise by position."""
    spec, names = record.spec, record.labels.arms
    spec.interaction.require_ordinary(owner, "a log holds one action per row, with nothing but its reward")
    if spec.per_arm or spec.masked:
        raise ValueError(f"{owner} needs one feature vector per arm or a mask of available arms; a log has neither")
    if names is None:
        return requirements.with_arms(log, spec.arms, owner)
    matched = requirements.with_names(log, names)
    if matched is None:
        raise ValueError(
            f"{owner} was trained on the arms {list(names[:20])}, but the log has {list(log.arms[:20])}. "
            "Give the log's actions the same names."
        )
    return matched


def side_information(log: Log, record: Record, owner: str) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Each row's context and features, if the agent's spec has them. What the agent does not read is filled with 0."""
    spec, read, (_, plan, contexts) = record.spec, inputs(record.given), record.labels
    context = features = None
    if spec.contexts:
        context = np.zeros(len(log), int)
        if "context" in read:
            context = _contexts(log, spec.contexts, contexts, owner)
    if spec.features:
        features = np.broadcast_to(0.0, (len(log), spec.features))
        if "features" in read:
            features = _features(log, plan or _first_plan(log, record, owner), owner)
    return context, features


def _contexts(log: Log, count: int, known: Contexts | None, owner: str) -> np.ndarray:
    """Each row's context number. Without `known` values, the log must hold the agent's own numbers."""
    if known is not None:
        return known.numbers(log, owner)
    codes, labels = requirements.discrete(log, owner)
    for label in labels.tolist():
        if not (isinstance(label, int) and 0 <= label < count):
            raise ValueError(
                f"{owner} knows its contexts by their numbers, 0 to {count - 1}, but the log has {label!r} in "
                f"{list(labels.names)}. Pass one column of those numbers as context= to data.log."
            )
    return np.array(labels.tolist(), int)[codes]


def _as_asked(log: Log) -> Preprocessing:
    """The log's preprocessing, without the scaling and the constant unless the user asked for them."""
    defaults, plan = log._origin.defaults, log.preprocessing
    plan = unscaled(plan, dates=False) if "standardize" in defaults else plan
    return dataclasses.replace(plan, constant=plan.constant and "constant" not in defaults)


def _first_plan(log: Log, record: Record, owner: str) -> Preprocessing:
    """How an agent with no preprocessing reads `log`.

    Its features have a meaning that the log does not know, so the columns get only what the user asked for. Only a new
    agent with a `Spec` may be meant for the log's own features.
    """
    asked, count = _as_asked(log), record.spec.features
    for plan in [asked] if record.t or record.from_env else [asked, log.preprocessing]:
        if len(plan.features) == count:
            return plan
    raise ValueError(
        f"{owner} reads {count} features, but the log has {len(asked.features)}. "
        "Pass the same columns as context= to data.log."
    )


def _features(log: Log, plan: Preprocessing, owner: str) -> np.ndarray:
    """The features that `plan` makes from the log's columns, which it finds by name."""
    if plan == log.preprocessing:
        return log.features
    given = dataclasses.replace(log, preprocessing=_as_asked(log))
    columns, numbered = [step.column for step in plan.steps], numbered_features(len(plan.features))
    simulated = given.preprocessing.features == numbered
    if plan == given.preprocessing or (simulated and set(columns) != set(numbered)):
        return given.features
    remedy = "Read the log with data.log(..., preprocessing=env.preprocessing), or with agent.preprocessing."
    try:
        features = matrix(plan, matching(plan, Table(log.context, list(log.context.columns))), len(log))
    except ValueError as error:
        raise ValueError(
            f"the log does not fit the table that {owner} was trained on. {remedy} The cause: {error}"
        ) from None
    if simulated and not np.allclose(features, given.features):
        raise ValueError(f"the log's {numbered[0]}... could be {owner}'s features or its table's columns. {remedy}")
    return features
