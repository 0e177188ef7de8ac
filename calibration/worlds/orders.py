"""An arm and its baseline in several orders. Every dial adds to the chance of passing, so it is exact."""

import numpy as np
import polars as pl
from scipy.special import expit


def studies(
    count,
    *,
    tasks=60,
    orders=3,
    runs=3,
    drift=0.03,
    advantage=0.0,
    environment=0.0,
    shuffle_sd=0.0,
    order_sd=0.0,
    curriculum=0.0,
    learning=0.0,
    clumping=0.0,
    luck=0.0,
    prerequisite=0.0,
    seed=0,
):
    """Both arms in every order. Order 0 is "default"; `environment` is its advantage to both arms."""
    rng = np.random.default_rng(seed)
    shape = (count, 2, orders, runs, tasks)
    suite, arm, order, run, position = np.indices(shape).reshape(5, -1)
    ease = rng.normal(size=(count, tasks))
    keys = rng.normal(size=(count, orders, tasks))
    keys[:, 0] += clumping * (np.arange(tasks) % 5) - curriculum * ease
    sequences = keys.argsort(axis=2)
    task = sequences[suite, order, position]
    shift = drift * rng.normal(size=shape[:4])[suite, arm, order, run]
    lift = arm * (advantage * (order == 0) + learning * (position / tasks - 0.5)) + environment * (order == 0)
    chance = 0.15 + 0.6 * expit(1.5 * ease[suite, task]) + shift + lift
    draws = rng.random(chance.size)
    chance += arm * (order > 0) * shuffle_sd * rng.normal(size=(count, orders))[suite, order]
    if order_sd:
        chance += arm * order_sd * rng.normal(size=(count, orders))[suite, order]
    if prerequisite:
        # Task 1 goes better after task 0.
        after = (keys[:, :, 0] < keys[:, :, 1])[suite, order]
        chance = np.where((task == 1) & (arm == 1), 0.5 + prerequisite * (after - 0.5), chance)
    if luck:
        surprise = ((draws < chance) - chance).reshape(shape)[..., : tasks // 4].mean(axis=-1)
        chance += arm * (position >= tasks // 4) * luck * surprise[suite, arm, order, run]
    names = pl.Series(["default", *(f"shuffle{number}" for number in range(1, orders))])
    columns = {"suite": suite, "run": run, "task": task, "position": position, "group": task % 5}
    return pl.DataFrame(columns).with_columns(
        arm=pl.Series(["baseline", "memory"]).gather(arm), order=names.gather(order), truth=draws < chance
    )
