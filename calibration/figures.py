"""One figure of the page: what each study gave, its mean with the simulation error, and its limits."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

MOST_ALARMS, LEAST_COVERAGE = 0.07, 0.93


@dataclass(frozen=True)
class Outcomes:
    """One number for each study, NaN where it gave none. `low` and `high` are limits on their mean."""

    kind: str
    values: np.ndarray
    low: float | None = None
    high: float | None = None


def alarms(raised) -> Outcomes:
    """A finding where nothing is planted."""
    return Outcomes("false alarms", raised, high=MOST_ALARMS)


def coverage(covered) -> Outcomes:
    """Whether the interval held the true value."""
    return Outcomes("coverage", covered, low=LEAST_COVERAGE)


def power(raised, least: float | None = None) -> Outcomes:
    """A finding of what is planted."""
    return Outcomes("power", raised, low=least)


def rate(happened, least: float | None = None) -> Outcomes:
    """Any other share of studies."""
    return Outcomes("rate", happened, low=least)


def points(values, low: float | None = None, high: float | None = None) -> Outcomes:
    """A score or a difference of scores, shown in points."""
    return Outcomes("points", values, low, high)


@dataclass(frozen=True)
class Figure:
    """The mean over the `n` studies that gave a value, and its standard error."""

    kind: str
    value: float | None
    error: float | None
    n: int
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, batches: list[Outcomes]) -> Self:
        """Pool the batches of one design."""
        values = np.concatenate([np.asarray(batch.values, dtype=float) for batch in batches])
        values, first = values[~np.isnan(values)], batches[0]
        if values.size < 2:
            return cls(first.kind, None, None, values.size, first.low, first.high)
        error = values.std(ddof=1) / math.sqrt(values.size)
        if first.kind != "points" and np.ptp(values) == 0:
            # None in n does not show a rate of 0: this is about the error of one in n.
            error = 1 / values.size
        value, error = (round(float(number), 6) for number in (values.mean(), error))
        return cls(first.kind, value, error, values.size, first.low, first.high)

    @property
    def margin(self) -> float:
        """How far inside its limits it lies; negative outside them, and infinite with no limits."""
        if self.low is None and self.high is None:
            return math.inf
        if self.value is None:
            return -math.inf
        above = math.inf if self.low is None else self.value - self.low
        return min(above, math.inf if self.high is None else self.high - self.value)

    @property
    def misses(self) -> bool:
        """Whether it lies outside its limits."""
        return self.margin < 0

    @property
    def clearly_misses(self) -> bool:
        """Whether by more than two standard errors."""
        return self.margin < -2 * (self.error or 0.0)

    def __str__(self) -> str:
        if self.value is None:
            return "none given"
        unit = "" if self.kind == "points" else "%"
        return f"{round(100 * self.value, 1) + 0:.1f}{unit} ±{100 * self.error:.1f}".replace("-", "−")
