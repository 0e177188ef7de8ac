"""What the one-analysis commands have in common."""

from collections.abc import Callable
from typing import Any

import click

import tracekit
from tracekit.cli.logs import LogCommand, Logs
from tracekit.cli.options import analysis_options, json_option, paths_argument, read_options, stack
from tracekit.cli.printing import say


def analysis_command(name: str, description: str, *own_options: Callable[[Any], Any]) -> click.Command:
    """A command that prints `tracekit.<name>(study)`. Declare its own options with `options.setting`."""

    @click.command(name, cls=LogCommand, help=description)
    @stack(paths_argument, json_option, read_options, analysis_options, *own_options)
    def command(logs: Logs, as_json: bool, **options: Any) -> None:
        result = getattr(tracekit, name)(logs.load(), **options)
        say(result.to_json() if as_json else repr(result))

    return command
