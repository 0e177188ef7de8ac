"""One suite, or one slice of it: what an analysis is handed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tracekit.analysis.common.baselines import label_orders, resolve_baselines
from tracekit.analysis.common.cache import Cache, cached, forget
from tracekit.analysis.common.keys import Flags, distinct, places, taken
from tracekit.analysis.common.options import Options
from tracekit.analysis.common.selection import Selection
from tracekit.core.errors import UsageError
from tracekit.core.tables import EPISODE_KEY
from tracekit.stats.inference.estimate import Floats, Ints

NO_VALUE = "(no value)"
T = TypeVar("T", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Suite:
    """Episodes sorted by run, attempt and position, with the runs that they belong to.

    `runs` is the store's table with `order` derived where the log names none (`order_logged` says which).
    `rows`, `run_index` and `task_index` have one entry per episode, and index the study's episodes,
    `runs` and `tasks`. A slice keeps the whole suite's `runs` and `tasks`, so indices mean the same in both.
    """

    selection: Selection
    name: str
    runs: pl.DataFrame
    tasks: pl.Series
    rows: Ints
    run_index: Ints
    task_index: Ints
    baselines: Mapping[str, str | None]
    by: str | None = None
    slice: str | None = None
    parent: Suite | None = None
    # The episodes of all arms, where `arm` has left some out.
    all_rows: Ints | None = None
    cache: Cache = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def build(
        cls,
        selection: Selection,
        runs: pl.DataFrame,
        rows: Ints,
        run_index: Ints,
        baselines: Mapping[str, str | None],
    ) -> Suite:
        """Number the tasks and name the orders."""
        names, codes = selection.task_codes
        mine = codes[rows].astype(np.int64)
        present = np.unique(mine) if mine.size < names.len() else distinct(mine)
        tasks, task_index = names[present], places(present, mine)
        suite = cls(selection, runs["suite"][0], runs, tasks, rows, run_index, task_index, baselines)
        if (scale := suite.options.per_suite.get(suite.name, {}).get("scale")) and not suite.unit_scale():
            low, high = (
                scale[0] + end(suite.numbers("truth")) * np.ptp(scale) for end in (np.nanmin, np.nanmax)
            )
            raise UsageError(
                f'Truth in suite "{suite.name}" goes from {low:g} to {high:g}, beyond its scale of '
                f"{scale[0]:g}:{scale[1]:g}. Widen the scale, or mend the values with --recode."
            )
        if runs["order"].has_nulls():
            placed = {run: row for run, row in enumerate(suite.positions) if not np.isnan(row).all()}
            labels = pl.Series("order", label_orders(runs["order"].to_list(), placed), pl.String)
            suite.runs.replace_column(runs.get_column_index("order"), labels)
        return suite

    @property
    @cached
    def options(self) -> Options:
        """The options of this call, with this suite's own."""
        return self.selection.options.of_suite(self.name)

    @property
    def sign(self) -> float:
        """1, or -1 where a lower truth is better: a difference times this is above 0 if it is good."""
        return -1.0 if self.options.lower_is_better else 1.0

    @property
    def drawn(self) -> bool:
        """False if none of its figures will be drawn, so that their tables need not be written."""
        return self.selection.drawn

    @property
    def whole(self) -> Suite:
        """The suite that this is a slice of, or itself."""
        return self.parent or self

    @property
    @cached
    def run_arms(self) -> NDArray[Any]:
        """The arm of each row of `runs`."""
        return np.array(self.runs["arm"].to_list(), dtype=object)

    @property
    @cached
    def arms(self) -> list[str]:
        """The arms that have episodes here, sorted."""
        present = np.bincount(self.run_index, minlength=self.runs.height) > 0
        return sorted(set(self.run_arms[present]))

    @property
    @cached
    def baseline_arms(self) -> list[str]:
        """The arms here that are another's baseline, or that `baseline` names."""
        serving = {*self.baselines.values(), self.options.baseline}
        return [arm for arm in self.arms if arm in serving]

    def column(self, name: str, episodes: pl.Series | None = None) -> pl.Series:
        """One field for each episode, or for these, be it the episode's own or its run's."""
        of_run = name in self.runs.columns and not name.startswith("source_")
        rows = pl.Series(self.run_index if of_run else self.rows)
        values = self.runs[name] if of_run else self.selection.column(name)
        return taken(values, rows if episodes is None else taken(rows, episodes))

    def logs(self, name: str) -> bool:
        """Whether any episode has a value of this field."""
        return bool(self.selection.column(name).count() and self.column(name).count())

    @cached
    def numbers(self, name: str) -> Floats:
        """A numeric field for each episode, with NaN for null."""
        values = self.selection.numbers(name)
        if not values.strides[0]:
            return values[: self.rows.size]
        if values.size == self.rows.size:
            # No other suite will ask for them.
            forget(Selection.numbers, self.selection, name)
        return values[self.rows]

    @property
    @cached
    def weights(self) -> Floats:
        """Each episode's sampling weight, which is 1 unless logged."""
        logged = self.numbers("weight")
        return np.nan_to_num(logged, nan=1.0) if np.isnan(logged).any() else logged

    @property
    def crashed(self) -> Flags:
        """Which episodes ended in an error or a timeout."""
        return self.selection.holds("status", "error", "timeout")[self.rows]

    @property
    @cached
    def inside(self) -> Flags:
        """Which episodes of the whole suite are here."""
        return np.isin(self.parent.rows, self.rows) if self.parent else np.ones(self.rows.size, dtype=bool)

    def cut(self, values: NDArray[T]) -> NDArray[T]:
        """From a value for each episode of the whole suite, those of this slice."""
        return values if self.parent is None else values[self.inside]

    def episodes(self, *columns: str) -> pl.DataFrame:
        """These fields of every episode: all attempts, and both splits unless you filter on `split`."""
        return pl.DataFrame([self.column(name) for name in columns])

    def table(self, name: str, *columns: str) -> pl.DataFrame:
        """Columns of `memories`, or of `grades`, `retrievals` or `steps`, whose rows follow the slice.

        `run_key` comes first, then `task` and `attempt` where the table has them. Rows are in logged order
        within a run; sort before anything that the order of runs could change.
        """
        key = ("run_key",) if name == "memories" else EPISODE_KEY
        frame = self.selection.table(name, tuple(dict.fromkeys((*key, *columns))), self.name)
        if self.parent is not None and name != "memories":
            return frame.join(self.episodes(*key), on=key, how="semi", maintain_order="left")
        if self.options.arm:
            return frame.filter(pl.col("run_key").is_in(self.runs["run_key"].implode()))
        return frame

    @property
    @cached
    def in_stream(self) -> Flags:
        """Which episodes are not held out."""
        return ~self.selection.holds("split", "heldout")[self.rows]

    @property
    @cached
    def positions(self) -> Floats:
        """Runs by tasks: where in its stream each run first met each task, else NaN."""
        table = np.full((self.runs.height, self.tasks.len()), np.nan)
        stream = self.in_stream
        np.fmin.at(table, (self.run_index[stream], self.task_index[stream]), self.numbers("position")[stream])
        return table

    @property
    @cached
    def placed_by_rows(self) -> Flags:
        """Which runs owe their positions to the order of their rows."""
        return np.asarray(self.runs["position_from"].to_numpy() == "row_order")

    @cached
    def unit_scale(self, field: str = "truth") -> bool:
        """Whether this field's scores in the whole suite keep to 0 to 1, but for a few that just miss."""
        return keeps_to(self.whole.numbers(field), 0, 1)

    @property
    @cached
    def truth_sd(self) -> float:
        """The SD of truth over the episodes of all the suite's arms, whichever were asked for."""
        truth = (
            self.whole.numbers("truth")
            if self.all_rows is None
            else self.selection.numbers("truth")[self.all_rows]
        )
        return float(np.nanstd(truth, ddof=1)) if np.count_nonzero(~np.isnan(truth)) > 1 else 0.0

    def pass_mark(self, field: str = "truth") -> float | None:
        """The worst passing score of `truth` or `self_grade`; None on a scale that has no default."""
        return self.options.pass_mark.get(field, 0.5 if self.unit_scale(field) else None)

    def passes(self, truth: Floats) -> Floats:
        """1 for each pass and 0 for each failure. NaN where the truth, or the pass mark, is unknown."""
        mark = self.pass_mark()
        if mark is None:
            return np.full(truth.shape, np.nan)
        return np.where(np.isnan(truth), np.nan, self.sign * truth >= self.sign * mark)

    @property
    @cached
    def clusters(self) -> Ints | None:
        """With `cluster`, the group number of each task. A task with no value is a group of its own."""
        field = self.options.cluster
        if field is None or self.parent is not None:
            return self.parent.clusters if self.parent else None
        values = self.column(field).cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.int64)
        groups = np.zeros(self.tasks.len(), dtype=np.int64)
        np.maximum.at(groups, self.task_index, values)
        if (clash := (values > 0) & (values != groups[self.task_index])).any():
            raise UsageError(
                f'--cluster {field}: task "{self.tasks[int(self.task_index[clash][0])]}" of suite '
                f'"{self.name}" has more than one value. Choose a field that is constant for a task.'
            )
        return np.where(groups > 0, groups, groups.max(initial=0) + 1 + np.arange(groups.size))

    def narrowed(self, arms: Sequence[str], *, with_baselines: bool = True) -> Suite:
        """Only these arms, as a rule with their baselines. The suite's list of tasks stays."""
        own = {arm: self.baselines[arm] if with_baselines else None for arm in arms}
        baselines = dict.fromkeys(own.values()) | own
        kept = np.array([arm in baselines for arm in self.run_arms])
        return replace(
            self._where(kept[self.run_index]),
            runs=self.runs.filter(kept),
            all_rows=self.rows,
            run_index=(np.cumsum(kept) - 1)[self.run_index[kept[self.run_index]]],
            baselines={arm: base for arm, base in baselines.items() if arm is not None},
        )

    def slices(self) -> Iterator[Suite]:
        """One slice for each value of `by`. A slice by a field of whole arms keeps their baselines."""
        field = self.options.by
        if field is None:
            return
        values = self.column(field).cast(pl.String).fill_null(NO_VALUE)
        of_arms = field in ("arm", "model", "grader_model", "updates", "signal")
        for value in values.unique().sort():
            inside = (values == value).to_numpy()
            baselines = self.baselines
            if of_arms:
                arms = set(self.run_arms[np.unique(self.run_index[inside])])
                outside = {self.baselines[arm] for arm in arms} - arms
                inside = inside | np.array([arm in outside for arm in self.run_arms])[self.run_index]
                baselines = {arm: base if arm in arms else None for arm, base in baselines.items()}
            yield replace(self._where(inside), baselines=baselines, by=field, slice=value, parent=self)

    def only(self, kept: Flags) -> Suite:
        """These episodes, as a slice with no name."""
        return replace(self._where(kept), parent=self.whole)

    def release(self) -> None:
        """Let go of all that was worked out and kept with this suite."""
        self.cache.clear()

    def _where(self, kept: Flags) -> Suite:
        return replace(
            self, rows=self.rows[kept], run_index=self.run_index[kept], task_index=self.task_index[kept]
        )


def keeps_to(values: Floats, low: float, high: float) -> bool:
    """Whether scores lie in a range. One in twenty may miss it, by up to a fifth of its width.

    >>> keeps_to(np.array([0.5] * 30 + [-0.08]), 0, 1), keeps_to(np.array([0.5] * 30 + [-1]), 0, 1)
    (True, False)
    """
    outside = values[(values < low) | (values > high)]
    slack = (high - low) / 5
    near = ((outside >= low - slack) & (outside <= high + slack)).all()
    return not outside.size or bool(near and 20 * outside.size <= np.count_nonzero(~np.isnan(values)))


@cached
def suites(selection: Selection) -> list[Suite]:
    """Each suite asked for, narrowed to the arms asked for and, as a rule, their baselines."""
    options, found, first = selection.options, [], 0
    run_of, row_of = selection.sorted_episodes()
    for runs in selection.runs.partition_by("suite"):
        start, stop = np.searchsorted(run_of, (first, first + runs.height))
        first, offset = first + runs.height, first
        if options.suite and runs["suite"][0] not in options.suite:
            continue
        baselines = resolve_baselines(runs, options.baseline)
        whole = Suite.build(selection, runs, row_of[start:stop], run_of[start:stop] - offset, baselines)
        if not options.arm:
            found.append(whole)
        elif chosen := [arm for arm in options.arm if arm in baselines]:
            found.append(whole.narrowed(chosen, with_baselines=selection.with_baselines))
    return found
