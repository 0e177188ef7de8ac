"""`tracekit inflation`."""

from tracekit.cli.analysis import analysis_command
from tracekit.cli.options import setting

command = analysis_command(
    "inflation",
    """Does the agent grade its own failures as successes?

    Sets the self-grades against the truth, and measures how much of the trusted memory is wrong, how often
    it is reused and what that costs. With truth on a sample only, estimates the true score.
    """,
    setting(
        "--max-leniency", "The share of failures that may pass the self-grade; 0.1 by default.", type=float
    ),
    setting(
        "--temperature",
        "Of retrieval ranked by reward, for the amplification; by default it is fitted.",
        type=float,
    ),
)
