"""The learners of Strehl, Mesterharm, Littman and Hirsh (2006) for associative bandit problems."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.component import Room, derived
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Feedback, Observation, Spec
from jaxbandit.hypotheses import Conjunctions, HypothesisClass, answers
from jaxbandit.hypotheses.base import Names
from jaxbandit.learners.bases import ScoreLearner
from jaxbandit.learners.greedy import ExploreThenCommit
from jaxbandit.prediction import MaxDiversity, Solver
from jaxbandit.prediction.solver import MAX_EXAMPLES, SplitSolver
from jaxbandit.prediction.tally import pick


class BanditNaive(ExploreThenCommit):
    """For each input apart, pulls each arm `pulls` times, then plays the best sample mean for ever.

    Strehl et al. (2006), section 6: explore-then-commit with one copy for each input. It does not generalise.
    """


class ReductionState(NamedTuple):
    """Each arm's examples, and its model once it has them all."""

    examples: Array  # (arms, room, features + 1), the payoff last
    pulls: Array
    models: Any
    key: Array
    spec: Spec


class _Reduction(ScoreLearner):
    """Section 3.1: gather `pulls` examples of each arm, solve prediction for it, then play the best prediction."""

    reads = "features"
    rewards = (0.0, 1.0)

    room: Room = derived()

    @abc.abstractmethod
    def _settings(self) -> tuple[Solver, Any]:
        """The solver, and the number of pulls."""

    def _make_room(self, pulls: int) -> None:
        pulls = checks.integer("pulls", pulls, self._settings()[0].min_examples, MAX_EXAMPLES)
        self.set_fields(pulls=pulls, room=Room.at_least(pulls))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        if spec.per_arm:
            raise ValueError(f"{type(self).__name__} needs one feature vector a round; this environment has one an arm")
        solver = self._settings()[0]
        solver.check(spec)
        if isinstance(solver, SplitSolver):
            solver._family._try_holds(answers.trial_inputs(spec))
        return self

    def _fit(self, examples: Array, key: Array) -> Any:
        solver, pulls = self._settings()
        return solver.fit(examples[:, :-1], examples[:, -1], key, pulls)

    def init(self, spec: Spec, key: Array) -> ReductionState:
        examples = jnp.zeros((spec.arms, self.room.size, (spec.features or 0) + 1), float)
        model = jax.eval_shape(self._fit, examples[0], key)
        models = jax.tree.map(lambda leaf: jnp.zeros((spec.arms, *leaf.shape), leaf.dtype), model)
        return ReductionState(examples, jnp.zeros(spec.arms, jnp.int32), models, key, spec)

    def _predict(self, state: ReductionState, x: Array) -> Array:
        return jax.vmap(self._settings()[0].predict, (0, None))(state.models, x)

    def scores(self, state: ReductionState, obs: Observation) -> Array:
        predictions = self._predict(state, obs.features)
        owed = self._settings()[1] - state.pulls
        return jnp.where(
            owed > 0, 1 + owed.astype(float), predictions
        )  # the least pulled arm first, above any prediction

    def update(self, state: ReductionState, feedback: Feedback) -> ReductionState:
        arm, pulls = feedback.action, self._settings()[1]
        row = state.pulls[arm]
        example = jnp.append(feedback.obs.features, feedback.reward)
        examples = state.examples.at[arm, jnp.where(row < pulls, row, self.room.size)].set(example, mode="drop")

        def train() -> Any:
            model = self._fit(examples[arm], jax.random.fold_in(state.key, arm))
            return jax.tree.map(lambda models, new: models.at[arm].set(new), state.models, model)

        models = lax.cond(row + 1 == pulls, train, lambda: state.models)
        return state._replace(examples=examples, pulls=state.pulls.at[arm].add(1), models=models)

    def _check_trained(self, state: ReductionState) -> None:
        checks.instance("state", state, ReductionState, "agent.state")
        pulls = self._settings()[1]
        if not checks.is_traced(state.pulls, pulls) and np.min(state.pulls) < pulls:
            raise ValueError(
                f"every arm needs {pulls} pulls before it has a model, but they have {state.pulls.tolist()}; "
                f"run for at least {pulls * len(state.pulls)} rounds"
            )

    def predictions(self, state: ReductionState, x: Any) -> Array:
        """Each arm's predicted payoff on one input, once every arm has had its pulls."""
        self._check_trained(state)
        if np.shape(x) != (state.spec.features,):
            raise ValueError(f"x must be one input, of shape ({state.spec.features},), got shape {np.shape(x)}")
        return self._predict(state, x if isinstance(x, Array) else np.asarray(x))

    def policy(self, state: ReductionState) -> Callable[[Any], Array]:
        """The final policy: a JAX function from one input to equal shares for the arms with the best prediction."""
        self._check_trained(state)
        return lambda x: sampling.greedy(self.predictions(state, x))

    def rules(self, state: ReductionState, names: Names = None) -> list[str]:
        """Each arm's model as text, with the features' `names` in place of x1, x2, ..."""
        self._check_trained(state)
        return [self._settings()[0].rule(pick(state.models, arm), names) for arm in range(len(state.pulls))]


class ExploreThenPredict(_Reduction):
    """Pulls each arm `pulls` times, fits `solver` to each arm's examples once, then plays the best prediction.

    Strehl et al. (2006), section 3.1. Arms take turns in random order, and ties are random.
    """

    solver: Solver = MaxDiversity()
    pulls: int = 200

    def __post_init__(self) -> None:
        checks.instance("solver", self.solver, Solver, "prediction.MaxDiversity()")
        self._make_room(self.pulls)

    def _settings(self) -> tuple[Solver, Any]:
        return self.solver, self.pulls


class ABPNaive(_Reduction):
    """`ExploreThenPredict` with Algorithm 1, `prediction.MaxDiversity(hypotheses, min_count)`, as its solver.

    Strehl et al. (2006), section 6, where `pulls` is m and `min_count` is theta.
    """

    pulls: int = 200
    min_count: int = 10
    hypotheses: HypothesisClass = Conjunctions(2)

    def __post_init__(self) -> None:
        self.set_fields(min_count=MaxDiversity(self.hypotheses, self.min_count).min_count)
        self._make_room(self.pulls)

    def _settings(self) -> tuple[Solver, Any]:
        return MaxDiversity(self.hypotheses, self.min_count), self.pulls
