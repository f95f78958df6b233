"""The pieces of Markdown that the parts of the benchmark share."""

import math
from collections.abc import Iterable

from benchmarks.spread import Spread


def table_line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(str(cell).replace("|", "/") for cell in cells) + " |"


def table(header: str, lines: Iterable[Iterable[object]] = ()) -> str:
    """`header` holds the columns' names, with `|` between them."""
    names = header.split("|")
    return "\n".join(map(table_line, [names, ["---"] * len(names), *lines]))


def verdict(
    ratio: Spread, *, least: float | None = None, most: float | None = None, complete: bool = True, unit: str = "x"
) -> str:
    """A ratio, and whether its median meets the target, if it has one."""
    if least is None and most is None:
        return ratio.text(unit)
    if math.isnan(ratio.median):
        return "not measured"
    within = (least or 0) <= ratio.median <= (most or math.inf)
    outcome = "**missed**" if not within else "met" if complete else "undecided, as a peer did not run"
    return f"{ratio.text(unit)}; {f'≥ {least:g}' if least else f'≤ {most:g}'}: {outcome}"


def section(title: str, *paragraphs: str) -> str:
    return "\n\n".join([f"## {title}", *filter(None, paragraphs)])
