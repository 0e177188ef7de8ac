"""An arm and its baseline on tasks of mixed difficulty. True values come from quadrature, not from tracekit.

A task's ease is normal in logits, and a run's drift and an arm's gain shift it. They are given in points.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
_WEIGHTS /= _WEIGHTS.sum()
_SPREAD = 1.5
GROUPS = 12
# A run that collapses, as on a poisoned memory, is this share of runs.
_COLLAPSING = 0.1


def rows(arm: str, **cubes) -> pl.DataFrame:
    """Native rows for arrays of suites by runs by tasks."""
    shape = cubes["truth"].shape
    suite, run, task = np.indices(shape).reshape(3, -1)
    columns = {name: np.broadcast_to(cube, shape).ravel() for name, cube in cubes.items()}
    frame = pl.DataFrame({"suite": suite, "run": run, "task": task, "position": task} | columns)
    return frame.with_columns(arm=pl.lit(arm))


@dataclass(frozen=True)
class Arms:
    """`task_sd`, `group_sd` and `order_sd` are how far the arm's gain differs between those, in points."""

    runs: int = 3
    tasks: int = 200
    gain: float = 0.0
    drift: float = 0.0
    baseline_drift: float | None = None
    baseline_runs: int | None = None
    base_rate: float = 0.5
    task_sd: float = 0.0
    group_sd: float = 0.0
    order_sd: float = 0.0
    orders: int = 1
    missing: float = 0.0
    skewed: bool = False
    graded: bool = False

    @cached_property
    def _logits_per_point(self) -> float:
        centre = brentq(lambda at: _WEIGHTS @ expit(at + _SPREAD * _NODES) - self.base_rate, -20, 20)
        chance = expit(centre + _SPREAD * _NODES)
        return 1 / (_WEIGHTS @ (chance * (1 - chance)))

    def _shifts(self, arm: str) -> tuple[np.ndarray, np.ndarray]:
        """The values that a run's shift takes, in logits, and their chances."""
        own = arm != "baseline" or self.baseline_drift is None
        sd = (self.drift if own else self.baseline_drift) * self._logits_per_point
        if self.skewed and arm != "baseline":
            odds = np.sqrt(_COLLAPSING / (1 - _COLLAPSING))
            return sd * np.array([odds, -1 / odds]), np.array([1 - _COLLAPSING, _COLLAPSING])
        return sd * _NODES, _WEIGHTS

    def _chances(self, arm: str, centre: float) -> np.ndarray:
        """Run shifts by task ease."""
        own = np.linalg.norm([self.task_sd, self.group_sd, self.order_sd]) * (arm != "baseline")
        spread = np.hypot(_SPREAD, own * self._logits_per_point)
        return expit(centre + self._shifts(arm)[0][:, None] + spread * _NODES)

    def _centre(self, arm: str) -> float:
        weights = self._shifts(arm)[1]
        return brentq(lambda at: weights @ self._chances(arm, at) @ _WEIGHTS - self.score(arm), -20, 20)

    def score(self, arm: str) -> float:
        """The true score."""
        return self.base_rate + self.gain * (arm != "baseline")

    def over_tasks(self, function) -> float:
        """The mean of function(arm's pass rate, baseline's), where the gain does not differ by task."""
        rates = (
            self._shifts(arm)[1] @ self._chances(arm, self._centre(arm)) for arm in ("memory", "baseline")
        )
        return float(_WEIGHTS @ function(*rates))

    def run_variances(self, arm: str) -> tuple[float, float]:
        """What drift, and the noise of episodes, give the variance of run scores."""
        chances, weights = self._chances(arm, self._centre(arm)), self._shifts(arm)[1]
        rates = weights @ chances
        drift = weights @ (chances @ _WEIGHTS - self.score(arm)) ** 2
        return float(drift), float(_WEIGHTS @ (rates * (1 - rates)) - drift) / self.tasks

    def tables(self, rng, count: int, arms=("memory", "baseline")) -> dict[str, np.ndarray]:
        """Each arm's outcomes: studies by runs by tasks."""
        ease, tables = rng.normal(0, _SPREAD, (count, 1, self.tasks)), {}
        for arm in arms:
            runs = self.baseline_runs if arm == "baseline" and self.baseline_runs else self.runs
            shifts, weights = self._shifts(arm)
            if shifts.size == 2:
                shift = rng.choice(shifts, (count, runs, 1), p=weights)
            else:
                shift = rng.normal(0, np.sqrt(weights @ shifts**2), (count, runs, 1))
            logits = self._centre(arm) + ease + shift
            if arm != "baseline":
                own = rng.normal(0, self.task_sd, ease.shape)
                own += rng.normal(0, self.group_sd, (count, 1, GROUPS))[..., np.arange(self.tasks) % GROUPS]
                by_order = rng.normal(0, self.order_sd, (count, self.orders, 1))
                logits += (own + by_order[:, np.arange(runs) % self.orders]) * self._logits_per_point
            tries = 8 if self.graded else 1
            tables[arm] = rng.binomial(tries, expit(logits)) / tries
        return tables

    def logs(self, rng, tables: dict[str, np.ndarray]) -> pl.DataFrame:
        """Native rows, less the missing ones."""
        frame = pl.concat(rows(arm, truth=table) for arm, table in tables.items())
        frame = frame.with_columns(order=pl.col("run") % self.orders, group=pl.col("task") % GROUPS)
        return frame.filter(rng.random(frame.height) >= self.missing)
