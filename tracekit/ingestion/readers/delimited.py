"""CSV and TSV. Every cell is read as text, so no value depends on a guess from the first rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import polars as pl

from tracekit.core.errors import InputError
from tracekit.ingestion.records import brief
from tracekit.ingestion.source import Batch, File, Reader, Source

_LINE = re.compile(rb"\s*([^\r\n]*)(?:\r\n|\r|\n|$)")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def detect(file: File, separator: str) -> bool:
    """Any text has commas, so without the extension the header must name a task or a memory."""
    header = file.head.lstrip().split(b"\n", 1)[0].decode(errors="replace").lower()
    if separator != max(",\t", key=header.count):
        return False
    cells = {cell.strip(' "\r') for cell in header.split(separator)}
    return file.suffix in (".csv", ".tsv") or (len(cells) > 1 and bool(cells & {"task", "memory_id"}))


def read(source: Source, separator: str) -> Iterator[Batch]:
    csv.field_size_limit(2**31 - 1)
    header: list[str] = []
    for first, block in source.file.blocks(quote=b'"'):
        if not header:
            top = _LINE.match(block)
            if not top or not top[1]:
                continue
            header = _header(source, top[1], separator)
            first, block = first + len(top[0].splitlines()), block[top.end() :]
        rows = _in_bulk(block, header, separator)
        if rows is None:
            yield _row_by_row(block, first, header, separator)
        else:
            filled = rows.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            yield Batch(rows.filter(filled), filled.arg_true().cast(pl.Int64) + first)


def _header(source: Source, line: bytes, separator: str) -> list[str]:
    if b"\0" in line:
        raise InputError.at(source.shown, "it is not UTF-8 text", remedy="Save it as UTF-8.")
    cells = next(csv.reader([line.decode(errors="replace")], delimiter=separator))
    header = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
    name, times = Counter(header).most_common(1)[0]
    if times > 1:
        raise InputError.at(source.shown, f"{times} columns are named {brief(name)}", remedy="Rename one.")
    return header


def _in_bulk(block: bytes, header: list[str], separator: str) -> pl.DataFrame | None:
    """The rows, if there is a whole one on each line."""
    import pyarrow as pa
    import pyarrow.csv

    if block.count(b'"') % 2:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=header),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(header, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowException:
        return None
    return pl.DataFrame(table) if len(table) == block.count(b"\n") + (not block.endswith(b"\n")) else None


def _row_by_row(block: bytes, first: int, header: list[str], separator: str) -> Batch:
    lines = io.StringIO(block.decode(errors="surrogateescape"), newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, strict=True)
    rows, numbers, unreadable = [], [], []
    while (start := reader.line_num) < len(lines):
        try:
            cells = next(reader)
            problem = f"has {len(cells)} cells; the header has {len(header)}" * (len(cells) != len(header))
            if not "".join(cells).strip():
                continue
        except csv.Error:
            cells, problem = (
                [],
                f"has a quote that is misplaced or open, up to line {first + reader.line_num - 1}",
            )
        raw = "".join(lines[start : reader.line_num]).rstrip("\r\n")
        if not raw.isascii() and _NOT_UTF8.search(raw):
            problem = "is not UTF-8 text"
        if problem:
            unreadable.append((first + start, f"the row {brief(raw)} {problem}", raw))
        else:
            rows.append([cell or None for cell in cells])
            numbers.append(first + start)
    frame = pl.DataFrame(rows, dict.fromkeys(header, pl.String), orient="row")
    return Batch(frame, numbers, unreadable=unreadable)


def _reader(name: str, separator: str) -> Reader:
    detects, reads = partial(detect, separator=separator), partial(read, separator=separator)
    return Reader(name, detects, reads, suffixes=(f".{name}",), plain=True, untyped=True)


CSV, TSV = _reader("csv", ","), _reader("tsv", "\t")
