"""Choosing the XLA options that make a loop fastest. Nothing here changes what is computed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata

from jaxbandit.backend import constants, jaxprs
from jaxbandit.backend.lanes import ELEMENTWISE
from jaxbandit.engine.keys import is_key
from jaxbandit.typing import PyTree

if TYPE_CHECKING:
    from jax.extend.core import ClosedJaxpr

_CPU_OPTIONS: dict[str, bool | int | str] = {
    "xla_cpu_prefer_vector_width": 512,
    # Level 3 takes up to twice as long to compile, and its loops are no faster.
    "xla_backend_optimization_level": 2,
    # Each core already has its own batch. Splitting a round's kernels across cores too only adds waiting.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    # Starting the YNN library costs more than the small reductions that it would take over.
    "xla_cpu_experimental_ynn_fusion_type": "",
}
_GPU_OPTIONS: dict[str, bool | int | str] = {
    # With loops and branches in a CUDA graph (CUDA 12.3 or later), the host does not wait for each round's test.
    "xla_gpu_enable_command_buffer": "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,WHILE",
}
# For code that runs so briefly that optimising it would take longer.
_QUICK_OPTIONS: dict[str, bool | int | str] = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
}

# A version of XLA that has this option launches every kernel of every round through a scheduler. That costs as much as
# the arithmetic, and moves work between threads. Its older code generator can emit the whole loop as one function
# instead. Later versions do that by default, but only if the loop's arrays are small. So every version is asked to.
_WHOLE_LOOP_OPTION = "xla_cpu_use_fusion_emitters"
_SPLIT_OPTION = "xla_cpu_parallel_codegen_split_count"  # compiling one function in parts only takes longer

# The operations that the older generator emits inline. Matrix products, sorts and callbacks need the scheduler.
_INLINE = {
    *ELEMENTWISE,
    *"""argmax argmin broadcast_in_dim concatenate cond copy cumsum custom_jvp_call dynamic_slice dynamic_update_slice
    gather iota iota_2x32_shape jit optimization_barrier pad philox4x32 random_bits random_fold_in random_seed
    random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum reshape rev
    scan scatter scatter-add scatter-max scatter-min scatter-mul slice split squeeze stack tile transpose unstack
    while""".split(),  # noqa: SIM905
}
_SCATTERS = {name for name in _INLINE if name.startswith("scatter")}  # without the option, these need the scheduler too


@functools.cache
def known_options(device: jax.Device, quick: bool) -> dict[str, bool | int | str]:
    """The options that this XLA accepts; their names change between versions."""
    on_cpu = (_QUICK_OPTIONS if quick else _CPU_OPTIONS) | {_WHOLE_LOOP_OPTION: False, _SPLIT_OPTION: 1}
    options = dict({"cpu": on_cpu, "gpu": _GPU_OPTIONS}.get(device.platform, {}))
    number = jax.ShapeDtypeStruct((), jnp.int32, sharding=jax.sharding.make_single_device_sharding(device))
    probe = jax.jit(lambda x: x).lower(number)
    while options:
        try:
            probe.compile(options)
            break
        except jax.errors.JaxRuntimeError as error:
            options.pop(next((name for name in options if name in str(error)), next(iter(options))))
    return options


def may_inline(closed: ClosedJaxpr) -> bool:
    """Whether a loop over the jaxpr `closed` can be one function, after its small matrix products are rewritten."""
    return jaxprs.summary(closed).primitives - {"dot_general", "random_gamma"} <= _INLINE


def _touch(args: PyTree) -> Array:
    """A number that depends on every argument. XLA aborts if a whole-loop function has an unused argument."""
    leaves = jax.tree.leaves(args)
    plain = [jax.random.key_data(x) if is_key(x) else x for x in leaves]
    return sum(jnp.real(x.ravel()[0]).astype(jnp.float32) for x in plain)


def as_one_function(result: Array) -> Array:
    """Ask XLA to emit the call that computes `result` as one function."""
    return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")


@dataclasses.dataclass(frozen=True)
class Compiled:
    """A compiled function. `executable` is JAX's own object, from which the HLO can be read."""

    executable: jax.stages.Compiled

    def __call__(self, *args: PyTree) -> PyTree:
        return self.executable(*args)[0]

    @property
    def out_info(self) -> PyTree:
        """The shapes of the result."""
        return self.executable.out_info[0]


def compiled(
    function: Callable[..., PyTree], args: tuple[PyTree, ...], device: jax.Device, donate: tuple[int, ...], quick: bool
) -> Compiled:
    """Compile `function` for arguments with the shapes and dtypes of `args`."""
    options = dict(known_options(device, quick))
    traced = jax.jit(lambda *args: function(*args))
    used = jaxprs.summary(traced.trace(*args).jaxpr).primitives
    inline = _INLINE if _WHOLE_LOOP_OPTION in options else _INLINE - _SCATTERS
    whole = "while" in used <= inline and all(x.size for x in jax.tree.leaves(args))
    whole = whole and device.platform == "cpu" and not quick
    if _WHOLE_LOOP_OPTION in options and not whole and not quick:
        options[_WHOLE_LOOP_OPTION] = True  # kernels that run one by one get the newer generator
        options.pop(_SPLIT_OPTION, None)

    def program(*args: PyTree) -> tuple[PyTree, Array | None]:
        if not whole:
            return traced(*args), None
        results = jax.jit(lambda *args: (traced(*args), _touch(args)))(*args)
        return results[0], as_one_function(results[1])

    staged = jax.jit(program, donate_argnums=donate, keep_unused=True).trace(*args)
    return Compiled(constants.lowered(staged).compile(options))
