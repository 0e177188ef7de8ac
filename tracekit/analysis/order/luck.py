"""`early_luck`: whether a run's first quarter predicts the rest of it, after task difficulty."""

import numpy as np

from tracekit.analysis.common.output import Output
from tracekit.analysis.common.scores import NEEDS_FULL_TRUTH, Scores
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.order.runs import NEEDS_TRUTH
from tracekit.analysis.order.sequences import NEEDS_POSITION, ROW_ORDER, placed_by_rows
from tracekit.core import wording
from tracekit.stats import twoway
from tracekit.stats.estimate import Floats
from tracekit.stats.ranks import within_groups

_LEAST_RUNS = 5
_LEAST_TASKS = 8
_RUNS = f"{_LEAST_RUNS} or more runs on the same {_LEAST_TASKS} or more tasks"


def early_luck(suite: Suite, out: Output, arm: str, table: Scores) -> None:
    """Correlate the two parts over an arm's runs."""
    if needs := _write(suite, out, arm, table):
        out.skip("early_luck", needs, arm=arm)


def _write(suite: Suite, out: Output, arm: str, table: Scores) -> str | None:
    if not table.tasks.size:
        return NEEDS_TRUTH
    if table.weighted:
        return NEEDS_FULL_TRUTH
    if table.runs.size < _LEAST_RUNS or table.tasks.size < _LEAST_TASKS:
        return _RUNS
    stream = suite.whole.positions[table.runs]
    if np.isnan(stream).all():
        return NEEDS_POSITION
    early, late = _parts(table, stream)
    kept = ~np.isnan(early + late)
    if kept.sum() < _LEAST_RUNS:
        return _RUNS

    orders = np.unique(np.array(table.orders, dtype=str)[kept], return_inverse=True)[1]
    # A good order lifts both parts, so runs are compared within orders where there are repeats enough.
    within = bool(orders.size - orders.max() >= _LEAST_RUNS)
    found = within_groups(early[kept], late[kept], orders if within else orders * 0)
    if found is None:
        return "runs whose scores differ in both their first quarter and the rest"
    from_rows = placed_by_rows(suite, table.runs)
    method = "correlation over runs of the first quarter with the rest, each less its tasks' means; "
    method += "within orders" if within else "across orders, whose own effects it includes"
    method += "; positions from row order" if from_rows else ""
    written = out.estimate("early_luck", found, n=orders.size, method=method, arm=arm)

    def message() -> str:
        text = (
            f'Runs of "{arm}" that start well go on {"well" if found.value > 0 else "badly"} (r = '
            f"{found.value:+.2f} over {orders.size} runs, adjusted {wording.p_value(written.p_adjusted)})."
        )
        if found.value > 0:
            rival = "a whole run" if within else "a whole run or order"
            text += f" Early outcomes may steer the rest, or something else shifts {rival}."
        return f"{text} {ROW_ORDER}" if from_rows else text

    out.finding("early_luck", "info", message, evidence=written, arm=arm)
    return None


def _parts(table: Scores, stream: Floats) -> tuple[Floats, Floats]:
    """Each run's mean, less the tasks' means, in the first quarter of its whole stream and in the rest."""
    met = (~np.isnan(stream)).sum(axis=1)
    last_early = np.sort(stream, axis=1)[np.arange(len(stream)), np.maximum(met // 4 - 1, 0), None]
    positions = stream[:, table.tasks]
    # A task that one run alone met says nothing of that run.
    repeated = (~np.isnan(table.values)).sum(axis=0) > 1
    residuals = np.where(repeated, table.values - twoway.column_means(table.values), np.nan)
    early, late = (
        twoway.row_means(np.where(part, residuals, np.nan))
        for part in (positions <= last_early, positions > last_early)
    )
    return early, late
