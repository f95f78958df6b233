"""Comparisons of two programs: the targets of speed, and each interface against an earlier commit."""

from typing import Literal, NamedTuple

from benchmarks.workloads import ROUNDS, SCAN, WORKLOADS, Entry, Job, job_of

_SMALL_BUFFER = 10


class Side(NamedTuple):
    entry: Entry
    job: Job


class Case(NamedTuple):
    """The target is `ours` in at most `most` of the time of `other`, or `faster` times as fast."""

    part: Literal["targets", "interfaces", "against"]
    name: str
    title: str
    ours: Side
    other: Side
    most: float | None = None
    faster: float | None = None
    per: str = "round"  # a time is for one of the job's rounds, by this name, or for a "call"

    @property
    def full_name(self) -> str:
        return self.name if self.part == "targets" else f"{self.part}:{self.name}"

    @property
    def names(self) -> set[str]:
        """What selects it on the command line: its part, and its name up to any colon."""
        words = self.full_name.split(":")
        return {self.part, *(":".join(words[:count]) for count in range(1, len(words) + 1))}


def _ours(maker: str, job: Job, label: str = "jaxbandit") -> Side:
    return Side(Entry(label, "ours", maker, job.runs), job)


def _and_earlier(side: Side) -> tuple[Side, Side]:
    return side, side._replace(entry=side.entry._replace(earlier=True))


def _workload(name: str, role: str = "ours") -> Side:
    workload = WORKLOADS[name]
    entry = next(entry for entry in workload.entries if entry.role == role)
    return Side(entry, job_of(workload.env, workload.learner, entry.runs, ROUNDS[workload.env]))


def _against_c(name: str) -> Case:
    workload = WORKLOADS[name]
    return Case("targets", f"c:{name}", workload.title, _workload(name), _workload(name, "c"), workload.of_c)


def _sampler(name: str, title: str) -> Case:
    sides = _and_earlier(_ours("textbook.sampler", Job("bernoulli", name, 64, 2_000)))
    return Case("targets", f"samplers:{name}", title, *sides, faster=10)


def _buffer(kind: str, other: str, size: int) -> Side:
    job = Job(other, kind, 64, 20_000, contexts=10, size=size)
    return _ours("buffers.window" if kind == "window" else "buffers.late", job, f"a {kind} of {size}")


def _larger_buffer(kind: str, other: str) -> Case:
    large, small = (_buffer(kind, other, size) for size in (100 * _SMALL_BUFFER, _SMALL_BUFFER))
    return Case("targets", f"buffers:{kind}:{other}", f"A {kind} of {large.job.size:,}, with {other}", large, small, 2)


_SEVEN_ARMS = Job("bernoulli", "ucb1", 200, 10_000, arms=7)

TARGETS = (
    *map(_against_c, ("thompson", "pacbayes", "linucb", "ucb1")),
    _sampler("beta", "A user's Thompson sampling with `jax.random.beta`"),
    _sampler("gamma", "The same with `gamma`, on Poisson rewards"),
    _sampler("dirichlet", "The same with `dirichlet`, on three values of reward"),
    _sampler("environment", "UCB1 on a user's environment with `jax.random.beta`"),
    *(
        _larger_buffer(kind, other)
        for kind in ("delay", "batch", "window")
        for other in ("stopping", "slates", "contexts", "restarts")
    ),
    Case(
        "targets", "scan", "UCB1, 7 arms, 200 seeds", _ours("ours.built_in", _SEVEN_ARMS), Side(SCAN, _SEVEN_ARMS), 0.6
    ),
)
CASES = TARGETS
