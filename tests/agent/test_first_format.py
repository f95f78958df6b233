"""Agents that 0baffd0 saved after 150 rounds of `play`, with `horizon=1000`. Never write the samples again."""

from pathlib import Path

import pytest

import jaxbandit as jb

SAMPLES = Path(__file__).parent / "samples"

# The arms that 0baffd0 played next.
NEXT = {
    "window": "222222222122222202002202222200022211222221102222111122222112",
    "discount": "221222222222220022222220222222222222212222222222222222220022",
    "window-contexts": "222111210202220212022020221212000000022222211222202022121220",
    "restarts-contexts": "111111200101122011000211112012200201201120221021200221111012",
}


def play(agent, rounds):
    arms = []
    for _ in range(rounds):
        arms.append(arm := agent.act(int(agent.t % 4 == 0) if agent.spec.contexts else None))
        agent.update(float(agent.t * (arm + 2) % 7 < 3 + arm))
    return "".join(map(str, arms))


@pytest.mark.parametrize("name", NEXT)
def test_it_carries_on_with_the_defaults_that_it_was_saved_with(name, tmp_path):
    jb.Agent.load(SAMPLES / f"{name}.npz").save(tmp_path / "again.npz")
    assert play(jb.Agent.load(tmp_path / "again.npz"), 60) == NEXT[name]


def test_exp3_with_restarts_of_one_arm_carries_on_with_restarts_of_all():
    with pytest.warns(UserWarning, match="EXP3 cannot restart one arm alone"):
        agent = jb.Agent.load(SAMPLES / "exp3-per-arm.npz")
    play(agent, 10)
    assert (agent.t, agent.learner.per_arm, int(agent.state.counts.sum())) == (160, False, 160)
