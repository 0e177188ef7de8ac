"""Runs an analysis over every suite and slice of a study."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tracekit.analysis.common import batches
from tracekit.analysis.common.options import Options
from tracekit.analysis.common.output import Ledger, Output, joined
from tracekit.analysis.common.selection import Selection
from tracekit.analysis.common.suite import Suite, suites
from tracekit.core import progress
from tracekit.core.errors import UsageError
from tracekit.core.notes import Note
from tracekit.core.result import FINDINGS, Result, merge
from tracekit.store.study import Study


@dataclass(frozen=True)
class Analysis:
    """One question.

    `analyse(suite, out, **own)` answers it for one suite or slice; `options` names its own keywords.
    `codes` gives, for each finding, the metrics that decide it. A gate on a code is refused unless one of
    them was estimated; a code with no metrics is decided whenever the analysis estimates anything.
    `withheld` gives, for a code that must be decided for every arm, the finding that says it was not.
    `arm` brings in the arms' baselines too, unless `with_baselines` is false.

    `across(summaries, out, options, **own)` then answers it over all suites, in rows whose `suite` is null.
    `summaries` holds what `analyse` returned for each whole suite, if not None. It must pickle.

    A suite may be analysed in another process, with the rows of no other. So it is `check(selection, **own)`,
    which is called first and with the whole study, that refuses an option naming what no suite has.
    """

    name: str
    analyse: Callable[..., object]
    codes: Mapping[str, tuple[str, ...]]
    options: tuple[str, ...] = ()
    withheld: Mapping[str, str] = field(default_factory=dict)
    with_baselines: bool = True
    across: Callable[..., None] | None = None
    check: Callable[..., None] | None = None

    def own(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Its own keywords among these."""
        return {name: given[name] for name in self.options if given.get(name) is not None}


class Answer(NamedTuple):
    """One analysis of some suites: its rows, and what each suite hands to the step across suites."""

    result: Result
    summaries: dict[str, object]


class Analysed(NamedTuple):
    """One batch: each suite's rows of the table of arms, and each analysis's answer."""

    arms: list[list[tuple[object, ...]]]
    answers: list[Answer]


def run(
    analyses: Sequence[Analysis], study: Study, given: Mapping[str, Any], *, with_texts: bool = True
) -> Result:
    """Check the options, run each analysis and merge what they wrote."""
    selection = _selected(analyses, study, given, with_texts)
    return _over_suites(analyses, selection, given, batches.sizes(selection))


class Shown(NamedTuple):
    """The suites whose figures an output has: the first so many, as a Result's are `ranked`."""

    most: int
    ranked: Callable[[Result], Sequence[str]]


def run_to_show(
    analyses: Sequence[Analysis], study: Study, given: Mapping[str, Any], shown: Shown, *, with_texts: bool
) -> Result:
    """As `run`, but the tables behind figures, a fifth of the work, may cover the shown suites alone.

    Which those are depends on the findings, so among many suites they are analysed a second time.
    """
    selection = _selected(analyses, study, given, with_texts)
    sizes = batches.sizes(selection)
    selection.drawn = not batches.are_a_small_part(sizes, shown.most)
    result = _over_suites(analyses, selection, given, sizes)
    if selection.drawn or not shown.most:
        return result
    names = shown.ranked(result)[: shown.most]
    again, sizes = batches.narrowed(selection, names), {name: sizes[name] for name in sizes if name in names}
    again.drawn = True
    return replace(result, tables={**_over_suites(analyses, again, given, sizes).tables, **result.tables})


def _selected(
    analyses: Sequence[Analysis], study: Study, given: Mapping[str, Any], with_texts: bool
) -> Selection:
    if not isinstance(study, Study):
        raise UsageError(f"Expected a Study, not {type(study).__name__}. Pass it to tracekit.load first.")
    owned = {name for analysis in analyses for name in analysis.options}
    options = Options.parse({k: v for k, v in given.items() if k not in owned})
    with_baselines = any(one.with_baselines for one in analyses)
    selection = Selection(study, options, with_baselines=with_baselines, with_texts=with_texts)
    for analysis in analyses:
        if analysis.check:
            analysis.check(selection, **analysis.own(given))
    return selection


def _over_suites(
    analyses: Sequence[Analysis], selection: Selection, given: Mapping[str, Any], sizes: Mapping[str, int]
) -> Result:
    options, done = selection.options, list[Analysed]()
    analyse = partial(
        _analyse_batch, analyses, given, in_threads=batches.in_threads(sizes, options.scheduler)
    )
    with (
        progress.task("Analysing", total=len(analyses) * len(sizes)) as work,
        closing(batches.analysed(analyse, selection, sizes, options.scheduler)) as found,
    ):
        for batch in found:
            done.append(batch)
            # What another process did has not been counted yet.
            work.done = max(work.done, len(analyses) * sum(len(one.arms) for one in done))
        results = [
            _gathered(analysis, [one.answers[place] for one in done], options, given)
            for place, analysis in enumerate(analyses)
        ]
        arms = [row for one in done for rows in one.arms for row in rows]
        return merge([_preamble(selection, arms), *results])


def _analyse_batch(
    analyses: Sequence[Analysis],
    given: Mapping[str, Any],
    selection: Selection,
    in_threads: Container[str] = (),
) -> Analysed:
    ledgers, arms = [Ledger(analysis.name) for analysis in analyses], []
    summaries = [dict[str, object]() for _ in analyses]
    # BLAS's threads only fight the workers for the cores, and their number moves a sum's last digit.
    with threadpool_limits(1, "blas"):
        # Suite by suite, so that what the analyses share is in memory for one suite at a time.
        for suite in suites(selection):
            arms.append(_arms(suite))
            slices = list(suite.slices())
            jobs = [
                partial(_analyse_suite, analysis, suite, slices, ledger, given)
                for analysis, ledger in zip(analyses, ledgers, strict=True)
            ]
            found = batches.side_by_side(jobs) if suite.name in in_threads else [job() for job in jobs]
            for analysis, ledger, summary, kept in zip(analyses, ledgers, found, summaries, strict=True):
                ledger.close()
                kept |= {suite.name: summary} if analysis.across and summary is not None else {}
            for part in (suite, *slices):
                part.release()
    # It refers to its suites and they to it, so its columns would wait for the garbage collector.
    selection.cache.clear()
    return Analysed(arms, [Answer(one.result(), kept) for one, kept in zip(ledgers, summaries, strict=True)])


def _analyse_suite(
    analysis: Analysis, suite: Suite, slices: Sequence[Suite], ledger: Ledger, given: Mapping[str, Any]
) -> object:
    own = analysis.own(given)
    summary = analysis.analyse(suite, Output(ledger, suite.name), **own)
    for part in slices:
        analysis.analyse(part, Output(ledger, part.name, part.by, part.slice), **own)
    progress.advance()
    return summary


def _gathered(
    analysis: Analysis, answers: Sequence[Answer], options: Options, given: Mapping[str, Any]
) -> Result:
    ledger = Ledger(analysis.name)
    summaries = {name: summary for answer in answers for name, summary in answer.summaries.items()}
    if analysis.across and summaries:
        analysis.across(summaries, Output(ledger, None), options, **analysis.own(given))
    return joined([answer.result for answer in answers], ledger.result())


def without_text(notes: Iterable[Note]) -> list[Note]:
    """A note from reading may name a file or quote a value, so only its code and its level stay."""
    ordered = sorted(set(notes))
    sources = {
        name: f"source {n}" for n, name in enumerate(sorted({one.source for one in ordered} - {""}), 1)
    }
    said = "Reading the logs gave the {} {}. Its wording is left out, with all logged text."
    kept = (
        Note(
            one.code,
            one.level,
            said.format(one.level.replace("info", "note"), one.code),
            sources.get(one.source, ""),
        )
        for one in ordered
    )
    return list(dict.fromkeys(kept))


_ARMS = {
    **dict.fromkeys(("suite", "by", "slice", "arm", "baseline"), pl.String),
    "is_baseline": pl.Boolean,
    **dict.fromkeys(("runs", "orders", "tasks", "episodes"), pl.Int64),
    "unit_scale": pl.Boolean,
    **dict.fromkeys(("updates", "signal"), pl.String),
    "lower_is_better": pl.Boolean,
}


def _preamble(selection: Selection, arms: list[tuple[object, ...]]) -> Result:
    """What every Result carries: the warnings from reading, and a table of the arms."""
    messages: dict[tuple[str, str, str], list[str]] = {}
    notes = selection.study.notes
    for note in without_text(notes) if selection.options.no_text else sorted(set(notes)):
        if note.level != "info":
            messages.setdefault((note.code, note.source, note.level), []).append(note.message)
    findings = [
        {
            "analysis": "ingest",
            "code": code,
            "subject": source or None,
            "level": level,
            "message": " ".join(said),
        }
        for (code, source, level), said in messages.items()
    ]
    return Result(
        findings=pl.DataFrame(findings, schema=FINDINGS),
        tables={"arms": pl.DataFrame(arms, schema=_ARMS, orient="row")},
        sources=selection.study.sources,
    )


def _arms(suite: Suite) -> list[tuple[object, ...]]:
    arms: list[tuple[object, ...]] = []
    about = {name: suite.runs[name].to_numpy() for name in ("order", "updates", "signal")}
    for arm in sorted(set(suite.run_arms), key=str):
        runs = suite.run_arms == arm
        tasks = suite.task_index[runs[suite.run_index]]
        orders, updates, signal = (sorted(set(values[runs]) - {None}) for values in about.values())
        place = (suite.name, None, None, arm, suite.baselines.get(arm), arm in suite.baseline_arms)
        sizes = (int(runs.sum()), len(orders), np.count_nonzero(np.bincount(tasks)), tasks.size)
        kind = (", ".join(updates) or None, ", ".join(signal) or None)
        arms.append((*place, *sizes, suite.unit_scale(), *kind, suite.options.lower_is_better))
    return arms
