"""Running batches on every core and every device of this machine."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

import jax
import loky

from jaxbandit.backend.devices import local as local_devices

Batch = TypeVar("Batch")

_GRACE_SECONDS = 0.5


def devices(wide: bool) -> list[jax.Device]:
    """The device of each thread, for work that is `wide` or not. There is one per core of a CPU, or one per device."""
    local = local_devices(wide)
    if local[0].platform != "cpu":
        return local
    cores = loky.cpu_count()  # those that this process may use, within its container's quota
    return [local[worker % len(local)] for worker in range(max(cores, len(local)))]


def run_all(
    batches: Sequence[Batch],
    slots: Sequence[jax.Device | None],
    work: Callable[[Batch, jax.Device | None, threading.Event], None],
    tick: Callable[[], None],
) -> None:
    """Call `work(batch, device, stop)` for every batch, using one thread per device in `slots`.

    The calling thread calls `tick` while it waits. An error or Ctrl-C sets `stop`, which `work` checks between chunks.
    """
    waiting: queue.SimpleQueue[Batch | None] = queue.SimpleQueue()
    slots = slots[: len(batches)]
    for batch in (*batches, *[None] * len(slots)):
        waiting.put(batch)
    stop = threading.Event()

    def serve(device: jax.Device | None) -> None:
        while not stop.is_set() and (batch := waiting.get()) is not None:
            work(batch, device, stop)

    pool = ThreadPoolExecutor(max(len(slots), 1), thread_name_prefix="jaxbandit")
    running = set()
    try:
        running = {pool.submit(serve, device) for device in slots}
        while running:
            finished, running = wait(running, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            tick()
    finally:
        stop.set()
        # Wait long enough to finish a chunk and save it, but not for a compilation, which cannot be interrupted.
        wait(running, timeout=_GRACE_SECONDS)
        pool.shutdown(wait=False)
