"""`tracekit memory`."""

from tracekit.cli.analysis import analysis_command

command = analysis_command(
    "memory",
    """What is in the memory, and which of it is bad?

    Follows the growth of each run's bank and flags faulty memories, quoting the evidence.
    """,
)
