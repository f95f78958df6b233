"""`reproduce`, and the report that it returns."""

import base64
import dataclasses
import functools
import importlib
import io
import os
import textwrap
from collections.abc import Sized
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from jaxbandit.core import checks
from jaxbandit.papers.agreement import RULE, Claim
from jaxbandit.papers.paper import Options, Paper, departures
from jaxbandit.plot import fitting, style
from jaxbandit.results import Result, load
from jaxbandit.support import html
from jaxbandit.support.atomic import replacing

if TYPE_CHECKING:
    from distributed import Client

NAMES = (
    "besson2022",
    "garivier2011",
    "garivier2016",
    "karnin2013",
    "kveton2015",
    "russo2018",
    "seldin2011",
    "seldin2012",
    "strehl2006",
    "sutton2018",
)
_OWN_PAGE = ("seldin2011", "strehl2006")
_VERDICTS = {True: "holds", False: "FAILS", None: "untested"}
_WARNING_COLOUR = "#D62728"  # readable on both white and black


def paper(name: str) -> Paper:
    """The paper of that name."""
    return importlib.import_module(f"jaxbandit.papers.{checks.choice('name', name, NAMES)}").PAPER


class _ShownFigure(Figure):
    """A figure that pyplot does not manage, so that a notebook shows it once, and only on request."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=100)
        return png.getvalue()


@dataclasses.dataclass(frozen=True, repr=False)
class Reproduction:
    """The report of a paper's experiment: its runs, its figure, and our values next to the paper's claims.

    Print it to see the claims and the assumptions. A notebook shows the figure and the claims.

    Attributes:
        name: The paper's name, such as `"seldin2011"`.
        result: All the runs.
    """

    name: str
    result: Result

    @functools.cached_property
    def points(self) -> pd.DataFrame:
        """The plotted points, with the columns `panel`, `curve`, `x`, `mean`, `low` and `high`."""
        return paper(self.name).points(self.result)

    @functools.cached_property
    def claims(self) -> pd.DataFrame:
        """Each `claim` of the paper, the value `measured`, and whether it `holds`.

        If the run cannot tell, `holds` is `None` and `note` says why. If the learner is not the algorithm that the
        paper prints, `variant` names it.
        """
        claims = paper(self.name).claims(self.result)
        if departures(self.result, paper(self.name).parts):
            claims = list(map(_in_another_setup, claims))
        return pd.DataFrame(claims, columns=Claim._fields)

    @property
    def notes(self) -> list[str]:
        """What else a reader must know about this run, such as a tuned value on the edge of its grid."""
        return paper(self.name).notes(self.result)

    @property
    def choices(self) -> tuple[str, ...]:
        """The assumptions that the default experiment makes where the paper is silent or unclear."""
        return paper(self.name).choices

    @functools.cached_property
    def figure(self) -> _ShownFigure:
        """The paper's figure, drawn from our results. Its title lists any settings that differ from the defaults."""
        figure = _ShownFigure(layout="constrained")
        paper(self.name).draw(figure, self.points, self.result)
        figure.set_size_inches(figure.get_size_inches() * max(1, fitting.font_scale()))  # its panels need the room
        counts = self.result.data["regret"].count("seed").values
        smallest, largest = int(counts[counts > 0].min()), int(counts.max())
        seeds = style.interval_note(largest, 0.95)
        if smallest < largest:
            seeds = seeds.replace("of ", f"of {smallest:,} to ")
        note = f"{paper(self.name).title}. {seeds}."
        figure.supxlabel(note, fontsize="small", alpha=0.75)
        if self._changes_note:
            width = int(figure.get_figwidth() * 11)
            figure.suptitle(
                style.literal(textwrap.fill(self._changes_note, width)), fontsize="medium", color=_WARNING_COLOUR
            )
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
            style.save(self.figure, path)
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
        picture = f'<img alt="{html.escape(paper(self.name).title)}" src="data:image/png;base64,{png}">'
        remarks = "".join(f"<p>{html.escape(text)}</p>" for text in [*self._counts(), *self.notes])
        return picture + html.table(header, rows) + remarks

    def __repr__(self) -> str:
        rows = self._verdicts()
        width = max(len(claim) for _, claim, _ in rows)
        table = [f"  {verdict:<8}  {claim:<{width}}  {measured}" for verdict, claim, measured in rows]
        choices = [textwrap.fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in self.choices]
        heading = [paper(self.name).title, *filter(None, [self._changes_note])]
        remarks = [textwrap.fill(text, 100) for text in ["", *self._counts(), *self.notes, "", RULE]]
        assumptions = ["Assumptions of the default experiment, where the paper is silent or unclear:", *choices]
        page = self.name if self.name in _OWN_PAGE else "papers"
        pointer = f"The manual (docs/{page}.md) has the details, and discusses any differences from the paper."
        return "\n".join([*heading, "", *table, *remarks, "", *assumptions, "", pointer])


def _in_another_setup(claim: Claim) -> Claim:
    """The reader still learns what the run found, but not as a verdict on the paper."""
    found = claim.note if claim.holds is None else "true here" if claim.holds else "false here"
    return claim.untested(f"not the paper's set-up; {found}")


def reproduce(
    name: str,
    *,
    progress: bool | None = None,
    store: str | os.PathLike[str] | None = None,
    executor: "Executor | Client | None" = None,
    **settings: Any,
) -> Reproduction:
    """Run the experiment of a published paper, and compare the results with the paper's.

    Args:
        name: One of `"besson2022"`, `"garivier2011"`, `"garivier2016"`, `"karnin2013"`, `"kveton2015"`, `"russo2018"`,
            `"seldin2011"`, `"seldin2012"`, `"strehl2006"` and `"sutton2018"`.
        progress: Whether to show a progress bar, as in `simulate`.
        store: A folder that keeps finished work, so that an interrupted run can resume, as in `simulate`.
        executor: A Dask client or another executor to run on, as in `simulate`.
        **settings: Changes to the default experiment. Every paper takes `horizon` and `seeds`. `"seldin2011"` also
            takes `contexts`, `arms`, `gap`, `groups`, `epsilon` and `gamma`. `"strehl2006"` takes `bits`, `payoffs`,
            `target`, and the tuning grids `abp_pulls`, `min_counts` and `naive_pulls`. `"sutton2018"` takes `arms` and
            `epsilons`, `"karnin2013"` takes `setups`, and `"kveton2015"` takes `rows`. If a change gives a set-up that
            is not the paper's, the claims are untested.

    Returns:
        The report, with the runs, the figure and the claims.
    """
    chosen = paper(name)
    for key in settings:
        checks.choice(f"a setting of {name}", key, chosen.defaults)
    options: Options = {"progress": progress, "store": store, "executor": executor}
    settings = settings | {
        key: x for key, x in chosen.fitted(chosen.defaults | settings).items() if key not in settings
    }
    result = chosen.run(**(chosen.defaults | settings), options=options)
    changed = {key: value for key, value in settings.items() if _text(value) != _text(chosen.defaults[key])}
    sizes = changed.keys() & {"horizon", *chosen.parts}
    reduced = sizes == changed.keys() and any(0 < _size(changed[key]) < _size(chosen.defaults[key]) for key in sizes)
    about = {"name": name, "changed": {key: _text(value) for key, value in changed.items()}, "reduced": reduced}
    return Reproduction(name, Result(result.data, result.config | {"paper": about}))


def _text(value: Any) -> str:
    """A setting as text, which is the same for a list, a tuple and an array."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_text, value))}]"
    return getattr(value, "__name__", str(value))


def _size(value: object) -> float:
    return value if isinstance(value, int | float) else len(value) if isinstance(value, Sized) else 0


def redraw(saved: Result | str | os.PathLike[str]) -> Reproduction:
    """Rebuild the report of a paper from its saved runs, without simulating.

    Args:
        saved: The `result` of a `Reproduction`, or the path of the `.nc` file that its `save` method wrote.
    """
    result = saved if isinstance(saved, Result) else load(saved)
    if "paper" not in result.config:
        raise ValueError(
            "saved must be a result of jb.reproduce, but it names no paper. To draw any other result, call its "
            "plot method."
        )
    return Reproduction(result.config["paper"]["name"], result)
