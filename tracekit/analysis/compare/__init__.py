"""Is an arm better than its baseline?"""

from typing import Unpack

from tracekit.analysis.common.options import CommonOptions
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis, run
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.compare import cost, details, gain, missing, score
from tracekit.analysis.compare.pair import find_pairs
from tracekit.core.result import Result
from tracekit.store.study import Study


def compare(study: Study, **options: Unpack[CommonOptions]) -> Result:
    """Each arm's score, its gain over its baseline, and a verdict.

    >>> import tracekit
    >>> study = tracekit.load(tracekit.simulate(gain=0.2, runs=4, tasks=200).episodes)
    >>> "improves" in tracekit.compare(study).findings["code"]
    True
    """
    return run([ANALYSIS], study, options)


def _analyse(suite: Suite, out: Output) -> None:
    pairs = find_pairs(suite, out)
    score.write(suite, out, pairs)
    written = [gain.write(suite, out, pair) for pair in pairs]
    gains = [overall for overall, _ in written]
    for pair, overall in zip(pairs, gains, strict=True):
        details.write(suite, out, pair, overall)
    details.write_baseline_repeats(suite, out, pairs)
    cost.write(suite, out, pairs, written)
    if suite.by is None:
        missing.write(suite, out, pairs, gains)


ANALYSIS = Analysis(
    "compare",
    _analyse,
    codes={
        **dict.fromkeys(("improves", "harms", "inconclusive", "unreplicated"), ("gain",)),
        **dict.fromkeys(("baseline_unreplicated", "attempt_budget", "next_step"), ("gain",)),
        "missing_matters": ("score",),
        "costly_gain": ("cost_ratio",),
    },
    withheld=dict.fromkeys(("improves", "harms", "inconclusive"), "unreplicated"),
)
