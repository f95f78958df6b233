"""The rounds of one seed of an experiment, as a table."""

import jax
import numpy as np
import pandas as pd
from jax import Array

from jaxbandit.agent.monte_carlo import checked_draws
from jaxbandit.agent.runs import Run
from jaxbandit.core import checks
from jaxbandit.engine import keys, memory
from jaxbandit.engine.outcomes import Played
from jaxbandit.engine.rounds import RunState
from jaxbandit.engine.setup import checked_learner
from jaxbandit.protocols import Environment, Learner
from jaxbandit.typing import PyTree


def _leaves(name: str, tree: PyTree) -> list[tuple[str, Array | None]]:
    return [
        (jax.tree_util.keystr((jax.tree_util.GetAttrKey(name), *path), simple=True, separator="."), leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
        if not keys.is_key(leaf)
    ]


def columns(outcome: Played, state: RunState) -> list[tuple[str, Array | None]]:
    """A round's columns. An array becomes a column for each entry."""
    feedback = outcome.feedback
    return [
        ("context", feedback.obs.context),
        ("feature", feedback.obs.features),
        ("available", feedback.obs.available),
        ("probability", feedback.probabilities),
        ("action", feedback.action),
        ("propensity", None if feedback.probabilities is None or feedback.action.ndim else feedback.probability),
        ("seen", outcome.seen),
        ("reward", outcome.rewards),
        ("reward", feedback.reward),
        ("regret", outcome.regret),
        *_leaves("info", feedback.info),
    ]


def _columns_with_state(outcome: Played, state: RunState) -> list[tuple[str, Array | None]]:
    return columns(outcome, state) + _leaves("state", state.learner)


def trace(
    env: Environment, learner: Learner, *, horizon: int, seed: int = 0, state: bool = False, draws: int | None = None
) -> pd.DataFrame:
    """Run one seed of `simulate`, and return a table with one row per round.

    The table has these columns, where they apply:

    | Column | Contents |
    |---|---|
    | `context` | The discrete context. |
    | `feature_j` | Feature `j`. If each arm has its own features, `feature_a_j` is feature `j` of arm `a`. |
    | `available_a` | Whether arm `a` was available. |
    | `probability_a` | The learner's probability of playing arm `a`. |
    | `action` | The arm that was played. |
    | `propensity` | The probability of that arm. An array of arms does not have this column. |
    | `reward`, `regret` | The reward and the regret of this round alone. |
    | `action_i` | Entry `i`, if an action is an array of arms. |
    | `seen_i`, `reward_i` | Observation `i`, such as a slate's position: whether it was seen, and its reward. |
    | `info`, `info.name` | Whatever else the action revealed. |

    Args:
        env: The environment.
        learner: The learner.
        horizon: The number of rounds.
        seed: The seed of the run.
        state: Whether to add the learner's state after each round. Each number gets its own column, such as
            `state.pulls_0`.
        draws: If the learner's probabilities have no closed form, estimate them from this many decisions per round.
            This does not change the run.

    Returns:
        A DataFrame whose index `t` goes from 1 to the last round played.
    """
    shown = _columns_with_state if checks.flag("state", state) else columns
    run = Run(
        env, checked_learner(learner), horizon, checks.integer("seed", seed, 0), shown, draws=checked_draws(draws)
    )
    if state:
        return table(run, "Use a shorter horizon, or state=False. To get only the last state, use train.")
    return table(run)


def table(run: Run, remedy: str = "Use a shorter horizon.") -> pd.DataFrame:
    """Play `run`, and return its rows. `remedy` is the advice if they do not fit in memory."""

    def check_memory(rounds: int) -> None:
        memory.check(
            3 * rounds * memory.size_of(run.row),  # the chunks, and a 64-bit frame
            f"a trace of {rounds:,} rounds",
            remedy,
        )

    check_memory(1 if run.setup.can_stop else run.horizon)
    chunks = []
    for chunk in run.play():
        check_memory(run.t)
        chunks.append(chunk)
    found = {}
    for key in chunks[0]:
        kind = chunks[0][key].dtype
        values = np.concatenate([c[key] for c in chunks], dtype={"f": float, "i": np.int64}.get(kind.kind, kind))
        for index in np.ndindex(values.shape[1:]):
            found["_".join([key[1], *map(str, index)])] = values[:, *index]
    return pd.DataFrame(found, pd.RangeIndex(1, run.t + 1, name="t"), copy=False)
