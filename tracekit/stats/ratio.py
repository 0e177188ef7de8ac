"""Weighted means of observations that are tied together by run and by task.

The mean m = Σ w y / Σ w is a ratio, since which observations count is itself random. Its linearised errors
w (y − m) / Σ w, summed into a table of runs by tasks, go through the task-and-run contrast.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tracekit.stats.contrast import Parts, Term, decompose
from tracekit.stats.estimate import ALPHA, Estimate, Floats, Ints

_Z = float(special.ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Sample:
    """For each observation: its positive weight, and the numbers of its run, its task and its unit.

    A unit is the task itself, or its cluster.
    """

    weights: Floats
    runs: Ints
    tasks: Ints
    units: Ints

    def __len__(self) -> int:
        return self.weights.size

    def where(self, kept: NDArray[np.bool_]) -> Self:
        """Only these observations."""
        return replace(self, **{name: values[kept] for name, values in vars(self).items()})


def share(values: Floats, sample: Sample, *, limit: float | None = None) -> Estimate:
    """The mean of values in 0 to 1, with Korn and Graubard's interval.

    That is Clopper and Pearson's, for the number of independent observations that would be as precise, so
    it holds for small counts and near 0 and 1. With a `limit`, p is below 0.05 just when the lower
    bound is above it.

    >>> each = np.arange(10)
    >>> round(share(np.zeros(10), Sample(np.ones(10), each * 0, each, each)).high, 3)
    0.308
    """
    value = float(np.clip(np.average(values, weights=sample.weights), 0, 1))
    se, df = _error(values - value, sample)
    if se > 1e-12 and 0 < value < 1:
        size = value * (1 - value) / se**2
        if ((values == 0) | (values == 1)).all():
            size = min(size, _effective(sample.weights))
        size *= min(1.0, (_critical(max(len(sample) - 1, 1)) / _critical(df)) ** 2)
    else:
        # Nothing shows how alike a unit's observations are, so each unit counts once.
        size = _effective(np.bincount(sample.units, sample.weights))
    hits, misses = value * size, (1 - value) * size
    low = special.betaincinv(hits, misses + 1, ALPHA / 2) if hits > 0 else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - ALPHA / 2) if misses > 0 else 1.0
    p = math.nan
    if limit is not None:
        p = min(1.0, 2 * float(special.betainc(hits, misses + 1, limit))) if hits > 0 else 1.0
    return Estimate(value, float(low), float(high), p, se, df)


def signed_mean(values: Floats, sample: Sample) -> Estimate:
    """The mean of values in −1 to 1, of which most may be 0.

    A sample with few non-zero values understates its own error. So, as in Wilson's interval, the variance
    gains that of z² more tasks like those that were not 0.
    """
    value = float(np.average(values, weights=sample.weights))
    se, df = _error(values - value, sample)
    if math.isnan(se):
        return Estimate(value)
    totals = np.abs(np.bincount(sample.tasks, sample.weights * values)) / sample.weights.sum()
    if totals.any():
        step = float(totals @ totals / totals.sum())
    else:
        step = 1 / _effective(np.bincount(sample.units, sample.weights))
    return Estimate.from_se(value, math.hypot(se, _Z * step), df).clipped(-1, 1)


def _error(residuals: Floats, sample: Sample) -> tuple[float, float]:
    """The standard error of the weighted mean, and its degrees of freedom. NaN with one unit."""
    row, column = (np.unique(ids, return_inverse=True)[1] for ids in (sample.runs, sample.units))
    rows, columns = int(row.max()) + 1, int(column.max()) + 1
    if columns < 2:
        return math.nan, math.nan
    errors = sample.weights * residuals * (rows * columns / sample.weights.sum())
    table = np.bincount(row * columns + column, errors, rows * columns).reshape(rows, columns)
    parts = decompose([Term(table.astype(np.float64))])
    estimate = parts.estimate()
    if not estimate.has_interval:
        return 0.0, columns - 1
    return max(estimate.se, _least_half_width(parts) / _critical(estimate.df)), estimate.df


def _least_half_width(parts: Parts) -> float:
    """A floor for when a few runs that drift agree by luck, and the contrast would drop their term.

    A single arm has no second table to make up for that: with 3 runs the plain interval covers about 92%.
    The floor gives the runs Student's interval at 90%, and the tasks their own beside it.
    """
    if not parts.runs:
        return 0.0
    (runs,) = parts.runs
    tasks = _critical(parts.units - 1) * math.sqrt(max(parts.task_variance - runs.noise, 0.0))
    return math.hypot(tasks, float(special.stdtrit(runs.df, 1 - ALPHA)) * math.sqrt(runs.between))


def _effective(weights: NDArray[np.number]) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _critical(df: float) -> float:
    return float(special.stdtrit(df, 1 - ALPHA / 2))
