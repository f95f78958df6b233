"""The devices that a call may use, and the rule that chooses between a CPU and an accelerator."""

import contextlib
from typing import NamedTuple

import jax

VECTOR_SIZE = 16
"""The number of floats in the widest vector register of a CPU."""

WIDE_BYTES = 2**19
"""The bytes of state that one core of a CPU processes in the time that a GPU needs to launch the kernels of a round.

This is an estimate, which no GPU has confirmed. `make gpu` prints the speeds from which to set it.
"""


def is_wide(work: int, cores: int) -> bool:
    """Whether runs that together process `work` bytes in a round belong on an accelerator, and not on `cores` cores.

    `jax.default_device` overrides the rule.
    """
    chosen = jax.config.jax_default_device
    return work >= WIDE_BYTES * cores if chosen is None else getattr(chosen, "platform", chosen) != "cpu"


def local(wide: bool = True) -> list[jax.Device]:
    """The devices that `jax.default_device` selects in this thread.

    If it selects none, `wide` work gets all of JAX's default local devices, and other work gets the CPU.
    """
    chosen = jax.config.jax_default_device
    if chosen is None and not wide:
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS can hide the CPU
            return jax.local_devices(backend="cpu")
    return jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]


def name_of(device: jax.Device) -> tuple[str, str]:
    """How a result records a device: its platform and its kind."""
    return device.platform, device.device_kind


class Hardware(NamedTuple):
    """What limits the width of a batch: a device's `platform`, and its own `memory` in bytes, if it has any."""

    platform: str
    memory: int | None

    @classmethod
    def current(cls, wide: bool) -> "Hardware":
        """The hardware of the `local` device with the least memory."""
        found = local(wide)
        sizes = [(device.memory_stats() or {}).get("bytes_limit") for device in found if device.platform != "cpu"]
        return cls(found[0].platform, min(filter(None, sizes), default=None))
