"""What is in the agent's memory?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from tracekit.core.wording import count, percent
from tracekit.render import figures
from tracekit.render.figures import label
from tracekit.render.section import Chart, Line, Listing, Metric, Section
from tracekit.render.view import View, matching

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEMORIES = ("memory", "memories")
_MOST_WORTHS = 16
# With fewer tasks, an interval spans most of the axis.
_LEAST_TASKS = 5
_WHOSE = {"arm": Metric("Arm", "text"), "order": Metric("Order", "text"), "run": Metric("Run", "text")}


def _shares(view: View) -> pl.DataFrame:
    """Each rule's share of each arm's memories, with its counts; the largest first."""
    rules = view.table("memory_rules")
    if rules.is_empty():
        return rules
    shares = view.rows("rule_share", subject=...).select("arm", "value", "low", "high", code="subject")
    return rules.join(shares, on=["arm", "code"]).sort(-pl.col("value"), "code", "arm")


def _faults(view: View) -> list[dict[str, Any]]:
    shares = _shares(view)
    return [] if shares.is_empty() else shares.filter(pl.col("flagged") > 0, ~pl.col("hint")).to_dicts()


def _fault(row: dict[str, Any]) -> str:
    counts = f"{row['flagged']:,} of {row['checked']:,}"
    return f'{percent(row["value"])} of the memories of "{label(row["arm"])}" ({counts}) {row["fault"]}'


def _worst(view: View) -> str:
    if faults := _faults(view):
        return _fault(faults[0])
    shares = _shares(view)
    if shares.is_empty():
        return "No rule could check the memories"
    return "Only hints flag any memory" if shares["flagged"].sum() else "No rule flags any memory"


def _largest(view: View) -> str:
    sizes = view.rows("bank_size", arm=...).sort(-pl.col("value"), "arm")
    if sizes.is_empty():
        return ""
    arm, size, runs = sizes.select("arm", "value", "n").row(0)
    mean = " on average" if runs > 1 else ""
    most = ", the most of any arm" if sizes.height > 1 else ""
    return f'"{label(arm)}" ends a run with {count(round(size), *_MEMORIES)}{mean}{most}'


def _lead(view: View) -> str:
    return f"{_worst(view)}. {largest}." if (largest := _largest(view)) else ""


def _verdict(view: View) -> list[Line]:
    by_code: dict[str, list[dict[str, Any]]] = {}
    for row in _faults(view):
        by_code.setdefault(row["code"], []).append(row)
    lines = []
    for code, (first, *others) in by_code.items():
        also = f" So do some in {count(len(others), 'other arm')}." if others else ""
        text = _fault(first)
        lines.append(Line(code, "warning", f"{text[0].upper()}{text[1:]}.{also}"))
    return lines


def _draw_rules(view: View, ax: Axes) -> str:
    rows = _shares(view)
    names = [
        f"{row['code']}{'?' if row['hint'] else ''}: {label(row['arm'], 38 - len(row['code']))}"
        for row in rows.iter_rows(named=True)
    ]
    rows = rows.with_columns(name=pl.Series(names))
    xlabel = "Memories flagged (% of those checked)"
    figures.forest(view, ax, rows, xlabel=xlabel, names="name", scale=100, filled=(~rows["hint"]).to_list())
    return _worst(view)


def _draw_growth(view: View, ax: Axes) -> str:
    curves = view.table("memory_growth").partition_by("arm")
    for rows in curves[: figures.MOST_ROWS]:
        arm, exact = rows.select("arm", "exact").row(0)
        figures.curve(
            ax,
            # Bands of many arms would cover each other.
            rows if len(curves) <= 4 else rows.drop("least", "most"),
            x="position",
            low="least",
            high="most",
            colour=view.colour(arm),
            name=arm if exact else f"{label(arm, 28)} (at least)",
            linestyle="-" if exact else "--",
        )
    ax.set(xlabel="Position in the stream", ylabel="Memories held")
    ax.set_ylim(bottom=0)
    ax.locator_params(integer=True)
    figures.legend(ax)
    return _largest(view)


def _most_retrieved(view: View) -> pl.DataFrame:
    rows = view.table("memory_worth")
    if rows.is_empty():
        return rows
    # Arms take turns, so that one which retrieves a lot does not fill the figure.
    rows = rows.filter(pl.col("n") >= _LEAST_TASKS).sort(pl.int_range(pl.len()).over("arm"), "arm")
    return rows.head(_MOST_WORTHS).sort("arm", "value", "run", "memory_id")


def _draw_worth(view: View, ax: Axes) -> str:
    rows = _most_retrieved(view)
    names = [f"{label(name, 22)}, run {label(run, 12)}" for name, run in rows["memory_id", "run"].iter_rows()]
    rows = rows.with_columns(name=pl.Series(names))
    figures.forest(
        view, ax, rows, xlabel="Pass rate when retrieved (%)", names="name", scale=100, reference=None
    )
    ax.plot(
        rows["run_pass_rate"] * 100, range(rows.height), "|", color=figures.INK, ms=11, label="Its whole run"
    )
    for arm in rows["arm"].unique(maintain_order=True):
        own = matching(rows, arm=arm).clear()
        figures.curve(ax, own, x="value", colour=view.colour(arm), name=arm, marker=view.marker(arm))
    ax.set_xlim(-3, 103)
    figures.legend(ax)
    least, most = (percent(value) for value in rows["value"].sort()[[0, -1]])
    span = least if least == most else f"{least} to {most}"
    return f"With the most retrieved memories, {span} of tasks pass; difficulty may be why"


SECTION = Section(
    analysis="memory",
    title="Memory",
    question="What is in the agent's memory?",
    lead=_lead,
    verdict=_verdict,
    subjects=_MEMORIES,
    charts=(
        Chart(
            "memory_rules",
            _draw_rules,
            when=lambda view: not _shares(view).is_empty(),
            height=lambda view: figures.rows_height(_shares(view).height),
            caption="Lines are 95% intervals for what further runs would write. They do not allow for a "
            "rule's own mistakes, so read the quoted evidence.",
        ),
        Chart(
            "memory_growth",
            _draw_growth,
            when=lambda view: not view.table("memory_growth").is_empty(),
            caption="The line is the mean of the runs, and the band (for up to four arms) goes from the "
            "smallest bank to the largest. A dashed line is a floor: memories with no position count from "
            "their first retrieval, and not at all if they have none.",
        ),
        Chart(
            "memory_worth",
            _draw_worth,
            when=lambda view: not _most_retrieved(view).is_empty(),
            height=lambda view: figures.rows_height(_most_retrieved(view).height),
            caption="Lines are 95% intervals. This is not a memory's effect: one that is retrieved on hard "
            "tasks has a low pass rate even if it helps.",
        ),
    ),
    metrics={
        "bank_size": Metric("Memories at the end", "count"),
        "growth": Metric("Memories per episode"),
        "growth_curve": Metric("Exact growth curve"),
        "unlinked_share": Metric("Retrievals of no known memory", "share"),
        "rule_share": Metric("Memories flagged", "share", subject="Rule"),
        "worth": Metric("Pass rate when retrieved (confounded by difficulty)", "share", subject="Memory"),
    },
    listings=(
        Listing(
            "memory_flags",
            "Flagged memories",
            {
                **_WHOSE,
                "memory_id": Metric("Memory", "text"),
                "retrievals": Metric("Retrievals", "count"),
                "evidence": Metric("Evidence", "text"),
            },
            note="The most retrieved come first.",
            arrange=lambda rows: rows.sort("retrievals", descending=True, maintain_order=True),
        ),
        Listing(
            "memory_banks",
            "Every bank",
            {
                **_WHOSE,
                "episodes": Metric("Episodes", "count"),
                "written": Metric("Memories written", "count"),
                "held": Metric("Held at the end", "count"),
            },
        ),
    ),
    method=(
        "Rules read each memory's latest text and call no model. `task_specific` looks for a stated answer, "
        "a task's logged answer, or values reported with no lesson. `duplicate` looks for another memory of "
        "the run that shares 70% of its words and word pairs; it does not see a paraphrase.",
        "`worth` is the pass rate of the tasks on which a memory was retrieved. Retrieval follows the topic, "
        "and topics differ in difficulty, so it does not say whether the memory helped.",
    ),
)
