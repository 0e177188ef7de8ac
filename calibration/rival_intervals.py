"""Runs in the rivals' own environment: reads tables of outcomes, and writes each rival's intervals.

python rival_intervals.py IN.npz OUT.npz
"""

import sys

import evalstats
import numpy as np
import pandas as pd
from rliable import library, metrics

RESAMPLES = 500


def rliable_runs(arm, base):
    """Each arm's runs are resampled on their own within each task, as for the probability of improvement."""

    def gain(one, other):
        return np.array([metrics.aggregate_mean(one) - metrics.aggregate_mean(other)])

    return library.get_interval_estimates({"": (arm, base)}, gain, reps=RESAMPLES)[1][""].ravel()


def rliable_tasks(arm, base):
    """`task_bootstrap` takes one table, so it gets the differences between the arms' runs."""

    def gain(table):
        return np.array([metrics.aggregate_mean(table)])

    found = library.get_interval_estimates({"": arm - base}, gain, task_bootstrap=True, reps=RESAMPLES)
    return found[1][""].ravel()


def evalstats_direct(arm, base):
    """What `evalstats.compare` picks for passes and failures. The "auto" of this call picks another."""
    found = evalstats.pairwise_differences(np.stack([arm.T, base.T]), 0, 1, method="bonett_price")
    return found.ci_low, found.ci_high


def evalstats_front_door(arm, base):
    """The call of its README, which takes far longer."""
    model, run, item = np.indices((2, *arm.shape)).reshape(3, -1)
    columns = {"model": np.array(["arm", "base"])[model], "run": run, "item": item}
    logs = evalstats.load_from(pd.DataFrame(columns | {"score": np.stack([arm, base]).ravel()}))
    found = evalstats.compare(logs, factors="model").pairwise.get("arm", "base")
    return found.ci_low, found.ci_high


def main(source, target):
    given = np.load(source)
    studies = list(zip(given["memory"], given["baseline"], strict=True))
    np.testing.assert_allclose(evalstats_direct(*studies[0]), evalstats_front_door(*studies[0]))
    # rliable draws from NumPy's global generator, whatever `random_state` it is given.
    np.random.seed(given["seed"])
    rivals = (rliable_runs, rliable_tasks, evalstats_direct)
    np.savez(target, **{rival.__name__: [rival(*study) for study in studies] for rival in rivals})


if __name__ == "__main__":
    main(*sys.argv[1:])
