"""`tracekit variance`."""

from tracekit.cli.analysis import analysis_command

command = analysis_command(
    "variance",
    """How much do runs of one arm differ?

    Gives the spread of run scores beside the baseline's, the share of tasks that flip between runs, and
    pass@k.
    """,
)
