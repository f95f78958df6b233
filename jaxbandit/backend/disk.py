"""Keeping compiled programs on disk, so that another process need not compile them."""

import contextlib
import copyreg
import functools
import os
import pickle
import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import jax

from jaxbandit.backend.compiler import Compiled
from jaxbandit.support import cache
from jaxbandit.support.digests import digest
from jaxbandit.typing import PyTree


@functools.cache
def _processor() -> str:
    """Identify the processor. Compiled code uses its instructions, and many machines may share a home folder."""
    text = ""
    with contextlib.suppress(OSError):
        text = Path("/proc/cpuinfo").read_text()
    features = re.findall(r"(?m)^(?:vendor_id|cpu family|model|flags|Features|CPU implementer|CPU part)\b.*", text)
    return repr([platform.platform(), sorted(set(features)) or platform.node()])


def _platform(device: jax.Device) -> str:
    """Everything that affects the machine code, except the trace and the versions."""
    flags = sorted((name, repr(value)) for name, value in jax.config.values.items())
    where = device.id, device.device_kind, device.client.platform_version, _processor()
    return repr([where, flags, os.environ.get("XLA_FLAGS"), platform.python_version()])


def _pickle_layout_by_name() -> None:
    """JAX 0.12 compares an array's default layout by identity. With a copy, a loop would refuse a loaded result."""
    if (layout := getattr(jax.typeof(0), "layout", None)) is not None and repr(layout) == "AutoLayout":
        copyreg.pickle(type(layout), lambda _: "AutoLayout")


def load_or_compile(
    identity: str, device: jax.Device, make: Callable[[], Sequence[Compiled]], trial: Callable[..., PyTree]
) -> Sequence[Compiled]:
    """Load what an earlier process compiled for the same `identity` and kind of `device`, or else call `make`.

    A loaded program must first pass `trial`. This is because a program that came from JAX's own cache is saved without
    its machine code, and fails only when it runs.
    """
    if cache.folder() is None:
        return make()
    key = digest(identity, _platform(device))
    # Here and below, JAX can raise any error. That must cost only a compilation.
    with contextlib.suppress(Exception):
        from jax.experimental.serialize_executable import deserialize_and_load

        if (content := cache.read(key)) is not None:
            found = [Compiled(deserialize_and_load(*part, device.client, [device])) for part in pickle.loads(content)]
            jax.block_until_ready(trial(*found))
            return found
    made = make()
    with contextlib.suppress(Exception):
        from jax.experimental.serialize_executable import serialize

        # Do not save a custom call. It points into this process, at a Python function or a library that lowering set
        # up.
        if not any("custom-call" in each.executable.as_text() for each in made):
            _pickle_layout_by_name()
            cache.write(key, pickle.dumps([serialize(each.executable) for each in made]))
    return made
