"""Reads JSON: an array of objects, or an object on each line. Values keep their types."""

import functools
import itertools
import json
import re
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import pandas as pd

from jaxbandit.data.readers.contents import Contents

_ARRAY = re.compile(r"\s*\[\s*[\[{\]]")
_OBJECT = re.compile(r'\s*([\[{]|\[?\{\s*"[^"]+"\s*:[^\t]*\}\]?)\s*')


def is_json(text: Callable[[], TextIO]) -> bool:
    """Whether the stream that `text` opens starts as JSON does."""
    return bool(_ARRAY.match(text().read(1000))) or any(map(_OBJECT.fullmatch, itertools.islice(text(), 2)))


def read(text: Callable[[], TextIO]) -> Contents:
    """The table in the stream that `text` opens. The keys of a nested object become columns such as `user.age`."""
    is_array = _ARRAY.match(text().read(1000))

    @functools.cache
    def frame(parse_float: type) -> pd.DataFrame:
        objects = (_array if is_array else _lines)(text(), json.JSONDecoder(parse_float=parse_float).decode)
        return pd.DataFrame(list(map(_flat, objects)), dtype=object)  # pandas would make floats of integers with a gap

    def line(row: int) -> int:
        return next(itertools.islice((i for i, written in enumerate(text(), 1) if written.strip()), row, None))

    return Contents(frame(float), None if is_array else line, written=lambda position: frame(str).iloc[:, position])


def _array(text: TextIO, decode: Callable[[str], Any]) -> Iterator[dict]:
    try:
        items = decode(text.read())
    except json.JSONDecodeError as error:
        raise ValueError(f"the JSON array is not valid ({error})") from None
    for count, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise ValueError(f"item {count} of the JSON array must be an object, got {reprlib.repr(item)}")
        yield item


def _lines(text: TextIO, decode: Callable[[str], Any]) -> Iterator[dict]:
    for line, written in enumerate(text, 1):
        if written.strip():
            try:
                yield {**decode(written)}
            except (json.JSONDecodeError, TypeError) as error:
                rule = "must be one whole JSON object, unless the file is one array of objects"
                raise ValueError(f"line {line} {rule} ({error})") from None


def _flat(record: dict) -> dict:
    if dict not in map(type, record.values()):
        return record
    flat = {key: value for key, value in record.items() if not isinstance(value, dict)}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in _flat(value).items()}
    return flat
