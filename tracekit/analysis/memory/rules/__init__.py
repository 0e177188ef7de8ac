"""The checks on single memories. A new rule is one file here and one line in `RULES`."""

from tracekit.analysis.memory.rules import duplicate, task_specific

RULES = (
    task_specific.RULE,
    duplicate.RULE,
)
