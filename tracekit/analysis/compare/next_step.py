"""What to run next to settle a comparison."""

from tracekit.analysis.common.suite import Suite
from tracekit.analysis.compare.pair import Pair


def advise(suite: Suite, pair: Pair, *, decided: bool) -> str | None:
    """The change to the design that would narrow the interval most, if any is called for."""
    few = [
        name for name, table in ((pair.arm, pair.mine), (pair.baseline, pair.theirs)) if table.runs.size < 3
    ]
    if few:
        arms = " and ".join(f'"{name}"' for name in few)
        return f"Run {arms} at least 3 times, each from a fresh start."
    if decided:
        return None
    parts = pair.parts(suite)
    if parts.run_variance > parts.task_variance:
        more = "orders" if pair.mine.order_replicates is not None else "runs"
        return f'Most of the doubt about "{pair.arm}" lies between {more}: add {more}, not tasks.'
    return f'Most of the doubt about "{pair.arm}" lies between tasks: add tasks.'
