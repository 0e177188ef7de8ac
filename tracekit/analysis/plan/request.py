"""What a plan is asked for."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real

from tracekit.core.errors import UsageError

MOST_RUNS = 1000
# With two runs the interval of `compare` is too narrow.
LEAST_RUNS = 3
LEAST_TASKS, MOST_TASKS = 5, 1_000_000

_WHOLE = {"tasks": (LEAST_TASKS, MOST_TASKS), "runs": (LEAST_RUNS, MOST_RUNS), "orders": (1, MOST_RUNS)}
_POSITIVE = ("gain", "episode_sd")
_FIELDS = ("keep_groups", "keep_stages")


@dataclass(frozen=True)
class Request:
    """The keywords of `plan` that are its own. None is "not stated"."""

    gain: float | None = None
    power: float = 0.8
    tasks: int | None = None
    runs: int | None = None
    orders: int | None = None
    run_sd: float | None = None
    baseline_run_sd: float | None = None
    order_sd: float | None = None
    task_sd: float | None = None
    episode_sd: float | None = None
    episode_cost: float | None = None
    keep_groups: str | None = None
    keep_stages: str | None = None

    def __post_init__(self) -> None:
        for name in OWN_OPTIONS:
            value = getattr(self, name)
            if value is not None and (expected := _fault(name, value)):
                raise UsageError(f"--{name.replace('_', '-')} is {value!r}; expected {expected}.")
        if self.runs and self.orders and self.runs % self.orders:
            raise UsageError(
                f"--runs {self.runs} counts an arm's runs over all orders, and cannot be dealt evenly among "
                f"--orders {self.orders}. Pass a multiple of {self.orders}."
            )


OWN_OPTIONS = tuple(field.name for field in fields(Request))


def _fault(name: str, value: object) -> str | None:
    """What the value should have been, if it is not."""
    if name in _FIELDS:
        return None if isinstance(value, str) else "a field's name"
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if name in _WHOLE:
        low, high = _WHOLE[name]
        fits = isinstance(value, Integral) and low <= number <= high
        return None if fits else f"a whole number from {low} to {high:,}"
    if name == "power":
        return None if 0.5 <= number <= 0.99 else "a share from 0.5 to 0.99, such as 0.8"
    if name in _POSITIVE:
        return None if 1e-30 < number < 1e30 else "a number above 0, on the scale of the scores"
    return None if 0 <= number < 1e30 else "a number of 0 or more"


def check_share(gain: float) -> None:
    """Refuse a gain in points where scores lie in 0 to 1."""
    if gain >= 1:
        raise UsageError(
            f"--gain is {gain:g}, but scores lie in 0 to 1. Write {gain:g} points as {gain / 100:g}. "
            "For another scale with no logs, give --episode-sd."
        )
