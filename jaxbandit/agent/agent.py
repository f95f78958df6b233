"""A learner stepped by hand from Python."""

import copy
import dataclasses
import os
from collections.abc import Hashable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from jaxbandit.agent import changes, files, preparing, problems, steps, warm_start
from jaxbandit.agent.labels import Labels
from jaxbandit.agent.live import Live
from jaxbandit.agent.monte_carlo import checked_draws
from jaxbandit.agent.record import Record
from jaxbandit.core import checks
from jaxbandit.data import Preprocessing
from jaxbandit.engine import endings, identification
from jaxbandit.engine.ensemble import accepted_rewards
from jaxbandit.engine.setup import checked_horizon, checked_learner
from jaxbandit.protocols import Environment, Learner, Spec
from jaxbandit.typing import ArrayLike, PyTree, State

A = TypeVar("A", bound="Agent")

Action = Any
"""An `int`, or a `list[int]` for an array of arms. A union would make every caller check which one it is."""


class Agent:
    """A learner together with its state, for use in your own loop.

    Call `act` to get an arm, and then `update` with its reward. Rewards may arrive late, in batches or out of order.
    The agent uses the same random numbers as that seed in `simulate`. If a call raises an error, the agent is
    unchanged. If several threads play with one agent, guard it with a lock.

    Args:
        learner: Any learner.
        env_or_spec: A `Spec`, or an environment to take the spec from. The environment is never played. If a
            `Spec` gives no range of rewards, the range is the one that the learner accepts.
        seed: The seed of the learner's random numbers.
        horizon: The number of rounds. It is needed only if the learner's settings depend on it. The agent can play
            for longer.

    Examples:
        >>> import jaxbandit as jb
        >>> agent = jb.Agent(jb.learners.UCB1(), jb.Spec(arms=2))
        >>> for _ in range(50):
        ...     arm = agent.act()
        ...     agent.update(1.0 if arm == 1 else 0.0)
        >>> agent.probabilities().tolist()
        [0.0, 1.0]
    """

    __slots__ = ("__weakref__", "_live")  # so that `agent.epsilon = 0.1` is an error

    def __init__(
        self, learner: Learner, env_or_spec: Environment | Spec, *, seed: int = 0, horizon: int | None = None
    ) -> None:
        checked_learner(learner)
        if isinstance(env_or_spec, Environment):
            env = env_or_spec if horizon is None else env_or_spec.prepare(checked_horizon(horizon))
            spec = preparing.knowing(env, env.spec, seed)
            horizon = horizon and endings.last_round(env, checked_horizon(horizon))
        else:
            spec = checks.instance("env_or_spec", env_or_spec, Spec, "Spec(arms=2), or an environment")
            if spec.rewards == Spec.rewards:
                spec = dataclasses.replace(spec, rewards=accepted_rewards(learner, spec))
        record = preparing.new_record(learner, spec, seed, horizon, Labels.of(env_or_spec))
        record = steps.Steps.of(record).started(record)
        self._live = Live.of(record._replace(from_env=isinstance(env_or_spec, Environment)))

    def __repr__(self) -> str:
        return (
            f"<Agent {self._live.base.given!r} after {self.t} rounds, {self._live.waiting.count} waiting for a reward>"
        )

    @property
    def record(self) -> Record:
        """The agent's whole state, as one immutable value. Its fields may differ in a later release."""
        return self._live.record()

    @property
    def learner(self) -> Learner:
        """The learner as it runs: its defaults are filled in, and a context-free learner has one copy per context.

        To change a setting, assign a learner of the same class, as in `agent.learner = EpsilonGreedy(0.05)`. The agent
        keeps what it has learnt. A setting that gives the state its meaning cannot be changed: one that shapes the
        first state, such as `ridge`, a whole number, such as `window`, or any setting of a learner that stops.
        """
        return self._live.base.learner

    @learner.setter
    def learner(self, learner: Learner) -> None:
        self._live = Live.of(changes.with_learner(self.record, learner))

    @property
    def state(self) -> State:
        """The state of that learner. Later rounds never change a state that you have read."""
        return self._live.state.whole

    @property
    def spec(self) -> Spec:
        """The description of the problem, such as its number of arms."""
        return self._live.base.spec

    @property
    def t(self) -> int:
        """The number of rounds played, plus the logged rows learnt from. After `act`, it is that round's number."""
        return self._live.t

    @property
    def stopped(self) -> bool:
        """Whether the learner has stopped. After that, it neither plays nor learns."""
        return self._live.base.stopped

    @property
    def waiting(self) -> list[int]:
        """The rounds that are still waiting for their reward. Rounds are numbered from 1."""
        return sorted(self._live.waiting.moves())

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The names of the arms in the agent's log or table. If it has neither, these are the arms' numbers."""
        return self._live.base.labels.arms or tuple(range(self.spec.arms))

    @property
    def preprocessing(self) -> Preprocessing | None:
        """How the features were made from the agent's log or table. Its `apply` computes them for new rows."""
        return self._live.base.labels.preprocessing

    def act(
        self, context: object = None, features: ArrayLike | None = None, available: ArrayLike | None = None
    ) -> Action:
        """Play the next round.

        Pass the side information that the spec declares. You can leave out a context or features that the learner
        does not read.

        Args:
            context: The number of the discrete context. If the agent was made from a log, pass the value as it
                appears in that log, or a tuple of values for several columns.
            features: One feature vector, or one vector per arm.
            available: One Boolean per arm, which says whether the arm can be played.

        Returns:
            The number of the chosen arm. If an action is an array of arms, such as a slate, it is a list.
        """
        self._live, action = self._live.acted(context, features, available)
        return action

    def act_many(
        self,
        context: Any = None,
        features: ArrayLike | None = None,
        available: ArrayLike | None = None,
        *,
        rows: int | None = None,
    ) -> list[Action]:
        """Play one round for each row, all from the present state.

        This makes the decisions that `act` would make if you called it for each row in turn, and is much faster. The
        rounds are numbered in the order of the rows, so the last one is `agent.t`. Each waits for its own reward.

        Args:
            context: One context per row, each as for `act`.
            features: An array of shape `(rows, features)`, or `(rows, arms, features)`.
            available: Booleans of shape `(rows, arms)`.
            rows: The number of rows. It is needed only if you pass none of the other arguments.

        Returns:
            The action of each row.

        Examples:
            >>> import jaxbandit as jb
            >>> agent = jb.Agent(jb.learners.UCB1(), jb.Spec(arms=2, masked=True))
            >>> agent.act_many(available=[[True, False], [False, True]])
            [0, 1]
            >>> agent.update(1.0, t=2)
            >>> agent.waiting
            [1]
        """
        self._live, actions = self._live.acted_many(rows, context, features, available)
        return actions

    def recommend(self) -> Action:
        """Return the arm, or the slate, that the learner believes is best.

        If the learner has no rule of its own, this is the arm that it played most. Ties are broken at random. Another
        policy chose the rows of a log, so the agent must then have played more rounds than it has learnt rows.
        """
        record, own, t = self._live.base, self._live.tools.steps, np.int32(self.t)
        identification.check_one_best(self.spec, "recommend")
        played, logged = int(self._live.pulls.sum()), sum(rows.size for rows in record.seen)
        if logged and played <= logged and own.shapes(steps.own_recommendation, self.state, t) is None:
            raise ValueError(
                f"{record.given!r} recommends the arm that it played most, but it has learnt from {logged:,} rows of a "
                f"log and played only {played:,} round(s). Call probabilities() for what it would play now."
            )
        ranks = np.unique(self._live.pulls, return_inverse=True)[1].astype(np.int32)  # the counts may exceed 32 bits
        arms = np.asarray(own.call(steps.recommended, self.state, t, ranks))
        if (arms < 0).any():
            raise ValueError(f"{record.given!r} recommended an arm out of range, or gave a NaN among its scores")
        return arms.tolist()

    def probabilities(
        self,
        context: object = None,
        features: ArrayLike | None = None,
        available: ArrayLike | None = None,
        *,
        draws: int | None = None,
    ) -> np.ndarray:
        """Return the probability with which `act` would now choose each arm. No round is played.

        Args:
            context: As for `act`.
            features: As for `act`.
            available: As for `act`.
            draws: If the probabilities have no closed form, estimate them as each arm's share of this many
                decisions. The next `act` is one of these decisions, so its arm never has probability 0.
        """
        live = self._live
        after, probabilities = live.probabilities(context, features, available, checked_draws(draws))
        if self._live is live:  # it only keeps a new division of the state, so it must not undo another thread's round
            self._live = after
        return probabilities

    def update(self, reward: Any, t: int | Sequence[int] | None = None, *, info: PyTree = None) -> None:
        """Learn from one reward, or from a sequence of rewards.

        Args:
            reward: One round's reward, or a sequence with one reward per round. The reward of a slate is a list with
                one entry per position. For positions that were not seen, end the list early or write None. In a
                cascade, each entry must be 0 or 1. On a feedback graph, the list has one entry per arm.
            t: The round of each reward, counted from 1. You can leave it out if you give the rewards of all the
                waiting rounds, oldest first.
            info: Whatever else the action revealed, such as a cost, or a list with one entry per reward.
        """
        self._live = self._live.learnt(reward, t, info)

    def cancel(self, t: int | Sequence[int]) -> None:
        """Stop waiting for a reward that will never come. The learner learns nothing from that round.

        If no answer means no click, give the reward 0 instead. Otherwise the learner sees only the clicks.

        Args:
            t: A waiting round, or a sequence of them.
        """
        self._live = self._live.cancelled(t)

    def problem(self, env: Environment) -> Environment:
        """Return `env` as the agent left it. Every seed plays that one problem, with rounds that are new to the agent.

        Args:
            env: The environment that the agent was last trained in. Any other one starts at its first round.
        """
        return problems.continued(env, self._live.base.problem, self._live.base.seed).replace(stream=self.t)

    def warm_start(self, env: Environment) -> Learner:
        """Return a learner that starts every run from the agent's current state and round.

        Args:
            env: The environment that it will play. This must have the agent's arms and side information. If it draws a
                problem for each seed, and the agent was trained on one of them, pass `agent.problem(env)`.
        """
        learner = warm_start.of(record := self.record, env)
        problems.check_own(env, record.problem)
        problems.check_known(env, record)
        return learner

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to one file, from which `load` can restore it.

        If the write fails, any earlier file of that name is unchanged.

        Args:
            path: The name of the file, such as `"agent.npz"`.
        """
        files.write(self.record, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], learner: files.OwnCode = None) -> Self:
        """Read an agent that `save` wrote. It continues exactly where the saved agent was.

        Args:
            path: The name of the file.
            learner: Your own code, because the file holds none. For a learner of your own, pass its class, or a list
                of the classes that it is built from, and of your own interaction. If a setting is a function or an
                optimiser, pass an instance of the learner with that setting. Numeric settings come from the file.
        """
        return agent_of(files.read(path, learner), object.__new__(cls))


def agent_of(record: Record, like: A | None = None) -> A:
    """An agent with `record`. It is a copy of `like`, which may be of a user's subclass."""
    agent: Any = object.__new__(Agent) if like is None else copy.copy(like)
    agent._live = Live.of(record)
    return agent
