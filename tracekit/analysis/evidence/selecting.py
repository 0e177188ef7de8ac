"""The episodes, or the tasks, that one finding selects in one suite."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tracekit.analysis.common.cache import cached
from tracekit.analysis.common.keys import distinct
from tracekit.analysis.common.scoring.scores import shared_budget
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.evidence import conditions
from tracekit.analysis.evidence.conditions import EVERYTHING, Condition, Marked, Where, literal
from tracekit.core.evidence import Excerpt
from tracekit.core.tables import EPISODE_KEY, TABLES
from tracekit.core.wording import count
from tracekit.stats.inference.estimate import Floats, Ints

_LISTED = "arm, run, task, attempt, truth, self_grade, output"
# Less than this between two means is rounding error.
_TIE = 1e-9
# A query names so many episodes one by one.
_MOST_NAMED = 200


@dataclass(frozen=True)
class Selected:
    """`rows` has each `episode`'s number, rising. With two `arms`, it is their tasks that are selected."""

    suite: Suite
    title: str
    query: str
    rows: pl.DataFrame
    arms: tuple[str, str] | None = None
    exact: bool = True

    def excerpt(self, most: int) -> Excerpt:
        """One draw serves all findings, so that their samples share episodes wherever they can."""
        of_episodes, of_tasks = _lots(self.suite)
        numbers = self.rows["episode"].to_numpy()
        if self.arms is None:
            drawn = self.rows.with_columns(lot=of_episodes[numbers]).bottom_k(most, by="lot").sort("lot")
            items = [[(number, "")] for number in drawn["episode"]]
            return Excerpt(
                self.suite.name, self.title, "episode", self.rows.height, self.query, items, self.exact
            )
        lot = of_tasks[self.suite.task_index[numbers]]
        lots = distinct(lot)
        pairs = [self._pair(numbers[lot == one], self.arms) for one in lots[:most]]
        return Excerpt(self.suite.name, self.title, "task", lots.size, self.query, pairs)

    def _pair(self, episodes: Ints, arms: tuple[str, str]) -> list[tuple[int, str]]:
        """Each arm's mean, and the two episodes that differ most as those means do."""
        truth = _truth(self.suite)
        sides = [episodes[self.suite.run_arms[self.suite.run_index[episodes]] == arm] for arm in arms]
        means = [float(truth[side].mean()) for side in sides]
        pair = []
        for side, mean in zip(sides, means, strict=True):
            highest = mean == max(means)
            shown = int(side[truth[side].argmax() if highest else truth[side].argmin()])
            said = f"Mean truth {mean:.3g} over {count(len(side), 'run')}"
            said += f"; this is its {'highest' if highest else 'lowest'}" * (len(side) > 1)
            pair.append((shown, said))
        return pair


@cached
def _lots(suite: Suite) -> tuple[Any, Any]:
    random = np.random.default_rng(suite.options.seed)
    return random.permutation(suite.rows.size), random.permutation(suite.tasks.len())


def selected(
    suite: Suite, finding: Mapping[str, Any], days: Sequence[tuple[Where, Condition]]
) -> list[Selected]:
    """The narrowest selections that hold anything. `days` are those around the finding's date, if any."""
    arm = finding["arm"]
    # A finding over all suites rests on each suite's own comparison.
    baseline = finding["baseline"] or (suite.baselines.get(arm) if finding["suite"] is None else None)
    arms = list(dict.fromkeys(name for name in (arm, baseline) if name is not None))
    if not set(arms) <= set(suite.arms):
        return []
    scope, terms = conditions.scope(suite, finding, arms), conditions.terms(suite, finding["subject"])
    own = (
        _marked(suite, scope, where, finding["subject"])
        if isinstance(where, Marked)
        else _episodes(suite, scope, where, terms, finding["subject"])
        for where in conditions.wheres(finding)
    )
    around = (_episodes(suite, [*scope, inside], where, terms) for where, inside in days)
    if found := [one for one in (around if days else own) if one]:
        return found
    if len(arms) == 2 and (found := list(_turned(suite, scope, arm, arms[1], terms["stream"]))):
        return found
    each = (
        _episodes(suite, conditions.scope(suite, finding, [name]), Where(f'Episodes of "{name}"', ""), terms)
        for name in arms
    )
    return [one for one in (each if arms else [_episodes(suite, scope, EVERYTHING, terms)]) if one]


@cached
def _logged(suite: Suite, name: str) -> pl.Series:
    """As the logs have it, and as SQL sees it."""
    if name == "truth":
        return suite.selection.study.scan("episodes").select(name).collect().to_series().gather(suite.rows)
    return suite.column(name)


@cached
def _truth(suite: Suite) -> Floats:
    return _logged(suite, "truth").to_numpy()


def _is_of_runs(test: pl.Expr) -> bool:
    return test.meta.root_names() in (["arm"], ["run_key"])


def _inside(suite: Suite, tests: list[pl.Expr], *columns: str) -> pl.DataFrame:
    """A test of the arm or the run is made once for each run."""
    of_runs, tests = list(filter(_is_of_runs, tests)), [test for test in tests if not _is_of_runs(test)]
    runs = suite.runs.with_columns(own=pl.all_horizontal(pl.lit(value=True), *of_runs))["own"].to_numpy()
    names = dict.fromkeys([*columns, *(name for test in tests for name in test.meta.root_names())])
    numbers = pl.int_range(suite.rows.size, eager=True).alias("episode")
    rows = pl.LazyFrame([numbers, *(_logged(suite, name) for name in names)])
    own = rows.filter(pl.Series(runs[suite.run_index]), *tests)
    return own.select("episode", *dict.fromkeys(columns)).collect(engine="in-memory")


def _episodes(
    suite: Suite, scope: list[Condition], where: Where, terms: Mapping[str, str], subject: str | None = None
) -> Selected | None:
    try:
        condition = conditions.sql_of(where, terms)
    except KeyError:
        return None
    # A logged subject is never parsed: polars gets it as a column.
    test = pl.sql_expr(where.condition.format_map({**terms, "subject": "subject"}) or "TRUE")
    names = set(test.meta.root_names()) - {"subject"}
    others = sorted(names - TABLES["episodes"].keys())
    key = EPISODE_KEY if where.table else ()
    rows = _inside(suite, [one.expression for one in scope], *key, *sorted(names.difference(others)))
    if where.table:
        rows = rows.join(suite.table(where.table, *others), on=EPISODE_KEY)
    rows = (
        rows.with_columns(subject=pl.lit(subject, pl.String)).filter(test).select(pl.col("episode").unique())
    )
    return (
        Selected(suite, where.title, _query(scope, condition), rows.sort("episode")) if rows.height else None
    )


def _marked(suite: Suite, scope: list[Condition], marked: Marked, subject: str) -> Selected | None:
    rows = _inside(suite, [one.expression for one in scope])
    rows = rows.filter(
        pl.col("episode").is_in(pl.Series(marked.find(suite, subject)).cast(pl.Int64).implode())
    )
    if rows.is_empty():
        return None
    exact = rows.height <= _MOST_NAMED
    query = _query(scope, conditions.listed(suite, rows["episode"]) if exact else "")
    return Selected(suite, marked.title, query, rows, exact=exact)


def _query(scope: list[Condition], condition: str) -> str:
    tests = filter(None, [*(one.sql for one in scope), condition])
    return f"SELECT {_LISTED} FROM episodes WHERE {' AND '.join(tests)}"


def _turned(suite: Suite, scope: list[Condition], arm: str, baseline: str, stream: str) -> Iterator[Selected]:
    """The tasks on which the arm's mean is better than its baseline's, and those on which it is worse."""
    tests, last = [*scope, *[Condition(stream, pl.sql_expr(stream))] * (stream != "TRUE")], ""
    if suite.numbers("attempt").any():
        budget = shared_budget(suite, arm, baseline)
        tests.append(Condition(f"attempt <= {budget}", pl.col("attempt") <= budget))
        last = " QUALIFY attempt = max(attempt) OVER (PARTITION BY run_key, task)"
    rows = _inside(suite, [one.expression for one in tests], *EPISODE_KEY * bool(last))
    if last:
        rows = rows.filter(pl.col("attempt") == pl.col("attempt").max().over("run_key", "task"))
    episodes, truth = rows["episode"].to_numpy(), _truth(suite)
    episodes = episodes[~np.isnan(truth[episodes])]
    # Two cells for each task: the baseline's, and the arm's.
    cell = 2 * suite.task_index[episodes] + (suite.run_arms == arm)[suite.run_index[episodes]]
    counts = np.bincount(cell, minlength=2 * suite.tasks.len())
    cell_means = np.bincount(cell, truth[episodes], counts.size) / np.where(counts, counts, np.nan)
    gaps = (cell_means[1::2] - cell_means[::2])[cell // 2]
    source = f"episodes WHERE {' AND '.join(one.sql for one in tests)}"
    means = ", ".join(
        f"avg(truth) FILTER (arm = {literal(name)}) AS {role}"
        for name, role in ((arm, "mean"), (baseline, "baseline_mean"))
    )
    query = f"SELECT task, {means} FROM {f'(SELECT * FROM {source}{last})' if last else source} GROUP BY task"
    for sign, kind, how in ((suite.sign, "rescued", "better"), (-suite.sign, "broken", "worse")):
        if (own := episodes[sign * gaps > _TIE]).size:
            having = f" HAVING {'mean - baseline_mean' if sign > 0 else 'baseline_mean - mean'} > {_TIE}"
            title = f'Tasks {kind}: "{arm}" does {how} than "{baseline}"'
            yield Selected(suite, title, query + having, pl.DataFrame({"episode": own}), (arm, baseline))
