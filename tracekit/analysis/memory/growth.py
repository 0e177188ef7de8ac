"""How large each bank is, and how it got there."""

import numpy as np
import polars as pl

from tracekit.analysis.common.bank_events import timeline
from tracekit.analysis.common.output import Output
from tracekit.analysis.memory.context import NEEDS_MEMORIES, Context
from tracekit.stats.estimate import Estimate

METRICS = ("bank_size", "growth")

_POINTS = 200
_NEEDS_EPISODES = "the episodes of the runs that wrote the memories"
_NEEDS_POSITIONS = "`position` on every memory row (and `attempt`, where positions start again with each)"


def write(context: Context, out: Output) -> None:
    """A bank belongs to a whole run, so slices have none of this."""
    if context.suite.by is not None:
        return
    episodes = timeline(context.suite).filter("in_stream")
    lengths = episodes.group_by("run_index").agg(episodes=pl.len(), end=pl.col("clock").max())
    runs = (
        context.bank.memories.group_by("run_index")
        .agg(written=pl.len(), held=pl.col("alive").sum())
        .join(lengths, on="run_index", how="left")
        .sort("run_index")
    )
    runs = context.named(runs)
    out.table("memory_banks", runs.select("arm", "order", "run", "episodes", "written", "held"))
    changes = _changes(context)
    for arm in context.arms:
        mine = runs.filter(arm=arm)
        if mine.is_empty():
            out.skip(METRICS, NEEDS_MEMORIES, arm=arm)
            continue
        _mean(out, "bank_size", arm, mine["held"], "memories held at the end")
        if (rates := (mine["held"] / mine["episodes"]).drop_nulls()).len():
            _mean(out, "growth", arm, rates, "memories held at the end per logged episode")
        else:
            out.skip("growth", _NEEDS_EPISODES, arm=arm)
        _curve(out, arm, mine, changes.filter(arm=arm))


def _mean(out: Output, metric: str, arm: str, by_run: pl.Series, what: str) -> None:
    values = by_run.cast(pl.Float64).to_numpy()
    se = float(values.std(ddof=1) / np.sqrt(values.size)) if np.ptp(values) else 0.0
    mean = Estimate.from_se(float(values.mean()), se, values.size - 1).untested().clipped(0, np.inf)
    out.estimate(metric, mean, n=values.size, method=f"{what}; mean over runs, t interval", arm=arm)


def _changes(context: Context) -> pl.DataFrame:
    """Each `step` in a bank's size and its `clock`.

    A memory with no position counts from just before its first retrieval, by when it must have existed,
    and has a null clock if it has none. Such steps are not `exact`: they give a floor.
    """
    bank = context.bank
    unplaced = bank.events.filter(pl.col("clock").is_null()).select("memory").unique()
    held = (pl.col("op") != "delete").cast(pl.Int64)
    before = pl.when(pl.col("memory") == pl.col("memory").shift()).then(held.shift()).otherwise(0)
    placed = bank.events.join(unplaced, on="memory", how="anti", maintain_order="left").select(
        "arm", "run_index", "clock", step=held - before, exact=True
    )
    first_use = bank.retrievals.join(unplaced, on="memory").group_by("memory").agg(pl.col("clock").min() - 1)
    floor = (
        bank.memories.join(unplaced, on="memory")
        .join(first_use, on="memory", how="left")
        .select("arm", "run_index", "clock", step=pl.col("alive").cast(pl.Int64), exact=False)
    )
    return pl.concat([placed, floor])


def _curve(out: Output, arm: str, runs: pl.DataFrame, changes: pl.DataFrame) -> None:
    exact = bool(changes["exact"].all())
    if not exact:
        out.skip("growth_curve", _NEEDS_POSITIONS, arm=arm)
    changes = changes.drop_nulls("clock").sort("clock")
    if changes.is_empty():
        return
    ends = dict(runs.select("run_index", "end").drop_nulls().iter_rows())
    first, last = changes["clock"][0], max([changes["clock"][-1], *ends.values()])
    grid = np.unique(np.linspace(first, last, _POINTS).round().astype(np.int64))
    sizes = []
    for run in changes.partition_by("run_index"):
        clock, steps = run["clock"].to_numpy(), run["step"].to_numpy()
        size = np.append(0, np.cumsum(steps))[np.searchsorted(clock, grid, side="right")]
        going = grid <= max(clock[-1], ends.get(run["run_index"][0], clock[-1]))
        sizes.append(pl.DataFrame({"position": grid[going], "size": size[going]}))
    size_now = pl.col("size")
    curve = (
        pl.concat(sizes)
        .group_by("position")
        .agg(value=size_now.mean(), least=size_now.min(), most=size_now.max(), runs=pl.len())
        .sort("position")
    )
    out.table("memory_growth", curve.select(pl.lit(arm).alias("arm"), pl.all(), exact=exact))
