"""The `jaxbandit` command. Its functions import the library late, so that `--help` is instant."""

import atexit
import enum
import gc
import io
import json
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxbandit.version import __version__

if TYPE_CHECKING:
    from jaxbandit.papers import Reproduction

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Out = Annotated[Path, typer.Option(help="The folder for NAME.png, .pdf, .nc and .csv.", file_okay=False)]


class Epsilon(enum.StrEnum):
    CubeRoot = "cube-root"
    FollowUpCubeRoot = "follow-up"


class Gamma(enum.StrEnum):
    ConjecturedGamma = "conjectured"
    BalancedGamma = "balanced"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jaxbandit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    """Bandit experiments at compiled speed."""


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="seldin2011, strehl2006, besson2018, besson2022, desautels2014, garivier2011, garivier2016, "
            "karnin2013, komiyama2015, kveton2015, russo2018, seldin2012, sutton2018 or xu2018. "
            "By default the first two."
        ),
    ] = None,
    out: Out = Path("figures"),
    store: Annotated[
        Path | None, typer.Option(help="A folder that keeps finished work, to resume and reuse.", file_okay=False)
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="The number of rounds in each run.")] = None,
    seeds: Annotated[int | None, typer.Option(help="The number of runs of each learner.")] = None,
    contexts: Annotated[int | None, typer.Option(help="seldin2011: the number of contexts.")] = None,
    arms: Annotated[int | None, typer.Option(help="seldin2011 and sutton2018: the number of arms.")] = None,
    gap: Annotated[
        float | None, typer.Option(help="seldin2011: how far the best arm's mean is above the others' 0.5.")
    ] = None,
    groups: Annotated[
        list[int] | None, typer.Option(help="seldin2011: the number of groups of contexts. Repeat it for more curves.")
    ] = None,
    epsilon: Annotated[Epsilon | None, typer.Option(help="seldin2011: the exploration schedule.")] = None,
    gamma: Annotated[Gamma | None, typer.Option(help="seldin2011: the rule that sets gamma.")] = None,
    bits: Annotated[
        list[int] | None, typer.Option(help="strehl2006: the number of bits in an input. Repeat it for more sizes.")
    ] = None,
    payoffs: Annotated[
        list[str] | None,
        typer.Option(
            help="strehl2006: an arm's mean where the target is false, and where it is true, as in 0.8,0.5. Repeat it "
            "for each arm."
        ),
    ] = None,
    target: Annotated[str | None, typer.Option(help="strehl2006: the hidden rule, as in 'x1 AND NOT xn'.")] = None,
    abp_pulls: Annotated[
        list[int] | None, typer.Option(help="strehl2006: pulls per arm for ABP-Naive. Repeat it to make a grid.")
    ] = None,
    min_counts: Annotated[
        list[int] | None, typer.Option(help="strehl2006: a minimum count for ABP-Naive. Repeat it to make a grid.")
    ] = None,
    naive_pulls: Annotated[
        list[int] | None,
        typer.Option(help="strehl2006: pulls per arm and input for Bandit-Naive. Repeat it to make a grid."),
    ] = None,
) -> None:
    """Run the experiments of papers, draw their figures and check their claims."""
    from jaxbandit import schedules
    from jaxbandit.papers import running
    from jaxbandit.papers.paper import built_in

    rules = {"epsilon": epsilon, "gamma": gamma}
    given: dict[str, object] = {"horizon": horizon, "seeds": seeds, "contexts": contexts, "arms": arms}
    given |= {"gap": gap, "groups": groups, "bits": bits, "target": target}
    given |= {"payoffs": [_pair(text) for text in payoffs] if payoffs else None}
    given |= {"abp_pulls": abp_pulls, "min_counts": min_counts, "naive_pulls": naive_pulls}
    given |= {key: getattr(schedules, rule.name)() for key, rule in rules.items() if rule}
    settings = {key: value for key, value in given.items() if value is not None}
    papers = {name: built_in(name) for name in names or ("seldin2011", "strehl2006")}
    for key in settings:
        if not any(key in paper.defaults for paper in papers.values()):
            raise ValueError(f"--{key.replace('_', '-')} is not a setting of {' or '.join(papers)}")
    out.mkdir(parents=True, exist_ok=True)  # fail now, not after the run
    for name, paper in papers.items():
        own = {key: value for key, value in settings.items() if key in paper.defaults}
        _save_and_print(running.reproduce(name, progress=None, store=store, executor=None, **own), out)


@app.command()
def redraw(
    file: Annotated[Path, typer.Argument(help="A NAME.nc written by reproduce.")], out: Out = Path("figures")
) -> None:
    """Draw a saved reproduction again, without simulating."""
    from jaxbandit.papers import running

    _save_and_print(running.redraw(file), out)


@app.command()
def show(
    file: Annotated[Path, typer.Argument(help="A file written by Result.save or by reproduce.")],
    variable: Annotated[
        str | None, typer.Option(help="What to summarise and draw: by default regret, or reward if the problem reacts.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the curves in this .png, .pdf or .svg file.")] = None,
) -> None:
    """Print a saved result's summary and configuration."""
    from jaxbandit.results import cells, dimensions, load

    result = load(file)
    summary = cells.printed(result.summary(variable))
    data = result.data
    print(f"Dimensions: {', '.join(f'{dim} ({size:,})' for dim, size in data.sizes.items())}")
    print(f"Variables: {', '.join(map(str, data.data_vars))}")
    print(f"\n{dimensions.when(result.final(variable)).capitalize()}, with 95% intervals:\n{summary}")
    print("\nConfiguration:", *_indented_lines(result.config, "  "), sep="\n")
    if plot is not None:
        from matplotlib import pyplot

        from jaxbandit.plot import save

        pyplot.switch_backend("agg")  # the command opens no window
        figure = result.plot(variable).figure
        save(figure, plot)
        pyplot.close(figure)
        print(f"\nWrote {plot}")


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Remove every program.")] = False) -> None:
    """Show or clear the cache of compiled programs."""
    from jaxbandit.support import cache

    if clear:
        cache.trim(0)
    sizes = cache.entries().values()
    used = f"{len(sizes):,} program(s), {sum(sizes) / 1e6:.1f} MB of at most {cache.LIMIT / 1e6:.0f} MB"
    print(f"{cache.folder()}: {used}" if cache.folder() else "The cache is off, since JAXBANDIT_CACHE=off.")


def _pair(text: str) -> tuple[float, float]:
    try:
        where_false, where_true = map(float, text.split(","))
    except ValueError:
        raise ValueError(
            f"--payoffs must be two numbers with a comma between them, as in 0.8,0.5, got {text!r}"
        ) from None
    return where_false, where_true


def _indented_lines(config: dict[str, object], indent: str) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            value = dict(enumerate(value))
        name = ""
        if isinstance(value, dict) and value.keys() == {"class", "settings"}:
            name, value = f" {value['class']}", value["settings"]
        if isinstance(value, dict) and (value or name):
            yield f"{indent}{key}:{name}"
            yield from _indented_lines(value, indent + "  ")
        elif isinstance(value, list):
            yield f"{indent}{key}: {textwrap.shorten(json.dumps(value, ensure_ascii=False), 200, placeholder=' ...')}"
        else:
            yield f"{indent}{key}: {value}"


def _save_and_print(reproduction: "Reproduction", out: Path) -> None:
    paths = reproduction.save(out)
    print(f"{reproduction}\n\nWrote {', '.join(map(str, paths))}\n", flush=True)


def main() -> None:
    """Exit with 0 on success, 2 for a mistake in the request, and 1 if a file cannot be read or written."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and traces make millions of objects that stay alive. Searching them for garbage takes a tenth of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (ValueError, TypeError, OSError) as error:
        print(f"jaxbandit: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, OSError) else 2)
