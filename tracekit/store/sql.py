"""SQL over a study's tables, by DuckDB, with no way to write or to reach a file."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import Any

import polars as pl

from tracekit.core.errors import UsageError
from tracekit.core.tables import TABLES

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


def run_sql(query: str, scan: Callable[[str], pl.LazyFrame]) -> pl.DataFrame:
    """The answer to one SELECT."""
    import duckdb

    if not isinstance(query, str):
        raise UsageError(f"The query is {query!r}; expected SQL as text.")
    with duckdb.connect(config=_SETTINGS) as database:
        try:
            # In a notebook without ipywidgets DuckDB has no bar, and refuses even to turn it off.
            with suppress(duckdb.InvalidInputException):
                database.execute("SET enable_progress_bar = false")
            database.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
            statements = database.extract_statements(query)
            if len(statements) != 1 or statements[0].type not in (
                duckdb.StatementType.SELECT,
                duckdb.StatementType.EXPLAIN,
            ):
                raise UsageError("The tables are read-only: give one SELECT, such as SELECT * FROM runs.")
            # Tables that the query does not name are not read. One that names none may be asking what exists.
            words = set(re.findall(r"\w+", query.lower()))
            listing = not words & TABLES.keys() or words & {"information_schema", "duckdb_columns"}
            for table in TABLES:
                if listing or table in words:
                    database.register(table, _for_duckdb(scan(table)))
            return _plain_numbers(pl.DataFrame(_answer(database.sql(query).to_arrow_table())))
        except duckdb.Error as error:
            raise UsageError(_explained(error, query)) from None
        except pl.exceptions.PolarsError as error:
            raise UsageError(f"The answer does not fit a table ({error}). Cast it to VARCHAR.") from None


def _for_duckdb(rows: pl.LazyFrame) -> Any:
    """The rows unread, so that a query reads only its columns; under names that SQL can tell apart."""
    logged = rows.collect_schema().names()
    # Arrow cannot pass a name with a NUL in it.
    spelt = [name.replace("\0", "\\x00") for name in logged]
    uses, taken, names = Counter(map(str.lower, spelt)), set(map(str.lower, spelt)), []
    for name in spelt:
        # SQL ignores case. Were either of `Level` and `level` to keep its name, it would answer for both.
        if uses[name.lower()] > 1:
            name = next(f"{name}_{n}" for n in count(1) if f"{name.lower()}_{n}" not in taken)
            taken.add(name.lower())
        names.append(name)
    if names == logged:
        return rows
    frame = rows.collect()
    frame.columns = names
    return frame.to_arrow()


def _answer(table: Any) -> Any:
    """A frame cannot repeat a column's name, as a join can, and has no type for an interval."""
    import pyarrow as pa

    for index, column in enumerate(table.columns):
        if pa.types.is_interval(column.type):
            # DuckDB too takes a month as 30 days when it compares intervals.
            spans = [
                span and timedelta(30 * span.months + span.days, microseconds=span.nanoseconds // 1000)
                for span in column.to_pylist()
            ]
            table = table.set_column(index, table.column_names[index], pa.array(spans, pa.duration("us")))
    names: list[str] = []
    for name in table.column_names:
        while name in names:
            name += "_1"
        names.append(name)
    return table.rename_columns(names)


def _plain_numbers(answer: pl.DataFrame) -> pl.DataFrame:
    """DuckDB gives sums of whole numbers, and literals such as 0.5, as decimals, which JSON lacks."""
    for index, column in enumerate(answer):
        if isinstance(column.dtype, pl.Decimal):
            plain = column.cast(pl.Float64 if column.dtype.scale else pl.Int64, strict=False)
            answer.replace_column(
                index, plain if plain.count() == column.count() else column.cast(pl.Float64)
            )
    return answer


def _explained(error: Exception, query: str) -> str:
    message = str(error).strip()
    if "Permission Error" in message or "disabled by configuration" in message:
        return f"SQL cannot read or write files here. Query the tables: {', '.join(TABLES)}."
    if "Table with name" in message:
        return f"{message.splitlines()[0]} The tables are {', '.join(TABLES)}."
    if "Parser Error" in message and re.search(r'(?i)(?<!")\b(order|group)\b(?!\s+by\b)', query):
        return f'{message}\nThe columns "order" and "group" are SQL words: write them in double quotes.'
    return message
