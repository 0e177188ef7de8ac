"""A JSON document: an array of objects, or one object. It is read whole."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from tracekit.core.errors import InputError
from tracekit.ingestion.records import batch_of, brief, loads
from tracekit.ingestion.source import BATCH_ROWS, Batch, File, Reader, Source

_OPENING = re.compile(rb'\s*\[\s*\{\s*"')


def detect(file: File) -> bool:
    return bool(_OPENING.match(file.head))


def read(source: Source) -> Iterator[Batch]:
    with source.file.open() as stream:
        content = stream.read().removeprefix(BOM_UTF8)
    try:
        document = loads(content) if content.strip() else []
    except json.JSONDecodeError as error:
        near = brief(error.doc[max(error.pos - 20, 0) : error.pos + 20])
        problem = f"not valid JSON near {near} ({error.msg.removesuffix(' at')})"
        raise InputError.at(source.shown, problem, line=error.lineno, remedy="Fix the file.") from None
    except ValueError as error:
        raise InputError.at(source.shown, f"not valid JSON ({error})", remedy="Fix the file.") from None
    records = document if isinstance(document, list) else [document]
    if not any(isinstance(record, dict) for record in records):
        return
    for start in range(0, len(records), BATCH_ROWS):
        some = records[start : start + BATCH_ROWS]
        yield batch_of(some, range(start + 1, start + 1 + len(some)))


READER = Reader("json", detect, read, suffixes=(".json",), plain=True, unit="record")
