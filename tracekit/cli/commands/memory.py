"""`tracekit memory`."""

import click

from tracekit.cli.analysis import analysis_command
from tracekit.cli.options import setting
from tracekit.cli.values import comma_separated, pairs

command = analysis_command(
    "memory",
    """What is in the memory, and which of it is bad?

    Flags faulty memories, quoting the evidence, traces where they spread and says what the memory writer
    was never told.
    """,
    setting(
        "--environment",
        "A TOML file that lists the agent's `tools` and what is `unavailable`. Without it, the steps say.",
        metavar="FILE",
        type=click.Path(readable=False),
    ),
    setting(
        "--rule",
        "A rule of your own: flag the memories that match a regular expression. Repeatable.",
        metavar="CODE=PATTERN",
        multiple=True,
        callback=pairs(),
    ),
    setting(
        "--silence",
        "Do not run this rule. Repeatable.",
        metavar="CODE",
        multiple=True,
        callback=comma_separated,
    ),
    setting(
        "--embedding",
        "Find paraphrased copies too, with a model such as sentence-transformers/all-MiniLM-L6-v2.",
        metavar="MODEL",
    ),
    setting(
        "--track",
        "Follow this word or phrase through memories and actions. Repeatable.",
        metavar="WORD",
        multiple=True,
    ),
    setting(
        "--fix",
        "Measure how much of arm OLD's loss the better-specified arm NEW wins back. Repeatable.",
        metavar="NEW=OLD",
        multiple=True,
        callback=pairs(),
    ),
)
