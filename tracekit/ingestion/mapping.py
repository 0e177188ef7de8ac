"""From a log's own columns to the native fields: --map, --set and --pattern."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from tracekit.ingestion import values
from tracekit.ingestion.fields import FIELDS, GRADE, is_grade
from tracekit.ingestion.nested import Columns, fields_of, reach
from tracekit.ingestion.options import ReadOptions


@dataclass
class Mapped:
    """A batch's columns under the native names."""

    columns: Columns
    # Field to the column that it was taken from, where the names differ.
    used: dict[str, str] = field(default_factory=dict)


def map_columns(rows: pl.DataFrame, options: ReadOptions, from_pattern: Mapping[str, str]) -> Mapped:
    """Apply the options. Each overrides the log's own field, which stays as `logged_FIELD`."""
    logged = rows.to_dict()
    mapped = _recognise(logged)
    _spread_grades(mapped.columns)
    given: Columns = {
        name: pl.repeat(value, rows.height, dtype=pl.String, eager=True)
        for name, value in {**from_pattern, **options.set}.items()
    }
    for name, path in options.map.items():
        if (column := _column_at(logged | mapped.columns, path)) is not None:
            given[name] = column
            mapped.used[name] = path
    for name, column in given.items():
        if name in mapped.columns and options.map.get(name) != name:
            mapped.columns[free_name(name, mapped.columns)] = mapped.columns[name]
        mapped.columns[name] = column
    _spread_grades(mapped.columns)
    return mapped


def free_name(name: str, taken: Mapping[str, object]) -> str:
    """A name for a logged column that clashes. SQL ignores letter case, so this does too."""
    folded = {other.lower() for other in taken}
    while name.lower() in folded:
        name = f"logged_{name}"
    return name


def _recognise(logged: Columns) -> Mapped:
    """Take `Self Grade` for `self_grade`, and `grades.judge`, as pandas flattens it, for `grade.judge`."""
    mapped = Mapped({})
    for name, column in logged.items():
        native = re.sub(r"[\s-]+", "_", name.strip().lower())
        if native not in FIELDS:
            native = re.sub(r"(?i)^\s*grades?\.(?=.)", GRADE, name)
        if native != name and native not in logged and native not in mapped.columns:
            mapped.used[native] = name
            name = native
        mapped.columns[name] = column
    return mapped


def _spread_grades(columns: Columns) -> None:
    """Give each grade its own column. What stays in `grades` is not an object, and is refused later."""
    if "grades" not in columns:
        return
    grades, unfit = fields_of(columns["grades"])
    for name, column in grades.items():
        flat = columns.get(GRADE + name)
        if flat is not None:
            flat, column = values.text(flat), values.text(column)
            unfit |= (flat != column).fill_null(False)
            column = flat.zip_with(flat.is_not_null(), column)
        if is_grade(GRADE + name):
            columns[GRADE + name] = column
    if unfit.any():
        columns["grades"] = values.text(columns["grades"]).set(~unfit, None)
    else:
        del columns["grades"]


def _column_at(columns: Columns, path: str) -> pl.Series | None:
    if (whole := reach(columns, path)) is not None or "+" not in path:
        return whole
    pieces = [reach(columns, piece.strip()) for piece in path.split("+")]
    found = [values.text(piece).alias(str(index)) for index, piece in enumerate(pieces) if piece is not None]
    if len(found) < len(pieces):
        return None
    return pl.DataFrame(found).select(pl.concat_str(pl.all(), separator="/")).to_series()
