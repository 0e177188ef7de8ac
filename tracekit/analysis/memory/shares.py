"""The flagged share of an arm's memories and of its retrievals, overall and along the stream."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tracekit.analysis.memory.context import Context
from tracekit.stats import ratio
from tracekit.stats.estimate import Estimate, Floats, Ints
from tracekit.stats.ranks import midranks

_WINDOWS, _LEAST_IN_WINDOW = 6, 40


@dataclass(frozen=True, eq=False)
class Tally:
    """Observations, each a memory or an episode's retrievals: how many were `checked` and `flagged`."""

    flagged: Floats
    checked: Floats
    sample: ratio.Sample
    values: Floats
    position: Floats

    @cached_property
    def share(self) -> Estimate:
        """The flagged share."""
        return ratio.share(self.values, self.sample)

    def curve(self) -> pl.DataFrame:
        """The share in windows of about equally many observations. Empty if fewer than two fill."""
        placed = np.flatnonzero(~np.isnan(self.position))
        count = min(placed.size // _LEAST_IN_WINDOW, _WINDOWS)
        rows = []
        if count > 1:
            window = np.full(self.position.size, -1)
            window[placed] = midranks(self.position[placed]) * count
            for inside in (window == number for number in range(count)):
                if inside.any():
                    share = ratio.share(self.values[inside], self.sample.where(inside))
                    middle = self.position[inside].mean()
                    rows.append((middle, share.value, share.low, share.high, int(self.checked[inside].sum())))
        schema = {**dict.fromkeys(("position", "value", "low", "high"), pl.Float64), "n": pl.Int64}
        return pl.DataFrame(rows if len(rows) > 1 else [], schema, orient="row")


def of_memories(context: Context, rows: pl.DataFrame, hit: pl.Expr, weighted: bool = False) -> Tally | None:
    """Rows of `bank.memories`. `hit` is null for one that was not checked."""
    rows = _judged(rows, hit, weighted, "run_index", "source", "born")
    if rows.is_empty():
        return None
    # Memories of one task tend to share their faults. One with no source stands alone in its run.
    suite = context.suite.whole
    unit = pl.lit(pl.Series(_units(context, suite.task_index))).gather(pl.col("source"))
    alone = unit.max().fill_null(0) + pl.col("source").is_null().cum_sum().over("run_index")
    units = rows.select(unit.fill_null(alone).cast(pl.Int64)).to_series().to_numpy()
    hits, weights, born = (rows[name].cast(pl.Float64).to_numpy() for name in ("hit", "weight", "born"))
    sample = ratio.Sample(weights, rows["run_index"].to_numpy(), units, units)
    return Tally(hits, np.ones(hits.size), sample, hits, born)


def of_retrievals(context: Context, rows: pl.DataFrame, hit: pl.Expr, weighted: bool = False) -> Tally | None:
    """Rows of `bank.retrievals`, summed for each episode."""
    rows = _judged(rows, hit, weighted, "episode")
    if rows.is_empty():
        return None
    episode, hits, weights = (rows[name].to_numpy() for name in ("episode", "hit", "weight"))
    met = np.flatnonzero(np.bincount(episode))
    flagged, checked, hit_weight, weight = (
        np.bincount(episode, values)[met].astype(np.float64)
        for values in (hits, None, hits * weights, weights)
    )
    suite = context.suite.whole
    tasks = suite.task_index[met]
    sample = ratio.Sample(weight, suite.run_index[met], tasks, _units(context, tasks))
    position = np.where(suite.in_stream[met], suite.numbers("position")[met], np.nan)
    return Tally(flagged, checked, sample, hit_weight / weight, position)


def _judged(rows: pl.DataFrame, hit: pl.Expr, weighted: bool, *columns: str) -> pl.DataFrame:
    weight = pl.col("source_weight").fill_null(1.0) if weighted else pl.lit(1.0)
    judged = rows.select(*columns, hit=hit, weight=weight)
    return judged.filter(pl.col("hit").is_not_null(), pl.col("weight") > 0)


def _units(context: Context, tasks: Ints) -> Ints:
    clusters = context.suite.clusters
    return tasks if clusters is None else clusters[tasks]
