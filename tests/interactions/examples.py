"""The classes of the manual's section on interactions, exactly as a reader would copy them."""

import ast
import linecache
import re
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs" / "writing-your-own.md").read_text(encoding="utf-8")
_SOURCE = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", _PAGE))
linecache.cache["writing-your-own.md"] = len(_SOURCE), None, _SOURCE.splitlines(True), ""  # errors quote its lines
_CODE = ast.parse(_SOURCE)
_CODE.body = [x for x in _CODE.body if isinstance(x, ast.Import | ast.ImportFrom | ast.ClassDef)]
exec(compile(_CODE, "writing-your-own.md", "exec"))
