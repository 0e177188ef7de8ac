"""Pass/fail studies whose spreads are known."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

# Pass rates are uniform on 0.3 to 0.6, so an episode's variance about its task's rate is near 0.24.
EPISODE_SD = math.sqrt(0.24)


@dataclass(frozen=True)
class World:
    gain: float
    drift: float = 0.0
    baseline_drift: float = 0.0
    order_sd: float = 0.0
    task_sd: float = 0.0

    def stated(self, tasks):
        """Its spreads, as the options of `plan`."""
        noise = EPISODE_SD**2 - self.task_sd**2 / 2
        return {
            "gain": self.gain,
            "tasks": tasks,
            "run_sd": math.sqrt(self.drift**2 + noise / tasks),
            "baseline_run_sd": math.sqrt(self.baseline_drift**2 + noise / tasks),
            "episode_sd": math.sqrt(noise),
            "order_sd": self.order_sd,
            "task_sd": self.task_sd,
        }

    def studies(self, count, runs, orders, tasks, rng, first=0):
        suite, arm, run, task = np.indices((count, 2, runs, tasks)).reshape(4, -1)
        shift = rng.normal(size=(count, 2, runs)) * np.array([[self.baseline_drift], [self.drift]])
        lift = self.gain + self.task_sd * rng.choice([-1, 1], (count, tasks))[suite, task]
        lift += self.order_sd * rng.normal(size=(count, orders))[suite, run % orders]
        chance = rng.uniform(0.3, 0.6, (count, tasks))[suite, task] + shift[suite, arm, run] + arm * lift
        columns = {"suite": suite + first, "run": run, "order": run % orders, "task": task, "position": task}
        return pl.DataFrame(columns).with_columns(
            arm=pl.Series(["baseline", "memory"]).gather(arm), truth=rng.random(chance.size) < chance
        )
