"""What a reader is given, and what it gives back."""

import bz2
import gzip
import hashlib
import io
import lzma
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from tracekit.core.errors import InputError
from tracekit.core.notes import Level, Note
from tracekit.ingestion.decoding import CodePage, Transcoded, wide_encoding
from tracekit.ingestion.naming import uncompressed
from tracekit.ingestion.options import ReadOptions

BLOCK_BYTES = 32 << 20
BATCH_ROWS = 100_000
_HEAD_BYTES = 64 << 10


@dataclass(frozen=True)
class File:
    """One file of logs. All reading goes through `open`."""

    path: Path  # absolute
    shown: str  # as the user would write it, for messages

    @property
    def name(self) -> str:
        """What `source_file` holds."""
        return self.path.as_posix().encode(errors="backslashreplace").decode()

    @property
    def suffix(self) -> str:
        """The extension, in lower case and without that of any compression."""
        return uncompressed(self.path).suffix.lower()

    @cached_property
    def head(self) -> bytes:
        """The start of the content, for detection."""
        with self.open() as stream:
            return stream.read(_HEAD_BYTES).removeprefix(BOM_UTF8)

    def forget_head(self) -> None:
        """Free `head`, which over thousands of files adds up."""
        self.__dict__.pop("head", None)

    @contextmanager
    def open(self, *, decompress: bool = True) -> Iterator[IO[bytes]]:
        """The content, with UTF-16 as UTF-8. A failure to read it becomes a refusal that names the file."""
        try:
            with self.path.open("rb") as raw:
                yield _narrowed(_decompressed(raw)) if decompress else raw
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            problem = f"cannot be read: {getattr(error, 'strerror', None) or error}"
            raise InputError.at(self.shown, problem, remedy="Check that it is whole and readable.") from None

    def blocks(self, *, quote: bytes | None = None) -> Iterator[tuple[int, bytes]]:
        """Whole lines, a bounded block at a time, each with the number of its first line.

        With `quote`, a block runs on to the end of a quoted cell that spans lines.
        """
        with self.open() as stream:
            line = 1
            while block := stream.read(BLOCK_BYTES) + stream.readline():
                if quote and block.count(quote) % 2:
                    block += _until_closed(stream, quote)
                yield line, block.removeprefix(BOM_UTF8) if line == 1 else block
                line += block.count(b"\n")


def _until_closed(stream: IO[bytes], quote: bytes) -> bytes:
    rest = bytearray()
    # A stray quote never closes, and must not draw the whole file into one block.
    while len(rest) < 32 << 20 and (line := stream.readline()):
        rest += line
        if line.count(quote) % 2:
            break
    return bytes(rest)


def _narrowed(stream: Any) -> Any:
    encoding = wide_encoding(stream.peek(8)[:8])
    return io.BufferedReader(Transcoded(stream, encoding)) if encoding else stream


def cut_off(file: File, line: int, text: str) -> Note:
    """The warning for a last line that a crash or a copy cut short."""
    name = PurePath(file.name).name
    message = (
        f"{name} is cut off in its last line, line {line} ({len(text):,} characters), which is not read."
    )
    return Note("cut_off", "warning", message, file.name)


def _decompressed(raw: io.BufferedReader) -> Any:
    magic = raw.peek(10)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.open(raw)
    if magic.startswith(b"BZh") and magic[4:10] == b"1AY&SY":
        return bz2.open(raw)
    if magic.startswith(b"\xfd7zXZ"):
        return lzma.open(raw)
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        # Arrow's decoder notices a file that was cut short; zstandard's stream just ends.
        return io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
    return raw


@dataclass(frozen=True)
class Batch:
    """Some records in the native shape, with where each came from.

    A column may hold any type; nested fields may be JSON text. `records.batch_of` makes one from dicts.
    """

    rows: pl.DataFrame
    lines: Sequence[int | None] | pl.Series | None = None
    members: Sequence[str | None] | None = None
    # Records that could not be parsed at all: line, reason, text.
    unreadable: Sequence[tuple[int | None, str, str]] = ()
    # Which of the source's files, if not its first.
    file: File | None = None
    # Or the file of each row.
    files: Sequence[File] | None = None
    # The arm and run of rows that name none, if not those that the path gives.
    defaults: Mapping[str, str] | None = None
    # Between the cells of a text table. With semicolons, 1.234 may be over a thousand.
    separator: str | None = None
    # For each column that mixed numbers and text, which cells were text.
    was_text: Mapping[str, pl.Series] = field(default_factory=dict)


@dataclass(frozen=True)
class Reader:
    """A format. Its functions must be importable by name, so that a source can go to another process."""

    name: str
    # By content, as a rule from `file.head`.
    detect: Callable[[File], bool]
    read: Callable[["Source"], Iterator[Batch | Note]]
    # The other files that make one source with a detected file, out of all that are unclaimed, by path.
    companions: Callable[[File, dict[Path, File]], Sequence[File]] | None = None
    # Tried by extension when no reader knows the content, so that a damaged log is refused, not passed over.
    suffixes: tuple[str, ...] = ()
    # A plain table may be anything, so it must show a task and a score to count as a log.
    plain: bool = False
    # Whether the order of the records is the order in which they ran.
    ordered: bool = True
    # Whether every cell arrives as text, so that the types of extra fields must be inferred.
    untyped: bool = False
    # What `source_line` counts.
    unit: str = "line"
    # Raise it when the same file would give other rows: stores then read such sources again.
    version: int = 1


@dataclass(frozen=True)
class Source:
    """What is read, hashed and replaced as one: a file, a group of files, or a data frame."""

    reader: Reader
    files: tuple[File, ...] = ()
    # Met in a folder, and not named by the user.
    found: bool = False
    frame: pl.DataFrame | None = field(default=None, compare=False)
    frame_name: str = "<frame>"
    # Whether --pattern is still to be applied to its path.
    patterned: bool = True
    # Set before it is read: a table's header and encoding may depend on them.
    options: ReadOptions = field(default_factory=ReadOptions, compare=False)

    @property
    def file(self) -> File:
        """The file that the source was detected by."""
        return self.files[0]

    @property
    def name(self) -> str:
        """The source's identity in a store."""
        return self.file.name if self.files else self.frame_name

    @property
    def shown(self) -> str:
        """Its name in messages."""
        return self.file.shown if self.files else self.frame_name

    def with_options(self, options: ReadOptions) -> "Source":
        """The source as its reader should see it."""
        return replace(self, options=options)

    def note(self, code: str, level: Level, predicate: str) -> Note:
        """A remark that begins with the file's name: a finding must not depend on where the logs lie."""
        return Note(code, level, f"{PurePath(self.name).name} {predicate}", self.name)

    def assumed_encoding(self, page: CodePage) -> Iterator[Note]:
        """A note, if the text was taken to be in the Western code page of Windows."""
        if page.example is not None:
            said = f'is read as Windows-1252 ("{page.example}"). If that is wrong, pass --encoding.'
            yield self.note("encoding", "info", said)

    def sha256(self) -> str:
        """The hash of the file as it lies on disk; for a group, the hash of their hashes."""
        hashes = []
        for file in self.files:
            with file.open(decompress=False) as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]
        return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
