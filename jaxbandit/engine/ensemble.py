"""The base class of a learner that holds several learners."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core import checks
from jaxbandit.engine import contract
from jaxbandit.engine.adapting import Wrapper, adapt
from jaxbandit.engine.identification import can_stop
from jaxbandit.protocols import Decision, Feedback, Interaction, Learner, Observation, Spec
from jaxbandit.typing import ArrayLike, Key, Noise, State


class Ensemble(Learner):
    """The base of a learner that holds several learners, as Corral does. A subclass writes `act` and `update`.

    Each of them is made ready as if it ran alone: its rewards are checked, its defaults are filled in, and it gets a
    copy per context if it reads none. `init` and `draw` return a tuple with one entry per learner, which `propose` and
    `teach` take. To keep a state or draw numbers of your own, override those two and call `super()`.

    Args:
        learners: The learners. None may have a stopping rule.

    Examples:
        >>> import jax.numpy as jnp
        >>> import jaxbandit as jb
        >>> class TakeTurns(jb.learners.Ensemble):
        ...     def act(self, states, obs, noise):
        ...         proposals = self.propose(states, obs, noise)
        ...         actions = jnp.stack([one.action for one in proposals])
        ...         return jb.Decision(actions[obs.t % len(actions)], memo=proposals)
        ...
        ...     def update(self, states, feedback):
        ...         return self.teach(states, feedback.memo, feedback, feedback.obs.t % len(states))
        >>> learner = TakeTurns([jb.learners.UCB1(), jb.learners.KLUCB()])
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.8]), learner, horizon=10)
        >>> [int(state.pulls.sum()) for state in run.state]
        [5, 5]

    References:
        Agarwal, Luo, Neyshabur and Schapire (2017),
        [Corralling a band of bandit algorithms](https://proceedings.mlr.press/v65/agarwal17b.html).
    """

    reads = "anything"
    interaction = Interaction

    learners: Sequence[Learner]

    def __post_init__(self) -> None:
        if not isinstance(self.learners, list | tuple) or not self.learners:
            raise TypeError(f"learners must be a list of one or more learners, got {self.learners!r}")
        for one in self.learners:
            if can_stop(checks.instance("each of learners", one, Learner, "learners.UCB1()")):
                raise ValueError(f"learners must have no stopping rule, since the run would ignore it, got {one!r}")

    def inner_spec(self, spec: Spec) -> Spec:
        """The problem as the `learners` see it. Override this if you change the arms, rewards or side information."""
        return spec

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        return self.replace(learners=[adapt(one, self.inner_spec(spec), horizon) for one in self.learners])

    def _keys(self, key: Key) -> list[tuple[Learner, Key]]:
        # The numbers are too large for `split` to produce, so a subclass can use `key` as it likes.
        return [(one, jax.random.fold_in(key, 2**30 + index)) for index, one in enumerate(self.learners)]

    def init(self, spec: Spec, key: Key) -> State:
        return tuple(one.init(self.inner_spec(spec), own) for one, own in self._keys(key))

    def draw(self, spec: Spec, t: Array, key: Key) -> Noise:
        return tuple(one.draw(self.inner_spec(spec), t, own) for one, own in self._keys(key))

    def propose(self, states: Sequence[State], obs: Observation, noise: Sequence[Noise]) -> tuple[Decision, ...]:
        """Ask each learner for its decision. Return these in your own `memo`, because `teach` needs them."""
        return tuple(one.act(state, obs, own) for one, state, own in zip(self.learners, states, noise, strict=True))

    def teach(
        self, states: Sequence[State], proposals: Sequence[Decision], feedback: Feedback, chosen: ArrayLike
    ) -> tuple[State, ...]:
        """Give the `feedback` to the learner whose proposal was played, with its own probabilities and memo.

        Args:
            states: The state of each learner.
            proposals: What `propose` returned in that round.
            feedback: The feedback of that round.
            chosen: The index of that learner. If it proposed another action, as for a row of a log, nobody learns.
                A log therefore suits a learner that weighs its rewards only if the actions were chosen uniformly.

        Returns:
            The new state of each learner.
        """

        if getattr(feedback, "policy", None) is not None:  # a logged row holds the ensemble's own probabilities
            feedback = feedback._replace(policy=None)

        def taught(index: int, one: Learner, state: State, proposal: Decision) -> State:
            told = feedback._replace(probabilities=proposal.probabilities, memo=proposal.memo)
            after = contract.checked_state(one, state, one.update(state, told))
            learns = (chosen == index) & jnp.all(proposal.action == feedback.action)
            return jax.tree.map(lambda new, old: lax.select(learns, new, old), after, state)

        return tuple(
            taught(index, *each) for index, each in enumerate(zip(self.learners, states, proposals, strict=True))
        )


def accepted_rewards(learner: Learner, spec: Spec) -> tuple[float, float]:
    """The range of rewards that `learner` takes. If it passes the range on, the learners that it holds limit it too."""
    ranges = [learner.rewards]
    if isinstance(learner, Wrapper | Ensemble) and (inner := learner.inner_spec(spec)).rewards == spec.rewards:
        held = learner.learners if isinstance(learner, Ensemble) else [learner.learner]
        ranges += [accepted_rewards(one, inner) for one in held]
    return max(low for low, _ in ranges), min(high for _, high in ranges)
