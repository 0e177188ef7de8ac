"""`tracekit verifiers`."""

from tracekit.cli.analysis import analysis_command
from tracekit.cli.options import setting

command = analysis_command(
    "verifiers",
    """Can a second grade catch the failures that the agent passes?

    For each grade.NAME: whether it tracks the truth, whether it errs independently of the self-grade, and
    what using it would pay. With no truth, how far the graders agree.
    """,
    setting(
        "--break-even",
        "The precision above which demoting a flagged memory pays; 0.5 by default.",
        type=float,
    ),
)
