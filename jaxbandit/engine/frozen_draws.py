"""A warning for traced code that draws from a global random generator."""

import contextlib
import pickle
import random
from collections.abc import Iterator

import jax
import numpy as np

from jaxbandit.core.answers import is_library
from jaxbandit.core.structure import code_in
from jaxbandit.support.warn import warn
from jaxbandit.typing import PyTree


def _states() -> dict[str, object]:
    # NumPy's state holds an array, so it is compared as bytes.
    return {"np.random": pickle.dumps(np.random.get_state(legacy=False)), "random": random.getstate()}


@contextlib.contextmanager
def frozen_draws(components: PyTree) -> Iterator[None]:
    """Warn if the state of `np.random` or `random` changes while the user's code in `components` is traced."""
    before = _states()
    yield
    if not (changed := [name for name, state in _states().items() if state != before[name]]):
        return
    code = (getattr(part, "func", part) for part in code_in(jax.tree.structure(components)))  # inside a `partial`
    names = [getattr(x, "__name__", type(x).__name__) for x in code if not is_library(getattr(x, "__module__", "jax"))]
    if names:  # built-in code never draws, so without the user's code it was another thread
        warn(
            f"{' or '.join(dict.fromkeys(names))} used `{'` and `'.join(changed)}` while JAX traced it. Such a number "
            "is drawn only once, and is then the same in every round and for every seed, so the results are probably "
            "wrong. Draw from the method's `key` instead, as in jax.random.normal(key)."
        )
