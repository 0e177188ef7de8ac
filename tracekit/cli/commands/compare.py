"""`tracekit compare`."""

from tracekit.cli.analysis import analysis_command

command = analysis_command(
    "compare",
    """Does each arm beat its baseline?

    Gives each arm's score and gain, with an interval that allows for both the choice of tasks and the drift
    of whole runs. A verdict needs two or more runs of the arm.
    """,
)
