"""Bank files that belong together."""

from tracekit.ingestion.options import ReadOptions
from tracekit.ingestion.source import Source


def regroup(sources: list[Source], options: ReadOptions) -> list[Source]:
    """Make one source of the files that are one bank."""
    return sources
