"""Does the agent pass its own failures, and how much of what it trusts is wrong?"""

from typing import Unpack

from tracekit.analysis.common.graded import graded, self_grading_arms
from tracekit.analysis.common.options import CommonOptions
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis, run
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.inflation.corruption import corruption
from tracekit.analysis.inflation.curves import grade_curve
from tracekit.analysis.inflation.grading import GRADING, grading
from tracekit.core.errors import UsageError
from tracekit.core.result import Result
from tracekit.store.study import Study

MAX_LENIENCY = 0.1


def _analyse(suite: Suite, out: Output, max_leniency: float = MAX_LENIENCY) -> None:
    if isinstance(max_leniency, bool) or not (
        isinstance(max_leniency, int | float) and 0 <= max_leniency < 1
    ):
        raise UsageError(f"--max-leniency is {max_leniency!r}; expected a share from 0 to below 1, like 0.1.")
    arms = self_grading_arms(suite)
    needs = "the score that the agent gave itself (--map self_grade=COLUMN)"
    if not arms:
        out.skip(GRADING, needs)
    for arm in suite.arms:
        if arm in arms:
            if (pairs := graded(suite, arm)) is None:
                out.skip(GRADING, "a truth for episodes that have a self-grade (--map truth=COLUMN)", arm=arm)
            else:
                grading(suite, out, pairs, max_leniency)
                grade_curve(suite, out, pairs)
        elif arms and arm not in suite.baseline_arms:
            out.skip(GRADING, needs, arm=arm)
    corruption(suite, out)


ANALYSIS = Analysis("inflation", _analyse, codes={"inflated": ("leniency",)}, options=("max_leniency",))


def inflation(
    study: Study, *, max_leniency: float = MAX_LENIENCY, **options: Unpack[CommonOptions]
) -> Result:
    """Compare the scores that an agent gave itself with the truth.

    An arm is `inflated` when it is shown to pass more than `max_leniency` of its own failures.

    >>> import tracekit
    >>> logs = tracekit.simulate(leniency=0.4)
    >>> result = tracekit.inflation(tracekit.load(logs.episodes))
    >>> result.findings["code"].to_list()
    ['inflated']
    """
    return run([ANALYSIS], study, {**options, "max_leniency": max_leniency})
