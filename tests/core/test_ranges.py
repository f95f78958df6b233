"""Fields that declare their range with `bounded`."""

import inspect
from collections.abc import Callable
from typing import Optional

import jax
import numpy as np
import pytest

import jaxbandit as jb


class Settings(jb.Component):
    rate: float = jb.bounded(above=0, at_most=1)
    count: int = jb.bounded(default=3, above=0, below=10)
    cap: "float | None" = jb.bounded(default=1.0, at_least=0)
    old: Optional[int] = jb.bounded(default=1, at_least=1)  # noqa: UP045
    epsilon: float | Callable[[int], float | None] = jb.bounded(default=0.1, at_least=0, kw_only=True)
    weights: jb.typing.ArrayLike = jb.bounded(default=0.5, at_least=0, below=1)
    size: int = jb.bounded(default=4, at_least=2, static=True)
    half: int = jb.derived()

    def __post_init__(self):
        self.set_fields(half=self.count // 2)


def test_allowed_values_get_a_standard_form_before_post_init():
    settings = Settings(1, 9.0, None, None, epsilon=abs, weights=[[0, 0.5]])
    assert (
        repr(settings) == "Settings(rate=1.0, count=9, cap=None, old=None, epsilon=abs, weights=[[0.0, 0.5]], size=4)"
    )
    assert type(settings.half) is int
    assert settings == settings.replace(rate=np.float32(1))
    assert inspect.signature(Settings).parameters["count"].default == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": 0}, r"rate must be in \(0, 1\], got 0"),
        ({"rate": None}, "rate must be a number, got None"),
        ({"rate": [0.5]}, "rate must be a number"),
        ({"rate": abs}, "rate must be a number"),
        ({"count": 10}, "count must be a whole number from 1 to 9, got 10"),
        ({"count": "3"}, "count must be a whole number"),
        ({"old": 1.5}, "old must be a whole number"),
        ({"cap": np.inf}, r"cap must be in \[0, inf\), got inf"),
        ({"cap": np.nan}, "cap must be in"),
        ({"epsilon": [0.1, 0.2]}, "epsilon must be a number"),
        ({"epsilon": None}, "epsilon must be a number"),
        ({"weights": [[0.5, 1]]}, r"weights\[0, 1\] must be in \[0, 1\), got 1"),
        ({"weights": [0.5, -1]}, r"weights\[1\] must be in \[0, 1\), got -1"),
        ({"weights": None}, "weights must be a number"),
    ],
)
def test_a_value_outside_the_range_is_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Settings(0.5).replace(**changes)


def test_positional_and_missing_arguments():
    with pytest.raises(ValueError, match="count must be"):
        Settings(0.5, 0)
    with pytest.raises(TypeError, match=r"Settings\(\) missing 1 required positional argument: 'rate'"):
        Settings()


def test_only_a_static_field_cannot_be_traced():
    assert jax.grad(lambda rate: Settings(rate).rate ** 2)(0.25) == 0.5
    with pytest.raises(TypeError, match="size sets a shape"):
        jax.eval_shape(lambda size: Settings(0.5, size=size), 4)
    assert jax.tree.structure(Settings(0.5, size=5)) != jax.tree.structure(Settings(0.5))


def test_a_subclass_keeps_a_range_unless_it_declares_another():
    class Bolder(jb.learners.UCB1):
        c = 8.0

        def __post_init__(self):
            super().__post_init__()

    class Timid(jb.learners.UCB1):
        c: float = -1.0

    class Pessimist(jb.learners.UCB1):
        c: float = jb.bounded(default=-1.0, at_most=0)

    assert (Bolder().c, Pessimist().c) == (8, -1)
    for build in (Timid, lambda: Bolder(-1), lambda: Pessimist(1)):
        with pytest.raises(ValueError, match="c must be in"):
            build()


def test_a_new_default_keeps_the_declaration_of_a_later_base():
    class Mixin(jb.Component):
        pass

    class Both(Mixin, Settings):
        size = 6
        count: int = 5

    assert (Both(0.5).size, Both(0.5).half) == (6, 2)
    assert 6 not in jax.tree.leaves(Both(0.5))  # still static
    with pytest.raises(ValueError, match="count must be a whole number from 1 to 9, got 10"):
        Both(0.5, count=10)
    with pytest.raises(ValueError, match=r"alpha must be in \[0, inf\), got -1"):
        jb.learners.LogisticUCB(alpha=-1)


def test_the_post_init_of_a_plain_mixin_runs():
    class Doubling:
        def __post_init__(self):
            self.set_fields(x=2 * self.x)

    class Both(jb.Component, Doubling):
        x: float = jb.bounded(at_least=0)

    assert Both(2).x == 4


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"at_least": 0, "above": 0}, "give at_least or above, not both"),
        ({"at_least": 1, "below": 1}, "lower limit must be below the upper limit"),
        ({"at_most": "1"}, "at_most must be a number"),
    ],
)
def test_a_wrong_declaration_is_refused(limits, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jb.bounded(**limits)
