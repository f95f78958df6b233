"""Comparisons of two programs: the targets of speed, and each interface and workload against an earlier commit."""

from typing import Literal, NamedTuple

from benchmarks.workloads import ROUNDS, SCANS, WORKLOADS, Entry, Job, job_of

_SAME = 1.25  # the most that a ratio of times may be, where the target is "independent of the size"


class Side(NamedTuple):
    """Each call is in one kept process, or is the first in a new one, or is a whole process with a filled cache."""

    entry: Entry
    job: Job
    process: Literal["kept", "first", "second"] = "kept"

    @property
    def earlier(self) -> "Side":
        return self._replace(entry=self.entry._replace(earlier=True))


class Case(NamedTuple):
    """The target is `ours` in at most `most` of the time of `other`, or `faster` times as fast."""

    name: str
    title: str
    per: str  # "call", or what one of the job's rounds is
    ours: Side
    other: Side
    most: float | None = None
    faster: float | None = None

    @property
    def names(self) -> set[str]:
        """What selects it on the command line: its name, whole or up to a colon."""
        words = self.name.split(":")
        return {":".join(words[:count]) for count in range(1, len(words) + 1)}


def _ours(maker: str, job: Job, label: str = "jaxbandit", process: str = "kept") -> Side:
    return Side(Entry(label, "ours", maker, job.runs), job, process)


def _mabwiser(maker: str, job: Job) -> Side:
    return Side(Entry("MABWiser", "peer", maker, job.runs, "mabwiser"), job)


def _then(name: str, title: str, per: str, side: Side, faster: float | None = None) -> Case:
    return Case(name, title, per, side, side.earlier, faster=faster)


def _workload(name: str, role: str = "ours") -> Side:
    workload = WORKLOADS[name]
    entry = workload.among(role).entries[0]
    return Side(entry, job_of(workload.env, workload.learner, entry.runs, ROUNDS[workload.env]))


def _against_c(name: str) -> Case:
    workload = WORKLOADS[name]
    return Case(f"c:{name}", workload.title, "round", _workload(name), _workload(name, "c"), workload.of_c)


def _sampler(name: str, title: str) -> Case:
    return _then(f"samplers:{name}", title, "round", _ours("textbook.sampler", Job("bernoulli", name, 64, 2_000)), 10)


def _buffer(kind: str, other: str, size: int) -> Side:
    job = Job(other, kind, 64, 20_000, contexts=10, size=size)
    return _ours("buffers.window" if kind == "window" else "buffers.late", job, f"a {kind} of {size}")


def _larger_buffer(kind: str, other: str) -> Case:
    sides = _buffer(kind, other, 1_000), _buffer(kind, other, 10)
    return Case(f"buffers:{kind}:{other}", f"A {kind} of 1,000, with {other}", "round", *sides, 2)


def _call(function: str, learner: str, rounds: int, runs: int = 1, size: int = 0, **side: str) -> Side:
    return _ours(f"calls.{function}", Job("bernoulli", learner, runs, rounds, size=size), **side)


def _agent(contexts: int, learner: str = "ucb1") -> Side:
    job = Job("bernoulli", learner, 1, 2_000, contexts=contexts)
    return _ours("serving.agent", job, f"{contexts} contexts" if contexts > 1 else "jaxbandit")


def _simulate(env: str, learner: str, rounds: int, maker: str = "ours.built_in") -> Side:
    return _ours(maker, job_of(env, learner, 64, rounds))


def _against_scan(name: str, title: str, scan: Entry, rounds: int, most: float | None = None) -> Case:
    job = Job("bernoulli", "ucb1", 200, rounds, arms=7)
    return Case(f"scan:{name}", title, "round", _ours("ours.built_in", job), Side(scan, job), most)


_LOG = _call("read_log", "", 200_000)
_ACT_MANY = _ours("serving.act_many", Job("linear", "linucb", 100, 1_000))
_ROLLOUT = _call("rollout", "ucb1", 1_000)
_STUDY = _call("offline_study", "linucb", 50_000, process="second")
_THOMPSON_STUDY = _call("offline_study", "thompson", 50_000, process="second")
_REPLAY = _call("replay", "thompson", 20_000)
_SLIDER = _call("explore", "greedy", 1_000, runs=100, size=5)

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
    _then("agent:earlier", "`Agent.act` and `update`, with UCB1", "decision", _agent(1), 4),
    Case("agent:mabwiser", "The same", "decision", _agent(1), _mabwiser("serving.mabwiser", _agent(1).job)),
    Case("agent:contexts", "The same with 100,000 contexts", "decision", _agent(100_000), _agent(10), _SAME),
    _then("agent:thompson", "`Agent.act` and `update`, with Thompson sampling", "decision", _agent(1, "thompson"), 4),
    Case(
        "act-many",
        "`Agent.act_many`, with LinUCB on 1,000 rows",
        "row",
        _ACT_MANY,
        _mabwiser("serving.mabwiser_batch", _ACT_MANY.job),
        most=1,
    ),
    _then("plan:first", "The first `plan` (conversions lost)", "call", _call("plan", "", 1_000, process="first"), 8),
    Case(
        "plan:visitors",
        "`plan` for a new number of visitors, near 100,000 (conversions lost)",
        "call",
        _call("plan_for_new_visitors", "", 100_000),
        _call("plan", "", 1_000, label="1,000 visitors again"),
        _SAME,
    ),
    _then("plan:own", "`plan` with a user's design (conversions lost)", "call", _call("own_plan", "", 1_000)),
    _then("rollout", "A repeated `rollout` outside `jit`", "call", _ROLLOUT, 20),
    _then(
        "offline:second", "Train, evaluate and replay LinUCB, as a whole second process (value)", "call", _STUDY, 2.5
    ),
    _then("offline:thompson", "The same with Thompson sampling (value)", "call", _THOMPSON_STUDY, 2.5),
    _then("offline:replay", "`replay` of Thompson sampling (mean reward)", "row", _REPLAY, 2.5),
    _then("log:earlier", "Reading a log with a time in every row (mean reward)", "row", _LOG, 5),
    Case("log:pandas", "The same", "row", _LOG, _call("read_csv", "", _LOG.job.rounds, label="pandas")),
    _then("explore", "One move of a slider", "call", _SLIDER, 2),
    Case(
        "store",
        "Reusing a sweep of 1,000 points from a store",
        "call",
        _call("reused_sweep", "greedy", 1_000, runs=10, size=1_000),
        _call("sweep", "greedy", 1_000, runs=10, size=1_000, label="computing it"),
        most=1,
    ),
    _against_scan("long", "UCB1 on 7 arms and 200 seeds, for 10,000 rounds", SCANS[0], 10_000, 0.6),
    _against_scan("drawing", "The same", SCANS[1], 10_000),
    _against_scan("short", "The same for 1,000 rounds", SCANS[0], 1_000),
)

INTERFACES = tuple(
    _then(f"interfaces:{name}", *rest)
    for name, *rest in (
        ("simulate", "`simulate`, with UCB1", "round", _workload("ucb1")),
        ("cores", "The same on all cores, by wall time", "round", _workload("ucb1", "all cores")),
        ("short", "The same on 100 rounds", "call", _simulate("bernoulli", "ucb1", 100)),
        ("thompson", "Beta Thompson", "round", _simulate("bernoulli", "thompson", 5_000)),
        ("own", "A user's UCB1", "round", _workload("ucb1", "copy")),
        ("sampler", "A user's Thompson sampling", "round", _simulate("bernoulli", "beta", 200, "textbook.sampler")),
        ("sweep", "`sweep`", "call", _call("sweep", "greedy", 1_000, runs=10, size=100)),
        ("store:write", "`sweep` into a store", "call", _call("stored_sweep", "greedy", 1_000, runs=10, size=100)),
        ("store:read", "`sweep` from a store", "call", _call("reused_sweep", "greedy", 1_000, runs=10, size=100)),
        ("tune", "`tune`", "call", _call("tune", "greedy", 1_000, runs=64, size=20)),
        ("optimize", "`optimize` (the temperature)", "call", _call("optimize", "", 100)),
        ("rollout", "`rollout`", "call", _ROLLOUT),
        ("trace", "`trace`", "call", _call("trace", "ucb1", 10_000)),
        ("explore", "One move of a slider", "call", _SLIDER),
        ("agent", "`Agent.act` and `update`", "decision", _agent(1)),
        ("act-many", "`Agent.act_many`", "row", _ACT_MANY),
        ("plan", "`plan` (conversions lost)", "call", _call("plan", "", 100)),
        ("log", "Reading a log (mean reward)", "row", _call("read_log", "", 50_000)),
        ("train", "`train` (value)", "row", _call("train", "linucb", 20_000)),
        ("evaluate", "`evaluate` (value)", "row", _call("evaluate", "linucb", 20_000)),
        ("replay", "`replay` (mean reward)", "row", _call("replay", "thompson", 10_000)),
        ("second", "`simulate` as a whole second process", "call", _workload("ucb1")._replace(process="second")),
        ("features", "Features: LinUCB", "round", _simulate("linear", "linucb", 2_000)),
        ("contexts", "Contexts: PAC-Bayes", "round", _simulate("seldin", "pacbayes", 50_000)),
        ("slates", "Slates: CascadeUCB1", "round", _simulate("cascade", "cascade", 10_000)),
        ("stopping", "Track-and-Stop (stopping time)", "round", _simulate("best-arm", "track-and-stop", 10**8)),
        ("restarts", "Changing arms: GLR restarts", "round", _simulate("piecewise", "glr", 5_000)),
        ("delay", "A delay of 100, with contexts", "round", _buffer("delay", "contexts", 100)),
        ("duels", "Duels: RUCB", "round", _simulate("duels", "rucb", 10_000)),
        ("budget", "A budget: UCB1", "round", _simulate("budget", "ucb1", 10_000)),
        ("graph", "A feedback graph: UCB1", "round", _simulate("graph", "ucb1", 10_000)),
        ("players", "Several players: MCTopM", "round", _simulate("collisions", "mctopm", 2_000)),
        ("linear-arms", "Fixed linear arms: LinUCB", "round", _simulate("linear-arms", "linucb", 2_000)),
        ("process", "A Gaussian process: GP-UCB", "round", _simulate("process", "gp-ucb", 300)),
    )
)
AGAINST = tuple(_then(f"against:{name}", each.title, "round", _workload(name)) for name, each in WORKLOADS.items())
