"""`tracekit report`."""

from collections.abc import Callable
from typing import Any

import click

import tracekit
from tracekit.cli import commands
from tracekit.cli.logs import LogCommand, Logs
from tracekit.cli.options import F, Setting, json_option, paths_argument, read_options
from tracekit.cli.printing import say, warn
from tracekit.cli.values import comma_separated

GATE_FAILED = 1


class GateSetting(Setting):
    """A setting that decides the exit status."""

    heading = "As a gate in CI (repeat the flag, or put commas between codes)"


def _gate_option(flag: str, meaning: str) -> Callable[[F], F]:
    return click.option(
        flag, cls=GateSetting, metavar="CODE", multiple=True, callback=comma_separated, help=meaning
    )


def _settings_of_all_analyses() -> list[click.Parameter]:
    params = (param for name in commands.ANALYSES for param in commands.find(name).params)
    return list({param.name: param for param in params if type(param) is Setting}.values())


@click.command("report", cls=LogCommand, params=_settings_of_all_analyses())
@paths_argument
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), help="Write the report: .html, .md or .json."
)
@json_option
@_gate_option("--fail-on", "Exit 1 if this finding is made, such as harms.")
@_gate_option("--require", "Exit 1 unless this finding is made, such as improves.")
@read_options
def command(
    logs: Logs,
    output: str | None,
    as_json: bool,
    fail_on: tuple[str, ...] = (),
    require: tuple[str, ...] = (),
    **options: Any,
) -> None:
    """Run every analysis that the logs support, print the verdict and write a report.

    What the logs cannot show is listed, with what to log or run to show it.
    """
    from tracekit import render
    from tracekit.analysis import gate

    # Refuse a mistyped call before the slow part.
    own_rules = options.get("rule") or ()
    gate.check_codes([*fail_on, *require], own_rules)
    if output is not None:
        render.check_path(output)

    result = tracekit.report(logs.load(will_write=output), **options)
    say(result.to_json() if as_json else render.verdict(result))
    # The report comes before the gate: it is what explains a failure.
    if output is not None:
        result.save(output)
        warn(f"Wrote {output}")

    reasons = gate.failures(result, fail_on=fail_on, require=require, own_rules=own_rules)
    for reason in reasons:
        warn(f"Gate failed: {reason}")
    if reasons:
        raise click.exceptions.Exit(GATE_FAILED)
    if fail_on or require:
        warn("Gate passed.")
