"""Which design the logs have, and what it can and cannot separate."""

from collections.abc import Mapping

import polars as pl

from tracekit.analysis.common.output import Output
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.order.runs import RunScores, agents
from tracekit.core import wording

# What an arm has, and what follows.
_DESIGNS = {
    "repeats_within_orders": "repeats within orders: the effect of order can be told from chance",
    "orders_shared_by_arms": (
        "one run in each of several orders that other arms share: an effect common to the arms can be told "
        "from chance, but not an arm's own"
    ),
    "one_run_per_order": "one run in each order: order and chance cannot be told apart",
    "single_order": (
        "a single order: a curriculum can show, but not whether the result would hold in another order"
    ),
}


def describe(suite: Suite, out: Output, arms: Mapping[str, RunScores | str]) -> None:
    """Write the `order_design` table, and say it in one finding."""
    known = [one for one in arms.values() if isinstance(one, RunScores)]
    if not known:
        return
    rows = [(one.arm, _design(one, known), len(one.orders), len(set(one.orders))) for one in known]
    out.table("order_design", pl.DataFrame(rows, ["arm", "design", "runs", "orders"], orient="row"))
    tested, said = agents(suite), []
    for design, meaning in _DESIGNS.items():
        if names := [arm for arm, own, _, _ in rows if own == design and arm in tested]:
            said.append(f"{wording.all_of(names, 3)} {'has' if len(names) == 1 else 'have'} {meaning}.")
    if said:
        out.finding("order_design", "info", " ".join(said))


def _design(one: RunScores, arms: list[RunScores]) -> str:
    orders = len(set(one.orders))
    if orders == 1:
        return "single_order"
    if orders < len(one.orders):
        return "repeats_within_orders"
    return "orders_shared_by_arms" if any(map(one.shares_orders, arms)) else "one_run_per_order"
