"""How long a user waits for eight learners in one call of `simulate`, now and at an earlier commit."""

import tempfile

from benchmarks.measure import Bench
from benchmarks.programs import CORES, CPU_ONLY, Worker
from benchmarks.spread import Spread, ratio
from benchmarks.tables import section, table, verdict
from benchmarks.workloads import EIGHT, ROUNDS, TITLES, Job, Reply

# For each process, its calls: the title, the seeds, and the target for the speed against the earlier commit.
PROCESSES = (
    (
        ("First call, empty cache", 100, 1.5),
        ("The same call again", 100, None),
        *(("The same process, other seeds", seeds, 4) for seeds in (200, 50, 10)),
    ),
    (("The same call in a second process", 100, 5),),
)

_METHOD = """\
One call of `simulate` on {learners}, with 10 Bernoulli arms and {rounds:,} rounds.
Times are wall seconds without imports (cores: {cores}). The two versions alternate, each time in new processes and
with a new cache folder. The calls are made in the order shown. Compilations are all that JAX reports, small ones
included. The regret is the mean over learners and seeds."""


def _calls(variables: dict[str, str], rounds: int) -> list[Reply]:
    replies = []
    with tempfile.TemporaryDirectory() as cache:
        for calls in PROCESSES:
            with Worker(len(CORES), CPU_ONLY | variables | {"JAXBANDIT_CACHE": cache}) as worker:
                replies += [worker.program("ours.eight")(Job("bernoulli", "", seeds, rounds)) for _, seeds, _ in calls]
    return replies


def line(call: tuple[str, int, float | None], then: list[Reply], now: list[Reply]) -> list[object]:
    title, seeds, target = call
    walls = [[reply.wall for reply in replies] for replies in (then, now)]
    counts = [max(reply.compilations for reply in replies) for replies in (then, now)]
    regrets = [f"{replies[0].mean:,.1f} ± {replies[0].sd / seeds**0.5:.1f}" for replies in (then, now)]
    return [title, seeds, *map(Spread.of, walls), verdict(ratio(*walls), least=target), *counts, *regrets]


def markdown(bench: Bench) -> str:
    rounds = bench.scaled(ROUNDS["bernoulli"])
    repetitions = [_calls(variables, rounds) for variables in [bench.earlier, {}] * bench.repeats]
    lines = [
        line(call, [each[index] for each in repetitions[::2]], [each[index] for each in repetitions[1::2]])
        for index, call in enumerate(call for calls in PROCESSES for call in calls)
    ]
    header = f"Case|Seeds|{bench.commit}, s|Now, s|Speed against it|Compilations then|Now|Regret then|Now"
    method = _METHOD.format(learners=", ".join(map(TITLES.get, EIGHT)), rounds=rounds, cores=len(CORES))
    return section("Waiting", method, table(header, lines))
