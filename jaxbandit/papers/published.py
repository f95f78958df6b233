"""A number from a paper, and where to find ours in a result."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from jaxbandit.papers import agreement
from jaxbandit.papers.agreement import Claim
from jaxbandit.results import Result


class Published(NamedTuple):
    """One number from a paper, which is compared with one place in our result by `number`.

    Attributes:
        where: A label for each dimension of our result except `seed`, such as `{"learner": "UCB", "t": 1000}`. If the
            result has no runs there, the claim is untested.
        value: The mean over the paper's runs.
        runs: How many runs the paper made.
        source: Whether it was `"printed"`, or measured from a `"figure"`.
        precision: The largest error that rounding or measuring can have caused.
        std: The standard deviation of one run, if the paper gives it.
        variable: The variable of our result that it is compared with.
        quantile: If given, `value` is this quantile of the runs instead of their mean.
    """

    where: Mapping[str, str | int]
    value: float
    runs: int
    source: Literal["printed", "figure"]
    precision: float = 0.0
    std: float | None = None
    variable: str = "regret"
    quantile: float | None = None


def claim(result: Result, number: Published, variants: Mapping[str, str]) -> Claim:
    """Compare our value with the published one."""
    place = ", ".join(variants.get(x, x) if isinstance(x, str) else f"{dim}={x:,}" for dim, x in number.where.items())
    what = number.variable if number.quantile is None else f"{number.quantile:.0%} quantile of {number.variable}"
    text = f"{place}, {what}: {number.value:,g} ({number.source})"
    variant = variants.get(str(number.where.get("learner")), "")
    if number.variable in result.data and set(number.where) != (
        dims := set(result.data[number.variable].dims) - {"seed"}
    ):
        raise ValueError(f"where must have a label for each of {sorted(map(str, dims))}, got {dict(number.where)}")
    try:
        ours = result.data[number.variable].sel(number.where).dropna("seed")
    except KeyError:
        ours = None
    if ours is None or not ours.size:
        return Claim(text, "", None, variant, "not run")
    found = agreement.number(
        text, ours, number.value, runs=number.runs, precision=number.precision, std=number.std, quantile=number.quantile
    )
    return found._replace(variant=variant)
