"""A Result over many suites, read as one number for each study."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import tracekit
from calibration.figures import Outcomes, coverage


@dataclass(frozen=True)
class Answers:
    """`result` is of `count` suites, whose names are their numbers."""

    result: tracekit.Result
    count: int

    def raised(self, *codes: str, **where: str | None) -> np.ndarray:
        """Whether each study has any of these findings."""
        rows = _matching(self.result.findings.filter(pl.col("code").is_in(codes)), where)
        return np.isin(np.arange(self.count), rows["suite"].cast(pl.Int64))

    def column(self, metric: str, name: str = "value", **where: str | None) -> np.ndarray:
        """One cell of each study's estimate, by default the overall one of the arm "memory"; else NaN."""
        overall = {"metric": metric, "arm": "memory", "order": None, "subject": None, "by": None}
        rows = _matching(self.result.estimates, overall | where)
        if rows["suite"].is_duplicated().any():
            raise ValueError(f"a study has several rows of {metric} for {where}")
        cells = np.full(self.count, np.nan)
        cells[rows["suite"].cast(pl.Int64).to_numpy()] = rows[name].cast(pl.Float64).to_numpy()
        return cells

    def covers(self, metric: str, true: float | np.ndarray, **where: str | None) -> Outcomes:
        """Whether each study's interval holds the true value, among those that give an interval."""
        low, high = (self.column(metric, end, **where) for end in ("low", "high"))
        return coverage(np.where(np.isnan(low), np.nan, (low - 1e-9 <= true) & (true <= high + 1e-9)))

    def width(self, metric: str, **where: str | None) -> np.ndarray:
        """Of each study's interval."""
        return self.column(metric, "high", **where) - self.column(metric, "low", **where)


def analysed(analysis, logs, count: int, **options) -> Answers:
    """Load the logs and make one public call."""
    return Answers(analysis(tracekit.load(logs), **options), count)


def stacked(frames) -> pl.DataFrame:
    """The logs of single studies, as the suites of one."""
    numbered = (frame.with_columns(suite=pl.lit(str(number))) for number, frame in enumerate(frames))
    return pl.concat(numbered, how="diagonal_relaxed")


def seeds(rng: np.random.Generator, count: int) -> list[int]:
    """One for each study."""
    return rng.integers(2**62, size=count).tolist()


def _matching(rows: pl.DataFrame, where) -> pl.DataFrame:
    """None matches a null, and ... anything."""
    return rows.filter(
        True, *(pl.col(name).eq_missing(cell) for name, cell in where.items() if cell is not ...)
    )
