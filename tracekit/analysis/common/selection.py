"""A study with the options checked against it. Columns are read once, when first needed."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracekit.analysis.common.cache import Cache, cached
from tracekit.analysis.common.keys import compact, opens
from tracekit.analysis.common.options import Options
from tracekit.core import wording
from tracekit.core.errors import UsageError
from tracekit.core.tables import IDENTITY, Key, parted
from tracekit.stats.inference.estimate import Floats, Ints
from tracekit.store.study import Study
from tracekit.store.window import within

# Each period's length, and how it is named. A week goes by its Monday.
CALENDAR = {"day": ("1d", "%Y-%m-%d"), "week": ("1w", "%Y-%m-%d"), "month": ("1mo", "%Y-%m")}
# Every slice is a whole analysis, and nobody reads more than these.
MOST_SLICES = 1000


class Selection:
    """What the analyses of one call share. The design's checks search logged texts only `with_texts`."""

    def __init__(
        self, study: Study, options: Options, *, with_baselines: bool = True, with_texts: bool = True
    ) -> None:
        # As it was logged, and as `since` and `until` leave it.
        self.logged, study = study, within(study, options.since, options.until)
        self.study = study
        self.with_baselines, self.with_texts = with_baselines, with_texts
        # Whether to write the tables that only figures read.
        self.drawn = True
        self.options = options
        self.runs = study.runs.sort(IDENTITY).with_columns(order_logged=pl.col("order").is_not_null())
        self.episode_fields = study.scan("episodes").collect_schema()
        self.cache: Cache = {}
        self._check_names()

    def _field(self, name: str) -> pl.LazyFrame:
        """Truth comes on the scale that its suite declares, and with no rounding error beyond 0 or 1."""
        value = pl.col(name)
        if name in CALENDAR and name not in self.episode_fields:
            value = pl.col("started_at").dt.truncate(CALENDAR[name][0]).dt.strftime(CALENDAR[name][1])
        if name == "truth":
            scales = {suite: own["scale"] for suite, own in self.options.per_suite.items() if "scale" in own}
            if scales:
                low, high = (
                    pl.col("suite").replace_strict({k: v[end] for k, v in scales.items()}, default=float(end))
                    for end in (0, 1)
                )
                value = (value - low) / (high - low)
            value = pl.when(value.is_between(-1e-12, 1 + 1e-6)).then(value.clip(0, 1)).otherwise(value)
        return self.study.scan("episodes").select(value.alias(name))

    @cached
    def column(self, name: str) -> pl.Series:
        """One column of all episodes, in the store's row order."""
        return compact(self._field(name).collect().to_series())

    @cached
    def numbers(self, name: str) -> Floats:
        """One numeric column of all episodes, with NaN for null."""
        column = self._field(name).cast(pl.Float64).collect().to_series()
        values = column.to_numpy() if column.count() else np.array([np.nan])
        # A field that was never logged, or that never varies, costs no memory.
        return (
            values
            if column.count() and values.min() != values.max()
            else np.broadcast_to(values[0], column.len())
        )

    @cached
    def holds(self, name: str, *values: str) -> NDArray[np.bool_]:
        """Which of all episodes have one of these values."""
        mask = self.study.scan("episodes").select(pl.col(name).is_in(values).fill_null(False))
        return mask.collect().to_series().to_numpy()

    @cached_property
    def task_codes(self) -> tuple[pl.Series, NDArray[np.unsignedinteger]]:
        """The study's task ids, sorted, and each episode's index into them."""
        task = self.study.scan("episodes").select("task").collect().to_series()
        names = task.unique().sort()
        return names, task.cast(pl.Enum(names)).to_physical().to_numpy()

    @cached_property
    def origins(self) -> pl.DataFrame:
        """`Study.origins` of the logs as they were, which takes a pass over all episodes."""
        return self.logged.origins()

    @cached_property
    def memory_fields(self) -> list[str]:
        """The columns of the table of memories."""
        return self.study.scan("memories").collect_schema().names()

    @cached_property
    def runs_with_memory(self) -> set[str]:
        """The keys of the runs that log a memory or a retrieval."""
        keys = (self.study.scan(name).select("run_key").unique() for name in ("memories", "retrievals"))
        return set(pl.concat(keys).collect().to_series())

    def table(self, name: str, columns: tuple[str, ...], suite: str) -> pl.DataFrame:
        """Some columns of another table, for one suite."""
        empty, by_suite = self._table(name, columns)
        return by_suite.get((suite,), empty)[list(columns)]

    @cached
    def _table(self, name: str, columns: tuple[str, ...]) -> tuple[pl.DataFrame, dict[Key, pl.DataFrame]]:
        whole = self.study.scan(name).select("suite", *columns).collect()
        return whole.clear(), parted(whole, "suite")

    def sorted_episodes(self) -> tuple[Ints, Ints]:
        """Each episode's run and row, in an order that the order of the files cannot change."""
        keys = pl.Enum(self.runs["run_key"])
        index = (
            self.study.scan("episodes")
            .select(pl.col("run_key").cast(keys).to_physical().alias("run"), "attempt", "position")
            .collect()
        )
        # As a rule each run's rows are in order already, and sorting by run alone is several times quicker.
        rows = np.argsort(index["run"].to_numpy(), kind="stable")
        run, attempt, position = (column.to_numpy()[rows] for column in index)
        if not (opens(run)[1:] | ((np.diff(attempt) >= 0) & (np.diff(position) > 0))).all():
            index = index.with_columns(task=self.task_codes[1])
            rows = index.select(pl.arg_sort_by(index.columns, nulls_last=True)).to_series().to_numpy()
        return run.astype(np.int64), rows.astype(np.int64, copy=False)

    def _check_names(self) -> None:
        options = self.options
        suites = self.runs["suite"].drop_nulls().unique().sort().to_list()
        for flag, names in (("--suite", options.suite), ("--per-suite", options.per_suite)):
            if absent := [name for name in names if name not in suites]:
                known = wording.names(suites, 30)
                raise UsageError(f'{flag} names "{absent[0]}", but the suites are {known}.')
        runs = self.runs.filter(pl.col("suite").is_in(options.suite)) if options.suite else self.runs
        arms = runs["arm"].drop_nulls().unique().sort().to_list()
        for flag, name in (("--baseline", options.baseline), *(("--arm", arm) for arm in options.arm)):
            if name is not None and name not in arms:
                raise UsageError(f'{flag} names "{name}", but the arms are {wording.names(arms, 30)}.')
        fields = [
            *self.episode_fields,
            *(name for name in self.runs.columns if name not in self.episode_fields),
            *(name for name in CALENDAR if name not in self.episode_fields),
        ]
        for flag, name in (("--by", options.by), ("--cluster", options.cluster)):
            if name is None:
                continue
            if name not in fields:
                raise UsageError(f'{flag} names "{name}", but the fields are {wording.names(fields, 60)}.')
            values = self.runs[name] if name in self.runs.columns else self.column(name)
            if name in CALENDAR and name not in self.episode_fields and not values.count():
                raise UsageError(
                    f"{flag} {name} goes by started_at, which these logs lack. "
                    "Name its column with --map started_at=COLUMN."
                )
            if values.dtype.is_nested() or (values.null_count() == values.len() and name != "order"):
                raise UsageError(f'{flag} names "{name}", which holds no plain values. Choose another field.')
            if flag == "--by" and (size := values.n_unique()) > MOST_SLICES:
                raise UsageError(
                    f"--by {name} would analyse each of {size:,} values apart, and the most is "
                    f"{MOST_SLICES:,}. Choose one with fewer, such as group or week, or use `tracekit sql`."
                )
        if marked := set(options.pass_mark) - {"truth", "self_grade"}:
            grades = set(self.study.scan("grades").select("name").unique().collect().to_series())
            if unknown := sorted(marked - grades - {f"grade.{name}" for name in grades}):
                known = wording.names(["truth", "self_grade", *sorted(grades)], 30)
                raise UsageError(f'--pass-mark names "{unknown[0]}", but the scores are {known}.')
