"""Graders against one another: the errors that they share and, with no truth, their agreement."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracekit.analysis.common.graded import describe, sample_of
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.signals import Signal
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.verifiers.audit import beyond_truth
from tracekit.analysis.verifiers.verdict import THRESHOLD, correlation
from tracekit.core import wording
from tracekit.stats import association, correction, ratio
from tracekit.stats.estimate import Estimate, Floats

# Pairs grow with the square of the number of graders.
MOST = 12
NOT_ACCURACY = (
    "Agreement is not accuracy: graders can all make the same mistake. "
    "Label a sample with `tracekit label`, and pass it as --truth."
)
_PAIRS = {
    **dict.fromkeys(("arm", "one", "other"), pl.String),
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
}


def shared_errors(
    suite: Suite, out: Output, arm: str, panel: Sequence[Signal], mine: NDArray[np.bool_], truth: Floats
) -> None:
    """For each pair of grades, their correlation once the truth is removed. `panel` is best first."""
    if len(panel) > MOST:
        out.skip("shared_error", f"at most {MOST} grades: only the best {MOST} are paired", arm=arm)
    pairs: list[tuple[str, str, Estimate]] = []
    for one, other in combinations(sorted(panel[:MOST], key=lambda signal: signal.name), 2):
        episodes = np.flatnonzero(mine & one.known & other.known & ~np.isnan(truth))
        if not episodes.size:
            continue
        sample = sample_of(suite, episodes)
        x, y = (
            beyond_truth(s.scores[episodes], truth[episodes], suite.pass_mark(), sample) for s in (one, other)
        )
        if found := association.correlation(x, y, sample, fitted=1):
            method = describe(suite, sample, "correlation of two grades, the truth removed")
            subject = f"{one.name} & {other.name}"
            out.estimate(
                "shared_error", found.untested(), n=len(sample), method=method, arm=arm, subject=subject
            )
            pairs.append((one.name, other.name, found))
    if not pairs:
        return
    rows = [(arm, one, other, found.value, found.low, found.high) for one, other, found in pairs]
    out.table("shared_errors", pl.DataFrame(rows, _PAIRS, orient="row"))
    if alike := [pair for pair in pairs if pair[2].low > THRESHOLD]:
        first, second, worst = max(alike, key=lambda pair: pair[2].value)
        others = f" So do {wording.count(len(alike) - 1, 'other pair')}." if len(alike) > 2 else ""
        others = " So does one other pair." if len(alike) == 2 else others
        message = (
            f'For "{arm}", "{first}" and "{second}" make the same errors: given the truth, they correlate '
            f"{correlation(worst)}.{others} Do not count their votes as independent."
        )
        out.finding("shared_errors", "warning", message, arm=arm)


def agreement(
    suite: Suite, out: Output, arm: str, pairs: Sequence[tuple[Signal, Signal]], mine: NDArray[np.bool_]
) -> None:
    """With no truth: how often each pair of graders gives the same verdict."""
    found = []
    for one, other in pairs:
        episodes = np.flatnonzero(mine & one.known & other.known)
        if not episodes.size:
            continue
        if one.mark is None or other.mark is None:
            name = f"grade.{(one if one.mark is None else other).name}"
            out.skip("agreement", f"a pass mark for {name} (--pass-mark {name}=VALUE)", arm=arm)
            continue
        sample, subject = sample_of(suite, episodes, weighted=False), f"{one.name} & {other.name}"
        x, y = one.scores[episodes] >= one.mark, other.scores[episodes] >= other.mark
        same = ratio.share((x == y).astype(float), sample)
        estimates = (
            ("agreement", same, "share of episodes with the same verdict, which is not accuracy"),
            ("kappa", correction.kappa(x, y, sample), "Cohen's kappa, which is not accuracy"),
        )
        for metric, estimate, what in estimates:
            if estimate is not None:
                method = describe(suite, sample, what)
                out.estimate(metric, estimate, n=len(sample), method=method, arm=arm, subject=subject)
        found.append((same.value, one.name, other.name))
    if found:
        (least, first, second), most = min(found), max(found)[0]
        who, span = f'"{first}" and "{second}"', wording.percent(least)
        if len(found) > 1:
            who, span = "Pairs of its graders", f"{span} to {wording.percent(most)}"
        message = f'"{arm}" has no truth. {who} agree on {span} of episodes. {NOT_ACCURACY}'
        out.finding("agreement_only", "warning", message, arm=arm)
