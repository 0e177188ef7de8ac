"""Reads retrievals from the streaming engine. Each batch is reduced to stretches before the next is taken."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from tracekit.analysis.bank.stretches import narrow
from tracekit.analysis.common.cache import cached
from tracekit.analysis.common.keys import Flags, beside, compact, finder, opens, rows_of, whole_numbers
from tracekit.analysis.common.selection import Selection
from tracekit.analysis.common.suite import Suite, suites
from tracekit.core.tables import EPISODE_KEY, stretch_starts
from tracekit.stats.inference.estimate import Ints

_AT_ONCE, _EPISODES_AT_ONCE = 250_000, 50_000


def retrieved(suite: Suite) -> pl.DataFrame:
    """`episode`, `rank`, `memory_id` and the reward `shown`, which so many `times` in a row were the same.

    Sorted by the first two. They are many, so they are not kept.
    """
    if suite.name not in (waiting := _waiting(suite.selection)):
        waiting |= _read(suite.selection)
    return waiting.pop(suite.name)


@cached
def _waiting(selection: Selection) -> dict[str, pl.DataFrame]:
    """One pass serves all suites."""
    return {}


def _read(selection: Selection) -> dict[str, pl.DataFrame]:
    every = suites(selection)
    ids = pl.col("memory_id").cast(pl.Categorical)
    logged = selection.study.scan("retrievals").select(*EPISODE_KEY, "rank", ids, shown="score")
    episodes_of, starts = _numbering(selection, every), np.cumsum([0, *(one.rows.size for one in every)])
    # No stretch goes on into another run.
    first = np.concatenate([opens(one.run_index) for one in every])

    def reduced(batch: pl.DataFrame) -> pl.DataFrame:
        heads = whole_numbers(stretch_starts(batch, *EPISODE_KEY))
        episode = np.repeat(episodes_of(batch[EPISODE_KEY][heads]), np.diff(heads, append=batch.height))
        rows = [
            pl.Series("episode", episode.astype(np.int32)),
            pl.Series("times", np.ones(episode.size, dtype=np.uint8)),
            narrow("rank", whole_numbers(batch["rank"]) + 1),
            batch["memory_id"],
            compact(batch["shown"]),
        ]
        own = pl.DataFrame(rows)
        return _merged(own.filter(episode >= 0) if (episode < 0).any() else own, first)

    parts = [reduced(batch) for batch in logged.collect_batches(chunk_size=_AT_ONCE)]
    parts = parts or [reduced(pl.DataFrame(schema=logged.collect_schema()))]
    rows = parts[0]
    if len(parts) > 1 and first.size:
        # Once more by whole runs, so that nothing depends on where the batches ended.
        rows = _in_one([_merged(own, first) for own in _by_runs(parts, first)])
    edges = np.searchsorted(rows["episode"].to_numpy(), starts.astype(np.int32)).tolist()
    own = (rows[low:high] for low, high in pairwise(edges))
    return {
        one.name: beside(part, pl.Series("episode", part["episode"].to_numpy() - int(start)))
        for one, part, start in zip(every, own, starts, strict=False)
    }


def _by_runs(parts: list[pl.DataFrame], first: Flags) -> Iterator[pl.DataFrame]:
    """The rows of these sorted parts, a few whole runs at a time. The list is emptied at the end."""
    starts = np.flatnonzero(first)
    edges = np.append(starts[opens(starts // _EPISODES_AT_ONCE)], first.size).astype(np.int32)
    cuts = np.array([np.searchsorted(part["episode"].to_numpy(), edges) for part in parts])
    for low, high in pairwise(cuts.T.tolist()):
        own = [part[start:stop] for part, start, stop in zip(parts, low, high, strict=True) if start < stop]
        yield _in_one(own or [parts[0].clear()])
    parts.clear()


def _in_one(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.DataFrame([compact(column) for column in pl.concat(parts, how="vertical_relaxed")])


def _numbering(selection: Selection, every: Sequence[Suite]) -> Callable[[pl.DataFrame], Ints]:
    """From episodes' keys to their places, were these suites set end to end; -1 for any other episode."""
    (names, codes), runs = selection.task_codes, pl.concat([one.runs["run_key"] for one in every])
    offsets = np.cumsum([0, *(one.runs.height for one in every)])
    run = np.concatenate([one.run_index + offset for one, offset in zip(every, offsets, strict=False)])
    rows = np.concatenate([one.rows for one in every])
    tried = whole_numbers(selection.column("attempt"))[rows]
    attempts = np.unique(tried) if tried.any() else np.zeros(1, dtype=np.int64)

    def key(run: Ints, task: Ints, attempt: Ints) -> Ints:
        place = np.searchsorted(attempts, attempt).clip(max=attempts.size - 1)
        known = ((run | task) >= 0) & (attempts[place] == attempt)
        return np.where(known, (run * attempts.size + place) * names.len() + task, -1)

    place_of = finder(key(run, codes[rows].astype(np.int64), tried))
    kinds = {"run_key": pl.Enum(runs), "task": pl.Enum(names)}

    def places(heads: pl.DataFrame) -> Ints:
        run, task = (
            whole_numbers(heads[name].cast(kinds[name], strict=False).to_physical()) for name in kinds
        )
        return place_of(key(run, task, whole_numbers(heads["attempt"])))

    return places


def _merged(rows: pl.DataFrame, first: Flags) -> pl.DataFrame:
    """Sorted, with each row that only continues another folded into it."""
    episode, rank = rows["episode"].to_numpy(), rows["rank"].to_numpy()
    if ((episode[1:] < episode[:-1]) | ((episode[1:] == episode[:-1]) & (rank[1:] < rank[:-1]))).any():
        rows = rows_of(rows, np.lexsort((rank, episode)))
        episode, rank = rows["episode"].to_numpy(), rows["rank"].to_numpy()
    order = np.argsort(rank, kind="stable")
    same = [rank, rows["memory_id"].to_physical().fill_null(2**32 - 1).to_numpy()]
    if rows["shown"].count():
        same.append(rows["shown"].fill_null(np.nan).to_numpy().view(np.int64))
    times = rows["times"].to_numpy()
    fresh = opens(*(column[order] for column in same))
    alike = np.flatnonzero(~fresh)
    row, before = order[alike], order[alike - 1]
    fresh[alike] = (episode[before] + times[before] != episode[row]) | first[episode[row]]
    if fresh.all():
        return rows
    total = np.zeros(rows.height, dtype=np.int32)
    total[order[fresh]] = np.add.reduceat(times[order], np.flatnonzero(fresh), dtype=np.int32)
    return rows_of(beside(rows, narrow("times", total)), np.flatnonzero(total))
