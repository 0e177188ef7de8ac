"""`tracekit plan`."""

from collections.abc import Callable
from typing import Any

import click

import tracekit
from tracekit.cli.logs import LogCommand, Logs
from tracekit.cli.options import Setting, analysis_options, json_option, read_options, stack
from tracekit.cli.printing import say, warn
from tracekit.core.errors import UsageError


class Goal(Setting):
    """A setting that says what to plan for."""

    heading = "The experiment (scores in 0 to 1 are shares: 0.03 is 3 points)"


class Spread(Setting):
    """A setting that stands in for a pilot."""

    heading = "Stated spreads, in place of a pilot's"


class Ordering(Setting):
    """A setting of the file of orders."""

    heading = "The file of orders"


def _option(kind: type[Setting], flag: str, takes: Any, metavar: str, meaning: str) -> Callable[[Any], Any]:
    return click.option(flag, cls=kind, type=takes, metavar=metavar, help=meaning)


_OWN: Callable[[Any], Any] = stack(
    _option(Goal, "--gain", float, "SIZE", "The smallest gain worth detecting."),
    _option(Goal, "--power", float, "SHARE", "The chance of detecting it; 0.8 by default."),
    _option(Goal, "--tasks", int, "N", "Tasks in a run; by default as many as the pilot or the list has."),
    _option(Goal, "--runs", int, "N", "Fix each arm's runs, over all orders, and see their power."),
    _option(Goal, "--orders", int, "N", "Fix the orders; by default each run has its own."),
    _option(Goal, "--episode-cost", float, "PRICE", "The mean cost of an episode, if the pilot logs none."),
    _option(Spread, "--run-sd", float, "SD", "Of the agent's run scores in one order."),
    _option(Spread, "--baseline-run-sd", float, "SD", "Of the baseline's run scores."),
    _option(Spread, "--order-sd", float, "SD", "Of the agent's true score between orders."),
    _option(Spread, "--task-sd", float, "SD", "Of the true gain between tasks."),
    _option(Spread, "--episode-sd", float, "SD", "Of one task's score between runs."),
    _option(
        Ordering, "--task-list", click.Path(), "FILE", "One task id a line, or a CSV with a task column."
    ),
    _option(Ordering, "--keep-groups", str, "FIELD", "Keep tasks that share this field together."),
    _option(
        Ordering, "--keep-stages", str, "FIELD", "Shuffle only within this field's values, kept in sequence."
    ),
)


@click.command("plan", cls=LogCommand)
@click.argument("paths", metavar="[PATH...]", nargs=-1, type=click.Path(readable=False))
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write task orders: .csv or .jsonl.")
@stack(json_option, _OWN, read_options, analysis_options)
def command(logs: Logs, output: str | None, as_json: bool, **options: Any) -> None:
    """Say how many runs, orders and tasks a gain needs and what they cost, and write orders to run next.

    PATH holds the logs of a pilot. With none, state --tasks and --run-sd.
    """
    if not logs.paths and (unused := sorted(set(logs.options) - {"config"})):
        raise UsageError(f"--{unused[0].replace('_', '-')} applies to logs. Name them, or leave it out.")
    result = tracekit.plan(logs.load() if logs.paths else None, output=output, **options)
    say(result.to_json() if as_json else repr(result))
    if output is not None:
        warn(f"Wrote {output}")
    elif "plan_orders" in result.tables:
        warn("Pass -o FILE to write the orders.")
