"""Shares jobs among threads. They run side by side wherever a kernel has released the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from more_itertools import spy

_MOST_THREADS = 8  # Beyond this, they would mostly wait for the GIL.


def usable_cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def in_order[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Iterator[Result]:
    """
    `map`, reading only a few jobs ahead. If `jobs` fails, it does so after the results before.
    The threads last only as long as this call, so a fork leaves none behind.
    """
    # Python lends no more threads once its main one has ended.
    if threads == 1 or not threading.main_thread().is_alive():
        yield from map(work, jobs)
        return
    threads, failure = min(threads, _MOST_THREADS), list[Exception]()
    first_two, jobs = spy(until_failure(jobs, failure), 2)
    if len(first_two) < 2:
        yield from map(work, jobs)
    else:
        waiting: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for job in jobs:
                waiting.append(pool.submit(work, job))
                if len(waiting) > 2 * threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    if failure:
        raise failure[0]


def until_failure[Job](items: Iterable[Job], failure: list[Exception]) -> Iterator[Job]:
    """Ends in the place of raising, and puts the exception in `failure`."""
    try:
        yield from items
    except Exception as error:
        failure.append(error)
