"""Live traffic: whether a suite is some, when its episodes ran, and which of them belong together."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl

from tracekit.analysis.common.cache import cached
from tracekit.analysis.common.keys import ranks, whole_numbers
from tracekit.analysis.common.selection import Selection
from tracekit.analysis.common.suite import Suite
from tracekit.stats.inference.estimate import Floats, Ints

DAY = 86_400.0
NEEDS_TIMES = "the time of each episode: log `started_at`, or name its column with --map started_at=COLUMN"


def is_deployment(suite: Suite) -> bool:
    """Whether `deployment` says so, or the logs look like it."""
    return suite.options.deployment or assumed(suite)


def assumed(suite: Suite) -> bool:
    """Whether no task occurs twice, the times span over a week, and no benchmark's harness wrote the logs."""
    return suite.name in _live_suites(suite.selection)


@cached
def _live_suites(selection: Selection) -> set[str]:
    episodes, time = selection.logged.scan("episodes"), pl.col("started_at")
    spans = episodes.group_by("suite").agg(long=time.max() - time.min() > pl.duration(days=7))
    if not (long := spans.filter("long").collect()["suite"].to_list()):
        return set()
    benchmarks = set(selection.origins.filter("harness")["suite"])
    first = pl.col("attempt") == pl.col("attempt").min().over("suite")
    first_tries = episodes.filter(first, pl.col("suite").is_in(long))
    once = first_tries.group_by("suite").agg(once=pl.col("task").n_unique() == pl.len())
    return set(once.filter("once").collect()["suite"]) - benchmarks


@cached
def times(suite: Suite) -> Floats:
    """When each episode started, in days since 1970, UTC. NaN where that is not logged."""
    logged = suite.numbers("started_at")
    return logged if np.isnan(logged).all() else logged / (DAY * 1e6)


def date_of(time: float) -> date:
    """The day of one of the `times`."""
    return date.fromordinal(datetime.fromtimestamp(0, UTC).toordinal() + int(np.floor(time)))


def dated(suite: Suite, arm: str, curve: pl.DataFrame, positions: Floats | None = None) -> pl.DataFrame:
    """A curve along a deployment's stream, with the `date` of each row's `position` if that tells it."""
    at = curve["position"].cast(pl.Float64).to_numpy() if positions is None else positions
    known = _timetable(suite.whole, arm)
    # Positions beyond the stream's are those of a second round of attempts.
    if known is None or at.max(initial=0) > known[0][-1] + 1:
        return curve
    return curve.with_columns(date=instants(np.interp(at, *known)))


def instants(time: Floats) -> pl.Series:
    """Some `times`, as a column."""
    return (pl.Series(time) * DAY * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC"))


@cached
def _timetable(suite: Suite, arm: str) -> tuple[Floats, Floats] | None:
    """Positions and times, both rising. None where they disagree, as when each user has a count from 0."""
    if not is_deployment(suite):
        return None
    position, time = suite.numbers("position"), times(suite)
    mine = np.flatnonzero((suite.run_arms == arm)[suite.run_index] & ~np.isnan(position + time))
    # Among equal positions the latest comes first, so that ties which span a long time disagree.
    mine = mine[np.lexsort((-time[mine], position[mine]))]
    if not mine.size or np.abs((rising := np.sort(time[mine])) - time[mine]).mean() >= 0.02 * np.ptp(rising):
        return None
    return position[mine], rising


@cached
def units(suite: Suite) -> tuple[Ints, str]:
    """What a deployment's errors are clustered by: a number for each episode, and the unit's name.

    That is the field of `cluster`, else the owner. An episode with neither goes with the others of its day,
    or stands alone if there are under three days.
    """
    field = suite.options.cluster or "owner"
    named = np.full(suite.rows.size, -1)
    if suite.logs(field):
        named = whole_numbers(suite.column(field).rank("dense")) - 1
    if named.max(initial=-1) < 1:
        named = np.full(suite.rows.size, -1)
    day = np.floor(times(suite))
    timed = ~np.isnan(day)
    days = ranks(np.where(timed, day, 0).astype(np.int64))
    timed &= days.max(initial=0) >= 2
    loose = np.where(timed, days, days.max(initial=0) + 1 + suite.task_index)
    name = field if (named >= 0).any() else "day" if timed.any() else "task"
    return np.where(named >= 0, named, named.max(initial=0) + 1 + loose), name
