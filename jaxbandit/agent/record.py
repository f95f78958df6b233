"""Everything that an agent knows."""

from typing import NamedTuple

import numpy as np
from rpds import HashTrieMap

from jaxbandit.agent.labels import Labels
from jaxbandit.data.seen import Seen
from jaxbandit.protocols import Feedback, Learner, Spec
from jaxbandit.typing import State


class Problem(NamedTuple):
    """Where a run left an environment.

    Attributes:
        env: The environment's `identity`.
        seed: The seed that drew its first state.
        played: The number of its rounds that were played.
        state: The arrays of its state after those rounds, by name.
        drawn: The number of rounds whose random numbers are used up, in this environment and in earlier ones.
    """

    env: str
    seed: int
    played: int
    state: dict[str, np.ndarray]
    drawn: int


class Record(NamedTuple):
    """The whole state of an `Agent`. It never changes. Between rounds, an agent holds it packed, as a `Live`.

    Attributes:
        given: The learner as the user gave it.
        learner: The learner in the form in which it runs.
        spec: The description of the problem.
        seed: The seed of its random numbers.
        horizon: The number of rounds that the learner is tuned to, if it was told one.
        x64: Whether the state has 64 bits. It keeps that precision, wherever the agent is called from.
        labels: The names in the user's data.
        pulls: How often the agent itself has played each arm.
        backlog: The most waiting rounds that the learner is known to accept.
        state: The learner's state.
        t: The number of rounds played and logged rows learnt from.
        stopped: Whether the learner has stopped.
        waiting: The decision of each round that has no reward yet.
        seen: The logged rows that it has learnt from.
        problem: Where it left the last environment that it played.
        untuned: Whether the learner needs a horizon to play, and `horizon` is only the number of its logged rows.
        from_env: Whether the spec, and so the meaning of the features, is that of an environment.
        features: The features that the learner has read, if the spec says that they are constant.
    """

    given: Learner
    learner: Learner
    spec: Spec
    seed: int
    horizon: int | None
    x64: bool
    labels: Labels
    pulls: np.ndarray
    backlog: int
    state: State = None
    t: int = 0
    stopped: bool = False
    waiting: "HashTrieMap[int, Feedback]" = HashTrieMap()
    seen: tuple[Seen, ...] = ()
    problem: Problem | None = None
    untuned: bool = False
    from_env: bool = False
    features: np.ndarray | None = None

    @property
    def name(self) -> str:
        """The learner's name, for messages."""
        return repr(type(self.given).__name__)

    def check_running(self, remedy: str) -> None:
        """Raise an error that ends with `remedy` if the learner has stopped."""
        if self.stopped:
            raise ValueError(f"{self.given!r} has stopped after {self.t} rounds{remedy}")

    def check_tuned(self) -> None:
        """Raise an error if the learner needs a horizon before it can play."""
        if self.untuned:
            raise ValueError(
                f"{self.given!r} has a setting that depends on the horizon, and it is tuned only to its {self.t:,} "
                "logged rows. To let it play, pass horizon= when you train it on the log: the number of rows plus the "
                "rounds that it will play."
            )
