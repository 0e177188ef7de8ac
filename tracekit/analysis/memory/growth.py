"""How large each bank is, and how it got there."""

from functools import partial

import numpy as np
import polars as pl

from tracekit.analysis.bank.events import timeline
from tracekit.analysis.bank.history import versions
from tracekit.analysis.common.deployment import dated
from tracekit.analysis.common.keys import (
    Flags,
    beside,
    distinct,
    known,
    places,
    ranks,
    rows_of,
    taken,
    whole_numbers,
)
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.memory.context import NEEDS_MEMORIES, Context
from tracekit.stats.inference.estimate import Estimate, Floats

METRICS = ("bank_size", "growth", "churn", "never_used_share")

_POINTS = 200
_NEEDS_EPISODES = "the episodes of the runs that wrote the memories"
_NEEDS_POSITIONS = "`position` on every memory row (and `attempt`, where positions start again with each)"


def write(context: Context, out: Output) -> None:
    """A bank belongs to a whole run, so slices have none of this."""
    if context.suite.by is not None:
        return
    suite = context.suite
    runs = _banks(context)
    listed = ("arm", "order", "run", "owner", "episodes", "written", "held", "changed", "unused")
    out.table("memory_banks", runs[listed])
    counted, changes = runs.filter(~context.copied_runs[runs["run_index"].to_numpy()]), _changes(context)
    for arm in context.arms:
        mine = context.bank.of_arm(counted, arm)
        if mine.is_empty():
            out.skip(METRICS, NEEDS_MEMORIES, arm=arm)
            continue
        own = changes.filter(arm=arm)
        mean = partial(_mean, out, arm, "owners' banks" if mine["owner"].count() else "runs")
        mean("bank_size", _numbers(mine["held"]), "memories held at the end")
        if (rates := _numbers(mine["held"] / mine["episodes"])).size:
            mean("growth", rates, "memories held at the end per logged episode")
        else:
            out.skip("growth", _NEEDS_EPISODES, arm=arm)
        # A bank that was saved once, at the end, looks as if nothing in it had ever changed.
        if mine["changed"].sum() or own["exact"].any():
            churn = _numbers(mine["changed"] / mine["written"])
            mean("churn", churn, "share of memories reworded or deleted", 1)
        else:
            out.skip("churn", _NEEDS_POSITIONS, arm=arm)
        if (unused := _numbers(mine["unused"] / mine["written"])).size:
            mean("never_used_share", unused, "share of memories that no episode retrieved", 1)
        else:
            out.skip("never_used_share", "`retrieved` on each episode", arm=arm)
        _curve(suite, out, arm, mine, own)


def _banks(context: Context) -> pl.DataFrame:
    """A row for each bank, with its counts of memories, its `episodes` and the `end` of its run."""
    suite, memories = context.suite, context.bank.memories
    bank = ranks(memories["bank"].to_numpy())
    member = np.zeros(bank.max(initial=-1) + 1, dtype=np.int64)
    member[bank] = np.arange(bank.size)
    banks = rows_of(memories["run_index", "owner"], member)
    run = banks["run_index"].to_numpy()

    def counted(name: str, flags: Flags) -> pl.Series:
        return pl.Series(name, np.bincount(bank[flags], minlength=member.size), pl.UInt32)

    def of_run(name: str, values: Floats, dtype: type[pl.DataType]) -> pl.Series:
        return pl.Series(name, values[run], nan_to_null=True).cast(dtype)

    stream, ends = suite.run_index[suite.in_stream], np.full(suite.runs.height, np.nan)
    np.fmax.at(ends, stream, timeline(suite)["clock"].cast(pl.Float64).to_numpy()[suite.in_stream])
    lengths = np.bincount(stream, minlength=ends.size)
    # A run that does not log its retrievals has not shown that a memory went unused.
    logging = np.bincount(suite.run_index, ~np.isnan(suite.numbers("retrieved_count")), ends.size) > 0
    banks = beside(
        banks,
        counted("written", np.ones(bank.size, dtype=bool)),
        counted("held", memories["alive"].to_numpy()),
        counted("changed", _changed(context)),
        counted("unused", memories["retrievals"].to_numpy() == 0).set(pl.Series(~logging[run]), None),
        of_run("episodes", np.where(lengths, lengths, np.nan), pl.UInt32),
        of_run("end", ends, pl.Int64),
    )
    if banks["owner"].count():
        owners = pl.DataFrame({"run_index": stream, "owner": suite.column("owner").filter(suite.in_stream)})
        own = owners.group_by("run_index", "owner").len("own")
        banks = banks.join(own, on=["run_index", "owner"], how="left", maintain_order="left").with_columns(
            episodes=pl.when(pl.col("owner").is_null()).then("episodes").otherwise("own")
        )
    return context.named(banks)


def _numbers(column: pl.Series) -> Floats:
    values = column.to_numpy().astype(np.float64)
    return np.asarray(values[~np.isnan(values)])


def _mean(
    out: Output, arm: str, over: str, metric: str, values: Floats, what: str, most: float = np.inf
) -> None:
    se = float(values.std(ddof=1) / np.sqrt(values.size)) if np.ptp(values) else 0.0
    mean, doubt = Estimate.from_se(float(values.mean()), se, values.size - 1).untested(), "t interval"
    # Two or three unlike sizes give a t interval that reaches below 0, and says less than they do.
    if mean.low < 0 and most == np.inf:
        mean, doubt = Estimate(mean.value), f"which range from {values.min():g} to {values.max():g}"
    out.estimate(
        metric, mean.clipped(0, most), n=values.size, method=f"{what}; mean over {over}, {doubt}", arm=arm
    )


def _changed(context: Context) -> Flags:
    """Whether each memory was ever deleted or reworded. A new score alone is no change."""
    bank = context.bank
    changed = np.zeros(bank.memories.height, dtype=bool)
    if bank.events.height > changed.size:
        texts = versions(bank).select("memory", "text").drop_nulls()
        same = pl.col("memory") == pl.col("memory").shift()
        changed[texts.filter(same, pl.col("text") != pl.col("text").shift())["memory"].to_numpy()] = True
    changed[bank.events["memory"].filter(bank.events["op"] == "delete").to_numpy()] = True
    return changed


def _changes(context: Context) -> pl.DataFrame:
    """Each `step` in a bank's size and its `clock`.

    A memory with no position counts from just before its first retrieval, by when it must have existed,
    and has a null clock if it has none. Such steps are not `exact`: they give a floor.
    """
    bank = context.bank
    held = (pl.col("op") != "delete").cast(pl.Int64)
    before = pl.when(pl.col("memory") == pl.col("memory").shift()).then(held.shift()).otherwise(0)
    steps = bank.events.select("memory", "arm", "run_index", "clock", step=held - before, exact=True)
    if not steps["clock"].has_nulls():
        return steps
    unplaced = steps.filter(pl.col("clock").is_null()).select("memory").unique()
    placed = steps.join(unplaced, on="memory", how="anti", maintain_order="left").drop("memory")
    # The clock only goes on along a stretch, so its first episode is its earliest.
    clock = taken(timeline(bank.suite)["clock"], bank.retrievals["episode"])
    uses = pl.LazyFrame([bank.retrievals["memory"], clock]).group_by(pl.col("memory").cast(pl.Int64))
    first_use = uses.agg(pl.col("clock").min() - 1).collect(engine="streaming")
    floor = (
        bank.memories.join(unplaced, on="memory")
        .join(first_use, on="memory", how="left")
        .select("arm", "run_index", "clock", step=pl.col("alive").cast(pl.Int64), exact=False)
    )
    return pl.concat([placed, floor])


def _curve(suite: Suite, out: Output, arm: str, runs: pl.DataFrame, changes: pl.DataFrame) -> None:
    exact = bool(changes["exact"].all())
    if not exact:
        out.skip("growth_curve", _NEEDS_POSITIONS, arm=arm)
    if not suite.drawn or not (placed := known(changes["clock"])).any():
        return
    run, clock, step = (whole_numbers(changes[name])[placed] for name in ("run_index", "clock", "step"))
    row = ranks(run)
    ends = np.full(row.max() + 1, clock.min())
    np.maximum.at(ends, row, clock)
    ended, end = (whole_numbers(runs[name])[known(runs["end"])] for name in ("run_index", "end"))
    place = places(distinct(run), ended)
    np.maximum.at(ends, place[place >= 0], end[place >= 0])
    last = max(ends.max(), end.max(initial=ends.max()))
    grid = np.unique(np.linspace(clock.min(), last, _POINTS).round().astype(np.int64))
    # Runs by points. The spare column takes a clock that rounding left beyond the grid.
    cells = row * (grid.size + 1) + np.searchsorted(grid, clock)
    steps = np.bincount(cells, step, ends.size * (grid.size + 1)).reshape(ends.size, -1)[:, :-1]
    going = grid <= ends[:, None]
    sizes, runs_going = steps.cumsum(axis=1).astype(np.int64), going.sum(axis=0, dtype=np.uint32)
    curve = {
        "arm": [arm] * grid.size,
        "position": grid,
        "value": sizes.sum(axis=0, where=going) / np.maximum(runs_going, 1),
        "least": sizes.min(axis=0, where=going, initial=sizes.max()),
        "most": sizes.max(axis=0, where=going, initial=sizes.min()),
        "runs": runs_going,
        "exact": np.full(grid.size, exact),
    }
    out.table("memory_growth", dated(suite, arm, pl.DataFrame(curve).head(int(np.count_nonzero(runs_going)))))
