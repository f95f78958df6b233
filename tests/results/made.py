"""Results made from arrays, with no simulation."""

import numpy as np

import jaxbandit as jb


def made(labels, seeds=6, t=(10, 20, 40), lacking=None, diagnostic="width"):
    """Random growing records over `labels`. The learner at position `lacking` has no diagnostic."""
    shape = [*map(len, labels.values()), seeds, len(t)]
    regret, reward, extra = np.random.default_rng(0).uniform(1, 2, (3, *shape)).cumsum(axis=-1)
    if lacking is not None:
        extra[lacking] = np.nan
    variables = {"regret": regret, "reward": reward, "optimal": (10 * reward).astype(np.int64), diagnostic: extra}
    config = {"learners": {name: {} for name in labels.get("learner", ["Only"])}}
    return jb.Result._from_arrays(variables, {**labels, "seed": range(100, 100 + seeds), "t": t}, config)


def with_finals(labels, finals):
    """A result whose final regrets are `finals`, of shape (*labels, seeds)."""
    finals = np.asarray(finals, dtype=float)
    return jb.Result._from_arrays({"regret": finals}, {**labels, "seed": range(finals.shape[-1]), "t": [1]}, {})


ODD_LABELS = {
    "mixed": [2, 0.5, True, "2", "auto"],
    "flags": [False, True],
    "huge": [2**63, -1, 2**53 + 1],
    "vast": [10**400, 3],
    "huge and fractional": [2**53 + 1, 0.5],
    "close": [0.1, 0.1 + 2**-56, float("inf"), 1e-320],
    "text": ["ε $x$", "", " a\n", "a\0b", "日本語"],
    "empty text": [""],
}

SHAPES = {
    "one learner": lambda: made({}),
    "one seed and round": lambda: made({"learner": ["a", "b"]}, seeds=1, t=[5]),
    "one selected": lambda: made({"learner": ["a", "b"], "c": [1, 2]}).sel(learner="b", c=2),
    "one curve": lambda: jb.Result(made({"curve": ["a", "b"]}).data, {}).sel(curve="b"),
    "no name": lambda: with_finals({}, [1, 2, 4]),
    "grid alone": lambda: made({"c": [3, 1, 2], "d": [True]}),
    "keys named as columns": lambda: made({"learner": ["a", "b"], "mean": [0, 1], "low": [0.5, 1], "se": ["x"]}),
    **{name: lambda x=x: made({"learner": ["a", "b"], "clé 1": x}) for name, x in ODD_LABELS.items()},
}


class Kept:
    """Stands in for the final states: each is the question that was asked."""

    def at(self, point, seeds):
        return point, seeds


def measured(labels, seeds=6, t=(10, 20, 40), states=None):
    """Records with the arrays `pulls` and `table` and the event `error`. They end at any `horizon` in `labels`."""
    shape, rng = [*map(len, labels.values()), seeds, len(t)], np.random.default_rng(0)
    variables = {name: rng.uniform(1, 2, shape).cumsum(axis=-1) for name in ("regret", "reward", "optimal")}
    variables["pulls"] = rng.uniform(1, 2, [*shape, 3]).cumsum(axis=-2)
    variables["table"] = rng.random([*shape, 2, 3])
    variables["error"] = (rng.random(shape) < 0.4).astype(float)
    for i, horizon in enumerate(labels.get("horizon", ())):
        for values in variables.values():
            runs = np.moveaxis(values, [len(labels) + 1, list(labels).index("horizon")], [0, 1])
            runs[np.array(t) > horizon, i] = np.nan
    config = {"learners": {name: {} for name in labels.get("learner", ["Only"])}, "better": {"error": "lower"}}
    dims = {"pulls": ["arm"], "table": ["context", "arm"]}
    return jb.Result._from_arrays(variables, {**labels, "seed": range(100, 100 + seeds), "t": t}, config, dims, states)
