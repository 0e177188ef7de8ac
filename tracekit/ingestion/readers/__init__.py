"""One file for each format. To add one, write a `Reader` and list it here.

Another package adds one by naming a `Reader` in the entry point group `tracekit.readers`.
"""

from functools import cache
from importlib.metadata import entry_points

from tracekit.core.errors import UsageError
from tracekit.ingestion.readers import delimited, json_array, jsonl, parquet
from tracekit.ingestion.readers.self_improving import READERS as SELF_IMPROVING
from tracekit.ingestion.source import Reader

_BUILT_IN = (
    *SELF_IMPROVING,
    parquet.READER,
    jsonl.READER,
    json_array.READER,
    delimited.CSV,
    delimited.TSV,
)


@cache
def readers() -> tuple[Reader, ...]:
    """Every reader, in the order in which they are asked: plain tables last, since most logs are one too."""
    added = []
    for entry in sorted(entry_points(group="tracekit.readers"), key=lambda entry: entry.name):
        try:
            reader = entry.load()
            if not isinstance(reader, Reader):
                raise TypeError("it is not a Reader")
        except Exception as error:
            raise UsageError(f"The reader {entry.value} does not load: {error}. Mend or remove it.") from None
        added.append(reader)
    return tuple(sorted((*added, *_BUILT_IN), key=lambda reader: reader.plain))
