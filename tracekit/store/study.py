"""A study: the tables read from some logs, held lazily."""

from collections.abc import Iterable, Mapping

import polars as pl

from tracekit.core.errors import UsageError
from tracekit.core.notes import Note
from tracekit.core.tables import TABLES


class Study:
    """The runs, episodes and memories of some logs. Get one from `tracekit.load`."""

    def __init__(self, tables: Mapping[str, pl.LazyFrame], notes: Iterable[Note] = ()) -> None:
        self._tables = {
            name: tables.get(name, pl.LazyFrame(schema=columns)) for name, columns in TABLES.items()
        }
        self.notes = tuple(notes)

    def scan(self, table: str) -> pl.LazyFrame:
        """One table, unread until collected: select the columns that you need first."""
        if table not in self._tables:
            raise UsageError(f'There is no table "{table}". The tables are {", ".join(TABLES)}.')
        return self._tables[table]

    @property
    def runs(self) -> pl.DataFrame:
        """One row per run."""
        return self.scan("runs").collect()

    @property
    def episodes(self) -> pl.DataFrame:
        """One row per attempt at a task in a run."""
        return self.scan("episodes").collect()

    @property
    def grades(self) -> pl.DataFrame:
        """One row per named grade of an episode."""
        return self.scan("grades").collect()

    @property
    def steps(self) -> pl.DataFrame:
        """One row per step of an episode."""
        return self.scan("steps").collect()

    @property
    def memories(self) -> pl.DataFrame:
        """One row per add, update or delete of a memory."""
        return self.scan("memories").collect()

    @property
    def retrievals(self) -> pl.DataFrame:
        """One row per memory shown to an episode."""
        return self.scan("retrievals").collect()

    @property
    def rejects(self) -> pl.DataFrame:
        """The rows that `skip_bad` set aside, with the reason for each."""
        return self.scan("rejects").collect()
