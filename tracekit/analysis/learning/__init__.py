"""Does the agent get better with experience?"""

from typing import Unpack

from tracekit.analysis.common.options import CommonOptions
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis, run
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.learning import attempts, diversity, forgetting, kinds, slope, transfer
from tracekit.core.result import Result
from tracekit.store.study import Study


def learning(study: Study, **options: Unpack[CommonOptions]) -> Result:
    """Learning along the stream and over attempts, forgetting, held-out transfer and output collapse.

    >>> import tracekit
    >>> study = tracekit.load(tracekit.simulate(learning=0.3, orders=3, tasks=300).episodes)
    >>> "learns" in tracekit.learning(study).findings["code"]
    True
    """
    return run([ANALYSIS], study, options)


def _analyse(suite: Suite, out: Output) -> None:
    for part in (slope, attempts, forgetting, transfer, diversity, kinds):
        part.write(suite, out)


ANALYSIS = Analysis(
    "learning",
    _analyse,
    codes={
        **dict.fromkeys(("learns", "declines", "slope_ambiguous"), ("learning_slope",)),
        **dict.fromkeys(("beats_retries", "trails_retries"), ("retry_gain",)),
        "retries_uncontrolled": ("attempt_score",),
        "forgetting": ("forgetting",),
        **dict.fromkeys(("transfers", "transfer_harms"), ("transfer",)),
        "collapse": ("diversity_change",),
        "shared_grader": ("shared_grader",),
    },
)
