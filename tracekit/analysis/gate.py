"""Turns findings into a pass or a failure, for a user's CI. A gate never passes by default."""

from collections.abc import Iterable

import polars as pl

from tracekit.analysis.everything import analyses
from tracekit.core.errors import UsageError
from tracekit.core.result import Result


def check_codes(codes: Iterable[str]) -> None:
    """Refuse a code that no analysis can raise."""
    known = sorted(code for analysis in analyses() for code in analysis.codes)
    for code in codes:
        if code not in known:
            raise UsageError(f'There is no finding code "{code}". The codes are {", ".join(known)}.')


def failures(result: Result, *, fail_on: Iterable[str] = (), require: Iterable[str] = ()) -> list[str]:
    """Why the gate fails; empty if it passes.

    A finding in a slice trips `fail_on`, but only one about a whole suite satisfies `require`.
    """
    fail_on, require = list(dict.fromkeys(fail_on)), list(dict.fromkeys(require))
    check_codes([*fail_on, *require])
    reasons = []
    for code in fail_on:
        found = result.findings.filter(code=code)
        if found.height:
            reasons.append(f"--fail-on {code}: {found['message'][0]}")
        else:
            _refuse_undecided(result, "--fail-on", code)
    for code in require:
        if result.findings.filter(pl.col("by").is_null(), code=code).is_empty():
            _refuse_undecided(result, "--require", code)
            reasons.append(f"--require {code}: it was not found.")
    return reasons


def _refuse_undecided(result: Result, flag: str, code: str) -> None:
    """A code's absence means something only where the logs could have shown it."""
    analysis = next(analysis for analysis in analyses() if code in analysis.codes)
    metrics = analysis.codes[code]
    deciding = (pl.col("analysis") == analysis.name) & pl.col("by").is_null()
    if metrics:
        deciding &= pl.col("metric").is_in(metrics)
    if result.estimates.filter(deciding).is_empty():
        needs = result.skipped.filter(deciding)["needs"]
        remedy = f" It needs {needs[0].rstrip('.')}." if needs.len() else ""
        raise UsageError(f"{flag} {code}: these logs cannot tell, since its analysis was skipped.{remedy}")
