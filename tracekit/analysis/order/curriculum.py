"""`curriculum`: whether an order runs from easy tasks to hard ones, or the other way."""

import numpy as np
import polars as pl

from tracekit.analysis.common.output import Output
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.order.ease import Ease, EaseGauge
from tracekit.analysis.order.sequences import NEEDS_POSITION, ROW_ORDER, Sequence
from tracekit.core import wording
from tracekit.stats.inference import ratio
from tracekit.stats.inference.contrast import Term, contrast
from tracekit.stats.inference.estimate import Estimate, Ints
from tracekit.stats.inference.ranks import midranks, spearman, survey_spearman

_LEAST_TASKS = 5
_WINDOWS = 10
_WINDOW_TASKS = 8


def curriculum(suite: Suite, out: Output, orders: list[Sequence]) -> None:
    """Correlate position with ease in each order."""
    gauge = EaseGauge(suite)
    if not orders:
        out.skip("curriculum", NEEDS_POSITION)
    unmet: dict[str, list[str]] = {}
    for order in orders:
        if needs := _one_order(suite, out, order, gauge):
            unmet.setdefault(needs, []).append(order.name)
    for needs, names in unmet.items():
        which = "" if len(names) == len(orders) else f" (for {wording.names(names)})"
        out.skip("curriculum", needs + which)


def _one_order(suite: Suite, out: Output, order: Sequence, gauge: EaseGauge) -> str | None:
    """Write one order's estimate, or return what it needs."""
    if not order.consistent:
        return "an `order` name for each sequence: runs of one name met the tasks in different sequences"
    ease = gauge.for_order(order)
    if isinstance(ease, str):
        return ease
    tasks = np.flatnonzero(~np.isnan(order.positions + ease.values))
    if tasks.size < _LEAST_TASKS or np.ptp(order.positions[tasks]) == 0:
        return f"{_LEAST_TASKS} or more tasks that have both a place in the order and a measured ease"
    if np.ptp(ease.values[tasks]) == 0:
        return "tasks that differ in ease"
    rho, test = _correlate(suite, order, ease, tasks)
    if not rho.has_interval:
        return "three or more clusters or labelled tasks, with ease that varies without any one of them"

    remarks = [f"Spearman's correlation of position with ease in {ease.source}", test]
    remarks += ["ease measured in this order only"] if ease.same_order else []
    remarks += ["positions from row order"] if order.from_rows else []
    written = out.estimate("curriculum", rho, n=tasks.size, method="; ".join(remarks), order=order.name)
    if suite.drawn:
        out.table("order_ease", _curve(suite, order, ease, tasks))

    def message() -> str:
        direction = "easy to hard" if rho.value < 0 else "hard to easy"
        text = (
            f'The order "{order.name}" goes from {direction} tasks '
            f"(rank correlation {rho.value:+.2f}, adjusted {wording.p_value(written.p_adjusted)}), "
            "so a result in that order alone may not hold in others."
        )
        if ease.same_order:
            text += (
                " The baseline ran in this order only, so this assumes that it does not change as it runs."
            )
        return f"{text} {ROW_ORDER}" if order.from_rows else text

    out.finding("hidden_curriculum", "warning", message, evidence=written, order=order.name)
    return None


def _correlate(suite: Suite, order: Sequence, ease: Ease, tasks: Ints) -> tuple[Estimate, str]:
    positions, values = order.positions[tasks], suite.sign * ease.values[tasks]
    if ease.weights is None and suite.clusters is None:
        # A mean of fewer episodes is coarser and ranks differently, which a run cut short ties to position.
        rho = spearman(positions, values, strata=ease.counts[tasks], seed=suite.options.seed)
        return rho, "p against random orders"
    sample = _sample(suite, ease, tasks)
    test = f"jackknife over {'tasks' if suite.clusters is None else 'clusters'}"
    return survey_spearman(positions, values, sample.weights, sample.units), test


def _sample(suite: Suite, ease: Ease, tasks: Ints) -> ratio.Sample:
    weights = np.ones(tasks.size) if ease.weights is None else ease.weights[tasks]
    units = tasks if suite.clusters is None else suite.clusters[tasks]
    return ratio.Sample(weights, np.zeros_like(tasks), tasks, units)


def _curve(suite: Suite, order: Sequence, ease: Ease, tasks: Ints) -> pl.DataFrame:
    """Mean ease in windows of equally many tasks."""
    windows = int(np.clip(tasks.size // _WINDOW_TASKS, 2, _WINDOWS))
    window = (midranks(order.positions[tasks]) * windows).astype(np.int64)
    rows = []
    for number in np.unique(window):
        inside = tasks[window == number]
        sample, values = _sample(suite, ease, inside), ease.values[inside]
        if suite.unit_scale():
            mean = ratio.share(values, sample)
        else:
            weights = sample.weights / sample.weights.sum()
            mean = contrast([Term(values[None])], weights=weights, clusters=sample.units)
        rows.append(
            (order.name, order.positions[inside].mean(), mean.value, mean.low, mean.high, inside.size)
        )
    return pl.DataFrame(rows, ["order", "position", "value", "low", "high", "n"], orient="row")
