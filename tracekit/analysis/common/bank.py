"""A suite's memories and their retrievals, as two frames. Null always means "the logs do not say".

A memory is *trusted* when the reward shown with it passes, and *wrong* when its source episode failed.
A retrieval sees the memory as it stood before that episode: never a later update or a later attempt.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.analysis.common.bank_events import events, run_index, timeline
from tracekit.analysis.common.suite import Suite
from tracekit.core import wording


@dataclass(frozen=True, eq=False)
class Bank:
    """Get one from `bank(suite)`.

    All three frames have `run_index` (into `suite.runs`), `run_key`, `arm`, `memory_id`, `memory` (a number
    for the pair, null for an unknown id), `trusted`, `wrong`, `reward`, and the source's `source` (an index
    into `suite.whole`'s episodes), `source_task`, `source_attempt`, `source_truth`, `source_self_grade` and
    `source_weight`. `reward` is the first known of: shown, stored, the source's self-grade.

    `memories` has one row for each memory as it last stood, deleted or not, with `born` and `deleted`
    (positions; `born_clock` and `deleted_clock` order them across attempts), `alive`, `is_episode`, `score`
    (the stored reward) and `retrievals` (a count over the whole suite).

    `retrievals` has one row for each memory shown to an episode, with `episode` (an index like `source`),
    `task`, `attempt`, `position`, `rank`, `shown` and `link`: "known"; "unknown" (the id names nothing);
    "early" (before the memory was written); "deleted" (after it was deleted).

    `events` has one row for each add, update or delete (`op`, `position`), by memory and then in time, with
    the state after it. Events and retrievals have a `clock` (see `bank_events`).

    A slice keeps its own episodes' retrievals, and the memories that came from those episodes or from runs
    that lie wholly in it.
    """

    suite: Suite
    memories: pl.DataFrame
    retrievals: pl.DataFrame
    events: pl.DataFrame

    @cached_property
    def texts(self) -> pl.Series:
        """The latest text of each row of `memories`; null for an episode. Read only when asked for."""
        logged = self.suite.whole.table("memories", "text")["text"]
        written = self.events.select("memory", "op", text=pl.lit(logged).gather(pl.col("row")))
        # A delete may quote the text that it removes, or say why: it counts only if nothing else does.
        latest = (
            written.drop_nulls("text")
            .sort(pl.col("op") != "delete", maintain_order=True)
            .unique("memory", keep="last")
        )
        return self.memories.select("memory").join(latest, on="memory", how="left", maintain_order="left")[
            "text"
        ]

    def unlinked(self, arm: str) -> str | None:
        """A sentence on the arm's retrievals that match no memory of their time, if it has any."""
        mine = self.retrievals.filter(arm=arm)
        faults = {
            "unknown": "an id that is no memory and no earlier task of the run",
            "early": "a memory that was not yet written",
            "deleted": "a memory that was already deleted",
        }
        parts = []
        for link, fault in faults.items():
            if (ids := mine.filter(link=link)["memory_id"]).len():
                shown = wording.names(ids.drop_nulls().unique().sort(), 3)
                parts.append(f"{ids.len():,} {'names' if ids.len() == 1 else 'name'} {fault} ({shown})")
        total = wording.count(mine.height, "retrieval")
        return f'Of the {total} of "{arm}", {"; ".join(parts)}.' if parts else None


def bank(suite: Suite) -> Bank:
    """The bank of a suite or slice, built once and kept with it."""
    kept = vars(suite)
    if "bank" not in kept:
        kept["bank"] = _build(suite) if suite.parent is None else _sliced(bank(suite.parent), suite)
    built: Bank = kept["bank"]
    return built


def has_bank(suite: Suite) -> bool:
    """Whether any memory or retrieval is logged. Much cheaper than building an empty bank."""
    return any(suite.whole.table(name, "memory_id").height for name in ("memories", "retrievals"))


def _build(suite: Suite) -> Bank:
    episodes = timeline(suite)
    key = ("run_index", "task", "attempt")
    asked = (
        suite.table("retrievals", "rank", "memory_id", "score")
        .with_columns(run_index=run_index(suite))
        .drop("run_key")
        .rename({"score": "shown"})
        .join(episodes.select(*key, "episode", "position", "clock"), on=key)
        .sort("episode", "rank", "memory_id")
    )
    history = events(suite, episodes, asked)
    retrievals = _linked(asked, history, episodes["clock"])
    memories = _latest(history, retrievals)

    rewards = pl.concat([history["score"], retrievals["shown"]])
    on_unit_scale = rewards.is_between(0, 1).all() and suite.unit_scale("self_grade")
    mark = suite.options.pass_mark.get("self_grade", 0.5 if on_unit_scale else None)
    return Bank(
        suite,
        _judged(suite, memories, ("last_shown", "score"), mark).drop("last_shown"),
        _judged(suite, retrievals, ("shown", "score"), mark),
        _judged(suite, history.drop("first"), ("score",), mark),
    )


def _linked(asked: pl.DataFrame, history: pl.DataFrame, clocks: pl.Series) -> pl.DataFrame:
    """Each retrieval with the state that its memory was in."""
    state = ("source_task", "source", "score")
    kept = history.filter(pl.col("op") != "delete")
    if not (history["clock"].has_nulls() or asked["clock"].has_nulls()):
        kept = kept.clear()
    # Where the time of an event or a retrieval is unknown, only what never changed can be relied on.
    constant = kept.group_by("memory").agg(
        pl.when(pl.col(name).n_unique() == 1).then(pl.col(name).first()).alias(f"any_{name}")
        for name in state
    )
    known = (
        history.group_by("memory")
        .agg(pl.col("run_index", "memory_id", "is_episode").first(), timed=pl.col("clock").null_count() == 0)
        .join(constant, on="memory", how="left")
    )
    rows = asked.join(known, on=("run_index", "memory_id"), how="left", maintain_order="left")
    timed = (pl.col("timed") & pl.col("clock").is_not_null()).fill_null(False)
    event = pl.lit(_last_before(history, rows))

    def then(name: str) -> pl.Expr:
        return pl.lit(history[name]).gather(event)

    rows = rows.with_columns(
        *(pl.when(timed).then(then(name)).otherwise(f"any_{name}").alias(name) for name in state),
        op=pl.when(timed).then(then("op")),
    )
    source_clock = pl.lit(clocks).gather(pl.col("source"))
    ahead = (source_clock >= pl.col("clock")) | (pl.col("source") == pl.col("episode"))
    early = (timed & pl.col("op").is_null()) | ahead.fill_null(False)
    unknown = pl.col("memory").is_null() | (early & pl.col("is_episode"))
    link = pl.when(unknown).then(pl.lit("unknown")).when(early).then(pl.lit("early"))
    return rows.select(
        *asked.columns,
        pl.when(~unknown).then("memory").alias("memory"),
        *(pl.when(~early).then(name).alias(name) for name in state),
        link=link.when(pl.col("op") == "delete").then(pl.lit("deleted")).otherwise(pl.lit("known")),
    )


def _last_before(history: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """For each retrieval, the row of its memory's last event at an earlier time."""
    times = history["clock"].drop_nulls().unique().sort().to_numpy()

    def stamp(frame: pl.DataFrame) -> np.ndarray:
        tick = np.searchsorted(times, frame["clock"].fill_null(0).to_numpy())
        return np.asarray(frame["memory"].fill_null(-1).to_numpy() * (times.size + 1) + tick)

    if history.is_empty():
        return pl.repeat(None, rows.height, dtype=pl.Int64, eager=True)
    # The running maximum keeps the stamps sorted across memories whose events cannot be placed.
    found = np.searchsorted(np.maximum.accumulate(stamp(history)), stamp(rows)) - 1
    same = (found >= 0) & (history["memory"].to_numpy()[found] == rows["memory"].fill_null(-1).to_numpy())
    return pl.Series(found).set(pl.Series(~same), None)


def _latest(history: pl.DataFrame, retrievals: pl.DataFrame) -> pl.DataFrame:
    last = history.filter(pl.col("first").shift(-1, fill_value=True))
    # A reward shown with an earlier version of the memory says nothing of this one.
    current = pl.all_horizontal(
        pl.col(name).eq_missing(last[name].gather(retrievals["memory"])) for name in ("source", "score")
    )
    uses = (
        retrievals.select("memory", shown=pl.when(current).then("shown"))
        .group_by("memory")
        .agg(retrievals=pl.len().cast(pl.Int64), last_shown=pl.col("shown").drop_nulls().last())
    )
    gone = pl.col("op") == "delete"
    born = history.filter("first").select(pl.when(~gone).then(pl.col("position", "clock")))
    return (
        last.select(
            *("memory", "run_index", "memory_id", "is_episode", "source_task", "source", "score"),
            born=born["position"],
            born_clock=born["clock"],
            deleted_clock=pl.when(gone).then("clock"),
            deleted=pl.when(gone).then("position"),
            alive=~gone,
        )
        .join(uses, on="memory", how="left", maintain_order="left")
        .with_columns(pl.col("retrievals").fill_null(0))
    )


def _judged(suite: Suite, frame: pl.DataFrame, rewards: tuple[str, ...], mark: float | None) -> pl.DataFrame:
    """Add the run's names, the source's scores, `reward`, `trusted` and `wrong`."""
    sourced = frame.with_columns(
        *(suite.runs[name].gather(frame["run_index"]) for name in ("run_key", "arm")),
        *(
            suite.column(name).gather(frame["source"]).alias(f"source_{name}")
            for name in ("attempt", "truth", "self_grade", "weight")
        ),
    ).with_columns(reward=pl.coalesce(*rewards, "source_self_grade"))
    return sourced.with_columns(
        trusted=pl.col("reward") >= pl.lit(mark, pl.Float64),
        wrong=pl.col("source_truth") < pl.lit(suite.pass_mark(), pl.Float64),
    )


def _sliced(whole: Bank, suite: Suite) -> Bank:
    inside = pl.Series(np.isin(suite.whole.rows, suite.rows))
    sizes = (np.bincount(part.run_index, minlength=suite.runs.height) for part in (suite, suite.whole))
    mine, everyone = sizes
    entire = pl.lit(pl.Series((mine == everyone) & (mine > 0))).gather(pl.col("run_index"))
    memories = whole.memories.filter(entire | pl.lit(inside).gather(pl.col("source")))
    return replace(
        whole,
        suite=suite,
        memories=memories,
        retrievals=whole.retrievals.filter(inside.gather(whole.retrievals["episode"])),
        events=whole.events.join(memories, on="memory", how="semi", maintain_order="left"),
    )
