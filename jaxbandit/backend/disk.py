"""Keeping compiled loops on disk, so that another process need not compile them."""

import contextlib
import functools
import os
import pickle
import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from jaxbandit.backend.compiler import Compiled
from jaxbandit.support import cache
from jaxbandit.support.digests import digest


@functools.cache
def _processor() -> str:
    """Code is compiled for this processor's own instructions, and a home folder may be shared by many machines."""
    text = ""
    with contextlib.suppress(OSError):
        text = Path("/proc/cpuinfo").read_text()
    features = re.findall(r"(?m)^(?:vendor_id|cpu family|model|flags|Features|CPU implementer|CPU part)\b.*", text)
    return repr([platform.platform(), sorted(set(features)) or platform.node()])


def _surroundings(device: Any) -> str:
    """All that shapes machine code, apart from the trace and the versions."""
    flags = sorted((name, repr(value)) for name, value in jax.config.values.items())
    where = device.id, device.device_kind, device.client.platform_version, _processor()
    return repr([where, flags, os.environ.get("XLA_FLAGS"), platform.python_version()])


def kept(
    identity: str, device: Any, make: Callable[[], Sequence[Compiled]], trial: Callable[..., Any]
) -> Sequence[Compiled]:
    """`make()`, or what an earlier process made for the same `identity` on the same kind of `device`.

    That must get through `trial`. A program that came from JAX's own cache is saved without its machine code,
    and fails only when it is run.
    """
    if cache.folder() is None:
        return make()
    key = digest(identity, _surroundings(device))
    # Here and below, JAX can fail in any way, and that must cost only a compilation.
    with contextlib.suppress(Exception):
        from jax.experimental.serialize_executable import deserialize_and_load

        if (content := cache.read(key)) is not None:
            found = [Compiled(deserialize_and_load(*part, device.client, [device])) for part in pickle.loads(content)]
            jax.block_until_ready(trial(*found))
            return found
    made = make()
    with contextlib.suppress(Exception):
        from jax.experimental.serialize_executable import serialize

        # A custom call points into this process: at a Python function, or at a library that lowering has set up.
        if not any("custom-call" in each.executable.as_text() for each in made):
            cache.write(key, pickle.dumps([serialize(each.executable) for each in made]))
    return made
