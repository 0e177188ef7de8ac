"""Suites are analysed in batches, on all cores or on a cluster. No result depends on how they are cut."""

import ctypes
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from operator import call
from typing import TypeVar

import polars as pl

from tracekit.analysis.common.selection import Selection
from tracekit.core import workers
from tracekit.core.errors import UsageError
from tracekit.store.study import folder_of, of_suites

R = TypeVar("R")

# A worker takes about a second to start, so work that is over within this gets none.
ALONE_SECONDS = 0.5
# However few its episodes, a suite takes about as long as this many.
_FIXED_COST = 20_000
# Suites of more episodes than this take turns: side by side, they would run short of memory.
_MOST_SENT = 1_000_000
# From so many episodes most time goes in numpy and polars, and a second thread saves a tenth to a quarter.
_LEAST_FOR_THREADS = 50_000


def sizes(selection: Selection) -> dict[str, int]:
    """The number of episodes in each suite that was asked for, in the order of the result."""
    counts = dict(selection.study.scan("episodes").group_by("suite").agg(pl.len()).collect().rows())
    asked, names = selection.options.suite, selection.runs["suite"].unique(maintain_order=True)
    return {name: counts.get(name, 0) for name in names if not asked or name in asked}


def analysed(
    analyse: Callable[[Selection], R], selection: Selection, sizes: Mapping[str, int], scheduler: str | None
) -> Generator[R, None, None]:
    """What `analyse` gives for each batch, in order."""
    if scheduler is not None:
        return _on_a_cluster(analyse, selection, list(sizes), scheduler)
    if selection.runs["suite"].n_unique() == 1:
        return (analyse(whole) for whole in [selection])
    if _take_turns(sizes):
        return _in_turn(analyse, (narrowed(selection, [name], hold=False) for name in sizes))
    parts = (narrowed(selection, names) for names in cut(sizes, workers.cores()))
    return workers.on_all_cores(analyse, parts, alone=ALONE_SECONDS)


def _take_turns(sizes: Mapping[str, int]) -> bool:
    return max(sizes.values(), default=0) > _MOST_SENT


def are_a_small_part(sizes: Mapping[str, int], count: int) -> bool:
    """Whether any so many of these suites take an eighth of the time at most.

    >>> [are_a_small_part({str(suite): 100 for suite in range(total)}, 6) for total in (40, 50)]
    [False, True]
    """
    costs = sorted((size + _FIXED_COST for size in sizes.values()), reverse=True)
    return 8 * sum(costs[:count]) <= sum(costs)


def in_threads(sizes: Mapping[str, int], scheduler: str | None) -> set[str]:
    """The suites whose analyses run side by side: the large ones, if no other suite has the cores."""
    alone = scheduler is None and (len(sizes) == 1 or _take_turns(sizes))
    large = {name for name, size in sizes.items() if size >= _LEAST_FOR_THREADS}
    return large if alone and workers.cores() > 1 else set()


def side_by_side(jobs: Sequence[Callable[[], R]]) -> list[R]:
    """The last job here, and the others in a thread. More threads would need more memory.

    A report's last analysis takes as long as all others, and is the one that calls a user's rules.
    """
    thread = ThreadPoolExecutor(1)
    try:
        others = thread.map(call, jobs[:-1])
        last = jobs[-1]()
        return [*others, last]
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


def _in_turn(analyse: Callable[[Selection], R], parts: Iterable[Selection]) -> Generator[R, None, None]:
    """Each result waits pickled, in a twentieth of the room, while the others need the memory."""
    waiting = []
    for part in parts:
        waiting.append(pickle.dumps(analyse(part)))
        # glibc keeps what numpy has freed, where polars cannot use it: 500 MiB on 10M episodes.
        with suppress(AttributeError, OSError, TypeError):
            ctypes.CDLL(None).malloc_trim(0)
    yield from map(pickle.loads, waiting)


def cut(sizes: Mapping[str, int], cores: int) -> Iterator[list[str]]:
    """Large batches first, since each has a cost of its own, and small ones last, so that all end together.

    >>> [len(batch) for batch in cut({str(suite): 100 for suite in range(20)}, cores=2)]
    [7, 5, 3, 2, 1, 1, 1]
    """
    left, batch, cost = sum(sizes.values()) + _FIXED_COST * len(sizes), [], 0
    for name, size in sizes.items():
        batch.append(name)
        cost += size + _FIXED_COST
        if cost >= left / (1.5 * cores):
            yield batch
            left, batch, cost = left - cost, [], 0


def narrowed(selection: Selection, names: Sequence[str], *, hold: bool = True) -> Selection:
    """With the rows of these suites alone, and nothing read yet."""
    part = copy(selection)
    for name, member in vars(Selection).items():
        if isinstance(member, cached_property):
            vars(part).pop(name, None)
    part.logged = of_suites(selection.logged, names, hold=hold)
    part.study = (
        part.logged if selection.study is selection.logged else of_suites(selection.study, names, hold=hold)
    )
    part.options, part.cache = replace(selection.options, suite=tuple(names)), {}
    return part


def _on_a_cluster(
    analyse: Callable[[Selection], R], selection: Selection, names: list[str], scheduler: str
) -> Generator[R, None, None]:
    from tracekit.store import cluster

    if (folder := folder_of(selection.study)) is None:
        raise UsageError(
            "--scheduler analyses one store, which its workers read, and these logs are not that. Run "
            "`tracekit ingest LOGS --store STORE` onto a file system that they share, and name STORE alone."
        )
    task = partial(_of_one_suite, analyse, narrowed(selection, names))
    with cluster.connected(scheduler) as dask:
        yield from dask.map(folder, task, names, writes=False)


def _of_one_suite(analyse: Callable[[Selection], R], selection: Selection, name: str) -> R:
    return analyse(narrowed(selection, [name]))
