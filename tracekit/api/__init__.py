"""The calls that span layers."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracekit.core.errors import UsageError
from tracekit.ingestion import options as reading
from tracekit.ingestion.find import Found, PathLike, find
from tracekit.ingestion.readers.frame import source_of
from tracekit.store import ingesting, validating
from tracekit.store.manifest import is_store
from tracekit.store.opening import open_study
from tracekit.store.study import Study

if TYPE_CHECKING:
    from tracekit.core.result import Result


def load(source: Any, **read_options: Any) -> Study:
    """Read a log file, a folder, a store, or a polars, pandas or Arrow frame; or a list of any of them.

    The options are `format`, `map`, `set`, `pattern`, `scale`, `repeats`, `skip_bad` and `config`, as on
    the command line. What reading had to decide is in the study's `notes`.

    >>> import polars as pl
    >>> rows = pl.DataFrame({"id": ["007", "008"], "result": ["pass", "fail"]})
    >>> study = load(rows, map={"task": "id", "truth": "result"}, set={"arm": "agent", "run": 1})
    >>> study.episodes.select("arm", "task", "truth").rows()
    [('agent', '007', 1.0), ('agent', '008', 0.0)]
    """
    options = reading.read_options(read_options)
    return open_study(_found(source, options), options)


def ingest(
    paths: PathLike | Iterable[PathLike],
    store: PathLike | None,
    *,
    dry_run: bool = False,
    **read_options: Any,
) -> ingesting.IngestSummary:
    """Add logs to a folder of Parquet tables, whole or not at all. Takes the options of `load`.

    A source that the store holds is read again only if it or the options have changed.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     log = pathlib.Path(folder, "agent_seed1.csv")
    ...     _ = log.write_text("task,truth\\na,1\\nb,0\\n")
    ...     [ingest(log, f"{folder}/store").sources[0].status for _ in range(2)]
    ['added', 'unchanged']
    """
    if not store and not dry_run:
        raise UsageError("Name the folder to write to with --store, or pass --dry-run.")
    options = reading.read_options(read_options)
    found = _found(paths, options)
    if any(source.frame is not None for source in found.sources):
        raise UsageError("A store traces each row to a file. Write the frame to Parquet, and ingest that.")
    return ingesting.ingest(found, Path(store).expanduser() if store else None, options, dry_run=dry_run)


def validate(paths: Any, **read_options: Any) -> validating.ValidationSummary:
    """Check logs against the JSON Schemas, and list every bad row. Takes what `load` takes.

    >>> import polars as pl
    >>> checked = validate(pl.DataFrame({"task": ["a", "b"], "truth": ["pass", "maybe"]}))
    >>> checked.ok, checked.problems[0].line, checked.problems[0].reason
    (False, 2, 'truth is "maybe"; expected a number or a pass/fail word')
    """
    options = reading.read_options(read_options)
    return validating.validate(_found(paths, options), options)


def report(study: Study, **options: Any) -> "Result":
    """Run every analysis that the logs support. Save the result as `.html`, `.md` or `.json`.

    >>> import polars as pl
    >>> rows = pl.DataFrame({"task": ["a", "b", "c"], "truth": [1, 0, 1]})
    >>> report(load(rows)).skipped.is_empty()
    False
    """
    from tracekit.analysis.everything import run_all

    return run_all(study, **options)


def _found(given: Any, options: reading.ReadOptions) -> Found:
    if frame := source_of(given):
        return Found([frame])
    several = isinstance(given, Iterable) and not isinstance(given, str | dict)
    paths, frames = [], []
    for number, item in enumerate(given if several else [given], 1):
        if isinstance(item, str | os.PathLike):
            paths.append(item)
        elif frame := source_of(item):
            frames.append(replace(frame, frame_name=f"<frame {number}>"))
        else:
            raise UsageError(f"Expected paths or data frames, and got a {type(item).__name__}.")
    if not paths and not frames:
        raise UsageError("The list of paths is empty. Name a log file, a folder or a store.")
    found = find(paths, options.format, is_store)
    found.sources += frames
    return found
