"""How a comparison was made, in words, and what would have been made otherwise."""

from tracekit.analysis.common.options import Missing
from tracekit.analysis.common.scores import Scores
from tracekit.analysis.common.suite import Suite

# Missing policies that differ by more than one point are worth a finding.
MATTERS = 0.01 + 1e-12


def interval_method(suite: Suite, *tables: Scores) -> str:
    """What the interval treats as drawn at random."""
    unit = "tasks" if suite.options.cluster is None else f"groups of tasks by {suite.options.cluster}"
    if any(table.order_replicates is not None for table in tables):
        text = f"t interval over {unit} and orders"
    elif any(table.runs.size > 1 for table in tables):
        text = f"t interval over {unit} and runs"
    else:
        text = f"t interval over {unit} only"
    if any(table.weighted for table in tables):
        text += ", with sampling weights"
    return text + (", missing scored as failures" if suite.options.missing == "fail" else "")


def other_policy(suite: Suite) -> Missing | None:
    """The missing policy that was not chosen, if it can be applied without a guess."""
    if suite.options.missing == "fail":
        return "drop"
    return "fail" if suite.unit_scale() else None
