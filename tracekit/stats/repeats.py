"""What repeats of the same tasks show. Tables hold runs by tasks, with NaN for a missing cell."""

import numpy as np

from tracekit.stats.contrast import Term, level
from tracekit.stats.estimate import Estimate, Floats, Ints


def tally(passes: Floats) -> tuple[Floats, Floats]:
    """For each task, its passes c and its runs n."""
    return np.nansum(passes, axis=0), (~np.isnan(passes)).sum(axis=0).astype(float)


def all_of_k(hits: Floats, runs: Floats, most: int) -> Floats:
    """C(c, k) / C(n, k), in row k − 1, for k up to `most`; NaN where k is above n.

    >>> all_of_k(np.array([2.0]), np.array([4.0]), 2).round(3).ravel().tolist()
    [0.5, 0.167]
    """
    drawn = np.arange(most)[:, None]
    left = np.where(runs > drawn, runs - drawn, np.nan)
    return np.cumprod(np.maximum(hits - drawn, 0) / left, axis=0, dtype=np.float64)


def turned(passed: Floats, runs: Floats) -> Floats:
    """The chance that one run failed a task and another passed it."""
    return passed * (runs - passed) / (runs * (runs - 1))


def mean_share(shares: Floats, clusters: Ints | None = None) -> Estimate:
    """The mean of one share for each task, with an interval over tasks."""
    return level(Term(shares[None]), clusters=clusters, bounds=(0.0, 1.0))


def mean_of_counts(shares: Floats, slopes: Floats, passes: Term, clusters: Ints | None = None) -> Estimate:
    """The mean of a function of each task's passes, with an interval over tasks and runs.

    `slopes` is the function's derivative by the task's pass rate: how much of a run's drift reaches it.
    """
    passed, runs = tally(passes.table)
    linear = Term(shares + slopes * (passes.table - passed / runs), replicates=passes.replicates)
    return level(linear, clusters=clusters, bounds=(0.0, 1.0))


def pair_differences(one: Floats, other: Floats) -> Floats:
    """For each pair of a row of each table, the mean difference on their shared tasks."""
    has_one, has_other = (~np.isnan(one)).astype(float), (~np.isnan(other)).astype(float)
    counts = has_one @ has_other.T
    sums = np.nan_to_num(one) @ has_other.T - has_one @ np.nan_to_num(other).T
    differences: Floats = sums[counts > 0] / counts[counts > 0]
    return differences
