"""Results: labelled records, their statistics, tables and files. Nothing here needs JAX."""

from jaxbandit.results.joining import concat
from jaxbandit.results.result import Result, load
from jaxbandit.results.tables import table

__all__ = ["Result", "concat", "load", "table"]
