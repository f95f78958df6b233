"""Boolean expressions written as text, such as `x1 AND NOT (x2 OR xn)`."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks

Predicate = Callable[[Array], Array]
"""A function from one input to one Boolean."""


def parse(text: str, bits: int) -> Predicate:
    """Convert `text` to a function of a vector of 0s and 1s. Variables are `x1` to `xn`. The text is never executed.

    >>> import numpy as np
    >>> bool(parse("x1 AND NOT xn", 3)(np.array([1, 1, 0])))
    True
    """
    variables = "x1, x2 and so on" if bits == checks.INT32_MAX else f"x1 to x{bits}"
    allowed = f"{variables}, xn for the last bit, AND, OR, NOT, TRUE, FALSE and brackets"

    def build(node: ast.expr) -> Predicate:
        match node:
            case ast.BoolOp(op=op, values=values):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                parts = [build(value) for value in values]
                return lambda x: functools.reduce(join, (part(x) for part in parts))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                inner = build(operand)
                return lambda x: ~inner(x)
            case ast.Name(id="true" | "false" as constant):
                return lambda x: (x[..., 0] == x[..., 0]) == (constant == "true")
            case ast.Name(id=name) if re.fullmatch(r"x(n|[1-9]\d*)", name):
                position = bits if name == "xn" else int(name[1:])
                if position <= bits:
                    return lambda x: x[..., position - 1].astype(bool)
        raise ValueError(f"the expression {text!r} may use {allowed}, but has {ast.unparse(node)!r}")

    try:
        return build(ast.parse(text.strip().lower(), mode="eval").body)
    except SyntaxError:
        raise ValueError(f"the expression {text!r} is malformed; it may use {allowed}") from None


def as_function(name: str, rule: object, bits: int) -> Predicate:
    """A `rule` given as text or as a function of x. A function gets floats, and must answer with one Boolean."""
    if isinstance(rule, str):
        return parse(rule, bits)
    if isinstance(rule, type) or not callable(rule):
        raise TypeError(f"{name} must each be text, such as 'x1 AND xn', or a function of x, got {rule!r}")

    def checked(x: Array) -> Array:
        try:
            answer = jnp.asarray(rule(jnp.asarray(x, float)))
        except TypeError as error:
            error.add_note(f"A function in {name} receives floats. For logic, write (x[0] == 1) & (x[1] == 0).")
            raise
        if answer.shape or answer.dtype != bool:
            got = f"{answer.dtype}{list(answer.shape)}"
            raise TypeError(f"a function in {name} must return one Boolean, as `x[0] > 0` does, got {got}")
        return answer

    return checked


def renamed(text: str, names: Sequence[str]) -> str:
    """`text` with `names` in place of its variables."""

    def name(found: re.Match[str]) -> str:
        position = len(names) if found[1] in "nN" else int(found[1])
        if not 0 < position <= len(names):
            raise ValueError(f"names must have a name for {found[0]} in {text!r}, got {len(names)} name(s)")
        return names[position - 1]

    return re.sub(r"\bx(n|\d+)\b", name, text, flags=re.IGNORECASE)
