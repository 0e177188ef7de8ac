"""Everything that the commands print. Results go to standard output, all else to standard error."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TextIO

from tracekit.core.masking import masked
from tracekit.core.notes import Note
from tracekit.core.wording import count

if TYPE_CHECKING:
    import polars as pl

NOTES_OF_A_KIND = 5
CELL_WIDTH = 120

# Every control character but the line feed, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(text: object) -> None:
    """Print a result."""
    _write(sys.stdout, text)


def warn(text: object) -> None:
    """Print a warning, an error or progress, on one line: logged text cannot forge a second message."""
    _write(sys.stderr, masked(str(text)).replace("\n", " "))


def say_json(value: object) -> None:
    """Print plain data as strict JSON."""
    say(json.dumps(_jsonable(value), allow_nan=False))


def say_table(frame: pl.DataFrame) -> None:
    """Print every row in aligned columns. Long cells are cut, and a warning says so."""
    columns, cut = [], 0
    for series in frame:
        cells = [_cell(value) for value in (series.name, *series.to_list())]
        cut += sum(len(cell) > CELL_WIDTH for cell in cells)
        cells = [cell if len(cell) <= CELL_WIDTH else cell[: CELL_WIDTH - 1] + "…" for cell in cells]
        width = max(map(len, cells))
        cells.insert(1, "-" * width)
        align = str.rjust if series.dtype.is_numeric() else str.ljust
        columns.append([align(cell, width) for cell in cells])
    say("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))
    if cut:
        warn(f"Cut {count(cut, 'long value')} short. --json prints every value whole.")


def warn_notes(notes: Iterable[Note]) -> None:
    """Print what reading the logs had to decide: a few notes of each kind, and a count of the rest."""
    seen: Counter[str] = Counter()
    for note in notes:
        seen[note.code] += 1
        if seen[note.code] <= NOTES_OF_A_KIND:
            where = "" if PurePath(note.source).name in note.message else f"{note.source}: "
            warn(f"{'Note' if note.level == 'info' else 'Warning'}: {where}{note.message}")
    for code, number in seen.items():
        if number > NOTES_OF_A_KIND:
            warn(f"... and {count(number - NOTES_OF_A_KIND, 'more note')} of the kind {code}.")


def _spell_controls(text: str) -> str:
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _write(stream: TextIO | None, text: object) -> None:
    if stream is None:  # Closed by the shell. `print` would fall back on standard output.
        return
    try:
        print(_spell_controls(str(text).rstrip("\n")), file=stream, flush=True)
    except OSError as error:
        # Python flushes again at exit, and would fail again.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())
        # After `| head` the command goes on, so that a gate still sets the exit status.
        if not isinstance(error, BrokenPipeError):
            raise


def _cell(value: object) -> str:
    return "null" if value is None else _spell_controls(str(value)).replace("\n", "\\n")


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, Decimal):  # SQL sums whole numbers as decimals.
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
