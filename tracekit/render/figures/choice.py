"""Which figures a result has, and which of them a report shows. Nothing is drawn here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from tracekit.core.errors import UsageError
from tracekit.core.masking import masked
from tracekit.core.result import Result
from tracekit.core.wording import names
from tracekit.render import outline
from tracekit.render.section import Chart
from tracekit.render.sections import section_for
from tracekit.render.view import View, kept

# A table over all suites names the suite of each row as its `source`.
_NAMES = ("suite", "arm", "baseline", "order", "source")


class FigureKey(NamedTuple):
    """With the Result, all that drawing needs. Both can be pickled."""

    analysis: str
    suite: str | None
    name: str

    def chart(self) -> Chart:
        return next(chart for chart in section_for(self.analysis).charts if chart.name == self.name)


def of_view(view: View) -> list[FigureKey]:
    """The figures of one section, the main one first."""
    charts, where = section_for(view.analysis).charts, (view.analysis, view.suite)
    drawable = (FigureKey(*where, chart.name) for chart in charts if chart.when(view))
    return list(kept(view.result, ("figures", *where), lambda: tuple(drawable)))


def of_suite(result: Result, suite: str | None, most: int | None = None) -> list[FigureKey]:
    """So many figures of each section of a suite or, with None, over all suites."""
    return [key for view in outline.views(result, suite) for key in of_view(view)[:most]]


def of_report(result: Result, most_suites: int, *, main_only: bool = False) -> list[FigureKey]:
    """Every figure of a single suite. Of several, those over all suites and each section's main one."""
    suites = outline.suites(result)
    most = 1 if main_only or len(suites) > 1 else None
    own = (key for suite in suites[:most_suites] for key in of_suite(result, suite, most))
    return [*of_suite(result, None, 1 if main_only else None), *own]


def file_names(result: Result, keys: Sequence[FigureKey]) -> list[str]:
    """A name for each figure's file. A suite's number keeps it apart, whatever its name holds."""
    suites = sorted(outline.suites(result))

    def tail(suite: str | None) -> str:
        if suite is None or len(suites) == 1:
            return ""
        return f"-{suites.index(suite) + 1}-" + re.sub(r"[^A-Za-z0-9]+", "_", masked(suite))[:40]

    return [key.name + tail(key.suite) for key in keys]


def named(result: Result, name: str | None, suite: str | None) -> FigureKey:
    """The main figure, or the one with this name."""
    known = sorted(outline.suites(result))
    if suite is None and len(known) > 1:
        if overall := [key for key in of_suite(result, None) if name in (None, key.name)]:
            return overall[0]
        raise UsageError(f"This figure shows one suite. Pass suite= with one of {names(known)}.")
    if suite is not None and suite not in known:
        raise UsageError(f'There is no suite "{suite}" in this result. It has {names(known) or "none"}.')
    keys = {key.name: key for key in of_suite(result, next(iter(known), None) if suite is None else suite)}
    if not keys:
        raise UsageError("This result has nothing to draw. Its `skipped` table says what the logs lack.")
    if name is not None and name not in keys:
        raise UsageError(f'There is no figure "{name}" in this result. It has {names(keys, 40)}.')
    return keys[name or next(iter(keys))]


def renamed(result: Result, shown: Mapping[str, str]) -> Result:
    """With display names for suites, arms and orders. Messages keep the logged names."""
    if not shown:
        return result
    frames = (result.estimates, result.findings, result.skipped, *result.tables.values())
    logged = {
        column: {
            name for rows in frames if rows.schema.get(column) == pl.String for name in rows[column].unique()
        }
        for column in _NAMES
    }
    if unknown := sorted(set(shown).difference(*logged.values())):
        known = names(sorted(set.union(*logged.values()) - {None}), 30)
        raise UsageError(f'There is no suite, arm or order "{unknown[0]}" to rename. The names are {known}.')
    for column, given in logged.items():
        if len({shown.get(name, name) for name in given}) < len(given):
            raise UsageError(f"Two {column}s would get one display name. Give each its own.")

    def shown_in(rows: pl.DataFrame) -> pl.DataFrame:
        columns = [column for column in _NAMES if rows.schema.get(column) == pl.String]
        return rows.with_columns(pl.col(columns).replace(shown))

    estimates, findings, skipped, *tables = map(shown_in, frames)
    tables_by_name = dict(zip(result.tables, tables, strict=True))
    return replace(result, estimates=estimates, findings=findings, skipped=skipped, tables=tables_by_name)
