import dataclasses

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners


class Mixed(jb.Component):
    rate: float = 1
    weights: object = (1, 2)
    name: str = "a"
    size: int = jb.static(default=3)
    rule: object = np.sqrt


def test_numbers_are_leaves_and_the_rest_is_structure():
    rate, weights = jax.tree.leaves(Mixed())
    assert (rate, type(rate), weights.tolist()) == (1.0, float, [1, 2])
    assert jax.tree.structure(Mixed(rate=5)) == jax.tree.structure(Mixed())
    for change in ({"name": "b"}, {"size": 4}, {"rule": np.exp}):
        assert jax.tree.structure(Mixed(**change)) != jax.tree.structure(Mixed())


def test_rebuilding_skips_the_checks_but_replace_does_not():
    assert jax.tree.map(lambda x: 50 * x, learners.EpsilonGreedy(0.1)).epsilon == 5
    with pytest.raises(ValueError, match=r"epsilon must be in \[0, 1\], got 5"):
        learners.EpsilonGreedy().replace(epsilon=5)


def test_frozen_comparable_and_readable():
    means = np.array([0.1, 0.9])
    env = envs.Bernoulli(means)
    means[0] = 0.5
    assert env == envs.Bernoulli([0.1, 0.9]) != envs.Bernoulli([0.2, 0.9])
    assert repr(env) == "Bernoulli(means=[0.1, 0.9])"
    with pytest.raises(dataclasses.FrozenInstanceError):
        env.means = means


def test_nan_is_refused_in_a_class_with_no_checks_of_its_own():
    with pytest.raises(ValueError, match="rate must not hold NaN"):
        Mixed(rate=float("nan"))


def test_a_subclass_may_change_a_default_with_or_without_an_annotation():
    class Changed(Mixed):
        rate = 0
        size: int = 5

    assert (Changed().rate, Changed().size, Changed(2).rate, Mixed().rate) == (0, 5, 2, 1)
    assert len(jax.tree.leaves(Changed())) == 2  # size is still static


def test_the_notebook_view_keeps_names_as_text():
    view = Mixed(name="<b>")._repr_html_()
    assert "&lt;b&gt;" in view
    assert "<b>" not in view


@pytest.mark.parametrize("values", [(1, 1.0, True), ((1, 2), (1.0, 2)), (0.0, -0.0), ({"a": 1}, {"a": 1.0})], ids=str)
def test_static_values_of_different_types_are_different(values):
    assert len({jax.tree.structure(Mixed(size=value)) for value in values * 2}) == len(values)


def test_a_field_may_mix_arrays_with_other_things():
    def net(weights):
        return Mixed(rule={"weights": np.array(weights), "activation": np.sqrt, "width": 3})

    doubled = jax.jit(lambda tree: jax.tree.map(lambda x: 2 * x, tree))(net([1.0])).rule
    assert (doubled["weights"].tolist(), doubled["activation"], doubled["width"]) == ([2], np.sqrt, 3)
    assert jax.tree.structure(net([1.0])) == jax.tree.structure(net([5.0]))


def test_attributes_that_are_not_fields_are_kept():
    class Percent(jb.Component):
        percent: float = 50.0
        share, late = 0.0, "unset"

        def __post_init__(self):
            object.__setattr__(self, "share", self.percent / 100)
            object.__setattr__(self, "length", 3)

    component = Percent()
    object.__setattr__(component, "late", "set")
    read = jax.jit(lambda x: jax.numpy.full(x.length, x.share * len(x.late)))
    assert read(component).tolist() == [1.5] * 3
    assert read(component.replace(percent=100)).tolist() == [3] * 3
