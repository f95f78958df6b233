"""Branches and loops over a batch of runs. The batch always finishes if each run would finish alone.

`jax.vmap` does not guarantee that. It evaluates every branch for every run. It also evaluates a loop's condition twice,
once to decide whether to continue and once to choose the runs to update. Two copies of a floating-point test can round
differently.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun

from jaxbandit.backend import jaxprs
from jaxbandit.backend.layout import Layout
from jaxbandit.engine.runs import BatchValue, PerRun, is_per_run

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr, JaxprEqn, Var

Params = Mapping[str, Any]  # the parameters of a primitive, whose types depend on their names


class Batch(Protocol):
    """What these rules need of a `lanes.Batch`."""

    @property
    def layout(self) -> Layout: ...

    @property
    def active(self) -> Array | None: ...

    def only(self, active: Array | None) -> Batch: ...

    def spread(self, value: BatchValue) -> PerRun: ...

    def call(self, function: Callable[..., Any], values: Sequence[BatchValue]) -> list[BatchValue]: ...

    def replay(self, closed: ClosedJaxpr, values: Sequence[BatchValue]) -> list[BatchValue]: ...


def rule(eqn: JaxprEqn) -> Callable[[Batch, Params, list[BatchValue]], Sequence[BatchValue]] | None:
    """The function that applies `eqn` to a batch, if `eqn` is control flow that must not go through `vmap`."""
    name = eqn.primitive.name
    if name == "scan":
        body = eqn.params["jaxpr"]
        # A scan with nothing to slice or stack is a plain loop. `vmap` would move its runs to the first axis.
        pairs = zip((*eqn.invars, *eqn.outvars), (*body.in_avals, *body.out_avals), strict=True)
        plain = all(var.aval.ndim == aval.ndim for var, aval in pairs)
        return functools.partial(_scan, eqn.outvars) if plain or _loops(body) else None
    return {"cond": _cond, "while": _while}.get(name)


def _loops(closed: ClosedJaxpr) -> bool:
    return "while" in jaxprs.summary(closed).primitives


def _among(batch: Batch, marked: Array) -> Array:
    return marked if batch.active is None else marked & batch.active


def _spread(batch: Batch, values: Sequence[BatchValue]) -> list[PerRun]:
    return [batch.spread(value) for value in values]


def _select(runs: Array, these: list[PerRun], others: list[PerRun]) -> list[PerRun]:
    """Take `these` for the runs that the mask `runs` marks, and `others` for the rest."""
    return [
        PerRun(lax.select(lax.broadcast_in_dim(runs, a.array.shape, [a.axis % a.array.ndim]), a.array, b.array), a.axis)
        for a, b in zip(these, others, strict=True)
    ]


def _cond(batch: Batch, params: Params, values: list[BatchValue]) -> Sequence[BatchValue]:
    """Skip a branch if no run takes it. The first branch always runs if it has no loop, because that is cheap."""
    branches, (index, *operands) = params["branches"], values

    def run(number: int, active: Array | None) -> list[PerRun]:
        return _spread(batch, batch.only(active).replay(branches[number], operands))

    if not is_per_run(index):
        return lax.switch(index, [functools.partial(run, number, batch.active) for number in range(len(branches))])
    if guarded := _loops(branches[0]):
        result = _spread(batch, [jnp.zeros(aval.shape, aval.dtype) for aval in branches[0].out_avals])
    else:
        result = run(0, batch.active)
    for number in range(0 if guarded else 1, len(branches)):
        taken = _among(batch, index.array == number)

        def take(rest: list[PerRun], number: int = number, taken: Array = taken) -> list[PerRun]:
            return _select(taken, run(number, taken), rest)

        result = lax.cond(taken.any(), take, lambda rest: rest, result)
    return result


def _widened(
    batch: Batch, carry: list[BatchValue], step: Callable[[list[BatchValue]], list[BatchValue]]
) -> list[BatchValue]:
    """Make `PerRun` only those parts of `carry` that `step` makes differ between runs.

    A counter that all the runs share then needs no masking.
    """
    while not all(map(is_per_run, carry)):
        wider = _like(batch, carry, jax.eval_shape(step, carry))
        if sum(map(is_per_run, wider)) == sum(map(is_per_run, carry)):
            break
        carry = wider
    return carry


def _like(batch: Batch, values: Sequence[BatchValue], models: Sequence[BatchValue]) -> list[BatchValue]:
    return [batch.spread(value) if is_per_run(model) else value for value, model in zip(values, models, strict=True)]


def _while_any(params: Params, for_test: Sequence[Array], for_body: Sequence[Array], carry: list[Array]) -> list[Array]:
    """One run's loop that `jax.vmap` has given an array of conditions, written as a loop with one condition."""
    test, body = (jaxpr_as_fun(params[name]) for name in ("cond_jaxpr", "body_jaxpr"))

    def step(loop: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
        going, carry = loop
        pairs = zip(body(*for_body, *carry), carry, strict=True)
        carry = [lax.select(lax.broadcast_in_dim(going, old.shape, range(going.ndim)), new, old) for new, old in pairs]
        return going & test(*for_test, *carry)[0], carry

    return lax.while_loop(lambda loop: loop[0].any(), step, (test(*for_test, *carry)[0], carry))[1]


def _while(batch: Batch, params: Params, values: list[BatchValue]) -> list[BatchValue]:
    """Loop while any run's condition holds, and leave the other runs unchanged. Each step tests only once."""
    split, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    if params["cond_jaxpr"].out_avals[0].shape:
        return batch.call(lambda *x: _while_any(params, x[:split], x[split:end], list(x[end:])), values)

    def test(batch: Batch, carry: list[BatchValue]) -> BatchValue:
        return batch.replay(params["cond_jaxpr"], [*values[:split], *carry])[0]

    def body(batch: Batch, carry: list[BatchValue]) -> list[BatchValue]:
        return batch.replay(params["body_jaxpr"], [*values[split:end], *carry])

    def step_all(carry: list[BatchValue]) -> list[BatchValue]:
        return _spread(batch, carry) if is_per_run(test(batch, carry)) else body(batch, carry)

    carry = _widened(batch, values[end:], step_all)
    if not is_per_run(first := test(batch, carry)):
        return lax.while_loop(lambda x: test(batch, x), lambda x: _like(batch, body(batch, x), x), carry)

    def step(loop: tuple[Array, list[PerRun]]) -> tuple[Array, list[PerRun]]:
        going, carry = loop
        own = batch.only(going)
        carry = _select(going, _spread(batch, body(own, carry)), carry)
        return going & test(own, carry).array, carry

    return lax.while_loop(lambda loop: loop[0].any(), step, (_among(batch, first.array), carry))[1]


def _scan(outputs: Sequence[Var], batch: Batch, params: Params, values: list[BatchValue]) -> list[BatchValue]:
    """A `scan` whose body is replayed, so that the runs stay in the last axis and inner loops go through `_while`."""
    body = params["jaxpr"]
    # Count these from the shapes, because the parameters that give them differ between versions of JAX.
    scanned = sum(len(value.shape) > aval.ndim for value, aval in zip(values, body.in_avals, strict=True))
    carried = sum(var.aval.ndim == aval.ndim for var, aval in zip(outputs, body.out_avals, strict=True))
    fixed, end = len(values) - scanned - carried, len(values) - scanned
    # The scanned axis goes first, and the runs second.
    sequences = [PerRun(x.to(0).array.swapaxes(0, 1)) if is_per_run(x) else x for x in values[end:]]

    def step(carry: list[BatchValue], row: list[BatchValue]) -> list[BatchValue]:
        return batch.replay(body, [*values[:fixed], *carry, *map(batch.layout.placed, row)])

    def scan_step(carry: list[BatchValue], row: list[BatchValue]) -> tuple[list[BatchValue], list[BatchValue]]:
        results = step(carry, row)
        return _like(batch, results[:carried], carry), [batch.spread(y).to(0).array for y in results[carried:]]

    blank = jax.tree.map(lambda x: jnp.zeros(x.shape[1:], x.dtype), sequences)
    carry = _widened(batch, values[fixed:end], lambda carry: step(carry, blank)[:carried])
    carry, rows = lax.scan(scan_step, carry, sequences, params["length"], params["reverse"])
    return [*carry, *(batch.layout.placed(PerRun(y.swapaxes(0, 1))) for y in rows)]
