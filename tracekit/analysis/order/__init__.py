"""Does the result depend on the order of the tasks?"""

from typing import Unpack

from tracekit.analysis.common.options import CommonOptions
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.runner import Analysis, run
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.order.curriculum import curriculum
from tracekit.analysis.order.share import order_share
from tracekit.core.result import Result
from tracekit.store.study import Study


def _analyse(suite: Suite, out: Output) -> None:
    order_share(suite, out)
    curriculum(suite, out)


ANALYSIS = Analysis(
    "order",
    _analyse,
    codes={
        "order_sensitive": ("order_share",),
        "order_confounded": ("order_share",),
        "hidden_curriculum": ("curriculum",),
    },
)


def order(study: Study, **options: Unpack[CommonOptions]) -> Result:
    """How much of the spread between runs is due to task order, and whether an order hides a curriculum.

    >>> import tracekit
    >>> logs = tracekit.simulate(orders=3, order_effect=0.2, curriculum=0.8)
    >>> result = tracekit.order(tracekit.load(logs.episodes))
    >>> sorted(set(result.findings["code"]))
    ['hidden_curriculum', 'order_sensitive']
    """
    return run([ANALYSIS], study, options)
