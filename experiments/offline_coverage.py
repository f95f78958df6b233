"""How often the 95% intervals of `offline.evaluate` and `offline.replay` cover the truth, and how wide they are.

Run: python experiments/offline_coverage.py [PART] [LOGS]
The parts are clicks, ridge, amounts, missing, rounded, sparse, users, paired, adaptive and replay.
The target is 93% or more in every cell. `normal` is the usual interval. For IPS, that is the mean +- 1.96 standard
errors of independent rows, and for replay it is the interval over the seeds alone. `width` is the median width divided
by the usual one, which does allow for groups. `is finite` is the share of the logs whose intervals are finite.
"""

import functools
import itertools
import sys
import warnings
from collections.abc import Callable, Iterable

import numpy as np
import offline_logs
import pandas as pd
from offline_logs import Trial

import jaxbandit as jb
from jaxbandit import data, offline

RATES = (0.001, 0.005, 0.01, 0.05)
ROWS = (1_000, 10_000, 100_000)
ESTIMATORS = ["ips", "snips", "dr"]
# Click rates in two contexts, up to a factor. The last arm pays most, and heavy weights fall on it.
PATTERN = np.array([[0.5, 1.0, 1.5], [1.0, 0.5, 2.0]])
MIXED, LAST = np.array([0.1, 0.3, 0.6]), np.array([0.0, 0.0, 1.0])

Draw = Callable[[np.random.Generator, int], np.ndarray]
# The target, and the logging probability of the last arm in each row. The other two arms share the rest.
POLICIES: dict[str, tuple[np.ndarray, Draw]] = {
    "light": (MIXED, lambda random, rows: np.full(rows, 1 / 3)),  # weights up to 1.8
    "one arm": (LAST, lambda random, rows: np.full(rows, 0.1)),  # 0 or 10
    "heavy": (MIXED, lambda random, rows: np.full(rows, 0.01)),  # up to 60
    "extreme": (MIXED, lambda random, rows: np.full(rows, 0.001)),  # up to 600; a short log often lacks the arm
    "long tail": (MIXED, lambda random, rows: 1 / (1 + random.lognormal(2, 1.5, rows))),  # no largest weight
}
# What a click pays, its mean, and the range that the user states.
AMOUNTS: dict[str, tuple[Draw, float, tuple[float, float] | None]] = {
    "click": (lambda random, rows: np.ones(rows), 1, (0, 1)),
    "in [0, 1]": (lambda random, rows: random.beta(1, 3, rows), 0.25, None),
    "in [0, 160], stated": (lambda random, rows: 160 * random.beta(1, 3, rows), 40, (0, 160)),
    "lognormal": (lambda random, rows: 40 * random.lognormal(-0.5, 1, rows), 40, None),
}


def usual_half_widths(trial: Trial) -> tuple[float, float, float]:
    """1.96 standard errors of IPS for independent rows, and of IPS and SNIPS with the log's groups."""
    log, ips, snips = trial.log, 0.0, 0.0
    for sign, policy in ((1, trial.target), (-1, trial.baseline)):
        if policy is not None:
            table = np.broadcast_to(policy, (len(log), len(log.arms)))
            weights = table[np.arange(len(log)), log.actions] / log.propensities
            mean, total = weights @ log.rewards, weights.sum() or np.nan
            ips += sign * (weights * log.rewards - mean / len(log))
            snips += sign * weights * (log.rewards - mean / total) * len(log) / total
    grouped = (terms if log.groups is None else np.bincount(log.groups.codes, terms) for terms in (ips, snips))
    return tuple(1.96 * np.linalg.norm(terms) / len(log) for terms in (ips, *grouped))


def coverage(trials: Iterable[Trial]) -> dict[str, float]:
    """The share of the trials whose intervals cover the truth, and their widths."""
    covered, widths = [], []
    for seed, trial in enumerate(trials):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            options = {"baseline": trial.baseline, "seed": seed, "reward_range": trial.reward_range}
            value, low, high, _ = offline.evaluate(trial.log, trial.target, **options).to_numpy()[[0, 1, 3]].T
        normal, *usual = usual_half_widths(trial)
        inside = (low <= trial.truth) & (trial.truth <= high)
        # If a policy never agrees with the log, SNIPS has no estimate, and so it has no interval to check.
        covered.append([abs(value[0] - trial.truth) <= normal, *np.where(np.isnan(value), np.nan, inside)])
        widths.append([*(high - low)[:2], *(2 * half for half in usual)])
    ips, snips, usual_ips, usual_snips = np.nanmedian(widths, axis=0)
    ratios = {"ips width": ips / (usual_ips or np.nan), "snips width": snips / (usual_snips or np.nan)}
    finite = {"is finite": np.isfinite(np.array(widths)[:, 0]).mean()}
    return dict(zip(["normal", *ESTIMATORS], np.nanmean(covered, axis=0), strict=True)) | ratios | finite


def cell(weights: str, amount: str, model: str, rate: float, rows: int, logs: int) -> dict[str, float]:
    """The coverage on `logs` logs from a fixed policy, where the target's click rate is `rate`."""
    random = np.random.default_rng([rows, round(rate * 1e4)])
    (target, logging), (pay, mean, stated) = POLICIES[weights], AMOUNTS[amount]
    rates = PATTERN * rate / (PATTERN @ target).mean()
    step = {"table": 1, "ridge": 0.5}[model]  # a context with fractional values selects the regression model

    def trial() -> Trial:
        context, last, chance = random.integers(2, size=rows), logging(random, rows), random.random(rows)
        actions = np.where(chance < last, 2, chance > (1 + last) / 2)
        rewards = 1.0 * (random.random(rows) < rates[context, actions])
        rewards[rewards > 0] = pay(random, np.count_nonzero(rewards))
        propensities = np.where(actions == 2, last, (1 - last) / 2)
        log = offline_logs.log_of(actions, rewards, propensities, {"context": context * step})
        return Trial(log, target, rate * mean, reward_range=stated)

    return coverage(trial() for _ in range(logs))


def case_cell(part: str, case: str, rate: float, rows: int, logs: int) -> dict[str, float]:
    """The coverage on `logs` logs of one of `offline_logs.CASES`."""
    random = np.random.default_rng([rows, round(rate * 1e4)])
    return coverage(offline_logs.CASES[part][case](random, rate, rows, logs))


def replay_cell(case: str, learner: str, floor: float, rate: float, rows: int, logs: int) -> dict[str, float]:
    """The coverage of replay on 8 seeds. The truth comes from simulating as many rounds as replay keeps.

    With "users", each has 10 rows and one arm, and half of them never click. With "times", the arms change places
    halfway, and the table is not in order of time.
    """
    made = {"greedy": jb.learners.EpsilonGreedy(0.1), "UCB1": jb.learners.UCB1()}[learner]
    random, kept = np.random.default_rng([rows, round(rate * 1e4)]), round(rows * floor)
    rates = rate * np.array([PATTERN[0], PATTERN[0][::-1] if case == "times" else PATTERN[0]])
    logging, size = np.array([(1 - floor) / 2, (1 - floor) / 2, floor]), 10 if case == "users" else 1
    simulated = jb.simulate(jb.envs.Piecewise(rates, changes=[kept // 2]), made, horizon=kept, seeds=2_000)
    truth = rates.max() - float(simulated.data["regret"].isel(t=-1).mean()) / kept
    covered, widths = [], []
    for _ in range(logs):
        user, time = np.arange(rows) // size, random.permutation(rows)
        actions = random.choice(3, rows // size, p=logging)[user]
        keenness = 2 * random.integers(2, size=rows // size)[user] if case == "users" else 1
        rewards = random.random(rows) < keenness * rates[2 * time // rows, actions]
        frame = pd.DataFrame({"action": actions, "reward": rewards, "user": user, "time": time})
        columns = {"users": {"group": "user"}, "times": {"time": "time"}}.get(case, {})
        log = data.log(frame.assign(propensity=logging[actions]), **columns)
        replayed = offline.replay(log, made, seeds=8, record=1, reward_range=(0, 1))
        tables = offline.Replay(replayed.data, rows).summary(), replayed.summary()
        covered.append([table["low"].item() <= truth <= table["high"].item() for table in tables])
        widths.append([table["high"].item() - table["low"].item() for table in tables])
    usual, width = np.median(widths, axis=0)
    ratio = {"replay width": width / (usual or np.nan)}
    return dict(zip(["normal", "replay"], np.mean(covered, axis=0), strict=True)) | ratio


def main(part: str = "clicks", logs: str = "1000") -> None:
    grids: dict[str, tuple[Callable[..., dict[str, float]], dict[str, list]]] = {
        "clicks": (cell, {"weights": list(POLICIES), "amount": ["click"], "model": ["table"]}),
        "ridge": (cell, {"weights": ["light", "heavy", "long tail"], "amount": ["click"], "model": ["ridge"]}),
        "amounts": (cell, {"weights": ["light", "heavy"], "amount": list(AMOUNTS)[1:], "model": ["table"]}),
        "replay": (
            replay_cell,
            {"case": ["plain", "users", "times"], "learner": ["greedy", "UCB1"], "floor": [1 / 3, 0.05]},
        ),
    }
    for name, cases in offline_logs.CASES.items():
        grids[name] = functools.partial(case_cell, name), {"case": list(cases)}
    measure, axes = grids[part]
    # The ends of the grid are enough for the slower parts.
    rates, sizes = (RATES, ROWS) if part == "clicks" else (RATES[::3], ROWS)
    if part in offline_logs.CASES:
        rates, sizes = offline_logs.RATES, offline_logs.ROWS
    points = list(itertools.product(*axes.values(), rates, sizes))
    index = pd.MultiIndex.from_tuples(points, names=[*axes, "rate", "rows"])
    table = pd.DataFrame([measure(*point, int(logs)) for point in points], index)
    print(table.round(3).to_string())
    print("\nThe smallest coverage:", table.filter(regex="^[a-z]+$").groupby(list(axes), sort=False).min(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
