"""What does a check that needs no answer do to the stored rewards?"""

from collections.abc import Callable

import polars as pl

from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.deinflate import effect, flags
from tracekit.analysis.deinflate.rewards import Correction, corrected

# For each episode of a whole suite, in its order: `signal` (null if it could not be checked), `reason`, and
# `failed`, a list of the checks that flag it.
Assess = Callable[[Suite], pl.DataFrame]


def analysis(assess: Assess, step: bool | float, break_even: float) -> Analysis:
    """Not one of the report's, since the user must choose the check."""
    made: dict[str, Correction] = {}

    def analyse(suite: Suite, out: Output) -> None:
        if suite.parent is None:
            made[suite.name] = corrected(suite, out, assess(suite), step)
            out.table("rewards", made[suite.name].rows())
            out.table("break_even", pl.DataFrame({"break_even": [break_even]}))
        for arm in suite.arms:
            flags.coverage(suite, out, arm, made[suite.name])
            flags.precision(suite, out, arm, made[suite.name], break_even)
            effect.before_and_after(suite, out, arm, made[suite.name])

    codes = {
        "unchecked": ("checked",),
        "partly_checked": ("checked",),
        "below_break_even": ("flag_precision",),
        "step_raises_error": ("squared_error_change",),
        "step_not_fitted": ("step",),
        "rewards_off_scale": (),
    }
    return Analysis("deinflate", analyse, codes, with_baselines=False)
