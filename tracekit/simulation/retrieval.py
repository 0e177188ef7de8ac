"""How the agent picks memories. A retriever ranks the bank; the loop takes the `top_k` highest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracekit.simulation.world import Floats, Ints


@dataclass(frozen=True)
class Bank:
    """What a retriever may see of the memories written so far, runs by memories. The truth is not in it."""

    topic: Ints
    score: Floats


# Takes the bank and each run's current topic. Gives a priority for each memory; -inf is never retrieved.
Retriever = Callable[[Bank, Ints, np.random.Generator], Floats]


def trusted_on_topic(bank: Bank, topic: Ints, rng: np.random.Generator) -> Floats:
    """Pick at random among the memories on the task's topic that the agent graded as successes."""
    eligible = (bank.topic == topic[:, None]) & (bank.score >= 0.5)
    return np.where(eligible, rng.random(eligible.shape), -np.inf)
