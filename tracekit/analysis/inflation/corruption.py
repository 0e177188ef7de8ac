"""`corruption`: the share of what an agent trusts that comes from failed episodes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tracekit.analysis.bank.frames import bank, has_bank
from tracekit.analysis.common.grading.graded import NEEDS_LABELS, describe, sample_of
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.scoring.missing import truths
from tracekit.analysis.common.suite import Suite
from tracekit.analysis.inflation.curves import corruption_curve
from tracekit.analysis.inflation.grading import needs_marks
from tracekit.core import wording
from tracekit.stats.inference import ratio
from tracekit.stats.inference.estimate import Estimate, Ints

_REWARD = "a self-grade on episodes (--map self_grade=COLUMN), or a `score` on memories"
_NO_MEMORIES = pl.DataFrame(schema={"trusted": pl.Boolean, "source": pl.Int64})


@dataclass(frozen=True)
class Trusted:
    """What an arm trusts. `sources` indexes the whole suite's episodes, once for each item."""

    sources: Ints
    kind: str
    sourceless: int


def corruption(suite: Suite, out: Output) -> dict[str, Estimate]:
    """Write each arm's corruption, and return those that there are."""
    held = bank(suite) if has_bank(suite) else None
    found = {
        arm: _one_arm(suite, out, arm, _NO_MEMORIES if held is None else held.of_arm(held.memories, arm))
        for arm in suite.arms
    }
    if set(found.values()) == {_REWARD}:
        out.skip("corruption", _REWARD)
        return {}
    for arm, need in found.items():
        if isinstance(need, str) and not (need == _REWARD and arm in suite.baseline_arms):
            out.skip("corruption", need, arm=arm)
    return {arm: share for arm, share in found.items() if isinstance(share, Estimate)}


def _one_arm(suite: Suite, out: Output, arm: str, memories: pl.DataFrame) -> Estimate | str:
    """Write and return one arm's estimate, or return what it needs."""
    trusted = trusted_by(suite, arm, memories)
    if trusted is None:
        return _REWARD
    if needs := needs_marks(suite):
        return needs
    if not trusted.sources.size:
        if trusted.sourceless:
            return "the episode that each memory came from (`source_task`)"
        return "a memory or an episode whose reward passes"
    truth = truths(suite.whole)[trusted.sources]
    known = ~np.isnan(truth)
    if not known.any():
        return NEEDS_LABELS
    sample = sample_of(suite.whole, trusted.sources[known])
    failed = 1 - suite.passes(truth[known])
    share = ratio.share(failed, sample)
    method = describe(suite, sample, f"wrong share of {trusted.kind}", int((~known).sum()))
    if trusted.sourceless:
        method += f"; {wording.count(trusted.sourceless, 'other')} with no source left out"
    out.estimate("corruption", share, n=len(sample), method=method, arm=arm)
    if suite.drawn and suite.parent is None:
        corruption_curve(suite, out, arm, trusted.sources[known], failed)
    return share


def trusted_by(suite: Suite, arm: str, memories: pl.DataFrame) -> Trusted | None:
    """An arm's trusted memories and, in runs that log none, its self-passed episodes.

    None where no reward is known.
    """
    whole = suite.whole
    has_memories = np.zeros(suite.runs.height, dtype=bool)
    if has_bank(suite):
        has_memories[bank(whole).memories["run_index"].to_numpy()] = True
    self_grade = suite.numbers("self_grade")
    bare = (
        ((suite.run_arms == arm) & ~has_memories)[suite.run_index] & suite.in_stream & ~np.isnan(self_grade)
    )
    if not bare.any() and memories["trusted"].null_count() == memories.height:
        return None
    passed = np.flatnonzero(bare & (self_grade >= (suite.pass_mark("self_grade") or 0.0)))
    if suite is not whole:
        passed = np.flatnonzero(np.isin(whole.rows, suite.rows[passed]))
    sources = memories["source"].filter(memories["trusted"])
    kinds = (("trusted memories", memories.height), ("self-passed episodes", bare.any()))
    return Trusted(
        np.sort(np.concatenate([sources.drop_nulls().cast(pl.Int64).to_numpy(), passed])),
        " and ".join(kind for kind, present in kinds if present),
        sources.null_count(),
    )
