"""Times two ways of doing the same work, in turns, so that a slow moment hits both."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat
from statistics import median

Work = Callable[[], object]


@dataclass
class Row:
    work: str
    ours: str
    against: str
    ratio: str

    def __str__(self) -> str:
        return f"| {' | '.join(vars(self).values())} |"


def seconds(work: Work) -> float:
    gc.collect()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_new_process(command: list) -> tuple[float, float]:
    """Seconds, and the peak of resident megabytes."""
    # A child's peak would start from this process's, so a small one in between reports it.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", measure, *map(os.fspath, command)]))
    return time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


def tenfold_row(name: str, small: tuple[float, float], large: tuple[float, float]) -> Row:
    """Two results of `in_new_process`, the second on ten times the input."""
    now, before = (f"{taken:.0f} s, {megabytes:,.0f} MB" for taken, megabytes in (large, small))
    return Row(name, now, f"{before}, a tenth of them", f"{large[0] / small[0]:.1f}× the time")


def race(name: str, count: int, ours: Work, rivals: Mapping[str, Work], rounds: int) -> Row:
    """On the same input in every round."""
    ignoring = {rival: lambda _, work=work: work() for rival, work in rivals.items()}
    return race_on_new(name, repeat(range(count)), lambda _: ours(), ignoring, rounds)


def race_on_new(
    name: str,
    samples: Iterator[Sized],
    ours: Callable,
    rivals: Mapping[str, Callable],
    rounds: int,
    prepare: Callable = lambda sample: sample,
) -> Row:
    """
    Each round has a sample that neither side has seen. A first one warms everything up and picks
    the fastest rival, such as a batch size.
    """
    count = len(sample := next(samples))
    ours(first := prepare(sample))
    best = min(rivals, key=lambda rival: seconds(partial(rivals[rival], first)))
    times = [
        (seconds(partial(ours, given)), seconds(partial(rivals[best], given)))
        for given in map(prepare, islice(samples, rounds))
    ]
    ratios = [theirs / mine for mine, theirs in times]
    our_rate, their_rate = (count / median(side) for side in zip(*times, strict=True))
    digits = 2 if median(ratios) < 2 else 1
    ratio = f"{median(ratios):.{digits}f}× ({min(ratios):.{digits}f}–{max(ratios):.{digits}f})"
    return Row(name, f"{our_rate:,.0f}/s", f"{their_rate:,.0f}/s, {best}", ratio)


def rate(name: str, count: int, work: Work, rounds: int) -> Row:
    work()
    rates = [count / seconds(work) for _ in range(rounds)]
    return Row(name, f"{median(rates):,.0f}/s ({min(rates):,.0f}–{max(rates):,.0f})", "", "")
