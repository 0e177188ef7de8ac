"""How the agent picks memories. A retriever ranks the bank; the loop takes the `top_k` highest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracekit.simulation.dials import Dials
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


def by_score(bank: Bank, topic: Ints, rng: np.random.Generator, *, temperature: float) -> Floats:
    """Pick among the memories on the task's topic, with chances in proportion to exp(score / temperature)."""
    noise = rng.gumbel(size=bank.score.shape)
    return np.where(bank.topic == topic[:, None], bank.score / temperature + noise, -np.inf)


def by_similarity(bank: Bank, topic: Ints, rng: np.random.Generator) -> Floats:
    """Pick the nearest, whatever their scores: those on the task's topic first, in no set order."""
    return np.asarray((bank.topic == topic[:, None]) + rng.random(bank.topic.shape))


def retriever_for(dials: Dials) -> Retriever:
    """The one that the `retrieval` dial names."""
    retrievers: dict[str, Retriever] = {
        "trusted": trusted_on_topic,
        "score": partial(by_score, temperature=dials.temperature),
        "similarity": by_similarity,
    }
    return retrievers[dials.retrieval]
