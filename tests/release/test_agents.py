"""The agents that release 0.2 saved open whole, keep what they learnt, and go on learning."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.agent import states

HERE = Path(__file__).parent / "0.2"
EXPECTED = json.loads((HERE / "agents.json").read_text(encoding="utf-8"))
# These were saved as `None`. The loaded agent must name the values that the release computed for 2,000 rounds.
DEFAULTS = {
    "SlidingWindowUCB": {"window": round(2 * np.sqrt(2000 * np.log(2000)))},
    "EXP3": {"gamma": pytest.approx(np.sqrt(5 * np.log(5) / (np.e - 1) / 2000))},
}


def act(agent):
    """Play a round of the problem that trained the samples, and return its reward."""
    best = agent.t % 3
    if agent.spec.contexts:
        return float(agent.act(context=best) == best)
    if agent.spec.features:
        return float(agent.act(features=np.eye(3)[best]) == best)
    return float(agent.act() == 1)


def settings(value, saved):
    """The settings of `value` that are in `saved`. A class may have gained others."""
    if not isinstance(saved, dict):
        return value
    fields = {name: settings(getattr(value, name), inner) for name, inner in saved.items() if name != "class"}
    return {"class": type(value).__name__, **fields}


def sums(agent):
    return {name: x[np.isfinite(x)].sum(dtype=float) for name, x in states.to_arrays(agent.state).items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_an_agent_opens_whole_and_carries_on(name, tmp_path):
    agent, expected = jb.Agent.load(HERE / "agents" / f"{name}.npz"), EXPECTED[name]
    assert (agent.t, agent.waiting, agent.spec.arms) == (901, [901], 5)
    assert settings(agent.record.given, expected["settings"]) == expected["settings"] | DEFAULTS.get(name, {})
    opened, saved = sums(agent), expected["sums of the state"]
    assert {key: opened.get(key) for key in saved} == pytest.approx(saved)

    agent.update(expected["reward due"])
    rewards = []
    for _ in range(300):
        rewards.append(act(agent))
        agent.update(rewards[-1])
    # A later release may decide otherwise in single rounds. An agent that had lost its state would have to explore.
    assert sum(rewards[:30]) >= expected["next 30 rewards"] - 3
    assert sum(rewards) >= expected["next 300 rewards"] - 20
    assert sums(agent) != opened

    agent.save(tmp_path / "again.npz")
    assert sums(jb.Agent.load(tmp_path / "again.npz")) == sums(agent)


def test_every_sample_is_tested():
    assert sorted(EXPECTED) == sorted(path.stem for path in HERE.glob("agents/*.npz"))
    assert len(EXPECTED) == 7
