"""`tracekit order`."""

from tracekit.cli.analysis import analysis_command

command = analysis_command(
    "order",
    """Does the result depend on the order of the tasks?

    Tests whether runs differ more between orders than within them, and whether an order hides a curriculum.
    """,
)
