"""The report that `reproduce` returns."""

import base64
import dataclasses
import functools
import io
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from jaxbandit import plot
from jaxbandit.intervals import mean_bounds
from jaxbandit.papers import published
from jaxbandit.papers.agreement import RULE, Claim
from jaxbandit.papers.paper import Paper, built_in, is_built_in, is_papers_setup
from jaxbandit.plot import style
from jaxbandit.results import Result
from jaxbandit.support import html
from jaxbandit.support.atomic import replacing

PUBLISHED = "Published"  # the label of the marks at published values
_OWN_PAGE = ("seldin2011", "strehl2006")
_VERDICTS = {True: "holds", False: "FAILS", None: "untested"}
_WARNING_COLOUR = "#D62728"  # readable on both white and black


class _WholeText(pd.DataFrame):
    """A table that is shown without cutting off its text, as pandas would do after 50 characters."""

    @property
    def _constructor(self) -> type["_WholeText"]:
        return _WholeText

    def __repr__(self) -> str:
        return self.to_string()

    def _repr_html_(self) -> str:
        with pd.option_context("display.html.use_mathjax", False):
            return self.to_html()


class _ShownFigure(Figure):
    """A figure that pyplot does not manage, so that a notebook shows it once, and only on request."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=100)
        return png.getvalue()


@dataclasses.dataclass(frozen=True, repr=False, init=False)
class Reproduction:
    """The report of a paper's experiment: its runs, its figure, and our values next to the paper's claims.

    Print it to see the claims and the assumptions. A notebook shows the figure and the claims.

    Attributes:
        name: The paper's name, such as `"seldin2011"`.
        result: All the runs.
        paper: The `papers.Paper` that draws and judges them. By default, it is the built-in one of that name.
    """

    name: str
    result: Result
    paper: Paper

    def __init__(self, name: str, result: Result, paper: Paper | None = None) -> None:
        vars(self).update(name=name, result=result, paper=paper or built_in(name))

    @functools.cached_property
    def points(self) -> pd.DataFrame:
        """The plotted points, with the columns `panel`, `curve`, `x`, `mean`, `low` and `high`."""
        rows = [row for name, values in self.paper.panels(self.result).items() for row in _points(name, values)]
        return pd.DataFrame(rows, columns=["panel", "curve", "x", "mean", "low", "high"])

    @functools.cached_property
    def claims(self) -> pd.DataFrame:
        """Each `claim` of the paper, the value `measured`, and whether it `holds`.

        If the run cannot tell, `holds` is `None` and `note` says why. If the learner is not the algorithm that the
        paper prints, `variant` names it.
        """
        claims = [published.claim(self.result, number, self.paper.variants) for number in self.paper.published]
        if self.paper.claims:
            claims += self.paper.claims(self.result)
        if not is_papers_setup(self.paper, self.result):
            claims = list(map(_in_another_setup, claims))
        return _WholeText(claims, columns=Claim._fields)

    @property
    def notes(self) -> list[str]:
        """What else a reader must know about this run, such as a tuned value on the edge of its grid."""
        return self.paper.notes(self.result) if self.paper.notes else []

    @property
    def choices(self) -> tuple[str, ...]:
        """The assumptions that the default experiment makes where the paper is silent or unclear."""
        return tuple(self.paper.choices)

    @functools.cached_property
    def figure(self) -> _ShownFigure:
        """The paper's figure, drawn from our results. Its title lists any settings that differ from the defaults."""
        figure = _ShownFigure(layout="constrained")
        self.paper.draw(figure, self)
        _share_legend(figure)
        scale = max(1, matplotlib.rcParams["font.size"] / 10)  # larger text needs more room
        figure.set_size_inches(figure.get_size_inches() * scale)
        note = style.interval_note(self.result.data["regret"], 0.95)
        figure.supxlabel(f"{self.paper.title}. {note}.", fontsize="small", alpha=0.75, parse_math=False)
        if self._changes_note:
            title = textwrap.fill(self._changes_note, int(figure.get_figwidth() * 11))
            figure.suptitle(title, fontsize="medium", color=_WARNING_COLOUR, parse_math=False)
        return figure

    @property
    def _changes_note(self) -> str:
        changed = self.result.config["paper"]["changed"]
        if not changed:
            return ""
        kind = "Reduced run" if self.result.config["paper"]["reduced"] else "Changed run"
        return f"{kind}, not the default experiment: " + ", ".join(f"{key}={text}" for key, text in changed.items())

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write `NAME.nc`, `.csv`, `.png` and `.pdf` in `folder`, and return their paths."""
        paths = [Path(folder) / f"{self.name}.{kind}" for kind in ("nc", "csv", "png", "pdf")]
        self.result.save(paths[0])
        with replacing(paths[1]) as temporary:
            self.points.to_csv(temporary, index=False)
        for path in paths[2:]:
            plot.save(self.figure, path)
        return paths

    def _verdicts(self) -> list[tuple[str, str, str]]:
        rows = [("Verdict", "Claim", "Measured")]
        for claim, measured, holds, _, note in self.claims.itertuples(index=False):
            rows.append((_VERDICTS[holds], claim, f"{measured} ({note})" if measured and note else measured or note))
        return rows

    def _counts(self) -> list[str]:
        """The verdicts on the paper's own algorithms, and then on each variant, so that no number counts twice."""
        lines, own = [], "Without the variants" if any(self.claims["variant"]) else "In all"
        for variant in dict.fromkeys(["", *self.claims["variant"]]):
            holds = self.claims["holds"][self.claims["variant"] == variant].tolist()
            counts = (
                f"{holds.count(True)} of {len(holds)} hold, {holds.count(False)} fail, {holds.count(None)} untested"
            )
            lines.append(f"{variant or own}: {counts}.")
        return lines

    def _repr_html_(self) -> str:
        header, *rows = self._verdicts()
        png = base64.b64encode(self.figure._repr_png_()).decode()
        picture = f'<img alt="{html.escape(self.paper.title)}" src="data:image/png;base64,{png}">'
        remarks = "".join(f"<p>{html.escape(text)}</p>" for text in [*self._counts(), *self.notes])
        return picture + html.table(header, rows, limit=len(rows)) + remarks

    def __repr__(self) -> str:
        rows = self._verdicts()
        width = max(len(claim) for _, claim, _ in rows)
        table = [f"  {verdict:<8}  {claim:<{width}}  {measured}" for verdict, claim, measured in rows]
        choices = [textwrap.fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in self.choices]
        heading = [self.paper.title, *filter(None, [self._changes_note])]
        remarks = [textwrap.fill(text, 100) for text in ["", *self._counts(), *self.notes, "", RULE]]
        lines = [*heading, "", *table, *remarks]
        if choices:
            lines += ["", "Assumptions of the default experiment, where the paper is silent or unclear:", *choices]
        if is_built_in(self.paper):
            page = self.name if self.name in _OWN_PAGE else "papers"
            lines += ["", f"The manual (docs/{page}.md) has the details, and discusses any differences from the paper."]
        return "\n".join(lines)


def _share_legend(figure: Figure) -> None:
    """Replace all the legends by one, to the right of the panels. The marks of published values come last."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if legend := ax.get_legend():
            legend.remove()
    figure.legends.clear()
    if marks := entries.pop(PUBLISHED, None):
        entries[PUBLISHED] = marks
    if entries:
        legend = figure.legend(entries.values(), entries, frameon=False, loc="outside right center", handlelength=3)
        if marks:  # on the panels, they have the colours of their curves
            legend.get_lines()[-1].set_color(matplotlib.rcParams["text.color"])


def _points(panel: str, values: xr.DataArray) -> Iterator[tuple[object, ...]]:
    """For each point that has runs: its panel, curve and x, and their mean with its 95% interval."""
    if values.dims[2:] != ("seed",):
        raise ValueError(f"the panel {panel!r} must have the dimensions (curves, x, 'seed'), got {values.dims}")
    curves, places = (values[dim].values.tolist() for dim in values.dims[:2])
    stats = mean_bounds(values.values)
    for i, j in np.argwhere(~np.isnan(stats["mean"])):
        yield panel, curves[i], places[j], *(stats[key][i, j] for key in ("mean", "low", "high"))


def _in_another_setup(claim: Claim) -> Claim:
    """The reader still learns what the run found, but not as a verdict on the paper."""
    found = claim.note if claim.holds is None else "true here" if claim.holds else "false here"
    return claim.untested(f"not the paper's set-up; {found}")
