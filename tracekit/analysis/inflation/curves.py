"""Curves along the stream, in windows of about equally many episodes."""

import numpy as np
import polars as pl

from tracekit.analysis.common.graded import Graded
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.inflation.grading import needs_marks
from tracekit.stats import ratio
from tracekit.stats.estimate import Floats, Ints
from tracekit.stats.ranks import midranks

_WINDOWS = 10
_WINDOW_EPISODES = 25
_COLUMNS = ["arm", "series", "position", "value", "low", "high", "n"]


def grade_curve(suite: Suite, out: Output, pairs: Graded) -> None:
    """The self-grade and the truth of the same episodes. On other scales than 0 to 1, their pass rates."""
    position = suite.numbers("position")[pairs.episodes]
    placed = ~np.isnan(position)
    if needs_marks(suite) or not placed.any():
        return
    series = {"self_grade": pairs.self_grade[placed], "truth": pairs.truth[placed]}
    as_passes = not all(suite.unit_scale(name) for name in series)
    if as_passes:
        series = {name: (series[name] >= (suite.pass_mark(name) or 0.0)).astype(float) for name in series}
    position, sample = position[placed], pairs.sample.where(placed)
    window = windows(position)
    rows = []
    for number in np.unique(window):
        inside = window == number
        part = sample.where(inside)
        for name, values in series.items():
            mean = ratio.share(values[inside], part)
            rows.append(
                (pairs.arm, name, position[inside].mean(), mean.value, mean.low, mean.high, len(part))
            )
    runs = np.unique(suite.run_index[pairs.episodes])
    from_rows = bool((suite.runs["position_from"].gather(runs) == "row_order").any())
    curve = pl.DataFrame(rows, _COLUMNS, orient="row")
    out.table("grade_curve", curve.with_columns(pass_rate=as_passes, from_row_order=from_rows))


def windows(position: Floats) -> Ints:
    """The window of each position."""
    count = int(np.clip(position.size // _WINDOW_EPISODES, 1, _WINDOWS))
    return (midranks(position) * count).astype(np.int64)
