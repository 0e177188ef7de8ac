"""Simulated studies with and without an effect of order. Each study is a suite, so one call reads all."""

import numpy as np
import polars as pl
from scipy.special import expit

import tracekit


def studies(count, *, tasks=60, orders=3, runs=3, advantage=0.0, curriculum=0.0, learning=0.0, seed=0):
    """Both arms in every order, with runs that drift by about 3 points."""
    rng = np.random.default_rng(seed)
    shape = (count, 2, orders, runs, tasks)
    suite, arm, order, run, position = np.indices(shape).reshape(5, -1)
    ease = rng.normal(size=(count, tasks))
    keys = rng.normal(size=(count, orders, tasks))
    keys[:, 0] -= curriculum * ease
    task = keys.argsort(axis=2)[suite, order, position]
    drift = 0.03 * rng.normal(size=shape[:4])[suite, arm, order, run]
    lift = arm * (advantage * (order == 0) + learning * (position / tasks - 0.5))
    chance = 0.15 + 0.6 * expit(1.5 * ease[suite, task]) + drift + lift
    columns = {"suite": suite, "order": order, "run": run, "task": task, "position": position}
    return pl.DataFrame(columns).with_columns(
        arm=pl.Series(["baseline", "memory"]).gather(arm), truth=rng.random(chance.size) < chance
    )


def rate(logs, *codes):
    """The share of the studies that raise each code anywhere."""
    findings = tracekit.order(tracekit.load(logs)).findings
    return [findings.filter(code=code)["suite"].n_unique() / logs["suite"].n_unique() for code in codes]


def test_nothing_planted():
    logs = studies(1000, tasks=40, learning=0.3).sample(fraction=0.95, seed=0)
    assert max(rate(logs, "order_sensitive", "hidden_curriculum")) <= 0.07


def test_a_learner_with_no_baseline_shows_no_curriculum():
    logs = studies(600, tasks=40, runs=2, learning=0.5, seed=1).filter(arm="memory")
    assert rate(logs, "hidden_curriculum")[0] <= 0.07


def test_planted_faults_are_found():
    logs = studies(200, tasks=300, advantage=0.14, curriculum=0.5, seed=3)
    assert min(rate(logs, "order_sensitive", "hidden_curriculum")) >= 0.8
