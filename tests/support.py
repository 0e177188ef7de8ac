"""Helpers that tests of several areas share."""

from pathlib import Path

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
