"""The public names are listed and documented. tests/release checks that no released name is broken."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import jaxbandit as jb
from tests import public

MODELS = {
    f"{module}.{name}": value
    for module, name, value in public.public()
    if module in ("jaxbandit.learners", "jaxbandit.envs") and inspect.isclass(value) and issubclass(value, jb.Component)
}


def test_the_public_api_is_the_listed_one():
    assert public.signatures().splitlines() == public.LIST.read_text(encoding="utf-8").splitlines()


def test_the_reference_shows_every_public_name():
    pages = (Path(__file__).parents[1] / "docs" / "reference").glob("*.md")
    shown = {name for page in pages for name in re.findall(r"(?m)^::: (\S+)", page.read_text(encoding="utf-8"))}
    assert not [name for module, name, _ in public.public() if not {module, f"{module}.{name}"} & shown]


def test_every_public_name_has_a_docstring():
    assert not [name for _, name, value in public.public() if public.is_defined_here(value) and not value.__doc__]
    assert all(value.__doc__ for value in map(jb.__getattr__, jb.__all__) if inspect.ismodule(value))


@pytest.mark.parametrize("name", MODELS)
def test_a_learner_or_environment_describes_its_arguments_and_has_an_example(name):
    text = inspect.cleandoc(MODELS[name].__doc__)
    section = re.search(r"(?ms)^Args:\n(.*?)(?=^\S|\Z)", text)
    described = re.findall(r"(?m)^    (\w+):", section[1]) if section else []
    assert sorted(described) == sorted(inspect.signature(MODELS[name]).parameters)
    assert any(example.want for example in doctest.DocTestParser().get_examples(text))
