"""The pass rate of the episodes that retrieved each memory. It describes; it does not blame."""

import numpy as np
import polars as pl

from tracekit.analysis.common.output import Output
from tracekit.analysis.common.scores import NEEDS_MARK
from tracekit.analysis.memory.context import Context
from tracekit.stats.wilson import wilson

METRICS = ("worth",)

_METHOD = "pass rate when retrieved, over tasks; Wilson interval; confounded by task difficulty"
_NEEDS_USE = "episodes with a `truth` and, in `retrieved`, the ids of known memories"
# A row of `estimates` for each of a million memories would swamp every output. The table has them all.
_MOST_ESTIMATES = 10_000


def write(context: Context, out: Output) -> None:
    """`worth` for each memory that a scored episode retrieved."""
    mark = context.suite.pass_mark()
    if mark is None:
        out.skip(METRICS, NEEDS_MARK)
        return
    rows = _worth(context, _outcomes(context, mark))
    out.table("memory_worth", rows)
    for arm in context.arms:
        mine = rows.filter(arm=arm)
        if mine.is_empty():
            out.skip(METRICS, _NEEDS_USE, arm=arm)
        elif mine.height > _MOST_ESTIMATES:
            rest = f"only the {_MOST_ESTIMATES:,} most retrieved of {mine.height:,} memories are estimates"
            out.skip(METRICS, f'a look at `result.tables["memory_worth"]`: {rest}', arm=arm)
        estimates = mine.head(_MOST_ESTIMATES).rename({"memory_id": "subject"}).drop("run_pass_rate")
        out.estimates(estimates.with_columns(metric=pl.lit("worth"), method=pl.lit(_METHOD)))


def _outcomes(context: Context, mark: float) -> pl.DataFrame:
    """The scored episodes of the stream. `unit` is the task, or with `cluster` its group."""
    suite = context.suite.whole
    truth, weight = suite.numbers("truth"), np.nan_to_num(suite.numbers("weight"), nan=1.0)
    # Where truth was labelled on a sample, an episode with no label did not go missing.
    sampled = np.bincount(suite.run_index, weight != 1, suite.runs.height) > 0
    if suite.options.missing == "fail":
        fill = suite.options.missing_value
        truth = np.where(
            np.isnan(truth) & ~sampled[suite.run_index], -np.inf if fill is None else fill, truth
        )
    scored = ~np.isnan(truth) & suite.in_stream & (weight > 0)
    if context.suite is not suite:
        scored &= np.isin(suite.rows, context.suite.rows)
    columns = {
        "episode": np.arange(truth.size),
        "run_index": suite.run_index,
        "task": suite.task_index,
        "unit": suite.task_index if suite.clusters is None else suite.clusters[suite.task_index],
        "passed": (truth >= mark).astype(np.float64),
        "weight": weight,
    }
    return pl.DataFrame(columns).filter(scored)


def _rates(outcomes: pl.DataFrame, key: str) -> pl.DataFrame:
    """For each `key`, the mean of its task means, and Kish's effective number of independent units."""
    weight, passed = pl.col("weight"), pl.col("passed")
    units = outcomes.lazy().select(key, "task", "unit", "passed", "weight", n=pl.lit(1, pl.Int64))
    # Retries of a task are one observation, not several.
    units = units.group_by(key, "task").agg(
        pl.col("unit", "n").first(), weight.mean(), passed=(passed * weight).mean()
    )
    if (outcomes["unit"] != outcomes["task"]).any():
        units = units.group_by(key, "unit").agg(pl.col("n", "weight", "passed").sum())
    sums = units.group_by(key).agg(pl.col("n", "weight", "passed").sum(), squares=(weight**2).sum())
    # Rounding hides the order in which threads happened to add the terms.
    rate, size = (passed / weight).round(12), (weight**2 / pl.col("squares")).round(9)
    return sums.select(key, "n", value=rate, size=size).collect()


def _worth(context: Context, outcomes: pl.DataFrame) -> pl.DataFrame:
    shown = context.bank.retrievals.filter(pl.col("link") != "early").select("memory", "episode")
    rates = _rates(shown.drop_nulls().unique().join(outcomes, on="episode"), "memory")
    rates = rates.sort(-pl.col("n"), "memory")
    low, high = wilson(rates["value"].to_numpy(), rates["size"].to_numpy())
    # The whole suite's memories are numbered by their row.
    names = context.whole.bank.memories.select("run_index", "memory_id")[rates["memory"]]
    runs = _rates(outcomes, "run_index").select("run_index", run_pass_rate="value")
    rows = context.named(rates.with_columns(*names, low=low, high=high))
    return rows.join(runs, on="run_index", how="left", maintain_order="left").select(
        "arm", "order", "run", "memory_id", "value", "low", "high", "n", "run_pass_rate"
    )
