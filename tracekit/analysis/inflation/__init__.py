"""Does the agent pass its own failures, and how much of what it trusts is wrong?"""

from tracekit.analysis.bank.frames import has_bank
from tracekit.analysis.common.grading.agreement import ADVICE, MOST, agreement
from tracekit.analysis.common.grading.graded import NEEDS_LABELS, graded, self_grading_arms
from tracekit.analysis.common.grading.labels import not_random
from tracekit.analysis.common.grading.signals import self_signal, signals
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.inflation import curves
from tracekit.analysis.inflation.corruption import corruption
from tracekit.analysis.inflation.coupling import COUPLING, coupling
from tracekit.analysis.inflation.exposure import exposure
from tracekit.analysis.inflation.grading import GRADING, grading, needs_marks
from tracekit.analysis.inflation.reuse import REUSE, reuse
from tracekit.analysis.inflation.trend import trend
from tracekit.analysis.inflation.true_score import true_score
from tracekit.analysis.inflation.usage import arm_usage, release_usage, usage
from tracekit.core.options.grading import MAX_LENIENCY
from tracekit.stats.inference.estimate import Estimate

_OF_GRADES = (*GRADING, "bias_slope", "true_score")
_OF_RETRIEVALS = ("exposure", *REUSE, *COUPLING)
_SELF_GRADE = "the score that the agent gave itself (--map self_grade=COLUMN)"
_RETRIEVALS = (
    "the memories that each episode `retrieved`, with their rewards and the episodes that they came from"
)


def _analyse(
    suite: Suite, out: Output, max_leniency: float = MAX_LENIENCY, temperature: float | None = None
) -> None:
    arms, inflated = self_grading_arms(suite), set()
    if not arms:
        out.skip((*GRADING, "bias_slope"), _SELF_GRADE)
    for arm in suite.arms:
        if arm in arms:
            inflated |= {arm} if _self_grades(suite, out, arm, max_leniency) else set()
        elif arms and arm not in suite.baseline_arms:
            out.skip(GRADING, _SELF_GRADE, arm=arm)
        true_score(suite, out, arm)
        if suite.parent is None and arm in arms and (why := not_random(suite, arm)):
            out.finding("labelled_only", "warning", why, arm=arm)
    corrupted = corruption(suite, out)
    if not (has_bank(suite) and usage(suite).any_retrieval):
        out.skip(_OF_RETRIEVALS, _RETRIEVALS)
        return
    for arm in suite.arms:
        _retrievals(
            suite, out, arm, max_leniency if arm in inflated else None, corrupted.get(arm), temperature
        )
    if suite.options.by is None:
        # No slice follows, and the analyses that do have more use for the room.
        release_usage(suite)


def _self_grades(suite: Suite, out: Output, arm: str, max_leniency: float) -> bool:
    """Set an arm's self-grades against the truth, and say whether they are inflated."""
    pairs = graded(suite, arm)
    if pairs is None:
        out.skip(_OF_GRADES, NEEDS_LABELS, arm=arm)
        others = [(self_signal(suite), signal) for signal in signals(suite)[:MOST]]
        agreed = agreement(suite, out, arm, others, prefix="self_") or ADVICE
        out.finding("no_truth", "info", f'Nothing checks the self-grades of "{arm}". {agreed}', arm=arm)
        return False
    inflated = grading(suite, out, pairs, max_leniency)
    if suite.unit_scale():
        trend(suite, out, pairs)
    if suite.drawn:
        curves.grade_curve(suite, out, pairs)
    if suite.drawn and suite.parent is None:
        curves.calibration(suite, out, pairs)
    return inflated


def _retrievals(
    suite: Suite,
    out: Output,
    arm: str,
    exceeded: float | None,
    corrupted: Estimate | None,
    temperature: float | None,
) -> None:
    used = arm_usage(suite, arm)
    if not used.retrievals[1].size:
        if arm not in suite.baseline_arms:
            out.skip(_OF_RETRIEVALS, _RETRIEVALS, arm=arm)
    elif needs := needs_marks(suite):
        out.skip(_OF_RETRIEVALS, needs, arm=arm)
    elif not exposure(suite, out, used):
        out.skip(_OF_RETRIEVALS, NEEDS_LABELS, arm=arm)
    else:
        reuse(suite, out, used, exceeded, temperature)
        coupling(suite, out, used, corrupted)
        if suite.drawn and suite.parent is None:
            curves.exposure_curve(suite, out, used)


ANALYSIS = Analysis(
    "inflation",
    _analyse,
    codes={
        "inflated": ("leniency",),
        "echo_gap": ("reuse_bias",),
        "reward_hacking": ("bias_slope",),
        "coupling_confounded": ("coupling_naive",),
        "no_truth": ("self_score",),
        "labelled_only": ("self_score",),
    },
    withheld=dict.fromkeys(("inflated", "echo_gap", "reward_hacking"), "labelled_only"),
)
