"""Playing batches on a Dask cluster or a `concurrent.futures` executor.

A batch is sent out as a series of tasks of a few seconds each, and its state comes back after every task. So workers
need no shared disk, and a lost worker costs only one task. Progress, Ctrl-C and the store work as they do locally.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import functools
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeGuard, TypeVar

import cloudpickle
import jax
import numpy as np
from jax.tree_util import PyTreeDef

from jaxbandit.backend import devices, stopping, versions
from jaxbandit.backend.chunks import Chunk
from jaxbandit.backend.engines import Context
from jaxbandit.backend.programs import Program
from jaxbandit.cluster import arrays, workers
from jaxbandit.engine.runs import BatchValue
from jaxbandit.engine.setup import Setup

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client, Future

T = TypeVar("T")

_TASK_SECONDS = 5.0

_unpickling = threading.Lock()


def _is_dask(executor: object) -> TypeGuard[Client]:
    return "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client)


def checked_executor(executor: object) -> Executor | Client:
    """Return `executor`, if it is a Dask client or an executor whose workers can run JAX."""
    if not (isinstance(executor, concurrent.futures.Executor) or _is_dask(executor)):
        raise TypeError(
            f"executor must be a dask.distributed.Client or a concurrent.futures.Executor, got {executor!r}. "
            'For Dask, run pip install ".[dask]" in a clone of jaxbandit, and pass Client(cluster).'
        )
    context = getattr(executor, "_mp_context", None)
    if context is not None and context.get_start_method() == "fork":
        raise ValueError(
            "executor starts its processes with 'fork', and JAX deadlocks after a fork. "
            "Use ProcessPoolExecutor(mp_context=multiprocessing.get_context('spawn'))."
        )
    return executor


@dataclasses.dataclass(frozen=True)
class _Task:
    """A few seconds of work on one batch. In `leaves`, a digest takes the place of each large array."""

    # Each program's setup with 0 for every leaf, so that all the classes and functions are pickled together.
    templates: bytes | list[Setup]
    program: int
    context: Context
    expected: tuple[str, str] | None  # what `_code` must give on the worker, if the runs are to be stored
    wide: bool
    leaves: list[BatchValue | str]
    rounds: np.ndarray
    t: int
    state: list[np.ndarray] | None
    seconds: float


# The round reached, the state, the records and the name of the device.
_TaskResult = tuple[int, list[np.ndarray], dict[str, np.ndarray], tuple[str, str]]


@functools.lru_cache(1)
def _unpickled(templates: bytes) -> list[Setup]:
    """Unpickle only once. Doing it again would redefine classes that another thread may be tracing."""
    return pickle.loads(templates)


def _play_task(task: _Task, data: dict[str, np.ndarray]) -> _TaskResult | None:
    """On a worker: play a task. Return None to ask for it again, with the large arrays in `data`."""
    with _unpickling:
        templates = _unpickled(task.templates) if isinstance(task.templates, bytes) else task.templates
    try:
        leaves = arrays.restore(task.leaves, data)
    except KeyError:
        return None
    setup = jax.tree.structure(templates[task.program]).unflatten(leaves)
    program = Program.of(setup, task.context)
    if task.expected and _code(program) != task.expected:
        raise ValueError(
            f"executor has a worker whose {type(setup.learner).__name__}, {type(setup.env).__name__}, jaxbandit or "
            "JAX differs from this process's, so its runs cannot be stored. Update and restart the workers."
        )

    recorded, began, device = [], None, devices.local(task.wide)[0]
    with task.context.applied():
        for chunk in stopping.play(program, leaves, task.rounds, device, task.t, task.state):
            recorded.append(chunk.values)
            began = began or time.monotonic()  # not counting the compilation
            if time.monotonic() - began >= task.seconds:
                break
        joined = {name: np.hstack([values[name] for values in recorded]) for name in recorded[0]}
        return chunk.t, chunk.state(), joined, devices.name_of(device)


def _hardware() -> dict[bool, devices.Hardware]:
    return {wide: devices.Hardware.current(wide) for wide in (False, True)}


def _code(program: Program) -> tuple[str, str]:
    return versions.software(program.context), program.digest


class Remote:
    """Plays the batches of some programs on an executor.

    It takes the structure of each program's setup, and the arrays that the runs share. With `verify`, a worker whose
    code differs from the caller's raises an error.

    Attributes:
        hardware: The hardware of the workers, by whether it is for wide work. It limits the width of a batch.
        workers: The number of tasks that the executor can run at once.
    """

    def __init__(
        self,
        executor: Executor | Client,
        structures: Mapping[Program, PyTreeDef],
        shared: Sequence[np.ndarray],
        verify: bool,
    ) -> None:
        self._executor, self._dask = executor, executor if _is_dask(executor) else None
        self._large = arrays.LargeArrays(shared)
        self._jobs = {
            program: (number, program.context, _code(program) if verify else None)
            for number, program in enumerate(structures)
        }
        self._templates = self._packed([tree.unflatten([0] * tree.num_leaves) for tree in structures.values()])
        self.hardware = self._submit(_hardware).result()  # waits for a queued cluster's first worker
        count = sum(self._dask.nthreads().values()) if self._dask else getattr(executor, "_max_workers", 0)
        self.workers = count or len(workers.devices(wide=False))

    @property
    def slots(self) -> int:
        """The number of batches to have in progress at once. It is larger for Dask, because a cluster may grow."""
        return max(2 * self.workers, 64) if self._dask else self.workers + 1

    def sharing(self) -> contextlib.AbstractContextManager[None]:
        """A context in which every Dask worker holds the large arrays. Other workers ask when they need them."""
        return self._large.on_every_worker(self._dask) if self._dask else contextlib.nullcontext()

    def play(
        self,
        program: Program,
        settings: list[BatchValue],
        rounds: np.ndarray,
        t: int,
        state: list[np.ndarray] | None,
        wide: bool,
        used: set[tuple[str, str]],
        stop: threading.Event,
    ) -> Iterator[Chunk]:
        """Like `chunks.play`, with one chunk per task. It ends early if `stop` is set.

        A worker plays on its first device for work that is `wide` or not. The device's name is added to `used`.
        """
        leaves = self._large.without_arrays(settings)
        while t < rounds[-1]:
            task = _Task(self._templates, *self._jobs[program], wide, leaves, rounds, t, state, _TASK_SECONDS)
            answer = self._run_task(task, {}, stop) or self._run_task(task, self._large.arrays, stop)
            if answer is None:
                return
            first = int(np.searchsorted(rounds, t, side="right"))
            t, state, values, device = answer
            used.add(device)
            yield Chunk(t, state.copy, slice(first, first + values["regret"].shape[1]), values)

    def _packed(self, setups: list[Setup]) -> bytes | list[Setup]:
        """Pickle the setups. A scheduler does not open bytes, and cloudpickle can send a class from `__main__`."""
        in_this_process = isinstance(self._executor, concurrent.futures.ThreadPoolExecutor)
        return setups if in_this_process else cloudpickle.dumps(setups)

    def _submit(self, function: Callable[..., T], *args: object) -> concurrent.futures.Future[T] | Future[T]:
        return self._executor.submit(function, *args, **({"pure": False} if self._dask else {}))

    def _run_task(self, task: _Task, data: dict[str, np.ndarray], stop: threading.Event) -> _TaskResult | None:
        if stop.is_set():
            return None
        future, ended = self._submit(_play_task, task, data), threading.Event()
        future.add_done_callback(lambda _: ended.set())
        while not ended.wait(0.1):
            if stop.is_set():
                future.cancel()
                return None
        return future.result()
