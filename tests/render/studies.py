"""Results to render: small simulated studies, and large ones written row by row."""

import re

import numpy as np
import polars as pl
import pytest

import tracekit
from tracekit import render
from tracekit.core.result import ESTIMATES, FINDINGS, SKIPPED, Result, merge

# Each is markup, mathematics or a command somewhere.
HOSTILE = (
    "<img src=x onerror=alert(1)></script>",
    r"$\frac{$ | [a](http://a.invalid) *b*",
    "\x1b[2Jred\u202e\n# heading",
    "_under 日本語 `x` www.a.invalid",
)


def episodes(rates, *, runs=4, tasks=60, suite="shop", seed=0):
    """Independent passes at each arm's rate."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "suite": suite,
            "arm": arm,
            "run": str(run),
            "position": task,
            "task": f"t{task}",
            "group": "even" if task % 2 == 0 else "odd",
            "truth": float(random.random() < rate),
        }
        for arm, rate in rates.items()
        for run in range(runs)
        for task in range(tasks)
    )


def analysed(frame, **options):
    """compare and variance alone, so that a new analysis does not change what these tests see."""
    study = tracekit.load(frame)
    return merge([tracekit.compare(study, **options), tracekit.variance(study, **options)])


def every_form(result, folder):
    """All the ways in which a Result is shown or saved."""
    forms = {"text": repr(result), "verdict": render.verdict(result), "notebook": result._repr_html_()}
    for ending in ("html", "md", "json"):
        result.save(folder / f"report.{ending}")
        forms[ending] = (folder / f"report.{ending}").read_text(encoding="utf-8")
    return forms


def figure_names(result):
    """As the refusal of a wrong name lists them."""
    with pytest.raises(tracekit.TracekitError) as refusal:
        result.plot("?")
    return re.findall(r'"(\w+)"', str(refusal.value))


def written(estimates=(), findings=(), skipped=()):
    """A Result of these rows; absent columns are null."""
    parts = ((estimates, ESTIMATES), (findings, FINDINGS), (skipped, SKIPPED))
    return Result(*(pl.DataFrame(list(rows), schema=schema) for rows, schema in parts))


def many_suites(number, harmed=()):
    """One inconclusive comparison in each suite, except for those that are harmed."""
    estimates, findings = [], []
    for index in range(number):
        head = {"analysis": "compare", "suite": f"s{index:03}", "arm": "memory", "baseline": "baseline"}
        gain = -0.3 if index in harmed else 0.01
        code, level = ("harms", "problem") if index in harmed else ("inconclusive", "warning")
        estimates.append({**head, "metric": "gain", "value": gain, "low": gain - 0.1, "high": gain + 0.1})
        findings.append({**head, "code": code, "level": level, "message": f"It {code} at {index}."})
        findings.append({**head, "code": "missing_matters", "level": "warning", "message": "Some are gone."})
        findings.append({**head, "code": "next_step", "level": "info", "message": f"Run {index} again."})
    return written(estimates, findings)


def many_flags(number, analysis="audit", code="stale"):
    """Findings and estimates with a subject each, from an analysis that has no section."""
    head = {"analysis": analysis, "suite": "shop", "arm": "memory"}
    rows = pl.select(
        subject=pl.format("m{}", pl.int_range(number)), **{k: pl.lit(v) for k, v in head.items()}
    )
    findings = rows.with_columns(
        code=pl.lit(code), level=pl.lit("warning"), message=pl.format("Memory {} is stale.", "subject")
    )
    estimates = rows.with_columns(metric=pl.lit("age"), value=1.0, p=1 - pl.int_range(number) / number)
    empty = Result()
    return Result(
        pl.concat([empty.estimates, estimates], how="diagonal"),
        pl.concat([empty.findings, findings], how="diagonal"),
    )
