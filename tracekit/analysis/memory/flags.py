"""Runs the rules: a finding for each memory at fault, and each rule's share of memories and retrievals."""

import numpy as np
import polars as pl

from tracekit.analysis.common.cache import cached
from tracekit.analysis.common.deployment import dated, is_deployment
from tracekit.analysis.common.output import Output
from tracekit.analysis.memory.context import MEMORY_KEY, Context, Verdicts
from tracekit.analysis.memory.rules import RULES, ambiguous_task
from tracekit.analysis.memory.rules.custom import own_rule
from tracekit.analysis.memory.rules.rule import Rule
from tracekit.analysis.memory.shares import Pool
from tracekit.analysis.memory.standing import Standing, weighed
from tracekit.core import wording
from tracekit.core.errors import UsageError
from tracekit.core.wording import suggestion

METRICS = ("rule_share", "rule_exposure")

_METHODS = {
    "rule_share": "flagged share of the memories checked; Korn-Graubard interval over runs and source tasks",
    "rule_exposure": "flagged share of the retrievals checked; Korn-Graubard interval over runs and tasks",
}
_NONE = pl.DataFrame(schema={"memory": pl.Int64, "evidence": pl.String, "related": pl.String})
_NO_FLAGS = pl.DataFrame(
    schema=dict.fromkeys((*MEMORY_KEY, "code"), pl.String)
    | {"hint": pl.Boolean, "retrievals": pl.Int64, "related": pl.String, "evidence": pl.String}
)
_CURVE = pl.Schema(
    dict.fromkeys(("position", "value", "low", "high"), pl.Float64())
    | {"n": pl.Int64(), "arm": pl.String(), "code": pl.String(), "metric": pl.String(), "hint": pl.Boolean()}
)
_MUCH_UNREAD = 0.2
_NEEDS_SOURCE = "`source_task` on memory rows, to tell which slice a memory belongs to"
_NEEDS_RETRIEVALS = "`retrieved` on each episode, with the ids of memories that a rule can check"


@cached
def active_rules(context: Context) -> list[Rule]:
    """The rules to run: built in and the user's own, less the silenced and those that were not asked for."""
    if context.suite.parent is not None:
        return active_rules(context.whole)
    settings = context.settings
    every = [*RULES, *(own_rule(code, test) for code, test in settings.rule.items())]
    known = [one.code for one in every]
    for flag, codes in (("--silence", settings.silence), ("--also", settings.also)):
        for code in codes:
            if code not in known:
                raise UsageError(f'{flag}: there is no rule "{code}". {suggestion(str(code), known)}')
    wanted = (one for one in every if not one.on_request or one.code in settings.also)
    return [one for one in wanted if one.code not in settings.silence]


def flags(context: Context, rule: Rule) -> pl.DataFrame:
    """A rule's `memory`, `evidence` and `related` over the whole suite. The rule runs once."""
    return _judge(context.whole, rule)[0]


def verdicts(context: Context, rule: Rule) -> Verdicts:
    """A rule's verdict on each memory of the whole suite."""
    return _judge(context.whole, rule)[1]


@cached
def _judge(whole: Context, rule: Rule) -> tuple[pl.DataFrame, Verdicts]:
    checked = rule.checks(whole)
    found = _NONE if checked.is_empty() else _fit_to_show(whole, rule, rule.find(whole))
    # The whole suite's memories are numbered by their row.
    judged = np.full(whole.bank.memories.height, -1, dtype=np.int8)
    judged[checked.to_numpy()] = 0
    judged[found["memory"].to_numpy()] = 1
    if rule.english and checked.len():
        judged[whole.foreign.to_numpy()] = -1
    return pl.concat([_NONE, found], how="diagonal_relaxed") if found.height else _NONE, judged


def _fit_to_show(context: Context, rule: Rule, found: pl.DataFrame) -> pl.DataFrame:
    if not rule.quotes or found.is_empty():
        return found
    if context.suite.options.no_text:
        return found.with_columns(evidence=pl.lit(f"is among the memories that {rule.fault}."))
    return found.with_columns(context.keys.scrubbed(found["evidence"]))


def standing(context: Context, rule: Rule, arm: str) -> Standing:
    """How much the rule's flags on this arm weigh."""
    return _standing(context.whole, rule, arm)


@cached
def _standing(whole: Context, rule: Rule, arm: str) -> Standing:
    return weighed(whole, rule, arm, verdicts(whole, rule))


def at_fault(pool: Pool, rule: Rule, *, retrieved: bool = False) -> Verdicts:
    """The rule's verdict on each of the pool's memories, or of its retrievals."""
    if retrieved and rule.as_retrieved is not None:
        return _as_retrieved(pool.context, pool.arm, rule)
    found = verdicts(pool.context, rule)
    # A retrieval of an unknown id takes the -1 at the end.
    return (
        np.append(found, np.int8(-1))[pool.retrieved]
        if retrieved
        else found[pool.memories["memory"].to_numpy()]
    )


@cached
def _as_retrieved(context: Context, arm: str, rule: Rule) -> Verdicts:
    assert rule.as_retrieved is not None
    verdict = rule.as_retrieved.cast(pl.Int8).fill_null(-1)
    return Pool(context, arm).retrievals.select(verdict).to_series().to_numpy()


def write(context: Context, out: Output) -> None:
    """Findings and curves are written for the whole suite alone; shares for its slices too."""
    for code in context.settings.silence:
        out.skip(code, f"a call without --silence {code}")
    for rule in RULES:
        if rule.on_request and rule.code not in (*context.settings.also, *context.settings.silence):
            out.skip(rule.code, f"--also {rule.code}: it is too often wrong to run unasked")
    for arm in context.arms:
        pool = Pool(context, arm)
        written = [_shares(pool, out, rule) for rule in active_rules(context)]
        if written and not any("rule_share" in metrics for metrics in written):
            out.skip(
                "rule_share", _NEEDS_SOURCE if context.suite.by else "memory rows with a `text`", arm=arm
            )
        if written and not any("rule_exposure" in metrics for metrics in written):
            out.skip("rule_exposure", _NEEDS_RETRIEVALS, arm=arm)
    if context.suite.by is None:
        if active_rules(context):
            out.table("memory_flags", _NO_FLAGS)
        for arm in context.arms:
            _unread(context, out, arm)
        for rule in active_rules(context):
            if flags(context, rule).height:
                _findings(context, out, rule)


def _shares(pool: Pool, out: Output, rule: Rule) -> list[str]:
    """Returns the metrics that could be written."""
    context, arm, tallies = pool.context, pool.arm, {}
    if verdicts(context, rule).max(initial=-1) >= 0:
        found = (
            pool.of_memories(at_fault(pool, rule), rule.needs_truth),
            pool.of_retrievals(at_fault(pool, rule, retrieved=True), rule.needs_truth),
        )
        tallies = {metric: tally for metric, tally in zip(METRICS, found, strict=True) if tally}
    for metric, tally in tallies.items():
        size = int(tally.checked.sum())
        out.estimate(metric, tally.share, n=size, method=_METHODS[metric], arm=arm, subject=rule.code)
        if context.suite.drawn and context.suite.by is None and tally.flagged.any():
            rows = [(*row, arm, rule.code, metric, rule.hint) for row in tally.curve()]
            out.table(
                "memory_rule_curve", dated(context.suite, arm, pl.DataFrame(rows, _CURVE, orient="row"))
            )
    if stock := tallies.get("rule_share"):
        counts = {"flagged": int(stock.flagged.sum()), "checked": len(stock.sample)}
        row = {"arm": arm, "code": rule.code, "fault": rule.fault, "hint": rule.hint}
        row["standing"] = standing(context, rule, arm).name
        out.table("memory_rules", pl.DataFrame([row | counts]))
    elif context.suite.by is None and not (rule is ambiguous_task.RULE and is_deployment(context.suite)):
        unread = rule.english and _foreign(context, arm)[0] and rule.checks(context).len()
        needs = rule.needs if isinstance(rule.needs, str) else rule.needs(context)
        out.skip(rule.code, "memories in English" if unread else needs, arm=arm)
    return list(tallies)


def _findings(context: Context, out: Output, rule: Rule) -> None:
    found = flags(context, rule)
    rows = context.about(found.with_columns(context.bank.memories["retrievals"].gather(found["memory"])))
    # A report shows the first few, so the most retrieved come first.
    rows = rows.sort("arm", -pl.col("retrievals"), "memory").with_columns(
        code=pl.lit(rule.code), hint=rule.hint
    )
    order = pl.lit("") if context.suite.runs["arm", "run"].is_unique().all() else ", " + pl.col("order")
    message = pl.format(
        'Memory "{}" of "{}" (run {}{}) {}', "name", "arm", "run", order.fill_null(""), "evidence"
    )
    firm = [arm for arm in rows["arm"].unique() if standing(context, rule, arm).name == "firm"]
    level = pl.when(pl.col("arm").is_in(firm)).then(pl.lit("warning")).otherwise(pl.lit("info"))
    out.findings(rows.select("code", "arm", "order", "run", subject="name", level=level, message=message))
    out.table("memory_flags", rows[_NO_FLAGS.columns])


def _foreign(context: Context, arm: str) -> tuple[int, int]:
    """How many of an arm's texts are not in English, and how many it has."""
    if context.written.is_empty():
        return 0, 0
    mine = context.bank.of_arm(context.written, arm)["memory"]
    return int(mine.is_in(context.foreign.implode()).sum()), mine.len()


def _unread(context: Context, out: Output, arm: str) -> None:
    foreign, written = _foreign(context, arm)
    if foreign and foreign >= _MUCH_UNREAD * written:
        message = (
            f'{foreign:,} of the {wording.count(written, "memory", "memories")} of "{arm}" are not in '
            "English, so the rules on wording cannot read them, and their shares leave them out. "
            "`tracekit label --memories` measures the same faults in any language."
        )
        out.finding("language_unread", "warning", message, arm=arm)
