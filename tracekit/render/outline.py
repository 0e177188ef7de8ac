"""What a report holds and in what order, before it is put in any one format."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import polars as pl

from tracekit.core.result import FINDING_KEY, Result
from tracekit.core.tables import stretches
from tracekit.core.wording import count, names
from tracekit.render.overview import comparison_tables
from tracekit.render.section import CLEAR, OVERALL, Section
from tracekit.render.sections import ORDER, section_for
from tracekit.render.text.safe import plain
from tracekit.render.text.tables import Table, estimate_tables, listing_tables
from tracekit.render.view import View, kept, matching

# Both from the most to the least important.
OUTCOMES = ("harms", "improves", "inconclusive", "unreplicated")
LEVELS = ("problem", "warning", "info")
READING = "ingest"
# The analysis that runs with every other.
CHECKS = "design"
ALL_SUITES = "All suites"
# A page shows so many in full.
PAGE_SUITES = 6
_MOST_SKIPS = 60
# Outcomes are the answer itself, so every output keeps more of them than of other findings.
_MOST_OUTCOMES = 50
_KIND = ("analysis", "code", "level", "suite", "arm", "by")


@dataclass(frozen=True)
class Limits:
    """How much an output holds. Whatever is cut is counted where it is cut."""

    suites: int
    rows: int
    messages: int
    # Of a table, in characters.
    width: int
    # Rows in the table of all suites.
    comparisons: int = 60


@dataclass(frozen=True)
class FindingGroup:
    """The findings that share a code."""

    code: str
    level: str
    messages: Sequence[str]
    total: int
    # The finding behind each message.
    rows: Sequence[Mapping[str, Any]]

    @property
    def rest(self) -> str:
        left = self.total - len(self.messages)
        return f"And {left:,} more. The JSON output has them all." if left else ""


@dataclass(frozen=True)
class FilledSection:
    """One section, filled in for one suite."""

    section: Section
    view: View
    lead: str
    findings: Sequence[FindingGroup]
    tables: Sequence[Table]


@dataclass(frozen=True)
class Skip:
    """Everything in one analysis that waits for the same thing."""

    title: str
    what: str
    where: str
    needs: str

    @property
    def scope(self) -> str:
        return f"{self.what} ({self.where})" if self.where else self.what


def rank(column: str, order: Sequence[str]) -> pl.Expr:
    """Where each value stands in `order`; others come last."""
    places = {name: place for place, name in enumerate(order)}
    return pl.col(column).replace_strict(places, default=len(order), return_dtype=pl.Int64)


def comparisons(result: Result) -> pl.DataFrame:
    """Each arm's overall outcome with its gain, the most important first."""
    return kept(result, ("comparisons",), lambda: _comparisons(result))


def _comparisons(result: Result) -> pl.DataFrame:
    overall = {"analysis": "compare", "by": None, "order": None}
    outcomes = matching(result.findings, **overall, suite=...).filter(pl.col("code").is_in(OUTCOMES))
    gains = matching(result.estimates, **overall, metric="gain", run=None, subject=None)
    gains = gains.select("suite", "arm", "value", "low", "high", "p", "p_adjusted")
    joined = outcomes.join(gains, on=["suite", "arm"], how="left", nulls_equal=True)
    ranked = joined.sort(rank("code", OUTCOMES), "p", "suite", "arm", nulls_last=True)
    # Harms and improvements take turns, so that many of one do not hide the only one of the other.
    turn = pl.when(pl.col("code").is_in(CLEAR)).then(pl.int_range(pl.len()).over("code"))
    return ranked.sort(turn, nulls_last=True, maintain_order=True)


def kinds(result: Result) -> pl.DataFrame:
    """The `stretches` of findings that are alike in what orders them. There may be millions of findings."""
    return kept(result, ("kinds",), lambda: _by_importance(stretches(result.findings, *_KIND), result))


def _by_importance(findings: pl.DataFrame, result: Result) -> pl.DataFrame:
    """Overall findings before those of `--by`, then by level, then those about the headlines' arms first."""
    places = comparisons(result).select("suite", "arm").unique(maintain_order=True).with_row_index("place")
    placed = findings.join(places, on=["suite", "arm"], how="left", nulls_equal=True, maintain_order="left")
    keys = (pl.col("by").is_not_null(), rank("level", LEVELS), pl.col("arm").is_not_null(), "place")
    return placed.sort(keys, nulls_last=True, maintain_order=True).drop("place")


def suites(result: Result) -> list[str]:
    """The suites that have something to show, those with a clear outcome or a problem first."""
    return list(kept(result, ("suites",), lambda: _suites(result)))


def _suites(result: Result) -> list[str]:
    compared = comparisons(result)
    findings = kinds(result).filter(pl.col("analysis") != READING)
    candidates = [
        compared.filter(pl.col("code").is_in(CLEAR))["suite"],
        compared["suite"].head(1),
        matching(findings, level="problem")["suite"].sort(),
        compared["suite"],
        matching(findings, level="warning")["suite"].sort(),
        pl.concat([findings["suite"], result.estimates["suite"].unique()]).unique().sort(),
        *([result.tables["design"]["suite"]] if "design" in result.tables else []),
    ]
    return pl.concat(candidates).drop_nulls().unique(maintain_order=True).to_list()


def analyses(*frames: pl.DataFrame) -> list[str]:
    """The analyses that these frames name, in the order of the report."""
    named = {name for frame in frames for name in frame["analysis"].unique()} - {READING}
    return [name for name in ORDER if name in named] + sorted(named - set(ORDER))


def present(result: Result) -> list[str]:
    """The analyses that gave an estimate or a finding."""
    return kept(result, ("analyses",), lambda: analyses(result.estimates, kinds(result)))


def questions(result: Result) -> list[str]:
    """The analyses that were asked for, as against the checks that run with each."""
    asked = kept(result, ("questions",), lambda: analyses(result.estimates, result.skipped))
    return [name for name in asked if name != CHECKS]


def views(result: Result, suite: str | None) -> list[View]:
    """The analyses that gave a suite an estimate, a finding or a listing."""
    each = (View(result, name, suite) for name in present(result))
    named = {view.analysis for view in each if view.estimates.height or view.findings.height}
    if (
        suite is None
        and matching(result.estimates, analysis="compare", metric="gain")["suite"].n_unique() > 1
    ):
        named.add("compare")
    every = (View(result, name, suite) for name in (*ORDER, *sorted(named - set(ORDER))))
    return [
        view
        for view in every
        if view.analysis in named
        or any(view.table(listing.table).height for listing in section_for(view.analysis).listings)
    ]


def parts(result: Result, suite: str | None, limits: Limits) -> list[FilledSection]:
    """The suite's sections."""
    made, compared, asked = [], comparisons(result), questions(result)
    for view in views(result, suite):
        section = section_for(view.analysis)
        tables = estimate_tables(view, section, most=limits.rows, width=limits.width)
        for listing in section.listings:
            own = listing_tables(view, listing, most=limits.rows)
            tables = (
                [*(replace(one, folded=False) for one in own), *tables]
                if listing.replaces
                else [*tables, *own]
            )
        if suite is None and view.analysis == "compare":
            tables += comparison_tables(result, compared, limits.comparisons)
        own_kinds = matching(kinds(result), analysis=view.analysis, suite=suite)
        found = _grouped(result.findings, own_kinds, limits.messages)
        # The checks run with every analysis, and should not bury the answer to a single question.
        if view.analysis != CHECKS or len(asked) != 1:
            made.append(FilledSection(section, view, plain(section.lead(view)), found, tables))
        elif found:
            made.append(FilledSection(section, view, "", found, []))
    return made


def _grouped(findings: pl.DataFrame, alike: pl.DataFrame, most: int) -> list[FindingGroup]:
    """These stretches by code: outcomes first, then by level, and those of `--by` after the overall ones."""
    outcomes = (*OUTCOMES, *OVERALL)
    groups = defaultdict[tuple[bool, str, str], list[tuple[int, int, int]]](list)
    turns = Counter[tuple[object, ...]]()
    for code, level, arm, by, start, size in alike["code", "level", "arm", "by", "start", "len"].rows():
        groups[by is not None, code, level].append((turns[code, arm, by], start, size))
        turns[code, arm, by] += size

    def importance(group: tuple[bool, str, str]) -> tuple[bool, int, int, str]:
        sliced, code, level = group
        return sliced, (*outcomes, code).index(code), (*LEVELS, level).index(level), code

    made, quoted = [], findings[*FINDING_KEY, "message"]
    for sliced, code, level in sorted(groups, key=importance):
        own, room = groups[sliced, code, level], max(most, _MOST_OUTCOMES) if code in outcomes else most
        # Taking each arm in turn keeps one arm's thousands of findings from crowding out the others'.
        placed = [(turn + step, start + step) for turn, start, size in own for step in range(min(size, room))]
        shown = sorted(placed, key=itemgetter(0))[:room]
        rows = [_with_slice(quoted.row(number, named=True)) for _, number in shown]
        total = sum(size for *_, size in own)
        made.append(FindingGroup(code, level, [row["message"] for row in rows], total, rows))
    return made


def _with_slice(finding: Mapping[str, Any]) -> dict[str, Any]:
    piece = "–" if finding["slice"] is None else finding["slice"]
    where = "" if finding["by"] is None else f"[{finding['by']} = {piece}] "
    return {**finding, "message": plain(f"{where}{finding['message']}", 700)}


def methods(result: Result) -> list[tuple[Section, dict[str, list[str]]]]:
    """Each analysis that ran, once, with how it estimated each metric, the commonest way first."""
    # Methods are long texts, and the same in long stretches, so each stretch is counted at once.
    key = ["analysis", "metric", "method"]
    used = stretches(result.estimates, *key).drop_nulls("method").group_by(key).agg(pl.col("len").sum())
    used = used.sort("metric", -pl.col("len").cast(int), "method")
    made = []
    for analysis in present(result):
        own = matching(used, analysis=analysis).group_by("metric", maintain_order=True).agg("method")
        made.append((section_for(analysis), dict(own.iter_rows())))
    return [(section, estimators) for section, estimators in made if section.method or estimators]


def reading_notes(result: Result, most: int) -> list[FindingGroup]:
    """Warnings from reading the logs."""
    notes = matching(result.findings, analysis=READING)
    # A note may stand under two codes, one of them for older programs.
    notes = notes.sort(pl.col("code").str.len_chars(), maintain_order=True)
    notes = notes.unique("message", keep="first", maintain_order=True)
    return _grouped(notes, stretches(notes, *_KIND), most)


def skips(result: Result) -> list[Skip]:
    """What was skipped, with one entry for each thing that would unlock something."""
    several = pl.concat([result.skipped["suite"], result.estimates["suite"]]).n_unique() > 1
    lists = (pl.col(name).drop_nulls().unique().sort() for name in ("metric", "suite", "arm", "slice", "by"))
    groups = (
        result.skipped.group_by("analysis", "needs")
        .agg(*lists, overall=pl.col("by").is_null().any(), size=pl.len())
        .sort(rank("analysis", ORDER), "analysis", ~pl.col("overall"), -pl.col("size").cast(int), "needs")
    )
    # Each analysis keeps its share of the list.
    share = max(4, _MOST_SKIPS // max(1, groups["analysis"].n_unique()))
    arms = result.tables.get("arms", pl.DataFrame())
    baselines = set() if arms.is_empty() else set(arms.filter("is_baseline")["arm"])
    made = []
    for own in groups.partition_by("analysis"):
        section = section_for(own["analysis"][0])
        for row in own.head(share).iter_rows(named=True):
            labels = [metric.label for name, metric in section.metrics.items() if name in row["metric"]]
            labels += [name for name in row["metric"] if name not in section.metrics]
            where = [_some(row["suite"], "suite")] if several else []
            where.append(_some(row["arm"], "baseline" if baselines.issuperset(row["arm"]) else "arm"))
            if not row["overall"]:
                where.append(f"{', '.join(row['by'])} {names(row['slice'], 3)}")
            what, scope = "; ".join(labels) or "Everything", "; ".join(filter(None, where))
            made.append(Skip(section.title, plain(what), plain(scope, 300), needs(row["needs"])))
        if own.height > share:
            rest = count(own.height - share, "more reason")
            made.append(Skip(section.title, rest, "", "The JSON output has them all."))
    return made


def needs(what: str) -> str:
    """A skipped row's `needs` as a sentence."""
    return f"It needs {plain(what).removesuffix('.')}."


def _some(items: Sequence[str], noun: str) -> str:
    return names(items) if len(items) <= 2 else count(len(items), noun)


def suites_left_out(total: int, shown: int) -> str:
    """What to say where only some suites are shown in full."""
    if total <= shown:
        return ""
    return (
        f"{shown} of {total:,} suites are shown in full, those with a clear outcome or a problem first. "
        "Pass --suite NAME to see another. The JSON output has them all."
    )
