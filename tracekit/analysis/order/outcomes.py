"""The table behind the map of outcomes: runs by tasks, cut down to what a picture can show."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tracekit.analysis.common.keys import rows_of, taken
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.scoring.scores import Scores
from tracekit.analysis.common.suite import Suite
from tracekit.stats.regression import twoway

_MOST_RUNS = 72
_MOST_COLUMNS = 400


def outcome_map(suite: Suite, out: Output, tables: Mapping[str, Scores]) -> None:
    """Write `order_outcomes`, with tasks from the highest mean score to the lowest.

    Past the limits, each arm keeps evenly spaced runs and a column is the mean of neighbouring tasks.
    """
    usable = [table for table in tables.values() if table.values.size and not table.weighted]
    total = sum(table.runs.size for table in usable)
    if not suite.drawn or not any(table.runs.size > 1 for table in usable):
        return
    each = total if total <= _MOST_RUNS else max(_MOST_RUNS // len(usable), 2)
    runs, blocks = [], []
    for table in usable[: len(usable) if total <= _MOST_RUNS else _MOST_RUNS // each]:
        by_order = np.argsort(np.array(table.orders, dtype=str), kind="stable")
        kept = by_order[np.linspace(0, by_order.size - 1, min(each, by_order.size)).round().astype(int)]
        block = np.full((kept.size, suite.tasks.len()), np.nan)
        block[:, table.tasks] = table.values[kept]
        runs.append(table.runs[kept])
        blocks.append(block)
    values, run = np.concatenate(blocks), np.concatenate(runs)
    means = twoway.column_means(values)
    tasks = np.argsort(-means.round(12), kind="stable")[: np.count_nonzero(~np.isnan(means))]
    starts = np.arange(0, tasks.size, -(-tasks.size // _MOST_COLUMNS))
    seen = ~np.isnan(values[:, tasks])
    counts = np.add.reduceat(seen.astype(np.int64), starts, axis=1)
    sums = np.add.reduceat(np.where(seen, values[:, tasks], 0.0), starts, axis=1)
    row, column = np.nonzero(counts)
    cells = {
        "row": row,
        "rank": starts[column],
        "task": taken(suite.tasks, tasks[starts[column]]),
        "tasks": np.diff(starts, append=tasks.size)[column],
        "value": sums[row, column] / counts[row, column],
    }
    whose = rows_of(suite.runs["arm", "order", "run"], run[row])
    out.table("order_outcomes", whose.hstack(pl.DataFrame(cells)))
