"""The tuned engine, which reads and replays jaxprs."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import jaxpr_as_fun

from jaxbandit.backend import compiler, jaxprs, lanes
from jaxbandit.backend.plain import Plain, Traced, flattened, new_name, shape_of
from jaxbandit.engine.runs import PerRun


class Tuned(Plain):
    """Small arrays with the runs last, and XLA's fastest options."""

    name = "tuned"

    def run_axis(self, shape: Sequence[int]) -> int:
        return lanes.run_axis(shape)

    def trace(self, function: Callable[..., Any], *args: Any) -> Traced:
        # Getting past JAX's caches costs far more than a trace, so it is done only where they hold a user's code.
        for afresh in (False, True):
            axes = [(new_name(), 1)] if afresh else None
            flat, leaves = flattened(function, args)
            closed, result = jax.make_jaxpr(flat, axis_env=axes, return_shape=True)(*map(shape_of, leaves))
            summary = jaxprs.summary(closed)
            if not summary.cached:
                break
        return Traced(closed, result, summary.digest, shape_of(summary.largest[1] or 0), summary.hidden)

    def call(self, traced: Traced, *leaves: Any) -> list[Any]:
        return jaxpr_as_fun(traced.code)(*leaves)

    def batched(self, traced: Traced, *leaves: Any) -> list[PerRun]:
        return lanes.batched(traced.code, leaves)

    def compile(
        self, function: Callable[..., Any], args: Any, platform: str, donate: tuple[int, ...] = (), quick: bool = False
    ) -> Callable[..., Any]:
        return compiler.compiled(function, args, platform, donate, quick)

    def probe(self) -> None:
        """Raise if this JAX lacks something that the engine reads. It traces, and compiles nothing."""

        def sample(x: Any, index: Any) -> Any:
            x = lax.cond(index > 0, lambda: lax.while_loop(lambda x: x < 1, jax.nn.softplus, x[0]), lambda: x[1])
            return jnp.ones(2).at[index].add(x) @ jax.nn.relu(jnp.ones(2))

        args = PerRun(jax.ShapeDtypeStruct((2, 3), float), -1), PerRun(jax.ShapeDtypeStruct((3,), jnp.int32), -1)
        args = jax.tree.map(lambda x: x.update(dtype=jax.dtypes.canonicalize_dtype(x.dtype)), args)
        traced = self.trace(sample, *args)
        jax.eval_shape(lambda *args: self.batched(traced, *args), *args)
