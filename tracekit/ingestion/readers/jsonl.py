"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Iterator

import polars as pl

from tracekit.ingestion.records import batch_of, brief, loads, parse_lines
from tracekit.ingestion.source import Batch, File, Reader, Source

# An object that opens and has a key on the first line; one spread over lines is a JSON document.
_OPENING = re.compile(rb'\s*\{[ \t]*"')


def detect(file: File) -> bool:
    first = file.head.lstrip().split(b"\n", 1)
    whole = len(first) == 1 or first[0].rstrip().endswith(b"}")
    return whole and bool(_OPENING.match(file.head))


def read(source: Source) -> Iterator[Batch]:
    for first, block in source.file.blocks():
        rows = parse_lines(block)
        if rows is not None and rows.width and (lines := _lines(block, first, rows.height)) is not None:
            yield Batch(rows, lines)
        else:
            yield _line_by_line(block, first)


def _lines(block: bytes, first: int, records: int) -> pl.Series | None:
    """The line of each record, or None if they are not one to a line."""
    if block.count(b"\n") + (not block.endswith(b"\n")) == records:
        return pl.int_range(first, first + records, eager=True)
    filled = pl.Series([block.decode()]).str.split("\n").explode().str.strip_chars() != ""
    return filled.arg_true().cast(pl.Int64) + first if filled.sum() == records else None


def _line_by_line(block: bytes, first: int) -> Batch:
    records, lines, unreadable = [], [], []
    for number, line in enumerate(block.split(b"\n"), first):
        if not line.strip():
            continue
        try:
            records.append(loads(line))
            lines.append(number)
        except ValueError as error:
            text = line.decode(errors="replace").strip()
            if isinstance(error, json.JSONDecodeError):
                why = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            else:
                why = "not UTF-8" if isinstance(error, UnicodeError) else str(error)
            unreadable.append((number, f"{brief(text)} is not valid JSON ({why})", text))
    return batch_of(records, lines, unreadable=unreadable)


READER = Reader("jsonl", detect, read, suffixes=(".jsonl", ".ndjson"), plain=True)
