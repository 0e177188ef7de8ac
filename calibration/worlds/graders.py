"""An agent that grades itself, and verifiers of it, with no memory loop: many studies come at once."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from calibration.worlds.arms import rows

SCORE, SENSITIVITY, TOPICS = 0.55, 0.95, 8


@dataclass(frozen=True)
class Graders:
    """`drift` moves both a run's score and its leniency. `hacking` is leniency's rise along the stream."""

    runs: int = 3
    tasks: int = 200
    leniency: float = 0.5
    drift: float = 0.0
    hacking: float = 0.0
    learning: float = 0.0

    def draw(self, rng, count: int) -> dict[str, np.ndarray]:
        """The truth and each grade: studies by runs by tasks."""
        shape, along = (count, self.runs, self.tasks), np.linspace(-0.5, 0.5, self.tasks)
        topics = rng.permuted(np.tile(np.linspace(-0.2, 0.2, TOPICS), (count, 1)), axis=1)
        ease = np.take_along_axis(topics, rng.integers(TOPICS, size=(count, self.tasks)), axis=1)
        ease += rng.uniform(-0.1, 0.1, ease.shape)
        shifts = rng.normal(0, self.drift, (2, count, self.runs, 1))
        truth = rng.random(shape) < SCORE + ease[:, None] + shifts[0] + self.learning * along
        own = rng.random(shape) < np.where(
            truth, SENSITIVITY, self.leniency + shifts[1] + self.hacking * along
        )

        def judged():
            return truth != (rng.random(shape) < 0.1)

        independent = judged()
        grades = {
            "independent": independent,
            "twin": np.where(rng.random(shape) < 0.7, independent, judged()),
            "echo": np.where(rng.random(shape) < 0.7, own, judged()),
            "copy": own,
            "coin": rng.random(shape) < 0.5,
        }
        return {name: 1.0 * cube for name, cube in ({"truth": truth, "self_grade": own} | grades).items()}

    def logs(self, rng, count: int, *grades: str) -> pl.DataFrame:
        """Native rows with these grades."""
        drawn = self.draw(rng, count)
        named = {f"grade.{name}": drawn[name] for name in grades}
        logs = rows("memory", truth=drawn["truth"], self_grade=drawn["self_grade"], **named)
        return logs.with_columns(pl.col("suite", "run", "task").cast(pl.String))
