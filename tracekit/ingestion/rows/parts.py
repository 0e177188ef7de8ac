"""What reading a source leaves: parts of tables, and a record of how it was read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.notes import Note

_MOST_PLAIN_ROWS = 20_000


@dataclass(frozen=True)
class Part:
    """Some rows of one table: a frame, a Parquet file or the bytes of one."""

    table: str
    # The names of the sources that the rows come from. A part may pack several small files, in order.
    sources: tuple[str, ...]
    rows: int
    data: pl.DataFrame | Path | bytes
    # Rows of these files no longer count: their source was read again.
    without: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> pl.Schema:
        """Its columns."""
        return self.data.schema if isinstance(self.data, pl.DataFrame) else self.scan().collect_schema()

    def scan(self) -> pl.LazyFrame:
        """The rows, unread."""
        if isinstance(self.data, pl.DataFrame):
            rows = self.data.lazy()
        else:
            rows = pl.scan_parquet(self.data, glob=False, hive_partitioning=False)
        return rows.filter(~pl.col("source_file").is_in(self.without)) if self.without else rows


# Where staged rows go: given a table's name, its sources and the rows.
Sink = Callable[[str, tuple[str, ...], pl.DataFrame], Part]


def in_memory(table: str, sources: tuple[str, ...], rows: pl.DataFrame) -> Part:
    """Keep the rows as they are."""
    return Part(table, sources, rows.height, rows)


def compactly(tables: Collection[str], table: str, sources: tuple[str, ...], rows: pl.DataFrame) -> Part:
    """The sink of `load`. Large parts of these `tables` are kept as Parquet, in a twentieth of the room."""
    if table not in tables or rows.height <= _MOST_PLAIN_ROWS:
        return in_memory(table, sources, rows)
    rows.write_parquet(buffer := BytesIO(), compression="zstd", compression_level=1, row_group_size=1 << 19)
    return Part(table, sources, rows.height, buffer.getvalue())


@dataclass
class Receipt:
    """How one source was read. A store's manifest holds one for each."""

    name: str
    files: list[str]
    format: str
    reader_version: int
    options: dict[str, Any]
    sha256: str = ""
    # Field to the column that it was taken from.
    mapping: dict[str, str] = field(default_factory=dict)
    # The first few of its columns, to show when a --map names none of them.
    columns: list[str] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    # Field to where it came from, in words, if `mapping` and the options do not say.
    origins: dict[str, str] = field(default_factory=dict)

    def of_another(self, name: str) -> "Receipt":
        """The receipt of a single file that was read just as this one was."""
        own, other = (one.rpartition("/")[2] for one in (self.name, name))
        notes = [Note(one.code, one.level, other + one.message[len(own) :], name) for one in self.notes]
        return replace(self, name=name, files=[name], notes=notes)

    def same_as(self, other: "Receipt") -> bool:
        """Whether both are the same bytes, read in the same way."""
        deciding = ("files", "sha256", "format", "reader_version", "options")
        return all(getattr(self, name) == getattr(other, name) for name in deciding)


def dropping(parts: list[Part], gone: list[Receipt]) -> list[Part]:
    """The parts without the rows of these sources."""
    files = {receipt.name: receipt.files for receipt in gone}
    kept = []
    for part in parts:
        if sources := tuple(name for name in part.sources if name not in files):
            without = tuple(file for name in part.sources for file in files.get(name, ()))
            kept.append(Part(part.table, sources, part.rows, part.data, part.without + without))
    return kept
