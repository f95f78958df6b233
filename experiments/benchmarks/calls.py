"""One call of each interface but `simulate` and `Agent`, with public names only."""

import itertools
import math
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxbandit as jb
from benchmarks import logs
from benchmarks.ours import ENVS, LEARNERS
from benchmarks.workloads import Job, Timed
from jaxbandit import envs, learners

_RATES = {"Control": 0.030, "Green button": 0.033, "Short form": 0.040}


def _problem(job: Job) -> tuple[jb.Environment, jb.Learner]:
    return ENVS[job.env](job), LEARNERS[job.learner]()


def _grid(job: Job) -> dict[str, list[float]]:
    return {"epsilon": np.linspace(0.001, 0.5, job.size).tolist()}


def _regrets(result: jb.Result) -> np.ndarray:
    """For each seed, the mean over the grid."""
    return result.final().transpose("seed", ...).values.reshape(result.data.sizes["seed"], -1).mean(1)


def sweep(job: Job, store: str | None = None) -> Timed:
    arguments = *_problem(job), _grid(job)
    return Timed(lambda: jb.sweep(*arguments, horizon=job.rounds, seeds=job.runs, store=store), _regrets)


def reused_sweep(job: Job) -> Timed:
    """The first call fills the store."""
    return sweep(job, tempfile.mkdtemp(dir=job.folder))


def stored_sweep(job: Job) -> Timed:
    """Each call fills a new store."""
    return Timed(lambda timed: timed.run(), _regrets, start=lambda: [reused_sweep(job)])


def tune(job: Job) -> Timed:
    arguments = *_problem(job), _grid(job)
    return Timed(lambda: jb.tune(*arguments, horizon=job.rounds, seeds=job.runs), lambda found: _regrets(found.result))


def optimize(job: Job) -> Timed:
    arguments = envs.Bernoulli(envs.Uniform(2)), learners.Softmax(2.0), ["temperature"]
    return Timed(
        lambda: jb.optimize(*arguments, horizon=40, steps=job.rounds, report_seeds=1_000),
        lambda found: found.learner.temperature,
    )


def rollout(job: Job) -> Timed:
    problem = _problem(job)
    return Timed(lambda: jax.block_until_ready(jb.rollout(*problem, horizon=job.rounds).regret), np.sum)


def trace(job: Job) -> Timed:
    problem = _problem(job)
    return Timed(lambda: jb.trace(*problem, horizon=job.rounds), lambda rounds: rounds["regret"].sum())


def explore(job: Job) -> Timed:
    """One move of a slider."""
    widget = jb.explore(*_problem(job), _grid(job), horizon=job.rounds, seeds=job.runs)
    slider, *_, picture = widget.children

    def move() -> bytes:
        before, slider.index = bytes(picture.value), (slider.index + 1) % job.size
        return before

    def check(before: bytes) -> float:
        if bytes(picture.value) in (before, b""):  # the widget catches errors, which would pass for speed
            raise RuntimeError("the slider did not draw a new picture")
        return math.nan

    return Timed(move, check)


def _lost(plan: jb.Plan) -> float:
    """The conversions that the last design loses."""
    return plan.summary()["lost"].iloc[-1]


def plan(job: Job) -> Timed:
    """`job.rounds` visitors a day, for a week."""
    return Timed(lambda: jb.plan(_RATES, visitors=job.rounds, days=7), _lost)


def plan_for_new_visitors(job: Job) -> Timed:
    visitors = itertools.count(job.rounds)
    return Timed(lambda: jb.plan(_RATES, visitors=next(visitors), days=7), _lost)


class KeepTwo(learners.DistributionLearner):
    """A user's design, which drops the worst variant after a while."""

    def probabilities(self, state, obs):
        kept = (obs.t <= 500) | (state.mean >= jnp.sort(state.mean)[-2])
        return kept / kept.sum()


def own_plan(job: Job) -> Timed:
    return Timed(lambda: jb.plan(_RATES, visitors=job.rounds, days=7, designs={"Keep two": KeepTwo()}), _lost)


def _csv(job: Job) -> Path:
    """A log with a different time in every row."""
    path = Path(tempfile.mkdtemp(dir=job.folder)) / "log.csv"
    times = pd.date_range("2024-01-01", periods=job.rounds, freq="7s")
    logs.decisions(job.rounds).drop(columns=logs.NUMBERS).assign(time=times).to_csv(path, index=False)
    return path


def read_log(job: Job) -> Timed:
    path = _csv(job)
    return Timed(lambda: jb.data.log(path, context=["segment"], time="time"), lambda log: log.rewards.mean())


def read_csv(job: Job) -> Timed:
    path = _csv(job)
    return Timed(lambda: pd.read_csv(path, parse_dates=["time"]), lambda frame: frame["reward"].mean())


def _log(job: Job) -> jb.data.Log:
    """With features if the learner reads them."""
    context = logs.NUMBERS if job.learner == "linucb" else []
    return jb.data.log(logs.decisions(job.rounds), context=context, standardize=False, constant=bool(context))


def _value(estimates: pd.DataFrame) -> float:
    return estimates["value"].iloc[0]


def train(job: Job) -> Timed:
    log, learner = _log(job), LEARNERS[job.learner]()
    return Timed(lambda: jb.train(log, learner), lambda agent: _value(jb.offline.evaluate(log, agent)))


def evaluate(job: Job) -> Timed:
    past, later = _log(job).split()
    agent = jb.train(past, LEARNERS[job.learner]())
    return Timed(lambda: jb.offline.evaluate(later, agent), _value)


def replay(job: Job) -> Timed:
    log, learner = _log(job), LEARNERS[job.learner]()
    return Timed(lambda: jb.offline.replay(log, learner).summary(), lambda summary: summary["mean"].iloc[0])


def offline_study(job: Job) -> Timed:
    """Train, evaluate and replay. The result is the evaluation's."""

    def run() -> pd.DataFrame:
        estimates = evaluate(job).run()
        replay(job).run()
        return estimates

    return Timed(run, _value)
