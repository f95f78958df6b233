"""The parts that a paper's reproduction is made of.

A reproduction is one file that defines a `Paper`, and `jaxbandit.reproduce` runs it. The built-in ones are the files
in this package that are named after a paper. They use only public names, so you can copy one and edit it.
"""

from jaxbandit.papers.agreement import Claim, number, statement
from jaxbandit.papers.drawing import draw_bars, draw_curves
from jaxbandit.papers.paper import Paper, distinct
from jaxbandit.papers.published import Published
from jaxbandit.papers.report import Reproduction as Reproduction
from jaxbandit.papers.running import redraw as redraw
from jaxbandit.papers.running import reproduce as reproduce

__all__ = ["Claim", "Paper", "Published", "distinct", "draw_bars", "draw_curves", "number", "statement"]
