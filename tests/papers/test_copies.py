"""A researcher can copy a paper's file into their own folder, and run it."""

import ast
import inspect
import runpy
import shutil
from pathlib import Path

import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit.papers.paper import NAMES
from tests import public

FOLDER = Path(jb.papers.__file__).parent
PUBLIC = {f"{module}.{name}" for module, name, _ in public.public()} | {module for module, _, _ in public.public()}


def private_names(source):
    """What `source` takes from jaxbandit that is not public, by an import or as an attribute of a module."""
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = "jaxbandit.papers." if node.level else ""
            imported |= {alias.asname or alias.name: f"{module}{node.module}.{alias.name}" for alias in node.names}
    used = {name for name in imported.values() if name.startswith("jaxbandit")}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, dot, rest = ast.unparse(node.value).partition(".")
            owner = imported.get(first, "") + dot + rest
            if owner == "jaxbandit" or inspect.ismodule(getattr(jb, owner.removeprefix("jaxbandit."), None)):
                used.add(f"{owner}.{node.attr}")
    return used - PUBLIC


def test_private_names_are_found():
    source = (
        "import jaxbandit as jb\nfrom jaxbandit import envs\nfrom jaxbandit.run import grid\nfrom .paper import X\n"
    )
    found = private_names(source + "envs.associative, envs.Tabular, jb.core, jb.plot.style, jb.plot.save")
    wanted = ["run.grid", "papers.paper.X", "envs.associative", "core", "plot.style"]
    assert found == {f"jaxbandit.{name}" for name in wanted}


@pytest.mark.parametrize("name", NAMES)
def test_a_papers_file_uses_only_public_names(name):
    assert not private_names((FOLDER / f"{name}.py").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("seldin2011", {"horizon": 200, "seeds": 2, "contexts": 4, "arms": 3}),
        ("strehl2006", {"horizon": 100, "seeds": 4, "bits": [2, 3], "abp_pulls": [5, 9], "naive_pulls": [1, 2]}),
    ],
)
def test_a_copy_outside_the_package_gives_the_same_numbers(name, settings, tmp_path):
    paper = runpy.run_path(shutil.copy(FOLDER / f"{name}.py", tmp_path / "mine.py"))["PAPER"]
    copy, original = jb.reproduce(paper, **settings), jb.reproduce(name, **settings)
    xr.testing.assert_identical(copy.result.data, original.result.data)
    assert copy.claims.equals(original.claims) and copy.points.equals(original.points)

    saved, *_ = copy.save(tmp_path)
    assert jb.redraw(saved, paper).claims.equals(original.claims)
    with pytest.raises(ValueError, match=f"made by your own paper, '{name}'; pass it"):
        jb.redraw(saved)  # an edited copy must not be judged as the built-in experiment
