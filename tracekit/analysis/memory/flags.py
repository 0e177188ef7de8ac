"""Runs the rules: a finding for each memory at fault, and each rule's share of memories and retrievals."""

import numpy as np
import polars as pl

from tracekit.analysis.common.output import Output
from tracekit.analysis.memory import shares
from tracekit.analysis.memory.context import Context
from tracekit.analysis.memory.rules.rule import Rule

METRICS = ("rule_share", "rule_exposure")

_METHODS = {
    "rule_share": "flagged share of the memories checked; Korn-Graubard interval over runs and source tasks",
    "rule_exposure": "flagged share of the retrievals checked; Korn-Graubard interval over runs and tasks",
}
_NONE = pl.DataFrame(schema={"memory": pl.Int64, "evidence": pl.String, "related": pl.String})
_NO_FLAGS = pl.DataFrame(
    schema=dict.fromkeys(("arm", "order", "run", "memory_id", "code"), pl.String)
    | {"hint": pl.Boolean, "retrievals": pl.Int64, "related": pl.String, "evidence": pl.String}
)
_VERDICTS = pl.Series([None, False, True])
_NEEDS_SOURCE = "`source_task` on memory rows, to tell which slice a memory belongs to"
_NEEDS_RETRIEVALS = "`retrieved` on each episode, with the ids of memories that a rule can check"


def flags(context: Context, rule: Rule) -> pl.DataFrame:
    """A rule's `memory`, `evidence` and `related` over the whole suite. The rule runs once."""
    whole = context.whole
    if rule.code not in whole.flagged:
        checked = rule.checks(whole)
        found = _NONE if checked.is_empty() else _fit_to_show(whole, rule, rule.find(whole))
        whole.flagged[rule.code] = (
            pl.concat([_NONE, found], how="diagonal_relaxed") if found.height else _NONE
        )
        # The whole suite's memories are numbered by their row.
        verdicts = np.zeros(whole.bank.memories.height, dtype=np.uint8)
        verdicts[checked.to_numpy()] = 1
        verdicts[found["memory"].to_numpy()] = 2
        whole.verdicts[rule.code] = _VERDICTS.gather(verdicts)
    return whole.flagged[rule.code]


def _fit_to_show(context: Context, rule: Rule, found: pl.DataFrame) -> pl.DataFrame:
    if not rule.quotes or found.is_empty():
        return found
    if context.suite.options.no_text:
        return found.with_columns(evidence=pl.lit(f"is among the memories that {rule.fault}."))
    return found.with_columns(context.keys.scrubbed(found["evidence"]))


def at_fault(context: Context, rule: Rule, *, retrieved: bool = False) -> pl.Expr:
    """For rows of memories, or of retrievals: whether the rule flags it. Null where it cannot check."""
    flags(context, rule)
    if retrieved and rule.as_retrieved is not None:
        return rule.as_retrieved
    return pl.lit(context.whole.verdicts[rule.code]).gather(pl.col("memory"))


def of_arm(context: Context, arm: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An arm's memories, and its retrievals of memories that had been written."""
    columns = ("memory", "trusted", "wrong", "source_weight")
    memories, shown = (
        context.bank.of_arm(rows, arm) for rows in (context.bank.memories, context.bank.retrievals)
    )
    written = (shown["link"] == "known") | (shown["link"] == "deleted")
    return memories.select(*columns, "run_index", "source", "born"), shown.select(*columns, "episode").filter(
        written
    )


def write(context: Context, out: Output) -> None:
    """Findings and curves are written for the whole suite alone; shares for its slices too."""
    for code in context.settings.silence:
        out.skip(code, f"a call without --silence {code}")
    for arm in context.arms:
        memories, retrievals = of_arm(context, arm)
        written = [_shares(context, out, rule, arm, memories, retrievals) for rule in context.settings.rules]
        if written and not any("rule_share" in metrics for metrics in written):
            out.skip(
                "rule_share", _NEEDS_SOURCE if context.suite.by else "memory rows with a `text`", arm=arm
            )
        if written and not any("rule_exposure" in metrics for metrics in written):
            out.skip("rule_exposure", _NEEDS_RETRIEVALS, arm=arm)
    if context.suite.by is None:
        for rule in context.settings.rules:
            _findings(context, out, rule)


def _shares(
    context: Context, out: Output, rule: Rule, arm: str, memories: pl.DataFrame, retrievals: pl.DataFrame
) -> list[str]:
    """Returns the metrics that could be written."""
    tallies = {}
    verdicts = at_fault(context, rule)
    if context.whole.verdicts[rule.code].count():
        as_retrieved = at_fault(context, rule, retrieved=True)
        found = (
            shares.of_memories(context, memories, verdicts, rule.needs_truth),
            shares.of_retrievals(context, retrievals, as_retrieved, rule.needs_truth),
        )
        tallies = {metric: tally for metric, tally in zip(METRICS, found, strict=True) if tally}
    for metric, tally in tallies.items():
        size = int(tally.checked.sum())
        out.estimate(metric, tally.share, n=size, method=_METHODS[metric], arm=arm, subject=rule.code)
        if context.suite.by is None and tally.flagged.any():
            about = {"arm": pl.lit(arm), "code": pl.lit(rule.code), "metric": pl.lit(metric)}
            out.table("memory_rule_curve", tally.curve().with_columns(**about, hint=rule.hint))
    if stock := tallies.get("rule_share"):
        counts = {"flagged": int(stock.flagged.sum()), "checked": len(stock.sample)}
        row = {"arm": arm, "code": rule.code, "fault": rule.fault, "hint": rule.hint}
        out.table("memory_rules", pl.DataFrame([row | counts]))
    elif context.suite.by is None:
        out.skip(rule.code, rule.needs, arm=arm)
    return list(tallies)


def _findings(context: Context, out: Output, rule: Rule) -> None:
    found = flags(context, rule)
    if found.is_empty():
        out.table("memory_flags", _NO_FLAGS)
        return
    memories = context.bank.memories.select("arm", "run_index", "memory_id", "retrievals")[found["memory"]]
    # A report shows the first few, so the most retrieved come first.
    rows = context.named(found.hstack(memories).sort("arm", -pl.col("retrievals"), "memory"))
    rows = rows.with_columns(code=pl.lit(rule.code), hint=rule.hint)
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
    out.table("memory_flags", rows.select(_NO_FLAGS.columns))
