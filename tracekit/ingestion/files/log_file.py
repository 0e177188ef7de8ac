"""One file of logs, on this machine or behind a URL, plain or compressed."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Generic, TypeVar, cast

from tracekit.core import progress
from tracekit.core.errors import InputError
from tracekit.core.notes import Level, Note
from tracekit.ingestion.files import limits, remote
from tracekit.ingestion.files.decoding import NOT_TEXT, Decoded, encoding_of, is_ascii
from tracekit.ingestion.files.naming import COMPRESSED, uncompressed

BLOCK_BYTES = 16 << 20
# Very short lines cost far more as rows than as bytes.
_BLOCK_LINES = 200_000
HEAD_BYTES = 64 << 10
# Each request to a server costs as much as some megabytes.
_REMOTE_BYTES = 8 << 20
_PACKED = re.compile(rb"\x1f\x8b|BZh.1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd", re.DOTALL)
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)

T = TypeVar("T")


class _once(Generic[T]):
    """As `cached_property`, without the lock that Python 3.11 holds over all instances."""

    def __init__(self, compute: Callable[["File"], T]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, file: "File | None", _: type | None = None) -> T:
        if file is None:
            return self  # type: ignore[return-value]
        value = file.__dict__[self._name] = self._compute(file)
        return value


@dataclass(frozen=True)
class File:
    """One file of logs. All reading goes through it."""

    # `path` as text. Making and hashing a Path costs as much as reading a small file, so it is put off.
    place: str
    shown: str  # as the user would write it, for messages
    url: str | None = None
    # On disk, when it was found. It guides batching and progress; nothing that is read depends on it.
    size: int | None = field(default=None, compare=False)
    # As --encoding names it.
    encoding: str | None = field(default=None, compare=False)
    _memo: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def at(cls, given: str, size: int | None = None, encoding: str | None = None) -> "File":
        """The file at a path or a URL. A link keeps its own name, which may say the arm and the run."""
        path = Path(given)
        if remote.is_url(given):
            return cls(str(path), given, given, size, encoding)
        return cls(str(path.parent.resolve() / path.name), given, None, size, encoding)

    def beside(self, reference: str) -> "File | None":
        """The file at a path from this one's folder, if there is one and it lies inside that folder."""
        folder = self.path.parent
        path = Path(os.path.normpath(folder / reference))
        if "\0" in reference or path == folder or not path.is_relative_to(folder):
            return None
        if not self.url and not Path(os.path.realpath(path)).is_relative_to(folder):
            return None
        name = remote.name_of(path)
        return None if (size := size_of(name)) is None else File.at(name, size, self.encoding)

    def neighbours(self) -> list[str]:
        """The names in this file's folder."""
        if self.url:
            return remote.names_in(self.url.rpartition("/")[0])
        return [path.name for path in self.path.parent.glob("*")]

    def note(self, code: str, level: Level, predicate: str) -> Note:
        """A remark on the file, after its name."""
        return Note.about(self.name, code, level, predicate)

    def remembered(self, compute: Callable[["File"], T]) -> T:
        """Work out something small about the file once, for detection, grouping and reading alike."""
        if compute not in self._memo:
            self._memo[compute] = compute(self)
        return cast(T, self._memo[compute])

    @property
    def decoded_from(self) -> str | None:
        """Its encoding, if what has been read so far is not UTF-8."""
        return None if (found := self._memo.get(encoding_of)) == "utf_8" else found

    def _encoding_of(self, chunk: bytes) -> str:
        if encoding_of not in self._memo:
            self._memo[encoding_of] = encoding_of(chunk, self.encoding)
        return str(self._memo[encoding_of])

    def _as_it_is(self, start: bytes) -> bool:
        """Whether the first bytes on disk are the content."""
        return not _PACKED.match(start) and (is_ascii(start) or self._encoding_of(start) == "utf_8")

    def __getstate__(self) -> dict[str, Any]:
        """Another process reads the content for itself."""
        return {name: value for name, value in vars(self).items() if name not in ("head", "_start")}

    @_once
    def path(self) -> Path:
        """Absolute; for a URL, only its parts, to take names from."""
        return Path(self.place)

    @_once
    def name(self) -> str:
        """What `source_file` holds."""
        name = self.url or self.place.replace(os.sep, "/")
        return name if name.isascii() else name.encode(errors="backslashreplace").decode()

    @_once
    def suffix(self) -> str:
        """The extension, in lower case and without that of any compression."""
        stem, _, end = self.place.rpartition(os.sep)[2].rpartition(".")
        suffix = f".{end.lower()}" if stem and end else ""
        return uncompressed(self.path).suffix.lower() if suffix in COMPRESSED else suffix

    @_once
    def _start(self) -> bytes:
        """The first bytes on disk. Of a small file they are all, and it is not opened again."""
        try:
            if not self.url:
                return _first_bytes(self.place)
            with self._raw(HEAD_BYTES) as raw:
                return raw.read(HEAD_BYTES)
        except OSError as error:
            raise self._unreadable(error) from None

    @_once
    def head(self) -> bytes:
        """The start of the content, for detection."""
        if self._as_it_is(start := self._start):
            return start.removeprefix(BOM_UTF8)
        with self.open() as stream:
            return stream.read(HEAD_BYTES).removeprefix(BOM_UTF8)

    def forget_head(self) -> None:
        """Free `head`, which over thousands of files adds up."""
        vars(self).pop("head", None)
        vars(self).pop("_start", None)

    def _held(self) -> bytes | None:
        start: bytes | None = vars(self).get("_start")
        return start if start is not None and len(start) < HEAD_BYTES else None

    def _raw(self, remote_bytes: int) -> io.BufferedReader:
        if self.url:
            return io.BufferedReader(remote.Object(self.url), remote_bytes)
        return open(self.place, "rb", io.DEFAULT_BUFFER_SIZE)  # type: ignore[return-value] # noqa: PTH123

    def _unreadable(self, error: BaseException) -> InputError:
        problem = f"cannot be read: {getattr(error, 'strerror', None) or error}"
        return InputError.at(self.shown, problem, remedy="Check that it is whole and readable.")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            held = self._held()
            with self._raw(_REMOTE_BYTES) if held is None else io.BufferedReader(io.BytesIO(held)) as raw:
                yield raw
        except limits.Exceeded as error:
            raise InputError.at(self.shown, error.problem, line=error.line, remedy=error.remedy) from None
        except MemoryError:
            raise out_of_memory(self.shown) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise self._unreadable(error) from None

    @contextmanager
    def open(self, *, decompress: bool = True, decode: bool = True) -> Iterator[IO[bytes]]:
        """The content, with text as UTF-8. A failure to read it becomes a refusal that names the file."""
        with self._opened() as raw:
            stream = _unpacked(raw) if decompress else raw
            yield self._decoded(stream) if decompress and decode else stream

    def _decoded(self, stream: IO[bytes]) -> IO[bytes]:
        return io.BufferedReader(Decoded(stream, self._encoding_of))

    def content(self, *, decode: bool = True) -> bytes:
        """All of it, with no byte-order mark, for a format that cannot be read in pieces."""
        if (self.size or 0) < HEAD_BYTES and len(start := self._start) < HEAD_BYTES and self._as_it_is(start):
            return start.removeprefix(BOM_UTF8)
        with self.open(decode=decode) as stream:
            limits.DOCUMENT.check(self.size or 0, "this format is read whole, and the content")
            return limits.whole(stream).removeprefix(BOM_UTF8)

    def text(self) -> str:
        """All of it, as text."""
        content = self.content()
        try:
            return content.decode()
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError.at(self.shown, f"the text is {NOT_TEXT}", line=line) from None

    def sha256(self) -> str:
        """The hash of the bytes on disk."""
        if (held := self._held()) is not None:
            return hashlib.sha256(held).hexdigest()
        digest = hashlib.sha256()
        with self._opened() as raw:
            while chunk := raw.read(limits.MIB):
                digest.update(chunk)
        return digest.hexdigest()

    def blocks(self, *, quote: bytes | None = None) -> Iterator[tuple[int, bytes]]:
        """Whole lines, a bounded block at a time, each with the number of its first line.

        With `quote`, a block runs on to the end of a quoted cell that spans lines.
        """
        with self._opened() as raw:
            stream, line, done = self._decoded(_unpacked(raw)), 1, 0
            while True:
                block, lines = _block(stream, line, quote)
                if not block:
                    return
                yield line, block.removeprefix(BOM_UTF8) if line == 1 else block
                line += lines
                progress.advance(raw.tell() - done)
                done = raw.tell()


def _first_bytes(place: str) -> bytes:
    """With half the system calls of `open`."""
    handle, start = os.open(place, _READING), b""
    try:
        while len(start) < HEAD_BYTES and (more := os.read(handle, HEAD_BYTES - len(start))):
            start += more
    finally:
        os.close(handle)
    return start


def _block(stream: IO[bytes], first: int, quote: bytes | None) -> tuple[bytes, int]:
    """The next block, and how many line ends it has."""
    pieces, size, lines = [], 0, 0
    while (
        size < BLOCK_BYTES and lines < _BLOCK_LINES and (piece := stream.read(min(BLOCK_BYTES, limits.MIB)))
    ):
        ends = piece.count(b"\n")
        begun = len(piece) - piece.rfind(b"\n") - 1
        rest = _rest_of_line(stream, begun, first + lines + ends) if begun else b""
        pieces += [piece, rest]
        size += len(piece) + len(rest)
        lines += ends + rest.endswith(b"\n")
    if quote and sum(piece.count(quote) for piece in pieces) % 2:
        pieces.append(_until_closed(stream, quote))
        lines += pieces[-1].count(b"\n")
    return b"".join(pieces), lines


def out_of_memory(shown: str) -> InputError:
    remedy = "Split it, or write it as JSON Lines, which is read a piece at a time."
    return InputError.at(shown, "there is not enough memory to read it", remedy=remedy)


def size_of(name: str) -> int | None:
    """The size of the file at a path or a URL, or None if there is none."""
    if remote.is_url(name):
        return remote.size_of(name)
    return os.path.getsize(name) if os.path.isfile(name) else None  # noqa: PTH113, PTH202 (Path can raise)


def _rest_of_line(stream: IO[bytes], begun: int, line: int | None) -> bytes:
    rest = io.BytesIO()
    while piece := stream.readline(limits.MIB):
        limits.RECORD.check(begun + rest.tell() + len(piece), "the line", line)
        rest.write(piece)
        if piece.endswith(b"\n"):
            break
    return rest.getvalue()


def _until_closed(stream: IO[bytes], quote: bytes) -> bytes:
    rest = bytearray()
    # A stray quote never closes, and must not draw the whole file into one block.
    while len(rest) < 32 << 20 and (line := _rest_of_line(stream, 0, None)):
        rest += line
        if line.count(quote) % 2:
            break
    return bytes(rest)


def _unpacked(raw: io.BufferedReader) -> IO[bytes]:
    if packed := _PACKED.match(raw.peek(10)):
        return io.BufferedReader(limits.Unpacking(_decompressed(raw, packed[0]), raw), HEAD_BYTES)
    return raw


def _decompressed(raw: io.BufferedReader, magic: bytes) -> Any:
    if magic == b"\x1f\x8b":
        return gzip.open(raw)
    if magic.startswith(b"BZh"):
        return bz2.open(raw)
    if magic == b"\xfd7zXZ":
        return lzma.open(raw)
    import pyarrow as pa

    # Arrow's decoder notices a file that was cut short; zstandard's stream just ends.
    return pa.CompressedInputStream(raw, "zstd")
