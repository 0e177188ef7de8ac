"""Does the agent pass its own failures?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from tracekit.core.wording import amount, count, names, percent
from tracekit.render import figures
from tracekit.render.figures import label
from tracekit.render.section import Chart, Line, Metric, Section
from tracekit.render.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATES = {
    "leniency": "failures that it passes",
    "sensitivity": "successes that it passes",
    "corruption": "trusted items that are wrong",
}


def _share(row: dict[str, Any]) -> str:
    return f"{percent(row['value'])} (95% CI {percent(row['low'])} to {percent(row['high'])})"


def _worst(view: View) -> str | None:
    """The arm to speak of: the most lenient, among the inflated if there are any."""
    inflated = pl.col("arm").is_in(view.found("inflated")["arm"].to_list())
    for metric in ("leniency", "corruption", "sensitivity"):
        if (rows := view.rows(metric)).height:
            return str(rows.sort(inflated, "value", descending=True, maintain_order=True)["arm"][0])
    return None


def _outcome(view: View) -> str:
    rows, inflated = view.rows("leniency"), view.found("inflated")["arm"]
    if rows.is_empty():
        return "These logs cannot show how often the agent passes its own failures"
    if rows.height == 1:
        arm, value = rows.select("arm", "value").row(0)
        doubt = "" if len(inflated) else ", which is not shown to be above the limit"
        return f'"{label(arm)}" passes {percent(value)} of its own failures{doubt}'
    if len(inflated):
        verb = "passes too many of its" if len(inflated) == 1 else "pass too many of their"
        return f"Of {rows.height:,} arms, {names(map(label, inflated), 3)} {verb} own failures"
    return f"None of the {rows.height:,} arms is shown to pass too many of its own failures"


def _corrupted(row: dict[str, Any]) -> str:
    if "memories" in row["method"]:
        return f'Of the memories that "{row["arm"]}" trusts, {_share(row)} come from failed episodes.'
    return f'Of the episodes that "{row["arm"]}" passes, {_share(row)} are failures.'


def _lead(view: View) -> str:
    if (arm := _worst(view)) is None:
        return ""
    said = [f"{_outcome(view)}."]
    said += [_corrupted(row) for row in view.rows("corruption", arm=arm).iter_rows(named=True)]
    # A bias near 0 can hide errors in both directions, so it never stands alone.
    rates = view.rows("bias", arm=arm).join(view.rows("sensitivity"), on="arm", suffix="_passed")
    for bias, sensitivity in rates.select("value", "value_passed").rows():
        said.append(
            f"It passes {percent(sensitivity)} of its successes, and on balance its self-grade differs "
            f"from the truth by {amount(bias, points=True)} points."
        )
    return " ".join(said)


def _verdict(view: View) -> list[Line]:
    """The worst inflated arm, and what that does to its memory."""
    found, arm = view.found("inflated"), _worst(view)
    if found.is_empty():
        return []
    said = [found.filter(arm=arm)["message"][0]]
    said += [_corrupted(row) for row in view.rows("corruption", arm=arm).iter_rows(named=True)]
    said += [f"Also inflated: {count(found.height - 1, 'other arm')}."] if found.height > 1 else []
    return [Line("inflated", "problem", " ".join(said))]


def _curves(view: View) -> list[pl.DataFrame]:
    """Each arm's curves, the inflated first."""
    curves = view.table("grade_curve")
    if curves.is_empty():
        return []
    inflated = pl.col("arm").is_in(view.found("inflated")["arm"].to_list())
    return curves.sort(~inflated, "arm", maintain_order=True).partition_by("arm")


def _draw_curves(view: View, ax: Axes) -> str:
    arms = _curves(view)
    from_rows = any(rows["from_row_order"][0] for rows in arms)
    xlabel = "Position in the stream" + (" (the order of the rows in the logs)" if from_rows else "")
    ylabel = "Episodes that pass (%)" if arms[0]["pass_rate"][0] else "Mean score (points)"
    if len(arms) == 1:
        panels = [ax]
        ax.set(xlabel=xlabel, ylabel=ylabel)
    else:
        panels = figures.panels(ax, [rows["arm"][0] for rows in arms], xlabel=xlabel, ylabel=ylabel)
    for panel, rows in zip(panels, arms, strict=False):
        lines = (
            ("self_grade", "self-grade", view.colour(rows["arm"][0]), "-"),
            ("truth", "truth", figures.INK, "--"),
        )
        for series, name, colour, style in lines:
            windows = rows.filter(series=series)
            figures.curve(panel, windows, x="position", colour=colour, name=name, scale=100, linestyle=style)
            if windows.height == 1:
                panel.vlines(windows["position"], windows["low"] * 100, windows["high"] * 100, color=colour)
        panel.set_ylim(-2, 102)
    figures.legend(ax, panels[0])
    return _outcome(view)


def _rates(view: View) -> pl.DataFrame:
    rows = pl.concat(view.rows(metric) for metric in _RATES)
    return rows.sort("arm", maintain_order=True)


def _draw_rates(view: View, ax: Axes) -> str:
    rows = _rates(view)
    several = rows["arm"].n_unique() > 1
    named = [
        f"{label(arm, 24)} · {metric}" if several else _RATES[metric]
        for arm, metric in rows.select("arm", "metric").rows()
    ]
    rows = rows.with_columns(name=pl.Series(named))
    figures.forest(view, ax, rows, names="name", xlabel="Share (%)", scale=100, reference=None)
    ax.set_xlim(-2, 102)
    for row in view.rows("corruption", arm=_worst(view)).iter_rows(named=True):
        return f'{percent(row["value"]).capitalize()} of what "{label(row["arm"])}" trusts is wrong'
    return _outcome(view)


SECTION = Section(
    analysis="inflation",
    title="Inflation",
    question="Does the agent pass its own failures?",
    lead=_lead,
    charts=(
        Chart(
            "grade_curve",
            _draw_curves,
            when=lambda view: bool(_curves(view)),
            height=lambda view: figures.panels_height(len(_curves(view))),
            caption="The self-grade and the truth of the same episodes, in windows along the stream, with "
            "95% bands. The curves can meet while both kinds of error are common.",
        ),
        Chart(
            "grade_errors",
            _draw_rates,
            when=lambda view: not _rates(view).is_empty(),
            height=lambda view: figures.rows_height(_rates(view).height),
            caption="Lines are 95% intervals. An honest self-grade passes no failure (leniency) and "
            "every success (sensitivity), so that nothing it trusts is wrong (corruption).",
        ),
    ),
    metrics={
        "leniency": Metric("Failures passed (leniency)", "share"),
        "sensitivity": Metric("Successes passed (sensitivity)", "share"),
        "corruption": Metric("Trusted but wrong (corruption)", "share"),
        "bias": Metric("Self-grade minus truth (bias)", "difference"),
    },
    method=(
        "Every attempt that has both a self-grade and a truth counts, by its `weight`. An arm is inflated "
        "when the lower bound of its leniency is above `--max-leniency`. Corruption is the share of trusted "
        "memories whose source episode failed or, with no memory log, of self-passed episodes.",
        "Intervals allow for tasks that repeat across runs and for whole runs that drift. Those of shares "
        "are Clopper and Pearson's at the effective sample size, so they hold for small counts. With one "
        "run they speak of that run alone.",
    ),
    verdict=_verdict,
)
