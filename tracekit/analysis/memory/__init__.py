"""What does the agent's memory hold, and how did it get used?"""

from typing import Unpack

from tracekit.analysis.common.bank import has_bank
from tracekit.analysis.common.options import CommonOptions
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis, run
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.memory import flags, growth, links, worth
from tracekit.analysis.memory.context import NEEDS_MEMORIES, Context
from tracekit.analysis.memory.rules import RULES
from tracekit.core.result import Result
from tracekit.store.study import Study

# Each has `METRICS` and `write(context, out)`.
_PARTS = (growth, flags, worth, links)
_METRICS = tuple(metric for part in _PARTS for metric in part.METRICS)


def memory(study: Study, **options: Unpack[CommonOptions]) -> Result:
    """How each bank grew, which memories break a rule, and the pass rate when each was retrieved.

    >>> import polars as pl
    >>> import tracekit
    >>> bank = pl.DataFrame({"memory_id": ["a", "b"], "text": ["Check the units.", "The answer is 4,217."]})
    >>> tracekit.memory(tracekit.load(bank)).findings.filter(code="task_specific")["subject"].to_list()
    ['b']
    """
    return run([ANALYSIS], study, options)


def _analyse(suite: Suite, out: Output) -> None:
    if not has_bank(suite):
        out.skip(_METRICS, NEEDS_MEMORIES)
        return
    context = Context.of(suite)
    for arm in suite.whole.arms:
        if arm not in context.arms and arm not in suite.whole.baseline_arms and suite.by is None:
            out.skip(_METRICS, NEEDS_MEMORIES, arm=arm)
    for part in _PARTS:
        part.write(context, out)


ANALYSIS = Analysis(
    "memory",
    _analyse,
    codes={**{rule.code: ("rule_share",) for rule in RULES}, "unknown_memory": links.METRICS},
)
