"""`true_score`: the mean truth of an arm's episodes, of which perhaps only a random part is labelled."""

from dataclasses import replace

import numpy as np

from tracekit.analysis.common.graded import describe, sample_of, stream_of, truths
from tracekit.analysis.common.output import Output
from tracekit.analysis.common.signals import self_signal, signals
from tracekit.analysis.common.suite import Suite
from tracekit.core import wording
from tracekit.stats import ratio
from tracekit.stats.estimate import Floats, Ints
from tracekit.stats.powered import powered_mean
from tracekit.stats.ratio import Sample

# Each score that helps to predict must be fitted, which costs precision where labels are few.
_LABELS_PER_SCORE = 15


def true_score(suite: Suite, out: Output, arm: str) -> None:
    """Write it beside `labelled_score`, which uses the labels alone, and the agent's own `self_score`."""
    episodes = np.flatnonzero(stream_of(suite, arm))
    own = suite.numbers("self_grade")[episodes]
    self_graded = ~np.isnan(own)
    if self_graded.any():
        sample = sample_of(suite, episodes[self_graded], weighted=False)
        method = describe(suite, sample, "mean self-grade")
        out.estimate(
            "self_score", ratio.share(own[self_graded], sample), n=len(sample), method=method, arm=arm
        )
    truth, sample = truths(suite, arm)[episodes], sample_of(suite, episodes)
    known = ~np.isnan(truth)
    labels, unit = sample.where(known), suite.unit_scale()
    if not known.any() or not (self_graded.any() or _worth_giving(suite, episodes, labels)):
        return
    alone = (ratio.share if unit else ratio.mean)(truth[known], labels)
    method = describe(
        suite,
        labels,
        "mean truth of the labelled episodes" if not known.all() else "mean truth of all episodes",
    )
    found, names, scores = alone, *_predictors(suite, episodes, len(labels))
    if not known.all():
        out.estimate("labelled_score", alone, n=len(labels), method=method, arm=arm)
        if scores and (powered := powered_mean(truth, scores, sample)).has_interval:
            found = powered.clipped(0, 1) if unit else powered
            found = replace(found, value=float(np.clip(found.value, found.low, found.high)))
            method = describe(suite, labels, f"prediction-powered (PPI++) with {wording.names(names)}")
        method += f"; {len(labels):,} of {len(sample):,} episodes labelled, which must be a random sample"
    out.estimate("true_score", found, n=len(labels), method=method, arm=arm)


def _worth_giving(suite: Suite, episodes: Ints, labels: Sample) -> bool:
    """For an arm with no self-grade: whether a grade can help, or a sample was drawn for this alone."""
    if len(labels) == episodes.size:
        return False
    helped = any(signal.known[episodes].any() for signal in signals(suite))
    return helped or bool((labels.weights != 1).any() and not self_signal(suite).known.any())


def _predictors(suite: Suite, episodes: Ints, labels: int) -> tuple[list[str], list[Floats]]:
    """The self-grade, then the grades, as far as the labels can fit them. A gap gets a column of its own."""
    names: list[str] = []
    columns: list[Floats] = []
    if labels == episodes.size:
        return names, columns
    for signal in (self_signal(suite), *signals(suite)):
        scores = signal.scores[episodes]
        absent = np.isnan(scores)
        if absent.all() or (names and (len(columns) + 1) * _LABELS_PER_SCORE > labels):
            continue
        names.append(signal.name)
        columns.append(np.where(absent, np.nanmean(scores), scores))
        columns += [absent.astype(float)] if absent.any() else []
    return names, columns
