"""Helpers that tests of several areas share."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROOT = Path(__file__).resolve().parents[1]


def shared_data(name):
    """A folder or file of the public logs, which are kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public logs are not at ../shared/data/{name}")
    return path


def matching(frame, **where):
    """The rows with these values; None matches null."""
    return frame.filter(True, *(pl.col(name).eq_missing(value) for name, value in where.items()))


def estimate(result, metric, **where):
    """The one estimate that matches. Unless named, `order`, `run`, `subject` and `by` are null."""
    where = dict.fromkeys(("order", "run", "subject", "by")) | where
    rows = matching(result.estimates, metric=metric, **where)
    assert rows.height == 1, f"{rows.height} rows of {metric} match {where}"
    return rows.row(0, named=True)


def codes(result, **where):
    """The codes of the findings that match."""
    return set(matching(result.findings, **where)["code"])


def episodes_from(table, arm, *, orders=None, **fields):
    """Native rows for a table of runs by tasks. A NaN cell has no row."""
    table = np.asarray(table, dtype=float)
    run, task = np.nonzero(~np.isnan(table))
    frame = pl.DataFrame({"run": run, "task": task, "position": task, "truth": table[run, task]})
    if orders is not None:
        frame = frame.with_columns(order=pl.Series(list(orders)).gather(run))
    constants = {name: pl.lit(value) for name, value in {"arm": arm, **fields}.items()}
    return frame.with_columns(pl.col("run", "task").cast(pl.String), **constants)


def webarena_episodes():
    """Episodes with the pass counts of the WebArena runs. Any such episodes give the same run scores."""
    counts = pl.read_csv(shared_data("webarena-order/run_counts.csv"))
    # Each run lacks other tasks, so that every task of a suite occurs in some run.
    skip = pl.int_range(pl.len()).over("suite") * 7
    rows = counts.with_columns(skip=skip, index=pl.int_ranges("logged")).explode("index")
    task = (pl.col("index") + pl.col("skip")) % pl.col("suite_tasks")
    return rows.select("suite", "arm", "order", "run", task=task, truth=pl.col("index") < pl.col("passed"))
