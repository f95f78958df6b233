"""Logs of three arms that are hard for an interval, each with a target and its true value, for offline_coverage.py."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from jaxbandit import data

RATES, ROWS = (0.005, 0.3), (2_000, 20_000)
LIFT = np.array([0.6, 0.8, 1.0])  # each arm's click rate, as a share of the last arm's
FIRST, _, LAST = np.eye(3)
UNIFORM = np.full(3, 1 / 3)
RULED = 0.9  # the last arm's click rate in the rows that a rule keeps it from


class Trial(NamedTuple):
    log: data.Log
    target: np.ndarray
    truth: float
    baseline: np.ndarray | None = None
    reward_range: tuple[float, float] | None = (0, 1)


@functools.cache
def _template(*columns: str) -> data.Log:
    frame = pd.DataFrame({"action": [0, 1, 2], "reward": 0} | {name: [0, 0.5, 0] for name in columns})
    return data.log(frame, propensity=1 / 3, context=list(columns))


def log_of(
    actions: np.ndarray,
    rewards: np.ndarray,
    propensities: np.ndarray,
    context: dict[str, np.ndarray],
    users: np.ndarray | None = None,
) -> data.Log:
    """A log with these columns. Replacing those of a template is faster than reading each log."""
    return dataclasses.replace(
        _template(*context),
        actions=actions,
        rewards=1.0 * rewards,
        propensities=propensities,
        context=pd.DataFrame(context, pd.RangeIndex(len(actions))),
        groups=None if users is None else pd.Categorical.from_codes(users, pd.RangeIndex(users.max() + 1)),
    )


def _choose(random: Generator, logging: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An action for each row of probabilities, and its propensity."""
    chance = random.random(logging.shape[:-1])
    actions = 1 * (chance >= logging[..., 0]) + (chance >= 1 - logging[..., 2])
    return actions, np.take_along_axis(logging, actions[..., None], -1)[..., 0]


def _softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def ruled(random: Generator, rate: float, rows: int, share: float, rule: tuple[float, ...], shown: str) -> Trial:
    """In a `share` of the rows, the logging policy follows `rule`, and the last arm would have paid very well."""
    x = random.random(rows)
    inside = x < share
    actions, propensities = _choose(random, np.where(inside[:, None], rule, UNIFORM))
    rewards = random.random(rows) < np.where(inside, RULED, rate) * LIFT[actions]
    other = {"nothing": {}, "flag": {"flag": 1 * inside}, "number": {"x": x}}.get(shown)
    if other is None:  # the other columns make the combinations sparse, or continuous
        noise = random.integers(rows // 4, size=rows) if shown == "flag and ID" else random.random(rows)
        other = {"flag": 1 * inside, "noise": noise}
    return Trial(log_of(actions, rewards, propensities, other), LAST, share * RULED + (1 - share) * rate)


def varied(random: Generator, rate: float, rows: int, shown: str) -> Trial:
    """Each row has its own policy, so a few weights are very large. In 2% of the rows, the last arm is excluded."""
    x, scores = random.random(rows), random.normal(0, 0.8, (rows, 3))
    scores[x < 0.02, 2] = -np.inf
    actions, propensities = _choose(random, _softmax(scores))
    rewards = random.random(rows) < np.where(x < 0.02, RULED, rate) * LIFT[actions]
    context = {"x": x if shown == "number" else 1 * (x < 0.02)}
    return Trial(log_of(actions, rewards, propensities, context), LAST, 0.02 * RULED + 0.98 * rate)


def rounded(random: Generator, rate: float, rows: int, last: float, decimals: int, target: np.ndarray) -> Trial:
    """A fixed policy that gives the last arm the probability `last`. Its propensities were saved with few decimals."""
    actions, propensities = _choose(random, np.tile([(1 - last) / 2, (1 - last) / 2, last], (rows, 1)))
    rewards = random.random(rows) < rate * LIFT[actions]
    return Trial(log_of(actions, rewards, propensities.round(decimals), {}), target, rate * LIFT @ target)


def sparse(random: Generator, rate: float, rows: int, visits: int, mixing: float) -> Trial:
    """Contexts with about `visits` rows each. Each has its own logging policy, which is uniform if `mixing` is 0."""
    context = random.integers(rows // visits, size=rows)
    actions, propensities = _choose(random, _softmax(random.normal(0, mixing, (rows // visits, 3)))[context])
    rewards = random.random(rows) < rate * LIFT[actions]
    return Trial(log_of(actions, rewards, propensities, {"context": context}), LAST, rate)


def users(
    random: Generator, rate: float, rows: int, visits: int, spread: float = 0, keen: str = "beta", keep: bool = True
) -> Trial:
    """Users with about `visits` rows each, and click rates of their own. With `keep`, each user keeps one arm.

    The sizes are lognormal with this `spread`. With `keen="frequent"`, users who come more often also click more.
    """
    count = rows // visits
    activity = random.lognormal(-(spread**2) / 2, spread, count)
    user = np.repeat(np.arange(count), random.poisson(visits * activity) if spread else visits)
    if keen == "few":  # most users never click
        rates = 0.8 * (random.random(count) < rate / 0.8)
    elif keen == "frequent":  # half of the rows belong to users above this activity
        rates = rate * np.where(activity > np.exp(spread**2 / 2), 1.5, 0.5)
    else:
        rates = random.beta(4 * rate, 4 * (1 - rate), count)
    actions = random.integers(3, size=count)[user] if keep else random.integers(3, size=len(user))
    rewards = random.random(len(user)) < rates[user] * LIFT[actions]
    return Trial(log_of(actions, rewards, np.full(len(user), 1 / 3), {}, user), LAST, rate)


def against_first(random: Generator, rate: float, rows: int, make: Callable[..., Trial], *settings: object) -> Trial:
    """The last arm minus the first, on a log from `make`."""
    trial = make(random, rate, rows, *settings)
    return trial._replace(baseline=FIRST, truth=trial.truth * (LIFT[2] - LIFT[0]))


def similar(random: Generator, rate: float, rows: int, forced: float) -> Trial:
    """Two policies that differ in a tenth of the rows. Both want the last arm in the rows `forced` onto the first."""
    x = random.random(rows)
    actions, propensities = _choose(random, np.where(x[:, None] < forced, FIRST, UNIFORM))
    log = log_of(actions, random.random(rows) < np.where(x < forced, RULED, rate) * LIFT[actions], propensities, {})
    return Trial(log, LAST, 0.1 * rate * (LIFT[2] - LIFT[0]), np.where(x[:, None] > 0.9, FIRST, LAST))


def adaptive(
    random: Generator, rate: float, rows: int, logs: int, policy: str, target: np.ndarray, draws: int | None = None
) -> Iterator[Trial]:
    """Logs from a policy that learns after each of 50 batches. It comes to favour the last arm.

    With `draws`, each row has the shares of that many decisions as its probabilities, as in `simulate_log(draws=)`.
    """
    from scipy.special import betainc, betaincinv

    batches, at_once, levels = 50, 50, (np.arange(64) + 0.5) / 64
    for first in range(0, logs, at_once):
        wins, plays = np.zeros((2, min(at_once, logs - first), 3))
        history = []
        for _ in range(batches):
            a, b = 1 + wins, 1 + plays - wins
            if policy == "softmax":
                chances = _softmax(8 / rate * (wins + 20 * rate) / (plays + 20))
            else:  # the chance that an arm's draw is the largest, by quadrature over that draw
                own = betaincinv(a[..., None], b[..., None], levels)
                beaten = [betainc(*(np.roll(x, shift, 1)[..., None] for x in (a, b)), own) for shift in (1, 2)]
                chances = np.mean(beaten[0] * beaten[1], axis=-1)
                chances /= chances.sum(axis=-1, keepdims=True)
            actions, propensities = _choose(random, np.repeat(chances[:, None], rows // batches, axis=1))
            if draws:  # the decision that is played is one of the draws
                propensities = (1 + random.binomial(draws - 1, propensities)) / draws
            rewards = random.random(actions.shape) < rate * LIFT[actions]
            played = actions[..., None] == np.arange(3)
            wins, plays = wins + (played & rewards[..., None]).sum(axis=1), plays + played.sum(axis=1)
            history.append((actions, rewards, propensities))
        for columns in zip(*(np.hstack(column) for column in zip(*history, strict=True)), strict=True):
            yield Trial(log_of(*columns, {}), target, rate * LIFT @ target)


Case = Callable[[Generator, float, int, int], Iterator[Trial]]


def _repeated(make: Callable[..., Trial], *settings: object, **options: object) -> Case:
    return lambda random, rate, rows, logs: (make(random, rate, rows, *settings, **options) for _ in range(logs))


FORCED, EXCLUDED, UNEVEN = (1, 0, 0), (0.5, 0.5, 0), (0.6, 0.4, 0)
CASES: dict[str, dict[str, Case]] = {
    "missing": {
        "8% forced, no context": _repeated(ruled, 0.08, FORCED, "nothing"),
        "0.5% forced, by a number": _repeated(ruled, 0.005, FORCED, "number"),
        "small context, rarely played": _repeated(ruled, 0.015, (0.997, 0.002, 0.001), "flag"),
        "small context, one arm rare": _repeated(ruled, 0.015, (0.5, 0.497, 0.003), "flag"),
        "3% excluded, no context": _repeated(ruled, 0.03, EXCLUDED, "nothing"),
        "3% excluded unevenly, no context": _repeated(ruled, 0.03, UNEVEN, "nothing"),
        "3% excluded, beside an ID": _repeated(ruled, 0.03, UNEVEN, "flag and ID"),
        "3% excluded, beside a number": _repeated(ruled, 0.03, UNEVEN, "flag and number"),
        "3% excluded, by a number": _repeated(ruled, 0.03, UNEVEN, "number"),
        "20% excluded unevenly, no context": _repeated(ruled, 0.2, (0.8, 0.2, 0), "nothing"),
        "2% excluded from varied policies, by a flag": _repeated(varied, "flag"),
        "2% excluded from varied policies, by a number": _repeated(varied, "number"),
    },
    "rounded": {
        "1/3 as 0.33": _repeated(rounded, 1 / 3, 2, UNIFORM),
        "1/6 as 0.17, one arm": _repeated(rounded, 1 / 6, 2, LAST),
        "1/6 as 0.17, uniform": _repeated(rounded, 2 / 3, 2, UNIFORM),
        "1/60 as 0.017": _repeated(rounded, 29 / 30, 3, UNIFORM),
    },
    "sparse": {
        "4 rows each, uniform": _repeated(sparse, 4, 0),
        "4 rows each, mixed": _repeated(sparse, 4, 0.5),
        "25 rows each, mixed": _repeated(sparse, 25, 0.5),
    },
    "users": {
        "5 rows each": _repeated(users, 5),
        "20 rows each": _repeated(users, 20),
        "200 rows each": _repeated(users, 200),
        "few users click": _repeated(users, 10, keen="few"),
        "heavy tail": _repeated(users, 10, 1.5),
        "heavier tail, frequent users click": _repeated(users, 10, 2, "frequent"),
        "heavy tail, 100 rows each": _repeated(users, 100, 1.5),
        "an arm for each row": _repeated(users, 20, keep=False),
    },
    "paired": {
        "two arms": _repeated(against_first, ruled, 0, FORCED, "nothing"),
        "two arms, 8% forced": _repeated(against_first, ruled, 0.08, FORCED, "nothing"),
        "two arms, users": _repeated(against_first, users, 10),
        "similar": _repeated(similar, 0),
        "similar, 8% forced": _repeated(similar, 0.08),
    },
    "adaptive": {
        f"{name}, {goal}": functools.partial(adaptive, policy=policy, target=target, draws=draws)
        for name, policy, draws in [
            ("softmax", "softmax", None),
            ("Thompson", "Thompson", None),
            ("Thompson from 100 draws", "Thompson", 100),
        ]
        for goal, target in [("best arm", LAST), ("uniform", UNIFORM)]
    },
}
