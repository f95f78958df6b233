"""The list of public names and the reference are current. tests/release checks that no released name is broken."""

import inspect

import jaxbandit as jb
from docs import reference


def test_the_public_api_is_the_listed_one():
    listed = (reference.ROOT / "tests" / "public_api.txt").read_text(encoding="utf-8")
    assert reference.signatures().splitlines() == listed.splitlines()


def test_the_reference_is_current():
    page = (reference.ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert reference.reference() == page, "run: make reference"


def test_every_public_name_has_a_docstring():
    assert not [name for _, name, value in reference.public() if callable(value) and not value.__doc__]
    assert all(value.__doc__ for value in map(jb.__getattr__, jb.__all__) if inspect.ismodule(value))
