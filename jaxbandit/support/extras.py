"""Importing a package that only one of the extras installs."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """`module`, or an ImportError with the line that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, which comes with jaxbandit's {extra!r} extra. "
            f'In a clone of jaxbandit, run: pip install ".[{extra}]"'
        ) from error
