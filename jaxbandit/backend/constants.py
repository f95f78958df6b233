"""Making a compiled program hold its own copy of every constant."""

import contextlib

import jax

# JAX 0.12 passes a constant above this size to the program at each call, in the memory of the user's own array. If the
# user then edited that array, a cached program would no longer match its digest. JAX 0.10 has no such setting.
_LIMIT = "jax_embedded_constants_max_bytes"


def lowered(staged: jax.stages.Traced) -> jax.stages.Lowered:
    """Lower `staged` with all its constants inside it."""
    # `jax.config.update` would also change the setting for the user's other threads.
    with jax.config._value_holders[_LIMIT](-1) if _LIMIT in jax.config.values else contextlib.nullcontext():
        return staged.lower()
