"""The learning curve along the stream: as logged, and for the same task."""

import numpy as np
import polars as pl

from tracekit.analysis.common.deployment import dated, is_deployment
from tracekit.analysis.common.output import Output, Written
from tracekit.analysis.common.scoring.scores import NEEDS_TRUTH, clusters_of
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.learning.shared import baseline_of, on_trial, quoted, units
from tracekit.analysis.learning.stream import FEWEST_TASKS, Readings, Stream, against_baseline
from tracekit.stats.inference.estimate import ALPHA, Estimate, Floats, difference
from tracekit.stats.regression import stream_slope
from tracekit.stats.regression.stream_slope import Slope

_NEEDS_POSITIONS = (
    f"the place in the stream of {FEWEST_TASKS} or more scored tasks: log `position` or `started_at`"
)
_NEEDS_CONTROL = (
    "runs in a second order, or a baseline on the same tasks, to tell learning from the tasks' difficulty"
)
_NEEDS_ORDERS = (
    "runs in a second order: this one has a trend in difficulty, and allowing for headroom takes unweighted "
    "scores with tasks that each arm wins, early and late"
)


def write(suite: Suite, out: Output) -> None:
    """Write each arm's slopes, curves and findings."""
    streams = {arm: Stream.of(suite, arm) for arm in suite.arms}
    for arm, stream in streams.items():
        raw = None
        if stream.placed >= FEWEST_TASKS:
            raw = stream_slope.raw_slope(stream.y, stream.x, clusters_of(suite, stream.table))
        if raw is None:
            if on_trial(suite, arm) or len(streams) == 1:
                needs = _NEEDS_POSITIONS if stream.table.tasks.size else NEEDS_TRUTH
                out.skip(("learning_slope", "raw_slope"), needs, arm=arm)
            continue
        method = f"least squares on position, difficulty not allowed for; {units(suite, stream.table)}"
        out.estimate("raw_slope", raw.untested(), n=stream.placed, method=method, arm=arm)
        _curve(out, arm, "raw", stream, stream.y, stream.x)
        baseline = baseline_of(suite, arm)
        control = None if baseline is None else streams[baseline]
        if stream.within is not None:
            _several_orders(out, arm, stream, stream.within, control)
        elif control is not None and (readings := against_baseline(stream, control)):
            _one_order(out, arm, stream, control, readings)
        elif (on_trial(suite, arm) or len(streams) == 1) and not is_deployment(suite):
            out.skip("learning_slope", _NEEDS_CONTROL, arm=arm)


def _several_orders(out: Output, arm: str, stream: Stream, slope: Slope, control: Stream | None) -> None:
    suite, found = stream.suite, slope.estimate
    baseline = baseline_of(suite, arm)
    method = f"position within task, over several orders, with run effects; {units(suite, stream.table)}"
    written = out.estimate(
        "learning_slope",
        found,
        n=stream.placed,
        method=method,
        family=on_trial(suite, arm),
        arm=arm,
        baseline=baseline,
    )
    _curve(out, arm, "adjusted", stream, slope.values, slope.x)
    if control is not None and control.within is not None:
        theirs = control.within.estimate
        beyond = difference(found, theirs)
        method = "the arm's slope within tasks less the baseline's; Welch's interval"
        out.estimate("gain_slope", beyond, n=stream.placed, method=method, arm=arm, baseline=baseline)
        # Tasks can change the environment for later ones, which moves an agent with no memory too.
        moves, exceeds = (one.p < ALPHA and one.value * found.value > 0 for one in (theirs, beyond))
        if moves and not exceeds:
            message = (
                f'The score of "{arm}" on the same task changes by {quoted(suite, found)} along the '
                f'stream, but that of "{baseline}" changes by {quoted(suite, theirs)}: the cause may '
                "lie in the environment."
            )
            out.finding("slope_ambiguous", "info", message, evidence=written, arm=arm, baseline=baseline)
            return
    if on_trial(suite, arm):
        _verdict(out, arm, stream, found, written, "")


def _one_order(out: Output, arm: str, stream: Stream, control: Stream, readings: Readings) -> None:
    suite, slope = stream.suite, readings.slope
    baseline, interval = baseline_of(suite, arm), units(suite, stream.table, control.table)
    points = readings.points.estimate
    method = f"least squares of arm less baseline on position, headroom not allowed for; {interval}"
    out.estimate("gain_slope", points.untested(), n=readings.tasks, method=method, arm=arm, baseline=baseline)
    if slope is None:
        out.skip("learning_slope", _NEEDS_ORDERS, arm=arm)
        return
    if readings.logits is None:
        method = f"one order with no trend in difficulty: slope of arm less baseline; {interval}"
    else:
        fit = (
            "logit conditional on the task, in points, so the value rests on the logit scale"
            if readings.in_logits
            else "slope of arm less baseline, so the value rests on the scores' own scale"
        )
        method = f"one order: {fit}; {interval}, widened to hold on both that scale and the other"
    written = out.estimate(
        "learning_slope",
        slope.estimate,
        n=readings.tasks,
        method=method,
        family=True,
        arm=arm,
        baseline=baseline,
    )
    _curve(out, arm, "adjusted", stream, slope.values, slope.x)
    caveat = f' There is one order, so difficulty is taken from "{baseline}".'
    if readings.in_logits:
        caveat += " The size rests on the logit scale."
    _verdict(out, arm, stream, slope.estimate, written, caveat)


def _verdict(out: Output, arm: str, stream: Stream, found: Estimate, written: Written, caveat: str) -> None:
    suite = stream.suite
    # One run cannot show how far another would wander.
    if stream.table.runs.size < 2:
        return
    if suite.placed_by_rows[stream.table.runs].any():
        caveat += " Positions are the order of the rows in the logs."
    stretch = "the stream" if suite.by is None else "this part of the stream"
    rises = suite.sign * found.value > 0
    message = (
        f'"{arm}" gets {"better" if rises else "worse"} along {stretch}: {quoted(suite, found)} from start '
        f"to end, for the same task.{caveat}"
    )
    out.finding(
        "learns" if rises else "declines",
        "info" if rises else "warning",
        message,
        evidence=written,
        arm=arm,
        baseline=baseline_of(suite, arm),
    )


def _curve(out: Output, arm: str, kind: str, stream: Stream, values: Floats, x: Floats) -> None:
    if not stream.suite.drawn:
        return
    windows = int(np.clip(stream.placed // 20, 4, 10))
    position, mean, error = stream_slope.window_means(values, x, windows)
    bounds = (0.0, 1.0) if stream.suite.unit_scale() else (-np.inf, np.inf)
    half = 1.96 * np.where(error > 0, error, np.nan)
    columns = {"value": mean, "low": mean - half, "high": mean + half}
    rows = {"arm": [arm] * mean.size, "curve": [kind] * mean.size, "position": position}
    curve = pl.DataFrame(rows | {k: np.clip(v, *bounds) for k, v in columns.items()})
    if is_deployment(stream.suite):
        placed = stream.suite.positions[stream.table.runs]
        first, last = np.nanmin(placed), np.nanmax(placed)
        curve = dated(stream.suite, arm, curve, first + position * (last - first))
    out.table("learning_curve", curve)
