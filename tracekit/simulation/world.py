"""The tasks, their orders, and an agent's chance at each before any memory is retrieved."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracekit.simulation.dials import Dials

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class World:
    """`topic` and `ease` (in logits) are indexed by task; `sequences` is orders by positions."""

    topic: Ints
    ease: Floats
    order_names: tuple[str, ...]
    sequences: Ints
    order_of_run: Ints

    @property
    def stream(self) -> Ints:
        """The task that each run of an arm meets at each position."""
        return self.sequences[self.order_of_run]

    def chance(self, level: Floats) -> Floats:
        """The chance of passing each episode, for an agent whose mean over all tasks is `level` there.

        Skill shifts every task by the same number of logits, so easy tasks leave little headroom, as real
        ones do. The shift is solved for, so that the dials stay exact in points.
        """
        shifts = np.sinh(np.linspace(-4, 4, 401))
        means = _expit(self.ease + shifts[:, None]).mean(axis=1)
        return _expit(self.ease[self.stream] + np.interp(level, means, shifts))


def build_world(dials: Dials) -> World:
    """Draw the tasks and their orders."""
    rng = dials.random("tasks")
    topic = rng.permutation(dials.tasks) % dials.topics
    ease = (rng.normal(size=dials.topics)[topic] + rng.normal(size=dials.tasks)) / np.sqrt(2)

    keys = dials.random("orders").normal(size=(dials.orders, dials.tasks))
    keys[0] = np.sqrt(1 - dials.curriculum**2) * keys[0] - dials.curriculum * ease
    return World(
        topic=topic,
        ease=ease * dials.spread,
        order_names=("default", *(f"shuffle{number}" for number in range(1, dials.orders))),
        sequences=keys.argsort(axis=1),
        order_of_run=np.repeat(np.arange(dials.orders), dials.runs),
    )


def baseline_level(world: World, dials: Dials) -> Floats:
    """The baseline's expected score, runs by positions."""
    return np.full(world.stream.shape, dials.base_rate)


def memory_level(world: World, dials: Dials) -> Floats:
    """The memory arm's expected score, runs by positions, before what it retrieves."""
    # Centred, so that learning leaves the mean gain alone.
    progress = np.linspace(-0.5, 0.5, dials.tasks) if dials.tasks > 1 else np.zeros(1)
    in_default = (world.order_of_run == 0)[:, None]
    level: Floats = dials.base_rate + dials.gain + dials.order_effect * in_default + dials.learning * progress
    return level


def drift(world: World, dials: Dials, arm: str) -> Floats:
    """One shift for each run of an arm, as a column."""
    return dials.drift * dials.random(f"drift of {arm}").normal(size=(len(world.order_of_run), 1))


def _expit(logits: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-logits))
    return chance
