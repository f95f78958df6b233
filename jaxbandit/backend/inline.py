"""A CPU device that runs each program in the thread that calls it."""

import contextlib
import functools
from typing import Any

import jax

from jaxbandit.backend import devices
from jaxbandit.backend.engines import Context


@functools.cache
def _own_cpu() -> jax.Device | None:
    with contextlib.suppress(Exception):  # a change in JAX's internals must cost only speed
        from jaxlib import xla_client

        client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
        jax.device_get(jax.device_put(0, found := client.local_devices()[0]))
        return found
    return None


def device(work: int) -> jax.Device:
    """The device for a program that processes `work` bytes, and whose result is needed at once.

    On its own CPU devices, JAX hands any program of more than 1,000 operations to another thread, which can take
    several times as long as the program. Its option against that would change the user's whole process. Keep the arrays
    of this device away from the user, because JAX does not list it.
    """
    usual = devices.local(devices.is_wide(work, cores=1))[0]
    return (_own_cpu() or usual) if usual.platform == "cpu" and Context.current().engine.name == "tuned" else usual
