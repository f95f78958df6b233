"""Finds the sampler that chose a learner's action, so that the learner can be asked about another arm.

A slate needs the scores behind the action. A slate, a log and forced exploration all need the memo for an arm that the
learner did not choose itself.
"""

import contextvars
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec

from jax import Array
from jax.extend.core import get_opaque_trace_state

from jaxbandit.typing import PyTree

_P = ParamSpec("_P")


class _Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    result: Array


class _Watch(NamedTuple):
    level: object
    answers: dict[int, Array]
    calls: list[_Call]


_watch: contextvars.ContextVar[_Watch | None] = contextvars.ContextVar("watch", default=None)


def watched(sampler: Callable[_P, Array]) -> Callable[_P, Array]:
    """Let `Choice` see the calls to `sampler`. This adds no operation to the traced program."""

    @functools.wraps(sampler)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> Array:
        # A call inside a jitted helper is not counted, because it is made only the first time that the helper runs.
        if (watch := _watch.get()) is None or watch.level != get_opaque_trace_state():
            return sampler(*args, **kwargs)
        number, arguments = len(watch.calls), inspect.signature(sampler).bind(*args, **kwargs).arguments
        result = watch.answers[number] if number in watch.answers else sampler(*args, **kwargs)
        watch.calls.append(_Call(sampler.__name__, arguments, result))
        return result

    return call


def _run(act: Callable[[], Any], answers: dict[int, Array]) -> tuple[Any, list[_Call]]:
    token = _watch.set(watch := _Watch(get_opaque_trace_state(), answers, []))
    try:
        return act(), watch.calls
    finally:
        _watch.reset(token)


class Choice:
    """Calls a learner's `act`, and notes which sampler chose its action. A wrapper that changes the action needs this.

    Args:
        act: The learner's method, with all its arguments filled in.

    Attributes:
        decision: What `act` returned.
    """

    def __init__(self, act: Callable[[], Any]) -> None:
        self._act = act
        self.decision, self._calls = _run(act, {})

    def arguments(self, sampler: str, value: Array) -> dict[str, Any] | None:
        """The arguments of the call to `sampler` that returned the object `value` itself, or None if there is none."""
        return next((call.arguments for call in self._calls if call.name == sampler and call.result is value), None)

    @property
    def replaceable(self) -> bool:
        """Whether the action is the unchanged result of a sampler, as `memo_for` needs."""
        return any(call.result is self.decision.action for call in self._calls)

    def memo_for(self, arm: Array) -> PyTree:
        """The memo that `act` returns if its sampler gives `arm`."""
        number = [call.result is self.decision.action for call in self._calls].index(True)
        return _run(self._act, {number: arm})[0].memo
