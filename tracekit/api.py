"""The calls that span layers."""

from typing import Any

from tracekit.ingestion.find import Found, find
from tracekit.ingestion.gather import all_notes, gather
from tracekit.ingestion.options import read_options
from tracekit.ingestion.parts import in_memory
from tracekit.ingestion.readers.frame import source_of
from tracekit.ingestion.settle import settle
from tracekit.ingestion.stage import stage
from tracekit.store.study import Study


def load(source: Any, **given: Any) -> Study:
    """Read logs."""
    options = read_options(given)
    frame = source_of(source)
    paths = source if isinstance(source, list | tuple) else [source]
    found = Found([frame]) if frame else find(paths, options.format, lambda _: False)
    read = gather(found, lambda one: stage(one, options, in_memory))
    settled = settle(read.parts)
    tables = {name: rows.collect().lazy() for name, rows in settled.tables().items()}
    return Study(tables, all_notes(read.receipts, read.notes, settled.notes))


def report(study: Study, **options: Any) -> Any:
    """Run every analysis."""
    from tracekit.analysis.everything import run_all

    return run_all(study, **options)
