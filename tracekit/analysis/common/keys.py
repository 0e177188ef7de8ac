"""Joins on whole numbers. Names are numbered once, since hashing millions of texts is most of a join."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracekit.stats.inference.estimate import Floats, Ints

Flags = NDArray[np.bool_]


def numbered(names: pl.Series, among: pl.Series) -> Ints:
    """Each name's place among the distinct ones of `among`, or -1.

    >>> numbered(pl.Series(["b", "z", None]), pl.Series(["a", "b"])).tolist()
    [1, -1, -1]
    """
    if names.dtype == pl.Categorical:
        return places(*(whole_numbers(one.to_physical()) for one in (among.cast(names.dtype), names)))
    return whole_numbers(names.cast(pl.Enum(among), strict=False).to_physical())


def whole_numbers(column: pl.Series, null: int = -1) -> Ints:
    """A column as an array, with this number for null."""
    if column.dtype != pl.Int64:
        column = column.cast(pl.Int64)
    if column.has_nulls():
        column = column.zip_with(column.is_not_null(), pl.Series([null], dtype=pl.Int64))
    return column.to_numpy()


def known(column: pl.Series) -> Flags:
    """Which values are not null."""
    return column.is_not_null().to_numpy() if column.has_nulls() else np.ones(column.len(), dtype=bool)


def nullable(indices: Ints) -> pl.Series:
    """Indices as a column, with null for -1."""
    column = pl.Series(indices, dtype=pl.Int64)
    return column.set(column < 0, None) if indices.size and indices.min() < 0 else column


def taken(column: pl.Series, rows: pl.Series | Ints) -> pl.Series:
    """As `gather`, but with no query to plan, and a column with no values gives one that takes no memory."""
    return column[pl.Series(rows).cast(pl.UInt32)] if column.count() else _blank(column, len(rows))


def _blank(column: pl.Series, size: int) -> pl.Series:
    return column.new_from_index(0, size) if column.len() else column.clear(size)


def rows_of(frame: pl.DataFrame, rows: pl.Series | Ints) -> pl.DataFrame:
    """Each column `taken`."""
    rows = pl.Series(rows).cast(pl.UInt32)
    return pl.DataFrame([taken(column, rows) for column in frame])


def compact(column: pl.Series) -> pl.Series:
    """In one piece, which takes no memory if it has no values."""
    return column.rechunk() if column.count() else _blank(column, column.len())


def places(keys: Ints, wanted: Ints) -> Ints:
    """Where each wanted number stands among distinct `keys` from 0, or -1. A wanted -1 is nowhere.

    >>> places(np.array([9, 4]), np.array([4, 5, -1, 9])).tolist()
    [1, -1, -1, 0]
    """
    return finder(keys, wanted.size)(wanted)


def finder(keys: Ints, asked: int = 0) -> Callable[[Ints], Ints]:
    """`places` among these keys, for many calls. The more are `asked` for, the sooner a table pays."""
    size = int(keys.max()) + 1 if keys.size else 0
    if size <= 4 * (keys.size + asked):
        table = np.full(size + 1, -1)
        table[keys] = np.arange(keys.size)
        return lambda wanted: table[np.minimum(wanted, size) if wanted.max(initial=0) > size else wanted]
    order = np.argsort(keys, kind="stable")
    rising = keys[order]

    def search(wanted: Ints) -> Ints:
        found = np.minimum(np.searchsorted(rising, wanted), keys.size - 1)
        return np.where(rising[found] == wanted, order[found], -1)

    return search


def opens(*columns: Ints) -> Flags:
    """Which rows differ from the one before in any column.

    >>> opens(np.array([5, 5, 7])).tolist()
    [True, False, True]
    """
    first = np.zeros(columns[0].size, dtype=bool)
    first[:1] = True
    for column in columns:
        first[1:] |= column[1:] != column[:-1]
    return first


def distinct(numbers: Ints) -> Ints:
    """The distinct numbers from 0, rising, without a sort."""
    seen = np.zeros(numbers.max(initial=-1) + 1, dtype=bool)
    seen[numbers] = True
    return np.flatnonzero(seen)


def up_to(rising: Ints, limits: Ints) -> Ints:
    """How many of some sorted numbers from 0 are at most each limit, which is from 0 too.

    >>> up_to(np.array([1, 1, 4]), np.array([0, 3, 9])).tolist()
    [0, 2, 3]
    """
    size = int(limits.max(initial=0)) + 1
    if size > 4 * (rising.size + limits.size):
        return np.searchsorted(rising, limits, side="right")
    return np.asarray(np.cumsum(np.bincount(rising[rising < size], minlength=size))[limits])


def ranks(numbers: Ints) -> Ints:
    """Each number's place among the distinct ones, with no sort where they lie close together.

    >>> ranks(np.array([7, -2, 7])).tolist(), ranks(np.array([7000, -2, 7000])).tolist()
    ([1, 0, 1], [1, 0, 1])
    """
    if not numbers.size or int(numbers.max()) - int(least := numbers.min()) > 4 * numbers.size:
        return np.unique(numbers, return_inverse=True)[1]
    numbers = numbers - least
    return np.asarray((np.cumsum(np.bincount(numbers) > 0) - 1)[numbers])


def beside(frame: pl.DataFrame, *columns: pl.Series) -> pl.DataFrame:
    """As `with_columns`, without the query that it plans and runs: hundreds of small suites feel that."""
    return pl.DataFrame(list({column.name: column for column in (*frame.get_columns(), *columns)}.values()))


def without(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    """As `drop`, with no query either."""
    return pl.DataFrame([column for column in frame.get_columns() if column.name not in names])


def sums(groups: Ints, values: NDArray[np.number], size: int = 0) -> Floats:
    """The sum of the values in each group from 0."""
    return np.asarray(np.bincount(groups, values, size), dtype=np.float64)
