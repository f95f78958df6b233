"""What a notebook redefines takes effect, and what it leaves alone is not compiled again."""

import jaxbandit as jb
from tests.support import compilations, final

CELL = """
import argparse, dataclasses, types
import jax, pandas
import jax.numpy as jnp
import jaxbandit as jb

SIGN, OPTIONS, CONFIG = 1, {"sign": 1}, types.SimpleNamespace(sign=1)

ARGS, TABLE, INNER = argparse.Namespace(sign=1), pandas.Series([1]), 1
SLOTS = dataclasses.make_dataclass("Slots", ["sign"], slots=True)(1)
type(SLOTS).__module__ = __name__

@jax.jit
def jitted(x):
    return INNER * x

def helper(x):
    return SIGN * OPTIONS["sign"] * CONFIG.sign * ARGS.sign * SLOTS.sign * int(TABLE[0]) * jitted(x)

class Mine(jb.learners.ScoreLearner):
    sign = 1

    def scores(self, state, obs):
        return self.sign * helper(jnp.arange(2.0))
"""
FLIPS = [
    "SIGN = -1",
    "OPTIONS['sign'] = -1",
    "CONFIG.sign = -1",
    "ARGS.sign = -1",
    "SLOTS.sign = -1",
    "TABLE[0] = -1",
    "INNER = -1",
    "Mine.sign = -1",
    "def helper(x): return x",
    "class Mine(Mine): sign = 1",
]


def test_every_kind_of_edit_takes_effect():
    notebook = {"__name__": "__main__cell"}

    def regret(cell):
        exec(cell, notebook)
        return final(jb.simulate(jb.envs.Bernoulli([0, 1]), notebook["Mine"](), horizon=10, seeds=1)).item()

    assert [regret(cell) for cell in (CELL, *FLIPS)] == [0, *[10, 0] * 5]
    with compilations() as seen:
        assert regret("scores = sign = 'unrelated'") == 0
    assert not seen
