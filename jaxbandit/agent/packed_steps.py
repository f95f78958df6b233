"""The compiled steps of an agent's rounds. Each takes one array of words and returns one, besides any large leaves."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.agent import steps
from jaxbandit.agent.packing import WORD, Packing, packing_of
from jaxbandit.agent.stored import Parts, on_host
from jaxbandit.backend import one_row, programs
from jaxbandit.backend.one_row import Tables
from jaxbandit.backend.plain import Executable
from jaxbandit.core.component import static
from jaxbandit.engine import faults, identification
from jaxbandit.engine.adapting import Wrapper
from jaxbandit.engine.runs import PerRun
from jaxbandit.engine.setup import as_arrays
from jaxbandit.protocols import Decision, Feedback, Interaction, Learner, Observation, Spec
from jaxbandit.typing import Noise, PyTree, State

T = TypeVar("T")
Fixed = tuple[Learner, Spec, Array]

_NUMBER = packing_of(np.int32(0))


class _Reader:
    """Unpacks one tree after another from some words."""

    def __init__(self, words: Array) -> None:
        self._words = words

    def __call__(self, packing: Packing) -> Any:
        tree, self._words = packing.from_words(self._words), self._words[packing.size :]
        return tree


class _Given(NamedTuple):
    """What a round gets of the state."""

    parts: Parts
    rows: Tables
    small: list[Array]
    large: list[Array]

    def apply(
        self, spec: Spec, obs: Observation, step: Callable[[State, Observation], tuple[Tables, PyTree]]
    ) -> tuple[Tables, PyTree]:
        """Call `step` as if with the whole state. It returns any new tables, which become rows, and another result."""

        def whole(tables: Tables, context: Array) -> tuple[Tables, PyTree]:
            return step(self.parts.joined(self.small, self.large, tables), obs._replace(context=context))

        return one_row.applied(whole, self.rows, spec.contexts or 0, obs.context)


def _words(*parts: Array) -> Array:
    return jnp.concatenate([jnp.ravel(part).astype(WORD) for part in parts])


def _decided(fixed: Fixed, obs: Observation, given: _Given) -> tuple[Array, Packing]:
    spec = fixed[1]
    move, fault = given.apply(spec, obs, lambda state, obs: ({}, steps.decide(*fixed, state, obs)))[1]
    packing, played = packing_of(move), spec.interaction.played(move.action, spec.arms)
    return _words(fault, played, *packing.to_words(move._replace(obs=None))), packing


def decide(parts: Parts, seen: Packing, fixed: Fixed, large: list[Array], read: _Reader) -> tuple[Array, Packing]:
    """From an observation and the state to the fault, the plays of each arm, and the move after its observation."""
    return _decided(fixed, read(seen), _Given(parts, read(parts.row), read(parts.small), large))


def decide_each(
    parts: Parts, seen: Packing, fixed: Fixed, large: list[Array], shared: _Reader, words: Array
) -> tuple[Array, Packing]:
    """`decide` for each row of a batch. The rows share the small leaves, so work on those alone is done once."""
    read = _Reader(words)
    return _decided(fixed, read(seen), _Given(parts, read(parts.row), shared(parts.small), large))


class _OnRows(Wrapper):
    """Acts on a `_Given` in place of a state."""

    interaction = Interaction

    spec: Spec = static()

    def act(self, state: _Given, obs: Observation, noise: Noise) -> Decision:
        return state.apply(self.spec, obs, lambda state, obs: ({}, self.learner.act(state, obs, noise)))[1]


def count(parts: Parts, seen: Packing, fixed: Fixed, large: list[Array], read: _Reader) -> tuple[Array, None]:
    """From a number of decisions, an observation and the state to the fault and the plays of each arm."""
    (learner, spec, seed), draws = fixed, read(_NUMBER)
    obs, given = read(seen), _Given(parts, read(parts.row), read(parts.small), large)
    counts, fault = steps.count(_OnRows(learner, Spec(spec.arms, spec.contexts)), spec, seed, given, obs, draws)
    return _words(fault, counts), None


def learn(
    parts: Parts, move: Packing, told: Packing, fixed: Fixed, large: list[Array], read: _Reader
) -> tuple[Array, list[Array]]:
    """From the last round played, a move, its reward and info, and the state to the fault, the stop and the state."""
    (learner, spec, _), last = fixed, read(_NUMBER)
    feedback: Feedback = read(move)
    (reward, info), given = read(told), _Given(parts, read(parts.row), read(parts.small), large)

    def step(state: State, obs: Observation) -> tuple[Tables, PyTree]:
        state, fault = steps.learn(*fixed, state, feedback._replace(obs=obs, reward=reward, info=info))
        stops = identification.can_stop(learner) and identification.should_stop(learner, spec, state, last)
        small, large, tables = parts.split(state)
        return tables, (fault, jnp.asarray(stops), small, large)

    rows, (fault, stops, small, large) = given.apply(spec, feedback.obs, step)
    fault = faults.with_state_fault(fault, (rows, small, large))
    return _words(fault, stops, *parts.row.to_words(rows), *parts.small.to_words(small)), large


def _unpacking(
    step: Callable[..., T],
    settings: Parts,
    _: PyTree,
    own: list[Array],
    large: list[Array],
    words: Array,
    *batch: Array,
) -> T:
    read = _Reader(words)
    return step(settings.joined(read(settings.small), own, {}), large, read, *batch)


class PackedSteps:
    """Calls these functions for one agent and one division of its state. Each is compiled once for each form."""

    def __init__(self, own: steps.Steps, parts: Parts) -> None:
        self._own, self._parts = own, parts
        self._compiled: dict[Hashable, tuple[Executable, Any]] = {}
        with jax.enable_x64(own.x64):
            fixed = on_host(as_arrays((own.learner, own.spec, np.int32(own.seed))))
            self._settings = Parts(fixed, None, None)
            small, large, _ = self._settings.split(fixed)
            self._small, self._large = self._settings.small.to_bytes(small), jax.device_put(large, parts.device)

    def _compile(self, step: tuple[Any, ...], *args: PyTree) -> tuple[Executable, Any]:
        function = functools.partial(_unpacking, functools.partial(step[0], self._parts, *step[1:-1]), self._settings)
        # The engine looks for the user's code in the arguments, so that it never reuses a trace from before an edit.
        code = jax.tree.map(lambda _: None, (self._own.learner, self._own.spec))
        owners, device = self._own.owners, self._parts.device
        found = programs.compiled(function, code, self._large, *args, owners=owners, keep=True, device=device)
        return self._compiled.setdefault(step, (found.flat, found.result[1]))

    def call(
        self, step: tuple[Any, ...], large: list[Array], data: bytes, *batch: PerRun
    ) -> tuple[np.ndarray, list[Array], Any]:
        """Return the words of a step's result, its other arrays, and the shapes of all but the words.

        Args:
            step: One of the functions, then its packings, and last the number of rows of a batch, or None.
            large: The large leaves of the state.
            data: What the function reads.
            batch: The rows for `decide_each`.

        Raises:
            OtherRowsError: If the step needs the whole of some tables.
        """
        if jax.config.jax_enable_x64 != self._own.x64:
            with jax.enable_x64(self._own.x64):
                return self.call(step, large, data, *batch)
        words = np.frombuffer(self._small + data, WORD)
        function, shapes = self._compiled.get(step) or self._compile(step, large, words, *batch)
        results = function([*self._large, *large, words, *batch])
        return np.asarray(results[0]), results[1:], shapes
