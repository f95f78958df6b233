"""Decisions in a user's own Python loop, by an `Agent` and by MABWiser. Each imports only its own library."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import ARMS, FEATURES, MEANS, NOISE, Job, Timed

_TRAINING_ROWS = 200


def _one_by_one(job: Job, new: Callable[[], tuple[Callable[[int], int], Callable[[int, float], object]]]) -> Timed:
    """`new` gives a fresh learner's `act(context)` and `update(arm, reward)`. Its first round is not timed."""
    random, means = np.random.default_rng(0), MEANS.tolist()
    visits = list(zip(random.integers(job.contexts, size=job.rounds).tolist(), random.random(job.rounds), strict=True))

    def start() -> tuple[Callable, Callable]:
        act, update = new()
        update(act(0), 0.0)
        return act, update

    def run(act: Callable, update: Callable) -> list[int]:
        arms = []
        for context, luck in visits:
            arms.append(arm := act(context))
            update(arm, float(luck < means[arm]))
        return arms

    return Timed(run, lambda arms: (MEANS.max() - MEANS[arms]).sum(), start=start)


def _all_at_once(job: Job, fit: Callable[[np.ndarray, np.ndarray, np.ndarray], Callable[[np.ndarray], Any]]) -> Timed:
    """`fit` learns from features, arms and rewards, and gives the function that chooses an arm for each row."""
    random = np.random.default_rng(0)
    weights, arms = random.normal(size=(ARMS, FEATURES)), np.arange(_TRAINING_ROWS) % ARMS
    past, rows = (random.normal(0, FEATURES**-0.5, (count, FEATURES)) for count in (_TRAINING_ROWS, job.rounds))
    choose, means = fit(past, arms, random.normal((past * weights[arms]).sum(1), NOISE)), rows @ weights.T

    def regrets(calls: list[Any]) -> np.ndarray:
        return (means.max(1) - means[np.arange(len(rows)), calls]).sum(1)

    return Timed(lambda: [choose(rows) for _ in range(job.runs)], regrets)


def agent(job: Job) -> Timed:
    """UCB1 or Thompson sampling, with one for each context if there are several."""
    import jaxbandit as jb

    def new() -> tuple[Callable, Callable]:
        contexts = job.contexts if job.contexts > 1 else None
        learner = {"ucb1": jb.learners.UCB1, "thompson": jb.learners.BetaThompson}[job.learner]()
        agent = jb.Agent(learner, jb.Spec(ARMS, contexts=contexts, rewards=(0.0, 1.0)))
        return lambda context: agent.act(context=contexts and context), lambda _, reward: agent.update(reward)

    return _one_by_one(job, new)


def mabwiser(job: Job) -> Timed:
    from mabwiser.mab import MAB, LearningPolicy

    def new() -> tuple[Callable, Callable]:
        mab = MAB(list(range(ARMS)), LearningPolicy.UCB1(alpha=1))
        mab.fit(list(range(ARMS)), [0.0] * ARMS)  # it would never try an arm that has no reward yet
        return lambda _: mab.predict(), lambda arm, reward: mab.partial_fit([arm], [reward])

    return _one_by_one(job, new)


def act_many(job: Job) -> Timed:
    import pandas as pd

    import jaxbandit as jb

    def fit(features: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> Callable:
        names = [f"x{index}" for index in range(FEATURES)]
        past = pd.DataFrame(features, columns=names).assign(action=arms, reward=rewards)
        log = jb.data.log(past, propensity=1 / ARMS, context=names, standardize=False, constant=False)
        agent = jb.train(log, jb.learners.LinUCB(alpha=1, ridge=1))
        # No reward ever comes here, so one agent would keep every round, and time the system's paging.
        return lambda rows: copy.copy(agent).act_many(features=rows)

    return _all_at_once(job, fit)


def mabwiser_batch(job: Job) -> Timed:
    from mabwiser.mab import MAB, LearningPolicy

    def fit(features: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> Callable:
        mab = MAB(list(range(ARMS)), LearningPolicy.LinUCB(alpha=1, l2_lambda=1))
        mab.fit(arms, rewards, features)
        return mab.predict

    return _all_at_once(job, fit)
