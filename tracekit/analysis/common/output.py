"""Where an analysis writes its estimates, findings, skipped metrics and tables."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl

from tracekit.analysis.common.keys import Flags, beside, rows_of
from tracekit.core.notes import Level
from tracekit.core.result import ESTIMATE_KEY, ESTIMATES, FINDING_KEY, FINDINGS, SKIPPED, Result
from tracekit.core.tables import Columns, stacked, without_repeats
from tracekit.stats.inference.estimate import ALPHA, Estimate, Floats
from tracekit.stats.inference.multiplicity import Correction, adjust

# A frame, and what all its rows are about.
Labelled = tuple[Mapping[str, str | None], pl.DataFrame]
# A frame of many small pieces is slow to read; one of a few large pieces is costly to copy.
_MOST_CHUNKS = 32


class Scope(TypedDict, total=False):
    """What a row is about. What is left out means "over all of them"."""

    arm: str | None
    baseline: str | None
    order: str | None
    run: str | None
    subject: str | None


@dataclass(frozen=True)
class Written:
    """An estimate that has been written. `p_adjusted` is known once its whole family has been."""

    _cells: dict[str, Any]

    @property
    def p_adjusted(self) -> float:
        """The corrected p-value, or NaN."""
        return float(self._cells.get("p_adjusted", math.nan))

    @property
    def significant(self) -> bool:
        """Whether the test survives the correction."""
        return self.p_adjusted < ALPHA


class Ledger:
    """The rows of one analysis."""

    def __init__(self, analysis: str) -> None:
        self.analysis = analysis
        self.rows: dict[str, list[dict[str, Any]]] = {"estimates": [], "findings": [], "skipped": []}
        self.frames: dict[str, list[Labelled]] = {"estimates": [], "findings": [], "skipped": []}
        self.tables: dict[str, list[Labelled]] = {}
        self.families: dict[tuple[Correction, tuple[object, ...]], list[tuple[dict[str, Any], int]]] = {}
        self.waiting: list[Callable[[], None]] = []

    def close(self) -> None:
        """Correct each family of tests, and word the findings that waited for that."""
        for (correction, _), family in self.families.items():
            adjusted = adjust(np.array([cells["p"] for cells, _ in family]), correction)
            for (cells, looks), p in zip(family, adjusted, strict=True):
                cells["p_adjusted"] = min(1.0, float(p) * looks)
        for conclude in self.waiting:
            conclude()
        self.families, self.waiting = {}, []

    def result(self) -> Result:
        """Close, and sort."""
        self.close()
        estimates = _nulled(self._frame("estimates", ESTIMATES), lambda numbers: ~np.isfinite(numbers))
        findings = self._frame("findings", FINDINGS)
        for frame, key in ((estimates, ESTIMATE_KEY), (findings, FINDING_KEY)):
            if without_repeats(frame, key).height < frame.height:
                twice = frame.filter(frame.select(key).is_duplicated())
                raise AssertionError(f"{self.analysis} wrote this row twice: {twice.row(0, named=True)}")
        tables = {name: _nulled(_labelled(parts), np.isnan) for name, parts in self.tables.items()}
        return Result(
            estimates, findings, self._frame("skipped", SKIPPED).unique(maintain_order=True), tables
        )

    def _frame(self, kind: str, columns: Columns) -> pl.DataFrame:
        frame = pl.DataFrame(self.rows[kind], schema=columns)
        if self.frames[kind]:
            many = _labelled(self.frames[kind])
            typed = (
                many[one.name].cast(one.dtype) if one.name in many else one.clear(many.height)
                for one in frame
            )
            frame = frame.vstack(pl.DataFrame(list(typed)))
        if frame["suite"].is_sorted() and not frame["by"].count():
            return frame
        return frame.sort("suite", "by", "slice", maintain_order=True)


class Output:
    """The part of a Ledger that one suite or slice writes. No `suite` stands for all of them together."""

    def __init__(
        self, ledger: Ledger, suite: str | None, by: str | None = None, piece: str | None = None
    ) -> None:
        self._ledger = ledger
        self._place = {"suite": suite, "by": by, "slice": piece}
        self._head = {"analysis": ledger.analysis, **self._place}

    def estimate(
        self,
        metric: str,
        estimate: Estimate | float,
        *,
        n: int,
        method: str,
        correction: Correction = "fdr",
        family: object = None,
        looks: int = 1,
        counts_as: str | None = None,
        **scope: Unpack[Scope],
    ) -> Written:
        """Write one number.

        Its p-value is corrected along with the suite's others of this metric, `family` and grain (overall,
        by order, by run). All slices of `by` make one family, apart from the rows of the whole suite.
        A test of data that others have tested already is one of so many `looks`, and pays for them all.
        Tests of several metrics make one family if each `counts_as` the same name.
        """
        found = estimate if isinstance(estimate, Estimate) else Estimate(estimate)
        numbers = {name: float(getattr(found, name)) for name in ("value", "low", "high", "p")}
        cells = {**self._head, "metric": metric, **scope, **numbers, "n": int(n), "method": method}
        self._ledger.rows["estimates"].append(cells)
        if not math.isnan(found.p):
            grain = tuple(cells.get(name) is None for name in ("arm", "order", "run", "by"))
            self._ledger.families.setdefault(
                (correction, (counts_as or metric, cells["suite"], grain, family)), []
            ).append((cells, looks))
        return Written(cells)

    def finding(
        self,
        code: str,
        level: Level,
        message: str | Callable[[], str],
        *,
        evidence: Written | None = None,
        **scope: Unpack[Scope],
    ) -> None:
        """Write a finding; with `evidence`, only if that test survives its correction.

        A message is a whole sentence that names the arm and not the suite. Pass a function to quote
        `evidence.p_adjusted`.
        """

        def write() -> None:
            if evidence is None or evidence.significant:
                text = message if isinstance(message, str) else message()
                cells = {**self._head, "code": code, **scope, "level": level, "message": text}
                self._ledger.rows["findings"].append(cells)

        self.once_corrected(write)

    def once_corrected(self, conclude: Callable[[], None]) -> None:
        """Call this when every `p_adjusted` is known, and all analyses of the suite have run."""
        self._ledger.waiting.append(conclude)

    def skip(self, metrics: str | Sequence[str], needs: str, *, arm: str | None = None) -> None:
        """Say what to log, run or pass to get these metrics. `needs` completes "It needs ..."."""
        for metric in [metrics] if isinstance(metrics, str) else metrics:
            self._ledger.rows["skipped"].append({**self._head, "metric": metric, "arm": arm, "needs": needs})

    def estimates(self, frame: pl.DataFrame) -> None:
        """Write many estimates at once, with `p_adjusted` from `adjust`. Absent columns are null."""
        self._ledger.frames["estimates"].append((self._head, frame))

    def findings(self, frame: pl.DataFrame) -> None:
        """Write many findings at once. Absent columns are null."""
        self._ledger.frames["findings"].append((self._head, frame))

    def table(self, name: str, frame: pl.DataFrame) -> None:
        """Add rows to a curve or listing, whose name no other analysis uses."""
        self._ledger.tables.setdefault(name, []).append((self._place, frame))


def joined(batches: Sequence[Result], overall: Result) -> Result:
    """One analysis's results for batches of suites, which are in order, and for all suites together."""
    tables: dict[str, list[pl.DataFrame]] = {}
    for part in (*batches, overall):
        for name, table in part.tables.items():
            tables.setdefault(name, []).append(table)
    return Result(
        pl.concat(part.estimates for part in (overall, *batches)),
        pl.concat(part.findings for part in (overall, *batches)),
        pl.concat(part.skipped for part in (overall, *batches)),
        {name: stacked(parts) for name, parts in tables.items()},
    )


def _nulled(frame: pl.DataFrame, is_unknown: Callable[[Floats], Flags]) -> pl.DataFrame:
    """With null for the numbers that are unknown. Only the columns that have one are copied."""
    for column in frame:
        if column.dtype.is_float() and (unknown := is_unknown(column.to_numpy())).sum() > column.null_count():
            frame = beside(frame, column.set(pl.Series(unknown), None))
    return frame


def _labelled(parts: Sequence[Labelled]) -> pl.DataFrame:
    """One frame, with the labels of each part in its first columns."""
    frames = [frame for _, frame in parts]
    rows = stacked(frames)
    if len(frames) > _MOST_CHUNKS:
        rows = rows.rechunk()
    part = pl.Series(np.repeat(np.arange(len(parts), dtype=np.uint32), [frame.height for frame in frames]))
    labels = pl.DataFrame([labels for labels, _ in parts], dict.fromkeys(parts[0][0], pl.String))
    return pl.DataFrame([*rows_of(labels, part), *rows])
