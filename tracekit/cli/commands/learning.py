"""`tracekit learning`."""

from tracekit.cli.analysis import analysis_command

command = analysis_command(
    "learning",
    """Does the agent get better with experience?

    Gives the learning curve as logged and for the same task, scores over attempts against the baseline's
    own retries, forgetting, the gain on held-out tasks, and whether outputs collapse.
    """,
)
