"""Checks that an environment around another one passes on what that one announces, and the end of its runs."""

import itertools

from jaxbandit.core.answers import is_library, writer_of
from jaxbandit.protocols.environment import Environment, nested


def announces(env: Environment) -> bool:
    """Whether `env` may announce something. The library's own wrappers only pass the question on."""
    *outer, innermost = nested(env)
    return writer_of(innermost, "announce") is not Environment or any(
        not is_library(writer_of(each, "announce").__module__) for each in outer
    )


def check_wrappers(env: Environment) -> None:
    """Raise if a wrapper would drop such a question, or would pass it on with its own state."""
    for outer, inner in itertools.pairwise(nested(env)):
        name = type(outer).__name__
        if inner.can_stop and not outer.can_stop:
            raise ValueError(
                f"{type(inner).__name__} can end a run, but {name} around it has no should_stop. "
                "A subclass of envs.Wrapper takes this method from the environment that it wraps."
            )
        for method, used in (("should_stop", inner.can_stop), ("announce", announces(inner))):
            writer = writer_of(outer, method)
            if used and writer is not Environment and not issubclass(writer, writer_of(outer, "init")):
                raise ValueError(
                    f"{name} has its own init, so it needs its own {method} too. That method must call "
                    f"self.env.{method} with the part of the state that belongs to {type(inner).__name__}."
                )
