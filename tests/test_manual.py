"""The code of the manual, of the release's manual and of the notebooks runs, and links lead somewhere."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
RELEASED = sorted(ROOT.glob("tests/release/manual/*.txt"))


@pytest.fixture(autouse=True)
def _compiled_as_for_a_reader(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)


def blocks(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def statements(code):
    return [ast.dump(statement) for statement in ast.parse(code).body]


def run(code, folder):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"MPLBACKEND": "Agg"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.manual
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs_from_top_to_bottom(page, tmp_path):
    printed = run("\n".join(blocks(page)), tmp_path)
    assert "Warning: " not in printed


@pytest.mark.manual
@pytest.mark.parametrize("page", RELEASED, ids=lambda page: page.stem)
def test_the_code_of_a_released_page_runs_unchanged(page, tmp_path):
    code = page.read_text(encoding="utf-8")
    released = statements(code)
    if any(statements("\n".join(blocks(today)))[: len(released)] == released for today in PAGES):
        pytest.skip("a page of today starts with the same statements")
    run(code, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_python_block_escapes_the_run(page):
    languages = re.findall(r"(?ms)^( *```\w*).*?^ *```", page.read_text(encoding="utf-8"))
    assert set(languages) <= {"```python", "```sh", "```text", "```latex"}


def test_no_released_page_is_missing():
    assert len(RELEASED) == 25


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_link_is_broken(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in headings], link


@pytest.mark.manual
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_and_shows_each_figure_once(path, tmp_path, monkeypatch):
    def figures(notebook):
        return [sum("image/png" in x.get("data", ()) for x in cell.get("outputs", ())) for cell in notebook.cells]

    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    kept = figures(notebook)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    assert figures(notebook) == kept
    assert max(kept) == 1
