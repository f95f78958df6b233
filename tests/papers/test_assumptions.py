"""The manual has every assumption about a paper in one place, and the reports quote it."""

import pytest

from jaxbandit.papers.agreement import RULE
from jaxbandit.papers.paper import NAMES, built_in
from tests.papers.manual import DOCS, plain, section


@pytest.mark.parametrize("name", NAMES)
def test_a_report_prints_only_assumptions_that_the_manual_has(name):
    assert [choice for choice in built_in(name).choices if choice not in section(name)] == []


def test_the_manual_has_the_rule_that_a_report_prints():
    assert RULE in plain((DOCS / "papers.md").read_text(encoding="utf-8"))
