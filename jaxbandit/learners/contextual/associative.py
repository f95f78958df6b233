"""The learners of Strehl, Mesterharm, Littman and Hirsh (2006) for associative bandit problems."""

import abc
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit import Feedback, Learner, Observation, Room, Spec, checks, derived, sampling
from jaxbandit.hypotheses import Conjunctions, HypothesisClass
from jaxbandit.learners import ExploreThenCommit, ScoreLearner
from jaxbandit.learners.contextual._policies import check_solver
from jaxbandit.prediction import MaxDiversity, Solver
from jaxbandit.typing import ArrayLike, Key, PyTree


class BanditNaive(ExploreThenCommit):
    """Runs explore-then-commit separately for each input, so it does not generalise between inputs.

    On each input, it first pulls each arm `pulls` times. From then on, it plays the arm whose rewards on that input had
    the largest mean. This is `ExploreThenCommit` under the paper's name. Like any context-free learner, it runs as one
    copy per discrete context. It accepts any real rewards.

    Args:
        pulls: The number of exploratory pulls of each arm on each input, at least 1.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Tabular([[0, 1], [1, 0]])  # two contexts, each with its own best arm
        >>> run = jb.rollout(env, jb.learners.BanditNaive(pulls=3), horizon=200)
        >>> float(run.regret.sum())  # three pulls of the wrong arm in each context
        6.0

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), Experience-efficient learning in associative bandit problems,
        ICML, section 6.
    """


class ReductionState(NamedTuple):
    """Each arm's examples, and its model, which is trained once the arm has all its examples."""

    examples: Array  # (arms, room, features + 1); the last column is the reward
    pulls: Array
    models: PyTree
    key: Key
    spec: Spec


class _Reduction(ScoreLearner):
    """The reduction of section 3.1: collect examples of each arm, fit a model, then play the best prediction."""

    reads = "features"
    rewards = (0.0, 1.0)

    room: Room = derived()

    @abc.abstractmethod
    def _settings(self) -> tuple[Solver, int]:
        """The solver, and the number of pulls."""

    def _set_pulls(self, pulls: int) -> None:
        pulls = checks.integer("pulls", pulls, self._settings()[0].min_examples, 2**24)  # float32's limit for counts
        self.set_fields(pulls=pulls, room=Room.at_least(pulls))

    def prepare(self, spec: Spec, horizon: int) -> Learner:
        if spec.per_arm:
            raise ValueError(
                f"{type(self).__name__} needs one feature vector per round, but this environment gives one per arm. "
                "Use a learner that accepts features for each arm, such as LinUCB."
            )
        check_solver(self._settings()[0], spec)
        return self

    def _fit(self, examples: Array, key: Key) -> PyTree:
        solver, pulls = self._settings()
        return solver.fit(examples[:, :-1], examples[:, -1], key, pulls)

    def init(self, spec: Spec, key: Key) -> ReductionState:
        examples = jnp.zeros((spec.arms, self.room.size, (spec.features or 0) + 1), float)
        model = jax.eval_shape(self._fit, examples[0], key)
        models = jax.tree.map(lambda leaf: jnp.zeros((spec.arms, *leaf.shape), leaf.dtype), model)
        return ReductionState(examples, jnp.zeros(spec.arms, jnp.int32), models, key, spec)

    def _predict(self, state: ReductionState, x: Array) -> Array:
        return jax.vmap(self._settings()[0].predict, (0, None))(state.models, x)

    def scores(self, state: ReductionState, obs: Observation) -> Array:
        predictions = self._predict(state, obs.features)
        missing = self._settings()[1] - state.pulls
        # Arms that still need pulls score above any prediction, and the arm with the fewest pulls scores highest.
        return jnp.where(missing > 0, 1 + missing.astype(float), predictions)

    def update(self, state: ReductionState, feedback: Feedback) -> ReductionState:
        arm, pulls = feedback.action, self._settings()[1]
        row = state.pulls[arm]
        example = jnp.append(feedback.obs.features, feedback.reward)
        examples = state.examples.at[arm, jnp.where(row < pulls, row, self.room.size)].set(example, mode="drop")

        def train() -> PyTree:
            model = self._fit(examples[arm], jax.random.fold_in(state.key, arm))
            return jax.tree.map(lambda models, new: models.at[arm].set(new), state.models, model)

        models = lax.cond(row + 1 == pulls, train, lambda: state.models)
        return state._replace(examples=examples, pulls=state.pulls.at[arm].add(1), models=models)

    def _check_trained(self, state: ReductionState) -> None:
        checks.instance("state", state, ReductionState, "agent.state")
        pulls = self._settings()[1]
        if not checks.is_traced(state.pulls, pulls) and np.min(state.pulls) < pulls:
            raise ValueError(
                f"every arm needs {pulls} pulls before it has a model, but the arms have {state.pulls.tolist()}. "
                f"Run the learner for at least {pulls * len(state.pulls)} rounds."
            )

    def predictions(self, state: ReductionState, x: ArrayLike) -> Array:
        """Each arm's predicted reward on the input `x`. Every arm must have had all its exploratory pulls."""
        self._check_trained(state)
        if np.shape(x) != (state.spec.features,):
            raise ValueError(f"x must be one input, of shape ({state.spec.features},), got shape {np.shape(x)}")
        return self._predict(state, x if isinstance(x, Array) else np.asarray(x))

    def policy(self, state: ReductionState) -> Callable[[ArrayLike], Array]:
        """The final policy, as a JAX function from one input to a probability for each arm.

        The arms with the highest prediction share the probability equally.
        """
        self._check_trained(state)
        return lambda x: sampling.greedy(self.predictions(state, x))

    def rules(self, state: ReductionState, names: Sequence[str] | None = None) -> list[str]:
        """Each arm's model as text. If `names` is given, it replaces the default feature names x1, x2 and so on."""
        self._check_trained(state)
        models = (jax.tree.map(operator.itemgetter(arm), state.models) for arm in range(len(state.pulls)))
        return [self._settings()[0].rule(model, names) for model in models]


class ExploreThenPredict(_Reduction):
    r"""Explores first, then fits one prediction model per arm, and plays the arm with the highest prediction.

    It pulls each arm $m$ times, going through the arms in random order. Next, it fits `solver` once to each arm's $m$
    examples, which gives a prediction $\hat p_a(x)$ of the reward of arm $a$ on the features $x$. It then plays the
    arm with the largest $\hat p_a(x)$, and breaks ties at random.

    It needs rewards in $[0, 1]$, and one feature vector per round that all arms share.

    Args:
        solver: The prediction algorithm: a `prediction.Solver`.
        pulls: The number of exploratory pulls $m$ of each arm, from the solver's `min_examples` to $2^{24}$.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Associative(bits=3, targets="x1 AND x2", payoffs=[[1, 0], [0, 1]])
        >>> learner = jb.learners.ExploreThenPredict(jb.prediction.MaxDiversity(min_count=5), pulls=100)
        >>> run = jb.rollout(env, learner, horizon=300)
        >>> float(run.regret[200:].sum())  # it makes no mistake after the 200 rounds of exploration
        0.0

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), Experience-efficient learning in associative bandit problems,
        ICML, section 3.1.
    """

    solver: Solver = MaxDiversity()
    pulls: int = 200

    def __post_init__(self) -> None:
        checks.instance("solver", self.solver, Solver, "prediction.MaxDiversity()")
        self._set_pulls(self.pulls)

    def _settings(self) -> tuple[Solver, int]:
        return self.solver, self.pulls


class ABPNaive(_Reduction):
    r"""Explores first, then predicts each arm's reward with the hypothesis that best separates its rewards.

    It pulls each arm $m$ times. For each arm, it then keeps the hypothesis $h$ with the largest

    $$\left| \hat p^1_h - \hat p^0_h \right|,$$

    where $\hat p^1_h$ and $\hat p^0_h$ are the arm's mean rewards on inputs where $h$ is true and where it is false.
    From then on, it plays the arm whose hypothesis predicts the highest reward for the current input.

    This is `ExploreThenPredict` with the paper's Algorithm 1, `prediction.MaxDiversity(hypotheses, min_count)`, as its
    solver. It needs rewards in $[0, 1]$, and one feature vector per round that all arms share.

    Args:
        pulls: The number of exploratory pulls $m$ of each arm, from 1 to $2^{24}$.
        min_count: The paper's $\theta$. A hypothesis is considered only if it is true on at least this many of the
            arm's examples, and false on at least this many.
        hypotheses: The class from which $h$ is chosen.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Associative(bits=3, targets="x1 AND x2", payoffs=[[1, 0], [0, 1]])
        >>> learner = jb.learners.ABPNaive(pulls=100, min_count=5)
        >>> learner.rules(jb.rollout(env, learner, horizon=200).state)
        ['0.000 if x1 AND x2, else 1.000', '1.000 if x1 AND x2, else 0.000']

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), Experience-efficient learning in associative bandit problems,
        ICML, section 6.
    """

    pulls: int = 200
    min_count: int = 10
    hypotheses: HypothesisClass = Conjunctions(2)

    def __post_init__(self) -> None:
        self.set_fields(min_count=MaxDiversity(self.hypotheses, self.min_count).min_count)
        self._set_pulls(self.pulls)

    def _settings(self) -> tuple[Solver, int]:
        return MaxDiversity(self.hypotheses, self.min_count), self.pulls
