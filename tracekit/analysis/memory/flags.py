"""Runs the rules: a finding for each memory at fault, and each rule's share of an arm's memories."""

import numpy as np
import polars as pl

from tracekit.analysis.common.output import Output
from tracekit.analysis.memory.context import Context
from tracekit.analysis.memory.rules import RULES
from tracekit.analysis.memory.rules.rule import Rule
from tracekit.stats import ratio

METRICS = ("rule_share",)

_METHOD = "flagged share of the memories checked; Korn-Graubard interval over runs and source tasks"
_NEEDS_SOURCE = "`source_task` on memory rows, to tell which slice a memory belongs to"


def flags(context: Context, rule: Rule) -> pl.DataFrame:
    """A rule's `memory`, `evidence` and `related` over the whole suite. The rule runs once."""
    whole = context.whole
    if rule.code not in whole.flagged:
        empty = pl.DataFrame(schema={"memory": pl.Int64, "evidence": pl.String, "related": pl.String})
        found = empty if rule.checks(whole).is_empty() else rule.find(whole)
        whole.flagged[rule.code] = pl.concat([empty, found], how="diagonal_relaxed")
    return whole.flagged[rule.code]


def write(context: Context, out: Output) -> None:
    """Findings are written for the whole suite alone; shares for its slices too."""
    for rule in RULES:
        checkable = pl.col("memory").is_in(rule.checks(context.whole).implode())
        checked = context.bank.memories.filter(checkable).join(
            flags(context, rule), on="memory", how="left", maintain_order="left"
        )
        with_text = set(context.whole.bank.memories.filter(checkable)["arm"].unique())
        for arm in context.arms:
            if (mine := checked.filter(arm=arm)).height:
                _share(out, rule, arm, mine)
            else:
                out.skip(METRICS, _NEEDS_SOURCE if arm in with_text else rule.needs, arm=arm)
        if context.suite.by is None:
            _findings(context, out, rule, checked.drop_nulls("evidence"))


def _share(out: Output, rule: Rule, arm: str, checked: pl.DataFrame) -> None:
    # Memories of one task tend to share their faults. One with no source stands alone in its run.
    task = pl.col("source_task").rank("dense").cast(pl.Int64)
    alone = task.max().fill_null(0) + pl.col("source_task").is_null().cum_sum().over("run_index")
    units = checked.select(task.fill_null(alone)).to_series().to_numpy()
    sample = ratio.Sample(np.ones(checked.height), checked["run_index"].to_numpy(), units, units)
    share = ratio.share(checked["evidence"].is_not_null().cast(pl.Float64).to_numpy(), sample)
    out.estimate("rule_share", share, n=checked.height, method=_METHOD, arm=arm, subject=rule.code)
    counts = {"flagged": checked["evidence"].count(), "checked": checked.height}
    about = {"arm": arm, "code": rule.code, "fault": rule.fault, "hint": rule.hint}
    out.table("memory_rules", pl.DataFrame([about | counts]))


def _findings(context: Context, out: Output, rule: Rule, flagged: pl.DataFrame) -> None:
    # A report shows the first few, so the most retrieved come first.
    rows = (
        context.named(flagged)
        .sort("arm", -pl.col("retrievals"), "memory")
        .with_columns(code=pl.lit(rule.code))
    )
    order = (
        pl.lit("") if context.suite.runs.select("arm", "run").is_unique().all() else ", " + pl.col("order")
    )
    message = pl.format(
        'Memory "{}" of "{}" (run {}{}) {}', "memory_id", "arm", "run", order.fill_null(""), "evidence"
    )
    level = pl.lit("info" if rule.hint else "warning")
    out.findings(
        rows.select("code", "arm", "order", "run", subject="memory_id", level=level, message=message)
    )
    listed = ("arm", "order", "run", "memory_id", "code", "retrievals", "related", "evidence")
    out.table("memory_flags", rows.select(listed))
