"""What each memory held after each event, and which episode it came from.

`clock` orders a run's episodes and events. It is the position, except where positions start again with each
attempt: attempts then count as rounds, the one reading that never puts a retry ahead of its time.
A null clock means that the logs do not say when.
"""

import numpy as np
import polars as pl

from tracekit.analysis.common.suite import Suite

_MEMORY = ("run_index", "memory_id")


def run_index(suite: Suite) -> pl.Expr:
    """`run_key` as an index into `suite.runs`."""
    return pl.col("run_key").cast(pl.Enum(suite.runs["run_key"])).to_physical().cast(pl.Int64)


def timeline(suite: Suite) -> pl.DataFrame:
    """The episodes in the suite's own order, with `clock`. `round_length` is 0 unless positions restart."""
    episodes = suite.episodes("task", "attempt", "position").with_columns(
        episode=np.arange(suite.rows.size), run_index=suite.run_index, in_stream=suite.in_stream
    )
    lengths = np.zeros(suite.runs.height, dtype=np.int64)
    position = pl.col("position")
    if (episodes["attempt"] > 0).any():
        placed = episodes.filter("in_stream", position.is_not_null())
        shared = placed.group_by("run_index", "position").agg(pl.col("attempt").n_unique())
        restarting = shared.filter(pl.col("attempt") > 1)["run_index"].to_numpy()
        lengths[restarting] = episodes.select(position.max() - position.min() + 2).item() or 0
    return episodes.with_columns(round_length=lengths[suite.run_index]).with_columns(
        clock=position + pl.col("attempt") * pl.col("round_length")
    )


def events(suite: Suite, episodes: pl.DataFrame, retrievals: pl.DataFrame) -> pl.DataFrame:
    """Logged events and those of episodes that are their own memories, by memory and then in time."""
    logged = _logged(suite, episodes)
    own = _own_episodes(episodes, logged, retrievals)
    starts = (pl.col("run_index") != pl.col("run_index").shift()) | (
        pl.col("memory_id") != pl.col("memory_id").shift()
    )
    ordered = (
        pl.concat([logged, own], how="diagonal_relaxed")
        .sort(*_MEMORY, "when", maintain_order=True)
        .with_columns(first=starts.fill_null(True))
        .with_columns(memory=pl.col("first").cum_sum().cast(pl.Int64) - 1)
    )
    fresh = pl.col("first") | ((pl.col("op") == "add") & (pl.col("op").shift() == "delete"))

    def carried(name: str, stated: str) -> pl.Expr:
        """An event keeps what it does not state from the one before."""
        row = pl.when(fresh | pl.col(stated).is_not_null()).then(pl.int_range(pl.len()))
        return pl.col(name).gather(row.forward_fill())

    return ordered.with_columns(
        carried("score", "score"),
        carried("source_task", "source_task"),
        carried("source", "source_task"),
    ).drop("when")


def _logged(suite: Suite, episodes: pl.DataFrame) -> pl.DataFrame:
    has_attempt = "attempt" in suite.selection.study.scan("memories").collect_schema()
    columns = ("memory_id", "op", "position", "source_task", "score", *["attempt"] * has_attempt)
    attempt = pl.col("attempt").cast(pl.Int64, strict=False) if has_attempt else pl.lit(None, pl.Int64)
    lengths = np.zeros(suite.runs.height, dtype=np.int64)
    lengths[suite.run_index] = episodes["round_length"].to_numpy()
    length = pl.lit(pl.Series(lengths)).gather(pl.col("run_index"))
    logged = (
        suite.table("memories", *columns)
        .with_columns(run_index=run_index(suite), attempt=attempt, op=pl.col("op").fill_null("add"))
        .with_columns(
            row=pl.int_range(pl.len()),
            is_episode=pl.lit(False),
            clock=pl.col("position") + pl.when(length > 0).then(pl.col("attempt") * length).otherwise(0),
        )
        .drop("run_key")
    )
    # A memory with an event that cannot be placed keeps its events in logged order.
    placed = pl.col("clock").is_not_null().all().over(_MEMORY)
    logged = logged.with_columns(when=pl.when(placed).then("clock"))
    return logged.with_columns(source=_sources(logged, episodes)).drop("attempt")


def _sources(logged: pl.DataFrame, episodes: pl.DataFrame) -> pl.Series:
    """The source task's only episode, else its last up to the event. Null where that cannot be told."""
    named = logged.select("run_index", "clock", "attempt", "row", task="source_task").drop_nulls("task")
    sources = pl.repeat(None, logged.height, dtype=pl.Int64, eager=True)
    if named.is_empty():
        return sources
    candidates = named.join(
        episodes.select("run_index", "task", "episode", met="clock", tried="attempt"),
        on=("run_index", "task"),
    )
    fits = pl.coalesce(pl.col("met") <= pl.col("clock"), pl.col("tried") == pl.col("attempt"))
    only = pl.col("row").is_unique()
    found = candidates.filter(only | fits).group_by("row").agg(pl.col("episode").max())
    return sources.scatter(found["row"], found["episode"])


def _own_episodes(episodes: pl.DataFrame, logged: pl.DataFrame, retrievals: pl.DataFrame) -> pl.DataFrame:
    """A retrieved id with no memory row that equals an earlier task of the run is that episode.

    In a run with no memory rows at all, every episode of the stream is then a memory, retrieved or not.
    """
    unlisted = retrievals.join(logged, on=_MEMORY, how="anti")
    own = episodes.with_columns(memory_id="task")
    if unlisted.is_empty():
        own = own.clear()
    last_asked = unlisted.group_by(_MEMORY).agg(asked=pl.col("clock").max(), asker=pl.col("episode").max())
    earlier = (pl.col("clock") < pl.col("asked")).fill_null(pl.col("episode") != pl.col("asker"))
    own = own.join(last_asked, on=_MEMORY, how="left", maintain_order="left")
    named = own.filter(earlier).select(_MEMORY).unique().with_columns(named=True)
    bare = np.setdiff1d(named["run_index"].unique(), logged["run_index"].unique()).astype(np.int64)
    return (
        own.join(named, on=_MEMORY, how="left", maintain_order="left")
        .filter(
            pl.col("named") | (pl.col("in_stream") & pl.col("run_index").is_in(pl.Series(bare).implode()))
        )
        .select(
            *_MEMORY,
            "position",
            "clock",
            when="clock",
            op=pl.when(pl.struct(_MEMORY).is_first_distinct())
            .then(pl.lit("add"))
            .otherwise(pl.lit("update")),
            source_task="task",
            source="episode",
            is_episode=pl.lit(True),
        )
    )
