"""The columns of a study's tables.

`episodes` and `memories` also hold the logs' other fields, as further columns after these.
"""

from collections.abc import Sequence
from typing import Any

import polars as pl

Columns = dict[str, pl.DataType]
Key = tuple[Any, ...]

_TEXT, _INT, _FLOAT = pl.String(), pl.Int64(), pl.Float64()

# `order` is null unless the log names it, and nulls do not join: join on `run_key`.
IDENTITY = ("suite", "arm", "order", "run")
EPISODE_KEY = ("run_key", "task", "attempt")

_RUN: Columns = dict.fromkeys((*IDENTITY, "run_key"), _TEXT)
_EPISODE: Columns = {**_RUN, "task": _TEXT, "attempt": _INT}
# `source_row` counts a source's records from 0. With `source_file` it ties an episode to its grades,
# steps and retrievals even where several episodes share a line.
_ORIGIN: Columns = {"source_file": _TEXT, "source_line": _INT, "source_member": _TEXT, "source_row": _INT}

TABLES: dict[str, Columns] = {
    "runs": {
        **_RUN,
        "baseline": _TEXT,
        "model": _TEXT,
        "grader_model": _TEXT,
        "updates": _TEXT,
        "signal": _TEXT,
        # "logged", "started_at" or "row_order"; null where the run has no positions.
        "position_from": _TEXT,
        **_ORIGIN,
    },
    "episodes": {
        **_EPISODE,
        "position": _INT,
        "group": _TEXT,
        "split": _TEXT,
        "truth": _FLOAT,
        "self_grade": _FLOAT,
        "weight": _FLOAT,
        "status": _TEXT,
        "task_text": _TEXT,
        "output": _TEXT,
        "reference": _TEXT,
        "feedback": _TEXT,
        # Null: retrievals were not logged. 0: nothing was retrieved.
        "retrieved_count": _INT,
        "tokens": _FLOAT,
        "cost": _FLOAT,
        "seconds": _FLOAT,
        "started_at": pl.Datetime("us", "UTC"),
        "owner": _TEXT,
        **_ORIGIN,
    },
    # `raw` keeps a logged value that is not a score; `score` is then null.
    "grades": {**_EPISODE, "name": _TEXT, "score": _FLOAT, "raw": _TEXT, **_ORIGIN},
    "steps": {
        **_EPISODE,
        "step": _INT,
        **dict.fromkeys(("role", "action", "content", "observation", "error"), _TEXT),
        **_ORIGIN,
    },
    # One row per event. Events at one position apply in row order.
    "memories": {
        **_RUN,
        "memory_id": _TEXT,
        "op": _TEXT,
        "text": _TEXT,
        "position": _INT,
        "source_task": _TEXT,
        "score": _FLOAT,
        "owner": _TEXT,
        **_ORIGIN,
    },
    "retrievals": {
        **_EPISODE,
        "rank": _INT,
        "memory_id": _TEXT,
        "score": _FLOAT,
        "similarity": _FLOAT,
        **_ORIGIN,
    },
    "rejects": {"reason": _TEXT, "raw": _TEXT, **_ORIGIN},
}


def run_key() -> pl.Expr:
    """The identity columns as one text, `suite/arm/order/run`, distinct for distinct runs."""
    parts = (pl.col(name).fill_null("").str.replace_many(["%", "/"], ["%25", "%2F"]) for name in IDENTITY)
    return pl.concat_str(parts, separator="/").alias("run_key")


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One under another, with the columns of all. Where those are the same, nothing is copied."""
    shape = frames[0].columns, frames[0].dtypes
    alike = all((frame.columns, frame.dtypes) == shape for frame in frames[1:])
    return pl.concat(frames, how="vertical" if alike else "diagonal_relaxed")


def without_repeats(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """The first row for each key. Where hashes show that none repeats, as is usual, nothing is copied.

    >>> without_repeats(pl.DataFrame({"a": [1, 1, 2], "b": [3, 4, 5]}), ["a"])["b"].to_list()
    [3, 5]
    """
    if rows[list(key)].hash_rows().n_unique() == rows.height:
        return rows
    return rows.unique(key, keep="first", maintain_order=True)


def parted(rows: pl.DataFrame, *names: str) -> dict[Key, pl.DataFrame]:
    """As `partition_by`, but where each part's rows stand together, as they mostly do, nothing is copied.

    >>> {key: part.height for key, part in parted(pl.DataFrame({"a": ["x", "x", None]}), "a").items()}
    {('x',): 2, (None,): 1}
    """
    found = stretches(rows, *names)
    if not found[list(names)].is_unique().all():
        return rows.partition_by(names, as_dict=True)
    return {tuple(key): rows.slice(start, size) for *key, start, size in found.rows()}


def stretches(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
    """These columns, `start` and `len` for each stretch of rows that are alike in them.

    >>> stretches(pl.DataFrame({"a": ["x", "x", None, "x"]}), "a").rows()
    [('x', 0, 2), (None, 2, 1), ('x', 3, 1)]
    """
    starts = stretch_starts(rows, *names).alias("start")
    sizes = (starts.shift(-1, fill_value=rows.height) - starts).alias("len")
    return pl.DataFrame([*(rows[name][starts] for name in names), starts, sizes])


def stretch_starts(rows: pl.DataFrame, *names: str) -> pl.Series:
    """The first row, and each that differs from the one before in any of these columns."""
    changes = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in names)
    return rows.select(pl.arg_where(changes | (pl.int_range(pl.len()) == 0))).to_series()
