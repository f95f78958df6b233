"""Sending a large array to each worker once, rather than with every batch."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxbandit.support import extras
from jaxbandit.support.digests import digest

LARGE = 2**16
"""An array with more entries, such as a data set, is never copied for each run or sent with each batch."""

# On a worker: arrays by digest, for each call that is using them.
_held: dict[str, dict[str, np.ndarray]] = {}


def _hold(call: str, arrays: dict[str, np.ndarray]) -> None:
    _held[call] = arrays


def _release(call: str) -> None:
    _held.pop(call, None)


def restore(leaves: list[Any], sent: dict[str, np.ndarray]) -> list[Any]:
    """On a worker: undo `Large.left_out`, keeping any arrays `sent` now. A KeyError means that it lacks one."""
    if sent:
        _hold("latest", sent)
    known = {name: array for arrays in (*list(_held.values()), sent) for name, array in arrays.items()}
    return [known[leaf] if isinstance(leaf, str) else leaf for leaf in leaves]


class Large:
    """The large `arrays` among those that all runs of a batch share, by digest."""

    def __init__(self, shared: Sequence[np.ndarray]) -> None:
        large = [array for array in shared if array.size > LARGE]
        self._digests = {id(array): digest(str(array.dtype), array) for array in large}
        self.arrays = {self._digests[id(array)]: array for array in large}

    def left_out(self, leaves: list[Any]) -> list[Any]:
        """A setup's `leaves` with a digest in place of each large array."""
        return [self._digests.get(id(leaf), leaf) for leaf in leaves]

    @contextlib.contextmanager
    def on_every_worker(self, client: Any) -> Iterator[None]:
        """Keep the arrays on a Dask client's workers. Unlike scattered data, a plugin reaches those that join later."""
        if not self.arrays:
            yield
            return

        class Holder(extras.require("distributed", "dask").WorkerPlugin):  # type: ignore[misc]
            def __init__(self, arrays: dict[str, np.ndarray]) -> None:
                self.name, self.arrays = f"jaxbandit-data-{uuid.uuid4().hex}", arrays

            def setup(self, worker: Any) -> None:
                _hold(self.name, self.arrays)

            def teardown(self, worker: Any) -> None:
                _release(self.name)

        holder = Holder(self.arrays)
        client.register_plugin(holder)
        try:
            yield
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(holder.name)
