"""The pass rate of the episodes that retrieved each memory. It describes; it does not blame."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tracekit.analysis.bank.stretches import Stretches
from tracekit.analysis.common.keys import Flags, beside, places, rows_of, sums, taken, without
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.scoring.copies import counted
from tracekit.analysis.common.scoring.missing import truths
from tracekit.analysis.common.scoring.scores import NEEDS_MARK
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.memory.context import MEMORY_KEY, Context
from tracekit.stats.inference.estimate import Floats, Ints
from tracekit.stats.inference.wilson import wilson

METRICS = ("worth",)

_METHOD = "pass rate when retrieved, over tasks; Wilson interval; confounded by task difficulty"
_NEEDS_USE = "episodes with a `truth` and, in `retrieved`, the ids of known memories"
# A row of `estimates` for each of a million memories would swamp every output. The table has them all.
_MOST_ESTIMATES = 10_000


def write(context: Context, out: Output) -> None:
    """`worth` for each memory that a scored episode retrieved."""
    if context.suite.pass_mark() is None:
        out.skip(METRICS, NEEDS_MARK)
        return
    (rates, runs), memories = _worth(context), context.whole.bank.memories
    # Names take most of its room, so they wait until no other analysis is at work.
    out.once_corrected(lambda: out.table("memory_worth", _listing(context, rates, runs)))
    for arm in context.arms:
        mine = taken(memories["arm"] == arm, rates["key"]).arg_true()
        if mine.is_empty():
            out.skip(METRICS, _NEEDS_USE, arm=arm)
        elif mine.len() > _MOST_ESTIMATES:
            rest = f"only the {_MOST_ESTIMATES:,} most retrieved of {mine.len():,} memories are estimates"
            out.skip(METRICS, f'a look at `result.tables["memory_worth"]`: {rest}', arm=arm)
        first = rows_of(rates, mine.head(_MOST_ESTIMATES))
        run, name = rows_of(memories["run_index", "name"], first["key"])
        estimates = without(context.named(beside(first, run, name.alias("subject"))), "key", "run_index")
        out.estimates(estimates.with_columns(metric=pl.lit("worth"), method=pl.lit(_METHOD)))


class _Outcomes(NamedTuple):
    """For each episode of the whole suite. Only the `scored` ones count: the stream's, with a truth."""

    scored: Flags
    # These are 0 for the others.
    weight: Floats
    passes: Floats


def _outcomes(context: Context) -> _Outcomes:
    suite = context.suite.whole
    truth, weight = truths(suite), suite.weights
    scored = ~np.isnan(truth) & suite.in_stream & (weight > 0) & context.suite.inside & counted(suite)
    return _Outcomes(scored, weight * scored, weight * (scored & (suite.passes(truth) == 1)))


def _rates(suite: Suite, outcomes: _Outcomes, key: Ints, met: Stretches) -> pl.DataFrame:
    """For each `key`, the mean of its task means. Its interval is for Kish's effective number of units."""
    least = key[0] if key.size else 0
    pooled = suite.clusters is not None or suite.numbers("attempt").any()
    totals = (_by_task if pooled else _by_episode)(suite, outcomes, key - least, met)
    keys = np.flatnonzero(totals[0])
    tasks, total, passes, squares = (one[keys] for one in totals)
    value = (passes / total).round(12)
    low, high = wilson(value, (total**2 / squares).round(9))
    key = (keys + least).astype(np.uint32)
    return pl.DataFrame({"key": key, "n": tasks.astype(np.int64), "value": value, "low": low, "high": high})


def _by_episode(suite: Suite, outcomes: _Outcomes, key: Ints, met: Stretches) -> list[Floats]:
    """Each key's number of tasks, their weight, that of the passes, and the sum of squared weights."""
    span = slice(met.first.min(), met.last.max() + 1) if key.size else slice(0, 0)
    scored, weight, passes = (one[span] for one in outcomes)
    met = Stretches(met.first - span.start, met.times)
    return [sums(key, met.sums(values)) for values in (scored * 1.0, weight, passes, weight**2)]


def _by_task(suite: Suite, outcomes: _Outcomes, key: Ints, met: Stretches) -> list[Floats]:
    """The same, where episodes are not independent."""
    key, episode = np.repeat(key, met.times), met.episodes()
    kept = outcomes.scored[episode]
    key, episode = key[kept], episode[kept]
    weight, passes = outcomes.weight[episode], outcomes.passes[episode]
    if suite.numbers("attempt").any():
        # Retries of a task are one observation, not several.
        first, cell = _cells(key, suite.task_index[episode])
        weight, passes = (np.bincount(cell, values) / np.bincount(cell) for values in (weight, passes))
        key, episode = key[first], episode[first]
    tasks = np.bincount(key).astype(np.float64)
    if suite.clusters is not None:
        first, cell = _cells(key, suite.clusters[suite.task_index[episode]])
        key, (weight, passes) = key[first], (sums(cell, values) for values in (weight, passes))
    return [tasks, *(sums(key, values) for values in (weight, passes, weight**2))]


def _cells(key: Ints, group: Ints) -> tuple[Ints, Ints]:
    """The first row of each distinct pair, and each row's pair."""
    return np.unique(key * (group.max(initial=0) + 1) + group, return_index=True, return_inverse=True)[1:]


def _worth(context: Context) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rates of the memories, the most retrieved first, and those of the runs."""
    suite, bank, outcomes = context.suite.whole, context.bank, _outcomes(context)
    # The whole suite's memories are numbered by their row.
    numbers, sizes = context.whole.bank.memories["memory"].to_numpy(), np.bincount(suite.run_index)
    rates = pl.concat(_rates(suite, outcomes, *bank.met(rows, numbers)) for rows in bank.pieces())
    present = np.flatnonzero(sizes)
    return (
        rows_of(rates, np.argsort(-rates["n"].to_numpy(), kind="stable")),
        _rates(suite, outcomes, present, Stretches(np.cumsum(sizes) - sizes, sizes)[present]),
    )


def _listing(context: Context, rates: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    names = rows_of(context.whole.bank.memories["run_index", "owner", "memory_id"], rates["key"])
    of_run = taken(runs["value"], places(runs["key"].to_numpy(), names["run_index"].to_numpy()))
    rows = context.named(beside(rates, *names, of_run.alias("run_pass_rate")))
    return rows[*MEMORY_KEY, "value", "low", "high", "n", "run_pass_rate"]
