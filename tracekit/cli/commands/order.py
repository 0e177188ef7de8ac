"""`tracekit order`."""

from tracekit.cli.analysis import analysis_command

command = analysis_command(
    "order",
    """Does the result depend on the order of the tasks?

    Tests whether runs differ more between orders than within them, and whether the default order beats its
    shuffles. Looks for a curriculum, related tasks side by side, prerequisites and early luck.
    """,
)
