"""An output file never replaces a log."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from tracekit.core.errors import UsageError
from tracekit.store.study import Study

_JSON_REPORT = re.compile(rb'\{\s*"schema_version":\s*\d+,\s*"estimates"')


def protect_sources(output: str, paths: Sequence[str], study: Study) -> None:
    """Refuse an output that is a source of the study, under whatever name or link."""
    target = Path(output).expanduser()
    if not target.is_file():
        return
    given = [Path(path).expanduser() for path in paths]
    is_source = any(path.exists() and path.samefile(target) for path in (*given, *_source_files(study)))
    # Some sources leave no row to be traced by: a store's manifest, a log's file of settings.
    among_them = any(target.resolve().is_relative_to(path.resolve()) for path in given)
    if is_source or (among_them and not _could_be_a_report(target)):
        raise UsageError(f"{output} is among the logs being read, and is never replaced. Name another file.")


def _source_files(study: Study) -> Iterator[Path]:
    tables = ("episodes", "memories", "rejects")
    names = pl.concat(study.scan(table).select(pl.col("source_file").unique()) for table in tables)
    return map(Path, names.drop_nulls().collect().to_series())


def _could_be_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm", ".md") or bool(_JSON_REPORT.match(file.read(200)))
