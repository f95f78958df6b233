"""If JAX lacks anything that the tuned engine needs, the start-up check chooses the plain engine."""

import re
import sys
from pathlib import Path

import jax
import pytest
from jax import lax

from jaxbandit.backend import compiler, engines, jaxprs, lanes, layout, randomness, tuned
from jaxbandit.backend.engines import Context
from jaxbandit.engine import keys
from tests.support import compilations

KEY_TYPE = jax.eval_shape(keys.round_key, 0, 0, 0).dtype
EQUATION = jax.make_jaxpr(lax.sin)(1.0).eqns[0]
# `one_row` is no part of the engine. If it fails, an agent passes its whole tables.
SOURCE = "".join(path.read_text() for path in Path(lanes.__file__).parent.glob("*.py") if path.stem != "one_row")
PARAMETERS = {*re.findall(r'params\["(\w+)"\]', SOURCE), *jaxprs.CALLS.values(), "bit_width", "shape"}


@pytest.fixture
def chosen(monkeypatch):
    """Gives the name of the engine that a new process would choose."""
    monkeypatch.setenv("JAXBANDIT_ENGINE", "tuned")
    monkeypatch.setattr(engines, "_tuned", engines._tuned.__wrapped__)

    def name():
        tuned._layouts.cache_clear()
        return Context.current().engine.name

    yield name
    tuned._layouts.cache_clear()


def assert_falls_back(chosen):
    with pytest.warns(RuntimeWarning, match="The plain engine is used instead"):
        assert chosen() == "plain"


def test_it_passes_under_any_setting_and_compiles_nothing(chosen):
    with compilations() as seen:
        assert chosen() == "tuned"
        with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
            assert chosen() == "tuned"
    assert not seen


class Missing:
    """In place of an attribute of JAX. JAX's own code still finds it, as it would after a change of name."""

    def __init__(self, owner, name):
        self.name, self.original = name, getattr(owner, name, None)

    def __get__(self, instance, owner):
        if sys._getframe(1).f_globals["__name__"].startswith("jaxbandit."):
            raise AttributeError(self.name)
        return self.original.__get__(instance, owner) if self.original else vars(instance)[self.name]

    def __set__(self, instance, value):
        if self.original:
            self.original.__set__(instance, value)
        else:
            vars(instance)[self.name] = value


@pytest.mark.parametrize(
    ("example", "name"),
    [
        (KEY_TYPE, "_impl"),
        *((KEY_TYPE._impl, name) for name in ("name", "random_bits", "split", "fold_in")),
        *((EQUATION, name) for name in ("ctx", "source_info", "params", "primitive", "invars", "outvars")),
        (EQUATION.ctx, "manager"),
        (EQUATION.source_info, "name_stack"),
        (EQUATION.primitive, "get_bind_params"),
        (EQUATION.primitive, "multiple_results"),
        *((jax.make_jaxpr(lax.sin)(1.0), name) for name in ("in_avals", "out_avals")),
        (lax.ScatterDimensionNumbers((), (), ()), "scatter_dims_to_operand_dims"),
        (lax.ScatterDimensionNumbers((), (), ()), "inserted_window_dims"),
    ],
    ids=lambda x: x if isinstance(x, str) else type(x).__name__,
)
def test_a_missing_attribute(chosen, monkeypatch, example, name):
    monkeypatch.setattr(type(example), name, Missing(type(example), name), raising=False)
    assert_falls_back(chosen)


@pytest.mark.parametrize("name", sorted(PARAMETERS))
def test_a_missing_parameter_of_an_operation(chosen, monkeypatch, name):
    class Without(dict):
        def __getitem__(self, key):
            if key == name and sys._getframe(1).f_globals["__name__"].startswith("jaxbandit."):
                raise KeyError(key)
            return super().__getitem__(key)

    def evaluate(closed, values, apply, original=jaxprs.evaluate):
        return original(closed, values, lambda x, args: apply(x.replace(params=Without(x.params)), args))

    monkeypatch.setattr(jaxprs, "evaluate", evaluate)
    assert_falls_back(chosen)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (compiler, "set_xla_metadata", lambda: None),
        (tuned, "jaxpr_as_fun", lambda: None),
        (randomness, "_gamma_one", lambda key, alpha: None),
        (tuned, "new_name", lambda: "a name that does not bypass the caches"),
        (layout, "ROUND", "a scope that the trace does not keep"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_something_that_works_differently(chosen, monkeypatch, module, name, value):
    monkeypatch.setattr(module, name, value)
    assert_falls_back(chosen)
