"""Agents whose true slope, forgetting and diversity are known."""

import numpy as np
import polars as pl
from scipy.special import expit

from calibration.worlds.arms import rows


def streams(
    rng,
    count,
    *,
    logits=0.0,
    points=0.0,
    slope=0.0,
    drift=0.0,
    wander=0.0,
    orders=1,
    runs=3,
    base_runs=3,
    tasks=200,
    graded=False,
):
    """The first order runs easy to hard; the others are shuffles. `slope` is in points for every task."""
    ease = rng.normal(0.6, 1.0, (count, 1, tasks))
    curriculum = (-ease + rng.normal(0, 0.5, ease.shape)).argsort().argsort()
    frames = []
    for order in range(orders):
        position = curriculum if order == 0 else rng.random(ease.shape).argsort()
        x = position / (tasks - 1) - 0.5
        for arm, size, mine in (("memory", runs, 1), ("baseline", base_runs, 0)):
            shift = rng.normal(0, drift, (count, size, 1)) + mine * logits
            chance = expit(ease + shift)
            if points or slope or wander:
                own = slope + rng.normal(0, wander, shift.shape)
                chance = (0.1 + 0.65 * chance + mine * (points + own * x)).clip(0, 1)
            truth = rng.binomial(8, chance) / 8 if graded else 1.0 * (rng.random(chance.shape) < chance)
            frames.append(rows(arm, truth=truth, position=position, order=order))
    return pl.concat(frames)


def checkpoints(rng, count, *, lose=0.0, learn=0.0, retry=False, tasks=60):
    """Four attempts. `lose` is the share of tasks lost for good at each; with `retry`, a pass ends a task."""
    ease = rng.normal(0, 1.5, (count, 1, tasks))
    frames = []
    for arm, mine in (("memory", 1), ("baseline", 0)):
        level = ease + rng.normal(0, 0.2, (count, 3, 1))
        kept, solved = np.ones(level.shape, bool), np.zeros(level.shape, bool)
        for attempt in range(4):
            passed = kept & (rng.random(level.shape) < expit(level + mine * learn * attempt))
            frame = rows(arm, truth=1.0 * passed, attempt=attempt)
            frames.append(frame.filter(~solved.ravel()) if retry else frame)
            kept, solved = kept & (rng.random(level.shape) >= mine * lose), solved | passed
    return pl.concat(frames)


def answers(rng, count, *, stuck=0.0, both=False, tasks=80):
    """By the last quarter of the stream, a share `stuck` of the outputs is one stock answer."""
    frames = []
    for arm in ("memory", "baseline"):
        shape = (count, 3, tasks)
        stock = (rng.random(shape) < stuck * (both or arm == "memory")) & (np.arange(tasks) >= 0.75 * tasks)
        output = np.where(stock, 0, rng.integers(1, 8, shape)).astype(str)
        frames.append(rows(arm, truth=np.ones(shape), output=output))
    return pl.concat(frames)
