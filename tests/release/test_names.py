"""Every call that the release allowed is still allowed. The lists here are frozen, unlike tests/public_api.txt."""

import ast
import dataclasses
import functools
import inspect
import re
from inspect import Parameter
from pathlib import Path

import pytest

import jaxbandit as jb

HERE = Path(__file__).parent
LINES = (HERE / "public_api.txt").read_text(encoding="utf-8").splitlines()
ABSTRACT = set((HERE / "abstract_methods.txt").read_text(encoding="utf-8").split())
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
GATHERING = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def listed(text):
    """The parameters of a signature such as `(a, *, b=1)`."""
    args = ast.parse(f"def f{text}: pass").body[0].args
    positional = [*args.posonlyargs, *args.args]
    kinds = [POSITIONAL[arg not in args.posonlyargs] for arg in positional]
    rows = [*zip(positional, kinds, [None] * (len(positional) - len(args.defaults)) + args.defaults, strict=True)]
    rows += [(arg, Parameter.KEYWORD_ONLY, x) for arg, x in zip(args.kwonlyargs, args.kw_defaults, strict=True)]
    rows += [(arg, kind, None) for arg, kind in zip((args.vararg, args.kwarg), GATHERING, strict=True) if arg]
    return {arg.arg: Parameter(arg.arg, kind, default=x or Parameter.empty) for arg, kind, x in rows}


def current(function):
    """The parameters that `function` has today, in the same form."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return listed(re.sub(r"<[^>]*>", "...", str(inspect.Signature(plain))))  # such a default prints its address


def changed_calls(old, new):
    """The ways in which a call with the parameters `old` could bind differently to `new`."""
    before, after = ([name for name, p in each.items() if p.kind in POSITIONAL] for each in (old, new))
    if after[: len(before)] != before:
        yield f"the positional arguments {before} became {after}"
    for name, p in old.items():
        if name not in new or new[name].kind != p.kind:
            yield f"{name} is gone or is of another kind"
        elif p.default is not p.empty and new[name].default is p.empty:
            yield f"{name} is no longer optional"
    for name, p in new.items():
        if name in old or p.kind in GATHERING:
            continue
        if p.default is p.empty:
            yield f"{name} is new and required"
        elif any(other.kind in GATHERING for other in old.values()):
            yield f"{name} takes a value that * or ** used to gather"


def breaks(line):
    """How today's package differs from one line of the release's list."""
    name, bracket, rest = line.partition("(")
    _, *path, last = name.split(".")
    owner = functools.reduce(lambda value, part: getattr(value, part, None), path, jb)
    if not hasattr(owner, last):
        fields = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
        return [] if last in fields and not bracket else ["it is gone"]
    value = getattr(owner, last)
    if inspect.ismodule(owner) and last not in owner.__all__:
        return ["it is no longer exported"]
    added = sorted(x for x in getattr(value, "__abstractmethods__", ()) if f"{name}.{x}" not in ABSTRACT)
    found = [f"{method} is a new abstract method" for method in added]
    if not bracket:
        return ["it must now be called"] if inspect.isfunction(value) else found
    if not callable(value):
        return ["it can no longer be called"]
    return found + list(changed_calls(listed(bracket + rest), current(value)))


def test_every_name_of_the_release_works_as_it_did():
    assert len(LINES) == 377
    assert {line: found for line in LINES if (found := breaks(line))} == {}


@pytest.mark.parametrize(
    ("old", "new", "harmless"),
    [
        ("(a, b=1, *, c=2)", "(a, b=1, d=0, *, e=0, c=2)", True),
        ("(a)", "(a=1, **more)", True),
        ("(a, b=1)", "(a, b=2)", True),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, b)", "(a, c)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, *, b)", False),
        ("(a, **more)", "(a)", False),
        ("(a, **more)", "(a, b=1, **more)", False),
    ],
)
def test_the_check_tells_a_broken_signature_from_an_extended_one(old, new, harmless):
    assert (not list(changed_calls(listed(old), listed(new)))) == harmless


def test_the_check_notices_a_broken_name(monkeypatch):
    assert breaks("jaxbandit.learners.UCB0(c=2.0)") == breaks("jaxbandit.Gone.act()") == ["it is gone"]
    assert breaks("jaxbandit.learners.UCB1(*, size=1)") == ["size is gone or is of another kind"]
    assert breaks("jaxbandit.learners.KLLUCB(delta=0.1)") == ["delta is no longer optional"]
    assert breaks("jaxbandit.Result.summary") == ["it must now be called"]
    assert breaks("jaxbandit.Environment.spec()") == ["it can no longer be called"]
    monkeypatch.setattr(jb.Learner, "__abstractmethods__", jb.Learner.__abstractmethods__ | {"draw"})
    assert breaks("jaxbandit.Learner()") == ["draw is a new abstract method"]
